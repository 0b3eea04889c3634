"""Splitting a run's events, so that nothing is scored on those that it was chosen on.

Parameters and thresholds are chosen on the *earlier part*, and figures come from the *later part*.
"""

from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.metrics import ThresholdCurve, threshold_curve
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.statistics import estimate, units_of
from spa_core.evaluation.tally import Spans
from spa_core.evaluation.target import TargetThreshold, lowest_threshold
from spa_core.predictors.questions.next_action import ACCURACY

HOLDOUT = 0.3
"""The share of the scored events, or of the users, that is kept for the later part."""
_MOST_SHORTFALL = 0.05  # more accuracy than this is never put down to chance

_Scored = TypeVar("_Scored", bound=Scored)


def later_from(scoring: Scoring, holdout: float) -> float:
    """The share of each user's events that comes before the later part."""
    if not 0.01 <= holdout <= 0.99:
        raise InputError(f"holdout must be from 0.01 to 0.99, not {holdout!r}.")
    return scoring.warmup + (1 - scoring.warmup) * (1 - holdout)


def held_out(user_bounds: Array, scoring: Scoring) -> Literal["events", "users", "sessions"]:
    """What the later part is made of: what a predictor that is shipped so will meet next."""
    kind, is_one_user = scoring.protocol_kind.held_out, len(user_bounds) <= 2
    return "events" if kind == "users" and is_one_user else kind


def earlier_lengths(user_bounds: Array, scoring: Scoring, holdout: float) -> Array:
    """How many of each user's events come before the later part.

    That part is the end of each user's events, the log's last users, or its last sessions.
    """
    share, sizes = later_from(scoring, holdout), np.diff(user_bounds)
    lengths: Array
    match held_out(user_bounds, scoring):
        case "events":
            lengths = (sizes * share).astype(np.int64)
        case "users":
            earlier = np.clip(round(len(sizes) * (1 - holdout)), 1, len(sizes) - 1)
            lengths = np.where(np.arange(len(sizes)) < earlier, sizes, 0)
        case "sessions":
            cut = int(user_bounds[0] + sizes.sum() * share)
            lengths = np.diff(np.minimum(user_bounds, cut))
    return lengths


def middles(user_bounds: Array, scoring: Scoring, holdout: float = HOLDOUT) -> Array:
    """Where each user's later part begins. That is the user's end if they have none."""
    positions: Array = user_bounds[:-1] + earlier_lengths(user_bounds, scoring, holdout)
    return positions


def parts_text(user_bounds: Array, scoring: Scoring, holdout: float = HOLDOUT) -> tuple[str, str]:
    """Such as "the earlier 70% of the log's users" and "the later 30%"."""
    whole = {
        "events": "each user's scored events",
        "users": "the log's users",
        "sessions": "the log's sessions, counted in events",
    }[held_out(user_bounds, scoring)]
    return f"the earlier {100 * (1 - holdout):g}% of {whole}", f"the later {100 * holdout:g}%"


def parts(scored: _Scored, holdout: float = HOLDOUT) -> tuple[_Scored, _Scored]:
    """The earlier and the later part of a run, whose tally is cut at the `middles`.

    With a trace, the last middle that lies among a user's events need not be on a cut.
    """
    bounds = scored.user_bounds
    middle = middles(bounds, scored.scoring, holdout)
    earlier, later = Spans.of(bounds[:-1], middle), Spans.of(middle, bounds[1:])
    stop = int(earlier.ends.max(initial=scored.start))
    return replace(scored, only=earlier, stop=stop), replace(scored, only=later)


def at_target(earlier: Scored, later: _Scored, curve: ThresholdCurve | None = None) -> _Scored:
    """The later part, at the threshold that gives its target accuracy on the earlier part.

    It misses the target, and stays at threshold 0, if there is no such threshold or if that falls
    clearly short on the later part. `curve` is the earlier part's, if that is at hand.
    """
    if (target := later.scoring.target_accuracy) is None:
        return later

    def at(threshold: float, found: TargetThreshold) -> _Scored:
        return replace(later, scoring=replace(later.scoring, threshold=threshold), target=found)

    curve = curve or threshold_curve(earlier.cells, earlier.scoring.average)
    stretches = earlier.tally.stretches
    lengths = np.diff(stretches.cuts.clip(earlier.start, earlier.stop))
    is_counted = stretches.counted(np.arange(len(lengths)), earlier.only, earlier.stop)
    events = earlier.metrics.scored if earlier.scoring.offer else int(lengths[is_counted].sum())
    found = lowest_threshold(curve, events, target)
    tried = at(found.best_threshold if found.threshold is None else found.threshold, found)
    if found.threshold is not None and not _falls_short(tried, target):
        return tried
    best, accuracy = found.best_accuracy, tried.metrics.accuracy
    if best is not None and accuracy is not None:
        best = min(best, accuracy)
    return at(0.0, TargetThreshold(None, best))


def _falls_short(scored: Scored, target: float) -> bool:
    """Whether its accuracy is under the target by more than chance."""
    if (accuracy := scored.metrics.accuracy) is None or accuracy >= target:
        return False
    found = estimate(units_of(scored, ACCURACY))
    return bool(target - accuracy > min(found.margin if found else 1, _MOST_SHORTFALL))
