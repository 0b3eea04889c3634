"""Numbering texts in order of first appearance."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray


class Vocabulary:
    def __init__(self) -> None:
        self._codes: defaultdict[str, int] = defaultdict(count().__next__)
        self._names: list[str] = []

    def names(self) -> list[str]:
        """The texts by code. Asking again costs only as much as has been added since."""
        added = islice(reversed(self._codes), len(self._codes) - len(self._names))
        self._names += reversed(list(added))
        return self._names

    def encode(self, texts: Sequence[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self._codes.__getitem__, texts), np.int32, len(texts))


def factorize(texts: Sequence[str]) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct texts, and each text's index among them."""
    if texts and texts[0] == texts[-1] and texts.count(texts[0]) == len(texts):
        return [texts[0]], np.zeros(len(texts), np.int32)
    distinct = Vocabulary()
    rows = distinct.encode(texts)
    return distinct.names(), rows
