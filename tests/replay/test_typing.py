"""What a race shows of typing is what the library and `evaluate` give."""

import random

import pytest

from spa_core import Scoring, Setup, read_log
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.evaluation.setup import default_line_up
from spa_core.logs import Recorder
from spa_core.logs.event import Event
from spa_core.predictors.keystrokes import way_through
from spa_core.predictors.registry import DEFAULT_LINE_UP
from spa_core.progress import silent
from spa_core.replay.inspector import Inspector
from spa_core.replay.live import FollowingRace, LiveRace, TypedInput, stream_after
from spa_core.replay.log_race import LogRace
from tests.replay.races import WHOLE, assert_shows_evaluation, compiled_setup, race_over, settled

LINE_UP = ["mixer", "recent", WHOLE]
WORDS = ["git", "grep", "make", "a.c", "all", "é"]


def lines(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.randint(1, 3))) for _ in range(count)]


@pytest.fixture
def log(tmp_path):
    """Six users, each with sessions that overlap."""
    chance = random.Random(1)
    rows = [
        f"u{chance.randrange(6)},s{chance.randrange(3)},{1_700_000_000 + second},{line}"
        for second, line in enumerate(lines(300))
    ]
    (tmp_path / "log.csv").write_text("\n".join(["user,session,time,action", *rows]), "utf-8")
    return read_log(tmp_path / "log.csv")


def test_a_ranked_line_keeps_its_probability_when_it_was_also_composed(log):
    race, inspector, taken = race_over(log, ["mixer"], Scoring(typing=True)), Inspector(), 0
    race.wants_detail = True
    for position in range(20, 45):
        race.seek(position)
        shot = settled(race)
        suggested = shot.suggested(shot.lanes[0])
        plain, found = (inspector.job(race, race.lanes[0], s)(silent) for s in (None, suggested))
        ranked = plain.explanations[: plain.listed]
        assert found.explanations[: found.listed] == ranked
        taken += any(each.action in suggested for each in ranked)
    assert taken


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_keys_shown_are_those_that_are_scored(log, protocol):
    race = race_over(log, LINE_UP, Scoring(protocol=protocol))
    race.set_question("typing")
    race.wants_detail = True
    end = len(race.stream)
    for position in [0, 1, 2, 30, 31, 29, 9, 200, 201, 120, end - 1, end]:
        race.seek(position)
        shown = settled(race)
        for view in shown.lanes:
            if view.noted["characters"]:
                assert len(view.detail) == view.noted["keys"], (position, view.label)
                assert "".join(key.text for key in view.detail) == shown.action
    assert_shows_evaluation(race, log)
    saved = [view.scored.metrics.keystrokes_saved for view in shown.ranked]
    assert saved == sorted(saved, reverse=True)
    race.set_question("next")
    assert_shows_evaluation(race, log)
    race.close()


def test_only_a_default_line_up_gains_and_loses_the_shells_rules(log):
    race = LogRace(log, Setup.of())
    race.scheduler.assign = lambda *_: None  # nothing need be worked out
    for typing, expected in [
        (True, default_line_up(Scoring(typing=True))),
        (False, DEFAULT_LINE_UP),
    ]:
        race.set_question("typing" if typing else "next")
        assert tuple(lane.run.predictor.name for lane in race.lanes) == expected
    race.remove(race.lanes[1])
    race.set_question("typing")
    assert len(race.lanes) == len(DEFAULT_LINE_UP) - 1


def test_typed_text_narrows_and_continues_as_in_the_library(tmp_path):
    typing, chance, done = TypedInput(Recorder(tmp_path / "r.jsonl")), random.Random(2), []
    race = LiveRace.after(stream_after(None), compiled_setup(LINE_UP), typing)
    for line in lines(25):
        race.typed = line[: chance.randrange(len(line))]
        for view in settled(race).lanes:
            predictor = view.lane.run.predictor.with_params()
            for action, time in zip(done, race.stream.events["time"].tolist(), strict=True):
                predictor.learn(action, time=time)
            assert view.suggestion == predictor.complete(race.typed)
            expected = predictor.predict(prefix=race.typed)
            assert [each.action for each in view.predictions] == [each.action for each in expected]
        race.type(line)
        done.append(line)
        if chance.random() < 0.25:
            race.undo()
            done.pop()
    race.close()


def test_a_followed_log_shows_the_keys_of_its_last_line():
    setup = compiled_setup(["recent"], Scoring(typing=True))
    race, came = FollowingRace.after(None, None, setup), []
    race.wants_detail = True
    for line in lines(20):
        race.feed([Event(line)])

        def newest(typed):
            return next((e for e in came[::-1] if e.startswith(typed) and e != typed), None)

        assert settled(race).lanes[0].detail == way_through(line, newest)
        came.append(line)
    race.close()
