"""A small network that chooses among a shortlist of actions, and learns from each event.

The *choices* are each shortlisted action, the other candidates as a group, and something else. One
network scores them all. Its input is a list of *features*, each of which is four numbers of some
kind, roughly within ±1. A feature is about one choice, or is global and concerns them all:

    hidden(c) = relu(Σ over c's features and the global ones of weights[kind] · values)
    P(c) ∝ exp(prior(c) + output · hidden(c))

Arithmetic on units is all in float32, and runs along the units, so that it is vectorised without
changing the order of any sum.
"""

import math
from typing import Any

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.softmax import softmax

GLOBAL, SOMETHING_ELSE, RUNNERS_UP, FIRST_RANK = range(4)
"""What a feature can be about. The choices are all but GLOBAL, whose features concern them all."""
OUTPUT = 0
"""Not a kind of feature: it holds the output weights by subject, with one row for all ranks."""
BATCH = 16
DRAWS = 65536
"""How many turns of `draw` differ."""
_LIMIT = 200.0  # on scores, whose exponentials must be neither 0 nor infinite
_ZERO = np.float32(0)


def kind_layout(units: int) -> np.dtype[Any]:
    """The type of what a network with so many hidden units learns about one kind of feature."""
    return np.dtype(
        [
            ("weights", "f4", (4, units)),
            ("gradient", "f4", (4, units)),  # summed over the batch so far
            ("squares", "f4", (4, units)),  # of all batches' gradients
        ]
    )


def network_layout(
    units: int, shortlist: int, features: int, kinds: int, *own_fields: tuple[Any, ...]
) -> np.dtype[Any]:
    """The type of a network's working memory, given the most that one prediction has of each."""
    subjects = FIRST_RANK + shortlist
    return np.dtype(
        [
            # These describe the latest prediction.
            ("hidden", "f4", (subjects, units)),
            ("slopes", "f4", (subjects, units)),  # of the score, by each unit's input
            ("terms", "f4", (subjects, units)),
            ("values", "f4", (features, 4)),
            ("subjects", "u2", features),
            ("kinds", "u2", features),
            ("features", "i8"),
            ("subject_count", "i8"),
            *own_fields,
            ("priors", "f8", subjects),
            ("scores", "f8", subjects),
            ("chances", "f8", subjects),
            # These belong to learning.
            ("errors", "f8", subjects),
            ("draws", "i8"),
            ("rate", "f4"),
            ("blamed", "u2", features + 1),  # the features that have a gradient
            ("is_blamed", "u1", subjects),
            ("in_batch", "u1", kinds),
        ]
    )


@kernel
def draw(turn: int) -> float:
    """Between 0 and 1, and evenly spread over successive turns: steps of the golden ratio."""
    return (turn * 40503 % DRAWS + 0.5) / DRAWS


@kernel
def add_feature(
    net: Record, subject: int, kind: int, values: tuple[float, float, float, float]
) -> None:
    """Add to the network's input."""
    feature, own = np.uint32(net["features"]), net["values"]
    net["features"] += 1
    net["subjects"][feature], net["kinds"][feature] = subject, kind
    own[feature, 0], own[feature, 1], own[feature, 2], own[feature, 3] = values


