"""Drawing paths from an algorithm's own steps: `propose`, and `advance` on copies of the session.

An imagined event keeps the coming event's state, and has no time, text or context.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.event import EVENT, NOTHING, OBSERVE
from spa_core.predictors.structures.candidates import clear, list_best
from spa_core.predictors.structures.session import push_action
from spa_core.predictors.suffixes.central import Paths
from spa_core.predictors.suffixes.sampling import CHOICES, DRAWN, path_drawer, room_for_paths


def imagining_arguments(session: np.dtype[Any], state: int, end: int) -> tuple[Any, ...]:
    """Working memory for one call of `imagine`: its arguments from `paths` to `end`."""
    event = np.array([(NOTHING, state, math.nan, 0, 0, 0, False, OBSERVE)], EVENT)
    return *room_for_paths(end), np.empty(DRAWN, session), event, end


def imagining(algorithm: Any) -> Callable[..., None]:
    """The entry of the program that draws an `Algorithm`'s paths, from the session at a place.

    The usual loop must just have been asked, so that every pool has room for a prediction.
    """
    propose, rank, advance = algorithm.propose, algorithm.rank, algorithm.advance

    @kernel
    def rank_next(imagined: Any, path: int, ranking: Array) -> None:
        (model, _, candidates), sessions, event, _ = imagined
        clear(candidates)
        propose(model, sessions[path], candidates, event["state"])
        rank(model[0], candidates, NOTHING, CHOICES)
        list_best(candidates, ranking, 0)

    @kernel
    def move_on(imagined: Any, path: int, action: int) -> None:
        memory, sessions, event, no_context = imagined
        event["action"] = action
        advance(memory.model, sessions[path], event, no_context)
        push_action(sessions[path], action)

    draw = path_drawer(rank_next, move_on, _branch)

    def imagine(
        memory: Any,
        paths: Paths,
        ranking: Array,
        sessions: Array,
        events: Array,
        end: int,
        contexts: Array,
        place: int,
    ) -> None:
        sessions[0] = memory.sessions.items[place]
        draw((memory, sessions, events[0], contexts[0]), paths, ranking, end)

    return imagine


@kernel
def _branch(imagined: Any, path: int, other: int) -> None:
    sessions = imagined[1]
    sessions[other] = sessions[path]
