"""The SQLite file of a `Store`. For each user it holds a snapshot, a ledger, and the events since.

SQLite leaves stray copies of the rows that it moves between pages, even with `secure_delete`. So a
user's content is encrypted with a random key, which stands in a row of `users`. Those rows never
move, as they are of one size and are only appended or overwritten. Overwriting the key thus
erases everything that was written with it. It hides nothing else from a reader of the file.

SQLite does not notice most damage, so what is read has a checksum. Damage can also hide a row, so
a missing row never means "nothing yet": two tables list every user, a new user has an empty
snapshot and ledger, and a user's events are followed by their count.
"""

import hashlib
import json
import os
import secrets
import sqlite3
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from spa_core.databases import address
from spa_core.errors import InputError
from spa_core.predictors.parameters import Value
from spa_core.predictors.saving import Damaged, require
from spa_core.shipping.calls import Call
from spa_core.shipping.database import Database, FileError
from spa_core.shipping.ledger import Ledger
from spa_core.shipping.record import is_record

VERSION = 3
APPLICATION_ID = int.from_bytes(b"spaU")
EVERY_USER = 0
"""In place of an id that is announced as erased."""

_KEY_BYTES = 16
_ERASED = bytes(_KEY_BYTES)
_LEDGER, _SNAPSHOT, _COUNT = -2, -1, 2**31 - 1  # in place of an event's position
_LISTS = "users_by_name_1", "users_by_name_2"
_SINCE_VERSION_1 = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE snapshots (user INTEGER PRIMARY KEY, content BLOB NOT NULL)",
    "CREATE TABLE events (user INTEGER, position INTEGER, content BLOB NOT NULL,"
    " PRIMARY KEY (user, position)) WITHOUT ROWID",
    "CREATE TABLE forgotten (number INTEGER PRIMARY KEY, user INTEGER NOT NULL)",
)
_SINCE_VERSION_2 = (
    "CREATE TABLE users"
    " (id INTEGER PRIMARY KEY, hash BLOB NOT NULL, key BLOB NOT NULL, checksum BLOB NOT NULL)",
    *(
        f"CREATE TABLE {table} (prefix BLOB, user INTEGER, PRIMARY KEY (prefix, user))"
        " WITHOUT ROWID"
        for table in _LISTS
    ),
    "CREATE TABLE start (content BLOB NOT NULL)",
    # The count is on the same page as the latest event, so that a commit still writes one page.
    f"CREATE TRIGGER count_events AFTER INSERT ON events WHEN new.position < {_COUNT} BEGIN"
    f" UPDATE events SET content = new.position + 1 WHERE user = new.user AND position = {_COUNT};"
    " END",
)
_SINCE_VERSION_3 = ("CREATE TABLE ledgers (user INTEGER PRIMARY KEY, content BLOB NOT NULL)",)
_SCHEMA = _SINCE_VERSION_1 + _SINCE_VERSION_2 + _SINCE_VERSION_3
_USER_COLUMNS = "CAST(hash AS BLOB), CAST(key AS BLOB), CAST(checksum AS BLOB)"


class Outdated(FileError):
    """Another process has changed a user since they were read."""


class UserRow(NamedTuple):
    """Where a user is in the file. Each snapshot has a new key."""

    id: int
    name: bytes
    """The `hashed` name."""
    key: bytes

    def checksum(self) -> bytes:
        """What is stored beside these fields."""
        return zlib.crc32(b"%d %b%b" % self).to_bytes(4)


NewEvent = tuple[UserRow, int, bytes]
"""An event to add: its user, its position after their snapshot from 0, and its content."""


def hashed(user: str | int) -> bytes:
    """What the file has in place of a user's name."""
    if not isinstance(user, str) and type(user) is not int:
        raise TypeError(f"A user is named by a string or an integer, not {user!r:.80}.")
    name = user if isinstance(user, str) else str(user)
    return hashlib.blake2s(name.encode("utf-8", "surrogatepass"), digest_size=_KEY_BYTES).digest()


