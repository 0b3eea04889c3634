"""Trials as they are read, and the steps that recognisers see of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spa_core.compiler import Array
from spa_core.cursor.sampling import Observer, Sampling
from spa_core.cursor.trace import CursorTrace
from spa_core.errors import InputError


@dataclass(frozen=True, eq=False)
class Trial:
    """One attempt at one task: either a cursor `trace`, or `columns` of symbols.

    >>> Trial("1", task="write", columns=(["open", "type"],)).steps(None).symbols
    ['open', 'type']
    """

    name: str
    task: str = ""
    """Empty when it is not known."""
    trace: CursorTrace | None = None
    columns: tuple[Sequence[str], ...] = ()
    """The first holds the symbols. Only the CRF's templates can read the others."""
    user: str = ""
    labels: Sequence[str] | None = None
    """A label for each position or symbol, if it changes along the way."""
    slide: str = ""
    """Which screen was shown, where each has areas of its own."""

    def steps(self, observer: Observer | None) -> "Steps":
        """The trial as symbols. A trace needs an `observer` to sample it and name its areas."""
        if not (self.trace and observer):
            return Steps(self.columns)
        x, y = self.trace.positions(observer.dt_ms)
        symbols = observer.trace_symbols(self.trace, self.slide)
        return Steps((symbols,), Cursor(self.trace, observer.dt_ms, x, y))

    def example(self, observer: Observer | None) -> "Example":
        """The trial as symbols with a label for each, ready for training."""
        steps, labels = self.steps(observer), self.labels
        if labels and self.trace and observer:
            labels = [labels[row] for row in self.trace.sampled(observer.dt_ms).tolist()]
        return Example(steps, self.task, labels or [self.task] * len(steps))

    def as_visits(self, observer: Observer) -> "Trial":
        """This trace as a trial with one symbol for each visit to an area."""
        assert self.trace
        areas, time_ms = observer.visits(self.trace, self.slide)
        labels = self.labels and [self.labels[row] for row in self.trace.indexes(time_ms).tolist()]
        return replace(self, trace=None, columns=(areas,), labels=labels)


@dataclass(frozen=True, eq=False)
class TaskData:
    """The trials of one file, all traces or all symbols.

    >>> trials = [Trial("1", "write", columns=(["type"],)), Trial("2", columns=(["scroll"],))]
    >>> TaskData("mine", trials).tasks
    ['write']
    """

    name: str
    trials: Sequence[Trial]
    format: str = "memory"
    notes: tuple[str, ...] = ()
    columns: tuple[tuple[str, str], ...] = ()
    """For a table, (role, column name) of each column that was used."""

    @property
    def has_traces(self) -> bool:
        """Whether the trials are cursor traces, rather than symbols."""
        return self.trials[0].trace is not None

    @property
    def tasks(self) -> list[str]:
        """The tasks that the trials name, in alphabetical order."""
        return sorted({trial.task for trial in self.trials} - {""})

    def labelled(self) -> "TaskData":
        """The trials that name their task. Raises InputError unless there are two tasks or more."""
        trials = [trial for trial in self.trials if trial.task]
        if not trials:
            raise InputError(
                f"{self.name}: no trial names its task. Add a task column, or name it with "
                "--task-column."
            )
        if len({label for trial in trials for label in trial.labels or [trial.task]}) < 2:
            raise InputError(
                f"{self.name}: every trial has the task {trials[0].task!r}. "
                "Telling tasks apart takes at least two."
            )
        notes = self.notes
        if unlabelled := len(self.trials) - len(trials):
            notes += (f"Trials with no task were left out: {unlabelled:,}.",)
        return replace(self, trials=trials, notes=notes)


@dataclass(frozen=True, eq=False)
class Cursor:
    """The trace that some steps were sampled from, and the position of each sample."""

    trace: CursorTrace
    dt_ms: float
    x: Array
    y: Array


@dataclass(frozen=True, eq=False)
class Steps:
    """A trial, or a stretch of one, as a sequence of symbols."""

    columns: tuple[Sequence[str], ...]
    cursor: Cursor | None = None

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def symbols(self) -> Sequence[str]:
        """Each step's action, or the area that the cursor was in."""
        return self.columns[0]

    def part(self, start: int, stop: int) -> "Steps":
        """The steps `start:stop` of a whole trial, with nothing that happened after them."""
        columns = tuple(column[start:stop] for column in self.columns)
        if (cursor := self.cursor) is None:
            return Steps(columns)
        began, dt_ms = cursor.trace.time_ms[0], cursor.dt_ms
        after_ms = began + (start - 1) * dt_ms
        until_ms = began + (stop - 1) * dt_ms if stop < len(self) else math.inf
        trace = cursor.trace.between(after_ms, until_ms)
        return Steps(columns, Cursor(trace, dt_ms, cursor.x[start:stop], cursor.y[start:stop]))


@dataclass(frozen=True, eq=False)
class Example:
    """A trial's steps with their labels, for training."""

    steps: Steps
    task: str
    labels: Sequence[str]
    """One for each step."""


def observer_for(trials: Sequence[Trial], sampling: Sampling | None) -> Observer | None:
    """The Δt and areas that `sampling` gives for these trials. None if they are symbols."""
    traces = [trial.trace for trial in trials if trial.trace]
    return (sampling or Sampling()).observer(traces) if traces else None
