"""Is the lead real? Paired tests of predictors' headline figures on the same events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Result
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.setup import distinct_labels
from spa_core.evaluation.statistics import (
    SIGNIFICANCE,
    Estimate,
    Unit,
    Units,
    blocks_of,
    critical_t,
    estimate,
    p_value,
    units_of,
)
from spa_core.predictors.figures import EVENTS, Figure
from spa_core.predictors.questions.next_action import HIT_RATE
from spa_core.text import capitalised, counted, either, percent, share_text

_FEW_USERS = 10
_BASE, _WHOLE_SESSIONS = "has a base", "gets whole sessions"
_REMEDIES = {
    _BASE: "Under the protocol new-users, all start from the same users.",
    _WHOLE_SESSIONS: "With --order sessions, all get whole sessions.",
}
_SAME_ACCURACY = 0.01  # accuracies that differ by no more count as equal


@dataclass(frozen=True)
class Comparison:
    """A paired test of predictor a against predictor b. `compare` makes one, and has an example.

    Differences are a's headline figure minus b's. A figure is None if there are too few events.
    """

    a: str
    b: str
    a_headline: float | None
    b_headline: float | None
    """The values of `headline`."""
    difference: float | None
    low: float | None
    high: float | None
    """With `low`, the difference's 95% interval."""
    p_value: float | None
    """In a table of comparisons, it and the interval allow for the whole table."""
    unit: Unit
    units: int
    a_wins: int
    b_wins: int
    """In how many of the units each did better."""
    p_value_for_these_users: float | None
    """With under ten users: a test by blocks of their events, which holds only for them."""
    headline: Figure
    doubt: str = ""
    """Why the log was probably misread, if it was. No difference is then called real."""
    incomparable: str = ""
    """Why the headline figures cannot rank these two, if they cannot."""
    target_accuracy: float | None = None
    inequality: str = ""
    """If they are incomparable because of something that only one has or gets: what that is."""
    gap: Estimate | None = None
    """What `low`, `high` and `p_value` were worked out from."""

    @property
    def different(self) -> bool:
        """Whether the difference is significant, at the 5% level, in a log that is not in doubt."""
        is_fair = not (self.doubt or self.incomparable)
        return is_fair and self.p_value is not None and self.p_value < SIGNIFICANCE

    @property
    def obstacle(self) -> str:
        """Why there is no lead to show, in a few words; empty if there is one."""
        if self.inequality:
            return f"not comparable: only one {self.inequality}"
        if self.incomparable and self.target_accuracy:
            who = self.a if self.a_headline is None else self.b
            is_both = self.a_headline is None and self.b_headline is None
            return "neither reaches the target" if is_both else f"{who} misses the target"
        if self.incomparable:
            return "not comparable: the thresholds differ"
        return "too few events" if self.low is None else ""

    @property
    def gap_text(self) -> str:
        """How far the two are apart, such as "2.3 points"."""
        figure = self.headline.suited_to(self.a_headline)
        return f"{figure.scale * abs(self.difference or 0):.{self._places}f}{figure.unit}"

    @property
    def _places(self) -> int:
        """A decimal more than usual, where the lead or its least would round to nothing."""
        figure = self.headline.suited_to(self.a_headline)
        least = min(abs(each or 0) for each in (self.difference, self.low, self.high))
        return figure.places + int(figure.scale * least < 10**-figure.places)

    @property
    def verdict(self) -> str:
        """The outcome as a sentence."""
        if self.doubt or self.incomparable:
            return self.doubt or self.incomparable
        if self.difference is None or self.low is None or self.high is None:
            return f"There are too few events to tell {self.a} from {self.b}."
        figure, ahead, behind = self.headline.suited_to(self.a_headline), self.a, self.b
        low, high = sorted(map(figure.merit, (self.low, self.high)))
        if figure.merit(self.difference) < 0:
            ahead, behind, low, high = behind, ahead, -high, -low
        units = counted(self.units, self.unit)
        if self.target_accuracy:
            ahead = f"In events answered at {share_text(self.target_accuracy)} accuracy, {ahead}"
        if not self.a_wins and not self.b_wins:
            return f"{ahead} and {behind} are indistinguishable: they tie in all {units}."
        low, high, places, gap = (
            figure.scale * low,
            figure.scale * high,
            self._places,
            self.gap_text,
        )
        interval = f"(95% interval {low:+.{places}f} to {high:+.{places}f}, {units})"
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
        """Plain values, for JSON and CSV."""
        left_out = "headline", "doubt", "incomparable", "target_accuracy", "inequality", "gap"
        figures = {
            name.replace("headline", self.headline.key): value
            for name, value in vars(self).items()
            if name not in left_out
        }
        return figures | {"different": self.different, "verdict": self.verdict}


