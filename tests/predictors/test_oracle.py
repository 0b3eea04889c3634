"""Every predictor with a literal definition matches it, event by event."""

import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import create, evaluate
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Origin, Stream
from spa_core.predictors.structures.ranking import EXACT_RANKS
from tests import oracle
from tests.generated import as_log, sessions
from tests.predictors import naive

DEFINITIONS = {
    **oracle.PREDICTORS,
    "ipam:alpha=0.3": lambda: oracle.IPAM(0.3),
    "ipam:alpha=0": lambda: oracle.IPAM(0.0),
    "jacobs-blockeel:alpha=0.5,depth=3": lambda: oracle.JacobsBlockeel(0.5, 3),
    "onisi:k=2,alpha=0.5,depth=3": lambda: oracle.ONISI(2, 0.5, 3),
    "onisi:k=20,alpha=1": lambda: oracle.ONISI(20, 1.0),
    "onisi:alpha=0,depth=1": lambda: oracle.ONISI(5, 0.0, 1),
    "active-lezi:depth=1": lambda: oracle.ActiveLeZi(1),
    "active-lezi:depth=3": lambda: oracle.ActiveLeZi(3),
    "fxl:k=2": lambda: oracle.FxL(2),
    "fxl:k=9,power=2.5,min_support=3": lambda: naive.KO(9, 2.5, 3),
    "fxl:k=3,power=0,min_support=2": lambda: naive.KO(3, 0, 2),
    "adaptive-fxl:k=8": lambda: oracle.AdaptiveFxL(8),
    "markov:order=5": lambda: oracle.Markov(5),
    "ipam:alpha=0.6": lambda: oracle.IPAM(0.6),
    "ppm": lambda: naive.PPM(4),
    "ppm:order=0": lambda: naive.PPM(0),
    "soft-voting": lambda: naive.SoftVoting(0, 4),
    "soft-voting:shortest=2,longest=6": lambda: naive.SoftVoting(2, 6),
    "soft-voting:shortest=3,longest=1": lambda: naive.SoftVoting(1, 1),
    "lz78": lambda: naive.LZ78(12, 1),
    "lz78:depth=1,min_count=3": lambda: naive.LZ78(1, 3),
    "dependency-graph": lambda: naive.DependencyGraph(4),
    "dependency-graph:lookahead=1": lambda: naive.DependencyGraph(1),
    "cpt-plus": naive.CPTPlus,
    "cpt-plus:window=5,length=20,min_updates=3,reach=8": lambda: naive.CPTPlus(5, 20, 3, 8),
    "access-rank": naive.AccessRank,
    "access-rank:alpha=0.5,decay=0.3": lambda: naive.AccessRank(0.5, 0.3),
    "sequential-rules:steps=3,last=2,sample=100": lambda: naive.SequentialRules(3, 2, 0.5, 100),
}
OF_SHORT_SESSIONS = {
    "sequential-rules": naive.SequentialRules,
    "session-knn": naive.SessionKNN,
    "session-knn:k=10,own_decay=0.9,half_life=2": lambda: naive.SessionKNN(10, 0.9, 0.7, 2),
}


def assert_matches(spec, events, depth):
    stream = Stream.of(as_log(events))
    runner = Runner(stream, Origin([create(spec).compile().new_model()]), 0)
    outcomes, lists = runner.advance(len(stream), depth)
    names, literal, position = (
        stream.names(0).actions.names,
        (DEFINITIONS | OF_SHORT_SESSIONS)[spec](),
        0,
    )
    last_seen = {}
    for session in events:
        literal.start_session()
        for action, state in session:
            scores = {name: score for name, score in literal.scores(state).items() if score > 0}
            total, own = sum(scores.values()) or 1, scores.get(action, 0)
            above = sum(score > own * (1 + oracle.TIE) for score in scores.values()) if own else 0
            reaching = sum(score >= own * (1 - oracle.TIE) for score in scores.values())
            best = max(scores.values(), default=0)
            expected = best / total, own / total, above, reaching - above if own else 0
            pairs = zip(outcomes[position].tolist(), expected, strict=True)
            assert all(math.isclose(*pair, rel_tol=1e-9) for pair in pairs), position
            ranking = sorted(scores, key=lambda a: (float(f"{scores[a]:.9e}"), last_seen[a]))
            listed = [names[number] for number in lists["action"][position] if number >= 0]
            assert listed == ranking[::-1][:depth], position
            literal.learn(action, state)
            last_seen[action] = position
            position += 1


@pytest.mark.parametrize("spec", DEFINITIONS)
def test_habits_with_states(spec):
    assert_matches(spec, sessions(1, events=700, states=3), depth=10)


@pytest.mark.parametrize("spec", OF_SHORT_SESSIONS)
def test_short_sessions_over_many_actions(spec):
    events = [event for session in sessions(4, events=300, alphabet=60) for event in session]
    assert_matches(spec, [events[at : at + 1 + at % 11] for at in range(0, 300, 7)], depth=10)


@pytest.mark.parametrize("depth", [0, 3])
@pytest.mark.parametrize("spec", [*oracle.PREDICTORS, "fxl:k=3,power=0,min_support=2", "ppm"])
def test_a_hub_with_hundreds_of_followers(spec, depth):
    spokes = sessions(2, events=500, alphabet=900, noise=0.9)
    hub = [("to", "s0"), ("hub", "s0")]
    events = [[each for event in session for each in [*hub, event]] for session in spokes]
    assert_matches(spec, events, depth)


