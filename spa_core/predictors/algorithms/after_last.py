"""A baseline from the shell: what most recently followed the last action."""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm, scores_inside
from spa_core.predictors.algorithms.recent import LISTED_ACTIONS
from spa_core.predictors.completion import Completion, CompletionMemory, newest_match
from spa_core.predictors.event import LEARN, NOTHING
from spa_core.predictors.inside import Inside
from spa_core.predictors.model import Evidence
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.candidates import ABSENT, Candidates, add_candidate, place_of
from spa_core.predictors.structures.lines import NO_NODE
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    has_room,
    in_use,
    new_pool,
    record,
    take,
)
from spa_core.predictors.structures.session import recent_action, session_layout
from spa_core.predictors.wording import Wording

SEARCHED = 200
"""How many of the newest events, or of the newest that match what is typed, it looks through."""

_STATUS = np.dtype([("followers", "i8")])
_USE = np.dtype([("earlier", "i8"), ("place", "i8")])
_USES_STATUS = np.dtype([("linked", "i8")])


class AfterLastModel(NamedTuple):
    """Every action that was learned, in order, whatever its session."""

    history: Pool
    status: Record
    """How many of the latest prediction's candidates, the first ones, followed the last action."""


def empty_model() -> AfterLastModel:
    """A model that has learned nothing."""
    return AfterLastModel(new_pool("i4"), record(_STATUS))


@kernel
def _has_room(model: AfterLastModel, actions: int) -> bool:
    return has_room(model.history, 1)


@kernel
def _last_action(model: AfterLastModel, session: Record) -> int:
    """The last that was learned in any session, unless this session's last was only observed."""
    if session["observed"] and session["length"] > 0:
        return recent_action(session, 0)
    size = model.history.fill["used"]
    return int(model.history.items[size - 1]) if size > 0 else NOTHING


@kernel
def _list_next(candidates: Candidates, action: int) -> None:
    size = candidates.status["size"]
    if size < LISTED_ACTIONS and place_of(candidates, action) == ABSENT:
        add_candidate(candidates, action, 1 / (1 << size), 0.0)
        candidates.status["total"] += 1 / (1 << size)


@kernel
def _propose(model: AfterLastModel, session: Record, candidates: Candidates, state: int) -> None:
    history, size = model.history.items, int(model.history.fill["used"])
    last, oldest = _last_action(model, session), max(size - SEARCHED, 0)
    for place in range(size - 1, max(oldest - 1, 0), -1):
        if history[place - 1] == last:
            _list_next(candidates, history[place])
    model.status["followers"] = candidates.status["size"]
    for place in range(size - 1, oldest - 1, -1):
        if candidates.status["size"] == LISTED_ACTIONS:
            break
        _list_next(candidates, history[place])


@kernel
def _learn(model: AfterLastModel, session: Record, candidates: Candidates, event: Record) -> None:
    model.history.items[take(model.history, 1)] = event["action"]


@kernel
def _advance(model: AfterLastModel, session: Record, event: Record, context: Array) -> None:
    session["observed"] = event["mode"] != LEARN


def _evidence(model: AfterLastModel, candidates: Candidates, action: int) -> list[Evidence]:
    place, followers = place_of(candidates, action), int(model.status["followers"])
    if place == ABSENT:
        return []
    if place < followers:
        detail = f"place {place + 1} among the latest that followed it"
        return [Evidence("after the last action", detail, 0.5**place)]
    detail = f"place {place - followers + 1} among the other latest actions"
    return [Evidence("recent use", detail, 0.5**place)]


def _inside(model: AfterLastModel, candidates: Candidates, wording: Wording) -> Inside:
    last = int(_last_action(model, wording.session))  # it may be of another session
    wording = wording._replace(recent=[] if last == NOTHING else [last])
    return scores_inside("what last followed {context}, then the rest")(model, candidates, wording)


class _Uses(NamedTuple):
    """For each node of the lines, a chain of its matches' places in the history, newest first.

    A node's `note` is its chain's first link. When a node is split, both parts share the chain.
    """

    links: Pool
    status: Record
    """How many of the history's events are `linked`."""


@kernel
def _link_history(model: AfterLastModel, typing: CompletionMemory) -> bool:
    """Link the events of the actions that are in the tree by now. False if room ran short."""
    lines, (links, status) = typing.lines, typing.own
    for place in range(status["linked"], model.history.fill["used"]):
        line = lines.actions.items[model.history.items[place]]
        if not has_room(links, line["length"]):
            return False
        node = line["node"]
        while node != NO_NODE:
            item, link = lines.nodes.items[node], take(links, 1)
            links.items[link]["earlier"], links.items[link]["place"] = item["note"], place
            item["note"], node = link, item["parent"]
        status["linked"] = place + 1
    return True


@kernel
def _complete(
    model: AfterLastModel, session: Record, candidates: Candidates, typing: CompletionMemory
) -> int:
    history, links, last = model.history.items, typing.own.links.items, _last_action(model, session)
    link, searched = typing.lines.nodes.items[typing.status["node"]]["note"], 0
    while link != NOTHING and searched < SEARCHED:
        place = links[link]["place"]
        if place > 0 and history[place - 1] == last:
            typing.status["holds"] = 1
            return int(history[place])
        link, searched = links[link]["earlier"], searched + 1
    # With more typed, the search goes further back, unless it has reached the start.
    typing.status["holds"] = link == NOTHING
    return newest_match(typing)


def _save(model: AfterLastModel, sessions: Array) -> dict[str, Array]:
    return {"history": in_use(model.history), "sessions.observed": sessions["observed"]}


def _load(empty: AfterLastModel, sessions: Array, saved: Saved) -> AfterLastModel:
    actions = saved.actions("history")
    require(saved.integers("recency")[actions] > 0)
    sessions["observed"] = saved.integers("sessions.observed", len(sessions), high=1)
    history = new_pool("i4", len(actions))
    in_use(history)[:] = actions
    return empty._replace(history=history)


ALGORITHM = Algorithm(
    module=__name__,
    example=empty_model,
    session=session_layout(("observed", "?")),
    has_room=_has_room,
    propose=_propose,
    learn=_learn,
    advance=_advance,
    evidence=_evidence,
    inside=_inside,
    save=_save,
    load=_load,
    completion=Completion(
        complete=_complete,
        new=lambda: _Uses(new_pool(_USE), record(_USES_STATUS)),
        finish=_link_history,
    ),
)


class AfterLast(CompiledPredictor):
    """What most recently followed the last action, then the latest actions.

    It is the `match_prev_cmd` strategy of zsh-autosuggestions, and like that it ignores sessions.

    >>> predictor = AfterLast()
    >>> for action in "edit make ls edit".split():
    ...     predictor.learn(action)
    >>> predictor.complete("")
    'make'
    """

    name, title = "after-last", "After last"
    interpreting_cost = 3.0
    algorithm, empty_model = ALGORITHM, empty_model
