"""Every predictor's top k, side by side: as cards where they fit, else a row each."""

from functools import partial
from math import ceil
from typing import NamedTuple

from rich.cells import cell_len
from rich.style import Style

from spa_core.predictors.model import Prediction
from spa_core.replay.past import is_new
from spa_core.replay.snapshot import LATEST_EVENTS, LaneView, Mark
from tui.screens.race.viewer import RaceCanvas, RaceViewer
from tui.widgets.canvas import window
from tui.widgets.line import CARD_MARGIN, CardBorder, Line, paragraph, side_by_side

_NARROWEST_CARD, _BEST_CARD = 30, 46
_NARROWEST_NAME, _WIDEST_CELL = 8, 48
_SHORTEST_BAR, _LONGEST_BAR = 3, 24
_FIGURE_WIDTH, _GAP = 4, 2  # of a probability in a narrow cell, and between a row's cells
_SHORT_LIST = 10  # a longer one is numbered, and may stand in several columns of a card
_NUMBER_WIDTH = 4
_BOLD = Style(bold=True)
_GLYPHS = {Mark.HIT: "✓", Mark.TIED: "◐", Mark.MISSED: "✗", Mark.ABSTAINED: "·"}
_OUTCOMES = {Mark.HIT: "hits", Mark.TIED: "ties", Mark.MISSED: "misses", Mark.ABSTAINED: "abstains"}


class Arrangement(NamedTuple):
    """How the panels are laid out."""

    columns: int
    """Of cards; 0 for rows."""
    height: int


