"""L-BFGS as a kernel.

scipy's L-BFGS-B spends more time per iteration than the objective does, and cannot be handed
the curvature that a fit on nearly the same data has already found.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.tasks.chain import example_chain
from spa_core.tasks.crf.objective import Problem, objective

TOLERANCE = 1e-9
"""The objective is 1/C-strongly convex, so it lies at most C‖gradient‖²/2 above its minimum.
The search ends when that bound is this share of the objective."""
_MOST_PAIRS = 100  # a dwelling cursor conditions the problem badly, and a long memory cures that
_LEAST_PAIRS = 6
_MEMORY_NUMBERS = 2_000_000
_ROUNDING = 1e-13
_MOST_BACKTRACKS = 40


class Search(NamedTuple):
    weights: Array
    gradient: Array
    direction: Array
    tried: Array
    tried_gradient: Array
    moves: Array
    """A ring of the latest changes of the weights, ..."""
    turns: Array
    """... the changes of the gradient that came with them, ..."""
    curvature: Array
    """... and the product of each such pair."""
    along: Array
    pairs: Array
    """Holds one number: how many pairs there have been."""


def new_search(free: Array, start: Search | None = None) -> Search:
    """A search from zero, or from where `start` ended and with what it learned."""
    size = len(free)
    memory = min(max(_MEMORY_NUMBERS // size, _LEAST_PAIRS), _MOST_PAIRS)
    search = Search(
        weights=np.zeros(size),
        gradient=np.zeros(size),
        direction=np.zeros(size),
        tried=np.zeros(size),
        tried_gradient=np.zeros(size),
        moves=np.empty((memory, size)),
        turns=np.empty((memory, size)),
        curvature=np.zeros(memory),
        along=np.zeros(memory),
        pairs=np.zeros(1, np.int64),
    )
    if start is not None:
        search.weights[:] = start.weights * free
        search.pairs[0] = held = start.pairs[0]
        search.moves[:held] = start.moves[:held]
        search.turns[:held] = start.turns[:held]
        search.curvature[:] = start.curvature
    return search


@kernel
def descend(problem: Problem, search: Search, iterations: int) -> tuple[float, bool]:
    """Take up to `iterations` steps. Returns the objective, and whether it is at its minimum."""
    value, step, slope, noise = math.inf, 0.0, 0.0, 0.0
    backtracks = 0
    while True:
        for w in range(len(search.weights)):
            search.tried[w] = search.weights[w] - step * search.direction[w]
        reached = objective(problem, search.tried, search.tried_gradient)
        if not -math.inf < reached <= value - 1e-4 * step * slope + noise:
            backtracks += 1
            if backtracks > _MOST_BACKTRACKS:  # rounding hides any further gain
                return value, True
            parabola = step * slope / (2 * (reached - value + step * slope))
            step *= parabola if 0.1 < parabola < 1 else 0.1
            continue
        _accept(search, step > 0)
        value = reached
        steepness = _dot(search.gradient, search.gradient)
        if problem.c * steepness / 2 <= TOLERANCE * max(value, 1e-3):
            return value, True
        if iterations == 0:
            return value, False
        iterations -= 1
        _aim(search, problem.free)
        step = 1.0 if search.pairs[0] else 1.0 / math.sqrt(steepness)
        slope = _dot(search.gradient, search.direction)
        noise = _ROUNDING * (abs(_dot(problem.observed, search.weights)) + value)
        backtracks = 0


@kernel
def _accept(search: Search, moved: bool) -> None:
    curvature = 0.0
    for w in range(len(search.weights)):
        curvature += (search.tried[w] - search.weights[w]) * (
            search.tried_gradient[w] - search.gradient[w]
        )
    if moved and curvature > 0:
        slot = search.pairs[0] % len(search.moves)
        search.pairs[0] += 1
        search.curvature[slot] = curvature
        for w in range(len(search.weights)):
            search.moves[slot, w] = search.tried[w] - search.weights[w]
            search.turns[slot, w] = search.tried_gradient[w] - search.gradient[w]
    for w in range(len(search.weights)):
        search.weights[w] = search.tried[w]
        search.gradient[w] = search.tried_gradient[w]


@kernel
def _aim(search: Search, free: Array) -> None:
    """The two-loop recursion: `direction` becomes the inverse Hessian times the gradient."""
    direction, pairs, memory = search.direction, search.pairs[0], len(search.moves)
    oldest = max(pairs - memory, 0)
    for w in range(len(direction)):
        direction[w] = search.gradient[w]
    for pair in range(pairs - 1, oldest - 1, -1):
        slot = pair % memory
        search.along[slot] = _dot(search.moves[slot], direction) / search.curvature[slot]
        _add(direction, -search.along[slot], search.turns[slot])
    if pairs:
        slot = (pairs - 1) % memory
        scale = search.curvature[slot] / _dot(search.turns[slot], search.turns[slot])
        for w in range(len(direction)):
            direction[w] *= scale
    for pair in range(oldest, pairs):
        slot = pair % memory
        back = _dot(search.turns[slot], direction) / search.curvature[slot]
        _add(direction, search.along[slot] - back, search.moves[slot])
    for w in range(len(direction)):
        direction[w] *= free[w]


@kernel
def _add(target: Array, factor: float, source: Array) -> None:
    for w in range(len(target)):
        target[w] += factor * source[w]


@kernel
def _dot(left: Array, right: Array) -> float:
    # Four sums keep the processor busy without licence to reorder additions.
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


def _example() -> tuple[Problem, Search, int]:
    features, numbers = np.zeros((1, 1), np.uint32), np.zeros(4)
    problem = Problem(example_chain(), np.arange(1), features, features, numbers, numbers, 1.0)
    return problem, new_search(numbers), 1


DESCEND = Program(f"{__name__}:DESCEND", descend, _example)
