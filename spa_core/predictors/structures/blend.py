"""Ranking by a weighted sum of counts: score(a) = Σ over the path of weight × count(context, a).

Whatever has followed a context has followed its suffixes too. So the shortest weighted context,
the *base*, knows every action with a score. Only the few actions that longer contexts know are
scored one by one; the rest, the *tail*, already stand in order in the base's row.
"""

from typing import Any

from spa_core.compiler import kernel
from spa_core.predictors.structures.ballot import (
    ABSENT,
    TIE,
    Ballot,
    nominate,
    place_of,
    score_of,
)
from spa_core.predictors.structures.counts import (
    Counts,
    child,
    context_at,
    follower,
    how_many_above,
)
from spa_core.predictors.structures.pool import Record

_WIDE = 96  # with more followers than this to read, first try to get by with each row's leaders
_VAST = 4096  # with more than this, a list's last places go to any of those that tie for them
_TIES_LISTED = 64  # of a longer tie in the tail, only its newest members compete for a list


@kernel
def settle(tables: Any, ballot: Ballot, action: int, depth: int) -> None:
    """List enough of `tables.counts` on the ballot to rank `action` and to name the top `depth`."""
    counts = tables.counts
    base, top, followers = -1, -1, 0
    for order in range(counts.status["length"]):
        context = context_at(counts, order)
        mass = counts.path[order]["weight"] * context["total"]
        if mass > 0:
            ballot.status["total"] += mass
            followers += context["size"] if base >= 0 else 0
            base, top = order if base < 0 else base, order
    if base < 0:
        return
    if followers > _WIDE:
        if _list_leaders(counts, ballot, base, top, action, depth, followers):
            return
        ballot.status["size"] = 0
    _list_longer_contexts(counts, ballot, base, top)
    _rank_tail(counts, ballot, base, action, depth)


@kernel
def supported_count(counts: Counts, order: int, action: int) -> int:
    """How often `action` has followed the path's context of this order; 0 under min_support."""
    count = int(counts.nodes.items[child(counts, counts.path[order]["node"], action)]["count"])
    return count if count >= counts.status["min_support"] else 0


@kernel
def _width(counts: Counts, context: Record) -> int:
    support = counts.status["min_support"]
    if support == 1:
        return int(context["size"])
    return how_many_above(counts, context, 1.0, support - 0.5, context["size"])


@kernel
def _list_longer_contexts(counts: Counts, ballot: Ballot, base: int, top: int) -> None:
    base_weight = counts.path[base]["weight"]
    for order in range(base + 1, top + 1):
        context, weight = context_at(counts, order), counts.path[order]["weight"]
        for place in range(_width(counts, context)):
            node = follower(counts, context, place)
            score = weight * node["count"]
            if order == base + 1:
                in_tail = base_weight * counts.nodes.items[node["suffix"]]["count"]
                nominate(ballot, node["action"], in_tail + score, in_tail)
            else:
                listed = ballot.actions.items[node["action"]]["place"]
                ballot.candidates.items[listed]["score"] += score


@kernel
def _rank_tail(counts: Counts, ballot: Ballot, base: int, action: int, depth: int) -> None:
    context, weight = context_at(counts, base), counts.path[base]["weight"]
    width = _width(counts, context)

    # A listed action scores at least what the tail gives it, so the row's head is all that counts.
    head, ties_from, ties_to = min(max(depth, 1), width), 0, 0
    if 0 < depth < width:
        last = follower(counts, context, head - 1)["count"]
        if follower(counts, context, head)["count"] == last:
            ties_to = how_many_above(counts, context, 1.0, last - 0.5, width)
            ties_from = max(head, ties_to - _TIES_LISTED)
    for step in range(head + ties_to - ties_from):
        node = follower(counts, context, step if step < head else step - head + ties_from)
        if place_of(ballot, node["action"]) == ABSENT:
            nominate(ballot, node["action"], weight * node["count"], weight * node["count"])

    own = score_of(ballot, action)
    if own == 0 and action >= 0:
        own = weight * supported_count(counts, base, action)
        if own > 0:
            nominate(ballot, action, own, own)
    if 0 < own * (1 - TIE) <= weight * follower(counts, context, 0)["count"]:
        reaching = how_many_above(counts, context, weight, own * (1 - TIE), width)
        above = reaching
        if weight * follower(counts, context, reaching - 1)["count"] <= own * (1 + TIE):
            above = how_many_above(counts, context, weight, own * (1 + TIE), reaching - 1)
        ballot.status["tail_above"], ballot.status["tail_reaching"] = above, reaching


@kernel
def _list_leaders(
    counts: Counts, ballot: Ballot, base: int, top: int, action: int, depth: int, followers: int
) -> bool:
    """Fagin's threshold algorithm: read all rows abreast until nothing unread can matter."""
    own = _list_exactly(counts, ballot, base, top, action) if action >= 0 else 0.0
    reach = followers >> 5
    if 0 < own * (1 - TIE) <= _unread_bound(counts, base, top, reach):
        return False
    margin = 1 + 2 * TIE if depth > 0 and followers < _VAST else 1 - TIE
    for place in range(reach):
        for order in range(base, top + 1):
            context = context_at(counts, order)
            if place < context["size"]:
                leader = follower(counts, context, place)["action"]
                if place_of(ballot, leader) == ABSENT:
                    _list_exactly(counts, ballot, base, top, leader)
        bound = _unread_bound(counts, base, top, place + 1)
        if place & (place + 1) == 0 or place < 8:
            settled = 0
            for listed in range(ballot.status["size"]):
                settled += int(ballot.candidates.items[listed]["score"] > bound * margin)
            if settled >= max(depth, 1) and not 0 < own * (1 - TIE) <= bound:
                return True
    return False


@kernel
def _list_exactly(counts: Counts, ballot: Ballot, base: int, top: int, action: int) -> float:
    score = 0.0
    for order in range(base, top + 1):
        count = supported_count(counts, order, action)
        if count == 0:
            break
        score += counts.path[order]["weight"] * count
    if score > 0:
        nominate(ballot, action, score, 0.0)
    return score


@kernel
def _unread_bound(counts: Counts, base: int, top: int, place: int) -> float:
    """The most that an action can score if it is in no row before `place`."""
    bound = 0.0
    for order in range(base, top + 1):
        context = context_at(counts, order)
        if place < context["size"]:
            bound += counts.path[order]["weight"] * follower(counts, context, place)["count"]
    return bound
