"""The figures of a run, averaged over users."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.options import Average
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.tally import Blocks, Cells
from spa_core.predictors.figures import ANSWERS, CONFIDENCE, EVENTS, HITS, PROBABILITY, Figure
from spa_core.predictors.questions import QUESTIONS

BINS = 10
"""Calibration is measured in this many equal ranges of confidence."""


class Metrics(SimpleNamespace):
    """The figures of one run, each under its key, such as `hit_rate`. Rates are fractions.

    A figure is None if there was nothing to average, or if its question was not asked.
    """

    scored: int
    """How many events were scored."""

    def of(self, figure: Figure) -> float | None:
        """The value of a figure."""
        value: float | None = getattr(self, figure.key)
        return value


def by_user(blocks: Blocks) -> Blocks:
    """The same sums, merged into one block per user."""
    firsts = np.flatnonzero(np.diff(blocks.user, prepend=-1))
    if len(firsts) == len(blocks.user):
        return blocks
    lasts = np.append(firsts[1:], len(blocks.user)) - 1
    # Of many users, most have one block. So only the others' further blocks are added up.
    sums, is_further = blocks.sums.take(firsts, axis=0), np.ones(len(blocks.user), bool)
    is_further[firsts] = False
    several = np.flatnonzero(lasts > firsts)
    starts = firsts[several] - several  # among the further blocks
    sums[several] += np.add.reduceat(blocks.sums[is_further], starts)
    return Blocks(blocks.end[lasts], blocks.user[lasts], sums, blocks.terms)


def averaged(parts: Array, wholes: Array, average: Average) -> float | None:
    """The mean of each user's part / whole, leaving out users with no whole."""
    counted = wholes > 0
    if not counted.any():
        return None
    values, weights = _terms(parts[counted], wholes[counted], average)
    return float(values.sum() / weights.sum())


def running_average(parts: Array, wholes: Array, user: Array, average: Average) -> Array:
    """What `averaged` gives after each step. Each user's steps are together, and none is empty."""
    begins = np.diff(user, prepend=-1) > 0
    firsts, nth = np.flatnonzero(begins), begins.cumsum() - 1

    def within_user(steps: Array) -> Array:
        total: Array = steps.cumsum()
        total -= (total - steps)[firsts][nth]
        return total

    def with_earlier_users(term: Array) -> Array:
        total: Array = term + np.append(0, term[firsts[1:] - 1].cumsum())[nth]
        return total

    values, weights = _terms(within_user(parts), within_user(wholes), average)
    mean: Array = with_earlier_users(values) / with_earlier_users(weights)
    return mean


def _terms(parts: Array, wholes: Array, average: Average) -> tuple[Array, Array]:
    """What each user adds to the numerator and to the denominator of the average."""
    return (parts, wholes) if average == "micro" else (parts / wholes, np.ones(len(wholes)))


def metrics(users: Blocks, scoring: Scoring) -> Metrics:
    """The figures from each user's sums over the scored events."""
    keys = (figure.key for question in QUESTIONS.values() for figure in question.figures)
    values: dict[str, float | None] = dict.fromkeys(keys)
    for figure in scoring.figures:
        mean = averaged(users.of(figure.part), users.of(figure.whole), scoring.average)
        values[figure.key] = None if mean is None else min(mean, figure.highest)
    return Metrics(**values, scored=int(users.of(EVENTS).sum()))


class Calibration(NamedTuple):
    """Mean confidence and accuracy in each tenth of confidence that occurs.

    It pools all users' scored answers, whatever the threshold.
    """

    confidence: Array
    accuracy: Array
    answers: Array

    @property
    def error(self) -> float | None:
        """The mean gap between confidence and accuracy, weighted by answers."""
        gaps = np.abs(self.accuracy - self.confidence)
        return float(gaps @ self.answers / self.answers.sum()) if len(gaps) else None


def calibration(cells: Cells) -> Calibration:
    """Group the answers by tenths of confidence."""
    tenth = ((cells.level - 1) * BINS // cells.steps).clip(0, BINS - 1)
    answers, hits, confidence = (
        np.bincount(tenth, cells.of(term), BINS) for term in (ANSWERS, HITS, CONFIDENCE)
    )
    filled = answers > 0
    answers = answers[filled]
    return Calibration(confidence[filled] / answers, hits[filled] / answers, answers)


class ThresholdCurve(NamedTuple):
    """The figures at each threshold from 0 to 1. NaN where the predictor never answers."""

    threshold: Array
    applicability: Array
    accuracy: Array
    probability: Array

    def at_applicability(self, figure: Array, applicability: float) -> float | None:
        """`figure` at the threshold that answers this often; None if there is none."""
        defined = ~np.isnan(figure)
        if not defined.any() or self.applicability[0] < applicability - 1e-9:
            return None
        reached = self.applicability[defined][::-1]
        return float(np.interp(applicability, reached, figure[defined][::-1]))


def threshold_curve(cells: Cells, average: Average) -> ThresholdCurve:
    """The figures at every threshold of the tally."""
    return threshold_curve_of(threshold_sums(cells, average))


def threshold_sums(cells: Cells, average: Average) -> Array:
    """Five sums for each threshold: events, answered events, answers, hits and probability.

    The sums of different users can be added. For a macro average, each user counts as one event
    in the first two columns, and as one answer in the rest.
    """
    levels = cells.steps + 2
    sums = np.zeros((levels, 5))
    own = [cells.of(term) for term in (ANSWERS, HITS, PROBABILITY)]
    events = cells.of(EVENTS).sum()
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

        user_events = np.diff(cells.of(EVENTS).cumsum()[tops], prepend=0)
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


def threshold_curve_of(sums: Array) -> ThresholdCurve:
    """The curve from `threshold_sums`, or from the total of several."""
    events, answered, answers, hits, probability = sums.T
    answers = np.where(answers > 0, answers, np.nan)
    return ThresholdCurve(
        np.arange(len(sums)) / (len(sums) - 1),
        (answered / np.maximum(events, 1)).clip(0, 1),
        (hits / answers).clip(0, 1),
        (probability / answers).clip(0, 1),
    )
