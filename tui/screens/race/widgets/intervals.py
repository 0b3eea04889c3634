"""The time view: each predictor's interval lies on one axis with the true time."""

import math
import time
from functools import partial
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from spa_core.predictors.event import END
from spa_core.predictors.questions.time import KINDS, TIME, noted_time
from spa_core.predictors.timing.estimates import Duration
from spa_core.replay.snapshot import LaneView
from spa_core.text import time_text
from tui.screens.race.viewer import RaceCanvas
from tui.widgets.canvas import window
from tui.widgets.line import Line, centred, shortened

_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
# The roundest come first, and get a label if there is not room for all.
_TICKS: dict[float, str] = {
    **{1: "1 s", _MINUTE: "1 min", _HOUR: "1 h", _DAY: "1 d", 30 * _DAY: "30 d", _YEAR: "1 year"},
    **{0.001: "1 ms", 10: "10 s", 10 * _MINUTE: "10 min", 7 * _DAY: "7 d", 0.1: "100 ms"},
    **{6 * _HOUR: "6 h", 0.01: "10 ms", 100 * _DAY: "100 d", 3 * _YEAR: "3 years"},
    **{3: "3 s", 30: "30 s", 3 * _MINUTE: "3 min", 30 * _MINUTE: "30 min", 3 * _DAY: "3 d"},
}
_SAMPLED = 2000  # true times, from which the axis gets its range
_FIGURE = 9  # cells for a duration
_WIDE = 120  # from here on there is room for the ends of each interval


