"""Searching a stream: for the next miss, disagreement or action, and for a session's events.

A `next_` search starts at `position` and ends just short of `stop`, and gives None if it finds
nothing. It goes backwards if `stop` is the smaller, so a `stop` of -1 reaches the first event. A
`Scored`'s own range is ignored, but its trace must be filled as far as the search goes.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.stream import Stream
from spa_core.predictors.event import NOTHING


def next_miss(scored: Scored, position: int, stop: int) -> int | None:
    """The position of an event that it answered wrongly, or not at all.

    >>> from spa_core import evaluate, log_from_sessions
    >>> log = log_from_sessions([list("aaabab")])
    >>> run = evaluate(log, ["frequent", "recent"], keep_traces=True)
    >>> next_miss(run.results[0], 1, 6), next_disagreement(*run.results, 1, 6)
    (3, 4)
    >>> next_occurrence(run.stream, "b", 4, 6)
    5
    """
    trace, threshold, depth = scored.traced, scored.scoring.threshold, scored.scoring.hit_depth

    def is_miss(part: slice) -> Array:
        return np.asarray((trace[part].hits(threshold, depth) == 0) & trace[part].counted)

    return _search(is_miss, position, stop)


def next_disagreement(a: Scored, b: Scored, position: int, stop: int) -> int | None:
    """Where their answers differ, or only one of them answers. `next_miss` has an example."""

    def answers(scored: Scored, part: slice) -> Array:
        answered = scored.traced[part].answered(scored.scoring.threshold)
        assert scored.best is not None
        return np.where(answered, scored.best[part], NOTHING)

    return _search(lambda part: answers(a, part) != answers(b, part), position, stop)


def next_occurrence(stream: Stream, action: str, position: int, stop: int) -> int | None:
    """Where this action came. `next_miss` has an example."""

    def is_action(number: int, part: slice) -> Array:
        return np.asarray(stream.events["action"][part] == number)

    forwards = position <= stop
    while position != stop and 0 <= position < len(stream):
        user = stream.user_at(position)
        first, end = stream.user_bounds[user : user + 2].tolist()
        limit = min(end, stop) if forwards else max(first - 1, stop)
        number = stream.names(user).actions.get(action)
        found = _search(partial(is_action, number), position, limit) if number >= 0 else None
        if found is not None:
            return found
        position = limit
    return None


def session_past(stream: Stream, position: int, most: int) -> list[str]:
    """The last `most` actions of an event's own session before it, scored or given."""
    user, event = stream.user_at(position), stream.events[position]
    earlier = stream.events[stream.user_bounds[user] : position]
    own = earlier[:0] if event["opens"] else earlier[session_tail(earlier, event["session"], most)]
    numbers = np.append(stream.given(int(event["session"]))["action"], own["action"])
    return [stream.names(user).action_name(each) for each in numbers[-most:].tolist()]


def session_tail(events: Array, slot: int, most: int) -> Array:
    """The indexes of the last `most` events of the latest session in a slot, oldest first."""
    tail = np.zeros(0, np.intp)
    for part in _parts(len(events) - 1, -1):
        found = part.start + np.flatnonzero(events["session"][part] == slot)
        openings = np.flatnonzero(events["opens"][found])
        tail = np.append(found[openings.max(initial=0) :], tail)
        if len(openings) or len(tail) >= most:
            break
    return tail[-most:]


def _search(matches: Callable[[slice], Array], position: int, stop: int) -> int | None:
    for part in _parts(position, stop):
        if len(found := np.flatnonzero(matches(part))):
            return int(part.start + found[0 if position <= stop else -1])
    return None


def _parts(position: int, stop: int) -> Iterator[slice]:
    """Ever longer slices from `position` towards `stop`, since what is sought is mostly near."""
    size, forwards = 1024, position <= stop
    low, high = (position, stop) if forwards else (stop + 1, position + 1)
    while low < high:
        start, end = (low, min(low + size, high)) if forwards else (max(high - size, low), high)
        yield slice(start, end)
        low, high = (end, high) if forwards else (low, start)
        size = min(4 * size, 1 << 18)
