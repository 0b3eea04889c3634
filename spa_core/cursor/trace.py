"""Cursor traces, and sampling them at even ticks."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from spa_core.compiler import Array

INTERVALS_MS = (10, 20, 50, 100, 200, 500, 1000)
_USUAL_SAMPLES = 150
_SLACK_MS = 1e-3  # a tick is not missed for the sake of rounding


@dataclass(frozen=True, eq=False)
class CursorTrace:
    """Positions in order of time. The cursor stays at each until the next.

    >>> trace = CursorTrace(np.array([0, 200]), x=np.array([5, 9]), y=np.array([1, 1]))
    >>> trace.positions(dt_ms=100)
    (array([5, 5, 9]), array([1, 1, 1]))
    """

    time_ms: Array
    x: Array
    y: Array
    slide_numbers: Array | None = None
    """If the trial showed several slides, the one on the screen at each position, from 0."""

    @property
    def duration_ms(self) -> float:
        """The time from the first position to the last."""
        return float(self.time_ms[-1] - self.time_ms[0])

    def ticks(self, dt_ms: float) -> int:
        """How many samples the trace has: the first is at its first position."""
        return _ticks(self.duration_ms, dt_ms)

    def sampled(self, dt_ms: float) -> Array:
        """For each tick, the index of the last position at or before it."""
        return self.indexes(self.time_ms[0] + np.arange(self.ticks(dt_ms)) * dt_ms)

    def positions(self, dt_ms: float) -> tuple[Array, Array]:
        """The x and y at each tick."""
        rows = self.sampled(dt_ms)
        return self.x[rows], self.y[rows]

    def indexes(self, times_ms: Array) -> Array:
        """For each time, the index of the last position at or before it; -1 if there is none."""
        return np.searchsorted(self.time_ms, times_ms + _SLACK_MS, "right") - 1

    def between(self, after_ms: float, until_ms: float) -> "CursorTrace":
        """The movement in a span of time, ending in a position at `until_ms` unless that is ∞."""
        before, last = self.indexes(np.array([after_ms, until_ms]))
        rows = np.append(np.arange(before + 1, last + 1), last)
        time_ms = self.time_ms[rows]
        if until_ms < math.inf:
            time_ms[-1] = max(until_ms, time_ms[-1])
        return CursorTrace(time_ms, self.x[rows], self.y[rows])


class Sampler:
    """Samples a trace that arrives piece by piece."""

    def __init__(self, dt_ms: float) -> None:
        self.dt_ms = dt_ms
        self._began_ms = 0.0
        self._ticks = 0
        self._resting = (0.0, 0.0)

    def extend(self, piece: CursorTrace) -> tuple[Array, Array]:
        """The x and y at each tick that has passed since the last piece."""
        if not self._ticks:
            self._began_ms = float(piece.time_ms[0])
        due = max(_ticks(piece.time_ms[-1] - self._began_ms, self.dt_ms), self._ticks)
        rows = piece.indexes(self._began_ms + np.arange(self._ticks, due) * self.dt_ms)
        x, y = piece.x[rows], piece.y[rows]
        x[rows < 0], y[rows < 0] = self._resting
        self._ticks, self._resting = due, (piece.x[-1], piece.y[-1])
        return x, y


def usual_interval(traces: Iterable[CursorTrace]) -> int:
    """The round Δt, in ms, that cuts the median trace into about 150 samples."""
    wanted = max(float(np.median([trace.duration_ms for trace in traces])) / _USUAL_SAMPLES, 1)
    return min(INTERVALS_MS, key=lambda interval: abs(math.log(interval / wanted)))


def _ticks(duration_ms: float, dt_ms: float) -> int:
    return int((duration_ms + _SLACK_MS) // dt_ms) + 1
