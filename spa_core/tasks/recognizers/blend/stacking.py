"""How much to believe each expert, learned from its scores on trials it had not seen."""

import numpy as np

from spa_core.compiler import Array
from spa_core.tasks.recognizers.base import softmax

_PULL = 0.1  # toward equal weights for the trusted experts
_TOLL = 3.0  # in log-likelihood per unit of weight, paid by the others
_MOST_SHARPENING = 3.0


def stack(scores: Array, task: Array, prior: Array, trusted: Array) -> Array:
    """Weights for the experts, and last for the prior. `scores` is (trials, tasks, experts).

    The weights minimise the log loss, and are then scaled together until the mean confidence
    equals the accuracy.
    """
    from scipy.optimize import minimize

    trials, tasks, _ = scores.shape
    spread = score_spread(scores)
    scores = scores / spread
    usual = trusted / trusted.sum()
    # One imagined trial of unknown task keeps a flawless record from meaning certainty.
    target = (np.eye(tasks)[task] * trials + 1 / tasks) / (trials + 1)

    def loss(weights: Array) -> tuple[float, Array]:
        probabilities = softmax(scores @ weights + prior)
        away = weights - usual
        value = -(target * np.log(probabilities + 1e-300)).sum()
        value += _PULL * away @ away / 2 + _TOLL * weights @ ~trusted
        slope = np.tensordot(probabilities - target, scores, 2) + _PULL * away + _TOLL * ~trusted
        return value, slope

    weights = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(usual)).x
    logits = scores @ weights + prior
    accuracy = target[np.arange(trials), logits.argmax(1)].mean()
    return np.asarray(np.append(weights / spread, 1) * _sharpening(logits, accuracy))


def score_spread(scores: Array) -> Array:
    return np.asarray(np.sqrt((scores**2).mean((0, 1))) + 1e-6)


def _sharpening(logits: Array, accuracy: float) -> float:
    low, high = 1 / _MOST_SHARPENING, _MOST_SHARPENING
    for _ in range(12):
        middle = float(np.sqrt(low * high))
        too_sure = softmax(middle * logits).max(1).mean() > accuracy
        low, high = (low, middle) if too_sure else (middle, high)
    return low