def arrange(lanes: int, top_k: int, width: int, room: int) -> Arrangement:
    """The best that fits in `room` lines."""
    fitting = []
    for columns in range(1, min(lanes, width // _NARROWEST_CARD) + 1):
        rows = ceil(lanes / columns)
        lines = min(top_k, room // rows - 2)
        if lines >= min(top_k, _SHORT_LIST):
            fitting.append(Arrangement(columns, rows * (lines + 2)))

    def misfit(cards: Arrangement) -> float:
        return -lanes % cards.columns + abs(width / cards.columns - _BEST_CARD) / 30

    return min(fitting, key=misfit, default=Arrangement(0, max(min(lanes, room), 1)))


class Panels(RaceCanvas):
    """Every predictor's top k, as cards in `columns` columns, or as rows if that is 0.

    If it is `revealing`, or a jump has revealed the coming action, the only mark is for that one.
    """

    columns = 0

    def __init__(self, viewer: RaceViewer, *, revealing: bool = False) -> None:
        super().__init__(viewer)
        self._revealing = revealing

    @property
    def _revealed(self) -> str | None:
        return self.viewer.race.next_action if self._revealing else self.viewer.revealed

    def draw(self, width: int, height: int) -> list[Line]:
        views = self.viewer.snapshot.lanes
        if not self.columns:
            label_width = min(max(cell_len(view.label) for view in views), width // 4)
            shown = window(len(views), height, views.index(self.viewer.focused))
            return [self._row(views[number], width, label_width) for number in shown]
        edges = [width * column // self.columns for column in range(self.columns + 1)]
        lines, depth = [], max(height // ceil(len(views) / self.columns) - 2, 1)
        for first in range(0, len(views), self.columns):
            row = zip(views[first : first + self.columns], edges, edges[1:], strict=False)
            lines += side_by_side((self._card(view, b - a, depth), b - a) for view, a, b in row)
        return lines

    def _card(self, view: LaneView, width: int, depth: int) -> list[Line]:
        theme, inner = self.theme, width - CARD_MARGIN
        border = CardBorder(theme, view.lane.colour, view is self.viewer.focused, width)
        figure, note, marks = Line(), Line(), Line()
        headline = self.viewer.race.scoring.headline
        if view.predictions and not view.answers:
            note.add(f" abstains: under {view.threshold:g} ", theme.warning)
        elif view.predictions and view.waiting_for:
            note.add(f" {view.waiting_for} ", theme.muted)
        elif view.whole_sessions:
            note.add(" whole sessions ", theme.muted)
        elif self.viewer.is_live and (rate := view.latest_rate) is not None:
            note.add(f" last {LATEST_EVENTS}: ", theme.muted)
            note.add(f"{headline.text(rate, rounded=True)} ", theme.strong)
        if view.scored and view.scored.headline is not None:
            figure.add(f" {headline.text(view.scored.headline)}", theme.text)
            figure.add(headline.suffix, theme.muted)
        elif view.scored and view.scored.misses_target and view.scored.metrics.scored:
            figure.add(" under target", theme.muted)
        figure.add(" " if figure.width else "")
        if self._revealed is not None and view.coming_mark is not None:
            marks.add(" ").extend(self._marks(view, 1))
            marks.add(f" {_OUTCOMES[view.coming_mark]} ", self._style_of(view.coming_mark))
            marks = marks if marks.width + note.width <= inner + 2 else Line()
        elif (latest := self._marks(view, min(inner - note.width, LATEST_EVENTS))).width:
            marks.add(" ").extend(latest).add(" ")

        body = self._in_columns(view, inner, depth)
        body = body or paragraph(self._why_empty(view), inner, self._style_of_note(view), indent=0)
        body = border.sides(body, depth)
        lines = [border.top(view.label, figure), *body, border.bottom(note, marks)]
        return [line.clickable(partial(self.viewer.focus_on, view.lane)) for line in lines]

    def _in_columns(self, view: LaneView, width: int, depth: int) -> list[Line]:
        """Its predictions in `depth` lines, and in as many columns as k needs and there is room."""
        needed = ceil(self.viewer.race.scoring.top_k / depth)
        count = self._cells_in(width + 1, 1, needed)
        each = (width + 1) // count
        cells = self._candidates(view, each - 1, count * depth)
        lines = cells[:depth]
        for place, cell in enumerate(cells[depth:]):
            lines[place % depth].add(" ").extend(cell)
        return lines

    def _row(self, view: LaneView, width: int, label_width: int) -> Line:
        theme, colour, focused = self.theme, view.lane.colour, view is self.viewer.focused
        line = Line("▌" if focused else " ", theme.series(colour))
        marks = 1 if width < 100 else 5  # they come first, being about the past
        line.flush_right(self._marks(view, marks), line.width + marks).add(" ")
        line.cell(view.label, label_width, theme.series(colour, bold=focused), cut="middle")

        room = width - line.width - 1
        count = self._cells_in(room, _GAP, self.viewer.race.scoring.top_k)
        cell = min(room // count, _WIDEST_CELL) - _GAP
        cells = self._candidates(view, cell, count)
        if not cells:
            cells = [Line().cell(self._why_empty(view), room - 2, self._style_of_note(view))]
        elif view.predictions and not view.answers:
            cells.insert(0, Line().cell(f"under {view.threshold:g}", cell, theme.warning))
        for each in cells[:count]:
            line.add("  ").extend(each)
        line.pad(width).clickable(partial(self.viewer.focus_on, view.lane))
        return line.on(theme.selected) if focused else line

    def _cells_in(self, room: int, gap: int, wanted: int) -> int:
        """How many predictions stand in a line: fewer readable names come before more broken."""
        around = gap + _FIGURE_WIDTH + (_NUMBER_WIDTH if self._is_long else 0)
        counts = range(min(wanted, room // (around + _NARROWEST_NAME)), 1, -1)
        names = self.viewer.short_names
        return next((n for n in counts if names.are_mostly_readable(room // n - around)), 1)

    @property
    def _is_long(self) -> bool:
        return self.viewer.race.scoring.top_k > _SHORT_LIST

    def _listed(self, view: LaneView, width: int, most: int) -> list[Line]:
        """Its first predictions. In a long list, a revealed action further down takes the last."""
        predictions = view.predictions or []
        if not self._is_long:
            return [self._prediction(view, each, width) for each in predictions[:most]]
        actions = [each.action for each in predictions]
        ranks = list(range(min(len(actions), most)))
        if self._revealed in actions[most:] and ranks:
            ranks[-1] = actions.index(self._revealed)
        return [
            Line(f"{rank + 1:>{_NUMBER_WIDTH - 1}} ", self.theme.muted).extend(
                self._prediction(view, predictions[rank], width - _NUMBER_WIDTH)
            )
            for rank in ranks
        ]

    def _candidates(self, view: LaneView, width: int, most: int) -> list[Line]:
        """Its predictions, after its suggestion for the typed text if that is none of them."""
        lines = self._listed(view, width, most)
        line = view.suggestion
        if line is None or view.predictions is None or not self.viewer.snapshot.typed:
            return lines
        if line in dict(view.predictions):
            return lines
        race = self.viewer.race
        usual = " suggested" if width >= 28 else " →"
        tag = " new" if is_new(race, line, race.cursor) else usual
        suggested = self._action(line, width - len(tag), self.theme.text)
        return [suggested.add(tag, self.theme.series(view.lane.colour)), *lines][:most]

    def _action(self, action: str, width: int, style: Style) -> Line:
        """An action in exactly `width` cells. What is typed of it is dimmed, and is cut first."""
        typed = self.viewer.snapshot.typed
        if not typed or width < 1:
            return Line().cell(self.viewer.short_names.fit(action, width), width, style)
        rest = action[len(typed) :]
        room = max(width - cell_len(rest[:width]), min(width // 3, 4), 1)
        shown = typed if len(typed) <= room else "…" + typed[len(typed) - room + 1 :]
        line = Line(shown, self.theme.muted)
        return line.cell(rest, width - line.width, style).pad(width)

    def _prediction(self, view: LaneView, prediction: Prediction, width: int) -> Line:
        theme, (action, probability) = self.theme, prediction
        leads = view.answers and view.predictions is not None and prediction is view.predictions[0]
        figure = f"{probability:.2f}"
        if width < 24:
            figure = figure[1:] if probability < 1 else "1.0"
        room = width - len(figure) - 1
        # Bars take only what the usual names leave, and give way to a longer one.
        spare = room - 1 - max(self.viewer.short_names.usual_width, _NARROWEST_NAME)
        length = min(spare, width * 2 // 5, _LONGEST_BAR)
        text, strength = (theme.text, 0.7) if view.answers else (theme.muted, 0.4)
        if leads:
            text, strength = theme.strong if self._revealed is None else theme.text, 1.0
        if action == self._revealed:
            text = theme.good + _BOLD
        if length < _SHORTEST_BAR or cell_len(action[:width]) >= room - length:
            line = self._action(action, room, text)
        else:
            line = self._action(action, room - length - 1, text).add(" ")
            line.meter(probability, length, theme.series(view.lane.colour, strength), theme.track)
        return line.add(f" {figure}", theme.text if leads else theme.muted)

    def _marks(self, view: LaneView, most: int) -> Line:
        """Its latest marks, with faint misses as they are so common; or else the revealed one."""
        line, theme, marks = Line(), self.theme, view.marks
        if self._revealed is not None:
            if (coming := view.coming_mark) is None:
                return line
            return line.glyph(_GLYPHS[coming], self._style_of(coming))
        quiet = {Mark.MISSED: theme.faint, Mark.ABSTAINED: theme.muted}
        for mark in marks[max(len(marks) - most, 0) :]:
            line.glyph(_GLYPHS[mark], quiet.get(mark, theme.quietly_good))
        return line

    def _style_of(self, mark: Mark) -> Style:
        theme = self.theme
        styles = {Mark.HIT: theme.good, Mark.TIED: theme.warning, Mark.MISSED: theme.bad}
        return styles.get(mark, theme.muted)

    def _why_empty(self, view: LaneView) -> str:
        if view.predictions is None:
            return view.waiting_for
        if self.viewer.snapshot.typed:
            return "knows nothing that starts so"
        return "abstains: nothing to go on yet"

    def _style_of_note(self, view: LaneView) -> Style:
        return self.theme.bad if view.lane.run.error else self.theme.muted

    def on_mouse_scroll_down(self) -> None:
        self.viewer.move_focus(1)

    def on_mouse_scroll_up(self) -> None:
        self.viewer.move_focus(-1)
