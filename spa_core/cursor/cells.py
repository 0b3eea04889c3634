"""The cells to which a terminal rounds the cursor, unless it reports pixels."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from spa_core.compiler import Array
from spa_core.cursor.areas import Box
from spa_core.cursor.trace import CursorTrace

_FEWEST_PLACES = 5  # on each axis: fewer could be evenly spaced by chance
_TOLERANCE = 0.03  # of a cell, since recordings hold rounded numbers
_FEWEST_ROWS, _MOST_ROWS = 6, 150


class TerminalCells(NamedTuple):
    """Equal cells, given by the middle of any one of them and their size."""

    x: float
    y: float
    width: float
    height: float

    def middles(self, points: Array) -> Array:
        """The middle of the cell that holds each of `points` (x + iy)."""
        x = self.x + np.rint((points.real - self.x) / self.width) * self.width
        y = self.y + np.rint((points.imag - self.y) / self.height) * self.height
        return np.asarray(x + 1j * y)


def coarsest_cells(traces: Iterable[CursorTrace], screen: Box) -> TerminalCells | None:
    """The largest cells that any of the traces was rounded to. None if all are finer than cells."""
    size = max(screen.width, screen.height)
    found = [
        cells
        for cells in map(_cells_of, traces)
        if cells and _FEWEST_ROWS <= size / max(cells.width, cells.height) <= _MOST_ROWS
    ]
    return max(found, key=lambda cells: cells.width * cells.height, default=None)


_FOUND: WeakKeyDictionary[CursorTrace, TerminalCells | None] = WeakKeyDictionary()


def _cells_of(trace: CursorTrace) -> TerminalCells | None:
    """Cached, since every fold asks again."""
    if trace not in _FOUND:
        width, height = _spacing(trace.x), _spacing(trace.y)
        first = float(trace.x[0]), float(trace.y[0])
        _FOUND[trace] = TerminalCells(*first, width, height) if width and height else None
    return _FOUND[trace]


def _spacing(positions: Array) -> float | None:
    """The smallest gap between positions, if every other gap is a multiple of it."""
    gaps = np.diff(np.unique(positions))
    if len(gaps) + 1 < _FEWEST_PLACES:
        return None
    multiples = np.rint(gaps / gaps.min())
    spacing = float(gaps.sum() / multiples.sum())
    return spacing if abs(gaps / spacing - multiples).max() < _TOLERANCE else None
