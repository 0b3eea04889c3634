"""Every predictor with a literal definition matches it, event by event."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spa_core import create, evaluate
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Stream
from tests import oracle
from tests.generated import as_log, sessions


class KO(oracle.FxL):
    def __init__(self, k, power, min_support):
        super().__init__(k)
        self.power, self.min_support = power, min_support

    def scores(self, state):
        total = Counter()
        for order, row in self.rows().items():
            for action, count in row.items():
                if count >= self.min_support:
                    total[action] += order**self.power * count
        return total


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
    "fxl:k=9,power=2.5,min_support=3": lambda: KO(9, 2.5, 3),
    "fxl:k=3,power=0,min_support=2": lambda: KO(3, 0, 2),
    "adaptive-fxl:k=8": lambda: oracle.AdaptiveFxL(8),
    "markov:order=5": lambda: oracle.Markov(5),
}


def assert_matches(spec, events, depth):
    stream = Stream.of(as_log(events))
    runner = Runner(stream, create(spec).compile().new_model(), 0)
    outcomes, lists = runner.advance(len(stream), depth)
    names, literal, position = stream.names(0).actions.names, DEFINITIONS[spec](), 0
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
            assert np.allclose(outcomes[position].tolist(), expected, 1e-9, 0), position
            ranking = sorted(scores, key=lambda a: (float(f"{scores[a]:.9e}"), last_seen[a]))
            listed = [names[number] for number in lists["action"][position] if number >= 0]
            assert listed == ranking[::-1][:depth], position
            literal.learn(action, state)
            last_seen[action] = position
            position += 1


@pytest.mark.parametrize("spec", DEFINITIONS)
def test_habits_with_states(spec):
    assert_matches(spec, sessions(1, events=700, states=3), depth=10)


@pytest.mark.parametrize("depth", [0, 3])
@pytest.mark.parametrize("spec", [*oracle.PREDICTORS, "fxl:k=3,power=0,min_support=2"])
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
