"""The kernels that narrow each prediction of a compiled run to the actions that are offered."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.event import LEARN
from spa_core.predictors.narrowing import ANY_NUMBER, CENSUS, offer_power, offer_probability
from spa_core.predictors.structures.candidates import (
    ABSENT,
    Candidates,
    add_candidate,
    add_score,
    clear,
    list_best,
    new_candidates,
    place_of,
    score_outcome,
)
from spa_core.predictors.structures.counts import Counts, context_at, follower, supported_width
from spa_core.predictors.structures.pool import Pool, Record, new_pool, record

_ACTION = np.dtype([("is_offered", "?"), ("is_known", "?")])
_KNOWN = np.dtype([("all", "i8"), ("offered", "i8")])


class Offering(NamedTuple):
    """What is offered during one run, and the latest prediction among that.

    The algorithm's own candidates stay as they are, since it learns from them.
    """

    actions: Array
    known: Record
    """How many of the `actions` are known."""
    candidates: Candidates
    census: Record

    @classmethod
    def of(cls, is_offered: Array, is_known: Array) -> "Offering":
        """From two facts about each action that the run can meet."""
        actions = np.zeros(len(is_offered), _ACTION)
        actions["is_offered"], actions["is_known"] = is_offered, is_known
        known = record(_KNOWN, all=is_known.sum(), offered=(is_known & is_offered).sum())
        candidates = new_candidates(len(actions))
        listed = new_pool(candidates.listed.items.dtype, len(actions))
        census = record(CENSUS, offered_unknown=ANY_NUMBER)
        return cls(actions, known, candidates._replace(listed=listed), census)


class OfferingMemory(NamedTuple):
    """A model's `Memory`, with what narrowing needs."""

    model: Any
    sessions: Pool
    candidates: Candidates
    offering: Offering


@kernel
def _take_census(counts: Any, candidates: Candidates, offering: Offering) -> None:
    """Take the census of a prediction that lists all its scores."""
    census, known = offering.census, offering.known
    census["known"], census["offered_known"], census["scored"] = known["all"], known["offered"], 0
    assigned = 0.0
    for place in range(candidates.status["size"]):
        candidate = candidates.listed.items[place]
        action = offering.actions[candidate["action"]]
        if candidate["score"] > 0:
            assigned += candidate["score"]
            census["scored"] += 1
            if not action["is_known"]:
                census["known"] += 1
                census["offered_known"] += int(action["is_offered"])
    total = offering.candidates.status["total"] = candidates.status["total"]
    census["unassigned"] = 1 - assigned / total if total > 0 else 0.0


@kernel
def _list_tail(counts: Counts, candidates: Candidates, offering: Offering) -> None:
    """List the offered actions that were only weighed; see `ranking`. Nothing is unassigned."""
    offering.candidates.status["total"] = 1.0
    for order in range(counts.status["length"]):
        context, weight = context_at(counts, order), counts.path[order]["weight"]
        for place in range(supported_width(counts, context) if weight > 0 else 0):
            node = follower(counts, context, place)
            action = int(node["action"])
            if offering.actions[action]["is_offered"] and place_of(candidates, action) == ABSENT:
                add_score(offering.candidates, action, weight * node["count"])


@kernel
def _narrow(candidates: Candidates, offering: Offering) -> None:
    """List the offered ones of the candidates, and make their total that of the whole offer."""
    offered, census = offering.candidates, offering.census
    for place in range(candidates.status["size"]):
        candidate = candidates.listed.items[place]
        if candidate["score"] > 0 and offering.actions[candidate["action"]]["is_offered"]:
            add_candidate(offered, int(candidate["action"]), candidate["score"], 0.0)
    score = 0.0
    for place in range(offered.status["size"]):
        action = offered.listed.items[place]["action"]
        offered.actions.items[action]["last_seen"] = candidates.actions.items[action]["last_seen"]
        score += offered.listed.items[place]["score"]
    if score > 0:
        census["offered_scored"] = offered.status["size"]
        census["probability"] = score / offered.status["total"]
        power = offer_power(census)
        if power < 1:
            score = 0.0
            for place in range(offered.status["size"]):
                candidate = offered.listed.items[place]
                candidate["score"] = math.pow(candidate["score"], power)
                score += candidate["score"]
        offered.status["total"] = score * (offer_probability(census) / census["probability"])


def noting_offered(has_tail: bool) -> Callable[[Any, Record, Record, Array, int], bool]:
    """The kernel that scores an event among the offered actions, in place of the usual ranking."""
    begin = _list_tail if has_tail else _take_census

    @kernel
    def note(memory: Any, event: Record, outcome: Record, lists: Array, line: int) -> bool:
        offering = memory.offering
        clear(offering.candidates)
        begin(memory.model[0], memory.candidates, offering)
        _narrow(memory.candidates, offering)
        score_outcome(offering.candidates, event["action"], outcome)
        if lists.shape[1] > 0:
            list_best(offering.candidates, lists, line)
        if event["mode"] == LEARN:
            action = offering.actions[event["action"]]
            if not action["is_known"]:
                action["is_known"] = True
                offering.known["all"] += 1
                offering.known["offered"] += int(action["is_offered"])
        return True

    return note
