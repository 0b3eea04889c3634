"""One line-up on several logs: a table of headline figures with each predictor's mean rank."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from spa_core.analysis.compare import against_leader, lead_verdict
from spa_core.analysis.leaderboard import subtitle
from spa_core.analysis.paper_tables import figure_cells, measure_name, results_table
from spa_core.analysis.reports.tables import Cell, Table, with_best
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Evaluation, Failure, Predictors, evaluate
from spa_core.evaluation.scoring import Scoring
from spa_core.logs.log import Log
from spa_core.predictors.figures import Figure

_TIED = 1e-9


def summary(evaluation: Evaluation) -> dict[str, Any]:
    """What `evaluate --json` prints for one log."""
    comparisons = against_leader(evaluation.results)
    return evaluation.as_dict() | {
        "verdict": lead_verdict(comparisons) or None,
        "comparisons": [each.as_dict() for each in comparisons],
    }


class LogRow(NamedTuple):
    """How a line-up did on one log."""

    name: str
    headlines: dict[str, float | None]
    """By label; None for a predictor that failed."""
    failures: list[Failure]
    summary: dict[str, Any]
    figure: Figure
    cells: dict[str, Cell]
    """The headline figures as a table has them, for the predictors that did not fail."""

    def rank(self, label: str) -> float:
        """From 1. Equal figures share their ranks, and a predictor that failed comes last."""
        merits = list(map(self.figure.merit, self.headlines.values()))
        own = self.figure.merit(self.headlines[label])
        first = 1 + sum(merit > own + _TIED for merit in merits)
        last = sum(merit >= own - _TIED for merit in merits)
        return (first + last) / 2


@dataclass(frozen=True)
class LogsTable:
    """The headline figures of one line-up on several logs."""

    logs: list[LogRow]
    headline: Figure
    scoring: Scoring
    alone: Table
    """The first log's own table, with more figures."""

    @classmethod
    def of(cls, evaluations: Iterable[Evaluation]) -> "LogsTable":
        """From evaluations of one line-up. Only their figures are kept, and not their logs."""
        rows, paths, first = [], [], None
        for each in evaluations:
            rates: dict[str, float | None] = dict.fromkeys(each.setup.labels)
            rates |= {result.label: result.headline for result in each.results}
            headline = each.setup.scoring.headline
            own = each.failures, summary(each), headline, figure_cells(each, headline)
            rows.append(LogRow(each.log.name, rates, *own))
            first = first or (each.setup.scoring, results_table(each))
            paths.append(str(each.log.path or each.log.name))
            del each  # before the next log is read
        if first is None or any(row.headlines.keys() != rows[0].headlines.keys() for row in rows):
            raise InputError("A table needs one log or more, all with the same predictors.")
        uses = Counter(row.name for row in rows)
        for at, row in enumerate(rows):
            if uses[row.name] > 1:
                rows[at] = row._replace(name=paths[at])
        return cls(rows, headline, *first)

    @property
    def failures(self) -> list[Failure]:
        """Those on all logs, each with its log's name in its label."""
        return [
            failure._replace(label=f"On {row.name}, {failure.label}")
            for row in self.logs
            for failure in row.failures
        ]

    @property
    def mean_ranks(self) -> dict[str, float]:
        """By label, the best first. Equal ranks are in the order of their means."""
        means, merit = self.means, self.headline.merit
        ranks = {label: fmean(row.rank(label) for row in self.logs) for label in means}
        return dict(sorted(ranks.items(), key=lambda pair: (pair[1], -merit(means[pair[0]]))))

    @property
    def means(self) -> dict[str, float | None]:
        """The mean by label, each log weighing the same. None if it failed on any."""
        means: dict[str, float | None] = {}
        for label in self.logs[0].headlines:
            rates = [rate for row in self.logs if (rate := row.headlines[label]) is not None]
            means[label] = fmean(rates) if len(rates) == len(self.logs) else None
        return means

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        key = self.headline.plural_key or self.headline.key
        means = {f"mean_{key}": self.means, "mean_ranks": self.mean_ranks}
        return {"logs": [row.summary | {"log": row.name} for row in self.logs], **means}

    def rows(self) -> list[dict[str, Any]]:
        """Plain values, for CSV: a row for each log, then "mean" and "mean rank"."""
        ranks = self.mean_ranks
        rows = [
            {"log": name, **{label: rates[label] for label in ranks}}
            for name, rates in self._headlines()
        ]
        return [*rows, {"log": "mean rank", **ranks}]

    @property
    def table(self) -> Table:
        """A row for each log, and then the means. For one log, it is that log's own table."""
        if len(self.logs) == 1:
            return self.alone
        ranks, figure = self.mean_ranks, self.headline
        rows = [
            [Cell(row.name), *(row.cells.get(label, Cell("–")) for label in ranks)]
            for row in self.logs
        ]
        means = [self.means[label] for label in ranks]
        by_mean = with_best(
            [Cell(figure.text(each)) for each in means], [*map(figure.merit, means)]
        )
        by_rank = with_best(
            [Cell(f"{p:.2f}") for p in ranks.values()], [-p for p in ranks.values()]
        )
        caption = subtitle(measure_name(figure, self.scoring), self.scoring)
        closing = [Cell("mean"), *by_mean], [Cell("mean rank"), *by_rank]
        return Table(f"{caption}.", ["log", *ranks], rows, closing)

    def _headlines(self) -> list[tuple[str, dict[str, float | None]]]:
        return [*((row.name, row.headlines) for row in self.logs), ("mean", self.means)]

    def markdown(self) -> str:
        """The `table` as Markdown."""
        return self.table.markdown()

    def latex(self) -> str:
        """The `table` as LaTeX that needs no package."""
        return self.table.latex()


def evaluate_logs(
    logs: Iterable[Log],
    predictors: Predictors = None,
    scoring: Scoring | None = None,
    **options: Any,
) -> LogsTable:
    """`evaluate` on each log in turn, with the same arguments. `logs` may be read as they come.

    >>> from spa_core import read_log
    >>> evaluate_logs([read_log("editor")], ["frequent", "fxl"]).mean_ranks
    {'FxL': 1.0, 'Frequent': 2.0}
    """
    line_up = predictors if predictors is None or isinstance(predictors, str) else list(predictors)
    return LogsTable.of(evaluate(log, line_up, scoring, **options) for log in logs)
