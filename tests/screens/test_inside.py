"""The inside view on the why screen."""

import re

import pytest

from spa_core import log_from_sessions
from spa_core.predictors.built_in import BUILT_IN
from spa_core.progress import silent
from spa_core.replay.inspector import Inspector
from tests.generated import sessions
from tests.replay.races import race_over, settled
from tests.screens.driving import press, replay_screen, showing, text
from tui.screens.race.widgets.contexts import chain, phrase
from tui.screens.race.widgets.inside import inside_lines
from tui.theme import theme_styles
from tui.widgets.names import ShortNames


def routine(tmp_path, actions="open edit save open edit test open edit save open"):
    (tmp_path / "log.txt").write_text("\n".join(actions.split()))
    return tmp_path / "log.txt"


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_stepping_and_tuning_move_the_inside(tmp_path, size):
    async with showing(replay_screen(routine(tmp_path), ["ipam"]), size) as pilot:
        await press(pilot, "g", "6", "enter", "w")
        assert "the past fade" in text(pilot) and "the row after test" in text(pilot)
        assert "what test changed after edit" in text(pilot)
        assert re.search(r"test .*0\.000 → 0\.200", text(pilot))
        assert re.search(r"save .*0\.200 → 0\.160", text(pilot))
        await press(pilot, "t", "enter", "ctrl+u", *"0.5", "enter", "escape")
        assert re.search(r"save .*0\.500 → 0\.250", text(pilot))
        await press(pilot, "right")
        assert "what open changed after test" in text(pilot)


@pytest.mark.parametrize("keys", ["wv", "vw"])
async def test_a_disagreement_puts_the_rival_beside_it(tmp_path, keys):
    screen = replay_screen(routine(tmp_path), ["fxl", "frequent"])
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "g", "4", "enter", *keys)
        assert re.search("inside FxL .* inside Frequent", text(pilot))
        assert "FxL expects save. Frequent expects edit. test came." in text(pilot)
        await press(pilot, "b")
        assert "inside FxL" in text(pilot) and "inside Frequent" not in text(pilot)


async def test_the_two_change_places_and_a_lone_predictor_has_no_rival(tmp_path):
    screen = replay_screen(routine(tmp_path), ["fxl", "frequent", "ipam"])
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "g", "4", "enter")
        screen.viewer.choose_rival(screen.viewer.race.lanes[1])
        await press(pilot, "v", "w", "tab")
        assert re.search("inside Frequent .* inside FxL", text(pilot))
        await press(pilot, "escape", "x", "x", "w")
        assert text(pilot).count(" inside ") == 1


async def test_the_legend_says_what_is_on_the_screen_and_no_more(tmp_path):
    specs = ["fxl:min_support=2", "active-lezi"]
    async with showing(replay_screen(routine(tmp_path), specs), (80, 24)) as pilot:
        await press(pilot, "end", "left", "left", "w")
        assert "save (1)  test (1)" in text(pilot) and "( ) under min_support" in text(pilot)
        assert "share: part of the prediction" in text(pilot) and "escape" not in text(pilot)
        await press(pilot, "tab")
        assert "escape: left to shorter ones  ▲ just counted" in text(pilot)


@pytest.mark.parametrize(
    ("room", "shown"),
    [
        (40, "open › edit › save › test › commit"),
        (30, "open › edit › 2 more › commit"),
        (22, "open › 3 more › commit"),
        (13, "open › 4 more"),
        (8, "open …"),
    ],
)
def test_a_long_context_keeps_its_oldest_action_and_its_length(room, shown):
    assert chain(ShortNames([]), ["open", "edit", "save", "test", "commit"], room) == shown


def test_a_contexts_actions_give_way_before_its_words():
    actions = ["View.SolutionExplorer", "Edit.Paste"]
    words = f"after {' › '.join(actions)} at the same pace"
    assert phrase(words, actions, 44) == "after the last 2 actions at the same pace"


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_mixer_shows_a_few_contexts_in_whole_words(tmp_path, size):
    names = "Edit.BreakLine", "View.SolutionExplorer", "Debug.Enter Run Mode", "Edit.InsertTab"
    played = [names[turn * turn % 7 % 4] for turn in range(200)]
    (tmp_path / "log.txt").write_text("\n".join([*played, *played[:3]]))
    async with showing(replay_screen(tmp_path / "log.txt", ["mixer"]), size) as pilot:
        await press(pilot, "end", "w", "z")
        table = re.search(r"contexts by trust.*?\n(.*?)\n and \d+ more", text(pilot), re.S)[1]
        assert len(table.splitlines()) == 5 and not re.search(r"\w…", table)
        assert "first word" not in text(pilot)


async def test_zooming_shows_the_inside_alone_and_then_the_evidence(tmp_path):
    async with showing(replay_screen(routine(tmp_path), ["fxl"]), (80, 24)) as pilot:
        await press(pilot, "end", "w")
        for shown in (True, True), (False, True), (True, False), (True, True):
            assert ("evidence for" in text(pilot), "inside FxL" in text(pilot)) == shown
            await press(pilot, "z")


@pytest.mark.parametrize("kind", BUILT_IN)
def test_every_inside_fits_any_size_and_keeps_text_as_text(kind):
    names = {"a0": "cd [/tmp] \x1b[31m", "a1": "保存する", "a2": "x" * 300}
    played = [[names.get(a, a) for a, _ in each] for each in sessions(4, 400, 20)]
    race, inspector = race_over(log_from_sessions(played), [kind.name]), Inspector()
    for position in 0, 1, 2, 200, 201, 399:
        race.seek(position)
        view, found = settled(race).lanes[0], inspector.job(race, race.lanes[0])(silent)
        for width, height in (1, 1), (12, 4), (39, 19), (80, 11), (120, 16), (200, 40):
            theme, short = theme_styles(True), ShortNames(race.names.actions.names)
            lines, _ = inside_lines(theme, short, view, found.inside, "a3", (width, height))
            shown = ["".join(segment.text for segment in line.segments) for line in lines]
            assert len(lines) <= height and "\x1b" not in "".join(shown)
            assert width < 39 or max(line.width for line in lines) <= width
