"""A lock that processes share by way of a file. The system releases it when its holder dies.

The `filelock` package opens its file anew for each turn, which takes as long as a store's `learn`.
"""

import os
import sys
import time
import weakref
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    _FAR_BYTE = 1 << 40  # nobody else can use a locked byte, so it lies beyond the content

    def _lock(descriptor: int) -> None:
        os.lseek(descriptor, _FAR_BYTE, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

    def _unlock(descriptor: int) -> None:
        with suppress(PermissionError):  # it was not locked
            msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


class FileLock:
    """A lock on an existing file, which does not keep anyone from reading or writing the file."""

    def __init__(self, path: str | Path, flags: int = os.O_RDWR) -> None:
        self._descriptor = os.open(path, flags)
        self._is_held = self._may_be_held = False
        self.close = weakref.finalize(self, os.close, self._descriptor)
        self.close.atexit = False  # a program may close its store at exit

    def take(self, seconds: float) -> bool:
        """Wait up to so long for the lock, and say whether it is held."""
        if self._is_held:
            return True
        self.release()  # Windows does not let a holder lock again
        self._may_be_held = True  # first, in case an interrupt comes
        deadline = time.monotonic() + seconds
        while True:
            try:
                _lock(self._descriptor)
                self._is_held = True
                return True
            except (BlockingIOError, PermissionError):
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.0005)

    def release(self) -> None:
        """Let others have it."""
        if self._may_be_held:
            self._is_held = False
            _unlock(self._descriptor)
            self._may_be_held = False
