"""Giving each precedent its point, so that near ones tend to go on alike.

In each group, a ridge regression predicts an outline of the suffix from the network's features: the
share of each action in it, its first action and its length. A point is that prediction, along the
few directions in which it varies most.
"""

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.mixer.offline.network import Network, known_actions, new_network
from spa_core.predictors.algorithms.mixer.offline.precedents import (
    DIMENSIONS,
    MOST_EVENTS,
    MOST_IN_GROUP,
    MOST_WEIGHT,
    OVER_LEVEL,
    Precedents,
    feature_key,
    level_of,
)
from spa_core.predictors.algorithms.mixer.offline.training import describe, shuffled
from spa_core.predictors.event import LATEST_TIME, session_starts
from spa_core.predictors.structures.pool import in_use, stretches
from spa_core.predictors.suffixes.sampling import LONGEST

_BYTES_PER_EVENT = 100  # at most, with its precedent and its share of the weights
_MOST_FEATURES = 250  # of a group: its commonest
_LEAST_USES = 5
_PARTS = 16  # into which each duration divides a group
_RIDGE = 100.0
_OUTLINED = 63  # actions, the commonest; the others count as one


def place(events: Array, contexts: Array, network: Network, most_bytes: int) -> Precedents | None:
    """The precedents in whole sessions that each have an end; None if even one is too long."""
    end, known = int(events["action"][-1]), known_actions(network)
    events = shuffled(events, np.random.default_rng(0))
    room = min(most_bytes // _BYTES_PER_EVENT, MOST_EVENTS)
    if not len(ends := np.flatnonzero(events["action"][:room] == end)):
        return None
    events = events[: ends[-1] + 1]
    actions, none = events["action"], np.zeros(0, np.int64)
    # Only events with several choices are described, so here every action has two.
    twofold = np.zeros(2 * known, np.int64), np.full(known, 2), network.columns
    examples, index = describe(new_network(0, none, none, *twofold), events, contexts)
    features, items = in_use(index.entries), examples.items
    by_use = np.argsort(-np.bincount(actions, minlength=known), kind="stable")
    symbols = np.minimum(np.argsort(by_use), _OUTLINED)[actions]

    moments = np.flatnonzero(~events["opens"])
    moments = moments[np.argsort(actions[moments - 1], kind="stable")]
    groups = np.split(moments, actions[moments - 1].searchsorted(np.arange(1, known)))
    groups = [group[:MOST_IN_GROUP] for group in groups]
    first, placed, all_levels = 0, [], _levels(events)
    for group in filter(len, groups):
        counts = (items["stop"][group] - items["first"][group]).astype(np.int64)
        entries = examples.rows[stretches(items["first"][group].astype(np.int64), counts)]
        kept, table = _table(entries, counts)
        durations, levels, is_over = _over_levels(all_levels[group - 1])
        table = np.hstack([table, is_over])
        weights = _weights(table, _outlines(symbols, group, ends[ends.searchsorted(group)] - group))
        keys = feature_key(first, np.append(features["parent"][kept], OVER_LEVEL + durations))
        values = np.append(features["symbol"][kept], levels)
        placed.append((group, table @ weights, keys, values, weights))
        first += len(group)
    sizes = np.array([len(group) for group in groups])
    return Precedents.of(actions, end, sizes, *map(np.concatenate, zip(*placed, strict=True)))


def _table(entries: Array, counts: Array) -> tuple[Array, Array]:
    """A group's commonest features that vary, and a line for each member with those that it has."""
    found, which, uses = np.unique(entries, return_inverse=True, return_counts=True)
    varied = np.flatnonzero((uses >= _LEAST_USES) & (uses < len(counts)))
    kept = varied[np.argsort(-uses[varied], kind="stable")[:_MOST_FEATURES]]
    column = np.full(len(found), len(kept))
    column[kept] = np.arange(len(kept))
    table = np.zeros((len(counts), len(kept) + 1), np.float32)
    table[np.repeat(np.arange(len(counts)), counts), column[which]] = 1
    return found[kept], table[:, :-1]


def _levels(events: Array) -> Array:
    """For each event, the `level_of` each of the DURATIONS right after it; 0 if it is unknown."""
    times = np.where(abs(events["time"]) < LATEST_TIME, events["time"], np.nan)
    pauses = np.where(events["opens"], np.nan, np.diff(times, prepend=np.nan))
    earlier = np.where(events["opens"], np.nan, np.roll(pauses, 1))
    durations = np.column_stack([times - times[session_starts(events)], pauses, earlier])
    levels: Array = level_of(np.nan_to_num(durations)).astype(np.int64)
    return levels


def _over_levels(levels: Array) -> tuple[Array, Array, Array]:
    """Durations and levels that divide a group evenly, and whether each member is over each."""
    cuts = np.sort(levels, axis=0)[np.arange(1, _PARTS) * len(levels) // _PARTS]
    is_new = (np.diff(cuts, axis=0, prepend=-1) > 0) & (cuts < levels.max(axis=0))
    part, duration = np.nonzero(is_new & (len(levels) >= 2 * _LEAST_USES))
    return duration, cuts[part, duration], levels[:, duration] > cuts[part, duration]


def _outlines(symbols: Array, starts: Array, lengths: Array) -> Array:
    """A line of numbers for each suffix, which are near where suffixes are alike."""
    width, read = _OUTLINED + 1, np.minimum(lengths, LONGEST)
    cells = np.repeat(np.arange(len(starts)) * width, read) + symbols[stretches(starts, read)]
    counts = np.bincount(cells, minlength=len(starts) * width).reshape(-1, width)
    shares = counts / np.maximum(read, 1)[:, None]
    first = np.eye(width)[symbols[starts]]
    outlines = np.column_stack([np.sqrt(shares), first / 2, np.log1p(lengths) / 2])
    return outlines[:, outlines.any(axis=0)]


def _weights(table: Array, outlines: Array) -> Array:
    """For each feature, what it adds to a point, in whole numbers."""
    sums = table.sum(axis=0, dtype=float)
    spread = table.T @ table - np.outer(sums, sums) / len(table)
    pulls = table.T @ (outlines - outlines.mean(axis=0))
    slopes = np.linalg.solve(spread + _RIDGE * np.eye(len(sums)), pulls)
    directions = np.linalg.eigh(slopes.T @ spread @ slopes)[1][:, -DIMENSIONS:]
    weights = np.zeros((len(sums), DIMENSIONS))
    weights[:, : directions.shape[1]] = slopes @ directions
    scale = MOST_WEIGHT / max(np.abs(weights).max(initial=0), 1e-9)
    return np.rint(weights * scale)
