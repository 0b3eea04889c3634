"""Reading numbers back from a saved model. Kernels check no bounds, so shapes are checked here."""

from typing import Any

import numpy as np

from spa_core.compiler import Array


def array(values: Any, *shape: int) -> Array:
    """`values` as finite numbers in `shape`; raises ValueError if they are not."""
    numbers = np.array(values, float).reshape(shape)
    if not np.isfinite(numbers).all():
        raise ValueError("a number is not finite")
    return numbers


def names(values: Any) -> list[str]:
    """`values` as distinct texts; raises ValueError if they are not."""
    if not all(isinstance(each, str) for each in values) or len(set(values)) != len(values):
        raise ValueError("names must be distinct texts")
    return list(values)
