"""The only module that imports numba, which takes a third of a second."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from spa_core.compiler.kernels import reachable

# Kernels allocate nothing, so reference counting would be pure overhead.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Callable[..., Any]] = set()


class _InlinedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A kernel is only ever inlined, so machine code for it alone would be wasted."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        codegen = copy.copy(self.state.targetctx.codegen())
        codegen.set_env = lambda name, environment: None  # it would write into the machine code
        self.state.library = _InlinedLibrary(codegen, function.__name__)
        return super().compile_extra(function)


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
                options = {"forceinline": True, "pipeline_class": _KernelCompiler, **_OPTIONS}
                register_jitable(**options)(function)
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
