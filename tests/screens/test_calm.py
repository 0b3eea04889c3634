"""What the main screen keeps one key away, and what it keeps quiet."""

import pytest

from spa_core.replay.snapshot import LATEST_EVENTS, Mark
from tests.screens.driving import click_on, press, replay_screen, showing, text


@pytest.mark.parametrize("size", [(80, 24), (120, 36), (200, 50)])
async def test_code_and_mixers_rates_are_one_key_away(size):
    screen = replay_screen(specs=["mixer", "fxl"])
    async with showing(screen, size) as pilot:
        settings = screen.dashboard.tuner.plain.split()
        assert [word for word in settings if word.isalpha()][:2] == ["threshold", "top"]
        assert "import" not in text(pilot) and "rate ◂" not in text(pilot)
        assert screen.query_one("KeyBar").size.height == 1
        await click_on(pilot, "t more")
        assert "Mixer rate ◂" in text(pilot)
        await press(pilot, "escape", "down")
        assert "FxL k ◂" in text(pilot)


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_after_a_jump_to_a_miss_the_only_mark_is_for_that_miss(size):
    screen = replay_screen(specs=["fxl"] * 9)
    viewer, panels = screen.viewer, screen.dashboard.panels
    async with showing(screen, size) as pilot:
        await press(pilot, "pagedown")
        assert sum(map(panels.plain.count, "✓◐✗·")) <= 9 * LATEST_EVENTS
        colours = {s.style.color for line in panels.lines for s in line.segments if "✗" in s.text}
        assert panels.theme.bad.color not in colours
        await press(pilot, "m")
        while (viewer.focused.marks[-1], viewer.focused.coming_mark) != (Mark.HIT, Mark.MISSED):
            await press(pilot, "m")
        assert (panels.plain.count("✓"), panels.plain.count("✗")) == (0, 9)
        await press(pilot, "left")
        assert "✓" in panels.plain
