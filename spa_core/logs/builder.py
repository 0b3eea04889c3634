"""Putting events in playing order, and making a `Log` of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spa_core.errors import InputError
from spa_core.logs.batch import Batch, Labels
from spa_core.logs.encoder import Encoded, Encoder
from spa_core.logs.log import Log
from spa_core.logs.options import ReadOptions
from spa_core.logs.report import Report
from spa_core.logs.source import Source
from spa_core.logs.times import TimeReader
from spa_core.logs.vocabulary import Vocabulary
from spa_core.progress import Progress, silent
from spa_core.text import counted

_COLUMNS = [each.name for each in fields(Encoded) if each.name != "day_first_shift"]


class LogBuilder:
    """Takes the batches of one or more files, then builds the log, once."""

    def __init__(self, encoder: Encoder, report: Report) -> None:
        self._encoder = encoder
        self._report = report
        self._parts: dict[str, list[NDArray[Any]]] = {name: [] for name in _COLUMNS}
        self._in_order = True

    def __len__(self) -> int:
        return sum(map(len, self._parts["action"]))

    def add(self, batches: Iterable[Batch], source: Source, clock: TimeReader) -> None:
        """Add one file."""
        doubtful = []
        for batch in batches:
            if not batch.action:
                continue
            encoded = self._encoder.encode(batch, source, clock)
            self._in_order &= batch.in_order
            for name, parts in self._parts.items():
                parts.append(getattr(encoded, name))
            if encoded.day_first_shift is not None:
                doubtful.append((encoded.time, encoded.day_first_shift))
        if clock.settle():
            for time, shift in doubtful:
                time += shift

    def build(self, name: str, format: str, progress: Progress = silent) -> Log:
        encoder, options = self._encoder, self._encoder.options
        if not len(self):
            reasons = [
                *self._report.notes(),
                *["--ignore matches them all."] * bool(encoder.ignored),
            ]
            raise InputError(" ".join([f"{name} holds no events.", *reasons]))
        columns = {column: _joined(self._parts.pop(column)) for column in _COLUMNS}
        timed = not np.isnan(columns["time"]).all()
        if options.session_gap and not timed:
            raise InputError(f"{name} has no times, which --session-gap needs. Leave it out.")

        progress("Ordering events", None)
        by_time = columns["time"] if timed and not self._in_order else None
        if (order := playing_order(columns["user"], columns["session"], by_time)) is not None:
            _take(columns, order)
        progress("Ordering events", None)
        user, session = columns["user"], columns["session"]
        columns["opens"] = _changes(user) | _changes(session)
        if options.session_gap:
            columns["opens"][1:] |= np.diff(_filled(columns["time"])) > options.session_gap
        if options.collapse_repeats:
            kept = columns["opens"] | _changes(columns["action"])
            self._report.remark(f"Collapsed {counted(int((~kept).sum()), 'repeated event')}.")
            _take(columns, kept)
        if options.ignore:
            self._report.remark(f"--ignore left out {counted(encoder.ignored, 'event')}.")

        total = len(columns["action"])
        user_starts = np.flatnonzero(_changes(columns["user"]))
        session_starts = np.flatnonzero(columns["opens"])
        action, actions = _renumbered(columns["action"], encoder.actions)
        state, states = _renumbered(columns["state"], encoder.states)
        progress("Ordering events", None)
        user_names, session_names = list(encoder.users), list(encoder.sessions)
        return Log(
            name=name,
            format=format,
            action=action,
            actions=actions,
            users=[user_names[code] for code in columns["user"][user_starts].tolist()],
            user_bounds=np.append(user_starts, total),
            sessions=_distinct_names(
                columns["user"][session_starts].tolist(),
                [session_names[code] for code in columns["session"][session_starts].tolist()],
            ),
            session_bounds=np.append(session_starts, total),
            state=state if any(states) else None,
            states=states if any(states) else (),
            time=np.ascontiguousarray(columns["time"]) if timed else None,
            text=np.ascontiguousarray(columns["text"]) if encoder.anything_cut else None,
            words=encoder.words,
            notes=self._report.notes(),
            commands=encoder.commands,
            columns=tuple(self._report.columns.items()),
            skipped=self._report.skipped,
        )


def log_from_columns(
    action: Sequence[str],
    *,
    user: Labels = "",
    session: Labels = "",
    state: Labels = "",
    time: ArrayLike | None = None,
    name: str = "log",
    format: str = "memory",
    options: ReadOptions | None = None,
) -> Log:
    """The log that a table with these columns would give. Times are seconds since the epoch."""
    seconds = None if time is None else np.array(time, np.float64)
    columns = [each for each in (user, session, state, seconds) if not isinstance(each, str | None)]
    if any(len(column) != len(action) for column in columns):
        raise InputError("Every column needs one value for each action.")
    source = Source(name, iter(()))
    builder = LogBuilder(Encoder(options or ReadOptions(), commands=False), source.report)
    batch = Batch(list(action), range(1, len(action) + 1), user, session, state, seconds)
    builder.add([batch], source, TimeReader(source, None))
    return builder.build(name, format)


def log_from_sessions(sessions: Sequence[Sequence[str]], name: str = "log") -> Log:
    """One user's log, from the actions of each session."""
    labels = [[str(number)] * len(each) for number, each in enumerate(filter(len, sessions), 1)]
    return log_from_columns(list(chain(*sessions)), session=list(chain(*labels)), name=name)


