"""The engine behind `tasks record`: it records trials from a live cursor and guesses the task."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from spa_core.cursor.areas import Layout
from spa_core.cursor.sampling import Sampling
from spa_core.cursor.trace import CursorTrace
from spa_core.errors import InputError
from spa_core.logs.actions import tidy
from spa_core.logs.area_files import areas_path, write_areas
from spa_core.tasks.model import CursorTracker, TaskModel
from spa_core.tasks.reading import read_trials
from spa_core.tasks.recognizers import RecognizerSpec
from spa_core.tasks.recording import TrialFile, new_trial_name
from spa_core.tasks.trials import TaskData, Trial

USUAL_DT_MS = 100
REST_MS = 4000
"""Unless it is being recorded, an attempt ends when the cursor has rested this long."""


class Attempt:
    """The cursor's movement since it last started afresh."""

    def __init__(self, task: str | None = None) -> None:
        self.task = task
        """What it is being recorded as, if it is."""
        self.over = False
        self.moves = 0
        self._points = np.empty((3, 256))
        self._began_ms = self._moved_ms = 0.0

    def move(self, now_ms: float, x: float, y: float) -> None:
        """Add a position of the cursor."""
        if not self.moves:
            self._began_ms = now_ms
        if self.moves == self._points.shape[1]:
            self._points = np.hstack([self._points, self._points])
        self._points[:, self.moves] = round(now_ms - self._began_ms), x, y
        self.moves, self._moved_ms = self.moves + 1, now_ms

    def until(self, now_ms: float) -> CursorTrace | None:
        """The trace, with the cursor resting until now. None before the first move."""
        if not self.moves:
            return None
        self.over |= self.task is None and now_ms - self._moved_ms > REST_MS
        trace = CursorTrace(*self._points[:, : self.moves])
        return trace.between(-1, round(now_ms - self._began_ms))


class TrialRecorder:
    """Saves labelled trials to a file, and has the models trained on them follow the cursor."""

    def __init__(
        self,
        file: TrialFile,
        layout: Layout,
        tasks: Sequence[str],
        specs: Sequence[RecognizerSpec],
        dt_ms: float | None = None,
        user: str = "",
    ) -> None:
        self.file, self.layout, self.specs, self._user = file, layout, specs, user
        self.dt_ms = dt_ms or USUAL_DT_MS
        self.sampling = Sampling(self.dt_ms, layout)
        self.trials = list(read_trials(file.path).trials) if file.has_trials else []
        self.tasks: list[str] = []
        for task in [*tasks, *(trial.task for trial in self.trials if trial.task)]:
            self.add_task(task)
        self.attempt = Attempt()
        self.shown: CursorTrace | None = None
        """The attempt, as far as the trackers have followed it."""
        self.models: dict[int, TaskModel] = {}
        self.trackers: dict[int, CursorTracker] = {}
        """Like `models`, by the spec's index."""
        self._earlier = len(self.trials)

    @property
    def counts(self) -> Counter[str]:
        """How many trials each task has."""
        return Counter(trial.task for trial in self.trials if trial.task)

    @property
    def added(self) -> int:
        """How many trials have been added since the file was opened."""
        return len(self.trials) - self._earlier

    @property
    def data(self) -> TaskData:
        """All the trials, to train on."""
        return TaskData(self.file.path.name, tuple(self.trials), "cursor")

    def add_task(self, name: str) -> int:
        """Add a task unless it is known, and return its place among the tasks."""
        if not (name := tidy(name)):
            raise InputError("A task needs a name.")
        if name not in self.tasks:
            self.tasks.append(name)
        return self.tasks.index(name)

    def begin(self, task: str | None = None) -> None:
        """Start afresh; with a `task`, to record a trial of it."""
        self.attempt, self.shown = Attempt(task), None
        self.trackers = {index: model.cursor_tracker() for index, model in self.models.items()}

    def move(self, now_ms: float, x: float, y: float) -> None:
        """Add a position of the cursor. After a long rest, it starts a new attempt."""
        if self.attempt.over:
            self.begin()
        self.attempt.move(now_ms, round(x, 4), round(y, 4))

    def advance(self, now_ms: float) -> bool:
        """Let the trackers catch up with the clock. Returns whether anything changed."""
        if self.attempt.over or (trace := self.attempt.until(now_ms)) is None:
            return False
        seen = len(self.shown.x) - 1 if self.shown else 0
        for tracker in self.trackers.values():
            tracker.extend(CursorTrace(trace.time_ms[seen:], trace.x[seen:], trace.y[seen:]))
        self.shown = trace
        return True

    def keep(self, now_ms: float) -> None:
        """End the recording and save it. If saving fails, it can be tried again."""
        attempt = self.attempt
        if attempt.task is None or attempt.moves < 2:
            self.begin()
            raise InputError("Nothing was recorded: the mouse did not move over the areas.")
        self.advance(now_ms)
        trial = Trial(new_trial_name(), attempt.task, self.shown, user=self._user)
        self.file.add(trial)
        self.trials.append(trial)
        attempt.task, attempt.over = None, True
        self.models = {}
        if not (beside := areas_path(self.file.path)).exists():
            write_areas(beside, self.layout)

    def undo(self) -> Trial:
        """Remove the last trial that was added, from the file too, and return it."""
        if not self.added:
            raise InputError("No trial has been recorded since this screen was opened.")
        self.file.remove(self.trials[-1])
        self.models, self.trackers = {}, {}
        return self.trials.pop()

    def untrained(self) -> int | None:
        """The next spec to train: those that need no compiling first."""
        missing = [each for each in range(len(self.specs)) if each not in self.models]
        if len(self.counts) < 2 or not missing:
            return None
        return min(missing, key=lambda each: not self.specs[each].is_compiled)

    def adopt(self, index: int, model: TaskModel) -> None:
        """Use a newly trained model. A trial that was just kept goes on showing the old guesses."""
        self.models[index] = model
        if not self.attempt.over:
            self.trackers[index] = model.cursor_tracker()
            if self.shown:
                self.trackers[index].extend(self.shown)
