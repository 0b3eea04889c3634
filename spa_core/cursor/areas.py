"""Areas of interest: the named parts of a screen that turn positions into symbols."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array

OUTSIDE = "outside"
SHAPES = ("rectangle", "ellipse", "polygon")


class Box(NamedTuple):
    """A rectangle. y grows downward, as on a screen.

    >>> Box(left=10, top=0, right=110, bottom=40).width
    100
    """

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        """The distance from left to right."""
        return self.right - self.left

    @property
    def height(self) -> float:
        """The distance from top to bottom."""
        return self.bottom - self.top

    def holds(self, x: Array, y: Array) -> Array:
        """Like pixels, a box has its left and top edges but not its right and bottom ones."""
        return (x >= self.left) & (x < self.right) & (y >= self.top) & (y < self.bottom)


@dataclass(frozen=True)
class Area:
    """A polygon through `points`, or the rectangle or ellipse that fills their bounding box.

    >>> Area("corner", "polygon", ((0, 0), (10, 0), (0, 10))).size
    50.0
    """

    name: str
    shape: str
    points: tuple[tuple[float, float], ...]

    @classmethod
    def in_box(cls, name: str, box: Box, shape: str = "rectangle") -> "Area":
        """The rectangle or ellipse that fills a box."""
        return cls(name, shape, ((box.left, box.top), (box.right, box.bottom)))

    @cached_property
    def box(self) -> Box:
        """The bounding box."""
        xs, ys = zip(*self.points, strict=True)
        return Box(min(xs), min(ys), max(xs), max(ys))

    @property
    def size(self) -> float:
        """The surface, in square pixels."""
        if self.shape == "polygon":
            return abs(sum(ax * by - bx * ay for (ax, ay), (bx, by) in self._sides())) / 2
        return self.box.width * self.box.height * (math.pi / 4 if self.shape == "ellipse" else 1)

    def holds(self, x: Array, y: Array) -> Array:
        """Whether each position is inside the area."""
        box = self.box
        if self.shape == "rectangle":
            return box.holds(x, y)
        if self.shape == "ellipse":
            across = (2 * x - box.left - box.right) / box.width
            down = (2 * y - box.top - box.bottom) / box.height
            return np.asarray(across**2 + down**2 <= 1)
        inside = np.zeros(len(x), bool)
        for (ax, ay), (bx, by) in self._sides():
            if ay != by:  # a ray to the right crosses the outline an odd number of times
                inside ^= ((ay > y) != (by > y)) & (x < ax + (y - ay) * (bx - ax) / (by - ay))
        return inside

    def _sides(self) -> "zip[tuple[tuple[float, float], tuple[float, float]]]":
        return zip(self.points, self.points[1:] + self.points[:1], strict=True)


@dataclass(frozen=True)
class Layout:
    """The areas of one screen. Where they overlap the smallest wins; the rest is `outside`.

    >>> layout = Layout((Area.in_box("menu", Box(0, 0, 200, 40)),))
    >>> layout.names[layout.locate(np.array([50, 50]), np.array([20, 90]))].tolist()
    ['menu', 'outside']
    """

    areas: tuple[Area, ...]
    screen: Box | None = None

    @cached_property
    def names(self) -> Array:
        """What `locate`'s numbers stand for."""
        return np.array([*(area.name for area in self.areas), OUTSIDE], object)

    @property
    def extent(self) -> Box:
        """The screen if it is known, else the box around all the areas."""
        return self.screen or around([area.box for area in self.areas] or [Box(0, 0, 1, 1)])

    def locate(self, x: Array, y: Array) -> Array:
        """Each position's area, as an index into `names`."""
        found = np.full(len(x), len(self.areas))
        for index in self._largest_first:
            found[self.areas[index].holds(x, y)] = index
        if self.screen:
            found[~self.screen.holds(x, y)] = len(self.areas)
        return found

    def to_json(self) -> dict[str, Any]:
        """The layout as a saved task model stores it."""
        areas = [[area.name, area.shape, area.points] for area in self.areas]
        return {"areas": areas, "screen": self.screen}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Layout":
        """The layout that `to_json` described."""
        areas = tuple(
            Area(str(name), SHAPES[SHAPES.index(shape)], tuple((float(x), float(y)) for x, y in at))
            for name, shape, at in stored["areas"]
        )
        return cls(areas, Box(*map(float, stored["screen"])) if stored["screen"] else None)

    @cached_property
    def _largest_first(self) -> list[int]:
        return sorted(range(len(self.areas)), key=lambda index: self.areas[index].size)[::-1]


def around(boxes: Sequence[Box]) -> Box:
    """The smallest box that holds all of these."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def grid(screen: Box, columns: int, rows: int) -> Layout:
    """Equal cells, named from `r1c1` at the top left."""
    xs = np.linspace(screen.left, screen.right, columns + 1).tolist()
    ys = np.linspace(screen.top, screen.bottom, rows + 1).tolist()
    cells = (
        Area.in_box(f"r{r + 1}c{c + 1}", Box(xs[c], ys[r], xs[c + 1], ys[r + 1]))
        for r in range(rows)
        for c in range(columns)
    )
    return Layout(tuple(cells), screen)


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
