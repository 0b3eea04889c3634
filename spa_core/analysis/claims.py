"""What Hartmann and Schreiber claim of each experiment, and whether a run of it bears that out.

A gap between two figures counts only if it is significant and at least half a point. One against
the paper must stay significant after allowing for all the gaps that were looked at. One in its
favour needs no such allowance, since a claim holds only if all of them are.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from spa_core.evaluation.evaluate import Result
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.statistics import (
    SIGNIFICANCE,
    Estimate,
    Units,
    estimate,
    p_value,
    units_of,
)
from spa_core.predictors.questions.next_action import ACCURACY, HIT_RATE
from spa_core.predictors.registry import PUBLISHED
from spa_core.text import percent, share_text

THRESHOLDS = tuple(tenth / 10 for tenth in range(9))
"""Those that the claim about thresholds is judged at. The paper makes it only up to 0.8 or 0.9."""
_SMALLEST_GAP = 0.005
_NEAR_TIE = 0.01  # a tie is a near one if the 95% interval rules out trailing by this much
_FEWEST_ANSWERED = 0.1  # the paper leaves out thresholds at which answers are few
_LEVEL, _GROWING = 1.5, 2  # times the memory, for ten times the events
_TOO_FEW = "There are too few events"

Verdict: TypeAlias = Literal["holds", "differs", "unclear"]
_HEADINGS = {
    "holds": "It holds here.",
    "differs": "It differs here.",
    "unclear": "This data cannot tell.",
}


@dataclass(frozen=True)
class Judgment:
    """Whether one of the paper's claims holds on the data at hand."""

    claim: str
    verdict: Verdict
    reason: str
    """The figures that decide it. A ± gives a 95% interval."""

    @property
    def heading(self) -> str:
        """The verdict as a sentence, such as "It holds here."."""
        return _HEADINGS[self.verdict]


class Observation(NamedTuple):
    """What the claims need of one predictor's run. It is far smaller than the run."""

    label: str
    hit_rate: Units
    accuracy: Units
    applicability: float
    accuracy_at: float | None
    memory: int
    """In bytes. It is 0 for a part of a run."""
    doubt: str
    """Why the log was probably misread, if it was."""

    @classmethod
    def of(cls, scored: Scored) -> "Observation":
        """That of a run, or of a part of one."""
        return cls(
            scored.predictor.label,
            units_of(scored, HIT_RATE),
            units_of(scored, ACCURACY),
            scored.metrics.applicability or 0.0,
            scored.accuracy_at,
            scored.memory if isinstance(scored, Result) else 0,
            scored.doubt,
        )


Observed: TypeAlias = Mapping[str, Mapping[float, Observation]]
"""By the predictor's name, and then by the rising values of what the experiment varies."""
_Finding: TypeAlias = tuple[Verdict, str]


@dataclass(frozen=True)
class Claim:
    """Something that the paper says, and the function that judges it."""

    statement: str
    judge: Callable[[Observed], _Finding]
    figure: str = HIT_RATE.key
    """The key of the figure that it is judged on."""
    needs: tuple[str, ...] = PUBLISHED
    """The predictors that it is about."""

    def judged(self, observed: Observed) -> Judgment:
        """Whether it holds for these runs."""
        if not observed.keys() >= set(self.needs):
            reason = (
                "It needs the paper's predictors (-p published), with their own parameters and "
                "no threshold, ranked by hit rate."
            )
            return Judgment(self.statement, "unclear", reason)
        own = {name: observed[name] for name in self.needs}
        if doubt := max(each.doubt for runs in own.values() for each in runs.values()):
            return Judgment(self.statement, "unclear", doubt)
        return Judgment(self.statement, *self.judge(own))


