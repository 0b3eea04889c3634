"""What a paper reports beyond the leaderboard: F1 and others, each fold and prefix length."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from spa_core.analysis.classification import Classified
from spa_core.analysis.curves import round_sizes
from spa_core.analysis.places import folds_of, prefix_lengths
from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Result
from spa_core.evaluation.metrics import averaged
from spa_core.evaluation.options import Average
from spa_core.evaluation.scored import is_scored
from spa_core.logs.log import Log, owners

Values: TypeAlias = dict[str, float | None]
"""Figures by key."""
_SINGLE_LENGTHS = 20  # longer prefixes are put together in ranges


class Group(NamedTuple):
    """The figures on some of the scored events: a fold's, or those after prefixes of one length."""

    name: str
    scored: int
    values: Values


@dataclass(frozen=True)
class Detail:
    """One predictor's further figures. `Details` makes them, and has an example."""

    measures: Values
    """Macro and weighted F1, MCC and the Brier score; empty unless the next action was asked."""
    folds: list[Group]
    """Empty unless there are several."""
    prefix_lengths: list[Group]

    def fold_mean(self, key: str) -> float | None:
        """The mean of the folds' values of a figure, with each fold weighing the same."""
        return fmean(values) if (values := self._by_fold(key)) else None

    def fold_deviation(self, key: str) -> float | None:
        """Their sample standard deviation."""
        return stdev(values) if len(values := self._by_fold(key)) > 1 else None

    def _by_fold(self, key: str) -> list[float]:
        return [value for fold in self.folds if (value := fold.values[key]) is not None]

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        keys = self.folds[0].values if self.folds else ()
        return self.measures | {
            "folds": _listed("fold", self.folds),
            "fold_means": {key: self.fold_mean(key) for key in keys},
            "fold_deviations": {key: self.fold_deviation(key) for key in keys},
            "prefix_lengths": _listed("prefix_length", self.prefix_lengths),
        }

    def as_row(self, key: str) -> Values:
        """Plain values, for CSV: the measures, and one figure by fold and by prefix length."""
        row = self.measures | {f"{key}_fold_{each.name}": each.values[key] for each in self.folds}
        if self.folds:
            row[f"{key}_fold_mean"] = self.fold_mean(key)
            row[f"{key}_fold_deviation"] = self.fold_deviation(key)
        return row | {f"{key}_prefix_{e.name}": e.values[key] for e in self.prefix_lengths}


def _listed(name: str, groups: Sequence[Group]) -> list[dict[str, Any]]:
    return [{name: each.name, "scored": each.scored, **each.values} for each in groups]


class Details:
    """Gathers each predictor's `Detail` on a log. Give it to `evaluate` as `watch`.

    >>> from spa_core import evaluate, read_log
    >>> log = read_log("form")
    >>> details = Details(log)
    >>> evaluation = evaluate(log, ["markov"], protocol="cases", watch=details)
    >>> markov = details.by_label["Markov"]
    >>> sorted(markov.measures), len(markov.folds)
    (['brier', 'macro_f1', 'mcc', 'weighted_f1'], 5)
    """

    def __init__(self, log: Log) -> None:
        self._log = log
        self.by_label: dict[str, Detail] = {}

    def __call__(self, result: Result) -> None:
        if result.played is None:
            raise InputError("Details need a result while it is made: give them as watch=.")
        stream, origin = result.played
        scoring, counted = result.scoring, is_scored(result)
        classified = None
        if scoring.question_kind.needs_only_a_ranking:
            classified = Classified.of(result, stream, origin)
        user, folds = owners(stream.user_bounds), []
        if found := folds_of(self._log, stream, scoring):
            folds = _grouped(result, found.codes, found.values, user, scoring.average)
        if found and classified:
            for fold in folds:
                own = counted & (found.codes == found.values.index(fold.name))
                fold.values.update(classified.measures(own))
        ranges, names = _in_ranges(prefix_lengths(self._log, stream))
        by_length = _grouped(result, ranges, names, user, "micro")
        measures = classified.measures(counted) if classified else {}
        self.by_label[result.label] = Detail(measures, folds, by_length)


def _in_ranges(lengths: Array) -> tuple[Array, list[str]]:
    """The number of each length's range, and the ranges' names, such as "7" and "21-50"."""
    longest = int(lengths.max())
    lasts = list(range(min(longest, _SINGLE_LENGTHS) + 1))
    if longest > _SINGLE_LENGTHS:
        lasts += round_sizes(_SINGLE_LENGTHS + 1, longest)
    firsts = [0, *(last + 1 for last in lasts[:-1])]
    names = [f"{a}" if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True)]
    return np.searchsorted(lasts, lengths), names


def _grouped(
    result: Result, group: Array, names: Sequence[str], user: Array, average: Average
) -> list[Group]:
    """The question's figures for each group that has scored events, given each event's group."""
    scoring, chosen = result.scoring, np.flatnonzero(is_scored(result))
    chosen = chosen[np.argsort(group[chosen], kind="stable")]
    bounds, groups = group[chosen].searchsorted(np.arange(len(names) + 1)), []
    for name, own in zip(names, np.split(chosen, bounds[1:-1]), strict=True):
        if not len(own):
            continue
        trace, values = result.traced[own], Values()
        for figure in scoring.question_kind.figures:
            terms = figure.terms(trace, scoring.top_k, scoring.threshold)
            parts, wholes = (np.bincount(user[own], each) for each in terms)
            values[figure.key] = averaged(parts, wholes, average)
        groups.append(Group(name, len(own), values))
    return groups
