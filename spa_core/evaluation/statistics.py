"""How far a hit rate, or another figure that ranks predictors, could be off by chance.

Neighbouring events are not independent, so the units are whole users, or long blocks of a single
user's stream. Under `cases` they are always blocks, since the figure is about further sessions and
not further users. Each unit is left out in turn (the jackknife), and the spread goes into Student's
t. That needs no random draws, and unlike a bootstrap it stays honest with as few as two units.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.options import Average
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.tally import Blocks
from spa_core.predictors.figures import EVENTS, LENGTH, Figure
from spa_core.predictors.questions.next_action import ACCURACY, APPLICABILITY, HIT_RATE

SIGNIFICANCE = 0.05
_MOST_DEGREES = 1000  # from here on, the critical value changes by under 0.2%


Unit: TypeAlias = Literal["user", "block"]
_FEWEST_BLOCKS = 16  # and under twice as many, where the stream is long enough
_SHORTEST_BLOCK = 8
_FEWEST_EVENTS = 32


# scipy.special has this function and its inverse, but takes 0.2 s to import. That would make
# `spa-tui evaluate` a sixth slower on a small log, and delay the screen's first figures.
def p_value(t: float, degrees: int) -> float:
    """The two-sided p-value of Student's t, from its finite series in atan(t/√n)."""
    degrees = min(degrees, _MOST_DEGREES)
    angle, odd = math.atan(abs(t) / math.sqrt(degrees)), degrees % 2
    steps = np.arange(2 + odd, degrees - 1, 2)
    series = 1 + float(np.cumprod((steps - 1) / steps * math.cos(angle) ** 2).sum())
    within = math.sin(angle) * series
    if odd:
        within = 2 / math.pi * (angle + (degrees > 1) * math.cos(angle) * within)
    return max(1 - within, 0.0)


def critical_t(degrees: int, level: float = SIGNIFICANCE) -> float:
    """The t whose p-value is `level`: by default, how far a 95% interval reaches to each side."""
    return _critical_t(min(degrees, _MOST_DEGREES), level)


@cache
def _critical_t(degrees: int, level: float) -> float:
    low, high = 0.0, 1 / level  # even with one degree of freedom it is lower
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if p_value(middle, degrees) > level else (low, middle)
    return high


class Units(NamedTuple):
    """The sums of each user, or block of events, that counts as independent."""

    kind: Unit
    parts: Array
    """Of the figure, such as hits."""
    wholes: Array
    """Likewise, such as events."""
    events: int
    """In all the units."""
    average: Average
    credits: Array
    """Added to the parts for the standard error, though not to their total: see `_units`."""
    slack: float
    """How much of the average may come from rounding a threshold. It counts as error."""


class Estimate(NamedTuple):
    """A figure, with its standard error and the degrees of freedom for Student's t."""

    value: float
    error: float
    """The standard error."""
    degrees: int

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return critical_t(self.degrees) * self.error


class Interval(NamedTuple):
    """The 95% confidence interval of a figure."""

    low: float
    high: float
    margin: float
    """The "±" figure; `low` and `high` are cut off at what the figure can be."""
    unit: Unit
    units: int


def hit_rate_interval(scored: Scored) -> Interval | None:
    """The 95% interval of the hit rate; None if there are too few events.

    >>> from spa_core import evaluate, read_log
    >>> (result,) = evaluate(read_log("editor"), ["fxl"]).results
    >>> interval = hit_rate_interval(result)
    >>> interval.low < result.metrics.hit_rate < interval.high
    True
    """
    return interval_of(scored, HIT_RATE)


def headline_interval(scored: Scored) -> Interval | None:
    """The same for the figure that ranks it. `hit_rate_interval` has an example."""
    return None if scored.misses_target else interval_of(scored, scored.scoring.headline)


def interval_of(scored: Scored, figure: Figure) -> Interval | None:
    """The same for any of its figures."""
    units, highest = units_of(scored, figure), figure.highest
    if (found := estimate(units)) is None:
        return None
    low, high = max(found.value - found.margin, 0.0), min(found.value + found.margin, highest)
    return Interval(low, high, min(found.margin, highest), units.kind, len(units.wholes))


