"""The last step: making the favourite right as often as its chance says.

The score of something else is raised by a *doubt*, and all scores are multiplied by a *sharpness*,
which leaves the finalists in order. Both are learned, piecewise linear functions of the chance that
the network gave the favourite.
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
_DOUBT_PACE = 3
_SETTLING = 200  # the events near a knot after which its rate is about half way down

CALIBRATION = np.dtype(
    [
        ("sharpness", "f8", _PIECES + 1),  # at each knot
        ("doubt", "f8", _PIECES + 1),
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
    along, sharpnesses, doubts = position - piece, calibration["sharpness"], calibration["doubt"]
    calibration["favourite"], calibration["piece"], calibration["along"] = favourite, piece, along
    sharpness = (1 - along) * sharpnesses[piece] + along * sharpnesses[piece + 1]
    net["scores"][SOMETHING_ELSE] += (1 - along) * doubts[piece] + along * doubts[piece + 1]
    softmax(net["scores"], sharpness, calibration["chances"], count)


@kernel
def recalibrate(calibration: Record, net: Record, winner: int) -> None:
    """A step of gradient ascent on the log chance of the favourite's winning or losing."""
    scores, chances, favourite = net["scores"], calibration["chances"], calibration["favourite"]
    if favourite == SOMETHING_ELSE:  # there were no finalists
        return
    mean = 0.0
    for contender in range(SOMETHING_ELSE, net["subject_count"]):
        mean += chances[contender] * scores[contender]
    surprise = (int(winner == favourite) - chances[favourite]) / max(1 - chances[favourite], 0.05)
    by_sharpness = surprise * (scores[favourite] - mean)
    by_doubt = -surprise * chances[SOMETHING_ELSE]
    for side in range(2):
        knot, part = calibration["piece"] + side, abs(1 - side - calibration["along"])
        calibration["experience"][knot] += part
        rate = _LAST_RATE + _FIRST_RATE / (1 + calibration["experience"][knot] / _SETTLING)
        sharpness = calibration["sharpness"][knot] + rate * part * by_sharpness
        calibration["sharpness"][knot] = min(max(sharpness, 0.5), 1.5)
        doubt = calibration["doubt"][knot] + _DOUBT_PACE * rate * part * by_doubt
        calibration["doubt"][knot] = min(max(doubt, -1.0), 1.0)
