"""Asking early and late: the oracle, a library loop, the screen, why and a followed log agree."""

import random
from collections import defaultdict
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_core import InputError, Scoring, create, evaluate
from spa_core.analysis.explain import explain_event
from spa_core.evaluation import early
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.scoring import stream_for
from spa_core.logs import Recorder, log_from_columns
from spa_core.progress import silent
from spa_core.replay.inspector import Inspector
from spa_core.replay.live import FollowingRace, LiveRace, TypedInput
from tests import oracle
from tests.analysis.test_commands import run
from tests.replay.races import assert_shows_evaluation, compiled_setup, race_over, settled
from tests.replay.test_overlap import log_of, overlapping
from tests.screens.driving import press, replay_screen, showing, text

ORACLES = {
    "ipam": oracle.IPAM,
    "jacobs-blockeel": oracle.JacobsBlockeel,
    "onisi": oracle.ONISI,
    "fxl": oracle.FxL,
    "adaptive-fxl": oracle.AdaptiveFxL,
    "markov": oracle.Markov,
}


def stateless(seed, count, users="u"):
    return [event._replace(state="") for event in overlapping(seed, count, users)]


EVENTS = stateless(3, 300)
LOG = log_of(EVENTS)


def oracle_credits(make, events, is_early):
    predictor, histories, answers, credits = make(), defaultdict(lambda: [oracle.START]), {}, []
    for event in events:
        predictor.history = histories[event.session]
        scores = answers[event.session] if event.session in answers else predictor.scores(None)
        credits.append(oracle.credit(scores, event.action))
        predictor.learn(event.action, None)
        if is_early:
            answers[event.session] = dict(predictor.scores(None))
    return credits


def loop_answers(spec, events):
    """What a program gets that predicts right after each action, with one model for everyone."""
    predictor, kept, answers = create(spec), {}, []
    for event in events:
        session = f"{event.user} {event.session}"
        answers.append(kept[session] if session in kept else predictor.predict(session=session))
        predictor.learn(event.action, time=event.time, session=session)
        kept[session] = predictor.predict(session=session)
    return answers


def confidences(answers):
    return [each[0].probability if each else 0 for each in answers]


@pytest.mark.parametrize("ask", ["early", "late"])
@pytest.mark.parametrize("name", ORACLES)
def test_each_event_is_scored_as_the_oracle_scores_it(name, ask):
    (result,) = evaluate(LOG, [name], ask=ask, keep_traces=True).results
    expected = oracle_credits(ORACLES[name], EVENTS, ask == "early")
    assert result.trace.hits(0).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("spec", ["mixer", "active-lezi", "cpt-plus", "frecency"])
@pytest.mark.parametrize("protocol", ["personal", "pooled"])
def test_the_default_is_what_a_loop_gets_that_asks_after_each_action(spec, protocol):
    events = stateless(4, 200, "uvw" if protocol == "pooled" else "u")
    log = log_of(events)
    (result,) = evaluate(log, [spec], protocol=protocol, keep_traces=True).results
    answers = zip(events, confidences(loop_answers(spec, events)), strict=True)
    by_user = sorted(answers, key=lambda pair: log.users.index(pair[0].user))
    assert result.trace.confidence.tolist() == pytest.approx([each for _, each in by_user])


def random_actions_with_their_own_delays(actions=5, sessions=200, length=30):
    chance, rows = random.Random(0), []
    for session in range(sessions):
        now = 0
        for step in range(length):
            action = chance.randrange(actions)
            now += 10**action if step else 0
            rows.append((f"a{action}", f"s{session}", 1.7e9 + now))
    names, session, time = zip(*rows, strict=True)
    return log_from_columns(names, session=session, time=time)


def test_no_predictor_beats_chance_on_random_actions_unless_it_is_asked_late():
    log = random_actions_with_their_own_delays()
    results = evaluate(log).results
    assert [each.metrics.hit_rate for each in results] == pytest.approx([0.2] * 9, abs=0.02)
    (late,) = evaluate(log, ["mixer"], ask="late").results
    assert late.metrics.hit_rate > 0.3


@settings(max_examples=25)
@given(st.integers(0, 99), st.sets(st.integers(1, 79)), st.integers(0, 79))
def test_the_outcomes_do_not_depend_on_where_a_run_begins_or_pauses(seed, cuts, begin):
    stream = stream_for(log_of(stateless(seed, 80, "uv")), Scoring())
    origin = stream.start(create("ipam").compile())
    whole, whole_lists = Runner(stream, origin, 0).advance(80, 2)
    runner = Runner(stream, origin, 0)
    runner.learn_until(begin)
    for stop in sorted(cut for cut in {*cuts, 80} if cut > begin):
        part = slice(runner.position, stop)
        outcomes, lists = runner.advance(stop, 2)
        assert outcomes.tolist() == whole[part].tolist()
        assert lists["action"].tolist() == whole_lists[part]["action"].tolist()


