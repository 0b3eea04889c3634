"""Running a line-up of predictors over a log, on every core, and scoring it."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import PredictorError
from spa_core.evaluation.holdout import at_target, middles, parts
from spa_core.evaluation.metrics import BINS, ThresholdCurve, threshold_curve_of, threshold_sums
from spa_core.evaluation.runner import CHUNK, Runner
from spa_core.evaluation.scored import Scored, spans
from spa_core.evaluation.scoring import Scoring, stream_for
from spa_core.evaluation.setup import Entry, Setup
from spa_core.evaluation.statistics import headline_interval, hit_rate_interval
from spa_core.evaluation.stream import Origin, Stream
from spa_core.evaluation.tally import Spans, Stretches, Tally
from spa_core.evaluation.target import THRESHOLD_STEPS
from spa_core.logs.log import Log
from spa_core.parallel import cores, in_threads
from spa_core.predictors.base import Base
from spa_core.predictors.predictor import Predictor, compile_for
from spa_core.predictors.questions.next_action import HIT_RATE
from spa_core.predictors.trace import Trace
from spa_core.progress import Progress, share_of, silent

FINE_STEPS = 1000
"""The thresholds that `accuracy_at` is interpolated between."""
_STRETCHES = 256
_BATCH = 1 << 16, 1 << 19  # the least and most events, in whole users, for a thread at a time
_TRACED_AT_ONCE = 8_000_000  # events times predictors, at 24 bytes each


@dataclass(frozen=True, eq=False)
class Result(Scored):
    """One predictor's run over a whole stream.

    >>> from spa_core import log_from_sessions
    >>> (result,) = evaluate(log_from_sessions([["open", "save"] * 10]), ["fxl"]).results
    >>> result.label, result.metrics.hit_rate
    ('FxL', 0.85)
    """

    label: str
    position: int
    """In the line-up."""
    seconds: float
    """CPU time of training on folds, predicting, scoring and learning; not of compiling."""
    memory: int
    """Bytes that the largest user's model came to."""
    fine_threshold_curve: ThresholdCurve
    """Summed during the run: a tally with so many steps would be larger than the log."""
    reached_limit: bool = False
    """Whether a model forgot something to stay within its parameter `memory`."""
    hits_on_ends: float = 0.0
    """How many of its hits, at its own threshold, said that a session was over."""
    played: tuple[Stream, Origin] | None = None
    """Only while a `Watcher` is shown it: the stream, and the models that its users start from."""

    @cached_property
    def threshold_curve(self) -> ThresholdCurve:
        return self.fine_threshold_curve

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON and CSV."""
        interval, key = hit_rate_interval(self), self.scoring.headline.key
        figures = {each.key: self.metrics.of(each) for each in self.scoring.figures}
        ranking: dict[str, Any] = {}
        if self.target:
            ranking = {
                "reaches_target": not self.misses_target,
                "best_accuracy": self.target.best_accuracy,
                "users_short": self.users_short,
            }
        if self.scoring.headline is not HIT_RATE:
            ends = headline_interval(self)
            ranking |= {f"{key}_low": ends and ends.low, f"{key}_high": ends and ends.high}
        return {
            "predictor": self.predictor.name,
            "label": self.label,
            "params": self.predictor.params,
            "threshold": self.scoring.threshold,
            **figures,
            "scored": self.metrics.scored,
            **ranking,
            "hit_rate_low": interval and interval.low,
            "hit_rate_high": interval and interval.high,
            "accuracy_at": self.accuracy_at,
            "probability_at": self.probability_at,
            "calibration_error": self.calibration.error,
            "whole_sessions": self.whole_sessions,
            "seconds": self.seconds,
            "memory_bytes": self.memory,
            "reached_memory_limit": self.reached_limit,
        }


class Failure(NamedTuple):
    """A user's own predictor that raised."""

    predictor: Predictor
    label: str
    error: PredictorError

    def as_dict(self) -> dict[str, Any]:
        return {"predictor": self.predictor.name, "label": self.label, "error": str(self.error)}


Watcher: TypeAlias = Callable[[Result], object]
"""Shown each result while it has its trace, so that only a few traces exist at a time."""


