"""ActiveLeZi: LZ78 with a sliding window (Gopalratnam and Cook, 2003)."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.counting import counting_algorithm, escaping_rows, size_of
from spa_core.predictors.inside import Inside, NamedNumber, Trie
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    PATH_FIELDS,
    Counts,
    advance_path,
    context_at,
    count_action,
    counts_have_room,
    find_path,
    locate,
    new_counts,
    path_length,
)
from spa_core.predictors.structures.index import (
    MISSING,
    Index,
    find,
    index_has_room,
    index_of,
    insert,
    new_index,
)
from spa_core.predictors.structures.pool import Record, in_use, record
from spa_core.predictors.structures.session import REMEMBERED, recent_action, session_layout
from spa_core.predictors.structures.trees import level_order, load_tree, saved_tree
from spa_core.predictors.wording import Wording

_EMPTY_PHRASE = MISSING
_NOT_LEARNED = -1
_STATUS = np.dtype(
    [
        ("window", "i8"),  # the length of the longest phrase, up to `widest`
        ("widest", "i8"),
        ("sessions", "i8"),  # that it has learned the start of
        ("next_phrase", "i8"),  # from `_learn` for `_advance`
    ]
)


class ActiveLeZiModel(NamedTuple):
    """The counts, and the tree of LZ78 phrases, which serve only to widen the window."""

    counts: Counts
    phrases: Index
    status: Record


def empty_model(depth: int = 1) -> ActiveLeZiModel:
    """A model that has learned nothing."""
    status = record(_STATUS, window=1, widest=depth + 1)
    return ActiveLeZiModel(new_counts(depth), new_index(), status)


@kernel
def _has_room(model: ActiveLeZiModel, actions: int) -> bool:
    return counts_have_room(model.counts) & index_has_room(model.phrases, 1)


@kernel
def _propose(model: ActiveLeZiModel, session: Record, candidates: Candidates, state: int) -> None:
    counts, status, escape = model.counts, model.status, 1.0
    status["next_phrase"] = _NOT_LEARNED
    # The path goes one action past the window, which learning this event may widen.
    find_path(counts, session, min(status["window"], counts.status["longest"]))
    for order in range(min(status["window"], path_length(counts)) - 1, -1, -1):
        context = context_at(counts, order)
        seen = int(context["total"])
        if order > 0:  # it has occurred once more just now, even if that was not counted
            times = status["sessions"] + 1 if session["length"] == 0 else context["count"]
            seen = max(seen + 1, int(times))
        if seen > 0:
            counts.path[order]["weight"] = escape / seen
            escape *= (seen - context["total"]) / seen


@kernel
def _learn(model: ActiveLeZiModel, session: Record, candidates: Candidates, event: Record) -> None:
    status, action = model.status, event["action"]
    status["sessions"] += int(session["length"] == 0)
    if status["window"] < status["widest"]:
        status["next_phrase"] = find(model.phrases, session["phrase"], action)
        if status["next_phrase"] == MISSING:
            insert(model.phrases, session["phrase"], action, 0)
            status["window"] = max(status["window"], session["phrase_length"] + 1)
    locate(model.counts, action)
    count_action(model.counts, session, action, 0, status["window"] - 1)


@kernel
def _advance(model: ActiveLeZiModel, session: Record, event: Record, context: Array) -> None:
    status, phrase = model.status, _EMPTY_PHRASE
    if status["window"] < status["widest"]:
        phrase = int(status["next_phrase"])
        if phrase == _NOT_LEARNED:
            phrase = find(model.phrases, session["phrase"], event["action"])
    session["phrase"] = phrase
    session["phrase_length"] = 0 if phrase == _EMPTY_PHRASE else session["phrase_length"] + 1
    locate(model.counts, event["action"])
    advance_path(model.counts, session)


def _inside(model: ActiveLeZiModel, candidates: Candidates, wording: Wording) -> Inside:
    counts, window = model.counts, int(model.status["window"])
    rows = escaping_rows(counts, candidates, wording, min(window, path_length(counts)))
    trie = Trie("branches of its trie", rows)
    return Inside([trie], [NamedNumber("window", window), size_of(counts, "nodes")])


def _save(model: ActiveLeZiModel, sessions: Array) -> dict[str, Array]:
    is_widening = model.status["window"] < model.status["widest"]
    phrases = in_use(model.phrases.entries)[1 : None if is_widening else 1]  # else they are unused
    order, parent = level_order(phrases["parent"], phrases["symbol"], roots=1)
    return {
        **saved_tree("phrases", parent, phrases["symbol"][order]),
        "window": model.status["window"],
        "session_starts": model.status["sessions"],
        "sessions.phrase_length": sessions["phrase_length"] * is_widening,
    }


def _load(model: ActiveLeZiModel, sessions: Array, saved: Saved) -> ActiveLeZiModel:
    status = model.status
    status["window"] = saved.integers("window", (), low=1, high=status["widest"])
    status["sessions"] = saved.integers("session_starts", ())
    tree = load_tree(saved, "phrases", roots=1, deepest=min(status["window"], status["widest"] - 1))
    phrases = index_of(tree.parent, tree.action, 0)
    lengths = saved.integers("sessions.phrase_length", len(sessions), high=REMEMBERED)
    require(lengths <= sessions["length"])
    for session, length in zip(sessions, lengths.tolist(), strict=True):
        session["phrase_length"] = length
        for back in reversed(range(length)):
            session["phrase"] = find(phrases, session["phrase"], recent_action(session, back))
            require(session["phrase"] != MISSING)
    return model._replace(phrases=phrases)


ALGORITHM = counting_algorithm(
    module=__name__,
    example=empty_model,
    session=session_layout(*PATH_FIELDS, ("phrase", "u4"), ("phrase_length", "i4")),
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    inside=_inside,
    save_rest=_save,
    load_rest=_load,
)


class ActiveLeZi(CompiledPredictor):
    """Blends every context in a window as long as its longest LZ78 phrase.

    P_j(a) = count(context_j, a) / seen_j + escape_j × P_(j−1)(a)

    seen_j is how often the context of order j has occurred, and escape_j the share of those
    occurrences with no follower counted.

    >>> predictor = ActiveLeZi()
    >>> for action in "aaababbbbbaabccddcbaaaa":
    ...     predictor.learn(action)
    >>> [round(575 * prediction.probability) for prediction in predictor.predict(top_k=4)]
    [365, 200, 6, 4]
    """

    name, title = "active-lezi", "ActiveLeZi"
    parameters = (
        Parameter("depth", 12, 1, 32, 1, "The longest context, however long phrases get."),
    )
    algorithm, empty_model = ALGORITHM, empty_model
