"""Choosing parameters and thresholds on earlier events, and checking them on later ones.

The scored events are split into an *earlier part* and a *later part*, as `holdout` says. A
*trial* is one run of a predictor, with one set of parameters, over the earlier part.
"""

from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from spa_core.analysis.compare import Comparison, compare
from spa_core.analysis.leaderboard import limit_remark
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Failure, Predictors, Result, run_line_up, successes
from spa_core.evaluation.holdout import (
    HOLDOUT,
    at_target,
    earlier_lengths,
    held_out,
    later_from,
    middles,
    parts,
    parts_text,
)
from spa_core.evaluation.scored import Scored, retallied
from spa_core.evaluation.scoring import Scoring, stream_for
from spa_core.evaluation.setup import Entry, Setup
from spa_core.evaluation.statistics import SIGNIFICANCE
from spa_core.evaluation.stream import Stream
from spa_core.evaluation.target import THRESHOLD_STEPS
from spa_core.logs.log import Log
from spa_core.predictors.parameters import Parameter, Value
from spa_core.predictors.predictor import Predictor
from spa_core.progress import Progress, share_of, silent
from spa_core.text import percent, share_text

SEARCH_EVENTS = 300_000
"""Roughly the most events that one trial of a search runs over."""
_FEWEST_EVENTS = 10
NEGLIGIBLE = 1e-4
"""A gain too small to change a parameter for."""
_COARSE = 6
_ROUNDS = 3

_Batches: TypeAlias = Generator[list[Predictor], list[float], None]
"""Yields predictors to try and is sent their figures, so that searches can share the cores."""


def split(scored: Scored, holdout: float = HOLDOUT) -> tuple[Scored, Scored]:
    """The earlier and the later part of a run that has its trace."""
    cuts = middles(scored.user_bounds, scored.scoring, holdout)
    return parts(retallied(scored, cuts, THRESHOLD_STEPS), holdout)


def earlier_stream(
    stream: Stream, scoring: Scoring, holdout: float, most: int
) -> tuple[Stream, Scoring]:
    """What a search runs on: a stream that lacks the later part, and how to score it.

    Of more than `most` events it keeps evenly spread users, whole if they fit.
    """
    if most < _FEWEST_EVENTS:
        raise InputError(f"search-events must be at least {_FEWEST_EVENTS}, not {most}.")
    lengths = earlier_lengths(stream.user_bounds, scoring, holdout)
    if lengths.sum() < _FEWEST_EVENTS:
        raise InputError("There are too few events to choose on some and check on the rest.")
    if lengths.sum() > most:
        users = np.flatnonzero(lengths)
        count = min(max(int(len(users) * most / lengths.sum()), 8), len(users))
        kept = users[((np.arange(count) + 0.5) * len(users) / count).astype(np.intp)]
        sampled = np.zeros_like(lengths)
        sampled[kept] = np.ceil(lengths[kept] * min(most / lengths[kept].sum(), 1))
        lengths = sampled
    if held_out(stream.user_bounds, scoring) == "events":
        scoring = replace(scoring, warmup=scoring.warmup / later_from(scoring, holdout))
    return stream.openings(lengths), scoring


def spread(parameter: Parameter, count: int) -> list[Value]:
    """At most `count` values across the range. Whole numbers lie closer at the low end."""
    values = parameter.values()
    if len(values) <= count:
        return values
    places = np.linspace(0, 1, count) ** (2 if parameter.is_whole else 1)
    places = places * (len(values) - count) + np.arange(count)
    return [values[place] for place in places.round().astype(int).tolist()]


