"""The threshold that gives a wanted accuracy."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from spa_core.errors import InputError
from spa_core.evaluation.scored import Scored
from spa_core.text import percent
from spa_core.tuning.split import HOLDOUT, split

_SURENESS = 1.645  # standard errors, for 95% on one side


@dataclass(frozen=True)
class ThresholdChoice:
    """If no threshold gives the target, all but `target` and `best_accuracy` is None."""

    target: float
    best_accuracy: float | None
    """The highest target that could have been met."""
    threshold: float | None = None
    earlier_accuracy: float | None = None
    earlier_applicability: float | None = None
    accuracy: float | None = None
    applicability: float | None = None
    """With `accuracy`: on the later part, which had no say in the choice."""

    @property
    def verdict(self) -> str:
        """In plain words."""
        if self.threshold is None:
            limit = f" The most it can promise is {percent(self.best_accuracy)}."
            return f"No threshold gives {100 * self.target:g}% accuracy." + (
                limit if self.best_accuracy else ""
            )
        return (
            f"With threshold {self.threshold:.2f} it answers {percent(self.applicability)} of the "
            f"later events, and {percent(self.accuracy)} of its answers are right."
        )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def check_target(target: float) -> None:
    if not 0 < target <= 1:
        raise InputError(
            f"target-accuracy must be over 0 and at most 1, as in 0.8, not {target:g}."
        )


def threshold_for(scored: Scored, target: float, holdout: float = HOLDOUT) -> ThresholdChoice:
    """The lowest threshold, in hundredths, that gives `target` accuracy on the earlier part.

    It must do so by more than luck (Wilson's lower bound), or it would fall short on later events
    half of the time. `scored` needs its trace.
    """
    check_target(target)
    earlier, later = split(scored, holdout)
    sweep = earlier.sweep
    accuracy = np.nan_to_num(sweep.accuracy)
    slack = _SURENESS**2 / np.maximum(sweep.applicability * earlier.metrics.scored, 1)
    doubt = np.sqrt(slack * accuracy * (1 - accuracy) + slack**2 / 4)
    assured = (accuracy + slack / 2 - doubt) / (1 + slack)
    best = float(assured.max()) if sweep.applicability[0] else None
    if not len(enough := np.flatnonzero(assured >= target)):
        return ThresholdChoice(target, best)
    threshold = float(sweep.threshold[enough[0]])
    checked = replace(later, scoring=replace(later.scoring, threshold=threshold)).metrics
    chosen_on = float(accuracy[enough[0]]), float(sweep.applicability[enough[0]])
    return ThresholdChoice(
        target, best, threshold, *chosen_on, checked.accuracy, checked.applicability
    )
