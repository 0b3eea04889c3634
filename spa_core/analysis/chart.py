"""A chart as plain data. The terminal, matplotlib, JSON and CSV all draw from it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.figures import Figure
from spa_core.text import time_unit


@dataclass(frozen=True)
class Axis:
    """What one axis of a chart shows, and how its values are written."""

    key: str
    """Its name in JSON and CSV."""
    label: str
    format: Literal["percent", "count", "number", "duration"]
    """A percent is held as a fraction, and a count is a whole number."""
    log: bool = False

    @classmethod
    def of(cls, figure: Figure) -> "Axis":
        """The axis that shows a figure."""
        if figure.form == "percent" or figure.form == "duration":
            return cls(figure.key, figure.label, figure.form)
        return cls(figure.key, figure.label, "number")

    def text(self, value: float, *, exact: bool = False) -> str:
        """A value as text: short for a tick, or with `exact` precise enough for a table."""
        if self.format == "percent":
            return f"{value:.1%}" if exact else f"{round(100 * value, 2):g}%"
        if self.format == "duration":
            name, size = time_unit(value)
            return f"{value / size:,.{3 + exact}g} {name}"
        if self.format == "count" or abs(value) >= 1000:
            return f"{value:,.0f}"
        return f"{value:.3f}" if exact and abs(value) < 1 else f"{value:.3g}"


@dataclass(frozen=True, eq=False)
class Series:
    """A line through points in order of rising x. It may have none, and has no NaN."""

    label: str
    position: int
    """In the line-up, which decides its colour; see `colour`."""
    x: Array
    y: Array
    marker: tuple[float, float] | None = None
    """The point that stands for the present setting, or for the best one."""
    extra: Mapping[str, Array] = field(default_factory=dict)
    """More about each point, such as its threshold."""

    @classmethod
    def through(cls, label: str, position: int, points: Mapping[float, float | None]) -> "Series":
        """The line through `points`, which holds y for each x. A y of None is left out."""
        known = sorted((x, y) for x, y in points.items() if y is not None)
        return cls(label, position, *np.array(known, float).reshape(-1, 2).T)

    def at(self, x: float) -> float | None:
        """The y of the line at `x`, also between its points. None beyond its ends."""
        is_on_line = len(self.x) and self.x[0] <= x <= self.x[-1]
        return float(np.interp(x, self.x, self.y)) if is_on_line else None


@dataclass(frozen=True, eq=False)
class Chart:
    """Lines over two axes. `curve` makes one, and has an example."""

    name: str
    title: str
    x: Axis
    y: Axis
    series: tuple[Series, ...] = ()
    note: str = ""
    """How to read it, in a sentence."""
    diagonal: bool = False
    """Whether y = x is the ideal, and is drawn as a guide."""
    x_range: tuple[float, float] | None = None
    """The lowest and highest x, if they are known before all the points are."""

    def places(self) -> list[float]:
        """The values of x to read the lines at: their own, or tenths if their shares differ."""
        own = [each.x.tolist() for each in self.series if len(each.x)]
        places = sorted({x for xs in own for x in xs})
        differ = any(xs != places for xs in own)
        if self.x.format == "percent" and not self.x_range and (len(places) > 12 or differ):
            return [tenth / 10 for tenth in range(1, 10)]
        return places

    def points(self, series: Series) -> list[dict[str, Any]]:
        """Each point of one series, as values by key."""
        x = series.x.astype(np.int64) if self.x.format == "count" else series.x
        columns = {self.x.key: x, self.y.key: series.y, **series.extra}
        lines = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, line, strict=True)) for line in lines]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each point of each series, for CSV."""
        return [
            {"chart": self.name, "series": series.label, **point}
            for series in self.series
            for point in self.points(series)
        ]

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        keys = self.x.key, self.y.key
        return {
            "name": self.name,
            "title": self.title,
            "note": self.note,
            "x": asdict(self.x),
            "y": asdict(self.y),
            "series": [
                {
                    "label": series.label,
                    "marker": series.marker and dict(zip(keys, series.marker, strict=True)),
                    "points": self.points(series),
                }
                for series in self.series
            ],
        }


DARK = (
    *("#4cc9f0", "#ffb347", "#7bdc82", "#ff7ab8", "#b69cff", "#f2e863"),
    *("#ff7a66", "#3fd6bd", "#6f9bff", "#c9a585", "#e58cf5", "#b4bcc6"),
)
"""For dark backgrounds."""
LIGHT = (
    *("#0277a8", "#b85c00", "#2a7f2e", "#c2247c", "#6f42d6", "#807300"),
    *("#cc2f1b", "#007d6e", "#2a4bc0", "#7a5033", "#9c27b0", "#59636e"),
)
"""The same hues, for light backgrounds."""


def colour(position: int, *, dark: bool) -> str:
    """The colour of a line-up's predictor. A very long line-up starts over."""
    colours = DARK if dark else LIGHT
    return colours[position % len(colours)]
