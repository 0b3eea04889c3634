"""Line charts in braille dots.

A cell has one colour, so lines of equal weight would cut each other to pieces. Two lines are
therefore bright and in front, and the others are dim, and grey where they meet.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from spa_core.analysis.chart import Chart, Series
from spa_core.compiler import Array
from tui.theme import ThemeStyles
from tui.widgets.axes import PercentAxis, PlotAxis, count_text, percent_range
from tui.widgets.leaders import label_rows, leaders
from tui.widgets.line import Click, Hotspot, Line, centred

_DOT_BITS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], np.uint32)
BRAILLE = 0x2800
_LABELS_FROM = 40  # the width from which the two bright lines are labelled
_ALL_LABELS_FROM = 64
_QUIET, _QUIET_TEXT = 0.45, 0.8  # strengths of colour
_LEAST_LOGGED = 0.001


class Emphasis(IntEnum):
    """How much a line stands out. The chosen one is also thick, which needs no colour."""

    QUIET = 0
    RIVAL = 1
    CHOSEN = 2

    @classmethod
    def of(cls, item: object, chosen: object, rival: object) -> "Emphasis":
        """That of `item`, which may be the chosen one or its rival."""
        return cls.CHOSEN if item is chosen else cls.RIVAL if item is rival else cls.QUIET


class PlotLine(NamedTuple):
    """One line of a plot, through the points (x, y). y is a share, from 0 to 1."""

    x: Array
    y: Array
    colour: int
    """As for `ThemeStyles.series`."""
    emphasis: Emphasis = Emphasis.CHOSEN
    label: str = ""
    """Written at the right, and joined to the line's end."""
    marker: tuple[float, float] | None = None
    figures: Sequence[str] = ()
    """Written after the label, under the cursor's headings."""
    click: Click | None = None
    """Called by a click on the label."""

    def style(self, theme: ThemeStyles, quiet: float = _QUIET) -> Style:
        """Its colour, which has only the strength `quiet` if the line is quiet."""
        strength = 1.0 if self.emphasis else quiet
        return theme.series(self.colour, strength, bold=self.emphasis > Emphasis.QUIET)


class PlotCursor(NamedTuple):
    """An upright line across a plot, at which the lines' figures are read."""

    x: float
    text: str
    """Written on the x axis."""
    headings: Sequence[str]
    """Of each line's figures."""
    stops: Array | Sequence[float]
    """Where it can stand."""
    move: Callable[[float], object]
    """Called with the stop that is nearest to a click."""

    def cells(self, texts: Sequence[str], style: Style) -> Line:
        """Figures, or the headings themselves, in their columns."""
        line = Line()
        for text, heading in zip(texts, self.headings, strict=True):
            line.cell(text, max(len(heading), len("100.0%")) + 1, style, right=True)
        return line


