"""How the deciding commands print: for people, as JSON or as CSV."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from textwrap import fill
from typing import TYPE_CHECKING, Any

from spa_core.errors import InputError
from spa_core.text import visible
from tui.cli.console import note, print_json, print_table
from tui.cli.groups import flag, setting

if TYPE_CHECKING:
    from spa_core.analysis.chart import Chart
    from spa_core.evaluation.evaluate import Failure, Result

WIDTH = 80

PLOT = setting("FILE", "Draw it, as .png, .svg or .pdf.", heading="Output")
JSON = flag("--json", "Print JSON.")


@dataclass(frozen=True)
class OutputOptions:
    """The options that choose the form of a result."""

    as_json: bool = JSON
    as_csv: bool = flag("--csv", "Print CSV.", "Output")

    def __post_init__(self) -> None:
        if self.as_json and self.as_csv:
            raise InputError("Give --json or --csv, not both.")

    def show(
        self,
        failures: "Iterable[Failure]",
        *,
        json: object,
        csv: Iterable[Mapping[str, Any]],
        text: Callable[[], None],
    ) -> None:
        """Print the result in the chosen form, and then the predictors that failed."""
        if self.as_json:
            print_json(json)
        elif self.as_csv:
            from spa_core.analysis.reports.csv_files import write_csv

            write_csv(sys.stdout, list(csv))
        else:
            text()
        sys.stdout.flush()
        for failure in failures:
            note(f"{failure.label} was left out. {failure.error}")

    def show_charts(
        self, title: str, charts: "list[Chart]", failures: "list[Failure]", json: object
    ) -> None:
        """`show`, for a result that consists of charts."""

        def print_text() -> None:
            say(title)
            for chart in charts:
                _print_chart(chart)

        rows = (row for chart in charts for row in chart.rows())
        self.show(failures, json=json, csv=rows, text=print_text)


def with_failures(failures: "Iterable[Failure]", **values: object) -> dict[str, object]:
    """A result for JSON: the values, and then the predictors that failed."""
    return values | {"failures": [each.as_dict() for each in failures]}


def note_limits(results: "Iterable[Result]") -> None:
    """Say which of these models reached their memory limits, where no leaderboard does."""
    from spa_core.analysis.leaderboard import limit_remark

    for remark in filter(None, map(limit_remark, results)):
        note(remark)


def say(text: str) -> None:
    """Print a paragraph."""
    print(fill(visible(text), WIDTH, break_on_hyphens=False, break_long_words=False))


def shortened(text: str, width: int) -> str:
    """`text` made safe to show, and cut to `width` cells."""
    from rich.cells import cell_len, set_cell_size

    shown = visible(text)
    return shown if cell_len(shown) <= width else f"{set_cell_size(shown, width - 1)}…"


def _print_chart(chart: "Chart") -> None:
    """Print it as a table with a row per series, at as many values of x as fit."""
    print()
    say(chart.title)
    places = _places(chart, WIDTH - max((len(each.label) for each in chart.series), default=0))
    rows = []
    for each in chart.series:
        cells = ["–" if y is None else chart.y.text(y, exact=True) for y in map(each.at, places)]
        rows.append([each.label, *cells])
    print_table([chart.x.key, *map(chart.x.text, places)], rows)


def _places(chart: "Chart", room: int) -> list[float]:
    """The values of x to print: as many of the chart's places as fit."""
    places = chart.places()
    if chart.x.log and len(places) > 12:
        places = [x for x in places[:-1] if f"{x:.0f}".rstrip("0") in ("1", "2", "5")] + places[-1:]

    def fits(chosen: list[float]) -> bool:
        return sum(2 + max(len(chart.x.text(x)), 5) for x in chosen) <= min(room, 66)

    shorter = (
        [*(places[:-1:step] if chart.x.log else places[:-step]), places[-1]]
        for step in range(1, len(places))
    )
    return next(filter(fits, shorter), places[-1:])
