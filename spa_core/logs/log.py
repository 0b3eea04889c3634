"""The one form every log takes, whatever file it came from, and the order of its events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spa_core.logs.cells import TypedCells
from spa_core.vocabulary import Vocabulary


class Column(NamedTuple):
    """A string for each event or row: number i has `values[codes[i]]`, which is "" for none."""

    codes: NDArray[np.int32]
    values: Sequence[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Column":
        """The column of these strings, with its values in order of first appearance."""
        if isinstance(texts, TypedCells):
            return cls(*texts.coded())
        if texts and texts[0] == texts[-1] and texts.count(texts[0]) == len(texts):
            return cls(np.zeros(len(texts), np.int32), [texts[0]])
        distinct = Vocabulary[str]()
        return cls(distinct.encode(texts), distinct.names)


@dataclass(frozen=True, eq=False)
class Log:
    """Events, user after user, and each user's sessions one after another.

    Per-event arrays have singular names, and hold indexes into the plural-named vocabularies.
    No user or session is empty, and every action in `actions` occurs.

    >>> from spa_core import log_from_sessions
    >>> log = log_from_sessions([["open", "save"], ["open"]])
    >>> log.actions, log.action.tolist(), log.session_bounds.tolist()
    (['open', 'save'], [0, 1, 0], [0, 2, 3])
    """

    name: str
    format: str
    action: NDArray[np.int32]
    actions: Sequence[str]
    users: Sequence[str]
    user_bounds: NDArray[np.int64]
    """User u's events are `user_bounds[u]:user_bounds[u + 1]`."""
    sessions: Sequence[str]
    session_bounds: NDArray[np.int64]
    """Session s's events are `session_bounds[s]:session_bounds[s + 1]`."""
    state: NDArray[np.int32] | None = None
    states: Sequence[str] = ()
    """The empty string is "no state"."""
    time: NDArray[np.float64] | None = None
    """Seconds since the epoch; NaN where an event has none."""
    text: NDArray[np.int32] | None = None
    """`text_id` of each action before `words` cut it; None when nothing was cut."""
    words: int | None = None
    """How many words of each action were kept; None for all."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the file was understood."""
    commands: bool = False
    """Whether the actions are shell commands, which `clean_action` cuts by rules of their own."""
    columns: tuple[tuple[str, str], ...] = ()
    """For a table, (role, column name) of each column that was used."""
    skipped: int = 0
    """How many rows could not be used; `notes` says why and where."""

    context: Mapping[str, Column] = field(default_factory=dict)
    """Attributes that are known only after their event, by name."""
    row: NDArray[np.int32] | None = None
    """Where each event stood in the file, which orders equal times; None if in this order."""
    in_file_order: bool = False
    """Whether the file's order is the true one whatever the times say, as in a recording."""
    fold: Column | None = None
    """The cross-validation fold of each event, if the table has a column for it."""

    path: Path | None = None
    """The file or folder that was read; None for standard input and for events in memory."""
    tables: tuple[str, ...] = ()
    """The sheets, database tables or archived files among which `ReadOptions.table` chooses."""
    is_partial: bool = False
    """Whether `ReadOptions.start_only` left the rest of the input unread."""
    empty_roles: tuple[str, ...] = ()
    """For a table, which of user, session and time have no column."""
    lookalikes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a table, the unused columns that look as if they could fill a role, best first."""

    def __len__(self) -> int:
        return len(self.action)

    def time_order(self) -> NDArray[np.intp] | None:
        """The order in which each user's events really came; None if it is this one, or unknown."""
        if self.time is None and self.format != "recording":  # whose order is known without times
            return None
        time = np.zeros(len(self))
        if self.time is not None and not self.in_file_order:
            time = _session_times(self.time, self.session_bounds[:-1])
        row = np.arange(len(self)) if self.row is None else self.row
        first = np.setdiff1d(self.session_bounds, self.user_bounds, assume_unique=True)
        gap = time[first] - time[first - 1]
        if not ((gap < 0) | ((gap == 0) & (row[first] < row[first - 1]))).any():
            return None
        user, session = owners(self.user_bounds), owners(self.session_bounds)
        came = np.lexsort((row, time, user))
        order = np.empty_like(came)  # whatever its times, a session keeps its own order
        order[np.argsort(session[came], kind="stable")] = np.arange(len(self))
        return order


