"""The leaderboard: the predictors in order, with their figures so far."""

from functools import partial

from rich.cells import cell_len

from spa_core.analysis.leaderboard import (
    Heading,
    ScoreColumn,
    best_accuracy_text,
    fitting,
    score_columns,
)
from spa_core.replay.snapshot import LATEST_EVENTS, LaneView
from spa_core.text import percent, share_text
from tui.screens.race.viewer import RaceCanvas
from tui.widgets.line import Line, fitted

_LATEST_WIDTH = 9
_MOST_DROP_ORDER = 6  # the screen leaves the other columns to the command line


class Leaderboard(RaceCanvas):
    """The predictors in order of the headline figure, with as many figures as fit."""

    def _columns(self, room: int) -> dict[str, ScoreColumn]:
        """Those of the command line's columns that fit in `room`, by name."""
        abstaining = any(view.threshold > 0 for view in self.viewer.snapshot.lanes)
        race = self.viewer.race
        users = len(race.users) if race.viewed_user is None else 1
        every = score_columns(race.scoring, abstaining, users)
        # No legend explains "±" here, and a tenth of a percent of answers would only flicker.
        margin = every["margin"].cell
        every["margin"] = ScoreColumn(
            Heading("±95%", "", 3 if abstaining and not race.scoring.target_accuracy else 2),
            lambda scored: margin(scored).strip("–"),
        )
        if not race.scoring.target_accuracy:
            every["applicability"] = every["applicability"]._replace(
                text=lambda scored: percent(scored.metrics.applicability, 0)
            )
        shown = [each for each in every.values() if each.heading.drop_order <= _MOST_DROP_ORDER]
        kept = fitting({each.heading: _width(each) for each in shown}, room, 1)
        return {name: each for name, each in every.items() if each.heading in kept}

    def draw(self, width: int, height: int) -> list[Line]:
        theme, ranked = self.theme, self.viewer.snapshot.ranked
        longest = max(9, *(cell_len(view.label) for view in ranked))
        latest = _LATEST_WIDTH if self.viewer.is_live else 0
        columns = self._columns(width - 5 - latest - min(longest, 15))
        label_width = width - 5 - latest - sum(map(_width, columns.values()))

        heading = Line("  # ", theme.muted).cell("predictor", label_width, theme.muted)
        for column in columns.values():
            heading.cell(column.heading.text, _width(column), theme.muted, right=True)
        heading.cell(f"last {LATEST_EVENTS}", latest, theme.muted, right=True)
        # The leader stays in view for as long as the focused one does.
        first = max(ranked.index(self.viewer.focused) - max(height - 2, 0), 0)
        shown = range(first, min(first + height - 1, len(ranked)))
        rows = [self._row(ranked[n], n + 1, label_width, columns, width) for n in shown]
        return [heading.pad(width).on(theme.band), *rows]

    def _row(
        self,
        view: LaneView,
        rank: int,
        label_width: int,
        columns: dict[str, ScoreColumn],
        width: int,
    ) -> Line:
        theme, colour, focused = self.theme, view.lane.colour, view is self.viewer.focused
        has_figure = view.scored is not None and view.scored.headline is not None
        line = Line("▌" if focused else " ", theme.series(colour))
        line.add(f"{rank if has_figure else '':>2} ", theme.muted)
        line.cell(view.label, label_width, theme.series(colour, bold=focused), cut="middle")
        if view.scored is None:
            failed = view.lane.run.error is not None
            note, style = ("failed", theme.bad) if failed else (view.waiting_for, theme.muted)
            line.cell(note, width - line.width - 1, style, right=True)
        elif view.scored.misses_target and view.scored.metrics.scored:
            unable = f"cannot reach {share_text(view.scored.scoring.target_accuracy or 0)}"
            best, room = best_accuracy_text(view.scored), width - line.width - 1
            note = fitted(room, f"{unable}: at most {best}", f"{unable}: {best}", unable)
            line.cell(note, room, theme.muted, right=True)
        else:
            for name, column in columns.items():
                style = theme.strong if name == view.scored.scoring.headline.key else theme.text
                style = theme.muted if name == "margin" or not has_figure else style
                line.cell(column.cell(view.scored), _width(column), style, right=True)
            if self.viewer.is_live:
                style = theme.strong if has_figure else theme.muted
                latest = view.scored.scoring.headline.text(view.latest_rate, rounded=True)
                line.cell(latest, _LATEST_WIDTH, style, right=True)
        line.pad(width).clickable(partial(self.viewer.focus_on, view.lane))
        return line.on(theme.selected) if focused else line


def _width(column: ScoreColumn) -> int:
    return 6 if column.heading.text == "±95%" else 1 + max(len(column.heading.text), 6)
