"""Keeping users' text as text when a CSV is opened in a spreadsheet.

A leading apostrophe marks a cell as text. It goes before anything that starts with "=", and before
"+", "-" or "@" when a call, a link or a sum follows. Words such as `-l`, `+1` and `@home` can run
nothing, and are left alone for the scripts that read the same file.
"""

import re

_FORMULA = re.compile(r"'*\s*(?:=|[-+@].*?(?:[(|!]|\d ?[-+*/^&] ?\$?[A-Z]?\d))", re.DOTALL)


def safe_cell(text: str) -> str:
    """`text` as a CSV cell that no spreadsheet will run."""
    return f"'{text}" if _FORMULA.match(text) else text


def original_cell(cell: str) -> str:
    """The text that `safe_cell` made `cell` from."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
