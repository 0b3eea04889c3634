"""Finding areas of interest from where the cursor dwells.

Dwell time is spread over a raster and smoothed. Every cell climbs to its nearest peak, and each
of the heaviest hills becomes a rectangle around most of its weight.
"""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from spa_core.compiler import Array
from spa_core.cursor.areas import Area, Box, Layout

_CELLS = 64
_BLUR = 1.5  # cells
_MOST_AREAS = 16
_LEAST_SHARE = 0.01
_TAIL = 0.02  # the share of a hill's weight that its rectangle leaves out on each side
_STRAYS = 0.5  # the percentage of positions on each side that may be off the screen


def used_screen(positions: Sequence[tuple[Array, Array]]) -> Box:
    """The box in which the cursor moves, without its few excursions to another monitor."""
    ends = []
    for axis in zip(*positions, strict=True):
        low, high = np.percentile(np.concatenate(axis), [_STRAYS, 100 - _STRAYS]).tolist()
        margin = (high - low) / 50 or 0.5
        ends.append((low - margin, high + margin))
    (left, right), (top, bottom) = ends
    return Box(left, top, right, bottom)


def discover(positions: Sequence[tuple[Array, Array]], screen: Box | None = None) -> Layout:
    """Areas named A, B, … in reading order, from each trial's evenly sampled (x, y)."""
    box = screen or used_screen(positions)
    dwell = _dwell(positions, box)
    blur = np.exp(-0.5 * (np.subtract.outer(np.arange(_CELLS), np.arange(_CELLS)) / _BLUR) ** 2)
    peak = _peaks(blur @ dwell @ blur)
    weight = np.bincount(peak.ravel(), dwell.ravel())
    xs = np.linspace(box.left, box.right, _CELLS + 1).tolist()
    ys = np.linspace(box.top, box.bottom, _CELLS + 1).tolist()
    boxes = []
    for hill in np.sort(np.argsort(-weight, kind="stable")[:_MOST_AREAS]):
        if weight[hill] > _LEAST_SHARE * weight.sum():
            own = dwell * (peak == hill)
            (left, right), (top, bottom) = _span(own.sum(0)), _span(own.sum(1))
            boxes.append(Box(xs[left], ys[top], xs[right], ys[bottom]))
    return Layout(tuple(map(Area.in_box, ascii_uppercase, boxes or [box])), screen)


def _dwell(positions: Sequence[tuple[Array, Array]], box: Box) -> Array:
    """Each trial weighs the same, and a cursor left parked counts for little."""
    dwell = np.zeros(_CELLS * _CELLS)
    for x, y in positions:
        shown = box.holds(x, y)
        column = ((x[shown] - box.left) / box.width * _CELLS).astype(int).clip(max=_CELLS - 1)
        row = ((y[shown] - box.top) / box.height * _CELLS).astype(int).clip(max=_CELLS - 1)
        cells, samples = np.unique(row * _CELLS + column, return_counts=True)
        dwell[cells] += np.sqrt(samples) / np.sqrt(samples).sum()
    return dwell.reshape(_CELLS, _CELLS)


def _peaks(height: Array) -> Array:
    """For each cell, the cell that steepest ascent ends in."""
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(height, 1, constant_values=-1), (3, 3)
    )
    down, across = np.divmod(windows.reshape(-1, 9).argmax(1), 3)
    uphill = np.arange(height.size) + (down - 1) * _CELLS + across - 1
    for _ in range(height.size.bit_length()):
        uphill = uphill[uphill]
    return np.asarray(uphill.reshape(height.shape))


def _span(weight: Array) -> tuple[int, int]:
    first, last = np.searchsorted(np.cumsum(weight) / weight.sum(), [_TAIL, 1 - _TAIL]).tolist()
    return first, last + 1
