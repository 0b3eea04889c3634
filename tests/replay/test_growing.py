from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_core import InputError, Scoring, log_from_sessions, read_log
from spa_core.logs import Event, Follower, Recorder, log_from_columns
from spa_core.replay.live import FollowingRace, LiveRace, TypedInput, stream_after
from tests.generated import as_log, sessions
from tests.lengths import length
from tests.replay.races import (
    LINE_UP,
    assert_shows_evaluation,
    assert_shows_predictions,
    compiled_setup,
    race_over,
    settled,
    teach,
)

UNTIMED = LINE_UP[1:]  # Mixer also reads the times of typing


@settings(max_examples=length(25))
@given(
    st.lists(st.sampled_from([*"aabbcd", "undo", "undo", "session", "state", "wait"]), max_size=30),
    st.sampled_from([0, 0.2]),
)
def test_whatever_is_typed_and_undone_the_recording_replays_alike(tmp_path_factory, keys, warmup):
    path = tmp_path_factory.mktemp("live") / "typed.jsonl"
    with Recorder(path) as recorder:
        setup = compiled_setup(scoring=Scoring(warmup=warmup))
        race = LiveRace(stream_after(None), setup, TypedInput(recorder))
        for key in [*keys, "a"]:
            if key == "undo" and race._undoable:
                race.undo()
            elif key == "session":
                race.new_session()
            elif key == "state":
                race.set_state("" if race.state else "dialog")
            elif key == "wait":
                settled(race)
            elif key != "undo":
                race.type(key)
    assert_shows_evaluation(race, read_log(path))


HISTORY = log_from_sessions([["once", *"abcabdabca"]])


@settings(max_examples=length(25))
@given(st.lists(st.lists(st.sampled_from([*"abc", "undo", "session"]), max_size=4), max_size=3))
def test_sittings_after_a_log_of_one_session_replay_alike(tmp_path_factory, sittings):
    path = tmp_path_factory.mktemp("live") / "typed.jsonl"
    for keys in [*sittings, ["d"]]:
        earlier = None
        if path.exists():
            follower = Follower(path)
            earlier = follower.log
            follower.close()
        with Recorder(path) as recorder:
            race = LiveRace.after(
                stream_after(HISTORY, earlier), compiled_setup(), TypedInput(recorder)
            )
            for key in keys:
                with suppress(InputError):  # there is nothing to undo, or to end
                    {"undo": race.undo, "session": race.new_session}.get(
                        key, partial(race.type, key)
                    )()
    assert_shows_evaluation(race, read_log(path), pretrain=HISTORY)
    assert len(read_log(path).sessions) == 1 or any("session" in keys for keys in sittings)


def test_following_continues_a_log_of_one_session():
    race = FollowingRace(stream_after(HISTORY), None, compiled_setup())
    for action, user in ["bu", "bv", "cu"]:
        race.feed([Event(action, session="1", user=user)])
    assert_shows_evaluation(race, log_from_columns(list("bbc"), user=list("uvu")), pretrain=HISTORY)


def test_undoing_a_new_session_brings_the_context_back(tmp_path):
    race = LiveRace(
        stream_after(None), compiled_setup(UNTIMED), TypedInput(Recorder(tmp_path / "r"))
    )
    typed = [[(action, None) for action in "xabcab"]]
    for action, _ in typed[0]:
        race.type(action)
    race.new_session()
    assert_shows_predictions(race, teach(typed, opens_next=True))
    race.undo()
    assert_shows_predictions(race, teach(typed))


def test_an_action_that_cannot_be_recorded_does_not_count(tmp_path):
    (tmp_path / "gone").mkdir()
    typing = TypedInput(Recorder(tmp_path / "gone" / "typed.jsonl"))
    race = LiveRace(stream_after(None), compiled_setup(["fxl"]), typing)
    (tmp_path / "gone").rmdir()
    with pytest.raises(InputError, match="Cannot record"):
        race.type("open")
    assert (len(race.stream), race._undoable) == (0, [])


def test_what_if_goes_on_from_the_cursor_and_leaves_the_replay_alone(tmp_path):
    users = [sessions(1), sessions(2)]
    log = as_log(*users)
    race = race_over(log, UNTIMED)
    learned = [users[1][0], users[1][1][:2]]
    race.seek(log.user_bounds[1] + sum(map(len, learned)))
    before = [view.predictions for view in settled(race).lanes]

    branch = LiveRace.branching(race, TypedInput(Recorder(tmp_path / "r")))
    assert [view.predictions for view in settled(branch).lanes] == before
    for action in ["a0", "unheard of", "a1"]:
        branch.type(action)
    branch.undo()
    imagined = [learned[0], [*learned[1], ("a0", "s0"), ("unheard of", "s0")]]
    assert_shows_predictions(branch, teach(imagined), state="s0")
    branch.set_parameter(branch.lanes[-1], "k", 2)
    assert_shows_predictions(branch, teach(imagined), state="s0")

    assert [view.predictions for view in settled(race).lanes] == before
    race.seek(len(log))
    assert_shows_evaluation(race, log)


@settings(max_examples=length(25))
@given(
    st.lists(st.lists(st.tuples(*map(st.sampled_from, ["uvw", "aabc"])), min_size=1), min_size=1)
)
def test_following_interleaved_users_equals_reading_it_all(polls):
    def log_of(rows):
        return log_from_columns([action for _, action in rows], user=[user for user, _ in rows])

    rows = list(polls[0])
    first = log_of(rows)
    race = FollowingRace(stream_after(None, first), first, compiled_setup())
    for poll in polls[1:]:
        events = []
        for user, action in poll:
            events.append(Event(action, session="1", user=user))
            rows.append((user, action))
        race.feed(events)
        assert race.users[race.user] == poll[-1][0]
        if len(poll) % 2:
            settled(race)
    assert_shows_evaluation(race, log_of(rows))
