"""The map: a screen's areas, with the cursor's trail over a heat map of where it has been."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from spa_core.compiler import Array
from spa_core.cursor.areas import Area, Box, Layout
from spa_core.cursor.trace import CursorTrace
from tui.theme import ThemeStyles
from tui.widgets.line import Line, shortened
from tui.widgets.plot import BRAILLE, braille_dots

TRAIL_MS = 2500
_HEAT = (0.0, 0.06, 0.12, 0.2, 0.3, 0.42)
_OUTLINE, _NAME, _CURRENT, _OLD_TRAIL, _TRAIL, _CURSOR = range(6)


class MapGrid(NamedTuple):
    """The cells that show `extent`. A cell is taken to be twice as high as it is wide."""

    extent: Box
    left: int
    top: int
    columns: int
    rows: int

    @classmethod
    def fitting(cls, extent: Box, width: int, height: int) -> "MapGrid":
        """As large as fits, stretched by at most a third."""
        natural = 2 * extent.width / extent.height
        columns = max(min(width - 2, round(height * natural * 4 / 3)), 1)
        rows = max(min(height, round(columns / natural * 4 / 3)), 1)
        return cls(extent, (width - columns) // 2, (height - rows) // 2, columns, rows)

    def shares(self, x: Array, y: Array) -> tuple[Array, Array]:
        """How far across and down the map these points are, from 0 to 1."""
        box = self.extent
        return (x - box.left) / box.width, (y - box.top) / box.height

    def cells(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Rows and columns; what is off the map is put on its edge."""
        across, down = self.shares(x, y)
        return (
            (down * self.rows).clip(0, self.rows - 1).astype(int),
            (across * self.columns).clip(0, self.columns - 1).astype(int),
        )

    def point(self, x: float, y: float) -> tuple[float, float]:
        """What a place in the widget stands for. The middle of its first cell is (0.5, 0.5)."""
        box = self.extent
        return (
            box.left + (x - self.left) / self.columns * box.width,
            box.top + (y - self.top) / self.rows * box.height,
        )

    def dots(self, x: Array, y: Array) -> Array:
        """Each cell's braille bits for the line through these points."""
        across, down = self.shares(x, y)
        return braille_dots(across, 1 - down, self.rows, self.columns)


def draw_map(
    theme: ThemeStyles,
    grid: MapGrid,
    layout: Layout,
    trail: CursorTrace | None = None,
    samples: tuple[Array, Array] | None = None,
) -> list[Line]:
    """Draw the areas, with the cursor's `trail` and a heat map of `samples` if given."""
    glyphs, pens, owners = (each.copy() for each in _draw_areas(grid, layout))
    named = pens == _NAME
    if trail:
        pens[owners == layout.locate(trail.x[-1:], trail.y[-1:])] = _CURRENT
        fresh = max(int(np.searchsorted(trail.time_ms, trail.time_ms[-1] - TRAIL_MS / 3)) - 1, 0)
        for start, pen in (0, _OLD_TRAIL), (fresh, _TRAIL):
            _draw_dots(glyphs, pens, grid.dots(trail.x[start:], trail.y[start:]) * ~named, pen)
        (row,), (column,) = grid.cells(trail.x[-1:], trail.y[-1:])
        if cell_len(glyphs[row, column]) == 1:
            glyphs[row, column], pens[row, column] = "●", _CURSOR
    looks = pens * len(_HEAT) + (_heat(grid, *samples) if samples else 0)
    styles = _styles(theme)
    lines = [Line() for _ in range(grid.top)]
    for texts, look in zip(glyphs.tolist(), looks, strict=True):
        line = Line().pad(grid.left)
        starts = [0, *(np.flatnonzero(np.diff(look)) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], grid.columns], strict=True):
            line.segments.append(Segment("".join(texts[start:stop]), styles[look[start]]))
        line.width += grid.columns
        lines.append(line)
    return lines


