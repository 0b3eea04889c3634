"""What shows that an action is a command line, and what its context says of how it ended."""

import re

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.event import text_id
from spa_core.predictors.event import Contexts

NO_STATUS, MARKED_FAILED, SUCCEEDED, FAILED, NOT_FOUND = range(5)
"""How a line ended. From SUCCEEDED on, an exit status says so."""

# Programs that are often run without an option or a path. No menu has an entry with such a name.
_PROGRAMS = """
    apt aws brew cargo cd chmod conda cp curl dnf docker emacs gcc gcloud gh git grep helm kubectl
    ls mkdir mv mvn nano npm npx nvim pip pkill pnpm pytest rm rmdir rsync scp ssh sudo systemctl
    terraform tmux vi vim wget yarn
"""
_SIGN = re.compile(
    r" --?[A-Za-z0-9]"  # an option
    r"| (?:~|\.\.?)(?:/|$)| /\w|^\.{1,2}/| [\w.-]+/(?:$|[\w.-]*/)"  # a path, unlike "in/out"
    r"| \S*[\w*]\.[a-z][a-z0-9]{0,3}(?: |$)"  # a file's name
    r"| (?:&&|\|\||>>|2>)| \$[\w({]"
    rf"|^(?:{'|'.join(_PROGRAMS.split())}) "
)

_STATUS_COLUMNS = {"exit", "exitcode", "exitstatus", "returncode"}
_SIGNALLED = 130, 141, 146, 148  # Ctrl-C, a closed pipe, and Ctrl-Z on macOS and Linux
_STATUSES = {0: SUCCEEDED, 127: NOT_FOUND, 9009: NOT_FOUND} | dict.fromkeys(_SIGNALLED, SUCCEEDED)
_BY_STATUS = {0: NO_STATUS} | {
    text_id(f"{status}{places}"): ending
    for status, ending in _STATUSES.items()
    for places in ("", ".0")
}
_BY_MARK = {
    text_id(spelled(mark)): MARKED_FAILED
    for mark in ("1", "1.0", "true", "yes")
    for spelled in (str.lower, str.title, str.upper)
}


def is_command_line(action: str) -> bool:
    """Whether it has an option, a path, a file's name or a shell's operator, or runs a known tool.

    >>> [is_command_line(each) for each in ("make -j4", "open notes.txt", "open file")]
    [True, True, False]
    """
    return " " in action and _SIGN.search(action) is not None


def _column(contexts: Contexts) -> tuple[int, dict[int, int], int] | None:
    """The column that tells endings, the ending for each of its values, and that for any other."""
    marks = None
    for number, name in enumerate(contexts.columns.names):
        plain = name.lower().replace("_", "").replace(" ", "").replace("-", "")
        if plain in _STATUS_COLUMNS:
            return number, _BY_STATUS, FAILED
        if plain == "failed":
            marks = number, _BY_MARK, NO_STATUS
    return marks


def ending_of(contexts: Contexts, row: int) -> int:
    """How the event with this row of context ended."""
    if not row or (found := _column(contexts)) is None:
        return NO_STATUS
    column, endings, other = found
    return endings.get(contexts.ids.item(row, column), other)


def endings_of(contexts: Contexts, rows: Array) -> Array:
    """`ending_of` for many rows."""
    if not rows.any() or (found := _column(contexts)) is None:
        return np.zeros(len(rows), np.uint8)
    column, endings, other = found
    values, which = np.unique(contexts.ids[rows, column], return_inverse=True)
    return np.array([endings.get(each, other) for each in values.tolist()], np.uint8)[which]
