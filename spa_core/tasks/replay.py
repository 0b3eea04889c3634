"""The engine behind the replay of trials: what is shown, its cross-validation, and its playback.

Cross-validation runs in small pieces, the shown trial first. A change of settings makes a new
`RecognizerRun` or `TrialReplay`, so work that is still going on writes only to objects that are no
longer shown.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.cursor.areas import Area, Box, Layout, around, grid, used_screen
from spa_core.cursor.sampling import Observer
from spa_core.cursor.trace import CursorTrace
from spa_core.errors import InputError
from spa_core.progress import Progress
from spa_core.replay.playback import BasePlayback
from spa_core.tasks.recognizers import RecognizerSpec
from spa_core.tasks.recognizers.base import Recognizer, Verdict, verdicts_after
from spa_core.tasks.trials import Cursor, Steps, TaskData, Trial
from spa_core.tasks.validation import Folds, Outcome, Profiles
from spa_core.vocabulary import Vocabulary

_MOST_FRAMES = 400
_MOST_TILES = 30
_SYMBOL_MS = 125


@dataclass(frozen=True, eq=False)
class Scene:
    """One trial as it is shown: where the cursor was, over which areas."""

    steps: Steps
    layout: Layout
    extent: Box
    cursor: Cursor

    @classmethod
    def of(cls, trial: Trial, observer: Observer | None, data: TaskData) -> "Scene":
        """Lay out a trial. One of symbols has no positions, so each symbol gets a tile."""
        steps = trial.steps(observer)
        if observer and steps.cursor:
            layout, cursor = observer.layout(trial.slide), steps.cursor
            extent = layout.screen or around([layout.extent, used_screen([(cursor.x, cursor.y)])])
            return cls(steps, layout, extent, cursor)
        layout = _tiles(data)
        boxes = np.array([area.box for area in layout.areas])
        tile = Vocabulary(area.name for area in layout.areas).look_up(steps.symbols, len(boxes) - 1)
        left, top, right, bottom = boxes[tile].T
        x, y = (left + right) / 2, (top + bottom) / 2
        trace = CursorTrace(np.arange(len(steps)) * _SYMBOL_MS, x, y)
        return cls(steps, layout, layout.extent, Cursor(trace, _SYMBOL_MS, x, y))

    @cached_property
    def frames(self) -> list[int]:
        """The numbers of steps after which the recognisers are asked: all, in a short trial."""
        count = min(len(self.steps), _MOST_FRAMES)
        return [round(length) for length in np.linspace(len(self.steps), 1, count)[::-1].tolist()]

    def elapsed_ms(self, frame: int) -> float:
        """The time from the trial's start to this frame."""
        return (self.frames[frame] - 1) * self.cursor.dt_ms

    def samples(self, frame: int) -> tuple[Array, Array]:
        """The cursor's sampled positions up to this frame."""
        return self.cursor.x[: self.frames[frame]], self.cursor.y[: self.frames[frame]]

    def trail(self, frame: int, span_ms: float) -> CursorTrace:
        """The cursor's latest movement."""
        now = self.cursor.trace.time_ms[0] + self.elapsed_ms(frame)
        return self.cursor.trace.between(now - span_ms, now)


def _tiles(data: TaskData) -> Layout:
    """Symbols have no place on a screen, so each gets a tile; the rarest share the last."""
    counts = Counter(chain.from_iterable(trial.columns[0] for trial in data.trials))
    names = sorted(name for name, _ in counts.most_common(_MOST_TILES - 1))
    if len(names) < len(counts):
        names.append("others")
    columns = math.ceil(math.sqrt(len(names) * 0.8))
    cells = grid(Box(0, 0, 160, 100), columns, math.ceil(len(names) / columns))
    tiles = zip(names, cells.areas, strict=False)
    return Layout(tuple(Area.in_box(name, cell.box) for name, cell in tiles), cells.screen)


Work: TypeAlias = Callable[[Progress], object]
_KEPT_TRIALS = 16


class RecognizerRun(Outcome):
    """One recogniser's results so far. Trials are known by their index."""

    def __init__(self, spec: RecognizerSpec, folds: Folds) -> None:
        super().__init__(spec, folds)
        self.by_fold: dict[int, Recognizer] = {}
        self.curves: dict[int, list[Verdict]] = {}
        """A verdict for each frame of the trial's scene."""
        self.unseen_users: Outcome | None = None
        """Its results with whole users left out, if there are several."""
        if users := folds.of_users:
            self.unseen_users = self if users is folds else Outcome(spec, users)