def _adjusted(test: Comparison, p: float | None, own: float | None, level: float) -> Comparison:
    """With these p-values, and the interval that excludes 0 if its first p was under `level`."""
    if test.gap is None:
        return test
    low, high = _interval(test.gap, test.headline, level)
    return replace(test, low=low, high=high, p_value=p, p_value_for_these_users=own)


def _interval(gap: Estimate, figure: Figure, level: float = SIGNIFICANCE) -> tuple[float, float]:
    margin = critical_t(gap.degrees, level) * gap.error
    return max(gap.value - margin, -figure.highest), min(gap.value + margin, figure.highest)


def compare(a: Scored, b: Scored, labels: Sequence[str] | None = None) -> Comparison:
    """Test two runs over the same events, which were chosen before their results were known.

    The units of the test are users, or blocks of events if there is only one user.

    >>> from spa_core import evaluate, read_log
    >>> fxl, frequent = evaluate(read_log("editor"), ["fxl", "frequent"]).results
    >>> compare(fxl, frequent).different
    True
    """
    same = a.scoring.average == b.scoring.average and (a.start, a.stop) == (b.start, b.stop)
    if not same or not np.array_equal(a.scored_spans, b.scored_spans):
        raise InputError("Only runs over the same events, averaged alike, can be compared.")
    if (a.scoring.question, a.scoring.offer) != (b.scoring.question, b.scoring.offer):
        raise InputError("These runs were asked different questions. Evaluate them together.")
    if a.scoring.target_accuracy != b.scoring.target_accuracy:
        raise InputError("These runs have different target accuracies. Evaluate them together.")
    if labels is None and isinstance(a, Result) and isinstance(b, Result) and a.label != b.label:
        labels = a.label, b.label
    first, second = labels or distinct_labels([(x.predictor, x.scoring.threshold) for x in (a, b)])
    figure, rates = a.scoring.headline, (a.headline, b.headline)
    gaps = _paired(units_of(a, figure), units_of(b, figure))
    has_both = None not in rates
    found = estimate(gaps) if has_both else None
    low, high = _interval(found, figure) if found else (None, None)
    leads = gaps.parts * figure.merit(1) if has_both else np.zeros(0)
    few = has_both and gaps.kind == "user" and 1 < len(gaps.wholes) < _FEW_USERS
    missed = _missed_target(a, b, first, second)
    inequality, unequal = _inequality(a, b, first, second)
    return Comparison(
        first,
        second,
        *rates,
        difference=None if rates[0] is None or rates[1] is None else rates[0] - rates[1],
        low=low,
        high=high,
        p_value=_p_value(found),
        unit=gaps.kind,
        units=len(gaps.wholes),
        a_wins=int((leads > 1e-6).sum()),
        b_wins=int((leads < -1e-6).sum()),
        p_value_for_these_users=_p_value(_within_users(a, b, gaps)) if few else None,
        headline=figure,
        doubt=a.doubt,
        incomparable=missed or unequal or _trade_off(a, b, first, second),
        target_accuracy=a.scoring.target_accuracy,
        inequality="" if missed else inequality,
        gap=found,
    )


def _inequality(a: Scored, b: Scored, first: str, second: str) -> tuple[str, str]:
    """What only one of the two has or gets, and a sentence on it; empty if there is nothing."""
    by_predictor = {
        _BASE: (a.predictor.base is not None, b.predictor.base is not None),
        # A whole session holds events that come after those of the next one.
        _WHOLE_SESSIONS: (a.whole_sessions, b.whole_sessions),
    }
    for what, (has_a, has_b) in by_predictor.items():
        if has_a != has_b:
            one, other = (first, second) if has_a else (second, first)
            sentence = f"{one} {what} and {other} does not, so these figures cannot rank them."
            return what, f"{sentence} {_REMEDIES[what]}"
    return "", ""


