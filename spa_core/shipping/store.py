"""Many users' predictors, kept in one file that threads and processes can share."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date, datetime
from pathlib import Path
from time import monotonic, sleep
from typing import Any, Self, TypeAlias, TypeVar
from weakref import WeakSet, ref

from spa_core.errors import InputError
from spa_core.files import check_output
from spa_core.logs.log import Log
from spa_core.predictors.base import Base
from spa_core.predictors.model import Explanation, Prediction
from spa_core.predictors.offer import Offer
from spa_core.predictors.predictor import Predictor, compile_for
from spa_core.predictors.questions.next_action import NEXT_ACTION
from spa_core.predictors.questions.typing import TYPING
from spa_core.predictors.saving import SessionId
from spa_core.predictors.timing.estimates import TimePrediction
from spa_core.progress import Progress, silent
from spa_core.shipping.answers import Suggestions, ranked
from spa_core.shipping.database import FileError
from spa_core.shipping.ledger import Ledger
from spa_core.shipping.record import Record
from spa_core.shipping.stats import DailySums, Stats
from spa_core.shipping.store_file import StoreFile
from spa_core.shipping.store_start import Start
from spa_core.shipping.store_users import NotInGroup, Users, logger

EVERYONE = "everyone"
"""The usual name of the one user of a model that all visitors share."""
MEMORY = 300_000_000
MAX_SESSIONS = 1000
SNAPSHOT_SECONDS = 300.0
"""How often all users who have events get a snapshot."""
UPKEEP_SECONDS = 1.0
USERS_PER_STEP = 32
"""How many users `stats` and `users` read while other calls wait. That takes 1 to 2 ms."""

_Result = TypeVar("_Result")
InSteps: TypeAlias = Iterator[_Result | None]
"""Long work in short steps. It yields None after each, and its result after the last."""


class Store:
    """A predictor for each of many users, in one SQLite file. With no `path`, it is in memory.

    Each user starts as a copy of `predictor`, which may be a spec or a class, on `base` if one is
    given. The file keeps the parameters and a trained predictor for later openings. The latest
    users stay in about `memory` bytes. When a user has more than `max_sessions` open, the one that
    has waited longest ends. With `record`, the events are also kept in that file, as a log, and
    later openings go on with that file for as long as it is there.

    The methods are those of a `Predictor`, with the user first. A user is named by a string or an
    integer, and 7 is the same as "7". Threads and processes may share a store, even for one user.

    >>> with Store(None, "fxl") as store:
    ...     for action in "open edit open".split():
    ...         store.learn("ann", action)
    ...     store.predict("ann"), store.ask("typing", "ann", "e"), store.predict("bob")
    ([Prediction(action='edit', probability=1.0)], 'edit', [])
    """

    def __init__(
        self,
        path: str | Path | None,
        predictor: str | type | Predictor = "mixer",
        base: Base | str | Path | None = None,
        *,
        memory: int = MEMORY,
        max_sessions: int = MAX_SESSIONS,
        record: str | Path | None = None,
    ) -> None:
        if memory < 0 or max_sessions < 1:
            raise InputError("memory must be 0 or more bytes, and max_sessions 1 or more.")
        self._start, self._file = Start(predictor, base), StoreFile(path)
        self._record = None if record is None else Record(record)
        self._lock = threading.RLock()
        self._is_closed = self._has_upkeep = False
        with _opening:
            try:
                self._file.open()
                if record is None and (ongoing := self._file.ongoing_record()):
                    self._record = Record(ongoing)
                self._users = Users(self._file, self._record, self._start, memory, max_sessions)
                self._start.agree_with(self._file, self._users.snapshot)
                if self._record is not None:
                    self._record.append([])  # which makes the file, or refuses it
                    self._file.note_record(self._record.path)
                self._file.finish()
            except BaseException:
                self._close_files()
                raise
            _stores.add(self)

    @property
    def predictor(self) -> Predictor:
        """What each new user is a copy of."""
        return self._start.predictor

    def compile(self, *, typing: bool = False) -> Self:
        """Wait until it runs at full speed, as `Predictor.compile` does."""
        self.predictor.compile(typing=typing)
        return self

    def learn(
        self,
        user: str | int,
        action: str,
        *,
        state: str | None = None,
        time: float | datetime | None = None,
        text: str | None = None,
        session: SessionId = None,
        context: Mapping[str, str] | None = None,
    ) -> None:
        """`Predictor.learn` for one user. Once it returns, the event is in the file."""
        with self._lock:
            self._open_users().write(user, "learn", session, action, state, time, text, context)

    def observe(
        self,
        user: str | int,
        action: str,
        *,
        state: str | None = None,
        time: float | datetime | None = None,
        text: str | None = None,
        session: SessionId = None,
        context: Mapping[str, str] | None = None,
    ) -> None:
        """Move a user's session on as `learn` does, but learn nothing."""
        with self._lock:
            self._open_users().write(user, "observe", session, action, state, time, text, context)

    def end_session(self, user: str | int, session: SessionId = None) -> None:
        """Forget the recent actions of a user's session, but nothing that was learned."""
        with self._lock:
            self._open_users().write(user, "end", session)

    def learn_log(self, user: str | int, log: Log, progress: Progress = silent) -> None:
        """`Predictor.learn_log` for one user, in one snapshot. Other calls wait meanwhile."""
        compile_for([self.predictor], len(log), progress)
        with self._using_file():
            self._users.learn_log(user, log, progress)

    @contextmanager
    def group_commit(self) -> Iterator[None]:
        """Write the events of the calls within it together, as it ends, which is quicker.

        If it raises, none of them is learned. A call raises `NotInGroup` if it must be made outside
        a group, as for a user who is not in memory. So does the group, once another process has
        written. Other threads wait meanwhile.
        """
        with self._using_file(), self._users.group():
            yield

    def ask(self, question: str, /, user: str | int, *args: Any, **named: Any) -> Any:
        """`Predictor.ask` for one user: the answer to the question of this name."""
        if question in (NEXT_ACTION.name, TYPING.name):  # their answers are counted
            method = self.predict if question == NEXT_ACTION.name else self.complete
            return method(user, *args, **named)
        with self._lock:
            return self._open_users().read(user).ask(question, *args, **named)

    def predict(
        self,
        user: str | int,
        top_k: int = 3,
        threshold: float = 0.0,
        *,
        state: str | None = None,
        among: Iterable[str] | Offer | None = None,
        prefix: str = "",
        session: SessionId = None,
    ) -> list[Prediction]:
        """`Predictor.predict` for one user. Asking about an unknown user stores nothing."""
        if among is not None and isinstance(among, Iterator):  # a tie is asked about again
            among = list(among)
        with self._lock:
            name, own = self._open_users().asked(user)
            best, ranking = ranked(
                lambda depth: own.predict(
                    depth, threshold, state=state, among=among, prefix=prefix, session=session
                ),
                top_k,
                among.patterns if isinstance(among, Offer) else (),
            )
            self._users.give(name, session, ranking)
            return best

    def complete(
        self, user: str | int, typed: str, *, state: str | None = None, session: SessionId = None
    ) -> str | None:
        """`Predictor.complete` for one user."""
        with self._lock:
            name, own = self._open_users().asked(user)
            line = own.complete(typed, state=state, session=session)
            self._note_suggestion(name, session, typed, line)
            return line

    def _note_suggestion(
        self, name: bytes, session: SessionId, typed: str, line: str | None
    ) -> None:
        earlier = self._users.take_answer(name, session)
        given = earlier if isinstance(earlier, Suggestions) else Suggestions()
        self._users.give(name, session, given.then(typed, line))

    def predict_suffix(
        self, user: str | int, *, state: str | None = None, session: SessionId = None
    ) -> list[str]:
        """`Predictor.predict_suffix` for one user."""
        with self._lock:
            return self._open_users().read(user).predict_suffix(state=state, session=session)

    def predict_time(self, user: str | int, *, session: SessionId = None) -> TimePrediction:
        """`Predictor.predict_time` for one user."""
        with self._lock:
            return self._open_users().read(user).predict_time(session=session)

    def explain(
        self, user: str | int, action: str, *, state: str | None = None, session: SessionId = None
    ) -> Explanation:
        """`Predictor.explain` for one user."""
        with self._lock:
            return self._open_users().read(user).explain(action, state=state, session=session)

    def stats(self, user: str | int | None = None, since: date | str | None = None) -> Stats:
        """How often it was asked, answered and was right, for everyone or for one `user`.

        Each event marks the last answer that its session was given. With `since`, such as
        "2024-03-31", earlier days are left out.
        """
        return _finished(self.stats_in_steps(user, since))

    def stats_in_steps(
        self, user: str | int | None = None, since: date | str | None = None
    ) -> InSteps[Stats]:
        """`stats`, for a server that answers its other clients between the steps."""
        sums = DailySums(since)
        if user is None:
            yield from self._visit_ledgers(sums.add)
        else:
            with self._using_file():
                sums.add(self._users.ledger(user))
        yield sums.stats()

    def users(self) -> list[str]:
        """The names of its users, in the order in which they came.

        Files before version 3 kept no names, so their users are listed from their next event on.
        """
        return _finished(self.users_in_steps())

    def users_in_steps(self) -> InSteps[list[str]]:
        """`users`, for a server that answers its other clients between the steps."""
        names: list[str | None] = []
        yield from self._visit_ledgers(lambda ledger: names.append(ledger.user))
        yield [name for name in names if name is not None]

    def _visit_ledgers(self, visit: Callable[[Ledger], None]) -> Iterator[None]:
        first: int | None = 0
        while first is not None:
            with self._using_file():
                ids = range(first, first + USERS_PER_STEP)
                for ledger in self._users.ledgers(ids):
                    visit(ledger)
                first = self._file.next_id(ids.stop)
            yield None

    def snapshot(self) -> None:
        """Replace every user's events by a snapshot now, so that none is left in the file.

        A user who is damaged or cannot be saved keeps their events, and a warning is logged.
        """
        with self._lock:
            names = dict.fromkeys([*self._users_with_events(), *self._users.with_new_answers()])
        for name in names:
            with self._using_file():
                if isinstance(error := self._users.snapshot(name), FileError):
                    raise error
        with self._using_file():
            self._file.empty_wal(wait=True)

    def _users_with_events(self) -> list[bytes]:
        with self._using_file():
            return self._file.users_with_events()

    def forget(self, user: str | int) -> None:
        """Erase a user and their counts from the file, the record and every process's memory."""
        with self._using_file():
            self._users.forget(user)
            self._file.empty_wal(wait=True)

    def rewrite(self, user: str | int, change: Callable[[Predictor], object]) -> None:
        """Let `change` alter a user's predictor in place, and erase the old one as `forget` would.

        Other threads and processes wait, and then go on from the changed one. If `change` raises,
        the user stays as they were. It is not called for an unknown user.
        """
        with self._using_file():
            self._users.rewrite(user, change)
            self._file.empty_wal(wait=True)

    def export(self, user: str | int, path: str | Path) -> None:
        """Save one user's predictor as `Predictor.save` does, for `load`."""
        endings = ("", "-wal", "-shm") if self._file.path else ()
        check_output(path, [f"{self._file.path}{ending}" for ending in endings])
        with self._lock:
            if (own := self._open_users().read(user)) is self._start.stranger:
                raise InputError(f"{self._file.name} has no user {user!r:.60}.")
            own.save(path)

    def backup(self, path: str | Path) -> None:
        """Copy the store to a new file that only its owner can read. Other threads wait."""
        with self._using_file():
            self._file.copy_to(path)

    def _open_users(self) -> Users:
        """Its users, unless it is closed. The first use in a process starts the upkeep thread."""
        if self._is_closed:
            raise InputError(f"{self._file.name} is closed.")
        if not self._has_upkeep:
            self._has_upkeep = True
            threading.Thread(target=_keep_up, args=[ref(self)], daemon=True).start()
        return self._users

    @contextmanager
    def _using_file(self) -> Iterator[None]:
        with self._lock:
            if self._open_users().held_back is not None:
                raise NotInGroup
            try:
                yield
            finally:
                self._file.finish()

    def _snapshot_slowly(self) -> None:
        """Take the snapshots that `snapshot` would, but leave most of the time to calls."""
        for name in self._users_with_events():
            with self._using_file():
                began = monotonic()
                self._users.snapshot(name)
            sleep(4 * (monotonic() - began))
            if monotonic() // UPKEEP_SECONDS != began // UPKEEP_SECONDS:
                self._clear_erased()

    def _clear_erased(self) -> None:
        """Clear what was erased out of memory and out of the write-ahead log, without a call."""
        with self._using_file():
            self._users.notice_changes()
            if self._file.has_erased:
                self._file.empty_wal(wait=False)

    def close(self) -> None:
        """Take a snapshot and let go of the file. If the disk is full, the events stay in it."""
        with self._lock:
            try:
                if not self._is_closed and self._file.path is not None:
                    self.snapshot()
            except FileError as error:
                logger.warning("Nothing is lost, but raw events may remain. %s", error)
            finally:
                self._is_closed = True
                self._users.clear()
                self._close_files()

    def _close_files(self) -> None:
        self._file.close()
        if self._record is not None:
            self._record.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Store of {self.predictor.spec} in {self._file.path or 'memory'}>"


