"""Scoring only some of a run's events, without running anything again."""

import copy
from itertools import pairwise

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.runner import CHUNK
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.tally import Tally


def retallied(scored: Scored, cuts: Array, steps: int) -> Scored:
    """The same from its trace, in a tally that has these cuts too, and `steps` thresholds."""
    stretches = scored.tally.stretches.cut(np.append(cuts, scored.stop))
    tally = Tally(stretches, scored.scoring.top_k, scored.scoring.threshold, steps)
    own = stretches.cuts[stretches.at(scored.start) : stretches.at(scored.stop) + 1]
    for start, stop in spans(own, CHUNK):
        tally.add(*tally.summed(start, scored.traced[start:stop]))
    return _with_tally(scored, tally)


def only(scored: Scored, firsts: Array, ends: Array) -> Scored:
    """Scores just the events of these spans, which are in order and lie on the tally's cuts."""
    tally = copy.copy(scored.tally)
    starts = tally.stretches.cuts[:-1]
    inside = firsts.searchsorted(starts, "right") > ends.searchsorted(starts, "right")
    tally.stretches = tally.stretches._replace(scored=inside)
    return _with_tally(scored, tally)


def spans(cuts: Array, size: int) -> list[tuple[int, int]]:
    """From the first cut to the last, in spans of about `size` that begin and end on cuts."""
    chosen = cuts[cuts.searchsorted(np.arange(cuts[0], cuts[-1], size))]
    return list(pairwise(sorted({*chosen.tolist(), int(cuts[-1])})))


def _with_tally(old: Scored, tally: Tally) -> Scored:
    return Scored(old.predictor, old.scoring, tally, old.trace, old.best, old.start, old.stop)
