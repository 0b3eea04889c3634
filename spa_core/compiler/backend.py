"""The only module that imports numba, which takes a third of a second."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from spa_core.compiler.kernels import reachable

# Kernels allocate nothing, so reference counting would be pure overhead.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Callable[..., Any]] = set()


def machine_code(
    entry: Callable[..., Any], example: tuple[Any, ...], folder: Path | None
) -> Callable[..., Any]:
    """Compile `entry` for arguments typed like `example`, through the cache in `folder`."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(entry)
    signature = tuple(numba.typeof(argument) for argument in example)
    with global_compiler_lock:
        if folder is not None:
            with _caching_in(folder):
                stored = FunctionCache(entry)
                dispatcher.enable_caching()
            # Only compiling needs the refresh, which costs a quarter of a second and 45 MB.
            context = copy.copy(dispatcher.targetctx)
            context.refresh = lambda: None
            if (code := stored.load_overload(signature, context)) is not None:
                dispatcher.add_overload(code)
        if not dispatcher.signatures:
            for function in set(reachable(entry)[1:]) - _registered:
                register_jitable(forceinline=True, **_OPTIONS)(function)
                _registered.add(function)
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    compiled: Callable[..., Any] = dispatcher
    return compiled


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        yield
    finally:
        numba.config.CACHE_DIR = usual
