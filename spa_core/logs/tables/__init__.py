"""The one table reader, for logs and trials: CSV and its kin, JSON Lines and JSON arrays.

`read_columns` gives any table as whole columns.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from spa_core.logs import limits
from spa_core.logs.actions import tidy
from spa_core.logs.log import Column
from spa_core.logs.masking import mask_secrets
from spa_core.logs.source import Source
from spa_core.logs.tables.delimited import delimited_rows
from spa_core.logs.tables.json_rows import is_json, is_json_lines, json_lines_rows, json_rows
from spa_core.logs.tables.layout import find_layout
from spa_core.logs.tables.roles import Roles, Wanted
from spa_core.logs.tables.rows import RowBatch, listed
from spa_core.logs.times import TimeReader
from spa_core.vocabulary import Vocabulary

_GAPS = r"[ '\xa0\u202f]"
_NUMBER = r"[-+]?(?:(?:[1-9]\d{{0,2}}(?:(?:{group}|{gap})\d{{3}})+|\d+)(?:{point}\d*)?|{point}\d+)"
_WITH_POINT, _WITH_COMMA = (
    re.compile(_NUMBER.format(group=group, gap=_GAPS, point=point) + r"(?:[eE][-+]?\d{1,2})?")
    for group, point in [(",", r"\."), (r"\.", ",")]
)
_NO_NUMBER = {"", "na", "n/a", "nan", "null"}


@dataclass(frozen=True)
class Table:
    """The wanted columns of a whole table."""

    source: Source
    header: Sequence[str]
    lines: NDArray[np.int64]
    """The line on which each row starts."""
    columns: Mapping[str, Column]
    """By role, for the roles that the table has. Values are tidied."""
    names: Mapping[str, str]
    """What the file calls each role's column."""

    def times(self, date_order: str | None) -> NDArray[np.float64]:
        """The time column in seconds since the epoch, from any spelling that a log's may have."""
        column = self.require("time")
        first_lines = np.zeros(len(column.values), np.int64)
        first_lines[column.codes[::-1]] = self.lines[::-1]
        reader = TimeReader(self.source, date_order)
        times, day_first_shift = reader.read(column.values, first_lines.tolist())
        if reader.day_comes_first() and day_first_shift is not None:
            times = times + day_first_shift
        return times[column.codes]

    def require(self, role: str) -> Column:
        """A role's column. Raises if the table has none."""
        if role not in self.columns:
            raise self.source.error(f"no {role} column. The columns are: {listed(self.header)}.")
        return self.columns[role]

    def numbers(self, role: str) -> NDArray[np.float64]:
        """A column as numbers, written 1,234.50 or 1.234,50 throughout; NaN for an empty cell."""
        column = self.require(role)
        texts = ["" if text.lower() in _NO_NUMBER else text for text in column.values]
        misfits = [
            [code for code, text in enumerate(texts) if text and not spelling.fullmatch(text)]
            for spelling in (_WITH_POINT, _WITH_COMMA)
        ]
        if all(misfits):
            raise self._error(role, min(misfits, key=len)[0], "is not a number like the others")
        if not any(misfits) and (commas := [c for c, text in enumerate(texts) if "," in text]):
            raise self._error(role, commas[0], "is ambiguous: write it without the comma")
        marks = str.maketrans(",", ".", ".") if misfits[0] else str.maketrans("", "", ",")
        plain = [text.translate(marks) or "nan" for text in texts]
        with suppress(ValueError):
            return np.array(plain, np.float64)[column.codes]
        return np.array([re.sub(_GAPS, "", text) for text in plain], np.float64)[column.codes]

    def skip(self, rows: NDArray[np.bool_], reason: str) -> None:
        """Note that these rows are left out, if there are any."""
        if count := int(rows.sum()):
            self.source.report.skip(reason, self.source.place(self.lines[rows.argmax()]), count)

    def _error(self, role: str, code: int, fault: str) -> Exception:
        column = self.columns[role]
        line = int(self.lines[(column.codes == code).argmax()])
        value = mask_secrets(column.values[code])[:40]
        return self.source.error(f"{self.names[role]} {value!r} {fault}.", line)


def _rows(source: Source, names: Collection[str], quotes: bool) -> Iterator[RowBatch]:
    """The rows of any kind of table. The expected `names` help to find a header under a title."""
    if is_json_lines(source):
        return json_lines_rows(source, Wanted(list(names)))
    if is_json(source):
        return json_rows(source, Wanted(list(names)))
    if layout := find_layout(source, names, certain=names):
        return delimited_rows(source, replace(layout, quotes=quotes))
    raise source.error("the file is empty.")


def head_names(source: Source, roles: Roles) -> Sequence[str]:
    """The names at the start of a table, without reading on; none if it has no wanted column."""
    if is_json_lines(source) or is_json(source):
        texts = source.head[:4096].split('"')
        keys = zip(texts[1::2], texts[2::2], strict=False)
        return list(dict.fromkeys(key for key, after in keys if after.lstrip().startswith(":")))
    layout = find_layout(source, roles.names)
    return layout.header if layout and layout.known else ()


def read_columns(source: Source, roles: Roles, quotes: bool = True) -> Table:
    """Read a whole table, and keep the column of each role that it has.

    Without `quotes`, a quote is an ordinary character.
    """
    vocabularies = {role: Vocabulary[str]() for role in roles.usual}
    parts: dict[str, list[NDArray[np.int32]]] = {}
    chosen: dict[str, list[int]] = {}
    lines, total = [np.zeros(0, np.int64)], 0
    header: Sequence[str] = ()
    for rows in _rows(source, roles.names, quotes):
        if len(rows.header) > len(header):
            header = rows.header
            for role in roles.usual:
                if role not in chosen and (found := roles.find(header, role)):
                    chosen[role], parts[role] = found, [vocabularies[role].encode([""] * total)]
        for role, found in chosen.items():
            codes, distinct = Column.of(rows.joined(found, role))
            parts[role].append(vocabularies[role].encode(list(map(tidy, distinct)))[codes])
        lines.append(np.fromiter(rows.lines, np.int64, len(rows.lines)))
        if (total := total + len(rows.lines)) > limits.EVENTS:
            raise source.error(f"more rows than the limit of {limits.EVENTS:,}. Split the table.")
    if missing := roles.missing(header):
        raise source.error(missing)
    columns = {
        role: Column(np.concatenate(parts[role]), vocabularies[role].names) for role in parts
    }
    names = {role: " + ".join(header[i] for i in found) for role, found in chosen.items()}
    source.report.columns.update(names)
    return Table(source, header, np.concatenate(lines), columns, names)