def plot(
    theme: ThemeStyles,
    width: int,
    height: int,
    lines: Sequence[PlotLine],
    x_axis: PlotAxis,
    y_range: tuple[float, float],
    cursor: PlotCursor | None = None,
    *,
    diagonal: bool = False,
    form: str = "percent",
) -> list[Line]:
    """Draw a plot whose last row is the x axis. With `diagonal`, y = x is drawn as a guide.

    `form` is a `Figure`'s, or "log" if each y is the logarithm of the value that it stands for.
    """
    rows = height - 1
    if rows < 2:
        return []
    lines = sorted((line for line in lines if len(line.x)), key=lambda line: line.emphasis)
    if form == "log":
        y_axis = PercentAxis.logarithmic(*y_range, rows)
    else:
        y_axis = PercentAxis.over(*y_range, rows, form)
    left = max(map(len, y_axis.ticks.values()), default=0) + 1
    labelled, labels = _labels(theme, lines, y_axis, width, cursor)
    columns = width - left - 2 - max(label.width for label in labels) - 1
    if columns < 4:
        return []

    cells = _Cells(x_axis, y_axis, columns)
    for line in labelled:  # the leader of a line that stops short starts inside the plot
        after = np.s_[x_axis.column(line.x[-1], columns) + 1 :]
        cells.write(y_axis.row(line.y[-1]), after, "╌", theme.track)
    if cursor:
        cells.write(None, x_axis.column(cursor.x, columns), "│", theme.cursor)
    if diagonal:
        cells.draw(cells.dots(np.array([0.0, 1.0]), np.array([0.0, 1.0])), theme.muted)
    quiet = [line for line in lines if not line.emphasis]
    for layer, draw in (quiet, cells.draw_quiet), (lines[len(quiet) :], cells.draw_bright):
        draw(layer, theme)
        for line in layer:
            cells.mark(line.marker, "•○●"[line.emphasis], line.style(theme, _QUIET_TEXT))

    drawn, hotspots = [], _hotspots(cursor, x_axis, columns) if cursor else []
    for row, inside in enumerate(cells.lines()):
        tick = Line().cell(y_axis.ticks.get(row, ""), left, theme.muted, right=True)
        tick.add(" ┤" if row in y_axis.ticks else " │", theme.faint)
        inside.hotspots = hotspots
        drawn.append(tick.extend(inside).extend(labels[row]))
    ruler = x_axis.ruler(theme, columns, cursor and (cursor.x, cursor.text))
    ruler.hotspots = hotspots
    return [*drawn, Line().pad(left + 1).add("╰", theme.faint).extend(ruler)]


