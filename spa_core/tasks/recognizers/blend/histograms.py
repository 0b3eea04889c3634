"""What `blend` counts in a trial: time and visits per area, moves between areas, and movement."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.cursor.areas import Box, used_screen
from spa_core.cursor.cells import TerminalCells, coarsest_cells
from spa_core.tasks.recognizers.base import checked_array, checked_names
from spa_core.tasks.recognizers.blend.motion import SIZES, motion_counts
from spa_core.tasks.trials import Steps
from spa_core.vocabulary import Vocabulary

BANDS = 8
PHASES = 6
"""The phases of a trial are its steps 1, 2 to 3, 4 to 7, and so on. The last has no end."""
_MOST_COMMON = 150
_MOST_SYMBOLS = 1000
_MOST_MOVES = 2000
_USUAL_WIDTH = 1500
NO_SYMBOL = ""
"""What a trial's first move starts from."""


class Histograms(NamedTuple):
    """Histograms, with a row for each trial. The last three have no columns without a cursor."""

    time: Array
    visits: Array
    moves: Array
    followed: Array
    """Steps that came after each symbol, and last those that began the trial."""
    phases: Array
    """Time on each common symbol, for one phase after another."""
    across: Array
    """Samples in each vertical band of the screen, while the cursor moves."""
    down: Array
    motion: Array


@dataclass(frozen=True)
class HistogramBins:
    """The bins of the histograms. Symbols and moves that occur in the most trials come first."""

    symbols: Vocabulary[str]
    moves: Vocabulary[tuple[str, str]]
    screen: Box | None
    cells: TerminalCells | None
    """What all movement is rounded to, because some training trial was.

    Otherwise a task would be known by the terminal that it was recorded in.
    """

    @classmethod
    def of(cls, trials: Sequence[Steps]) -> "HistogramBins":
        """The bins for these training trials."""
        paths = [[NO_SYMBOL, *(symbol for symbol, _ in groupby(each.symbols))] for each in trials]
        symbols = Counter(chain.from_iterable(dict.fromkeys(path[1:]) for path in paths))
        moves = Counter(chain.from_iterable(dict.fromkeys(pairwise(path)) for path in paths))
        cursors = [each.cursor for each in trials if each.cursor]
        screen = used_screen([(each.x, each.y) for each in cursors]) if cursors else None
        return cls(
            Vocabulary(symbol for symbol, _ in symbols.most_common(_MOST_SYMBOLS)),
            Vocabulary(move for move, _ in moves.most_common(_MOST_MOVES)),
            screen,
            coarsest_cells((each.trace for each in cursors), screen) if screen else None,
        )

    @cached_property
    def pixel(self) -> float:
        """The unit of length: a power of two, so that traces in any unit fill the same bins."""
        width = max(self.screen.width, self.screen.height) if self.screen else _USUAL_WIDTH
        return 2.0 ** round(math.log2(width / _USUAL_WIDTH))

    @property
    def common(self) -> int:
        """How many of the first symbols the costlier experts look at."""
        return min(len(self.symbols), _MOST_COMMON)

    @cached_property
    def transitions(self) -> Array:
        """Two rows: the symbol before and after each stay on a symbol, and then each move.

        The start of a trial is numbered after the symbols, and a symbol with no bin is -1.
        """
        moves = list(map(self._numbers, np.array(self.moves.names, object).T))
        return np.hstack([np.tile(np.arange(len(self.symbols)), (2, 1)), moves])

    def _numbers(self, symbols: Array) -> Array:
        return np.where(symbols == NO_SYMBOL, len(self.symbols), self.symbols.look_up(symbols))

    def zeros(self, trials: int) -> Histograms:
        """Empty histograms for this many trials."""
        cursor = [BANDS, BANDS, sum(SIZES)] if self.screen else [0, 0, 0]
        symbols = len(self.symbols)
        sizes = [symbols, symbols, len(self.moves), symbols + 1, PHASES * self.common, *cursor]
        return Histograms(*(np.zeros((trials, size)) for size in sizes))

    def counts(self, trials: Sequence[Steps], length: int | None = None) -> Histograms:
        """The histograms of whole trials, or of their first `length` steps."""
        counts = self.zeros(len(trials))
        starts = [each.symbols[:length] for each in trials]
        row = np.repeat(np.arange(len(trials)), list(map(len, starts)))
        place = np.arange(len(row)) - np.searchsorted(row, row)
        opens = place == 0
        symbols = np.array(list(chain.from_iterable(starts)), object)
        before = np.where(opens, NO_SYMBOL, np.roll(symbols, 1))
        self.add_symbols(counts, row, place, before, symbols)
        if cursors := [each.cursor for each in trials if each.cursor]:
            points = np.concatenate([each.x[:length] + 1j * each.y[:length] for each in cursors])
            self.add_points(counts, row, np.where(opens, np.nan, np.roll(points, 1)), points)
            for trial, cursor in enumerate(cursors):
                cut = length is not None and length < len(cursor.x)
                first_ms = (length - 1) * cursor.dt_ms if length and cut else math.inf
                counts.motion[trial] = motion_counts(cursor.trace, self.pixel, self.cells, first_ms)
        return counts

    def add_symbols(
        self, counts: Histograms, row: Array, place: Array, before: Array, symbols: Array
    ) -> None:
        """Count each of `symbols` in its row. It comes after `place` steps, the last `before`."""
        found, enters = self.symbols.look_up(symbols), before != symbols
        moves = self.moves.look_up(zip(before[enters], symbols[enters], strict=True))
        _add(counts.time, row, found)
        _add(counts.visits, row[enters], found[enters])
        _add(counts.moves, row[enters], moves)
        _add(counts.followed, row, self._numbers(before))
        phase = np.minimum(np.frexp(place + 1)[1], PHASES) - 1
        common = (found >= 0) & (found < self.common)
        _add(counts.phases, row[common], (phase * self.common + found)[common])

    def add_points(self, counts: Histograms, row: Array, before: Array, points: Array) -> None:
        """Count each of `points` (x + iy) that differs from the one in `before`, in its row."""
        assert self.screen
        if self.cells:
            before, points = self.cells.middles(before), self.cells.middles(points)
        moved = before != points
        across = (points.real[moved] - self.screen.left) / self.screen.width
        down = (points.imag[moved] - self.screen.top) / self.screen.height
        for table, share in (counts.across, across), (counts.down, down):
            _add(table, row[moved], (share * BANDS).clip(0, BANDS - 1).astype(np.int64))

    def to_json(self) -> dict[str, Any]:
        """The bins, as values that JSON can hold."""
        return {
            "symbols": self.symbols.names,
            "moves": self.moves.names,
            "screen": self.screen,
            "cells": self.cells,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "HistogramBins":
        """Restore what `to_json` gave. Version 1 has no cells."""
        cells = None
        if saved.get("cells"):
            cells = TerminalCells(*checked_array(saved["cells"], 4).tolist())
        if cells and min(cells.width, cells.height) <= 0:
            raise ValueError("cells must have a size")
        return cls(
            Vocabulary(checked_names(saved["symbols"])),
            Vocabulary((before, after) for before, after in saved["moves"]),
            Box(*checked_array(saved["screen"], 4).tolist()) if saved["screen"] else None,
            cells,
        )


def _add(table: Array, row: Array, column: Array) -> None:
    known = column >= 0  # a symbol or move that has no bin is -1
    np.add.at(table.reshape(-1), row[known] * table.shape[1] + column[known], 1.0)
