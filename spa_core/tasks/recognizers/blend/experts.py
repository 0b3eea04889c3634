"""The experts of `blend`: simple models, each linear in features of a trial's histograms."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.tasks.recognizers.blend.histograms import BANDS, PHASES, HistogramBins, Histograms
from spa_core.tasks.recognizers.blend.motion import SIZES

_PSEUDO_COUNT = 0.5
_LONG_VISIT = 4
# A task's counts are smoothed toward something more general, which weighs as much as these steps:
_SHARES_SMOOTHING = 0.5  # for each symbol, toward the shares in all tasks
_CHAIN_SMOOTHING = 5.0  # toward what follows the same symbol in all tasks
_PHASE_SMOOTHING = 20.0  # toward the task's shares over whole trials


class LinearScorer(NamedTuple):
    """A trained expert. Its score for each task is features @ weights + bias."""

    weights: Array
    bias: Array


class Expert(NamedTuple):
    """How one expert makes features from histograms, and how it is trained on them."""

    name: str
    features: Callable[[Histograms], Array]
    train: Callable[[Array, Array, Sequence[Array]], list[LinearScorer]]
    """From features, the trials' tasks as rows of 0s with one 1, and masks of trials to leave out.

    It gives a scorer for each mask.
    """


def experts_for(bins: HistogramBins) -> list[Expert]:
    """The experts that can read these histograms."""
    bayes = partial(_on_counts, _naive_bayes)
    by_time = partial(_on_rows, shrinkage=0.7, floor=3.0)
    found = [
        Expert("visits", partial(_histogram, "visits"), bayes),
        Expert("moves", partial(_histogram, "moves"), bayes),
        Expert("time", partial(_time, bins.common), by_time),
        Expert("chain", _transitions, partial(_on_counts, partial(_chain, bins))),
        Expert("phases", partial(_histogram, "phases"), partial(_on_counts, _by_phase)),
        Expert("presence", _presence, partial(_on_counts, _lifts)),
    ]
    if bins.screen:
        by_movement = partial(_on_rows, shrinkage=0.4, floor=0.2)
        found.append(Expert("movement", partial(_movement, _roots), by_movement))
        found.append(Expert("rare movement", partial(_movement, _logs), by_movement))
    return found


def trusted_experts(experts: Sequence[Expert], counts: Histograms) -> Array:
    """Whether each expert starts with an equal weight. The others start at 0 and must earn theirs.

    Where visits last many steps, the steps are samples of time, and mostly repeat what is known.
    """
    names = ["visits", "chain", "phases", "presence"]
    if counts.motion.size:
        names = ["movement", "rare movement"]
    elif counts.time.sum() > _LONG_VISIT * counts.visits.sum():
        names = ["visits"]
    return np.array([expert.name in names for expert in experts])


def experts_without_validation(experts: Sequence[Expert], counts: Histograms) -> Array:
    """Whether each expert gets an equal weight when every task has only one trial.

    One trial does not show how movement varies. So the areas count too, and "rare movement" does
    not, since any change of pace would outweigh them.
    """
    if not counts.motion.size:
        return trusted_experts(experts, counts)
    return np.array([expert.name != "rare movement" for expert in experts])


def _histogram(name: str, counts: Histograms) -> Array:
    return _damped(getattr(counts, name))


def _time(symbols: int, counts: Histograms) -> Array:
    return _roots(counts.time[:, :symbols])


def _presence(counts: Histograms) -> Array:
    return _damped(np.sign(counts.time))


def _transitions(counts: Histograms) -> Array:
    stays = counts.time - counts.visits
    return _damped(np.hstack([counts.time, counts.followed, stays, counts.moves]))


def _movement(transform: Callable[[Array, Array], Array], counts: Histograms) -> Array:
    sizes = np.array([BANDS, BANDS, *SIZES])
    return transform(np.hstack([counts.across, counts.down, counts.motion]), sizes)


def _totals(counts: Array, sizes: Array | None) -> Array:
    """For each cell, the sum of its histogram; `sizes` are those of histograms side by side."""
    if sizes is None:
        return np.asarray(counts.sum(1, keepdims=True))
    return np.add.reduceat(counts, sizes.cumsum() - sizes, axis=1).repeat(sizes, axis=1)


def _roots(counts: Array, sizes: Array | None = None) -> Array:
    """Square roots of shares, whose variance is about the same for small and large shares."""
    return np.asarray(np.sqrt(counts / np.maximum(_totals(counts, sizes), 1)))


def _logs(counts: Array, sizes: Array) -> Array:
    return np.asarray(np.log((counts + _PSEUDO_COUNT) / _totals(counts + _PSEUDO_COUNT, sizes)))


def _damped(counts: Array) -> Array:
    """Counts scaled so that a trial's n events weigh √n, since they are not independent."""
    return np.asarray(counts / np.sqrt(np.maximum(_totals(counts, None), 1)))


