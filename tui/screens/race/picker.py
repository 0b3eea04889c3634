"""A line of choices, one of them chosen: predictors, or a screen's views."""

from collections.abc import Sequence
from functools import partial

from tui.screens.race.board import BoardCanvas
from tui.widgets.line import Line, shortened


def choice_line(items: Sequence[Line], chosen: int, width: int) -> Line:
    """Scrolled so that the chosen one shows."""
    first = 0
    while first < chosen and sum(item.width for item in items[first : chosen + 2]) >= width:
        first += 1
    line = Line("…" if first else "")
    for item in items[first:]:
        line.extend(item)
    return line


class PredictorPicker(BoardCanvas):
    def draw(self, width: int, height: int) -> list[Line]:
        board, items = self.board, []
        for view in board.snapshot.lanes:
            style = self.ink.series(view.lane.colour)
            if view is board.focused:
                style += self.ink.reversed
            click = partial(board.focus_on, view.lane)
            items.append(
                Line().add(
                    f" {shortened(view.label, width // 3)}{'…' * view.is_pending} ", style, click
                )
            )
        return [choice_line(items, board.snapshot.lanes.index(board.focused), width)]
