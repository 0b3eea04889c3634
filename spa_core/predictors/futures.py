"""What really comes later in each event's session. Scoring reads it, and no model ever does."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import END, NOTHING, Names, session_starts
from spa_core.predictors.timing.estimates import durations_in

UNSCORED = -1
"""In place of a position: an event that is played, but whose outcome nobody reads."""


class Future(NamedTuple):
    """One event and all the later ones of its session."""

    events: Array
    names: Names

    def actions(self, most: int | None = None) -> list[str]:
        """The actions of the first `most` events, or of all."""
        known = self.names.actions.names
        return [known[number] for number in self.events["action"][:most].tolist()]


@dataclass(frozen=True, eq=False)
class Sessions:
    """A stream's events, which are sorted into their sessions when one is first asked for."""

    events: Array
    user_bounds: Array
    names: Callable[[int], Names]
    given: Array | None = None
    """By slot: its session's first event, if the protocol keeps that out of `events`."""

    @cached_property
    def _sorted(self) -> tuple[Array, Array, Array]:
        """The events, session by session; and each position's place and session's end there."""
        events = self.events.copy()
        events["opens"][self.user_bounds[self.user_bounds < len(events)]] = True
        events["opens"] |= events["action"] == NOTHING  # what has not come is in no one's future
        starts = session_starts(events)
        order = np.argsort(starts, kind="stable")
        return events[order], np.argsort(order), starts[order].searchsorted(starts, "right")

    @property
    def lengths(self) -> Array:
        """By position: how many events its `Future` has."""
        _, place, end = self._sorted
        lengths: Array = end - place
        return lengths

    @cached_property
    def durations(self) -> Array:
        """By position: the seconds from the event before to this one, and to its session's end."""
        events, place, _ = self._sorted
        if self.given is None:
            return durations_in(events, NOTHING)[place]
        end, began = self.names(0).actions.get(END), self.given["time"][events["session"]]
        return durations_in(events, end, began)[place]

    def future(self, position: int) -> Future:
        """What comes from the event at `position` on."""
        events, place, end = self._sorted
        user = int(self.user_bounds.searchsorted(position, "right")) - 1
        return Future(events[place[position] : end[position]], self.names(user))


@dataclass(frozen=True, eq=False)
class Futures:
    """The futures of some events that are played. It is sliced along with them."""

    sessions: Sessions
    positions: Array
    """For each event: its position in `sessions`, or UNSCORED."""
    every: int = 1
    """Only one of every so many positions is asked about."""

    def __getitem__(self, part: slice | Array) -> "Futures":
        return replace(self, positions=self.positions[part])

    def with_unscored(self, indexes: Array) -> "Futures":
        """The same, with an UNSCORED event put in before each of these indexes."""
        return replace(self, positions=np.insert(self.positions, indexes, UNSCORED))

    def asked(self) -> list[int]:
        """The indexes of the events to ask about."""
        stretch, place = np.divmod(self.positions.astype(np.int64), self.every)
        # The place varies from stretch to stretch, or a routine might be met at one step only.
        scrambled = (stretch * stretch % 1_000_003 * 0x2545F491 + stretch * 0x61C88647) >> 16
        chosen = np.flatnonzero((self.positions != UNSCORED) & (place == scrambled % self.every))
        has_come = self.sessions.events["action"][self.positions[chosen]] != NOTHING
        indexes: list[int] = chosen[has_come].tolist()
        return indexes

    def durations(self) -> Array:
        """Each event's `Sessions.durations`, which are NaN if it is unscored."""
        is_unscored = self.positions[:, None] == UNSCORED
        return np.where(is_unscored, np.nan, self.sessions.durations[self.positions])

    def of(self, index: int) -> Future:
        """The future of one of the events."""
        return self.sessions.future(int(self.positions[index]))
