"""`blend`: several simple models, called experts, mixed and calibrated.

Each expert is linear in features of a trial's histograms. Their weights are learned by stacking:
from their scores in a cross-validation within the training trials.

Which experts are right depends on how much of a trial has been seen, so weights are learned for the
first 2, 8, 32, … steps as well as for whole trials.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from spa_core.compiler import Array
from spa_core.progress import Progress
from spa_core.tasks.recognizers.base import (
    Recognizer,
    TrainingOptions,
    TrialState,
    Verdict,
    checked_array,
    checked_names,
    folds_of_trials,
    log_prior,
    numbered_tasks,
)
from spa_core.tasks.recognizers.blend.experts import (
    Expert,
    LinearScorer,
    experts_for,
    experts_without_validation,
    trusted_experts,
)
from spa_core.tasks.recognizers.blend.histograms import NO_SYMBOL, HistogramBins, Histograms
from spa_core.tasks.recognizers.blend.motion import Motion
from spa_core.tasks.recognizers.blend.stacking import ExpertScores, equal_weights, stack
from spa_core.tasks.trials import Example, Steps

_LEAVE_ONE_OUT_UP_TO = 30
_FOLDS = 10
_LENGTHS = [2 * 4**power for power in range(12)]
_MOST_PREFIXES = 300  # trials whose beginnings are used to learn the early mixtures


@dataclass
class BlendRecognizer(Recognizer):
    """A weighted sum of the experts' scores and the log prior, turned into probabilities."""

    name = "blend"
    summary = "Several simple models, mixed and calibrated."

    tasks: list[str]
    prior: Array
    bins: HistogramBins
    experts: list[Expert]
    scorers: list[LinearScorer]
    lengths: Array
    """The numbers of steps at which a mixture was learned. The last is the median trial's."""
    mixtures: Array
    """For each of `lengths`, the weights of the experts and then of the prior."""

    @classmethod
    def fit(cls, examples: Sequence[Example], options: TrainingOptions, progress: Progress) -> Self:
        # On matrices this small, a second thread doubles the CPU time and gains nothing.
        with _thread_pools().limit(limits=1, user_api="blas"):
            return cls._fit(examples, progress)

    @classmethod
    def _fit(cls, examples: Sequence[Example], progress: Progress) -> Self:
        tasks, task = numbered_tasks(examples)
        trials = [example.steps for example in examples]
        bins, prior = HistogramBins.of(trials), log_prior(task)
        experts = experts_for(bins)
        one_hot = np.eye(len(tasks))[task]

        def features(counts: Histograms) -> list[Array]:
            progress("Training blend", None)
            return [expert.features(counts) for expert in experts]

        counts = bins.counts(trials)
        whole = features(counts)
        # A task with one trial cannot be recognised when it is left out, so it is not tested.
        tested = np.flatnonzero(np.bincount(task)[task] > 1)
        fold = folds_of_trials(task, len(task) if len(task) <= _LEAVE_ONE_OUT_UP_TO else _FOLDS)
        held_out = [fold == each for each in np.unique(fold[tested])]
        trained = []
        for expert, view in zip(experts, whole, strict=True):
            progress("Training blend", None)
            trained.append(expert.train(view, one_hot, [np.zeros(len(task), bool), *held_out]))
        scorers, *unseen = map(list, zip(*trained, strict=True))
        usual_length = float(np.median(list(map(len, trials))))
        if not len(tested):
            voting = experts_without_validation(experts, counts)
            equal = equal_weights(_scores(scorers, whole), voting)
            return cls(tasks, prior, bins, experts, scorers, np.array([usual_length]), equal[None])

        def scored(rows: Array, views: list[Array]) -> ExpertScores:
            scores = np.zeros((len(rows), len(tasks), len(experts)))
            for held, without in zip(held_out, unseen, strict=True):
                own = held[rows]
                scores[own] = _scores(without, [view[own] for view in views])
            return ExpertScores(scores, task[rows])

        some = np.random.default_rng(0).permutation(tested)[:_MOST_PREFIXES]
        lengths = [length for length in _LENGTHS if length < usual_length]
        cut = [trials[row] for row in some]
        stages = [scored(some, features(bins.counts(cut, length))) for length in lengths]
        stages.append(scored(tested, [view[tested] for view in whole]))
        trusted = trusted_experts(experts, counts)
        mixtures = [
            stack(stages[at], [*stages[:at][-1:], stages[at + 1]], prior, trusted)
            for at in range(len(lengths))
        ]
        mixtures.append(stack(stages[-1], [], prior, trusted))
        learned_at = np.array([*lengths, usual_length])
        return cls(tasks, prior, bins, experts, scorers, learned_at, np.array(mixtures))

    def knows(self, symbol: str) -> bool:
        return symbol in self.bins.symbols

    def start_trial(self) -> TrialState:
        return _BlendState(self)

    def to_json(self) -> dict[str, Any]:
        scorers = zip(self.experts, self.scorers, strict=True)
        return {
            "tasks": self.tasks,
            "prior": self.prior.tolist(),
            "alphabet": self.bins.to_json(),
            "experts": {each.name: [part.tolist() for part in own] for each, own in scorers},
            "lengths": self.lengths.tolist(),
            "mixtures": self.mixtures.tolist(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        tasks, bins = checked_names(saved["tasks"]), HistogramBins.from_json(saved["alphabet"])
        known = {expert.name: expert for expert in experts_for(bins)}
        experts = [known[name] for name in known if name in saved["experts"]]  # version 1 has fewer
        scorers = []
        for expert in experts:
            weights, bias = saved["experts"][expert.name]
            shape = expert.features(bins.zeros(1)).shape[1], len(tasks)
            weights, bias = checked_array(weights, *shape), checked_array(bias, len(tasks))
            scorers.append(LinearScorer(weights, bias))
        prior = checked_array(saved["prior"], len(tasks))
        lengths = checked_array(saved["lengths"], -1)
        mixtures = checked_array(saved["mixtures"], len(lengths), len(scorers) + 1)
        return cls(tasks, prior, bins, experts, scorers, lengths, mixtures)


class _BlendState(TrialState):
    """One trial's histograms, kept up to date as its steps arrive."""

    def __init__(self, blend: BlendRecognizer) -> None:
        self._blend = blend
        self._counts = blend.bins.zeros(1)
        self._length = 0
        self._motion = Motion(blend.bins.pixel, blend.bins.cells)
        self._symbol, self._point = NO_SYMBOL, complex(math.nan)

    def extend(self, steps: Steps) -> None:
        bins, row = self._blend.bins, np.zeros(len(steps), np.int64)
        symbols = np.array([self._symbol, *steps.symbols], object)
        place = self._length + np.arange(len(steps))
        bins.add_symbols(self._counts, row, place, symbols[:-1], symbols[1:])
        self._symbol = symbols[-1]
        self._length += len(steps)
        if steps.cursor and bins.screen:
            points = np.append(self._point, steps.cursor.x + 1j * steps.cursor.y)
            bins.add_points(self._counts, row, points[:-1], points[1:])
            self._point = points[-1]
            self._motion.extend(steps.cursor.trace)
            self._counts.motion[0] = self._motion.counts

    def verdict(self, finished: bool) -> Verdict:
        blend = self._blend
        scores = _scores(blend.scorers, [each.features(self._counts) for each in blend.experts])[0]
        mixture = blend.mixtures[-1]
        if not finished:
            at, known = np.log(self._length), np.log(blend.lengths)
            mixture = np.array([np.interp(at, known, weights) for weights in blend.mixtures.T])
        return Verdict.from_scores(blend.tasks, np.column_stack([scores, blend.prior]) @ mixture)


@cache
def _thread_pools() -> Any:
    import_module("scipy.optimize")  # only libraries that are loaded can be found
    return ThreadpoolController()


def _scores(scorers: list[LinearScorer], views: list[Array]) -> Array:
    """Scores by trial, task and expert. An expert's scores for one trial have a mean of 0."""
    pairs = zip(scorers, views, strict=True)
    scores = np.stack([view @ each.weights + each.bias for each, view in pairs], -1)
    return np.asarray(scores - scores.mean(1, keepdims=True))
