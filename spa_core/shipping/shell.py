"""What stands behind `hook.zsh`: the shell's private folder, and a store that keeps no secrets."""

import os
import re
import signal
import struct
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from time import time as now

import numpy as np

from spa_core.errors import InputError
from spa_core.logs.actions import tidy
from spa_core.logs.log import Column, Log
from spa_core.logs.masking import holds_mask, holds_secret, mask_lines
from spa_core.logs.read import read_log
from spa_core.predictors.composer.safety import destructive_length
from spa_core.predictors.predictor import as_seconds
from spa_core.predictors.saving import SessionId
from spa_core.predictors.structures.lines import code_points
from spa_core.shipping.shell_paths import Disk, PathWord, first_path
from spa_core.shipping.store import Store
from spa_core.shipping.store_file import hashed

USER = "shell"
"""The one user of the shell's store."""
MOST_SESSIONS = 100
"""A shell that is killed, or exits while no server runs, leaves its session open until this."""
MOST_CHARACTERS = 4000
"""A longer line was pasted, and is not learned."""
_STOPPING_SECONDS = 2.0
_MOST_OTHERS, _MOST_TRIED = 100, 3  # lines that are looked at in place of one whose path is missing
_FORGETTING = re.compile(r"\bshell\s+forget\s+(?!--relearn$)")  # it names what is to be forgotten


class ShellStore(Store):
    """A store for command lines. It leaves out every line, and directory, that holds a secret.

    zsh knows only bytes, so those over 127 come and go as Python's surrogate escapes.
    """

    forgotten_at = 0.0
    """When everything was last forgotten. Lines from before then may still be on their way."""
    disk = Disk(patience=1.0)

    def learn(
        self,
        user: str | int,
        action: str,
        *,
        state: str | None = None,
        time: float | datetime | None = None,
        text: str | None = None,
        session: SessionId = None,
        context: Mapping[str, str] | None = None,
    ) -> None:
        if time is not None and as_seconds(time) < self.forgotten_at <= now():
            return
        line = _decoded(action).strip(" \t\n")
        if line.endswith("\\"):  # the blank that followed is part of a word
            line = _decoded(action).lstrip(" \t\n")
        if _is_fit_to_learn(line) and not holds_secret(line, commands=True):
            place = _directory(state)
            super().learn(user, line, state=place, time=time, session=session, context=context)
        else:
            with self._lock:  # or they would be marked by the next line
                self._users.take_answer(hashed(user), session)

    def complete(
        self,
        user: str | int,
        typed: str,
        *,
        state: str | None = None,
        session: SessionId = None,
        is_taken: bool = False,
    ) -> str | None:
        """`Store.complete`, but it prefers a line whose path exists in the directory `state`.

        Nothing is added to a learned line that `is_taken` whole.
        """
        typed = _decoded(typed)
        with self._lock:
            name, own = self._open_users().asked(user)
            line = None
            if not (is_taken and typed in self.lines(typed)):
                complete = partial(own.complete, state=_directory(state), session=session)
                line = self._suggestion(complete, typed, state)
            if typed:  # on an empty line nothing is shown
                self._note_suggestion(name, session, typed, line)
        return line and line.encode().decode("ascii", "surrogateescape")

    def _suggestion(
        self, complete: Callable[[str], str | None], typed: str, state: str | None
    ) -> str | None:
        line = complete(typed)
        path = first_path(line) if line else None
        if line and path and state and path.end > len(typed):
            directory = os.fsdecode(state.encode(errors="surrogateescape"))
            if self.disk.missing(directory, [path.text]):
                found = self._with_other_path(complete, line[: path.start], typed, directory)
                line = found or _without(line, path, len(typed))
        return line

    def _with_other_path(
        self, complete: Callable[[str], str | None], start: str, typed: str, directory: str
    ) -> str | None:
        """A line that begins with `start` and with `typed`, and whose path exists."""
        prefix, paths = max(start, typed, key=len), dict[str, PathWord]()
        for line in self.lines(prefix)[:_MOST_OTHERS]:
            if (path := first_path(line)) and path.start == len(start) and path.end > len(typed):
                paths.setdefault(path.text, path)
        missing = self.disk.missing(directory, list(paths))
        for path in [each for each in paths.values() if each.text not in missing][:_MOST_TRIED]:
            # Only `complete` knows which lines may be offered.
            line = complete(start + path.text[:-1]) or ""
            if first_path(line) == path and _needed_length(line) <= len(typed):
                return line
        return None

    def lines(self, prefix: str = "") -> list[str]:
        """The learned lines that begin with `prefix`, the latest first."""
        with self._lock:
            return self._open_users().read(USER).learned_actions(prefix)

    def forget_lines(self, lines: Collection[str]) -> None:
        """Forget these lines, and keep the others."""
        if lines:
            self.rewrite(USER, lambda own: own.forget_actions(lines))

    def forget_secrets(self) -> None:
        """Forget the lines in which today's masking finds a secret."""
        lines = self.lines()
        masked = mask_lines(lines, commands=True)
        self.forget_lines([line for line, own in zip(lines, masked, strict=True) if line != own])

    def learn_history(self, path: Path, ignored: Collection[str] = ()) -> None:
        """Start again from a zsh history file, less the lines in `ignored`."""
        log, left_out = read_log(path, format="zsh", words="all"), set(map(tidy, ignored))
        is_wanted = [_is_fit_to_learn(line) and line not in left_out for line in log.actions]
        kept = np.flatnonzero(np.array(is_wanted)[log.action])
        self.forget(USER)  # an earlier attempt may have been cut short
        if len(kept):
            action, actions = Column.of([log.actions[each] for each in log.action[kept].tolist()])
            whole, times = np.array([0, len(kept)]), None if log.time is None else log.time[kept]
            lines = Log(log.name, "zsh", action, actions, [USER], whole, [""], whole, time=times)
            self.learn_log(USER, lines)
            self.end_session(USER)


