"""The search for contexts after which one action is likelier than after a shorter context.

The events are sorted by the action before them, then by the one before that, and so on. Each round
leaves out the contexts that are too rare or too certain for a longer one to beat.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spa_core.analysis.patterns.evidence import above, above_the_rest, needed
from spa_core.analysis.patterns.halves import Halves
from spa_core.compiler import Array
from spa_core.logs.log import changes
from spa_core.progress import Progress

LONGEST_CONTEXT = 6
FEWEST = 3
"""How often something must come among the earlier events to be looked at."""
DOING = "Finding patterns"
_MOST_CHECKED = 5000


class Candidate(NamedTuple):
    """A context, and the action that most often followed it among the earlier events."""

    after: tuple[int, ...]
    action: int
    places: Array
    """All the events that follow the context, in both halves and in no order."""


class _Found(NamedTuple):
    """The contexts of one length that stand out among the earlier events, as arrays."""

    length: int
    places: Array
    """Each context's places are `places[start:stop]`."""
    start: Array
    stop: Array
    action: Array
    promise: Array
    """The evidence for it among the earlier events."""
    evidence: Array
    """The same among the later ones."""


class _Counts(NamedTuple):
    """How often each context came, and each pair of a context and an action, in either half."""

    times: Array
    pairs: Array
    """Sorted. Each is the context's number times the number of actions, plus the action."""
    hits: Array


def checked_candidates(halves: Halves, progress: Progress) -> tuple[list[Candidate], float]:
    """The candidates that later events bear out, shortest first, and the evidence that took."""
    found = list(_search(halves, progress))
    promises = np.concatenate([[], *(each.promise for each in found)])
    is_tried = np.zeros(len(promises), bool)
    is_tried[np.argsort(-promises, kind="stable")[:_MOST_CHECKED]] = True
    enough, candidates = needed(int(is_tried.sum())), []
    for each in found:
        progress(DOING, 0.7)
        tried, is_tried = np.split(is_tried, [len(each.promise)])
        for at in np.flatnonzero(tried & (each.evidence >= enough)).tolist():
            places, action = each.places[each.start[at] : each.stop[at]], int(each.action[at])
            # Users differ, so a context may tell only who is acting.
            later = places[halves.is_later[places]]
            hits = np.count_nonzero(halves.actions[later] == action)
            if above(hits, len(later), halves.usual_share(action, later)) >= needed():
                after = halves.actions[places[0] - each.length : places[0]]
                candidates.append(Candidate(tuple(after.tolist()), action, places))
    return candidates, enough


def _search(halves: Halves, progress: Progress) -> Iterator[_Found]:
    size, places = len(halves.names), halves.events
    context = np.zeros(len(places), np.int64)
    # Each event's action and half move along with it, which is quicker than looking them up.
    came = 2 * halves.actions[places] + halves.is_later[places]
    shorter = _count(context, came, size)
    for length in range(1, LONGEST_CONTEXT + 1):
        if not len(places):
            return
        progress(DOING, 0.7 * (length - 1) / LONGEST_CONTEXT)
        keys, order = _sorted(context * size + halves.actions[places - length])
        places, came, is_first = places[order], came[order], changes(keys)
        context, starts = is_first.cumsum() - 1, np.flatnonzero(is_first)
        stops, (parent, oldest) = np.append(starts[1:], len(places)), np.divmod(keys[starts], size)
        counts = _count(context, came, size)
        best = _commonest_pairs(counts, size)
        action, hits = counts.pairs[best] % size, counts.hits[:, best]

        is_common = hits[0] >= FEWEST
        at = np.flatnonzero(is_common)
        in_parent = shorter.hits[:, shorter.pairs.searchsorted(parent[at] * size + action[at])]
        evidence = above_the_rest(
            hits[:, at], counts.times[:, at], in_parent, shorter.times[:, parent[at]]
        )
        stands_out = evidence[0] >= needed()
        at = at[stands_out]
        yield _Found(length, places, starts[at], stops[at], action[at], *evidence[:, stands_out])

        goes_on = (is_common & (hits[0] < counts.times[0]) & (oldest != halves.mark))[context]
        places, context, came, shorter = places[goes_on], context[goes_on], came[goes_on], counts


def _count(context: Array, came: Array, size: int) -> _Counts:
    keys = context * (2 * size)
    keys += came
    keys.sort()
    starts = np.flatnonzero(changes(keys >> 1))
    later = np.add.reduceat(keys & 1, starts)
    hits = np.stack([np.diff(starts, append=len(keys)) - later, later])
    pairs = keys[starts] >> 1
    return _Counts(np.add.reduceat(hits, np.flatnonzero(changes(pairs // size)), 1), pairs, hits)


def _commonest_pairs(counts: _Counts, size: int) -> Array:
    """For each context, the index of its commonest pair among the earlier events."""
    context = counts.pairs // size
    most = np.maximum.reduceat(counts.hits[0], np.flatnonzero(changes(context)))
    tied = np.flatnonzero(counts.hits[0] == most[context])
    return tied[changes(context[tied])]


def _sorted(keys: Array) -> tuple[Array, Array]:
    """The keys in order, and the index that each had."""
    bits = len(keys).bit_length()
    if int(keys.max()).bit_length() + bits > 63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    # Sorting numbers that end in their own indexes is far quicker than a stable argsort.
    both = keys << bits
    both |= np.arange(len(keys), dtype=np.int32)
    both.sort()
    return both >> bits, both & (1 << bits) - 1
