"""Events as models take them: with numbers in place of their strings."""

import math
import struct
import threading
from collections.abc import Mapping, Sequence

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.event import NO_STATE, Event, text_id
from spa_core.vocabulary import Vocabulary

END = "(end)"
"""The outcome that follows a session's last action, for a model that is trained offline."""
NOTHING = -1
"""In place of an action's number: the end of a list, or an event that has not happened yet."""


LATEST_TIME = 1e15
"""Times that are this far from 1970 count as unknown."""

LEARN, OBSERVE, ASK = range(3)
"""What a model does with an event after predicting it: learn it and move its session on, only
move its session on, or nothing."""

_FIELDS = {
    "action": "i",
    "state": "i",
    "time": "d",
    "text": "i",
    "session": "i",  # a slot in the model's table of sessions, which a later session may reuse
    "context": "i",  # a row of `Names.contexts`
    "opens": "?",  # whether it is its session's first, so that the slot is cleared
    "mode": "B",  # LEARN, OBSERVE or ASK
}
EVENT = np.dtype(list(_FIELDS.items()))
"""An `Event` with numbers for its strings. `Names` says what they stand for."""
_PACKED = struct.Struct("=" + "".join(_FIELDS.values()))
pack_event = _PACKED.pack_into
"""Writes the fields of one EVENT into a buffer, several times faster than numpy does."""
event_bytes = _PACKED.pack
"""The fields of one EVENT as its bytes."""
Row = tuple[int, int, float, int, int, int, bool, int]
"""The fields of one EVENT."""


def coming_event(*, state: int, session: int = 0, opens: bool = False) -> Array:
    """One EVENT that a model is only asked about. It holds all that may be known beforehand."""
    return np.array([(NOTHING, state, math.nan, 0, session, 0, opens, ASK)], EVENT)


def coming_after(event: np.void) -> Array:
    """The coming event that follows this one, in the same session and state."""
    return coming_event(state=event["state"], session=event["session"])


def coming_for(event: np.void) -> Array:
    """The `coming_event` for a numbered event."""
    return coming_event(state=event["state"], session=event["session"], opens=event["opens"])


class Contexts:
    """The context values of numbered events, as a table. Row 0 is an event without any."""

    def __init__(self) -> None:
        self.columns = Vocabulary[str]()
        self.ids: Array = np.zeros((1, 0), np.int32)
        """The `text_id` of each value, or 0 for none. This is what kernels read."""
        self._values: Array = np.zeros((1, 0), object)
        self._rows = 1

    def values(self, row: int) -> dict[str, str]:
        """One event's context, by column."""
        pairs = zip(self.columns.names, self._values[row], strict=False)
        return {column: value for column, value in pairs if value}

    def add(self, context: Mapping[str, str]) -> int:
        """Add a row for one event, and return it."""
        if not context:
            return 0
        columns = self.columns.encode(context).tolist()
        row = self._take(1)
        self._values[row], self.ids[row] = "", 0
        for column, value in zip(columns, context.values(), strict=True):
            self._values[row, column] = value
            self.ids[row, column] = text_id(value) if value else 0
        return row

    def extend(self, table: Mapping[str, tuple[Array, Sequence[str]]], events: int) -> int:
        """Add a row for each event, given each column's codes and values. Returns the first."""
        columns = self.columns.encode(table).tolist()
        first = self._take(events)
        rows = slice(first, first + events)
        self._values[rows], self.ids[rows] = "", 0
        for column, (codes, values) in zip(columns, table.values(), strict=True):
            self._values[rows, column] = np.array(values, object)[codes]
            self.ids[rows, column] = np.array([(v and text_id(v)) or 0 for v in values])[codes]
        return first

    def clear(self) -> None:
        """Let go of the rows, but keep the columns."""
        self._rows = 1

    def _take(self, rows: int) -> int:
        first, (height, width) = self._rows, self.ids.shape
        if first + rows > height or len(self.columns) > width:
            taller = max(first + rows, 2 * first) - height if first + rows > height else 0
            more = (0, taller), (0, len(self.columns) - width)
            self._values, self.ids = np.pad(self._values, more), np.pad(self.ids, more)
        self._rows += rows
        return first


class Names:
    """What the numbers in one user's events stand for.

    Actions and states are numbered in the order in which they first come.
    """

    _novel_lock = threading.Lock()  # the threads of a run share its novel actions

    def __init__(self, actions: Sequence[str] = (), states: Sequence[str] = ()) -> None:
        self.actions, self.states = Vocabulary(actions), Vocabulary(states)
        self.novel = Vocabulary[str]()
        """Actions that a plug-in predicted though they had never come. See `novel_number`."""
        self.contexts = Contexts()
        self._asked_state = NO_STATE

    @property
    def sizes(self) -> tuple[int, int, int]:
        """How many actions, states and context columns there are."""
        return len(self.actions), len(self.states), len(self.contexts.columns)

    def copy(self, actions: int | None = None, states: int | None = None) -> "Names":
        """Names that can grow apart from these, starting from their first so many, or from all.

        The two go on sharing their novel actions and their contexts, which only ever grow.
        """
        names = Names(self.actions.names[:actions], self.states.names[:states])
        names.novel, names.contexts = self.novel, self.contexts
        return names

    def with_all_but_actions_of(self, other: "Names") -> "Names":
        """These names, which now share the other's states and contexts."""
        self.states, self.contexts = other.states, other.contexts
        self._asked_state = other._asked_state
        return self

    def numbered(self, event: Event, slot: int, opens: bool) -> Row:
        """The fields of the EVENT for learning `event`, whose new strings are added."""
        action, state = self.actions.add(event.action), self.states.add(event.state)
        context = self.contexts.add(event.context)
        return action, state, event.time, event.text, slot, context, opens, LEARN

    def state_number(self, state: str) -> int:
        """The number that a state has or would get. Asking about a state must not add it."""
        self._asked_state = state
        return self.states.get(state, len(self.states.names))

    def state_name(self, number: int) -> str:
        """The state with this number, which may have just come from `state_number`."""
        return self.states.names[number] if number < len(self.states) else self._asked_state

    def novel_number(self, action: str) -> int:
        """The number under which a model lists an action that never came: -2, -3 and so on."""
        with self._novel_lock:
            return -2 - self.novel.add(action)

    def action_name(self, number: int) -> str:
        """The action with this number, novel or not."""
        return self.actions.names[number] if number >= 0 else self.novel.names[-2 - number]


def is_one_session(events: Array) -> bool:
    """Whether what comes after these events continues their session, as they have only one.

    Such a log does not show how sessions begin. In a new session, its very first action would be
    the only one ever seen to begin one, and so be predicted with certainty.
    """
    return int(np.count_nonzero(events["opens"])) == 1


def session_starts(events: Array) -> Array:
    """For each numbered event, the index of the first of `events` that is in its session."""
    by_slot = np.argsort(events["session"], kind="stable")
    begins = events["opens"][by_slot] | (np.diff(events["session"][by_slot], prepend=-1) != 0)
    starts = np.empty(len(events), np.int64)
    starts[by_slot] = by_slot[np.maximum.accumulate(np.where(begins, np.arange(len(events)), 0))]
    return starts


def sessions_overlap(events: Array) -> bool:
    """Whether some session goes on after an event of another."""
    return bool((np.diff(events["session"]).astype(bool) & ~events["opens"][1:]).any())


def whole_sessions(events: Array) -> Array | None:
    """The order that plays numbered events a session at a time; None if they stand so already."""
    if not sessions_overlap(events):
        return None
    return np.argsort(session_starts(events), kind="stable")
