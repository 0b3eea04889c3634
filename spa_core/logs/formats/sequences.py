"""Logs with a session on each line: plain items between spaces, and SPMF's sequences."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from spa_core.logs.batch import Batch, Format
from spa_core.logs.opening import CHUNK_BYTES
from spa_core.logs.options import NO_COLUMN, ReadOptions
from spa_core.logs.source import Source
from spa_core.logs.tables.roles import LOG_COLUMNS, Roles

_METADATA = ("#", "%", "@")
_ITEM_NAME = re.compile(r"@ITEM=([0-9]+)=(.*\S.*)")
_NUMBERS = re.compile(r"[\s,;]*+[0-9][0-9\s,;]*+")
_GAP = re.compile(r"\s*[,;]\s*|\t| +")
_TITLE_LINES = 10
_ENOUGH_LINES = 10
"""With fewer lines, a pattern in them may be chance."""


class _SessionLines:
    """Gathers the sessions of one file, a block at a time."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._count = 0
        self._actions: list[str] = []
        self._lines: list[int] = []
        self._sessions: list[str] = []

    def note_metadata(self, text: str) -> None:
        """SPMF names its items in lines such as `@ITEM=1=draft`."""
        if named := _ITEM_NAME.match(text.strip()):
            self._names[named[1]] = named[2]

    def add(self, items: list[str], line: int, name: str = "") -> None:
        self._count += 1
        self._actions += map(self._names.get, items, items) if self._names else items
        self._lines += [line] * len(items)
        self._sessions += [name or str(self._count)] * len(items)

    def take(self, free_text: bool = False) -> Batch:
        batch = Batch(self._actions, self._lines, session=self._sessions, free_text=free_text)
        self._actions, self._lines, self._sessions = [], [], []
        return batch


class _NumberLines(NamedTuple):
    """The start of a file whose lines, below any title, hold only whole numbers."""

    first_line: int
    rows: list[list[str]]
    widths: Counter[int]
    """How many lines have each number of cells, counting empty ones as a table would."""


@lru_cache(maxsize=1)
def _number_lines(source: Source) -> _NumberLines | None:
    texts = source.head.split("\n")
    if len(source.head_bytes) >= CHUNK_BYTES and len(texts) > 1:
        texts.pop()
    filled = [
        (line, text)
        for line, text in enumerate(texts, 1)
        if text.strip("\t ,;\0") and not text.lstrip().startswith(_METADATA)
    ][:2000]
    starts = (at for at, (_, text) in enumerate(filled[:_TITLE_LINES]) if _NUMBERS.fullmatch(text))
    if (start := next(starts, None)) is None:
        return None
    body = [text for _, text in filled[start:] if _NUMBERS.fullmatch(text)]
    others = len(filled) - start - len(body)
    if len(body) < 2 * start or others > 1 + len(body) / 100 or len(body) < 5 * others:
        return None
    widths = Counter(len(_GAP.split(text.strip(" "))) for text in body)
    if start:
        line, above = filled[start - 1]
        if line + 1 == filled[start][0] and len(_GAP.split(above.strip(" "))) == max(widths):
            return None  # the header of a table
    return _NumberLines(filled[start][0], list(map(_numbers, body)), widths)


def _numbers(text: str) -> list[str]:
    return text.replace(",", " ").replace(";", " ").split()


def _is_sequences(source: Source, options: ReadOptions) -> bool:
    if Roles.of(LOG_COLUMNS, options).asked_names or not (found := _number_lines(source)):
        return False
    lengths = set(map(len, found.rows))
    if len(found.rows) == 1:
        return max(lengths) > 2
    if len(found.widths) == 1:  # a table, unless a spreadsheet has padded lines of many lengths
        return len(lengths) > 3 and min(lengths) < max(lengths) / 2
    # Among single numbers, 1,5 or 1 500 may be one number too.
    return max(lengths) > 2 or (lengths == {1, 2} and "," not in source.head)


def _check_is_no_table(source: Source, found: _NumberLines) -> None:
    ((width, count),) = Counter(map(len, found.rows)).most_common(1)
    lengths = set(map(len, found.rows))
    alike = count > 0.9 * len(found.rows) or max(lengths) - min(lengths) == 1
    if alike and len(found.rows) >= _ENOUGH_LINES:
        other = (
            "If each line is one action, give --format text."
            if width == 1
            else "If it is a table with no header, name its columns by number, as in "
            "--action-column 2 --user-column 1."
        )
        raise source.error(
            f"its lines hold numbers, nearly as many on each, which is ambiguous. {other} "
            "If each line is a session, give --format sequences."
        )


