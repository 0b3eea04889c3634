"""A kernel that Python calls, in whichever form is ready."""

import atexit
import logging
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from spa_core.compiler import cache, worker
from spa_core.compiler.kernels import fingerprint, size
from spa_core.compiler.machine_code import MachineCode, ObjectCode, describe
from spa_core.parallel import fork_safe_lock
from spa_core.progress import Progress, silent

# Seconds of interpreting after which compiling is likely to pay for itself.
_PATIENCE = 0.2
_JIT_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "").strip("0 ").isdigit()  # a number but 0

# A fork waits for these, so a child never inherits a lock that numba, LLVM or an import holds.
_compiling = fork_safe_lock()
_requesting = fork_safe_lock()
_is_exiting = False
_has_warned = False


class Program:
    """Calls `entry` interpreted at first, and compiled (without the GIL) once that is ready.

    `address` says where another process finds this object, as "module:attribute". `example`
    makes arguments of the types that every call will have. `entry` returns nothing, a number or a
    tuple of numbers. Any thread may use a program, and so may a forked child.
    """

    def __init__(
        self, address: str, entry: Callable[..., Any], example: Callable[[], tuple[Any, ...]]
    ) -> None:
        self.address = address
        self.entry = entry
        self.compiled: Callable[..., Any] | None = entry if _JIT_DISABLED else None
        """Its final form: machine code, or `entry` itself where there can be none."""
        self._example = example
        self._file: Path | None = None
        self._requests: dict[int, Future[None]] = {}  # by process: a child must ask again
        self._interpreted_seconds = 0.0

    def __call__(self, *arguments: Any) -> Any:
        if self.compiled is not None:
            return self.compiled(*arguments)
        began = time.perf_counter()
        result = self.entry(*arguments)
        self._interpreted_seconds += time.perf_counter() - began
        if self._interpreted_seconds > _PATIENCE:
            self.request()
        return result

    @property
    def is_native(self) -> bool:
        """Whether calls run machine code by now."""
        return self.compiled is not None and self.compiled is not self.entry

    def bind(self, *arguments: Any) -> Callable[[], Any]:
        """A call with these very arguments, for making many times from one thread at a time.

        It keeps them alive and sees changes to their contents. It is quick only if made once the
        program `is_native`, and then wrong types raise TypeError here.
        """
        if isinstance(self.compiled, MachineCode):
            return self.compiled.bind(*arguments)
        return partial(self, *arguments)

    def bind_first(self, first: Any) -> Callable[..., Any]:
        """As `bind`, for a large first argument alone. The call takes the others."""
        if isinstance(self.compiled, MachineCode):
            return self.compiled.bind_first(first)
        return partial(self, first)

    @property
    def is_cached(self) -> bool:
        """Whether machine code only has to be loaded, which takes a moment, not seconds."""
        if self.compiled is not None:
            return True
        try:
            return cache.read(self._cache_file()) is not None
        except Exception:  # such as a missing llvmlite, which loading will report
            return False

    def request(self) -> Future[None]:
        """Start getting the final form, in the background. The future never holds an error."""
        with _requesting:
            if (future := self._requests.get(os.getpid())) is None:
                future = Future()
                future.set_running_or_notify_cancel()  # one caller must not cancel it for all
                self._requests = {os.getpid(): future}
                if self.compiled is not None:
                    future.set_result(None)
                elif self.is_cached:
                    self._load_in_background(future)
                else:
                    try:
                        worker.submit(self.address, partial(self._load_in_background, future))
                    except RuntimeError:  # no thread can be started
                        self._load(future)
            return future

    def compile(self) -> None:
        """Wait for the final form."""
        self.request().result()

    def store(self) -> None:
        """Compile into the cache, for another process to load."""
        with _compiling:
            if not self.is_cached:
                self._cache_file().parent.mkdir(parents=True, exist_ok=True)
                code = self._object_code()
                MachineCode(code, self._example())  # if loading it ends a process, then this one
                cache.write(self._cache_file(), code)

    def _cache_file(self) -> Path:
        with _requesting:
            if self._file is None:
                name = self.address.removeprefix("spa_core.").replace(":", ".")
                version = fingerprint(self.entry) + describe(self._example())
                self._file = cache.file_for(name, version)
            return self._file

    def _object_code(self) -> ObjectCode:
        from spa_core.compiler.backend import object_code

        return object_code(self.entry, self._example())

    def _load_in_background(self, future: Future[None], has_ended_a_worker: bool = False) -> None:
        load = partial(self._load, future, has_ended_a_worker)
        try:
            threading.Thread(target=load, name="spa-load", daemon=True).start()
        except RuntimeError:
            load()

    def _load(self, future: Future[None], has_ended_a_worker: bool = False) -> None:
        global _has_warned
        try:
            if has_ended_a_worker and not self.is_cached:
                raise RuntimeError("Compiling it ended a worker, and might end this process too.")
            file = self._cache_file()
            with _compiling:
                self.compiled = self.entry if _is_exiting else self._machine_code(file)
        except Exception:
            level, _has_warned = logging.INFO if _has_warned else logging.WARNING, True
            summary = f"{self.address} could not be compiled, so it runs slowly."
            cache.log_error(level, summary, traceback.format_exc())
        finally:
            self.compiled = self.compiled or self.entry
            future.set_result(None)

    def _machine_code(self, file: Path) -> MachineCode:
        if (code := cache.read(file)) is not None:
            return MachineCode(code, self._example())
        code = self._object_code()  # there was no worker, or it answered with an error
        loaded = MachineCode(code, self._example())
        with suppress(OSError):
            cache.write(file, code)
        return loaded


def compile_all(programs: Iterable[Program], progress: Progress = silent) -> None:
    """Wait for the final form of all `programs`, which are compiled side by side."""
    missing = [program for program in dict.fromkeys(programs) if program.compiled is None]
    is_cached = all(each.is_cached for each in missing)
    doing = "Starting" if is_cached else "Compiling (first run only)"
    if not is_cached:  # the longest first, so that the workers finish together
        missing.sort(key=lambda program: -size(program.entry))
    futures = [program.request() for program in missing]
    while unfinished := wait(futures, timeout=0.1).not_done:
        progress(doing, 1 - len(unfinished) / len(futures))


@atexit.register
def _finish_compiling() -> None:
    """The interpreter must not shut down while another thread is inside LLVM."""
    global _is_exiting
    _is_exiting = True
    with _compiling:
        pass