def _missed_target(a: Scored, b: Scored, first: str, second: str) -> str:
    """A sentence on which of the two cannot reach the target accuracy; empty if both can."""
    if not (a.misses_target or b.misses_target):
        return ""
    target = f"{share_text(a.scoring.target_accuracy or 0)} accuracy"
    if a.misses_target and b.misses_target:
        return f"Neither {first} nor {second} can reach {target}."
    able, unable = (second, first) if a.misses_target else (first, second)
    return f"{able} reaches {target}, and {unable} cannot."


def _trade_off(a: Scored, b: Scored, first: str, second: str) -> str:
    """A sentence on both, if one has fewer hits but a higher threshold and accuracy; else empty.

    An abstention counts as a miss, so the hit rate then says nothing on which is better.
    """
    low, high = sorted((a, b), key=lambda each: each.scoring.threshold)
    if a.scoring.headline is not HIT_RATE or a.scoring.threshold == b.scoring.threshold:
        return ""
    gained = (high.metrics.accuracy or 0) - (low.metrics.accuracy or 0)
    if gained <= _SAME_ACCURACY or (high.headline or 0) >= (low.headline or 0):
        return ""
    one, other = (
        f"{name} answers {percent(each.metrics.applicability)} of the events, and is then right "
        f"{percent(each.metrics.accuracy)}"
        for name, each in ((first, a), (second, b))
    )
    return (
        f"{one}. {other}. Their thresholds differ, so hit rates cannot rank them. "
        "A target accuracy can."
    )


def against_leader(line_up: Sequence[Scored]) -> list[Comparison]:
    """The best one against each of the others, the runner-up first.

    The chance that any lead in the table is wrongly called real is held to 5%.

    >>> from spa_core import evaluate, read_log
    >>> results = evaluate(read_log("editor"), ["frequent", "fxl"]).results
    >>> lead_verdict(against_leader(results))  # doctest: +ELLIPSIS
    'FxL beats Frequent by ... points (95% interval ...): the lead is real.'
    """
    labels = distinct_labels([(each.predictor, each.scoring.threshold) for each in line_up])
    order = sorted(range(len(line_up)), key=lambda at: line_up[at].standing, reverse=True)
    return against_first([line_up[at] for at in order], [labels[at] for at in order])


def against_first(line_up: Sequence[Scored], labels: Sequence[str]) -> list[Comparison]:
    """The first against each of the others. Pairs with the leader agree with `against_leader`."""
    if len(line_up) < 2:
        return []
    places, pairs = range(len(line_up)), math.comb(len(line_up), 2)
    leader = max(places, key=lambda at: line_up[at].standing)

    def tests_of(a: int) -> dict[int, Comparison]:
        # With many users the sums are large, so only one rival's are held at a time.
        others = ((b, line_up[b].without_sums()) for b in places if b != a)
        return {b: compare(line_up[a], rival, (labels[a], labels[b])) for b, rival in others}

    leading = tests_of(leader)
    general, level = step_down({b: test.p_value for b, test in leading.items()})
    own, _ = step_down({b: test.p_value_for_these_users for b, test in leading.items()})
    if leader == 0:
        return [_adjusted(test, general[b], own[b], level) for b, test in leading.items()]

    def as_any_pair(test: Comparison) -> Comparison:
        alone = test.p_value, test.p_value_for_these_users
        p, for_these_users = (None if p is None else min(p * pairs, 1) for p in alone)
        return _adjusted(test, p, for_these_users, SIGNIFICANCE / pairs)

    return [
        _adjusted(test, general[0], own[0], level) if b == leader else as_any_pair(test)
        for b, test in tests_of(0).items()
    ]


def step_down(alone: dict[int, float | None]) -> tuple[dict[int, float | None], float]:
    """The leader's p-values against its rivals, adjusted for the table and for picking the leader.

    Also the level under which an unadjusted one is significant. Any predictor could have led, so
    the clearest lead counts as one of all the pairs. Each rival that is beaten leaves the
    contest, and the next lead counts as one of the pairs that remain. A leader that beats every
    rival needs no adjustment (Hung and Fithian 2019, "Rank verification for exponential families").
    """
    known = sorted((p, rival) for rival, p in alone.items() if p is not None)
    adjusted, highest, level = dict(alone), 0.0, SIGNIFICANCE
    for beaten, (p, rival) in enumerate(known):
        pairs = math.comb(len(known) + 1 - beaten, 2)
        adjusted[rival] = highest = min(max(highest, p * pairs), known[-1][0])
        if highest >= SIGNIFICANCE:
            level = min(level, SIGNIFICANCE / pairs)
    return adjusted, level


