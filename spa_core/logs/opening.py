"""Opening a file, a pipe or a member of an archive as a `Source`."""

import io
import mmap
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from spa_core.databases import MAGIC, database_of, is_database
from spa_core.errors import InputError
from spa_core.files import note_input
from spa_core.logs import limits
from spa_core.logs.archives import GZIP, compression_of, readable
from spa_core.logs.options import ReadOptions
from spa_core.logs.source import ReadNotes, Source
from spa_core.progress import Progress, silent

STDIN = "-"
# Small enough to stay in the processor's cache, and to hand the GIL over every millisecond or so.
CHUNK_BYTES = 1 << 17
# What a repository holds in place of a large file, and the command that fetches the file.
_POINTERS = {
    rb"(\xef\xbb\xbf)?version \S+\s+(ext-.*\s+)*oid sha256:": ("Git LFS", "git lfs pull"),
    rb"(/|(\.\./)*\.git/)annex/objects/\S+--\S+\s*\Z": ("git-annex", "git annex get"),
    rb"outs:\s+- (md5|hash): ": ("DVC", "dvc pull"),
}
_GZIP_NAME = re.compile(GZIP + rb"\x08\x08.{6}([^\0]+)", re.DOTALL)
_kept_pipes: dict[str | Path, tuple[IO[bytes], os.stat_result]] = {}


@contextmanager
def open_source(
    path: str | Path,
    options: ReadOptions | None = None,
    progress: Progress = silent,
    report: ReadNotes | None = None,
) -> Iterator[Source]:
    """Open a file, or standard input for "-".

    A zip archive stands for its only file, or for the one that `options.table` names. Otherwise
    it has `members`.
    """
    options, name = options or ReadOptions(), input_name(path)
    with ExitStack() as stack:
        with readable(name):
            file, status, size = _open_file(path, stack)
            stream = _Stream(file, size, name, options, progress)
        source = stream.source(None if path == STDIN else Path(path), report)
        source.status = status
        stack.enter_context(source.cleanup)
        if len(source.members) == 1:
            source = stack.enter_context(open_member(source, source.members[0], options, progress))
        if source.members:
            source.report.tables = tuple(source.members)
        if source.members and options.table is not None:
            member = source.named("file", source.members, options.table)
            source = stack.enter_context(open_member(source, member, options, progress))
            source.is_named_member = True
        yield source


@contextmanager
def open_member(
    outer: Source, member: str, options: ReadOptions, progress: Progress = silent
) -> Iterator[Source]:
    """Open one of the files in a zip archive. If that is an archive of one file, open this."""
    with ExitStack() as stack:
        for _ in range(limits.ARCHIVE_DEPTH):
            outer = _member(outer, member, stack, options, progress)
            if len(outer.members) != 1:
                yield outer
                return
            member = outer.members[0]
        raise outer.error(f"it lies more than {limits.ARCHIVE_DEPTH} archives deep. Unpack it.")


def _member(
    outer: Source, member: str, stack: ExitStack, options: ReadOptions, progress: Progress
) -> Source:
    assert outer.archive
    name, size = f"{outer.name}/{member}", outer.archive.getinfo(member).file_size
    with readable(name, "zip"):
        try:
            file = stack.enter_context(outer.archive.open(member))
        except RuntimeError:  # NotImplementedError is one too
            raise outer.error(
                "the zip archive needs a password, or is packed in a rare way. Unpack it first."
            ) from None
        stream = _Stream(file, size, name, options, progress, archive="zip")
    source = stream.source(outer.path, outer.report)
    stack.enter_context(source.cleanup)
    source.packed = True
    source.file_names = [PurePosixPath(member).name]
    return source


def input_name(path: str | Path) -> str:
    """What messages call a file, or "-"."""
    return "standard input" if path == STDIN else str(path)


def keep_piped_input(path: str | Path = STDIN, progress: Progress = silent) -> None:
    """Copy standard input or a named pipe to a nameless file, so that it can be read again.

    Anything else is left alone.
    """
    if can_read_again(path):
        return
    name = input_name(path)
    with readable(name), ExitStack() as stack:
        file, status, _ = _open_file(path, stack)
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the process
        while chunk := file.read(CHUNK_BYTES):
            copy.write(chunk)
            limits.check_bytes(name, copy.tell())
            progress(f"Reading {name}", None)
        copy.flush()
    _kept_pipes[_pipe_key(path)] = copy, status