class _Axis(NamedTuple):
    """Durations from 0 up: evenly spaced up to about `shortest`, and then by their logarithm."""

    shortest: float
    longest: float
    cells: int

    @classmethod
    def over(cls, usual: list[float], shown: list[float], cells: int) -> "_Axis":
        """From one tick to another, so that it seldom changes. It holds all that are `shown`."""
        some = [each for each in usual if each > 0] or [1.0]
        low, high = np.quantile(some, 0.1), max(_MINUTE * (len(some) < 20), *some, *shown)
        shortest = max((tick for tick in _TICKS if tick <= low), default=min(_TICKS))
        longest = min((tick for tick in _TICKS if tick >= max(high, 10 * shortest)), default=high)
        return cls(shortest, longest, cells)

    def cell(self, seconds: float) -> int:
        share = math.log1p(seconds / self.shortest) / math.log1p(self.longest / self.shortest)
        return round(min(share, 1) * (self.cells - 1))

    def labels(self) -> dict[int, tuple[int, str]]:
        """By a tick's cell: where its label begins, and that label. None touches another."""
        placed: dict[int, tuple[int, str]] = {}
        ticks = {
            tick: text for tick, text in _TICKS.items() if self.shortest <= tick <= self.longest
        }
        for tick, text in ({0: "0"} | ticks).items():
            start = min(max(self.cell(tick) - len(text) // 2, 0), self.cells - len(text))
            apart = (
                start > at + len(it) + 1 or at > start + len(text) + 1 for at, it in placed.values()
            )
            if start >= 0 and all(apart):
                placed[self.cell(tick)] = start, text
        return placed


class _Block(NamedTuple):
    """One time, with what each predictor expects of it."""

    title: str
    true: float | None
    remark: str
    """What came at the true time, or why there is none."""
    expected: list[Duration | None]
    is_running: bool = False
    """Whether `true` is only how long the wait has been so far."""


class Intervals(RaceCanvas):
    """A block for the next event and, where sessions end, one for the last.

    Where actions are typed, one block is about the latest action and one about the coming one.
    """

    suits_typing = True

    @property
    def heading_lines(self) -> int:  # type: ignore[override]
        race = self.viewer.race
        return 4 + len(race.lanes) if self.viewer.is_live or race.stream.has_ends else 3

    def on_mount(self) -> None:
        if self.viewer.is_live:
            self.set_interval(1, self._show_the_wait)

    def _show_the_wait(self) -> None:
        if self.display and len(self.viewer.race.stream):
            self.redraw()

    def draw(self, width: int, height: int) -> list[Line]:
        theme, viewer, views = self.theme, self.viewer, self.viewer.snapshot.lanes
        if not (blocks := self._blocks()):
            hint = "When each predictor expects the next action is shown here, once there is one."
            return centred(hint, width, height, theme.muted)
        if not viewer.inputs.times:
            return centred(TIME.why_not(viewer.race.stream.events), width, height, theme.muted)
        if height < 2 + 2 * len(blocks):
            blocks = blocks[-1:] if viewer.is_live else blocks[:1]

        left = min(max(11, *(cell_len(view.label) for view in views)), width // 5) + 3
        right = 2 * _FIGURE + 3 + (2 * _FIGURE + 2 if width >= _WIDE else 0)
        known = [block.true for block in blocks if block.true is not None]
        known += [each.high for block in blocks for each in block.expected if each]
        axis = _Axis.over(self._usual_times(), known, max(width - left - right, 8))
        rows = min((height - 2) // len(blocks) - 1, len(views))
        spare = height - 2 - len(blocks) * (rows + 1)
        lines = [self._heading(width, left)]
        for block in blocks:
            lines += [Line()] * (spare >= len(blocks))
            lines.append(self._truth(block, axis, left, width))
            for number in window(len(views), rows, views.index(viewer.focused)):
                lines.append(self._row(views[number], block, number, axis, left, width))
        ruler = Line()
        for start, text in sorted(axis.labels().values()):
            ruler.pad(start).add(text, theme.muted)
        return [*lines, Line().pad(left).extend(ruler)]

    # What is shown

    def _blocks(self) -> list[_Block]:
        race, action = self.viewer.race, self.viewer.snapshot.action
        if self.viewer.is_live and self.viewer.playback.is_at_end and race.has_next:
            typed = [] if action is None else [self._noted("next", "last action", action)]
            return [*typed, self._coming()]
        if action is None:
            return []
        title = "last event" if race.next_action is None else "next event"
        blocks = [self._noted("next", title, "the case ends" if action == END else action)]
        return (
            [*blocks, self._noted("remaining", "end of case", "")]
            if race.stream.has_ends
            else blocks
        )

    def _noted(self, kind: str, title: str, remark: str) -> _Block:
        """The block for an event that has been scored."""
        views = self.viewer.snapshot.lanes
        noted = [noted_time(view.noted, kind) if view.noted else (None, None) for view in views]
        true = next((true for true, _ in noted if true is not None), None)
        if true is None and any(view.noted for view in views):
            remark = self._why_no_time(kind)
        return _Block(title, true, remark, [expected for _, expected in noted])

    def _why_no_time(self, kind: str) -> str:
        race = self.viewer.race
        event = race.stream.events[race.detail_position]
        if kind == "remaining" and self.viewer.snapshot.action == END:
            return "the case is over, so this is not scored"
        is_first = event["opens"] or race.detail_position == race.user_start
        return "it begins its session, so it has no pause" if is_first else "its time is unknown"

    def _coming(self) -> _Block:
        """The block for the action that is still to be typed."""
        race, views = self.viewer.race, self.viewer.snapshot.lanes
        expected = [view.detail and view.detail.next for view in views]
        if race.upcoming["opens"][0]:
            return _Block("next action", None, "it will begin a session", expected)
        if not len(race.stream):
            return _Block("next action", None, "", expected)
        waited = max(time.time() - race.stream.events["time"][-1], 0)
        return _Block("next action", math.floor(waited), "so far", expected, is_running=True)

    def _usual_times(self) -> list[float]:
        run = max((view.lane.run for view in self.viewer.snapshot.lanes), key=lambda r: r.scored)
        some = slice(0, run.scored, run.scored // _SAMPLED + 1)
        true = np.concatenate([run.results.trace.own[f"{kind}_seconds"][some] for kind in KINDS])
        usual: list[float] = true[~np.isnan(true)].tolist()
        return usual

    # How it is drawn

    def _heading(self, width: int, left: int) -> Line:
        theme = self.theme
        heading = Line(" ").cell("when", left - 1, theme.muted)
        heading.add("━━●━━", theme.text).add(" 80% interval", theme.muted)
        heading.add("  ┃", theme.strong).add(" true time", theme.muted)
        figures = Line()
        if width >= _WIDE:
            figures.cell("from", _FIGURE + 1, theme.muted, right=True)
            figures.cell("to", _FIGURE + 1, theme.muted, right=True)
        figures.cell("expected", _FIGURE, theme.muted, right=True)
        figures.cell("off by", _FIGURE, theme.muted, right=True).add("   ")
        return heading.flush_right(figures, width).on(theme.band)

    def _truth(self, block: _Block, axis: _Axis, left: int, width: int) -> Line:
        """A block's first line, with the true time beside its mark."""
        theme = self.theme
        line = Line(" ").cell(block.title, left - 1, theme.strong)
        if block.true is None:
            return line.add(shortened(block.remark, width - left), theme.muted)
        style, at = theme.accent if block.is_running else theme.strong, left + axis.cell(block.true)
        after, before = width - at - 3, at - left - 1
        text = Line(time_text(block.true), style)
        is_after = text.width + cell_len(block.remark) < after or after >= before
        if block.remark:
            room = (after if is_after else before) - text.width - 1
            text.add(f" {self.viewer.short_names.fit(block.remark, room)}", theme.muted)
        if is_after:
            return line.pad(at).add("▼ ", style).extend(text)
        return line.flush_right(text.add(" ▼", style), at + 1)

    def _row(
        self, view: LaneView, block: _Block, number: int, axis: _Axis, left: int, width: int
    ) -> Line:
        theme, expected = self.theme, block.expected[number]
        colour, focused = view.lane.colour, view is self.viewer.focused
        row = Line("▌" if focused else " ", theme.series(colour))
        row.cell(view.label, left - 3, theme.series(colour, bold=focused), cut="middle").add("  ")
        if view.lane.run.error or (view.waiting_for and not view.noted):
            row.add(view.waiting_for, theme.bad if view.lane.run.error else theme.muted)
        else:
            row.extend(self._bar(expected, block, colour, axis))
            row.flush_right(self._figures(expected, block, width), width)
        row.pad(width).clickable(partial(self.viewer.focus_on, view.lane))
        return row.on(theme.selected) if focused else row

    def _bar(self, expected: Duration | None, block: _Block, colour: int, axis: _Axis) -> Line:
        theme = self.theme
        cells = [("─", theme.track)] * axis.cells
        for tick in axis.labels():
            cells[tick] = "┼" if 0 < tick < axis.cells - 1 else "┤" if tick else "├", theme.track
        if expected:
            for cell in range(axis.cell(expected.low), axis.cell(expected.high) + 1):
                cells[cell] = "━", theme.series(colour, 0.75)
        if block.true is not None:
            at, style = axis.cell(block.true), theme.accent if block.is_running else theme.strong
            cells[at] = "╋" if cells[at][0] == "━" else "┃", style
        if expected:
            is_met = block.true is not None and axis.cell(expected.seconds) == axis.cell(block.true)
            style = theme.strong if is_met else theme.series(colour, bold=True)
            cells[axis.cell(expected.seconds)] = "●", style
        line = Line()
        for glyph, style in cells:
            line.glyph(glyph, style)
        return line

    def _figures(self, expected: Duration | None, block: _Block, width: int) -> Line:
        theme, line = self.theme, Line()
        if expected is None:
            return line.cell("–", _FIGURE, theme.muted, right=True).pad(2 * _FIGURE + 3)
        for end in (expected.low, expected.high) if width >= _WIDE else ():
            line.cell(time_text(end), _FIGURE + 1, theme.muted, right=True)
        line.cell(time_text(expected.seconds), _FIGURE, theme.strong, right=True)
        if block.true is None or block.is_running:
            return line.add(" " * (_FIGURE + 3))
        line.cell(time_text(abs(expected.seconds - block.true)), _FIGURE, theme.text, right=True)
        is_held = expected.low <= block.true <= expected.high
        return line.add(" ✓ " if is_held else " ✗ ", theme.good if is_held else theme.bad)

    def on_mouse_scroll_down(self) -> None:
        self.viewer.move_focus(1)

    def on_mouse_scroll_up(self) -> None:
        self.viewer.move_focus(-1)
