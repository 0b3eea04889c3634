"""Recording trials with the terminal's own mouse, and being recognised."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from spa_core.errors import InputError
from spa_core.files import check_output
from spa_core.logs.area_files import areas_path
from spa_core.tasks import TaskModel, train
from spa_core.tasks.recorder import REST_MS, TrialRecorder
from spa_core.tasks.replay import TrialReplay
from spa_core.tasks.validation import Folds
from spa_core.text import counted, shell_word
from tui.app import SpaApp
from tui.keys import key
from tui.screens.dialogs import Prompt
from tui.screens.tasks.area_map import TRAIL_MS, MapGrid, draw_map
from tui.screens.tasks.base import TasksScreen
from tui.screens.tasks.replay import TrialsScreen
from tui.screens.tasks.widgets import Card, draw_cards, visits_line
from tui.screens.work import BackgroundJob
from tui.theme import ThemeStyles
from tui.widgets.bars import KeyBar
from tui.widgets.canvas import Drawing, window
from tui.widgets.line import Line, shortened

_recording = partial(key, section="Recording")
_ENOUGH_TRIALS = 3
_MOST_TASK_ROWS = 9
_CRAMPED_ROWS = 20


class RecordScreen(TasksScreen):
    """Records trials from the mouse, and shows the recognisers' guesses as it moves."""

    ABOUT = (
        "Choose a task, press space, do it with the mouse over the areas, and press space again. "
        "Each trial is saved at once. When two tasks have trials the recognisers train "
        "themselves; three or more trials of each work well.\n\n"
        f"Whenever you move they guess what you are doing. A rest of {REST_MS // 1000} seconds "
        "starts the guess afresh. The terminal must report mouse movement: in tmux, set mouse on. "
        "The top line says whether it reports pixels or only cells."
    )
    BAR_ORDER = ("record", "keep", "cancel", "task", "new task", "undo", "replay", "save model")
    BINDINGS: ClassVar[list[BindingType]] = [
        _recording("space", "record", "Start recording a trial of the chosen task", bar="record"),
        _recording("space", "keep", "Stop recording, and save the trial", bar="keep"),
        _recording("escape", "cancel", "Drop this recording", bar="cancel"),
        _recording("escape", "back", "Go back", bar="back"),
        _recording("up", "choose(-1)", "Choose the previous task", bar="task"),
        _recording("down", "choose(1)", "Choose the next task", bar="task"),
        _recording("n", "new_task", "Name a new task", bar="new task"),
        _recording("ctrl+z,u", "undo", "Take back the last trial", bar="undo"),
        _recording("r", "replay", "Replay and score the recorded trials", bar="replay"),
        _recording("s", "save", "Save the first recogniser as a model", bar="save model"),
        _recording("enter", "afresh", "Start the guess afresh"),
    ]

    def __init__(self, recorder: TrialRecorder, routines: Mapping[str, Sequence[str]]) -> None:
        super().__init__()
        self.recorder, self._routines = recorder, routines
        self.chosen = 0
        self.map = Drawing(self._draw_map, id="task-map")
        self._training: BackgroundJob[TaskModel] | None = None
        self._problem = ""
        self._has_pixels = False

    @property
    def is_recording(self) -> bool:
        """Whether the mouse's movement is being recorded as a trial."""
        return self.recorder.attempt.task is not None

    def compose(self) -> ComposeResult:
        yield Drawing(self._draw_status, classes="top")
        yield Drawing(self._draw_heading, id="task-heading")
        with Horizontal():
            yield self.map
            yield Drawing(self._draw_side, id="task-cards")
        yield Drawing(self._draw_advice, id="task-advice")
        yield KeyBar()

    def on_mount(self) -> None:
        self._retrain()

    def on_unmount(self) -> None:
        if isinstance(self.app, SpaApp):
            notes, path = self.app.parting_notes, self.recorder.file.path
            if self.recorder.added:
                notes.append(f"Recorded {counted(self.recorder.added, 'trial')} to {path}")
                notes.append(f"To watch them: spa-tui tasks replay {shell_word(str(path))}")
            if self.is_recording:
                notes.append("The trial that was still being recorded was not kept.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("keep", "cancel"):
            return self.is_recording
        if action in ("record", "choose", "new_task", "undo", "replay", "save", "afresh", "back"):
            return not self.is_recording and super().check_action(action, parameters)
        return super().check_action(action, parameters)

    def tick(self, seconds: float) -> bool:
        return self.recorder.advance(_now_ms())

    def on_mouse_move(self, event: events.MouseMove) -> None:
        x, y = event.pointer_screen_x, event.pointer_screen_y
        # Textual gives fractions of a cell where the terminal reports pixels.
        self._has_pixels |= self.app.supports_smooth_scrolling or bool(x % 1 or y % 1)
        if not self._has_pixels:
            x, y = x + 0.5, y + 0.5
        region = self.map.content_region
        if region.contains(*event.screen_offset):
            grid = MapGrid.fitting(self.recorder.layout.extent, *region.size)
            self.recorder.move(_now_ms(), *grid.point(x - region.x, y - region.y))
            self.changed()

    def action_record(self) -> None:
        """Start recording a trial of the chosen task."""
        self._begin(self.recorder.tasks[self.chosen])

    def action_cancel(self) -> None:
        """Drop the recording."""
        self._begin(None)

    def action_afresh(self) -> None:
        """Start the guess afresh."""
        self._begin(None)

    def action_keep(self) -> None:
        """Save the trial, and train again."""
        try:
            self.recorder.keep(_now_ms())
        except InputError as error:
            self.tell(str(error), problem=True)
        self.refresh_bindings()
        self._retrain()

    def action_choose(self, steps: int) -> None:
        """Choose the next or previous task."""
        self._choose(self.chosen + steps)

    def action_new_task(self) -> None:
        """Ask for a new task's name."""

        def add(name: str) -> None:
            self._choose(self.recorder.add_task(name))

        self.app.push_screen(Prompt("New task", "What is it called?", add))

    def action_undo(self) -> None:
        """Take back the last trial, and train again."""
        try:
            self.tell(f"Took back a trial of {self.recorder.undo().task}.")
        except InputError as error:
            self.tell(str(error), problem=True)
        self._retrain()

    def action_replay(self) -> None:
        """Replay and score the recorded trials."""
        recorder = self.recorder
        if len(recorder.counts) < 2:
            self.tell("Record trials of two tasks first.", problem=True)
        else:
            replay = TrialReplay(Folds(recorder.data, recorder.sampling), recorder.specs)
            self.app.push_screen(TrialsScreen(replay))

    def action_save(self) -> None:
        """Ask for a file name, and save the first recogniser's model there."""
        if (model := self.recorder.models.get(0)) is None:
            self.tell("There is no model yet. Record trials of two tasks.", problem=True)
            return

        def save(path: str) -> None:
            recording = self.recorder.file.path
            check_output(path, [recording, areas_path(recording)])
            if Path(path).exists():
                raise InputError("That file exists. Choose another name.")
            model.save(path)
            self.tell(f"Saved {path}.")

        hint = f"A file for {model.recognizer.name}, to use with `tasks recognize` or --task-model."
        self.app.push_screen(Prompt("Save the model", hint, save, value="task-model.json"))

    def _begin(self, task: str | None) -> None:
        self.recorder.begin(task)
        self.refresh_bindings()
        self.changed()

    def _choose(self, number: int) -> None:
        if not self.is_recording:
            self.chosen = number % len(self.recorder.tasks)
            self.changed()

    def _retrain(self) -> None:
        if self._training:
            self._training.cancel()
        recorder, self._training, self._problem = self.recorder, None, ""
        if (index := recorder.untrained()) is not None:
            work = partial(train, recorder.data, recorder.specs[index], recorder.sampling)
            self._training = BackgroundJob(self, work, partial(self._trained, index))
        self.changed()

    def _trained(self, index: int, outcome: TaskModel | InputError) -> None:
        if isinstance(outcome, InputError):
            self._problem = str(outcome)
            self.changed()
        else:
            self.recorder.adopt(index, outcome)
            self._retrain()

    def _draw_status(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        recorder = self.recorder
        name = shortened(recorder.file.path.name, width // 3, "middle")
        line = Line(" record ", theme.chip).add(f" {name} ", theme.strong)
        line.add(f" {counted(len(recorder.trials), 'trial')}", theme.muted)
        if recorder.shown:
            line.add(f"  mouse in {'pixels' if self._has_pixels else 'cells'}", theme.muted)
        state = Line("not recording ", theme.muted)
        if self.is_recording:
            seconds = recorder.shown.duration_ms / 1000 if recorder.shown else 0
            state = Line("● recording ", theme.bad).add(f"{seconds:.1f} s ", theme.text)
        return [line.flush_right(state, width)]

    def _draw_heading(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        recorder, line = self.recorder, Line(" ")
        if trace := recorder.shown:
            x, y = (each[-2000:] for each in trace.positions(recorder.dt_ms))
            areas = recorder.layout.names[recorder.layout.locate(x, y)].tolist()
            line.extend(visits_line(theme, width - 2, areas))
        else:
            line.add("Move the mouse over the areas.", theme.muted)
        return [*[Line() for _ in range(height // 2)], line]

    def _draw_map(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        layout, trace = self.recorder.layout, self.recorder.shown
        grid = MapGrid.fitting(layout.extent, width, height)
        if trace is None:
            return draw_map(theme, grid, layout)
        trail = trace.between(trace.time_ms[-1] - TRAIL_MS, trace.time_ms[-1])
        samples = trace.positions(self.recorder.dt_ms) if self.heat else None
        return draw_map(theme, grid, layout, trail, samples)

    def _draw_side(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        recorder, counts, width = self.recorder, self.recorder.counts, width - 1
        heading = Line(" task", theme.muted).flush_right(Line("trials ", theme.muted), width)
        lines = [heading.on(theme.band)] if height > _CRAMPED_ROWS else []
        for number in window(len(recorder.tasks), min(height // 4, _MOST_TASK_ROWS), self.chosen):
            task, chosen = recorder.tasks[number], number == self.chosen
            line = Line("▌" if chosen else " ", theme.bad if self.is_recording else theme.accent)
            line.cell(task, width - 12, theme.strong if chosen else theme.text)
            dots = ("●" * counts[task]).ljust(_ENOUGH_TRIALS, "○")[:_ENOUGH_TRIALS]
            tally = Line(dots, theme.accent).add(f" {counts[task]:>3} ", theme.text)
            line.flush_right(tally, width).clickable(partial(self._choose, number))
            lines.append(line.on(theme.selected) if chosen else line)
        cards = []
        for index, spec in enumerate(recorder.specs):
            waiting = "needs trials of two tasks"
            if len(counts) > 1:
                waiting = "ready: move the mouse" if index in recorder.models else "training…"
            verdict = recorder.trackers[index].verdict if index in recorder.trackers else None
            cards.append(Card(spec.label, index, verdict, waiting))
        room = height - len(lines)
        return lines + draw_cards(theme, width, room, cards, recorder.tasks, recorder.attempt.task)

    def _draw_advice(self, theme: ThemeStyles, width: int, height: int) -> list[Line]:
        recorder = self.recorder
        task, counts = recorder.tasks[self.chosen], recorder.counts
        how = Line(f" {shortened(task, width // 3)}", theme.key)
        if routine := self._routines.get(task):
            how.add(" might go ", theme.muted).add(" › ".join(routine), theme.text)
        else:
            how.add(" is whatever you make it: move much the same way each time.", theme.muted)
        if self.is_recording:
            advice = "Do it now, then press space."
        elif counts[task] < _ENOUGH_TRIALS:
            advice = f"Press space to record it{' again' if counts[task] else ''}."
        elif min(counts[each] for each in recorder.tasks) < _ENOUGH_TRIALS or len(counts) < 2:
            advice = "That will do. Choose another task with ↑↓."
        else:
            advice = "Now do any of the tasks without recording, and watch the guesses."
        told = Line(f" {self._problem or advice}", theme.bad if self._problem else theme.text)
        return [how.pad(width).on(theme.band), told]


def _now_ms() -> float:
    return 1000 * monotonic()
