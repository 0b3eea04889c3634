"""A trace summed by stretch of the log and by confidence, so that any threshold is a look-up."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scoring import Scoring
from spa_core.predictors.figures import ANSWERS, CONFIDENCE, EVENTS, HITS, LENGTH, PROBABILITY, Term
from spa_core.predictors.structures.candidates import TIE
from spa_core.predictors.trace import Trace


class Spans(NamedTuple):
    """Some of the events: each `firsts[n]:ends[n]`, in order."""

    firsts: Array
    ends: Array

    @classmethod
    def of(cls, firsts: Array, ends: Array) -> "Spans":
        """Those of these spans that are not empty."""
        return cls(firsts[firsts < ends], ends[firsts < ends])

    def hold(self, positions: Array) -> Array:
        """Whether each event is in a span."""
        next_first = np.append(self.firsts, np.iinfo(np.int64).max)
        inside: Array = next_first[self.ends.searchsorted(positions, "right")] <= positions
        return inside


class Stretches(NamedTuple):
    """Stretch s is events `cuts[s]:cuts[s + 1]`: one user's, and all scored or all warm-up."""

    cuts: Array
    user: Array
    scored: Array

    @classmethod
    def of(cls, user_bounds: Array, warmup: float, longest: int) -> "Stretches":
        """Cut at each user, at the end of each warm-up, and after every `longest` events."""
        starts = user_bounds[:-1]
        scored_from = starts + (np.diff(user_bounds) * warmup).astype(np.int64)
        regular = np.arange(0, user_bounds[-1], longest)
        cuts = np.sort(np.concatenate([user_bounds, scored_from, regular]))
        cuts = cuts[np.diff(cuts, prepend=-1) > 0]
        user = starts.searchsorted(cuts[:-1], "right") - 1
        return cls(cuts, user, cuts[:-1] >= scored_from[user])

    def cut(self, more: Array) -> "Stretches":
        """The same, cut at these events too."""
        cuts = np.sort(np.concatenate([self.cuts, more]))
        cuts = cuts[np.diff(cuts, prepend=-1) > 0]
        whole = self.cuts.searchsorted(cuts[:-1], "right") - 1
        return Stretches(cuts, self.user[whole], self.scored[whole])

    def counted(self, chosen: Array, only: Spans | None, stop: int) -> Array:
        """Whether each is scored, and its last event before `stop` is among the `only` ones."""
        scored: Array = self.scored[chosen]
        if only is not None:
            scored &= only.hold(np.minimum(self.cuts[chosen + 1], stop) - 1)
        return scored

    def at(self, position: int) -> int:
        """The stretch that holds this event, which is also how many lie wholly before it."""
        return int(self.cuts.searchsorted(position, "right")) - 1


class Blocks(NamedTuple):
    """Sums at one threshold over consecutive stretches of scored events."""

    end: Array
    user: Array
    sums: Array
    """A column for each of the `terms`."""
    terms: tuple[Term, ...]

    def of(self, term: Term) -> Array:
        """Each block's sum of a term."""
        return self.sums[:, self.terms.index(term)]

    def part(self, blocks: slice) -> "Blocks":
        """Only some of the blocks."""
        return Blocks(self.end[blocks], self.user[blocks], self.sums[blocks], self.terms)


class Cells(NamedTuple):
    """Sums by user and confidence. Level n holds confidences from (n − 1) / `steps` up."""

    user: Array
    level: Array
    sums: Array
    steps: int
    terms: tuple[Term, ...]

    def of(self, term: Term) -> Array:
        """Each cell's sum of a term."""
        return self.sums[:, self.terms.index(term)]