class StoreFile(Database):
    """The tables of a store. Its methods raise `Damaged` for damage to just one user."""

    # Opening

    def open(self) -> None:
        """Make the file if there is none, upgrade an older store, and refuse anything else."""
        if self.path is not None:
            self._claim(self.path)
        if not self._schema():
            self.begin(writing=True)
            if not self._schema():  # another process may have been first
                self._create()
            self.commit()
        is_old = self.version() < VERSION
        self.use_wal()
        if is_old:
            self.begin(writing=True)
            if self.version() == 1:
                self._upgrade_version_1()
            if self.version() == 2:
                self._upgrade_version_2()
            self.commit()
        if not self._schema() >= {each.encode() for each in _SCHEMA}:
            raise self.damaged()

    def _claim(self, path: Path) -> None:
        # Only SQLite may open an existing file: closing it would drop this process's locks on it.
        try:
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            if not path.is_file() or (path.stat().st_size and not is_store(path)):
                raise InputError(f"{self.name} is not a store. Name a store, or a new file.")
            if sys.platform == "win32":  # it has no modes, and may refuse chmod on a file in use
                return
            for suffix in "", "-wal", "-shm":  # SQLite gives new ones the mode of the first
                with suppress(FileNotFoundError):
                    if (part := Path(f"{path}{suffix}")).stat().st_mode & 0o077:
                        part.chmod(0o600)
        except OSError as error:
            raise InputError(f"Cannot open {self.name}: {error.strerror}.") from None

    def version(self) -> int:
        """The version of the file's format. A newer one than `VERSION` is refused."""
        if (version := int(self._run("PRAGMA user_version")[0][0])) > VERSION:
            raise InputError(f"{self.name} was saved by a newer spa-tui. Upgrade to open it.")
        return version

    def _schema(self) -> set[bytes]:
        return {sql for (sql,) in self._run("SELECT CAST(sql AS BLOB) FROM sqlite_master")}

    def _create(self) -> None:
        for statement in _SCHEMA:
            self._run(statement)
        self.set_settings({})
        self._run(f"PRAGMA application_id = {APPLICATION_ID}")
        self._run(f"PRAGMA user_version = {VERSION}")

    def _upgrade_version_1(self) -> None:
        # Rows that grew would move, so the users get a new table.
        users = self._run("SELECT id, CAST(name AS BLOB), CAST(key AS BLOB) FROM users")
        counts = dict(self._run("SELECT user, count(*) FROM events GROUP BY user"))
        for statement in ("DROP TABLE users", *_SINCE_VERSION_2):
            self._run(statement)
        for number, name, key in users:
            self._insert(UserRow(number, name or _ERASED, key or _ERASED), counts.get(number, 0))
        self.set_settings(self._unchecked_settings())
        self._run("PRAGMA user_version = 2")
        self.has_erased = True

    def _upgrade_version_2(self) -> None:
        for statement in _SINCE_VERSION_3:
            self._run(statement)
        uncounted = Ledger()
        uncounted.learned = None
        for user in filter(None, self.users()):
            self._set_ledger(user, uncounted.saved_bytes())
        self._run("PRAGMA user_version = 3")

    # Settings

    def settings(self) -> dict[str, str]:
        """What the store was made with."""
        found = self._unchecked_settings()
        if found.pop("checksum", None) != _settings_checksum(found):
            raise self.damaged()
        return found

    def _unchecked_settings(self) -> dict[str, str]:
        rows = self._run("SELECT CAST(name AS BLOB), CAST(value AS BLOB) FROM settings")
        try:
            return {str(name, "utf-8"): str(value, "utf-8") for name, value in rows}
        except (TypeError, UnicodeDecodeError):
            raise self.damaged() from None

    def set_settings(self, settings: Mapping[str, str]) -> None:
        """Replace all settings."""
        self._run("DELETE FROM settings")
        for pair in (*settings.items(), ("checksum", _settings_checksum(settings))):
            self._run("INSERT INTO settings VALUES (?, ?)", pair)

    def records(self) -> list[Path]:
        """The records that it has been given, the latest last. A copy of the store has none."""
        if self.path is None:
            return []
        noted = json.loads(self.settings().get("records", "{}")).get(self.path.name, [])
        return [Path(os.path.normpath(self.path.parent / each)) for each in noted]

    def latest_record(self) -> Path | None:
        """The last of those that still exists."""
        return next(filter(Path.exists, reversed(self.records())), None)

    def ongoing_record(self) -> Path | None:
        """The one that it was last given, unless that has been moved away or replaced."""
        return next(filter(is_record, self.records()[-1:]), None)

    def note_record(self, record: Path) -> None:
        """Add to `records`, by its place beside the store, so that both can be moved together."""
        if self.path is None or self.records()[-1:] == [record]:
            return
        self.begin(writing=True)
        places = [each for each in self.records() if each != record and each.exists()]
        noted = [_relative(each, self.path.parent) for each in (*places, record)]
        self.set_settings(self.settings() | {"records": json.dumps({self.path.name: noted})})
        self.commit()

    def start(self) -> bytes:
        """The saved predictor that users start from, unchecked. It is empty if there is none."""
        rows = self._run("SELECT CAST(content AS BLOB) FROM start")
        return (rows and rows[0][0]) or b""

    def set_start(self, content: bytes) -> None:
        """Replace the saved predictor that users start from."""
        self._run("DELETE FROM start")
        self._run("INSERT INTO start VALUES (?)", (content,))
        self.has_erased = True

    # Users

    def find(self, name: bytes) -> UserRow | None:
        """The user with this `hashed` name."""
        listed = self._listed(name).values()
        for user in listed:
            if user and user.name == name:
                return user
        require(all(user and _prefix(user.name) == _prefix(name) for user in listed))
        return None

    def _listed(self, name: bytes) -> dict[int, UserRow | None]:
        """By id, the users whose names begin like this one. A damaged or missing row is None."""
        either = " UNION ".join(f"SELECT user FROM {table} WHERE prefix = ?" for table in _LISTS)
        rows = self._run(
            f"SELECT CAST(user AS INTEGER), {_USER_COLUMNS}"
            f" FROM ({either}) LEFT JOIN users ON id = user",
            [_prefix(name)] * len(_LISTS),
        )
        return {row[0]: _checked_user(*row) for row in rows}

    def users(self, ids: range = range(2**63 - 1)) -> list[UserRow | None]:
        """The users with these ids, in the order in which they came. A damaged one is None."""
        query = f"SELECT id, {_USER_COLUMNS} FROM users WHERE id >= ? AND id < ? ORDER BY id"
        rows = self._run(query, (ids.start, ids.stop))
        return [_checked_user(*row) for row in rows if row[1] != _ERASED]

    def next_id(self, least: int) -> int | None:
        """The lowest id in use from `least` on; None if there is none."""
        found: int | None = self._run("SELECT min(id) FROM users WHERE id >= ?", (least,))[0][0]
        return found

    def add(self, name: bytes) -> UserRow:
        """A new user."""
        latest = self._run("SELECT max(id) FROM users")[0][0] or 0
        user = UserRow(latest + 1, name, secrets.token_bytes(_KEY_BYTES))
        self._insert(user, events=0)
        self._set_ledger(user, b"")
        return user

    def _insert(self, user: UserRow, events: int) -> None:
        self._run("INSERT INTO users VALUES (?, ?, ?, ?)", (*user, user.checksum()))
        if user.name == _ERASED:  # the row only keeps its id from being used again
            return
        for table in _LISTS:
            self._run(f"INSERT INTO {table} VALUES (?, ?)", (_prefix(user.name), user.id))
        empty = _encrypted(b"", user.key, _SNAPSHOT)
        self._run("INSERT OR IGNORE INTO snapshots VALUES (?, ?)", (user.id, empty))
        self._run("INSERT INTO events VALUES (?, ?, ?)", (user.id, _COUNT, events))

    def _overwrite(self, user: UserRow) -> None:
        statement = "UPDATE users SET hash = ?, key = ?, checksum = ? WHERE id = ?"
        if not self._changes(statement, (user.name, user.key, user.checksum(), user.id)):
            raise self.damaged()
        self.has_erased = True

    def erase(self, name: bytes) -> None:
        """Remove a user, even a damaged one, tell other processes so, and commit."""
        self.begin(writing=True)
        try:
            ids = [user.id] if (user := self.find(name)) else []
        except Damaged:
            ids = [number for number, user in self._listed(name).items() if user is None]
            # Unless the table itself is sound, an id may miss the row that holds the key.
            if not ids or self._run("PRAGMA integrity_check(users)") != [("ok",)]:
                raise self.damaged() from None
        for number in ids:
            self.remove(number, name)
        self.commit()

    def remove(self, user_id: int, name: bytes) -> None:
        """`erase` the user with this id, within a transaction."""
        self._overwrite(UserRow(user_id, _ERASED, _ERASED))
        for table in _LISTS:
            self._run(
                f"DELETE FROM {table} WHERE prefix = ? AND user = ?", (_prefix(name), user_id)
            )
        for table in "snapshots", "ledgers", "events":
            self._run(f"DELETE FROM {table} WHERE user = ?", (user_id,))
        self.announce_erased(user_id)

    def announce_erased(self, user_id: int) -> None:
        """Tell other processes to drop the user from their memory."""
        self._run("INSERT INTO forgotten (user) VALUES (?)", (user_id,))

    def forgotten(self, skipped: int) -> list[int]:
        """The ids of the users who were announced, in order, without the first so many."""
        query = "SELECT CAST(user AS INTEGER) FROM forgotten WHERE number > ?"
        return [user for (user,) in self._run(query, (skipped,))]

    def users_with_events(self) -> list[bytes]:
        """The `hashed` names of those who have events since their snapshot."""
        ids = f"SELECT user FROM events WHERE position < {_COUNT}"
        rows = self._run(f"SELECT CAST(hash AS BLOB) FROM users WHERE id IN ({ids})")
        return [name for (name,) in rows if name]

    # Snapshots and events

    def snapshot(self, user: UserRow) -> bytes:
        """The user's snapshot. It is empty if none has been taken yet."""
        return self._content("snapshots", user, _SNAPSHOT)

    def ledger(self, user: UserRow) -> bytes:
        """The `Ledger` that was saved with that snapshot."""
        return self._content("ledgers", user, _LEDGER)

    def _content(self, table: str, user: UserRow, position: int) -> bytes:
        rows = self._run(f"SELECT CAST(content AS BLOB) FROM {table} WHERE user = ?", (user.id,))
        require(len(rows) == 1)
        return _decrypted(rows[0][0], user.key, position)

    def _set_ledger(self, user: UserRow, content: bytes) -> None:
        encrypted = _encrypted(content, user.key, _LEDGER)
        self._run("INSERT OR REPLACE INTO ledgers VALUES (?, ?)", (user.id, encrypted))

    def replace_snapshot(self, user: UserRow, content: bytes, ledger: bytes) -> UserRow:
        """Put a snapshot and a ledger in place of the last ones and of the events since."""
        user = user._replace(key=secrets.token_bytes(_KEY_BYTES))
        self._overwrite(user)
        self._run("DELETE FROM events WHERE user = ?", (user.id,))
        self._run("INSERT INTO events VALUES (?, ?, 0)", (user.id, _COUNT))
        encrypted = _encrypted(content, user.key, _SNAPSHOT)
        self._run("INSERT OR REPLACE INTO snapshots VALUES (?, ?)", (user.id, encrypted))
        self._set_ledger(user, ledger)
        return user

    def events(self, user: UserRow, first: int) -> list[bytes]:
        """The user's events since the snapshot, from position `first` on."""
        rows = self._run(
            "SELECT CAST(position AS INTEGER), CAST(content AS BLOB) FROM events"
            " WHERE user = ? AND position >= ? ORDER BY position",
            (user.id, first),
        )
        events = rows[:-1]
        require(rows[-1:] == [(_COUNT, b"%d" % (first + len(events)))])
        require(all(position == due for due, (position, _) in enumerate(events, first)))
        return [_decrypted(content, user.key, position) for position, content in events]

    def current_ledger(self, user: UserRow) -> Ledger | None:
        """The user's ledger with the events since, but without answers. None if it is damaged."""
        try:
            ledger = Ledger.loaded(self.ledger(user))
            for content in self.events(user, 0):
                ledger.take(Call(*json.loads(content)))
        except Damaged:
            return None
        return ledger

    def commit_events(self, events: Sequence[NewEvent]) -> None:
        """Add events and commit, with any open transaction. If it raises, `finish` undoes all.

        It raises `Outdated` if one's position is taken, or its user's key has been replaced.
        """
        if len(events) > 1:
            self.begin(writing=True)
        else:  # one statement commits itself, which makes a `learn` a sixth quicker
            self.wait_to_write()
        # A null id is ignored too. With a trigger, INSERT ... SELECT would make a temporary table.
        insert = (
            "INSERT OR IGNORE INTO events"
            " VALUES ((SELECT id FROM users WHERE id = ? AND key = ?), ?, ?)"
        )
        for user, position, content in events:
            encrypted = _encrypted(content, user.key, position)
            if not self._changes(insert, (user.id, user.key, position, encrypted)):
                raise Outdated(f"{self.name} changed unexpectedly. Try again.")
        if self.in_transaction:
            self.commit()


