"""Turning symbols into indexes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import count, repeat
from typing import TypeVar

import numpy as np

from spa_core.compiler import Array

Key = TypeVar("Key", bound=Hashable)


def numbered(keys: Iterable[Key]) -> tuple[dict[Key, int], Array]:
    """A number for each distinct key, in order of appearance, and the keys as those numbers."""
    numbers: defaultdict[Key, int] = defaultdict(count().__next__)
    found = np.fromiter(map(numbers.__getitem__, keys), np.int64)
    return dict(numbers), found


def index_of(keys: Iterable[Key]) -> dict[Key, int]:
    return {key: number for number, key in enumerate(keys)}


def looked_up(numbers: Mapping[Key, int], keys: Iterable[Key]) -> Array:
    """The keys as numbers. All unknown keys share the one after the last."""
    return np.fromiter(map(numbers.get, keys, repeat(len(numbers))), np.int64)
