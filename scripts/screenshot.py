"""Take the docs' screenshots from the running app."""

import asyncio
import re
from pathlib import Path

from spa_core.progress import silent
from tui.app import SpaApp
from tui.launch import Launch
from tui.screens.race.replay import ReplayScreen
from tui.screens.race.screen import RaceScreen
from tui.theme import DARK

DOCS = Path(__file__).parent.parent / "docs"
_GO = "g", *"2412", "enter"
PICTURES = {
    "screenshot.svg": ((132, 35), _GO),
    "inside.svg": ((132, 31), (*_GO, "down", "r", *"FxL", "enter", "w", "b", "z")),
    "guide-verdict.svg": ((80, 24), ("g", *"400", "enter")),
    "guide-patterns.svg": ((80, 24), ("P",)),
    "guide-target.svg": ((80, 24), ("end", "A", *"80", "enter")),
    "guide-export.svg": ((80, 24), ("end", "A", *"80", "enter", "e")),
}
"""By file: the terminal's size, and the keys to press."""


async def take(name: str, size: tuple[int, int], keys: tuple[str, ...]) -> None:
    screen = Launch(plays=False).replay("editor", silent)()
    assert isinstance(screen, ReplayScreen)
    app = SpaApp(screen)
    app.theme = DARK.name
    async with app.run_test(size=size) as pilot:
        for key in keys:
            await pilot.press(key)
            shown = [each for each in app.screen_stack if isinstance(each, RaceScreen)][-1]
            while not (screen.viewer.race.scheduler.is_idle and shown.is_complete):
                await pilot.pause(0.2)
        app.clear_notifications()
        await pilot.pause(1)  # for the verdict, which follows the last run
        picture = app.export_screenshot(title="spa-tui replay editor")
    # Without the web font, looking at the picture fetches nothing.
    (DOCS / name).write_text(re.sub(r"@font-face \{.*?\}", "", picture, flags=re.S), "utf-8")


if __name__ == "__main__":
    for name, (size, keys) in PICTURES.items():
        asyncio.run(take(name, size, keys))
