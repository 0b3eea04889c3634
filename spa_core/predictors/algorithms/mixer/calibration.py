"""The last step: one learned exponent makes the favourite right as often as its chance says."""

import numpy as np

from spa_core.compiler import kernel
from spa_core.predictors.algorithms.mixer.network import (
    FIRST_FINALIST,
    SOMETHING_ELSE,
    SUBJECTS,
    softmax,
)
from spa_core.predictors.structures.pool import Record

_RATE = 0.002

CALIBRATION = np.dtype([("sharpness", "f8"), ("chances", "f8", SUBJECTS)])


@kernel
def calibrate(calibration: Record, net: Record) -> None:
    softmax(net["scores"], calibration["sharpness"], calibration["chances"], net["subject_count"])


@kernel
def recalibrate(calibration: Record, net: Record, winner: int) -> None:
    scores, chances, favourite, mean = net["scores"], calibration["chances"], FIRST_FINALIST, 0.0
    for contender in range(SOMETHING_ELSE, net["subject_count"]):
        mean += chances[contender] * scores[contender]
        if contender > favourite and scores[contender] > scores[favourite]:
            favourite = contender
    if favourite < net["subject_count"]:
        step = _RATE * (int(winner == favourite) - chances[favourite]) * (scores[favourite] - mean)
        calibration["sharpness"] = min(max(calibration["sharpness"] + step, 0.7), 1.3)
