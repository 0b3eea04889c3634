"""How a delimited table is laid out: what separates its cells, and whether it has a header."""

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

from spa_core.logs import limits
from spa_core.logs.actions import tidy
from spa_core.logs.opening import CHUNK_BYTES
from spa_core.logs.source import Source
from spa_core.logs.tables.rows import column_key
from spa_core.logs.times import CellKind, cell_kind

SEPARATORS = ",\t;|"
SPACES = " "
"""As a separator, any run of spaces and tabs."""
TABS = "\t\t"
"""As a separator, any run of tabs, with which some programs line their columns up."""
COMMENTS = ("#", "%")
_TITLE_ROWS = 50
_SAMPLE_LINES = 200
_DATUM = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")
_RULE = re.compile(r"[-=+|: ]*(--|==)[-=+|: ]*")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_QUOTED_OR_WORD = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_DATE_AND_CLOCK = re.compile(r"(?<!\S)(\d+[-/.]\d+[-/.]\d+ \d+:\d\d\S*)")
_field_limit_lock = threading.Lock()


@contextmanager
def long_cells() -> Iterator[None]:
    """Raise csv's limit on a cell for a moment. The limit belongs to the whole process."""
    with _field_limit_lock:
        usual = csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
        try:
            yield
        finally:
            csv.field_size_limit(usual)


@dataclass(frozen=True)
class TableLayout:
    """How a delimited file's cells are separated, and where its header is."""

    separator: str
    header: tuple[str, ...]
    """Without a header in the file, the columns' numbers."""
    first_line: int
    last_line: int
    """Of the header: a quoted name may hold a line break. With none, the line above the rows."""
    known: int
    """How many of the header's names were expected."""
    regularity: float
    """The share of the first rows that are as wide as the header."""
    has_header: bool | None = True
    """None if nothing shows whether the first row is a header; it is then taken for one."""
    ragged: bool = False
    """Whether rows may stop short, or run on in their last column."""
    whole_times: bool = False
    """Between spaces, whether a date and the time of day after it are one cell."""
    quotes: bool = True
    """Whether a quote may enclose a cell; if not, it is a character like any other."""
    sample: tuple[Sequence[str], ...] = ()
    """The first rows of a table without a header."""


class _Row(NamedTuple):
    cells: list[str]
    first_line: int
    last_line: int


def split_line(line: str, separator: str, whole_times: bool = False) -> list[str]:
    """The cells of a line whose separator `csv` cannot split at."""
    if separator == TABS:
        return [cell for cell in line.split("\t") if cell.strip()]
    if separator != SPACES:
        return line.split(separator)
    if whole_times:
        line = _DATE_AND_CLOCK.sub(r'"\1"', line)
    return list(map("".join, _QUOTED_OR_WORD.findall(line))) if '"' in line else line.split()


def has_quoting(separator: str) -> bool:
    """Whether `csv` splits at this separator, and not `split_line`."""
    return len(separator) == 1 and separator != SPACES


def find_layout(
    source: Source,
    names: Collection[str],
    certain: Collection[str] = (),
    separator: str | None = None,
    header: bool | None = None,
) -> TableLayout | None:
    """The separator and header row that look most like a table with some of these columns.

    `certain` names are enough to make a header of a row even under another that might be one.
    `separator` and `header` are what the user said.
    """
    keys, certain_keys = (
        {column_key(name) for name in each if not name.isdecimal()} for each in (names, certain)
    )
    hint = _EXCEL_HINT.match(source.head)
    if separator is None and hint and hint[1] not in '" ':
        separator = hint[1]
    usual = [separator] if separator else [each for each in SEPARATORS if each in source.head]
    samples = {each: _sample(source, each) for each in usual or ","}
    best = _best(samples, keys, certain_keys)
    if best is None:
        return None
    if not separator and (not best.known or header is False):
        samples |= {each: _sample(source, each) for each in ("::", SPACES) if each in source.head}
        if likeliest := _likeliest_separator(samples):
            # Words between spaces are often those of a title or a sentence.
            other = _best({likeliest: samples[likeliest]}, keys, certain_keys) or best
            plain = [row for row in samples[likeliest] if not _is_comment(row.cells)]
            if likeliest == SPACES and other.first_line != plain[0].first_line and other.known < 2:
                other = _best({SPACES: plain}, set(), set()) or best
            if has_quoting(likeliest) or len(best.header) == 1 or best.regularity <= 0.8:
                best = other
            elif best.separator == "\t" or _is_data(best, samples[best.separator], set()):
                best = other if _is_data(other, samples[likeliest], set()) else best
    rows = samples[best.separator]
    if header is None:
        is_data = _is_data(best, rows, certain_keys)
        header = None if is_data is None else not is_data
    if header is False:
        return _without_header(best, rows)
    below = [row for row in rows if row.first_line > best.last_line]
    if len(best.header) > 1 and below and _is_rule(below[0].cells):
        best = replace(best, last_line=below.pop(0).last_line)
    if best.separator == "\t" and not separator and _is_padded_with_tabs(best.header, below):
        best = replace(best, separator=TABS, header=tuple(filter(None, best.header)), regularity=1)
    if best.separator == SPACES:
        best = _with_spaced_header(best, rows)
    return replace(best, has_header=header)


