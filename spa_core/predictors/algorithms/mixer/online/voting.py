"""The first round: every context votes for its followers, and the leaders make the shortlist.

    votes(a) = boost(a) × Σ over contexts of (u × share of a + v × recent share of a)

The weights u and v depend on the context and on its row's *condition*: how often and how lately it
was seen. The boost depends on how lately `a` itself came. All are learned by gradient ascent on the
log of the true action's part of the votes, where "something else" always has one vote.

The contexts that have a row are *present*: first the personal ones, and then those of the base.
Each of these two *layers* has counts of its own.

Indexes are cast to unsigned in the inner loops, which spares the test for negative ones.
"""

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.online.contexts import (
    COUNT,
    EMPTY,
    NO_KEY,
    PERSONAL,
    SIZES,
    WHOLE,
    WIDTHS,
    ContextCounts,
    context_key,
    find_from,
    first_in_bucket,
)
from spa_core.predictors.algorithms.mixer.online.history import (
    SHORTLIST,
    age_of,
    keeps_argument,
    octaves,
    place_in_session,
)
from spa_core.predictors.structures.pool import Record

LEAST_WEIGHT, MOST_WEIGHT = 1e-4, 1e4
_CONTENDING = 0.06  # a shortlisted action has at least this part of the leader's votes
_LATELY = 48  # events
_TOTAL_BANDS = np.array([min(round(0.7 * octaves(total)), 5) for total in range(128)])
_AGE_BANDS = np.array([min(int(1.5 * octaves(age)), 11) for age in range(256)])
_CONDITIONS, _RECENCIES = 4 * 6, 4 * 12

VOTING = np.dtype(
    [
        ("weights", "f4", (COUNT, _CONDITIONS, 2)),
        ("boosts", "f8", _RECENCIES),
        ("rate", "f8"),
        ("skipped", "i8"),  # a bit for each context that is not in use
        # The rest describes the latest vote.
        ("keys", "i8", COUNT),
        ("rows", "u4", COUNT),
        ("present", "u4", COUNT + 1),  # the contexts that have a row
        ("layer_bounds", "i4", 3),  # in `present`
        ("conditions", "u8", COUNT),
        ("per_count", "f8", COUNT),
        ("per_recent", "f8", COUNT),
        ("by_recency", "f8", _RECENCIES),
        ("total", "f8"),
        ("rest", "f8"),  # the votes for candidates outside the shortlist
        ("shortlisted", "i8"),
        ("shortlist", "i8", SHORTLIST + 1),
        ("shortlist_votes", "f8", SHORTLIST + 1),
        ("size", "i8"),
        ("candidates", "u4", sum(WIDTHS[size] for size in SIZES) + 1),
    ]
)


@kernel
def find_contexts(
    voting: Record, now: Record, counts: ContextCounts, layer: int, skipped: int
) -> None:
    """Look up the row of each of a layer's contexts, but for those whose bits are in `skipped`."""
    keys, rows, present = voting["keys"], voting["rows"], int(voting["layer_bounds"][layer])
    first, last = PERSONAL if layer else 0, COUNT if layer else PERSONAL
    # The first two loops have no branch, so each waits for all its reads from memory at once.
    for context in range(first, last):
        key = keys[context] = context_key(now["facts"], context) * (~skipped >> context & 1)
        rows[context] = first_in_bucket(counts, key) * (key != NO_KEY)
    for context in range(first, last):
        head = counts.rows.items[rows[context]]
        is_other = head["key"] != keys[context]
        rows[context] ^= (rows[context] ^ head["chain"]) * is_other  # if so, the chain's next
    for context in range(first, last):
        row = rows[context] = find_from(counts, rows[context], keys[context])
        voting["present"][np.uint32(present)] = context
        present += int(row != EMPTY)
    voting["layer_bounds"][layer + 1] = present


@kernel
def _recency(now: Record, session: Record, action: Record) -> int:
    age = np.uint32(min(age_of(now, session, action), len(_AGE_BANDS) - 1))
    in_session = int(place_in_session(now, action) >= 0)
    return 4 * int(_AGE_BANDS[age]) + 2 * in_session + keeps_argument(now, action)


@kernel
def clear_votes(voting: Record, actions: Array) -> None:
    """Begin a vote."""
    for place in range(voting["size"]):
        actions[voting["candidates"][place]]["votes"] = 0.0
    voting["size"] = 0


