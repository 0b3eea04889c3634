"""Figures, such as the hit rate. Each is declared once, for every table, file and screen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.trace import Trace


@dataclass(frozen=True, eq=False)
class Term:
    """A number for each event, which a run adds up."""

    of: Callable[[Trace, int], Array]
    """The number for each event of a trace, given the k of the top k."""
    needs_answer: bool = False
    """Whether an event adds nothing when the predictor's confidence is under the threshold."""

    def at(self, trace: Trace, top_k: int, threshold: float) -> Array:
        """What each event adds at this k and threshold."""
        values = self.of(trace, top_k)
        return values * trace.answered(threshold) if self.needs_answer else values


def _one_each(trace: Trace, top_k: int) -> Array:
    return np.ones(len(trace))


EVENTS = Term(lambda trace, top_k: trace.counted.astype(float))
LENGTH = Term(_one_each)
"""Counts every event. EVENTS leaves out those whose action is not offered."""
ANSWERS = Term(_one_each, needs_answer=True)
HITS = Term(lambda trace, top_k: trace.credit(), needs_answer=True)
PROBABILITY = Term(lambda trace, top_k: trace.probability, needs_answer=True)
CONFIDENCE = Term(lambda trace, top_k: trace.confidence, needs_answer=True)


@dataclass(frozen=True, eq=False)
class Figure:
    """The sum of one term over the scored events, divided by the sum of another."""

    key: str
    """Its name in JSON, in CSV and in `Metrics`."""
    label: str
    """Its name in a sentence."""
    meaning: str
    """What it measures, for a table's legend. "{k}" stands for the k of the top k."""
    part: Term
    whole: Term = EVENTS
    heading: str = ""
    """Its name above a column, if that is not its label. It may hold "{k}" too."""
    suffix: str = ""
    """What follows its value where there is no heading, as in "42.0% saved"."""
    drop_order: int = 1
    """Where a table is short of room, the columns with the highest number go first."""
    form: Literal["percent", "fraction", "amount", "duration"] = "percent"
    """How it is written: as 42.0%, as 0.420, as 42.0 or as 4.20 h. The last two can be over 1."""
    is_higher_better: bool = True
    plural_key: str = ""
    """Its name in JSON for a list of values, if that is not its key."""
    is_shown: bool = True
    """False for one that a leaderboard leaves out, unless its protocol puts it first."""
    needs_ends: bool = False
    """Whether it is undefined where sessions have no end, so that a leaderboard leaves it out."""

    def suited_to(self, value: float | None) -> Self:
        """The same, written in the unit that suits this value, if it has a choice of units."""
        return self

    def terms(self, trace: Trace, top_k: int, threshold: float) -> tuple[Array, Array]:
        """What each event adds to its part and to its whole."""
        return self.part.at(trace, top_k, threshold), self.whole.at(trace, top_k, threshold)

    def merit(self, value: float | None) -> float:
        """A number that is higher for a better value, or a better difference. None is lowest."""
        if value is None:
            return -np.inf
        return value if self.is_higher_better else -value

    @property
    def highest(self) -> float:
        """The most that it can be."""
        return np.inf if self.form in ("amount", "duration") else 1.0

    @property
    def scale(self) -> float:
        """What its values are multiplied by when they are written."""
        return 100 if self.form == "percent" else 1

    @property
    def places(self) -> int:
        """How many decimals are written."""
        return 3 if self.form == "fraction" else 1

    @property
    def unit(self) -> str:
        """What follows a difference of its values in a sentence."""
        return " points" if self.form == "percent" else ""

    def lead(self, difference: float | None) -> str:
        """A difference of two values, with a plus sign if the first is better."""
        if difference is None:
            return "–"
        return f"{self.merit(difference) * self.scale:+.{self.places}f}"

    def text(self, value: float | None, *, rounded: bool = False) -> str:
        """A value as people read it, or `rounded` to one decimal fewer.

        >>> Figure("hit_rate", "hit rate", "right per event", HITS).text(0.4204)
        '42.0%'
        """
        if value is None:
            return "–"
        sign = "%" if self.form == "percent" else ""
        return f"{value * self.scale:,.{self.places - rounded}f}{sign}"
