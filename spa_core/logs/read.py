"""From a name the user gave to a `Log`."""

import atexit
import difflib
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cache, partial
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

from spa_core.databases import database_of
from spa_core.errors import InputError
from spa_core.extras import require
from spa_core.logs import limits
from spa_core.logs.archives import may_be_log, readable, unpacked_name
from spa_core.logs.batch import Format
from spa_core.logs.build import Encoder, LogBuilder, build_log
from spa_core.logs.formats import choose_format, parquet, shell, sqlite, text, workbook
from spa_core.logs.log import Log
from spa_core.logs.opening import STDIN, can_read_again, open_member, open_source
from spa_core.logs.options import ReadOptions
from spa_core.logs.sampling import UserSampler
from spa_core.logs.source import WINDOWS_1252, ReadNotes, SeveralTables, Source
from spa_core.logs.tables.rows import listed
from spa_core.logs.times import TimeReader
from spa_core.progress import Progress, labelled, share_of, silent
from spa_core.text import counted

_EXTENSION = re.compile(
    r"\.(txt|log|csv|tsv|jsonl?|ndjson|xes|db|sqlite3?|xls[xmb]?|ods|(\w+\.)?parquet)$",
    re.IGNORECASE,
)
# How Spark, Arrow, Dask, DuckDB, polars and warehouses name the parts of one table.
_PART = re.compile(r"part-[0-9]{5}\b.*")
_PARQUET_PART = re.compile(
    r"(part|data|chunk)[-_.]?[0-9].*|[0-9a-f-]{32}.*|.*0[0-9]{7}(\..*)?|.*[0-9]-of-[0-9].*"
)
_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"

SAMPLE_DESCRIPTIONS = {
    "editor": "Long routines in a code editor: long contexts pay",
    "shell": "Bursts of shell commands: the recent past counts most",
    "form": "Checking out of a shop: the current page tells a lot",
    "team": "Six people at a help desk, each with their own habits",
    "habits": "Writing turns to reviewing halfway: who adapts?",
}
"""What each bundled log of actions shows, by its name."""


class Frame(Protocol):
    """A table in memory, such as a pandas or polars `DataFrame` or an Arrow `Table`."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


def samples() -> dict[str, Path]:
    """The bundled logs, by name."""
    paths = sorted(_samples_folder().glob("*"))
    return {path.stem: path for path in paths if path.suffix in (".txt", ".csv")}


@cache
def _samples_folder() -> Path:
    installed = resources.files("spa_core") / "sample_logs"
    if not installed.is_dir():
        return Path(__file__).parents[2] / "sample_logs"
    if isinstance(installed, Path):
        return installed
    folder = Path(tempfile.mkdtemp(prefix="spa-tui-"))  # the package is in a zip archive
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for each in installed.iterdir():
        if each.is_file():
            (folder / each.name).write_bytes(each.read_bytes())
    return folder


def locate(source: str | Path) -> Path:
    """The file or folder that a name stands for: one that exists, else a bundled sample."""
    with readable(str(source)):
        for path in (Path(source), Path(os.path.expanduser(source))):  # noqa: PTH111 - never raises
            if source and path.exists():
                return path
    known = samples()
    for name, path in known.items():
        if str(source) in (name, path.name, f"sample_logs/{path.name}"):
            return path
    names = list(known)
    with suppress(OSError, ValueError):
        names += [str(each) for each in Path(source).parent.iterdir()]
    close = difflib.get_close_matches(str(source), names[:5000], 1, 0.85)
    hint = f"Did you mean {close[0]}?" if close else f"The samples are: {', '.join(known)}."
    raise InputError(f"{source or 'An empty name'}: no such file. {hint}")


def read_log(
    source: str | Path | Frame,
    options: ReadOptions | None = None,
    *,
    progress: Progress = silent,
    **overrides: Any,
) -> Log:
    """Read a file, a folder, a bundled sample, "-" for standard input, or a data frame.

    Keywords replace fields of `options`. Whatever is wrong with the input raises `InputError`.

    >>> log = read_log("team")
    >>> log.format, len(log.users)
    ('csv', 6)
    """
    options = replace(options or ReadOptions(), **overrides)
    reader = _Reader(options, UserSampler(options.sample_users), progress)
    if not isinstance(source, str | os.PathLike):
        read, is_lasting = partial(reader.frame, source), True
    elif source != STDIN and (folder := locate(source)).is_dir():
        read, is_lasting = partial(reader.folder, folder), True
    else:
        path = STDIN if source == STDIN else locate(source)
        read, is_lasting = partial(reader.file, path), can_read_again(path)
    return reader.sampler.read(read, is_lasting and options.start_only is None)


def folder_files(folder: Path) -> tuple[dict[str, int], list[Path]]:
    """The size of each file that may be a log, by its path from the folder; and all the rest."""
    members, passed_over = {}, []
    with readable(str(folder)):
        pending = [folder]
        while pending:
            for path in sorted(pending.pop().iterdir()):
                if path.is_dir() and not path.is_symlink() and may_be_log(path.name):
                    pending.append(path)
                elif path.is_file() and may_be_log(path.name) and not database_of(path):
                    members[path.relative_to(folder).as_posix()] = path.stat().st_size
                elif not path.name.startswith("_") and path.suffix != ".crc":  # Spark's own
                    passed_over.append(path)
    if not members:
        raise InputError(f"The folder {folder} holds no logs. It needs a file for each user.")
    return members, passed_over


class _Files(NamedTuple):
    """The files in a folder or a zip archive, which make one log together."""

    name: str
    path: Path | None
    members: Mapping[str, int]
    """Each file's size, by its path within, which has forward slashes."""
    open: Callable[[str, Progress, ReadNotes], AbstractContextManager[Source]]
    passed_over: Sequence[Path] = ()


