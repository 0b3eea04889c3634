"""Where machine code is kept between runs: a folder per version of a program."""

import hashlib
import os
import shutil
import sys
import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import platformdirs

_SEAL = "checksum"
_KEEP_SECONDS = 30 * 24 * 3600


def folder_for(name: str, fingerprint: str) -> Path:
    """The folder of one program, as compiled by this installation."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("spa-tui", False)
    version = hashlib.sha256((fingerprint + _installation()).encode()).hexdigest()[:16]
    return Path(root, "compiled", f"{name}-{version}")


def is_sealed(folder: Path) -> bool:
    """Whether the folder holds complete, undamaged code. Damaged code can crash the process."""
    try:
        return (folder / _SEAL).read_bytes() == _checksum(folder)
    except OSError:
        return False


def empty(folder: Path) -> None:
    """Clear the folder for new code, and drop long-outdated versions of the same program."""
    shutil.rmtree(folder, ignore_errors=True)
    name = folder.name.rpartition("-")[0]
    for other in folder.parent.glob(f"{name}-{'?' * 16}"):
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _KEEP_SECONDS:
                shutil.rmtree(other)
    folder.mkdir(parents=True, exist_ok=True)


def seal(folder: Path) -> None:
    """Record that the folder's code is complete."""
    (folder / _SEAL).write_bytes(_checksum(folder))


def _checksum(folder: Path) -> bytes:
    files = sorted(folder.rglob("*.nb[ic]"))
    if not files:
        raise FileNotFoundError(folder)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


@cache
def _installation() -> str:
    numba = find_spec("numba")
    paths = [Path(__file__), Path(str(numba and numba.origin))]
    return repr([sys.version, *((path, path.stat().st_mtime_ns) for path in paths)])
