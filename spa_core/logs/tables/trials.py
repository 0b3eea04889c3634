"""Tables of trials: which rows belong together, and which task they were for."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.log import changes
from spa_core.logs.tables import Table
from spa_core.text import counted


@dataclass(frozen=True, eq=False)
class TrialRows:
    """The rows of a table that make up one trial."""

    name: str
    user: str
    slide: str
    task: str
    """The commonest label; empty if there is none."""
    labels: list[str] | None
    """One for each row, if they differ."""
    rows: Array
    """In order of time."""


def split_trials(table: Table, time: Array, usable: Array) -> list[TrialRows]:
    """The trials among the `usable` rows, in order of appearance."""
    table, rows = _one_spelling_per_task(table), np.flatnonzero(usable)
    user, session, trial, task = (
        table.columns[role].codes if role in table.columns else np.zeros(len(usable), np.int32)
        for role in ("user", "session", "trial", "task")
    )
    if "session" in table.columns or "trial" in table.columns:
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
            words = [text("session", part[0]), text("trial", part[0])]
            if len(parts) > 1:
                words.append(text("task", part[0]))
            name = " ".join(filter(None, words)) or str(len(trials) + 1)
            who, slide = text("user", part[0]), text("slide", part[0])
            trials.append(TrialRows(name, who, slide, *_labelled(table, part), part))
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
    task = column._replace(codes=merged[column.codes])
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
