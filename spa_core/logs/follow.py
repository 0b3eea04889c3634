"""Reading a log while another program writes it."""

import io
import os
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spa_core.databases import database_of, is_database
from spa_core.errors import InputError
from spa_core.files import note_input
from spa_core.logs.archives import ZIP, compression_of, readable
from spa_core.logs.batch import Batch, Format
from spa_core.logs.build import Encoded, Encoder, LogBuilder
from spa_core.logs.event import Event, text_id
from spa_core.logs.formats import choose_format, table
from spa_core.logs.log import Log, changes
from spa_core.logs.opening import CHUNK_BYTES, STDIN
from spa_core.logs.options import ReadOptions
from spa_core.logs.read import locate
from spa_core.logs.sampling import UserSampler
from spa_core.logs.sessions import SessionSplitter
from spa_core.logs.source import ReadNotes, Source
from spa_core.logs.times import TimeReader
from spa_core.logs.users import IDENTITY, NO_USER, NOBODY, with_blanks_filled
from spa_core.progress import Progress, silent


class Follower:
    """A growing file or a pipe ("-"): `log` is what it held at first, and `poll` what came since.

    New events come in the order they were written, each with the name that `read_log` gives its
    session. Many sessions of a user may be open at once. Use a follower from one thread at a time.
    """

    def __init__(
        self, path: str | Path, options: ReadOptions | None = None, *, progress: Progress = silent
    ) -> None:
        self._options = options or ReadOptions()
        self._path = None if path == STDIN else locate(path)
        self.name = "standard input" if self._path is None else self._path.name
        if self._path and self._path.is_dir():
            raise InputError(f"{path} is a folder. Only a file or a pipe can be followed.")
        regular = self._path and self._path.is_file()
        self._tail = _FileTail(self._path) if self._path and regular else _PipeTail(self._path)
        self._report = ReadNotes()
        self._format: Format | None = None
        self._encoder = Encoder(self._options, commands=False)
        self._reading: tuple[Source, Iterator[Batch], TimeReader] | None = None
        self._start, self._header = b"", b""
        self._resting = self._failed = False
        self._unreported: InputError | None = None
        self._sessions = SessionSplitter(self._options)
        self._identities: dict[tuple[int, ...], None] = {}
        """Each user, session and device that came together so far, the latest last."""
        try:
            self.log = self._first_log(progress)
        except BaseException:
            self.close()
            raise

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know about all that has been read so far."""
        return self._report.sentences()

    @property
    def words(self) -> int | None:
        """As `Log.words`, once the format is known."""
        return self._encoder.words

    @property
    def commands(self) -> bool:
        """As `Log.commands`, once the format is known."""
        return self._encoder.commands

    def poll(self) -> list[Event]:
        """The events of the lines finished since the last call. It never waits.

        It raises `InputError` once if the file turns unreadable, then waits for it to start anew.
        """
        events: list[Event] = []
        if self._unreported is None:
            try:
                self._collect(events)
                if self._tail.restart(rewritten=self.commands):
                    self._report.remark(f"{self.name} was truncated or replaced, and is read anew.")
                    self._reading, self._start, self._failed = None, b"", False
                    if self._format not in (table.CSV, table.JSON_LINES):
                        self._sessions.restart_numbering()
                self._collect(events)
            except InputError as error:
                self._unreported, self._failed = None if self._failed else error, True
        if self._unreported and not events:
            failure, self._unreported = self._unreported, None
            raise failure
        return events

    def close(self) -> None:
        """Stop following, and close the file."""
        self._tail.close()

    def _collect(self, events: list[Event]) -> None:
        if not self._failed and self._tail.look():
            for encoded in self._drain():
                events += self._events(encoded)

    def _first_log(self, progress: Progress) -> Log | None:
        self._tail.look()
        if not self._begin() or not self._format:
            return None
        builder = LogBuilder(self._encoder, self._report)
        for encoded in self._drain(correct_dates=False):
            builder.add(encoded)
            self._remember(encoded)
            progress(f"Reading {self.name}", self._tail.share())
        if self._reading:
            builder.correct_dates(self._reading[2])
        if not len(builder):
            return None
        return builder.build(self.name, self._format.name, progress, self._sessions, self._path)

    def _chunks(self, start: bytes) -> Iterator[bytes]:
        yield start
        while True:
            chunk = self._tail.read()
            self._resting = not chunk
            yield chunk

    def _source(self, start: bytes) -> Source:
        name, encoding = str(self._path or self.name), self._options.encoding
        source = Source(name, self._chunks(start), self._path, encoding, self._report)
        source.followed, source.status = True, self._tail.status
        return source

    def _begin(self) -> bool:
        """Start a reader, once a whole line shows what kind of file this is."""
        if self._reading:
            return True
        while len(self._start) < CHUNK_BYTES and (chunk := self._tail.read()):
            self._start += chunk
        if self._start.startswith(ZIP) or compression_of(self._start):
            raise InputError(f"{self.name} is compressed, and cannot be followed. Unpack it.")
        source = self._source(self._start)
        if not source.head.strip() and len(self._start) < CHUNK_BYTES:
            return False
        if self._format is None:
            self._format = choose_format(source, self._options)
            self._encoder = Encoder(self._options, commands=self._format.commands)
        if not self._format.followable:
            raise source.error(f"{self._format.name} cannot be followed. Leave out --follow.")
        if self._format is table.CSV:
            # A program whose file is truncated under it does not write the header again.
            if header := table.header_bytes(source, self._options):
                self._header = header
            else:
                source = self._source(self._header + self._start)
        batches = self._format.read(source, replace(self._options, format=self._format.name))
        batches = UserSampler(self._options.sample_users).sample(batches, source)
        self._reading = source, batches, TimeReader(source, self._options.date_order)
        return True

    def _drain(self, correct_dates: bool = True) -> Iterator[Encoded]:
        if not self._begin() or not self._reading:
            return
        source, batches, clock = self._reading
        self._resting = False
        for batch in batches:
            if batch.action:
                encoded = self._encoder.encode(batch, source, clock)
                shift = encoded.day_first_shift
                if correct_dates and shift is not None and clock.day_comes_first():
                    encoded.columns["time"] += shift
                yield encoded
            if self._resting:
                return

    def _remember(self, encoded: Encoded) -> None:
        columns = [encoded.columns[key] for key in IDENTITY]
        runs = np.logical_or.reduce([changes(column) for column in columns])
        if "user" in self._report.columns:
            for identity in zip(*(column[runs].tolist() for column in columns), strict=True):
                self._identities[identity] = self._identities.pop(identity, None)

    def _users(self, encoded: Encoded) -> NDArray[np.int32]:
        """Each new event's user, with blank ones filled from what has come so far."""
        user, vocabularies = encoded.columns["user"], self._encoder.vocabularies
        blank = not NO_USER.isdisjoint(vocabularies["user"].names[code] for code in np.unique(user))
        filled = None
        if blank and "user" in self._report.columns:
            past = np.array(list(self._identities), np.int32).reshape(-1, len(IDENTITY)).T
            columns = {
                key: np.concatenate([old, encoded.columns[key]])
                for key, old in zip(IDENTITY, past, strict=True)
            }
            sampled = (self._options.sample_users or 1) < 1
            filled = with_blanks_filled(columns, vocabularies, sampled)
        self._remember(encoded)
        return user if filled is None else filled[len(filled) - len(user) :]

    def _events(self, encoded: Encoded) -> Iterator[Event]:
        encoder = self._encoder
        columns = {key: column.tolist() for key, column in encoded.columns.items()}
        columns["user"] = self._users(encoded).tolist()
        texts = {
            key: [vocabulary.names[code] for code in columns[key]]
            for key, vocabulary in encoder.vocabularies.items()
        }
        for at, action in enumerate(map(encoder.final_name, texts["action"])):
            time, text = columns["time"][at], columns["text"][at]
            key = columns["user"][at], texts["session"][at]
            if key[0] == NOBODY:
                self._report.skip("with no user, session or device", self.name)
            elif session := self._sessions.add(key, action, time):
                uncut = 0 if text == text_id(action) else text
                context = {name: texts[each][at] for name, each in encoder.context.items()}
                state, user = texts["state"][at], texts["user"][at]
                yield Event(action, state, time, uncut, session, context, user)


