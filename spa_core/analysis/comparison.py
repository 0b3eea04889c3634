"""Is the lead real? A paired test of two predictors' hit rates on the same events."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from spa_core.errors import InputError
from spa_core.evaluation.line_up import Result
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.setup import distinct_labels
from spa_core.evaluation.student import SIGNIFICANCE, p_value
from spa_core.evaluation.uncertainty import Estimate, Unit, Units, blocks_of, estimate, units_of
from spa_core.text import counted

_FEW_USERS = 10


@dataclass(frozen=True)
class Comparison:
    """Differences are a's hit rate minus b's. What cannot be told from so few events is None."""

    a: str
    b: str
    a_hit_rate: float | None
    b_hit_rate: float | None
    difference: float | None
    low: float | None
    high: float | None
    """With `low`, the difference's 95% interval."""
    p_value: float | None
    unit: Unit
    units: int
    a_wins: int
    b_wins: int
    """In how many of the units each did better."""
    p_value_for_these_users: float | None
    """With only a few users: by blocks, which says nothing about other people."""

    @property
    def different(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE

    @property
    def verdict(self) -> str:
        """In plain words."""
        if self.difference is None or self.low is None or self.high is None:
            return f"There are too few events to tell {self.a} from {self.b}."
        ahead, behind, low, high = self.a, self.b, self.low, self.high
        if self.difference < 0:
            ahead, behind, low, high = behind, ahead, -high, -low
        units = counted(self.units, self.unit)
        if not self.a_wins and not self.b_wins:
            return f"{ahead} and {behind} are indistinguishable: they tie in all {units}."
        # A decimal more where one would round an end of the interval to nothing.
        places = 2 if min(abs(low), abs(self.difference)) < 0.001 else 1
        gap = f"{100 * abs(self.difference):.{places}f} points"
        interval = f"(95% interval {100 * low:+.{places}f} to {100 * high:+.{places}f}, {units})"
        if self.different:
            return f"{ahead} beats {behind} by {gap} {interval}: the lead is real."
        if (own := self.p_value_for_these_users) is not None and own < SIGNIFICANCE:
            return (
                f"{ahead} beats {behind} by {gap} for these users, but for people in general "
                f"the two are indistinguishable {interval}."
            )
        return (
            f"{ahead} and {behind} are indistinguishable: a lead of {gap} could be chance "
            f"{interval}."
        )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"different": self.different, "verdict": self.verdict}


def compare(a: Scored, b: Scored, labels: Sequence[str] | None = None) -> Comparison:
    """Two runs over the same events. Users, or blocks of a single one's, are the units."""
    same = a.scoring.average == b.scoring.average and (a.start, a.stop) == (b.start, b.stop)
    if not same or not np.array_equal(a.scored_spans, b.scored_spans):
        raise InputError("Only runs over the same events, averaged alike, can be compared.")
    if labels is None and isinstance(a, Result) and isinstance(b, Result) and a.label != b.label:
        labels = a.label, b.label
    first, second = labels or distinct_labels([(x.predictor, x.scoring.threshold) for x in (a, b)])
    gaps = _paired(units_of(a), units_of(b))
    found, rates = estimate(gaps), (a.metrics.hit_rate, b.metrics.hit_rate)
    few = gaps.kind == "user" and 1 < len(gaps.events) < _FEW_USERS
    return Comparison(
        first,
        second,
        *rates,
        difference=None if rates[0] is None or rates[1] is None else rates[0] - rates[1],
        low=max(found.value - found.margin, -1) if found else None,
        high=min(found.value + found.margin, 1) if found else None,
        p_value=_p_value(found),
        unit=gaps.kind,
        units=len(gaps.events),
        a_wins=int((gaps.hits > 1e-6).sum()),
        b_wins=int((gaps.hits < -1e-6).sum()),
        p_value_for_these_users=_p_value(_within_users(a, b, gaps)) if few else None,
    )


def against_leader(line_up: Sequence[Scored]) -> list[Comparison]:
    """The best hit rate against each of the others, the runner-up first."""
    labels = distinct_labels([(each.predictor, each.scoring.threshold) for each in line_up])
    order = sorted(range(len(line_up)), key=lambda at: -(line_up[at].metrics.hit_rate or 0))
    return [
        compare(line_up[order[0]], line_up[other], (labels[order[0]], labels[other]))
        for other in order[1:]
    ]


def lead_verdict(comparisons: Sequence[Comparison]) -> str:
    """Whether the lead is real, from `against_leader`; empty for a line-up of one."""
    if not comparisons:
        return ""
    closest, *others = comparisons
    level = [each.b for each in others if not each.different and each.p_value is not None]
    if not level:
        return closest.verdict
    names = " or ".join(filter(None, [", ".join(level[:-1]), level[-1]]))
    opening = "But it cannot" if closest.different else f"Nor can {closest.a}"
    return f"{closest.verdict} {opening} be told from {names}."


def _paired(a: Units, b: Units) -> Units:
    if not np.array_equal(a.events, b.events):
        raise InputError("These runs were summed differently. Evaluate them together.")
    return a._replace(hits=a.hits - b.hits)


def _within_users(a: Scored, b: Scored, by_user: Units) -> Estimate | None:
    users = sorted(set(a.blocks.user.tolist()))
    each = [estimate(_paired(blocks_of(a, user), blocks_of(b, user))) for user in users]
    if not all(each):
        return None
    values, errors, degrees = np.array(each).T
    shares = by_user.events if by_user.average == "micro" else np.ones(len(users))
    shares = shares / shares.sum()
    variances = (shares * errors) ** 2
    satterthwaite = variances.sum() ** 2 / (variances**2 / degrees).sum()
    return Estimate(float(shares @ values), math.sqrt(variances.sum()), round(satterthwaite))


def _p_value(found: Estimate | None) -> float | None:
    return p_value(found.value / found.error, found.degrees) if found else None