def _on_rows(
    features: Array, tasks: Array, left_out: Sequence[Array], shrinkage: float, floor: float
) -> list[LinearScorer]:
    return [_discriminant(features[~rows], tasks[~rows], shrinkage, floor) for rows in left_out]


def _on_counts(
    weigh: Callable[[Array], Array], damped: Array, tasks: Array, left_out: Sequence[Array]
) -> list[LinearScorer]:
    """`weigh` is given the counts from before `_damped`, summed for each task (column)."""
    undamped, bias = tasks * damped.sum(1, keepdims=True), np.zeros(tasks.shape[1])
    total = damped.T @ undamped
    kept = (np.rint(total - damped[rows].T @ undamped[rows]) for rows in left_out)
    return [LinearScorer(weigh(counts), bias) for counts in kept]


def _naive_bayes(counts: Array) -> Array:
    seen = counts.any(1)
    smoothed = counts[seen] + _PSEUDO_COUNT
    weights = np.zeros_like(counts)
    weights[seen] = np.log(smoothed / smoothed.sum(0))
    return weights


def _smoothed_shares(counts: Array) -> tuple[Array, Array]:
    """Each symbol's (row's) share in each task, and in all tasks together.

    A symbol that was never counted has the same share everywhere, so it tells nothing.
    """
    total = counts.sum(1, keepdims=True)
    seen = int(np.count_nonzero(total)) or 1
    overall = (total / max(total.sum(), 1) + 1 / seen) / 2
    smoothing = _SHARES_SMOOTHING * seen
    shares = (counts + smoothing * overall) / (counts.sum(0) + smoothing)
    return np.where(total > 0, shares, overall), overall


def _lifts(counts: Array) -> Array:
    """The log of how much commoner each symbol is in each task than in all together."""
    shares, overall = _smoothed_shares(counts)
    return np.asarray(np.log(shares / overall))


def _by_phase(counts: Array) -> Array:
    """Naive Bayes with separate shares for each phase, since a task seldom begins as it goes on."""
    tasks = counts.shape[1]
    counts = counts.reshape(PHASES, -1, tasks)
    shares, _ = _smoothed_shares(counts.sum(0))
    weights = np.log(
        (counts + _PHASE_SMOOTHING * shares) / (counts.sum(1, keepdims=True) + _PHASE_SMOOTHING)
    )
    weights *= counts.sum((0, 2))[:, None] > 0
    return np.asarray(weights.reshape(-1, tasks))


def _chain(bins: HistogramBins, counts: Array) -> Array:
    """A Markov chain for each task. Unlike shares, it holds as well for part of a trial as for all.

    P(b | a, task) = (count(a, b) + smoothing · guess) / (count(a) + smoothing). The guess is
    P(b | a) in all tasks, times b's lift in this task, normalised. The logarithm splits into a
    weight for b, one for a, and one for the pair, which is 0 if the task never had the pair.
    """
    symbols, (before, after) = len(bins.symbols), bins.transitions
    time, followed, pairs = np.split(counts, [symbols, 2 * symbols + 1])
    pairs[(before < 0) | (after < 0)] = 0
    shares, overall = _smoothed_shares(time)
    lift, in_all = shares / overall, pairs.sum(1, keepdims=True)
    # Guesses are left unnormalised. `scale` is their sum for each `a`.
    guess = (in_all + _CHAIN_SMOOTHING * overall[after]) * lift[after]
    scale = np.full_like(followed, _CHAIN_SMOOTHING)
    for task, column in enumerate((in_all * lift[after]).T):
        scale[:, task] += np.bincount(before.clip(min=0), column, len(scale))
    weights = [
        np.log(lift),
        -np.log(scale * (followed + _CHAIN_SMOOTHING)),
        np.log1p(pairs * scale[before] / (_CHAIN_SMOOTHING * guess)),
    ]
    return np.vstack(weights)


def _discriminant(features: Array, tasks: Array, shrinkage: float, floor: float) -> LinearScorer:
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
    return LinearScorer(weights / spread[:, None], bias)