def _starts_with_ids(found: _NumberLines) -> bool:
    """Recommenders' data sets often number their lines, ahead of the items."""
    firsts = [int(row[0][-18:]) for row in found.rows]
    steps = [after - before for before, after in pairwise(firsts)]
    if len(firsts) < _ENOUGH_LINES:
        return len(firsts) > 3 and firsts[0] <= 1 and set(steps) == {1}
    return min(steps) > 0


def _read_sequences(source: Source, options: ReadOptions) -> Iterator[Batch]:
    """A session per line, with its items between spaces; or between tabs or commas, if any."""
    found, sessions = _number_lines(source), _SessionLines()
    if found and not options.format:
        _check_is_no_table(source, found)
    ids = found and (options.session_column or "").lower() != NO_COLUMN and _starts_with_ids(found)
    if ids:
        source.report.remark(
            "The first number rises from line to line, so it was read as the session's name. "
            f"--session-column {NO_COLUMN} makes it an action."
        )
    separator = _separator(source.head)
    for block in source.blocks():
        for line, text in block.numbered():
            if text.lstrip().startswith(_METADATA if found else "@ITEM="):
                sessions.note_metadata(text)
            elif not found:
                if items := list(filter(str.strip, text.split(separator))):
                    sessions.add(items, line)
            elif not (items := _numbers(text)):
                continue
            elif line < found.first_line:
                source.report.remark(f"What is above line {found.first_line} is a title.")
            elif options.format or _NUMBERS.fullmatch(text):
                sessions.add(items[1:] if ids else items, line, items[0] if ids else "")
            else:
                source.report.skip("with more than numbers", source.place(line))
        yield sessions.take(free_text=not found)


def _separator(head: str) -> str | None:
    """A tab, comma or semicolon that most lines have, so that items may hold spaces."""
    lines = [line for line in head.split("\n", 1000)[:1000] if len(line.split()) > 1 or "," in line]
    lines = lines or head.split()[:1000]
    return next((mark for mark in "\t,;" if 2 * sum(mark in s for s in lines) > len(lines)), None)


SEQUENCES = Format("sequences", _is_sequences, _read_sequences)

_SHARED_SETS = "Items that share an item set are played in written order."
# Time stamps such as <3>, and the utilities of an item, 7[2], and of a line, SUtility:9.
_ANNOTATION = re.compile(r"(?<!\S)<[0-9]+>(?!\S)|\[[-0-9.]+\]|SUtility: ?\S+")


def _spmf_tokens(text: str) -> list[str]:
    annotated = "<" in text or "[" in text
    return (_ANNOTATION.sub("", text) if annotated else text).split()


def _is_spmf(source: Source, options: ReadOptions) -> bool:
    lines = (line.strip() for line in source.head.split("\n"))
    first = next((line for line in lines if line and not line.startswith(_METADATA)), None)
    if first is None:
        return source.head.startswith(("@CONVERTED_FROM", "@ITEM="))
    tokens = _spmf_tokens(first)
    return "-1" in tokens[1:] and (tokens[-1] == "-2" or tokens.count("-1") > 100)


def _read_spmf(source: Source, options: ReadOptions) -> Iterator[Batch]:
    """A session per line, -1 after each item set, and -2 at the end."""
    sessions = _SessionLines()
    for block in source.blocks():
        for line, text in block.numbered():
            if text.lstrip().startswith(_METADATA):
                sessions.note_metadata(text)
            elif tokens := _spmf_tokens(text):
                if tokens.pop() != "-2" or "-2" in tokens:
                    message = "an SPMF line has one -2, at its end. The file may be cut short."
                    raise source.error(message, line)
                items = [token for token in tokens if token != "-1"]
                sets = len(tokens) - len(items) + (0 if tokens[-1:] == ["-1"] else 1)
                if len(items) > sets:
                    source.report.remark(_SHARED_SETS)
                sessions.add(items, line)
        yield sessions.take()


SPMF = Format("spmf", _is_spmf, _read_spmf)
