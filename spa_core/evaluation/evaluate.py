"""Scoring a line-up of predictors on a log."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

from spa_core.evaluation.line_up import Failure, Result, Watcher, run_line_up, successes
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Entry, Setup
from spa_core.evaluation.stream import Stream
from spa_core.logs.log import Log
from spa_core.predictors.base import Predictor
from spa_core.progress import Progress, silent

Predictors: TypeAlias = Iterable[Entry | Predictor | str | type] | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    log: Log
    setup: Setup
    stream: Stream
    results: list[Result]
    """In the order of the line-up."""
    failures: list[Failure]
    """The users' own predictors that raised, and so have no result."""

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
            "failures": [failure.as_dict() for failure in self.failures],
        }


def evaluate(
    log: Log,
    predictors: Predictors = None,
    scoring: Scoring | None = None,
    *,
    pretrain: Log | None = None,
    keep_traces: bool = False,
    watch: Watcher | None = None,
    progress: Progress = silent,
    **scoring_options: Any,
) -> Evaluation:
    """Run each predictor over each user's events: predict, score, then learn.

    Every user gets fresh predictors, which have first learned `pretrain` if it is given.
    `scoring_options`, such as `warmup=0.2`, are the fields of `Scoring`. Curves and breakdowns
    need traces: keep them all, or on a long log let `watch` see each result while it has one.
    """
    setup = Setup.of(predictors, Scoring(**vars(scoring or Scoring()) | scoring_options))
    stream = Stream.of(log, pretrain)
    outcomes = run_line_up(stream, setup, keep_traces=keep_traces, watch=watch, progress=progress)
    failures = [each for each in outcomes if isinstance(each, Failure)]
    return Evaluation(log, setup, stream, successes(outcomes), failures)
