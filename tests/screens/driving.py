"""Driving the real app through Textual's Pilot."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager
from unittest.mock import patch

from spa_core.progress import silent
from tests.replay.races import compiled_setup
from tui.app import SpaApp
from tui.launch import Launch
from tui.screens.race.export import race_command

SMALL_LINE_UP = ["fxl", "ipam", "markov"]


def launch(specs=SMALL_LINE_UP, **options):
    return Launch(compiled_setup(specs), **{"plays": False, **options})


def replay_screen(source="editor", specs=SMALL_LINE_UP, **options):
    return launch(specs, **options).replay(str(source), silent)()


def command_line(viewer):
    return " ".join(race_command(viewer))


@asynccontextmanager
async def showing(first, size=(120, 36)):
    app = SpaApp(first)
    app.animation_level = "none"
    with (
        patch("textual.app.wait_for_idle", lambda _: _until_idle(app)),
        patch("textual.pilot.wait_for_idle", lambda _: _until_idle(app)),
    ):
        async with app.run_test(size=size, notifications=True) as pilot:
            await current(pilot)
            yield pilot


async def _until_idle(app):
    """Let the app finish what it has begun. Textual would sleep for 20 ms at least, twice a key."""
    deadline = time.monotonic() + 0.25
    await asyncio.sleep(0)
    while _is_busy(app) and time.monotonic() < deadline:
        await asyncio.sleep(0.001)


def _is_busy(app):
    has_messages = asyncio.get_running_loop()._ready
    has_job = any(thread.name == "spa-job" for thread in threading.enumerate())
    is_complete = all(getattr(front, "is_complete", True) for front in app.screen_stack[-1:])
    return has_messages or has_job or app._resize_timer or not is_complete


async def until(pilot, condition, seconds=120):
    deadline = time.monotonic() + seconds
    await pilot.pause(0)
    while not condition():
        assert time.monotonic() < deadline, text(pilot)
        await pilot.pause(0.01)


async def current(pilot):
    """Wait until nothing on the screen is still being worked out."""
    await pilot.pause()
    await until(pilot, lambda: getattr(pilot.app.screen, "is_complete", True))
    await pilot.pause(0)


async def press(pilot, *keys):
    await pilot.press(*keys)
    await current(pilot)


def text(pilot):
    """All that the front screen shows."""
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


def board(screen):
    """The leaderboard's rows, without its heading."""
    return [row for row in screen.dashboard.leaderboard.plain.split("\n")[1:] if row]


async def verdict(pilot):
    """Wait until the whole log's results are on the screen."""
    await until(pilot, lambda: pilot.app.screen.viewer.whole.is_complete)
    await current(pilot)


async def click_on(pilot, wanted, nth=0, shift=0):
    places = [
        (line.index(wanted) + shift, y)
        for y, line in enumerate(text(pilot).split("\n"))
        if wanted in line
    ]
    await pilot.click(offset=places[nth])
    await current(pilot)
