"""Compiling in other processes, which leaves this one responsive and free to quit."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from spa_core.parallel import cores

_WORKERS = min(cores(), 4)
_orders: SimpleQueue[tuple[str, Callable[[], None]]] = SimpleQueue()
_lock = threading.Lock()
_working = 0


def order(address: str, then: Callable[[], None]) -> None:
    """Have the program at `address` compiled into the cache, and call `then` when that ends."""
    global _working
    with _lock:
        _orders.put((address, then))
        if _working < _WORKERS:
            _working += 1
            threading.Thread(target=_work, name="spa-compile", daemon=True).start()


def _work() -> None:
    global _working
    process = _start()
    while True:
        with _lock:
            try:
                address, then = _orders.get_nowait()
            except Empty:
                _working -= 1
                break
        if process and process.stdin and process.stdout:
            # Whatever goes wrong over there happens again in `then`, where it can be reported.
            with suppress(OSError):
                process.stdin.write(f"{address}\n".encode())
                process.stdout.readline()
        then()
    if process:
        process.communicate()


def _start() -> subprocess.Popen[bytes] | None:
    if getattr(sys, "frozen", False) or not sys.executable:
        return None
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "spa_core.compiler"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths)},
        )
    except OSError:
        return None
