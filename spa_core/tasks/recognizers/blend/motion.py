"""How the cursor moves, as histograms that can be kept up to date piece by piece.

Speed, heading and turning are taken at four time scales. A *stroke* is movement with no rest of
more than 160 ms in it.
"""

import math
from weakref import WeakKeyDictionary

import numpy as np

from spa_core.compiler import Array
from spa_core.cursor.cells import TerminalCells
from spa_core.cursor.trace import CursorTrace, Sampler

TICK_MS = 20
_LAGS = np.array([1, 4, 16, 64])  # in ticks
_STROKE_GAP = 8
_TICKS_AT_ONCE = 20_000
_OCTAVES = 12
_BINS = {
    "speed": (len(_LAGS), 1 + _OCTAVES),
    "heading": (len(_LAGS), 8),
    "turn": (len(_LAGS), 5),
    "resting": (1, _OCTAVES),
    "pause": (1, _OCTAVES),
    "stroke length": (1, _OCTAVES),
    "stroke time": (1, _OCTAVES),
}
SIZES = [bins for scales, bins in _BINS.values() for _ in range(scales)]
"""The lengths of the histograms that lie side by side in `Motion.counts`."""
_FIRST_BINS = dict(
    zip(_BINS, np.cumsum([0, *map(math.prod, _BINS.values())]).tolist(), strict=False)
)
_SCALE = np.arange(len(_LAGS))[:, None]


class Motion:
    """The movement histograms of one trace.

    `pixel` is the length, in the trace's units, that counts as the smallest movement. With
    `cells`, positions are first rounded to them.
    """

    def __init__(self, pixel: float, cells: TerminalCells | None = None) -> None:
        self.counts = np.zeros(sum(SIZES))
        self._pixel, self._cells = pixel, cells
        self._sampler = Sampler(TICK_MS)
        self._recent = np.zeros(0, complex)
        self._ticks = 0
        self._last_move = 0
        self._stroke: tuple[int, complex] | None = None
        """When and where the latest stroke began."""

    def extend(self, piece: CursorTrace) -> None:
        """Count the next piece of the trace."""
        x, y = self._sampler.extend(piece)
        points = (self._cells.middles(x + 1j * y) if self._cells else x + 1j * y) / self._pixel
        for start in range(0, len(points), _TICKS_AT_ONCE):
            self._count(points[start : start + _TICKS_AT_ONCE])

    def _count(self, points: Array) -> None:
        reach = 2 * _LAGS[-1]
        path = np.append(self._recent if self._ticks else points[:1].repeat(reach), points)
        now = np.arange(reach, len(path))
        earlier = path[now - _LAGS[:, None]]
        move, before = points - earlier, earlier - path[now - 2 * _LAGS[:, None]]
        moved = move != 0
        turned = moved & (before != 0)
        scale = np.broadcast_to(_SCALE, move.shape)
        tick = self._ticks + np.arange(len(points))
        last_move = np.maximum.accumulate(np.where(moved[0], tick, self._last_move))
        waited = (tick - np.append(self._last_move, last_move[:-1]))[moved[0]] - 1

        self._add("speed", moved * (1 + _octave(np.abs(move))), scale)
        self._add("heading", _eighths(move[moved]) % 8, scale[moved])
        self._add("turn", np.abs(_eighths(move[turned] / before[turned])), scale[turned])
        self._add("resting", _octave(tick - last_move + 1))
        self._add("pause", _octave(waited[waited > 0]))
        self._count_strokes(tick[moved[0]], earlier[0, moved[0]], waited)
        self._recent, self._ticks, self._last_move = path[-reach:], tick[-1] + 1, last_move[-1]

    def _count_strokes(self, tick: Array, origin: Array, waited: Array) -> None:
        """A stroke is counted when the next begins, at the place where it ended."""
        begins = waited >= _STROKE_GAP
        begins[:1] |= self._stroke is None
        if not begins.any():
            return
        began, where, rested = tick[begins], origin[begins], waited[begins]
        if self._stroke:
            began, where = np.append(self._stroke[0], began), np.append(self._stroke[1], where)
        else:
            rested = rested[1:]
        self._add("stroke length", _octave(np.abs(np.diff(where))))
        self._add("stroke time", _octave(np.diff(began) - rested))
        self._stroke = began[-1], where[-1]

    def _add(self, name: str, bin: Array, scale: Array | int = 0) -> None:
        cells = _FIRST_BINS[name] + scale * _BINS[name][1] + bin
        self.counts += np.bincount(cells.ravel(), minlength=len(self.counts))


_COUNTED: WeakKeyDictionary[CursorTrace, dict[object, Array]] = WeakKeyDictionary()


def motion_counts(
    trace: CursorTrace, pixel: float, cells: TerminalCells | None, first_ms: float
) -> Array:
    """The histograms of a trace's `first_ms`. They are cached, since every fold needs them."""
    known = _COUNTED.setdefault(trace, {})
    if (key := (pixel, cells, first_ms)) not in known:
        motion = Motion(pixel, cells)
        motion.extend(trace.between(-math.inf, trace.time_ms[0] + first_ms))
        known[key] = motion.counts
    return known[key]


def _octave(amount: Array) -> Array:
    """0 below 2, 1 below 4, 2 below 8, and so on."""
    return np.asarray(np.minimum(np.frexp(np.maximum(amount, 1))[1] - 1, _OCTAVES - 1))


def _eighths(direction: Array) -> Array:
    return np.asarray(np.rint(np.angle(direction) * 4 / np.pi).astype(np.int64))
