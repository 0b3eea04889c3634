"""What a plug-in's methods may return, and how each answer is read."""

import math
from collections.abc import Iterable, Mapping, Set
from itertools import islice
from numbers import Real
from typing import Any

from spa_core.predictors.event import END
from spa_core.predictors.suffixes.sampling import WITHOUT_END
from spa_core.predictors.timing.estimates import LONGEST, Duration, TimePrediction

_FORMS = "a dict of scores, (action, score) pairs or a ranked list of actions"
_MOST_RETURNED = 10_000  # actions of a suffix, in case a generator never stops


class BadAnswer(Exception):
    """An answer in none of the allowed forms. The message completes "The method returned …"."""


def probabilities_in(answer: Any) -> dict[str, float]:
    """From `predict`: the positive probabilities, by action.

    Scores that add up to 1 or less are probabilities already.

    >>> probabilities_in({"save": 3, "open": 1, "quit": 0})
    {'save': 0.75, 'open': 0.25}
    """
    scores = _scores(answer)
    try:
        positive = {action: float(score) for action, score in scores.items() if score != 0}
    except (TypeError, ValueError):
        raise BadAnswer(f"a score that is not a number. It must return {_FORMS}.") from None
    total = sum(positive.values())
    if not math.isfinite(total) or min(positive.values(), default=0) < 0:
        raise BadAnswer("a negative, infinite or NaN score. Pass logarithms through exp first.")
    for action in positive:
        if not isinstance(action, str):
            raise BadAnswer(f"the action {action!r:.40}, which is not a string.")
    return positive if total <= 1 else {action: each / total for action, each in positive.items()}


def _scores(answer: Any) -> Any:
    if answer is None:
        return {}
    if isinstance(answer, str):
        return {answer: 1}
    if hasattr(answer, "items"):
        return answer
    if not isinstance(answer, Iterable):
        raise BadAnswer(f"{answer!r:.40}. It must return {_FORMS}.")
    items = list(answer)
    if all(isinstance(item, str) for item in items):
        tied = isinstance(answer, Set)
        return {each: 1 if tied else 1 / rank for rank, each in enumerate(dict.fromkeys(items), 1)}
    if len(items) == 2 and isinstance(items[1], Real):  # one pair
        items = [items]
    try:
        return dict(reversed(items))  # an action's first score counts
    except (TypeError, ValueError):
        raise BadAnswer(f"a list holding {items[0]!r:.40}. It must return {_FORMS}.") from None


def line_in(answer: Any, typed: str) -> str | None:
    """From `complete`: the whole line that it suggests after `typed`, if any."""
    if answer is None or (isinstance(answer, str) and answer in ("", typed)):
        return None
    if isinstance(answer, str) and answer.startswith(typed):
        return answer
    # What it returned is left out, since a command line can hold a secret.
    what = f"a {type(answer).__name__}, not a line that would"
    if isinstance(answer, str):
        what = "a line that does not"
    raise BadAnswer(f"{what} begin with what was typed. It must return the whole line, or None.")


def suffix_in(answer: Any, has_ends: bool) -> list[str]:
    """From `predict_suffix`: the actions before END, or the first few if sessions have no end."""
    if answer is None:
        return []
    if isinstance(answer, Iterable) and not isinstance(answer, str | Set | Mapping):
        actions = list(islice(answer, _MOST_RETURNED if has_ends else WITHOUT_END))
        if all(isinstance(each, str) for each in actions):
            if has_ends and END in actions:
                actions = actions[: actions.index(END)]
            return list(map(str, actions))
    raise BadAnswer(f"a {type(answer).__name__} that is no list of actions, which are strings.")


def times_in(answer: Any) -> TimePrediction:
    """From `predict_time`: the time to the next event, and to the last.

    >>> times_in((60, 30, 90))
    TimePrediction(next=Duration(seconds=60.0, low=30.0, high=90.0), remaining=None)
    """
    is_pair = isinstance(answer, tuple | list) and len(answer) == 2
    try:
        return TimePrediction(*map(_duration, answer if is_pair else (answer, None)))
    except (TypeError, ValueError, OverflowError):
        raise BadAnswer(
            f"{answer!r:.60}. It must return the seconds to the next event, or a pair of those and "
            "the seconds to the last. Each is None, a number from 0 up, or (seconds, low, high) "
            "with seconds between the two."
        ) from None


def _duration(given: Any) -> Duration | None:
    if given is None:
        return None
    three: Any = (given,) * 3 if isinstance(given, Real) else given
    seconds, low, high = three
    if not 0 <= low <= seconds <= high < math.inf:
        raise ValueError
    return Duration(*(min(float(each), LONGEST) for each in (seconds, low, high)))