@pytest.mark.parametrize("protocol", ["personal", "pooled"])
def test_the_cards_why_explain_and_what_if_all_show_the_early_answer(protocol):
    log, scoring = log_of(stateless(5, 150, "uv")), Scoring(protocol=protocol)
    race, inspector = race_over(log, ["mixer", "ipam"], scoring), Inspector()
    traces = [r.trace for r in evaluate(log, ["mixer", "ipam"], scoring, keep_traces=True).results]
    for position in [*range(20, 32), 140, 139, 60]:
        race.seek(position)
        for view, trace in zip(settled(race).lanes, traces, strict=True):
            expected, predictor = trace.confidence[position], view.lane.run.predictor
            assert view.predictions[0].probability == pytest.approx(expected, abs=0.00501)
            why = inspector.job(race, view.lane)(silent)
            assert why.explanations[0].probability == pytest.approx(expected)
            explained = explain_event(race.stream, predictor, position, scoring)
            assert explained.explanations[0].probability == pytest.approx(expected)
        branch = LiveRace.branching(race, TypedInput(Recorder(None)))
        branch.type(race.next_action)
        answered = [view.scored.traced.confidence[0] for view in settled(branch).lanes]
        assert answered == pytest.approx([trace.confidence[position] for trace in traces])
        branch.close()
    race.seek(150)
    assert_shows_evaluation(race, log)


@settings(max_examples=15)
@given(
    st.integers(0, 999),
    st.sampled_from(["u", "uvw"]),
    st.sets(st.integers(1, 89)),
    st.sampled_from(["personal", "pooled"]),
)
def test_a_followed_log_is_asked_early_too(seed, users, cuts, protocol):
    events, start = stateless(seed, 90, users), 0
    setup = compiled_setup(["mixer", "ipam", "onisi"], Scoring(protocol=protocol))
    race = FollowingRace.after(None, None, setup)
    for stop in sorted({*cuts, 90}):
        race.feed(events[start:stop])
        settled(race)
        start = stop
    assert_shows_evaluation(race, log_of(events))
    race.close()


def test_a_followed_log_is_asked_late_from_the_start_once_a_state_comes():
    events = [*EVENTS[:60], *(event._replace(state="editor") for event in EVENTS[60:80])]
    race = FollowingRace.after(None, None, compiled_setup(["ipam"], Scoring(ask="early")))
    for part in events[:60], events[60:]:
        race.feed(part)
        settled(race)
    assert_shows_evaluation(race, log_of(events), ask="late")
    assert "early" not in race.setup.arguments()


def test_a_followed_log_is_played_again_only_for_the_first_old_session_that_goes_on(monkeypatch):
    monkeypatch.setattr(early, "_FEWEST_RANKINGS", 2)
    monkeypatch.setattr(early, "_MOST_RANKED", 1000)
    replays, asked_again = [], Runner._asked_again
    monkeypatch.setattr(
        Runner, "_asked_again", lambda *args: replays.append(1) or asked_again(*args)
    )
    events = [each._replace(session=f"s{n % 30}") for n, each in enumerate(EVENTS[:100])]
    race = FollowingRace.after(None, None, compiled_setup(["ipam"]))
    for part in events[:60], *([each] for each in events[60:]):
        race.feed(part)
        settled(race)
    assert_shows_evaluation(race, log_of(events))
    assert len(replays) == 1


def test_typing_and_states_are_asked_late_and_sessions_in_turn_need_no_extra_question():
    with_states = log_of(overlapping(3, 50))
    assert stream_for(LOG, Scoring()).asks_early
    assert not stream_for(LOG, Scoring(typing=True)).asks_early
    assert stream_for(LOG, Scoring(typing=True, ask="early")).asks_early
    assert not stream_for(with_states, Scoring()).asks_early
    assert not stream_for(LOG, Scoring(order="sessions")).asks_early
    assert evaluate(with_states, ["ipam"]).as_dict()["scoring"]["ask"] == "late"
    with pytest.raises(InputError, match="a log with states is asked late"):
        evaluate(with_states, ask="early")


def saved_log(folder):
    rows = "".join(f"{each.session},{each.time:.0f},{each.action}\n" for each in EVENTS)
    (folder / "cases.csv").write_text(f"session,time,action\n{rows}")
    return folder / "cases.csv"


def oracle_rate(is_early):
    return f"{fmean(oracle_credits(oracle.IPAM, EVENTS, is_early)):.1%}"


def test_the_command_line_takes_the_moment(tmp_path):
    usual = run("evaluate", saved_log(tmp_path), "-p", "ipam").stdout
    late = run("evaluate", saved_log(tmp_path), "-p", "ipam", "--ask", "Late").stdout
    assert oracle_rate(True) != oracle_rate(False)
    assert oracle_rate(True) in usual and oracle_rate(False) in late and "asked late" in late


async def test_the_screen_says_when_it_asks_and_can_ask_late(tmp_path):
    screen = replay_screen(saved_log(tmp_path), ["ipam"])
    async with showing(screen, (160, 40)) as pilot:
        await press(pilot, "end")
        assert "asked early" in text(pilot) and oracle_rate(True) in text(pilot)
        (field,) = (each for each in screen.dashboard.tuner._tuned.fields() if each.name == "ask")
        field.step(1)
        screen.viewer.changed()
        await press(pilot)
        assert "asked late" in text(pilot) and oracle_rate(False) in text(pilot)
        assert screen.viewer.race.setup.arguments()[-2:] == ["--ask", "late"]
        assert f"was asked early: hit rate {oracle_rate(True)} → {oracle_rate(False)}" in text(
            pilot
        )
        screen.viewer.race.set_moment("early")
        assert "--ask" not in screen.viewer.race.setup.arguments()
