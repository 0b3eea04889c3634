"""A trained linear-chain conditional random field.

    P(y | tokens) ∝ exp Σₜ (Σ node_weights[key, yₜ] + Σ edge_weights[key, yₜ₋₁, yₜ])

where the keys are the `U` and `B` templates, expanded at step t.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np

from spa_core.compiler import Array
from spa_core.tasks import stored
from spa_core.tasks.chain import EXPECT, make_chain
from spa_core.tasks.crf.decoding import Scores, best_path
from spa_core.tasks.crf.templates import Columns, Group, Templates
from spa_core.tasks.numbering import index_of, looked_up, numbered


@dataclass(frozen=True, eq=False)
class CRF:
    templates: Templates
    labels: list[str]
    unigrams: dict[str, int]
    bigrams: dict[str, int]
    node_weights: Array
    edge_weights: Array
    objective: float
    """Its value at the end of training."""
    weights: int
    """How many weights were trained."""

    def tag(self, columns: Columns) -> list[str]:
        """The likeliest label of each step, by Viterbi."""
        return [self.labels[label] for label in best_path(self.scores(columns))]

    def marginals(self, columns: Columns) -> Array:
        """The probability of each label (column) at each step (row)."""
        return self._forward_backward(columns)[1]

    def log_partition(self, columns: Columns) -> float:
        """The logarithm of exp(score), summed over all labellings."""
        return self._forward_backward(columns)[0]

    def scores(self, columns: Columns, start: int = 0, stop: int | None = None) -> Scores:
        """The summed weights at the steps `start:stop`."""
        stop = len(columns[0]) if stop is None else stop

        def summed(group: Group, keys: dict[str, int], weights: Array) -> tuple[Array, Array]:
            patterns, step_pattern = numbered(group.windows(columns, start, stop))
            rows = looked_up(keys, chain.from_iterable(map(group.keys, patterns)))
            return weights[rows.reshape(len(patterns), len(group.formats))].sum(1), step_pattern

        node_weights, edge_weights = self._padded_weights
        nodes, step_node = summed(self.templates.unigram, self.unigrams, node_weights)
        edges, step_edge = summed(self.templates.bigram, self.bigrams, edge_weights)
        if start == 0:
            step_edge[:1] = len(edges)
            edges = np.concatenate([edges, edge_weights[-1:]])
        return Scores(nodes[step_node], edges, step_edge)

    def to_json(self) -> dict[str, Any]:
        """Features that were dropped have no weights, and are left out."""
        nodes: Array = np.any(self.node_weights, 1)
        edges: Array = np.any(self.edge_weights, (1, 2))
        return {
            "templates": self.templates.text,
            "labels": self.labels,
            "unigrams": list(compress(self.unigrams, nodes)),
            "bigrams": list(compress(self.bigrams, edges)),
            "node_weights": self.node_weights[nodes].tolist(),
            "edge_weights": self.edge_weights[edges].tolist(),
            "objective": self.objective,
            "weights": self.weights,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "CRF":
        labels = stored.names(saved["labels"])
        unigrams, bigrams = (
            index_of(stored.names(saved[each])) for each in ("unigrams", "bigrams")
        )
        count = len(labels)
        return cls(
            templates=Templates(saved["templates"]),
            labels=labels,
            unigrams=unigrams,
            bigrams=bigrams,
            node_weights=stored.array(saved["node_weights"], len(unigrams), count),
            edge_weights=stored.array(saved["edge_weights"], len(bigrams), count, count),
            objective=float(saved["objective"]),
            weights=int(saved["weights"]),
        )

    @cached_property
    def _padded_weights(self) -> list[Array]:
        """With a last row of zeros, for unknown keys."""
        tables = self.node_weights, self.edge_weights
        return [np.concatenate([each, np.zeros((1, *each.shape[1:]))]) for each in tables]

    def _forward_backward(self, columns: Columns) -> tuple[float, Array]:
        node, edge, step_edge = self.scores(columns)
        steps, labels = node.shape
        # With a node of its own for every step, the expected counts are the marginals.
        run = make_chain(
            np.array([0, steps]), np.arange(steps), step_edge, steps, len(edge), labels
        )
        run.node_shift[:], run.edge_shift[:] = node.max(1), edge.max((1, 2))
        run.node[:] = np.exp(node - run.node_shift[:, None])
        run.edge[:] = np.exp(edge - run.edge_shift[:, None, None])
        return float(EXPECT(run, np.arange(1))), run.node_count
