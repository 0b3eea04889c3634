"""What a predictor gains in accuracy, and gives up in answers, as the threshold rises."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scoring import Average
from spa_core.evaluation.tally import ANSWERS, EVENTS, HITS, PROBABILITY, Cells


class Sweep(NamedTuple):
    """A value per threshold, from 0 to 1. NaN where it never answers."""

    threshold: Array
    applicability: Array
    accuracy: Array
    probability: Array

    def at_applicability(self, figure: Array, applicability: float) -> float | None:
        """`figure` where it answers that often; None if it never answers so often."""
        defined = ~np.isnan(figure)
        if not defined.any() or self.applicability[0] < applicability - 1e-9:
            return None
        reached = self.applicability[defined][::-1]
        return float(np.interp(applicability, reached, figure[defined][::-1]))


def threshold_sweep(cells: Cells, average: Average) -> Sweep:
    levels = cells.steps + 2
    group = cells.user if average == "macro" else np.zeros_like(cells.user)
    order = np.argsort(group * levels + cells.level, kind="stable")
    group, level, sums = group[order], cells.level[order], cells.sums[order]

    # Each cell's sums together with those of its user's more confident cells.
    running = np.concatenate([np.zeros((1, sums.shape[1])), sums.cumsum(axis=0)])
    first, end = group.searchsorted(group, "left"), group.searchsorted(group, "right")
    upwards = running[end] - running[:-1]
    is_top = end == np.arange(1, len(end) + 1)

    def summed_over_users(value: Array) -> Array:
        # A user's value changes only at their own cells, so add up the changes from the top down.
        change = value - np.where(is_top, 0, np.roll(value, -1))
        total: Array = np.bincount(level, change, levels)[::-1].cumsum()[::-1]
        return total[1:]

    answers = np.maximum(upwards[:, ANSWERS], 1)
    answering = summed_over_users(np.ones(len(level)))
    answering = np.where(answering > 0, answering, np.nan)
    events = running[end, EVENTS] - running[first, EVENTS]
    return Sweep(
        np.arange(cells.steps + 1) / cells.steps,
        (summed_over_users(upwards[:, ANSWERS] / events) / max(is_top.sum(), 1)).clip(0, 1),
        (summed_over_users(upwards[:, HITS] / answers) / answering).clip(0, 1),
        (summed_over_users(upwards[:, PROBABILITY] / answers) / answering).clip(0, 1),
    )
