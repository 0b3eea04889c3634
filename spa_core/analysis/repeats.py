"""Repetitive sequences: those that occur at least 5 times and are not part of a longer such one.

They are counted per user, within sessions, overlaps included. Suffixes are sorted by prefix
doubling, but only while at least 5 still agree, so the time is n log n for each doubling of the
longest sequence.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scored import spans
from spa_core.logs.log import Log
from spa_core.parallel import in_threads
from spa_core.progress import Progress, silent

OFTEN = 5
_BATCH = 1 << 17
_SHOWN = 12
_DOING = "Finding repetitive sequences"


class Repeat(NamedTuple):
    """One repetitive sequence in one user's events."""

    user: str
    length: int
    occurrences: int
    actions: list[str]
    """Of a long one, only the first few."""


@dataclass(frozen=True)
class Repeats:
    """The repetitive sequences of a log."""

    by_length: dict[int, int]
    """How many sequences there are of each length that has any."""
    commonest: list[Repeat]
    """Of more than one action, those that occur most often; the longer first among equals."""

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "min_occurrences": OFTEN,
            "sequences": sum(self.by_length.values()),
            "by_length": [{"length": n, "sequences": count} for n, count in self.by_length.items()],
            "commonest": [each._asdict() for each in self.commonest],
        }


def repetitive_sequences(log: Log, most: int = 5, progress: Progress = silent) -> Repeats:
    """Count the log's repetitive sequences by length, and list the `most` commonest.

    >>> from spa_core import log_from_sessions
    >>> repetitive_sequences(log_from_sessions([["open", "save"]] * 5)).commonest[0].actions
    ['open', 'save']
    """
    batches = spans(log.user_bounds, _BATCH)
    jobs = [partial(_maximal, log, *batch) for batch in batches]
    found = in_threads(jobs, progress, _DOING, [stop - start for start, stop in batches])
    starts, lengths, counts = np.concatenate(found, axis=1)
    distinct, sequences = np.unique(lengths, return_counts=True)
    order = np.lexsort((starts, -lengths, -counts))
    commonest = []
    for at in order[lengths[order] > 1][:most]:
        start, length = int(starts[at]), int(lengths[at])
        user = log.users[int(log.user_bounds.searchsorted(start, "right")) - 1]
        actions = [log.actions[code] for code in log.action[start : start + min(length, _SHOWN)]]
        commonest.append(Repeat(user, length, int(counts[at]), actions))
    return Repeats(dict(zip(distinct.tolist(), sequences.tolist(), strict=True)), commonest)


def _maximal(log: Log, first: int, last: int, progress: Progress) -> Array:
    """The repetitive sequences of some whole users, as rows of starts, lengths and counts."""
    bounds, ends = (
        each[slice(*each.searchsorted([first, last + 1]))] - first
        for each in (log.user_bounds, log.session_bounds)
    )
    users = np.repeat(np.arange(len(bounds) - 1) * len(log.actions), np.diff(bounds))
    # After each session comes a symbol like no other, which no repeat can cross.
    text = np.insert(users + log.action[first:last], ends[1:], -np.arange(1, len(ends)))
    del users
    order, names = _sorted_suffixes(text, progress)

    # What each run of 5 neighbouring suffixes has in common occurs at least 5 times.
    upper, lower = order[: 1 - OFTEN], order[OFTEN - 1 :]
    shared = np.zeros(len(upper) + 2, np.int32)
    common = shared[1:-1]
    while names:
        progress(_DOING, 0.9)
        name = names.pop()
        own = name[upper + common]
        common[(own >= 0) & (own == name[lower + common])] += 1 << len(names)

    # A peak of those lengths cannot be extended to the right.
    steps = np.diff(shared)
    edges = np.flatnonzero(steps)
    peaks = (steps[edges[:-1]] > 0) & (steps[edges[1:]] < 0)
    begins, stops = edges[:-1][peaks], edges[1:][peaks] + OFTEN - 1
    # It can be to the left, if a longer one starts just before any of its occurrences.
    by_rank, longest = np.zeros((2, len(order) + 1), np.int32)
    for offset in range(OFTEN):
        window = by_rank[offset : offset + len(common)]
        np.maximum(window, common, out=window)
    longest[order + 1] = by_rank[:-1]
    before = np.append(longest[order], 0)
    limits = np.column_stack([begins, stops]).ravel()
    kept = np.maximum.reduceat(before, limits)[::2] <= common[begins]
    places = order[begins[kept]]
    starts = first + places - (ends[1:] + np.arange(len(ends) - 1)).searchsorted(places)
    return np.stack([starts, common[begins[kept]], (stops - begins)[kept]])


def _sorted_suffixes(keys: Array, progress: Progress) -> tuple[Array, list[Array]]:
    """Sort the suffixes until fewer than 5 neighbours agree.

    Returns their order, and an array for each of the lengths 1, 2, 4, …. It numbers the sequence
    of that length which starts at each place, with -1 for one that occurs under 5 times.
    """
    order, rank = np.empty((2, len(keys)), np.int32)
    places = slots = np.arange(len(keys), dtype=np.int32)
    names: list[Array] = []
    while True:
        progress(_DOING, 0.8 * (1 - 0.7 ** len(names)))
        by_key = np.argsort(keys)
        places, keys = places[by_key], keys[by_key]
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        sizes = np.diff(firsts, append=len(keys))
        order[slots], rank[places] = places, np.repeat(slots[firsts], sizes)
        often = np.repeat(sizes >= OFTEN, sizes)
        places, slots = places[often], slots[often]
        if not len(places):
            return order, names
        name = np.full(len(rank), -1, np.int32)
        name[places] = own = rank[places]
        keys = own.astype(np.int64) << 32 | rank[places + (1 << len(names))]
        names.append(name)
