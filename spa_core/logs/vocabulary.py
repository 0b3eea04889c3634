"""Numbering texts in order of first appearance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray


class Vocabulary:
    def __init__(self) -> None:
        self._codes: defaultdict[str, int] = defaultdict(count().__next__)

    def __len__(self) -> int:
        return len(self._codes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._codes)

    def encode(self, texts: Sequence[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self._codes.__getitem__, texts), np.int32, len(texts))


def factorize(texts: Sequence[str]) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct texts, and each text's index among them."""
    if texts and texts[0] == texts[-1] and texts.count(texts[0]) == len(texts):
        return [texts[0]], np.zeros(len(texts), np.int32)
    distinct = Vocabulary()
    rows = distinct.encode(texts)
    return list(distinct), rows
