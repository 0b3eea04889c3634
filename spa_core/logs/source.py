"""What a format's reader is given: a `Source`, the content of one file, and its notes."""

import codecs
import io
import json
import os
import re
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, NamedTuple
from zipfile import ZipFile

from spa_core import databases
from spa_core.errors import InputError
from spa_core.logs import limits
from spa_core.logs.archives import ZIP, logs_among, readable, unpacked_name
from spa_core.text import counted

if TYPE_CHECKING:
    from sqlite3 import Connection

WINDOWS_1252 = "spa-tui.windows-1252"
"""The codec error handler that reads undecodable bytes as Excel and old Unix meant them."""
_decoding = threading.local()


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    _decoding.stray = stray = error.object[error.start : error.end]
    return stray.decode("cp1252", "replace"), error.end


codecs.register_error(WINDOWS_1252, _as_windows_1252)


class SeveralTables(InputError):
    """A workbook or database has several tables, and `--table` must name one of `names`."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


class ReadNotes:
    """What happened while a log was read, gathered to be told once at the end."""

    def __init__(self) -> None:
        self.columns: dict[str, str] = {}
        """The name of the column used in each role."""
        self.skipped = 0
        self.tables: tuple[str, ...] = ()
        """The sheets, database tables or files of a zip archive that `--table` can name."""
        self._remarks: dict[str, str] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self._first_places: dict[tuple[str, str], str] = {}

    def remark(self, note: str, topic: str | None = None) -> None:
        """Say something once. A later note on the same `topic` replaces it; "" withdraws it."""
        self._remarks[topic or note] = note

    def tally(self, template: str, noun: str, place: str, count: int = 1) -> None:
        """Count things of one kind; `template` has {} where "3 rows" goes."""
        self._counts[template, noun] += count
        self._first_places.setdefault((template, noun), place)

    def skip(self, reason: str, place: str, count: int = 1) -> None:
        """Count rows that were left out; `reason` completes "Skipped 3 rows ..."."""
        self.skipped += count
        self.tally(f"Skipped {{}} {reason}", "row", place, count)

    def sentences(self) -> tuple[str, ...]:
        """The notes so far: first the counts, then the remarks."""
        tallies = [
            f"{template.replace('{}', counted(count, noun), 1)} "
            f"({'first at ' if count > 1 else ''}{self._first_places[template, noun]})."
            for (template, noun), count in self._counts.items()
        ]
        return (*tallies, *dict.fromkeys(filter(None, self._remarks.values())))


class Block(NamedTuple):
    """Whole lines, each ending in a line feed. Empty when a followed file has nothing new."""

    text: str
    first_line: int
    resting: bool = False
    """Whether a followed file ends here for now, and not in the middle of a line."""

    def lines(self) -> list[str]:
        """The lines, without their line feeds."""
        return self.text.split("\n")[:-1]

    def numbered(self) -> Iterator[tuple[int, str]]:
        """Each line with its number in the file."""
        return enumerate(self.lines(), self.first_line)


class Source:
    """The content of one file. It can be gone through once, by any one of the methods."""

    def __init__(
        self,
        name: str,
        chunks: Iterable[bytes] = (),
        path: Path | None = None,
        encoding: str | None = None,
        report: ReadNotes | None = None,
    ) -> None:
        self.name = name
        self.path = path
        self.report = report or ReadNotes()
        self.events = 0
        self.followed = False
        self.packed = False
        """Whether the content differs from the bytes at `path`, because it was unpacked."""
        self.unit = "line"
        """What messages count: lines, or the rows of a table that is not text."""
        self.sampled = 1.0
        """The share of the users that is kept. The limits on bytes and lines apply to that."""
        self.partition: Mapping[str, str] = {}
        """The columns that the folders around a part of a table give it, as in `day=3/part-0`."""
        self.is_named_member = False
        """Whether `--table` chose this file from a zip archive, and so names nothing in it."""
        self.cleanup = ExitStack()
        """What to close or delete along with the file."""
        self.status: os.stat_result | None = None
        self.file_names = [path.name, path.resolve().name] if path else []
        """Every name the file is known by: through a link, or inside its archive."""
        self.progress: Callable[[float | None], None] = lambda share: None
        self.share: Callable[[], float | None] = lambda: None
        """How much of the file has been read."""
        self._rest = iter(chunks)
        self.head_bytes = next(self._rest, b"")
        # A crash can leave NULs at the start of a history, and no encoding starts with four.
        padded = self.head_bytes.startswith(bytes(4))
        while padded and not self.head_bytes.strip(b"\0") and (more := next(self._rest, b"")):
            self.head_bytes = bytes(4) + more
        text_start = self.head_bytes.lstrip(b"\0") if padded else self.head_bytes
        # Binary files often start with a small number, which would pass for UTF-16.
        text_start = b"" if re.match(rb"[\1-\x08]\0|\0[\1-\x08]", text_start) else text_start
        self.encoding = encoding or json.detect_encoding(text_start)
        self.errors = WINDOWS_1252
        """The codec error handler for `texts` and `blocks`."""

    @cached_property
    def head(self) -> str:
        """The start of the text, to recognise it by. Its last line may be cut short."""
        text = self.head_bytes.decode(self.encoding, WINDOWS_1252)
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        return text[: text.rfind("\n") + 1] if self.followed else text

    @property
    def suffix(self) -> str:
        """The file's extension in lower case, looking through ".gz" and the like."""
        return Path(unpacked_name(self.name.lower())).suffix

    @cached_property
    def on_disk(self) -> Path:
        """A file with this content, for formats that are not read from start to end.

        What is piped or compressed is copied to a private folder, until the source is closed.
        """
        if self.path and self.path.is_file() and not self.packed:
            return self.path
        with readable(self.name):
            folder = self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="spa-tui-"))
            copy = Path(folder, "content")
            with copy.open("wb") as file:
                file.writelines(self.chunks())
        self.share = lambda: None
        return copy

    @cached_property
    def database(self) -> "Connection":
        """The content as a SQLite database, which does not change until the source is closed."""
        import sqlite3

        try:
            database = self.cleanup.enter_context(databases.snapshot(self.on_disk))
        except OSError as error:
            raise self.error(f"cannot read the database: {error.strerror or error}.") from None
        database.text_factory = lambda data: data.decode("utf-8", WINDOWS_1252)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limits.LINE_CHARACTERS)
        return database

    @cached_property
    def archive(self) -> ZipFile | None:
        """The content as a zip archive, if it is one."""
        if not self.head_bytes.startswith(ZIP):
            return None
        with readable(self.name, "zip"):
            try:
                return self.cleanup.enter_context(ZipFile(self.on_disk))
            except (NotImplementedError, UnicodeError) as error:
                raise self.error(f"the zip archive is damaged ({error}).") from None

    @cached_property
    def members(self) -> list[str]:
        """The files that may be logs, if this is a zip archive of files."""
        if not self.archive:
            return []
        names = logs_among(self.archive.namelist())
        if len(names) > limits.ARCHIVE_FILES:
            raise self.error(f"more files than the limit of {limits.ARCHIVE_FILES:,}. Unpack it.")
        return names

    def named(self, noun: str, names: Sequence[str], wanted: str) -> str:
        """The one of `names` that `--table` means. Case, and a file's folder, may be left out."""
        for spell in (str, str.casefold, lambda name: PurePosixPath(name).name.casefold()):
            if len(found := [each for each in names if spell(each) == spell(wanted.strip())]) == 1:
                return found[0]
        shown = [*names[:40], "..."] if len(names) > 40 else names
        raise SeveralTables(
            f"{self.name}: --table: no single {noun} is named {wanted!r}. "
            f"The {noun}s are: {', '.join(shown)}.",
            names,
        )

    def converted(self, chunks: Iterator[bytes]) -> "Source":
        """The same table as UTF-8 text, such as a sheet written as CSV, for that text's reader."""

        def checked() -> Iterator[bytes]:
            total = 0
            for chunk in chunks:
                total += len(chunk)
                limits.check_bytes(self.name, total, self.share(), self.sampled)
                self.progress(self.share())
                yield chunk

        text = Source(self.name, checked(), encoding="utf-8", report=self.report)
        text.unit, text.sampled, text.share = self.unit, self.sampled, self.share
        return text

    def place(self, line: int) -> str:
        """The file and line, for a message."""
        return f"{self.name}, {self.unit} {line}"

    def error(self, message: str, line: int | None = None) -> InputError:
        """An error to raise, which names the file and perhaps the line."""
        return InputError(f"{self.name if line is None else self.place(line)}: {message}")

    def chunks(self) -> Iterator[bytes]:
        """The bytes, decompressed, in pieces."""
        yield self.head_bytes
        yield from self._rest

    def texts(self, *, raw: bool = False) -> Iterator[str]:
        """Decoded pieces, cut anywhere. In `raw` text a stray carriage return ends no line."""
        characters = codecs.getincrementaldecoder(self.encoding)(self.errors)
        translate = not raw or (b"\r" in self.head_bytes and b"\n" not in self.head_bytes)
        decoder = io.IncrementalNewlineDecoder(characters, translate)
        try:
            for chunk in chain(self.chunks(), [None]):
                _decoding.stray = b""
                text = decoder.decode(chunk or b"", final=chunk is None)
                if _decoding.stray and min(_decoding.stray) < 128:  # no accent, but broken UTF-16
                    raise UnicodeError
                if _decoding.stray and not raw:
                    self.report.remark(
                        "Bytes that are not UTF-8 were read as Windows-1252. "
                        "If accents look wrong, give --encoding."
                    )
                if text or chunk is not None:
                    yield text
        except UnicodeError:
            raise self.error(
                f"it is not {self.encoding} text throughout: it may be binary, or cut short. "
                "Name its encoding with --encoding."
            ) from None

    def blocks(self, *, raw: bool = False) -> Iterator[Block]:
        """A block for each chunk. `raw` is for formats in which stray bytes are to be expected."""
        line, unfinished = 1, ""
        for text in self.texts(raw=raw):
            end = text.rfind("\n") + 1
            if len(unfinished) + (text.find("\n") if end else len(text)) > limits.LINE_CHARACTERS:
                limit = f"{limits.LINE_CHARACTERS:,} characters"
                raise self.error(f"the line is longer than the limit of {limit}.", line)
            whole = unfinished + text[:end] if end else ""
            unfinished = text[end:] if end else unfinished + text
            yield self._checked(Block(whole, line, self.followed and not text + unfinished), raw)
            line += whole.count("\n")
            if limits.passed(line, most := int(limits.LINES / self.sampled), self.share()):
                raise self.error(f"more lines than the limit of {most:,}. {limits.ADVICE}")
        if unfinished:
            yield self._checked(Block(unfinished + "\n", line), raw)

    def entries(self, cut: Callable[[str, bool], int]) -> Iterator[Block]:
        """Raw blocks of whole entries, for formats in which an entry has several lines.

        `cut(text, resting)` is the length of the part of `text` to which nothing can be added.
        """
        held, line = "", 1
        for block in self.blocks(raw=True):
            held += block.text
            end = cut(held, block.resting)
            yield Block(held[:end], line)
            held, line = held[end:], line + held.count("\n", 0, end)
            if len(held) > limits.LINE_CHARACTERS:
                limit = f"{limits.ACTION_CHARACTERS:,} characters"
                raise self.error(f"an entry is longer than the limit of {limit}.", line)
        yield Block(held, line)

    def _checked(self, block: Block, raw: bool) -> Block:
        text, line, _ = block
        if raw:
            return block._replace(text=text.replace("\r\n", "\n").replace("\0", ""))
        if (nul := text.find("\0")) >= 0:
            message = "it holds binary data (a NUL byte). Save the log as text or CSV."
            raise self.error(message, line + text.count("\n", 0, nul))
        return block
