"""A race under each protocol, and switching between them."""

import threading

import pytest

from spa_core import END, InputError, Scoring, evaluate, explain_event
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.logs import Recorder
from spa_core.progress import silent
from spa_core.replay.finding import next_occurrence
from spa_core.replay.inspector import Inspector
from spa_core.replay.live import FollowingRace, LiveRace, TypedInput
from spa_core.replay.past import session_past
from spa_core.replay.snapshot import snapshot
from tests.replay.races import WHOLE, assert_shows_evaluation, compiled_setup, race_over, settled
from tests.replay.test_overlap import log_of, overlapping

EVENTS = overlapping(2, 300, "uvw")
LOG = log_of(EVENTS)
SPECS = ["mixer", "onisi", WHOLE]
TRAINED = list(PROTOCOLS)[1:]


def switch(race, protocol):
    race.switch(race.prepare(protocol))


def lists(race):
    return [view.predictions for view in settled(race).lanes]


@pytest.mark.parametrize("first", [None, 20])
@pytest.mark.parametrize("pretrain", [None, log_of(overlapping(3, 90, "xy"))])
def test_after_each_switch_the_end_equals_evaluate(first, pretrain):
    race = race_over(LOG, SPECS, Scoring(first=first, threshold=0.3), pretrain)
    race.seek(len(race.stream))
    for protocol in (*TRAINED, "personal"):
        switch(race, protocol)
        assert (race.scoring.protocol, race.cursor) == (protocol, len(race.stream))
        assert_shows_evaluation(race, LOG, pretrain=pretrain)


