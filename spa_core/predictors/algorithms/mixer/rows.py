"""Each context's followers, in bounded memory.

A *row* keeps the few followers of one context that matter most. Rows of one size form a ring. Once
the ring is full, a hand goes round it and gives a row that has not been used lately to each new
context (the clock algorithm).
"""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.contexts import COUNT, WIDTHS
from spa_core.predictors.algorithms.mixer.scales import LARGEST
from spa_core.predictors.structures.pool import Pool, Record, has_room, new_pool, take

EMPTY = 0
"""The row of every context that has not been seen."""
WHOLE = 1 << 14
"""What the `recent` shares of a row add up to in the long run."""
_PORTIONS = (0.42, 0.5, 0.08)  # of the memory, by size
_MOST_CREDIT = 3
_EVENT_SLOTS = COUNT * max(WIDTHS)

_ROW = np.dtype(
    [
        ("key", "i8"),
        ("chain", "i4"),  # the next row in its bucket
        ("ring", "i4"),
        ("first", "i4"),  # of its slots
        ("last_seen", "i4"),
        ("total", "i2"),
        ("fit", "i2"),  # the recent share that it has lately had for what came
        ("size", "i1"),
        ("latest", "i1"),  # the slot of its last follower
        ("streak", "i1"),  # whether that was also the one before
        ("credit", "i1"),  # how many more times the hand passes it by
    ]
)
_SLOT = np.dtype([("action", "u4"), ("count", "i2"), ("recent", "i2"), ("bias", "f4")])
_RING = np.dtype([("hand", "i8"), ("room", "i8"), ("width", "i8")])
_BUCKET_BYTES = 2 * 4  # up to two buckets per row


class Rows(NamedTuple):
    heads: Pool
    slots: Pool
    buckets: Pool
    rings: Array


def new_rows(budget: int) -> Rows:
    """Rows that never take more than `budget` bytes."""
    rings = np.zeros(len(WIDTHS), _RING)
    rings["width"] = WIDTHS
    row_bytes = _ROW.itemsize + _BUCKET_BYTES + rings["width"] * _SLOT.itemsize
    rings["room"] = budget * np.array(_PORTIONS) // row_bytes - 1
    return Rows(new_pool(_ROW, used=1), new_pool(_SLOT), new_pool("i4", used=1), rings)


@kernel
def rows_ready(rows: Rows) -> bool:
    """Whether one more event's rows fit. Must be true before each event's look-ups."""
    heads, buckets, linked = rows.heads, rows.buckets, rows.buckets.fill["used"]
    if not (has_room(heads, COUNT) & has_room(rows.slots, _EVENT_SLOTS)):
        return False
    if linked < heads.fill["used"]:
        if not has_room(buckets, linked):
            return False
        take(buckets, linked)
        for bucket in range(linked):
            buckets.items[bucket] = EMPTY
        for row in range(1, heads.fill["used"]):
            bucket = _bucket(buckets, heads.items[row]["key"])
            heads.items[row]["chain"], buckets.items[bucket] = buckets.items[bucket], row
    return True


@kernel
def _bucket(buckets: Pool, key: int) -> int:
    mixed = ((key ^ (key >> 29)) & 0x7FFFFFFF) * 0x61C88647
    return int((mixed >> 27) & (buckets.fill["used"] - 1))


@kernel
def find_row(rows: Rows, key: int) -> int:
    row = rows.buckets.items[_bucket(rows.buckets, key)]
    while row != EMPTY and rows.heads.items[row]["key"] != key:
        row = rows.heads.items[row]["chain"]
    return int(row)


@kernel
def claim_row(rows: Rows, key: int, size: int) -> int:
    """An empty row for a context that has none."""
    heads, buckets, ring = rows.heads.items, rows.buckets.items, rows.rings[size]
    hand = ring["hand"]
    if ring["room"] > 0:
        ring["room"] -= 1
        row = take(rows.heads, 1)
        heads[row]["first"] = take(rows.slots, ring["width"])
        heads[row]["ring"] = row if hand == EMPTY else heads[hand]["ring"]
        heads[hand]["ring"] = row
    else:
        row = heads[hand]["ring"]
        while heads[row]["credit"] > 0:
            heads[row]["credit"] -= 1
            row = heads[row]["ring"]
        bucket = _bucket(rows.buckets, heads[row]["key"])
        before = buckets[bucket]
        if before == row:
            buckets[bucket] = heads[row]["chain"]
        else:
            while heads[before]["chain"] != row:
                before = heads[before]["chain"]
            heads[before]["chain"] = heads[row]["chain"]
    head, bucket = heads[row], _bucket(rows.buckets, key)
    head["key"], head["chain"], buckets[bucket], ring["hand"] = key, buckets[bucket], row, row
    head["total"] = head["size"] = head["fit"] = 0
    head["credit"] = head["latest"] = -1
    return int(row)


@kernel
def _weakest(slots: Array, first: int, size: int, total: int) -> int:
    """The place of the follower with the least share plus recent share."""
    least = 1 << 62
    for place in range(size):
        slot = slots[np.uint32(first + place)]
        least = min(least, (int(slot["count"]) * WHOLE + int(slot["recent"]) * total) * 64 + place)
    return least & 63


@kernel
def count_follower(head: Record, slots: Array, width: int, action: int, clock: int) -> None:
    """Count `action` in a row. In a full row, a new follower takes the weakest one's slot."""
    first, size, total = int(head["first"]), int(head["size"]), int(head["total"])
    found = -1
    for place in range(size):
        slot = slots[np.uint32(first + place)]
        found = place if slot["action"] == action else found
        recent = int(slot["recent"])
        slot["recent"] = recent - (recent + 3) // 4
    if found < 0:
        found = size if size < width else _weakest(slots, first, size, total)
        head["size"] = min(size + 1, width)
        slot = slots[first + found]
        slot["action"], slot["count"], slot["recent"], slot["bias"] = action, 0, 0, 0.0
    slot = slots[first + found]
    head["fit"] += (int(slot["recent"]) - head["fit"]) // 4
    slot["count"] += 1
    slot["recent"] += WHOLE // 4
    head["streak"], head["latest"] = found == head["latest"], found
    head["total"], head["last_seen"] = total + 1, clock
    head["credit"] = min(head["credit"] + 1, _MOST_CREDIT)
    if total + 1 == LARGEST:  # halve the counts, rounding up
        head["total"] = LARGEST // 2 + width
        for place in range(first, first + head["size"]):
            slots[place]["count"] = (slots[place]["count"] + 1) // 2
