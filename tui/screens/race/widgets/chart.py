"""The chart beside the leaderboard: its first figure, as the log went on."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from spa_core.analysis.curves import running_headline
from tui.screens.race.viewer import RaceCanvas
from tui.widgets.axes import PlotAxis, count_text, percent_range
from tui.widgets.line import Line, centred, fitted
from tui.widgets.plot import Emphasis, PlotLine, plot, without_straggler


class RunningChart(RaceCanvas):
    """Each predictor's headline figure as the log went on."""

    def draw(self, width: int, height: int) -> list[Line]:
        theme, viewer = self.theme, self.viewer
        title, over = Line(f" {viewer.race.scoring.headline.label} ", theme.muted), "so far"
        if viewer.window is not None:
            last = f"last {viewer.window:,}"
            over = fitted(width - title.width, f"over the {last}", last)
        title.add(over, theme.accent, self.next_window)
        hint = Line("o", theme.key).add(" window ", theme.muted).clickable(self.next_window)
        title.flush_right(hint if title.width + hint.width < width else Line(), width)
        title.on(theme.band)

        start, lines, bright = viewer.race.span[0], [], (viewer.focused, viewer.rival_view)
        for view in viewer.snapshot.ranked[::-1]:
            if view.scored:
                x, y = running_headline(view.scored, 2 * width, viewer.window)
                every = len(x) // (2 * width) + 1
                shown = slice((len(x) - 1) % every, None, every)  # with the last point
                look = view.lane.colour, Emphasis.of(view, *bright), view.label
                choose = partial(viewer.focus_on, view.lane)
                lines.append(PlotLine(x[shown] - start, y[shown], *look, click=choose))
        lines = [line for line in lines if len(line.x) > 1]
        if not lines:
            return [title, *centred(self._why_empty(), width, height - 1, theme.muted)]

        y_range = _steady_range(without_straggler(lines))
        x_axis = PlotAxis(0, viewer.race.cursor - start, count_text, whole=True)
        form = viewer.race.scoring.headline.form
        drawn = plot(theme, width, height - 1, lines, x_axis, y_range, form=form)
        return [title, *drawn]

    def _why_empty(self) -> str:
        race = self.viewer.race
        if race.cursor - race.span[0] < 2:
            return "The chart is drawn here as the actions come."
        views = self.viewer.snapshot.lanes
        if all(view.scored and view.scored.misses_target for view in views):
            return "No predictor reaches the target so far."
        if race.scoring.warmup and any(view.scored for view in views):
            return "Nothing is scored until the warm-up is over."
        return "Working it out…"

    def next_window(self) -> None:
        """Average over the next of the viewer's `windows`."""
        windows = self.viewer.windows
        self.viewer.window = windows[(windows.index(self.viewer.window) + 1) % len(windows)]
        self.viewer.changed()


def _steady_range(lines: Sequence[PlotLine]) -> tuple[float, float]:
    """The range of y, without the wild swings at the start of the log and of each user."""
    later = np.sort(np.concatenate([line.y[len(line.y) // 8 :] for line in lines]))
    return percent_range([later[len(later) // 25 :], *(line.y[-1:] for line in lines)])
