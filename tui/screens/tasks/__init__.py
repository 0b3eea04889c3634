"""The screens of task recognition: replaying trials, and recording your own.

Each function here does the slow part of opening one, in any thread, and returns what makes it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from spa_core.cursor.areas import Layout, grid
from spa_core.errors import InputError
from spa_core.logs import samples
from spa_core.logs.area_files import areas_path
from spa_core.progress import Progress, silent
from spa_core.tasks import RECOGNIZERS, RecognizerSpec, Sampling, read_areas, read_trials
from spa_core.tasks.grapher import ROUTINES, SAMPLE, grapher_layout
from spa_core.tasks.recorder import TrialRecorder
from spa_core.tasks.recording import TrialFile, own_path
from spa_core.tasks.replay import TrialReplay
from spa_core.tasks.validation import Folds
from tui.screens.tasks.record import RecordScreen
from tui.screens.tasks.replay import TrialsScreen

_ANY_TASKS = ("first", "second", "third")


def open_sample(progress: Progress = silent) -> Callable[[], TrialsScreen]:
    """Open the replay of the synthetic grapher's trials."""
    data = read_trials(samples()[SAMPLE], progress=progress)
    folds = Folds(data, Sampling(areas=grapher_layout()))
    return partial(TrialsScreen, TrialReplay(folds, _all_specs()), folds.data.notes)


def open_recorder(
    progress: Progress = silent,
    *,
    path: str | None = None,
    sampling: Sampling | None = None,
    tasks: Sequence[str] = (),
    specs: Sequence[RecognizerSpec] = (),
    user: str = "",
) -> Callable[[], RecordScreen]:
    """Open the recorder: by default over the grapher's areas, into the user's own file."""
    sampling = sampling or Sampling()
    layout = _layout(sampling, path)
    file = TrialFile(path or own_path(layout))
    routines = ROUTINES if layout == grapher_layout() else {}
    if not tasks and (not path or not file.has_trials):
        tasks = list(routines or _ANY_TASKS)
    recorder = TrialRecorder(file, layout, tasks, specs or _all_specs(), sampling.dt_ms, user)
    return partial(RecordScreen, recorder, routines)


def _all_specs() -> list[RecognizerSpec]:
    return list(map(RecognizerSpec.parse, RECOGNIZERS))


def _layout(sampling: Sampling, path: str | None) -> Layout:
    if sampling.grid:
        return grid(sampling.screen or grapher_layout().extent, *sampling.grid)
    areas = sampling.areas
    if areas is None and path and areas_path(Path(path)).is_file():
        areas = read_areas(areas_path(Path(path)))
    areas = areas or grapher_layout()
    layouts = {areas} if isinstance(areas, Layout) else set(areas.values())
    if len(layouts) > 1:
        raise InputError("--areas has areas for several slides. Recording needs those of one.")
    layout = layouts.pop()
    return Layout(layout.areas, sampling.screen or layout.screen)
