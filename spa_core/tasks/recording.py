"""The file that `tasks record` writes: a cursor table under a line that names its version."""

import csv
import io
import json
import re
import secrets
import zlib
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from spa_core.cursor.areas import Layout
from spa_core.errors import InputError
from spa_core.files import atomic_write, check_output
from spa_core.logs.archives import readable
from spa_core.logs.recording import recordings_folder
from spa_core.logs.source import Source
from spa_core.tasks.trials import Trial
from spa_core.text import safe_cell

VERSION = 1
_TITLE = "# spa-tui cursor trials version "
_START = f"{_TITLE}{VERSION}\nuser,session,task,time_ms,x,y\n"


def check_version(source: Source) -> bool:
    """Whether the file is such a recording. Raises if it is of a later version."""
    match = re.match(rf"{_TITLE}(\d+)", source.head)
    if match and match[1] != str(VERSION):
        raise source.error(f"it is a recording of version {match[1]}. Upgrade spa-tui to read it.")
    return bool(match)


def table_text(trials: Iterable[Trial], start: str = _START) -> str:
    """The trials' traces as CSV rows, after the text `start`."""
    text = io.StringIO()
    for trial in trials:
        assert trial.trace
        names = [safe_cell(each) for each in (trial.user, trial.name, trial.task)]
        points = zip(trial.trace.time_ms, trial.trace.x, trial.trace.y, strict=True)
        rows = ([*names, *(f"{number:.10g}" for number in point)] for point in points)
        csv.writer(text, lineterminator="\n").writerows(rows)
    return start + text.getvalue()


def new_trial_name() -> str:
    """A unique name, made of the date, the time and a random suffix."""
    return f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def own_path(layout: Layout) -> Path:
    """Where trials over these areas are recorded by default, in the user's data folder."""
    return _own_folder() / f"trials-{zlib.crc32(json.dumps(layout.to_json()).encode()):08x}.csv"


def _own_folder() -> Path:
    return recordings_folder().with_name("mouse")


class TrialFile:
    """A recording of trials that can be added to.

    Every change replaces the whole file, so a crash leaves it complete. The folder of an `own_path`
    is made at the first trial.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._own = self.path.parent == _own_folder()
        if self.path.is_file():
            self._text()  # raises unless it can be continued
        elif self.path.suffix.lower() == ".gz":
            raise InputError(f"Trials are recorded as plain CSV. Leave .gz out of {self.path}.")
        elif not self._own:
            check_output(self.path, ())

    @property
    def has_trials(self) -> bool:
        """Whether the file exists and holds a trial."""
        return self._text() != _START

    def add(self, trial: Trial) -> None:
        """Append a trial."""
        self._write(table_text([trial], self._text()))

    def remove(self, trial: Trial) -> None:
        """Remove a trial that `add` wrote."""
        self._write(self._text().replace(table_text([trial], ""), "", 1))

    def _text(self) -> str:
        with readable(str(self.path)):
            data = self.path.read_bytes() if self.path.exists() else b""
        text = data.decode(errors="surrogateescape").replace("\r\n", "\n") or _START
        if not text.startswith(_START):
            raise InputError(
                f"{self.path} is not a recording of trials that this version can continue, and "
                "is left as it is. Record to a new file."
            )
        return text.removesuffix("\n") + "\n"

    def _write(self, text: str) -> None:
        if self._own:
            with readable(str(self.path.parent)):
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(self.path, private=True) as file:
            file.write(text.encode(errors="surrogateescape"))
