"""A log in the form that models take, optionally after a prelude that is learned but not scored."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.logs.log import Log, text_id
from spa_core.predictors.events import EVENT, NO_STATE, Names, OwnNames, Vocabulary

_SAME_START = 50  # events that two users must share to be taken for one


class Stream:
    """Each user's actions and states are numbered afresh, continuing from the prelude's numbers.

    That is how a `Predictor` numbers them too, so both give a model the very same input.
    """

    def __init__(
        self,
        events: Array,
        user_bounds: Array,
        names: Callable[[int], Names],
        prelude: Array,
        prelude_names: Names,
    ) -> None:
        self.events = events
        self.user_bounds = user_bounds
        self.names = names
        """What the numbers of the user with this index stand for."""
        self.prelude = prelude
        self.prelude_names = prelude_names

    @classmethod
    def of(cls, log: Log, pretrain: Log | None = None) -> "Stream":
        known = OwnNames()
        prelude = np.zeros(0, EVENT)
        if pretrain is not None:
            _check_apart(log, pretrain)
            prelude, known = as_one_user(pretrain)
        events, names = _numbered(log, log.user_bounds, known)
        return cls(events, log.user_bounds, lru_cache(8)(names), prelude, known)

    def __len__(self) -> int:
        return len(self.events)

    def user_at(self, position: int) -> int:
        """Whose event this is; the last user's, at the end."""
        return int(self.user_bounds[1:-1].searchsorted(position, "right"))


def as_one_user(log: Log) -> tuple[Array, OwnNames]:
    """All of a log's events, as if one person had done them."""
    events, names = _numbered(log, np.array([0, len(log)]), OwnNames())
    return events, OwnNames(names(0).actions, names(0).states)


class _Numbering:
    """Renumbers one column of a log, user by user."""

    def __init__(self, vocabulary: Sequence[str], known: Vocabulary) -> None:
        self._vocabulary, self._known = vocabulary, known
        self._newcomers: list[Array] = []

    def apply(self, codes: Array, bounds: Array, numbers: Array) -> None:
        known = np.full(len(self._vocabulary), -1, np.int32)
        if self._known.names:
            known[:] = [self._known.numbers.get(name, -1) for name in self._vocabulary]
        number, first = known.copy(), np.zeros(len(known), np.int32)
        counting = np.arange(len(self._known.names) + np.diff(bounds).max(), dtype=np.int32)
        for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True):
            own, positions = codes[start:stop], counting[: stop - start]
            first[own[::-1]] = positions[::-1]  # of repeated indexes, the last assignment stays
            arrivals = own[first[own] == positions]
            newcomers = arrivals[known[arrivals] < 0]
            number[newcomers] = counting[len(self._known.names) :][: len(newcomers)]
            numbers[start:stop] = number[own]
            self._newcomers.append(newcomers)

    def vocabulary(self, user: int) -> Vocabulary:
        newcomers = self._newcomers[user].tolist()
        return Vocabulary([*self._known.names, *(self._vocabulary[code] for code in newcomers)])


class _UserNames:
    """Built only if read, which compiled models never do."""

    def __init__(self, user: int, actions: _Numbering, states: _Numbering, novel: Vocabulary):
        self._user, self._actions, self._states, self.novel = user, actions, states, novel

    @cached_property
    def actions(self) -> Vocabulary:
        return self._actions.vocabulary(self._user)

    @cached_property
    def states(self) -> Vocabulary:
        return self._states.vocabulary(self._user)


def _numbered(log: Log, bounds: Array, known: Names) -> tuple[Array, Callable[[int], Names]]:
    events = np.zeros(len(log), EVENT)
    actions = _Numbering(log.actions, known.actions)
    actions.apply(log.action, bounds, events["action"])
    states = _Numbering(log.states or [NO_STATE], known.states)
    state = np.zeros(len(log), np.int32) if log.state is None else log.state
    states.apply(state, bounds, events["state"])
    events["opens"][log.session_bounds[:-1]] = True
    events["time"] = np.nan if log.time is None else log.time
    if log.text is not None:
        uncut = np.array([text_id(action) for action in log.actions], np.int32)
        events["text"] = np.where(log.text == uncut[log.action], 0, log.text)
    return events, lambda user: _UserNames(user, actions, states, known.novel)


def _check_apart(log: Log, pretrain: Log) -> None:
    def openings(source: Log) -> dict[tuple[str, ...], str]:
        found = {}
        for user, name in enumerate(source.users):
            start, stop = source.user_bounds[user : user + 2]
            codes = source.action[start : min(stop, start + _SAME_START)].tolist()
            times = [] if source.time is None else source.time[start : start + 1].tolist()
            found[name, repr(times), *(source.actions[code] for code in codes)] = name
        return found

    scored, learned = openings(log), openings(pretrain)
    shared = [key for key in scored if key in learned]
    # Short histories can be alike by chance, unless the whole log is.
    if len(shared) == len(scored) or any(len(key) == 2 + _SAME_START for key in shared):
        raise InputError(
            f"{pretrain.name} holds events that {log.name} would then be scored on. "
            "Pretrain on other users, or on an earlier period."
        )