def playing_order(
    user: NDArray[np.int32], session: NDArray[np.int32], time: NDArray[np.float64] | None
) -> NDArray[np.intp] | None:
    """The permutation that groups and sorts events; None if they are in order already.

    Users keep their order of appearance, sessions follow their first events, and ties keep the
    file's order. An event with no time stays behind the one before it in its session.
    """
    runs = np.flatnonzero(changes(user) | changes(session))
    first_run = _first_runs(user[runs], session[runs])
    opens = first_run == np.arange(len(runs), dtype=np.int32)
    users = user[runs[opens]]
    order, starts = None, runs
    if len(users) < len(runs):
        # Sorting numbers that end in their own positions is far quicker than a stable argsort.
        order = np.repeat(first_run.astype(np.intp) << 32, np.diff(runs, append=len(user)))
        order |= np.arange(len(user), dtype=np.int32)
        order.sort()
        starts = np.searchsorted(order, np.flatnonzero(opens) << 32)
        order &= (1 << 32) - 1
    lengths = np.diff(starts, append=len(user))

    first_times = np.zeros(len(starts))
    if time is not None:
        time = time if order is None else time[order]
        first_times = filled(np.fmin.reduceat(time, starts))
        time = _session_times(time, starts)
        backwards = time[1:] < time[:-1]
        backwards[starts[1:] - 1] = False
        if backwards.any():
            by_time = np.lexsort((time, np.repeat(np.arange(len(starts), dtype=np.int32), lengths)))
            order = by_time if order is None else order[by_time]

    ranking = np.lexsort((first_times, users))
    if (np.diff(ranking) > 0).all():
        return order
    moves = starts[ranking] - (np.cumsum(lengths[ranking]) - lengths[ranking])
    by_session = np.repeat(moves, lengths[ranking])
    by_session += np.arange(len(user))
    return by_session if order is None else order[by_session]


def _first_runs(user: NDArray[np.int32], session: NDArray[np.int32]) -> NDArray[np.int32]:
    """For each run of events, the number of the first run with the same user and session."""
    for label in (session, user):  # one of them mostly settles the other, which saves a sort
        firsts = np.full(label.max(initial=0) + 1, len(label), np.int32)
        np.minimum.at(firsts, label, np.arange(len(label), dtype=np.int32))
        first = firsts[label]
        if (user[first] == user).all() and (session[first] == session).all():
            return first
    keys = user.astype(np.int64) << 32 | session
    _, places, numbers = np.unique(keys, return_index=True, return_inverse=True)
    return places.astype(np.int32)[numbers]


def _session_times(time: NDArray[np.float64], starts: NDArray[Any]) -> NDArray[np.float64]:
    """`filled`, except that a session that begins with no time begins at its earliest one."""
    if np.isnan(time[starts]).any():
        earliest = filled(np.fmin.reduceat(time, starts))
        time = time.copy()
        time[starts] = np.where(np.isnan(time[starts]), earliest, time[starts])
    return filled(time)


def owners(bounds: NDArray[np.int64]) -> NDArray[np.int32]:
    """For each event, the number of the user or session within whose `bounds` it lies."""
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))


def changes(column: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each value differs from the one before it; the first does."""
    differs = np.ones(len(column), bool)
    np.not_equal(column[1:], column[:-1], out=differs[1:])
    return differs


def filled(time: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each NaN replaced by the time before it, or at the start by the first time there is."""
    known = ~np.isnan(time)
    if known.all():
        return time
    return time.take(np.maximum.accumulate(np.where(known, np.arange(len(time)), known.argmax())))
