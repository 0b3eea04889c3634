"""Copying text, and saying only what is known about where it went."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from textual.app import App

_SECONDS = 2
# tmux ignores a program's request by default. From 3.2, -w passes the text on outwards.
_TMUX_COMMANDS = [["tmux", "load-buffer", "-w", "-"], ["tmux", "load-buffer", "-"]]


def copy(app: App[Any], text: str) -> None:
    """Copy by every way there is, in the background, and then tell the user how it went."""
    app.copy_to_clipboard(text)  # a request to the terminal, which never answers

    def finish() -> None:
        app.notify(hand_over(text, programs=not app.is_headless), markup=False)

    app.run_worker(finish, thread=True)


def hand_over(text: str, *, programs: bool = True) -> str:
    """Give the text to tmux and to the desktop's clipboard. Returns what to tell the user."""
    has_tmux = programs and os.environ.get("TMUX")
    in_tmux = has_tmux and any(_takes(command, text) for command in _TMUX_COMMANDS)
    if programs and any(_takes(command, text) for command in _desktop_commands()):
        return "Copied to the clipboard."
    if in_tmux:
        return "Copied to tmux's buffer: its prefix key and ] pastes it."
    return "Asked the terminal to copy it. If nothing pastes, hold Shift and select the text."


def _desktop_commands() -> list[list[str]]:
    commands = []
    if not os.environ.get("SSH_CONNECTION"):  # that desktop is not the one in front of the user
        if sys.platform == "darwin":
            commands.append(["pbcopy"])
        if os.environ.get("WAYLAND_DISPLAY"):
            commands.append(["wl-copy"])
        if os.environ.get("DISPLAY"):
            commands += [["xclip", "-selection", "clipboard"], ["xsel", "--clipboard", "--input"]]
    return commands


def _takes(command: list[str], text: str) -> bool:
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(
            command,
            input=text.encode(errors="replace"),
            stdout=subprocess.DEVNULL,  # some stay behind to serve the text, and would hold a pipe
            stderr=subprocess.DEVNULL,
            timeout=_SECONDS,
            check=True,
        )
        return True
    return False