@given(
    st.sampled_from(list(DEFINITIONS)),
    st.lists(
        st.lists(st.tuples(st.sampled_from("aabc"), st.sampled_from("xxy")), min_size=1),
        min_size=1,
    ),
)
def test_any_short_log(spec, events):
    assert_matches(spec, events, depth=2)


@pytest.mark.parametrize("threshold", [0, 0.5, 0.3333])
def test_macro_figures(threshold):
    users = [sessions(seed, events=60 * seed, states=2) for seed in (1, 2, 5)]
    evaluation = evaluate(as_log(*users), oracle.PREDICTORS, warmup=0.2, threshold=threshold)
    for result, make in zip(evaluation.results, oracle.PREDICTORS.values(), strict=True):
        rows = [oracle.metrics(list(oracle.trace(make(), user)), 0.2, threshold) for user in users]
        for key in rows[0]:
            defined = [row[key] for row in rows if row[key] is not None]
            expected = pytest.approx(np.mean(defined)) if defined else None
            assert getattr(result.metrics, key) == expected


def test_access_rank_with_times():
    chance, time = random.Random(1), -5e5
    predictor, literal = create("access-rank"), naive.AccessRank()
    for action, _ in (event for session in sessions(3, 160) for event in session):
        scores = literal.scores(None)
        expected = {each: score / sum(scores.values()) for each, score in scores.items()}
        assert dict(predictor.predict(99)) == pytest.approx(expected)
        time += chance.choice([60, 600, 20_000])
        known = time if chance.random() < 0.9 else None
        predictor.learn(action, time=known)
        literal.learn(action, None, known)


def test_access_rank_scores_the_latest_actions_and_the_commonest_followers():
    predictor = create("access-rank:reach=8")
    for action in ["hub", "old", *map(str, range(20)), "hub"]:
        predictor.learn(action)
    assert dict(predictor.predict(99)).keys() == {"old", "hub", *map(str, range(13, 20))}


@pytest.mark.parametrize("spec", ["ipam", "jacobs-blockeel", "ipam:alpha=0.6"])
def test_wide_rows_are_made_again_when_their_action_returns(spec):
    rare = sessions(4, events=500, alphabet=3000, noise=0.95)
    assert_matches(spec, [*rare, *sessions(5, events=1200), *rare[::-1]], depth=2)


@pytest.mark.parametrize("spec", ["ipam", "jacobs-blockeel"])
def test_actions_that_never_return_take_little_memory(spec):
    log = as_log([[(str(number), "") for number in range(5000)]])
    assert evaluate(log, [spec]).results[0].memory < 60 * len(log)


@pytest.mark.parametrize("depth", [0, 10])
def test_in_vast_rows_only_distant_ranks_are_estimated(depth):
    chance, literal = random.Random(1), oracle.FxL(3)
    spokes = [str(int(4000 * chance.random() ** 2)) for _ in range(12_000)]
    events = [(action, "") for spoke in spokes for action in ("to", "hub", spoke)]
    stream = Stream.of(as_log([events]))
    outcomes, _ = Runner(stream, Origin([create("fxl:k=3").compile().new_model()]), 0).advance(
        36_000, depth
    )
    estimated = 0
    for position, (action, _) in enumerate(events):
        if position > 35_500 and action in literal.followers["hub",]:
            scores, outcome = literal.scores(""), outcomes[position]
            assert outcome["confidence"] == pytest.approx(max(scores.values()) / scores.total())
            assert outcome["probability"] == pytest.approx(scores[action] / scores.total())
            rank = sum(score >= scores[action] for score in scores.values())
            found = outcome["above"] + outcome["tied"]
            assert found == pytest.approx(rank, rel=0 if rank <= EXACT_RANKS else 0.25)
            estimated += found != rank
        literal.learn(action, "")
    assert estimated > 0


@pytest.mark.parametrize("depth", [0, 10])
def test_in_wide_rows_the_leading_ranks_and_the_lists_are_exact(depth):
    chance, literal = random.Random(2), oracle.FxL(3)
    events = []
    for _ in range(12_000):
        spoke = str(int(1500 * chance.random() ** 4))
        events += [(chance.choice(["to", "via"]), ""), ("hub", ""), (spoke, "")]
    stream = Stream.of(as_log([events]))
    runner = Runner(stream, Origin([create("fxl:k=3").compile().new_model()]), 0)
    outcomes, lists = runner.advance(len(events), depth)
    leading = 0
    for position, (action, _) in enumerate(events):
        if position > 35_000 and action in literal.followers["hub",]:
            scores, outcome = literal.scores(""), outcomes[position]
            best = [score / scores.total() for _, score in scores.most_common(depth)]
            assert lists[position]["probability"].tolist() == pytest.approx(best)
            above = sum(score > scores[action] for score in scores.values())
            tied = sum(score == scores[action] for score in scores.values())
            if above < EXACT_RANKS:
                assert (outcome["above"], outcome["tied"]) == (above, tied)
                leading += 1
            else:
                assert outcome["above"] >= EXACT_RANKS
        literal.learn(action, "")
    assert leading > 100
