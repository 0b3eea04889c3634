"""The actions that an interface offers, described by patterns."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.logs.actions import matcher

_REMEMBERED = 1 << 17  # actions, since a plug-in's every prediction asks about all the known ones


class Offer:
    """Every action that matches a pattern, even one that has not come yet. Give it as `among`.

    A pattern matches a whole action, literally, as wildcards or as a regex, as in `--offer`.

    >>> from spa_core import Frequent
    >>> predictor = Frequent()
    >>> for action in ["Idle", "Idle", "Edit.Copy"]:
    ...     predictor.learn(action)
    >>> predictor.predict(among=Offer("Edit.*", "File.*"))
    [Prediction(action='Edit.Copy', probability=1.0)]
    """

    def __init__(self, *patterns: str) -> None:
        if not patterns or not all(isinstance(each, str) and each.strip() for each in patterns):
            raise InputError(f"An offer needs patterns, such as 'Edit.*', not {patterns!r:.80}.")
        self.patterns = patterns
        self._matches = lru_cache(_REMEMBERED)(matcher(patterns))

    def __contains__(self, action: str) -> bool:
        return self._matches(action)

    def __repr__(self) -> str:
        return f"Offer({', '.join(map(repr, self.patterns))})"

    def __reduce__(self) -> tuple[type["Offer"], tuple[str, ...]]:
        return Offer, self.patterns

    def holds(self, actions: Sequence[str]) -> Array:
        """For each of these actions, whether it is offered."""
        return np.fromiter(map(self._matches, actions), bool, len(actions))
