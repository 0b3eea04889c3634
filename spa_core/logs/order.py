"""The order in which events are played."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def playing_order(
    user: NDArray[np.int32], session: NDArray[np.int32], time: NDArray[np.float64] | None
) -> NDArray[np.intp] | None:
    """The permutation that groups and sorts events; None if they are in order already.

    Users keep their order of appearance, sessions follow their first events, and ties keep the
    file's order. An event with no time stays behind the one before it in its session.
    """
    runs = np.flatnonzero(changes(user) | changes(session))
    keys = user[runs].astype(np.int64) << 32 | session[runs]
    _, first_runs, run_session = np.unique(keys, return_index=True, return_inverse=True)
    appearance = np.argsort(first_runs)
    owners = user[runs[first_runs[appearance]]]
    order, starts = None, runs
    if len(first_runs) < len(runs):
        numbers = np.argsort(appearance).astype(np.int32)[run_session]
        numbers = np.repeat(numbers, np.diff(runs, append=len(user)))
        order = np.argsort(numbers, kind="stable")
        starts = np.flatnonzero(changes(numbers[order]))
    lengths = np.diff(starts, append=len(user))

    first_times = np.zeros(len(starts))
    if time is not None:
        time = time if order is None else time[order]
        first_times = filled(np.fmin.reduceat(time, starts))
        if np.isnan(time[starts]).any():
            time = time.copy()
            time[starts] = np.where(np.isnan(time[starts]), first_times, time[starts])
        time = filled(time)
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
