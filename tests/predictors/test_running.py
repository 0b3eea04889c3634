"""The ways of driving a model all give the same outcomes."""

import numpy as np
import pytest

from spa_core import create
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Origin, Stream
from spa_core.predictors.built_in import BUILT_IN
from tests.generated import as_log, sessions


def outcomes(predictor, stream, stride, depth=3):
    runner = Runner(stream, Origin([predictor.compile().new_model()]), 0)
    stops = [*range(stride, len(stream), stride), len(stream)]
    return np.concatenate([runner.advance(stop, depth)[0] for stop in stops]).tolist()


@pytest.mark.parametrize("kind", BUILT_IN)
def test_strides_and_reused_memory_change_nothing(kind):
    users = [sessions(seed, 1500 // seed, alphabet=600 // seed, states=3) for seed in (1, 2, 9)]
    apart = [each for user in users for each in outcomes(kind(), Stream.of(as_log(user)), 10**6)]
    assert outcomes(kind(), Stream.of(as_log(*users)), stride=3) == apart


@pytest.mark.parametrize("kind", [kind for kind in BUILT_IN if kind.name != "mixer"])
def test_extreme_parameters_stay_within_the_tables(kind):
    """Machine code checks no index, but the interpreted form does."""
    events = 40 if kind.interpreting_cost > 10 else 150
    stream = Stream.of(as_log(sessions(1, events, alphabet=90, states=2)))
    for end in ("low", "high"):
        predictor = kind(**{each.name: getattr(each, end) for each in kind.parameters})
        runner = Runner(stream, Origin([predictor.new_model()]), 0)
        runner.model.interpret()
        assert runner.advance(len(stream), 3)[0].tolist() == outcomes(predictor, stream, 1000)


@pytest.mark.parametrize(
    ("spec", "action", "source", "detail"),
    [
        ("ppm", "c", "after a › b", "1 of 1 times"),
        ("lz78", "c", "at the start of a phrase", "1 of 5 times"),
        ("dependency-graph", "c", "soon after b", "1 of 4 times"),
        ("cpt-plus:length=4,window=2", "c", "sequences with 2 of the latest actions", "1 time"),
        ("access-rank", "c", "after b", "1 time,"),
    ],
)
def test_explanations_name_their_source(spec, action, source, detail):
    predictor = create(spec)
    for each in "abcdab":
        predictor.learn(each)
    terms = {term.source: term.detail for term in predictor.explain(action).evidence}
    assert detail in terms[source]


@pytest.mark.parametrize(
    ("spec", "sessions", "expected"),
    [
        ("cpt-plus", [*["12"] * 5, "34", "131"], [("2", 1.0)]),
        ("cpt-plus", ["aba"], []),
        ("cpt-plus:length=3", ["abc"], []),  # the target begins in the sequence before
    ],
)
def test_cpt_plus_does_not_match_the_target_against_itself(spec, sessions, expected):
    predictor = create(spec)
    for session in sessions:
        predictor.start_session()
        for action in session:
            predictor.learn(action)
    assert predictor.predict() == expected


@pytest.mark.parametrize("kind", BUILT_IN)
def test_every_algorithm_compiles(kind):
    """One that did not would still pass every other test, interpreted."""
    assert kind().compile().program.is_native
