"""The final: one small network, shared by all contenders, corrects the poll's verdict.

Its input is a list of *clues*. A clue is four numbers of some kind, about one contender or about
the moment, which concerns them all:

    hidden(c) = relu(Σ over the clues about c or the moment of weights[kind] · values)
    P(c) ∝ exp(prior(c) + output · hidden(c))

Arithmetic on units is all in float32, and runs along the units, so that it is vectorised.
"""

import math

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.algorithms.mixer.contexts import COUNT
from spa_core.predictors.algorithms.mixer.poll import FINALISTS
from spa_core.predictors.structures.pool import Record

RUNNERS_UP, SOMETHING_ELSE, MOMENT = range(FINALISTS, FINALISTS + 3)
"""After the finalists come two more contenders, and then the subject of the shared clues."""
UNITS = 32
KINDS = 2 * COUNT + 11
OUTPUT = 4 * KINDS
"""The first of three rows of weights: for finalists, the runners-up and something else."""
ROWS = OUTPUT + 3
TRAITS = 256
BATCH = 16
_CLUES = (FINALISTS + 1) * (COUNT + 8)
_SMALL = 0.06
_GOLDEN = 40503
_ZERO = np.float32(0)

NETWORK = np.dtype(
    [
        ("weights", "f4", (ROWS, UNITS)),
        ("gradient", "f4", (ROWS, UNITS)),  # summed over the batch so far
        ("squares", "f4", (ROWS, UNITS)),  # of all batches' gradients
        ("traits", "f4", (2 * TRAITS, UNITS)),
        # These describe the latest final.
        ("hidden", "f4", (MOMENT + 1, UNITS)),
        ("blame", "f4", (MOMENT + 1, UNITS)),
        ("values", "f4", (_CLUES, 4)),
        ("subjects", "u2", _CLUES),
        ("kinds", "u2", _CLUES),
        ("trait_of", "i8", MOMENT + 1),
        ("clues", "i8"),
        ("luck", "i8"),
        ("priors", "f8", MOMENT),
        ("chances", "f8", MOMENT),
        ("errors", "f8", MOMENT + 1),
        ("bias_rate", "f8"),
        ("rate", "f4"),
        ("trait_rate", "f4"),
    ]
)
ABSENT = -1e9
"""The prior of a contender's place that nothing fills."""


@kernel
def add_clue(net: Record, subject: int, kind: int, a: float, b: float, c: float, d: float) -> None:
    clue, values = np.uint32(net["clues"]), net["values"]
    net["clues"] += 1
    net["subjects"][clue], net["kinds"][clue] = subject, kind
    values[clue, 0], values[clue, 1], values[clue, 2], values[clue, 3] = a, b, c, d


@kernel
def decide(net: Record) -> None:
    """From the clues and priors to each contender's chance."""
    weights, hidden, values, chances = net["weights"], net["hidden"], net["values"], net["chances"]
    traits = net["traits"]
    for subject in range(MOMENT + 1):
        trait = np.uint32(net["trait_of"][subject])
        for unit in range(UNITS):
            hidden[subject, unit] = traits[trait, unit]
    for clue in range(net["clues"]):
        subject, row = int(net["subjects"][clue]), 4 * int(net["kinds"][clue])
        a, b, c, d = values[clue, 0], values[clue, 1], values[clue, 2], values[clue, 3]
        for unit in range(UNITS):
            hidden[subject, unit] += (a * weights[row, unit] + b * weights[row + 1, unit]) + (
                c * weights[row + 2, unit] + d * weights[row + 3, unit]
            )
    highest = ABSENT
    for contender in range(MOMENT):
        row, score = OUTPUT + max(contender - FINALISTS + 1, 0), _ZERO
        for unit in range(UNITS):
            active = max(hidden[contender, unit] + hidden[MOMENT, unit], _ZERO)
            hidden[contender, unit] = active
            score += active * weights[row, unit]
        chances[contender] = net["priors"][contender] + score
        highest = max(highest, chances[contender])
    total = 0.0
    for contender in range(MOMENT):
        chances[contender] = math.exp(max(chances[contender] - highest, -40.0))
        total += chances[contender]
    for contender in range(MOMENT):
        chances[contender] /= total


@kernel
def backpropagate(net: Record, winner: int) -> None:
    """Add the gradient of the winner's log chance to the batch."""
    weights, gradient, hidden, blame = net["weights"], net["gradient"], net["hidden"], net["blame"]
    errors, values, traits = net["errors"], net["values"], net["traits"]
    blamed, luck = 0, net["luck"]
    for unit in range(UNITS):
        blame[MOMENT, unit] = _ZERO
    for contender in range(MOMENT):
        exact = errors[contender] = int(contender == winner) - net["chances"][contender]
        luck = (luck + _GOLDEN) & 0xFFFF
        if abs(exact) > _SMALL * (luck + 0.5) / 0x10000:
            blamed |= 1 << contender | 1 << MOMENT
            error = np.float32(math.copysign(max(abs(exact), _SMALL), exact))
            row = OUTPUT + max(contender - FINALISTS + 1, 0)
            for unit in range(UNITS):
                active, share = hidden[contender, unit], error * weights[row, unit]
                gradient[row, unit] += error * active
                blame[contender, unit] = share if active > _ZERO else _ZERO
                blame[MOMENT, unit] += blame[contender, unit]
    rate, net["luck"] = net["trait_rate"], luck
    for subject in range(MOMENT + 1):
        if blamed >> subject & 1:
            trait = np.uint32(net["trait_of"][subject])
            for unit in range(UNITS):
                traits[trait, unit] += rate * blame[subject, unit]
    for clue in range(net["clues"]):
        subject, row = int(net["subjects"][clue]), 4 * int(net["kinds"][clue])
        if blamed >> subject & 1:
            a, b, c, d = values[clue, 0], values[clue, 1], values[clue, 2], values[clue, 3]
            for unit in range(UNITS):
                share = blame[subject, unit]
                gradient[row, unit] += a * share
                gradient[row + 1, unit] += b * share
                gradient[row + 2, unit] += c * share
                gradient[row + 3, unit] += d * share


@kernel
def finish_batch(net: Record) -> None:
    """One step of Adagrad."""
    weights, gradient, squares, rate = net["weights"], net["gradient"], net["squares"], net["rate"]
    for row in range(ROWS):
        for unit in range(UNITS):
            slope = gradient[row, unit]
            squares[row, unit] += slope * slope
            weights[row, unit] += rate * slope / np.sqrt(squares[row, unit])
            gradient[row, unit] = _ZERO
