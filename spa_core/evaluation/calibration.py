"""Whether a confidence of 70% means being right 70% of the time."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.tally import ANSWERS, CONFIDENCE, HITS, Cells

BINS = 10


class Calibration(NamedTuple):
    """Per tenth of confidence that occurs: all users' scored answers, whatever the threshold."""

    confidence: Array
    accuracy: Array
    answers: Array

    @property
    def error(self) -> float | None:
        """The mean gap between confidence and accuracy, weighted by answers."""
        gaps = np.abs(self.accuracy - self.confidence)
        return float(gaps @ self.answers / self.answers.sum()) if len(gaps) else None


def calibration(cells: Cells) -> Calibration:
    tenth = ((cells.level - 1) * BINS // cells.steps).clip(0, BINS - 1)
    answers, hits, confidence = (
        np.bincount(tenth, cells.sums[:, column], BINS) for column in (ANSWERS, HITS, CONFIDENCE)
    )
    filled = answers > 0
    answers = answers[filled]
    return Calibration(confidence[filled] / answers, hits[filled] / answers, answers)
