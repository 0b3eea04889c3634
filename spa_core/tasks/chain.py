"""Forward-backward over linear chains, for the CRF and the hidden Markov models alike.

A step multiplies the forward vector by an *edge* matrix and then by a *node* vector. Steps only
name their edge and node, so each distinct one is computed once, however often it occurs.

A resting cursor repeats one step many times. Two equal steps (A, d) are the one step
(A·diag(d)·A, d), so a run of n of them shrinks to about log n steps with squared edges.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel

_SMALL = 1e-40
_LARGE = 1e40


class Chain(NamedTuple):
    """Sequences of steps, their potentials, and the working arrays of forward-backward."""

    bounds: Array
    """Sequence s has the steps `bounds[s]:bounds[s + 1]`."""
    step_node: Array
    step_edge: Array
    square_root: Array
    """The last edges are squares: these are the edges they are made from, ..."""
    square_node: Array
    """... and these the nodes between the two halves."""
    square_scale: Array
    node: Array
    node_shift: Array
    """A true potential is the stored one times exp(shift)."""
    edge: Array
    flat_edge: Array
    """The same memory, with a row for each edge."""
    edge_shift: Array
    node_count: Array
    """How often each node is expected in each state."""
    edge_slope: Array
    """d log Z / d edge. Times the edge, it is how often each pair of states is expected."""
    alpha: Array
    """Forward vectors of one sequence. Row 0, before the first step, is given."""
    scale: Array
    beta: Array
    carried: Array


def make_chain(
    bounds: Array, step_node: Array, step_edge: Array, nodes: int, edges: int, states: int
) -> Chain:
    """A chain over the given steps, with runs shortened. Its potentials are still to be set."""
    square_root = square_node = np.zeros(0, np.int64)
    step_node, step_edge = step_node.astype(np.int64), step_edge.astype(np.int64)
    while len(step_node) > 2 * states:
        kind = step_edge * nodes + step_node
        first = _first_of_pairs(kind, bounds)
        kinds, which, uses = np.unique(kind[first], return_inverse=True, return_counts=True)
        pays = uses > states  # a square costs about as much as `states` steps
        if not pays.any():
            break
        first, which = first[pays[which]], which[pays[which]]
        step_edge[first] = edges + len(square_root) + np.cumsum(pays)[which] - 1
        square_root = np.append(square_root, kinds[pays] // nodes)
        square_node = np.append(square_node, kinds[pays] % nodes)
        step_node, step_edge = np.delete(step_node, first + 1), np.delete(step_edge, first + 1)
        bounds = bounds - np.searchsorted(first, bounds)
    edges += len(square_root)
    edge = np.ones((edges, states, states))
    longest = int(np.diff(bounds).max(initial=0))
    return Chain(
        bounds=bounds.astype(np.int64),
        step_node=step_node.astype(np.uint32),
        step_edge=step_edge.astype(np.uint32),
        square_root=square_root,
        square_node=square_node,
        square_scale=np.ones(len(square_root)),
        node=np.ones((nodes, states)),
        node_shift=np.zeros(nodes),
        edge=edge,
        flat_edge=edge.reshape(edges, -1),
        edge_shift=np.zeros(edges),
        node_count=np.zeros((nodes, states)),
        edge_slope=np.zeros((edges, states, states)),
        alpha=np.full((longest + 1, states), 1 / states),
        scale=np.ones(longest),
        beta=np.zeros(states),
        carried=np.zeros(states),
    )


def _first_of_pairs(kind: Array, bounds: Array) -> Array:
    """Where each of the disjoint pairs of equal steps begins."""
    begins = np.append(kind != np.roll(kind, 1), True)
    begins[bounds] = True
    position = np.arange(len(kind))
    within_run = position - np.maximum.accumulate(position * begins[:-1])
    return np.flatnonzero((within_run % 2 == 0) & ~begins[1:])


@kernel
def expect(chain: Chain, sequences: Array) -> float:
    """The summed log partition function of `sequences`; fills `node_count` and `edge_slope`."""
    states = len(chain.beta)
    for node in range(len(chain.node)):
        for j in range(states):
            chain.node_count[node, j] = 0.0
    for edge in range(len(chain.edge)):
        for i in range(states):
            for j in range(states):
                chain.edge_slope[edge, i, j] = 0.0
    _square_edges(chain, states)
    # With a constant count the compiler unrolls the loops, which is three times as fast.
    if states == 2:
        log_z = _forward_backward(chain, sequences, 2)
    elif states == 3:
        log_z = _forward_backward(chain, sequences, 3)
    else:
        log_z = _forward_backward(chain, sequences, states)
    _unsquare_slopes(chain, states)
    return log_z


@kernel
def _forward_backward(chain: Chain, sequences: Array, states: int) -> float:
    log_z = 0.0
    for sequence in sequences:
        nodes = chain.step_node[chain.bounds[sequence] : chain.bounds[sequence + 1]]
        edges = chain.step_edge[chain.bounds[sequence] : chain.bounds[sequence + 1]]
        log_z += _forward(chain, nodes, edges, states)
        _backward(chain, nodes, edges, states)
    return log_z


@kernel
def _forward(chain: Chain, nodes: Array, edges: Array, states: int) -> float:
    alpha = chain.alpha
    log_z = 0.0
    for t in range(len(nodes)):
        node, edge = nodes[t], edges[t]
        total = 0.0
        for j in range(states):
            arriving = alpha[t, 0] * chain.edge[edge, 0, j]
            for i in range(1, states):
                arriving += alpha[t, i] * chain.edge[edge, i, j]
            arriving *= chain.node[node, j]
            alpha[t + 1, j] = arriving
            total += arriving
        log_z += chain.node_shift[node] + chain.edge_shift[edge]
        chain.scale[t] = 1.0
        if total < _SMALL or total > _LARGE or t == len(nodes) - 1:
            chain.scale[t] = 1.0 / total
            log_z += math.log(total)
            for j in range(states):
                alpha[t + 1, j] *= chain.scale[t]
    return log_z


@kernel
def _backward(chain: Chain, nodes: Array, edges: Array, states: int) -> None:
    alpha, beta, carried = chain.alpha, chain.beta, chain.carried
    for j in range(states):
        beta[j] = 1.0
    for t in range(len(nodes) - 1, -1, -1):
        node, edge, scale = nodes[t], edges[t], chain.scale[t]
        for j in range(states):
            carried[j] = beta[j] * (chain.node[node, j] * scale)
            chain.node_count[node, j] += alpha[t + 1, j] * beta[j]
        for i in range(states):
            before, leaving = alpha[t, i], 0.0
            for j in range(states):
                leaving += chain.edge[edge, i, j] * carried[j]
                chain.edge_slope[edge, i, j] += before * carried[j]
            beta[i] = leaving


@kernel
def _square_edges(chain: Chain, states: int) -> None:
    edge = chain.edge
    first = len(edge) - len(chain.square_root)
    for n in range(len(chain.square_root)):
        square, root, node = first + n, chain.square_root[n], chain.square_node[n]
        total = 0.0
        for i in range(states):
            for j in range(states):
                paths = 0.0
                for k in range(states):
                    paths += edge[root, i, k] * chain.node[node, k] * edge[root, k, j]
                edge[square, i, j] = paths
                total += paths
        chain.square_scale[n] = states / total
        chain.edge_shift[square] = (
            2 * chain.edge_shift[root] + chain.node_shift[node] + math.log(total / states)
        )
        for i in range(states):
            for j in range(states):
                edge[square, i, j] *= chain.square_scale[n]


@kernel
def _unsquare_slopes(chain: Chain, states: int) -> None:
    edge, slope = chain.edge, chain.edge_slope
    first = len(edge) - len(chain.square_root)
    for n in range(len(chain.square_root) - 1, -1, -1):
        square, root, node = first + n, chain.square_root[n], chain.square_node[n]
        for i in range(states):
            for k in range(states):
                middle = chain.node[node, k] * chain.square_scale[n]
                into = edge[root, i, k] * middle
                onward = 0.0
                for j in range(states):
                    onward += slope[square, i, j] * edge[root, k, j]
                    slope[root, k, j] += slope[square, i, j] * into
                slope[root, i, k] += onward * middle
                chain.node_count[node, k] += onward * into


def example_chain() -> Chain:
    """A chain with the types that every chain has, for compiling."""
    return make_chain(np.array([0, 1]), np.zeros(1), np.zeros(1), 1, 1, 2)


EXPECT = Program(f"{__name__}:EXPECT", expect, lambda: (example_chain(), np.arange(1)))
