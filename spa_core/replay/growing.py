"""A race whose events are still coming: typed, or read from a growing file."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream, as_one_user
from spa_core.logs.log import Log
from spa_core.predictors.base import Predictor
from spa_core.predictors.events import EVENT, Names, OwnNames, Vocabulary
from spa_core.replay.race import Race, probe
from spa_core.replay.run import Run


class NewEvent(NamedTuple):
    action: str
    state: str
    text: int
    time: float
    opens: bool


def empty_stream(prelude: Array, names: Names) -> Stream:
    return Stream(np.zeros(0, EVENT), np.zeros(2, np.int64), lambda user: names, prelude, names)


def stream_after(pretrain: Log | None, log: Log | None = None) -> Stream:
    """`Stream.of`, where there may be no log yet."""
    if log is not None:
        return Stream.of(log, pretrain)
    return empty_stream(*(as_one_user(pretrain) if pretrain else (np.zeros(0, EVENT), OwnNames())))


class GrowingRace(Race):
    """Events join the last user's. A stream is succeeded, never changed: threads are reading it."""

    def __init__(
        self, stream: Stream, users: Sequence[str], setup: Setup, *, opens: bool, state: str
    ) -> None:
        self._buffer, self._starts = stream.events, stream.user_bounds[:-1]
        self._finished: list[Callable[[], Names]] = [
            partial(stream.names, user) for user in range(len(self._starts) - 1)
        ]
        self._prelude, self._prelude_names = stream.prelude, stream.prelude_names
        self._names = self._used(stream.names(len(self._finished)), len(stream))
        self._next_state = state
        upcoming = probe(opens=opens, state=self._names.states.peek(state))
        super().__init__(self._stream_of(len(stream)), users, setup, upcoming)

    @property
    def state(self) -> str:
        return self._next_state if self.cursor == len(self.stream) else super().state

    def append(self, events: Sequence[NewEvent], next_state: str, user: str | None = None) -> None:
        """The cursor follows, if it was at the end. Another `user` becomes the last."""
        size, total = len(self.stream), len(self.stream) + len(events)
        shared = size if user in (None, self.users[-1]) else self._make_last(user or "")
        if total > len(self._buffer):
            self._buffer = np.concatenate([self._buffer[:size], np.zeros(total + 64, EVENT)])
        actions, states = self._names.actions, self._names.states
        self._buffer[size:total] = [
            (actions.add(action), states.add(state), text, time, opens, False)
            for action, state, text, time, opens in events
        ]
        self._succeed(total, shared, False, next_state)

    def rewind(self, size: int, *, opens: bool, state: str) -> None:
        """Keep the first `size` events, and expect one like this next."""
        if size < len(self.stream):
            self._buffer = self._buffer[:size].copy()
        self._names = self._used(self._names, size)
        self._succeed(size, size, opens, state)

    def _make_last(self, user: str) -> int:
        """Returns how many events stay where they were."""
        size, names = len(self.stream), self._names
        if size == 0:
            self.users = [user]
            return 0
        self._finished, users = [*self._finished, lambda: names], list(self.users)
        viewed = None if self.viewed_user is None else users[self.viewed_user]
        start = stop = size
        returning = self._prelude_names
        if user in users:
            place = users.index(user)
            start, stop = self.stream.user_bounds[place : place + 2].tolist()
            returning = self._finished.pop(place)()
            del users[place]
            events = self.stream.events
            self._buffer = np.concatenate([events[:start], events[stop:], events[start:stop]])
            self._starts = np.append(self._starts[:place], self._starts[place + 1 :] - stop + start)
        self._starts = np.append(self._starts, size - stop + start)
        self.users, self._names = [*users, user], self._used(returning, size)
        self.viewed_user = None if viewed is None else self.users.index(viewed)
        return start

    def _used(self, names: Names, size: int) -> OwnNames:
        """The names that the last user's first events use, so a new one gets the next number."""
        learned = self._prelude, self._buffer[self._starts[-1] : size]

        def first(vocabulary: Vocabulary, column: str) -> Vocabulary:
            highest = max(int(events[column].max(initial=-1)) for events in learned)
            return Vocabulary(vocabulary.names[: highest + 1])

        return OwnNames(first(names.actions, "action"), first(names.states, "state"), names.novel)

    def _succeed(self, size: int, shared: int, opens: bool, state: str) -> None:
        following = self.cursor == len(self.stream)
        self._next_state = state
        self.upcoming = probe(opens=opens, state=self._names.states.peek(state))
        self.stream = self._stream_of(size)
        for run in self.runs:
            run.retarget(self.stream, self.upcoming, shared)
        self.seek(size if following else self.cursor)

    def _stream_of(self, size: int) -> Stream:
        finished, last = self._finished, self._names
        return Stream(
            self._buffer[:size],
            np.append(self._starts, size),
            lambda user: finished[user]() if user < len(finished) else last,
            self._prelude,
            self._prelude_names,
        )

    def _new_run(self, predictor: Predictor) -> Run:
        run = super()._new_run(predictor)
        run.is_growing = True
        return run