@kernel
def vote(voting: Record, now: Record, counts: ContextCounts, layer: int, actions: Array) -> None:
    """List a layer's followers as candidates, and add up their votes."""
    candidates, size = voting["candidates"], voting["size"]
    rows, followers = counts.rows.items, counts.followers.items
    for each in range(voting["layer_bounds"][layer], voting["layer_bounds"][layer + 1]):
        context = voting["present"][np.uint32(each)]
        row = rows[voting["rows"][context]]
        band = _TOTAL_BANDS[np.uint32(min(row["total"], len(_TOTAL_BANDS) - 1))]
        lately = int(now["clock"] - row["last_seen"] < _LATELY)
        condition = voting["conditions"][context] = np.uint32(4 * band + 2 * row["streak"] + lately)
        per_count = np.float64(voting["weights"][context, condition, 0]) / row["total"]
        per_recent = np.float64(voting["weights"][context, condition, 1]) / WHOLE
        voting["per_count"][context], voting["per_recent"][context] = per_count, per_recent
        for place in range(row["first"], row["first"] + row["length"]):
            follower = followers[np.uint32(place)]
            action = actions[follower["action"]]
            candidates[np.uint32(size)] = follower["action"]
            size += int(action["votes"] == 0)
            action["votes"] += per_count * follower["count"] + per_recent * follower["recent"]
    voting["size"] = size


@kernel
def choose_shortlist(voting: Record, now: Record, session: Record, actions: Array) -> None:
    """Boost each candidate's votes, and rank the leaders."""
    shortlist, leading = voting["shortlist"], voting["shortlist_votes"]
    total, chosen, bar = 0.0, 0, 0.0
    recency: int | np.uint32
    for recency in range(_RECENCIES):
        voting["by_recency"][recency] = 0.0
    for place in range(voting["size"]):
        number = voting["candidates"][place]
        action = actions[number]
        recency = np.uint32(_recency(now, session, action))
        action["boost"], action["rank"] = voting["boosts"][recency], -1
        votes = action["votes"] = action["votes"] * action["boost"]
        voting["by_recency"][recency] += votes
        total += votes
        if votes > bar:
            rank = chosen
            while rank > 0 and leading[rank - 1] < votes:
                shortlist[rank], leading[rank] = shortlist[rank - 1], leading[rank - 1]
                rank -= 1
            shortlist[rank], leading[rank] = number, votes
            chosen = min(chosen + 1, SHORTLIST)
            while leading[chosen - 1] < _CONTENDING * leading[0]:
                chosen -= 1
            bar = leading[SHORTLIST - 1] if chosen == SHORTLIST else _CONTENDING * leading[0]
    voting["total"], voting["shortlisted"] = total + 1, chosen
    for rank in range(chosen):
        actions[shortlist[rank]]["rank"] = rank
        total -= leading[rank]
    voting["rest"] = max(total, 1e-12) if chosen < voting["size"] else 0.0


@kernel
def _nudged(weight: float, step: float) -> float:
    """About weight × exp(step), within bounds."""
    return min(max(np.float64(weight) * (1 + step * (1 + step / 2)), LEAST_WEIGHT), MOST_WEIGHT)


@kernel
def reweigh(voting: Record, counts: ContextCounts, layer: int, actions: Array, number: int) -> None:
    """Teach a layer's weights that action `number` came after the latest vote."""
    came, rate, weights = actions[number], voting["rate"], voting["weights"]
    rows, followers = counts.rows.items, counts.followers.items
    gain = rate * came["boost"] / came["votes"] if came["votes"] > 0 else 0.0
    loss = rate / voting["total"]
    for each in range(voting["layer_bounds"][layer], voting["layer_bounds"][layer + 1]):
        context = voting["present"][np.uint32(each)]
        row, condition = rows[voting["rows"][context]], voting["conditions"][context]
        by_count = by_recent = 0.0
        for place in range(row["first"], row["first"] + row["length"]):
            follower = followers[np.uint32(place)]
            action = follower["action"]
            pull = gain * (action == number) - loss * actions[action]["boost"]
            by_count += pull * follower["count"]
            by_recent += pull * follower["recent"]
        by_count *= voting["per_count"][context]
        by_recent *= voting["per_recent"][context]
        weights[context, condition, 0] = _nudged(weights[context, condition, 0], by_count)
        weights[context, condition, 1] = _nudged(weights[context, condition, 1], by_recent)


@kernel
def adjust_boosts(voting: Record, now: Record, session: Record, came: Record) -> None:
    """Teach the boosts that this action came after the latest vote."""
    rate, loss = voting["rate"], voting["rate"] / voting["total"]
    own = _recency(now, session, came) if came["votes"] > 0 else -1
    for recency in range(_RECENCIES):
        step = rate * (recency == own) - loss * voting["by_recency"][recency]
        voting["boosts"][recency] = _nudged(voting["boosts"][recency], step / 4)
