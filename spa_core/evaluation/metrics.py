"""The figures of a run, averaged over users."""

from dataclasses import dataclass

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scoring import Average
from spa_core.evaluation.tally import (
    ANSWERS,
    EVENTS,
    HITS,
    PROBABILITY,
    RECIPROCAL_RANK,
    TOP_K_HITS,
    Blocks,
)


@dataclass(frozen=True)
class Metrics:
    """Fractions; None where there was nothing to average."""

    hit_rate: float | None
    """Top-1 credit per scored event: an abstention is a miss."""
    top_k_hit_rate: float | None
    accuracy: float | None
    """Top-1 credit per answer."""
    applicability: float | None
    """The share of scored events with an answer."""
    probability: float | None
    """The mean probability given to the true action, per answer."""
    mrr: float | None
    scored: int


def by_user(blocks: Blocks) -> Blocks:
    """The same sums, with a block per user."""
    firsts = np.flatnonzero(np.diff(blocks.user, prepend=-1))
    if len(firsts) == len(blocks.user):
        return blocks
    lasts = np.append(firsts[1:], len(blocks.user)) - 1
    sums = np.diff(blocks.sums.cumsum(axis=0)[lasts], axis=0, prepend=0)
    return Blocks(blocks.end[lasts], blocks.user[lasts], sums)


def averaged(parts: Array, wholes: Array, average: Average) -> float | None:
    """The mean of each user's part / whole, leaving out users with no whole."""
    counted = wholes > 0
    if not counted.any():
        return None
    if average == "micro":
        return float(parts.sum() / wholes.sum())
    return float((parts[counted] / wholes[counted]).mean())


def metrics(blocks: Blocks, average: Average) -> Metrics:
    sums = by_user(blocks).sums

    def rate(part: int, whole: int) -> float | None:
        mean = averaged(sums[:, part], sums[:, whole], average)
        return None if mean is None else min(mean, 1.0)

    return Metrics(
        hit_rate=rate(HITS, EVENTS),
        top_k_hit_rate=rate(TOP_K_HITS, EVENTS),
        accuracy=rate(HITS, ANSWERS),
        applicability=rate(ANSWERS, EVENTS),
        probability=rate(PROBABILITY, ANSWERS),
        mrr=rate(RECIPROCAL_RANK, EVENTS),
        scored=int(sums[:, EVENTS].sum()),
    )
