"""How often each action has followed each context, as a tree.

A node is a context. Its *row* holds its children, the context followed by one more action, in
order of falling count, so that ranks can be found without reading the whole row. The *path* is
the nodes of the current history's suffixes, by length ("order"), from the empty one up.
"""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.structures.index import Index, find, index_ready, insert, new_index
from spa_core.predictors.structures.pool import Pool, Record, has_room, new_pool, record, take

UNSEEN, ROOT, START = 0, 1, 2
"""Three fixed nodes: none, with an empty row; the empty context; the start of a session."""
_SCANNED = 6  # rows up to this long are searched directly, and longer ones through the index

_NODE = np.dtype(
    [
        ("action", "u4"),
        ("count", "i4"),
        ("suffix", "u4"),  # the same context without its oldest action
        ("place", "i4"),  # in its parent's row
        ("row", "u4"),
        ("size", "i4"),
        ("total", "i4"),  # of the counts in its row that reach min_support
    ]
)
_STEP = np.dtype(
    [
        ("node", "u4"),
        ("next", "u4"),  # its child for the located action
        ("weight", "f8"),
        ("read", "i8"),  # for `blend`: how many of its followers are listed
        ("unread", "f8"),  # and the most that it can add to the score of another
    ]
)
_STATUS = np.dtype([("length", "i8"), ("located", "i8"), ("widest", "i8"), ("min_support", "i8")])
_NO_ACTION = -(1 << 40)


class Counts(NamedTuple):
    nodes: Pool
    rows: Pool
    index: Index  # type: ignore[assignment]
    path: Array
    """`path[:status["length"]]` is in use. An algorithm predicts by setting its weights."""
    status: Record


def new_counts(longest: int, min_support: int = 1) -> Counts:
    """Counts for contexts of up to `longest` actions."""
    return Counts(
        new_pool(_NODE, used=START + 1),
        new_pool("u4"),
        new_index(),
        np.zeros(longest + 2, _STEP),
        record(_STATUS, min_support=min_support),
    )


@kernel
def counts_ready(counts: Counts) -> bool:
    orders = len(counts.path)
    return (
        has_room(counts.nodes, orders)
        & has_room(counts.rows, orders * (2 * counts.status["widest"] + 1))
        & index_ready(counts.index, orders * (_SCANNED + 1))
    )


@kernel
def start_path(counts: Counts) -> None:
    """Begin a session: the history is the start marker alone."""
    counts.nodes.items[START]["count"] += 1
    counts.path[0]["node"], counts.path[1]["node"] = ROOT, START
    counts.status["length"], counts.status["located"] = 2, _NO_ACTION


@kernel
def context_at(counts: Counts, order: int) -> Record:
    return counts.nodes.items[counts.path[order]["node"]]


@kernel
def follower(counts: Counts, context: Record, place: int) -> Record:
    return counts.nodes.items[counts.rows.items[context["row"] + place]]


@kernel
def child(counts: Counts, parent: int, action: int) -> int:
    """The node for `parent` followed by `action`, or UNSEEN."""
    context = counts.nodes.items[parent]
    if context["size"] > _SCANNED:
        return int(counts.index.entries.items[find(counts.index, parent, action)]["value"])
    for place in range(context["size"]):
        node = counts.rows.items[context["row"] + place]
        if counts.nodes.items[node]["action"] == action:
            return int(node)
    return UNSEEN


@kernel
def supported(counts: Counts, node: Record) -> int:
    """The node's count, or 0 if that is under min_support."""
    return int(node["count"]) if node["count"] >= counts.status["min_support"] else 0


@kernel
def supported_width(counts: Counts, context: Record) -> int:
    """How many of its followers reach min_support."""
    support = counts.status["min_support"]
    if support == 1:
        return int(context["size"])
    return how_many_above(counts, context, 1.0, support - 0.5, context["size"])


@kernel
def how_many_above(counts: Counts, context: Record, weight: float, score: float, among: int) -> int:
    """How many of the first `among` followers have weight × count over `score`."""
    low, high = 0, int(among)
    while low < high:
        middle = (low + high) >> 1
        if weight * follower(counts, context, middle)["count"] > score:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def add_child(counts: Counts, parent: int, action: int) -> int:
    """Give `parent` a new follower, with a count of 0."""
    context, rows = counts.nodes.items[parent], counts.rows.items
    size = int(context["size"])
    if size & (size - 1) == 0:  # a row's capacity is the next power of two
        moved = take(counts.rows, max(2 * size, 1))
        for place in range(size):
            rows[moved + place] = rows[context["row"] + place]
        context["row"] = moved
    node = take(counts.nodes, 1)
    counts.nodes.items[node]["action"], counts.nodes.items[node]["place"] = action, size
    rows[context["row"] + size] = node
    context["size"] = size + 1
    if size >= _SCANNED:
        for place in range(0 if size == _SCANNED else size, size + 1):
            listed = rows[context["row"] + place]
            insert(counts.index, parent, counts.nodes.items[listed]["action"], listed)
    counts.status["widest"] = max(counts.status["widest"], size + 1)
    return node


@kernel
def increment(counts: Counts, parent: int, node: int) -> None:
    """Count one more of `node`, keeping its parent's row in order."""
    context, item, rows = counts.nodes.items[parent], counts.nodes.items[node], counts.rows.items
    count, place = item["count"], item["place"]
    if place > 0 and follower(counts, context, place - 1)["count"] == count:
        first = int(place) - 1
        if first > 0 and follower(counts, context, first - 1)["count"] == count:  # a long tie
            first = how_many_above(counts, context, 1.0, float(count), first - 1)
        displaced = rows[context["row"] + first]
        rows[context["row"] + first], rows[context["row"] + place] = node, displaced
        item["place"], counts.nodes.items[displaced]["place"] = first, place
    item["count"] = count + 1
    support = counts.status["min_support"]
    if count + 1 >= support:
        context["total"] += support if count + 1 == support else 1


@kernel
def child_or_new(counts: Counts, parent: int, action: int) -> int:
    node = child(counts, parent, action)
    return add_child(counts, parent, action) if node == UNSEEN else node


@kernel
def locate(counts: Counts, action: int) -> None:
    """Set `next`, along the path, to the node that `action` leads to."""
    if counts.status["located"] == action:
        return
    counts.status["located"], node = action, UNSEEN
    for order in range(usable_orders(counts) - 1, -1, -1):
        step = counts.path[order]
        if node == UNSEEN:
            node = child(counts, step["node"], action)
        else:
            node = int(counts.nodes.items[node]["suffix"])
        step["next"] = node


@kernel
def advance(counts: Counts, action: int, orders: int, lowest: int) -> None:
    """Count the located action after the contexts from order `lowest` up, and move the path on."""
    shorter = ROOT
    for order in range(orders):
        step = counts.path[order]
        node = int(step["next"])
        if node == UNSEEN:
            node = add_child(counts, step["node"], action)
            counts.nodes.items[node]["suffix"] = shorter
        if order >= lowest:
            increment(counts, step["node"], node)
        step["node"], step["weight"], shorter = shorter, 0.0, node
    counts.path[orders]["node"] = shorter
    counts.status["length"], counts.status["located"] = orders + 1, _NO_ACTION


@kernel
def usable_orders(counts: Counts) -> int:
    """How many of the path's contexts, from the empty one up, are within the longest allowed."""
    return min(int(counts.status["length"]), len(counts.path) - 1)


@kernel
def count_action(counts: Counts, action: int, orders: int) -> None:
    """Count `action` after the path's first `orders` contexts, and move the path on."""
    locate(counts, action)
    advance(counts, action, orders, 0)
