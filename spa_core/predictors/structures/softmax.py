"""From a network's scores to chances."""

import math

from spa_core.compiler import Array, kernel


@kernel
def highest(scores: Array) -> float:
    """The highest score, or minus infinity if there is none."""
    best = -math.inf
    for place in range(len(scores)):
        best = max(best, scores[place])
    return best


@kernel
def softmax(scores: Array, chances: Array, sharpness: float, shift: float) -> None:
    """Give each score a chance in proportion to exp(sharpness × score). The arrays may be one.

    `shift` is first taken from every score. Give the `highest`, unless none can overflow.

    >>> import numpy as np
    >>> scores, chances = np.log([1.0, 3.0]), np.zeros(2)
    >>> softmax(scores, chances, 2.0, highest(scores))
    >>> chances.round(3).tolist()
    [0.1, 0.9]
    """
    total = 0.0
    for place in range(len(scores)):
        chances[place] = math.exp(sharpness * (scores[place] - shift))
        total += chances[place]
    for place in range(len(scores)):
        chances[place] /= total
