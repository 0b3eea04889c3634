"""A store's record: its events as a log, in the recording format of version 2.

Writers take turns under a lock on the file. Lines are appended just before their events are
committed, so a kill can leave a line whose call was never answered, but never loses one that was.

Each line begins with its user, so `erase` finds them without parsing. It overwrites them with
spaces: unlike a new copy of the file, that needs no room, and leaves readers and writers in place.
"""

import math
import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from json.encoder import encode_basestring_ascii as _quoted
from pathlib import Path
from typing import BinaryIO

from spa_core.databases import database_of, is_database
from spa_core.errors import InputError
from spa_core.logs import limits
from spa_core.shipping import database
from spa_core.shipping.calls import Call
from spa_core.shipping.database import FileError
from spa_core.shipping.file_lock import FileLock

_CHUNK_BYTES = 1 << 20
_CACHED_TEXTS, _CACHED_LENGTH = 50_000, 200


def line_of(user: str, call: Call) -> str:
    """An event's line, with its secrets masked."""
    kind, session, action, state, time, context, _, _ = call
    line = _beginning(user)
    if session is not None:
        line += f'"session":{_quoted(session) if isinstance(session, str) else session},'
    if kind == "end":
        return line + '"new_session":true}\n'
    line += f'"action":{_masked(action)}'
    if time is not None and not math.isnan(time):
        line += f',"time":{time!r}'
    if state:
        line += f',"state":{_masked(state)}'
    if context:
        pairs = (f"{_masked(name)}:{_masked(value, name)}" for name, value in context.items())
        line += f',"context":{{{",".join(pairs)}}}'
    if len(line) > limits.LINE_CHARACTERS // 2:
        raise InputError("The event is too long to be recorded.")
    return line + (',"observed":true}\n' if kind == "observe" else "}\n")


def _beginning(user: str) -> str:
    return f'{{"user":{_quoted(user)},'


def _masked(text: str, column: str = "") -> str:
    """As JSON. Masking takes 27 µs, which is a fifth of a `predict` and a `learn` together."""
    is_short = len(text) + len(column) <= _CACHED_LENGTH
    return (_masked_json if is_short else _masked_json.__wrapped__)(text, column)


@lru_cache(_CACHED_TEXTS)
def _masked_json(text: str, column: str) -> str:
    from spa_core.logs.masking.columns import mask_cells

    return _quoted(mask_cells([text], column)[0])


def _header() -> bytes:
    # This import and that of masking take 0.06 s, which a store without a record is spared.
    from spa_core.logs.recording import STORE_HEADER

    return STORE_HEADER


def forget_masked_texts() -> None:
    """Let go of the texts that were kept in memory to save masking them again."""
    _masked_json.cache_clear()


def is_record(path: Path) -> bool:
    """Whether a file is a store's record, or as much of a new one as a kill has left."""
    if not path.is_file() or is_database(path) or database_of(path):  # only SQLite may open one
        return False
    with path.open("rb") as file:
        return _header().startswith(file.read(len(_header())))


class Record:
    """Appends to a record, for one thread at a time. If it is moved away, a new one begins."""

    def __init__(self, path: str | Path) -> None:
        self.name, self.path = str(path), Path(os.path.realpath(path))
        self._spelled, self._header = os.fspath(self.path), _header()
        self._open: tuple[BinaryIO, FileLock, os.stat_result] | None = None
        self._end = -1  # the file's size after the last lines that were written here

    def append(self, lines: Iterable[str], commit: Callable[[], None] | None = None) -> None:
        """Write lines, and then `commit` their events. If either fails, they are taken back."""
        try:
            file, lock, size = self._locked()
            try:
                self._append(file, size, "".join(lines).encode(), commit)
            finally:
                lock.release()
        except OSError as error:
            raise FileError(f"Cannot record to {self.name}: {error.strerror}.") from None

    def _append(
        self, file: BinaryIO, size: int, content: bytes, commit: Callable[[], None] | None
    ) -> None:
        if size < len(self._header):
            content = self._header[size:] + content
        elif size != self._end:
            file.seek(size - 1)
            content = content if file.read(1) == b"\n" else b"\n" + content  # a kill cut it short
        try:
            _write(file, content)
            if commit is not None:
                commit()
        except Exception:  # after an interrupt, the commit may have been made
            with suppress(OSError):
                file.truncate(size)
            raise
        self._end = size + len(content)

    def erase(self, user: str) -> None:
        """Overwrite a user's lines, if the record exists. It may be done again after a kill."""
        try:
            if self.path.exists() and is_record(self.path):
                self._locked()
                with self.path.open("r+b") as file:
                    _blank_lines(file, _beginning(user).encode())
        except OSError as error:
            raise FileError(f"Cannot erase from {self.name}: {error.strerror}.") from None
        finally:
            self.close()

    def _locked(self) -> tuple[BinaryIO, FileLock, int]:
        """The file that has its name now, its lock, which the caller must release, and its size."""
        while True:
            file, lock, opened = self._open = self._open or self._opened()
            try:
                if not lock.take(database.PATIENCE):
                    raise TimeoutError(0, "another program has locked it")
                status = os.stat(self._spelled)  # noqa: PTH116 - it is done for every commit
                if os.path.samestat(status, opened):
                    return file, lock, status.st_size
            except FileNotFoundError:
                pass
            except BaseException:
                self.close()
                raise
            self.close()

    def _opened(self) -> tuple[BinaryIO, FileLock, os.stat_result]:
        with suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        if not is_record(self.path):
            raise InputError(
                f"{self.name} is not a store's record, and is left as it is. Record to a new file."
            )
        if os.name != "nt" and stat.S_IMODE(self.path.stat().st_mode) & 0o077:
            self.path.chmod(0o600)
        lock, file = FileLock(self.path), self.path.open("a+b", buffering=0)
        return file, lock, os.fstat(file.fileno())

    def close(self) -> None:
        """Close the file. The next use opens it again."""
        opened, self._open, self._end = self._open, None, -1
        if opened is not None:
            opened[0].close()
            opened[1].close()


def _blank_lines(file: BinaryIO, beginning: bytes) -> None:
    own_line = re.compile(b"^%b.*" % re.escape(beginning), re.MULTILINE)

    def overwrite(chunk: bytes, kept: bytes) -> None:
        file.seek(-len(chunk), os.SEEK_CUR)
        file.write(own_line.sub(lambda line: kept.ljust(len(line[0])), chunk))
        file.flush()

    while chunk := file.read(_CHUNK_BYTES) + file.readline():
        if beginning in chunk:
            overwrite(chunk, beginning)  # so that a kill leaves no event without its user
            overwrite(chunk, b"")
    os.fsync(file.fileno())


def _write(file: BinaryIO, content: bytes) -> None:
    while content:
        content = content[file.write(content) :]
