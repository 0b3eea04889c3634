"""The order in which the events of all a log's users came, taken together."""

from dataclasses import replace

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.log import Log, owners


def events_by_arrival(log: Log) -> Array:
    """The indexes of a log's events in time order, or as the file has them if it has no times."""
    time = np.zeros(len(log)) if log.time is None else log.time
    as_one = replace(log, users=[""], user_bounds=log.user_bounds[[0, -1]], time=time)
    came = as_one.time_order()
    return np.arange(len(log)) if came is None else came


def whole_sessions_by_arrival(log: Log) -> Array:
    """The same indexes a session at a time, in the order in which the sessions began.

    >>> from spa_core import log_from_sessions
    >>> whole_sessions_by_arrival(log_from_sessions([["open", "save"], ["open"]])).tolist()
    [0, 1, 2]
    """
    came = events_by_arrival(log)
    session = owners(log.session_bounds)[came]
    first_turn = np.unique(session, return_index=True)[1]
    return came[np.argsort(first_turn[session], kind="stable")]
