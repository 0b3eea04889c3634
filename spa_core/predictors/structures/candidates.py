"""One prediction: the candidates that an algorithm proposes, and how the true action fared."""

import struct
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.event import NOTHING
from spa_core.predictors.structures.pool import Pool, Record, can_hold, new_pool, record

TIE = 1e-9
"""Scores this close, relatively, are equal."""
ABSENT = -1

OUTCOME = np.dtype([("confidence", "f8"), ("probability", "f8"), ("above", "i4"), ("tied", "i4")])
"""How one event fared. `above` actions outscored the true one, and `tied` share its score."""
KEYS = np.dtype([(name, "i4") for name in ("keys", "characters", "shown", "taken")])
"""How an action was entered: a suggestion was `shown` before so many keys, `taken` by so many."""
TYPED_OUTCOME = np.dtype([*OUTCOME.descr, *KEYS.descr])
LISTED = np.dtype([("action", "i4"), ("last_seen", "i4"), ("probability", "f8")])
"""One of a prediction's best candidates."""
unpack_listed = struct.Struct("=iid").iter_unpack
"""Reads a line of LISTED items, several times faster than numpy does."""

_CANDIDATE = np.dtype([("action", "u4"), ("score", "f8"), ("in_tail", "f8")], align=True)
_ACTION = np.dtype([("place", "u4"), ("last_seen", "i4")])
_STATUS = np.dtype(
    [
        ("size", "i8"),
        ("total", "f8"),
        ("tail_above", "i8"),
        ("tail_reaching", "i8"),
        ("clock", "i8"),
    ]
)


class Candidates(NamedTuple):
    """A candidate's probability is its score over `status["total"]`, which the algorithm sets.

    A long tail of actions may be ranked without being listed (see `ranking`). A listed candidate's
    `in_tail` is then the score under which the tail has counted it too.
    """

    listed: Pool
    actions: Pool
    """By action: its latest place in `listed`, and when it was last learned, which orders ties."""
    status: Record


def new_candidates(actions: int) -> Candidates:
    """Room for a prediction among so many actions."""
    return Candidates(new_pool(_CANDIDATE), new_pool(_ACTION, actions), record(_STATUS))


@kernel
def candidates_have_room(candidates: Candidates, actions: int) -> bool:
    """Whether this many different actions can be listed."""
    return can_hold(candidates.actions, actions) & can_hold(candidates.listed, actions)


@kernel
def clear(candidates: Candidates) -> None:
    """Begin a prediction."""
    status = candidates.status
    status["size"] = status["tail_above"] = status["tail_reaching"] = 0
    status["total"] = 0.0


@kernel
def place_of(candidates: Candidates, action: int) -> int:
    """Where `action` stands among the candidates, or ABSENT."""
    if action < 0:
        return ABSENT
    place = int(candidates.actions.items[action]["place"])
    if place < candidates.status["size"] and candidates.listed.items[place]["action"] == action:
        return place
    return ABSENT


@kernel
def add_candidate(candidates: Candidates, action: int, score: float, in_tail: float) -> None:
    """List an action that is not a candidate yet."""
    place = candidates.status["size"]
    candidates.status["size"] = place + 1
    put(candidates, place, action, score, in_tail)


@kernel
def put(candidates: Candidates, place: int, action: int, score: float, in_tail: float) -> None:
    """`add_candidate`, for a loop that counts the places itself and sets the size afterwards."""
    candidates.actions.items[action]["place"] = place
    candidate = candidates.listed.items[place]
    candidate["action"], candidate["score"], candidate["in_tail"] = action, score, in_tail


@kernel
def add_score(candidates: Candidates, action: int, score: float) -> None:
    """Add to an action's score, listing it if need be."""
    place = place_of(candidates, action)
    if place == ABSENT:
        add_candidate(candidates, action, score, 0.0)
    else:
        candidates.listed.items[place]["score"] += score


@kernel
def score_of(candidates: Candidates, action: int) -> float:
    """An action's score, or 0 if it is not listed."""
    place = place_of(candidates, action)
    return 0.0 if place == ABSENT else float(candidates.listed.items[place]["score"])


@kernel
def standing(candidates: Candidates, own: float) -> tuple[float, int, int]:
    """The best score; how many actions score above `own`; and how many tie with it."""
    high, low = own * (1 + TIE), own * (1 - TIE)
    best = 0.0
    above, reaching = candidates.status["tail_above"], candidates.status["tail_reaching"]
    for place in range(candidates.status["size"]):
        candidate = candidates.listed.items[place]
        score, in_tail = candidate["score"], candidate["in_tail"]
        best = max(best, score)
        above += int(score > high) - int(in_tail > high)
        reaching += int(score >= low) - int(in_tail >= low)
    if own <= 0:
        return best, 0, 0
    return best, above, reaching - above


@kernel
def score_outcome(candidates: Candidates, action: int, outcome: Record) -> None:
    """Fill in an OUTCOME, given the action that really came."""
    own = score_of(candidates, action)
    best, outcome["above"], outcome["tied"] = standing(candidates, own)
    total = candidates.status["total"] if best > 0 else 1.0
    outcome["confidence"], outcome["probability"] = best / total, own / total


@kernel
def list_best(candidates: Candidates, lists: Array, line: int) -> None:
    """Fill a line of `lists` with the best candidates, the most recent first among equals."""
    depth, filled, floor = lists.shape[1], 0, 0.0
    for place in range(candidates.status["size"]):
        candidate = candidates.listed.items[place]
        score, action = candidate["score"], candidate["action"]
        if score <= floor:
            continue
        last_seen = candidates.actions.items[action]["last_seen"]
        probability = score / candidates.status["total"]
        rank = filled
        while rank > 0 and _precedes(probability, last_seen, lists[line, rank - 1]):
            if rank < depth:
                lists[line, rank] = lists[line, rank - 1]
            rank -= 1
        if rank < depth:
            item = lists[line, rank]
            item["action"], item["last_seen"], item["probability"] = action, last_seen, probability
            filled = min(filled + 1, depth)
            if filled == depth:
                floor = lists[line, depth - 1]["probability"] * candidates.status["total"]
                floor *= 1 - 2 * TIE
    for rank in range(filled, depth):
        lists[line, rank]["action"], lists[line, rank]["probability"] = NOTHING, 0.0


@kernel
def _precedes(probability: float, last_seen: int, other: Record) -> bool:
    if last_seen > other["last_seen"]:
        return bool(probability >= other["probability"] * (1 - TIE))
    return bool(probability > other["probability"] * (1 + TIE))


@kernel
def record_action(candidates: Candidates, action: int) -> None:
    """Note that `action` has just been learned."""
    candidates.status["clock"] += 1
    candidates.actions.items[np.uint32(action)]["last_seen"] = candidates.status["clock"]