_REMEMBERED_BYTES = 2048
_REWRITTEN_BYTES = 64_000_000
_SPACE = ord(" ")


def _open_shared(path: str, flags: int) -> int:
    """Open a file for reading so that its writer may still rename or delete it."""
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        access, existing = _winapi.GENERIC_READ, _winapi.OPEN_EXISTING
        read_write_and_delete = 7
        handle = _winapi.CreateFile(
            os.fspath(path), access, read_write_and_delete, 0, existing, 0, 0
        )
        return msvcrt.open_osfhandle(handle, flags)
    return os.open(path, flags)


class _FileTail:
    """Reads the new bytes of a growing file, and notices when it is truncated or replaced."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._open()
        self._position = self._end = 0
        self._last_bytes = b""

    def look(self) -> bool:
        """Note how far `read` may go, so that a fast writer cannot keep it busy for ever."""
        with readable(str(self._path)):
            self._end = os.fstat(self._file.fileno()).st_size if self._intact() else self._position
        return self._end > self._position

    def read(self) -> bytes:
        while self._position < self._end:
            with readable(str(self._path)):
                self._file.seek(self._position)
                chunk = self._file.read(min(CHUNK_BYTES, self._end - self._position))
            # A writer that keeps its place in a truncated file leaves a hole of zeros behind it.
            in_hole = chunk.startswith(b"\0\0\0\0") and not self._last_bytes.strip(b"\0")
            self._position += len(chunk)
            self._last_bytes = (self._last_bytes + chunk)[-_REMEMBERED_BYTES:]
            if not in_hole or (chunk := chunk.lstrip(b"\0")):
                return chunk
        return b""

    def restart(self, rewritten: bool) -> bool:
        """Go back to the start if the file was truncated or replaced, and say so.

        A replacement that holds what was read is continued instead: editors save that way, and
        shells, whose files are `rewritten`, also drop old lines from the top.
        """
        with readable(str(self._path)):
            try:
                replaced = not os.path.samestat(self._path.stat(), self.status)
            except FileNotFoundError:
                return False
            if replaced:
                old = self._file
                self._open()
                old.close()
            if self._intact():
                return False
            if rewritten:
                self._file.seek(0)
                content = self._file.read(_REWRITTEN_BYTES)
                if not content:  # the shell is in the middle of writing it
                    return False
                for last in (self._last_bytes, self._last_bytes[-100:]):
                    if (found := content.rfind(last)) >= 0:
                        self._position, self._last_bytes = found + len(last), last
                        return False
        self._position, self._last_bytes = 0, b""
        return True

    def share(self) -> float | None:
        return self._position / self._end if self._end else None

    def close(self) -> None:
        self._file.close()

    def _open(self) -> None:
        with readable(str(path := self._path)):
            if is_database(path) or database_of(path):
                raise InputError(f"{path}: a database cannot be followed. Leave out --follow.")
            self._file = io.FileIO(path, opener=_open_shared)
            note_input(path)
            self.status = os.fstat(self._file.fileno())

    def _intact(self) -> bool:
        """Whether the bytes last read are still there: a truncated file may have grown again.

        Any may have become spaces, which is how a store erases a user from its record.
        """
        then = self._last_bytes
        self._file.seek(self._position - len(then))
        if (now := self._file.read(len(then))) == then:
            return True
        return len(now) == len(then) and all(
            a in (b, _SPACE) for a, b in zip(now, then, strict=True)
        )


class _PipeTail:
    """Reads a named pipe, or standard input for None, in a thread, so that `read` never waits."""

    def __init__(self, path: Path | None) -> None:
        if path is None and (sys.stdin is None or sys.stdin.isatty()):
            raise InputError("Nothing is piped in. Pipe a log into the command, or name a file.")
        with readable(str(path or "standard input")):
            self.status = path.stat() if path else os.fstat(sys.stdin.fileno())
            note_input(path or sys.stdin.fileno())
            target = path or os.dup(sys.stdin.fileno())
        self._chunks: queue.Queue[bytes] = queue.Queue(maxsize=256)
        self._allowed = 0
        self._closed = False
        threading.Thread(target=self._pump, args=[target], daemon=True).start()

    def look(self) -> bool:
        self._allowed = self._chunks.qsize()
        return self._allowed > 0

    def read(self) -> bytes:
        if not self._allowed:
            return b""
        self._allowed -= 1
        return self._chunks.get()

    def restart(self, rewritten: bool) -> bool:
        return False

    def share(self) -> float | None:
        return None

    def close(self) -> None:
        self._closed = True

    def _pump(self, target: Path | int) -> None:
        with suppress(OSError), io.FileIO(target) as pipe:
            last = b"\n"
            while not self._closed and (chunk := pipe.read(CHUNK_BYTES)):
                self._chunks.put(last := chunk)
            if not last.rstrip(b"\0").endswith(b"\n"):
                self._chunks.put(b"\n")
