"""The users of a `Store`: the latest are kept in memory, in step with the file.

Each event is committed to the file before `write` returns, or its `group` ends. Now and then a
*snapshot*, which is the user's saved predictor, takes the place of the user's events. The users in
memory are only a cache: each is first brought up to date with what other processes wrote, and is
dropped if a change fails.

Asking writes nothing. An answer waits in its user's ledger, and reaches the file as the mark of the
next event, or else with a snapshot.
"""

import json
import logging
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from spa_core.errors import InputError
from spa_core.logs.log import Log
from spa_core.predictors.predictor import Predictor, as_seconds, check_event
from spa_core.predictors.saving import Damaged, SessionId, encode_json
from spa_core.progress import Progress
from spa_core.shipping.answers import Answer, Answers, Ranking
from spa_core.shipping.calls import Call, LogCalls
from spa_core.shipping.ledger import Ledger, day_of
from spa_core.shipping.record import Record, forget_masked_texts, line_of
from spa_core.shipping.store_file import EVERY_USER, NewEvent, Outdated, StoreFile, UserRow, hashed
from spa_core.shipping.store_start import Start

SNAPSHOT_EVENTS = 1000
"""The fewest events after which a user's snapshot is due."""

# Saving and measuring take longer for a large user, so they wait for one event per so many bytes.
_BYTES_PER_SNAPSHOT_EVENT, _BYTES_PER_MEASURING_EVENT = 1000, 4000
_USER_BYTES = 50_000  # Python's objects around a model
_SPARE = 1.4  # what a user takes, with the unused room in its arrays and between them
_MOST_STRANGERS = 10_000  # sessions of unknown users whose answers are kept

logger = logging.getLogger("spa_core.store")


class NotInGroup(Exception):
    """A call cannot be part of a `Store.group_commit`. It has changed nothing."""


@dataclass(slots=True)
class _ActiveUser:
    """A user in memory."""

    row: UserRow
    predictor: Predictor
    ledger: Ledger
    events: int = 0
    """How many it has taken since its snapshot."""
    checked: int = -1
    """The count of outside changes when it was last up to date, or -1 if that is in doubt."""
    size: int = 0
    events_until_measured: int = 0
    postponed: int = 0
    """The events that it had when a snapshot last failed."""
    has_new_answers: bool = False
    """Whether the answers in its ledger differ from those in the file."""

    def take(self, call: Call, text: str | None = None) -> None:
        """Give an event to its predictor and its ledger."""
        call.give_to(self.predictor, text)
        self.ledger.take(call)
        self.events += 1
        self.events_until_measured -= 1

    def take_new(self, call: Call, text: str | None = None) -> NewEvent:
        """`take` an event that the file lacks, and return it as it is to be written."""
        content = encode_json(call)
        self.take(call, text)
        self.events_until_measured -= len(content) // _BYTES_PER_MEASURING_EVENT
        return self.row, self.events - 1, content

    @property
    def is_unsaved(self) -> bool:
        return bool(self.events) or self.has_new_answers

    @property
    def needs_snapshot(self) -> bool:
        waited = self.events - self.postponed
        return waited >= SNAPSHOT_EVENTS and waited * _BYTES_PER_SNAPSHOT_EVENT >= self.size


