"""What a model learns of time from each event as it comes: how long the pause before it was.

Pauses are counted in *bins*, three for each doubling, and in a few *contexts*, each narrower than
the one before. A context's counts are filled up with a few pauses from the wider one:

    P(bin | context) = (count + support · P(bin | wider context)) / (total + support)

Nothing here is changed in place, so copies of a model share it. It takes many events at once, and
gives the same results however they are divided.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.event import text_id
from spa_core.predictors.event import ASK, LEARN, NOTHING, Names
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.pool import stretches
from spa_core.predictors.timing.estimates import LEVELS, LONGEST, between

NO_ACTION, LARGEST_HASH = 0, 0x7FFFFFFF
MOMENT = np.dtype([("action", "i8"), ("time", "f8"), ("pause", "f8")])
"""Where a session stands: its last action's hash, that action's time, and the pause before it."""
BLANK = np.array([(NO_ACTION, np.nan, np.nan)], MOMENT)

_BINS = 128  # the last begins after 170 years
_VARIANTS = 256  # of the contexts that one action has
_PERIOD = 1 << 14  # pauses between two checks of the size
_MOST_CELLS = 50_000
_AT_ONCE = 512  # events whose counts by bin fit the processor's cache
_UNKNOWN = -1e300  # in files, which hold no NaN


def hashes_of(actions: Array, names: Names) -> Array:
    """The hashes of numbered actions. Unlike their numbers, these never change."""
    numbers, which = np.unique(actions, return_inverse=True)
    name = names.action_name
    found = [NO_ACTION if each == NOTHING else text_id(name(each)) for each in numbers.tolist()]
    return np.array(found, np.int64)[which]


class Clocks(NamedTuple):
    """The MOMENT of each open session."""

    by_slot: Array = BLANK[:0]

    def of(self, slots: Array) -> Array:
        """The moments of these sessions, of which some may have had no event."""
        moments, is_known = BLANK.repeat(len(slots)), slots < len(self.by_slot)
        moments[is_known] = self.by_slot[slots[is_known]]
        return moments

    def through(self, events: Array, names: Names) -> tuple[Array, Array, "Clocks"]:
        """Follow the sessions through some events, of which there is at least one.

        It returns each event's MOMENT just before it, the pause before each event (NaN unless that
        is learned), and the clocks afterwards.
        """
        order = np.argsort(events["session"], kind="stable")
        slots, opens = events["session"][order], events["opens"][order]
        places, moves = np.arange(len(events)), events["mode"][order] != ASK
        latest = np.maximum.accumulate(np.where(moves, places, -1))
        previous = np.append(-1, latest[:-1])
        is_first = (previous < 0) | (slots[previous] != slots)
        earlier = self.of(slots[is_first])

        def before(field: str, own: Array) -> Array:
            values: Array = own[previous]
            values[is_first] = earlier[field]
            values[opens] = BLANK[field]
            return values

        time = events["time"][order]
        since = before("time", time)
        pauses = between(since, time)
        after = {"action": hashes_of(events["action"][order], names), "time": time, "pause": pauses}
        moments, by_event = np.empty(len(events), MOMENT), np.empty(len(events))
        by_slot = self.of(np.arange(max(len(self.by_slot), slots[-1] + 1)))
        for field, own in after.items():
            moments[field][order] = since if field == "time" else before(field, own)
            by_slot[field][slots[moves]] = own[moves]  # of repeated indexes, the last stays
        by_event[order] = np.where(events["mode"][order] == LEARN, pauses, np.nan)
        return moments, by_event, Clocks(by_slot)

    def without(self, actions: Array) -> "Clocks":
        """The same, in which a session starts anew if its last action has one of these hashes."""
        return Clocks(np.where(np.isin(self.by_slot["action"], actions), BLANK, self.by_slot))

    def save(self, slots: Sequence[int]) -> dict[str, Array]:
        """The arrays for these sessions."""
        moments = self.of(np.array(slots, np.int64))
        return {
            f"time.sessions.{n}": np.nan_to_num(moments[n], nan=_UNKNOWN)
            for n in MOMENT.names or ()
        }

    @classmethod
    def load(cls, saved: Saved) -> "Clocks":
        """What `save` gave."""
        count = len(saved.sessions)
        moments = BLANK.repeat(count)
        moments["action"] = saved.integers("time.sessions.action", count, high=LARGEST_HASH)
        for name in "time", "pause":
            values = saved.floats(f"time.sessions.{name}", count, low=-np.inf, high=np.inf)
            moments[name] = np.where(abs(values.astype(float)) < -_UNKNOWN, values, np.nan)
        return cls(moments)


def _bins(seconds: Array) -> Array:
    bins: Array = np.minimum(3 * np.log2(1 + 1000 * seconds), _BINS - 1).astype(np.int64)
    return bins


def _contexts(moments: Array, depth: int) -> Array:
    """By event, the first `depth` of its contexts, which get narrower.

    They are: any pause, the last action, that and the pause before it, and those and the time.
    """
    action = moments["action"] * _VARIANTS
    pace = np.frexp(1 + 1000 * np.fmax(moments["pause"], 0))[1] // 3  # a step is 8 times longer
    quarter = (np.fmin(abs(moments["time"]), LONGEST) / (6 * 3600)).astype(np.int64) & 3  # of a day
    every = [np.zeros_like(action), action, action + 1 + pace, action + 32 + 4 * pace + quarter]
    return np.stack(every[:depth], axis=1)


class PauseCounts(NamedTuple):
    """How many pauses of each length have come in each context."""

    supports: tuple[float, ...]
    """How many pauses each context takes from the wider one. The widest holds all, and has none."""
    cells: Array = np.zeros(0, np.int64)
    """In rising order: a context times _BINS, plus a bin."""
    counts: Array = np.zeros(0, np.int64)
    shortest: Array = np.full(_BINS, LONGEST)
    """By bin, like `longest`. With these, a pause that is always the same is told exactly."""
    longest: Array = np.zeros(_BINS)
    clock: int = 0
    """How many pauses it has learned since the last check of its size."""

    def after(self, moments: Array, pauses: Array) -> "PauseCounts":
        """What it is once it has learned the pauses that followed these moments, unless NaN."""
        is_known = ~np.isnan(pauses)
        moments, pauses, learned = moments[is_known], pauses[is_known], self
        for part in self._parts(pauses, _PERIOD):
            learned = learned._with(moments[part], pauses[part])
        return learned

    def estimates(self, moments: Array, pauses: Array) -> Array:
        """The LEVELS of the pause after each moment, having learned only the pauses before it."""
        found, learned = np.empty((len(moments), len(LEVELS))), self
        for part in self._parts(pauses, _AT_ONCE):
            found[part] = learned._estimates(moments[part], pauses[part])
            learned = learned.after(moments[part], pauses[part])
        found[moments["action"] == NO_ACTION] = np.nan
        return found

    def _parts(self, pauses: Array, longest: int) -> Iterator[slice]:
        """Short stretches of the pauses, within which no check of its size is due."""
        checks = np.flatnonzero(~np.isnan(pauses))[_PERIOD - self.clock - 1 :: _PERIOD] + 1
        cuts = sorted({*range(0, len(pauses), longest), *checks.tolist(), len(pauses)})
        return map(slice, cuts, cuts[1:])

    def _with(self, moments: Array, pauses: Array) -> "PauseCounts":
        bins = _bins(pauses)
        came = _contexts(moments, 1 + len(self.supports)) * _BINS + bins[:, None]
        came, times = np.unique(came, return_counts=True)
        places = self.cells.searchsorted(came)
        is_new = np.append(self.cells, -1)[places] != came
        counts, shortest, longest = self.counts.copy(), self.shortest.copy(), self.longest.copy()
        counts[places[~is_new]] += times[~is_new]
        counts = np.insert(counts, places[is_new], times[is_new])
        cells = np.insert(self.cells, places[is_new], came[is_new])
        np.minimum.at(shortest, bins, pauses)
        np.maximum.at(longest, bins, pauses)
        clock = (self.clock + len(pauses)) % _PERIOD
        while clock == 0 and len(cells) > _MOST_CELLS:  # halving drops the rarest
            cells, counts = cells[counts > 1], counts[counts > 1] // 2
        return PauseCounts(self.supports, cells, counts, shortest, longest, clock)

    def _estimates(self, moments: Array, pauses: Array) -> Array:
        is_known = ~np.isnan(pauses)
        came = np.zeros((len(pauses), _BINS), bool)
        came[is_known, _bins(pauses[is_known])] = True
        widest, *narrower = _contexts(moments, 1 + len(self.supports)).T
        counts = self._counts_before(widest, came)
        totals = counts.sum(axis=1, keepdims=True)
        shares = counts / np.maximum(totals, 1)
        for contexts, support in zip(narrower, self.supports, strict=True):
            counts = self._counts_before(contexts, came)
            shares = (counts + support * shares) / (counts.sum(axis=1, keepdims=True) + support)

        # Within its bin, a level lies between the shortest and the longest pause so far.
        own = np.where(came, pauses[:, None], np.nan)[:-1]
        shortest = np.fmin.accumulate(np.vstack([self.shortest, own]))
        longest = np.fmax.accumulate(np.vstack([self.longest, own]))
        reached = shares.cumsum(axis=1)
        bins = (reached[:, None, :] >= LEVELS[:, None]).argmax(axis=2)
        place = np.arange(len(pauses))[:, None], bins
        left = (reached[place] - LEVELS) / np.where(totals > 0, shares[place], np.nan)
        found: Array = longest[place] - left.clip(0, 1) * (longest[place] - shortest[place])
        return found

    def _counts_before(self, contexts: Array, came: Array) -> Array:
        """By event and bin: its context's counts, with those of the events before it."""
        distinct, group, sizes = np.unique(contexts, return_inverse=True, return_counts=True)
        starts = self.cells.searchsorted(distinct * _BINS)
        lengths = self.cells.searchsorted((distinct + 1) * _BINS) - starts
        places, known = stretches(starts, lengths), np.zeros((len(distinct), _BINS))
        owners = np.repeat(np.arange(len(distinct)), lengths)
        known[owners, self.cells[places] % _BINS] = self.counts[places]
        order = np.argsort(group, kind="stable")
        running = came[order].cumsum(axis=0, dtype=np.int16) - came[order]
        counts: Array = (known - running[sizes.cumsum() - sizes])[group]
        counts[order] += running
        return counts

    def without(self, actions: Array) -> "PauseCounts":
        """The same, without the contexts of the actions that have these hashes."""
        stays = ~np.isin(self.cells // (_BINS * _VARIANTS), actions)
        return self._replace(cells=self.cells[stays], counts=self.counts[stays])

    def save(self) -> dict[str, Array]:
        """Its arrays for a file."""
        own = self._replace(shortest=np.where(self.shortest > self.longest, -1, self.shortest))
        return {f"time.pauses.{name}": np.asarray(getattr(own, name)) for name in self._fields[1:]}

    def load(self, saved: Saved) -> "PauseCounts":
        """What `save` gave, with these `supports`."""
        cells = saved.integers("time.pauses.cells", high=(LARGEST_HASH + 1) * _VARIANTS * _BINS)
        require(np.diff(cells) > 0)
        counts = saved.integers("time.pauses.counts", len(cells), low=1)
        longest = saved.floats("time.pauses.longest", _BINS, high=LONGEST).astype(float)
        shortest = saved.floats("time.pauses.shortest", _BINS, low=-1, high=LONGEST).astype(float)
        shortest[shortest < 0] = LONGEST  # the bin is empty
        clock = int(saved.integers("time.pauses.clock", (), high=_PERIOD - 1))
        return PauseCounts(self.supports, cells, counts, shortest, longest, clock)
