"""Writing results without ever losing a file."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from spa_core.errors import InputError


def check_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse an output that cannot be written or would change an input, before any long work."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist.")
    for source in map(Path, inputs):
        if not source.exists():
            continue
        if target.exists() and target.samefile(source):
            raise InputError(f"{path} is an input, and is never replaced. Choose another name.")
        if source.is_dir() and target.parent.samefile(source):
            raise InputError(f"{path} is inside the input folder. Choose another place.")


@contextmanager
def atomic_write(path: str | Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    check_output(path)
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as device:  # a pipe or device must not be replaced
                yield device
            return
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
        mode = 0o600 if private else target.stat().st_mode & 0o777 if target.exists() else 0o666
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
