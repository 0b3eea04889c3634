"""The files that live entry and stores write: JSON Lines, to which events are appended.

Live entry writes version 1, which is one person's:

{"format": "spa-tui recording", "version": 1}
{"action": "open", "time": 1711893900.25, "state": "editor"}
{"new_session": true}
{"undo": true}

A store's record is version 2, which has users and sessions, and no undo:

{"format": "spa-tui recording", "version": 2}
{"user":"ann","session":"tab","action":"open","time":1711893900.25,"context":{"exit":"0"}}
{"user":"ann","session":"tab","new_session":true}
"""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from tempfile import mkstemp
from typing import Any, Self

import numpy as np
from platformdirs import user_data_path

from spa_core.errors import InputError
from spa_core.logs import limits
from spa_core.logs.actions import tidy
from spa_core.logs.batch import Batch, Format
from spa_core.logs.opening import open_source
from spa_core.logs.options import ALL_COLUMNS, ReadOptions
from spa_core.logs.source import Source

VERSION, STORE_VERSION = 1, 2
_NAME = "spa-tui recording"
_HEADER = json.dumps({"format": _NAME, "version": VERSION}).encode() + b"\n"
STORE_HEADER = json.dumps({"format": _NAME, "version": STORE_VERSION}).encode() + b"\n"


class Recorder:
    """Appends to a recording. Every method raises `InputError` if its record was not written.

    With no `path`, a new private file is made in the user's data folder at the first action;
    until then `path` is None.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = None if path is None else Path(path)
        self._descriptor: int | None = None
        self._held = ExitStack()
        self._missing_header = b""
        if self.path is None:
            return
        if self.path.exists():
            self._open()
        elif not os.access(self.path.parent, os.W_OK):
            raise InputError(f"Cannot record to {path}: its folder is missing or read-only.")

    def action(self, name: str, time: float, state: str | None = None) -> None:
        """Record an action, with its time in seconds since the epoch."""
        if not tidy(name) or len(name) > limits.ACTION_CHARACTERS:
            raise InputError(f"An action has from 1 to {limits.ACTION_CHARACTERS:,} characters.")
        self._open()
        self._append({"action": name, "time": time} | ({"state": state} if state else {}))

    def new_session(self) -> None:
        """Record that the next action begins a session."""
        self._append({"new_session": True})

    def undo(self) -> None:
        """Take back the last action or new session that still stands, if there is one."""
        self._append({"undo": True})

    def close(self) -> None:
        """Close the file, so that another recorder may continue it."""
        self._held.close()
        self._descriptor = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _open(self) -> None:
        if self._descriptor is not None:
            return
        try:
            self.path = self.path or _new_file()
            if self.path.exists() and not self.path.is_file():
                raise InputError(f"Cannot record to {self.path}: it is not a file.")
            flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            descriptor = os.open(self.path, flags, 0o600)
        except OSError as error:
            raise self._failure(error) from None
        with ExitStack() as held:
            held.callback(os.close, descriptor)
            _lock(descriptor, self.path, held)
            start = os.read(descriptor, 4096)
            # A header that was itself cut short is completed by the next record.
            is_new = _HEADER.startswith(start)
            if not is_new and _version(start.decode(errors="replace")) != str(VERSION):
                raise InputError(
                    f"{self.path} is not a recording that this version can continue, and is left "
                    "as it is. Record to a new file."
                )
            self._held = held.pop_all()
        self._descriptor = descriptor
        self._missing_header = _HEADER[len(start) :] if is_new else b""

    def _append(self, record: dict[str, object]) -> None:
        if self._descriptor is None and self.path and self.path.exists():
            self._open()
        if self._descriptor is None:  # nothing is recorded yet, so there is nothing to end or undo
            return
        try:
            size = os.lseek(self._descriptor, 0, os.SEEK_END)
            os.lseek(self._descriptor, max(size - 1, 0), os.SEEK_SET)
            torn = os.read(self._descriptor, 1) != b"\n"
        except OSError as error:
            raise self._failure(error) from None
        lead = self._missing_header or (b"\n" if torn else b"")
        data = lead + json.dumps(record, allow_nan=False).encode() + b"\n"
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(self._descriptor, size)
            raise self._failure(error) from None
        self._missing_header = b""

    def _failure(self, error: OSError) -> InputError:
        place = self.path or error.filename
        way_out = "" if self.path else " Name another file with --record."
        return InputError(f"Cannot record to {place}: {error.strerror or error}.{way_out}")


def ends_with_new_session(path: Path) -> bool:
    """Whether a recording's last record that was not undone is a new session.

    A `Log` does not show this, since it has no empty sessions.
    """
    standing: list[bool] = []
    with open_source(path) as source:
        for block in source.blocks(raw=True):
            for record in map(_parsed, block.lines()):
                if isinstance(record.get("action"), str):
                    standing.append(False)
                elif record.get("new_session"):
                    standing.append(True)
                elif record.get("undo"):
                    del standing[-1:]
    return any(standing[-1:])


def recordings_folder() -> Path:
    """Where recordings are kept unless the user names a file."""
    return user_data_path("spa-tui", appauthor=False) / "recordings"


def _new_file() -> Path:
    folder = recordings_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = mkstemp(".jsonl", f"{datetime.now():%Y-%m-%d-%H%M%S}-", folder)
    os.close(descriptor)
    return Path(name)


def _lock(descriptor: int, path: Path, held: ExitStack) -> None:
    """Keep other recorders out until `held` is closed or the process dies."""
    from filelock import lock_descriptor

    with suppress(OSError):  # some file systems have no locks
        if sys.platform == "win32":  # there a lock keeps readers out too, so lock a side stream
            descriptor = os.open(f"{path}:lock", os.O_RDWR | os.O_CREAT)
            held.callback(os.close, descriptor)
        if not lock_descriptor(descriptor, blocking=False):
            raise InputError(
                f"Another spa-tui is recording to {path}. Close it, or record to another file."
            )


def _parsed(line: str | bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _version(start: str) -> str | None:
    headers = (_parsed(line) for line in start.lstrip("\ufeff").split("\n", 5)[:5])
    return next((str(each.get("version")) for each in headers if each.get("format") == _NAME), None)


def _read(source: Source, options: ReadOptions) -> Iterator[Batch]:
    if (version := _version(source.head)) is None:
        raise source.error("it is not a recording. Leave out --format.")
    if version == str(STORE_VERSION):
        return _read_stores(source, options)
    if version != str(VERSION):
        raise source.error(f"it is a recording of version {version}. Upgrade spa-tui to read it.")
    return _read_typed(source)


def _seconds(time: Any) -> float:
    return time if isinstance(time, int | float) and abs(time) < 1e11 else np.nan


def _read_typed(source: Source) -> Iterator[Batch]:
    # An undo may reach back any distance, so nothing is final until the file ends or rests.
    events: list[tuple[str, int, str, str, float]] = []
    standing: list[bool] = []  # True for an action, False for a new session
    session = 1

    def drained() -> Batch:
        action, lines, label, state, time = zip(*events, strict=True) if events else [()] * 5
        events.clear()
        return Batch(action, lines, "", label, state, np.array(time, float), in_order=True)

    for block in source.blocks(raw=True):
        for line, text in block.numbered():
            record = _parsed(text)
            action, time, state = record.get("action"), record.get("time"), record.get("state")
            if isinstance(action, str):
                events.append((action, line, str(session), str(state or ""), _seconds(time)))
                standing.append(True)
            elif record.get("new_session"):
                session += 1
                standing.append(False)
            elif not record.get("undo"):
                _skip(source, line, text)
            elif not standing:
                continue
            elif not standing.pop():
                session -= 1
            elif events:
                events.pop()
            else:
                template = "{} came after the action was played, and will count on reopening"
                source.report.tally(template, "undo", source.place(line))
        if limits.passed(len(events), limits.EVENTS, source.share()):
            raise source.error(f"more events than the limit of {limits.EVENTS:,}.")
        yield drained() if source.followed and not block.text else Batch()
    yield drained()


def _skip(source: Source, line: int, text: str) -> None:
    if text.strip() and _parsed(text).get("format") != _NAME:
        source.report.skip("cut short or damaged", source.place(line))


class _SessionNames:
    """A program may use a session's name again once that has ended, but a log's names differ."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, object], str] = {}
        self._uses = Counter[tuple[str, str]]()

    def name(self, user: str, session: object) -> str:
        if (name := self._open.get((user, session))) is None:
            given = "" if session is None else tidy(str(session))
            uses = self._uses[user, given] = self._uses[user, given] + 1
            is_free = given and uses == 1 and "#" not in given
            name = self._open[user, session] = given if is_free else f"{given}#{uses}"
        return name

    def end(self, user: str, session: object) -> None:
        self._open.pop((user, session), None)


