"""The network that `fit` trains: from a session's features to a chance for each choice.

The *choices* are the actions that followed the last action in training, and "another action". A
*row* is a vector of weights. Each feature has one. A choice has three: one for its action, one for
that action after this last action, and one for how the session has used the action.

    hidden = relu(Σ the features' rows)
    P(choice) ∝ exp(hidden · Σ the choice's rows)

The first hidden unit is always 1, which gives each choice a bias. Several *members* are trained
apart, each with its own rows, and their scores are averaged.

Arithmetic on units is all in float32, and runs along the units, so that it is vectorised without
changing the order of any sum.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel, long_loops
from spa_core.predictors.algorithms.mixer.offline.features import (
    FEATURES,
    USAGES,
    list_features,
    most_features,
    usage_of,
)
from spa_core.predictors.structures.index import MISSING, Index, find, index_of
from spa_core.predictors.structures.pool import Record, aligned_zeros, record
from spa_core.predictors.structures.session import recent_action
from spa_core.predictors.structures.softmax import highest, softmax

UNITS = 64
MOST_CHOICES = 32
MOST_MEMBERS = 10
LEAST_SHARE = 0.02
"""Of the final probability, for the counts: they alone can name an unusual action."""
ANOTHER = -1
"""In place of a choice's action: any action that is not among the choices."""

ROW = np.dtype([("units", "f4", UNITS)])
CHOICE = np.dtype([("action", "i4"), ("action_row", "u4"), ("own_row", "u4")])
BLEND = np.dtype([("sharpness", "f8"), ("share", "f8"), ("power", "f8")])
"""What the scores are multiplied by, the network's share of the blend, and the blend's power."""
WORK = np.dtype(
    [
        ("hidden", "f4", UNITS),
        ("slopes", "f4", UNITS),
        ("terms", "f4", UNITS),
        ("outputs", "f4", (MOST_CHOICES, UNITS)),
        ("scores", "f8", MOST_CHOICES),
        ("chances", "f8", MOST_CHOICES),
        ("row_count", "i8"),
        ("first_choice", "i8"),
        ("choice_count", "i8"),
        ("rows", "u4", most_features()),
        ("usages", "u1", MOST_CHOICES),
    ]
)
"""Describes the latest prediction."""

_ZERO, _ONE = np.float32(0), np.float32(1)
_LANES = 16
_NEGLIGIBLE = 0.002  # an error that is not worth a step
_FEATURE_RATE, _CHOICE_RATE, _DECAY = 0.04, 0.03, 0.003


class Network(NamedTuple):
    """A trained network and its working memory.

    The rows are those of the usages, of the features, of the choices, and then of the actions.
    """

    weights: Array
    """By member and row."""
    known_features: Index
    """The features that have a row, in the rows' order."""
    choices: Array
    bounds: Array
    """By last action: where its choices begin."""
    columns: Array
    """The numbers of the context columns that it reads."""
    blend: Record
    features: Record
    work: Record


def new_network(
    members: int, kinds: Array, values: Array, followers: Array, sizes: Array, columns: Array
) -> Network:
    """A network of zeros for these features. Each action's `followers` are the next `sizes`."""
    choices, first = np.zeros(len(followers), CHOICE), USAGES + len(kinds)
    actions, number = np.unique(followers, return_inverse=True)
    choices["action"], choices["own_row"] = followers, first + np.arange(len(choices))
    choices["action_row"] = first + len(choices) + number
    rows = first + len(choices) + len(actions)
    return Network(
        aligned_zeros(members * rows, ROW).reshape(members, rows),
        index_of(kinds, values, 0),
        choices,
        np.append(0, sizes.cumsum()).astype(np.int64),
        columns.astype(np.int64),
        record(BLEND, sharpness=1.0, power=1.0),
        record(FEATURES),
        record(WORK),
    )


def empty_network() -> Network:
    """A network that knows no action."""
    nothing = np.zeros(0, np.int64)
    return new_network(1, nothing, nothing, nothing, nothing, nothing)


@kernel
def known_actions(network: Network) -> int:
    """How many different actions training had. They have the lowest numbers."""
    return len(network.bounds) - 1


@kernel
def predict(network: Network, session: Record, state: int) -> None:
    """Fill in the chances of the session's choices, of which it may have none."""
    work, features, known = network.work, network.features, known_actions(network)
    work["choice_count"] = work["row_count"] = 0
    if session["length"] > 0 and recent_action(session, 0) < known:
        find_choices(network, recent_action(session, 0))
    count, members = work["choice_count"], len(network.weights)
    for choice in range(count):
        action = network.choices[work["first_choice"] + choice]["action"]
        work["usages"][choice], work["scores"][choice] = usage_of(session, action), 0.0
    if count > 1:
        list_features(features, session, state, len(network.columns), known)
        for place in range(features["count"]):
            entry = find(
                network.known_features, features["kinds"][place], features["values"][place]
            )
            work["rows"][work["row_count"]] = USAGES + entry - 1
            work["row_count"] += int(entry != MISSING)
        for member in range(members):
            activate(work, network.weights[member])
            add_scores(work, network.weights[member], network.choices)
    set_chances(work, network.blend["sharpness"] / members)


