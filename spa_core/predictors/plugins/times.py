"""What a plug-in's `predict_time` may return."""

import math
from numbers import Real
from typing import Any

from spa_core.predictors.timing.estimates import LONGEST, Duration, TimePrediction

TIME_FORMS = (
    "It must return the seconds to the next event, or a pair of those and the seconds to the last. "
    "Each is None, a number from 0 up, or (seconds, low, high) with seconds between the two."
)


def returned_times(answer: Any) -> TimePrediction | None:
    """The times that a `predict_time` returned, or None if that is none of the TIME_FORMS.

    >>> returned_times((60, 30, 90))
    TimePrediction(next=Duration(seconds=60.0, low=30.0, high=90.0), remaining=None)
    """
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2
    try:
        return TimePrediction(*map(_duration, answer if is_pair else (answer, None)))
    except (TypeError, ValueError, OverflowError):
        return None


def _duration(given: Any) -> Duration | None:
    if given is None:
        return None
    three: Any = (given,) * 3 if isinstance(given, Real) else given
    seconds, low, high = three
    if not 0 <= low <= seconds <= high < math.inf:
        raise ValueError
    return Duration(*(min(float(each), LONGEST) for each in (seconds, low, high)))
