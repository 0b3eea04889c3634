"""A connection to an SQLite file in WAL mode that several processes write.

SQLite 3.7.0 to 3.51.2 can lose commits if one connection writes just as another begins a checkpoint
(the "WAL-reset bug" of sqlite.org/wal.html). No kind of checkpoint rules that out: one that cannot
get SQLite's write lock goes on without it. So every write and checkpoint holds a lock of our own.
That lock is on the `-wal` file, which outlasts every connection, and which SQLite never locks.
"""

import os
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spa_core.databases import address
from spa_core.errors import InputError
from spa_core.files import atomic_write
from spa_core.shipping.file_lock import FileLock

PATIENCE = 30.0
"""How many seconds it waits for another program that holds the file."""

_MOMENT = 0.003  # seconds
_PRAGMAS = (
    "synchronous = NORMAL",  # a commit survives a kill, and the file survives a power cut
    "secure_delete = ON",
    "trusted_schema = OFF",
    "temp_store = MEMORY",
    "wal_autocheckpoint = 4000",  # it happens within a commit, and thus under the lock
    "cell_size_check = ON",
)
# Our statements are sound, so they fail in these ways only on a damaged file.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_CONSTRAINT")


class FileError(InputError):
    """The file cannot be read or written just now, as on a full disk."""


class Database:
    """One connection, for one thread at a time. Without a path, the database is in memory.

    Every use ends with `finish`.
    """

    def __init__(self, path: str | Path | None) -> None:
        self.name = "The store" if path is None else str(path)
        self.path = None if path is None else Path(os.path.realpath(path))
        self.has_erased = False
        """Whether the write-ahead log may still hold what was overwritten."""
        self._cursor: sqlite3.Cursor | None = None
        self._lock: FileLock | None = None
        self._data_version: int | None = None
        self._is_exclusive = self._has_wal = False

    def _connect(self) -> sqlite3.Cursor:
        try:
            self._cursor, self._is_exclusive = self._connected(), False
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
                raise
            # The disk has no room for the file that processes share, so they must take turns.
            self._cursor, self._is_exclusive = self._connected("locking_mode = EXCLUSIVE"), True
        self._data_version = None
        return self._cursor

    def _connected(self, *pragmas: str) -> sqlite3.Cursor:
        uri = ":memory:" if self.path is None else address(self.path, "mode=rw")
        connection = sqlite3.connect(
            uri, timeout=_MOMENT, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            for pragma in (*pragmas, *_PRAGMAS):
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection.cursor()

    def use_wal(self) -> None:
        """Put the file into WAL mode. Until then, what is written goes straight into it."""
        self._has_wal = self._run("PRAGMA journal_mode = WAL") == [("wal",)]

    def close(self) -> None:
        """Close the connection. The next use opens another."""
        lock, cursor, self._lock, self._cursor = self._lock, self._cursor, None, None
        if lock is not None:
            lock.close()  # first, or Windows could not delete the log
        if cursor is not None:
            cursor.connection.close()

    def _run(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        # SQLite's own waits grow so long that a busy writer would keep the others out.
        deadline = None
        while True:
            try:
                return (self._cursor or self._connect()).execute(statement, values).fetchall()
            except UnicodeDecodeError as error:  # SQLite's message quotes the damage
                raise self.damaged() from error
            except sqlite3.DatabaseError as error:
                deadline = deadline or time.monotonic() + PATIENCE
                cause = getattr(error, "sqlite_errorname", "")
                if cause.startswith(_DAMAGE):  # it may be only one user's pages
                    raise self.damaged() from error
                if not cause.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise FileError(f"Cannot use {self.name}: {error}.") from error
                time.sleep(0.0005)

    def _changes(self, statement: str, values: Sequence[object]) -> bool:
        """Run a statement, and say whether it changed a row."""
        self._run(statement, values)
        return self._cursor is not None and self._cursor.rowcount > 0

    def damaged(self) -> InputError:
        """The error to raise if the file is not as it was written."""
        return InputError(f"{self.name} is damaged. Restore a copy of it.")

    # Transactions

    def _take_lock(self, seconds: float) -> bool:
        if not self._has_wal:
            return True
        try:
            if self._lock is None:
                self._run("PRAGMA user_version")  # reading makes the log, and keeps it there
                self._lock = FileLock(f"{self.path}-wal")
            return self._lock.take(seconds)
        except OSError as error:
            raise FileError(f"Cannot use {self.name}: {error.strerror}.") from error

    def wait_to_write(self) -> None:
        """Keep other processes from writing until `finish`. Each statement then commits itself."""
        if not self._take_lock(PATIENCE):
            raise FileError(f"Cannot use {self.name}: another program has locked it.")

    @property
    def in_transaction(self) -> bool:
        """Whether a transaction has begun and not ended."""
        return self._cursor is not None and self._cursor.connection.in_transaction

    def begin(self, *, writing: bool) -> None:
        """Start a transaction, unless one is open. Only one process at a time is `writing`."""
        if writing:
            self.wait_to_write()
        if not self.in_transaction:
            self._run("BEGIN IMMEDIATE" if writing else "BEGIN")

    def commit(self) -> None:
        """End the transaction, and keep its changes."""
        self._run("COMMIT")

    def finish(self) -> None:
        """Undo any transaction that was not committed, and leave the file to others."""
        try:
            if self.in_transaction:
                self._run("ROLLBACK")
        finally:
            if self._lock is not None:
                self._lock.release()
        if self._is_exclusive:
            self.close()

    def has_changed(self) -> bool:
        """Whether another connection may have written since this was last asked."""
        before, self._data_version = self._data_version, self._run("PRAGMA data_version")[0][0]
        return bool(before != self._data_version)

    def empty_wal(self, *, wait: bool) -> None:
        """Move the write-ahead log into the file and cut it to nothing, unless it is in use."""
        deadline = time.monotonic() + PATIENCE
        while not self._take_lock(_MOMENT) or self._run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            self.finish()
            if not wait:
                return
            if time.monotonic() > deadline:
                raise FileError(
                    f"Another program is using {self.name}, so what was erased is still in its "
                    "log. Try again when that program is done."
                )
            time.sleep(0.001)
        self.has_erased = False

    def copy_to(self, path: str | Path) -> None:
        """Write all that is committed to a new file that only its owner can read."""
        if os.path.lexists(path):  # it may be in use, and a log beside it would spoil the copy
            raise InputError(f"{path} exists already. Name a new file for the copy.")
        with atomic_write(path, private=True) as draft:
            self._run("VACUUM INTO ?", (address(Path(draft.name), "mode=rw"),))
