"""What every experiment takes and gives."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeAlias

from spa_core.analysis.chart import HIT_RATE, Axis, Chart, Series
from spa_core.evaluation.line_up import Failure, Result, Watcher, run_line_up, share_of, successes
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream
from spa_core.progress import Progress

Figure: TypeAlias = Callable[[Any], float | None]


@dataclass(frozen=True)
class Experiment:
    name: str
    subject: str
    """What it was run on."""
    charts: list[Chart]
    failures: list[Failure]
    scoring: Scoring

    def as_dict(self) -> dict[str, Any]:
        return {
            "experiment": self.name,
            "subject": self.subject,
            "scoring": asdict(self.scoring),
            "charts": [each.as_dict() for each in self.charts],
            "failures": [each.as_dict() for each in self.failures],
        }


def accuracy_figures(applicability: float) -> dict[Axis, Figure]:
    """The paper's figure, and the one that rankings use."""
    label = f"accuracy at {100 * applicability:g}% applicability"
    return {
        Axis("accuracy_at", label, "percent"): lambda scored: scored.accuracy_at,
        HIT_RATE: lambda scored: scored.metrics.hit_rate,
    }


@dataclass
class Bench:
    """Runs a line-up again and again, and keeps some figures of each run."""

    setup: Setup
    progress: Progress
    failures: dict[int, Failure] = field(default_factory=dict)
    _figures: dict[Axis, Figure] = field(default_factory=dict)
    _points: dict[tuple[Axis, int], dict[float, float | None]] = field(default_factory=dict)

    def measure(self, figures: Mapping[Axis, Figure]) -> None:
        self._figures = dict(figures)

    def without_warmup(self) -> None:
        self.setup = replace(self.setup, scoring=replace(self.setup.scoring, warmup=0.0))

    def run(
        self, stream: Stream, watch: Watcher | None = None, progress: Progress | None = None
    ) -> list[Result]:
        outcomes = run_line_up(stream, self.setup, watch=watch, progress=progress or self.progress)
        for position, outcome in enumerate(outcomes):
            if isinstance(outcome, Failure):
                self.failures.setdefault(position, outcome)
        return successes(outcomes)

    def vary(self, sizes: Mapping[Any, int], stream_at: Callable[[Any], Stream]) -> None:
        """A run for each x, of which `sizes` has the number of events."""
        done = 0
        for x, size in sizes.items():
            progress = share_of(self.progress, done, size, sum(sizes.values()))
            for result in self.run(stream_at(x), progress=progress):
                self.record(result.position, x, result)
            done += size

    def record(self, position: int, x: float, scored: Scored) -> None:
        for axis, figure in self._figures.items():
            self._points.setdefault((axis, position), {})[x] = figure(scored)

    def charts(self, name: str, x: Axis, against: str, note: str = "") -> list[Chart]:
        return [
            Chart(name, f"{y.label[0].upper()}{y.label[1:]} against {against}", x, y, lines, note)
            for y in self._figures
            for lines in [self._series(y)]
        ]

    def _series(self, y: Axis) -> tuple[Series, ...]:
        return tuple(
            Series.through(label, position, self._points[y, position])
            for position, label in enumerate(self.setup.labels)
            if position not in self.failures
        )
