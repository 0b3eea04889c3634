"""Every predictor keeps the contract, and every check can catch one that does not."""

import random
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import pytest

from spa_core import FxL, create
from spa_core.checks import CHECKS, CheckFailed, check
from spa_core.compiler import Program
from spa_core.predictors.algorithms import fxl
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.structures.counts import Counts, counts_have_room
from spa_core.predictors.structures.pool import Pool, has_room, new_pool, take
from tests.predictors.plain import Attentive, Counting, Shy, Tabbed, TabbedShy

KINDS = [*BUILT_IN, Counting, Attentive, Shy, Tabbed, TabbedShy]


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("kind", KINDS, ids=lambda k: k.__name__)
def test_the_contract(kind, name):
    CHECKS[name](create(kind).compile())


class SharesItsCounts(Counting):
    shared = Counter()  # noqa: RUF012

    def learn(self, action):
        self.shared[action] += 1

    def predict(self):
        return self.shared


class LearnsFromQuestions(Counting):
    def predict(self):
        self.counts["edit"] += 1
        return self.counts


class LearnsItsSuffixes(Counting):
    def predict_suffix(self):
        self.counts["edit"] += 1
        return ["edit"]


class CopiesShallowly(Counting):
    def __deepcopy__(self, memo):
        return self


class Unseeded(Counting):
    def learn(self, action):
        self.counts[action] += random.random()


def altered(**steps):
    """FxL with other kernels or functions."""

    class Altered(FxL):
        algorithm = replace(fxl.ALGORITHM, **steps)

        def new_model(self):
            model = super().new_model()
            model.interpret()
            return model

    return Altered()


def rank_with_too_small_a_total(counts, candidates, action, depth):
    fxl.ALGORITHM.rank(counts, candidates, action, depth)
    candidates.status["total"] /= 2


class Miscompiled(FxL):
    def compile(self):
        return FxL(k=2)


class FitsOtherwise(FxL):
    def fit(self, log):
        return self.learn_log(log)


class CompletesAtRandom(Counting):
    def complete(self, typed):
        return random.choice([None, *(each for each in self.counts if each.startswith(typed))])


class LearnsAtTheEnd(Tabbed):
    def end_session(self, session):
        self.after[None][self.last.pop(session)[0]] += 1


class LearnsFromWatching(Counting):
    def observe(self, action):
        self.learn(action)


class ForgetsItsSessions(Tabbed):
    def __getstate__(self):
        return {"after": self.after}


BROKEN = [
    ("suffixes_equal_evaluate", LearnsItsSuffixes),
    ("starts_empty", SharesItsCounts),
    ("predicting_changes_nothing", LearnsFromQuestions),
    ("clones_are_independent", CopiesShallowly),
    ("probabilities_are_sane", altered(rank=rank_with_too_small_a_total)),
    ("loop_equals_evaluate", Unseeded),
    ("interleaved_loop_equals_evaluate", Unseeded),
    ("interleaved_loop_equals_evaluate", LearnsAtTheEnd),
    ("observing_learns_nothing", LearnsFromWatching),
    ("loading_continues_exactly", Unseeded),
    ("loading_continues_exactly", ForgetsItsSessions),
    ("completing_equals_evaluate", CompletesAtRandom),
    ("fitted_loop_equals_evaluate", FitsOtherwise()),
    ("fitted_loop_equals_evaluate", LearnsFromWatching),
    ("explanations_add_up", altered(evidence=lambda *_: [])),
    ("interpreted_equals_compiled", Miscompiled()),
]


@pytest.mark.parametrize(("name", "subject"), BROKEN)
def test_each_check_can_fail(name, subject):
    with pytest.raises(CheckFailed, match=name):
        CHECKS[name](subject)


def test_no_check_lacks_a_predictor_that_fails_it():
    assert {name for name, _ in BROKEN} == CHECKS.keys() - {"kernels_stay_in_their_pools"}


def test_check_reports_every_failure():
    with pytest.raises(CheckFailed, match=r"(?s)loop_equals_evaluate.*loading_continues_exactly"):
        check(Unseeded)


class Noting(NamedTuple):
    counts: Counts
    weights: object
    notes: Pool


def noting(asks, takes, writes):
    """FxL with a further pool, of which each event asks for, takes and writes so many items."""

    def room(model, actions):
        return counts_have_room(model.counts) & (not asks or has_room(model.notes, asks))

    def learn(model, *arguments):
        fxl.ALGORITHM.learn(model, *arguments)
        model.notes.items[take(model.notes, takes) + writes - 1] = 1

    class Noted(FxL):
        algorithm = replace(fxl.ALGORITHM, has_room=room, learn=learn)
        parameters = ()

        def empty_model():
            return Noting(*fxl.empty_model(), new_pool("u4"))

    return Noted


def test_a_kernel_that_asks_for_what_it_uses_passes():
    CHECKS["kernels_stay_in_their_pools"](noting(asks=2, takes=2, writes=2))


@pytest.mark.parametrize(
    ("asks", "takes", "writes", "message"),
    [
        (0, 1, 1, "model.notes"),
        (1, 2, 1, "model.notes"),
        (1, 1, 2, "model.notes"),
        (1, 1, 9999, "past the end"),
    ],
)
def test_an_overrun_is_caught_before_any_check_can_compile(
    asks, takes, writes, message, monkeypatch
):
    for method in ("__call__", "request"):
        monkeypatch.setattr(Program, method, lambda *_: pytest.fail("It could have been compiled."))
    kind = noting(asks, takes, writes)

    class Overriding(kind):
        def predict(self, *arguments, **keywords):
            return super().predict(*arguments, **keywords)

    class Holding(Counting):
        def __init__(self):
            self.member = kind()

    for subject in kind, kind(), Overriding, Holding:
        for run in check, *CHECKS.values():
            with pytest.raises(CheckFailed, match=f"stay_in_their_pools.*{message}") as failure:
                run(subject)
            assert "\n" not in str(failure.value)
