"""Answers about time. For many events at once they are an array of *estimates*.

Such an array goes by event, then by NEXT and REMAINING, and then by LOW, MIDDLE and HIGH. It holds
seconds, and NaN where a model cannot tell.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array

NEXT, REMAINING = range(2)
LOW, MIDDLE, HIGH = range(3)
LEVELS = np.array([0.1, 0.5, 0.9])
"""The share of the true times that should be under LOW, MIDDLE and HIGH."""
LONGEST = 1e12
"""In seconds. A longer duration counts as this long."""


class Duration(NamedTuple):
    """An expected duration in seconds, with an interval that should hold the true one 80% of times.

    `seconds` is a median: the true duration is as often longer as shorter. `TimePrediction` has
    an example.
    """

    seconds: float
    low: float
    high: float


class TimePrediction(NamedTuple):
    """How long after a session's latest event its next one will come, and its last.

    Each is None if the predictor cannot tell. Only one that was trained by `fit` has seen sessions
    end, so only that one tells the `remaining` time, which holds if the session goes on.

    >>> from spa_core import Median
    >>> predictor = Median()
    >>> for action, time in [("brew", 0), ("pour", 240), ("brew", 3600)]:
    ...     predictor.learn(action, time=time)
    >>> predictor.predict_time()
    TimePrediction(next=Duration(seconds=240.0, low=240.0, high=240.0), remaining=None)
    """

    next: Duration | None
    remaining: Duration | None

    @classmethod
    def of(cls, estimate: Array) -> "TimePrediction":
        """From one event's estimates."""
        both = (
            None if math.isnan(middle) else Duration(middle, low, high)
            for low, middle, high in estimate.tolist()
        )
        return cls(*both)

    def as_estimate(self) -> Array:
        """The reverse of `of`."""
        both = (each or Duration(math.nan, math.nan, math.nan) for each in self)
        return np.array([(each.low, each.seconds, each.high) for each in both])


def no_estimates(events: int) -> Array:
    """Estimates that tell nothing."""
    return np.full((events, 2, len(LEVELS)), np.nan)


def between(earlier: Array, later: Array) -> Array:
    """The seconds between pairs of times: NaN if either is unknown, and 0 if a clock went back."""
    with np.errstate(over="ignore"):
        seconds: Array = np.clip(later - earlier, 0, LONGEST)
    return seconds


def durations_in(events: Array, end: int, began: Array | float = np.nan) -> Array:
    """For each event of whole sessions, and by NEXT and REMAINING: the times that came true.

    Both count from the event before it. `end` is the number of END, if the sessions have one. A
    session's first event counts from when it `began`, if that is known.
    """
    time, opens = events["time"], events["opens"]
    since = np.where(opens, began, np.roll(time, 1))
    lasts = np.append(np.flatnonzero(opens[1:]), len(events) - 1)
    last = events[lasts[lasts.searchsorted(np.arange(len(events)))]]
    goes_on = (last["action"] == end) & (events["action"] != end)
    return between(since[:, None], np.stack([time, np.where(goes_on, last["time"], np.nan)], 1))
