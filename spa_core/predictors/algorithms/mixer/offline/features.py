"""What the offline network is told about a session.

A *feature* is a kind and a value, such as "the last pause" and "about a minute". Durations come at
several resolutions, so that a rare fine value can lean on a common coarse one. All actions that
training never saw count as one, so no result depends on how they are numbered.

The calendar date is no feature: it would help across random folds, but never on later sessions.
"""

import math
from typing import Any

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.event import LATEST_TIME
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.session import recent_action

COLUMNS = 16
"""The most context columns that the network reads. Training picks them from all that there are."""
DEPTH = 16
"""How many events' times and context values a session keeps."""
COUNTED = 64
"""How many different actions a session counts: those that it used last."""
MOST_COUNT = 4095
LARGEST_VALUE = 0x7FFFFFFF
USAGES = 16
"""The ways in which a session can have used an action; see `usage_of`."""

SESSION_FIELDS: tuple[tuple[Any, ...], ...] = (
    ("first_time", "f8"),
    ("times", "f8", DEPTH),  # the latest first, like the other arrays
    ("first_values", "i4", COLUMNS),
    ("values", "i4", (COLUMNS, DEPTH)),
    ("counted", "i4"),  # how many places of the next two are taken
    ("counted_action", "u4", COUNTED),
    ("counted_uses", "i2", COUNTED),
)

# What each group of features is about, and how many of the last actions "{context}" stands for.
TOPICS = (
    ("after {context}", 1),
    ("after {context}", 3),
    ("with the actions so far", 0),
    ("this far into the session", 0),
    ("in this state", 0),
    ("at this pace", 0),
    ("this long after the session began", 0),
    ("at this time of the day and week", 0),
    ("", 0),  # no session has it, but saved networks number the topics, and some have this one
    ("with the last {column}", 0),
    ("with the earlier values of {column}", 0),
)
# A feature's kind is its topic, plus a variant below TOPIC, plus its column's place times COLUMN.
TOPIC, COLUMN = 16, 256
(
    _LAST,
    _ORDER,
    _USES,
    _POSITION,
    _STATE,
    _PACE,
    _ELAPSED,
    _CLOCK,
    _,
    _VALUE,
    _EARLIER_VALUES,
) = range(0, TOPIC * len(TOPICS), TOPIC)

_HOUR, _DAY = 3600.0, 86400.0
_START = LARGEST_VALUE  # in place of the actions before a session's first


def most_features(actions: int = COUNTED, columns: int = COLUMNS) -> int:
    """How many features one session can have, given so many different actions and columns."""
    return 40 + min(actions, COUNTED) + 12 * columns


FEATURES = np.dtype(
    [("count", "i8"), ("kinds", "i4", most_features()), ("values", "i4", most_features())]
)


@kernel
def note_event(session: Record, event: Record, context: Array, columns: Array, known: int) -> None:
    """Move SESSION_FIELDS past an event, of whose context the network reads these `columns`."""
    times, values = session["times"], session["values"]
    for back in range(DEPTH - 1, 0, -1):
        times[back] = times[back - 1]
    times[0] = event["time"] if abs(event["time"]) < LATEST_TIME else math.nan
    for place in range(len(columns)):
        for back in range(DEPTH - 1, 0, -1):
            values[place, back] = values[place, back - 1]
        values[place, 0] = context[columns[place]] if columns[place] < len(context) else 0
    if session["length"] == 0:
        session["first_time"] = times[0]
        for place in range(len(columns)):
            session["first_values"][place] = values[place, 0]
    if event["action"] < known:
        _count(session, int(event["action"]))


@kernel
def _count(session: Record, action: int) -> None:
    actions, uses = session["counted_action"], session["counted_uses"]
    place = _place_of(session, action)
    count = int(uses[place]) if place < session["counted"] else 0
    place = min(place, COUNTED - 1)
    session["counted"] = max(int(session["counted"]), place + 1)
    for other in range(place, 0, -1):
        actions[other], uses[other] = actions[other - 1], uses[other - 1]
    actions[0], uses[0] = action, min(count + 1, MOST_COUNT)


@kernel
def _place_of(session: Record, action: int) -> int:
    place = 0
    while place < session["counted"] and session["counted_action"][place] != action:
        place += 1
    return place


@kernel
def usage_of(session: Record, action: int) -> int:
    """A number under USAGES for how often and how lately the session has had this action."""
    place = _place_of(session, action)
    if place == session["counted"]:
        return 0
    return min(int(session["counted_uses"][place]), 3) + 3 * min(_steps(place + 1.0, 1.0), 4)


