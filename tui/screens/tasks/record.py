"""Recording trials with the terminal's own mouse, and being recognised."""

import shlex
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
from spa_core.tasks import TaskModel
from spa_core.tasks.studio import REST_MS, Studio
from spa_core.tasks.study import Study
from spa_core.tasks.validation import Folds
from spa_core.text import counted
from tui.app import SpaApp
from tui.keys import key
from tui.screens.prompt import Prompt
from tui.screens.tasks.area_map import TRAIL_MS, Frame, draw_map
from tui.screens.tasks.base import TasksScreen
from tui.screens.tasks.cards import Card, draw_cards, visits_line
from tui.screens.tasks.replay import TrialsScreen
from tui.screens.work import Job
from tui.theme import Ink
from tui.widgets.canvas import Drawing, window
from tui.widgets.keybar import KeyBar
from tui.widgets.line import Line, shortened

_recording = partial(key, section="Recording")
_ENOUGH_TRIALS = 3
_MOST_TASK_ROWS = 9
_CRAMPED_ROWS = 20


class RecordScreen(TasksScreen):
    ABOUT = (
        "Choose a task, press space, do it with the mouse over the areas, and press space again. "
        "Each trial is saved at once. When two tasks have trials the recognisers train "
        "themselves; three or more trials of each work well.\n\n"
        f"Whenever you move they guess what you are doing. A rest of {REST_MS // 1000} seconds "
        "starts the guess afresh. The terminal must report mouse movement: in tmux, set mouse on."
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

    def __init__(self, studio: Studio, routines: Mapping[str, Sequence[str]]) -> None:
        super().__init__()
        self.studio, self._routines = studio, routines
        self.chosen = 0
        self.map = Drawing(self._draw_map, id="task-map")
        self._training: Job[TaskModel] | None = None
        self._problem = ""

    @property
    def is_recording(self) -> bool:
        return self.studio.attempt.task is not None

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
        if self._training:
            self._training.cancel()
        if isinstance(self.app, SpaApp):
            notes, path = self.app.parting_notes, self.studio.file.path
            if self.studio.added:
                notes.append(f"Recorded {counted(self.studio.added, 'trial')} to {path}")
                notes.append(f"To watch them: spa-tui tasks replay {shlex.quote(str(path))}")
            if self.is_recording:
                notes.append("The trial that was still being recorded was not kept.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("keep", "cancel"):
            return self.is_recording
        if action in ("record", "choose", "new_task", "undo", "replay", "save", "afresh", "back"):
            return not self.is_recording and super().check_action(action, parameters)
        return super().check_action(action, parameters)

    def tick(self) -> bool:
        return self.studio.advance(_now_ms())

    def on_mouse_move(self, event: events.MouseMove) -> None:
        region = self.map.content_region
        if region.contains(*event.screen_offset):
            frame = Frame.fitting(self.studio.layout.extent, *region.size)
            self.studio.move(_now_ms(), *frame.point(*(event.screen_offset - region.offset)))
            self.changed()

    def action_record(self) -> None:
        self._begin(self.studio.tasks[self.chosen])

    def action_cancel(self) -> None:
        self._begin(None)

    def action_afresh(self) -> None:
        self._begin(None)

    def action_keep(self) -> None:
        try:
            self.studio.keep(_now_ms())
        except InputError as error:
            self.tell(str(error), problem=True)
        self.refresh_bindings()
        self._retrain()

    def action_choose(self, steps: int) -> None:
        self._choose(self.chosen + steps)

    def action_new_task(self) -> None:
        def add(name: str) -> None:
            self._choose(self.studio.add_task(name))

        self.app.push_screen(Prompt("New task", "What is it called?", add))

    def action_undo(self) -> None:
        try:
            self.tell(f"Took back a trial of {self.studio.undo().task}.")
        except InputError as error:
            self.tell(str(error), problem=True)
        self._retrain()

    def action_replay(self) -> None:
        studio = self.studio
        if len(studio.counts) < 2:
            self.tell("Record trials of two tasks first.", problem=True)
        else:
            study = Study(Folds(studio.data, studio.sampling), studio.recipes)
            self.app.push_screen(TrialsScreen(study))

    def action_save(self) -> None:
        if (model := self.studio.models.get(0)) is None:
            self.tell("There is no model yet. Record trials of two tasks.", problem=True)
            return

        def save(path: str) -> None:
            recording = self.studio.file.path
            check_output(path, [recording, areas_path(recording)])
            if Path(path).exists():
                raise InputError("That file exists. Choose another name.")
            model.save(path)
            self.tell(f"Saved {path}.")

        hint = f"A file for {model.recognizer.name}, to use with `tasks recognize` or --task-model."
        self.app.push_screen(Prompt("Save the model", hint, save, value="task-model.json"))

    def _begin(self, task: str | None) -> None:
        self.studio.begin(task)
        self.refresh_bindings()
        self.changed()

    def _choose(self, number: int) -> None:
        if not self.is_recording:
            self.chosen = number % len(self.studio.tasks)
            self.changed()

    def _retrain(self) -> None:
        if self._training:
            self._training.cancel()
        self._training, self._problem = None, ""
        if (index := self.studio.untrained()) is not None:
            work = partial(self.studio.train, index, self.studio.data)
            self._training = Job(self, work, partial(self._trained, index))
        self.changed()

    def _trained(self, index: int, outcome: TaskModel | InputError) -> None:
        if isinstance(outcome, InputError):
            self._problem = str(outcome)
            self.changed()
        else:
            self.studio.adopt(index, outcome)
            self._retrain()

    def _draw_status(self, ink: Ink, width: int, height: int) -> list[Line]:
        studio = self.studio
        name = shortened(studio.file.path.name, width // 3, "middle")
        line = Line(" record ", ink.chip).add(f" {name} ", ink.strong)
        line.add(f" {counted(len(studio.trials), 'trial')}", ink.muted)
        state = Line("not recording ", ink.muted)
        if self.is_recording:
            seconds = studio.shown.duration_ms / 1000 if studio.shown else 0
            state = Line("● recording ", ink.bad).add(f"{seconds:.1f} s ", ink.text)
        return [line.flush_right(state, width)]

    def _draw_heading(self, ink: Ink, width: int, height: int) -> list[Line]:
        studio, line = self.studio, Line(" ")
        if trace := studio.shown:
            x, y = trace.x[-2000:], trace.y[-2000:]
            line.extend(
                visits_line(
                    ink, width - 2, studio.layout.names[studio.layout.locate(x, y)].tolist()
                )
            )
        else:
            line.add("Move the mouse over the areas.", ink.muted)
        return [*[Line() for _ in range(height // 2)], line]

    def _draw_map(self, ink: Ink, width: int, height: int) -> list[Line]:
        layout, trace = self.studio.layout, self.studio.shown
        frame = Frame.fitting(layout.extent, width, height)
        if trace is None:
            return draw_map(ink, frame, layout)
        trail = trace.between(trace.time_ms[-1] - TRAIL_MS, trace.time_ms[-1])
        samples = trace.positions(self.studio.dt_ms) if self.heat else None
        return draw_map(ink, frame, layout, trail, samples)

    def _draw_side(self, ink: Ink, width: int, height: int) -> list[Line]:
        studio, counts, width = self.studio, self.studio.counts, width - 1
        heading = Line(" task", ink.muted).flush_right(Line("trials ", ink.muted), width)
        lines = [heading.on(ink.band)] if height > _CRAMPED_ROWS else []
        for number in window(len(studio.tasks), min(height // 4, _MOST_TASK_ROWS), self.chosen):
            task, chosen = studio.tasks[number], number == self.chosen
            line = Line("▌" if chosen else " ", ink.bad if self.is_recording else ink.accent)
            line.cell(task, width - 12, ink.strong if chosen else ink.text)
            dots = ("●" * counts[task]).ljust(_ENOUGH_TRIALS, "○")[:_ENOUGH_TRIALS]
            line.flush_right(Line(dots, ink.accent).add(f" {counts[task]:>3} ", ink.text), width)
            line.clickable(partial(self._choose, number))
            lines.append(line.on(ink.selected) if chosen else line)
        cards = []
        for index, recipe in enumerate(studio.recipes):
            waiting = "needs trials of two tasks"
            if len(counts) > 1:
                waiting = "ready: move the mouse" if index in studio.models else "training…"
            verdict = studio.trackers[index].verdict if index in studio.trackers else None
            cards.append(Card(recipe.label, index, verdict, waiting))
        return lines + draw_cards(
            ink, width, height - len(lines), cards, studio.tasks, studio.attempt.task
        )

    def _draw_advice(self, ink: Ink, width: int, height: int) -> list[Line]:
        studio = self.studio
        task, counts = studio.tasks[self.chosen], studio.counts
        how = Line(f" {shortened(task, width // 3)}", ink.key)
        if routine := self._routines.get(task):
            how.add(" might go ", ink.muted).add(" › ".join(routine), ink.text)
        else:
            how.add(" is whatever you make it: move much the same way each time.", ink.muted)
        if self.is_recording:
            advice = "Do it now, then press space."
        elif counts[task] < _ENOUGH_TRIALS:
            advice = f"Press space to record it{' again' * bool(counts[task])}."
        elif min(counts[each] for each in studio.tasks) < _ENOUGH_TRIALS or len(counts) < 2:
            advice = "That will do. Choose another task with ↑↓."
        else:
            advice = "Now do any of the tasks without recording, and watch the guesses."
        told = Line(f" {self._problem}", ink.bad) if self._problem else Line(f" {advice}", ink.text)
        return [how.pad(width).on(ink.band), told]


def _now_ms() -> float:
    return 1000 * monotonic()
