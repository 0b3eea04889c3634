"""The final: one small network, shared by all contenders, corrects the poll's verdict.

Its input is a list of *clues*. A clue is four numbers of some kind, about one contender or about
the moment, which concerns them all:

    hidden(c) = relu(Σ over the clues about c or the moment of weights[kind] · values)
    P(c) ∝ exp(prior(c) + output · hidden(c))

Arithmetic on units is all in float32, and runs along the units, so that it is vectorised without
changing the order of any sum.
"""

import math

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithms.mixer.contexts import COUNT
from spa_core.predictors.algorithms.mixer.poll import FINALISTS
from spa_core.predictors.algorithms.mixer.scales import draw
from spa_core.predictors.structures.pool import Record

MOMENT, SOMETHING_ELSE, RUNNERS_UP, FIRST_FINALIST = range(4)
"""What a clue can be about. All but the moment are contenders."""
SUBJECTS = FIRST_FINALIST + FINALISTS
UNITS = 32
OUTPUT = 0
"""Not a kind of clue: it holds the output weights, by subject, with one row for all finalists."""
KINDS = 2 * COUNT + 12
BATCH = 16
_MOST_CLUES = (FINALISTS + 1) * (COUNT + 8)
_SMALL_ERROR = 0.15
_LIMIT = 200.0  # on scores, whose exponentials must be neither 0 nor infinite
_ZERO = np.float32(0)

NETWORK = np.dtype(
    [
        ("weights", "f4", (KINDS, 4, UNITS)),
        ("gradient", "f4", (KINDS, 4, UNITS)),  # summed over the batch so far
        ("squares", "f4", (KINDS, 4, UNITS)),  # of all batches' gradients
        # These describe the latest final.
        ("hidden", "f4", (SUBJECTS, UNITS)),
        ("slopes", "f4", (SUBJECTS, UNITS)),  # of the score, by each unit's input
        ("terms", "f4", (SUBJECTS, UNITS)),
        ("values", "f4", (_MOST_CLUES, 4)),
        ("subjects", "u2", _MOST_CLUES),
        ("kinds", "u2", _MOST_CLUES),
        ("clues", "i8"),
        ("subject_count", "i8"),
        ("priors", "f8", SUBJECTS),
        ("scores", "f8", SUBJECTS),
        ("chances", "f8", SUBJECTS),
        # These belong to learning.
        ("errors", "f8", SUBJECTS),
        ("draws", "i8"),
        ("rate", "f4"),
        ("blamed", "u2", _MOST_CLUES + 1),  # the clues that have a gradient
        ("in_batch", "u1", KINDS),
    ]
)


@kernel
def add_clue(
    net: Record, subject: int, kind: int, values: tuple[float, float, float, float]
) -> None:
    clue, own = np.uint32(net["clues"]), net["values"]
    net["clues"] += 1
    net["subjects"][clue], net["kinds"][clue] = subject, kind
    own[clue, 0], own[clue, 1], own[clue, 2], own[clue, 3] = values


@kernel
def decide(net: Record) -> None:
    """From the clues and priors to each contender's chance."""
    weights, hidden, values, scores = net["weights"], net["hidden"], net["values"], net["scores"]
    count, slopes, terms = net["subject_count"], net["slopes"], net["terms"]
    for subject in range(count):
        for unit in range(UNITS):
            hidden[subject, unit] = _ZERO
    for clue in range(net["clues"]):
        subject, kind = net["subjects"][clue], net["kinds"][clue]
        a, b, c, d = values[clue, 0], values[clue, 1], values[clue, 2], values[clue, 3]
        for unit in range(UNITS):
            first_half = a * weights[kind, 0, unit] + b * weights[kind, 1, unit]
            second_half = c * weights[kind, 2, unit] + d * weights[kind, 3, unit]
            hidden[subject, unit] += first_half + second_half
    for contender in range(SOMETHING_ELSE, count):
        role = min(contender, FIRST_FINALIST)
        for unit in range(UNITS):
            level = hidden[contender, unit] + hidden[MOMENT, unit]
            output = weights[OUTPUT, role, unit]
            active = hidden[contender, unit] = level if level > _ZERO else _ZERO
            slopes[contender, unit] = output if level > _ZERO else _ZERO
            terms[contender, unit] = active * output
    for contender in range(SOMETHING_ELSE, count):
        score = _ZERO
        for unit in range(UNITS // 2):
            score += terms[contender, unit] + terms[contender, unit + UNITS // 2]
        scores[contender] = min(max(net["priors"][contender] + score, -_LIMIT), _LIMIT)
    softmax(scores, 1.0, net["chances"], count)


@kernel
def softmax(scores: Array, sharpness: float, chances: Array, count: int) -> None:
    total = 0.0
    for contender in range(SOMETHING_ELSE, count):
        chances[contender] = math.exp(sharpness * scores[contender])
        total += chances[contender]
    for contender in range(SOMETHING_ELSE, count):
        chances[contender] /= total


@kernel
def backpropagate(net: Record, winner: int) -> None:
    """Add the gradient of the winner's log chance to the batch.

    Most errors are small. Each of those is either skipped or raised to _SMALL_ERROR, by a draw that
    keeps its mean. Skipping them all would bias the gradient, and the weights would run away.
    """
    gradient, hidden, values, blame = net["gradient"], net["hidden"], net["values"], net["slopes"]
    blamed_subjects, count = 0, 0
    for unit in range(UNITS):
        blame[MOMENT, unit] = _ZERO
    for contender in range(SOMETHING_ELSE, net["subject_count"]):
        exact = net["errors"][contender] = int(contender == winner) - net["chances"][contender]
        net["draws"] += 1
        if abs(exact) > _SMALL_ERROR * draw(net["draws"]):
            blamed_subjects |= 1 << contender | 1 << MOMENT
            error = np.float32(math.copysign(max(abs(exact), _SMALL_ERROR), exact))
            role = min(contender, FIRST_FINALIST)
            for unit in range(UNITS):
                gradient[OUTPUT, role, unit] += error * hidden[contender, unit]
                blame[contender, unit] *= error
                blame[MOMENT, unit] += blame[contender, unit]
    for clue in range(net["clues"] if blamed_subjects else 0):
        net["blamed"][np.uint32(count)] = clue
        count += blamed_subjects >> int(net["subjects"][clue]) & 1
    net["in_batch"][OUTPUT] = True
    for place in range(count):
        clue = net["blamed"][place]
        subject, kind = net["subjects"][clue], net["kinds"][clue]
        a, b, c, d = values[clue, 0], values[clue, 1], values[clue, 2], values[clue, 3]
        net["in_batch"][kind] = True
        for unit in range(UNITS):
            share = blame[subject, unit]
            gradient[kind, 0, unit] += a * share
            gradient[kind, 1, unit] += b * share
            gradient[kind, 2, unit] += c * share
            gradient[kind, 3, unit] += d * share


@kernel
def finish_batch(net: Record) -> None:
    """One step of Adagrad, for the kinds of clue that the batch had."""
    weights, gradient, squares, rate = net["weights"], net["gradient"], net["squares"], net["rate"]
    for kind in range(KINDS):
        if net["in_batch"][kind]:
            net["in_batch"][kind] = False
            for value in range(4):
                for unit in range(UNITS):
                    slope = gradient[kind, value, unit]
                    square = squares[kind, value, unit] = squares[kind, value, unit] + slope * slope
                    weights[kind, value, unit] += rate * slope / np.sqrt(square)
                    gradient[kind, value, unit] = _ZERO
