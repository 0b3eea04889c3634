"""The folder that keeps a file of object code for each version of a program, and an error log."""

import hashlib
import logging
import marshal
import os
import sys
import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from spa_core.compiler.kernels import describe_code
from spa_core.compiler.machine_code import ObjectCode, processor

_KEEP_SECONDS = 30 * 24 * 3600
_MOST_LOG_BYTES = 1 << 20
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    """The folder that holds the object code and the log of errors."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("spa-tui", False)
    return Path(root, "compiled")


def file_for(name: str, fingerprint: str) -> Path:
    """The file of one program, as this compiler compiles it for this CPU."""
    version = hashlib.sha256(f"{fingerprint}{_compiler()}{processor()}".encode()).hexdigest()[:16]
    return folder() / f"{name}-{version}.code"


def read(file: Path) -> ObjectCode | None:
    """The stored code, if it is there and undamaged. Damaged code can crash the process."""
    try:
        stored = file.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if hashlib.sha256(content).digest() != checksum:
        return None
    return ObjectCode(*marshal.loads(content))


def write(file: Path, code: ObjectCode) -> None:
    """Store the code, and delete long-outdated versions of the same program."""
    file.parent.mkdir(parents=True, exist_ok=True)
    for other in file.parent.glob(f"{file.name.rpartition('-')[0]}-*"):
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > _KEEP_SECONDS:
                other.unlink()
    content, draft = marshal.dumps(tuple(code)), file.with_suffix(f".{os.getpid()}")
    draft.write_bytes(hashlib.sha256(content).digest() + content)
    draft.replace(file)


def log_error(level: int, summary: str, details: str) -> None:
    """Report to the logger `spa_core.compiler`, and to `errors.log` in the cache's folder."""
    logger = logging.getLogger(__package__)
    try:
        file = folder() / "errors.log"
        file.parent.mkdir(parents=True, exist_ok=True)
        is_full = file.exists() and file.stat().st_size > _MOST_LOG_BYTES
        with file.open("w" if is_full else "a", encoding="utf-8", errors="replace") as log:
            log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {summary}\n{details}\n")
    except (OSError, RuntimeError):  # the second is for a user without a home
        logger.log(level, "%s\n%s", summary, details)
    else:
        logger.log(level, "%s See %s.", summary, file)
        logger.debug("%s", details)


@cache
def _compiler() -> str:
    """All but the program and the CPU that decides the code. It does not import numba."""
    # Each release of numba has its own release of llvmlite.
    import llvmlite  # type: ignore[import-untyped]

    parts: list[object] = [sys.version, np.__version__, llvmlite.__version__]
    parts += [os.environ.get(name) for name in ("NUMBA_BOUNDSCHECK", "NUMBA_OPT")]
    for name in ("backend", "translation", "machine_code", "cache"):
        spec: Any = find_spec(f"{__package__}.{name}")
        parts.append(describe_code(spec.loader.get_code(spec.name)))
    return repr(parts)