def units_of(scored: Scored, figure: Figure) -> Units:
    """The units of a run: its users, or blocks of events if it has one or is about sessions."""
    users = scored.user_blocks
    if scored.scoring.protocol_kind.unit == "session" and len(users.user):
        return _blocks(scored, slice(None), figure)
    if len(counted := users.user[users.of(EVENTS) > 0]) == 1:
        return blocks_of(scored, int(counted[0]), figure)

    def terms(of: Figure) -> Array:
        return np.array([users.of(of.part), users.of(of.whole)])

    return _units(scored, figure, "user", terms, users)


def blocks_of(scored: Scored, user: int, figure: Figure) -> Units:
    """One user's events in blocks."""
    return _blocks(scored, slice(*scored.blocks.user.searchsorted([user, user + 1])), figure)


def _blocks(scored: Scored, own: slice, figure: Figure) -> Units:
    """Adjacent stretches, joined into blocks that are cut at the multiples of a power of two.

    The cuts are therefore the same in every tally whose stretches are a power of two long.
    """
    blocks, scoring = scored.blocks.part(own), scored.scoring
    ends, events = blocks.end, blocks.of(LENGTH)
    first, last = int(ends[0] - events[0]), int(ends[-1])
    size = 1 << max((last - first) // _FEWEST_BLOCKS, _SHORTEST_BLOCK).bit_length() - 1

    def terms(of: Figure) -> Array:
        if scored.trace is not None and events.max() > size:
            starts = np.maximum(np.arange(first - first % size, last, size) - first, 0)
            pair = of.terms(scored.trace[first:last], scoring.top_k, scoring.threshold)
        else:
            starts = np.flatnonzero(np.diff((ends - 1) // size, prepend=-1))
            pair = blocks.of(of.part), blocks.of(of.whole)
        return np.array([np.add.reduceat(each, starts, dtype=float) for each in pair])

    return _units(scored, figure, "block", terms, blocks)


def _units(
    scored: Scored, figure: Figure, kind: Unit, terms: Callable[[Figure], Array], blocks: Blocks
) -> Units:
    """`terms` gives a figure's parts and wholes, by unit."""
    average = scored.scoring.average if kind == "user" else "micro"
    parts, wholes = terms(figure)
    credits, slack = np.zeros(len(parts)), 0.0
    if figure is APPLICABILITY and scored.target and scored.target.slope:
        # The threshold is an estimate too: a unit that raises the accuracy lets it be lower, and
        # is credited with the answers that this adds (the delta method).
        weights = wholes if average == "macro" else np.full(len(wholes), wholes.mean())
        hits, answers = terms(ACCURACY)
        credits = scored.target.slope * _influences(hits, answers, average) * weights
        slack = scored.target.slack
    kept = wholes > 0
    events = int(blocks.of(EVENTS).sum())
    return Units(kind, parts[kept], wholes[kept], events, average, credits[kept], slack)


def _influences(parts: Array, wholes: Array, average: Average) -> Array:
    """How far each unit pulls the average of parts / wholes, times the number of units."""
    if average == "macro":
        parts, wholes = parts / np.maximum(wholes, 1), np.sign(wholes)
    whole = max(wholes.sum(), 1)
    pulls: Array = (parts - wholes * parts.sum() / whole) * len(wholes) / whole
    return pulls


def estimate(units: Units) -> Estimate | None:
    """The average of parts / wholes, by the jackknife. The parts may be differences."""
    count, events = len(units.wholes), units.events
    if count < 2 or events < _FEWEST_EVENTS:
        return None
    parts, wholes = units.parts + units.credits, units.wholes
    if units.average == "macro":
        parts, wholes = parts / wholes, np.ones(count)
    part, whole = float(parts.sum()), float(wholes.sum())
    shifts = (part - parts) / (whole - wholes) - part / whole
    error = math.sqrt(float(shifts @ shifts) * (count - 1) / count)
    # Units can agree exactly by chance, but no figure is known to better than one event.
    error = max(math.hypot(error, units.slack), 1 / events)
    # A few heavy units count as few, however many light ones there are.
    effective = whole**2 / float(wholes @ wholes)
    return Estimate(part / whole, error, max(round(effective) - 1, 1))
