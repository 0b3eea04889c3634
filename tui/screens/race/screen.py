"""The base of every screen that shows a race: the replay, live entry, why and decide."""

from collections.abc import Iterable

from textual.message import Message

from spa_core.replay.snapshot import snapshot
from tui.screens.base import BaseScreen, Controller
from tui.screens.playback import FrameClock
from tui.screens.race.viewer import RaceViewer
from tui.screens.race.widgets.tuning import THRESHOLD, TOP_K, target_field
from tui.widgets.canvas import Canvas

_FRAME_SECONDS = 1 / 30
_PROGRESS_SECONDS = 0.15
_WAIT_SECONDS = 0.015  # results that come this soon are worth waiting for, to avoid a flicker


class RaceScreen(BaseScreen):
    """Repaints its canvases after each change, while playing, and as background results come.

    A subclass composes widgets over `viewer`, and lists the `CONTROLLERS` whose keys it wants.
    """

    SHOWS_RIVAL = False
    """Whether it names the rival itself at a disagreement."""

    class Progressed(Message):
        """The race has new results."""

    def __init__(self, viewer: RaceViewer) -> None:
        super().__init__()
        self.viewer, self.playback = viewer, viewer.playback
        viewer.on_change = self.changed
        self.is_complete = False
        """Whether nothing on the screen is still waiting to be worked out."""
        self._progress_is_pending = False
        self._clock = FrameClock(self, _FRAME_SECONDS, self._tick)

    def on_screen_resume(self) -> None:
        self.viewer.on_change = self.changed
        self.viewer.race.scheduler.on_progress = self._announce_progress
        self.viewer.race.resume()
        self.changed()

    def tell_reading(self, advice: str = "") -> None:
        """Show how the log was read, with `advice` on changing that, and the reader's notes."""
        log_info = self.viewer.log_info
        if log_info.reading:
            self.tell(f"{log_info.reading} {advice}", seconds=8)
        for remark in log_info.notes:
            self.tell(remark, seconds=15)
        if log_info.doubt:
            self.tell(f"{log_info.doubt} {advice}", problem=True, seconds=30)

    @property
    def _has_widgets(self) -> bool:
        """Timers, dialogs and threads can all call on a screen after it has been closed."""
        return self.is_mounted and self.is_running and self.app.return_code is None

    def changed(self) -> None:
        """Show the effect of what the user just did."""
        if not self._has_widgets:
            return
        self.ask()
        if not any(lane.run.is_compiling for lane in self.viewer.race.lanes):
            self.viewer.race.wait_until_ready(_WAIT_SECONDS)
        self.repaint()

    def ask(self) -> None:
        """Tell the race what else this screen needs from it, before anything is waited for."""

    def repaint(self) -> None:
        """Take a new snapshot of the race, and redraw the widgets from it."""
        self._clock.set_running(self.playback.playing)
        self.viewer.snapshot = snapshot(self.viewer.race)
        self.is_complete = self.viewer.snapshot.is_complete
        for canvas in self.outdated():
            if canvas.display:  # a hidden one may be for another question
                canvas.redraw()

    def outdated(self) -> Iterable[Canvas]:
        """The widgets that `repaint` redraws."""
        return self.query(Canvas).exclude("KeyBar, Drawing")

    def _tick(self, seconds: float) -> None:
        # The screen in front has its own clock.
        if self.viewer.on_change != self.changed or not self._has_widgets:
            return
        if not self.playback.playing or self.playback.advance(min(seconds, 0.5)):
            self.repaint()

    def _announce_progress(self) -> None:
        """Called from other threads, far more often than there are frames."""
        if not self._progress_is_pending:
            self._progress_is_pending = True
            self.post_message(self.Progressed())

    def on_race_screen_progressed(self) -> None:
        self.set_timer(_PROGRESS_SECONDS if self.is_complete else _FRAME_SECONDS, self._catch_up)

    def _catch_up(self) -> None:
        self._progress_is_pending = False
        if self._has_widgets and not (self.playback.playing and self.is_complete):
            self.repaint()

    def action_focus_lane(self, steps: int) -> None:
        """Choose the next or previous predictor."""
        self.viewer.move_focus(steps)

    def action_threshold(self, steps: int) -> None:
        """Raise or lower the common threshold, or the target accuracy that sets all thresholds."""
        race = self.viewer.race
        if race.scoring.target_accuracy:
            target_field(race).step(steps)
        else:
            race.set_scoring("threshold", THRESHOLD.stepped(race.scoring.threshold, steps))
        self.changed()

    def action_top_k(self, steps: int) -> None:
        """Show more or fewer predictions."""
        race = self.viewer.race
        race.set_scoring("top_k", TOP_K.stepped(race.scoring.top_k, steps))
        self.changed()


class RaceController(Controller[RaceScreen]):
    """A controller for any race screen."""

    @property
    def viewer(self) -> RaceViewer:
        """The screen's race, and the user's choices in it."""
        return self.screen.viewer
