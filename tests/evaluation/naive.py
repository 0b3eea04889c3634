"""Every figure by its definition, from the oracle's scores, an event at a time."""

import math
from statistics import fmean
from typing import NamedTuple

import numpy as np

from spa_core.evaluation.scored import Scored
from spa_core.evaluation.tally import Stretches, Tally
from spa_core.predictors.trace import Trace
from tests import oracle
from tests.generated import sessions

USERS = [sessions(seed, events=70 * seed, states=2) for seed in (1, 2, 5)]


class Event(NamedTuple):
    action: str
    scores: dict
    is_new: bool

    @property
    def confidence(self):
        return max(self.scores.values(), default=0)

    def answered(self, threshold):
        return self.confidence > 0 and self.confidence >= threshold * (1 - oracle.TIE)

    def credit(self, top_k=1):
        return oracle.credit(self.scores, self.action, top_k)

    def expected(self, gain, last=None):
        """The mean gain of the true action's rank, which is 0 beyond the `last` rank."""
        places = range(1, (last or len(self.scores)) + 1)
        return sum((self.credit(k) - self.credit(k - 1)) * gain(k) for k in places)

    @property
    def reciprocal_rank(self):
        return self.expected(lambda rank: 1 / rank)


def played(name, user, pretraining=()):
    predictor, seen, events = oracle.PREDICTORS[name](), set(), []
    joined = (
        [[*pretraining[0], *user[0]], *user[1:]] if len(pretraining) == 1 else [*pretraining, *user]
    )
    for session in joined:
        predictor.start_session()
        for action, state in session:
            scores = {each: score for each, score in predictor.scores(state).items() if score > 0}
            total = sum(scores.values())
            shares = {each: score / total for each, score in scores.items()}
            events.append(Event(action, shares, action not in seen))
            predictor.learn(action, state)
            seen.add(action)
    return events[sum(map(len, pretraining)) :]


def after_warmup(users, warmup):
    return [events[int(len(events) * warmup) :] for events in users]


def mean(users, average, value, counts=lambda event: True):
    groups = users if average == "macro" else [[event for events in users for event in events]]
    means = [fmean(map(value, own)) for g in groups if (own := list(filter(counts, g)))]
    return fmean(means) if means else None


def discount(rank):
    return 1 / math.log2(rank + 1)


def figures(users, average, threshold, top_k=3):
    def answered(event):
        return event.answered(threshold)

    return {
        "hit_rate": mean(users, average, lambda e: e.credit() * answered(e)),
        "top_k_hit_rate": mean(users, average, lambda e: e.credit(top_k) * answered(e)),
        "applicability": mean(users, average, answered),
        "accuracy": mean(users, average, Event.credit, answered),
        "probability": mean(users, average, lambda e: e.scores.get(e.action, 0), answered),
        "mrr": mean(users, average, lambda e: e.reciprocal_rank * answered(e)),
        "mrr_at_k": mean(
            users, average, lambda e: e.expected(lambda r: 1 / r, top_k) * answered(e)
        ),
        "ndcg_at_k": mean(users, average, lambda e: e.expected(discount, top_k) * answered(e)),
    }


def as_on_screen(evaluation, result, start, stop):
    """A narrow trace, and a coarse tally that lags behind the cursor."""
    narrow = {"probability": np.float32, "above": np.uint16, "tied": np.uint16}
    scoring, trace = result.scoring, Trace.zeros(len(evaluation.stream), narrow=narrow)
    trace[:] = result.trace
    stretches = Stretches.of(evaluation.stream.user_bounds, scoring.warmup, 2048)
    tally = Tally(stretches, scoring, 100)
    tally.add(*tally.summed(0, trace[: stretches.cuts[len(stretches.cuts) // 2]]))
    return Scored(
        result.predictor, scoring, tally, trace, result.best.astype(np.int16), start, stop
    )
