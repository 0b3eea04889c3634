"""The protocol `clicks`, written literally over first-order counts."""

import math
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import fmean

GAINS = {
    "top_k_hit_rate": lambda rank: 1,
    "mrr_at_k": lambda rank: 1 / rank,
    "ndcg_at_k": lambda rank: 1 / math.log2(rank + 1),
}


def places(scores, truth):
    """The ranks, from 1, that the true action may have."""
    if truth not in scores:
        return [math.inf]
    above = sum(score > scores[truth] for score in scores.values())
    return range(above + 1, above + 1 + sum(score == scores[truth] for score in scores.values()))


def figures(earlier, later, k=20):
    """Each figure of counts from the `earlier` sessions, on the `later` ones."""
    after = defaultdict(Counter)
    for session in earlier:
        for last, action in pairwise(session):
            after[last][action] += 1
    events = [places(after[last], action) for each in later for last, action in pairwise(each)]
    return {
        name: fmean(fmean(gain(rank) if rank <= k else 0 for rank in ranks) for ranks in events)
        for name, gain in GAINS.items()
    }
