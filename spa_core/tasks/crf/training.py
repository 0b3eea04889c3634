"""Training a CRF: sequences are encoded once, and any subset of them can then be fitted."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, compile_all
from spa_core.errors import InputError
from spa_core.progress import Progress, silent
from spa_core.tasks.chain import make_chain
from spa_core.tasks.crf.lbfgs import DESCEND, Search, new_search
from spa_core.tasks.crf.model import CRF
from spa_core.tasks.crf.objective import Problem
from spa_core.tasks.crf.templates import Columns, Group, Templates, Window
from spa_core.tasks.numbering import index_of, looked_up, numbered

MAX_WEIGHTS = 50_000_000
_MOST_ITERATIONS = 20_000
_WORK_PER_REPORT = 20_000_000  # multiplications, very roughly a twentieth of a second


class Fit(NamedTuple):
    crf: CRF
    search: Search
    converged: bool


class _Features(NamedTuple):
    """What one group of templates makes of the data. Steps with equal windows share a pattern."""

    keys: dict[str, int]
    step_pattern: Array
    pattern_keys: Array

    @classmethod
    def of(cls, group: Group, windows: Iterable[Window]) -> "_Features":
        patterns, step_pattern = numbered(windows)
        keys, found = numbered(chain.from_iterable(map(group.keys, patterns)))
        return cls(keys, step_pattern, found.reshape(len(patterns), len(group.formats)))

    def counts(self, steps: Array, outcome: Array, outcomes: int) -> Array:
        """How often each key occurs with each outcome, over the chosen steps."""
        cells = self.pattern_keys[self.step_pattern[steps]] * outcomes + outcome[steps, None]
        counts = np.bincount(cells.ravel(), minlength=len(self.keys) * outcomes)
        return counts.reshape(-1, outcomes)


class Corpus:
    """Labelled sequences, none of them empty, as the features that `templates` find in them."""

    def __init__(
        self, sequences: Sequence[Columns], labels: Sequence[Sequence[str]], templates: Templates
    ) -> None:
        templates.check_columns(min(map(len, sequences)))
        self.templates = templates
        self.labels = sorted(set(chain.from_iterable(labels)))
        count = len(self.labels)
        lengths = np.array([len(each) for each in labels])
        bounds = np.append(0, lengths.cumsum())
        self._sequence = np.repeat(np.arange(len(lengths)), lengths)
        self._label = looked_up(index_of(self.labels), chain.from_iterable(labels))
        self._later = np.delete(np.arange(bounds[-1]), bounds[:-1])
        self._label_pair = self._label[self._later - 1] * count + self._label[self._later]

        def features(group: Group, start: int) -> _Features:
            windows = (group.windows(each, start, len(each[0])) for each in sequences)
            return _Features.of(group, chain.from_iterable(windows))

        self._unigrams = features(templates.unigram, 0)
        self._bigrams = features(templates.bigram, 1)
        self._first_pair_weight = len(self._unigrams.keys) * count
        edges = len(self._bigrams.pattern_keys) + 1
        size = self._first_pair_weight + max(len(self._bigrams.keys), edges) * count**2
        if size > MAX_WEIGHTS:
            raise InputError(
                f"With {count:,} labels these templates make {size:,} weights; the limit is "
                f"{MAX_WEIGHTS:,}. Use fewer macros, above all in B templates."
            )
        step_edge = np.zeros(bounds[-1], np.int64)
        step_edge[self._later] = self._bigrams.step_pattern + 1
        nodes = len(self._unigrams.pattern_keys)
        self._chain = make_chain(
            bounds, self._unigrams.step_pattern, step_edge, nodes, edges, count
        )
        self._node_features = (self._unigrams.pattern_keys * count).astype(np.uint32)
        self._edge_features = np.zeros((edges, len(templates.bigram.formats)), np.uint32)
        self._edge_features[1:] = self._first_pair_weight + self._bigrams.pattern_keys * count**2

    def problem(self, chosen: Array | None = None, c: float = 1.0, min_count: int = 1) -> Problem:
        """The objective over the `chosen` sequences, with only the features that they hold."""
        count = len(self.labels)
        wanted = np.zeros(len(self._chain.bounds) - 1, bool)
        wanted[slice(None) if chosen is None else chosen] = True
        steps = wanted[self._sequence]
        tables = [
            self._unigrams.counts(np.flatnonzero(steps), self._label, count),
            self._bigrams.counts(np.flatnonzero(steps[self._later]), self._label_pair, count**2),
        ]
        free = [np.repeat(table.sum(1) >= min_count, table.shape[1]) for table in tables]
        return Problem(
            chain=self._chain,
            sequences=np.flatnonzero(wanted),
            node_features=self._node_features,
            edge_features=self._edge_features,
            observed=np.concatenate([table.ravel() for table in tables], dtype=float),
            free=np.concatenate(free, dtype=float),
            c=float(c),
        )

    def fit(self, problem: Problem, start: Fit | None = None, progress: Progress = silent) -> Fit:
        """Minimise `problem`. Its minimum is unique, so `start` changes only the time taken."""
        if not problem.free.any():
            raise InputError(
                "No feature is left to train the CRF on. Lower min_count, or add a U template."
            )
        if DESCEND.compiled is None:
            compile_all([DESCEND], progress)
        search = new_search(problem.free, start.search if start else None)
        count = len(self.labels)
        work = len(self._chain.step_node) * count**2 + search.moves.size
        burst = max(_WORK_PER_REPORT // work, 3)
        for _ in range(0, _MOST_ITERATIONS, burst):
            value, converged = DESCEND(problem, search, burst)
            if converged:
                break
            progress("Training the CRF", None)
        node_weights, edge_weights = np.split(search.weights, [self._first_pair_weight])
        crf = CRF(
            templates=self.templates,
            labels=self.labels,
            unigrams=self._unigrams.keys,
            bigrams=self._bigrams.keys,
            node_weights=node_weights.reshape(-1, count),
            edge_weights=edge_weights.reshape(-1, count, count),
            objective=value,
            weights=int(problem.free.sum()),
        )
        return Fit(crf, search, converged)


def train_crf(
    sequences: Sequence[Columns],
    labels: Sequence[Sequence[str]],
    templates: Templates | None = None,
    *,
    c: float = 1.0,
    min_count: int = 1,
    progress: Progress = silent,
) -> CRF:
    """A CRF for `sequences`, each a list of columns of tokens, with a label for every step."""
    corpus = Corpus(sequences, labels, templates or Templates())
    return corpus.fit(corpus.problem(None, c, min_count), progress=progress).crf
