"""Soft voting over n-grams, an ensemble for event logs (Bollig, Függer and Nowak, 2024)."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.counting import counting_algorithm
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    Counts,
    context_at,
    find_path,
    new_counts,
    path_length,
)
from spa_core.predictors.structures.pool import Record


class SoftVotingModel(NamedTuple):
    """The counts, and the order of each chain that votes, longest first."""

    counts: Counts
    voters: Array


def empty_model(shortest: int = 0, longest: int = 0) -> SoftVotingModel:
    """A model that has learned nothing."""
    orders = np.arange(longest, min(shortest, longest) - 1, -1, dtype=np.int64)
    return SoftVotingModel(new_counts(longest), orders)


@kernel
def _propose(model: SoftVotingModel, session: Record, candidates: Candidates, state: int) -> None:
    counts = model.counts
    find_path(counts, session, counts.status["longest"])
    seen = path_length(counts) - 1
    while seen > 0 and context_at(counts, seen)["total"] == 0:
        seen -= 1
    for voter in model.voters:
        order = min(voter, seen)
        counts.path[order]["weight"] += 1 / max(int(context_at(counts, order)["total"]), 1)


ALGORITHM = counting_algorithm(module=__name__, example=empty_model, propose=_propose)


class SoftVoting(CompiledPredictor):
    """Contexts of several lengths each predict, and all have an equal say.

    P(a) = mean for j = shortest … longest of count(context_j, a) / total(context_j)

    A chain whose context is new backs off to the longest that has been seen.

    >>> predictor = SoftVoting(shortest=0, longest=1)
    >>> for action in "edit save build edit".split():
    ...     predictor.learn(action)
    >>> predictor.predict(top_k=2)
    [Prediction(action='save', probability=0.625), Prediction(action='edit', probability=0.25)]
    """

    name, title = "soft-voting", "Soft voting"
    tuned_first = "longest"
    parameters = (
        Parameter("shortest", 0, 0, 20, 1, "The lowest order that votes, if not above longest."),
        Parameter("longest", 4, 0, 20, 1, "The highest order that votes."),
    )
    adjustable = ("shortest",)
    algorithm, empty_model = ALGORITHM, empty_model
