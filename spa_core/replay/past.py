"""What came before a race's cursor: in the coming event's session, and in its user's others."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from spa_core.analysis.jumps import session_tail
from spa_core.compiler import Array
from spa_core.evaluation.stream import Stream
from spa_core.predictors.event import session_starts
from spa_core.replay.race import Race

# By stream: where the user that was last in view starts, and `_open_at_each` of their events.
_OPEN_COUNTS: WeakKeyDictionary[Stream, tuple[int, Array]] = WeakKeyDictionary()


class PastAction(NamedTuple):
    """An earlier event of the session in view."""

    position: int
    """-1 for one that is not in the stream: it was learned before, or is a case's given first."""
    action: str


def session_past(race: Race, most: int) -> list[PastAction]:
    """The last `most` events of the coming event's session, oldest first."""
    coming, name, start = race.coming[0], race.names.action_name, race.user_start
    given = [PastAction(-1, name(each)) for each in race.given["action"].tolist()]
    if coming["opens"]:
        return given
    own = race.stream.events[start : race.cursor]
    tail = session_tail(own, coming["session"], most)
    actions, positions = own["action"][tail].tolist(), (start + tail).tolist()
    if len(tail) < most and not own["opens"][tail[:1]].any():
        learned = race.stream.pretraining
        tail = session_tail(learned, coming["session"], most - len(tail))
        actions[:0], positions[:0] = learned["action"][tail].tolist(), [-1] * len(tail)
    return [*given, *map(PastAction, positions, map(name, actions))][-most:]


def is_new(race: Race, action: str, position: int) -> bool:
    """Whether the user in view had no such action before `position`."""
    number = race.names.actions.look_up([action])[0]
    earlier = race.stream.events[race.user_start : position], race.stream.pretraining
    # Actions are numbered as they first come.
    return bool(number < 0 or all(number > each["action"].max(initial=-1) for each in earlier))


def open_sessions(race: Race) -> int:
    """How many of the user's sessions have begun and have an event to come, with this one."""
    stream, start = race.stream, race.user_start
    if race.cursor == race.span[1] or not stream.has_overlap:
        return 1
    if stream not in _OPEN_COUNTS or _OPEN_COUNTS[stream][0] != start:
        own = stream.events[start : stream.user_bounds[race.user + 1]]
        _OPEN_COUNTS[stream] = start, _open_at_each(own)
    return int(_OPEN_COUNTS[stream][1][race.cursor - start])


def _open_at_each(events: Array) -> Array:
    """For each of a user's events, how many sessions begin by then and end no sooner."""
    starts, positions = session_starts(events), np.arange(len(events))
    ends = np.zeros(len(events), np.int64)
    np.maximum.at(ends, starts, positions)
    begins = starts == positions
    ended = np.bincount(ends[begins] + 1, minlength=len(events))[: len(events)]
    counts: Array = np.cumsum(begins - ended, dtype=np.int32)
    return counts