@lru_cache(4)
def _draw_areas(grid: MapGrid, layout: Layout) -> tuple[Array, Array, Array]:
    """Each cell's glyph and pen, and the index of the area whose outline or name it shows."""
    shape = grid.rows, grid.columns
    glyphs, pens, owners = np.full(shape, " ", object), np.zeros(shape, int), np.full(shape, -1)
    places = []
    for index, area in enumerate(layout.areas):
        drawn = np.full(shape, " ", object)
        places.append(_outline(drawn, grid, area))
        glyphs[drawn != " "], owners[drawn != " "] = drawn[drawn != " "], index
    for index, (area, (row, start, stop)) in enumerate(zip(layout.areas, places, strict=True)):
        name = shortened(area.name, stop - start, "middle")
        name = f" {name} " if cell_len(name) + 2 <= stop - start else name
        width = cell_len(name)
        start += (stop - start - width) // 2 if area.shape != "rectangle" else 0
        cells = row, slice(start, start + width)
        if width and not (pens[cells] == _NAME).any():
            plain = all(cell_len(letter) == 1 for letter in name)
            glyphs[cells] = list(name) if plain else [name, *[""] * (width - 1)]
            pens[cells], owners[cells] = _NAME, index
    return glyphs, pens, owners


def _outline(glyphs: Array, grid: MapGrid, area: Area) -> tuple[int, int, int]:
    """Draws the area. Returns the row, and the columns, in which there is room for its name."""
    box = area.box
    across, down = grid.shares(np.array([box.left, box.right]), np.array([box.top, box.bottom]))
    left, right = (across.clip(0, 1) * grid.columns).round().astype(int).tolist()
    top, bottom = (down.clip(0, 1) * grid.rows).round().astype(int).tolist()
    top, left = min(top, grid.rows - 1), min(left, grid.columns - 1)
    if area.shape != "rectangle":
        x, y = np.array([*area.points, area.points[0]]).T
        if area.shape == "ellipse":
            turn = np.linspace(0, 2 * np.pi, 49)
            x = box.left + box.width * (1 + np.cos(turn)) / 2
            y = box.top + box.height * (1 + np.sin(turn)) / 2
        _draw_dots(glyphs, np.zeros(glyphs.shape), grid.dots(x, y), _OUTLINE)
        return min((top + bottom) // 2, grid.rows - 1), left + 1, right - 1
    if right - left < 3 or bottom - top < 2:
        glyphs[top : max(bottom, top + 1), left : max(right, left + 1)] = "·"
        return top, left, max(right, left + 1)
    glyphs[[top, bottom - 1], left:right] = "─"
    glyphs[top:bottom, [left, right - 1]] = "│"
    glyphs[[top, top, bottom - 1, bottom - 1], [left, right - 1] * 2] = list("╭╮╰╯")
    return top, left + 1, right - 1


def _draw_dots(glyphs: Array, pens: Array, dots: Array, pen: int) -> None:
    dotted = dots > 0
    glyphs[dotted], pens[dotted] = [chr(BRAILLE + bits) for bits in dots[dotted].tolist()], pen


def _heat(grid: MapGrid, x: Array, y: Array) -> Array:
    """Each cell's index into `_HEAT`."""
    shown = grid.extent.holds(x, y)
    row, column = grid.cells(x[shown], y[shown])
    counts = np.bincount(row * grid.columns + column, minlength=grid.rows * grid.columns)
    spread = max(grid.columns / 55, 1.2)
    dwell = np.sqrt(counts.reshape(grid.rows, grid.columns))
    heat = _blur(grid.rows, spread / 2) @ dwell @ _blur(grid.columns, spread)
    return np.asarray((heat / max(heat.max(), 3) * (len(_HEAT) - 1) + 0.3).astype(int))


@lru_cache(8)
def _blur(size: int, spread: float) -> Array:
    return np.asarray(np.exp(-0.5 * (np.subtract.outer(*[np.arange(size)] * 2) / spread) ** 2))


@lru_cache(2)
def _styles(theme: ThemeStyles) -> list[Style]:
    assert theme.warning.color and theme.accent.color
    fading = Style(color=theme.tint(theme.accent.color.name, 0.55))
    pens = [theme.faint, theme.muted, theme.strong, fading, theme.accent, theme.key]
    heats = [Style(bgcolor=theme.tint(theme.warning.color.name, strength)) for strength in _HEAT]
    return [pen + heat for pen in pens for heat in heats]
