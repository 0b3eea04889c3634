"""What the algorithms that weigh the rows of a `Counts` tree have in common."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.inside import Bars, ContextRow, ContextTable, Inside, NamedNumber
from spa_core.predictors.model import Evidence
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.counts import (
    PATH_FIELDS,
    ROOT,
    START,
    UNSEEN,
    Counts,
    advance_path,
    child,
    context_at,
    count_action,
    counts_have_room,
    load_counts,
    locate,
    longer_context,
    new_counts,
    path_length,
    save_counts,
    supported,
)
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.ranking import rank_path
from spa_core.predictors.structures.session import session_layout
from spa_core.predictors.wording import Wording


class CountsModel(NamedTuple):
    """The model of an algorithm that keeps nothing but what has followed each context."""

    counts: Counts


def empty_counts(order: int = 0) -> CountsModel:
    """A model for contexts of up to `order` actions, which has learned nothing."""
    return CountsModel(new_counts(order))


@kernel
def _has_room(model: Any, actions: int) -> bool:
    return counts_have_room(model.counts)


@kernel
def _learn(model: Any, session: Record, candidates: Candidates, event: Record) -> None:
    locate(model.counts, event["action"])
    count_action(model.counts, session, event["action"], 0, model.counts.status["longest"])


@kernel
def _advance(model: Any, session: Record, event: Record, context: Array) -> None:
    locate(model.counts, event["action"])
    advance_path(model.counts, session)


def row_evidence(counts: Counts, action: int, source: str, order: int = 0) -> list[Evidence]:
    """The term of the row that `choose_row` chose."""
    return [term._replace(source=source, order=int(order)) for term in _terms(counts, action)]


def _terms(counts: Counts, action: int) -> list[Evidence]:
    """One for each weighted context, longest first."""
    terms = []
    for order in reversed(range(path_length(counts))):
        weight, total = counts.path[order]["weight"], context_at(counts, order)["total"]
        if weight * total > 0:
            node = child(counts, counts.path[order]["node"], action)
            count = supported(counts, counts.nodes.items[node])
            source = "after {context}" if order else "overall"
            detail = f"{count:,} of {total:,} times × weight {weight:.3g}"
            terms.append(Evidence(source, detail, weight * count, order))
    return terms


def counted_row(counts: Counts, node: int, wording: Wording, order: int = 0) -> ContextRow:
    """A node's row, as that of the last `order` actions."""
    context = counts.nodes.items[node]
    own = counts.rows.items[context["row"] :][: context["size"]]
    actions, times = (counts.nodes.items[field][own] for field in ("action", "count"))
    followers, total = wording.followers(actions, times), float(times.sum())
    least = int(counts.status["min_support"])
    return ContextRow(context=wording.context(order), followers=followers, total=total, least=least)


def path_rows(
    counts: Counts, candidates: Candidates, wording: Wording, orders: Iterable[int]
) -> list[ContextRow]:
    """The rows of these orders that the session is long enough for, with their shares."""
    rows = []
    for order in orders:
        if order <= len(wording.recent) + 1:
            step = counts.path[order]
            node = int(step["node"]) if order < path_length(counts) else UNSEEN
            score = float(step["weight"] * counts.nodes.items[node]["total"])
            share = score and score / float(candidates.status["total"])
            rows.append(replace(counted_row(counts, node, wording, order), share=share))
    return rows


def branch(counts: Counts, wording: Wording, order: int) -> list[int]:
    """The nodes on the way from the root to the context of the last `order` actions."""
    nodes = [START] if order > len(wording.recent) else []
    for action in wording.recent[max(len(wording.recent) - order, 0) :]:
        nodes.append(longer_context(counts, nodes[-1] if nodes else ROOT, action))
    return nodes


def escaping_rows(
    counts: Counts, candidates: Candidates, wording: Wording, orders: int, past_root: float = 0.0
) -> list[ContextRow]:
    """The path as branches of a trie, longest first. `past_root` is what escapes even the root."""
    rows, below = [], past_root and past_root / float(candidates.status["total"])
    for order, row in enumerate(path_rows(counts, candidates, wording, range(orders))):
        reaching = below + row.share
        seen = counts.nodes.items["count"][branch(counts, wording, order)].tolist()
        escape = below / reaching if order and reaching else None
        rows.append(replace(row, counts=seen, escape=escape))
        below = reaching
    return rows[::-1]


def size_of(counts: Counts, name: str) -> NamedNumber:
    """How many nodes the tree has, under this name."""
    return NamedNumber(name, int(counts.nodes.fill["used"]) - START - 1)


def rows_inside(counts: Counts, rows: list[ContextRow]) -> Inside:
    """The rows of the path as a table, or as bars if the model has only the empty context."""
    size = [size_of(counts, "sequences counted")]
    if counts.status["longest"]:
        return Inside([ContextTable("contexts by length", rows)], size)
    return Inside([Bars("counts over all events", rows)], size)


def _inside(model: Any, candidates: Candidates, wording: Wording) -> Inside:
    counts, longest = model.counts, int(model.counts.status["longest"])
    rows = path_rows(counts, candidates, wording, range(longest, -1, -1))
    return rows_inside(counts, rows)


def counting_algorithm(
    save_rest: Callable[[Any, Array], dict[str, Array]] = lambda model, sessions: {},
    load_rest: Callable[[Any, Array, Saved], Any] = lambda model, sessions, saved: model,
    has_paths: bool = True,
    **own: Any,
) -> Algorithm:
    """An algorithm whose model begins with `counts`, and whose `propose` weighs the path.

    By default it counts each action after every context on the path. `own` holds the fields of
    `Algorithm` that it gives itself. `save_rest` and `load_rest` take over once the counts are
    saved or loaded, and `has_paths` is for `load_counts`.
    """

    def load(empty: Any, sessions: Array, saved: Saved) -> Any:
        counts = load_counts(empty.counts, saved, has_paths=has_paths)
        return load_rest(empty._replace(counts=counts), sessions, saved)

    usual: dict[str, Any] = {
        "session": session_layout(*PATH_FIELDS),
        "has_room": _has_room,
        "learn": _learn,
        "advance": _advance,
        "rank": rank_path,
        "evidence": lambda model, candidates, action: _terms(model.counts, action),
        "inside": _inside,
        "save": lambda model, sessions: save_counts(model.counts) | save_rest(model, sessions),
        "load": load,
    }
    return Algorithm(**(usual | own))
