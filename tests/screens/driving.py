"""Driving the real app through Textual's Pilot."""

import time
from contextlib import asynccontextmanager

from spa_core.progress import silent
from tests.replay.races import compiled_setup
from tui.app import SpaApp
from tui.launch import Launch

SMALL_LINE_UP = ["fxl", "ipam", "markov"]


def launch(specs=SMALL_LINE_UP, **options):
    return Launch(compiled_setup(specs), **{"plays": False, **options})


def replay_screen(source="editor", specs=SMALL_LINE_UP, **options):
    return launch(specs, **options).replay(str(source), silent)()


@asynccontextmanager
async def showing(first, size=(120, 36)):
    async with SpaApp(first).run_test(size=size, notifications=True) as pilot:
        await current(pilot)
        yield pilot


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


async def click_on(pilot, wanted, nth=0, shift=0):
    places = [
        (line.index(wanted) + shift, y)
        for y, line in enumerate(text(pilot).split("\n"))
        if wanted in line
    ]
    await pilot.click(offset=places[nth])
    await current(pilot)
