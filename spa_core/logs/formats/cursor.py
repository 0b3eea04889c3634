"""Cursor traces, in tables and OGAMA's raw export. As a log, a trace is its visits to areas."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from spa_core.compiler import Array
from spa_core.cursor.sampling import Observer, Sampling
from spa_core.cursor.trace import CursorTrace
from spa_core.logs.area_files import areas_path, has_quoted_cells, read_areas
from spa_core.logs.batch import Batch, Format
from spa_core.logs.log import changes, filled
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import Source
from spa_core.logs.tables import Table, head_names, read_columns
from spa_core.logs.tables.roles import TRIAL_COLUMNS, Roles
from spa_core.logs.tables.rows import column_key, find_column, listed
from spa_core.logs.tables.trials import TrialRows, split_trials
from spa_core.text import counted

MAX_HOURS = 24
_MILLISECONDS = ["time_ms", "t_ms", "timestamp_ms", "elapsed_ms", "ms", "milliseconds"]
_SECONDS = ["time_s", "time_sec", "t_s", "elapsed_s", "seconds"]
_BEFORE_AN_AXIS = ("mouse", "cursor", "pos", "page", "client", "screen")
_POSITION = {
    axis: [axis, *(f"{word} {axis}" for word in _BEFORE_AN_AXIS), f"{axis} pos", f"{axis} px"]
    for axis in "xy"
}
_USUAL = {
    **TRIAL_COLUMNS,
    **_POSITION,
    "slide": ["slide"],
    "time": [*_MILLISECONDS, *_SECONDS, *TRIAL_COLUMNS["time"], "t"],
}
_OGAMA = {
    "user": ["SubjectName"],
    "session": ["TrialSequence"],
    "slide": ["TrialID"],
    "task": ["TrialCategory"],
    "trial name": ["TrialName"],
    "time": ["Time"],
    "x": ["MousePosX"],
    "y": ["MousePosY"],
    "eliminated": ["EliminateData"],
    "event": ["EventType"],
    "event detail": ["EventParam"],
}
_FARTHEST = 1e9
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def is_trace_table(source: Source, options: ReadOptions, actions: Sequence[str]) -> bool:
    """Whether the file is OGAMA's, or has positions and no column named as one of `actions`."""
    if options.action_column:
        return False
    roles = Roles.of({**_USUAL, "ogama": Roles(_OGAMA).names}, options)
    header = head_names(source, roles)
    positions = all(roles.find(header, axis) for axis in "xy")
    return _is_ogama(header) or (positions and find_column(header, actions) is None)


def read_traces(
    source: Source, options: ReadOptions, task_column: str | None = None
) -> list[tuple[TrialRows, CursorTrace]]:
    """Each trial's cursor trace, from a table of positions or OGAMA's raw export."""
    ogama = _is_ogama(head_names(source, Roles(_OGAMA)))
    usual = _OGAMA if ogama else _with_any_clock(source, options)
    quotes = not ogama or has_quoted_cells(source)
    table = read_columns(source, Roles.of(usual, options, task_column), quotes=quotes)
    if ogama and not task_column:
        table = _with_ogama_task(table)
    x, y = _measures(table, "x"), _measures(table, "y")
    time_ms = _measures(table, "time") if ogama else _milliseconds(table, options)
    usable = ~np.isnan(time_ms + x + y)
    if ogama:  # it writes (0, 0) for an empty sample
        usable &= ((x != 0) | (y != 0)) & ~_eliminated(table)
    if not usable.any():
        raise source.error("no row has a time and a position of the cursor.")
    if not ogama:  # OGAMA's rows for keys and clicks have no position
        table.skip(~usable, "with no time or position")
    if (far := np.fmax(abs(x), abs(y)) > _FARTHEST).any():
        raise source.error("this position is far beyond any screen.", table.lines[far.argmax()])
    numbers = _slide_numbers(table) if ogama else None
    traces = []
    for trial in split_trials(table, time_ms, usable):
        rows = trial.rows
        shown = None if numbers is None else numbers[rows]
        trace = CursorTrace(time_ms[rows], x[rows], y[rows], shown)
        if trace.duration_ms > MAX_HOURS * 3_600_000:
            raise source.error(
                f"the trial {trial.name!r} lasts more than the limit of {MAX_HOURS} hours. "
                "Check that its times are in milliseconds, or split it into sessions.",
                table.lines[rows[-1]],
            )
        traces.append((trial, trace))
    return traces


def visit_batch(
    observer: Observer, trace: CursorTrace, slide: str, user: str, session: str
) -> Batch:
    """One trace's visits to areas, as the events of a session."""
    areas, time_ms = observer.visits(trace, slide)
    return Batch(areas, [1] * len(areas), user, session, time=time_ms / 1000, in_order=True)


def _is_ogama(header: Sequence[str]) -> bool:
    return all(find_column(header, _OGAMA[role]) is not None for role in ("session", "x"))


