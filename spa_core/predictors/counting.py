"""What the algorithms that weigh the rows of a `Counts` tree have in common."""

from collections.abc import Callable
from typing import Any

from spa_core.compiler import kernel
from spa_core.predictors.compiled import Algorithm
from spa_core.predictors.model import Evidence
from spa_core.predictors.structures.ballot import Ballot
from spa_core.predictors.structures.blend import settle, supported_count
from spa_core.predictors.structures.counts import (
    context_at,
    count_action,
    counts_ready,
    start_path,
    usable_orders,
)
from spa_core.predictors.structures.pool import Record


@kernel
def _ready(tables: Any) -> bool:
    return counts_ready(tables.counts)


@kernel
def _open_session(tables: Any) -> None:
    start_path(tables.counts)


@kernel
def _count(tables: Any, ballot: Ballot, event: Record) -> None:
    count_action(tables.counts, event["action"], usable_orders(tables.counts))


def count_evidence(tables: Any, ballot: Ballot, action: int) -> list[Evidence]:
    """A term for each weighted context, longest first."""
    counts, terms = tables.counts, []
    for order in reversed(range(counts.status["length"])):
        weight, total = counts.path[order]["weight"], context_at(counts, order)["total"]
        if weight * total > 0:
            count = supported_count(counts, order, action)
            source = "after {context}" if order else "overall"
            detail = f"{count:,} of {total:,} times × weight {weight:.3g}"
            terms.append(Evidence(source, detail, weight * count, order))
    return terms


def counting_algorithm(
    module: str,
    example: Callable[[], Any],
    propose: Callable[[Any, Ballot, int], None],
    **own_kernels: Any,
) -> Algorithm:
    """An algorithm whose tables have `counts`, and whose `propose` sets the path's weights."""
    usual: dict[str, Any] = {
        "ready": _ready,
        "open_session": _open_session,
        "learn": _count,
        "evidence": count_evidence,
    }
    return Algorithm(module, example, propose=propose, settle=settle, **(usual | own_kernels))
