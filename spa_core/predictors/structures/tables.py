"""Copying and enlarging *tables*: named tuples of pools, arrays, records and other tables."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.structures.pool import Pool

Tables = TypeVar("Tables")
_CHEAP_BYTES = 1 << 20
_ZEROS = memoryview(bytes(1 << 16))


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


class Region:
    """The memory of one part of the tables: a whole array, or the used part of a pool's items."""

    def __init__(self, array: Array, fill: Array | None = None) -> None:
        self._memory, self._item_size = _bytes(array), array.itemsize
        self._fill = None if fill is None else fill["used"].data

    @property
    def used(self) -> int:
        return len(self._memory) if self._fill is None else self._fill[0] * self._item_size

    def overwrite(self, source: "Region") -> None:
        """Become like `source`, which is no larger."""
        if self._fill is None:
            self._memory[:] = source._memory
            return
        kept, used = source.used, self.used
        self._memory[:kept] = source._memory[:kept]
        for start in range(kept, used, len(_ZEROS)):
            stop = min(start + len(_ZEROS), used)
            self._memory[start:stop] = _ZEROS[: stop - start]


def regions(tables: Any) -> Iterator[Region]:
    """Each part's memory. A pool's items come before its fill."""
    if isinstance(tables, Pool):
        yield Region(tables.items, tables.fill.base)
        yield from regions(tables.fill)
    elif isinstance(tables, tuple):
        for part in tables:
            yield from regions(part)
    else:
        whole: Any = tables.base if isinstance(tables, np.void) else tables
        yield Region(whole)


def _bytes(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _resized(pool: Pool, length: int) -> Array:
    # The untouched rest of a large zeroed array takes no memory.
    items = np.zeros(length, pool.items.dtype)
    used = int(pool.fill["used"]) * items.itemsize
    _bytes(items)[:used] = _bytes(pool.items)[:used]
    return items