def _difference(a: Units, b: Units) -> Estimate | None:
    """a's figure minus b's. It is paired if they are over the same events or the same users."""
    if np.array_equal(a.wholes, b.wholes):
        return estimate(a._replace(parts=a.parts - b.parts))
    if a.average == b.average == "macro" and len(a.wholes) == len(b.wholes):
        gaps = a.parts / a.wholes - b.parts / b.wholes
        return estimate(a._replace(parts=gaps, wholes=np.ones(len(gaps))))
    first, second = estimate(a), estimate(b)
    if first is None or second is None:
        return None
    error, degrees = math.hypot(first.error, second.error), min(first.degrees, second.degrees)
    return Estimate(first.value - second.value, error, degrees)


def _sign(gap: Estimate | None, tests: int) -> int:
    """1 for a real gap in the paper's favour, -1 for a real one against it, and otherwise 0."""
    if gap is None or abs(gap.value) < _SMALLEST_GAP:
        return 0
    p = p_value(gap.value / gap.error, gap.degrees)
    if gap.value > 0:
        return int(p < SIGNIFICANCE)
    return -int(p < SIGNIFICANCE / tests)


def _points(gap: Estimate) -> str:
    return f"{100 * abs(gap.value):.1f} ± {100 * min(gap.margin, 1):.1f} points"


def _why_undecided(gap: Estimate) -> str:
    if max(abs(gap.value), gap.margin) < _SMALLEST_GAP:
        return "which is a near tie"
    among = " among so many comparisons" if abs(gap.value) > gap.margin else ""
    return f"which could be chance{among}"


class _Lead(NamedTuple):
    """How far a predictor is ahead of one that the paper puts behind it, in hit rate."""

    ahead: Observation
    behind: Observation
    gap: Estimate
    where: str

    @property
    def is_disputed(self) -> bool:
        """Whether the paper's own figure, the accuracy at an applicability, says the opposite."""
        ahead, behind = self.ahead.accuracy_at, self.behind.accuracy_at
        return ahead is not None and behind is not None and (ahead - behind) * self.gap.value < 0

    def sign(self, tests: int) -> int:
        return 0 if self.is_disputed else _sign(self.gap, tests)

    def __str__(self) -> str:
        if abs(self.gap.value) < 0.0005:  # which would be written as 0.0
            return f"{self.ahead.label} and {self.behind.label} are level in hit rate{self.where}"
        first, second = self.ahead.label, self.behind.label
        if self.gap.value < 0:
            first, second = second, first
        return f"{first} leads {second} by {_points(self.gap)} of hit rate{self.where}"


def _ranking(
    tiers: Sequence[Sequence[str]], varied: str, where: Callable[[float], str], observed: Observed
) -> _Finding:
    """Whether each tier of predictors leads the later ones, at every place that was observed.

    It still holds if under half of the places are near ties. `varied` names them, as in "lengths",
    and `where` gives the words for one.
    """
    pairs = [pair for upper, lower in combinations(tiers, 2) for pair in product(upper, lower)]
    places = list(observed[tiers[0][0]])
    tests = len(pairs) * len(places)
    held: list[_Lead] = []
    failed: list[_Lead] = []
    tied: list[_Lead] = []
    too_few: list[float] = []
    for x in places:
        runs = [(observed[ahead][x], observed[behind][x]) for ahead, behind in pairs]
        gaps = [(a, b, _difference(a.hit_rate, b.hit_rate)) for a, b in runs]
        leads = [_Lead(a, b, gap, where(x)) for a, b, gap in gaps if gap]
        if len(leads) < len(pairs):
            too_few.append(x)
            continue
        weakest = min(leads, key=lambda lead: (lead.sign(tests), lead.gap.value))
        if weakest.sign(tests):
            (held if weakest.sign(tests) > 0 else failed).append(weakest)
        else:
            undecided = (lead for lead in leads if not lead.sign(tests))
            tied.append(min(undecided, key=_worst_case))

    def count(verb: str, leads: list[_Lead]) -> str:
        is_told = leads and len(places) > 1
        return f" The order {verb} at {len(leads)} of {len(places)} {varied}." if is_told else ""

    if failed:
        return "differs", f"{failed[-1]}.{count('fails', failed)}"
    are_near = all(_worst_case(lead) > -_NEAR_TIE for lead in tied)
    if are_near and not too_few and len(held) > len(tied):
        closest = min(held, key=lambda lead: lead.gap.value)
        ties = " and".join(lead.where for lead in tied)
        opening = f"It is a near tie{ties}. Elsewhere, at" if tied else "At"
        return "holds", f"{opening} the closest, {closest}."
    if len(too_few) == len(places):
        return "unclear", f"{_TOO_FEW}."
    if too_few and are_near:
        return "unclear", f"Too little is scored{where(too_few[-1])}.{count('holds', held)}"
    last = tied[-1]
    is_real = last.is_disputed and _sign(last.gap, tests)
    why = "but trails in accuracy" if is_real else _why_undecided(last.gap)
    return "unclear", f"{last}, {why}.{count('holds', held)}"


