"""Elbahi and Omri's recogniser: a CRF labels every step, and the commonest label wins."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, Self

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.parameters import Parameter
from spa_core.progress import Progress
from spa_core.tasks.crf import CRF, SUMMARIZE, PrefixSummary
from spa_core.tasks.crf.templates import Templates
from spa_core.tasks.crf.training import DESCEND, Corpus, Fit, train_crf
from spa_core.tasks.recognizers.base import (
    FitSubset,
    Recognizer,
    TrainingOptions,
    TrialState,
    Verdict,
    checked_array,
    checked_names,
)
from spa_core.tasks.trials import Example, Steps
from spa_core.vocabulary import Vocabulary


class CrfRecognizer(Recognizer):
    """Names the commonest label on the CRF's Viterbi path. Mean marginals break a tie."""

    name = "crf"
    summary = "The paper's conditional random field."
    parameters = (
        Parameter("c", 1.0, 1e-4, 1e4, 0.5, "Higher fits the training trials more closely."),
        Parameter("min_count", 1, 1, 1000, 1, "Drop features seen fewer times."),
    )
    programs = (DESCEND, SUMMARIZE)

    def __init__(self, crf: CRF) -> None:
        self.crf = crf
        self.tasks = crf.labels

    @classmethod
    def fit(cls, examples: Sequence[Example], options: TrainingOptions, progress: Progress) -> Self:
        crf = train_crf(
            [example.steps.columns for example in examples],
            [example.labels for example in examples],
            options.templates,
            c=options.params["c"],
            min_count=int(options.params["min_count"]),
            progress=progress,
        )
        return cls(crf)

    @classmethod
    def subsets(cls, examples: Sequence[Example], options: TrainingOptions) -> FitSubset:
        """Trains faster, by starting L-BFGS from the fit to all the examples.

        The minimum is unique, so a fit that converges does not depend on the examples left out.
        Any other is redone from zero.
        """
        from_zero, labels = super().subsets(examples, options), [each.labels for each in examples]
        corpus = Corpus([each.steps.columns for each in examples], labels, options.templates)
        c, min_count = options.params["c"], int(options.params["min_count"])
        label_sets = list(map(set, labels))
        whole: Fit | None = None

        def train(chosen: Array, progress: Progress) -> Recognizer:
            nonlocal whole
            if len(set().union(*(label_sets[i] for i in chosen.tolist()))) < len(corpus.labels):
                return from_zero(chosen, progress)
            whole = whole or corpus.fit(corpus.problem(None, c, min_count), None, progress)
            fit = corpus.fit(corpus.problem(chosen, c, min_count), whole, progress)
            return cls(fit.crf) if fit.converged else from_zero(chosen, progress)

        return train

    def knows(self, symbol: str) -> bool:
        return any(symbol in key[1:] for key in self.crf.unigrams.names + self.crf.bigrams.names)

    def start_trial(self) -> TrialState:
        return _CrfState(self.crf)

    def tag(self, steps: Steps) -> list[str]:
        return self.crf.tag(steps.columns)

    def facts(self) -> dict[str, Any]:
        return {"objective": self.crf.objective, "weights": self.crf.weights}

    def to_json(self) -> dict[str, Any]:
        crf = self.crf
        # Features that were too rare to keep have only zero weights, and are left out.
        nodes: Array = np.any(crf.node_weights, 1)
        edges: Array = np.any(crf.edge_weights, (1, 2))
        return {
            "templates": crf.templates.text,
            "labels": crf.labels,
            "unigrams": list(compress(crf.unigrams.names, nodes)),
            "bigrams": list(compress(crf.bigrams.names, edges)),
            "node_weights": crf.node_weights[nodes].tolist(),
            "edge_weights": crf.edge_weights[edges].tolist(),
            "objective": crf.objective,
            "weights": crf.weights,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        labels = checked_names(saved["labels"])
        unigrams = Vocabulary(checked_names(saved["unigrams"]))
        bigrams = Vocabulary(checked_names(saved["bigrams"]))
        count = len(labels)
        crf = CRF(
            templates=Templates(saved["templates"]),
            labels=labels,
            unigrams=unigrams,
            bigrams=bigrams,
            node_weights=checked_array(saved["node_weights"], len(unigrams), count),
            edge_weights=checked_array(saved["edge_weights"], len(bigrams), count, count),
            objective=float(saved["objective"]),
            weights=int(saved["weights"]),
        )
        return cls(crf)


class _CrfState(TrialState):
    """A summary of the earlier steps, and the recent tokens that templates can still read.

    Templates may look ahead, so a step joins the summary only once those rows have arrived.
    """

    def __init__(self, crf: CRF) -> None:
        self._crf = crf
        self._summary = PrefixSummary.empty(len(crf.labels))
        self._recent: list[list[str]] = []
        self._summarized = 0
        """How many of the recent steps are in the summary."""

    def extend(self, steps: Steps) -> None:
        templates = self._crf.templates
        before = self._recent or [[] for _ in steps.columns]
        recent = [[*old, *new] for old, new in zip(before, steps.columns, strict=True)]
        ready = len(recent[0]) - templates.ahead
        if ready > self._summarized:
            self._summary = self._summary.after(self._crf.scores(recent, self._summarized, ready))
            self._summarized = ready
        forgotten = max(self._summarized - templates.behind - 1, 0)
        self._recent = [column[forgotten:] for column in recent]
        self._summarized -= forgotten

    def verdict(self, finished: bool) -> Verdict:
        summary = self._summary.after(self._crf.scores(self._recent, self._summarized))
        marginal = summary.mass.sum(0) / summary.mass.sum()
        votes = summary.votes[summary.best.argmax()]
        winner = np.where(votes == votes.max(), marginal, -1).argmax()
        labels = self._crf.labels
        return Verdict(labels[winner], dict(zip(labels, marginal.tolist(), strict=True)))
