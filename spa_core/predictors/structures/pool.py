"""Arrays that kernels fill and Python enlarges, since a kernel cannot allocate.

A *structure* is a named tuple of pools, arrays, records and other structures. The functions at the
end of this file copy, enlarge and reset any structure. They pass over one that has
`is_shared`, which many models read and none changes.

Stored indexes are unsigned: numba checks every signed one for counting from the end, which costs
a quarter of the time.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.structures.frozen import without_copying

Record: TypeAlias = Any
"""One item of a structured array: named fields that a kernel can read and write in place."""
Structure = TypeVar("Structure")

_FILL = np.dtype([("used", "i8"), ("wanted", "i8")])
_SMALLEST = 256
_CHEAP_BYTES = 1 << 20
_LEAST_SPARE_BYTES = 4096  # an enlargement takes as long as several events
_LINE, _VECTOR_BYTES, _ALIGNED_BYTES = 64, 1024, 1 << 16
_ZEROS = memoryview(bytes(1 << 16))


def record(layout: np.dtype[Any], **values: float) -> Record:
    """A lone record, zero but for `values`."""
    item = aligned_zeros(1, layout)[0]
    for name, value in values.items():
        item[name] = value
    return item


class Pool(NamedTuple):
    """`items[:fill["used"]]` are in use, and the rest are zero.

    The length is a power of two, unless the pool is exact or has been enlarged `sparingly`.
    """

    items: Array
    fill: Record


def new_pool(layout: np.dtype[Any] | str, used: int = 0, smallest: int = _SMALLEST) -> Pool:
    """A pool whose first `used` items are in use, and zero."""
    return Pool(np.zeros(max(smallest, 1 << used.bit_length()), layout), record(_FILL, used=used))


def exact_pool(layout: np.dtype[Any] | str, used: int = 0) -> Pool:
    """A pool of `used` items, all in use and zero, with no room to spare."""
    return Pool(aligned_zeros(used, layout), record(_FILL, used=used))


def in_use(pool: Pool) -> Array:
    """A view of the items that are in use."""
    return pool.items[: pool.fill["used"]]


def stretches(starts: Array, sizes: Array) -> Array:
    """The indexes of the `sizes` items from each of the `starts` on, one stretch after another."""
    shifts = np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    places: Array = shifts + np.arange(len(shifts))
    return places


@kernel
def has_room(pool: Pool, extra: int) -> bool:
    """Whether `extra` more items fit. If not, they will when the kernel is next called."""
    return can_hold(pool, pool.fill["used"] + extra)


@kernel
def can_hold(pool: Pool, count: int) -> bool:
    """`has_room`, for `count` items in all."""
    pool.fill["wanted"] = count
    return count <= len(pool.items)


@kernel
def take(pool: Pool, count: int) -> int:
    """Put `count` more items to use, and return the index of the first."""
    first = int(pool.fill["used"])
    pool.fill["used"] = first + count
    return first


@kernel
def take_up_to(pool: Pool, index: int) -> None:
    """Put the items up to this one to use, in a pool that has an item for each action."""
    pool.fill["used"] = max(pool.fill["used"], index + 1)


def copied(structure: Structure) -> Structure:
    """An independent copy."""
    part: Any = structure
    if isinstance(part, Pool):
        items = without_copying(part.items, int(part.fill["used"]))
        part = Pool(_resized(part, len(part.items)) if items is None else items, copied(part.fill))
    elif _is_shared(part):
        pass
    elif isinstance(part, tuple):
        part = type(part)(*map(copied, part))
    elif isinstance(part, np.void):
        twin = aligned_zeros(1, part.dtype)
        _bytes(twin)[:] = part.tobytes()
        part = twin[0]
    else:
        part = part.copy()
    copy: Structure = part
    return copy


def enlarged(structure: Structure, sparingly: bool = False, coming: int = 0) -> Structure:
    """The same structure, with room in each pool that `has_room` found short.

    `sparingly`, small pools get little to spare, for models that are kept by the thousand.
    Otherwise they get room for an item for each of the events that are known to be `coming`.
    """
    part: Any = structure
    if isinstance(part, Pool):
        wanted = int(part.fill["wanted"])
        if wanted > len(part.items):
            spare = 2 if part.items.nbytes < _CHEAP_BYTES else 1
            expected = min(coming, _CHEAP_BYTES // 8 // part.items.itemsize)
            length = spare << (max(wanted, expected) - 1).bit_length()
            if sparingly and part.items.nbytes < _CHEAP_BYTES // 8:
                least_spare = min(_LEAST_SPARE_BYTES // part.items.itemsize, wanted)
                length = wanted + max(wanted // 16, least_spare)
            part = Pool(_resized(part, length), part.fill)
    elif isinstance(part, tuple) and not _is_shared(part):
        part = type(part)(*(enlarged(each, sparingly, coming) for each in part))
    larger: Structure = part
    return larger


class Region(NamedTuple):
    """The memory of one part of a structure: a whole array, or the used part of a pool's items."""

    memory: memoryview
    fill: memoryview | None = None
    """A pool's number of used items, as its first."""
    item_size: int = 0

    @property
    def used(self) -> int:
        """Its size in bytes."""
        return len(self.memory) if self.fill is None else self.fill[0] * self.item_size


def overwrite(targets: list[Region], sources: list[Region]) -> None:
    """Make one structure's regions like another's, which are no larger."""
    for (memory, fill, size), (source, source_fill, _) in zip(targets, sources, strict=True):
        if fill is None or source_fill is None:
            memory[:] = source
            continue
        kept, used = source_fill[0] * size, fill[0] * size
        if kept:
            memory[:kept] = source[:kept]
        while kept < used:
            stop = min(kept + len(_ZEROS), used)
            memory[kept:stop], kept = _ZEROS[: stop - kept], stop


def regions(structure: Any) -> Iterator[Region]:
    """Each part's memory. A pool's items come before its fill."""
    if isinstance(structure, Pool):
        items, fill = structure
        yield Region(_bytes(items), fill.base["used"].data, items.itemsize)
        yield from regions(fill)
    elif isinstance(structure, tuple):
        for part in () if _is_shared(structure) else structure:
            yield from regions(part)
    else:
        whole: Any = structure.base if isinstance(structure, np.void) else structure
        yield Region(_bytes(whole))


def _is_shared(part: object) -> bool:
    return hasattr(part, "is_shared")


def aligned_zeros(length: int, layout: np.dtype[Any] | str) -> Array:
    """Zeros that begin on a cache line if they are large, since reading across two is slow."""
    size = np.dtype(layout).itemsize
    if (size < _VECTOR_BYTES and length * size < _ALIGNED_BYTES) or not length:
        return np.zeros(length, layout)
    memory = np.zeros(length * size + _LINE, np.uint8)
    return np.frombuffer(memory, layout, length, -memory.ctypes.data % _LINE)


def _bytes(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _resized(pool: Pool, length: int) -> Array:
    # The untouched rest of a large zeroed array takes no memory.
    items = aligned_zeros(length, pool.items.dtype)
    used = int(pool.fill["used"]) * items.itemsize
    _bytes(items)[:used] = _bytes(pool.items)[:used]
    return items