def _worst_case(lead: _Lead) -> float:
    return lead.gap.value - lead.gap.margin


def _whole_log_ranking(observed: Observed) -> _Finding:
    without_threshold = {name: {0.0: runs[0.0]} for name, runs in observed.items()}
    return _ranking(_PAPERS_ORDER, "", lambda _: "", without_threshold)


class _Change(NamedTuple):
    """How far one predictor's figure moves in the paper's direction, between two places."""

    label: str
    places: tuple[float, float]
    values: tuple[float, float]
    gap: Estimate


def _trend(
    lines: Mapping[str, Mapping[float, Units]], rises: bool, figure: str, at: Callable[[float], str]
) -> _Finding:
    """Whether each line, by its label, ends higher than it began, or without `rises` lower.

    A line that turns back differs if it undoes more than half of its way so far.
    """

    def change(label: str, earlier: float, later: float) -> _Change | None:
        before, after = lines[label][earlier], lines[label][later]
        gap = _difference(after, before) if rises else _difference(before, after)
        first, last = estimate(before), estimate(after)
        if gap is None or first is None or last is None:
            return None
        return _Change(label, (earlier, later), (first.value, last.value), gap)

    def told(each: _Change) -> str:
        first, last = (
            f"{percent(y)} {at(x)}" for x, y in zip(each.places, each.values, strict=True)
        )
        return f"{each.label}'s {figure} goes from {first} to {last}"

    def undoes_most(turn: _Change) -> bool:
        left = changes.get((turn.label, min(lines[turn.label]), turn.places[1]))
        return left is None or left.gap.value < -turn.gap.value

    steps = [(label, *pair) for label, line in lines.items() for pair in combinations(line, 2)]
    changes = {step: found for step in steps if (found := change(*step))}
    turns = [each for each in changes.values() if _sign(each.gap, len(steps)) < 0]
    turns.sort(key=lambda each: each.gap.value)
    if worst := next(filter(undoes_most, turns), None):
        return "differs", f"{told(worst)}."
    whole = [changes.get((label, min(line), max(line))) for label, line in lines.items()]
    known = [each for each in whole if each]
    if len(known) < len(whole):
        return "unclear", f"{_TOO_FEW}."
    least = min(known, key=lambda each: (_sign(each.gap, len(steps)), each.gap.value))
    if _sign(least.gap, len(steps)) == 0:
        return "unclear", f"{told(least)}: {_points(least.gap)}, {_why_undecided(least.gap)}."
    reason = f"{told(least)}, and the others {'gain' if rises else 'lose'} more."
    if turns:
        turn = turns[0]
        reason += f" {turn.label} turns back by {_points(turn.gap)} {at(turn.places[1])}."
    return "holds", reason