class TrialReplay:
    """Several recognisers' cross-validation over the same trials, filled in by `next_work`."""

    def __init__(self, folds: Folds, specs: Sequence[RecognizerSpec]) -> None:
        self.folds = folds
        self.trials = folds.data.trials
        self.tasks = folds.data.tasks
        self.runs = [RecognizerRun(spec, folds) for spec in specs]
        self.scenes: dict[int, Scene] = {}
        self.profiles: Profiles | None = None
        self.error = ""
        self._observers: dict[int, Observer | None] = {}
        self._without = lru_cache(2)(Folds.without)  # the runs take one fold in turn

    def with_interval(self, dt_ms: float) -> "TrialReplay":
        """A new replay, with no results yet, that samples the cursor every `dt_ms`."""
        old = self.folds
        folds = Folds(old.data, replace(old.sampling, dt_ms=dt_ms), old.count, old.by_user)
        return TrialReplay(folds, [run.spec for run in self.runs])

    def next_work(self, shown: int) -> Work | None:
        """What to do next, in any thread, one piece at a time; None when all is done."""
        if self.error:
            return None
        if shown not in self.scenes:
            return partial(self._set_scene, shown)
        runs = [run for run in self.runs if not run.error]
        ready = [run for run in runs if run.spec.is_compiled]
        for run in ready:
            if shown not in run.curves:
                return partial(self._follow, run, shown, self.scenes[shown])
        for fold in range(self.folds.count):
            for run in ready:
                if fold not in run.by_fold:
                    return partial(self._train, run, fold)
        unseen = [run.unseen_users for run in ready if run.unseen_users]
        for fold in range(unseen[0].folds.count if unseen else 0):
            for each in unseen:
                if not each.error and fold not in each.finished_folds:
                    return partial(self._judge, each, fold)
        return partial(_wait_for_compiler, runs) if len(ready) < len(runs) else None

    def _set_scene(self, trial: int, progress: Progress) -> None:
        number = int(self.folds.fold[trial])
        try:
            if number not in self._observers:
                self._observers[number] = self._without(self.folds, number).observer
            self.profiles = self.profiles or Profiles(self.folds.examples)
            scene = Scene.of(self.trials[trial], self._observers[number], self.folds.data)
        except InputError as error:
            self.error = str(error)
            return
        for old in list(self.scenes)[:-_KEPT_TRIALS]:
            del self.scenes[old]
            for run in self.runs:
                run.curves.pop(old, None)
        self.scenes[trial] = scene

    def _follow(self, run: RecognizerRun, trial: int, scene: Scene, progress: Progress) -> None:
        number = int(self.folds.fold[trial])
        if number not in run.by_fold:
            self._train(run, number, progress)
        if not run.error:
            run.curves[trial] = verdicts_after(run.by_fold[number], scene.steps, scene.frames)

    def _train(self, run: RecognizerRun, number: int, progress: Progress) -> None:
        if recognizer := self._judge(run, number, progress):
            run.by_fold[number] = recognizer

    def _judge(self, outcome: Outcome, number: int, progress: Progress) -> Recognizer | None:
        try:
            return outcome.add(self._without(outcome.folds, number), progress)
        except InputError as error:
            outcome.error = str(error)
            return None


def _wait_for_compiler(runs: list[RecognizerRun], progress: Progress) -> None:
    loading = [program.request() for run in runs for program in run.spec.kind.programs]
    for future in wait(loading, timeout=0.1).done:
        future.result()


class EarlierAccuracy(NamedTuple):
    """What a run scored before the latest change of a setting."""

    setting: str
    run: int
    accuracy: float | None


class TrialPlayback(BasePlayback):
    """Which trial and recogniser are shown, and how far the trial has played.

    Its speed is a multiple of real time. It calls `changed` after each new choice or setting.
    """

    SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)

    def __init__(self, replay: TrialReplay, changed: Callable[[], None]) -> None:
        super().__init__(speed=1, playing=True)
        self.replay, self.changed = replay, changed
        self.number = 0
        self.share = 0.0
        """How far into the trial. It outlasts a change of Δt, which a frame would not."""
        self.focus = 0
        self.before: EarlierAccuracy | None = None

    @property
    def trial(self) -> Trial:
        """The trial that is shown."""
        return self.replay.trials[self.number]

    @property
    def scene(self) -> Scene | None:
        """The trial's scene; None while it is being worked out."""
        return self.replay.scenes.get(self.number)

    @property
    def last_frame(self) -> int:
        """The index of the scene's last frame."""
        return len(self.scene.frames) - 1 if self.scene else 0

    @property
    def frame(self) -> int:
        """The index of the frame that is shown."""
        return int(self.share * self.last_frame + 1e-6)

    @property
    def run(self) -> RecognizerRun:
        """The focused recogniser's results."""
        return self.replay.runs[self.focus]

    def verdict(self, run: RecognizerRun) -> Verdict | None:
        """What a recogniser says at this frame; None while that is being worked out."""
        curve = run.curves.get(self.number)
        return curve[self.frame] if curve and self.scene else None

    @property
    def speed_text(self) -> str:
        return f"{self.speed:g}×"

    @property
    def is_at_end(self) -> bool:
        return self.share == 1

    def seek(self, share: float) -> None:
        self.share = min(max(share, 0), 1)

    def leap(self, share: float) -> None:
        self.seek(self.share + share)

    def _move(self, steps: int) -> None:
        self.seek((self.frame + steps) / max(self.last_frame, 1))

    def _play(self, seconds: float) -> bool:
        scene = self.scene
        if scene is None or not any(map(self.verdict, self.replay.runs)):
            return False
        self.leap(1000 * seconds * self.speed / max(scene.elapsed_ms(-1), 1))
        return True

    def show(self, number: int, *, ended: bool = False) -> None:
        """Play a trial from its start, or show its end if `ended`."""
        self.number = number % len(self.replay.trials)
        self.share, self.playing = float(ended), not ended
        self.changed()

    def focus_on(self, run: int) -> None:
        """Choose the recogniser with this index."""
        self.focus = run % len(self.replay.runs)
        self.changed()

    def set_interval(self, dt_ms: float, was: str) -> None:
        """Start again with another Δt. `was` names the old setting."""
        replay = self.replay.with_interval(dt_ms)
        self._retuned(was)
        self.replay = replay
        self.changed()

    def set_spec(self, run: int, spec: RecognizerSpec, was: str) -> None:
        """Start one recogniser again with other settings. `was` names the old setting."""
        self.focus = run
        self._retuned(was)
        self.replay.runs[run] = RecognizerRun(spec, self.replay.folds)
        self.changed()

    def _retuned(self, was: str) -> None:
        accuracy = self.run.accuracy()
        if accuracy is not None or not self.before or self.before.run != self.focus:
            self.before = EarlierAccuracy(was, self.focus, accuracy)
