"""The hit rate as it went: over all events so far, or over a window of the latest."""

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.tally import EVENTS, HITS

_READ_DIRECTLY = 3 << 16  # events; beyond that the tally's stretches are fine enough


def running_hit_rate(scored: Scored, points: int, window: int | None) -> tuple[Array, Array]:
    """Positions, and the hit rate at each. Without a window, the last is the leaderboard's."""
    end, user, events, hits = _steps(scored, points)
    if not len(end):
        return end, hits
    all_events, all_hits = events.cumsum(), hits.cumsum()
    if window is not None:
        since = np.maximum(all_events - window, 0)
        earlier = np.interp(since, np.append(0, all_events), np.append(0, all_hits))
        return end, (all_hits - earlier) / (all_events - since)
    if scored.scoring.average == "micro":
        return end, all_hits / all_events
    begins = np.diff(user, prepend=-1) > 0
    firsts, nth = np.flatnonzero(begins), begins.cumsum() - 1
    own = (all_hits - (all_hits - hits)[firsts][nth]) / (
        all_events - (all_events - events)[firsts][nth]
    )
    finished = np.append(0, own[firsts[1:] - 1].cumsum())
    return end, (finished[nth] + own) / (nth + 1)


def _steps(scored: Scored, points: int) -> tuple[Array, Array, Array, Array]:
    """Consecutive stretches of scored events: their ends, users, lengths and hits."""
    start, stop = scored.start, scored.stop
    blocks = scored.blocks
    if scored.trace is None or len(blocks.end) >= points or not 0 < stop - start <= _READ_DIRECTLY:
        return blocks.end, blocks.user, blocks.sums[:, EVENTS], blocks.sums[:, HITS]
    stretches = scored.tally.stretches
    step = 1 << ((stop - start) // points).bit_length()  # steady as the cursor moves
    within = stretches.cuts[stretches.at(start) : stretches.at(stop - 1) + 1]
    begins = np.array(sorted({*within.tolist(), *range(start, stop, step)}))
    end = np.append(begins[1:], stop)
    hits = np.add.reduceat(scored.trace[start:stop].hits(scored.scoring.threshold), begins - start)
    stretch = stretches.cuts.searchsorted(begins, "right") - 1
    kept = stretches.scored[stretch]
    return end[kept], stretches.user[stretch][kept], (end - begins)[kept], hits[kept]