def playing_order(
    user: NDArray[np.int32], session: NDArray[np.int32], time: NDArray[np.float64] | None
) -> NDArray[np.intp] | None:
    """The permutation that groups and sorts events; None if they are in order already.

    Users keep their order of appearance, sessions follow their first events, and ties keep the
    file's order. An event with no time stays behind the one before it in its session.
    """
    runs = np.flatnonzero(_changes(user) | _changes(session))
    keys = user[runs].astype(np.int64) << 32 | session[runs]
    _, first_runs, run_session = np.unique(keys, return_index=True, return_inverse=True)
    appearance = np.argsort(first_runs)
    owners = user[runs[first_runs[appearance]]]
    order, starts = None, runs
    if len(first_runs) < len(runs):
        numbers = np.argsort(appearance).astype(np.int32)[run_session]
        numbers = np.repeat(numbers, np.diff(runs, append=len(user)))
        order = np.argsort(numbers, kind="stable")
        starts = np.flatnonzero(_changes(numbers[order]))
    lengths = np.diff(starts, append=len(user))

    first_times = np.zeros(len(starts))
    if time is not None:
        time = time if order is None else time[order]
        first_times = _filled(np.fmin.reduceat(time, starts))
        if np.isnan(time[starts]).any():
            time = time.copy()
            time[starts] = np.where(np.isnan(time[starts]), first_times, time[starts])
        time = _filled(time)
        backwards = time[1:] < time[:-1]
        backwards[starts[1:] - 1] = False
        if backwards.any():
            by_time = np.lexsort((time, np.repeat(np.arange(len(starts), dtype=np.int32), lengths)))
            order = by_time if order is None else order[by_time]

    ranking = np.lexsort((first_times, owners))
    if (np.diff(ranking) > 0).all():
        return order
    moves = starts[ranking] - (np.cumsum(lengths[ranking]) - lengths[ranking])
    by_session = np.repeat(moves, lengths[ranking])
    by_session += np.arange(len(user))
    return by_session if order is None else order[by_session]


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    parts = [part for part in parts if len(part)]
    if all(part.strides == (0,) and part[:1].tobytes() == parts[0][:1].tobytes() for part in parts):
        return np.broadcast_to(parts[0][0], sum(map(len, parts)))
    return np.concatenate(parts)


def _take(columns: dict[str, NDArray[Any]], rows: NDArray[Any]) -> None:
    count = int(rows.sum()) if rows.dtype == bool else len(rows)
    for name, column in columns.items():
        columns[name] = column[:count] if column.strides == (0,) else column[rows]


def _changes(column: NDArray[Any]) -> NDArray[np.bool_]:
    changes = np.ones(len(column), bool)
    np.not_equal(column[1:], column[:-1], out=changes[1:])
    return changes


def _filled(time: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each NaN replaced by the time before it, or at the start by the first time there is."""
    known = ~np.isnan(time)
    if known.all():
        return time
    return time.take(np.maximum.accumulate(np.where(known, np.arange(len(time)), known.argmax())))


def _renumbered(
    codes: NDArray[np.int32], vocabulary: Vocabulary
) -> tuple[NDArray[np.int32], list[str]]:
    """Codes in order of first appearance, and the names of only those that occur."""
    names = list(vocabulary)
    if codes.strides == (0,):
        return np.zeros(len(codes), np.int32), [names[codes[0]]]
    first = np.full(len(names), len(codes), np.int32)
    np.minimum.at(first, codes, np.arange(len(codes), dtype=np.int32))
    ranking = np.argsort(first, kind="stable")
    used = ranking[: np.count_nonzero(first < len(codes))]
    return np.argsort(ranking).astype(np.int32)[codes], [names[code] for code in used.tolist()]


def _distinct_names(owners: list[int], names: list[str]) -> list[str]:
    """Names that differ within each user: 1, 2, ... if nameless, and a, a.2, ... if split."""
    taken = set(zip(owners, names, strict=True))
    if len(taken) == len(names) and all(names):
        return names
    seen: Counter[tuple[int, str]] = Counter()
    distinct = []
    for key in zip(owners, names, strict=True):
        owner, name = key
        seen[key] += 1
        if seen[key] > 1 or not name:
            prefix = f"{name}." if name else ""
            while (owner, name := f"{prefix}{seen[key]}") in taken:
                seen[key] += 1
            taken.add((owner, name))
        distinct.append(name)
    return distinct
