"""Replaying trials over their areas, beside recognisers that have not seen them."""

from collections.abc import Sequence
from functools import partial
from time import monotonic
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical

from spa_core.errors import InputError
from spa_core.tasks.replay import TrialPlayback, TrialReplay
from tui.keys import key
from tui.screens.base import Dialog
from tui.screens.dialogs import Prompt, matching
from tui.screens.playback import PlaybackController
from tui.screens.tasks import widgets
from tui.screens.tasks.area_map import TRAIL_MS, MapGrid, draw_map
from tui.screens.tasks.base import TasksScreen
from tui.screens.tasks.tuning import TrialTuning
from tui.screens.work import BackgroundJob
from tui.theme import ThemeStyles
from tui.widgets.bars import KeyBar
from tui.widgets.canvas import Drawing
from tui.widgets.line import Line, centred
from tui.widgets.tuner import Tuner

_PROGRESS_SECONDS = 0.15
_trials = partial(key, section="Trials")
_tuning = partial(key, section="Tuning")


class TrialsScreen(TasksScreen):
    """Plays one trial on the map, beside each recogniser's probabilities."""

    ABOUT = (
        "One trial plays over the areas of its screen: ● is the cursor, the dots its trail, and "
        "the glow where it has spent its time. Symbols have no place, and get a tile each.\n\n"
        "Each recogniser was trained without this trial, and sees only what has played so far. "
        "✓ or ✗ marks the task it names. The figure on its card is its accuracy over all trials."
        " With several users, the figure on unseen users is what someone new can expect: each "
        "trial is then judged without any trial of the same user."
    )
    BAR_ORDER = ("play", "step", "speed", "trial", "tune", "misjudged", "why", "recogniser")
    CONTROLLERS = (PlaybackController,)
    BINDINGS: ClassVar[list[BindingType]] = [
        _trials("[", "trial(-1)", "Play the previous trial", bar="trial"),
        _trials("]", "trial(1)", "Play the next trial", bar="trial"),
        _trials("g", "pick", "Pick a trial by name, user or task"),
        _tuning("t,tab", "tune", "Tune Δt, C, the templates and the rest", bar="tune"),
        _trials(
            "m", "misjudged", "Go to the next trial this recogniser misjudged", bar="misjudged"
        ),
        _trials("w", "why", "Compare this trial with the others of its task", bar="why"),
        _trials("up", "focus_run(-1)", "Choose the previous recogniser", bar="recogniser"),
        _trials("down", "focus_run(1)", "Choose the next recogniser", bar="recogniser"),
    ]

    def __init__(self, replay: TrialReplay, notes: Sequence[str] = ()) -> None:
        super().__init__()
        self.playback = TrialPlayback(replay, self.changed)
        self.tuner = Tuner(TrialTuning(self.playback))
        self._notes = notes
        self._job: BackgroundJob[object] | None = None
        self._paint_due = 0.0

    def compose(self) -> ComposeResult:
        yield widgets.TrialTimeline(self.playback)
        yield Drawing(partial(widgets.draw_heading, self.playback), id="task-heading")
        with Horizontal():
            with Vertical():
                yield Drawing(self._draw_map, id="task-map")
                yield Drawing(partial(widgets.draw_chart, self.playback), id="task-chart")
            yield Drawing(partial(widgets.draw_recognizers, self.playback), id="task-cards")
        yield self.tuner
        yield KeyBar()

    def on_mount(self) -> None:
        for remark in self._notes:
            self.tell(remark)
        self.changed()

    def changed(self) -> None:
        self._keep_working()
        super().changed()

    def _keep_working(self) -> None:
        if self._job is None and (work := self.playback.replay.next_work(self.playback.number)):
            self._job = BackgroundJob(self, work, self._on_work_done)

    def _on_work_done(self, outcome: object) -> None:
        self._job = None
        self._keep_working()
        # Painting after every small piece would take as long as the work.
        if self._job is None or monotonic() > self._paint_due:
            self._paint_due = monotonic() + _PROGRESS_SECONDS
            self.changed()

    def tick(self, seconds: float) -> bool:
        if self.is_active and self.playback.playing:
            self.playback.advance(min(seconds, 0.2))
        return self.playback.playing and not self.playback.replay.error

    def _draw_map(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        scene, at, error = self.playback.scene, self.playback.frame, self.playback.replay.error
        if scene is None:
            return centred(error or "Sampling…", width, height, theme.bad if error else theme.muted)
        grid = MapGrid.fitting(scene.extent, width, height)
        trail = scene.trail(at, max(TRAIL_MS, 3 * scene.cursor.dt_ms))
        return draw_map(theme, grid, scene.layout, trail, scene.samples(at) if self.heat else None)

    def action_trial(self, steps: int) -> None:
        """Play the next or previous trial."""
        self.playback.show(self.playback.number + steps)

    def action_pick(self) -> None:
        """Ask for a trial, and play it."""
        names = {
            "  ".join(filter(None, [str(number + 1), each.name, each.user, each.task])): number
            for number, each in enumerate(self.playback.replay.trials)
        }

        def pick(name: str) -> None:
            if name not in names:
                raise InputError("No trial has that in its name, user or task.")
            self.playback.show(names[name])

        hint = "Type to narrow the list."
        self.app.push_screen(Prompt("Play a trial", hint, pick, choices=matching(list(names))))

    def action_misjudged(self) -> None:
        """Show the end of the next trial that the focused recogniser got wrong."""
        playback = self.playback
        if wrong := playback.run.misjudged():
            playback.show(next((n for n in wrong if n > playback.number), wrong[0]), ended=True)
        else:
            so_far = " so far" if playback.run.accuracy() is None else ""
            self.tell(f"{playback.run.spec.label} has misjudged no trial{so_far}.")

    def action_why(self) -> None:
        """Compare this trial with the others of its task."""
        self.app.push_screen(_ProfileDialog(self.playback))

    def action_focus_run(self, steps: int) -> None:
        """Choose the next or previous recogniser."""
        self.playback.focus_on(self.playback.focus + steps)

    def action_tune(self) -> None:
        """Give the keys to the tuner."""
        self.tuner.begin()


class _ProfileDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [key("w,q", "close", "Close")]

    def __init__(self, playback: TrialPlayback) -> None:
        super().__init__()
        self._playback = playback

    def compose(self) -> ComposeResult:
        box = Drawing(partial(widgets.draw_profile, self._playback), classes="dialog")
        box.border_title, box.border_subtitle = "Where this trial is unusual", "esc close"
        box.styles.height = 15
        self.set_interval(0.5, box.redraw)
        yield box
