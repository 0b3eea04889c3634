"""Trying out predictors, to choose between them."""

from collections.abc import Sequence

import numpy as np

from spa_core.evaluation.line_up import Failure, Result, run_line_up
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Entry, Setup
from spa_core.evaluation.stream import Stream
from spa_core.predictors.parameters import Parameter, Value
from spa_core.progress import Progress

NEGLIGIBLE = 1e-9
"""A gain in hit rate that is only rounding."""


def hit_rates(
    stream: Stream, entries: Sequence[Entry], scoring: Scoring, progress: Progress
) -> list[float | Failure]:
    outcomes = run_line_up(stream, Setup(tuple(entries), scoring), progress=progress)
    return [each.metrics.hit_rate or 0.0 if isinstance(each, Result) else each for each in outcomes]


def spread(parameter: Parameter, count: int) -> list[Value]:
    """At most `count` of its values, from end to end; whole numbers closer at the low end."""
    values = parameter.values()
    if len(values) <= count:
        return values
    places = np.linspace(0, 1, count) ** (2 if parameter.is_whole else 1)
    places = places * (len(values) - count) + np.arange(count)
    return [values[place] for place in places.round().astype(int).tolist()]
