"""Choosing, among many paths, the one that is most like the others."""

from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.predictors.suffixes.similarity import next_column

_TRIED = 32  # different paths, the first ones; more gain nothing
_COMPARED = 62  # actions of a path, which fit in one integer; beyond them only lengths count


class Paths(NamedTuple):
    """Path p is `actions[starts[p]:][:lengths[p]]`. One with a weight of 0 is not there."""

    actions: Array
    starts: Array
    lengths: Array
    weights: Array

    @classmethod
    def within(cls, actions: Array, count: int) -> "Paths":
        """Room for so many paths among these actions, none of which is there yet."""
        return cls(actions, np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count))


def most_central(paths: Paths, actions: int) -> list[int]:
    """The path with the highest weighted mean similarity to all; the first among equals.

    All the actions' numbers are under `actions`.

    >>> paths = Paths.within(np.array([0, 1, 2, 3], np.int32), 3)
    >>> paths.lengths[:], paths.weights[:] = (2, 3, 4), 1
    >>> most_central(paths, 4)
    [0, 1, 2]
    """
    best = CENTRAL(paths, *_working_memory(len(paths.weights), actions))
    chosen: list[int] = paths.actions[paths.starts[best] :][: paths.lengths[best]].tolist()
    return chosen


def _working_memory(count: int, actions: int) -> tuple[Array, Array, Array]:
    lines = 1 + min(actions, count * _COMPARED)
    places = np.empty((lines, count), np.int64)
    return np.zeros(actions, np.int32), places, np.zeros((5, count), np.int64)


@kernel
def _ones(bits: int) -> int:
    count = 0
    while bits != 0:
        bits &= bits - 1
        count += 1
    return count


@kernel
def _note_places(paths: Paths, present: Array, line_of: Array, places: Array) -> None:
    """Give each action a line of `places`, which has a bit for each time that a path holds it."""
    lines = 0
    for column in range(len(present)):
        start = paths.starts[present[column]]
        for place in range(min(paths.lengths[present[column]], _COMPARED)):
            action = paths.actions[start + place]
            if line_of[action] == 0:
                lines += 1
                line_of[action] = lines
                for other in range(len(present)):
                    places[lines, other] = 0
            places[line_of[action], column] |= 1 << place


@kernel
def _central(paths: Paths, line_of: Array, places: Array, work: Array) -> int:
    present, rows, rises, falls, is_tried = work[0], work[1], work[2], work[3], work[4]
    count = 0
    for path in range(len(paths.weights)):
        if paths.weights[path] > 0:
            present[count], rows[count] = path, (1 << min(paths.lengths[path], _COMPARED)) - 1
            count += 1
    _note_places(paths, present[:count], line_of, places)

    best, best_merit, tried = 0, -1.0, 0
    for own in range(count):
        if is_tried[own] or tried == _TRIED:
            continue
        tried += 1
        start, length = paths.starts[present[own]], paths.lengths[present[own]]
        compared = min(length, _COMPARED)
        for other in range(count):
            rises[other], falls[other] = rows[other], 0
        for place in range(compared):
            matches = places[line_of[paths.actions[start + place]]]
            for other in range(count):  # the processor takes several of these at once
                column = next_column(matches[other], rises[other], falls[other], rows[other], 0)
                rises[other], falls[other] = column[0], column[1]
        merit = 0.0
        for other in range(count):
            other_length = paths.lengths[present[other]]
            edits = compared + _ones(rises[other]) - _ones(falls[other])
            edits += abs(max(length, _COMPARED) - max(other_length, _COMPARED))
            merit += paths.weights[present[other]] * (1 - edits / max(length, other_length, 1))
            is_tried[other] |= int(edits == 0)
        if merit > best_merit + 1e-9:
            best, best_merit = int(present[own]), merit
    return best


def _example() -> tuple[Any, ...]:
    return Paths.within(np.zeros(0, np.int32), 0), *_working_memory(0, 0)


CENTRAL = Program(f"{__name__}:CENTRAL", _central, _example)
