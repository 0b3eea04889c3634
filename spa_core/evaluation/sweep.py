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
    return sweep_of(sweep_sums(cells, average))


def sweep_sums(cells: Cells, average: Average) -> Array:
    """Per threshold: events and those answered; answers, and their hits and probability.

    Those of different users add up. For a macro average, each user counts as one event in the
    first two columns, and as one answer in the rest.
    """
    levels = cells.steps + 2
    sums = np.zeros((levels, 5))
    own = [cells.sums[:, column] for column in (ANSWERS, HITS, PROBABILITY)]
    events = cells.sums[:, EVENTS].sum()
    changes = [own[0], *own]
    if average == "macro" and len(cells.user):
        is_top = np.diff(cells.user, append=-1) != 0
        tops = np.flatnonzero(is_top)
        top = np.repeat(tops, np.diff(tops, prepend=-1))

        def upwards(column: Array) -> Array:
            """Each cell's sum together with those of its user's more confident cells."""
            running = column.cumsum()
            total: Array = running[top] - running + column
            return total

        def change(value: Array) -> Array:
            """A user's value changes only at their own cells: by this much, from the top down."""
            difference: Array = value - np.where(is_top, 0, np.roll(value, -1))
            return difference

        user_events = np.diff(cells.sums[:, EVENTS].cumsum()[tops], prepend=0)
        answers = np.maximum(upwards(own[0]), 1)
        changes = [
            own[0] / np.repeat(user_events, np.diff(tops, prepend=-1)),
            is_top,
            *(change(upwards(column) / answers) for column in own[1:]),
        ]
        events = len(tops)
    sums[:, 0] = events
    for column, values in enumerate(changes, 1):
        sums[:, column] = np.bincount(cells.level, values, levels)[::-1].cumsum()[::-1]
    return sums[1:]


def sweep_of(sums: Array) -> Sweep:
    """From the total of some `sweep_sums`."""
    events, answered, answers, hits, probability = sums.T
    answers = np.where(answers > 0, answers, np.nan)
    return Sweep(
        np.arange(len(sums)) / (len(sums) - 1),
        (answered / np.maximum(events, 1)).clip(0, 1),
        (hits / answers).clip(0, 1),
        (probability / answers).clip(0, 1),
    )
