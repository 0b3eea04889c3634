"""How often to look at the cursor, and which areas to name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.cursor.areas import OUTSIDE, Box, Layout, discover, grid, used_screen
from spa_core.cursor.trace import CursorTrace, usual_interval
from spa_core.errors import InputError

MAX_SAMPLES = 30_000_000
ANY_SLIDE = ""


def slide_name(trial: str, number: int) -> str:
    """What a trial's slide is called among layouts: 7 for the first, then 7/1, 7/2 and so on."""
    return f"{trial}/{number}" if number else trial


class Visits(NamedTuple):
    """The areas that a cursor entered, in order."""

    areas: list[str]
    time_ms: Array
    """When each began."""


@dataclass(frozen=True)
class Observer:
    """Samples traces, and names the area of each sample."""

    dt_ms: float
    layouts: Mapping[str, Layout]
    """By slide."""

    def __post_init__(self) -> None:
        _check_interval(self.dt_ms)

    def layout(self, slide: str = ANY_SLIDE) -> Layout:
        """A slide's areas. If all slides have the same ones, those serve for any slide."""
        if found := self.layouts.get(slide) or self._only_layout:
            return found
        raise InputError(
            f"There are no areas for the slide (TrialID) {slide!r}, only for "
            f"{', '.join(self.layouts)}. Draw some for it, or give one set of areas for all."
        )

    def symbols(self, x: Array, y: Array, slide: str = ANY_SLIDE) -> list[str]:
        """The name of each position's area."""
        layout = self.layout(slide)
        return list(layout.names[layout.locate(x, y)])

    def trace_symbols(self, trace: CursorTrace, slide: str = ANY_SLIDE) -> list[str]:
        """The area at each tick of a trace, among those of the slide that was then shown."""
        x, y = trace.positions(self.dt_ms)
        if trace.slide_numbers is None or ANY_SLIDE in self.layouts:
            return self.symbols(x, y, slide)
        numbers = trace.slide_numbers[trace.sampled(self.dt_ms)]
        symbols = np.full(len(x), OUTSIDE, object)
        for number in np.unique(numbers).tolist():
            name, shown = slide_name(slide, number), numbers == number
            if not number or name in self.layouts:
                symbols[shown] = self.symbols(x[shown], y[shown], name)
        return list(symbols)

    def visits(self, trace: CursorTrace, slide: str = ANY_SLIDE) -> Visits:
        """Each run of samples in one area."""
        symbols = np.array(self.trace_symbols(trace, slide), object)
        starts = np.flatnonzero(np.append(True, symbols[1:] != symbols[:-1]))
        return Visits(symbols[starts].tolist(), trace.time_ms[0] + starts * self.dt_ms)

    def to_json(self) -> dict[str, Any]:
        """The observer as a saved task model stores it."""
        layouts = {slide: layout.to_json() for slide, layout in self.layouts.items()}
        return {"dt_ms": self.dt_ms, "layouts": layouts}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Observer":
        """The observer that `to_json` described."""
        layouts = {slide: Layout.from_json(layout) for slide, layout in saved["layouts"].items()}
        return cls(float(saved["dt_ms"]), layouts)

    @cached_property
    def _only_layout(self) -> Layout | None:
        distinct = set(self.layouts.values())
        return distinct.pop() if len(distinct) == 1 else None


@dataclass(frozen=True)
class Sampling:
    """How often to sample the cursor, and over which areas. The rest is learned from the traces.

    >>> sampling = Sampling(dt_ms=100, grid=(2, 1), screen=Box(0, 0, 200, 100))
    >>> trace = CursorTrace(np.array([0, 200]), x=np.array([20, 180]), y=np.array([50, 50]))
    >>> sampling.observer([trace]).trace_symbols(trace)
    ['r1c1', 'r1c1', 'r1c2']
    """

    dt_ms: float | None = None
    areas: Layout | Mapping[str, Layout] | None = None
    """One layout, or one for each slide."""
    grid: tuple[int, int] | None = None
    """Columns and rows. With neither `areas` nor `grid`, areas are discovered."""
    screen: Box | None = None

    def __post_init__(self) -> None:
        if self.dt_ms is not None:
            _check_interval(self.dt_ms)
        if self.areas is not None and self.grid:
            raise InputError("--areas and --grid both say where the areas are. Give one of them.")

    def observer(self, traces: Sequence[CursorTrace]) -> Observer:
        """An observer with these choices, and with the rest learned from `traces`."""
        dt_ms = self.dt_ms or usual_interval(traces)
        if (samples := sum(trace.ticks(dt_ms) for trace in traces)) > MAX_SAMPLES:
            raise InputError(
                f"Sampling every {dt_ms:g} ms makes {samples:,} samples; the limit is "
                f"{MAX_SAMPLES:,}. Raise --dt, or split the data."
            )
        if self.areas is not None:
            given = {ANY_SLIDE: self.areas} if isinstance(self.areas, Layout) else self.areas
            layouts = {
                slide: Layout(layout.areas, self.screen or layout.screen)
                for slide, layout in given.items()
            }
            return Observer(dt_ms, layouts)
        positions = [trace.positions(dt_ms) for trace in traces]
        if self.grid:
            layout = grid(self.screen or used_screen(positions), *self.grid)
        else:
            layout = discover(positions, self.screen)
        return Observer(dt_ms, {ANY_SLIDE: layout})


def _check_interval(dt_ms: float) -> None:
    if not 1 <= dt_ms <= 3_600_000:
        raise InputError(f"--dt takes from 1 to 3,600,000 milliseconds, not {dt_ms:g}.")
