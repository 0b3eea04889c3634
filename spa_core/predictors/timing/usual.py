"""The times that were usual after each action, in a log that a model was trained on."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.timing.estimates import LEVELS, LONGEST, NEXT, REMAINING
from spa_core.predictors.timing.pauses import LARGEST_HASH, NO_ACTION


def quantiles_by_group(values: Array, group: Array, groups: int, levels: Array) -> Array:
    """By group and level: the quantiles of the values that are not NaN, or NaN if none is."""
    is_known = ~np.isnan(values)
    values, group = values[is_known], group[is_known]
    values, sizes = values[np.lexsort((values, group))], np.bincount(group, minlength=groups)
    places = (sizes.cumsum() - sizes)[:, None] + (sizes - 1)[:, None] * levels
    found = np.full(places.shape, np.nan)
    if len(values):
        found[sizes > 0] = np.interp(places[sizes > 0], np.arange(len(values)), values)
    return found


class UsualTimes(NamedTuple):
    """The exact quantiles of the times after each action, and after any."""

    actions: Array
    """Their hashes, in rising order. The first is NO_ACTION, which stands for any."""
    estimates: Array

    @classmethod
    def of(cls, last_actions: Array, durations: Array) -> "UsualTimes":
        """From each event's `durations_in`, with the hash of the action before it."""
        is_timed = ~np.isnan(durations[:, NEXT])
        twice = np.tile(durations[is_timed], (2, 1))
        after = np.append(last_actions[is_timed], np.full(is_timed.sum(), NO_ACTION))
        actions, group = np.unique(after, return_inverse=True)
        both = [quantiles_by_group(each, group, len(actions), LEVELS) for each in twice.T]
        if not np.isnan(both[REMAINING]).all():
            both[REMAINING] = np.nan_to_num(both[REMAINING])  # after these, sessions always ended
        return cls(actions, np.stack(both, axis=1))

    def after(self, last_actions: Array) -> Array:
        """The estimates after the actions with these hashes. There are none after NO_ACTION."""
        places = self.actions.searchsorted(last_actions) % len(self.actions)
        estimates: Array = self.estimates[places * (self.actions[places] == last_actions)]
        estimates[last_actions == NO_ACTION] = np.nan
        return estimates

    def without(self, actions: Array) -> "UsualTimes":
        """The same, with nothing of the actions that have these hashes."""
        stays = ~np.isin(self.actions, actions)
        return UsualTimes(self.actions[stays], self.estimates[stays])

    def save(self) -> dict[str, Array]:
        """Its arrays for a file, which holds no NaN."""
        return {
            "time.usual.actions": self.actions,
            "time.usual.seconds": np.nan_to_num(self.estimates, nan=-1),
        }

    @classmethod
    def load(cls, saved: Saved) -> "UsualTimes":
        """What `save` gave."""
        actions = saved.integers("time.usual.actions", high=LARGEST_HASH)
        require(actions[:1].tolist() == [NO_ACTION] and (np.diff(actions) > 0).all())
        shape = len(actions), 2, len(LEVELS)
        seconds = saved.floats("time.usual.seconds", shape, low=-1, high=LONGEST).astype(float)
        return cls(actions, np.where((seconds < 0).any(axis=2, keepdims=True), np.nan, seconds))