class ParameterSearch:
    """A search for the best parameters of one predictor: one at a time, coarse to fine."""

    def __init__(self, start: Predictor, parameters: Sequence[Parameter]) -> None:
        self.best = start
        self.parameters = parameters
        self.rates: dict[str, float] = {}
        """The `merit` of each predictor tried so far, by its spec."""

    @property
    def expected_trials(self) -> int:
        """A rough number of trials, for reporting progress."""
        return 1 + 2 * _COARSE * len(self.parameters)

    def steps(self) -> _Batches:
        """Run the search, keeping `best` up to date. A change has the others searched again."""
        pending = list(self.parameters)
        for round_ in range(_ROUNDS):
            for parameter in self.parameters:
                if parameter in pending:
                    before = self.best
                    yield from self._along(parameter, coarse=round_ == 0)
                    pending = pending if self.best is before else list(self.parameters)
                    pending.remove(parameter)

    def _along(self, parameter: Parameter, *, coarse: bool) -> _Batches:
        """Search one parameter, halving the gaps on both sides of its best value so far."""
        name = parameter.name
        values = sorted({*parameter.values(), self.best.params[name]})
        here = values.index(self.best.params[name])
        places = {here, max(here - 1, 0), min(here + 1, len(values) - 1)}
        if coarse:
            places = {here, *map(values.index, spread(parameter, _COARSE))}
        tried: set[int] = set()
        while fresh := sorted(places - tried, key=lambda place: (abs(place - here), place)):
            yield from self._try(name, (values[place] for place in fresh))
            tried |= places
            here = values.index(self.best.params[name])
            below = max((place for place in tried if place < here), default=-1)
            above = min((place for place in tried if place > here), default=len(values))
            places = {(below + here + 1) // 2, (here + above) // 2}

    def _try(self, name: str, values: Iterable[Value]) -> _Batches:
        candidates = [self.best.with_params(**{name: value}) for value in values]
        if new := [each for each in candidates if each.spec not in self.rates]:
            rates = yield new
            self.rates.update(zip((each.spec for each in new), rates, strict=True))
        for each in candidates:
            if self.rates[each.spec] > self.rates[self.best.spec] + NEGLIGIBLE:
                self.best = each


@dataclass(frozen=True)
class ThresholdChoice:
    """The threshold for a target accuracy, and how it did.

    If no threshold gives the target, every field but `target` and `best_accuracy` is None.
    """

    target: float
    best_accuracy: float | None
    """The highest target that could have been met."""
    threshold: float | None = None
    earlier_accuracy: float | None = None
    earlier_applicability: float | None = None
    accuracy: float | None = None
    applicability: float | None = None
    """This and `accuracy` are measured on the later part, which did not affect the choice."""

    @property
    def verdict(self) -> str:
        """The outcome as a sentence."""
        if self.threshold is None:
            limit = f" The most it can promise is {percent(self.best_accuracy)}."
            refusal = f"No threshold gives {share_text(self.target)} accuracy."
            return refusal + limit if self.best_accuracy else refusal
        return (
            f"With threshold {self.threshold:.2f} it answers {percent(self.applicability)} of the "
            f"later events, and {percent(self.accuracy)} of its answers are right."
        )

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON and CSV."""
        return asdict(self)


def threshold_for(scored: Scored, target: float, holdout: float = HOLDOUT) -> ThresholdChoice:
    """The threshold that `at_target` chooses for a `target` accuracy, and how it did later.

    `scored` needs its trace.

    >>> from spa_core import evaluate, read_log
    >>> (result,) = evaluate(read_log("editor"), ["fxl"], keep_traces=True).results
    >>> 0 < threshold_for(result, 0.7).threshold < 1
    True
    """
    aiming = replace(scored, scoring=replace(scored.scoring, target_accuracy=target))
    earlier, later = split(aiming, holdout)
    later = at_target(earlier, later)
    assert later.target is not None
    threshold, best, *_ = later.target
    if threshold is None:
        return ThresholdChoice(target, best)
    chosen_on, checked = replace(earlier, scoring=later.scoring).metrics, later.metrics
    figures = chosen_on.accuracy, chosen_on.applicability, checked.accuracy, checked.applicability
    return ThresholdChoice(target, best, threshold, *figures)


@dataclass(frozen=True, eq=False)
class Tuned:
    """What `tune` chose for one predictor."""

    entry: Entry
    """With the chosen parameters, and the chosen threshold if there is one."""
    start: Predictor
    trials: int
    earlier_headline: float | None
    later: Scored
    """The later part, scored with the chosen parameters but not the chosen threshold."""
    gain: Comparison
    """The chosen parameters compared with `start`, on the later part."""
    choice: ThresholdChoice | None
    rejected: Comparison | None
    """The later gain of values that won on the earlier part, if it was too unclear to keep them."""

    @property
    def misses_target(self) -> bool:
        """Whether there is a target accuracy that no threshold gives."""
        return self.choice is not None and self.choice.threshold is None

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON and CSV."""
        target, key = self.choice.as_dict() if self.choice else {}, self.gain.headline.key
        return {
            "predictor": self.start.name,
            "spec": self.entry.spec,
            "params": self.entry.predictor.params,
            "start_params": self.start.params,
            "trials": self.trials,
            f"earlier_{key}": self.earlier_headline,
            key: self.gain.a_headline,
            f"start_{key}": self.gain.b_headline,
            "gain": self.gain.difference,
            "gain_low": self.gain.low,
            "gain_high": self.gain.high,
            "rejected_gain": self.rejected.difference if self.rejected else None,
            **target,
        }


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` chose for a whole line-up."""

    ranked: list[Tuned]
    """Best first, on the earlier part: by the headline figure, or with a target by answers."""
    failures: list[Failure]
    scoring: Scoring
    holdout: float
    searched_events: int
    """How many events each trial ran over."""
    sampled: bool
    """Whether those were only some of the earlier part."""
    stream: Stream
    limit_remarks: list[str]
    """A sentence for each model that reached its memory limit."""

    @property
    def setup(self) -> Setup:
        """The tuned line-up, for `save_setup`. If any reaches a target, it has only those."""
        reaching = [each for each in self.ranked if not each.misses_target]
        return Setup(tuple(each.entry for each in reaching or self.ranked), self.scoring)

    @property
    def parts(self) -> str:
        """What was chosen on and what was checked on, as a sentence."""
        sample = f" (searching {self.searched_events:,} events)" if self.sampled else ""
        earlier, later = parts_text(self.stream.user_bounds, self.scoring, self.holdout)
        return f"Chosen on {earlier}{sample}, and checked on {later}."

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "scoring": asdict(self.scoring),
            "holdout": self.holdout,
            "held_out": held_out(self.stream.user_bounds, self.scoring),
            "searched_events": self.searched_events,
            "best": self.ranked[0].entry.spec,
            "results": [each.as_dict() for each in self.ranked],
            "failures": [each.as_dict() for each in self.failures],
        }


def tune(
    log: Log,
    predictors: Predictors = None,
    scoring: Scoring | None = None,
    *,
    target_accuracy: float | None = None,
    parameters: Collection[str] | None = None,
    holdout: float = HOLDOUT,
    search_events: int = SEARCH_EVENTS,
    pretrain: Log | None = None,
    progress: Progress = silent,
) -> Tuning:
    """Choose on the earlier part of the log, and check on the later one, a share of `holdout`.

    Each search starts from the predictor as given, and varies all its `parameters` or the named
    ones. A `target_accuracy` then sets each one's threshold, in place of any that was given.

    >>> from spa_core import read_log
    >>> tune(read_log("editor"), ["frequent", "markov"]).ranked[0].start.name
    'markov'
    """
    setup = Setup.of(predictors, scoring)
    if target_accuracy is not None:
        setup = replace(setup, scoring=replace(setup.scoring, target_accuracy=target_accuracy))
    # The search goes by the headline figure. Thresholds are chosen afterwards, on the same part.
    target_accuracy = setup.scoring.target_accuracy
    setup = replace(setup, scoring=replace(setup.scoring, target_accuracy=None))
    searches = _searches(setup, parameters)
    setup.check_new(log)
    stream = stream_for(log, setup.scoring, pretrain)
    earlier, earlier_scoring = earlier_stream(stream, setup.scoring, holdout, search_events)
    searching = sum(each.expected_trials for each in searches) * len(earlier)
    checking = 2 * len(searches) * len(stream)
    total = searching + checking

    report = share_of(lambda _, share: progress("Searching", share), 0, searching, total)
    failures = _search(earlier, replace(setup, scoring=earlier_scoring), searches, report)
    pairs = [
        (search, replace(entry, predictor=search.best), entry)
        for place, (search, entry) in enumerate(zip(searches, setup.entries, strict=True))
        if place not in failures
    ]
    to_check = {entry.spec: entry for _, *entries in pairs for entry in entries}
    runs: dict[str, _SplitRun] = {}

    def check(result: Result) -> None:
        first, second = (replace(each, trace=None, best=None) for each in split(result, holdout))
        choice = threshold_for(result, target_accuracy, holdout) if target_accuracy else None
        runs[list(to_check)[result.position]] = _SplitRun(first, second, choice)

    report = share_of(lambda _, share: progress("Checking", share), searching, checking, total)
    final = Setup(tuple(to_check.values()), setup.scoring)
    outcomes = run_line_up(stream, final, watch=check, progress=report)
    failed = [*failures.values(), *(each for each in outcomes if isinstance(each, Failure))]
    tuned = [
        _tuned(runs[best.spec], runs[start.spec], start, len(search.rates))
        for search, best, start in pairs
        if best.spec in runs and start.spec in runs
    ]
    if not tuned:
        raise failed[0].error
    tuned.sort(key=_ranking_key, reverse=True)
    sampled = earlier_lengths(stream.user_bounds, setup.scoring, holdout).sum() > len(earlier)
    limits = [limit_remark(each) for each in successes(outcomes) if each.reached_limit]
    searched = len(earlier), bool(sampled)
    return Tuning(tuned, failed, setup.scoring, holdout, *searched, stream, limits)


class _SplitRun(NamedTuple):
    earlier: Scored
    later: Scored
    choice: ThresholdChoice | None


def _tuned(found: _SplitRun, given: _SplitRun, start: Entry, trials: int) -> Tuned:
    """Keep what was found only if it clearly wins on both parts: a best trial is partly luck."""
    # The earlier test is one-sided, since the search only ever looks for gains.
    won = _is_ahead(compare(found.earlier, given.earlier), 2 * SIGNIFICANCE)
    check = compare(found.later, given.later)
    holds = won and _is_ahead(check, SIGNIFICANCE)
    earlier, later, choice = found if holds else given
    entry = Entry(later.predictor, choice.threshold if choice else start.threshold)
    gain, rejected = compare(later, given.later), check if won and not holds else None
    rate = earlier.headline
    return Tuned(entry, start.predictor, trials, rate, later, gain, choice, rejected)


def _is_ahead(test: Comparison, level: float) -> bool:
    chances = [p for p in (test.p_value, test.p_value_for_these_users) if p is not None]
    return test.headline.merit(test.difference) > 0 and min(chances, default=1) < level


def _ranking_key(tuned: Tuned) -> tuple[float, float]:
    answers = tuned.choice.earlier_applicability if tuned.choice else None
    return answers or 0, tuned.gain.headline.merit(tuned.earlier_headline)


def _searches(setup: Setup, names: Collection[str] | None) -> list[ParameterSearch]:
    predictors = [entry.predictor for entry in setup.entries]
    known = {name for each in predictors for name in each.params}
    if unknown := set(names or ()) - known:
        offer = ", ".join(sorted(known)) or "none"
        raise InputError(f"No predictor has a parameter {min(unknown)!r}. They have: {offer}.")
    return [
        ParameterSearch(
            each, [p for p in each.parameters if (p.searched if names is None else p.name in names)]
        )
        for each in predictors
    ]


def _search(
    stream: Stream, setup: Setup, searches: Sequence[ParameterSearch], progress: Progress
) -> dict[int, Failure]:
    """Take all searches to their end, side by side. Returns the failures by place."""
    steps = [each.steps() for each in searches]
    wanted = {place: trials for place, each in enumerate(steps) if (trials := next(each, None))}
    failures, done = {}, 0.0
    while wanted:
        entries = [
            replace(setup.entries[place], predictor=predictor)
            for place, trials in wanted.items()
            for predictor in trials
        ]
        # How long a search takes is not known, so this covers its share of what is likely left.
        left = (max(searches[at].expected_trials - len(searches[at].rates), 2) for at in wanted)
        size = (1 - done) * len(entries) / max(sum(left), len(entries) + 1)
        batch, report = replace(setup, entries=tuple(entries)), share_of(progress, done, size, 1)
        outcomes = iter(run_line_up(stream, batch, progress=report))
        done += size
        for place, trials in list(wanted.items()):
            own = [next(outcomes) for _ in trials]
            del wanted[place]
            if failed := [each for each in own if isinstance(each, Failure)]:
                failures[place] = failed[0]
                continue
            rates = [each.merit for each in successes(own)]
            with suppress(StopIteration):
                wanted[place] = steps[place].send(rates)
    return failures