def _decoded(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _is_fit_to_learn(line: str) -> bool:
    """A line with a mask, or with bytes that were no UTF-8, is not the line that was typed."""
    is_typed = 0 < len(line) <= MOST_CHARACTERS and "\ufffd" not in line and not holds_mask(line)
    return is_typed and not _FORGETTING.search(line)


def _needed_length(line: str) -> int:
    return destructive_length(code_points(line), len(line))


def _without(line: str, path: PathWord, typed: int) -> str | None:
    """What is worth suggesting of a line whose path is missing. A destructive one is never cut."""
    if not path.is_needed:
        return line
    start = line[: path.start].rstrip()
    return start if len(start) > typed and not _needed_length(line) else None


def _directory(state: str | None) -> str | None:
    return None if state is None or holds_secret(state) else _decoded(state)


class ShellFolder:
    """The files that all of a user's shells share. `hook.zsh` knows them by the same names."""

    def __init__(self, path: Path | None = None) -> None:
        data = Path(os.environ.get("XDG_DATA_HOME", ""))
        data = data if data.is_absolute() else Path.home() / ".local/share"
        self.path = path or data / "spa-tui/shell"
        self.store, self.socket = self.path / "store.db", self.path / "socket"
        self.history_learned = self.path / "history-learned"
        """While it exists, the history file is not read."""
        self.screened = self.path / "screened"
        """It names the release whose masking has been over the stored lines."""
        self.starting = self.path / "starting"
        """It exists from the hook's start of a server until that is ready."""
        self.log = self.path / "log"
        self._lock, self._forgotten = self.path / "lock", self.path / "forgotten"

    @property
    def forgotten_at(self) -> float:
        """When `forget` was last called, or 0."""
        return self._forgotten.stat().st_mtime if self._forgotten.exists() else 0.0

    def make_private(self) -> None:
        """Create it if need be, and keep it and all files made from now on from other users."""
        os.umask(0o077)
        self.path.mkdir(parents=True, exist_ok=True)
        self.path.chmod(0o700)

    def forget(self, *, relearn: bool = False) -> None:
        """Stop the server and delete what it learned. With `relearn`, the history is read again."""
        self.make_private()
        with self.server_stopped():
            self.history_learned.touch()
            self._forgotten.touch()
            stores = self.path.glob(f"{self.store.name}*")
            for file in [*stores, self.socket, self.starting, self.log]:
                file.unlink(missing_ok=True)
            if relearn:
                self.history_learned.unlink()

    def forget_lines(self, choose: Callable[[list[str]], list[str]]) -> list[str]:
        """Stop the server, and forget the lines that `choose` picks from all. Returns those."""
        self.make_private()
        with self.server_stopped():
            if not self.store.exists():
                return []
            with ShellStore(self.store, max_sessions=MOST_SESSIONS) as store:
                store.forget_lines(lines := choose(store.lines()))
            return lines

    @contextmanager
    def server_stopped(self) -> Iterator[None]:
        """End the server, even a stuck one, and let no other start within the `with` block."""
        if sys.platform == "win32":
            raise InputError("Suggestions in zsh need Linux, macOS or another Unix.")
        import fcntl

        deadline, asked = monotonic() + _STOPPING_SECONDS, set[int]()
        with self._lock.open("a") as lock:
            while True:
                with suppress(BlockingIOError, PermissionError):
                    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if monotonic() > deadline + 5 * _STOPPING_SECONDS:
                    raise InputError(f"The server that has locked {self._lock} does not stop.")
                with suppress(ProcessLookupError):
                    if (process := lock_holder(lock.fileno())) and monotonic() > deadline:
                        os.kill(process, signal.SIGKILL)
                    elif process and process not in asked:
                        asked.add(process)
                        os.kill(process, signal.SIGTERM)
                sleep(0.02)
            yield


def lock_holder(descriptor: int) -> int | None:
    """The process that has locked a file. Unlike an id kept in a file, it is never out of date."""
    import fcntl

    # C's `struct flock`, whose order differs between Linux and the BSDs.
    layout, kind, process = ("hhqqi4x", 0, 4) if sys.platform == "linux" else ("qqihh8x", 3, 2)
    fields = [0] * 5
    fields[kind] = fcntl.F_WRLCK
    found = struct.unpack(
        layout, fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(layout, *fields))
    )
    return int(found[process]) if found[kind] != fcntl.F_UNLCK and found[process] > 0 else None
