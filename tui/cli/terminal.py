"""Handing the terminal to the app, and reporting once it is back."""

import os
import sys
import threading
import time
from typing import TYPE_CHECKING, Any

from spa_core.errors import OUT_OF_MEMORY, InputError, is_out_of_memory
from tui.cli.console import leave, note

if TYPE_CHECKING:
    from textual.screen import Screen

    from tui.screens.work import Opener

HUNG_UP = 129
_WATCH_SECONDS = 0.25


def has_terminal() -> bool:
    """Whether both output streams go to a terminal."""
    return sys.stdout.isatty() and sys.stderr.isatty()


def run_app(first: "Screen[Any] | Opener") -> None:
    """Show the app. Piped input must have been read by now, as the keyboard takes its place."""
    if not has_terminal() or not _attach_keyboard():
        raise InputError("This needs a terminal. For figures without one, use `spa-tui evaluate`.")
    from tui.app import SpaApp

    app = SpaApp(first)
    usual_hook = threading.excepthook

    def thread_failed(failure: threading.ExceptHookArgs) -> None:
        if is_out_of_memory(failure.exc_value):
            app.call_later(app.exit, InputError(OUT_OF_MEMORY))
        elif _is_attached():
            usual_hook(failure)

    threading.Thread(target=_leave_with_terminal, name="spa-terminal", daemon=True).start()
    threading.excepthook = thread_failed
    try:
        error = app.run()
    finally:
        threading.excepthook = usual_hook
    for remark in app.parting_notes:
        note(remark)
    if error is not None:
        raise error
    if app.return_code:
        raise SystemExit(app.return_code)


def _is_attached() -> bool:
    return os.isatty(0) and os.isatty(2)


def _leave_with_terminal() -> None:
    """End the process once the terminal closes, which Textual misses if no SIGHUP comes.

    Nothing is lost by leaving at once: what is recorded is written as it happens.
    """
    while _is_attached():
        time.sleep(_WATCH_SECONDS)
    leave(HUNG_UP)


def _attach_keyboard() -> bool:
    if not os.isatty(0):
        try:
            os.dup2(os.open("CONIN$" if sys.platform == "win32" else os.ttyname(1), os.O_RDWR), 0)
        except OSError:
            return False
    return True