class Tally:
    """A scoring's figures summed over a trace: exact at its threshold and every 1 / `steps`.

    Sums are kept by *key*: a stretch and a band of confidence. Whole stretches are added in order.
    A query may go beyond those added if it is given the trace.
    """

    def __init__(self, stretches: Stretches, scoring: Scoring, steps: int) -> None:
        self.stretches, self.steps = stretches, steps
        self.top_k, self.threshold = scoring.top_k, scoring.threshold
        own = (term for figure in scoring.figures for term in (figure.part, figure.whole))
        terms = dict.fromkeys([EVENTS, LENGTH, ANSWERS, HITS, PROBABILITY, CONFIDENCE, *own])
        self.terms = tuple(sorted(terms, key=lambda term: term.needs_answer))
        self._first_answered = self.terms.index(ANSWERS)  # this column and the later ones need one
        self._bands = 2 * (steps + 2)  # each level is split at `threshold`
        self._keys = np.zeros(0, np.int64)
        self._running = np.zeros((1, len(self.terms)))
        # Readers in other threads see a consistent prefix: (stretches, keys, running sums).
        self._filled = 0, self._keys, self._running
        self._latest_tables: tuple[tuple[object, int, Array], ...] = ()

    @property
    def filled(self) -> int:
        """How many events have been summed."""
        return int(self.stretches.cuts[self._filled[0]])

    def serves(self, top_k: int, threshold: float) -> bool:
        """Whether its sums are exact for this k and threshold."""
        exact = threshold == self.threshold or self._on_grid(threshold)
        return exact and top_k == self.top_k

    def summed(self, start: int, trace: Trace) -> tuple[Array, Array]:
        """Keys and sums, for `add`, of the part of a trace whose first event is `start`."""
        first, stop = self.stretches.at(start), start + len(trace)
        cuts = self.stretches.cuts[first : self.stretches.at(stop - 1) + 2].clip(start, stop)
        level = (trace.confidence * (self.steps / (1 - TIE))).astype(np.intp) + 1
        band = (2 * level + trace.answered(self.threshold)) * trace.answered(0)
        key = np.repeat(np.arange(len(cuts) - 1) * self._bands, np.diff(cuts)) + band
        keys, cell = _distinct(key, (len(cuts) - 1) * self._bands)
        sums, events = np.empty((len(keys), len(self.terms))), np.bincount(cell)
        counts = (LENGTH, ANSWERS, EVENTS) if trace.counted.all() else (LENGTH, ANSWERS)
        for column, term in enumerate(self.terms):
            is_count = term in counts
            sums[:, column] = events if is_count else np.bincount(cell, term.of(trace, self.top_k))
        sums[keys % self._bands == 0, self._first_answered :] = 0
        return keys + first * self._bands, sums

    def coarsened(self, keys: Array, sums: Array, steps: int) -> tuple[Array, Array]:
        """Convert keys and sums from a tally whose `steps` are a multiple of this one's."""
        stretch, band = np.divmod(keys, 2 * (steps + 2))
        level = (band // 2 - 1) * self.steps // steps + 1
        keys = stretch * self._bands + 2 * level + band % 2
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        return keys[firsts], np.add.reduceat(sums, firsts)

    def add(self, keys: Array, sums: Array) -> None:
        """Add the next whole stretches, as `summed` gave them."""
        size = len(self._filled[1])
        total = size + len(keys)
        if total > len(self._keys):
            self._keys = np.zeros(2 * total, np.int64)
            self._running = np.zeros((2 * total + 1, len(self.terms)))
            self._keys[:size], self._running[: size + 1] = self._filled[1:]
        self._keys[size:total] = keys
        self._running[size + 1 : total + 1] = self._running[size] + sums.cumsum(axis=0)
        stretches = int(keys[-1]) // self._bands + 1
        self._filled = stretches, self._keys[:total], self._running[: total + 1]

    def blocks(
        self, threshold: float, start: int, stop: int, trace: Trace | None, only: Spans | None
    ) -> Blocks:
        """A block per scored stretch of events `start:stop`, or of `only` some of those."""
        level = round(threshold * self.steps) + 1
        band = 2 * level
        if not self._on_grid(threshold):
            band = 2 * (math.floor(threshold * self.steps) + 1) + 1
        filled = self._filled
        table = self._stored_table(filled, band)
        tables, numbers = [table[:0]], [np.zeros(0, np.intp)]
        for stretches, sums in self._sources(start, stop, trace, only, filled[0]):
            numbers.append(np.arange(stretches.start, stretches.stop))
            stored = table[stretches.start : stretches.stop]
            tables.append(stored if sums is None else self._table(stretches, band, *sums))
        chosen = np.concatenate(numbers)
        kept = self.stretches.counted(chosen, only, stop)
        end = np.minimum(self.stretches.cuts[chosen + 1], stop)
        user, summed = self.stretches.user[chosen], np.concatenate(tables)
        return Blocks(end[kept], user[kept], summed[kept], self.terms)

    def _stored_table(self, filled: tuple[int, Array, Array], band: int) -> Array:
        """The `_table` of all filled stretches. The cursor moves more often than they change.

        The last two are kept, since a predictor that misses its target is read at two thresholds.
        """
        for known, known_band, table in self._latest_tables:
            if known is filled and known_band == band:
                return table
        table = self._table(range(filled[0]), band, *filled[1:])
        self._latest_tables = (filled, band, table), *self._latest_tables[:1]
        return table

    def _table(self, stretches: range, band: int, keys: Array, running: Array) -> Array:
        """A line of sums for each stretch, with answers counted from `band` up."""
        lowest = np.arange(stretches.start, stretches.stop) * self._bands
        begin, answering, end = (keys.searchsorted(lowest + at) for at in (0, band, self._bands))
        sums: Array = running[end] - running[answering]
        always = slice(self._first_answered)
        sums[:, always] = running[end, always] - running[begin, always]
        return sums

    def cells(self, start: int, stop: int, trace: Trace | None, only: Spans | None) -> Cells:
        """The same events, in order of user and level."""
        filled, keys, running = self._filled
        parts = [(keys[:0], running[:1])]
        for stretches, sums in self._sources(start, stop, trace, only, filled):
            low, high = keys.searchsorted(np.array([stretches.start, stretches.stop]) * self._bands)
            parts.append(sums or (keys[low:high], running[low : high + 1]))
        return self.cells_of(
            np.concatenate([keys for keys, _ in parts]),
            np.concatenate([np.diff(sums, axis=0) for _, sums in parts]),
            only,
            stop,
        )

    def cells_of(self, keys: Array, sums: Array, only: Spans | None, stop: int) -> Cells:
        """Like `cells`, for the keys and sums that `summed` gave."""
        stretch, band = np.divmod(keys, self._bands)
        scored, levels = self.stretches.counted(stretch, only, stop), self.steps + 2
        scored &= sums[:, self.terms.index(EVENTS)] > 0
        key = (self.stretches.user[stretch] * levels + band // 2)[scored]
        lowest = int(key.min()) if len(key) else 0
        keys, cell = _distinct(key - lowest, int(key.max(initial=0)) - lowest + 1)
        merged = [np.bincount(cell, column[scored], len(keys)) for column in sums.T]
        user, level = np.divmod(keys + lowest, levels)
        return Cells(user, level, np.stack(merged, axis=1), self.steps, self.terms)

    def _sources(
        self, start: int, stop: int, trace: Trace | None, only: Spans | None, filled: int
    ) -> Iterator[tuple[range, tuple[Array, Array] | None]]:
        """The stretches of events `start:stop`, in runs. `start` is on a cut.

        A run that is not stored, or not wanted whole, has keys and running sums from the trace.
        """
        cuts, at = self.stretches.cuts, self.stretches.at
        firsts = cuts[:0] if only is None else only.firsts
        firsts = firsts[slice(*firsts.searchsorted([start, stop]))]
        is_inner = cuts[cuts.searchsorted(firsts)] > firsts

        def traced(first: int, end: int) -> Iterator[tuple[range, tuple[Array, Array]]]:
            if first < end:
                assert trace is not None
                keys, sums = self.summed(first, trace[first:end])
                running = np.concatenate([np.zeros((1, len(self.terms))), sums.cumsum(axis=0)])
                yield range(at(first), at(end - 1) + 1), (keys, running)

        def plain(first: int, end: int) -> Iterator[tuple[range, tuple[Array, Array] | None]]:
            if first < end:
                whole = max(min(filled, at(end)), at(first))
                yield range(at(first), whole), None
                yield from traced(int(cuts[whole]), end)

        for inner in firsts[is_inner].tolist():  # a span that begins inside a stretch
            yield from plain(start, int(cuts[at(inner)]))
            start = min(int(cuts[at(inner) + 1]), stop)
            yield from traced(inner, start)
        yield from plain(start, stop)

    def _on_grid(self, threshold: float) -> bool:
        return abs(threshold * self.steps - round(threshold * self.steps)) < 1e-12


def _distinct(key: Array, limit: int) -> tuple[Array, Array]:
    """`np.unique` with its inverse, without sorting where the keys are dense enough."""
    if limit > 8 * len(key) + 4096:
        keys, inverse = np.unique(key, return_inverse=True)
        return keys, inverse
    present = np.zeros(limit, bool)
    present[key] = True
    keys = np.flatnonzero(present)
    number = np.empty(limit, np.intp)
    number[keys] = np.arange(len(keys))
    return keys, number[key]