class Users:
    """The predictors of a file's users, for one thread at a time.

    A `user` is what the store's caller gave, and a `name` is that `hashed`.
    """

    def __init__(
        self, file: StoreFile, record: Record | None, start: Start, memory: int, max_sessions: int
    ) -> None:
        self._file, self._record, self._start = file, record, start
        self._memory, self._max_sessions = memory, max_sessions
        self._active: OrderedDict[bytes, _ActiveUser] = OrderedDict()  # the latest is last
        self._strangers = Answers(_MOST_STRANGERS)  # by name and session
        self._size = self._announcements_read = 0
        self._outside_changes = 0  # how often the file was found changed; opening it counts as one
        self.held_back: list[NewEvent] | None = None
        """Within a `group`, the events that wait for its commit."""
        self._lines: list[str] = []  # of those events, for the record

    def read(self, user: str | int) -> Predictor:
        """The user's predictor, up to date. Do not change it: all unknown users share one."""
        return self.asked(user)[1]

    def asked(self, user: str | int) -> tuple[bytes, Predictor]:
        """The user's name, to `give` them an answer, and what `read` returns."""
        active = self._used(name := hashed(user), user)
        return name, active.predictor if active else self._start.stranger

    def _used(self, name: bytes, user: str | int) -> _ActiveUser | None:
        try:
            active = self._current(name, user, writing=False)
        finally:
            if self.held_back is None:  # a group uses the file only as it ends
                self._file.finish()
        self._after_use(name)
        return active

    def give(self, name: bytes, session: SessionId, answer: Answer) -> None:
        """Keep the answer of a user who was just `asked`, for their next event to mark."""
        if not (session is None or type(session) in (str, int)):  # it can never have an event
            return
        if (active := self._active.get(name)) is None:
            self._strangers.give((name, session), answer)
            return
        active.ledger.answers.give(session, answer)
        active.has_new_answers |= type(answer) is Ranking
        active.events_until_measured -= len(active.ledger.answers) > 1

    def take_answer(self, name: bytes, session: SessionId) -> Answer | None:
        """Remove and return the last answer that a session was given."""
        as_stranger = self._strangers.pop((name, session)) if self._strangers.nbytes else None
        if (active := self._active.get(name)) is None:
            return as_stranger
        own = active.ledger.answers.pop(session)
        active.has_new_answers |= type(own) is Ranking
        return as_stranger if own is None else own

    def ledger(self, user: str | int) -> Ledger:
        """The user's ledger, up to date. An unknown user's is empty."""
        active = self._used(hashed(user), user)
        return active.ledger if active else Ledger()

    def ledgers(self, ids: range) -> Iterator[Ledger]:
        """Those of the users with these ids. The caller must `finish` with the file."""
        self._file.begin(writing=False)
        rows = self._file.users(ids)
        self.notice_changes()
        for row in rows:
            if row and (active := self._active.get(row.name)) and self._is_current(active):
                yield active.ledger
            elif row and (ledger := self._file.current_ledger(row)):
                yield ledger
            else:
                logger.warning("A user in %s is damaged, and is left out.", self._file.name)

    def _is_current(self, active: _ActiveUser) -> bool:
        return active.checked == self._outside_changes

    def with_new_answers(self) -> list[bytes]:
        """The names of the users in memory whose answers the file lacks."""
        return [name for name, each in self._active.items() if each.has_new_answers]

    def write(
        self,
        user: str | int,
        kind: str,
        session: SessionId,
        action: str = "",
        state: str | None = None,
        time: float | datetime | None = None,
        text: str | None = None,
        context: Mapping[str, str] | None = None,
    ) -> None:
        """Add an event of the `kind` "learn", "observe" or "end". The file never has its `text`."""
        check_event(action, state, text, session, context)  # here, so that its user is not dropped
        name, seconds = hashed(user), None if time is None else as_seconds(time)
        context = dict(context) if context else None
        unchecked = self._unchecked(name) if self.held_back is None and kind != "end" else None
        try:
            active = unchecked or self._current(name, user, writing=True)
            known = active.predictor if active else self._start.stranger
            answer = self.take_answer(name, session)
            if kind != "end" or session in known.open_sessions():
                active = active or self._add(name)
                mark = () if answer is None else answer.mark(action)
                counted = () if kind == "end" else (day_of(seconds), *mark)
                named = str(user) if active.ledger.user is None else None
                call = Call(kind, session, action, state, seconds, context, counted, named)
                calls, events = [call], [active.take_new(call, text)]
                # A loop over `open_sessions` would first copy them all.
                while len(sessions := active.predictor._sessions.slots) > self._max_sessions:
                    calls.append(Call("end", next(iter(sessions))))
                    events.append(active.take_new(calls[-1]))
                lines = [line_of(str(user), each) for each in calls] if self._record else []
                if self.held_back is None:
                    self._commit(events, lines)
                else:
                    self.held_back += events
                    self._lines += lines
        except NotInGroup:
            raise
        except BaseException as error:
            self.drop(name)  # it may have learned an event that the file lacks
            if not (unchecked and isinstance(error, Outdated)):
                raise
            self._file.finish()
            self.write(user, kind, session, action, state, time, text, context)
        finally:
            if self.held_back is None:
                self._file.finish()
        self._after_use(name)

    def _unchecked(self, name: bytes) -> _ActiveUser | None:
        """The user, if it is safe to leave the check for outside changes to the commit.

        That is a sixth faster, and is done until another process writes. But a commit that fails
        would lose the user's answers, and would show followers of the record a false line.
        """
        active = self._active.get(name)
        is_alone = self._outside_changes == 1 and self._record is None
        return active if is_alone and active and not active.ledger.answers else None

    def _commit(self, events: list[NewEvent], lines: list[str]) -> None:
        if self._record is None:
            self._file.commit_events(events)
        else:
            self._file.wait_to_write()  # first, so that the record has the store's order
            self._record.append(lines, lambda: self._file.commit_events(events))

    @contextmanager
    def group(self) -> Iterator[None]:
        """Commit the events that are written within it as it ends. If it raises, none is kept."""
        self.notice_changes()
        if self._outside_changes > 1:  # others could write first, as a group locks only at its end
            raise NotInGroup
        events = self.held_back = []
        try:
            yield
            if events:
                self._commit(events, self._lines)
        except BaseException:
            for row, _, _ in events:
                self.drop(row.name)
            raise
        finally:
            self.held_back, self._lines = None, []

    def learn_log(self, user: str | int, log: Log, progress: Progress) -> None:
        """Teach a user a whole log, and take a snapshot. If that fails, nothing changes."""
        with self._changing(user) as found:
            active = found or self._add(hashed(user))
            active.predictor.learn_log(log, progress)
            ledger = active.ledger
            ledger.take(Call("end", None, user=str(user)))
            if self._record is None:
                ledger.learned = None
                self._commit_snapshot(active)
            else:
                ledger.learned = None if ledger.learned is None else ledger.learned + len(log)
                calls = LogCalls(log).between(0, len(log))
                lines = (line_of(str(user), call) for call, _ in calls)
                self._record.append(lines, partial(self._commit_snapshot, active))
            active.events_until_measured = 0

    def rewrite(self, user: str | int, change: Callable[[Predictor], object]) -> None:
        """Alter a known user's predictor, and let no process keep the old one in memory."""
        with self._changing(user) as active:
            if active is not None:
                change(active.predictor)
                active.ledger.take(Call("end", None, user=str(user)))
                active.ledger.answers = Answers(self._max_sessions)  # they name actions
                self.drop(active.row.name)
                self._file.announce_erased(active.row.id)
                self._commit_snapshot(active)

    @contextmanager
    def _changing(self, user: str | int) -> Iterator[_ActiveUser | None]:
        """The user, within a transaction. If that raises, they are read from the file again."""
        name = hashed(user)
        try:
            self._file.begin(writing=True)
            yield self._current(name, user, writing=True)
        except BaseException:
            self.drop(name)
            raise
        finally:
            self._file.finish()
        self._after_use(name)

    def snapshot(self, name: bytes) -> InputError | None:
        """Put a snapshot in place of a user's events. If that fails, log and return the error."""
        was_active = name in self._active
        try:
            if (active := self._current(name, None, writing=True)) and active.is_unsaved:
                self._commit_snapshot(active)
        except InputError as error:
            logger.warning("A snapshot has to wait. %s", error)
            return error
        finally:
            if not was_active:
                self.drop(name)
            self._file.finish()
        return None

    def _commit_snapshot(self, active: _ActiveUser) -> None:
        content = active.predictor.saved_bytes()
        self._file.begin(writing=True)
        active.checked = -1  # if the commit is interrupted, the user is read again
        row = self._file.replace_snapshot(active.row, content, active.ledger.saved_bytes())
        self._file.commit()
        active.events, active.postponed, active.row = 0, 0, row
        active.checked, active.has_new_answers = self._outside_changes, False

    def notice_changes(self) -> None:
        """Note whether another process has written, and drop the users whom it has erased."""
        if not self._file.has_changed():
            return
        self._outside_changes += 1
        if announced := self._file.forgotten(self._announcements_read):
            self._announcements_read += len(announced)
            erased = set(announced)
            forget_masked_texts()
            for name, each in list(self._active.items()):
                if each.row.id in erased or EVERY_USER in erased:
                    self.drop(name)

    def _current(self, name: bytes, user: str | int | None, *, writing: bool) -> _ActiveUser | None:
        """The user as the file has them now, if it does. The caller must `finish` with the file.

        With `writing`, no other process can write until then.
        """
        if self.held_back is not None:
            # Within a group nothing can be loaded, saved or let go of.
            active = self._active.get(name)
            is_full = self._size > self._memory
            if active is None or active.checked < 0 or active.needs_snapshot or is_full:
                raise NotInGroup
            return active
        if writing:
            self._file.wait_to_write()
        self.notice_changes()
        active = self._active.get(name)
        if active is not None and self._is_current(active):
            return active
        self._file.begin(writing=writing)
        return self._catch_up(name, user)

    def _catch_up(self, name: bytes, user: str | int | None) -> _ActiveUser | None:
        active = self._active.get(name)
        self.drop(name)  # until it is whole again
        try:
            if (row := self._file.find(name)) is None:
                self._start.update(self._file)
                return None
            if active is None or active.row != row:
                active = self._loaded(row, active)
            for content in self._file.events(row, active.events):
                active.take(Call(*json.loads(content)))
        except Damaged:
            who = "A user" if user is None else f"User {user!r:.60}"
            raise InputError(
                f"{who} in {self._file.name} is damaged. Restore a copy of the store, or forget "
                "that user."
            ) from None
        return self._keep(active)

    def _loaded(self, row: UserRow, before: _ActiveUser | None) -> _ActiveUser:
        """A user as of their snapshot. This process had them as `before` until that was taken."""
        ledger = Ledger.loaded(self._file.ledger(row), self._max_sessions)
        active = _ActiveUser(row, self._predictor(row), ledger)
        # If the snapshot has events that were not seen here, any answer may have been overtaken.
        if before and (before.row.id, before.ledger.changes) == (row.id, ledger.changes):
            for session, answer in before.ledger.answers:
                ledger.answers.give(session, answer)
            active.has_new_answers = before.has_new_answers
        return active

    def _predictor(self, row: UserRow) -> Predictor:
        self._start.update(self._file)
        if content := self._file.snapshot(row):
            return self._start.loaded(content, f"A user in {self._file.name}")
        return self._start.predictor.clone()

    def _add(self, name: bytes) -> _ActiveUser:
        row, ledger = self._file.add(name), Ledger(self._max_sessions)
        return self._keep(_ActiveUser(row, self._start.predictor.clone(), ledger))

    def _keep(self, active: _ActiveUser) -> _ActiveUser:
        active.checked = self._outside_changes
        self._active[active.row.name] = active
        self._size += active.size
        return active

    def drop(self, name: bytes) -> None:
        """Let go of a user in memory."""
        if (active := self._active.pop(name, None)) is not None:
            self._size -= active.size

    def forget(self, user: str | int) -> None:
        """Erase a user from the file and every record that it has had, and let go of them."""
        self.drop(name := hashed(user))
        forget_masked_texts()
        for key, _ in self._strangers:
            if key[0] == name:
                self._strangers.pop(key)
        self._file.erase(name)  # other writers now wait until `finish`
        own = [self._record.path] if self._record else []
        for path in dict.fromkeys([*own, *self._file.records()]):
            Record(path).erase(str(user))

    def clear(self) -> None:
        """Let go of all users in memory for good."""
        self._active.clear()

    def _after_use(self, name: bytes) -> None:
        """Make this user the latest, take a snapshot if one is due, and keep within the memory."""
        if (active := self._active.get(name)) is None:
            return
        self._active.move_to_end(name)
        if active.events_until_measured <= 0:
            size = int(
                _SPARE * (_USER_BYTES + active.predictor.memory_used() + active.ledger.nbytes)
            )
            self._size += size - active.size
            active.size = size
            soon = 8 + active.events  # a new user grows fastest
            active.events_until_measured = min(size // _BYTES_PER_MEASURING_EVENT, soon)
        if self.held_back is not None:
            return
        if active.needs_snapshot and self.snapshot(name) is not None:
            active.postponed = active.events
        while self._size > self._memory and len(self._active) > 1:
            earliest = next(iter(self._active))
            if self._active[earliest].is_unsaved:
                self.snapshot(earliest)
            self.drop(earliest)
