"""When will the session's next event come, and its last?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import Names
from spa_core.predictors.figures import Figure, Term
from spa_core.predictors.futures import Futures
from spa_core.predictors.model import Model
from spa_core.predictors.question import Question, run_with_stops
from spa_core.predictors.timing.estimates import (
    HIGH,
    LEVELS,
    LOW,
    Duration,
    TimePrediction,
    no_estimates,
)
from spa_core.predictors.timing.model import TimedModel
from spa_core.predictors.trace import Trace
from spa_core.text import time_unit

KINDS = "next", "remaining"
_PARTS = "seconds", "low", "expected", "high"  # the true time, and then the estimate


@dataclass(frozen=True, eq=False)
class DurationFigure(Figure):
    """A figure that is held in seconds, and written in the unit that suits it."""

    written_in: tuple[str, float] | None = None
    """A `time_unit`. With none, each value takes its own."""

    def suited_to(self, value: float | None) -> Self:
        return replace(self, written_in=self.written_in or time_unit(value or 0))

    @property
    def scale(self) -> float:
        return 1 / self.written_in[1] if self.written_in else 1

    @property
    def places(self) -> int:
        return 2

    @property
    def unit(self) -> str:
        return f" {self.written_in[0]}" if self.written_in else ""

    def lead(self, difference: float | None) -> str:
        figure = self.suited_to(difference)
        return Figure.lead(figure, difference) + ("" if difference is None else figure.unit)

    def text(self, value: float | None, *, rounded: bool = False) -> str:
        figure = self.suited_to(value)
        return Figure.text(figure, value, rounded=rounded) + ("" if value is None else figure.unit)


class CoverageFigure(Figure):
    """The share of true times within their intervals. The nearer to 80%, the better."""

    def merit(self, value: float | None) -> float:
        return -np.inf if value is None else -abs(value - (LEVELS[HIGH] - LEVELS[LOW]))


def noted_time(noted: Mapping[str, Any], kind: str) -> tuple[float | None, Duration | None]:
    """From one event's columns: the true time of this kind, and the one that was expected."""
    true, low, expected, high = (noted[f"{kind}_{part}"] for part in _PARTS)
    return (
        None if np.isnan(true) else true,
        None if np.isnan(expected) else Duration(expected, low, high),
    )


def _is_known(kind: str, trace: Trace, top_k: int) -> Array:
    is_known: Array = ~np.isnan(trace.own[f"{kind}_seconds"])
    return is_known


def _error(kind: str, trace: Trace, top_k: int) -> Array:
    # No answer counts as 0 seconds, or a predictor would gain by skipping the hard events.
    expected = np.nan_to_num(trace.own[f"{kind}_expected"].astype(float))
    errors: Array = np.nan_to_num(np.abs(expected - trace.own[f"{kind}_seconds"]))
    return errors


def _is_held(kind: str, trace: Trace, top_k: int) -> Array:
    true, low, _, high = (trace.own[f"{kind}_{part}"] for part in _PARTS)
    is_held: Array = (low <= true) & (true <= high)
    return is_held


def _figures(kind: str, event: str, held_heading: str) -> tuple[Figure, Figure]:
    known = Term(partial(_is_known, kind))
    error = DurationFigure(
        f"{kind}_time_error",
        f"{kind}-time error",
        f"mean error in the time to the session's {event} event",
        Term(partial(_error, kind)),
        known,
        heading=f"{kind} error",
        suffix=" off",
        form="duration",
        is_higher_better=False,
        needs_ends=kind == "remaining",
    )
    held = CoverageFigure(
        f"{kind}_time_coverage",
        f"{kind}-time coverage",
        f"true {kind} times within the 80% interval",
        Term(partial(_is_held, kind)),
        known,
        heading=held_heading,
        drop_order=2,
        needs_ends=kind == "remaining",
    )
    return error, held


class Time(Question):
    """The answer is a `TimePrediction`. Both of its times count from the session's latest event."""

    name, summary, method = "time", "when the events come", "predict_time"
    columns = np.dtype([(f"{kind}_{part}", "f4") for kind in KINDS for part in _PARTS])
    figures = (
        *_figures("next", "next", "in 80%"),
        *_figures("remaining", "last", "remaining in 80%"),
    )
    example_remark = "in seconds from that action"
    only_line_up = "mixer", "median"
    is_only_early = looks_ahead = True
    has_detail = False

    def answer(self, model: Model, coming: Array, names: Names) -> TimePrediction:
        """See `Predictor.predict_time`."""
        return model.time(coming, names)

    def why_not(self, events: Array) -> str:
        if not np.isnan(events["time"]).all():
            return ""
        return (
            "This log has no times, so there is nothing to ask about time. If a column holds them, "
            "name it with --time-column."
        )

    def refusal(self, predictor: Any) -> str:
        if predictor.tells_time:
            return ""
        return (
            f"{predictor.title} has no sense of time. Ask mixer, median, or a class of your own "
            "with a predict_time method."
        )

    def score(
        self,
        model: Model,
        events: Array,
        names: Names,
        outcomes: Array,
        lists: Array,
        futures: Futures,
    ) -> None:
        if isinstance(model, TimedModel):
            estimates, asked = model.estimate_times(events, names), []
        else:
            estimates, asked = no_estimates(len(events)), futures.asked()
        for index, coming in run_with_stops(model, events, names, outcomes, lists, asked):
            estimates[index] = model.time(coming, names).as_estimate()
        noted = np.concatenate([futures.durations()[:, :, None], estimates], axis=2)
        by_column = noted.reshape(len(events), len(KINDS) * len(_PARTS)).T
        for name, values in zip(self.columns.names or (), by_column, strict=True):
            outcomes[name] = values


TIME = Time()