def _with_any_clock(source: Source, options: ReadOptions) -> Mapping[str, Sequence[str]]:
    """The usual names, and for want of a usual time, the one column that is named like a time."""
    roles = Roles.of(_USUAL, options)
    header = head_names(source, roles)
    if "time" in roles.asked or roles.find(header, "time"):
        return _USUAL
    clocks = [name for name in header if re.search("time|clock|elapsed", name, re.IGNORECASE)]
    if len(clocks) > 1:
        raise source.error(
            f"any of {listed(clocks)} could be the time of a position. Name one with --time-column."
        )
    return {**_USUAL, "time": [*_USUAL["time"], *clocks]}


def _eliminated(table: Table) -> Array:
    """The rows of the trials that are marked to be left out of OGAMA's own analyses."""
    if (column := table.columns.get("eliminated")) is None:
        return np.zeros(len(table.lines), bool)
    marked = np.array(list(map(bool, column.values)), bool)[column.codes]
    if marked.any() and marked.all():
        raise table.source.error("every trial is marked EliminateData. Clear the marks in OGAMA.")
    if count := int((_trial_starts(table) & marked).sum()):
        table.source.report.remark(f"Left out {counted(count, 'trial')} marked EliminateData.")
    return marked


def _trial_starts(table: Table) -> Array:
    starts = np.arange(len(table.lines)) == 0
    for role in {"user", "session"} & set(table.columns):
        starts |= changes(table.columns[role].codes)
    return np.asarray(starts)


def _slide_numbers(table: Table) -> Array | None:
    """Each row's slide within its trial. A Slide event's detail starts with the new number."""
    kind, detail = table.columns.get("event"), table.columns.get("event detail")
    if kind is None or detail is None or "Slide" not in kind.values:
        return None
    matches = (re.match("([0-9]{1,6})#", text) for text in detail.values)
    numbers = np.array([float(match[1]) if match else np.nan for match in matches])[detail.codes]
    numbers[kind.codes != kind.values.index("Slide")] = np.nan
    numbers[_trial_starts(table) & np.isnan(numbers)] = 0
    return filled(numbers).astype(np.int32)


def _with_ogama_task(table: Table) -> Table:
    """The task is the trial's category, or its name where the categories tell nothing apart."""
    roles = [role for role in ("task", "trial name") if role in table.columns]
    if not roles:
        return table
    best = max(roles, key=lambda role: min(len(set(table.columns[role].values) - {""}), 2))
    table.source.report.remark(f"OGAMA's {table.names[best]} was read as the task.")
    return replace(table, columns={**table.columns, "task": table.columns[best]})


def _measures(table: Table, role: str) -> Array:
    """Pixels or milliseconds. After 950, a 1.050 is more likely 1050 than a fall to about 1."""
    numbers, column = table.numbers(role), table.columns[role]
    if all(_THOUSANDS.fullmatch(text) for text in column.values if "." in text):
        dotted = np.array(["." in text for text in column.values], bool)[column.codes]
        rows = 1 + np.flatnonzero(dotted[1:] & ~dotted[:-1] & (abs(numbers[:-1]) >= 100))
        falls = abs(numbers[rows]) < abs(numbers[rows - 1]) / 30
        if 2 * falls.sum() > len(rows):
            row = rows[falls.argmax()]
            text = column.values[column.codes[row]]
            fault = f"{table.names[role]} {text!r} is ambiguous: write thousands without a point."
            raise table.source.error(fault, table.lines[row])
    return numbers


def _milliseconds(table: Table, options: ReadOptions) -> Array:
    if "time" not in table.columns:
        raise table.source.error(
            f"no time_ms column. The columns are: {listed(table.header)}. "
            "Name the time with --time-column."
        )
    column, name = table.columns["time"], table.names["time"]
    if column_key(name) in map(column_key, _MILLISECONDS):
        return _measures(table, "time")
    if column_key(name) in map(column_key, _SECONDS):
        return table.numbers("time") * 1000
    first = next(filter(None, column.values), "")
    if any(mark in first[1:] for mark in ":-/") or not np.nanmin(table.numbers("time")) < 1e9:
        return table.times(options.date_order) * 1000
    # Pointers report every 1 to 500 ms, so the usual step gives the unit away.
    times = table.numbers("time")
    steps = np.abs(np.diff(times))
    step = float(np.median(steps[steps > 0])) if (steps > 0).any() else 1
    if 0.5 < step < 4:
        raise table.source.error(
            f"the column {name} could hold seconds or milliseconds. Name it time_s or time_ms."
        )
    unit, factor = ("seconds", 1000) if step <= 0.5 else ("milliseconds", 1)
    table.source.report.remark(f"The column {name} was read as {unit}.")
    return times * factor


def _read(source: Source, options: ReadOptions) -> Iterator[Batch]:
    traces = read_traces(source, options)
    beside = source.path and areas_path(source.path)
    areas = read_areas(beside) if beside and beside.is_file() else None
    observer = Sampling(areas=areas).observer([trace for _, trace in traces])
    which = f"in {beside.name}" if beside and areas else "where the cursor dwells in this file"
    source.report.remark(
        f"Cursor traces were sampled every {observer.dt_ms:g} ms, and read as visits to the "
        f"areas {which}."
    )
    for trial, trace in traces:
        yield visit_batch(observer, trace, trial.slide, trial.user, trial.name)


CURSOR = Format(
    "cursor",
    lambda source, options: is_trace_table(source, options, TRIAL_COLUMNS["action"]),
    _read,
    followable=False,
)