class _Reader(NamedTuple):
    """Makes a log of each kind of input."""

    options: ReadOptions
    sampler: UserSampler
    progress: Progress

    def file(self, path: str | Path) -> Log:
        with open_source(path, self.options, self.progress) as opened:
            if len(opened.members) > 1:
                return self.archive(opened)
            if not opened.head_bytes:
                raise InputError(f"{opened.name} is empty: it holds no events.")
            found = _format(opened, self.options)
            batches = self.sampler.sample(found.read(opened, self.options), opened)
            return build_log(
                opened, batches, found.name, self.options, found.commands, self.progress
            )

    def frame(self, frame: Frame) -> Log:
        if not (hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "columns")):
            raise InputError(
                f"Cannot read a log from a {type(frame).__name__}. Give a file's name, "
                "or a pandas or polars DataFrame (collect a lazy one first)."
            )
        require("pyarrow", "Data frames")
        from spa_core.logs.formats.frame import frame_batches

        source = Source("the data frame")
        source.sampled = self.options.sample_users or 1.0
        source.progress = partial(self.progress, "Reading the data frame")
        batches = self.sampler.sample(frame_batches(source, frame, self.options), source)
        return build_log(source, batches, "frame", self.options, progress=self.progress)

    def folder(self, folder: Path) -> Log:
        def open_file(member: str, advance: Progress, report: ReadNotes) -> Any:
            return open_source(folder / member, self.options, advance, report)

        members, passed_over = folder_files(folder)
        return self.files(_Files(folder.resolve().name, folder, members, open_file, passed_over))

    def archive(self, source: Source) -> Log:
        assert source.archive
        sizes = {member: source.archive.getinfo(member).file_size for member in source.members}
        limits.check_bytes(source.name, sum(sizes.values()), sampled=source.sampled)
        note = f"Read the archive's {counted(len(sizes), 'file')} as one log, like a folder."

        def open_file(member: str, advance: Progress, report: ReadNotes) -> Any:
            source.report, report.tables = report, source.report.tables
            report.remark(
                note if source.is_named_member else f"{note} --table chooses one of them."
            )
            return open_member(source, member, self.options, advance)

        files = _Files(Path(source.name).name, source.path, sizes, open_file)
        if source.is_named_member:  # --table has chosen this archive, and can choose nothing in it
            return self._replace(options=replace(self.options, table=None)).files(files)
        try:
            return self.files(files)
        except InputError as error:
            advice = "To read one file of the archive, name it with --table"
            raise SeveralTables(f"{error} {advice}: {listed(list(sizes))}.", list(sizes)) from None

    def files(self, files: _Files, commands: bool = False) -> Log:
        options, report = self.options, ReadNotes()
        for path in files.passed_over:
            report.tally("Passed over {} that cannot be a user's log", "name", str(path))
        builder = LogBuilder(Encoder(options, commands=commands), report)
        users, reading = _users(files.members), labelled(self.progress, f"Reading {files.name}")
        formats: dict[str, None] = {}
        clock: TimeReader | None = None
        done, size = 0, max(sum(files.members.values()), 1)
        for index, (member, user) in enumerate(users.items()):
            with files.open(member, share_of(reading, index, 1, len(users)), report) as opened:
                found = _format(opened, options)
                if found.commands and not commands:
                    return self.files(files, commands=True)
                if commands and found is text.TEXT:  # among histories, this is one without stamps
                    found = shell.BASH
                opened.partition = _partition(member) if found is parquet.PARQUET else {}
                part = _PARQUET_PART if found is parquet.PARQUET else _PART
                is_part = opened.partition or part.fullmatch(PurePosixPath(member).name)
                clock = TimeReader(opened, options.date_order, like=clock)
                batches = (
                    each if is_part or each.user else replace(each, user=user)
                    for each in found.read(opened, options)
                )
                before = len(builder)
                builder.add_file(self.sampler.sample(batches, opened), opened, clock)
            if len(builder) > before:
                formats[found.name] = None
            elif not (is_part or builder.is_partial or options.sample_users):
                report.tally("Found no events in {}", "file", opened.name)
            if builder.is_partial:
                break
            done += files.members[member]
            if is_part:
                limits.check_events(files.name, len(builder), done / size)
        if clock:
            builder.correct_dates(clock)
        return builder.build(files.name, ", ".join(formats), self.progress, path=files.path)


def _format(source: Source, options: ReadOptions) -> Format:
    found = choose_format(source, options)
    has_tables = found in (workbook.WORKBOOK, sqlite.SQLITE) or source.is_named_member
    if options.table is not None and not has_tables:
        raise source.error("it has no sheets, tables or files to choose from. Leave out --table.")
    return found


def _partition(member: str) -> dict[str, str]:
    """The columns that folders named as in `day=3/user=ann/` stand for."""
    pairs = (folder.split("=", 1) for folder in member.split("/")[:-1] if "=" in folder)
    return {unquote(name): unquote(text).replace(_NO_PARTITION_VALUE, "") for name, text in pairs}


def _users(members: Collection[str]) -> dict[str, str]:
    """The user that each file stands for, in order: as little of its path as tells them apart."""
    namings: list[Callable[[str], str]] = [
        lambda member: _EXTENSION.sub("", unpacked_name(PurePosixPath(member).name)),
        lambda member: _EXTENSION.sub("", unpacked_name(member)),
        str,
    ]
    naming = next(each for each in namings if max(Counter(map(each, members)).values()) == 1)
    return {
        member: naming(member).encode("utf-8", "surrogateescape").decode("utf-8", WINDOWS_1252)
        for member in sorted(members, key=_natural)
    }


def _natural(name: str) -> str:
    """A key by which user2 comes before user10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name)
