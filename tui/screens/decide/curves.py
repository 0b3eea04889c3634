"""The four curves, each with a line on where the focused predictor stands."""

from collections.abc import Callable
from dataclasses import replace

from rich.style import Style

from spa_core.analysis.chart import Chart, Series
from spa_core.analysis.curves import curve
from spa_core.evaluation.scored import Scored
from spa_core.progress import Progress
from spa_core.text import percent
from tui.screens.decide.view import View
from tui.theme import Ink
from tui.widgets.charts import chart_lines
from tui.widgets.line import Line, paragraph


class CurveView(View[Chart]):
    def depends_on(self) -> None:
        return None

    def job(self) -> Callable[[Progress], Chart]:
        line_up = [view.scored for view in self.board.snapshot.lanes]
        return lambda _: curve(self.name, line_up)

    def standing(self, scored: Scored) -> str:
        metrics = scored.metrics
        return (
            f"at threshold {scored.scoring.threshold:g} answers {percent(metrics.applicability)} "
            f"of the time, and is then right {percent(metrics.accuracy)}."
        )

    def draw(self, ink: Ink, finding: Chart, width: int, height: int) -> list[Line]:
        views, focused = self.board.snapshot.lanes, self.board.focused

        def style_of(series: Series) -> Style:
            view = views[series.position]
            return ink.series(
                view.lane.colour, 1.0 if view is focused else 0.7, bold=view is focused
            )

        standing = Line(f" {focused.label} ", ink.series(focused.lane.colour, bold=True))
        standing.add(
            self.standing(focused.scored) if focused.scored else focused.waiting_for, ink.text
        )
        foot = [standing, *paragraph(finding.note, width, ink.muted)]
        on_top = sorted(finding.series, key=lambda series: views[series.position] is focused)
        chart = replace(finding, series=tuple(on_top))
        return chart_lines(ink, chart, width, height - len(foot), style_of) + foot


class ThresholdCurve(CurveView):
    name = "applicability"


class HistoryCurve(CurveView):
    name = "history"

    def standing(self, scored: Scored) -> str:
        return f"comes to a hit rate of {percent(scored.metrics.hit_rate)}."


class TopKCurve(CurveView):
    name = "top-k"
    adjusts = "top_k"

    def standing(self, scored: Scored) -> str:
        rate = percent(scored.metrics.top_k_hit_rate)
        return f"has the true action among its first {scored.scoring.top_k} {rate} of the time."


class CalibrationCurve(CurveView):
    name = "calibration"

    def standing(self, scored: Scored) -> str:
        error = scored.calibration.error
        if error is None:
            return "has not answered yet."
        return f"misjudges its own accuracy by {100 * error:.1f} points on average."
