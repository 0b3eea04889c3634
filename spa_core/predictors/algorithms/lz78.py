"""Prediction from the phrases of LZ78 (Ziv and Lempel, 1978; Langdon, 1983)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.counting import (
    branch,
    counted_row,
    counting_algorithm,
    row_evidence,
    size_of,
)
from spa_core.predictors.inside import Inside, Trie
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    ROOT,
    UNSEEN,
    Counts,
    child,
    count_child,
    new_counts,
)
from spa_core.predictors.structures.pool import Record, record
from spa_core.predictors.structures.ranking import choose_row, rank_one_row
from spa_core.predictors.structures.session import recent_action, session_layout
from spa_core.predictors.wording import Wording

_NOT_LEARNED = -1
_STATUS = np.dtype(
    [
        ("depth", "i8"),
        ("min_count", "i8"),
        ("length", "i8"),  # of the phrase that the latest prediction went on from
        ("next_phrase", "i8"),  # from `_learn` for `_advance`
    ]
)


class LZ78Model(NamedTuple):
    """The tree of phrases. A node counts the phrases that began with it."""

    counts: Counts
    status: Record


def empty_model(depth: int = 1, min_count: int = 1) -> LZ78Model:
    """A model that has learned nothing."""
    return LZ78Model(new_counts(0), record(_STATUS, depth=depth, min_count=min_count))


@kernel
def _phrase(session: Record) -> int:
    return int(session["phrase"]) if session["phrase_length"] else ROOT


@kernel
def _propose(model: LZ78Model, session: Record, candidates: Candidates, state: int) -> None:
    status, phrase = model.status, _phrase(session)
    status["length"], status["next_phrase"] = session["phrase_length"], _NOT_LEARNED
    is_known = model.counts.nodes.items[phrase]["total"] >= status["min_count"]
    choose_row(model.counts, phrase if is_known else ROOT, 1.0)


@kernel
def _learn(model: LZ78Model, session: Record, candidates: Candidates, event: Record) -> None:
    longer = count_child(model.counts, _phrase(session), event["action"])
    is_new = model.counts.nodes.items[longer]["count"] == 1
    model.status["next_phrase"] = UNSEEN if is_new else longer


@kernel
def _advance(model: LZ78Model, session: Record, event: Record, context: Array) -> None:
    longer = int(model.status["next_phrase"])
    if longer == _NOT_LEARNED:
        longer = child(model.counts, _phrase(session), event["action"])
    ends = longer == UNSEEN or session["phrase_length"] == model.status["depth"]
    session["phrase"] = longer
    session["phrase_length"] = 0 if ends else session["phrase_length"] + 1


def _evidence(model: LZ78Model, candidates: Candidates, action: int) -> list[Evidence]:
    if model.counts.path[0]["node"] == ROOT:
        return row_evidence(model.counts, action, "at the start of a phrase")
    return row_evidence(model.counts, action, "in phrases from {context}", model.status["length"])


def _inside(model: LZ78Model, candidates: Candidates, wording: Wording) -> Inside:
    counts, length, rows = model.counts, int(model.status["length"]), []
    nodes, used = branch(counts, wording, length), counts.path[0]["node"]
    phrase, seen = wording.context(length), counts.nodes.items["count"][nodes].tolist()
    for depth, node in enumerate([ROOT, *nodes]):
        row = counted_row(counts, node, wording)
        share, escape = float(node == used and row.total > 0), None
        if 0 < depth == length and used == ROOT:
            escape = 1.0
        context = phrase[:depth]
        rows.append(replace(row, context=context, counts=seen[:depth], share=share, escape=escape))
    title = "the current phrase" if length else "a new phrase"
    return Inside([Trie(title, rows)], [size_of(counts, "phrases")])


def _save(model: LZ78Model, sessions: Array) -> dict[str, Array]:
    return {"sessions.phrase_length": sessions["phrase_length"]}


def _load(model: LZ78Model, sessions: Array, saved: Saved) -> LZ78Model:
    lengths = saved.integers("sessions.phrase_length", len(sessions), high=model.status["depth"])
    require(lengths <= sessions["length"])
    for session, length in zip(sessions, lengths.tolist(), strict=True):
        for back in reversed(range(length)):
            session["phrase"] = child(model.counts, _phrase(session), recent_action(session, back))
            session["phrase_length"] += 1
            require(session["phrase"] != UNSEEN)
    return model


ALGORITHM = counting_algorithm(
    module=__name__,
    example=empty_model,
    session=session_layout(("phrase", "u4"), ("phrase_length", "i4")),
    propose=_propose,
    learn=_learn,
    advance=_advance,
    rank=rank_one_row,
    evidence=_evidence,
    inside=_inside,
    save_rest=_save,
    load_rest=_load,
    has_paths=False,
)


class LZ78(CompiledPredictor):
    """Cuts the history into new phrases, and continues the current one.

    P(a) = phrases that began with (current phrase, a) / phrases that went on from the current one

    If none went on from it, the current phrase is taken to be empty.

    >>> predictor = LZ78()
    >>> for action in "ababa":  # the phrases a, b, ab, and then a
    ...     predictor.learn(action)
    >>> predictor.predict()
    [Prediction(action='b', probability=1.0)]
    """

    name, title = "lz78", "LZ78"
    parameters = (
        Parameter("depth", 12, 1, 32, 1, "The longest context: a phrase ends one action later."),
        Parameter("min_count", 1, 1, 50, 1, "A phrase that went on less often is not trusted."),
    )
    adjustable = ("min_count",)
    algorithm, empty_model = ALGORITHM, empty_model
