"""Every predictor keeps the contract, and every check can catch one that does not."""

import random
from collections import Counter

import pytest

from spa_core import FxL, Prediction, create
from spa_core.checks import CHECKS, CheckFailed, check
from spa_core.predictors.registry import BUILT_IN
from tests.predictors.plain import Attentive, Counting, Shy


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("kind", [*BUILT_IN, Counting, Attentive, Shy], ids=lambda k: k.__name__)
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


class CopiesShallowly(Counting):
    def __deepcopy__(self, memo):
        return self


class Unseeded(Counting):
    def learn(self, action):
        self.counts[action] += random.random()


class Overconfident(FxL):
    def predict(self, *arguments, **keywords):
        return [Prediction(action, 0.9) for action, _ in super().predict(*arguments, **keywords)]


class Miscompiled(FxL):
    def compile(self):
        return FxL(k=2)


@pytest.mark.parametrize(
    ("name", "subject"),
    [
        ("starts_empty", SharesItsCounts),
        ("predicting_changes_nothing", LearnsFromQuestions),
        ("clones_are_independent", CopiesShallowly),
        ("probabilities_are_sane", Overconfident()),
        ("loop_equals_evaluate", Unseeded),
        ("loading_continues_exactly", Unseeded),
        ("explanations_add_up", Overconfident()),
        ("interpreted_equals_compiled", Miscompiled()),
    ],
)
def test_each_check_can_fail(name, subject):
    with pytest.raises(CheckFailed, match=name):
        CHECKS[name](subject)


def test_check_reports_every_failure():
    with pytest.raises(CheckFailed, match=r"(?s)loop_equals_evaluate.*loading_continues_exactly"):
        check(Unseeded)
