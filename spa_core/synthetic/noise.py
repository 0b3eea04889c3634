"""Hartmann and Schreiber's noise: an action is dropped, done up to 5 times, or swapped."""

from dataclasses import replace

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.log import Log

_MOST_COPIES = 5


def disturbed(bounds: Array, noise: float, chance: np.random.Generator) -> tuple[Array, Array]:
    """Which old event each new one is, and where the sequences between `bounds` then lie.

    A sequence's last action is spared, so none vanishes or mixes with the next.
    """
    is_struck = chance.random(bounds[-1]) < noise
    is_struck[bounds[1:] - 1] = False
    struck = np.flatnonzero(is_struck)
    kind = chance.integers(3, size=len(struck))
    dropped, repeated, swapped = (struck[kind == each] for each in range(3))
    swapped = swapped[np.diff(swapped, prepend=-2) > 1]  # an action moves only once
    source, copies = np.arange(bounds[-1]), np.ones(bounds[-1], np.intp)
    copies[dropped] = 0
    copies[repeated] = chance.integers(2, _MOST_COPIES + 1, size=len(repeated))
    source[swapped], source[swapped + 1] = swapped + 1, swapped
    copies = copies[source]
    return np.repeat(source, copies), np.append(0, copies.cumsum())[bounds]


def with_noise(log: Log, noise: float, seed: int = 0) -> Log:
    """The log with each action struck by this chance. Its times stay in order."""
    source, bounds = disturbed(log.session_bounds, noise, np.random.default_rng(seed))
    present, action = np.unique(log.action[source], return_inverse=True)
    return replace(
        log,
        action=action.astype(np.int32),
        actions=[log.actions[code] for code in present.tolist()],
        user_bounds=bounds[log.session_bounds.searchsorted(log.user_bounds)],
        session_bounds=bounds,
        state=None if log.state is None else log.state[source],
        text=None if log.text is None else log.text[source],
        time=None if log.time is None else log.time[np.sort(source)],
    )
