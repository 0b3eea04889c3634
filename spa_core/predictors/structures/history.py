"""The latest events that a model has learned, indexed by action.

Each event has a *position*, and links to its neighbours in its session and to the previous
occurrence of its action. When the history outgrows its budget, its oldest quarter is dropped.

An event that was only observed is stored if it leads up to one that is learned. Its action is then
stored as `~action`, which is negative, so that it can be looked up but gets no votes.
"""

from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.saving import Saved, require
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.index import chained
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    can_hold,
    has_room,
    in_use,
    new_pool,
    record,
    take,
    take_up_to,
)
from spa_core.predictors.structures.session import REMEMBERED, recent_action

NEVER = 0
"""In place of a position."""
HISTORY_FIELDS = ("position", "i8"), ("stored", "i8")
"""A session's fields: its latest stored event, counting dropped ones, and its length then."""

NEIGHBOUR = np.dtype([("action", "i4"), ("step", "i4")])
"""A learned action near some event, so many steps after it or, if negative, before."""

_EVENT = np.dtype(
    [("action", "i4"), ("before", "u4"), ("after", "u4"), ("earlier", "u4"), ("session", "u4")]
)
_ACTION = np.dtype([("latest", "u4"), ("count", "i4")])  # of its learned events
_STATUS = np.dtype(
    [(name, "i8") for name in ("budget", "actions", "dropped", "sessions", "learned_at")]
    + [("only_stores", "?")]
)
_BYTES_PER_EVENT = _EVENT.itemsize
_BYTES_PER_ACTION = 250  # its name, and its records here, among the candidates and in a model


class History(NamedTuple):
    """Events by position, oldest first, and each action's latest position and count."""

    events: Pool
    actions: Pool
    status: Record
    """While `only_stores` is set, an algorithm proposes nothing, so that learning is quick."""


def new_history(megabytes: float) -> History:
    """An empty history with this budget."""
    status = record(_STATUS, budget=int(megabytes * 1e6))
    return History(new_pool(_EVENT, used=1), new_pool(_ACTION), status)


@kernel
def history_has_room(history: History, actions: int) -> bool:
    """Whether one more event can be stored, with the observed ones that lead up to it."""
    return has_room(history.events, REMEMBERED + 1) & can_hold(history.actions, actions)


@kernel
def latest_position(history: History, session: Record) -> int:
    """The position of the session's latest stored event, or NEVER."""
    return max(int(session["position"] - history.status["dropped"]), NEVER)


@kernel
def times_learned(history: History, action: int) -> int:
    """How many of the stored events are learned occurrences of `action`."""
    return int(np.int64(history.actions.items[np.uint32(action)]["count"]))


@kernel
def find_neighbours(history: History, position: int, ahead: int, back: int, found: Array) -> int:
    """Fill `found` with what is up to so many steps after and before a position. Says how many."""
    events, count = history.events.items, 0
    at = events[position]["after"]
    for step in range(1, ahead + 1):
        if at == NEVER:
            break
        neighbour = found[np.uint32(count)]
        neighbour["action"], neighbour["step"] = events[at]["action"], step
        count, at = count + int(neighbour["action"] >= 0), events[at]["after"]
    at = events[position]["before"]
    for step in range(1, back + 1):
        if at == NEVER:
            break
        neighbour = found[np.uint32(count)]
        neighbour["action"], neighbour["step"] = events[at]["action"], -step
        count, at = count + int(neighbour["action"] >= 0), events[at]["before"]
    return count


@kernel
def store(history: History, session: Record, candidates: Candidates, action: int) -> None:
    """Store a learned action. `advance_history` must follow."""
    size = history.events.fill["used"] * _BYTES_PER_EVENT
    if size + history.status["actions"] * _BYTES_PER_ACTION > history.status["budget"]:
        _drop_oldest(history, candidates)
    unstored = session["length"] - session["stored"]
    position = latest_position(history, session) if unstored <= REMEMBERED else NEVER
    for back in range(min(unstored, REMEMBERED) - 1, -1, -1):
        observed = int(np.int64(recent_action(session, back)))  # signed, so that it can be negated
        position = _append(history, ~observed, position)
    history.status["learned_at"] = _append(history, action, position) + history.status["dropped"]
    own = history.actions.items[action]
    history.status["actions"] += int(own["count"] == 0)
    own["count"] += 1