def _threshold_pays(observed: Observed) -> _Finding:
    lines = {}
    for runs in observed.values():
        first = runs[0.0]
        kept = {x: each for x, each in runs.items() if each.applicability >= _FEWEST_ANSWERED}
        if estimate(first.hit_rate) is None:
            return "unclear", f"{_TOO_FEW}."
        if all(each.applicability == first.applicability for each in kept.values()):
            return "unclear", (
                f"At each threshold up to {THRESHOLDS[-1]:g}, {first.label} answers as often as "
                f"with none, or else on under {share_text(_FEWEST_ANSWERED)} of the events."
            )
        lines[first.label] = {x: each.accuracy for x, each in kept.items()}
    return _trend(lines, True, ACCURACY.label, lambda x: f"at threshold {x:g}")


def _noise_costs(observed: Observed) -> _Finding:
    lines = {
        runs[0.0].label: {x: each.hit_rate for x, each in runs.items()}
        for runs in observed.values()
    }
    verdict, reason = _trend(lines, False, HIT_RATE.label, _at_noise)
    if verdict == "differs":
        reason += " Noise also repeats actions, which can be learned."
    return verdict, reason


def _at_noise(noise: float) -> str:
    return f"at {share_text(noise)} noise"


def _memory_is_bounded(observed: Observed) -> _Finding:
    """Growth never disproves a bound. So only an ActiveLeZi that stops growing differs."""
    last = max(observed["fxl"])
    first = max((size for size in observed["fxl"] if 10 * size <= last), default=None)
    if first is None:
        return "unclear", f"{_TOO_FEW}: it takes 10,000 to see how memory grows."
    growth, told = {}, []
    for name, runs in observed.items():
        before, after, label = runs[first].memory, runs[last].memory, runs[last].label
        growth[name] = (after / before) ** (1 / math.log10(last / first))
        told.append(f"{label} goes from {before / 1e6:.3g} to {after / 1e6:.3g} MB")
    figures = f"Between {first:,.0f} and {last:,.0f} events, {' and '.join(told)}."
    if growth["active-lezi"] < _LEVEL:
        return "differs", f"ActiveLeZi levels off. {figures}"
    if growth["fxl"] >= _LEVEL:
        return "unclear", f"FxL has not reached its bound. {figures}"
    if growth["active-lezi"] < _GROWING:
        return "unclear", f"ActiveLeZi hardly grows. {figures}"
    return "holds", figures


_OTHERS = "ipam", "onisi", "jacobs-blockeel"
_PAPERS_ORDER = ("fxl", "adaptive-fxl"), ("active-lezi",), _OTHERS
_THREE_LEAD = ("fxl", "adaptive-fxl", "active-lezi"), _OTHERS

CLAIMS = {
    "applicability": (
        Claim(
            "A higher threshold gives fewer answers, but more accurate ones.",
            _threshold_pays,
            ACCURACY.key,
        ),
        Claim("The two FxLs are the best, and ActiveLeZi is third.", _whole_log_ranking),
    ),
    "size": (
        Claim(
            "With any amount of history, the two FxLs lead, then ActiveLeZi.",
            partial(_ranking, _PAPERS_ORDER, "sizes", lambda x: f" at {x:,.0f} events"),
        ),
    ),
    "repeats": (
        Claim(
            "The two FxLs and ActiveLeZi lead, however long the repeats are.",
            partial(_ranking, _THREE_LEAD, "lengths", lambda x: f" at length {x:g}"),
        ),
    ),
    "noise": (
        Claim("Every predictor gets worse as noise rises.", _noise_costs),
        Claim(
            "The two FxLs and ActiveLeZi lead at every level of noise.",
            partial(_ranking, _THREE_LEAD, "levels", lambda x: f" {_at_noise(x)}"),
        ),
    ),
    "cost": (
        Claim(
            "FxL's memory has a bound, while ActiveLeZi's grows with the log.",
            _memory_is_bounded,
            "megabytes",
            needs=("fxl", "active-lezi"),
        ),
    ),
}
"""By the name of the experiment."""
