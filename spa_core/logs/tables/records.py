"""Records, each with its own keys, as the rows of one table."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import Any, TypeAlias

from spa_core.logs import limits
from spa_core.logs.tables.rows import Rows, column_key

Record: TypeAlias = dict[str, Any]


class RecordTable:
    """The header is every key met so far. Keys that differ only in spelling are one column."""

    def __init__(self, expected: Iterable[str] = ()) -> None:
        self._header: tuple[str, ...] = ()
        self._keys: set[str] = set()
        self._spellings: dict[str, list[str]] = {}
        self._learn(expected)

    def rows(self, records: Sequence[Record], lines: Sequence[int]) -> Rows:
        if not self._keys.issuperset(chain.from_iterable(records)):
            self._learn(dict.fromkeys(chain.from_iterable(records)))
        header = self._header

        def column(index: int) -> Sequence[str]:
            first, *others = self._spellings[column_key(header[index])]
            cells = _texts(records, first)
            for other in others:
                cells = [a or b for a, b in zip(cells, _texts(records, other), strict=True)]
            return cells

        return Rows(header, lines, column)

    def _learn(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self._keys and len(self._keys) < limits.COLUMNS:
                self._keys.add(key)
                self._spellings.setdefault(column_key(key), []).append(key)
        self._header = tuple(spellings[0] for spellings in self._spellings.values())


def _texts(records: Sequence[Record], key: str) -> list[str]:
    cells = list(map(dict.get, records, repeat(key), repeat("")))
    if set(map(type, cells)) <= {str}:
        return cells
    return [
        cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell)
        for cell in cells
    ]