@kernel
def _append(history: History, action: int, before: int) -> int:
    position, events, number = take(history.events, 1), history.events.items, max(action, ~action)
    take_up_to(history.actions, number)
    event, own = events[position], history.actions.items[number]
    event["action"], event["before"], event["earlier"] = action, before, own["latest"]
    own["latest"] = position
    if before == NEVER:
        history.status["sessions"] += 1
        event["session"] = history.status["sessions"] & 0xFFFFFFFF
    else:
        event["session"], events[before]["after"] = events[before]["session"], position
    return position


@kernel
def _drop_oldest(history: History, candidates: Candidates) -> None:
    events, actions, used = history.events.items, history.actions.items, history.events.fill["used"]
    count = used // 4
    for position in range(1, count + 1):
        action = events[position]["action"]
        if action >= 0:
            actions[action]["count"] -= 1
            if actions[action]["count"] == 0:  # it is as if it had never been learned
                candidates.actions.items[action]["last_seen"] = 0
                history.status["actions"] -= 1
    for position in range(1, used):
        events[position] = events[position + count if position + count < used else NEVER]
        event = events[position]
        event["before"] = max(int(event["before"]) - count, NEVER)
        event["after"] = max(int(event["after"]) - count, NEVER)
        event["earlier"] = max(int(event["earlier"]) - count, NEVER)
    for action in range(history.actions.fill["used"]):
        actions[action]["latest"] = max(int(actions[action]["latest"]) - count, NEVER)
    history.events.fill["used"] -= count
    history.status["dropped"] += count


@kernel
def advance_history(history: History, session: Record) -> None:
    """Note in `session` where its event was stored, if it was."""
    if history.status["learned_at"] != NEVER:
        session["position"], session["stored"] = history.status["learned_at"], session["length"] + 1
        history.status["learned_at"] = NEVER


def save_history(history: History, sessions: Array) -> dict[str, Array]:
    """The events, and the stored session that each open one continues; 0 for none."""
    events = in_use(history.events)
    labels = np.append(0, np.unique(events["session"][1:], return_inverse=True)[1] + 1)
    actions = events["action"][1:]
    return {
        "history.action": np.maximum(actions, ~actions),
        "history.learned": actions >= 0,
        "history.session": labels[1:],
        "sessions.continues": labels[(sessions["position"] - history.status["dropped"]).clip(0)],
        "sessions.stored": sessions["stored"],
    }


def load_history(empty: History, sessions: Array, saved: Saved) -> History:
    """What `save_history` gave. It fills in the sessions' fields."""
    actions = saved.actions("history.action")
    count, known = len(actions), len(saved.action_names)
    is_learned = saved.integers("history.learned", count, high=1) > 0
    continued = saved.integers("sessions.continues", len(sessions))
    labels = np.concatenate([[0], saved.integers("history.session", count, low=1), continued])
    labels, continued = np.split(np.unique(labels, return_inverse=True)[1][1:], [count])
    history = History(new_pool(_EVENT, count + 1), new_pool(_ACTION, known), empty.status)
    events, own = in_use(history.events), in_use(history.actions)
    ends = np.zeros(count + len(sessions) + 1, np.int64)
    events["action"][1:], events["session"][1:] = np.where(is_learned, actions, ~actions), labels
    events["earlier"][1:], events["before"][1:] = (
        chained(actions, own["latest"]),
        chained(labels, ends),
    )
    events["after"][events["before"]] = np.arange(count + 1)
    events["after"][NEVER] = NEVER
    own["count"] = np.bincount(actions[is_learned], minlength=known)
    history.status["actions"], history.status["sessions"] = (
        np.count_nonzero(own["count"]),
        len(ends),
    )
    sessions["position"] = ends[continued]
    sessions["stored"] = saved.integers("sessions.stored", len(sessions))
    require(sessions["stored"] <= sessions["length"])
    return history
