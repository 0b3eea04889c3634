"""A whole log as numbered events, exactly as a `Predictor` would number them one by one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.logs.event import NO_STATE, text_id
from spa_core.logs.log import Log
from spa_core.predictors.event import END, EVENT, Names
from spa_core.vocabulary import Vocabulary

Order: TypeAlias = Literal["time", "sessions"]
"""How a user's overlapping sessions play: as the events really came, or a session at a time."""


class NumberedLog(NamedTuple):
    """A log's events in playing order."""

    events: Array
    names: Callable[[int], Names]
    """What the numbers of the user with this index stand for."""
    source: Array | None
    """Each event's index in the log, or None if that is its own index."""


def number_log(
    log: Log,
    known: Names,
    order: Order | Array = "time",
    *,
    one_user: bool = False,
    reuse_slots: bool = True,
) -> NumberedLog:
    """Number each user's actions and states afresh, continuing from the `known` ones.

    `order` may also be the log's indexes themselves. With `one_user`, all users share one
    numbering. Without `reuse_slots`, a user's sessions have the slots 0, 1, 2 and so on, so that
    more events can be added to any of them.
    """
    source: Array | None = None
    if not isinstance(order, str):
        source = order
    elif order not in get_args(Order):
        raise InputError(f"order must be time or sessions, not {order!r}.")
    elif order == "time":
        source = log.time_order()
    played = slice(None) if source is None else source
    bounds = np.array([0, len(log)]) if one_user else log.user_bounds
    events = np.zeros(len(log), EVENT)

    actions = _Renumbering(log.actions, known.actions)
    actions.apply(log.action[played], bounds, events["action"])
    states = _Renumbering(log.states or [NO_STATE], known.states)
    state = np.zeros(len(log), np.int32) if log.state is None else log.state[played]
    states.apply(state, bounds, events["state"])
    events["time"] = np.nan if log.time is None else log.time[played]
    if log.text is not None:
        uncut = np.array([text_id(action) for action in log.actions], np.int32)
        events["text"] = np.where(log.text == uncut[log.action], 0, log.text)[played]
    if log.context:
        first = known.contexts.extend(log.context, len(log))
        events["context"] = np.arange(first, first + len(log))[played]

    starts, ends = log.session_bounds[:-1], log.session_bounds[1:] - 1
    if source is not None:
        position = np.empty_like(source)
        position[source] = np.arange(len(source))
        starts, ends = position[starts], position[ends]
    events["opens"][starts] = True
    if source is not None or not reuse_slots:
        firsts = log.session_bounds.searchsorted(bounds)
        own = np.arange(len(starts)) - np.repeat(firsts[:-1], np.diff(firsts))
        slots = reused_slots(starts, ends) if reuse_slots else own
        events["session"] = np.repeat(slots.astype(np.int32), np.diff(log.session_bounds))[played]
    return NumberedLog(events, lambda user: _UserNames(user, actions, states, known), source)


def renumbered(
    events: Array, names: Names, known: Names, user_bounds: Array | None = None
) -> tuple[Array, Callable[[int], Names]]:
    """A copy of numbered events, with each user's numbers continuing from the `known` ones."""
    bounds = np.array([0, len(events)]) if user_bounds is None else user_bounds
    events = events.copy()
    actions = _Renumbering(names.actions.names, known.actions)
    states = _Renumbering(names.states.names, known.states)
    actions.apply(events["action"].copy(), bounds, events["action"])
    states.apply(events["state"].copy(), bounds, events["state"])
    return events, lambda user: _UserNames(user, actions, states, known)


def with_ends(events: Array, names: Names) -> Array:
    """Whole sessions with an event for END after each, which is added to `names`.

    An end happens in the state of its session's last event, and at that event's time.
    """
    if (events["action"] == names.actions.get(END)).any():
        raise InputError(f"{END!r} marks the end of a session. Leave out or rename that action.")
    after = np.append(np.flatnonzero(events["opens"])[1:], len(events))
    ends = events[after - 1]
    ends["action"], ends["opens"] = names.actions.add(END), False
    ends["text"] = ends["context"] = 0
    return np.insert(events, after, ends)


def reused_slots(starts: Array, ends: Array) -> Array:
    """A slot for each session, given its first and last position: no more than are open at once."""
    by_start, by_end = np.argsort(starts), np.argsort(ends)
    if (starts[by_start][1:] > ends[by_start][:-1]).all():  # a shop has too many for the loop
        return np.zeros(len(starts), np.int32)
    ended_before = ends[by_end].searchsorted(starts[by_start]).tolist()
    slots, ending, free = [0] * len(starts), by_end.tolist(), list[int]()
    released = taken = 0
    for session, ended in zip(by_start.tolist(), ended_before, strict=True):
        free += [slots[each] for each in ending[released:ended]]
        released = ended
        if len(free) == taken:  # so that each user's first session has slot 0
            free, taken = [], 0
        if free:
            slots[session] = free.pop()
        else:
            slots[session], taken = taken, taken + 1
    return np.array(slots, np.int32)


class _Renumbering:
    """Turns the codes of one column of a log into each user's own numbers."""

    def __init__(self, values: Sequence[str], known: Vocabulary[str]) -> None:
        self._values, self._known = values, known
        self._newcomers: list[Array] = []

    def apply(self, codes: Array, bounds: Array, numbers: Array) -> None:
        """Fill `numbers`. Each user's new values are numbered in the order in which they come."""
        known = np.full(len(self._values), -1, np.int32)
        if self._known:
            known = self._known.look_up(self._values)
        number, first = known.copy(), np.zeros(len(known), np.int32)
        counting = np.arange(np.diff(bounds).max(), dtype=np.int32)
        for start, stop in pairwise(bounds.tolist()):
            own, positions = codes[start:stop], counting[: stop - start]
            first[own[::-1]] = positions[::-1]  # of repeated indexes, the last assignment stays
            arrivals = own[first[own] == positions]
            newcomers = arrivals[known[arrivals] < 0]
            number[newcomers] = len(self._known) + counting[: len(newcomers)]
            numbers[start:stop] = number[own]
            self._newcomers.append(newcomers)

    def vocabulary(self, user: int) -> Vocabulary[str]:
        newcomers = self._newcomers[user].tolist()
        return Vocabulary([*self._known.names, *(self._values[code] for code in newcomers)])


class _UserNames(Names):
    """Its vocabularies are built only if they are read, which most models never do."""

    def __init__(self, user: int, actions: _Renumbering, states: _Renumbering, known: Names):
        self._user, self._actions, self._states = user, actions, states
        self.novel, self.contexts, self._asked_state = known.novel, known.contexts, NO_STATE

    @cached_property
    def actions(self) -> Vocabulary[str]:  # type: ignore[override]
        return self._actions.vocabulary(self._user)

    @cached_property
    def states(self) -> Vocabulary[str]:  # type: ignore[override]
        return self._states.vocabulary(self._user)
