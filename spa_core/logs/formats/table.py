"""Logs that are tables. Any format that can give `RowBatch`es just passes them to `batches`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from spa_core.logs import limits
from spa_core.logs.batch import Batch, Format
from spa_core.logs.masking import MASKED_NOTE
from spa_core.logs.masking.columns import mask_column, mask_identifiers
from spa_core.logs.options import ALL_COLUMNS, ReadOptions
from spa_core.logs.source import Source
from spa_core.logs.tables.choice import ColumnChooser
from spa_core.logs.tables.delimited import delimited_rows
from spa_core.logs.tables.json_rows import is_json, is_json_lines, json_lines_rows, json_rows
from spa_core.logs.tables.layout import SPACES, TableLayout, find_layout
from spa_core.logs.tables.nested import unpacked
from spa_core.logs.tables.roles import (
    LIFECYCLE_COLUMN,
    LIST_COLUMN,
    LOG_COLUMNS,
    ORDER_COLUMN,
    SESSION_ORDER_COLUMN,
    AmbiguousTableError,
    Roles,
    TableBatch,
    context_column,
    no_such_column,
)
from spa_core.logs.tables.rows import RowBatch, column_key, find_column, listed
from spa_core.logs.times import CellKind, cell_kind

_SUFFIXES = {".csv", ".tsv"}
_PROPERTIES = ["properties", "event_properties", "event_params", "context"]
"""The columns in which analytics tools keep an event's session, as JSON."""


def batches(
    source: Source,
    table: Iterator[RowBatch],
    options: ReadOptions,
    usual: Mapping[str, Sequence[str]] = LOG_COLUMNS,
) -> Iterator[Batch]:
    """The events in a table's rows. `usual` has the names to look for in each role."""
    roles = Roles.of({role: usual.get(role, ()) for role in LOG_COLUMNS}, options)
    chooser = ColumnChooser(source, roles)
    context: dict[str, int | None] = {}
    lifecycle, missing = None, ""
    for rows in unpacked(source, table, roles, _PROPERTIES):
        if not rows.lines:
            yield Batch()
            continue
        header = rows.header
        if chooser.update(rows):
            steps = [LIFECYCLE_COLUMN, f"event {LIFECYCLE_COLUMN}"]
            lifecycle = None if options.action_column else find_column(header, steps)
            for name in options.context_columns:
                if name == ALL_COLUMNS:
                    context |= _other_columns(header, chooser.unused())
                else:
                    context[name] = context_column(header, name)
            absent = (name for name, index in context.items() if index is None)
            missing = next((no_such_column("context", name, header) for name in absent), "")
            if missing and not rows.header_grows:
                break
            source.report.remark(missing, topic="context")  # a later record may still have it
        masked = partial(_masked, rows, source, options)
        cells = {role: masked(role).joined(found, role) for role, found in chooser.chosen.items()}
        context_at = masked("context").column
        yield TableBatch(
            cells["action"],
            rows.lines,
            user=cells.get("user", ""),
            session=cells.get("session", ""),
            state=cells.get("state", ""),
            time=cells.get("time"),
            in_order=ORDER_COLUMN in header,
            transition=None if lifecycle is None else rows.column(lifecycle),
            free_text=True,
            context={name: "" if at is None else context_at(at) for name, at in context.items()},
            session_rank=_session_ranks(source, rows),
            rows=rows,
            roles=chooser.names,
            lookalikes=chooser.lookalikes,
            fold=cells.get("fold", ""),
            time_is_step=chooser.time_is_step,
            device=cells.get("device", ""),
        )
    if missing:
        raise source.error(missing)


def header_bytes(source: Source, options: ReadOptions) -> bytes:
    """A delimited table's header line; empty if no line has a name that a log's header would."""
    layout = _layout(source, options)
    if not layout or not layout.known:
        return b""
    lines = source.head.split("\n")[layout.first_line - 1 : layout.last_line]
    return "\n".join([*lines, ""]).encode(source.encoding, "replace")


def _masked(rows: RowBatch, source: Source, options: ReadOptions, role: str) -> RowBatch:
    """The rows, with the cells masked that their column's name marks as secrets in this role."""
    mask = mask_column if role in ("action", "state", "context") else mask_identifiers

    def column(index: int) -> Sequence[str]:
        cells = rows.column(index)
        masked = mask(cells, rows.header[index])
        if masked is not cells:
            source.report.remark(MASKED_NOTE)
        return masked

    return rows if options.keep_secrets else replace(rows, column=column)


def _other_columns(header: Sequence[str], unused: Sequence[int]) -> dict[str, int]:
    """Those of the columns without a role that may serve as context, by name."""
    ours = ("", ORDER_COLUMN, SESSION_ORDER_COLUMN, LIFECYCLE_COLUMN, LIST_COLUMN)
    return {header[at].removeprefix("context:"): at for at in unused if header[at] not in ours}


