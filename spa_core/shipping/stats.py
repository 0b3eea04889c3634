"""How a store's answers have fared, in all and by day, and whether they have got worse."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from spa_core.errors import InputError
from spa_core.predictors.figures import Figure
from spa_core.predictors.questions.next_action import ACCURACY, HIT_RATE
from spa_core.shipping.ledger import EARLIER, Ledger

WEEKS_BEFORE = 4
"""With how many earlier weeks the last is compared."""


@dataclass(frozen=True)
class Counts:
    """What came of some events. `Stats` has an example."""

    events: int = 0
    """How many were learned or observed."""
    asked: int = 0
    """How many of those had been asked about."""
    answered: int = 0
    """How many of those got an answer that was not empty."""
    right: float = 0.0
    """How many answers had the action first. Actions that tie share the credit."""
    in_top_k: float = 0.0
    """How many had it anywhere."""

    @property
    def hit_rate(self) -> float | None:
        """Right per event that was asked about."""
        return self.right / self.asked if self.asked else None

    @property
    def top_k_hit_rate(self) -> float | None:
        """The same for the top k."""
        return self.in_top_k / self.asked if self.asked else None

    @property
    def accuracy(self) -> float | None:
        """Right per answer."""
        return self.right / self.answered if self.answered else None

    @property
    def applicability(self) -> float | None:
        """Answers per event that was asked about."""
        return self.answered / self.asked if self.asked else None

    def as_dict(self) -> dict[str, Any]:
        """The counts and the rates, for JSON."""
        rates = "hit_rate", "top_k_hit_rate", "accuracy", "applicability"
        return vars(self) | {name: getattr(self, name) for name in rates}


class Decline(NamedTuple):
    """A figure that is lower in the last week than in the weeks before, and not by chance."""

    figure: str
    """Its key, which is `hit_rate` or `accuracy`."""
    last_week: float
    before: float


@dataclass(frozen=True, kw_only=True)
class Stats(Counts):
    """What `Store.stats` returns: the counts in all, and those of each day.

    >>> from spa_core import Store
    >>> with Store(None, "frequent") as store:
    ...     for action in ["open", "open", "save"]:
    ...         _ = store.predict("ann")
    ...         store.learn("ann", action, time=86400)
    ...     stats = store.stats()
    >>> stats.asked, stats.answered, stats.right, stats.by_day["1970-01-02"].accuracy
    (3, 2, 1.0, 0.5)
    """

    by_day: Mapping[str, Counts]
    """For each day with events, oldest first, by its date in UTC, such as "2024-03-31"."""

    def decline(self) -> Decline | None:
        """The hit rate, or else the accuracy, if it is really lower in the last seven days.

        Those end with the last day on which it was asked.
        """
        days = {date.fromisoformat(day): each for day, each in self.by_day.items() if each.asked}
        latest = max(days, default=date.min)
        weeks_ago = {day: (latest - day).days // 7 for day in days}
        last = [days[day] for day, weeks in weeks_ago.items() if weeks == 0]
        before = [days[day] for day, weeks in weeks_ago.items() if 0 < weeks <= WEEKS_BEFORE]
        return _decline(HIT_RATE, last, before) or _decline(ACCURACY, last, before)

    def as_dict(self) -> dict[str, Any]:
        """The counts and rates, the same `by_day`, and any `decline`."""
        decline = self.decline()
        return super().as_dict() | {
            "by_day": {day: counts.as_dict() for day, counts in self.by_day.items()},
            "decline": decline and decline._asdict(),
        }


class DailySums:
    """Adds up users' counts for each day from `since` on."""

    def __init__(self, since: date | str | None = None) -> None:
        self._first = EARLIER if since is None else _as_date(since).toordinal()
        self._sums: defaultdict[int, list[Any]] = defaultdict(lambda: [0, 0, 0, 0.0, 0.0])

    def add(self, ledger: Ledger) -> None:
        """Add one user's counts."""
        for day, counts in ledger.days.items():
            if day >= self._first:
                self._sums[day] = [a + b for a, b in zip(self._sums[day], counts, strict=True)]

    def stats(self) -> Stats:
        """The sums so far."""
        days = sorted(self._sums.keys() - {EARLIER})
        by_day = {date.fromordinal(day).isoformat(): Counts(*self._sums[day]) for day in days}
        return Stats(*map(sum, zip(*self._sums.values(), strict=True)), by_day=by_day)


def total_of(ledger: Ledger) -> Counts:
    """One user's counts over all days."""
    sums: list[Any] = [sum(column) for column in zip(*ledger.days.values(), strict=True)]
    return Counts(*sums)


def _as_date(day: date | str) -> date:
    try:
        return day if isinstance(day, date) else date.fromisoformat(day)
    except ValueError:
        raise InputError(f"since must be a day such as 2024-03-31, not {day!r:.60}.") from None


def _decline(figure: Figure, last: Sequence[Counts], before: Sequence[Counts]) -> Decline | None:
    """Welch's test. Whole days are the units, since the events of one day are not independent."""
    from spa_core.evaluation.statistics import Units, critical_t, estimate

    found = []
    for days in last, before:
        wholes = np.array([each.answered if figure is ACCURACY else each.asked for each in days])
        parts, wholes = np.array([each.right for each in days])[wholes > 0], wholes[wholes > 0]
        events = int(wholes.sum())
        units = Units("block", parts, wholes, events, "micro", np.zeros(len(parts)), 0.0)
        if (rate := estimate(units)) is None:
            return None
        # A few days may agree more closely than even independent events would.
        least = math.sqrt(max(rate.value * (1 - rate.value), 0) / events)
        found.append(rate._replace(error=max(rate.error, least)))
    now, then = found
    error = math.hypot(now.error, then.error)
    degrees = error**4 / sum(each.error**4 / each.degrees for each in found)
    is_real = then.value - now.value > critical_t(max(int(degrees), 1)) * error
    return Decline(figure.key, now.value, then.value) if is_real else None
