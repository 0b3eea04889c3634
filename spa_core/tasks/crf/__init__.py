"""A linear-chain conditional random field (CRF) with CRF++ templates, and its decoding."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.tasks.crf.templates import Columns, TemplateGroup, Templates, Window
from spa_core.vocabulary import Vocabulary

_FEW_STEPS = 4


class StepScores(NamedTuple):
    """Some steps' summed weights. A sequence's first step has an edge of zeros."""

    node: Array
    edge: Array
    step_edge: Array


class PrefixSummary(NamedTuple):
    """What decoding needs to know of the steps so far, for each label that they may end in.

    Its size is fixed, so a further step costs the same however many came before.
    """

    best: Array
    """The best path's score."""
    votes: Array
    """How many steps of that path have each label."""
    alpha: Array
    """The probability of ending in the label."""
    mass: Array
    """That probability times the expected number of steps with each label."""

    @classmethod
    def empty(cls, labels: int) -> "PrefixSummary":
        """The summary of no steps."""
        square = (labels, labels)
        return cls(np.zeros(labels), np.zeros(square), np.ones(labels) / labels, np.zeros(square))

    def after(self, scores: StepScores) -> "PrefixSummary":
        """A new summary that also covers the steps in `scores`."""
        summary = PrefixSummary(*(each.copy() for each in self))
        back = np.empty(scores.node.shape, np.int32)
        SUMMARIZE(scores, summary, PrefixSummary(*map(np.empty_like, self)), back)
        return summary


def best_path(scores: StepScores) -> list[int]:
    """The likeliest labelling."""
    best, spare = np.zeros((2, scores.node.shape[1]))
    back = np.empty(scores.node.shape, np.int32)
    VITERBI(scores, best, spare, back)
    path = [int(best.argmax())]
    for pointers in back[:0:-1].tolist():
        path.append(pointers[path[-1]])
    return path[::-1]


@kernel
def viterbi(scores: StepScores, best: Array, spare: Array, back: Array) -> None:
    """Advance the best paths' scores over the steps, and fill `back` with back pointers."""
    labels = len(best)
    for t in range(len(scores.node)):
        edge = scores.edge[scores.step_edge[t]]
        highest = -math.inf
        for j in range(labels):
            before = 0
            for i in range(1, labels):
                if best[i] + edge[i, j] > best[before] + edge[before, j]:
                    before = i
            back[t, j] = before
            spare[j] = best[before] + edge[before, j] + scores.node[t, j]
            highest = max(highest, spare[j])
        for j in range(labels):
            best[j] = spare[j] - highest


@kernel
def summarize(
    scores: StepScores, summary: PrefixSummary, spare: PrefixSummary, back: Array
) -> None:
    """Advance `summary` over the steps, in place. `spare` and `back` are working space."""
    labels = len(summary.best)
    viterbi(scores, summary.best, spare.best, back)
    for t in range(len(scores.node)):
        edge = scores.edge[scores.step_edge[t]]
        highest = -math.inf
        for i in range(labels):
            for j in range(labels):
                highest = max(highest, edge[i, j] + scores.node[t, j])
        total = 0.0
        for j in range(labels):
            spare.alpha[j] = 0.0
            for k in range(labels):
                spare.votes[j, k] = summary.votes[back[t, j], k]
                spare.mass[j, k] = 0.0
            for i in range(labels):
                potential = math.exp(edge[i, j] + scores.node[t, j] - highest)
                spare.alpha[j] += summary.alpha[i] * potential
                for k in range(labels):
                    spare.mass[j, k] += summary.mass[i, k] * potential
            spare.votes[j, j] += 1
            spare.mass[j, j] += spare.alpha[j]
            total += spare.alpha[j]
        for j in range(labels):
            summary.alpha[j] = spare.alpha[j] / total
            for k in range(labels):
                summary.votes[j, k] = spare.votes[j, k]
                summary.mass[j, k] = spare.mass[j, k] / total


_SCORES = StepScores(np.zeros((1, 2)), np.zeros((1, 2, 2)), np.zeros(1, np.int64))
_BACK = np.zeros((1, 2), np.int32)
VITERBI = Program(
    f"{__name__}:VITERBI", viterbi, lambda: (_SCORES, np.zeros(2), np.zeros(2), _BACK)
)
SUMMARIZE = Program(
    f"{__name__}:SUMMARIZE",
    summarize,
    lambda: (_SCORES, PrefixSummary.empty(2), PrefixSummary.empty(2), _BACK),
)


@dataclass(frozen=True, eq=False)
class CRF:
    """A trained CRF, as `train_crf` returns it.

    P(y | tokens) ∝ exp Σₜ (Σ node_weights[key, yₜ] + Σ edge_weights[key, yₜ₋₁, yₜ])

    The keys are the `U` templates (`unigrams`) and the `B` templates (`bigrams`), expanded at step
    t.

    >>> from spa_core import tasks
    >>> crf = tasks.train_crf([[["the", "cat"]]], [["D", "N"]])
    >>> crf.labels, crf.tag([["the", "dog"]])
    (['D', 'N'], ['D', 'N'])
    """

    templates: Templates
    labels: list[str]
    unigrams: Vocabulary[str]
    bigrams: Vocabulary[str]
    node_weights: Array
    edge_weights: Array
    objective: float
    """Its value at the end of training."""
    weights: int
    """How many weights were trained."""

    def tag(self, columns: Columns) -> list[str]:
        """The likeliest label of each step, by Viterbi."""
        return [self.labels[label] for label in best_path(self.scores(columns))]

    def scores(self, columns: Columns, start: int = 0, stop: int | None = None) -> StepScores:
        """The summed weights at the steps `start:stop`."""
        stop = len(columns[0]) if stop is None else stop

        def summed(
            group: TemplateGroup, keys: Vocabulary[str], weights: Array
        ) -> tuple[Array, Array]:
            patterns, step_pattern = _patterns(group.windows(columns, start, stop), stop - start)
            rows = keys.look_up(chain.from_iterable(map(group.keys, patterns)))
            rows = rows.reshape(len(patterns), len(group.formats))
            return weights.take(rows, 0).sum(1), step_pattern

        node_weights, edge_weights = self._padded_weights
        nodes, step_node = summed(self.templates.unigram, self.unigrams, node_weights)
        edges, step_edge = summed(self.templates.bigram, self.bigrams, edge_weights)
        if start == 0:
            step_edge[:1] = len(edges)
            edges = np.concatenate([edges, edge_weights[-1:]])
        return StepScores(nodes.take(step_node, 0), edges, step_edge)

    @cached_property
    def _padded_weights(self) -> list[Array]:
        """The weights with a last row of zeros, which is the row of an unknown key: -1."""
        tables = self.node_weights, self.edge_weights
        return [np.concatenate([each, np.zeros((1, *each.shape[1:]))]) for each in tables]


def _patterns(windows: Iterable[Window], steps: int) -> tuple[list[Window], Array]:
    """The windows to score, and the index of each step's window among them."""
    if steps <= _FEW_STEPS:  # when tracking live, finding repeats costs more than it saves
        return list(windows), np.arange(steps, dtype=np.int64)
    distinct: Vocabulary[Window] = Vocabulary()
    step_pattern = distinct.encode(windows).astype(np.int64)
    return distinct.names, step_pattern
