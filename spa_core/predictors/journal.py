"""Every event that one predictor was given, kept small."""

import zlib
from collections.abc import Iterator

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.events import EVENT

BLOCK = 1024


class Journal:
    """Finished blocks are compressed; `latest[:size]` is the block being filled."""

    def __init__(self) -> None:
        self.blocks: list[bytes] = []
        self.latest = np.zeros(BLOCK, EVENT)
        self.size = 0

    def finish_block(self) -> None:
        self.blocks.append(zlib.compress(self.latest[: self.size].tobytes(), 1))
        self.size = 0

    def __iter__(self) -> Iterator[Array]:
        yield from map(_unpacked, self.blocks)
        yield self.latest[: self.size]

    def recent(self) -> Array:
        """At least the last BLOCK events."""
        return np.concatenate([*map(_unpacked, self.blocks[-1:]), self.latest[: self.size]])

    def copy(self) -> "Journal":
        copy = Journal()
        copy.blocks, copy.latest, copy.size = list(self.blocks), self.latest.copy(), self.size
        return copy


def _unpacked(block: bytes) -> Array:
    return np.frombuffer(bytearray(zlib.decompress(block)), EVENT)
