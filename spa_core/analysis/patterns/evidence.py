"""How strongly counts speak against chance.

Evidence is the logarithm of a likelihood ratio. Chance gives evidence of e or more with a
probability of about exp(-e) at most, so no distribution has to be looked up.
"""

import math
from typing import Any

import numpy as np

from spa_core.compiler import Array

_RISK = 0.01
_TINY = 1e-12


def needed(tests: int = 1) -> float:
    """The evidence that chance gives in any of so many tests only once in a hundred logs."""
    return math.log(max(tests, 1) / _RISK)


def above(hits: Any, times: Any, chance: Any) -> Any:
    """The evidence that `hits` in `times` is more than a share of `chance`. It takes arrays too.

    >>> bool(above(9, 10, 0.1) > needed() > above(2, 10, 0.1))
    True
    """
    return _log_ratio(hits, times, chance) * (hits > times * chance)


def above_the_rest(hits: Array, times: Array, all_hits: Array, all_times: Array) -> Array:
    """The evidence that a part of some events has a larger share of hits than the rest of them."""
    chance = all_hits / np.maximum(all_times, 1)
    rest = _log_ratio(all_hits - hits, all_times - times, chance)
    evidence: Array = _log_ratio(hits, times, chance) + rest
    return evidence * (hits * all_times > all_hits * times)


def _log_ratio(hits: Any, times: Any, chance: Any) -> Any:
    misses, expected = times - hits, times * chance
    of_hits = hits * np.log((hits + _TINY) / (expected + _TINY))
    return of_hits + misses * np.log((misses + _TINY) / (times - expected + _TINY))
