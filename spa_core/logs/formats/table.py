"""Logs that are tables: which column plays which role."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain

from spa_core.logs.batch import Batch, Format
from spa_core.logs.options import ReadOptions, several
from spa_core.logs.source import Source
from spa_core.logs.tables.delimited import Layout, delimited_rows, find_layout
from spa_core.logs.tables.json_rows import is_json, is_json_lines, json_lines_rows, json_rows
from spa_core.logs.tables.rows import Rows, column_key, find_column, listed

ORDER_COLUMN = "play_order"
"""A table with this column is played in file order, whatever its times say."""

# Best first. Apart from `action` itself, no name for the action outranks another.
_USUAL = {
    "action": "action, activity, concept:name, event, event name, event type, activity name, "
    "action name, action type, command, command name, command line, cmd, event action, operation",
    "user": "user, user id, username, distinct id, user pseudo id, uid, visitor id, visitor, "
    "customer id, participant, participant id, subject id, anonymous id, client id, "
    "properties.distinct_id",
    "session": "session, session id, case id, case:concept:name, case, trace id, trace, "
    "ga session id, visit id",
    "time": "time, timestamp, time:timestamp, complete timestamp, datetime, event time, "
    "event timestamp, ts, timestamp ms, time utc, timestamp utc, created at, occurred at, "
    "time created, start timestamp, start time, end timestamp, complete time, end time, "
    "epoch, unix time, when, properties.time, date, event date",
    "state": "state",
}
COLUMN_NAMES = {role: names.split(", ") for role, names in _USUAL.items()}
_LIFECYCLE = "lifecycle:transition"
_SUFFIXES = {".csv", ".tsv"}


def batches(
    source: Source,
    table: Iterator[Rows],
    options: ReadOptions,
    usual: Mapping[str, Sequence[str]] = COLUMN_NAMES,
) -> Iterator[Batch]:
    """The events in a table's rows. `usual` has the names to look for in each role."""
    roles: dict[str, list[int]] = {}
    width, lifecycle = 0, None
    for rows in table:
        if not rows.lines:
            yield Batch()
            continue
        if len(rows.header) > width or not roles:
            width = len(rows.header)
            for role in COLUMN_NAMES:
                if found := roles.get(role) or _choose(source, rows.header, role, options, usual):
                    roles[role] = found
                    source.report.columns[role] = " + ".join(rows.header[i] for i in found)
            lifecycle = None if options.action_column else find_column(rows.header, [_LIFECYCLE])
        cells = {role: _cells(rows, found, role) for role, found in roles.items()}
        yield Batch(
            cells["action"],
            rows.lines,
            user=cells.get("user", ""),
            session=cells.get("session", ""),
            state=cells.get("state", ""),
            time=cells.get("time"),
            in_order=ORDER_COLUMN in rows.header,
            transition=None if lifecycle is None else rows.column(lifecycle),
        )


def header_bytes(source: Source, options: ReadOptions) -> bytes:
    """A delimited table's header line; empty if no line has a name that a log's header would."""
    layout = _layout(source, _all_asked(options))
    if not layout or not layout.known:
        return b""
    lines = source.head.split("\n")[layout.first_line - 1 : layout.last_line]
    return "\n".join([*lines, ""]).encode(source.encoding, "replace")


def _cells(rows: Rows, indexes: list[int], role: str) -> Sequence[str]:
    if len(indexes) == 1:
        return rows.column(indexes[0])
    joint = " " if role == "time" else "+"
    parts = zip(*(map(str.strip, rows.column(index)) for index in indexes), strict=True)
    return [joint.join(filter(None, row)) for row in parts]


def _asked(options: ReadOptions, role: str) -> tuple[str, ...]:
    return several(getattr(options, f"{role}_column") or ())


def _choose(
    source: Source,
    header: Sequence[str],
    role: str,
    options: ReadOptions,
    usual: Mapping[str, Sequence[str]],
) -> list[int]:
    """The columns that together fill a role; none if the table has no such thing."""
    if asked := _asked(options, role):
        found = []
        for name in asked:
            if name.lower() == "none" and role != "action":
                return []
            parts = [name] if find_column(header, [name]) is not None else name.split(",")
            for part in parts:
                if (index := find_column(header, [part])) is None:
                    raise source.error(
                        f"--{role}-column: no column is named {part!r}. "
                        f"The columns are: {listed(header)}."
                    )
                found.append(index)
        return found

    if role == "action":
        return [_action_column(source, header, usual[role])]
    taken = _all_asked(options)
    free = [name for name in usual.get(role, ()) if find_column(taken, [name]) is None]
    if (index := find_column(header, free)) is None:
        return []
    date = find_column(header, ["date"]) if column_key(header[index]) == "time" else None
    return [index] if date is None else [date, index]


def _action_column(source: Source, header: Sequence[str], names: Sequence[str]) -> int:
    keys = list(map(column_key, header))
    usual = {"action"} if "action" in keys and "action" in names else set(map(column_key, names))
    found = [index for index, key in enumerate(keys) if key in usual]
    if len(found) == 1:
        return found[0]
    doubt = f"any of {listed([header[i] for i in found])} could be" if found else "none is clearly"
    raise source.error(
        f"of its columns, {doubt} the action. The columns are: {listed(header)}. "
        "Name one with --action-column, or read each line as an action with --format text."
    )


@lru_cache(maxsize=1)
def _layout(source: Source, asked: tuple[str, ...]) -> Layout | None:
    return find_layout(source, [*asked, *chain(*COLUMN_NAMES.values())], certain=["action", *asked])


def _all_asked(options: ReadOptions) -> tuple[str, ...]:
    names = [
        name for role in COLUMN_NAMES for name in _asked(options, role) if name.lower() != "none"
    ]
    return (*names, *chain.from_iterable(name.split(",") for name in names))


def _is_delimited(source: Source, options: ReadOptions) -> bool:
    layout = _layout(source, _all_asked(options))
    if layout is None or _all_asked(options):
        return layout is not None
    lines = source.head.split("\n", 1000)[:1000]
    heading, *below = filter(None, map(str.strip, lines[layout.first_line - 1 :]))
    on_top = not "".join(lines[: layout.first_line - 1]).strip()
    named_table = source.suffix in _SUFFIXES
    if len(layout.header) == 1:
        if named_table:
            return layout.known > 0 or heading not in below
        return on_top and column_key(heading) == "action" and heading not in below
    lined_up = layout.regularity > 0.8
    if layout.known:
        return named_table or lined_up or (layout.known > 1 and (on_top or layout.regularity > 0.3))
    # A header that no one expected is still not among the rows, as a text log's first line may be.
    return named_table or (lined_up and len(below) > (0 if on_top else 4) and heading not in below)


def _read_delimited(source: Source, options: ReadOptions) -> Iterator[Batch]:
    if layout := _layout(source, _all_asked(options)):
        yield from batches(source, delimited_rows(source, layout), options)


CSV = Format("csv", _is_delimited, _read_delimited)
JSON_LINES = Format(
    "jsonl",
    lambda source, options: is_json_lines(source),
    lambda source, options: batches(source, json_lines_rows(source), options),
)
JSON = Format(
    "json",
    lambda source, options: is_json(source),
    lambda source, options: batches(source, json_rows(source), options),
    followable=False,
)
