"""Handing the terminal to the app, and reporting once it is back."""

import os
import sys
from typing import TYPE_CHECKING, Any

from spa_core.errors import InputError
from tui.cli.console import note

if TYPE_CHECKING:
    from textual.screen import Screen

    from tui.screens.work import Opener


def has_terminal() -> bool:
    return sys.stdout.isatty() and sys.stderr.isatty()


def run_app(first: "Screen[Any] | Opener") -> None:
    """Anything piped in must have been read by now: the keyboard takes its place."""
    if not has_terminal() or not _attach_keyboard():
        raise InputError("This needs a terminal. For figures without one, use `spa-tui evaluate`.")
    from tui.app import SpaApp

    app = SpaApp(first)
    error = app.run()
    for remark in app.parting_notes:
        note(remark)
    if error is not None:
        raise error
    if app.return_code:
        raise SystemExit(app.return_code)


def _attach_keyboard() -> bool:
    if not os.isatty(0):
        try:
            os.dup2(os.open("CONIN$" if sys.platform == "win32" else os.ttyname(1), os.O_RDWR), 0)
        except OSError:
            return False
    return True
