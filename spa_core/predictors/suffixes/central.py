"""Choosing, among many paths, the one that is most like the others."""

from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.predictors.suffixes.similarity import next_column

_TRIED = 48  # paths, the first ones, which are compared with each other
_FINALISTS = 6  # the best of those, which are then compared with all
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

    def of(self, path: int) -> list[int]:
        """The actions of one path."""
        actions: list[int] = self.actions[self.starts[path] :][: self.lengths[path]].tolist()
        return actions


class Comparing(NamedTuple):
    """The working memory of `central_path`."""

    line_of: Array
    """By action: its line of `places`, or 0."""
    places: Array
    """By line and path: a bit for each time that the path holds the action."""
    work: Array
    merits: Array

    @classmethod
    def new(cls, paths: int, actions: int) -> "Comparing":
        """For so many paths, in an alphabet of so many actions."""
        places = np.empty((1 + min(actions, paths * _COMPARED), paths), np.int64)
        work = np.empty((6, paths), np.int64)
        return cls(np.empty(actions, np.int32), places, work, np.empty(paths))


def most_central(paths: Paths, actions: int) -> list[int]:
    """The actions of the `central_path`, in an alphabet of so many.

    >>> paths = Paths.within(np.array([0, 1, 2, 3], np.int32), 3)
    >>> paths.lengths[:], paths.weights[:] = (2, 3, 4), 1
    >>> most_central(paths, 4)
    [0, 1, 2]
    """
    return paths.of(CENTRAL(paths, Comparing.new(len(paths.weights), actions)))


@kernel
def _ones(bits: int) -> int:
    """How many bits are set, counted in pairs, fours and so on, which needs no loop."""
    bits -= bits >> 1 & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F
    bits += bits >> 8
    bits += bits >> 16
    return (bits + (bits >> 32)) & 0x7F


@kernel
def _note_places(paths: Paths, comparing: Comparing, count: int) -> None:
    line_of, places, present, lines = comparing.line_of, comparing.places, comparing.work[0], 0
    for action in range(len(line_of)):
        line_of[action] = 0
    for own in range(count):
        start = paths.starts[present[own]]
        for place in range(min(paths.lengths[present[own]], _COMPARED)):
            action = paths.actions[start + place]
            if line_of[action] == 0:
                lines += 1
                line_of[action] = lines
                for other in range(count):
                    places[lines, other] = 0
            places[line_of[action], own] |= 1 << place


@kernel
def _merit(paths: Paths, comparing: Comparing, own: int, count: int) -> float:
    """The weighted sum of one present path's similarities to the first so many."""
    work = comparing.work
    present, rows, is_repeat = work[0], work[1], work[2]
    rises, falls, edits = work[3], work[4], work[5]
    start, length = paths.starts[present[own]], paths.lengths[present[own]]
    compared = min(length, _COMPARED)
    # In these three loops over the others, the processor takes several at once.
    for other in range(count):
        rises[other], falls[other] = rows[other], 0
    for place in range(compared):
        matches = comparing.places[comparing.line_of[paths.actions[start + place]]]
        for other in range(count):
            column = next_column(matches[other], rises[other], falls[other], rows[other], 0)
            rises[other], falls[other] = column[0], column[1]
    for other in range(count):
        edits[other] = compared + _ones(rises[other]) - _ones(falls[other])
    merit = 0.0
    for other in range(count):
        path = np.uint64(present[other])
        other_length = paths.lengths[path]
        needed = edits[other] + abs(max(length, _COMPARED) - max(other_length, _COMPARED))
        merit += paths.weights[path] * (1 - needed / max(length, other_length, 1))
        is_repeat[other] |= int(needed == 0)
    return float(merit)


@kernel
def _best_of(merits: Array) -> int:
    best = 0
    for other in range(len(merits)):
        if merits[other] > merits[best] + 1e-9:
            best = other
    return best


@kernel
def central_path(paths: Paths, comparing: Comparing) -> int:
    """The path with the highest weighted mean similarity to all; the first among equals.

    Of many paths, only the first few dozen can be chosen.
    """
    work, merits, count = comparing.work, comparing.merits, 0
    present, rows, is_repeat = work[0], work[1], work[2]
    for path in range(len(paths.weights)):
        if paths.weights[path] > 0:
            present[count], is_repeat[count] = path, 0
            rows[count] = (1 << min(paths.lengths[path], _COMPARED)) - 1
            count += 1
    _note_places(paths, comparing, count)
    tried = min(count, _TRIED)
    for own in range(tried):
        merits[own] = 0.0 if is_repeat[own] else _merit(paths, comparing, own, tried)
    best, best_merit = _best_of(merits[:tried]), 0.0
    for _ in range(_FINALISTS if count > tried else 0):
        own = _best_of(merits[:tried])
        if merits[own] > 0:
            merit, merits[own] = _merit(paths, comparing, own, count), 0.0
            if merit > best_merit + 1e-9:
                best, best_merit = own, merit
    return int(present[best])


def _example() -> tuple[Any, ...]:
    return Paths.within(np.zeros(0, np.int32), 0), Comparing.new(0, 0)


CENTRAL = Program(f"{__name__}:CENTRAL", central_path, _example)