def _session_ranks(source: Source, rows: RowBatch) -> NDArray[np.float64] | None:
    if ORDER_COLUMN not in rows.header or SESSION_ORDER_COLUMN not in rows.header:
        return None
    cells = rows.column(rows.header.index(SESSION_ORDER_COLUMN))
    try:
        return np.array([cell.strip() or "nan" for cell in cells], np.float64)
    except ValueError:
        raise source.error(f"the column {SESSION_ORDER_COLUMN} must hold numbers.") from None


def _roles(options: ReadOptions) -> Roles:
    return Roles.of(LOG_COLUMNS, options)


def _layout(source: Source, options: ReadOptions) -> TableLayout | None:
    return _find_layout(source, _roles(options).asked_names, options.separator, options.header)


@lru_cache(maxsize=1)
def _find_layout(
    source: Source, asked: tuple[str, ...], separator: str | None, header: bool | None
) -> TableLayout | None:
    names = [*asked, *Roles(LOG_COLUMNS).names]
    return find_layout(source, names, ["action", *asked], separator, header)


def _is_delimited(source: Source, options: ReadOptions) -> bool:
    layout = _layout(source, options)
    told = _roles(options).asked_names or options.separator or options.header is not None
    if layout is None or told:
        return layout is not None
    lines = source.head.split("\n", 1000)[:1000]
    heading, *below = filter(None, map(str.strip, lines[layout.first_line - 1 :]))
    on_top = not "".join(lines[: layout.first_line - 1]).strip()
    named_table = source.suffix in _SUFFIXES
    lined_up = layout.regularity > 0.8
    if layout.has_header is False and _has_columns_of_values(layout):
        return True
    if layout.separator in (SPACES, "::"):
        return layout.known > 1 and lined_up and heading not in below
    if len(layout.header) == 1:
        if named_table:
            return layout.has_header is not False and (layout.known > 0 or heading not in below)
        return on_top and column_key(heading) == "action" and heading not in below
    if layout.known:
        return named_table or lined_up or (layout.known > 1 and (on_top or layout.regularity > 0.3))
    # A header that no one expected is still not among the rows, as a text log's first line may be.
    return named_table or (lined_up and len(below) > (0 if on_top else 4) and heading not in below)


def _has_columns_of_values(layout: TableLayout) -> bool:
    """Whether lines with no header are rows, and not actions: they start with ids or hold times."""
    rows = layout.sample
    if len(rows) < 2 or len(layout.header) < 2:
        return False
    kinds = [[cell_kind(cell) for cell in row[:8]] for row in rows[:50]]
    if all(kind is CellKind.NUMBER for kind in chain(*kinds)):
        return not layout.ragged  # ragged lines of numbers are sessions
    timed = sum(any(kind.is_time for kind in row) for row in kinds)
    numbered = sum(row[0] is CellKind.NUMBER and len(row) > 1 for row in kinds)
    lines, names = set(map(tuple, rows)), {tuple(row[1:]) for row in rows}
    if len(names) == len(lines) < len(rows):  # "1 up" and "2 down", over and over, are actions
        numbered = 0
    return timed >= 0.9 * len(kinds) or numbered >= max(0.9 * len(kinds), 4)


def _read_delimited(source: Source, options: ReadOptions) -> Iterator[Batch]:
    if not (layout := _layout(source, options)):
        return
    asked = [*_roles(options).asked_names, *options.context_columns]
    numbers = [int(name) for name in asked if name.isdecimal() and len(name) < 9]
    if layout.has_header is False and layout.separator == SPACES and layout.ragged:
        widest = min(max(map(len, layout.sample), default=0), limits.COLUMNS)
        width = max(len(layout.header), min(max(numbers, default=0), widest))
        layout = replace(layout, header=tuple(map(str, range(1, width + 1))))
    table = delimited_rows(source, layout)
    by_number = bool(numbers) and all(name.replace(",", "").isdecimal() for name in asked)
    if layout.has_header is None and by_number and (rows := next(table, None)):
        raise AmbiguousTableError(
            f"{source.name}: its first row ({listed(layout.header)}) may be a header or an event. "
            "Add --header yes or --header no.",
            rows,
            {},
        )
    yield from batches(source, table, options)


def _read_json_lines(source: Source, options: ReadOptions) -> Iterator[Batch]:
    return batches(source, json_lines_rows(source, _roles(options).wanted), options)


def _read_json(source: Source, options: ReadOptions) -> Iterator[Batch]:
    return batches(source, json_rows(source, _roles(options).wanted), options)


CSV = Format("csv", _is_delimited, _read_delimited)
JSON_LINES = Format("jsonl", lambda source, _: is_json_lines(source), _read_json_lines)
JSON = Format("json", lambda source, _: is_json(source), _read_json, followable=False)
