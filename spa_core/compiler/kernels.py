"""Marking kernels, and finding all that a program is made of."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_KERNELS: set[Callable[..., Any]] = set()


def kernel(function: Function) -> Function:
    """Mark `function` as one that programs may call. It stays a plain function."""
    _KERNELS.add(function)
    return function


def reachable(entry: Callable[..., Any]) -> list[Callable[..., Any]]:
    """`entry` and every kernel it can call."""
    found = [entry]
    for function in found:
        for value in _mentioned(function):
            if isinstance(value, FunctionType) and value in _KERNELS and value not in found:
                found.append(value)
    return found


def fingerprint(entry: Callable[..., Any]) -> str:
    """Changes with any source file or constant behind `entry`; numba only watches one file."""
    digest = hashlib.sha256()
    functions = reachable(entry)
    for path in sorted({function.__code__.co_filename for function in functions}):
        digest.update(Path(path).read_bytes())
    for function in functions:
        for value in _mentioned(function):
            if isinstance(value, np.ndarray):
                digest.update(value.tobytes())
            elif isinstance(value, int | float | tuple):
                digest.update(repr(value).encode())
    return digest.hexdigest()


def _mentioned(function: Callable[..., Any]) -> Iterator[object]:
    names = function.__code__.co_names
    for cell in function.__closure__ or ():
        yield cell.cell_contents
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and value.__name__.startswith("spa_core"):
            yield from (getattr(value, attribute, None) for attribute in names)
        else:
            yield value
