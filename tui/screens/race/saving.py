"""Asking where to save something, and saving the report."""

import os
from pathlib import Path
from typing import Any

from textual.app import App

from spa_core.errors import InputError
from spa_core.replay.log_race import LogRace
from spa_core.text import visible
from tui.screens.dialogs import Prompt
from tui.screens.race.viewer import RaceViewer
from tui.screens.work import ProgressDialog


class FileChoice:
    """Turns a typed name into a path. A file that exists must be named twice running."""

    def __init__(self, kind: str, *suffixes: str) -> None:
        self._kind, self._suffixes = kind, suffixes
        self._replacing: Path | None = None

    def path(self, name: str) -> Path:
        """The path to write to. It raises `InputError` with what the prompt is to say."""
        path = Path(os.path.expanduser(name.strip()))  # noqa: PTH111 - never raises
        warned, self._replacing = self._replacing, None
        if os.path.lexists(path) and path != warned:
            if path.suffix.lower() not in self._suffixes:
                raise InputError(f"{path} exists, and is not {self._kind}. Choose another name.")
            self._replacing = path
            raise InputError(f"{path} exists. Press Enter again to replace it.")
        return path


def ask_for_report(app: App[Any], viewer: RaceViewer, command: str) -> None:
    """Ask for a file name, and write the web page there behind a progress bar."""
    from spa_core.analysis.reports.page import check_report
    from spa_core.replay.report import report_job

    race, choice = viewer.race, FileChoice("a web page", ".html", ".htm")
    if not isinstance(race, LogRace):
        app.notify("A report is about a finished log. Run evaluate --report FILE.html on this one.")
        return

    def chosen(name: str) -> Path:
        path = choice.path(name)
        check_report(path)
        return path

    def write(path: Path | None) -> None:
        if path is not None:
            work = report_job(race, path, command, viewer.log_info.preprocessing)
            app.push_screen(ProgressDialog("Making the report", work), tell)

    def tell(outcome: Path | InputError | None) -> None:
        if isinstance(outcome, InputError):
            app.notify(visible(str(outcome)), severity="error", timeout=12, markup=False)
        elif outcome is not None:
            app.notify(visible(f"Saved {outcome.absolute()}"), timeout=10, markup=False)

    viewer.pause()
    hint = "One web page on the whole log: what is predictable, the leaderboard and the curves."
    app.push_screen(Prompt("Save the report", hint, chosen, value="report.html"), write)
