"""FxL: frequency times length (Hartmann and Schreiber, 2007)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.counting import counting_algorithm, path_rows, rows_inside
from spa_core.predictors.inside import Inside, NamedNumber
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    Counts,
    count_action,
    find_path,
    locate,
    new_counts,
    path_length,
)
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.wording import Wording

K = Parameter("k", 5, 2, 20, 1, "The longest sequence counted: k − 1 actions and their follower.")


class FxLModel(NamedTuple):
    """The counts, and the weight of each order."""

    counts: Counts
    weights: Array


def empty_model(k: int = 2, power: float = 1.0, min_support: int = 1) -> FxLModel:
    """A model that has learned nothing."""
    return FxLModel(new_counts(k - 1, min_support), np.arange(k, dtype=np.float64) ** power)


@kernel
def _propose(model: FxLModel, session: Record, candidates: Candidates, state: int) -> None:
    counts = model.counts
    find_path(counts, session, counts.status["longest"])
    for order in range(1, path_length(counts)):
        counts.path[order]["weight"] = model.weights[order]


@kernel
def _learn(model: FxLModel, session: Record, candidates: Candidates, event: Record) -> None:
    locate(model.counts, event["action"])
    count_action(model.counts, session, event["action"], 1, model.counts.status["longest"])


def _inside(model: FxLModel, candidates: Candidates, wording: Wording) -> Inside:
    rows = []
    for row in path_rows(model.counts, candidates, wording, range(len(model.weights) - 1, 0, -1)):
        weight = NamedNumber("weight", round(model.weights[len(row.context)], 1), ",.12g")
        rows.append(replace(row, figures=[weight]))
    return rows_inside(model.counts, rows)


ALGORITHM = counting_algorithm(
    module=__name__, example=empty_model, propose=_propose, learn=_learn, inside=_inside
)


class FxL(CompiledPredictor):
    """Counts what followed the last few actions; longer contexts weigh more.

    score(a) = Σ for j = 1 … k − 1 of j^power × count(last j actions, a)

    There is no order 0, so it abstains after an action that is new.

    >>> predictor = FxL(k=3)
    >>> for action in "open edit save open edit".split():
    ...     predictor.learn(action)
    >>> predictor.predict()
    [Prediction(action='save', probability=1.0)]
    """

    name, title = "fxl", "FxL"
    tuned_first = "power"
    parameters = (
        K,
        Parameter(
            "power", 1.0, 0.0, 8.0, 0.5, "A context of j actions has weight j to this power."
        ),
        Parameter("min_support", 1, 1, 50, 1, "Counts below this are ignored."),
    )
    adjustable = "power", "min_support"
    algorithm, empty_model = ALGORITHM, empty_model
