"""Long work, done in another thread behind a progress bar, and stopped by Esc."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.widget import Widget

from spa_core.errors import Cancelled, InputError
from spa_core.progress import Progress
from tui.screens.base import Dialog
from tui.theme import Ink
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line

Outcome = TypeVar("Outcome")


class Job(Generic[Outcome]):
    """Calls `then` in the owner's thread, with the outcome or the error, unless it is cancelled.

    Its thread is a daemon, so that it never delays quitting.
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
        threading.Thread(target=self._run, name="spa-job", daemon=True).start()

    def cancel(self) -> None:
        self.running = False

    def _report(self, doing: str, share: float | None) -> None:
        if not self.running:
            raise Cancelled
        self.doing, self.share = doing, share

    def _run(self) -> None:
        outcome: Outcome | Exception
        try:
            outcome = self._work(self._report)
        except Cancelled:
            return
        except MemoryError:
            outcome = InputError("Out of memory. Try a shorter log or fewer predictors.")
        except Exception as error:
            outcome = error
        if self.running:
            self._owner.call_later(self._finish, outcome)

    def _finish(self, outcome: Outcome | Exception) -> None:
        if self.running:
            self.running = False
            if isinstance(outcome, Exception) and not isinstance(outcome, InputError):
                raise outcome
            self._then(outcome)


def progress_lines(ink: Ink, width: int, doing: str, share: float | None) -> list[Line]:
    figure = Line("" if share is None else f" {share:.0%}", ink.muted)
    filled = round((share or 0) * width)
    return [
        Line(doing + "…", ink.text).flush_right(figure, width),
        Line("━" * filled, ink.accent).pad(width, "━", ink.faint),
    ]


class WorkScreen(Dialog[Outcome | InputError]):
    """Answers with the work's outcome, its `InputError`, or None if it was cancelled."""

    def __init__(self, title: str, work: Callable[[Progress], Outcome]) -> None:
        super().__init__()
        self._heading, self._work = title, work
        self._job: Job[Outcome] | None = None

    def compose(self) -> ComposeResult:
        box = Drawing(self._draw, classes="dialog", id="work")
        box.border_title, box.border_subtitle = self._heading, "esc cancel"
        yield box

    def on_mount(self) -> None:
        self._job = Job(self, self._work, self.answer)
        self.set_interval(0.1, self.query_one(Drawing).redraw)

    def on_unmount(self) -> None:
        if self._job:
            self._job.cancel()

    def _draw(self, ink: Ink, width: int, height: int) -> list[Line]:
        return progress_lines(ink, width, self._job.doing, self._job.share) if self._job else []
