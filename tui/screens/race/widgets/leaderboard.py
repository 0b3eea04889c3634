"""The leaderboard: the predictors in order, with their final figures and those so far."""

from collections.abc import Sequence
from functools import partial

from rich.cells import cell_len

from spa_core.analysis.leaderboard import (
    Heading,
    ScoreColumn,
    best_accuracy_text,
    fitting,
    heading_of,
    score_columns,
)
from spa_core.replay.race import Lane
from spa_core.replay.snapshot import LATEST_EVENTS, LaneView
from spa_core.replay.whole_log import WholeLog
from spa_core.text import percent, share_text
from tui.screens.race.viewer import RaceCanvas
from tui.widgets.line import Line, fitted

_LATEST_WIDTH, _WHOLE_WIDTH = 9, 10
_MOST_DROP_ORDER = 6  # the screen leaves the other columns to the command line


class Leaderboard(RaceCanvas):
    """The predictors in order of the headline figure, with as many figures as fit.

    A replay's order is that of the whole log once that is known, so it stands still while playing.
    """

    _order: Sequence[Lane] = ()

    @property
    def has_thresholds(self) -> bool:
        """Whether some predictor may hold an answer back, which takes more columns to show."""
        race = self.viewer.race
        is_set = any(race.settings_of(lane).threshold for lane in race.lanes)
        return bool(is_set or race.scoring.target_accuracy)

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
        if self._whole is not None:
            key = race.scoring.headline.key
            every[key] = every[key]._replace(heading=Heading(" so far", "", 0))
        if not race.scoring.target_accuracy:
            every["applicability"] = every["applicability"]._replace(
                text=lambda scored: percent(scored.metrics.applicability, 0)
            )
        shown = [each for each in every.values() if each.heading.drop_order <= _MOST_DROP_ORDER]
        kept = fitting({each.heading: _width(each) for each in shown}, room, 1)
        return {name: each for name, each in every.items() if each.heading in kept}

    @property
    def _whole(self) -> WholeLog | None:
        """The final results, unless the cursor keeps to the end of a log that is growing."""
        viewer = self.viewer
        if viewer.whole is None or (viewer.race.stream.is_growing and viewer.playback.is_at_end):
            return None
        return viewer.whole.latest

    def _ranks(self) -> dict[LaneView, int | None]:
        """The rows in order, each with its rank. A rank that is not known is None."""
        views, whole = self.viewer.snapshot.ranked, self._whole
        figures = {view: view.scored for view in views}
        if whole is not None and whole.is_complete:
            self._order = whole.ranked
        if whole is not None and self._order and not self.viewer.playback.is_at_end:
            # While a change is being worked out, the rows stay where they were.
            places = {lane: place for place, lane in enumerate(self._order)}
            views = sorted(views, key=lambda view: places.get(view.lane, len(places)))
            figures = {v: whole.figures.get(v.lane) if whole.is_complete else None for v in views}
        return {
            view: rank if scored and scored.headline is not None else None
            for rank, (view, scored) in enumerate(figures.items(), 1)
        }

    def draw(self, width: int, height: int) -> list[Line]:
        theme, ranks, scoring = self.theme, self._ranks(), self.viewer.race.scoring
        latest = _LATEST_WIDTH if self.viewer.is_live else 0
        whole = 0 if self._whole is None else _WHOLE_WIDTH
        title = f"by {heading_of(scoring.headline, scoring)}" if whole else "predictor"
        longest = max(len(title), *(cell_len(view.label) for view in ranks))
        columns = self._columns(width - 5 - latest - whole - min(longest, 15))
        label_width = width - 5 - latest - whole - sum(map(_width, columns.values()))

        heading = Line("  # ", theme.muted).cell(title, label_width, theme.muted)
        in_view = "whole log" if self.viewer.race.viewed_user is None else "in all"
        heading.cell(in_view, whole, theme.accent, right=True)
        for column in columns.values():
            heading.cell(column.heading.text, _width(column), theme.muted, right=True)
        heading.cell(f"last {LATEST_EVENTS}", latest, theme.muted, right=True)
        # The leader stays in view for as long as the focused one does.
        first = max(list(ranks).index(self.viewer.focused) - max(height - 2, 0), 0)
        lines, is_airy = [heading.pad(width).on(theme.band)], height > 2 * len(ranks)
        for view, rank in list(ranks.items())[first : first + height - 1]:
            lines += [Line()] if is_airy else []
            lines.append(self._row(view, rank, label_width, columns, width))
        return lines

    def _row(
        self,
        view: LaneView,
        rank: int | None,
        label_width: int,
        columns: dict[str, ScoreColumn],
        width: int,
    ) -> Line:
        theme, colour, focused = self.theme, view.lane.colour, view is self.viewer.focused
        has_figure = view.scored is not None and view.scored.headline is not None
        line = Line("▌" if focused else " ", theme.series(colour))
        line.add(f"{rank or '':>2} ", theme.muted)
        line.cell(view.label, label_width, theme.series(colour, bold=focused), cut="middle")
        headline, whole = self.viewer.race.scoring.headline, self._whole
        if whole is not None:
            final = whole.figures.get(view.lane)
            shown = headline.text(final.headline) if final else ""
            line.cell(shown, _WHOLE_WIDTH, theme.strong, right=True)
        if view.scored is None:
            failed = view.lane.run.error is not None
            note, style = ("failed", theme.bad) if failed else (view.waiting_for, theme.muted)
            line.cell(note, width - line.width - 1, style, right=True)
        elif view.scored.misses_target and view.scored.metrics.scored:
            unable = f"cannot reach {share_text(view.scored.scoring.target_accuracy or 0)}"
            best, room = best_accuracy_text(view.scored), width - line.width - 1
            notes = [f"{unable}: at most {best}", f"{unable}: {best}"]
            if not self.viewer.playback.is_at_end:  # the whole log's figure may say otherwise
                notes = [f"{unable} yet: at most {best}", f" at most {best} so far"]
            note = fitted(room, *notes, f" at most {best}", "")
            line.cell(note, room, theme.muted, right=True)
        else:
            for name, column in columns.items():
                style = theme.text if whole else theme.strong
                style = style if name == headline.key and has_figure else theme.muted
                line.cell(column.cell(view.scored), _width(column), style, right=True)
            if self.viewer.is_live:
                style = theme.strong if has_figure else theme.muted
                latest = headline.text(view.latest_rate, rounded=True)
                line.cell(latest, _LATEST_WIDTH, style, right=True)
        line.pad(width).clickable(partial(self.viewer.focus_on, view.lane))
        return line.on(theme.selected) if focused else line


def _width(column: ScoreColumn) -> int:
    return 6 if column.heading.text == "±95%" else 2 + max(len(column.heading.text), 5)
