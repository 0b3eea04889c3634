"""Scoring suffixes: against the oracle and a library loop, on a sample, and as a stream grows."""

import json
import random

import numpy as np
import pytest

from spa_core import Scoring, create, evaluate, log_from_sessions, read_log
from spa_core.analysis.compare import compare
from spa_core.analysis.tuning import tune
from spa_core.evaluation.protocols import PROTOCOLS
from spa_core.evaluation.statistics import headline_interval
from spa_core.logs import Recorder
from spa_core.predictors.questions import suffix
from spa_core.replay.live import FollowingRace, LiveRace, TypedInput, stream_after
from tests.analysis.test_commands import run
from tests.evaluation.test_early import stateless
from tests.replay.races import WHOLE, assert_shows_evaluation, compiled_setup, race_over, settled
from tests.replay.test_overlap import log_of
from tests.suffix_oracle import Usual, literal_figures, literal_similarity

SUFFIX = Scoring(question="suffix")
CHANCE = random.Random(0)
CASES = [list(CHANCE.choice(["abcde", "abcde", "abdce", "acbbde", "ae", "a"])) for _ in range(40)]
CASES.append(["a", "unheard-of", "b"])


@pytest.mark.parametrize("first", [None, 2])
def test_a_trivial_predictor_gets_the_literal_figures_on_unseen_cases(first):
    scoring = Scoring(question="suffix", protocol="cases", first=first)
    (result,) = evaluate(log_from_sessions(CASES), [Usual], scoring).results
    figures = [result.metrics.suffix_similarity, result.metrics.suffix_similarity_with_swaps]
    folds = [number % 5 for number in range(len(CASES))]
    assert figures == pytest.approx(literal_figures(CASES, folds, first), abs=1e-12)
    assert figures[0] < figures[1]


@pytest.mark.parametrize("protocol", ["personal", "pooled"])
def test_without_ends_a_loop_that_asks_early_gets_the_same_next_five(protocol):
    events = stateless(3, 150, "u" if protocol == "personal" else "uv")
    predictor, kept, looped = create("markov").compile(suffixes=True), {}, []
    for place, event in enumerate(events):
        own = [
            e.action for e in events[place:] if (e.user, e.session) == (event.user, event.session)
        ]
        session = f"{event.user} {event.session}"
        guess = kept[session] if session in kept else predictor.predict_suffix(session=session)
        looped.append(literal_similarity(tuple(guess[: len(own)]), tuple(own[:5])))
        predictor.learn(event.action, session=session)
        kept[session] = predictor.predict_suffix(session=session)
    evaluation = evaluate(log_of(events), ["markov"], SUFFIX, protocol=protocol, keep_traces=True)
    by_user = sorted(range(len(events)), key=lambda at: events[at].user != events[0].user)
    assert evaluation.results[0].trace.own["similarity"].tolist() == [looped[at] for at in by_user]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_screen_has_the_same_figures_under_every_protocol(protocol):
    log, scoring = (
        read_log("team"),
        Scoring(question="suffix", protocol=protocol, first=12, every=5),
    )
    race = race_over(log, ["markov"], scoring)
    race.seek(len(race.stream))
    assert_shows_evaluation(race, log)
    assert race.scored(race.lanes[0]).headline > 0


def test_a_sample_is_even_the_same_for_all_and_has_a_wider_interval():
    log = log_from_sessions([CHANCE.choices("aabc", k=1600)])
    whole, some = (
        evaluate(log, ["markov"], SUFFIX, every=every, keep_traces=True).results[0]
        for every in (1, 40)
    )
    asked = np.flatnonzero(some.trace.own["asked"])
    assert (asked // 40).tolist() == list(range(len(asked))) and len(set(asked % 40)) > 20
    assert some.headline == pytest.approx(whole.trace.own["similarity"][asked].mean())
    assert some.metrics.hit_rate == whole.metrics.hit_rate
    assert headline_interval(some).margin > 1.5 * headline_interval(whole).margin

    overlapping = log_of(stateless(3, 90))
    a, b = evaluate(overlapping, ["markov", WHOLE], SUFFIX, every=9, keep_traces=True).results
    assert b.whole_sessions and (a.trace.own["asked"] == b.trace.own["asked"]).all()
    assert compare(a, b).difference == a.headline - b.headline


def test_a_run_that_would_be_slow_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(suffix, "_MOST_SECONDS", 0.005)
    monkeypatch.setattr(suffix, "_FEWEST_ASKED", 60)
    options = "editor", "-p", "markov", "--question", "suffix"
    result = run("evaluate", *options, "--json")
    every = json.loads(result.stdout)["scoring"]["every"]
    assert every > 1 and f"sample of 1 in {every} was scored" in " ".join(result.stderr.split())
    assert f"a sample of 1 event in {every}" in " ".join(run("evaluate", *options).stdout.split())
    tuning = tune(read_log("editor"), ["markov:order=0"], SUFFIX)
    assert "(1 event in" in tuning.parts and tuning.ranked[0].gain.difference > 0


def test_typed_and_undone_actions_rescore_the_earlier_ones(tmp_path):
    with Recorder(tmp_path / "typed.jsonl") as recorder:
        race = LiveRace(
            stream_after(None), compiled_setup(["markov"], SUFFIX), TypedInput(recorder)
        )
        for key in "abcabcabx<cab|abcabb<":
            {"<": race.undo, "|": race.new_session}.get(key, lambda k=key: race.type(k))()
            settled(race)
    assert_shows_evaluation(race, read_log(tmp_path / "typed.jsonl"))
    assert settled(race).lanes[0].detail == [*"cabca"]


@pytest.mark.parametrize("spec", ["markov", WHOLE], ids=["markov", "plug-in"])
def test_a_followed_log_is_scored_as_the_whole_one_is(spec):
    events = stateless(5, 24)
    race = FollowingRace.after(None, None, compiled_setup([spec], SUFFIX))
    for start in range(0, len(events), 4):
        race.feed(events[start : start + 4])
        settled(race)
    assert_shows_evaluation(race, log_of(events))


def test_a_what_if_under_cases_is_scored_against_the_whole_case_once_it_ends():
    log = log_from_sessions([[*"abcdefgh"]] * 10)
    replay = race_over(log, ["markov"], Scoring(question="suffix", protocol="cases"))
    settled(replay)
    race = LiveRace.branching(replay, TypedInput(Recorder(None)))
    for action in *"bcdefg", "(end)":
        race.type(action)
        scored = settled(race).lanes[0].scored
    expected = [1 - 1 / left for left in range(7, 0, -1)]
    assert scored.trace.own["similarity"][:7].tolist() == pytest.approx(expected)
