"""One user's composer: its tables, and the events that it has yet to learn.

Events wait in a queue until a completion is wanted, the composer is saved, or the queue is full.
The result is the same whenever that happens.
"""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from spa_core.compiler import Array
from spa_core.compiler.signals import signals_deferred, uninterrupted
from spa_core.predictors.composer import saving
from spa_core.predictors.composer.choice import BEFORE, TURN, Chooser
from spa_core.predictors.composer.known import emptied, new_known, with_actions
from spa_core.predictors.composer.search import (
    AUTO,
    COUNT,
    NO_LIKELIEST,
    NO_TEXT,
    NOTE,
    PROGRAM,
    TRAIN,
    Tables,
    is_full,
    new_tables,
)
from spa_core.predictors.composer.signs import NO_STATUS, NOT_FOUND
from spa_core.predictors.composer.text import FIRST_ACTION
from spa_core.predictors.event import ASK, EVENT, LEARN, NOTHING, Row, event_bytes
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import KEYS
from spa_core.predictors.structures.pool import Record, can_hold, copied, enlarged, in_use, regions

MOST_QUEUED = 1 << 16
WORTH_COMPILING = 300  # turns
AT_ONCE = 2048  # turns, for which Ctrl-C has to wait
_EVENT_BYTES = EVENT.itemsize
_TRAINED = 7  # the network trains on one line in so many; on more, it saves no more keys
_BYTES_PER_FOLLOWER = 64
_NO_LINES = (NOTHING,) * BEFORE


