"""Viterbi, and a running summary of a sequence that costs the same at every step."""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel


class Scores(NamedTuple):
    """Some steps' summed weights. A sequence's first step has an edge of zeros."""

    node: Array
    edge: Array
    step_edge: Array


class Summary(NamedTuple):
    """All that the steps so far mean for any later ones, given the label they end in."""

    best: Array
    """The best path's score."""
    votes: Array
    """How many steps of that path have each label."""
    alpha: Array
    """The probability of ending in the label."""
    mass: Array
    """That probability times the expected number of steps with each label."""

    @classmethod
    def empty(cls, labels: int) -> "Summary":
        square = (labels, labels)
        return cls(np.zeros(labels), np.zeros(square), np.ones(labels) / labels, np.zeros(square))

    def after(self, scores: Scores) -> "Summary":
        summary = Summary(*(each.copy() for each in self))
        back = np.empty(scores.node.shape, np.int32)
        SUMMARIZE(scores, summary, Summary(*map(np.empty_like, self)), back)
        return summary


def best_path(scores: Scores) -> list[int]:
    """The likeliest labelling."""
    best, spare = np.zeros((2, scores.node.shape[1]))
    back = np.empty(scores.node.shape, np.int32)
    VITERBI(scores, best, spare, back)
    path = [int(best.argmax())]
    for pointers in back[:0:-1].tolist():
        path.append(pointers[path[-1]])
    return path[::-1]


@kernel
def viterbi(scores: Scores, best: Array, spare: Array, back: Array) -> None:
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
def summarize(scores: Scores, summary: Summary, spare: Summary, back: Array) -> None:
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


_SCORES = Scores(np.zeros((1, 2)), np.zeros((1, 2, 2)), np.zeros(1, np.int64))
_BACK = np.zeros((1, 2), np.int32)
VITERBI = Program(
    f"{__name__}:VITERBI", viterbi, lambda: (_SCORES, np.zeros(2), np.zeros(2), _BACK)
)
SUMMARIZE = Program(
    f"{__name__}:SUMMARIZE", summarize, lambda: (_SCORES, Summary.empty(2), Summary.empty(2), _BACK)
)
