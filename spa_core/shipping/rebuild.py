"""Teaching a store's users anew from a log, for another predictor or other parameters."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from spa_core.errors import InputError
from spa_core.logs.archives import readable
from spa_core.logs.log import Log
from spa_core.logs.recording import stored_event
from spa_core.predictors.base import Base
from spa_core.predictors.predictor import Predictor, compile_for
from spa_core.progress import Progress, silent
from spa_core.shipping.calls import Call, LogCalls
from spa_core.shipping.ledger import Ledger
from spa_core.shipping.record import is_record
from spa_core.shipping.store_file import StoreFile, UserRow, hashed
from spa_core.shipping.store_start import NO_RECORD, Start
from spa_core.shipping.summary import check_is_store
from spa_core.text import counted

_BETWEEN_REPORTS = 1000  # events


class Rebuilt(NamedTuple):
    """What `rebuild_store` did."""

    spec: str
    """The predictor that the store now holds, as `-p` takes it."""
    users: int
    events: int
    erased: int
    """How many users the log lacked."""


class _LogEvents:
    """Each user's events in any log."""

    def __init__(self, log: Log) -> None:
        self.name, self._calls = log.name, LogCalls(log)
        self._bounds = dict(zip(log.users, pairwise(log.user_bounds.tolist()), strict=True))
        self.sizes = {user: stop - start for user, (start, stop) in self._bounds.items()}

    def of(self, user: str) -> Iterator[tuple[Call, str | None]]:
        return self._calls.between(*self._bounds[user])


class _RecordedEvents:
    """Each user's very calls in a record. Only where their lines begin is held in memory."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self.name, self._path, self.sizes = str(path), path, dict[str, int]()
        self._starts: defaultdict[str, array[int]] = defaultdict(lambda: array("q"))
        with readable(self.name):
            if not is_record(path):
                raise InputError(f"{path} is not a store's record. Read it with read_log first.")
            start, size = 0, path.stat().st_size
            with path.open("rb") as file:
                for number, line in enumerate(file):
                    if number % _BETWEEN_REPORTS == 0:
                        progress(f"Reading {path.name}", min(start / size, 1))
                    if (event := stored_event(line)) is not None:
                        self._starts[user := event["user"]].append(start)
                        self.sizes[user] = self.sizes.get(user, 0) + ("action" in event)
                    start += len(line)

    def of(self, user: str) -> Iterator[tuple[Call, str | None]]:
        with readable(self.name), self._path.open("rb") as file:
            for start in self._starts[user]:
                file.seek(start)
                if (event := stored_event(file.readline())) is None or event["user"] != user:
                    raise InputError(f"{self.name} was changed meanwhile. Try again.")
                if event.get("action") is None:
                    yield Call("end", event.get("session")), None
                else:
                    kind = "observe" if event.get("observed") else "learn"
                    fields = map(event.get, ["session", "action", "state", "time", "context"])
                    yield Call._make([kind, *fields, (), None]), None


def rebuild_store(
    path: str | Path,
    predictor: str | type | Predictor = "mixer",
    base: Base | str | Path | None = None,
    *,
    log: Log | str | Path | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Rebuilt:
    """Replace each user of a store by a new `predictor` that has learned their events.

    Those are in the store's record, unless `log` is a `Log` or another record's file. Either all
    users are replaced or none is, and their counts by day stay. Without `force`, it refuses if
    anything that the store has learned would be lost.

    >>> from tempfile import TemporaryDirectory
    >>> from spa_core import Store
    >>> with TemporaryDirectory() as folder:
    ...     with Store(f"{folder}/users.db", "fxl", record=f"{folder}/events.jsonl") as store:
    ...         store.learn("ann", "open")
    ...     rebuild_store(f"{folder}/users.db", "markov")
    Rebuilt(spec='markov', users=1, events=1, erased=0)
    """
    start = Start(predictor, base)
    check_is_store(Path(path))
    with closing(StoreFile(path)) as file:
        file.open()
        file.begin(writing=True)  # before the record is read, so that no event comes between
        if log is None and (log := file.latest_record()) is None:
            raise InputError(f"{path} cannot be rebuilt without a log of its events. {NO_RECORD}")
        events = _LogEvents(log) if isinstance(log, Log) else _RecordedEvents(Path(log), progress)
        old = {row.name: (row, file.current_ledger(row) or Ledger()) for row in file.users() if row}
        if not force:
            _check_nothing_is_lost(file, old, events, start)
        total, done = sum(events.sizes.values()), 0
        compile_for([start.predictor], total, progress)
        for user, size in events.sizes.items():
            name = hashed(user)
            row, ledger = old.pop(name) if name in old else (file.add(name), Ledger())
            own = start.predictor.clone()
            for number, (call, text) in enumerate(events.of(user)):
                if number % _BETWEEN_REPORTS == 0:
                    progress(f"Rebuilding {file.name}", min((done + number) / max(total, 1), 1))
                call.give_to(own, text)
            ledger.user, ledger.learned, done = user, size, done + size
            file.replace_snapshot(row, own.saved_bytes(), ledger.saved_bytes())
        for row, _ in old.values():
            file.remove(row.id, row.name)
        start.replace_in(file)
        file.commit()
        file.empty_wal(wait=False)
    return Rebuilt(start.predictor.spec, len(events.sizes), total, len(old))


def _check_nothing_is_lost(
    file: StoreFile,
    old: Mapping[bytes, tuple[UserRow, Ledger]],
    events: _LogEvents | _RecordedEvents,
    start: Start,
) -> None:
    sizes = {hashed(user): size for user, size in events.sizes.items()}
    missing = sum(name not in sizes for name in old)
    short = 0
    for name in old.keys() & sizes.keys():
        learned = old[name][1].learned
        # Events that were not counted are in no record, though they may be in another log.
        short += isinstance(events, _RecordedEvents) if learned is None else sizes[name] < learned
    losses, settings = [], file.settings()
    if missing:
        losses.append(f"{events.name} lacks {counted(missing, 'user')}, who would be erased.")
    if short:
        losses.append(f"{events.name} has only part of the events of {counted(short, 'user')}.")
    if ("base" in settings or "start" in settings) and start.is_blank:
        losses.append("Its users started from a base or a trained predictor, and none is given.")
    if losses:
        raise InputError(
            f"{file.name} is left as it is. {' '.join(losses)} To rebuild it all the same, give "
            "--force, or force=True."
        )
