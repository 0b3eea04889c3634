"""One line-up on several logs: a table of headline figures with each predictor's mean rank."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from spa_core.analysis.compare import against_leader, lead_verdict
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Evaluation, Failure, Predictors, evaluate
from spa_core.evaluation.scoring import Scoring
from spa_core.logs.log import Log
from spa_core.predictors.figures import Figure
from spa_core.text import visible

_TIED = 1e-9
_MARKDOWN_SIGNS = re.compile(r"[\\`*_{}\[\]<>|&~$!#@:^]|(?<=www)\.")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # or the \\ before a row would take them
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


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

    @classmethod
    def of(cls, evaluations: Iterable[Evaluation]) -> "LogsTable":
        """From evaluations of one line-up. Only their figures are kept, and not their logs."""
        rows, paths = [], []
        for each in evaluations:
            rates: dict[str, float | None] = dict.fromkeys(each.setup.labels)
            rates |= {result.label: result.headline for result in each.results}
            headline = each.setup.scoring.headline
            rows.append(LogRow(each.log.name, rates, each.failures, summary(each), headline))
            paths.append(str(each.log.path or each.log.name))
            del each  # before the next log is read
        if not rows or any(row.headlines.keys() != rows[0].headlines.keys() for row in rows):
            raise InputError("A table needs one log or more, all with the same predictors.")
        uses = Counter(row.name for row in rows)
        for at, row in enumerate(rows):
            if uses[row.name] > 1:
                rows[at] = row._replace(name=paths[at])
        return cls(rows, headline)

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

    def cells(
        self, text: Callable[[str], str] = str, best: Callable[[str], str] = str
    ) -> list[list[str]]:
        """The header and the rows, each cell through `text` and each row's best through `best`."""
        ranks, figure = self.mean_ranks, self.headline

        def row(name: str, shown: Sequence[str], merits: Sequence[float]) -> list[str]:
            pairs = zip(map(text, shown), merits, strict=True)
            top = max(merits) - _TIED
            return [text(name), *(best(cell) if merit >= top else cell for cell, merit in pairs)]

        rows = [[text(each) for each in ("log", *ranks)]]
        for name, by_label in self._headlines():
            rates = [by_label[label] for label in ranks]
            rows.append(row(name, [*map(figure.text, rates)], [*map(figure.merit, rates)]))
        if len(self.logs) == 1:
            return rows[:2]  # its mean would only repeat it
        places = list(ranks.values())
        return [*rows, row("mean rank", [f"{p:.2f}" for p in places], [-p for p in places])]

    def _headlines(self) -> list[tuple[str, dict[str, float | None]]]:
        return [*((row.name, row.headlines) for row in self.logs), ("mean", self.means)]

    def markdown(self) -> str:
        """A Markdown table, with each row's best in bold."""
        header, *rows = self.cells(
            lambda text: _MARKDOWN_SIGNS.sub(r"\\\g<0>", visible(text)), "**{}**".format
        )
        rule = ["---", *["--:"] * (len(header) - 1)]
        return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])

    def latex(self) -> str:
        """A LaTeX `tabular` that needs no package, with each row's best in bold."""
        cells = self.cells(
            lambda text: visible(text).translate(_LATEX_SIGNS), r"\textbf{{{}}}".format
        )
        header, *rows = (" & ".join(row) + r" \\" for row in cells)
        parts = [rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}", header]
        parts += ["\n".join(rows[: len(self.logs)]), "\n".join(rows[len(self.logs) :])]
        return "\n\\hline\n".join([*filter(None, parts), "\\end{tabular}\n"])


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