def stored_event(text: str | bytes) -> dict[str, Any] | None:
    """The fields of a line of a store's record; None unless it is an event or a session's end."""
    fields = _parsed(text)
    action, context = fields.get("action"), fields.get("context", {})
    is_sound = (
        isinstance(fields.get("user"), str)
        and isinstance(fields.get("session"), str | int | None)
        and (isinstance(action, str) or (action is None and fields.get("new_session")))
        and isinstance(fields.get("state", ""), str)
        and isinstance(fields.get("time", 0), int | float)
        and isinstance(context, dict)
        and (not context or all(isinstance(each, str) for each in context.values()))
    )
    return fields if is_sound else None


def _read_stores(source: Source, options: ReadOptions) -> Iterator[Batch]:
    sessions, wanted = _SessionNames(), set(options.context_columns)
    for block in source.blocks(raw=True):
        events, lines, labels = [], [], []
        for line, text in block.numbered():
            if (event := stored_event(text)) is None:
                _skip(source, line, text)
            elif event.get("action") is None:
                sessions.end(event["user"], event.get("session"))
            elif len(event["action"]) > limits.ACTION_CHARACTERS:
                source.report.skip("with too long an action", source.place(line))
            else:
                events.append(event)
                lines.append(line)
                labels.append(sessions.name(event["user"], event.get("session")))
        contexts = [each.get("context", {}) for each in events]
        if not wanted and any(contexts):
            source.report.remark("The store was also given context. Add --context-column all.")
        times = np.array([_seconds(each.get("time")) for each in events], float)
        if np.isnan(times).sum() > sum("time" not in each for each in events):
            source.report.remark("Some times are too large to be seconds, and were left out.")
        columns = chain(*contexts) if ALL_COLUMNS in wanted else ()
        names = dict.fromkeys([*(wanted - {ALL_COLUMNS}), *columns])
        yield Batch(
            [each["action"] for each in events],
            lines,
            [each["user"] for each in events],
            labels,
            [each.get("state", "") for each in events],
            times,
            in_order=True,
            free_text=True,
            context={name: [each.get(name, "") for each in contexts] for name in names},
        )


RECORDING = Format("recording", lambda source, options: _version(source.head) is not None, _read)
