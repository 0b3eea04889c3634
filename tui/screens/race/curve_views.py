"""The four tabs of the decide screen that draw a line for each predictor."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from spa_core.analysis.chart import Chart, Series
from spa_core.analysis.curves import NO_HISTORY, curve
from spa_core.evaluation.scored import Scored
from spa_core.progress import Progress
from spa_core.text import counted, percent
from tui.screens.race.decide_views import DecideView
from tui.theme import ThemeStyles
from tui.widgets.line import Line, centred, paragraph
from tui.widgets.plot import Emphasis, PlotCursor, PlotLine, chart_lines, series_line


class CurveView(DecideView[Chart]):
    """A chart with a curve for each predictor. `name` is the kind of curve."""

    def depends_on(self) -> None:
        return None

    def job(self) -> Callable[[Progress], Chart]:
        line_up = [view.scored for view in self.viewer.snapshot.lanes]
        return lambda _: curve(self.name, line_up)

    def cursor(self, series: Series) -> PlotCursor | None:
        """Where the lines are read off, if they are. `series` is any one of them."""
        return None

    def figures(self, series: Series) -> Sequence[str]:
        """What one line reads at the cursor."""
        return ()

    @abstractmethod
    def summary(self, scored: Scored, series: Series) -> str:
        """The rest of a sentence that starts with the focused predictor's name."""

    def draw(self, theme: ThemeStyles, result: Chart, width: int, height: int) -> list[Line]:
        if result.note == NO_HISTORY:
            return centred(result.note, width, height, theme.muted)
        views, focused = self.viewer.snapshot.lanes, self.viewer.focused
        drawn = [each for each in result.series if len(each.x)]
        own = next((each for each in drawn if views[each.position] is focused), None)
        if not focused.scored:
            summary = focused.waiting_for
        elif own:
            summary = self.summary(focused.scored, own)
        else:
            summary = "misses the target." if focused.scored.misses_target else "has no line yet."
        foot = paragraph(f"{focused.label} {summary}", width, theme.text)
        foot += paragraph(result.note, width, theme.muted)
        lines, cursor = list(map(self._line, drawn)), self.cursor(drawn[0]) if drawn else None
        room = height - len(foot)
        above = chart_lines(theme, result, width, room, lines, cursor)
        return [*above, *(Line() for _ in range(room - len(above))), *foot]

    def _line(self, series: Series) -> PlotLine:
        viewer = self.viewer
        view = viewer.snapshot.lanes[series.position]
        return series_line(series, view.lane.colour)._replace(
            emphasis=Emphasis.of(view, viewer.focused, viewer.rival_view),
            label=view.label,
            figures=self.figures(series),
            click=partial(viewer.focus_on, view.lane),
        )


class ThresholdView(CurveView):
    """Accuracy against the share of events answered, as the threshold varies."""

    name = "applicability"

    def summary(self, scored: Scored, series: Series) -> str:
        metrics = scored.metrics
        answers = f"at threshold {scored.scoring.threshold:g} answers"
        if metrics.accuracy is None:
            return f"{answers} nothing."
        return (
            f"{answers} {percent(metrics.applicability)} of the time, "
            f"and is then right {percent(metrics.accuracy)}."
        )


class HistoryView(CurveView):
    """The hit rate against the number of events learned, which is read off at a cursor."""

    name, adjusts, follows_question = "history", "history", True
    events = 50.0
    """The cursor stands on the first point from here on, or else on the last."""

    def move(self, chart: Chart, steps: int) -> None:
        """Move the cursor by so many points."""
        if series := next((each for each in chart.series if len(each.x)), None):
            self._move_to(series.x[np.clip(self._point(series) + steps, 0, len(series.x) - 1)])

    def _move_to(self, events: float) -> None:
        self.events = events
        self.viewer.changed()

    def _point(self, series: Series) -> int:
        return min(int(series.x.searchsorted(self.events)), len(series.x) - 1)

    def cursor(self, series: Series) -> PlotCursor:
        sizes, size = series.x, series.x[self._point(series)]
        return PlotCursor(size, f"n={size:,.0f}", ("first n", "at n"), sizes, self._move_to)

    def figures(self, series: Series) -> Sequence[str]:
        at = self._point(series)
        figure = self.viewer.race.stream.question.figures[0]
        return figure.text(series.y[at]), figure.text(series.extra["second_half"][at])

    def summary(self, scored: Scored, series: Series) -> str:
        at, (first, latest) = self._point(series), self.figures(series)
        size, everyone = int(series.x[at]), len(scored.user_bounds) - 1
        events = f"the first {counted(size, 'event')}"
        does = f"gets {first}{scored.scoring.question_kind.figures[0].suffix} over"
        text = f"{does} {events}, and {latest} at n (events {size // 2 + 1:,}–{size:,})."
        if (users := series.extra["second_half_users"][at]) < everyone:
            text += f" Only {users:,} of {everyone:,} users have any of those."
        return text

    def _line(self, series: Series) -> PlotLine:
        line, at = super()._line(series), self._point(series)
        return line._replace(marker=(series.x[at], series.y[at])) if line.emphasis else line


class TopKView(CurveView):
    """The hit rate against the number of predictions shown."""

    name = "top-k"
    adjusts = "top_k"

    def cursor(self, series: Series) -> PlotCursor:
        k = self.viewer.race.scoring.top_k
        return PlotCursor(k, f"k={k}", (f"top {k}",), series.x, self._move_to)

    def _move_to(self, k: float) -> None:
        self.viewer.race.set_scoring("top_k", int(k))
        self.viewer.changed()

    def figures(self, series: Series) -> Sequence[str]:
        return (percent(series.y[self.viewer.race.scoring.top_k - 1]),)

    def summary(self, scored: Scored, series: Series) -> str:
        rate = percent(scored.metrics.top_k_hit_rate)
        return f"has the true action among its first {scored.scoring.top_k} on {rate} of events."


class CalibrationView(CurveView):
    """Accuracy against the confidence that the predictor stated."""

    name = "calibration"

    def summary(self, scored: Scored, series: Series) -> str:
        error = scored.calibration.error
        if error is None:
            return "has not answered yet."
        return f"misjudges its own accuracy by {100 * error:.1f} points on average."
