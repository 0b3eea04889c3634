"""The last step: making the favourite right as often as its chance says.

All scores are multiplied by a *sharpness*, which leaves the finalists in order. It is a learned,
piecewise linear function of the chance that the network gave the favourite.
"""

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.algorithms.mixer.network import (
    FIRST_FINALIST,
    SOMETHING_ELSE,
    SUBJECTS,
    softmax,
)
from spa_core.predictors.structures.pool import Record

_PIECES = 4
_FIRST_RATE, _LAST_RATE = 0.015, 0.001
_SETTLING = 200  # the events near a knot after which its rate is about half way down

CALIBRATION = np.dtype(
    [
        ("sharpness", "f8", _PIECES + 1),  # at each knot
        ("experience", "f8", _PIECES + 1),
        # The rest describes the latest final.
        ("favourite", "i8"),
        ("piece", "i8"),
        ("along", "f8"),  # how far along that piece, from 0 to 1
        ("chances", "f8", SUBJECTS),
    ]
)


@kernel
def calibrate(calibration: Record, net: Record) -> None:
    favourite, count = SOMETHING_ELSE, net["subject_count"]
    for finalist in range(FIRST_FINALIST, count):
        if finalist == FIRST_FINALIST or net["scores"][finalist] > net["scores"][favourite]:
            favourite = finalist
    position = _PIECES * net["chances"][favourite]
    piece = min(int(position), _PIECES - 1)
    along, knots = position - piece, calibration["sharpness"]
    calibration["favourite"], calibration["piece"], calibration["along"] = favourite, piece, along
    sharpness = (1 - along) * knots[piece] + along * knots[piece + 1]
    softmax(net["scores"], sharpness, calibration["chances"], count)


@kernel
def recalibrate(calibration: Record, net: Record, winner: int) -> None:
    """A step of gradient ascent on the log chance of the favourite's winning or losing."""
    scores, chances, favourite = net["scores"], calibration["chances"], calibration["favourite"]
    mean = 0.0
    for contender in range(SOMETHING_ELSE, net["subject_count"]):
        mean += chances[contender] * scores[contender]
    lead = (scores[favourite] - mean) / max(1 - chances[favourite], 0.05)
    slope = (int(winner == favourite) - chances[favourite]) * lead
    for side in range(2):
        knot, part = calibration["piece"] + side, abs(1 - side - calibration["along"])
        calibration["experience"][knot] += part
        rate = _LAST_RATE + _FIRST_RATE / (1 + calibration["experience"][knot] / _SETTLING)
        sharpness = calibration["sharpness"][knot] + rate * part * slope
        calibration["sharpness"][knot] = min(max(sharpness, 0.5), 1.5)
