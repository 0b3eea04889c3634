"""A baseline from shells and browsers: a count of each action that fades.

All counts fade alike, so none is ever faded in memory. Instead each use weighs more than the one
before: 2 to the power of the half-lives that have passed. A *level* is a sum's logarithm to base 2.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel, long_loops
from spa_core.predictors.algorithm import Algorithm, scores_inside
from spa_core.predictors.completion import Completion, CompletionMemory
from spa_core.predictors.event import NOTHING
from spa_core.predictors.model import Evidence
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.candidates import Candidates, add_candidate, score_of
from spa_core.predictors.structures.lines import NO_NODE
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    can_hold,
    in_use,
    new_pool,
    record,
    take_up_to,
)
from spa_core.predictors.structures.session import session_layout

HALF_LIFE = Parameter("half_life", 20, 1, 2000, 5, "Events until a use counts half, without times.")
HOURS = Parameter(
    "hours", 6.0, 0.1, 2000.0, 1.0, "Hours until a use counts half, with times.", needs_times=True
)
LISTED_ACTIONS = 32

_UNUSED = -1.0  # the level of an action that never came; all others are at least 0
_LONGEST_GAP = 64.0  # half-lives; after so many, nothing earlier counts beside a new use
_HIGHEST = 1e12
_STATUS = np.dtype([(name, "f8") for name in ("half_life", "seconds", "age", "time", "total")])


class FrecencyModel(NamedTuple):
    """The level of each action, and the actions with the highest."""

    levels: Pool
    leaders: Array
    """Best first, the most recent among equals, and padded with NOTHING."""
    status: Record
    """`age` is the half-lives so far, `time` the latest known, and `total` all actions' level."""


def empty_model(
    half_life: float = HALF_LIFE.default, hours: float = HOURS.default
) -> FrecencyModel:
    """A model that has learned nothing."""
    status = record(_STATUS, half_life=half_life, seconds=hours * 3600, time=np.nan, total=_UNUSED)
    return FrecencyModel(new_pool("f8"), np.full(LISTED_ACTIONS, NOTHING, np.int32), status)


@kernel
def _has_room(model: FrecencyModel, actions: int) -> bool:
    return can_hold(model.levels, actions)


@kernel
@long_loops
def _propose(model: FrecencyModel, session: Record, candidates: Candidates, state: int) -> None:
    age = model.status["age"]
    for action in model.leaders:
        count = 0.0 if action == NOTHING else 2.0 ** (model.levels.items[action] - age)
        if count > 0:
            add_candidate(candidates, action, count, 0.0)
    candidates.status["total"] = 2.0 ** (model.status["total"] - age)


@kernel
def _with_use(level: float, age: float) -> float:
    return age if level == _UNUSED else age + math.log1p(2.0 ** (level - age)) / math.log(2)


@kernel
def _learn(model: FrecencyModel, session: Record, candidates: Candidates, event: Record) -> None:
    status, levels, leaders = model.status, model.levels.items, model.leaders
    action, time = int(event["action"]), float(event["time"])
    if math.isnan(time) or math.isnan(status["time"]):
        status["age"] += 1 / status["half_life"]
    else:
        status["age"] += min(max(time - status["time"], 0.0) / status["seconds"], _LONGEST_GAP)
    if not math.isnan(time):
        status["time"] = time
    for unused in range(model.levels.fill["used"], action + 1):
        levels[unused] = _UNUSED
    take_up_to(model.levels, action)
    levels[action] = _with_use(levels[action], status["age"])
    status["total"] = _with_use(status["total"], status["age"])

    moving = NOTHING
    for place in range(len(leaders)):
        leader = int(leaders[place])
        if moving != NOTHING:
            leaders[place], moving = moving, leader
        elif leader == NOTHING or levels[action] >= levels[leader]:
            leaders[place], moving = action, leader
        if (leader == action) | (leader == NOTHING):
            break


@kernel
def _note_leader(model: FrecencyModel, typing: CompletionMemory, action: int) -> None:
    """Keep each node's best match as its note. A level never falls, so the others stay right."""
    levels, lines = model.levels.items, typing.lines.actions.items
    node = lines[action]["node"]
    while node != NO_NODE:
        item = typing.lines.nodes.items[node]
        other = item["note"]
        if (
            other == NOTHING
            or levels[action] > levels[other]
            or (
                levels[action] == levels[other]
                and lines[action]["last_seen"] > lines[other]["last_seen"]
            )
        ):
            item["note"] = action
        node = item["parent"]


@kernel
def _complete(
    model: FrecencyModel, session: Record, candidates: Candidates, typing: CompletionMemory
) -> int:
    typing.status["holds"] = 1
    return int(typing.lines.nodes.items[typing.status["node"]]["note"])


def _evidence(model: FrecencyModel, candidates: Candidates, action: int) -> list[Evidence]:
    count, total = score_of(candidates, action), candidates.status["total"]
    detail = f"a faded count of {count:.3g}, of {total:.3g} in all"
    return [Evidence("overall", detail, count)] if count else []


def _save(model: FrecencyModel, sessions: Array) -> dict[str, Array]:
    status = model.status
    return {
        "levels": in_use(model.levels),
        "age_and_total": np.array([status["age"], status["total"]]),
        "time": np.array([] if math.isnan(status["time"]) else [status["time"]]),
    }


def _load(empty: FrecencyModel, sessions: Array, saved: Saved) -> FrecencyModel:
    status, recency = empty.status, saved.integers("recency")
    age, total = saved.floats("age_and_total", 2, low=_UNUSED, high=_HIGHEST)
    own = saved.floats("levels", low=_UNUSED, high=total + 1e-6)
    time = saved.floats("time", low=-np.finfo(float).max, high=np.finfo(float).max)
    require(len(own) <= len(recency) and len(time) <= 1 and age >= 0)
    require(age <= total <= age + 64 or (total == _UNUSED and not recency.any()))
    require(not recency[len(own) :].any() and np.array_equal(own >= 0, recency[: len(own)] > 0))
    status["age"], status["total"], status["time"] = age, total, time[0] if len(time) else np.nan
    levels = new_pool("f8", len(own))
    in_use(levels)[:] = own
    ranked = np.lexsort((-recency[: len(own)], -own))
    best = ranked[: min(LISTED_ACTIONS, np.count_nonzero(recency))]
    empty.leaders[: len(best)] = best
    return empty._replace(levels=levels)


ALGORITHM = Algorithm(
    module=__name__,
    example=empty_model,
    session=session_layout(),
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    evidence=_evidence,
    inside=scores_inside("faded counts"),
    save=_save,
    load=_load,
    completion=Completion(complete=_complete, note=_note_leader),
)


class Frecency(CompiledPredictor):
    """The frequent and recent actions: each use counts less as time passes.

    Where events have no times, it counts less with every later event.

    >>> predictor = Frecency(hours=1.0)
    >>> for action, hour in [("edit", 0), ("edit", 0), ("edit", 0), ("save", 2)]:
    ...     predictor.learn(action, time=hour * 3600)
    >>> predictor.predict(top_k=1)[0].action
    'save'
    """

    name, title = "frecency", "Frecency"
    tuned_first = "hours"
    parameters = HALF_LIFE, HOURS
    adjustable = "half_life", "hours"
    algorithm, empty_model = ALGORITHM, empty_model
