import re
import shlex

import pytest

from spa_core import Scoring, evaluate, load_setup, read_log
from spa_core.analysis.compare import against_leader
from spa_core.analysis.tuning import split
from spa_core.evaluation.holdout import at_target
from spa_core.evaluation.setup import Setup
from spa_core.logs import log_from_columns
from spa_core.logs.event import Event
from spa_core.replay import tallies
from spa_core.replay.live import FollowingRace
from spa_core.text import percent
from tests.cli import spa_json
from tests.replay.races import assert_shows_evaluation, race_over, settled
from tests.screens.driving import board, command_line, press, replay_screen, showing, text
from tui.screens.race.export import python_lines

SPECS = ["fxl", "frequent", "ipam"]


def thresholds(viewer):
    return [view.threshold for view in viewer.snapshot.lanes]


async def test_the_board_the_comparison_and_the_exports_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    screen, log = replay_screen("team", SPECS), read_log("team")
    evaluation = evaluate(log, SPECS, target_accuracy=0.75)
    fxl, wanted = evaluation.results[0], [each.scoring.threshold for each in evaluation.results]
    async with showing(screen) as pilot:
        await press(pilot, "end", "c", "A", *"75", "enter", "5")
        assert against_leader(evaluation.results)[0].verdict in " ".join(text(pilot).split())
        await press(pilot, "escape")
        first, _, last = board(screen)
        assert re.search(f"1 FxL +{percent(fxl.headline)} .* {wanted[0]:.2f} ", first)
        assert re.search("Frequent +– +cannot reach 75%", last)
        assert f"is an average: with FxL, {fxl.users_short} of 6 users fall" in text(pilot)
        assert "chosen on the earlier 70%" in text(pilot)

        assert f"threshold={wanted[0]})" in python_lines(screen.viewer)[-1]
        report = spa_json(*shlex.split(command_line(screen.viewer))[1:])
        assert [each["threshold"] for each in report["results"]] == wanted
        await press(pilot, "e", "s", "enter")
        assert [each.threshold for each in load_setup("setup.toml").entries] == wanted[::2]


async def test_nothing_is_offered_to_ship_for_one_that_misses_the_target():
    screen = replay_screen("team", ["frequent"])
    async with showing(screen, (120, 50)) as pilot:
        await press(pilot, "end", "A", "enter")
        assert "Frequent cannot reach the target." in text(pilot)
        for key in "e", "right", "right":
            await press(pilot, key)
            assert "Frequent cannot reach 80% accuracy, so there is no" in text(pilot)
            assert not re.search("threshold[= ]0", text(pilot))


async def test_it_is_stepped_set_aside_for_typing_and_turned_off():
    screen = replay_screen("team", SPECS)
    viewer, race = screen.viewer, screen.viewer.race
    async with showing(screen, (80, 24)) as pilot:
        await press(pilot, "end", ">", "A", *"75", "enter", "<")
        assert (race.scoring.target_accuracy, "target 70%" in text(pilot)) == (0.7, True)
        given = thresholds(viewer)
        await press(pilot, "i")
        assert thresholds(pilot.app.screen.viewer) == given
        await press(pilot, "escape", "y")
        assert race.scoring.target_accuracy is None
        while race.scoring.question != "next":
            await press(pilot, "y")
        assert thresholds(viewer) == given
        await press(pilot, "A", *"120", "enter")
        assert "under 100%" in text(pilot)
        await press(pilot, "ctrl+u", "enter")
        assert thresholds(viewer) == [0.05] * 3


async def test_a_threshold_set_by_hand_is_not_called_a_loss():
    async with showing(replay_screen("team", ["fxl:threshold=0.7", "ipam"])) as pilot:
        await press(pilot, "end")
        assert "this order is not fair" in text(pilot)
        await press(pilot, "c", "5")
        assert "not comparable" in text(pilot)
        assert not re.search("beats|trails", text(pilot))


@pytest.mark.parametrize("last", ["personal", "pooled", "cases"])
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_thresholds_follow_every_change_to_the_race(average, last, monkeypatch):
    monkeypatch.setattr(tallies, "STRETCH", 256)
    log = read_log("team")
    race = race_over(log, SPECS, Scoring(target_accuracy=0.7, average=average))
    for change in [
        lambda: race.seek(900),
        lambda: race.seek(4000),
        lambda: race.seek(1700),
        lambda: race.view_user(4),
        lambda: race.seek(len(log)),
        lambda: race.set_parameter(race.lanes[0], "k", 3),
        lambda: race.view_user(None),
        lambda: race.set_scoring("warmup", 0.3),
        lambda: race.switch(race.prepare("pooled")),
        lambda: race.seek(300),
        lambda: race.seek(2500),
        lambda: race.switch(race.prepare("cases")),
        lambda: race.seek(len(log)),
        lambda: race.switch(race.prepare(last)),
    ]:
        change()
        for view in settled(race).lanes:
            afresh = at_target(*split(view.scored))
            assert vars(view.scored.metrics) == pytest.approx(vars(afresh.metrics))
            assert view.scored.target == pytest.approx(afresh.target)
            assert view.threshold == afresh.scoring.threshold
    assert_shows_evaluation(race, log)
    race.close()


def test_a_followed_log_is_split_as_evaluate_splits_it(monkeypatch):
    monkeypatch.setattr(tallies, "STRETCH", 64)
    team, events = read_log("team"), []
    race = FollowingRace.after(None, None, Setup.of(SPECS, Scoring(target_accuracy=0.6)))
    for user, start, stop in [("a", 0, 300), ("a", 300, 500), ("b", 900, 1300), ("b", 1300, 1301)]:
        more = [Event(team.actions[code], user=user) for code in team.action[start:stop]]
        events += more
        race.feed(more)
        race.seek(len(events))
        log = log_from_columns([e.action for e in events], user=[e.user for e in events])
        assert_shows_evaluation(race, log)
    race.close()
