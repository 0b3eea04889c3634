"""Training a CRF: L-BFGS minimises the summed negative log-likelihood + ‖w‖² / 2C.

Sequences are encoded once, as a `Corpus`, and any subset of them can then be fitted.

L-BFGS is a kernel here because scipy's spends more time per iteration than the objective does, and
cannot start from the curvature that a fit on nearly the same data has found.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, compile_all, kernel, long_loops
from spa_core.errors import InputError
from spa_core.progress import Progress, silent
from spa_core.tasks.chain import Chain, example_chain, expect, make_chain
from spa_core.tasks.crf import CRF
from spa_core.tasks.crf.templates import Columns, TemplateGroup, Templates, Window
from spa_core.vocabulary import Vocabulary

MAX_WEIGHTS = 50_000_000
_MOST_ITERATIONS = 20_000
_WORK_PER_REPORT = 20_000_000  # multiplications, very roughly a twentieth of a second
TOLERANCE = 1e-9
"""The objective is 1/C-strongly convex, so it lies at most C‖gradient‖²/2 above its minimum.
L-BFGS ends when that bound is this share of the objective."""
_MOST_PAIRS = 100  # a resting cursor makes the problem ill-conditioned; a long memory helps
_LEAST_PAIRS = 6
_MEMORY_NUMBERS = 2_000_000
_ROUNDING = 1e-13
_MOST_BACKTRACKS = 40


class TrainingProblem(NamedTuple):
    """The training data and penalty, as the arrays that `objective` reads."""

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
def objective(problem: TrainingProblem, weights: Array, gradient: Array) -> float:
    """The objective at `weights`; fills `gradient`."""
    chain = problem.chain
    labels = len(chain.beta)
    _set_potentials(problem.node_features, weights, chain.node, chain.node_shift)
    _set_potentials(problem.edge_features[1:], weights, chain.flat_edge[1:], chain.edge_shift[1:])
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
def _set_potentials(features: Array, weights: Array, potential: Array, shift: Array) -> None:
    """Make each row of `potential` exp(its features' summed weights − `shift`), at most 1."""
    for row in range(len(features)):
        highest = -math.inf
        for j in range(potential.shape[1]):
            score = 0.0
            for template in range(features.shape[1]):
                score += weights[features[row, template] + j]
            potential[row, j] = score
            highest = max(highest, score)
        shift[row] = highest
        for j in range(potential.shape[1]):
            potential[row, j] = math.exp(potential[row, j] - highest)


class LbfgsState(NamedTuple):
    """The weights that L-BFGS has reached, its estimate of the curvature, and working arrays."""

    weights: Array
    gradient: Array
    direction: Array
    tried: Array
    tried_gradient: Array
    weight_changes: Array
    """A ring of the latest changes of the weights, ..."""
    gradient_changes: Array
    """... the changes of the gradient that came with them, ..."""
    curvature: Array
    """... and the product of each such pair."""
    along: Array
    pairs: Array
    """Holds one number: how many pairs there have been."""


def lbfgs_start(free: Array, start: LbfgsState | None = None) -> LbfgsState:
    """A state with zero weights, or with the weights and curvature that `start` ended with."""
    size = len(free)
    memory = min(max(_MEMORY_NUMBERS // size, _LEAST_PAIRS), _MOST_PAIRS)
    state = LbfgsState(
        weights=np.zeros(size),
        gradient=np.zeros(size),
        direction=np.zeros(size),
        tried=np.zeros(size),
        tried_gradient=np.zeros(size),
        weight_changes=np.empty((memory, size)),
        gradient_changes=np.empty((memory, size)),
        curvature=np.zeros(memory),
        along=np.zeros(memory),
        pairs=np.zeros(1, np.int64),
    )
    if start is not None:
        state.weights[:] = start.weights * free
        state.pairs[0] = held = start.pairs[0]
        state.weight_changes[:held] = start.weight_changes[:held]
        state.gradient_changes[:held] = start.gradient_changes[:held]
        state.curvature[:] = start.curvature
    return state


@kernel
@long_loops
def descend(problem: TrainingProblem, state: LbfgsState, iterations: int) -> tuple[float, bool]:
    """Take up to `iterations` steps. Returns the objective, and whether it is at its minimum."""
    value, step, slope, noise = math.inf, 0.0, 0.0, 0.0
    backtracks = 0
    while True:
        for w in range(len(state.weights)):
            state.tried[w] = state.weights[w] - step * state.direction[w]
        reached = objective(problem, state.tried, state.tried_gradient)
        if not -math.inf < reached <= value - 1e-4 * step * slope + noise:
            backtracks += 1
            if backtracks > _MOST_BACKTRACKS:  # rounding hides any further gain
                return value, True
            parabola = step * slope / (2 * (reached - value + step * slope))
            step *= parabola if 0.1 < parabola < 1 else 0.1
            continue
        _accept(state, step > 0)
        value = reached
        steepness = _dot(state.gradient, state.gradient)
        if problem.c * steepness / 2 <= TOLERANCE * max(value, 1e-3):
            return value, True
        if iterations == 0:
            return value, False
        iterations -= 1
        _set_direction(state, problem.free)
        step = 1.0 if state.pairs[0] else 1.0 / math.sqrt(steepness)
        slope = _dot(state.gradient, state.direction)
        noise = _ROUNDING * (abs(_dot(problem.observed, state.weights)) + value)
        backtracks = 0


@kernel
def _accept(state: LbfgsState, moved: bool) -> None:
    curvature = 0.0
    for w in range(len(state.weights)):
        moved_by = state.tried[w] - state.weights[w]
        curvature += moved_by * (state.tried_gradient[w] - state.gradient[w])
    if moved and curvature > 0:
        slot = state.pairs[0] % len(state.weight_changes)
        state.pairs[0] += 1
        state.curvature[slot] = curvature
        for w in range(len(state.weights)):
            state.weight_changes[slot, w] = state.tried[w] - state.weights[w]
            state.gradient_changes[slot, w] = state.tried_gradient[w] - state.gradient[w]
    for w in range(len(state.weights)):
        state.weights[w] = state.tried[w]
        state.gradient[w] = state.tried_gradient[w]


@kernel
def _set_direction(state: LbfgsState, free: Array) -> None:
    """The two-loop recursion: `direction` becomes the inverse Hessian times the gradient."""
    direction, pairs, memory = state.direction, state.pairs[0], len(state.weight_changes)
    oldest = max(pairs - memory, 0)
    for w in range(len(direction)):
        direction[w] = state.gradient[w]
    for pair in range(pairs - 1, oldest - 1, -1):
        slot = pair % memory
        state.along[slot] = _dot(state.weight_changes[slot], direction) / state.curvature[slot]
        _add(direction, -state.along[slot], state.gradient_changes[slot])
    if pairs:
        slot = (pairs - 1) % memory
        change = state.gradient_changes[slot]
        scale = state.curvature[slot] / _dot(change, change)
        for w in range(len(direction)):
            direction[w] *= scale
    for pair in range(oldest, pairs):
        slot = pair % memory
        back = _dot(state.gradient_changes[slot], direction) / state.curvature[slot]
        _add(direction, state.along[slot] - back, state.weight_changes[slot])
    for w in range(len(direction)):
        direction[w] *= free[w]


@kernel
def _add(target: Array, factor: float, source: Array) -> None:
    for w in range(len(target)):
        target[w] += factor * source[w]


@kernel
def _dot(left: Array, right: Array) -> float:
    # Four independent sums run in parallel, and need no fast-math to do so.
    a = b = c = d = 0.0
    for four in range(len(left) // 4):
        w = 4 * four
        a += left[w] * right[w]
        b += left[w + 1] * right[w + 1]
        c += left[w + 2] * right[w + 2]
        d += left[w + 3] * right[w + 3]
    for w in range(len(left) // 4 * 4, len(left)):
        a += left[w] * right[w]
    return (a + b) + (c + d)


def _example() -> tuple[TrainingProblem, LbfgsState, int]:
    features, numbers = np.zeros((1, 1), np.uint32), np.zeros(4)
    steps = example_chain(), np.arange(1)
    problem = TrainingProblem(*steps, features, features, numbers, numbers, 1.0)
    return problem, lbfgs_start(numbers), 1


DESCEND = Program(f"{__name__}:DESCEND", descend, _example)


class Fit(NamedTuple):
    """A trained CRF, with the optimiser's last state, from which a similar fit can start."""

    crf: CRF
    state: LbfgsState
    converged: bool


class _Features(NamedTuple):
    """The features of one group of templates. Steps with equal windows share a pattern."""

    keys: Vocabulary[str]
    step_pattern: Array
    pattern_keys: Array

    @classmethod
    def of(cls, group: TemplateGroup, windows: Iterable[Window]) -> "_Features":
        """Number the distinct windows, and the keys that the templates expand to in each."""
        patterns: Vocabulary[Window] = Vocabulary()
        keys: Vocabulary[str] = Vocabulary()
        step_pattern = patterns.encode(windows)
        found = keys.encode(chain.from_iterable(map(group.keys, patterns.names))).astype(np.int64)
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
        self._label = Vocabulary(self.labels).look_up(chain.from_iterable(labels))
        self._later = np.delete(np.arange(bounds[-1]), bounds[:-1])
        self._label_pair = self._label[self._later - 1] * count + self._label[self._later]

        def features(group: TemplateGroup, start: int) -> _Features:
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
        step_node, nodes = self._unigrams.step_pattern, len(self._unigrams.pattern_keys)
        self._chain = make_chain(bounds, step_node, step_edge, nodes, edges, count)
        self._node_features = (self._unigrams.pattern_keys * count).astype(np.uint32)
        self._edge_features = np.zeros((edges, len(templates.bigram.formats)), np.uint32)
        self._edge_features[1:] = self._first_pair_weight + self._bigrams.pattern_keys * count**2

    def problem(
        self, chosen: Array | None = None, c: float = 1.0, min_count: int = 1
    ) -> TrainingProblem:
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
        return TrainingProblem(
            chain=self._chain,
            sequences=np.flatnonzero(wanted),
            node_features=self._node_features,
            edge_features=self._edge_features,
            observed=np.concatenate([table.ravel() for table in tables], dtype=float),
            free=np.concatenate(free, dtype=float),
            c=float(c),
        )

    def fit(
        self, problem: TrainingProblem, start: Fit | None = None, progress: Progress = silent
    ) -> Fit:
        """Minimise `problem`. Its minimum is unique, so `start` changes only the time taken."""
        if not problem.free.any():
            raise InputError(
                "No feature is left to train the CRF on. Lower min_count, or add a U template."
            )
        if DESCEND.compiled is None:
            compile_all([DESCEND], progress)
        state = lbfgs_start(problem.free, start.state if start else None)
        count = len(self.labels)
        work = len(self._chain.step_node) * count**2 + state.weight_changes.size
        burst = max(_WORK_PER_REPORT // work, 3)
        for _ in range(0, _MOST_ITERATIONS, burst):
            value, converged = DESCEND(problem, state, burst)
            if converged:
                break
            progress("Training the CRF", None)
        node_weights, edge_weights = np.split(state.weights, [self._first_pair_weight])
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
        return Fit(crf, state, converged)


def train_crf(
    sequences: Sequence[Columns],
    labels: Sequence[Sequence[str]],
    templates: Templates | None = None,
    *,
    c: float = 1.0,
    min_count: int = 1,
    progress: Progress = silent,
) -> CRF:
    """A CRF for `sequences`, each a list of columns of tokens, with a label for every step.

    >>> crf = train_crf([[["a", "cat"]], [["the", "dog"]]], [["D", "N"], ["D", "N"]])
    >>> crf.tag([["the", "cat"]])
    ['D', 'N']
    """
    corpus = Corpus(sequences, labels, templates or Templates())
    return corpus.fit(corpus.problem(None, c, min_count), progress=progress).crf
