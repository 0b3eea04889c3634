"""One predictor over one part of a stream: what every figure, curve and comparison is made from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.calibration import Calibration, calibration
from spa_core.evaluation.metrics import Metrics, by_user, metrics
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.sweep import Sweep, threshold_sweep
from spa_core.evaluation.tally import EVENTS, Blocks, Cells, Tally
from spa_core.evaluation.trace import Trace
from spa_core.predictors.base import Predictor


@dataclass(frozen=True, eq=False)
class Scored:
    """Events `start:stop`: the whole log in `evaluate`, and up to the cursor on the screen."""

    predictor: Predictor
    scoring: Scoring
    tally: Tally
    trace: Trace | None
    """Indexed like the stream. `evaluate` keeps it only if asked to."""
    best: Array | None
    """With the trace: each event's top action, numbered as in the stream."""
    start: int
    stop: int

    @cached_property
    def blocks(self) -> Blocks:
        return self.tally.blocks(self.scoring.threshold, self.start, self.stop, self.trace)

    @cached_property
    def cells(self) -> Cells:
        return self.tally.cells(self.start, self.stop, self.trace)

    @cached_property
    def metrics(self) -> Metrics:
        return metrics(self.blocks, self.scoring.average)

    @cached_property
    def sweep(self) -> Sweep:
        return threshold_sweep(self.cells, self.scoring.average)

    @cached_property
    def calibration(self) -> Calibration:
        return calibration(self.cells)

    @property
    def accuracy_at(self) -> float | None:
        return self.sweep.at_applicability(self.sweep.accuracy, self.scoring.applicability)

    @property
    def probability_at(self) -> float | None:
        return self.sweep.at_applicability(self.sweep.probability, self.scoring.applicability)

    @property
    def traced(self) -> Trace:
        """The trace, for what cannot be done without one."""
        if self.trace is None:
            raise InputError("This needs every event's outcome: evaluate with keep_traces=True.")
        return self.trace

    @cached_property
    def scored_spans(self) -> tuple[Array, Array]:
        """Where the scored events begin and end, for each user who has any."""
        users = by_user(self.blocks)
        return users.end - users.sums[:, EVENTS].astype(np.int64), users.end

    @cached_property
    def user_bounds(self) -> Array:
        """Where each user's events begin, warm-up included, and where the last one's end."""
        stretches = self.tally.stretches
        firsts = stretches.cuts[:-1][np.diff(stretches.user, prepend=-1) > 0]
        return np.append(firsts[(self.start <= firsts) & (firsts < self.stop)], self.stop)