def lead_verdict(comparisons: Sequence[Comparison]) -> str:
    """Whether the lead is real, in words; empty without rivals. `against_leader` has an example."""
    if not comparisons:
        return ""
    closest, *others = comparisons
    target = closest.target_accuracy
    if target and others and not closest.doubt and all(c.b_headline is None for c in comparisons):
        who = "No predictor" if closest.a_headline is None else f"Only {closest.a}"
        return f"{who} reaches {share_text(target)} accuracy."
    if closest.doubt or closest.incomparable:
        return closest.verdict
    sentences = [closest.verdict]
    tested = [each for each in others if each.p_value is not None]
    if level := [each.b for each in tested if not (each.different or each.incomparable)]:
        opening = "But it cannot" if closest.different else f"Nor can {closest.a}"
        sentences.append(f"{opening} be told from {either(level)}.")
    for what, remedy in _REMEDIES.items():
        if apart := [each.b for each in tested if each.inequality == what]:
            reason = f"as only one of each pair {what}"
            sentences.append(f"It cannot be ranked against {either(apart)}, {reason}. {remedy}")
    if wary := [each.b for each in tested if each.incomparable and not each.inequality]:
        sentences.append(
            f"Hit rates cannot rank it against {either(wary)}, whose higher threshold gives up "
            "answers for accuracy. A target accuracy can."
        )
    return " ".join(sentences)


def brief_verdicts(comparisons: Sequence[Comparison]) -> list[str]:
    """Ever shorter ways to say a `lead_verdict`. None of them claims more than it does.

    >>> from spa_core import evaluate, read_log
    >>> results = evaluate(read_log("editor"), ["frequent", "fxl"]).results
    >>> brief_verdicts(against_leader(results))[-1]  # doctest: +ELLIPSIS
    'FxL leads by ... points: the lead is real.'
    """
    closest, *others = comparisons
    if closest.doubt:
        return ["No lead is called real, as the log was probably misread."]
    if closest.obstacle or closest.difference is None:
        pair = f"{closest.a} and {closest.b}: {closest.obstacle}."
        return [closest.verdict, pair, f"{capitalised(closest.obstacle)}."]
    if not closest.a_wins and not closest.b_wins:
        return [f"{closest.a} and {closest.b} tie."]
    own = closest.p_value_for_these_users
    unbeaten = [each for each in others if each.p_value is not None and not each.different]
    if not closest.different:
        is_own = own is not None and own < SIGNIFICANCE
        outcome = ": real for these users only" if is_own else ": it could be chance"
    elif unbeaten:
        outcome = f", but may not beat {unbeaten[0].b if len(unbeaten) == 1 else 'them all'}"
    else:
        outcome = ": the lead is real"
    gap = closest.gap_text
    lead = f"{closest.a} leads {closest.b} by {gap}{outcome}."
    wordings = [lead, f"{closest.a} leads by {gap}{outcome}."]
    if closest.target_accuracy:
        at = f"In answers at {share_text(closest.target_accuracy)}, "
        wordings[:1] = [at + each for each in wordings]
    return wordings


def _paired(a: Units, b: Units) -> Units:
    if not np.array_equal(a.wholes, b.wholes):
        raise InputError("These runs were summed differently. Evaluate them together.")
    return a._replace(
        parts=a.parts - b.parts, credits=a.credits - b.credits, slack=a.slack - b.slack
    )


def _within_users(a: Scored, b: Scored, by_user: Units) -> Estimate | None:
    users, figure = a.user_blocks.user[a.user_blocks.of(EVENTS) > 0].tolist(), a.scoring.headline
    each = [estimate(_paired(blocks_of(a, u, figure), blocks_of(b, u, figure))) for u in users]
    if not all(each):
        return None
    values, errors, degrees = np.array(each).T
    shares = by_user.wholes if by_user.average == "micro" else np.ones(len(users))
    shares = shares / shares.sum()
    variances = (shares * errors) ** 2
    satterthwaite = variances.sum() ** 2 / (variances**2 / degrees).sum()
    error = math.sqrt(variances.sum() + by_user.slack**2)  # which all the users share
    return Estimate(float(shares @ values), error, round(satterthwaite))


def _p_value(found: Estimate | None) -> float | None:
    return p_value(found.value / found.error, found.degrees) if found else None
