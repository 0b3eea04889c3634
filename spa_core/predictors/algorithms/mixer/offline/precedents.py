"""A fitted Mixer's suffixes, which it takes from the training sessions that looked most alike.

A *precedent* is a moment in a training session. Those with the same last action form a *group*.
Each has a *point*, the sum of its features' weights, and `placing` has chosen the weights so that
moments with near points tend to go on alike. All of it is in whole numbers, which every processor
adds up the same. `nearest` looks them up.
"""

from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.offline.features import COLUMN, COLUMNS, LARGEST_VALUE
from spa_core.predictors.algorithms.mixer.offline.network import Network, known_actions
from spa_core.predictors.event import END
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.index import Index, index_of
from spa_core.predictors.structures.pool import in_use

DIMENSIONS = 8
MOST_WEIGHT = 127
MOST_IN_GROUP = 4096
MOST_EVENTS = 500_000
"""The most training events that are kept. With more, `feature_key` would overflow."""
DURATIONS = 3
"""The session's time so far, and its last two pauses."""
OVER_LEVEL = COLUMN - DURATIONS
"""The first of the kinds of feature that say that one of the DURATIONS is over a `level_of`."""
_LONGEST_DURATION = 1e9  # seconds


class Precedents(NamedTuple):
    """The training sessions' actions, and the moments in them that can be looked up."""

    actions: Array
    """Of whole sessions, each with END after it."""
    bounds: Array
    """By last action: where its group begins."""
    starts: Array
    """By precedent: where its suffix begins in `actions`."""
    lengths: Array
    points: Array
    """By dimension and precedent."""
    known_features: Index
    """By `feature_key` and value."""
    weights: Array
    """By entry of `known_features`, and dimension."""

    @classmethod
    def of(
        cls,
        actions: Array,
        end: int,
        sizes: Array,
        starts: Array,
        points: Array,
        keys: Array,
        values: Array,
        weights: Array,
    ) -> "Precedents":
        """From each group's size, each precedent's start and point, and each feature's weights."""
        ends = np.flatnonzero(actions == end)
        return cls(
            actions.astype(np.int32),
            np.append(0, sizes.cumsum()).astype(np.int64),
            starts.astype(np.int64),
            (ends[ends.searchsorted(starts)] - starts).astype(np.int64),
            np.ascontiguousarray(points.T, np.int32),
            index_of(keys, values, 0),
            np.vstack([np.zeros((1, DIMENSIONS)), weights]).astype(np.int8),
        )

    def save(self) -> dict[str, Array]:
        """Its arrays for a saved predictor."""
        features = in_use(self.known_features.entries)[1:]
        arrays = {
            "actions": self.actions,
            "sizes": np.diff(self.bounds),
            "starts": self.starts,
            "points": self.points.T,
            "keys": features["parent"],
            "values": features["symbol"],
            "weights": self.weights[1:],
        }
        return {f"precedents.{name}": array for name, array in arrays.items()}

    @classmethod
    def load(cls, saved: Saved, network: Network) -> "Precedents":
        """What `save` gave, for the mixer that has this network."""
        known = known_actions(network)
        actions = saved.integers("precedents.actions", high=known - 1)
        require(0 < len(actions) <= MOST_EVENTS and saved.action_names[actions[-1]] == END)
        sizes = saved.integers("precedents.sizes", known, high=MOST_IN_GROUP)
        starts = saved.integers("precedents.starts", int(sizes.sum()), high=len(actions) - 1)
        keys = saved.integers("precedents.keys", high=LARGEST_VALUE)
        values = saved.integers("precedents.values", len(keys), high=LARGEST_VALUE)
        points, weights = (
            saved.integers(f"precedents.{name}", (count, DIMENSIONS), low=-most, high=most)
            for name, count, most in (
                ("points", len(starts), 1 << 16),
                ("weights", len(keys), MOST_WEIGHT),
            )
        )
        return cls.of(actions, actions[-1], sizes, starts, points, keys, values, weights)


@kernel
def feature_key(first: int, kind: Any) -> Any:
    """What stands for a kind of feature in the group that begins with this precedent."""
    return first * (COLUMN * COLUMNS) + kind


@kernel
def level_of(seconds: Any) -> Any:
    """How often a millisecond grows by a fifth to make a known duration."""
    return np.floor(4 * np.log2(1 + 1000 * np.minimum(np.abs(seconds), _LONGEST_DURATION)))