class _Cells:
    """The inside of a plot: a glyph and a style for each cell. What comes later is in front."""

    def __init__(self, x_axis: PlotAxis, y_axis: PercentAxis, columns: int) -> None:
        self._x_axis, self._y_axis = x_axis, y_axis
        self._rows, self._columns = y_axis.rows, columns
        self._glyphs = np.full((self._rows, columns), ord(" "), np.uint32)
        self._owners = np.zeros((self._rows, columns), np.intp)
        self._styles: list[Style | None] = [None]

    def write(self, row: int | None, column: int | slice, glyph: str, style: Style) -> None:
        """Put a glyph in some cells of one row, or with None of every row."""
        if row is None or 0 <= row < self._rows:
            self._put(np.s_[slice(None) if row is None else row, column], ord(glyph), style)

    def mark(self, point: tuple[float, float] | None, glyph: str, style: Style) -> None:
        """Put a glyph at a point, if there is one."""
        if point:
            column = self._x_axis.column(point[0], self._columns)
            self.write(self._y_axis.row(point[1]), column, glyph, style)

    def draw_quiet(self, lines: Sequence[PlotLine], theme: ThemeStyles) -> None:
        """Draw dim lines with all their dots. A cell that several cross is grey."""
        every, crossed = np.zeros_like(self._glyphs), np.zeros(self._glyphs.shape, bool)
        for line in lines:
            dots = self.dots(line.x, line.y)
            crossed |= (dots > 0) & (every > 0)
            every |= dots
            self.draw(dots, line.style(theme))
        self.draw(every * crossed, theme.faint)

    def draw_bright(self, lines: Sequence[PlotLine], theme: ThemeStyles) -> None:
        """Draw bright lines with all their dots. A cell that both cross has the later's colour."""
        earlier = np.zeros_like(self._glyphs)
        for line in lines:
            dots = self.dots(line.x, line.y)
            if line.emphasis is Emphasis.CHOSEN:  # thick, except where that would hide the rival
                dots |= self.dots(line.x, line.y, thick=True) * (earlier == 0)
            earlier |= dots
            self.draw(earlier * (dots > 0), line.style(theme))

    def draw(self, dots: Array, style: Style) -> None:
        """Put braille dots in the cells that have any."""
        self._put(own := dots > 0, dots[own] + BRAILLE, style)

    def lines(self) -> list[Line]:
        """The rows of cells."""
        # A blank joins the segment before it, since a frame's cost grows with its segments.
        rows, columns = self._rows, self._columns
        styled = np.maximum.accumulate(np.arange(columns) * (self._owners > 0), axis=1)
        owners = np.take_along_axis(self._owners, styled, axis=1)
        starts = np.flatnonzero(np.diff(owners, prepend=-1)).tolist()
        text, owner = self._glyphs.tobytes().decode("utf-32-le"), owners.ravel().tolist()
        lines = [Line() for _ in range(rows)]
        for start, stop in pairwise([*starts, rows * columns]):
            line = lines[start // columns]
            line.segments.append(Segment(text[start:stop], self._styles[owner[start]]))
            line.width = columns
        return lines

    def dots(self, x: Array, y: Array, *, thick: bool = False) -> Array:
        """As `braille_dots`, for values on the axes."""
        shares = self._x_axis.share(x), self._y_axis.share(y)
        return braille_dots(*shares, self._rows, self._columns, thick=thick)

    def _put(self, where: Any, glyphs: Array | int, style: Style) -> None:
        self._glyphs[where], self._owners[where] = glyphs, len(self._styles)
        self._styles.append(style)


def braille_dots(
    x_share: Array, y_share: Array, rows: int, columns: int, *, thick: bool = False
) -> Array:
    """Each cell's braille bits for the line through these points. A thick one is two dots high."""
    x = x_share.clip(0, 1) * (2 * columns - 1)
    y = (1 - y_share.clip(-1, 2)) * (4 * rows - 1)
    travelled = np.zeros(len(x))
    np.maximum(abs(x[1:] - x[:-1]), abs(y[1:] - y[:-1])).cumsum(out=travelled[1:])
    # One dot for each step along the line: any more would make it look thick in places.
    steps = np.arange(int(travelled[-1]) + 2)
    x, y = np.interp(steps, travelled, x), np.interp(steps, travelled, y)
    if thick:
        x, y = np.concatenate([x, x]), np.concatenate([np.floor(y), np.floor(y) + 1])
    x, y = (x + 0.5).astype(np.intp), y.round().astype(np.intp)
    inside = (y >= 0) & (y < 4 * rows)
    x, y = x[inside], y[inside]
    dots = np.zeros((rows, columns), np.uint32)
    np.bitwise_or.at(dots, (y >> 2, x >> 1), _DOT_BITS[y & 3, x & 1])
    return dots


def _labels(
    theme: ThemeStyles,
    lines: Sequence[PlotLine],
    axis: PercentAxis,
    width: int,
    cursor: PlotCursor | None,
) -> tuple[list[PlotLine], list[Line]]:
    """The lines that there is room to label, and what stands to the right of each row."""
    drawn = [Line() for _ in range(axis.rows)]
    named = [line for line in lines if line.label and width >= _LABELS_FROM]
    if not named:
        return [], drawn
    # All names count, so that choosing another line does not change the plot's width.
    name_width = min(max(cell_len(line.label) for line in named), max(width // 4, 12))
    if width < _ALL_LABELS_FROM and not cursor:
        named = [line for line in named if line.emphasis]
    # Within a row they are compared at one x, or a line that stops short would seem to be on top.
    lasts = [line.x[-1] for line in named] or [0]
    common = max(min(lasts), 0.8 * max(lasts))
    named = sorted(
        named[::-1][: axis.rows],
        key=lambda line: (axis.row(line.y[-1]), -np.interp(common, line.x, line.y)),
    )
    ends = [axis.row(line.y[-1]) for line in named]
    rows = label_rows(ends, [(1, 2, 6)[line.emphasis] for line in named], axis.rows)
    joined = [each for each in zip(ends, rows, named, strict=True) if 0 <= each[0] < axis.rows]
    gap = min(len(named) // 3 + 2, 5)
    paths = [(end, row) for end, row, _ in joined]
    cells = leaders(paths, [line.emphasis for *_, line in joined], gap)
    styles = [line.style(theme) for *_, line in joined]
    for (row, column), (glyph, index) in sorted(cells.items()):
        if drawn[row].width < column:
            drawn[row].pad(column)
        drawn[row].glyph(glyph, styles[index])
    gap = max(gap, *(line.width for line in drawn))
    for end, row, line in zip(ends, rows, named, strict=True):
        style = line.style(theme, _QUIET_TEXT)
        if not 0 <= end < axis.rows:
            drawn[row].pad(gap - 1).add("↑" if end < 0 else "↓", style)
        label = Line(" ").cell(line.label, name_width, style, cut="middle")
        if cursor:
            label.extend(cursor.cells(line.figures, theme.strong if line.emphasis else theme.muted))
        drawn[row].extend(label.clickable(line.click) if line.click else label)
    return named, drawn


def _hotspots(cursor: PlotCursor, axis: PlotAxis, columns: int) -> list[Hotspot]:
    """Each column moves the cursor to the nearest stop, and of several to the roundest."""
    stops = sorted(map(float, cursor.stops), key=lambda stop: len(f"{stop:.0f}".rstrip("0")))
    places = np.array([axis.column(stop, columns) for stop in stops])
    nearest = abs(np.arange(columns)[:, None] - places).argmin(axis=1).tolist()
    return [Hotspot(at, at + 1, partial(cursor.move, stops[n])) for at, n in enumerate(nearest)]


def without_straggler(lines: Sequence[PlotLine]) -> Sequence[PlotLine]:
    """The lines that set the scale: not a quiet one that trails by more than the rest differ."""
    if len(lines) < 4:
        return lines
    lowest, *others = sorted(lines, key=lambda line: line.y[-1])
    trails = others[0].y[-1] - lowest.y[-1] > max(others[-1].y[-1] - others[0].y[-1], 0.1)
    return others if trails and not lowest.emphasis else lines


def series_line(series: Series, colour: int) -> PlotLine:
    """One series of a `Chart` as a line, without a label."""
    return PlotLine(series.x, series.y, colour, marker=series.marker)


def chart_lines(
    theme: ThemeStyles,
    chart: Chart,
    width: int,
    height: int,
    lines: Sequence[PlotLine],
    cursor: PlotCursor | None = None,
) -> list[Line]:
    """Draw `lines` on the axes of a `Chart`, which are named."""
    lines = [line for line in lines if len(line.x)]
    if not lines:
        return centred("There is nothing to draw yet.", width, height, theme.muted)
    low, high = min(line.x[0] for line in lines), max(line.x[-1] for line in lines)
    if chart.x_range:
        low, high = chart.x_range
    elif chart.x.format == "percent":
        low, high = 0, 1
    is_count = chart.x.format == "count"
    x_axis = PlotAxis(low, high, count_text if chart.x.log else chart.x.text, is_count, chart.x.log)
    if chart.y.log:  # a clock that ticks slowly can give a time of 0
        lines = [line._replace(y=np.log10(np.maximum(line.y, _LEAST_LOGGED))) for line in lines]
    scaled = lines if chart.y.log else without_straggler(lines)
    markers = np.array([line.marker[1] for line in scaled if line.marker])
    y_range = (0, 1) if chart.diagonal else percent_range([*(line.y for line in scaled), markers])
    title = Line(f" ↑ {chart.y.label}", theme.muted)
    if cursor and width >= _LABELS_FROM:
        title.flush_right(cursor.cells(cursor.headings, theme.accent), width - 1)
    form = "log" if chart.y.log else chart.y.format
    look: dict[str, Any] = {"diagonal": chart.diagonal, "form": form}
    drawn = plot(theme, width, height - 2, lines, x_axis, y_range, cursor, **look)
    under = drawn[-1].width + 6 if drawn else width
    return [title, *drawn, *centred(f"{chart.x.label} →", min(under, width), 1, theme.muted)]
