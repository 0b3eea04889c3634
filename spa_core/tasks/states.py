"""Giving next-action predictors the recognised task as each event's state."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from spa_core.compiler import compile_all
from spa_core.cursor.sampling import Observer
from spa_core.errors import InputError
from spa_core.logs import STDIN, Log, ReadOptions, read_log
from spa_core.logs.build import build_log
from spa_core.logs.formats.cursor import CURSOR, visit_batch
from spa_core.logs.log import Column
from spa_core.logs.source import Source
from spa_core.progress import Progress, silent
from spa_core.tasks.model import TaskModel
from spa_core.tasks.reading import read_trials
from spa_core.tasks.trials import TaskData

_EVENTS_PER_REPORT = 256


def with_task_states(log: Log, model: TaskModel, progress: Progress = silent) -> Log:
    """`log` with each event's state set to the task recognised from its session's earlier events.

    A session's first event has no state.

    >>> from spa_core import log_from_sessions, tasks
    >>> trials = [tasks.Trial("", task, columns=([f"{task}-tool"],)) for task in ("cut", "draw")]
    >>> model = tasks.train(TaskData("two", trials), "markov")
    >>> log = with_task_states(log_from_sessions([["draw-tool", "save"]]), model)
    >>> [log.states[state] for state in log.state]
    ['', 'draw']
    """
    tracker = model.tracker()
    model.check_knows(log)
    compile_all(model.recognizer.programs, progress)
    tasks: list[str] = []
    seen = 0
    for start, stop in pairwise(log.session_bounds.tolist()):
        actions = [log.actions[action] for action in log.action[start:stop].tolist()]
        seen += model.has_seen(actions)
        tracker.start_session()
        for action in actions:
            if len(tasks) % _EVENTS_PER_REPORT == 0:
                progress("Recognising tasks", len(tasks) / len(log))
            tasks.append(tracker.task or "")
            tracker.add(action)
    notes = log.notes
    if log.states:
        notes += ("The recognised task takes the place of the log's own states.",)
    if seen:
        notes += (
            f"The task model was trained on at least {seen:,} of these sessions, so its states "
            "are better here than they would be on new ones.",
        )
    state, states = Column.of(tasks)
    return replace(log, state=state, states=states, notes=notes)


def visits_log(data: TaskData, observer: Observer, options: ReadOptions | None = None) -> Log:
    """Cursor traces as a log of visits to the observer's areas, with a session for each trial.

    >>> from spa_core import tasks
    >>> data = read_trials("grapher")
    >>> len(visits_log(data, tasks.train(data, "markov").observer).sessions)
    51
    """
    batches = (
        visit_batch(observer, trial.trace, trial.slide, trial.user, trial.name)
        for trial in data.trials
        if trial.trace
    )
    log = build_log(Source(data.name), batches, CURSOR.name, options or ReadOptions())
    return replace(log, notes=data.notes + log.notes)


def read_with_task_states(
    source: str | Path,
    model: TaskModel,
    options: ReadOptions | None = None,
    progress: Progress = silent,
) -> Log:
    """Read any log with task states. Cursor traces are read as visits to the model's own areas.

    >>> from spa_core import tasks
    >>> model = tasks.train(read_trials("grapher"), "markov")
    >>> sorted(read_with_task_states("grapher", model).states)
    ['', 'intersect', 'line', 'parabola']
    """
    log = read_log(source, options, progress=progress)
    if log.format == CURSOR.name and model.observer:
        if source == STDIN:
            raise InputError(
                "With --task-model, cursor traces cannot be piped in. Name their file."
            )
        log = visits_log(read_trials(source, options, progress=progress), model.observer, options)
    return with_task_states(log, model, progress)
