"""A parameter sweep: one predictor's headline figure across the range of one parameter."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spa_core.analysis.chart import Axis, Chart, Series
from spa_core.analysis.compare import Comparison, compare
from spa_core.analysis.leaderboard import limit_remark
from spa_core.analysis.tuning import NEGLIGIBLE, SEARCH_EVENTS, earlier_stream, split, spread
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import Result, all_results, run_line_up
from spa_core.evaluation.holdout import HOLDOUT, at_target
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Entry, Setup
from spa_core.evaluation.stream import Stream
from spa_core.predictors.parameters import Parameter, Value
from spa_core.predictors.predictor import Predictor
from spa_core.progress import Progress, share_of, silent
from spa_core.text import share_text

_MOST_VALUES = 21


@dataclass(frozen=True)
class ParameterSweep:
    """The headline figure for each value of a parameter, and whether the best holds up later."""

    predictor: Predictor
    parameter: Parameter
    values: list[Value]
    headlines: list[float]
    """On the earlier part."""
    best: Value
    """By those figures; the present value if none is better."""
    later: Comparison
    """The best value (a) against the present one (b), on the later part."""
    limit_remarks: list[str]
    """A sentence for each of those two whose model reached its memory limit."""

    @property
    def present(self) -> Value:
        """The value that the predictor was given with."""
        return self.predictor.params[self.parameter.name]

    @property
    def verdict(self) -> str:
        """The outcome as a sentence."""
        if (target := self.later.target_accuracy) and not any(self.headlines):
            return f"No value reaches {share_text(target)} accuracy on the earlier events."
        if self.best == self.present:
            return f"{self.later.b} is already the best value on the earlier events."
        later = self.later
        return f"{later.a} is best on the earlier events. On the later ones: {later.verdict}"

    def chart(self, position: int = 0) -> Chart:
        """The figure against value, in the colour of this place in the line-up."""
        name, label, figure = self.parameter.name, self.predictor.label, self.later.headline
        marker = self.best, self.headlines[self.values.index(self.best)]
        line = np.array(self.values, float), np.array(self.headlines)
        return Chart(
            "sweep",
            f"{self.predictor.title}: {figure.label} against {name}",
            Axis(name, name, "count" if self.parameter.is_whole else "number"),
            Axis.of(figure),
            (Series(label, position, *line, marker),),
            note="On the earlier events. The dot marks the best value.",
        )

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "predictor": self.predictor.name,
            "parameter": self.parameter.name,
            "values": self.values,
            f"earlier_{self.later.headline.plural_key or self.later.headline.key}": self.headlines,
            "present": self.present,
            "best": self.best,
            "later": self.later.as_dict(),
        }


def sweep_parameter(
    stream: Stream,
    entry: Entry | Predictor | str,
    scoring: Scoring,
    name: str,
    progress: Progress = silent,
    *,
    user: int | None = None,
    holdout: float = HOLDOUT,
    search_events: int = SEARCH_EVENTS,
) -> ParameterSweep:
    """Try a parameter's values on the earlier events, and check the best on the later ones.

    With `user`, only that one's events count.

    >>> from spa_core import Scoring, Stream, read_log
    >>> sweep = sweep_parameter(Stream.of(read_log("editor")), "fxl", Scoring(), "k")
    >>> sweep.best in sweep.values
    True
    """
    entry = Entry.of(entry)
    predictor = stream.suited(entry.predictor)
    declared = {each.name: each for each in predictor.parameters}
    if name not in declared:
        offer = ", ".join(declared) or "none"
        raise InputError(f"{predictor.name} has no parameter {name!r}. It has: {offer}.")
    if user is not None:
        is_user = np.arange(len(stream.user_bounds) - 1) == user
        stream = stream.openings(np.where(is_user, len(stream), 0))
    present = predictor.params[name]
    values = sorted({*spread(declared[name], _MOST_VALUES), present})
    entries = {v: replace(entry, predictor=predictor.with_params(**{name: v})) for v in values}

    earlier, earlier_scoring = earlier_stream(stream, scoring, holdout, search_events)
    trying, checking = len(values) * len(earlier), 2 * len(stream)
    report = share_of(progress, 0, trying, trying + checking)
    trials = Setup(tuple(entries.values()), earlier_scoring)
    tried = all_results(run_line_up(earlier, trials, progress=report))
    rates = [each.headline or 0.0 for each in tried]
    merits = {value: each.merit for value, each in zip(values, tried, strict=True)}
    leading = [value for value in values if merits[value] >= max(merits.values()) - NEGLIGIBLE]
    best = min(leading, key=lambda value: abs(value - present))

    to_check = tuple(entries[value] for value in dict.fromkeys([best, present]))
    later: list[Scored] = []

    def keep_later(result: Result) -> None:
        later.append(replace(at_target(*split(result, holdout)), trace=None, best=None))

    report = share_of(progress, trying, checking, trying + checking)
    outcomes = run_line_up(stream, Setup(to_check, scoring), watch=keep_later, progress=report)
    limits = [limit_remark(each) for each in all_results(outcomes) if each.reached_limit]
    comparison = compare(later[0], later[-1], [f"{name}={best:g}", f"{name}={present:g}"])
    return ParameterSweep(predictor, declared[name], values, rates, best, comparison, limits)