def _sample(source: Source, separator: str) -> list[_Row]:
    text = source.head
    if len(source.head_bytes) >= CHUNK_BYTES:
        text = text[: text.rfind("\n") + 1]
    rows, line = [], 1
    if has_quoting(separator):
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        with long_cells(), suppress(csv.Error):
            for cells in islice(reader, _SAMPLE_LINES):
                rows.append(_Row(cells, line, reader.line_num))
                line = reader.line_num + 1
    else:
        lines = enumerate(text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES], 1)
        rows = [_Row(split_line(each, separator), at, at) for at, each in lines]
    return [row for row in rows if "".join(row.cells).strip()]


def _best(samples: dict[str, list[_Row]], keys: set[str], certain: set[str]) -> TableLayout | None:
    layouts = (_candidates(rows, each, keys, certain) for each, rows in samples.items())
    # A title may hold an expected word too ("User,ann"), but the rows do not line up under it.
    return max(
        chain.from_iterable(layouts),
        key=lambda each: (
            each.known * (0.6 + each.regularity) + (each.known > 0 and len(each.header) > 1) / 2,
            each.regularity > 0.8 and len(each.header) > 1,
            -each.first_line,
        ),
        default=None,
    )


def _candidates(
    rows: list[_Row], separator: str, keys: set[str], certain: set[str]
) -> Iterator[TableLayout]:
    widths = Counter(len(row.cells) for row in rows)
    wordy_widths: set[int] = set()
    seen: set[tuple[str, ...]] = set()
    for index, (row, first, last) in enumerate(rows[:_TITLE_ROWS]):
        widths[len(row)] -= 1
        named = keys.intersection(map(column_key, row))
        if index and not named and (len(row) == 1 or len(row) in wordy_widths):
            continue
        if (header := tuple(map(tidy, row))) in seen:
            continue
        seen.add(header)
        wordy = not any(map(_DATUM.fullmatch, header))
        if index and named:
            # Data may hold expected words too; but it has numbers, recurs, or lies under a header.
            place = next(at for at, name in enumerate(header) if column_key(name) in named)
            later = (each.cells for each in rows[index:] if each.cells != row)
            recurs = any(cells[place : place + 1] == [row[place]] for cells in later)
            outranked = len(row) in wordy_widths and len(named) == 1 and not named & certain
            if not wordy or outranked or (recurs and len(named) == 1):
                named = set()
        if wordy and all(header) and len(row) > 1:
            wordy_widths.add(len(row))
        below = len(rows) - index - 1
        fitting = widths[len(row)] + (0 if header[-1] else widths[len(row) - 1])
        regularity = fitting / below if below else float(index == 0)
        if not index and wordy and all(header) and len(row) > 1:
            # The first line is a header, or else data, even if the rows below stop short.
            shorter = sum(count for width, count in widths.items() if 1 < width < len(row))
            if fitting > 0 and shorter + fitting == below:
                regularity = max(regularity, 0.81)
        if wordy and 2 * sum(map(bool, header)) <= len(row):  # half its names are blank
            regularity = 0.0
        yield TableLayout(separator, header, first, last, len(named), regularity)


def _likeliest_separator(samples: dict[str, list[_Row]]) -> str | None:
    """The one that splits nearly every line, and makes the lines start most alike."""
    scores = {}
    for separator in ["\t", "::", *",;|", SPACES]:
        rows = [row.cells for row in samples.get(separator, ()) if not _is_comment(row.cells)]
        if rows and sum(len(cells) > 1 for cells in rows) >= 0.9 * len(rows):
            starts = Counter(
                (min(len(cells), 3), *(cell_kind(cell).is_time for cell in cells[:2]))
                for cells in rows
            )
            regular = Counter(map(len, rows)).most_common(1)[0][1] > 0.8 * len(rows)
            alike = starts.most_common(1)[0][1] >= 0.98 * len(rows)
            timed = any(starts.most_common(1)[0][0][1:])
            scores[separator] = (alike and timed, separator != SPACES, regular)
    return max(scores, key=scores.__getitem__, default=None)


