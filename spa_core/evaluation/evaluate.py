"""Scoring a line-up of predictors on a log."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, compile_all
from spa_core.evaluation.runner import CHUNK, Runner, starting_model
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Entry, Setup
from spa_core.evaluation.stream import Stream
from spa_core.evaluation.tally import Stretches, Tally
from spa_core.evaluation.trace import Trace
from spa_core.logs.log import Log
from spa_core.parallel import in_threads
from spa_core.predictors.base import Predictor
from spa_core.predictors.model import Model
from spa_core.progress import Progress, silent

THRESHOLD_STEPS = 1000
_STRETCHES = 256
_BATCH = 1 << 16  # about this many events' worth of whole users go to a thread at a time
_WORTH_COMPILING = 500  # events times predictors; below it, interpreting is over sooner


@dataclass(frozen=True, eq=False)
class Result(Scored):
    """One predictor's run over a whole log."""

    seconds: float
    """CPU time of predicting, scoring and learning, without loading or compiling."""
    memory: int
    """Bytes that the largest user's model came to."""

    @property
    def accuracy_at(self) -> float | None:
        return self.sweep.at_applicability(self.sweep.accuracy, self.scoring.applicability)

    @property
    def probability_at(self) -> float | None:
        return self.sweep.at_applicability(self.sweep.probability, self.scoring.applicability)

    def as_dict(self) -> dict[str, Any]:
        return {
            "predictor": self.predictor.name,
            "params": self.predictor.params,
            "threshold": self.scoring.threshold,
            **asdict(self.metrics),
            "accuracy_at": self.accuracy_at,
            "probability_at": self.probability_at,
            "seconds": self.seconds,
            "memory_bytes": self.memory,
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    log: Log
    setup: Setup
    stream: Stream
    results: list[Result]
    """In the order of the line-up."""

    @property
    def ranked(self) -> list[Result]:
        """Best hit rate first."""
        return sorted(self.results, key=lambda result: -(result.metrics.hit_rate or 0))

    def as_dict(self) -> dict[str, Any]:
        return {
            "users": len(self.log.users),
            "sessions": len(self.log.sessions),
            "events": len(self.log),
            "actions": len(self.log.actions),
            "scoring": asdict(self.setup.scoring),
            "results": [result.as_dict() for result in self.results],
        }


def evaluate(
    log: Log,
    predictors: Iterable[Entry | Predictor | str] | None = None,
    scoring: Scoring | None = None,
    *,
    pretrain: Log | None = None,
    keep_traces: bool = False,
    progress: Progress = silent,
    **scoring_options: Any,
) -> Evaluation:
    """Run each predictor over each user's events: predict, score, then learn.

    Every user gets fresh predictors, which have first learned `pretrain` if it is given.
    `scoring_options`, such as `warmup=0.2`, are the fields of `Scoring`.
    """
    setup = Setup.of(predictors, Scoring(**vars(scoring or Scoring()) | scoring_options))
    stream = Stream.of(log, pretrain)
    results = run_line_up(stream, setup, keep_traces=keep_traces, progress=progress)
    return Evaluation(log, setup, stream, results)


def run_line_up(
    stream: Stream, setup: Setup, *, keep_traces: bool = False, progress: Progress = silent
) -> list[Result]:
    """`evaluate`, for a stream that is already prepared."""
    predictors = [entry.predictor for entry in setup.entries]
    work = (len(stream) + len(stream.prelude)) * sum(each.interpreting_cost for each in predictors)
    if work > _WORTH_COMPILING:
        compile_all(filter(None, (each.program for each in predictors)), progress)
    origins = in_threads([partial(starting_model, each, stream) for each in predictors], progress)

    longest = min(max(len(stream) // _STRETCHES, 1), CHUNK)
    stretches = Stretches.of(stream.user_bounds, setup.scoring.warmup, longest)
    runs = [
        _Run(stream, entry.predictor, setup.scoring_of(entry), stretches, origin, keep_traces)
        for entry, origin in zip(setup.entries, origins, strict=True)
    ]
    batches = _spans(stream.user_bounds, _BATCH)
    jobs = [partial(run.over, *batch) for run in runs for batch in batches]
    sizes = [stop - start for _ in runs for start, stop in batches]
    parts = iter(in_threads(jobs, progress, "Evaluating", sizes))
    return [run.result([next(parts) for _ in batches]) for run in runs]


class _Part(NamedTuple):
    sums: list[tuple[Array, Array]]
    seconds: float
    memory: int


class _Run:
    def __init__(
        self,
        stream: Stream,
        predictor: Predictor,
        scoring: Scoring,
        stretches: Stretches,
        origin: Model,
        keep_trace: bool,
    ) -> None:
        self.stream, self.predictor, self.scoring, self.origin = stream, predictor, scoring, origin
        self.tally = Tally(stretches, scoring.top_k, scoring.threshold, THRESHOLD_STEPS)
        self.trace = Trace.zeros(len(stream)) if keep_trace else None
        self.best = np.zeros(len(stream), np.int32) if keep_trace else None

    def over(self, first: int, last: int, progress: Progress) -> _Part:
        runner, sums = Runner(self.stream, self.origin, first), []
        stretches = self.tally.stretches
        cuts = stretches.cuts[stretches.at(first) : stretches.at(last) + 1]
        for start, stop in _spans(cuts, CHUNK):
            progress("Evaluating", (start - first) / (last - first))
            outcomes, lists = runner.advance(stop, depth=int(self.best is not None))
            sums.append(self.tally.summed(start, Trace.of(outcomes)))
            if self.trace is not None and self.best is not None:
                self.trace[start:stop] = Trace.of(outcomes)
                self.best[start:stop] = lists["action"][:, 0]
        return _Part(sums, runner.seconds, runner.largest_model)

    def result(self, parts: list[_Part]) -> Result:
        for part in parts:
            for keys, sums in part.sums:
                self.tally.add(keys, sums)
        seconds, memory = sum(part.seconds for part in parts), max(part.memory for part in parts)
        scored = (
            self.predictor,
            self.scoring,
            self.tally,
            self.trace,
            self.best,
            0,
            len(self.stream),
        )
        return Result(*scored, seconds, memory)


def _spans(cuts: Array, size: int) -> list[tuple[int, int]]:
    """From the first cut to the last, in spans of about `size` that begin and end on cuts."""
    chosen = cuts[cuts.searchsorted(np.arange(cuts[0], cuts[-1], size))]
    ends = sorted({*chosen.tolist(), int(cuts[-1])})
    return list(pairwise(ends))
