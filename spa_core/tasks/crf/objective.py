"""What training minimises: the summed negative log-likelihood + ‖w‖² / 2C."""

import math
from typing import NamedTuple

from spa_core.compiler import Array, kernel
from spa_core.tasks.chain import Chain, expect


class Problem(NamedTuple):
    chain: Chain
    sequences: Array
    """The sequences of the chain to train on."""
    node_features: Array
    """Per node and `U` template, where the feature's weights begin: one for each label."""
    edge_features: Array
    """The same for `B` templates, with a weight per label pair. Edge 0 starts a sequence."""
    observed: Array
    """How often each weight's feature occurs with its labels."""
    free: Array
    """1 for a weight that is trained, 0 for one whose feature is too rare to keep."""
    c: float


@kernel
def objective(problem: Problem, weights: Array, gradient: Array) -> float:
    """The objective at `weights`; fills `gradient`."""
    chain = problem.chain
    labels = len(chain.beta)
    _set_nodes(problem, weights, labels)
    _set_edges(problem, weights, labels)
    value = expect(chain, problem.sequences)
    penalty = 1.0 / problem.c
    for w in range(len(weights)):
        value += weights[w] * (0.5 * penalty * weights[w] - problem.observed[w])
        gradient[w] = penalty * weights[w] - problem.observed[w]
    for node in range(len(problem.node_features)):
        for template in range(problem.node_features.shape[1]):
            first = problem.node_features[node, template]
            for j in range(labels):
                gradient[first + j] += chain.node_count[node, j]
    for edge in range(1, len(problem.edge_features)):
        for template in range(problem.edge_features.shape[1]):
            first = problem.edge_features[edge, template]
            for i in range(labels):
                for j in range(labels):
                    expected = chain.edge_slope[edge, i, j] * chain.edge[edge, i, j]
                    gradient[first + i * labels + j] += expected
    for w in range(len(weights)):
        gradient[w] *= problem.free[w]
    return value


@kernel
def _set_nodes(problem: Problem, weights: Array, labels: int) -> None:
    potential = problem.chain.node
    for node in range(len(problem.node_features)):
        highest = -math.inf
        for j in range(labels):
            score = 0.0
            for template in range(problem.node_features.shape[1]):
                score += weights[problem.node_features[node, template] + j]
            potential[node, j] = score
            highest = max(highest, score)
        problem.chain.node_shift[node] = highest
        for j in range(labels):
            potential[node, j] = math.exp(potential[node, j] - highest)


@kernel
def _set_edges(problem: Problem, weights: Array, labels: int) -> None:
    potential = problem.chain.edge
    for edge in range(1, len(problem.edge_features)):
        highest = -math.inf
        for i in range(labels):
            for j in range(labels):
                score = 0.0
                for template in range(problem.edge_features.shape[1]):
                    score += weights[problem.edge_features[edge, template] + i * labels + j]
                potential[edge, i, j] = score
                highest = max(highest, score)
        problem.chain.edge_shift[edge] = highest
        for i in range(labels):
            for j in range(labels):
                potential[edge, i, j] = math.exp(potential[edge, i, j] - highest)