@kernel
def find_choices(network: Network, last: int) -> None:
    """Begin a prediction after this action."""
    first = network.work["first_choice"] = network.bounds[last]
    network.work["choice_count"] = network.bounds[last + 1] - first


@kernel
def activate(work: Record, weights: Array) -> None:
    """From the features' rows to one member's hidden units."""
    hidden, sums, rows, count = work["hidden"], work["terms"], work["rows"], work["row_count"]
    for unit in range(UNITS):
        sums[unit] = _ZERO
    for place in range(0, count - 3, 4):  # four at a time, since each sum waits for the last
        a, b = weights[rows[place]]["units"], weights[rows[place + 1]]["units"]
        c, d = weights[rows[place + 2]]["units"], weights[rows[place + 3]]["units"]
        for unit in range(UNITS):
            sums[unit] += (a[unit] + b[unit]) + (c[unit] + d[unit])
    for place in range(count - count % 4, count):
        row = weights[rows[place]]["units"]
        for unit in range(UNITS):
            sums[unit] += row[unit]
    for unit in range(UNITS):
        hidden[unit] = sums[unit] if sums[unit] > _ZERO else _ZERO
    hidden[0] = _ONE


@kernel
def add_scores(work: Record, weights: Array, choices: Array) -> None:
    """Add one member's score to each choice's."""
    for place in range(work["choice_count"]):
        choice, output = choices[work["first_choice"] + place], work["outputs"][place]
        own, action = weights[choice["own_row"]]["units"], weights[choice["action_row"]]["units"]
        usage = weights[work["usages"][place]]["units"]
        for unit in range(UNITS):
            output[unit] = own[unit] + action[unit] + usage[unit]
        work["scores"][place] += _dot(output, work["hidden"], work["terms"])


@kernel
@long_loops
def _dot(one: Array, other: Array, terms: Array) -> float:
    for lane in range(_LANES):
        term = _ZERO
        for first in range(0, UNITS, _LANES):
            term += one[first + lane] * other[first + lane]
        terms[lane] = term
    total = _ZERO
    for lane in range(_LANES // 2):
        total += terms[lane] + terms[lane + _LANES // 2]
    return float(np.float64(total))


@kernel
def set_chances(work: Record, sharpness: float) -> None:
    """From the choices' scores to their chances."""
    scores = work["scores"][: work["choice_count"]]
    softmax(scores, work["chances"], sharpness, highest(scores))


@kernel
def improve(
    work: Record, weights: Array, squares: Array, choices: Array, winner: int, pace: float
) -> None:
    """One step of Adagrad on the winner's log chance. A row has one sum of `squares`."""
    hidden, slopes, outputs, terms = work["hidden"], work["slopes"], work["outputs"], work["terms"]
    if work["chances"][winner] > 1 - _NEGLIGIBLE:
        return
    for unit in range(UNITS):
        slopes[unit] = _ZERO
    size = _dot(hidden, hidden, terms) / UNITS
    for place in range(work["choice_count"]):
        error = int(place == winner) - work["chances"][place]
        if abs(error) > _NEGLIGIBLE:
            choice, blame = choices[work["first_choice"] + place], np.float32(error)
            for unit in range(UNITS):
                slopes[unit] += blame * outputs[place, unit]
            for row in choice["own_row"], choice["action_row"], np.uint32(work["usages"][place]):
                squares[row] += error * error * size
                step = np.float32(_CHOICE_RATE * pace * error / math.sqrt(squares[row]))
                units = weights[row]["units"]
                for unit in range(UNITS):
                    units[unit] += step * hidden[unit]
    hidden[0] = _ZERO
    for unit in range(UNITS):
        slopes[unit] *= np.float32(hidden[unit] > _ZERO)
    size = _dot(slopes, slopes, terms) / UNITS
    for place in range(work["row_count"]):
        row = work["rows"][place]
        squares[row] += size
        rate = _FEATURE_RATE * pace / math.sqrt(squares[row])
        step, kept, units = np.float32(rate), np.float32(1 - _DECAY * rate), weights[row]["units"]
        for unit in range(UNITS):
            units[unit] = kept * units[unit] + step * slopes[unit]