def _is_rule(cells: Sequence[str]) -> bool:
    return all(_RULE.fullmatch(cell) for cell in cells if cell.strip())


def _is_padded_with_tabs(header: Sequence[str], rows: list[_Row]) -> bool:
    """Whether every row has as many filled cells as the header, though not all under its names."""
    named = [at for at, name in enumerate(header) if name]
    filled = [[at for at, cell in enumerate(row.cells) if cell.strip()] for row in rows]
    wider = any(each[-1] >= len(header) for each in filled)
    return wider and all(len(each) == len(named) for each in filled)


def _is_comment(cells: Sequence[str]) -> bool:
    """A row may start with a value such as #12 or #N/A too; but then it has other values."""
    if not cells[0].startswith(COMMENTS):
        return False
    apart = cells[0][1:2] in ("", " ", *COMMENTS)
    return apart or all(cell_kind(cell) is CellKind.TEXT for cell in cells[1:])


def _is_data(layout: TableLayout, rows: list[_Row], certain: set[str]) -> bool | None:
    """Whether the row that would be the header is like the rows below; None if nothing shows."""
    first = layout.header
    counting = [str(number) for number in range(len(first))]
    if len(first) > 2 and (list(first) == counting or list(first) == ["", *counting[:-1]]):
        return False  # pandas heads nameless columns so
    if layout.known > 1 and not any(cell_kind(cell).is_time for cell in first):
        return False
    below = [row.cells for row in rows if row.first_line > layout.last_line][:_TITLE_ROWS]
    below = [cells for cells in below if len(first) == 1 or tuple(map(tidy, cells)) != first]
    same_kind = other_kind = recurs = same_shape = False
    for index, cell in enumerate(first[:200]):
        column = [text for cells in below if index < len(cells) and (text := cells[index].strip())]
        values = sum(cell_kind(text) is not CellKind.TEXT for text in column)
        if cell_kind(cell) is not CellKind.TEXT:
            same_kind |= values > 0 or not column
        elif cell and cell.upper() not in ("NA", "NULL", "NAN", "\\N", "-"):
            other_kind |= values > 0.9 * len(column) > 0
            recurs |= cell in column
            shape = re.sub(r"\d+", "0", cell)
            same_shape |= shape != cell and shape in (re.sub(r"\d+", "0", t) for t in column)
    if layout.known:
        if certain.intersection(map(column_key, first)):
            return same_kind and not other_kind and (recurs or cell_kind(first[0]).is_time)
        return same_kind and not other_kind
    if same_kind and other_kind:
        return any(cell_kind(cell).is_time for cell in first) or recurs or None
    return False if other_kind else (same_kind or recurs or same_shape or None)


def _without_header(layout: TableLayout, rows: list[_Row]) -> TableLayout:
    """The same table with its first row as data, and so the rows above that are like it."""

    def kinds(cells: Sequence[str]) -> list[CellKind]:
        return list(map(cell_kind, cells[:2]))

    start = next(at for at, row in enumerate(rows) if row.first_line == layout.first_line)
    while start < len(rows) - 1 and _is_comment(rows[start].cells):
        start += 1
    like = kinds(rows[start].cells)
    above = (at for at, row in enumerate(rows[:start]) if not _is_comment(row.cells))
    start = next((at for at in above if kinds(rows[at].cells) == like), start)
    sample = tuple(row.cells for row in rows[start:] if not _is_comment(row.cells))
    widths = sorted(map(len, sample)) or [len(rows[start].cells)]
    least, most = widths[len(widths) // 50], widths[-1]
    width = min(least + 1, most) if layout.separator == SPACES else most
    line = rows[start].first_line
    return replace(
        layout,
        header=tuple(map(str, range(1, width + 1))),
        first_line=line,
        last_line=line - 1,
        known=0,
        regularity=max(Counter(widths).values()) / len(widths),
        has_header=False,
        ragged=least < most,
        sample=sample,
    )


def _with_spaced_header(layout: TableLayout, rows: list[_Row]) -> TableLayout:
    """Rows between spaces may be wider than their header, for one of three reasons."""
    header = layout.header[1:] if layout.header[0] in COMMENTS else layout.header
    below = [row.cells for row in rows if row.first_line > layout.last_line]
    wider = bool(below) and min(map(len, below)) > len(header)
    timed = wider and bool(_DATE_AND_CLOCK.search(" ".join(below[0])))
    if wider and not timed and all(cells[0] == str(at) for at, cells in enumerate(below, 1)):
        header = ("", *header)  # R writes no name above its row numbers
    full = sum(len(cells) >= len(header) for cells in below) / max(len(below), 1)
    return replace(layout, header=header or ("",), regularity=full, ragged=True, whole_times=timed)