class Composer:
    """The counts and weights by which lines are composed, and the events that they still lack.

    It takes *resolved* events, which stay true when states and contexts are renumbered: `state` is
    a lasting key for the state, and `context` says how the line ended (see `signs`).
    """

    def __init__(self, most_bytes: int, compose: int = AUTO, start: Record | None = None) -> None:
        self._compose = compose
        self._most_followers, self._start = most_bytes // _BYTES_PER_FOLLOWER, start
        self._queue = bytearray()  # of resolved EVENTs
        self._most_queued = min(MOST_QUEUED, self._most_followers // 4)
        self._before: dict[int, tuple[int, ...]] = {}  # by slot: its last actions, latest first
        self._clock = 0
        self._tables: Tables | None = None
        self._most_strings = self._most_followers
        self.knows_old_lines = False
        """Whether it has been told of the actions that were learned before it was made."""
        self.is_interpreted = False

    @property
    def tables(self) -> Tables:
        """What it has learned. A composer that only queues events has not made them yet."""
        if self._tables is None:
            self._tables = self._tables_around(saving.started_chooser(self._own_start()))
        return self._tables

    def _own_start(self) -> Record:
        return saving.shipped_start() if self._start is None else self._start

    def _tables_around(self, chooser: Chooser) -> Tables:
        return new_tables(chooser, self._own_start(), self._most_followers, self._compose)

    def add(self, event: Row) -> None:
        """Queue one resolved event."""
        self._queue += event_bytes(*event)
        if len(self._queue) == WORTH_COMPILING // 3 * _EVENT_BYTES and not self.is_interpreted:
            PROGRAM.request()  # in the background, so that saving need not wait for it

    def extend(self, events: Array) -> None:
        """Queue resolved events."""
        self._queue += events.tobytes()

    def make_room(self, actions: Sequence[str], known: int) -> None:
        """If the queue is full, learn only its oldest events, so that no one call takes long.

        Its limit is then lowered too: once it has overflowed, a long queue saves no work.
        """
        if len(self._queue) > self._most_queued * _EVENT_BYTES:
            self.catch_up(actions, known, left=self._most_queued)
            self._most_queued = max(self._most_queued - AT_ONCE * 3 // 4, AT_ONCE)

    def turns(self, events: Array) -> Array:
        """Move the sessions through these resolved events, and return a TURN for each."""
        rows, sessions, clock = list[tuple[int, ...]](), self._before, self._clock
        for action, state, _, _, slot, ending, opens, mode in events.tolist():
            before = _NO_LINES if opens else sessions.get(slot, _NO_LINES)
            tasks = 0
            if mode == LEARN:
                tasks = NOTE | COUNT | (0 if clock % _TRAINED else TRAIN)
            rows.append((action, state, *before, clock + 1, ending, tasks))
            if mode != ASK:
                sessions[slot] = (action, *before[:-1])
            if mode == LEARN:
                clock += 1
        self._clock = clock
        return np.array(rows, np.int32).reshape(-1).view(TURN)

    def catch_up(self, actions: Sequence[str], known: int, left: int = 0) -> None:
        """Learn the queue until at most `left` events wait, with the first `known` `actions`."""
        if new := actions[self.tables.known.lines.actions.fill["used"] : known]:
            with signals_deferred():
                self._tables = self.tables._replace(known=with_actions(self.tables.known, new))
        self._wait_if_worthwhile(len(self._queue) // _EVENT_BYTES)
        while len(self._queue) > left * _EVENT_BYTES:
            with signals_deferred():
                turns = self.turns(np.frombuffer(self._queue[: AT_ONCE * _EVENT_BYTES], EVENT))
                del self._queue[: AT_ONCE * _EVENT_BYTES]
                self.play(turns[turns["tasks"] != 0])

    def _wait_if_worthwhile(self, turns: int) -> None:
        if turns > WORTH_COMPILING and not self.is_interpreted:
            PROGRAM.compile()

    def note(self, actions: Array) -> None:
        """Take in the actions that can be suggested whole, oldest first."""
        self._wait_if_worthwhile(len(actions) // 20)
        self.play(self._old_turns(actions, NOTE))
        self.knows_old_lines = True

    def forget(self, actions: Array) -> None:
        """Offer these lines no more, once it has caught up. The others must be noted again."""
        known = self.tables.known
        known.facts.items["ending"][actions[actions < known.facts.fill["used"]]] = NO_STATUS
        self._tables, self.knows_old_lines = self.tables._replace(known=emptied(known)), False

    def recount(self, actions: Array, states: Sequence[int]) -> None:
        """Keep the network, but count nothing except these lines: each once, oldest first."""
        start = self._own_start().copy()
        start["weights"] = self.tables.chooser.net["weights"]
        chooser = saving.started_chooser(start)
        self._tables = self._tables_around(chooser)._replace(known=self.tables.known)
        turns = self._old_turns(actions, COUNT)
        turns["state"] = states
        turns["clock"] = np.maximum(turns["clock"] + self._clock + 1, 0)
        for back in range(BEFORE):
            earlier = np.append(_NO_LINES[: back + 1], actions)
            turns["before"][:, back] = earlier[: len(actions)]
        self._wait_if_worthwhile(len(turns))
        self.play(turns)

    def _old_turns(self, actions: Array, tasks: int) -> Array:
        turns = np.zeros(len(actions), TURN)
        turns["action"], turns["tasks"] = actions, tasks
        turns["clock"] = np.arange(-len(actions), 0)
        turns["ending"] = self.tables.known.facts.items["ending"][actions]
        return turns

    def play(self, turns: Array, lists: Array = NO_LIKELIEST, typed: Array = NO_TEXT) -> Array:
        """Do the turns' tasks. Returns the keys of each that was typed."""
        keys, done = np.zeros(len(turns), KEYS), 0
        while done < len(turns):
            tables = self._with_room()
            play = uninterrupted(PROGRAM, self.is_interpreted)
            done = play(tables, turns, lists, typed, keys, done)
            if done < len(turns):
                self._tables = enlarged(tables)
        return keys

    def _with_room(self) -> Tables:
        """Its tables, compacted if they are full, and with a place for every known line."""
        tables = self.tables
        text, forgets = tables.chooser.text, is_full(tables)
        used = max(text.strings.fill["used"], text.pieces.fill["used"])
        if forgets or used > self._most_strings:
            chooser = saving.compacted(tables.chooser, self._clock, forgets)
            chooser.net["rate"] = tables.chooser.net["rate"]
            self._most_strings = self._most_followers + int(chooser.text.strings.fill["used"])
            tables = tables._replace(chooser=chooser)
        lines = FIRST_ACTION + int(tables.known.lines.actions.fill["used"])
        if not can_hold(tables.chooser.text.lines, lines):
            tables = enlarged(tables)
        tables.chooser.text.lines.fill["used"], self._tables = lines, tables
        return tables

    def clone(self) -> Self:
        """An independent copy."""
        twin = copy.copy(self)
        twin._queue, twin._before = self._queue.copy(), dict(self._before)
        twin._tables = self._tables and copied(self._tables)
        return twin

    @property
    def nbytes(self) -> int:
        """The memory that it has in use."""
        return len(self._queue) + sum(each.used for each in regions(self._tables or ()))

    def save(self, slots: Sequence[int], actions: int) -> dict[str, Array]:
        """What it has learned, once it has caught up. The model saves the sessions' actions."""
        read = [BEFORE - self._before.get(slot, _NO_LINES).count(NOTHING) for slot in slots]
        own = {"composing.clock": np.array(self._clock), "composing.read": np.array(read, int)}
        own["composing.endings"] = endings = np.zeros(actions, int)
        facts = in_use(self.tables.known.facts)[:actions]
        endings[: len(facts)] = facts["ending"]
        return own | saving.save(self.tables.chooser)

    def load(self, saved: Saved, sessions: Sequence[list[int]]) -> None:
        """Take on what `save` gave, with each session's latest actions, oldest first."""
        self._clock = int(saved.integers("composing.clock", ()))
        read = saved.integers("composing.read", len(sessions), high=BEFORE).tolist()
        for slot, actions in enumerate(sessions):
            self._before[slot] = (*actions[::-1][: read[slot]], *_NO_LINES)[:BEFORE]
        self._tables = self._tables_around(saving.load(saved, self._clock))
        if saved.version > 2:
            endings = saved.integers("composing.endings", high=NOT_FOUND)
            self._tables = self._tables._replace(known=new_known(endings))
