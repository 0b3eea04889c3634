"""Tables of trials: which rows belong together, and which task they were for."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.formats.table import COLUMN_NAMES
from spa_core.logs.options import ReadOptions, several
from spa_core.logs.order import changes
from spa_core.logs.source import Source
from spa_core.logs.tables.columns import Table
from spa_core.logs.tables.delimited import find_layout
from spa_core.logs.tables.json_rows import is_json, is_json_lines
from spa_core.logs.tables.rows import listed
from spa_core.logs.times import TimeReader
from spa_core.text import counted

_USUAL: Mapping[str, Sequence[str]] = {
    "action": COLUMN_NAMES["action"],
    "user": [*COLUMN_NAMES["user"], "subject"],
    "session": COLUMN_NAMES["session"],
    "trial": ["trial", "trial id"],
    "time": COLUMN_NAMES["time"],
    "task": ["task", "task name", "task id", "label"],
}


@dataclass(frozen=True, eq=False)
class TrialRows:
    name: str
    user: str
    task: str
    """The commonest label; empty if there is none."""
    labels: list[str] | None
    """One for each row, if they differ."""
    rows: Array
    """In order of time."""


def wanted_columns(
    options: ReadOptions,
    task_column: str | None = None,
    usual: Mapping[str, Sequence[str]] = _USUAL,
) -> dict[str, Sequence[str]]:
    """For each role, the name that the user gave, or else the usual ones."""
    asked = _asked(options, task_column)
    taken = {name.lower() for name in asked.values()}
    wanted = {role: [n for n in names if n.lower() not in taken] for role, names in usual.items()}
    return wanted | {role: [] if name == "none" else [name] for role, name in asked.items()}


def head_names(source: Source, wanted: Mapping[str, Sequence[str]]) -> Sequence[str]:
    """The names at the start of a table, without reading on; none if it has no wanted column."""
    if is_json_lines(source) or is_json(source):
        texts = source.head[:4096].split('"')
        keys = zip(texts[1::2], texts[2::2], strict=False)
        return list(dict.fromkeys(key for key, after in keys if after.lstrip().startswith(":")))
    layout = find_layout(source, list(chain(*wanted.values())))
    return layout.header if layout and layout.known else ()


def seconds(table: Table, options: ReadOptions) -> Array:
    """The time column, in any spelling that a log's may have."""
    column = table.require("time")
    first_lines = np.zeros(len(column.values), np.int64)
    first_lines[column.codes[::-1]] = table.lines[::-1]
    reader = TimeReader(table.source, options.date_order)
    times, day_first_shift = reader.read(column.values, first_lines.tolist())
    if reader.settle() and day_first_shift is not None:
        times = times + day_first_shift
    return times[column.codes]


def split_trials(
    table: Table, options: ReadOptions, task_column: str | None, time: Array, usable: Array
) -> list[TrialRows]:
    """The trials among the `usable` rows, in order of appearance."""
    for role, name in _asked(options, task_column).items():
        if name != "none" and role not in table.columns:
            raise table.source.error(
                f"--{role}-column: no column is named {name!r}. "
                f"The columns are: {listed(table.header)}."
            )
    table, rows = _one_spelling_per_task(table), np.flatnonzero(usable)
    user, session, trial, task = (
        table.columns[role].codes if role in table.columns else np.zeros(len(usable), np.int32)
        for role in ("user", "session", "trial", "task")
    )
    named = [table.columns[role] for role in ("session", "trial") if role in table.columns]
    if named:
        groups = _grouped(rows, [user, session, trial])
    else:
        starts = changes(user[rows]) | changes(task[rows])
        starts[1:] |= np.diff(time[rows]) < 0
        groups = np.split(rows, np.flatnonzero(starts)[1:])
        table.source.report.remark(
            "With no session column, a trial ends where the user or task changes or time runs "
            f"backward: {counted(len(groups), 'trial')}."
        )

    def text(role: str, row: int) -> str:
        column = table.columns.get(role)
        return column.values[column.codes[row]] if column else ""

    trials: list[TrialRows] = []
    for group in groups:
        parts = _in_time(group, time, task)
        for part in parts:
            words = [column.values[column.codes[part[0]]] for column in named]
            words += [text("task", part[0])] * (len(parts) > 1)
            name = " ".join(filter(None, words)) or str(len(trials) + 1)
            trials.append(TrialRows(name, text("user", part[0]), *_labelled(table, part), part))
    if changing := sum(each.labels is not None for each in trials):
        table.source.report.remark(
            f"The task changes along the way in {counted(changing, 'trial')}; "
            "a trial counts as its commonest task."
        )
    return trials


def commonest(labels: Sequence[str]) -> tuple[str, list[str] | None]:
    """A trial's task, and its labels if they change along the way."""
    counts = Counter(labels)
    return counts.most_common(1)[0][0], list(labels) if len(counts) > 1 else None


def _asked(options: ReadOptions, task_column: str | None) -> dict[str, str]:
    given = {
        "action": next(iter(several(options.action_column)), None),
        "user": options.user_column,
        "session": options.session_column,
        "time": options.time_column,
        "task": task_column,
    }
    return {role: name for role, name in given.items() if name}


def _one_spelling_per_task(table: Table) -> Table:
    """Task names are typed by hand, so "Search." and "search" are one: the commoner spelling."""
    if (column := table.columns.get("task")) is None:
        return table
    usual: dict[str, int] = {}
    merged = np.arange(len(column.values), dtype=np.int32)
    uses = np.bincount(column.codes, minlength=len(merged))
    for code in np.argsort(-uses, kind="stable").tolist():
        name = column.values[code]
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        merged[code] = usual.setdefault(key or name, code)
        if merged[code] != code:
            kept = column.values[merged[code]]
            table.source.report.remark(f"The task {name!r} was read as {kept!r}.")
    task = replace(column, codes=merged[column.codes])
    return replace(table, columns={**table.columns, "task": task})


def _grouped(rows: Array, keys: list[Array]) -> list[Array]:
    ordered = rows[np.lexsort([key[rows] for key in keys])]
    starts = np.flatnonzero(np.any([changes(key[ordered]) for key in keys], axis=0))
    return sorted(np.split(ordered, starts[1:]), key=lambda group: int(group[0]))


def _in_time(rows: Array, time: Array, task: Array) -> list[Array]:
    """One session's rows in order; or each task's, if the clock starts again for every task."""
    ordered = rows[np.argsort(time[rows], kind="stable")]
    if changes(task[ordered]).sum() <= changes(task[rows]).sum():
        return [ordered]
    return _grouped(ordered, [task])


def _labelled(table: Table, rows: Array) -> tuple[str, list[str] | None]:
    """A row with no task has that of the row before it."""
    if (column := table.columns.get("task")) is None:
        return "", None
    codes = column.codes[rows]
    if (codes == codes[0]).all():
        return column.values[codes[0]], None
    texts = [column.values[code] for code in codes.tolist()]
    last = next(filter(None, texts))
    return commonest([last := text or last for text in texts])