def _finished(steps: InSteps[_Result]) -> _Result:
    while (result := next(steps)) is None:
        sleep(0)  # or this thread would take the lock again before one that waits for it
    return result


def _keep_up(reference: Callable[[], Store | None]) -> None:
    """A store's own thread. It holds the store only while it works, so that it can be freed."""
    latest = monotonic()
    while True:
        sleep(UPKEEP_SECONDS)
        if (store := reference()) is None or store._is_closed:
            return
        try:
            if monotonic() - latest >= SNAPSHOT_SECONDS:
                latest = monotonic()
                store._snapshot_slowly()
            store._clear_erased()
        except InputError as error:
            logger.debug("Upkeep has to wait. %s", error)
        del store


# An SQLite connection must not cross a fork: the child would believe that it holds the parent's
# locks. So every connection is closed first, and each process opens its own again.

_stores: WeakSet[Store] = WeakSet()
_opening = threading.RLock()
_locks_of_fork = ExitStack()


def _before_fork() -> None:
    _locks_of_fork.enter_context(_opening)
    for store in list(_stores):
        _locks_of_fork.enter_context(store._lock)
        if store._file.path is not None:
            store._file.close()
        if store._record is not None:  # its lock would be shared likewise
            store._record.close()


def _after_fork() -> None:
    _locks_of_fork.pop_all().close()  # another thread may fork as soon as `_opening` is free


def _in_child() -> None:
    for store in _stores:
        store._has_upkeep = False  # a fork copies no other thread
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
