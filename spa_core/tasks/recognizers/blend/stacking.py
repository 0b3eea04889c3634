"""Stacking: weighing the experts by their scores on trials that they have not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.tasks.recognizers.base import softmax

_L2 = 0.1  # L2 penalty, toward equal weights for the trusted experts
_L1 = 3.0  # L1 penalty on the weights of the others
_MOST_SHARPENING = 3.0
_NEIGHBOUR_WEIGHT = 0.5


class ExpertScores(NamedTuple):
    """The experts' scores for some trials, all cut at one length."""

    scores: Array
    """By trial, task and expert."""
    task: Array
    """Each trial's true task."""


def stack(
    own: ExpertScores, neighbours: Sequence[ExpertScores], prior: Array, trusted: Array
) -> Array:
    """Weights for the experts, and last for the prior.

    The weights minimise the log loss on `own` and, counting for less, on the `neighbours`, which
    steady them. They are then scaled together until confidence equals accuracy on `own`.
    """
    from scipy.optimize import minimize

    trials, tasks, _ = own.scores.shape
    scores = np.concatenate([each.scores / _spread(each.scores) for each in (own, *neighbours)])
    task = np.concatenate([each.task for each in (own, *neighbours)])
    counts_for = np.where(np.arange(len(task)) < trials, 1, _NEIGHBOUR_WEIGHT)
    usual = trusted / trusted.sum()
    # Smoothing the labels by one trial keeps confidence below 1 even with no errors.
    target = (np.eye(tasks)[task] * trials + 1 / tasks) / (trials + 1)
    # With a row for each task, sums over tasks are several times as fast.
    flat, wanted = scores.swapaxes(0, 1).reshape(-1, len(usual)), counts_for * target.T.copy()

    def loss(weights: Array) -> tuple[float, Array]:
        probabilities = softmax(((flat @ weights).reshape(tasks, -1) + prior[:, None]).T).T
        away = weights - usual
        value = -(wanted * np.log(probabilities + 1e-300)).sum()
        value += _L2 * away @ away / 2 + _L1 * weights @ ~trusted
        slope = (counts_for * probabilities - wanted).ravel() @ flat
        return value, slope + _L2 * away + _L1 * ~trusted

    weights = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=[(0, None)] * len(usual)).x
    logits = scores[:trials] @ weights + prior
    accuracy = target[np.arange(trials), logits.argmax(1)].mean()
    return np.asarray(np.append(weights / _spread(own.scores), 1) * _sharpening(logits, accuracy))


def equal_weights(scores: Array, trusted: Array) -> Array:
    """Equal weights for the `trusted` experts, for when no trial can be left out."""
    return np.append(trusted / trusted.sum() / _spread(scores), 1)


def _spread(scores: Array) -> Array:
    return np.asarray(np.sqrt((scores**2).mean((0, 1))) + 1e-6)


def _sharpening(logits: Array, accuracy: float) -> float:
    """The factor on the logits at which mean confidence equals `accuracy`, by bisection."""
    low, high = 1 / _MOST_SHARPENING, _MOST_SHARPENING
    for _ in range(12):
        middle = float(np.sqrt(low * high))
        too_sure = softmax(middle * logits).max(1).mean() > accuracy
        low, high = (low, middle) if too_sure else (middle, high)
    return low
