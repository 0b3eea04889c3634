"""Dividing each user's scored events into an earlier part to choose on and a later one to check."""

from dataclasses import replace

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.parts import only, retallied
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.stream import Stream

HOLDOUT = 0.3
"""The later part's share."""
SEARCH_EVENTS = 300_000
"""About the most that one trial runs over."""
THRESHOLD_STEPS = 100
_FEWEST_EVENTS = 10


def later_from(scoring: Scoring, holdout: float) -> float:
    """The share of each user's events that comes before the later part."""
    if not 0.01 <= holdout <= 0.99:
        raise InputError(f"holdout must be from 0.01 to 0.99, not {holdout!r}.")
    return scoring.warmup + (1 - scoring.warmup) * (1 - holdout)


def split(scored: Scored, holdout: float = HOLDOUT) -> tuple[Scored, Scored]:
    """The earlier and the later part of a run that has its trace."""
    share, bounds = later_from(scored.scoring, holdout), scored.user_bounds
    firsts, ends = scored.scored_spans
    starts = bounds[bounds.searchsorted(firsts, "right") - 1]
    middles = np.maximum(starts + ((ends - starts) * share).astype(np.int64), firsts)
    whole = retallied(scored, middles, THRESHOLD_STEPS)
    return only(whole, firsts, middles), only(whole, middles, ends)


def earlier_lengths(stream: Stream, scoring: Scoring, holdout: float) -> Array:
    """How many of each user's events come before the later part."""
    return (np.diff(stream.user_bounds) * later_from(scoring, holdout)).astype(np.int64)


def earlier_stream(
    stream: Stream, scoring: Scoring, holdout: float, most: int
) -> tuple[Stream, Scoring]:
    """What a search runs on: a stream that lacks the later part, and how to score it.

    Of more than `most` events it keeps evenly spread users, whole if they fit.
    """
    if most < _FEWEST_EVENTS:
        raise InputError(f"search-events must be at least {_FEWEST_EVENTS}, not {most}.")
    share, lengths = later_from(scoring, holdout), earlier_lengths(stream, scoring, holdout)
    if lengths.sum() < _FEWEST_EVENTS:
        raise InputError("There are too few events to choose on some and check on the rest.")
    if lengths.sum() > most:
        users = np.flatnonzero(lengths)
        count = min(max(int(len(users) * most / lengths.sum()), 8), len(users))
        kept = users[((np.arange(count) + 0.5) * len(users) / count).astype(np.intp)]
        sampled = np.zeros_like(lengths)
        sampled[kept] = np.ceil(lengths[kept] * min(most / lengths[kept].sum(), 1))
        lengths = sampled
    return stream.openings(lengths), replace(scoring, warmup=scoring.warmup / share)
