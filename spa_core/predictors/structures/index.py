"""A hash map from pairs of integers to numbered entries, each of which holds a value."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.structures.pool import Pool, has_room, new_pool, take

MISSING = 0
_LARGEST = 0xFFFFFFFF
_ENTRY = np.dtype([("parent", "i4"), ("symbol", "i4"), ("value", "u4"), ("chain", "u4")])


class Index(NamedTuple):
    """Entries are numbered from 1 as they are added, so they can be a tree's nodes."""

    entries: Pool
    buckets: Pool


def new_index() -> Index:
    return Index(new_pool(_ENTRY, used=1), new_pool("u4"))


@kernel
def index_ready(index: Index, extra: int) -> bool:
    """Whether `extra` more entries fit. Must be true before each event's look-ups."""
    buckets = index.buckets
    linked = buckets.fill["used"]
    if not has_room(index.entries, extra):
        return False
    if not has_room(buckets, len(index.entries.items) - linked):
        return False
    if linked < len(buckets.items):
        buckets.fill["used"] = len(buckets.items)
        for bucket in range(linked):
            buckets.items[bucket] = MISSING
        for entry in range(1, index.entries.fill["used"]):
            _link(index, entry)
    return True


@kernel
def find(index: Index, parent: int, symbol: int) -> int:
    """The pair's entry, or MISSING."""
    entry = index.buckets.items[_bucket(index, parent, symbol)]
    while entry != MISSING:
        item = index.entries.items[entry]
        if item["parent"] == parent and item["symbol"] == symbol:
            break
        entry = item["chain"]
    return int(entry)


@kernel
def insert(index: Index, parent: int, symbol: int, value: int) -> int:
    """Add a pair that is not there yet, and return its entry."""
    entry = take(index.entries, 1)
    item = index.entries.items[entry]
    item["parent"], item["symbol"], item["value"] = parent, symbol, value
    _link(index, entry)
    return entry


@kernel
def _link(index: Index, entry: int) -> None:
    item = index.entries.items[entry]
    bucket = _bucket(index, item["parent"], item["symbol"])
    item["chain"] = index.buckets.items[bucket]
    index.buckets.items[bucket] = entry


@kernel
def _bucket(index: Index, parent: int, symbol: int) -> int:
    # Common actions have low numbers, so a parent's busiest buckets share a few cache lines.
    mixed = int(parent) * 0x61C88647
    return ((mixed ^ (mixed >> 23)) + int(symbol)) & (len(index.buckets.items) - 1) & _LARGEST