@pytest.mark.parametrize("protocol", TRAINED)
def test_lists_and_explanations_are_of_the_model_that_scored_the_event(protocol):
    race, inspector = race_over(LOG, SPECS, Scoring(protocol=protocol)), Inspector()
    size = len(race.stream)
    for position in (0, size // 2, size // 2 + 1, size // 7, size - 1):
        race.seek(position)
        for view in settled(race).lanes:
            wanted = explain_event(race.stream, view.lane.run.predictor, position, race.scoring)
            best = wanted.explanations[: wanted.listed]
            assert [each.action for each in view.predictions] == [each.action for each in best]
            found = inspector.job(race, view.lane)(silent)
            assert found.explanations[: len(best)] == best


def test_pooled_figures_are_right_as_soon_as_they_are_shown():
    log = log_of(overlapping(4, 3000, "uvw"))
    race = race_over(log, ["fxl"], Scoring(protocol="pooled", average="micro"))
    hits = evaluate(log, ["fxl"], race.scoring, keep_traces=True).results[0].trace.hits(0)
    run = race.lanes[0].run
    while run.urgency(0) is not None:
        run.step(0, lambda: None)
        assert (run.results.trace[: run.scored].hits(0) == hits[: run.scored]).all()
    assert run.scored == len(log)


def test_a_switch_keeps_the_users_choices_and_no_old_figure():
    race = race_over(LOG, ["fxl:k=3", "ipam"], Scoring(threshold=0.2, warmup=0.1, top_k=5))
    race.set_own_threshold(race.lanes[1], 0.6)
    race.view_user(1)
    race.seek(race.span[0] + 50)
    setup, coming = race.setup, (race.cursor, race.session, race.next_action, session_past(race, 9))
    settled(race)
    race.scheduler.assign, assign = lambda *_: None, race.scheduler.assign
    switch(race, "cases")
    assert [(v.scored, v.predictions, v.marks) for v in snapshot(race).lanes] == [
        (None, None, [])
    ] * 2
    assert (race.before, race.scoring.average) == ({}, "micro")
    assert (race.session, race.next_action) == coming[1:3]
    assert [each.action for each in session_past(race, 9)] == [each.action for each in coming[3]]
    race.scheduler.assign = assign
    switch(race, "pooled")
    switch(race, "personal")
    assert (race.setup, race.cursor, race.viewed_user) == (setup, coming[0], 1)


def test_a_case_shows_its_given_first_action_and_its_end():
    race = race_over(LOG, ["markov"], Scoring(protocol="cases"))
    case = [e.action for e in EVENTS if (e.user, e.session) == (LOG.users[0], LOG.sessions[0])]
    assert (settled(race).recent, race.next_action) == ([(-1, case[0])], [*case, END][1])
    race.seek(next_occurrence(race, END, 1))
    assert [each.action for each in settled(race).recent] == case
    race.seek(len(LOG))
    assert (lists(race), settled(race).lanes[0].waiting_for) == ([None], "the last case has ended")


class Slow:
    """A plug-in whose learning waits to be let go."""

    may_go = threading.Event()

    def learn(self, action):
        self.may_go.wait(60)

    def predict(self):
        return {"a0": 1}


def test_training_is_reported_while_it_goes_on():
    race, heard = race_over(LOG, [Slow], Scoring(protocol="cases")), threading.Event()
    race.scheduler.on_progress = heard.set
    race.resume()
    assert heard.wait(60)
    assert snapshot(race).lanes[0].waiting_for == "training… 0%"
    Slow.may_go.set()
    assert lists(race) == [[("a0", 1)]]


@pytest.mark.parametrize("protocol", TRAINED)
def test_what_if_with_the_logs_own_action_gives_the_replays_lists(tmp_path, protocol):
    race = race_over(LOG, ["markov", "fxl", WHOLE], Scoring(protocol=protocol, order="sessions"))
    opens = race.stream.events["opens"]
    starts = (opens[:-1] & ~opens[1:]).nonzero()[0]
    race.seek(int(starts[len(starts) // 2]))
    at_start, past = lists(race), [each.action for each in session_past(race, 9)]
    branch = LiveRace.branching(race, TypedInput(Recorder(tmp_path / "typed.jsonl")))
    branch.type(action := race.next_action)
    race.seek(race.cursor + 1)
    assert lists(branch) == lists(race)
    assert [each.action for each in session_past(branch, 9)] == [*past, action]
    for each in (race, branch):
        each.set_parameter(each.lanes[0], "order", 1)
    assert lists(branch) == lists(race)
    branch.undo()
    assert lists(branch)[1:] == at_start[1:]


def test_what_if_under_cases_stays_within_what_a_frozen_model_can_do(tmp_path):
    race = race_over(LOG, ["mixer"], Scoring(protocol="cases"))
    typing = TypedInput(Recorder(tmp_path / "typed.jsonl"))
    branch = LiveRace.branching(race, typing)
    for refused in (
        lambda: branch.type("new"),
        lambda: branch.set_state("new"),
        branch.new_session,
    ):
        with pytest.raises(InputError):
            refused()
    branch.type(END)
    assert lists(branch) == [None]
    with pytest.raises(InputError, match="has ended"):
        branch.type("a0")
    race.seek(len(LOG))
    with pytest.raises(InputError, match="Step back"):
        LiveRace.branching(race, typing)


@pytest.mark.parametrize("written", [0, 120])
def test_following_pooled_gives_the_figures_of_evaluate(written):
    log = log_of(EVENTS[:written]) if written else None
    race = FollowingRace.after(None, log, compiled_setup(SPECS, Scoring(protocol="pooled")))
    for start in range(written, len(EVENTS), 60):
        race.feed(EVENTS[start : start + 60])
        settled(race)
    assert race.session == f"{EVENTS[-1].user}/{EVENTS[-1].session}"
    wanted = evaluate(LOG, SPECS, protocol="pooled", average="micro").results
    shown = [view.scored.metrics.hit_rate for view in settled(race).lanes]
    assert shown == pytest.approx([result.metrics.hit_rate for result in wanted])
    assert "--protocol pooled" in " ".join(race.setup.arguments())
    assert "--average micro" in " ".join(race.setup.arguments())


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"protocol": "cases"}, "need the whole log"),
        ({"protocol": "clicks"}, "need the whole log"),
        ({"protocol": "new-users"}, "need the whole log"),
        ({"first": 5}, "--first"),
        ({"protocol": "pooled", "warmup": 0.1}, "--warmup"),
    ],
)
def test_what_cannot_be_followed_is_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        FollowingRace.after(None, LOG, compiled_setup(["fxl"], Scoring(**options)))