@kernel
def decide(net: Record, kinds: Array) -> None:
    """From the features and priors to each choice's chance."""
    hidden, values, scores = net["hidden"], net["values"], net["scores"]
    count, slopes, terms = net["subject_count"], net["slopes"], net["terms"]
    units = hidden.shape[1]
    for subject in range(count):
        for unit in range(units):
            hidden[subject, unit] = _ZERO
    for feature in range(net["features"]):
        subject, weights = net["subjects"][feature], kinds[net["kinds"][feature]]["weights"]
        a, b, c, d = values[feature, 0], values[feature, 1], values[feature, 2], values[feature, 3]
        for unit in range(units):
            first_half = a * weights[0, unit] + b * weights[1, unit]
            second_half = c * weights[2, unit] + d * weights[3, unit]
            hidden[subject, unit] += first_half + second_half
    for choice in range(SOMETHING_ELSE, count):
        role = min(choice, FIRST_RANK)
        for unit in range(units):
            level = hidden[choice, unit] + hidden[GLOBAL, unit]
            output = kinds[OUTPUT]["weights"][role, unit]
            active = hidden[choice, unit] = level if level > _ZERO else _ZERO
            slopes[choice, unit] = output if level > _ZERO else _ZERO
            terms[choice, unit] = active * output
    for choice in range(SOMETHING_ELSE, count):
        score = _ZERO
        for unit in range(units // 2):
            score += terms[choice, unit] + terms[choice, unit + units // 2]
        scores[choice] = min(max(net["priors"][choice] + score, -_LIMIT), _LIMIT)
    softmax(scores[SOMETHING_ELSE:count], net["chances"][SOMETHING_ELSE:], 1.0, 0.0)


@kernel
def note_errors(net: Record, winner: int) -> None:
    """Work out each choice's error, given the one that was right."""
    for choice in range(SOMETHING_ELSE, net["subject_count"]):
        net["errors"][choice] = int(choice == winner) - net["chances"][choice]


@kernel
def backpropagate(net: Record, kinds: Array, small_error: float) -> None:
    """Add the gradient of the winner's log chance to the batch, given the errors.

    Most errors are small. Each of those is either skipped or raised to `small_error`, by a draw
    that keeps its mean. Skipping them all would bias the gradient, and the weights would run away.
    """
    hidden, values, blame = net["hidden"], net["values"], net["slopes"]
    is_blamed, count, units = net["is_blamed"], 0, hidden.shape[1]
    is_blamed[GLOBAL] = False
    for unit in range(units):
        blame[GLOBAL, unit] = _ZERO
    for choice in range(SOMETHING_ELSE, net["subject_count"]):
        exact = net["errors"][choice]
        net["draws"] += 1
        is_blamed[choice] = abs(exact) > small_error * draw(net["draws"])
        if is_blamed[choice]:
            is_blamed[GLOBAL] = True
            error = np.float32(math.copysign(max(abs(exact), small_error), exact))
            role = min(choice, FIRST_RANK)
            for unit in range(units):
                kinds[OUTPUT]["gradient"][role, unit] += error * hidden[choice, unit]
                blame[choice, unit] *= error
                blame[GLOBAL, unit] += blame[choice, unit]
    for feature in range(net["features"] if is_blamed[GLOBAL] else 0):
        net["blamed"][np.uint32(count)] = feature
        count += int(is_blamed[net["subjects"][feature]])
    net["in_batch"][OUTPUT] = True
    for place in range(count):
        feature = net["blamed"][place]
        subject, kind = net["subjects"][feature], net["kinds"][feature]
        a, b, c, d = values[feature, 0], values[feature, 1], values[feature, 2], values[feature, 3]
        net["in_batch"][kind], gradient = True, kinds[kind]["gradient"]
        for unit in range(units):
            share = blame[subject, unit]
            gradient[0, unit] += a * share
            gradient[1, unit] += b * share
            gradient[2, unit] += c * share
            gradient[3, unit] += d * share


@kernel
def finish_batch(net: Record, kinds: Array, count: int) -> None:
    """One step of Adagrad, for those of the first `count` kinds of feature that the batch had."""
    rate, units = net["rate"], net["hidden"].shape[1]
    for kind in range(count):
        if net["in_batch"][kind]:
            net["in_batch"][kind], own = False, kinds[kind]
            weights, gradient, squares = own["weights"], own["gradient"], own["squares"]
            for value in range(4):
                for unit in range(units):
                    slope = gradient[value, unit]
                    square = squares[value, unit] = squares[value, unit] + slope * slope
                    weights[value, unit] += rate * slope / np.sqrt(square)
                    gradient[value, unit] = _ZERO
