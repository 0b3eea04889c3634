"""Reversing the files that list their events newest first, as many programs' exports do."""

from collections.abc import Sequence
from itertools import groupby, pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from spa_core.logs.log import changes

_FALLS_PER_RISE = 4
"""A few times may rise even so, as when the clocks go back or two exports are joined."""


def oldest_first(
    user: NDArray[np.int32],
    session: NDArray[np.int32],
    time: NDArray[np.float64],
    file_starts: Sequence[int],
) -> NDArray[np.intp] | None:
    """The order of the rows with each newest-first file turned round; None if there is none.

    Sorting alone would leave the events that share a time, or have none, backwards.
    """
    order = None
    files = starmap(slice, pairwise(dict.fromkeys([*file_starts, len(time)])))
    for turned, run in groupby(files, lambda at: _is_newest_first(user[at], session[at], time[at])):
        if turned:  # files in a row may be the pages of one export, so they are turned as one
            pages = list(run)
            rows = slice(pages[0].start, pages[-1].stop)
            order = np.arange(len(time)) if order is None else order
            order[rows] = order[rows][::-1]
    return order


def _is_newest_first(
    user: NDArray[np.int32], session: NDArray[np.int32], time: NDArray[np.float64]
) -> bool:
    """Whether the times fall, along the file and within its sessions.

    The file alone does not show it: it may list the newest session first, but each from its start.
    Nor does a single fall, which may be one row out of place.
    """
    if (missing := np.isnan(time)).any():
        user, session, time = user[~missing], session[~missing], time[~missing]
    falls, rises = (time[1:] < time[:-1]).sum(), (time[1:] > time[:-1]).sum()
    if falls < max(rises, 2):
        return False
    order = np.lexsort((session, user))
    inside = ~(changes(user[order]) | changes(session[order]))
    steps = np.diff(time[order])[inside[1:]]
    return bool((steps < 0).sum() > max(_FALLS_PER_RISE * (steps > 0).sum(), 1))
