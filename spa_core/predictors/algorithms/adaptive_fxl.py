"""Adaptive FxL: FxL that learns how far to trust each length (Hartmann and Schreiber, 2007)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.fxl import K
from spa_core.predictors.counting import counting_algorithm, path_rows, rows_inside
from spa_core.predictors.inside import Inside, NamedNumber
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import MOST_EVENTS, Saved, require
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    Counts,
    context_at,
    count_action,
    find_path,
    follower,
    how_many_above,
    locate,
    new_counts,
    path_length,
)
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.wording import Wording

_TRACK_RECORD = np.dtype([("correct", "f8"), ("applicable", "f8")])


class AdaptiveFxLModel(NamedTuple):
    """The counts, and for each order how often it could predict and how often it was right."""

    counts: Counts
    track_records: Array


def empty_model(k: int = 2) -> AdaptiveFxLModel:
    """A model that has learned nothing."""
    return AdaptiveFxLModel(new_counts(k - 1), np.zeros(k, _TRACK_RECORD))


@kernel
def _propose(model: AdaptiveFxLModel, session: Record, candidates: Candidates, state: int) -> None:
    counts, all_wrong = model.counts, 1.0
    find_path(counts, session, counts.status["longest"])
    for order in range(path_length(counts) - 1, 0, -1):
        if context_at(counts, order)["size"] > 0:
            so_far = model.track_records[order]
            quality = so_far["correct"] / max(so_far["applicable"], 1.0)
            counts.path[order]["weight"] = order * quality * all_wrong
            all_wrong *= 1 - quality


@kernel
def _learn(model: AdaptiveFxLModel, session: Record, candidates: Candidates, event: Record) -> None:
    counts = model.counts
    locate(counts, event["action"])
    for order in range(1, path_length(counts)):
        context = context_at(counts, order)
        if context["size"] == 0:
            break
        model.track_records[order]["applicable"] += 1
        count = counts.nodes.items[counts.path[order]["next"]]["count"]
        if count == follower(counts, context, 0)["count"]:
            tied = 1
            if context["size"] > 1 and follower(counts, context, 1)["count"] == count:
                tied = how_many_above(counts, context, 1.0, count - 0.5, context["size"])
            model.track_records[order]["correct"] += 1 / tied
    count_action(counts, session, event["action"], 1, counts.status["longest"])


def _inside(model: AdaptiveFxLModel, candidates: Candidates, wording: Wording) -> Inside:
    counts, records, rows = model.counts, model.track_records, []
    for row in path_rows(counts, candidates, wording, range(len(records) - 1, 0, -1)):
        order = len(row.context)
        quality = records[order]["correct"] / max(records[order]["applicable"], 1.0)
        weight = counts.path[order]["weight"] if row.followers else 0.0
        figures = NamedNumber("right", quality, ".1%"), NamedNumber("weight", weight, ".3f")
        rows.append(replace(row, figures=figures))
    return rows_inside(counts, rows)


def _save(model: AdaptiveFxLModel, sessions: Array) -> dict[str, Array]:
    return {f"orders.{name}": model.track_records[name] for name in ("correct", "applicable")}


def _load(model: AdaptiveFxLModel, sessions: Array, saved: Saved) -> AdaptiveFxLModel:
    records = model.track_records
    for name in "correct", "applicable":
        records[name] = saved.floats(f"orders.{name}", len(records), high=MOST_EVENTS)
    require(records["correct"] <= records["applicable"])
    return model


ALGORITHM = counting_algorithm(
    module=__name__,
    example=empty_model,
    propose=_propose,
    learn=_learn,
    inside=_inside,
    save_rest=_save,
    load_rest=_load,
)


class AdaptiveFxL(CompiledPredictor):
    """FxL, with each context length weighted by how often it was right.

    score(a) = Σ for j = 1 … k − 1 of j × q_j × f_j × count(last j actions, a)

    q_j is the accuracy of order j so far, and f_j the chance that every longer order able to
    predict is wrong.

    >>> predictor = AdaptiveFxL()
    >>> for action in "open edit save open edit save open".split():
    ...     predictor.learn(action)
    >>> predictor.predict()
    [Prediction(action='edit', probability=1.0)]
    """

    name, title = "adaptive-fxl", "Adaptive FxL"
    parameters = (K,)
    algorithm, empty_model = ALGORITHM, empty_model