def run_line_up(
    stream: Stream,
    setup: Setup,
    *,
    keep_traces: bool = False,
    watch: Watcher | None = None,
    progress: Progress = silent,
) -> list[Result | Failure]:
    """How each entry fared, in the order of the line-up."""
    predictors = [entry.predictor for entry in setup.entries]
    stream = setup.scoring.applied_to(stream)
    if stream.training_size:
        compile_for(predictors, len(stream) + stream.training_size, progress)
    compile_for(predictors, len(stream), progress, stream.question, stream.names(0).actions.names)
    longest = 1 << min(max(len(stream) // _STRETCHES, 1), CHUNK).bit_length() - 1
    stretches = Stretches.of(stream.user_bounds, setup.scoring.warmup, longest)
    only = None
    if setup.scoring.target_accuracy:
        only = Spans.of(middles(stream.user_bounds, setup.scoring), stream.user_bounds[1:])
        stretches = stretches.cut(only.firsts)
    traced = keep_traces or bool(watch)
    count, labels = len(predictors), setup.labels
    at_once = max(_TRACED_AT_ONCE // len(stream), cores()) if watch else max(count, 1)

    outcomes: list[Result | Failure] = []
    for first in range(0, count, at_once):
        runs = [
            _Run(stream, setup, position, labels[position], stretches, only, traced)
            for position in range(first, min(first + at_once, count))
        ]
        finished = _run_all(stream, runs, share_of(progress, first, len(runs), count))
        for run, outcome in zip(runs, finished, strict=True):
            if watch and isinstance(outcome, Result):
                watch(replace(outcome, played=(stream, run.origin)))
                outcome = outcome if keep_traces else replace(outcome, trace=None, best=None)
            outcomes.append(outcome)
        del runs, run, finished
    return outcomes


def successes(outcomes: list[Result | Failure]) -> list[Result]:
    """The results. If every predictor failed, the first one's error is raised."""
    results = [each for each in outcomes if isinstance(each, Result)]
    if not results and isinstance(outcomes[0], Failure):
        raise outcomes[0].error
    return results


def all_results(outcomes: list[Result | Failure]) -> list[Result]:
    """The results, where none can be done without: any failure's error is raised."""
    for each in outcomes:
        if isinstance(each, Failure):
            raise each.error
    return successes(outcomes)


class _Part(NamedTuple):
    keys: Array
    sums: Array
    sweep: Array
    seconds: float
    memory: int
    reached_limit: bool
    hits_on_ends: float


class _Run:
    origin: Origin

    def __init__(
        self,
        stream: Stream,
        setup: Setup,
        position: int,
        label: str,
        stretches: Stretches,
        only: Spans | None,
        traced: bool,
    ) -> None:
        entry = setup.entries[position]
        self.stream, self.position, self.label = stream, position, label
        self.predictor, self.scoring = entry.predictor, setup.scoring_of(entry)
        tally = partial(Tally, stretches, self.scoring)
        self.tally = tally(THRESHOLD_STEPS if self.scoring.target_accuracy else BINS)
        self.fine, self.only = tally(FINE_STEPS), only
        self.trace = Trace.zeros(len(stream), stream.question.outcome) if traced else None
        self.best = np.zeros(len(stream), np.int32) if traced else None
        self.error: PredictorError | None = None
        self.parts: dict[int, _Part] = {}

    def prepare(self, progress: Progress) -> None:
        try:
            if refusal := self.stream.question.refusal(self.predictor):
                raise PredictorError(refusal)
            self.origin = self.stream.start(self.predictor, progress)
        except PredictorError as error:
            self.error = error

    def cover(self, first: int, last: int, progress: Progress) -> None:
        """Run over some whole users."""
        try:
            if self.error is None:
                self.parts[first] = self._over(first, last, progress)
        except PredictorError as error:
            self.error = error

    def _over(self, first: int, last: int, progress: Progress) -> _Part:
        runner, summed = Runner(self.stream, self.origin, first), []
        stretches, on_ends = self.tally.stretches, 0.0
        cuts = stretches.cuts[stretches.at(first) : stretches.at(last) + 1]
        for start, stop in spans(cuts, CHUNK):
            progress("Evaluating", (start - first) / (last - first))
            outcomes, lists = runner.advance(stop, int(self.best is not None), progress)
            trace = Trace.viewing(outcomes)
            summed.append(self.fine.summed(start, trace))
            on_ends += self.stream.hits_on_ends(trace, start, self.scoring.threshold)
            if self.trace is not None and self.best is not None:
                self.trace[start:stop] = trace
                self.best[start:stop] = lists["action"][:, 0]
        keys, sums = map(np.concatenate, zip(*summed, strict=True))
        sweep = threshold_sums(
            self.fine.cells_of(keys, sums, self.only, last), self.scoring.average
        )
        coarse = self.tally.coarsened(keys, sums, self.fine.steps)
        return _Part(
            *coarse, sweep, runner.seconds, runner.largest_model, runner.reached_limit, on_ends
        )

    def outcome(self) -> Result | Failure:
        if self.error is not None:
            return Failure(self.predictor, self.label, self.error)
        keys, sums, sweeps, seconds, memory, reached, on_ends = zip(
            *map(self.parts.pop, sorted(self.parts)), strict=True
        )
        self.tally.add(np.concatenate(keys), np.concatenate(sums))
        scored = self.predictor, self.scoring, self.tally, self.trace, self.best
        result = Result(
            *scored,
            start=0,
            stop=len(self.stream),
            label=self.label,
            position=self.position,
            seconds=sum(seconds) + self.origin.training_seconds,
            memory=max(memory),
            fine_threshold_curve=threshold_curve_of(np.sum(sweeps, axis=0)),
            hits_on_ends=sum(on_ends),
            reached_limit=any(reached),
            doubt=self.stream.doubt,
            whole_sessions=self.stream.gives_whole_sessions(self.origin),
        )
        return at_target(*parts(result)) if self.scoring.target_accuracy else result


def _run_all(stream: Stream, runs: list[_Run], progress: Progress) -> list[Result | Failure]:
    in_threads([run.prepare for run in runs], progress)
    # Each batch grows a model anew, which holds the GIL.
    batches = spans(stream.user_bounds, int(np.clip(len(stream) // 8, *_BATCH)))
    batches = [(0, len(stream))] if stream.shares_one_model else batches
    jobs = [partial(run.cover, *batch) for run in runs for batch in batches]
    sizes = [stop - start for _ in runs for start, stop in batches]
    in_threads(jobs, progress, "Evaluating", sizes)
    return [run.outcome() for run in runs]


Predictors: TypeAlias = Iterable[Entry | Predictor | str | type] | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a line-up fared on a log. `evaluate` makes one, and has an example."""

    log: Log
    setup: Setup
    stream: Stream
    results: list[Result]
    """In the order of the line-up."""
    failures: list[Failure]
    """The users' own predictors that raised, and so have no result."""

    @property
    def ranked(self) -> list[Result]:
        """Best first, by `Scored.headline`."""
        return sorted(self.results, key=lambda result: result.standing, reverse=True)

    @property
    def measured_setup(self) -> Setup:
        """The set-up with the thresholds that a target accuracy gave: see `Setup.reaching`."""
        if not self.setup.scoring.target_accuracy:
            return self.setup
        given = {r.position: r.target and r.target.threshold for r in self.results}
        return self.setup.reaching([given.get(at) for at in range(len(self.setup.entries))])

    def as_dict(self) -> dict[str, Any]:
        return {
            "log": self.log.name,
            "users": len(self.log.users),
            "sessions": len(self.log.sessions),
            "events": len(self.log),
            "actions": len(self.log.actions),
            "scoring": asdict(self.setup.scoring),
            "results": [result.as_dict() for result in self.results],
            "failures": [failure.as_dict() for failure in self.failures],
        }


def evaluate(
    log: Log,
    predictors: Predictors = None,
    scoring: Scoring | None = None,
    *,
    pretrain: Log | None = None,
    base: Base | None = None,
    keep_traces: bool = False,
    watch: Watcher | None = None,
    progress: Progress = silent,
    **scoring_options: Any,
) -> Evaluation:
    """Run each predictor over each user's events: predict, score, then learn.

    By default each user gets fresh predictors, which have first learned `pretrain` if it is given.
    With a `base`, each user's Mixer starts as `base.new_user()` does, and a log that the base was
    made from is refused.
    `scoring_options`, such as `warmup=0.2`, are the fields of `Scoring`. Curves and breakdowns
    need traces: keep them all, or on a long log let `watch` see each result while it has one.

    >>> from spa_core import log_from_sessions
    >>> log = log_from_sessions([["open", "edit", "save"] * 10])
    >>> [each.label for each in evaluate(log, ["frequent", "fxl"], warmup=0.2).ranked]
    ['FxL', 'Frequent']
    """
    scoring = replace(scoring, **scoring_options) if scoring else Scoring(**scoring_options)
    setup = Setup.of(predictors, scoring)
    setup = setup if base is None else setup.on_base(base)
    setup.check_new(log)
    stream = stream_for(log, setup.scoring, pretrain)
    stream = setup.scoring.applied_to(stream, [entry.predictor for entry in setup.entries])
    setup = replace(setup, scoring=setup.scoring.as_asked(stream))
    outcomes = run_line_up(stream, setup, keep_traces=keep_traces, watch=watch, progress=progress)
    failures = [each for each in outcomes if isinstance(each, Failure)]
    return Evaluation(log, setup, stream, successes(outcomes), failures)
