"""Cheap arithmetic: logarithms by look-up, and draws that are the same on every run."""

import math

import numpy as np

from spa_core.compiler import kernel

LARGEST = 4095
_OCTAVES = np.array([math.log2(max(number, 1)) for number in range(LARGEST + 1)])


@kernel
def octaves(number: int) -> float:
    """log₂, from 0 for anything up to 1, to 12 for LARGEST and beyond."""
    return float(_OCTAVES[np.uint32(min(number, LARGEST))])


@kernel
def freshness(age: int) -> float:
    """From 1 for what has just happened to 0 for what is LARGEST events old."""
    return 1 - octaves(age) * (1 / 12)


@kernel
def draw(turn: int) -> float:
    """Between 0 and 1, and evenly spread over successive turns: steps of the golden ratio."""
    return (turn * 40503 % 65536 + 0.5) / 65536