@kernel
def list_features(features: Record, session: Record, state: int, columns: int, known: int) -> None:
    """The features of a session that has had an event, before its next one in this state."""
    features["count"] = 0
    last, depth = _action(session, 0, known), min(int(session["length"]), DEPTH)
    again = 1  # how far back the last action came before, or `depth` if it did not
    while again < depth and _action(session, again, known) != last:
        again += 1
    _add(features, _LAST, last)
    _add(features, _STATE, state)
    _add_order(features, session, last, depth, known)
    _add_uses(features, session, last)
    if not math.isnan(session["times"][0]):
        _add_times(features, session, last, depth, again)
    for place in range(columns):
        _add_column(features, session, place, last, depth, again)


@kernel
def _add_order(features: Record, session: Record, last: int, depth: int, known: int) -> None:
    digest = last
    for back in range(1, 8):
        earlier = _action(session, back, known)
        digest = _pair(digest, earlier)
        if back < 6:
            _add(features, _ORDER + back, earlier)
        if back < 3 or back == 4 or back == 7:
            _add(features, _ORDER + 6 + back, digest)
    run = 1
    while run < depth and _action(session, run, known) == last:
        run += 1
    _add(features, _ORDER, _pair(last, run))
    _add(features, _ORDER + 6, _action(session, run, known))
    _add(features, _POSITION, _steps(float(session["length"]), 3.0))


@kernel
def _add_uses(features: Record, session: Record, last: int) -> None:
    members = 0
    for place in range(session["counted"]):
        action, uses = int(session["counted_action"][place]), int(session["counted_uses"][place])
        members += _pair(_pair(action, 1), 1)
        _add(features, _USES, _pair(action, _steps(float(uses), 2.0)))
    _add(features, _USES + 1, members)
    _add(features, _USES + 2, _pair(last, min(int(session["counted_uses"][0]), 12)))


@kernel
def _add_times(features: Record, session: Record, last: int, depth: int, again: int) -> None:
    times, time = session["times"], float(session["times"][0])
    if depth > 1:
        pause, elapsed = time - times[1], time - session["first_time"]
        _add(features, _PACE, _duration(pause, 0.5))
        _add(features, _PACE + 1, _duration(pause, 2.0))
        _add(features, _PACE + 2, _pair(last, _duration(pause, 1.0)))
        _add(features, _ELAPSED, _duration(elapsed, 0.7))
        _add(features, _ELAPSED + 1, _duration(elapsed, 3.0))
        _add(features, _ELAPSED + 2, int(elapsed / _DAY) if abs(elapsed) < 60 * _DAY else 60)
    if depth > 2:
        _add(features, _PACE + 3, _duration(times[1] - times[2], 0.7))
    if again < depth:
        _add(features, _PACE + 4, _duration(time - times[again], 1.0))
    hour, day = math.floor(time / _HOUR), math.floor(time / _DAY)
    _add(features, _CLOCK, hour % 24)
    _add(features, _CLOCK + 1, day % 7)
    _add(features, _CLOCK + 2, hour // 3 % 56)


@kernel
def _add_column(
    features: Record, session: Record, place: int, last: int, depth: int, again: int
) -> None:
    values, first = session["values"], int(session["first_values"][place])
    value = int(values[place, 0])
    own, earlier = _VALUE + place * COLUMN, _EARLIER_VALUES + place * COLUMN
    _add(features, own, value)
    _add(features, own + 1, _pair(value, last))
    uses, changes, other = 0, 0, -1
    for back in range(1, depth):
        before = int(values[place, back])
        uses += int(before == value)
        changes += int(before != values[place, back - 1])
        if other < 0 and before != value:
            other = before
    repeats = int(value == first) + 2 * int(again < depth and value == values[place, again])
    for back in range(1, min(depth, 3)):
        repeats += int(value == values[place, back]) << (back + 1)
    _add(features, earlier, repeats)
    _add(features, earlier + 1, min(uses, 8))
    _add(features, earlier + 2, min(changes, 8))
    if depth > 1:
        _add(features, earlier + 3, int(values[place, 1]))
    if other >= 0:
        _add(features, earlier + 4, other)
    if changes > 0 or value != first:
        _add(features, earlier + 5, first)


@kernel
def _action(session: Record, back: int, known: int) -> int:
    return min(recent_action(session, back), known) if back < session["length"] else _START


@kernel
def _add(features: Record, kind: int, value: int) -> None:
    place = np.uint32(features["count"])
    features["count"] += 1
    features["kinds"][place], features["values"][place] = kind, int(value) & LARGEST_VALUE


@kernel
def _pair(one: int, other: int) -> int:
    mixed = (one + 1) * 0x2545F491 + (other & LARGEST_VALUE) * 0x3C6EF35F
    return (mixed ^ mixed >> 29) & LARGEST_VALUE


@kernel
def _steps(number: float, per_doubling: float) -> int:
    return int(per_doubling * math.log2(number) + 1e-9)


@kernel
def _duration(seconds: float, per_doubling: float) -> int:
    return -1 if math.isnan(seconds) else _steps(1 + 20 * abs(seconds), per_doubling)
