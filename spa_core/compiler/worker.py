"""Compile workers: other processes, which leave this one responsive and free to quit.

A worker reads a program's address from each line of its input, compiles the program into the cache,
and answers with a line of JSON: null, or the error.

LLVM ends its process over some errors. So a program on which a worker dies goes to a *careful*
worker, which leaves out numba's internals, and is never compiled in this process.
"""

import gc
import json
import logging
import os
import pkgutil
import re
import signal
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from spa_core.compiler import cache
from spa_core.parallel import cores, fork_safe_lock

_MOST_WORKERS = min(cores(), 4)
_TIMEOUT_SECONDS = 600.0  # for one program, which normally takes a few
_PYTHON = re.compile(r"python[\d.]*[dtw]?(\.exe)?", re.IGNORECASE)

_lock = fork_safe_lock()
_queue: deque[tuple[str, Callable[[bool], None]]] = deque()
_threads: set[threading.Thread] = set()
_processes: set[subprocess.Popen[bytes]] = set()


class _DiedError(Exception):
    """A worker ended, or had to be ended, while it may have been compiling."""


def submit(address: str, then: Callable[[bool], None]) -> None:
    """Have a worker compile the program at `address`.

    A thread calls `then`, even on failure, with whether a worker died over it.
    """
    with _lock:
        if len(_threads) < _MOST_WORKERS:
            thread = threading.Thread(target=_feed_worker, name="spa-compile", daemon=True)
            thread.start()
            _threads.add(thread)
        _queue.append((address, then))  # last, so that a failed start leaves nothing behind


def serve(careful: bool = False) -> None:
    """Be a worker, until the input ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a host may go on after Ctrl-C
    gc.disable()  # a short life that makes much garbage and frees little
    answers, sys.stdout = sys.stdout, sys.stderr
    for address in sys.stdin:
        print("\nbeginning", file=answers, flush=True)
        error = None
        try:
            from spa_core.compiler import backend

            if careful:
                backend.leave_out_internals()
            else:
                backend.start_without_blas()
            pkgutil.resolve_name(address.strip()).store()
        except Exception:
            error = traceback.format_exc()
        print(f"\nanswer {json.dumps(error)}", file=answers, flush=True)
    os._exit(0)


def _feed_worker() -> None:
    process = None
    while True:
        with _lock:
            if not _queue:
                _threads.discard(threading.current_thread())
                break
            address, then = _queue.popleft()
        has_died = False
        try:
            process = process or _start()
            _ask(process, address)
        except Exception as failure:  # `then` must be called, or its caller waits for ever
            _stop(process)
            process, has_died = None, isinstance(failure, _DiedError)
            _log_failure(address, str(failure))
        if has_died:
            _ask_careful_worker(address)
        then(has_died)
    _stop(process)


def _ask_careful_worker(address: str) -> None:
    process = None
    try:
        process = _start(careful=True)
        _ask(process, address)
    except Exception as failure:
        _log_failure(address, str(failure))
    _stop(process)


def _log_failure(address: str, details: str) -> None:
    cache.log_error(logging.INFO, f"The compile worker failed on {address}.", details)


def _start(careful: bool = False) -> subprocess.Popen[bytes] | None:
    # In a frozen or embedding program, `sys.executable` is that program and not Python.
    is_python = sys.orig_argv and _PYTHON.fullmatch(Path(sys.executable or "").name)
    if getattr(sys, "frozen", False) or not is_python:
        return None
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    options = ["-P"] + ["-O" for _ in range(sys.flags.optimize)]
    script = f"import {__name__} as worker; worker.serve({careful})"
    with _lock:  # a fork in the middle would inherit pipes that it cannot close
        process = subprocess.Popen(
            [sys.executable, *options, "-c", script],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Starting numpy's threads would only take time from the other workers.
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
        )
        _processes.add(process)
    return process


def _ask(process: subprocess.Popen[bytes] | None, address: str) -> None:
    """Wait for the worker, if there is one. Raises `_DiedError`, or EOFError if it never began."""
    if process is None:
        return
    assert process.stdin and process.stdout
    timer = threading.Timer(_TIMEOUT_SECONDS, process.kill)
    timer.daemon = True
    timer.start()
    output, has_begun = b"", False
    try:
        with suppress(OSError):  # its output says why
            process.stdin.write(f"{address}\n".encode())
        for line in process.stdout:
            if line.startswith(b"answer "):
                if error := json.loads(line.removeprefix(b"answer ")):
                    _log_failure(address, error)
                return
            has_begun = has_begun or line.strip() == b"beginning"
            output += line
        status = process.wait()
        # One that only failed to start, as when it cannot import numpy, tells nothing of the code.
        failure = _DiedError if has_begun or status < 0 else EOFError
        raise failure(f"{output.decode(errors='replace')}It ended with status {status}.")
    finally:
        timer.cancel()


def _stop(process: subprocess.Popen[bytes] | None) -> None:
    if process:
        process.kill()
        process.wait()
        with _lock:
            _close_pipes(process)
            _processes.discard(process)


def _close_pipes(process: subprocess.Popen[bytes]) -> None:
    for pipe in filter(None, (process.stdin, process.stdout)):
        pipe.close()


def _forget_workers() -> None:
    """A forked child has none of the parent's threads, and must leave its workers alone."""
    for process in _processes:
        _close_pipes(process)
        process.returncode = 0  # it is not this process's to wait for
    _processes.clear()
    _threads.clear()
    _queue.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
