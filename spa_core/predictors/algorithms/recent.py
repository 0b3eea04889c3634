"""A baseline: the list of recently used actions."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm, scores_inside
from spa_core.predictors.event import NOTHING
from spa_core.predictors.model import Evidence
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import Candidates, add_candidate
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.session import session_layout

LISTED_ACTIONS = 10


class RecentModel(NamedTuple):
    """The latest distinct actions of any session, the last one first."""

    latest: Array


def empty_model() -> RecentModel:
    """A model that has learned nothing."""
    return RecentModel(np.full(LISTED_ACTIONS, NOTHING, np.int32))


@kernel
def move_to_front(latest: Array, action: int) -> None:
    """Make `action` the first of a list of distinct actions, from which the last may drop out."""
    moving = int(action)
    for place in range(len(latest)):
        latest[place], moving = moving, int(latest[place])
        if moving == action:
            break


def latest_saved(saved: Saved, count: int) -> Array:
    """The `count` actions that were learned last, the last one first, padded with NOTHING."""
    recency = saved.integers("recency")
    latest = np.argsort(-recency)[: min(count, np.count_nonzero(recency))]
    return np.append(latest, np.full(count - len(latest), NOTHING)).astype(np.int32)


@kernel
def _has_room(model: RecentModel, actions: int) -> bool:
    return True


@kernel
def _propose(model: RecentModel, session: Record, candidates: Candidates, state: int) -> None:
    score = 1.0
    for action in model.latest:
        if action != NOTHING:
            add_candidate(candidates, action, score, 0.0)
            candidates.status["total"] += score
            score /= 2


@kernel
def _learn(model: RecentModel, session: Record, candidates: Candidates, event: Record) -> None:
    move_to_front(model.latest, event["action"])


def _evidence(model: RecentModel, candidates: Candidates, action: int) -> list[Evidence]:
    return [
        Evidence("recent use", f"place {place + 1} among the latest actions", 0.5**place)
        for place in np.flatnonzero(model.latest == action).tolist()
    ]


ALGORITHM = Algorithm(
    module=__name__,
    example=empty_model,
    session=session_layout(),
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    evidence=_evidence,
    inside=scores_inside("the latest distinct actions"),
    save=lambda model, sessions: {},  # every file has the order in which actions last came
    load=lambda empty, sessions, saved: RecentModel(latest_saved(saved, LISTED_ACTIONS)),
)


class Recent(CompiledPredictor):
    """The last 10 distinct actions, each half as likely as the one after it.

    >>> predictor = Recent()
    >>> for action in "open edit".split():
    ...     predictor.learn(action)
    >>> [prediction.action for prediction in predictor.predict()]
    ['edit', 'open']
    """

    name, title = "recent", "Recent"
    algorithm, empty_model = ALGORITHM, empty_model
