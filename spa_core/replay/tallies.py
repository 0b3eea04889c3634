"""The sums of a run's outcomes, from which the screen looks up its figures and thresholds."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.holdout import at_target, middles, parts
from spa_core.evaluation.metrics import threshold_curve_of, threshold_sums
from spa_core.evaluation.options import Average
from spa_core.evaluation.runner import CHUNK
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.stream import Stream
from spa_core.evaluation.tally import Stretches, Tally
from spa_core.evaluation.target import THRESHOLD_STEPS
from spa_core.predictors.trace import Trace

STRETCH = 4096
_TALLIES_KEPT = 2


class Tallies:
    """A run's tallies for the ways of scoring it that were last asked for."""

    def __init__(self, stream: Stream) -> None:
        self._bounds = stream.user_bounds
        self._kept: list[tuple[Scoring, Tally]] = []  # the latest used is last

    def serving(self, scoring: Scoring) -> Tally:
        """The tally for this scoring. A new one starts empty, and is filled in the background."""
        for entry in self._kept:
            is_cut_alike = self._cutting(entry[0]) == self._cutting(scoring)
            if is_cut_alike and entry[1].serves(scoring.top_k, scoring.threshold):
                break
        else:
            entry = scoring, Tally(self._stretches(scoring), scoring, THRESHOLD_STEPS)
        self._kept = [*(each for each in self._kept if each is not entry), entry][-_TALLIES_KEPT:]
        return entry[1]

    def _cutting(self, scoring: Scoring) -> tuple[float, bool]:
        """What the stretches depend on: the warm-up, and whether passed users have a later part."""
        has_middles = bool(scoring.target_accuracy) and scoring.protocol_kind.held_out == "events"
        return scoring.warmup, has_middles and len(self._bounds) > 2

    def _stretches(self, scoring: Scoring) -> Stretches:
        warmup, has_middles = self._cutting(scoring)
        stretches = Stretches.of(self._bounds, warmup, STRETCH)
        # The last user's middle is left out, since it moves when more events come.
        return stretches.cut(middles(self._bounds, scoring)[:-1]) if has_middles else stretches

    def are_behind(self, scored: int) -> bool:
        """Whether any has yet to take in some of the first `scored` events."""
        return any(tally.filled < _fillable(tally, scored) for _, tally in self._kept)

    def fill(self, trace: Trace, scored: int) -> None:
        """Add a chunk to each tally that is behind."""
        for _, tally in self._kept:
            start = tally.filled
            stop = _fillable(tally, min(scored, start + CHUNK + STRETCH))
            if start < stop:
                tally.add(*tally.summed(start, trace[start:stop]))

    def change_stream(self, stream: Stream, shared: int) -> None:
        """Keep those that still hold for a stream with the same first `shared` events."""
        self._bounds, kept = stream.user_bounds, []
        for scoring, tally in self._kept:
            # A warm-up is a share of the length, so its end moves.
            if not scoring.warmup and tally.filled <= shared:
                old, new = tally.stretches, self._stretches(scoring)
                count = old.at(tally.filled) + 1
                if np.array_equal(old.cuts[:count], new.cuts[:count]):
                    tally.stretches = new
                    kept.append((scoring, tally))
        self._kept = kept


def _fillable(tally: Tally, scored: int) -> int:
    """The last stretch is left out, since more events may join it."""
    stretches = tally.stretches
    return int(stretches.cuts[max(min(stretches.at(scored), len(stretches.cuts) - 2), 0)])


class _EarlierUsers(NamedTuple):
    """The `threshold_sums` of the earlier part, for the whole users in events `start:stop`."""

    average: Average
    start: int
    stop: int
    sums: Array


class TargetThresholds:
    """`at_target` for a moving cursor. The users that it has passed are summed only once."""

    def __init__(self) -> None:
        self._earlier: WeakKeyDictionary[Tally, _EarlierUsers] = WeakKeyDictionary()

    def at_target(self, scored: Scored) -> Scored:
        """The run's later part, as if the log ended at the cursor, at its target accuracy."""
        earlier, later = parts(scored)
        average, start, tally = scored.scoring.average, scored.start, scored.tally

        def sums(first: int, stop: int) -> Array:
            return threshold_sums(replace(earlier, start=first, stop=stop).cells, average)

        # Only what the tally holds is final: later events may yet be undone.
        starts = earlier.user_bounds[:-1]
        last = int(starts[starts <= tally.filled].max(initial=start))
        known = self._earlier.get(tally)
        if known is None or (known.average, known.start) != (average, start) or known.stop > last:
            known = _EarlierUsers(average, start, last, sums(start, last))
        elif known.stop < last:
            known = known._replace(stop=last, sums=known.sums + sums(known.stop, last))
        self._earlier[tally] = known
        return at_target(earlier, later, threshold_curve_of(known.sums + sums(last, earlier.stop)))
