"""One predictor over one part of a stream: what every figure, curve and comparison is made from."""

from dataclasses import dataclass
from functools import cached_property

from spa_core.compiler import Array
from spa_core.evaluation.metrics import Metrics, metrics
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.sweep import Sweep, threshold_sweep
from spa_core.evaluation.tally import Blocks, Cells, Tally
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
