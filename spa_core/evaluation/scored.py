"""One predictor over one part of a stream: what every figure, curve and comparison is made from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.metrics import (
    Calibration,
    Metrics,
    ThresholdCurve,
    by_user,
    calibration,
    metrics,
    threshold_curve,
)
from spa_core.evaluation.runner import CHUNK
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.tally import Blocks, Cells, Spans, Tally
from spa_core.evaluation.target import TargetThreshold
from spa_core.predictors.figures import ANSWERS, EVENTS, HITS, LENGTH
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.trace import Trace


@dataclass(frozen=True, eq=False)
class Scored:
    """One predictor's results on events `start:stop`.

    That is the whole log in `evaluate`, and the events up to the cursor on the screen.
    """

    predictor: Predictor
    scoring: Scoring
    tally: Tally
    trace: Trace | None
    """Indexed like the stream. `evaluate` keeps it only if asked to."""
    best: Array | None
    """With the trace: each event's top action, numbered as in the stream."""
    start: int
    stop: int
    doubt: str = field(default="", kw_only=True)
    """The stream's."""
    whole_sessions: bool = field(default=False, kw_only=True)
    """Whether it was given overlapping sessions one at a time, since it takes no `session`."""
    only: Spans | None = field(default=None, kw_only=True)
    """If given, no other events are scored. With a target accuracy, these are the later part."""
    target: TargetThreshold | None = field(default=None, kw_only=True)
    """With a target accuracy: where the threshold in `scoring` came from."""

    @cached_property
    def blocks(self) -> Blocks:
        """Sums over each stretch of scored events, at the threshold."""
        return self.tally.blocks(
            self.scoring.threshold, self.start, self.stop, self.trace, self.only
        )

    @cached_property
    def cells(self) -> Cells:
        """Sums by user and confidence, for figures at any threshold."""
        return self.tally.cells(self.start, self.stop, self.trace, self.only)

    @cached_property
    def user_blocks(self) -> Blocks:
        """The same sums, merged into one block per user."""
        return by_user(self.blocks)

    @cached_property
    def metrics(self) -> Metrics:
        """Hit rate, accuracy and the other figures, at the threshold."""
        return metrics(self.user_blocks, self.scoring)

    def without_sums(self) -> "Scored":
        """A copy that has the `metrics`, but has not kept the arrays that they were summed from."""
        copy = replace(self)
        vars(copy)["metrics"] = self.metrics
        return copy

    @property
    def headline(self) -> float | None:
        """The figure that ranks it: see `Scoring.headline`. None if it misses its target."""
        return None if self.misses_target else self.metrics.of(self.scoring.headline)

    @property
    def merit(self) -> float:
        """The headline figure as a number that is higher the better it is."""
        return self.scoring.headline.merit(self.headline)

    @property
    def misses_target(self) -> bool:
        """Whether there is a target accuracy that no threshold gives."""
        return self.target is not None and self.target.threshold is None

    @property
    def standing(self) -> tuple[float, float]:
        """Sorts predictors, the best highest. Those that miss the target go by their best."""
        if self.headline is None:
            return self.merit, (self.target and self.target.best_accuracy) or 0
        if self.target:  # under a low target many answer nearly always, and accuracy decides
            return round(self.headline, 3), self.metrics.accuracy or 0
        return self.merit, 0

    @cached_property
    def users_short(self) -> int:
        """How many users' own accuracy is under the target, which holds only on average."""
        users, target = self.user_blocks, self.scoring.target_accuracy or 0
        return int((users.of(HITS) < target * users.of(ANSWERS) - 1e-6).sum())

    @cached_property
    def threshold_curve(self) -> ThresholdCurve:
        """The figures at every threshold."""
        return threshold_curve(self.cells, self.scoring.average)

    @cached_property
    def calibration(self) -> Calibration:
        """Accuracy against confidence."""
        return calibration(self.cells)

    @property
    def accuracy_at(self) -> float | None:
        """The accuracy when answering as often as `scoring.applicability`."""
        curve = self.threshold_curve
        return curve.at_applicability(curve.accuracy, self.scoring.applicability)

    @property
    def probability_at(self) -> float | None:
        """The true action's mean probability when answering as often as that."""
        curve = self.threshold_curve
        return curve.at_applicability(curve.probability, self.scoring.applicability)

    @property
    def traced(self) -> Trace:
        """The trace. Raises `InputError` if it was not kept."""
        if self.trace is None:
            raise InputError("This needs every event's outcome: evaluate with keep_traces=True.")
        return self.trace

    @cached_property
    def scored_spans(self) -> tuple[Array, Array]:
        """Where the scored events begin and end, for each user who has any."""
        users = self.user_blocks
        return users.end - users.of(LENGTH).astype(np.int64), users.end

    @cached_property
    def user_bounds(self) -> Array:
        """Where each user's events begin, warm-up included, and where the last one's end."""
        stretches = self.tally.stretches
        firsts = stretches.cuts[:-1][np.diff(stretches.user, prepend=-1) > 0]
        return np.append(firsts[(self.start <= firsts) & (firsts < self.stop)], self.stop)


def retallied(scored: Scored, cuts: Array, steps: int) -> Scored:
    """The whole run, summed again from its trace with these extra cuts and `steps` thresholds."""
    stretches = scored.tally.stretches.cut(np.append(cuts, scored.stop))
    tally = Tally(stretches, scored.scoring, steps)
    own = stretches.cuts[stretches.at(scored.start) : stretches.at(scored.stop) + 1]
    for start, stop in spans(own, CHUNK):
        tally.add(*tally.summed(start, scored.traced[start:stop]))
    kept = scored.trace, scored.best, scored.start, scored.stop
    whole = Scored(scored.predictor, scored.scoring, tally, *kept)
    return replace(whole, doubt=scored.doubt, whole_sessions=scored.whole_sessions)


def spans(cuts: Array, size: int) -> list[tuple[int, int]]:
    """Divide the events between the cuts into spans of about `size`, each bounded by cuts."""
    chosen = cuts[cuts.searchsorted(np.arange(cuts[0], cuts[-1], size))]
    return list(pairwise(sorted({*chosen.tolist(), int(cuts[-1])})))


def per_event(scored: Scored, by_user: Array) -> Array:
    """For events `start:stop`, the value of each one's user; 0 for an event that is not scored."""
    edges = np.column_stack(scored.scored_spans).ravel()
    values = np.zeros(len(edges) + 1, by_user.dtype)
    values[1::2] = by_user
    values = np.repeat(values, np.diff(edges, prepend=scored.start, append=scored.stop))
    if scored.scoring.offer:
        values[~scored.traced[scored.start : scored.stop].counted] = 0
    return values


def is_scored(scored: Scored) -> Array:
    """For events `start:stop`, whether each is scored."""
    return per_event(scored, np.ones(len(scored.scored_spans[0]), bool))


def weights(scored: Scored) -> Array:
    """Each event's weight in the hit rate and similar figures. The weights add up to 1."""
    counts = scored.user_blocks.of(EVENTS)
    if scored.scoring.average == "macro":
        return per_event(scored, 1 / np.maximum(counts * np.count_nonzero(counts), 1))
    return per_event(scored, np.ones(len(counts)) / max(counts.sum(), 1))
