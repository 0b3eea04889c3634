"""Writing results without ever losing a file."""

import gzip
import os
import re
import secrets
import signal
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from spa_core.databases import MAGIC, database_of, is_database
from spa_core.errors import InputError, is_out_of_memory

_START_BYTES = 512
_ACTIONS = re.compile(rb'^\W*"format":\s*"spa-tui recording"', re.MULTILINE)
_TRIALS = re.compile(rb"\A\W*spa-tui cursor trials version ")
_OTHER_ARCHIVES = (".7z", ".bz2", ".lz4", ".tgz", ".xz", ".zip", ".zst")
_ENDING_SIGNALS = [
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)
]

_inputs: dict[tuple[int, int], bytes | None] = {}
"""How each file that was read begins, by device and inode; None where that is not known."""
_drafts: dict[Path, int] = {}
"""The unfinished outputs, each with its process: a forked child must leave its parent's alone."""


def note_input(file: str | Path | int) -> None:
    """Register a log, or its areas, as an input: no output of this process will replace it.

    It takes a path or an open file's descriptor, and ignores all but regular files. It is not
    for what people load, change and save again: predictors, set-ups and settings.
    """
    with suppress(OSError):  # the reader reports it
        status = os.stat(file)  # noqa: PTH116 - it may be a descriptor
        if stat.S_ISREG(status.st_mode):
            _inputs[status.st_dev, status.st_ino] = _start(file)


def check_output(path: str | Path, inputs: Iterable[str | Path] | None = None) -> None:
    """Refuse an output that cannot be written, or would replace an input or a recording.

    A command calls it before any long work with the `inputs` that it has been given, and again
    once it has read them. Without `inputs` a file of trials passes, as its recorder rewrites it.
    """
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist.")
    for source in filter(Path.exists, map(Path, inputs or ())):
        if target.exists() and target.samefile(source):
            raise _never_replaced(path, "an input")
        if source.is_dir() and any(map(source.samefile, target.parents)):
            raise InputError(f"{path} is inside the input folder. Choose another place.")
    if inputs is not None:
        _check_archive(path)
    elif _holds(_TRIALS, target):
        return
    if _was_read(database_of(target) or target) or _is_running_code(target):
        raise _never_replaced(path, "an input")
    if _holds(_ACTIONS, target) or _holds(_TRIALS, target):
        raise _never_replaced(path, "a recording")


@contextmanager
def atomic_write(path: str | Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    try:
        check_output(path)
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as device:  # a pipe or device must not be replaced
                yield device
            return
        target = Path(os.path.realpath(path))
        mode = 0o600 if private else target.stat().st_mode & 0o777 if target.exists() else 0o666
        with _draft_beside(target) as draft:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            check_output(path)
            if _holds(_TRIALS, target) and not _holds(_TRIALS, draft):
                raise _never_replaced(path, "a recording")
            draft.replace(target)
    except OSError as error:
        # With no number it comes from a library at work on the content, and not from the file.
        if isinstance(error, BrokenPipeError) or error.errno is None or is_out_of_memory(error):
            raise
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_text(path: str | Path, pieces: Iterable[str], *, private: bool = False) -> None:
    """Write UTF-8 through `atomic_write`, gzipped if the name ends in .gz."""
    _check_archive(path)
    zipped = Path(path).suffix.lower() == ".gz"
    with (
        atomic_write(path, private=private) as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as target,
    ):
        for piece in pieces:
            target.write(piece.encode(errors="backslashreplace"))


def remove_drafts() -> None:
    """Delete the unfinished outputs of all threads, before the process ends abruptly."""
    for draft, process in _drafts.copy().items():
        if process == os.getpid():
            with suppress(OSError):
                draft.unlink()


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """A name whose file is gone afterwards, even if a signal ends the process meanwhile."""
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    # A signal that the program handles or ignores stays its own affair.
    fatal = [each for each in _ENDING_SIGNALS if signal.getsignal(each) is signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        fatal = []  # no other thread may set a handler
    try:
        _drafts[draft] = os.getpid()
        for each in fatal:
            signal.signal(each, _end_by_signal)
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()
        del _drafts[draft]
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)


def _end_by_signal(number: int, _: object) -> None:
    remove_drafts()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container is not ended by default


def _check_archive(path: str | Path) -> None:
    if (suffix := Path(path).suffix.lower()) in _OTHER_ARCHIVES:
        raise InputError(f"Cannot write {path}: spa-tui makes no {suffix} files. CSV may be .gz.")


def _never_replaced(path: str | Path, what: str) -> InputError:
    return InputError(f"{path} is {what}, and is never replaced. Choose another name.")


def _was_read(path: Path) -> bool:
    """Whether it is a registered input.

    A log that has grown still begins as it did; a new file on a deleted one's inode does not.
    """
    if not path.is_file():
        return False
    status = path.stat()
    if (key := (status.st_dev, status.st_ino)) not in _inputs:
        return False
    then, now = _inputs[key], _start(path)
    return then is None or now is None or (now.startswith(then) if then else not now)


def _is_running_code(path: Path) -> bool:
    """Whether it is an imported module, such as a user's predictor."""
    if path.suffix != ".py":
        return False
    files = (getattr(each, "__dict__", {}).get("__file__") for each in sys.modules.copy().values())
    return str(path) in (os.path.realpath(file) for file in files if isinstance(file, str))


def _holds(heading: re.Pattern[bytes], path: Path) -> bool:
    """Whether the file's first bytes match `heading`."""
    return path.is_file() and bool(heading.search(_start(path) or b""))


def _start(file: str | Path | int) -> bytes | None:
    with suppress(OSError):
        if not isinstance(file, int):
            if is_database(Path(file)) or database_of(Path(file)):  # only SQLite may open these
                return MAGIC
            with Path(file).open("rb") as opened:
                return opened.read(_START_BYTES)
        if hasattr(os, "pread"):  # Windows has none, and does not reuse a file's number
            return os.pread(file, _START_BYTES, 0)
    return None