def params_in(settings: Mapping[str, str]) -> dict[str, Value]:
    """The predictor's parameters among a store's settings."""
    found = {key: value for key, value in settings.items() if key.startswith("params.")}
    return {key.removeprefix("params."): json.loads(value) for key, value in found.items()}


def _checked_user(number: int, name: bytes, key: bytes, checksum: bytes) -> UserRow | None:
    user = UserRow(number, name, key)
    return user if None not in user and checksum == user.checksum() else None


def is_store(path: Path) -> bool:
    """Whether a file is a store."""
    # Only the header is read, since opening another program's database as usual can change it.
    try:
        with closing(sqlite3.connect(address(path, "mode=ro&immutable=1"), uri=True)) as peek:
            peek.execute("PRAGMA writable_schema = ON")  # allows for pages that are only in the log
            return bool(peek.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_CANTOPEN":
            raise OSError(0, str(error)) from None
        return False


def _relative(path: Path, folder: Path) -> str:
    return os.path.relpath(path, folder) if path.drive == folder.drive else str(path)


def _prefix(name: bytes) -> bytes:
    """The rows of the lists do move, so they hold too little of a name to confirm a guess."""
    return name[:3]


def _settings_checksum(settings: Mapping[str, str]) -> str:
    return f"{zlib.crc32(json.dumps(settings, sort_keys=True).encode()):08x}"


def _encrypted(content: bytes, key: bytes, position: int) -> bytes:
    return _xored(content + zlib.crc32(content).to_bytes(4), key, position)


def _decrypted(stored: bytes | None, key: bytes, position: int) -> bytes:
    plain = _xored(stored or b"", key, position)
    if zlib.crc32(content := plain[:-4]).to_bytes(4) != plain[-4:]:
        raise Damaged
    return content


def _xored(content: bytes, key: bytes, position: int) -> bytes:
    mask = hashlib.shake_128(b"%b%d" % (key, position)).digest(len(content))
    return (int.from_bytes(content) ^ int.from_bytes(mask)).to_bytes(len(content))