def can_read_again(path: str | Path) -> bool:
    """False for standard input and named pipes, until `keep_piped_input` has copied them."""
    with readable(str(path)):
        return _pipe_key(path) in _kept_pipes or not (path == STDIN or Path(path).is_fifo())


def _pipe_key(path: str | Path) -> str | Path:
    return STDIN if path == STDIN else Path(path)


def _open_file(path: str | Path, stack: ExitStack) -> tuple[IO[bytes], os.stat_result, int]:
    """A file or standard input, with its status and, if that is known, its size."""
    if kept := _kept_pipes.get(_pipe_key(path)):
        copy, status = kept
        # Not `tell`: on Windows, making a map moves the file's position to its start.
        if not (size := os.fstat(copy.fileno()).st_size):
            return io.BytesIO(), status, 0
        # A map has a position of its own, so threads can read at once.
        view = stack.enter_context(mmap.mmap(copy.fileno(), size, access=mmap.ACCESS_READ))
        return cast(IO[bytes], view), status, size
    if path == STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped in. Pipe a log into the command, or name a file.")
    if path == STDIN:
        file = sys.stdin.buffer
        note_input(file.fileno())
    elif is_database(Path(path)):  # only SQLite may open it, and its start is known
        note_input(path)
        status = Path(path).stat()
        return io.BytesIO(MAGIC[: status.st_size]), status, 0
    elif database := database_of(Path(path)):
        raise InputError(f"{path} is a part of the database {database}. Name that instead.")
    else:
        file = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115 - the stack closes it
        note_input(path)
    status = os.fstat(file.fileno())
    return file, status, status.st_size if stat.S_ISREG(status.st_mode) else 0


class _Stream(io.RawIOBase):
    """A file whose first bytes can be looked at, even in a pipe, and that knows its position."""

    def __init__(
        self,
        file: IO[bytes],
        size: int,
        name: str,
        options: ReadOptions,
        progress: Progress,
        archive: str = "gzip",
    ) -> None:
        self._file, self._size, self._name = file, size, name
        self._encoding, self._sampled = options.encoding, options.sample_users or 1.0
        self._progress = partial(progress, f"Reading {Path(name).name}")
        self._position = 0
        self._start = file.read(512)
        self._compression = compression_of(self._start)
        self._archive = self._compression.name if self._compression else archive

    def read(self, size: int = -1, /) -> bytes:
        data = self._start[self._position : self._position + size]
        data += self._file.read(size - len(data))
        self._position += len(data)
        return data

    def source(self, path: Path | None, report: ReadNotes | None) -> Source:
        """The content, decompressed."""
        source = Source(self._name, self._chunks(), path, self._encoding, report)
        source.packed, source.sampled = self._compression is not None, self._sampled
        source.progress, source.share = self._progress, self._share
        if stored := _GZIP_NAME.match(self._start):
            source.file_names.append(os.fsdecode(stored[1]))
        for pointer, (kind, command) in _POINTERS.items():
            if re.match(pointer, source.head_bytes):
                raise source.error(
                    f"it is a {kind} pointer, and not the file itself. Fetch that with {command}."
                )
        return source

    def _share(self) -> float | None:
        return min(self._position / self._size, 1.0) if self._size else None

    def _chunks(self) -> Iterator[bytes]:
        file = cast(IO[bytes], self)
        if self._compression:
            file = self._compression.unpack(file)
        total = 0
        while True:
            # In a long file, fewer batches save a tenth of the time.
            size = CHUNK_BYTES if total < 16 * CHUNK_BYTES else 2 * CHUNK_BYTES
            with readable(self._name, self._archive):
                chunk = file.read(size)
            if not chunk:
                return
            total += len(chunk)
            limits.check_bytes(self._name, self._size, sampled=self._sampled)
            limits.check_bytes(self._name, total, self._share(), self._sampled)
            self._progress(self._share())
            yield chunk
