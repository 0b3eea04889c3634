"""Arrays that kernels fill and Python enlarges, since a kernel cannot allocate.

Stored indexes are unsigned: numba checks every signed one for counting from the end, which costs
a quarter of the time.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from spa_core.compiler import Array, kernel

Record: TypeAlias = Any
"""One item of a structured array: named fields that a kernel can read and write in place."""

_FILL = np.dtype([("used", "i8"), ("wanted", "i8")])
_SMALLEST = 256


def record(layout: np.dtype[Any], **values: float) -> Record:
    """A lone record, zero but for `values`."""
    item = np.zeros(1, layout)[0]
    for name, value in values.items():
        item[name] = value
    return item


class Pool(NamedTuple):
    """`items[:fill["used"]]` are in use, and the rest are zero. The length is a power of two."""

    items: Array
    fill: Record


def new_pool(layout: np.dtype[Any] | str, used: int = 0) -> Pool:
    return Pool(np.zeros(max(_SMALLEST, 1 << used.bit_length()), layout), record(_FILL, used=used))


@kernel
def has_room(pool: Pool, extra: int) -> bool:
    """Whether `extra` more items fit. If not, they will when the kernel is next called."""
    wanted = pool.fill["used"] + extra
    if wanted <= len(pool.items):
        return True
    pool.fill["wanted"] = wanted
    return False


@kernel
def take(pool: Pool, count: int) -> int:
    """Put `count` more items to use, and return the index of the first."""
    first = int(pool.fill["used"])
    pool.fill["used"] = first + count
    return first
