"""Moving a race's cursor with the clock."""

import math

from spa_core.replay.race import Race

FLAT_OUT = math.inf
SPEEDS = (1, 2, 4, 8, 16, 32, 100, 300, 1_000, 3_000, 10_000, 100_000, FLAT_OUT)
"""Events per second."""


class Playback:
    def __init__(self, race: Race) -> None:
        self.race = race
        self.speed: float = 8
        self.playing = False
        self._owed = 0.0

    def toggle(self) -> None:
        """Playing from the end starts over."""
        start, stop = self.race.span
        self.playing, self._owed = not self.playing, 1.0
        if self.playing and self.race.cursor == stop:
            self.race.seek(start)

    def change_speed(self, steps: int) -> None:
        self.speed = SPEEDS[min(max(SPEEDS.index(self.speed) + steps, 0), len(SPEEDS) - 1)]

    def advance(self, seconds: float) -> bool:
        """Let this much time pass. Returns whether anything changed."""
        race = self.race
        if self.speed == FLAT_OUT:
            target = race.computed
        else:
            whole, self._owed = divmod(self._owed + self.speed * seconds, 1)
            # One predictor being rerun does not hold the others up.
            furthest = max(race.computed, *(lane.run.predicted - 1 for lane in race.lanes))
            target = min(race.cursor + int(whole), furthest)
        moved = target > race.cursor
        if moved:
            race.seek(target)
        self.playing = race.cursor < race.span[1]
        return moved or not self.playing
