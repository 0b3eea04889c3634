"""Long work, done in another thread behind a progress bar, and stopped by Esc."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeAlias, TypeVar

from textual.app import App, ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from spa_core.errors import OUT_OF_MEMORY, Cancelled, InputError, is_out_of_memory
from spa_core.progress import Progress
from spa_core.text import visible
from tui.screens.base import Dialog
from tui.theme import ThemeStyles
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line

Outcome = TypeVar("Outcome")
_WAIT_SECONDS = 0.03  # an answer that comes this soon is waited for, to avoid a flicker
_UPDATE_SECONDS = 0.2


class BackgroundJob(Generic[Outcome]):
    """Calls `then` in the owner's thread, with the outcome or the error, unless it is cancelled.

    Closing the owner cancels it too. Its thread is a daemon, so that it never delays quitting.
    """

    def __init__(
        self,
        owner: Widget,
        work: Callable[[Progress], Outcome],
        then: Callable[[Outcome | InputError], object],
    ) -> None:
        self.doing = "Working"
        self.share: float | None = None
        self.running = True
        self._owner, self._work, self._then = owner, work, then
        self.outcome: Outcome | InputError | None = None
        self._thread = threading.Thread(target=self._run, name="spa-job", daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> None:
        """Wait at most `seconds` for the work to end."""
        self._thread.join(seconds)

    def cancel(self) -> None:
        """Stop the work at its next report of progress, and never call `then`."""
        self.running = False

    def _report(self, doing: str, share: float | None) -> None:
        if not (self.running and self._owner.is_running):
            raise Cancelled
        self.doing, self.share = doing, share

    def _run(self) -> None:
        outcome: Outcome | Exception
        try:
            outcome = self._work(self._report)
        except Cancelled:
            return
        except InputError as error:
            outcome = error
        except Exception as error:
            outcome = InputError(OUT_OF_MEMORY) if is_out_of_memory(error) else error
        if isinstance(outcome, InputError) or not isinstance(outcome, Exception):
            self.outcome = outcome
        if self.running:
            self._owner.call_later(self._finish, outcome)

    def _finish(self, outcome: Outcome | Exception) -> None:
        if self.running:
            self.running = False
            if isinstance(outcome, Exception) and not isinstance(outcome, InputError):
                raise outcome
            self._then(outcome)


class LatestJob(Generic[Outcome]):
    """Runs a job for the latest request only, and cancels it when the request changes."""

    def __init__(self, owner: Widget, on_update: Callable[[], object]) -> None:
        self._owner, self._on_update = owner, on_update
        self._asked: object = None
        self._job: BackgroundJob[Outcome] | None = None

    def outcome(
        self, asked: object, prepare: Callable[[], Callable[[Progress], Outcome]]
    ) -> Outcome | InputError | None:
        """The outcome for the request `asked`, or None until `on_update` announces it."""
        if self._job is None or asked != self._asked:
            self.cancel()
            self._job = BackgroundJob(self._owner, prepare(), lambda _: self._on_update())
            self._asked = asked
            self._job.wait(_WAIT_SECONDS)
            self._owner.set_timer(_UPDATE_SECONDS, partial(self._report_on, self._job))
        return self._job.outcome

    def _report_on(self, job: BackgroundJob[Outcome]) -> None:
        if job.running:
            self._on_update()
            self._owner.set_timer(_UPDATE_SECONDS, partial(self._report_on, job))

    @property
    def status(self) -> str:
        """What the job is doing, in words."""
        job = self._job
        return f"{job.doing}… {job.share:.0%}" if job and job.share else "Working it out…"

    def cancel(self) -> None:
        """Cancel the job, if there is one."""
        if self._job:
            self._job.cancel()


class ProgressDialog(Dialog[Outcome | InputError]):
    """Shows a job's progress. Answers with its outcome, its `InputError`, or None if cancelled."""

    def __init__(self, title: str, work: Callable[[Progress], Outcome]) -> None:
        super().__init__()
        self._heading, self._work = title, work
        self._job: BackgroundJob[Outcome] | None = None

    def compose(self) -> ComposeResult:
        box = Drawing(self._draw, classes="dialog", id="work")
        box.border_title, box.border_subtitle = self._heading, "esc cancel"
        yield box

    def on_mount(self) -> None:
        self._job = BackgroundJob(self, self._work, self.answer)
        self.set_interval(0.1, self.query_one(Drawing).redraw)

    def _draw(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        if self._job is None:
            return []
        share = self._job.share
        figure = Line("" if share is None else f" {share:.0%}", theme.muted)
        return [
            Line(self._job.doing + "…", theme.text).flush_right(figure, width),
            Line("━" * round((share or 0) * width), theme.accent).pad(width, "━", theme.faint),
        ]


Opener: TypeAlias = Callable[[Progress], Callable[[], Screen[Any]]]
"""Does the slow part of opening a screen, in another thread, and returns what makes the screen."""


def open_screen(app: App[Any], opener: Opener) -> None:
    """Show progress while `opener` works, and then its screen. With no other screen, exit."""

    def opened(outcome: Callable[[], Screen[Any]] | InputError | None) -> None:
        if callable(outcome):
            app.push_screen(outcome())
        elif len(app.screen_stack) == 1:
            app.exit(outcome)
        elif outcome is not None:
            app.notify(visible(str(outcome)), severity="error", timeout=12, markup=False)

    app.push_screen(ProgressDialog("Opening", opener), opened)
