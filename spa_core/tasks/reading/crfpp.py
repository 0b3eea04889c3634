"""CRF++ data: a token per line, white space between columns, the label last, and an empty line
between sequences."""

import re

from spa_core.logs.actions import tidy
from spa_core.logs.source import Source
from spa_core.logs.tables.trials import commonest
from spa_core.tasks.trials import Trial
from spa_core.text import counted

NAME = "crf++"
_GAP = re.compile("[ \t]+")  # other spaces, such as the ideographic one, are tokens


def split_line(line: str) -> list[str]:
    line = line.strip(" \t\ufeff")
    return _GAP.split(line) if line else []


def read_sequences(source: Source, columns: int | None = None) -> list[Trial]:
    """With `columns`, the number before the label, the label itself may be missing."""
    sequences: list[list[list[str]]] = [[]]
    width, first_line = 0, 0
    for block in source.blocks():
        for line, text in block.numbered():
            if not (cells := split_line(text)):
                sequences += [[]] if sequences[-1] else []
                continue
            if not width:
                width, first_line = len(cells), line
                _check_width(source, width, columns, line)
            if len(cells) != width:
                raise source.error(
                    f"it has {counted(len(cells), 'column')}, but line {first_line} has {width}. "
                    "In CRF++ data every line has the same columns, with the label last.",
                    line,
                )
            sequences[-1].append(cells if text.isascii() else [tidy(c) or c for c in cells])
    trials = []
    for number, rows in enumerate(filter(None, sequences), 1):
        found = tuple(zip(*rows, strict=True))
        task, labels = ("", None) if width == columns else commonest(found[-1])
        trials.append(Trial(str(number), task, columns=found[: columns or -1], labels=labels))
    return trials


def _check_width(source: Source, width: int, columns: int | None, line: int) -> None:
    if columns is None and width < 2:
        raise source.error(
            "there is no task here. Give a table with a task column beside action or time_ms, x "
            "and y; or CRF++ data, with the label last on each line.",
            line,
        )
    if columns is not None and width not in (columns, columns + 1):
        raise source.error(
            f"it has {counted(width, 'column')}, but the model was trained on {columns} and a "
            "label. Give the same columns, with or without the label.",
            line,
        )
