"""The protocols on the screen."""

import random
import shlex
from dataclasses import replace

import pytest

from spa_core import END, InputError, Scoring, evaluate
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.progress import silent
from spa_core.text import percent
from tests.cli import spa_json
from tests.replay.races import compiled_setup
from tests.replay.test_overlap import HEADER, lines_of, log_of, overlapping
from tests.screens.driving import (
    click_on,
    command_line,
    launch,
    press,
    replay_screen,
    showing,
    text,
    until,
)
from tui.screens.race.export import python_lines

EVENTS = overlapping(5, 400, "uvw")
SPECS = ["fxl", "markov"]


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "log.csv").write_text(HEADER + lines_of(EVENTS))
    return path


def launch_under(specs=SPECS, **scoring):
    return replace(launch(), setup=compiled_setup(specs, Scoring(**scoring)))


def notices(pilot):
    return " ".join(each.message for each in pilot.app._notifications)


async def switch(pilot, number):
    screen = pilot.app.screen
    await pilot.press("p", str(number))
    race, wanted = screen.viewer.race, list(PROTOCOLS)[number - 1]
    await until(pilot, lambda: pilot.app.screen is screen and race.scoring.protocol == wanted)
    await press(pilot)


async def test_a_switch_says_when_mixers_base_is_small(path):
    async with showing(replay_screen(path, ["mixer"])) as pilot:
        await switch(pilot, 3)
        assert "so it keeps nothing" in notices(pilot)


@pytest.mark.parametrize(
    ("number", "protocol"), [(2, "pooled"), (3, "new-users"), (4, "cases"), (5, "clicks")]
)
async def test_everything_works_after_a_switch(path, number, protocol):
    screen = replay_screen(path, SPECS)
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "end")
        await switch(pilot, number)
        assert protocol in text(pilot).split("\n")[0]
        for result in evaluate(log_of(EVENTS), SPECS, protocol=protocol).results:
            assert percent(result.headline) in text(pilot)

        await press(pilot, "home", "m", "w")
        assert "evidence for" in text(pilot)
        await press(pilot, "escape", "c")
        for view in "12345678":
            await press(pilot, view)
            assert not isinstance(pilot.app.screen.result, InputError | None)
        await press(pilot, "2")
        assert ("the model is frozen" in text(pilot)) == (protocol in ("cases", "clicks"))
        await press(pilot, "escape", "i", *"a1", "enter")
        assert "a1 ›  ?" in text(pilot)
        await press(pilot, "escape", "e")
        assert f"--protocol {protocol}" in text(pilot)
        assert (str(path) in "".join(python_lines(screen.viewer))) == (protocol != "pooled")
        await press(pilot, "escape", "s")
        swept = "too few events" if protocol == "clicks" else "hit rate against"  # in its tenth
        await until(pilot, lambda: swept in text(pilot) + notices(pilot))


async def test_the_dialog_says_why_a_protocol_cannot_be_had():
    screen = replay_screen("editor", SPECS)
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "p", "3")
        for words in ("One model for everyone", "needs a second user", "has not seen it"):
            assert words in text(pilot)
        assert screen.viewer.race.scoring.protocol == "personal"
        await click_on(pilot, "A frozen model")
        await until(pilot, lambda: screen.viewer.race.scoring.protocol == "cases")
        await press(pilot, "/", *END, "enter")
        assert f"= {END}" in text(pilot)


async def test_a_column_of_folds_outlasts_a_switch_and_is_never_context(tmp_path):
    rows = [f"{lines_of([e]).strip()},{int(e.session[5:]) % 3}\n" for e in EVENTS]
    (path := tmp_path / "log.csv").write_text(f"{HEADER.strip()},part\n{''.join(rows)}")
    screen = launch_under(["mixer"], protocol="cases", folds="part").replay(str(path), silent)()
    async with showing(screen) as pilot:
        await press(pilot, "end", "p", "3")
        assert "several values of 'part'" in text(pilot)
        await press(pilot, "escape")
        for number, has_folds in ((1, False), (4, True)):
            await switch(pilot, number)
            command = command_line(screen.viewer)
            assert ("--folds part" in command, screen.viewer.inputs.contexts) == (has_folds, [])
            wanted = spa_json(*shlex.split(command)[1:])["results"][0]["hit_rate"]
            assert screen.viewer.focused.scored.metrics.hit_rate == pytest.approx(wanted)


async def test_marks_go_on_past_a_sessions_start(tmp_path):
    rows = "".join(f"{number},a\n{number},b\n" for number in range(20))
    (path := tmp_path / "short.csv").write_text(f"session,action\n{rows}")
    async with showing(replay_screen(path, SPECS)) as pilot:
        await press(pilot, "g", "3", "0", "enter")
        assert "a new session" in text(pilot)
        assert "✓" * 10 in text(pilot)


@pytest.mark.parametrize("protocol", ["personal", "pooled"])
async def test_following_names_the_session_that_acted_last(path, protocol):
    screen = launch_under(protocol=protocol).follow(str(path), silent)()
    async with showing(screen, (80, 24)) as pilot:
        with path.open("a") as file:
            file.write("v,late,1800000000,s0,a2\n")
        await until(pilot, lambda: "late ┃ a2 ›  ?" in text(pilot))
        await press(pilot, "p")
        assert pilot.app.screen is screen
        assert "keeps its protocol" in notices(pilot)
        assert ("weighs the same" in notices(pilot)) == (protocol == "pooled")


async def test_many_short_users_get_pooled_suggested(tmp_path):
    rows = "".join(f"u{user},{action}\n" for user in range(40) for action in "abcd")
    (path := tmp_path / "short.csv").write_text(f"user,action\n{rows}")
    async with showing(replay_screen(path, SPECS), (80, 24)) as pilot:
        assert "Press p, and choose pooled" in notices(pilot)
        await press(pilot, "p")
        assert "One model for everyone" in text(pilot)
        assert "suggested: many short users" in text(pilot)


async def test_a_state_that_gives_its_action_away_is_warned_of(tmp_path, path):
    actions = random.Random(0).choices("abcd", k=300)
    rows = "".join(f"{action},on {action}\n" for action in actions)
    (leaking := tmp_path / "leaking.csv").write_text(f"action,state\n{rows}")
    for log, is_warned in ((leaking, True), (path, False)):
        async with showing(replay_screen(log, SPECS)) as pilot:
            assert ("--context-column state" in notices(pilot)) == is_warned


@pytest.mark.parametrize("scoring", [{"protocol": "pooled"}, {"protocol": "cases"}, {"first": 9}])
def test_live_entry_refuses_what_typing_cannot_be_scored_under(scoring):
    with pytest.raises(InputError, match="you type"):
        launch_under(**scoring).live(None, silent)
