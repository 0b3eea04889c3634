"""Copying and enlarging *tables*: named tuples of pools, arrays, records and other tables."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.structures.pool import Pool

Tables = TypeVar("Tables")
_CHEAP_BYTES = 1 << 20


def copied(tables: Tables) -> Tables:
    """An independent copy."""
    part: Any = tables
    if isinstance(part, Pool):
        part = Pool(_resized(part, len(part.items)), copied(part.fill))
    elif isinstance(part, tuple):
        part = type(part)(*map(copied, part))
    elif isinstance(part, np.void):
        part = np.frombuffer(bytearray(part.tobytes()), part.dtype)[0]
    else:
        part = part.copy()
    copy: Tables = part
    return copy


def enlarged(tables: Tables) -> Tables:
    """The same tables, with room in each pool that `has_room` found short."""
    part: Any = tables
    if isinstance(part, Pool):
        wanted = int(part.fill["wanted"])
        if wanted > len(part.items):
            spare = 2 if part.items.nbytes < _CHEAP_BYTES else 1
            part = Pool(_resized(part, spare << (wanted - 1).bit_length()), part.fill)
    elif isinstance(part, tuple):
        part = type(part)(*map(enlarged, part))
    larger: Tables = part
    return larger


def regions(tables: object) -> Iterator[tuple[memoryview, Any]]:
    """Each part's memory, with (for a pool's items) a function that says how much is in use."""
    if isinstance(tables, Pool):
        fill, size = tables.fill, tables.items.itemsize
        yield _bytes(tables.items), lambda: int(fill["used"]) * size
        yield from regions(fill)
    elif isinstance(tables, tuple):
        for part in tables:
            yield from regions(part)
    else:
        part = tables.base if isinstance(tables, np.void) else tables
        assert isinstance(part, np.ndarray)
        yield _bytes(part), None


def _bytes(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _resized(pool: Pool, length: int) -> Array:
    # The untouched rest of a large zeroed array takes no memory.
    items = np.zeros(length, pool.items.dtype)
    used = int(pool.fill["used"]) * items.itemsize
    _bytes(items)[:used] = _bytes(pool.items)[:used]
    return items
