"""The axes of a plot: their ranges, their ticks, and the ruler along the bottom."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.text import time_unit
from tui.theme import ThemeStyles
from tui.widgets.line import Line


class PlotAxis(NamedTuple):
    """The range of the x axis, and how its ticks are written."""

    low: float
    high: float
    format: Callable[[float], str]
    whole: bool = False
    """Whether only whole numbers may be ticks."""
    log: bool = False

    def share(self, value: Array) -> Array:
        """How far along the axis each value is, from 0 to 1."""
        low, high = self.low, self.high
        if self.log:
            value, low, high = np.log(value), math.log(low), math.log(high)
        part: Array = (value - low) / ((high - low) or 1)
        return part

    def column(self, value: float, columns: int) -> int:
        """The column that holds the value's dot."""
        share = min(max(float(self.share(np.array(value))), 0), 1)
        return round(share * (2 * columns - 1)) // 2

    def ticks(self, columns: int) -> list[float]:
        """Round values to label, few enough for so many columns. The roundest come first."""
        if self.log:
            decade = columns / (math.log10(self.high / self.low) or 1)
            steps = (1, 2, 5) if decade >= 22 else (1, 3) if decade >= 12 else (1,)
            every = (step * 10.0**power for step in steps for power in range(10))
            return [tick for tick in every if self.low <= tick <= self.high]
        step = round_step((self.high - self.low) / max(columns // 9, 4))
        if self.whole:
            step = 1 if self.high <= min(10, columns // 4) else max(round(step), 1)
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [number * step for number in range(first, last + 1)]

    def ruler(self, theme: ThemeStyles, columns: int, cursor: tuple[float, str] | None) -> Line:
        """The axis with its ticks, and with a cursor's text in place of those near it."""
        texts = [] if cursor is None else [(cursor[0], f" {cursor[1]} ", theme.chip)]
        texts += [(tick, f" {self.format(tick)} ", theme.muted) for tick in self.ticks(columns)]
        placed: dict[int, Line] = {}
        for value, text, style in texts:
            start = min(max(self.column(value, columns) - len(text) // 2, 0), columns - len(text))
            free = (start >= at + it.width or start + len(text) <= at for at, it in placed.items())
            if start >= 0 and all(free):
                placed[start] = Line(text, style)
        line = Line()
        for start in sorted(placed):
            line.pad(start, "─", theme.faint).extend(placed[start])
        return line.pad(columns, "─", theme.faint)


class PercentAxis(NamedTuple):
    """The y axis, on which every tick is in the middle of a row, and all are equally far apart."""

    rows: int
    top: float
    """The value in the middle of the first row."""
    per_row: float
    ticks: dict[int, str]
    """By row."""

    @staticmethod
    @lru_cache(64)
    def over(low: float, high: float, rows: int, form: str = "percent") -> "PercentAxis":
        """The closest such axis that holds both values, which have a `Figure`'s form."""
        # Other amounts are laid out as percentages of a power of ten.
        is_percent = form == "percent"
        unit, size = time_unit(high) if form == "duration" else ("", 1)
        most = 1 if is_percent else 10 ** math.ceil(math.log10(max(high / size, 1)))
        full = most * size
        low, high = low / full, high / full
        gaps = range(2 + rows // 16 if rows > 4 else 1, min(rows // 4 + 2, 8) + (4 < rows < 8))
        scales = [(step / 100 / gap, -gap) for step in _PERCENT_STEPS for gap in gaps]
        if rows <= 6:  # only 0% and 100%, which then fill the height
            scales.append((1 / (rows - 1), 1 - rows))
        for per_row, fewer in sorted(scales):
            first, last = math.floor(low / per_row + 0.375), math.ceil(high / per_row - 0.375)
            if last - first < rows:
                gap = -fewer
                break
        # Spare rows are shared between both ends, but none lies below 0%.
        last = min(last + (rows - 1 - last + first) // 2, math.ceil(1 / per_row - 0.375))
        last = max(last, rows - 1)
        values = {row: 100 * (last - row) * per_row for row in range(last % gap, rows, gap)}
        ticks = {
            row: f"{round(value, 2):g}%"
            if is_percent
            else f"{value * most / 100:.3g} {unit}".strip()
            for row, value in values.items()
            if value < 100.01
        }
        return PercentAxis(rows, last * per_row * full, per_row * full, ticks)

    @staticmethod
    def logarithmic(low: float, high: float, rows: int) -> "PercentAxis":
        """The closest such axis that holds two logarithms. Its ticks say what they stand for."""
        finer = (1 / per_decade for per_decade in range(rows - 1, 0, -1))
        for per_row in chain(finer, range(2, 100)):
            first, last = math.floor(low / per_row + 0.375), math.ceil(high / per_row - 0.375)
            if last - first < rows:
                break
        last += (rows - 1 - last + first) // 2
        powers = {row: round((last - row) * per_row, 9) for row in range(rows)}
        ticked = [row for row, power in powers.items() if power % 1 == 0]
        if len(ticked) < 2:
            ticked = list(range(min(ticked, default=0) % 3, rows, 3))
        ticks = {row: f"{float(f'{10 ** powers[row]:.2g}'):,g}" for row in ticked}
        return PercentAxis(rows, last * per_row, per_row, ticks)

    def share(self, value: Array) -> Array:
        """How far each value is from the lowest dot to the highest, from 0 to 1."""
        part: Array = 1 - (4 * (self.top - value) / self.per_row + 1.5) / (4 * self.rows - 1)
        return part

    def row(self, value: float) -> int:
        """The row that holds the value's dot, which may be outside the plot."""
        return round(4 * (self.top - float(value)) / self.per_row + 1.5) // 4


_PERCENT_STEPS = 0.5, 1, 2, 5, 10, 20, 25, 50, 100


def percent_range(values: Sequence[Array]) -> tuple[float, float]:
    """From a round figure under the values to one over them, so that it seldom changes."""
    known = np.concatenate([np.zeros(0), *values])
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    step = max(round_step((high - low) / 30), 0.01)
    return math.floor(low / step + 1e-9) * step, math.ceil(high / step - 1e-9) * step


def round_step(at_least: float) -> float:
    """The smallest 1, 2 or 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(at_least)) if at_least > 0 else 1.0
    return next(power * times for times in (1, 2, 5, 10) if power * times >= at_least * (1 - 1e-9))


def count_text(count: float) -> str:
    """Such as "800", "15k" or "1.2M"."""
    if count >= 1e6:
        return f"{count / 1e6:g}M"
    return f"{count / 1e3:g}k" if count >= 1e4 else f"{count:,.0f}"
