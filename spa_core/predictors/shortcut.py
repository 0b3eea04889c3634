"""Calling machine code without numba's dispatch, which takes as long as forty predictions."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np


def shortcut(compiled: Any, *leading: object) -> Callable[..., int]:
    """`compiled` with its first arguments given. Nothing checks the types of the others."""
    (only,) = compiled.overloads.values()
    return partial(only.entry_point, *map(_unwrapped, leading))


def _unwrapped(part: object) -> object:
    if isinstance(part, tuple):
        return tuple(map(_unwrapped, part))
    # numba asks a record for its `data`, which numpy would describe anew for every call.
    return SimpleNamespace(data=part.data) if isinstance(part, np.void) else part
