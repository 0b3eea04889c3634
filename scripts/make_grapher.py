"""Makes the synthetic sample of cursor traces: people with a mouse at an equation grapher.

`python scripts/make_grapher.py` prints `sample_logs/grapher.csv`.
"""

import math
import random
import sys

import numpy as np

from spa_core.tasks import Area, CursorTrace, Layout, Trial
from spa_core.tasks.grapher import ROUTINES, grapher_layout
from spa_core.tasks.recording import table_text

_SLIDERS = {"a", "b", "c"}
_USERS = 17
_STEP_MS = 50


def grapher_trials(seed: int = 1, users: int = _USERS) -> list[Trial]:
    """Synthetic trials in which each user does each task once."""
    rng, layout = random.Random(seed), grapher_layout()
    trials = []
    for user in range(1, users + 1):
        pace, care = rng.uniform(0.7, 1.4), rng.uniform(0.65, 0.95)
        for task, routine in ROUTINES.items():
            trace = _SyntheticUser(rng, layout, pace).perform(routine, care)
            trials.append(Trial(f"u{user}-{task}", task, trace, user=f"u{user}"))
    return trials


class _SyntheticUser:
    def __init__(self, rng: random.Random, layout: Layout, pace: float) -> None:
        self._rng, self._pace = rng, pace
        self._areas = {area.name: area for area in layout.areas}
        self._screen = Area.in_box("", layout.extent)
        self._time, self._at = 0, self._point_in(self._screen)
        self._points = [(0, self._at)]

    def perform(self, routine: list[str], care: float) -> CursorTrace:
        """A trace of the routine. The lower `care` is, the more stops are skipped or added."""
        for stop in routine:
            while self._rng.random() > care:
                self._visit(self._rng.choice([self._screen, *self._areas.values()]))
            if self._rng.random() < (1 + care) / 2:
                self._visit(self._areas[stop])
        self._points.append((self._time, self._at))
        time_ms, points = map(np.array, zip(*self._points, strict=True))
        return CursorTrace(time_ms.astype(float), points.real.round(), points.imag.round())

    def _visit(self, area: Area) -> None:
        self._glide(self._point_in(area))
        self._rest()
        if area.name in _SLIDERS:
            self._glide(complex(self._at.real, self._point_in(area).imag))
            self._rest()

    def _glide(self, goal: complex) -> None:
        """A slightly bowed minimum-jerk reach, as long as Fitts's law has it."""
        start, bow = self._at, self._rng.uniform(-0.25, 0.25)
        duration = self._pace * (150 + 120 * math.log2(1 + abs(goal - start) / 30))
        steps = max(round(duration / _STEP_MS), 2)
        for step in range(1, steps + 1):
            t = step / steps
            done = t**3 * (10 - 15 * t + 6 * t**2)
            self._at = start + (goal - start) * complex(done, bow * done * (1 - done))
            self._time += _STEP_MS
            self._points.append((self._time, self._at))

    def _rest(self) -> None:
        self._time += round(self._pace * (200 + 1600 * self._rng.random() ** 2))

    def _point_in(self, area: Area) -> complex:
        box = area.box
        across, down = self._rng.uniform(0.25, 0.75), self._rng.uniform(0.2, 0.8)
        return complex(box.left + across * box.width, box.top + down * box.height)


if __name__ == "__main__":
    sys.stdout.write(table_text(grapher_trials(), "user,session,task,time_ms,x,y\n"))
