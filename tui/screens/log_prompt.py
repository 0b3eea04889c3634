"""The prompt that asks for a log, and completes the names of files."""

import os
from collections.abc import Callable, Mapping

from spa_core.logs.read import locate
from tui.screens.base import Answer
from tui.screens.dialogs import Choice, Prompt


def log_prompt(
    title: str, parse: Callable[[str], Answer], named: Mapping[str, str] | None = None
) -> Prompt[Answer]:
    """Answers with `parse` of a file's or folder's path, or of one of the `named` choices.

    Those are listed first, each with its note.
    """
    notes = named or {}

    def accept(typed: str) -> Answer:
        name = typed.strip().strip("'\"")
        return parse(name if name in notes else str(locate(name)))

    def choices(typed: str) -> list[Choice]:
        listed = [Choice(name, note) for name, note in notes.items() if name.startswith(typed)]
        return listed + _files(typed)

    hint = "Tab goes into a folder; Enter opens it as a log with a file per user."
    return Prompt(title, hint, accept, choices=choices)


def _files(typed: str) -> list[Choice]:
    folder, start = os.path.split(typed)
    try:
        with os.scandir(os.path.expanduser(folder or ".")) as entries:  # noqa: PTH111
            names = sorted(each.name + (os.sep if each.is_dir() else "") for each in entries)
    except (OSError, ValueError):
        return []
    prefix = typed.removesuffix(start)
    found = [
        Choice(prefix + name)
        for name in names
        if name.casefold().startswith(start.casefold()) and (start or not name.startswith("."))
    ]
    return found if start or not folder else [*found, Choice(typed, "the whole folder")]
