"""Holding back Ctrl-C and other signals while interpreted code changes a model."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from spa_core.compiler.program import Program

_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGALRM")
    if hasattr(signal, name)
]


def uninterrupted(program: Program, is_interpreted: bool) -> Callable[..., int]:
    """The program as a function that Ctrl-C cannot stop half way. It may be kept interpreted."""
    if program.is_native and not is_interpreted:
        return program
    return signals_deferred()(program.entry if is_interpreted else program.__call__)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Run signal handlers only afterwards: Ctrl-C in an interpreted kernel would half learn."""
    with ExitStack() as afterwards:
        arrived: list[int] = []

        def deliver() -> None:
            for number in arrived:
                signal.raise_signal(number)

        afterwards.callback(deliver)
        for number in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if callable(handler := signal.getsignal(number)):
                afterwards.callback(signal.signal, number, handler)
                signal.signal(number, lambda number, frame: arrived.append(number))
        yield
