"""A learned bias for each follower of each context, which is added to that finalist's score.

The network treats all actions alike, so it cannot learn that one of them is an exception.
"""

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.contexts import COUNT
from spa_core.predictors.algorithms.mixer.poll import FINALISTS
from spa_core.predictors.structures.pool import Record

_MOST = COUNT * FINALISTS + 1
_FADING = 0.2  # as a multiple of the rate
_SETTLING = 0.02  # a bias learns half as fast once its count is the inverse of this
_TRUST_RATE = 0.1

HABITS = np.dtype(
    [
        ("trust", "f8", COUNT),  # in each context's biases, from 0 to 2
        ("rate", "f8"),
        # The rest lists the biases that the latest final used.
        ("count", "i8"),
        ("slots", "u4", _MOST),
        ("contexts", "u2", _MOST),
        ("subjects", "u2", _MOST),
    ]
)


@kernel
def lean_on(habits: Record, habit: int, context: int, subject: int, slot: Record) -> float:
    """What the follower in `habits["slots"][habit]` adds to the finalist's score."""
    habits["contexts"][habit], habits["subjects"][habit] = context, subject
    return float(habits["trust"][context] * slot["bias"])


@kernel
def adjust_habits(habits: Record, slots: Array, errors: Array) -> None:
    trust = habits["trust"]
    for habit in range(habits["count"]):
        slot, context = slots[habits["slots"][habit]], habits["contexts"][habit]
        error, bias = errors[habits["subjects"][habit]], np.float64(slot["bias"])
        trust[context] = min(max(trust[context] + _TRUST_RATE * error * bias, 0.0), 2.0)
        step = habits["rate"] * (error - _FADING * bias) / (1 + _SETTLING * slot["count"])
        slot["bias"] = bias + step
