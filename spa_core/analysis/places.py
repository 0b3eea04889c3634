"""Where each event of a stream stands: in which fold, and how far into its session."""

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.protocols.folds import fold_column
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.stream import Stream
from spa_core.logs.log import Column, Log, owners


def prefix_lengths(log: Log, stream: Stream) -> Array:
    """For each event, how many events its session has had before it."""
    in_log = stream.in_log(np.arange(len(stream)))
    lengths: Array = in_log - log.session_bounds[owners(log.session_bounds)[in_log]]
    lengths[stream.ends] += 1  # an end stands with its session's last event
    return lengths


def folds_of(log: Log, stream: Stream, scoring: Scoring) -> Column | None:
    """Each event's fold, with the folds' names in order. None unless several are scored.

    A fold has its name from the log's column, or else a number from 1.
    """
    fold = stream.event_folds()
    if fold is None or not fold.any():
        return None
    numbers, firsts, codes = np.unique(fold, return_index=True, return_inverse=True)
    names = [str(number + 1) for number in numbers.tolist()]
    if scoring.fold_column:
        _, column = fold_column(log, scoring.fold_column)
        names = [column.values[code] for code in column.codes[stream.in_log(firsts)].tolist()]
    in_order = sorted(names, key=lambda name: (len(name), name))  # so that 10 follows 9
    return Column(np.array([in_order.index(name) for name in names], np.int32)[codes], in_order)
