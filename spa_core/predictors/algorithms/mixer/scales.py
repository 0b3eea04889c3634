"""Counts and ages on a logarithmic scale, by look-up."""

import math

import numpy as np

from spa_core.compiler import kernel

LARGEST = 4095
_OCTAVES = np.array([math.log2(max(number, 1)) for number in range(LARGEST + 1)])


@kernel
def octaves(number: int) -> float:
    """log₂, from 0 for anything up to 1, to 12 for LARGEST and beyond."""
    return float(_OCTAVES[min(number, LARGEST)])
