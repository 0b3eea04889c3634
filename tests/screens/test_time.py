"""The time view, in the replay and where actions are typed."""

import re

import pytest

from spa_core import Scoring, evaluate, read_log
from spa_core.progress import silent
from spa_core.text import time_text
from tests.replay.races import assert_shows_evaluation, compiled_setup, race_over
from tests.screens.driving import press, showing, text, until
from tui.launch import Launch

TEAM = read_log("team")


def launch(specs=None, **options):
    return Launch(compiled_setup(specs, Scoring(question="time", **options)), plays=False)


@pytest.mark.parametrize("protocol", ["personal", "pooled"])
def test_the_race_has_the_figures_of_evaluate(protocol):
    race = race_over(TEAM, ["median"], Scoring(question="time", protocol=protocol))
    race.seek(len(race.stream))
    assert_shows_evaluation(race, TEAM)


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_each_interval_lies_on_one_axis_with_the_true_time(size):
    options = {"protocol": "cases", "question": "time", "keep_traces": True}
    own = evaluate(TEAM, ["median"], **options).results[0].trace.own
    screen = launch(["median", "fxl"], protocol="cases").replay("team", silent)()
    async with showing(screen, size) as pilot:
        await press(pilot, "g", *"40", "enter")
        at, lines = screen.viewer.race.cursor, text(pilot).split("\n")
        for kind, title in ("next", "next event"), ("remaining", "end of case"):
            first = next(n for n, line in enumerate(lines) if line.startswith(f" {title}"))
            truth, median, fxl = lines[first : first + 3]
            true, low, high = (own[f"{kind}_{part}"][at] for part in ("seconds", "low", "high"))
            assert time_text(true) in truth and median[truth.index("▼")] in "╋┃●"
            assert time_text(own[f"{kind}_expected"][at]) in median and "●" in median
            assert ("✓" if low <= true <= high else "✗") in median
            assert "no sense of time" in fxl
        assert re.search(r" 0 .* 1 min ", text(pilot))


async def test_typing_shows_how_the_last_pause_went_and_what_is_expected_of_the_next(monkeypatch):
    now = [1.7e9]
    monkeypatch.setattr("time.time", lambda: now[0])
    async with showing(launch(["median"]).live(None, silent)(), (80, 24)) as pilot:
        for action, seconds in [("a", 40), ("b", 3), ("a", 40), ("b", 2)]:
            await press(pilot, action, "enter")
            now[0] += seconds
        await until(pilot, lambda: "2 s so far" in text(pilot))  # with no key pressed
        assert re.search(r"last action .*40 s b.*\n.*Median .* 40 s +0 s ✓", text(pilot))
        assert re.search(r"next action .*2 s so far.*\n.*Median .*●.* 3 s", text(pilot))


async def test_a_log_without_times_says_so():
    screen = Launch(compiled_setup(["median"]), plays=False).replay("editor", silent)()
    async with showing(screen) as pilot:
        screen.viewer.race.set_question("time")
        await press(pilot, "end")
        assert "This log has no times" in text(pilot)
