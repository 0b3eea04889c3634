"""A part of a race as a log, for what is worked out from the events alone."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.stream import Stream
from spa_core.logs.log import Log, changes, owners
from spa_core.predictors.event import session_starts
from spa_core.vocabulary import Vocabulary


class LogInView(NamedTuple):
    """Some of a stream's events as a log, and where each of them is in the stream."""

    log: Log
    positions: Array
    """It is -1 for an event that is only learned, and never played."""

    def played(self, indexes: Array) -> Array:
        """The positions, rising, of those of these events that are played."""
        return np.sort(self.positions[indexes][self.positions[indexes] >= 0])


def log_in_view(stream: Stream, start: int, stop: int, whole: Log | None) -> LogInView:
    """The events `start:stop`. If they are all the stream's, that is the `whole` log it is of."""
    if start == stop:
        raise InputError("There are no events so far.")
    if whole is None:
        return _from_stream(stream, start, stop)
    played = np.setdiff1d(np.arange(start, stop), stream.ends, assume_unique=True)
    positions = np.full(len(whole), -1)
    positions[stream.in_log(played)] = played
    # Where a session's first event is given, its second stands in for it.
    firsts = whole.session_bounds[:-1][np.diff(whole.session_bounds) > 1]
    given = firsts[positions[firsts] < 0]
    positions[given] = positions[given + 1]
    if stop - start == len(stream):
        return LogInView(whole, positions)
    kept = np.flatnonzero(positions >= 0)
    user, session = owners(whole.user_bounds)[kept], owners(whole.session_bounds)[kept]
    time = None if whole.time is None else whole.time[kept]
    log = _log_of(whole.action[kept], list(whole.actions), user, session, time)
    return LogInView(log, positions[kept])


def _from_stream(stream: Stream, start: int, stop: int) -> LogInView:
    events, user = stream.events[start:stop].copy(), owners(stream.user_bounds)[start:stop]
    events["opens"] |= changes(user)
    names, action = Vocabulary[str](), events["action"]
    firsts = np.flatnonzero(changes(user))
    for first, own in zip(firsts.tolist(), np.split(action, firsts[1:]), strict=True):
        own[:] = names.encode(stream.names(int(user[first])).actions.names)[own]
    session = session_starts(events)
    order = np.argsort(session, kind="stable")
    log = _log_of(action[order], names.names, user[order], session[order], None)
    return LogInView(log, start + order)


def _log_of(
    action: Array, actions: list[str], user: Array, session: Array, time: Array | None
) -> Log:
    """A log whose users and sessions have no names."""
    present, action = np.unique(action, return_inverse=True)
    users, sessions = (
        np.append(np.flatnonzero(changes(each)), len(action)) for each in (user, session)
    )
    return Log(
        name="",
        format="",
        action=action.astype(np.int32),
        actions=[actions[number] for number in present.tolist()],
        users=[""] * (len(users) - 1),
        user_bounds=users,
        sessions=[""] * (len(sessions) - 1),
        session_bounds=sessions,
        time=time,
    )
