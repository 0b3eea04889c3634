"""CRF++ feature templates: `U00:%x[0,0]` is the token at the current row, in column 0."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import TypeAlias

from spa_core.errors import InputError

Columns: TypeAlias = Sequence[Sequence[str]]
"""One sequence's tokens, column by column."""
Window: TypeAlias = tuple[str, ...]
"""The tokens that a group of templates reads at one step."""

PAPER_TEMPLATES = "U00:%x[0,0]\nU01:%x[-1,0]/%x[0,0]/%x[1,0]\nB"
MAX_REACH = 64
_MACRO = re.compile(r"%x\[([-+]?[0-9]{1,9}),([0-9]{1,9})\]")


@dataclass(frozen=True)
class TemplateGroup:
    """All the `U` templates, or all the `B` templates."""

    cells: tuple[tuple[int, int], ...]
    """The (row, column) of each token in a window."""
    formats: tuple[str, ...]

    def windows(self, columns: Columns, start: int, stop: int) -> Iterable[Window]:
        """The window at each of the steps `start:stop`."""
        if not self.cells:
            return repeat((), stop - start)
        shifted = [_padded(columns[column], start + row, stop + row) for row, column in self.cells]
        return zip(*shifted, strict=True)

    def keys(self, window: Window) -> list[str]:
        """Each template's expanded line."""
        return [each.format(*window) for each in self.formats]


class Templates:
    """A parsed template file. `source` names it in error messages.

    >>> Templates("U0:%x[-1,0]/%x[0,0]").unigram.keys(("open", "edit"))
    ['U0:open/edit']
    """

    def __init__(self, text: str = PAPER_TEMPLATES, source: str = "The templates") -> None:
        self.text = text
        self._source = source
        self._lines = {
            number: line
            for number, line in enumerate(map(str.strip, text.split("\n")), 1)
            if line and not line.startswith("#")
        }
        if not self._lines:
            raise InputError(f"{source}: there is no template. Write one such as U00:%x[0,0].")
        for number, line in self._lines.items():
            if problem := _problem(line):
                raise InputError(f"{source}, line {number}: {problem}")
        self.unigram = _group([line for line in self._lines.values() if line[0] == "U"])
        self.bigram = _group([line for line in self._lines.values() if line[0] == "B"])
        rows = [row for row, _ in self.unigram.cells + self.bigram.cells]
        self.behind = -min([0, *rows])
        self.ahead = max([0, *rows])

    @property
    def lines(self) -> list[str]:
        """The templates, without comments and empty lines."""
        return list(self._lines.values())

    def check_columns(self, count: int) -> None:
        """Refuse templates that read a column which data with `count` columns does not have."""
        for number, line in self._lines.items():
            for macro in _MACRO.finditer(line):
                if int(macro[2]) >= count:
                    raise InputError(
                        f"{self._source}, line {number}: {macro[0]} reads column {macro[2]}, but "
                        f"the data's last column before the label is {count - 1} (counting from 0)."
                    )


def _problem(line: str) -> str | None:
    if line[0] not in "UB":
        return "a template starts with U or B, and a comment with #."
    if "%" in _MACRO.sub("", line):
        return "a macro is written %x[row,column], such as %x[-1,0]."
    if any(abs(int(row)) > MAX_REACH for row, _ in _MACRO.findall(line)):
        return f"a macro can reach at most {MAX_REACH} rows away."
    return None


def _group(lines: list[str]) -> TemplateGroup:
    cells: dict[tuple[int, int], int] = {}

    def field(macro: re.Match[str]) -> str:
        return f"{{{cells.setdefault((int(macro[1]), int(macro[2])), len(cells))}}}"

    formats = [_MACRO.sub(field, line.replace("{", "{{").replace("}", "}}")) for line in lines]
    return TemplateGroup(tuple(cells), tuple(formats))


def _padded(tokens: Sequence[str], start: int, stop: int) -> list[str]:
    length = len(tokens)
    return [
        *(f"_B{row}" for row in range(start, min(stop, 0))),
        *tokens[max(start, 0) : max(stop, 0)],
        *(f"_B+{row - length + 1}" for row in range(max(start, length), stop)),
    ]
