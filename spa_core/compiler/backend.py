"""The only module that imports numba, which takes a third of a second."""

from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.extending import register_jitable

from spa_core.compiler.kernels import reachable

# Kernels allocate nothing, so reference counting would be pure overhead.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Callable[..., Any]] = set()


def machine_code(
    entry: Callable[..., Any], example: tuple[Any, ...], folder: Path | None
) -> Callable[..., Any]:
    """Compile `entry` for arguments typed like `example`, through the cache in `folder`."""
    for function in reachable(entry)[1:]:
        if function not in _registered:
            register_jitable(forceinline=True, **_OPTIONS)(function)
            _registered.add(function)
    assert isinstance(entry, FunctionType)
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(entry)
    if folder is not None:
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = usual
    dispatcher.compile(tuple(numba.typeof(argument) for argument in example))
    dispatcher.disable_compile()
    compiled: Callable[..., Any] = dispatcher
    return compiled
