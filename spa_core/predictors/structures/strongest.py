"""The few highest of many scores, in a heap whose weakest item is first."""

import numpy as np

from spa_core.compiler import Array, kernel

KEPT = np.dtype([("key", "i8"), ("score", "f8")])


@kernel
def keep(heap: Array, size: int, key: int, score: float) -> int:
    """Offer an item to a heap of KEPT that holds `size` so far, and return its new size.

    A full heap takes it only if it beats the weakest, so the earlier of equal items stays.

    >>> heap, size = np.zeros(2, KEPT), 0
    >>> for key, score in enumerate([0.5, 0.1, 0.9, 0.5]):
    ...     size = keep(heap, size, key, score)
    >>> sorted(heap["key"].tolist())
    [0, 2]
    """
    if size < len(heap):
        place, size = size, size + 1
        while place > 0 and heap[(place - 1) >> 1]["score"] > score:
            heap[place] = heap[(place - 1) >> 1]
            place = (place - 1) >> 1
    elif score > heap[0]["score"]:
        place, child = 0, 1
        while child < size:
            other = min(child + 1, size - 1)
            child += int(heap[np.uint32(other)]["score"] < heap[np.uint32(child)]["score"])
            if heap[np.uint32(child)]["score"] >= score:
                break
            heap[np.uint32(place)] = heap[np.uint32(child)]
            place, child = child, 2 * child + 1
    else:
        return size
    heap[np.uint32(place)]["key"], heap[np.uint32(place)]["score"] = key, score
    return size
