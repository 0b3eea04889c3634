"""Per-event views of the scored part of a run."""

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scored import Scored


def per_event(scored: Scored, by_user: Array) -> Array:
    """For events `start:stop`, the value of each one's user; 0 for an event that is not scored."""
    edges = np.column_stack(scored.scored_spans).ravel()
    values = np.zeros(len(edges) + 1, by_user.dtype)
    values[1::2] = by_user
    return np.repeat(values, np.diff(edges, prepend=scored.start, append=scored.stop))


def is_scored(scored: Scored) -> Array:
    return per_event(scored, np.ones(len(scored.scored_spans[0]), bool))


def weights(scored: Scored) -> Array:
    """Each event's part in a figure that is per scored event. They add up to 1."""
    firsts, ends = scored.scored_spans
    counts = ends - firsts
    if scored.scoring.average == "macro":
        return per_event(scored, 1 / (counts * len(counts)))
    return per_event(scored, np.ones(len(counts)) / max(counts.sum(), 1))
