"""Each predictor's hit rate as the log went on."""

from spa_core.replay.running import running_hit_rate
from tui.screens.race.board import WINDOWS, BoardCanvas
from tui.widgets.line import Line, centred
from tui.widgets.plot import Axis, Curve, count_text, percent_axis, plot


class RunningChart(BoardCanvas):
    def draw(self, width: int, height: int) -> list[Line]:
        ink, board = self.ink, self.board
        over = "so far" if board.window is None else f"over the last {board.window:,}"
        title = Line(" hit rate ", ink.muted).add(over, ink.accent, self.next_window)
        hint = Line("o", ink.key).add(" window ", ink.muted).clickable(self.next_window)
        title.flush_right(hint if title.width + hint.width < width else Line(), width).on(ink.band)

        start, curves = board.race.span[0], []
        for view in [*board.rivals[::-1], board.focused]:
            if view.scored:
                x, y = running_hit_rate(view.scored, 2 * width, board.window)
                focused = view is board.focused
                style = ink.series(view.lane.colour, 1.0 if focused else 0.7, bold=focused)
                shown = slice((len(x) - 1) % (every := len(x) // (4 * width) + 1), None, every)
                curves.append(Curve(x[shown] - start, y[shown], style, view.label))
        curves = [curve for curve in curves if len(curve.x) > 1]
        if not curves:
            return [title, *centred(self._why_empty(), width, height - 1, ink.muted)]

        # The first few events swing wildly, and would flatten all the rest. So would a straggler.
        straggler = _straggler(curves)
        y_axis = percent_axis([c.y[len(c.y) // 8 :] for c in curves if c is not straggler])
        if straggler is not None and straggler.y[-1] < y_axis.low:
            curves = [c._replace(label=f"{c.label} ↓") if c is straggler else c for c in curves]
        x_axis = Axis(0, board.race.cursor - start, count_text, whole=True)
        return [title, *plot(ink, width, height - 1, curves, x_axis, y_axis)]

    def _why_empty(self) -> str:
        race = self.board.race
        if race.cursor - race.span[0] < 2:
            return "The hit rates are drawn here as the actions come."
        if race.scoring.warmup and any(view.scored for view in self.board.snapshot.lanes):
            return "Nothing is scored until the warm-up is over."
        return "Working it out…"

    def next_window(self) -> None:
        self.board.window = WINDOWS[(WINDOWS.index(self.board.window) + 1) % len(WINDOWS)]
        self.board.changed()


def _straggler(curves: list[Curve]) -> Curve | None:
    """One that trails by more than the others' whole spread, unless it is the focused, last one."""
    if len(curves) < 4:
        return None
    lowest, next_lowest, *_, highest = sorted(curves, key=lambda curve: curve.y[-1])
    trails = next_lowest.y[-1] - lowest.y[-1] > max(highest.y[-1] - next_lowest.y[-1], 0.1)
    return lowest if trails and lowest is not curves[-1] else None
