"""The simple models that `blend` mixes. Each is linear in some view of a trial's histograms."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.tasks.recognizers.blend import motion
from spa_core.tasks.recognizers.blend.counting import BANDS, Counts

_PSEUDO_COUNT = 0.5
_MOST_COLUMNS = 150  # of the commonest symbols, for the expert that estimates covariances


class Linear(NamedTuple):
    weights: Array
    bias: Array

    def scores(self, features: Array) -> Array:
        scores = features @ self.weights + self.bias
        return np.asarray(scores - scores.mean(1, keepdims=True))


class Expert(NamedTuple):
    name: str
    features: Callable[[Counts], Array]
    train: Callable[[Array, Array], Linear]
    """From features, and the trials' tasks as rows of 0s with one 1."""
    trusted: bool
    """Whether it has a say unless the trials speak against it, or only if they speak for it."""


def experts(has_cursor: bool) -> list[Expert]:
    found = [
        Expert("visits", lambda counts: _damped(counts.visits), _naive_bayes, not has_cursor),
        Expert("moves", lambda counts: _damped(counts.moves), _naive_bayes, False),
        Expert(
            "time",
            lambda counts: _roots(counts.time[:, :_MOST_COLUMNS]),
            partial(_discriminant, shrinkage=0.7, floor=3.0),
            False,
        ),
    ]
    if has_cursor:
        train = partial(_discriminant, shrinkage=0.4, floor=0.2)
        found += [
            Expert("movement", partial(_movement, _roots), train, True),
            Expert("rare movement", partial(_movement, _logs), train, True),
        ]
    return found


def _movement(transform: Callable[[Array, Array], Array], counts: Counts) -> Array:
    sizes = np.array([BANDS, BANDS, *motion.SIZES])
    return transform(np.hstack([counts.across, counts.down, counts.motion]), sizes)


def _totals(counts: Array, sizes: Array | None) -> Array:
    """For each cell, the sum of its histogram; `sizes` are those of histograms side by side."""
    if sizes is None:
        return np.asarray(counts.sum(1, keepdims=True))
    return np.add.reduceat(counts, sizes.cumsum() - sizes, axis=1).repeat(sizes, axis=1)


def _roots(counts: Array, sizes: Array | None = None) -> Array:
    """The square root of a share varies about equally, whatever the share."""
    return np.asarray(np.sqrt(counts / np.maximum(_totals(counts, sizes), 1)))


def _logs(counts: Array, sizes: Array) -> Array:
    return np.asarray(np.log((counts + _PSEUDO_COUNT) / _totals(counts + _PSEUDO_COUNT, sizes)))


def _damped(counts: Array) -> Array:
    """A trial's events are not independent: n of them are taken to be worth √n."""
    return np.asarray(counts / np.sqrt(np.maximum(_totals(counts, None), 1)))


def _naive_bayes(damped: Array, tasks: Array) -> Linear:
    counts = (damped * damped.sum(1, keepdims=True)).T @ tasks
    seen = counts.any(1)
    smoothed = counts[seen] + _PSEUDO_COUNT
    weights = np.zeros_like(counts)
    weights[seen] = np.log(smoothed / smoothed.sum(0))
    return Linear(weights, np.zeros(tasks.shape[1]))


def _discriminant(features: Array, tasks: Array, shrinkage: float, floor: float) -> Linear:
    """Linear discriminant analysis, with correlations shrunk to 0 and variances to their mean."""
    centre = features.mean(0)
    centred = features - centre
    means = tasks.T @ centred / (tasks.sum(0)[:, None] + 0.01)
    residuals = centred - tasks @ means
    variance = (residuals**2).mean(0)
    spread = np.sqrt(variance + floor * variance.mean() + 1e-9)
    means /= spread
    residuals *= np.sqrt((1 - shrinkage) / len(features)) / spread
    trials, columns = residuals.shape
    if trials < columns:  # Woodbury's identity makes it the smaller system
        gram = residuals @ residuals.T + shrinkage * np.eye(trials)
        weights = (means.T - residuals.T @ np.linalg.solve(gram, residuals @ means.T)) / shrinkage
    else:
        weights = np.linalg.solve(residuals.T @ residuals + shrinkage * np.eye(columns), means.T)
    bias = -0.5 * (means.T * weights).sum(0) - (centre / spread) @ weights
    return Linear(weights / spread[:, None], bias)
