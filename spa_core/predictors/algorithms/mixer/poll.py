"""The first round: every context votes for its followers, and the leaders become finalists.

    votes(a) = boost(a) × Σ over contexts of (u × share of a + v × recent share of a)

The weights u and v depend on the context and on its row's *condition*: how often and how lately it
was seen. The boost depends on how lately `a` itself came. All are learned by gradient ascent on the
log of the true action's part of the votes, where "something else" always has one vote.

Indexes are cast to unsigned in the inner loops, which spares the test for negative ones.
"""

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.contexts import COUNT, SIZES, STATE, UNKNOWN, WIDTHS
from spa_core.predictors.algorithms.mixer.history import NO_KEY, context_key
from spa_core.predictors.algorithms.mixer.rows import EMPTY, WHOLE, Rows, find_row
from spa_core.predictors.algorithms.mixer.scales import octaves
from spa_core.predictors.algorithms.mixer.words import keeps_argument
from spa_core.predictors.structures.pool import Record

FINALISTS = 6
LEAST_WEIGHT, MOST_WEIGHT = 1e-4, 1e4
_CONTENDING = 0.04  # a finalist has at least this part of the leader's votes
_LATELY = 48  # events
_TOTAL_BANDS = np.array([min(round(0.7 * octaves(total)), 5) for total in range(128)])
_AGE_BANDS = np.array([min(int(1.5 * octaves(age)), 11) for age in range(256)])
_CONDITIONS, _RECENCIES = 4 * 6, 4 * 12

POLL = np.dtype(
    [
        ("weights", "f8", (COUNT, _CONDITIONS, 2)),
        ("boosts", "f8", _RECENCIES),
        ("rate", "f8"),
        # The rest describes the latest vote.
        ("keys", "i8", COUNT),
        ("rows", "u4", COUNT),
        ("present", "u4", COUNT + 1),  # the contexts that have a row
        ("present_count", "i4"),
        ("conditions", "u8", COUNT),
        ("per_count", "f8", COUNT),
        ("per_recent", "f8", COUNT),
        ("by_recency", "f8", _RECENCIES),
        ("total", "f8"),
        ("rest", "f8"),  # the votes for candidates that are not finalists
        ("finalist_count", "i8"),
        ("finalists", "i8", FINALISTS + 1),
        ("finalist_votes", "f8", FINALISTS + 1),
        ("size", "i8"),
        ("candidates", "u4", sum(WIDTHS[size] for size in SIZES) + 1),
    ]
)


@kernel
def find_contexts(poll: Record, history: Record, rows: Rows, state: int) -> None:
    history["facts"][STATE] = state if state | history["has_states"] else UNKNOWN
    present = 0
    for context in range(COUNT):
        key = poll["keys"][context] = context_key(history, context)
        row = poll["rows"][context] = EMPTY if key == NO_KEY else find_row(rows, key)
        poll["present"][present] = context
        present += int(row != EMPTY)
    poll["present_count"] = present


@kernel
def _recency(history: Record, action: Record) -> int:
    age = np.uint32(min(history["clock"] - action["last_seen"], len(_AGE_BANDS) - 1))
    in_session = int(action["last_seen"] >= history["opened"])
    return 4 * int(_AGE_BANDS[age]) + 2 * in_session + keeps_argument(history, action)


@kernel
def vote(poll: Record, history: Record, heads: Array, slots: Array, actions: Array) -> None:
    candidates, size = poll["candidates"], 0
    for place in range(poll["size"]):
        actions[candidates[place]]["votes"] = 0.0
    for each in range(poll["present_count"]):
        context = poll["present"][each]
        head = heads[poll["rows"][context]]
        band = _TOTAL_BANDS[min(head["total"], len(_TOTAL_BANDS) - 1)]
        lately = int(history["clock"] - head["last_seen"] < _LATELY)
        condition = poll["conditions"][context] = 4 * band + 2 * head["streak"] + lately
        per_count = poll["weights"][context, condition, 0] / head["total"]
        per_recent = poll["weights"][context, condition, 1] / WHOLE
        poll["per_count"][context], poll["per_recent"][context] = per_count, per_recent
        for place in range(head["first"], head["first"] + head["size"]):
            slot = slots[np.uint32(place)]
            action = actions[slot["action"]]
            candidates[np.uint32(size)] = slot["action"]
            size += int(action["votes"] == 0)
            action["votes"] += per_count * slot["count"] + per_recent * slot["recent"]
    poll["size"] = size


@kernel
def choose_finalists(poll: Record, history: Record, actions: Array) -> None:
    finalists, leading = poll["finalists"], poll["finalist_votes"]
    total, chosen, bar = 0.0, 0, 0.0
    for recency in range(_RECENCIES):
        poll["by_recency"][recency] = 0.0
    for place in range(poll["size"]):
        number = poll["candidates"][place]
        action = actions[number]
        recency = _recency(history, action)
        action["boost"], action["finalist"] = poll["boosts"][recency], -1
        votes = action["votes"] = action["votes"] * action["boost"]
        poll["by_recency"][recency] += votes
        total += votes
        if votes > bar:
            rank = chosen
            while rank > 0 and leading[rank - 1] < votes:
                finalists[rank], leading[rank] = finalists[rank - 1], leading[rank - 1]
                rank -= 1
            finalists[rank], leading[rank] = number, votes
            chosen = min(chosen + 1, FINALISTS)
            while leading[chosen - 1] < _CONTENDING * leading[0]:
                chosen -= 1
            bar = leading[FINALISTS - 1] if chosen == FINALISTS else _CONTENDING * leading[0]
    poll["total"], poll["finalist_count"] = total + 1, chosen
    for rank in range(chosen):
        actions[finalists[rank]]["finalist"] = rank
        total -= leading[rank]
    poll["rest"] = max(total, 1e-12) if chosen < poll["size"] else 0.0


@kernel
def _nudged(weight: float, step: float) -> float:
    """About weight × exp(step), within bounds."""
    return min(max(weight * (1 + step * (1 + step / 2)), LEAST_WEIGHT), MOST_WEIGHT)


@kernel
def reweigh(
    poll: Record, history: Record, heads: Array, slots: Array, actions: Array, number: int
) -> None:
    """Learn from the latest vote that action `number` came."""
    came, rate, weights = actions[number], poll["rate"], poll["weights"]
    gain = rate * came["boost"] / came["votes"] if came["votes"] > 0 else 0.0
    loss = rate / poll["total"]
    for each in range(poll["present_count"]):
        context = poll["present"][each]
        head, condition = heads[poll["rows"][context]], poll["conditions"][context]
        by_count = by_recent = 0.0
        for place in range(head["first"], head["first"] + head["size"]):
            slot = slots[np.uint32(place)]
            pull = gain * (slot["action"] == number) - loss * actions[slot["action"]]["boost"]
            by_count += pull * slot["count"]
            by_recent += pull * slot["recent"]
        by_count *= poll["per_count"][context]
        by_recent *= poll["per_recent"][context]
        weights[context, condition, 0] = _nudged(weights[context, condition, 0], by_count)
        weights[context, condition, 1] = _nudged(weights[context, condition, 1], by_recent)
    own = _recency(history, came) if came["votes"] > 0 else -1
    for recency in range(_RECENCIES):
        step = rate * (recency == own) - loss * poll["by_recency"][recency]
        poll["boosts"][recency] = _nudged(poll["boosts"][recency], step / 4)
