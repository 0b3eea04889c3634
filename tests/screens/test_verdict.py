"""The whole log's figures and the verdict: those of `evaluate`, at once, and never stale."""

import re
import threading
from dataclasses import replace
from unittest.mock import patch

import pytest

from spa_core import Scoring, against_leader, evaluate, read_log
from spa_core.analysis.compare import brief_verdicts, lead_verdict
from spa_core.predictors.registry import DEFAULT_LINE_UP
from spa_core.progress import silent
from spa_core.replay.whole_log import WholeLog
from tests.screens.driving import (
    board,
    click_on,
    launch,
    press,
    replay_screen,
    showing,
    text,
    until,
    verdict,
)


async def assert_shows_evaluation(pilot, log):
    await verdict(pilot)
    screen, race = pilot.app.screen, pilot.app.screen.viewer.race
    found = evaluate(log, race.setup.entries, race.scoring)
    for row, result in zip(board(screen), found.ranked, strict=True):
        figure = race.scoring.headline.text(result.headline)
        assert re.search(f"{re.escape(result.label)} +{figure}", row)
    comparisons = against_leader(found.results)
    sentence = screen.dashboard.verdict.plain.split(": ", 1)[1]
    assert sentence in (lead_verdict(comparisons), *brief_verdicts(comparisons))


async def test_a_small_screen_opens_on_the_verdict_and_every_final_figure():
    screen = replay_screen("editor", DEFAULT_LINE_UP)
    async with showing(screen, (80, 24)) as pilot:
        assert screen.viewer.race.cursor == 0
        await assert_shows_evaluation(pilot, read_log("editor"))
        assert re.search(r"Whole log: \S.* by \d+\.\d points", text(pilot))
        await press(pilot, "pagedown")
        await assert_shows_evaluation(pilot, read_log("editor"))
        await press(pilot, "up")
        await click_on(pilot, "Whole log")
        assert screen.viewer.focus is screen.viewer.whole.ranked[0]


async def test_they_follow_every_change_and_are_missing_until_they_do():
    screen, log = replay_screen("team", ["fxl", "markov"]), read_log("team")
    may_go_on, work_out = threading.Event(), WholeLog.worked_out

    def held_back(whole, progress):
        may_go_on.wait(60)
        return work_out(whole, progress)

    changes = ["t shift+tab left escape", ">", "k", "A enter", "A ctrl+u enter", "p 2", "y"]
    async with showing(screen, (80, 24)) as pilot:
        for keys in changes:
            may_go_on.clear()
            with (
                patch.object(WholeLog, "worked_out", held_back),
                patch("tests.screens.driving._is_busy", lambda app: False),
            ):
                await pilot.press(*keys.split())
                await until(pilot, lambda: "scoring" in screen.dashboard.verdict.plain, 10)
                assert screen.viewer.focus not in screen.viewer.whole.figures
                may_go_on.set()
            await assert_shows_evaluation(pilot, log)


@pytest.mark.parametrize(
    "scoring",
    [
        {"protocol": "new-users"},
        {"protocol": "cases"},
        {"protocol": "clicks"},
        {"question": "time"},
        {"question": "suffix"},
    ],
)
async def test_they_are_those_of_evaluate_under_any_protocol_and_question(scoring):
    started = launch(["median", "mixer"] if "time" in scoring.values() else ["frequent", "markov"])
    started.setup = replace(started.setup, scoring=Scoring(**scoring))
    screen = started.replay("team", silent)()
    async with showing(screen) as pilot:
        await assert_shows_evaluation(pilot, read_log("team"))


async def test_with_one_user_in_view_they_are_that_users():
    screen = replay_screen("team")
    async with showing(screen) as pilot:
        await press(pilot, "]")
        await verdict(pilot)
        assert f"All of {read_log('team').users[1]}: " in text(pilot)
        early = {lane: each.headline for lane, each in screen.viewer.whole.figures.items()}
        await press(pilot, "end")
        assert early == {view.lane: view.scored.headline for view in screen.viewer.snapshot.lanes}


async def test_one_predictor_has_no_lead_and_typed_actions_have_no_verdict():
    async with showing(replay_screen(specs=["fxl"])) as pilot:
        await verdict(pilot)
        assert re.search(r"FxL alone, hit rate \d+\.\d%\. Press a to add a rival", text(pilot))
        await press(pilot, "i", "a", "enter")
        assert "hole log" not in text(pilot)


async def test_a_followed_logs_verdict_says_how_many_events_it_covers(tmp_path):
    path = tmp_path / "feed.txt"
    path.write_text("open\nedit\nsave\n" * 40)
    screen = launch(["markov", "frequent"]).follow(str(path), silent)()
    async with showing(screen) as pilot:
        await verdict(pilot)
        assert "120 events: Markov beats Frequent" in text(pilot)
        with path.open("a") as file:
            file.write("open\nopen\n" * 15)
        await until(pilot, lambda: "150 events: Markov" in text(pilot))
        await press(pilot, "home")
        await assert_shows_evaluation(pilot, read_log(path))


async def test_the_notes_at_opening_cover_neither_predictions_nor_verdict(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("user,action\n" + "".join(f"u{n // 3},a{n}\n" for n in range(300)))
    screen = replay_screen(path, ["fxl", "ipam", "markov"] * 3)
    async with showing(screen, (80, 24)) as pilot:
        await verdict(pilot)
        await until(pilot, lambda: len(screen.query("Toast")) > 1 and "Press" in text(pilot))
        shown = text(pilot)
        for widget in screen.dashboard.panels, screen.dashboard.verdict:
            assert all(line in shown for line in widget.plain.split("\n"))
        assert "No lead is called real" in shown
