"""Records as rows: nested keys are joined by dots, and each event in a list is a row."""

import ast
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

from spa_core.logs.source import Source
from spa_core.logs.tables.roles import (
    LIST_COLUMN,
    AmbiguousTableError,
    Roles,
    Wanted,
    hints_at,
    names_steps,
)
from spa_core.logs.tables.rows import (
    SAMPLE_ROWS,
    Record,
    RecordTable,
    RowBatch,
    holds_lists,
    listed,
)

DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda name: None, strict=False
)
"""Numbers stay as written."""
Route = tuple[str, ...]
"""The keys of the lists that lead from a record to its events, outermost first."""


def flattened(record: Record, prefix: str = "") -> Record:
    """A record with no objects in it. A list of keys with values, as GA4 has, counts as one."""
    flat = {}
    for key, value in record.items():
        if type(value) is list and value and _is_pair(value[0]):
            value = {str(each["key"]): _paired(each) for each in value if _is_pair(each)}
        if type(value) is dict:
            flat.update(flattened(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _is_pair(item: Any) -> bool:
    named = type(item) is dict and "key" in item and len(item) > 1
    return named and all(key == "key" or key.lower().endswith("value") for key in item)


def _paired(pair: Record) -> Any:
    values = (v for key, v in flattened(pair).items() if key != "key" and "set_" not in key)
    return next((value for value in values if value is not None), None)


def spread(record: Record, key: str) -> list[Record]:
    """A record for each item of the list under `key`, with the rest of `record` after it."""
    items = record.get(key)
    if not isinstance(items, list):
        return [record]
    rest = {name: value for name, value in record.items() if name != key}
    if not items or isinstance(items[0], dict):
        prefix = f"{key}."
        return [flattened(item, prefix) | rest if type(item) is dict else rest for item in items]
    # Other lists of the same length, such as the items' times, go in step with this one.
    in_step = {name: v for name, v in record.items() if type(v) is list and len(v) == len(items)}
    rows = zip(*in_step.values(), strict=True)
    return [rest | dict(zip(in_step, row, strict=True)) for row in rows]


def several_lists(
    source: Source, lists: dict[str, list[Record]], wanted: Wanted, or_all: bool = False
) -> Exception:
    """The error for a file in which each of these `lists`, by name, could hold the events."""
    records = list(chain(*lists.values()))
    rows = RecordTable().rows(records, range(len(records)))
    names = [name for name in rows.header if name.startswith(tuple(lists)) and wanted.has(name)]
    message = (
        f"there is more than one list of events: {listed(list(lists))}. "
        f"Choose one, as in --action-column {listed(names[:1] or list(lists)[:1])}"
    )
    if or_all and names:
        inner = names[0].partition(".")[2]
        message += f", or read each as a session with --action-column '*.{inner}'"
    return AmbiguousTableError(f"{source.name}: {message}.", rows, {})


class RecordReader:
    """Turns flattened records into rows: one for each, or for each event in its list."""

    def __init__(self, source: Source, wanted: Wanted, table: RecordTable | None = None) -> None:
        self._source, self._wanted = source, wanted
        self._table = table or RecordTable()
        self._route: Route | None = None
        self._count = 0
        self._session_level: int | None = None
        self._wanted_keys: list[str] = []
        self._keys_seen = 0

    def finds_events(self, records: Sequence[Record]) -> bool:
        """Whether these records, or lists in them, have a wanted column."""
        if self._route is None and records:
            routes = self._routes(records, "")
            if len(routes) > 1:
                lists = {each[-1]: _followed(records[:20], each) for each in routes}
                raise several_lists(self._source, lists, self._wanted)
            self._route = routes[0] if routes else None
        return self._route is not None

    def rows(
        self, records: Sequence[Record], lines: Sequence[int], prefix: str = "", within: str = ""
    ) -> RowBatch:
        """The rows in these records, which are the items of the list `within`, if it has a name.

        `prefix` is how the keys of their own fields start.
        """
        route = self._route if self.finds_events(records) else _longest_route(records)
        if route:
            if self._session_level is None or self._route is None:
                self._session_level = _session_level(records, route, within)
            level = max(self._session_level, 0)
            events: list[Record] = []
            event_lines: list[int] = []
            for record, line in zip(records, lines, strict=True):
                for holder in _followed([record], route[:level]):
                    self._count += 1
                    own = {LIST_COLUMN: str(self._count)} if self._session_level >= 0 else {}
                    found = _followed([holder | own], route[level:])
                    events += found
                    event_lines += [line] * len(found)
            records, lines, prefix = events, event_lines, f"{route[-1]}."
        rows = self._table.rows(records, lines)
        if route or self._route is not None:
            self._blank_stray_lists(records, rows.header)
        return replace(rows, prefix=prefix)

    def _blank_stray_lists(self, records: Sequence[Record], header: Sequence[str]) -> None:
        """A list among single actions is no action, so its row is skipped as having none."""
        self._wanted_keys += filter(self._wanted.has, header[self._keys_seen :])
        self._keys_seen = len(header)
        for key in self._wanted_keys:
            has_lists = list in set(map(type, map(dict.get, records, repeat(key))))
            if has_lists and not _is_list(records, key):
                for record in records:
                    if type(record.get(key)) is list:
                        record[key] = None

    def _routes(self, records: Sequence[Record], under: str) -> list[Route]:
        keys = [key for key in dict.fromkeys(chain(*records)) if key.startswith(under)]
        some = {key for each in records for key, value in each.items() if type(value) is list}
        lists = [key for key in keys if key in some and _is_list(records, key)]
        named = [key for key in lists if self._wanted.names_list(key)][:1]
        if not named and any(self._wanted.has(key) for key in keys if key not in lists):
            return [()]
        routes: list[Route] = []
        for key in named or lists:
            inner = self._routes(_followed(records, (key,)), f"{key}.")
            if named and not inner:
                inner = [()]
            routes += [(key, *rest) for rest in inner]
        return routes


def _followed(records: Sequence[Record], route: Route) -> list[Record]:
    for key in route:
        records = [event for record in records for event in spread(record, key)]
    return list(records)


def _is_list(records: Sequence[Record], key: str) -> bool:
    kinds = list(map(type, filter(None, map(dict.get, records, repeat(key)))))
    return 2 * kinds.count(list) > len(kinds)


def _session_level(records: Sequence[Record], route: Route, within: str) -> int:
    """How many of the route's lists lead to the objects that each hold a session.

    At 0 those are the records, and at -1 it is the list that they are `within`. The items of a
    list are no sessions if they are steps, such as a chat's messages: by their name, or by holding
    fewer than two events each.
    """
    names, records = [within, *route], records[:SAMPLE_ROWS]
    held = [holder.get(route[-1]) for holder in _followed(records, route[:-1])]
    events = sum(len(items) for items in held if type(items) is list)
    level = len(route) - 1
    while level >= 0 and (name := names[level].rpartition(".")[2]):
        is_sparse = events < 2 * len(_followed(records, route[:level]))
        if not names_steps(name) and (not is_sparse or hints_at(name.rstrip("s"), "session") > 1):
            break
        level -= 1
    return level


def _longest_route(records: Sequence[Record]) -> Route:
    """With no action in sight, the likeliest list of events, so that its keys can be offered."""
    sizes = Counter[str]()
    for key, value in chain.from_iterable(map(dict.items, records)):
        if type(value) is list and value and type(value[0]) is dict:
            sizes[key] += len(value)
    if not sizes:
        return ()
    longest = max(sizes, key=sizes.__getitem__)
    items = _followed([{longest: record.get(longest)} for record in records], (longest,))
    return (longest, *_longest_route(items))


def unpacked(
    source: Source, table: Iterator[RowBatch], roles: Roles, worth_opening: Sequence[str]
) -> Iterator[RowBatch]:
    """The table, with the JSON or lists in some of its cells read as if they were not text.

    That is done for columns in or under which the user named one, and for those `worth_opening`
    because they hold a session. Other tables pass through untouched.
    """
    packed: list[int] | None = None
    wanted = roles.wanted
    reader = RecordReader(source, wanted)
    for rows in table:
        if packed is None and rows.lines:
            lacks_session = "session" not in roles.asked and not roles.find(rows.header, "session")
            packed = [
                index
                for index, name in enumerate(rows.header)
                if (wanted.names_list(name) or (lacks_session and name in worth_opening))
                and _is_packed(name, rows.column(index)[:50], wanted)
            ]
        if not packed or not rows.lines:
            yield rows
            continue
        columns: list[Sequence[Any]] = [rows.column(index) for index in range(len(rows.header))]
        for index in packed:
            columns[index] = [_unpack(cell, rows.header[index]) for cell in columns[index]]
        cells = zip(*columns, strict=True)
        records = [flattened(dict(zip(rows.header, row, strict=True))) for row in cells]
        yield reader.rows(records, rows.lines, rows.prefix)


def _is_packed(name: str, cells: Sequence[str], wanted: Wanted) -> bool:
    if wanted.names_list(name) and holds_lists(name, cells):
        return True
    inside = wanted.names_list(name) and not wanted.has(name)
    return any(c.startswith(("{", "[{")) and (inside or "session" in c.lower()) for c in cells)


def _unpack(cell: str, name: str) -> Any:
    if name.endswith("_seq"):
        return cell.split()
    if cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(cell)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return DECODER.decode(json.dumps(ast.literal_eval(cell)))  # as pandas writes them
    return cell or None
