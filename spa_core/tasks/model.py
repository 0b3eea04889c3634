"""Training, saving and loading a task model, and following a trial with it as it happens."""

import gzip
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spa_core.compiler import compile_all
from spa_core.cursor.sampling import ANY_SLIDE, Observer, Sampling
from spa_core.cursor.trace import CursorTrace, Sampler
from spa_core.errors import InputError
from spa_core.files import write_text
from spa_core.logs import Log
from spa_core.logs.archives import GZIP, readable
from spa_core.logs.event import text_id
from spa_core.progress import Progress, silent
from spa_core.tasks.reading import Expected
from spa_core.tasks.recognizers import DEFAULT, RECOGNIZERS, RecognizerSpec, as_spec
from spa_core.tasks.recognizers.base import Recognizer, Verdict, verdicts_after
from spa_core.tasks.trials import Cursor, Example, Steps, TaskData, Trial, observer_for

VERSION = 2
_FORMAT = "spa-tui task model"
_SHORTEST_SEEN = 8


class _Tracker:
    """Recognises a task while it is being done. An update's cost does not grow with the trial."""

    def __init__(self, recognizer: Recognizer) -> None:
        self.tasks = recognizer.tasks
        self._recognizer = recognizer
        self.start_session()

    def start_session(self) -> None:
        """Forget the trial so far."""
        self._state = self._recognizer.start_trial()
        self._started = False
        self._verdict: Verdict | None = None

    @property
    def verdict(self) -> Verdict | None:
        """The verdict on the trial so far. None until something has been added."""
        if self._verdict is None and self._started:
            self._verdict = self._state.verdict(finished=False)
        return self._verdict

    @property
    def task(self) -> str | None:
        """The likeliest task so far. None until something has been added."""
        return self.verdict.task if self.verdict else None

    @property
    def probabilities(self) -> dict[str, float]:
        """Each task's probability. Empty until something has been added."""
        return self.verdict.probabilities if self.verdict else {}

    def _extend(self, steps: Steps) -> None:
        self._state.extend(steps)
        self._started, self._verdict = True, None


class ActionTracker(_Tracker):
    """Recognises the task from actions as they happen. `TaskModel.tracker` makes one.

    >>> trials = [Trial("1", "draw", columns=(["pen"],)), Trial("2", "read", columns=(["page"],))]
    >>> tracker = train(TaskData("two", trials), "markov").tracker()
    >>> tracker.add("page")
    >>> tracker.task
    'read'
    """

    def add(self, *actions: str) -> None:
        """Add the next actions of the trial."""
        if actions:
            self._extend(Steps((actions,)))


class CursorTracker(_Tracker):
    """Recognises the task from a moving cursor. `TaskModel.cursor_tracker` makes one.

    >>> from spa_core import tasks
    >>> tracker = train(tasks.read_trials("grapher"), "markov").cursor_tracker()
    >>> tracker.move(time_ms=0, x=120, y=640)
    >>> list(tracker.probabilities)
    ['intersect', 'line', 'parabola']
    """

    def __init__(self, recognizer: Recognizer, observer: Observer, slide: str = ANY_SLIDE) -> None:
        self._observer, self._slide = observer, slide
        super().__init__(recognizer)

    def start_session(self) -> None:
        super().start_session()
        self._sampler = Sampler(self._observer.dt_ms)
        self._last_ms = -np.inf

    def move(self, time_ms: float, x: float, y: float) -> None:
        """Add the cursor's position. Call it while the cursor rests too, so that rests count."""
        self._last_ms = max(time_ms, self._last_ms)
        self.extend(CursorTrace(*np.array([[self._last_ms], [x], [y]], float)))

    def extend(self, piece: CursorTrace) -> None:
        """Add several positions at once."""
        self._last_ms = piece.time_ms[-1]
        xs, ys = self._sampler.extend(piece)
        symbols = self._observer.symbols(xs, ys, self._slide) if len(xs) else []
        self._extend(Steps((symbols,), Cursor(piece, self._observer.dt_ms, xs, ys)))


@dataclass(frozen=True, eq=False)
class TaskModel:
    """A trained recogniser, with the Δt and areas by which it turns a cursor into symbols.

    >>> trials = [Trial("1", "draw", columns=(["pen"],)), Trial("2", "read", columns=(["page"],))]
    >>> train(TaskData("two", trials)).recognize(Trial("new", columns=(["pen"],))).task
    'draw'
    """

    recognizer: Recognizer
    observer: Observer | None = None
    """None for a model of symbols."""
    by_visits: Recognizer | None = None
    """In a model of traces, a second recogniser for when only the areas visited are known."""
    format: str = "memory"
    """Of the training data."""
    columns: int = 1
    seen: frozenset[int] = frozenset()
    """A checksum of each training trial's symbols or visits."""

    @property
    def tasks(self) -> list[str]:
        """The tasks that it can recognise."""
        return self.recognizer.tasks

    @property
    def expected(self) -> Expected:
        """What the training data looked like, so that new data is read the same way."""
        return Expected(self.format, self.columns, self.tasks)

    def recognize(self, trial: Trial) -> Verdict:
        """The task of a whole trial."""
        recognizer, steps = self._recognizer_and_steps(trial)
        return verdicts_after(recognizer, steps, [len(steps)])[0]

    def tag(self, trial: Trial) -> list[str]:
        """A label for each step. Only the CRF's can differ from step to step."""
        recognizer, steps = self._recognizer_and_steps(trial)
        return recognizer.tag(steps) or [self.recognize(trial).task] * len(steps)

    def tracker(self) -> ActionTracker:
        """A tracker that recognises the task from actions, or visits to areas, as they happen."""
        self._check_columns(1)
        return ActionTracker(self._of_symbols)

    def cursor_tracker(self, slide: str = ANY_SLIDE) -> CursorTracker:
        """A tracker that recognises the task from the cursor as it moves."""
        return CursorTracker(self.recognizer, self._cursor_observer(), slide)

    def check_knows(self, data: TaskData | Log) -> None:
        """Raise InputError if the model was trained on none of the symbols in `data`."""
        if isinstance(data, Log):
            symbols = set(data.actions)
        else:
            symbols = set().union(*(trial.columns[0] for trial in data.trials if trial.columns))
        if symbols and self.columns == 1 and not any(map(self._of_symbols.knows, symbols)):
            raise InputError(
                f"The task model knows none of the actions in {data.name}. "
                "Train it on the same kind of log, read with the same --words."
            )

    def has_seen(self, actions: Sequence[str]) -> bool:
        """Whether it was trained on this exact sequence.

        Always False for a short sequence, which could match by chance.
        """
        return len(actions) >= _SHORTEST_SEEN and _checksum(actions) in self.seen

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, gzipped if the name ends in `.gz`."""
        document = {
            "format": _FORMAT,
            "version": VERSION,
            "recognizer": self.recognizer.name,
            "data": {"format": self.format, "columns": self.columns, "seen": sorted(self.seen)},
            "observer": self.observer and self.observer.to_json(),
            "trained": self.recognizer.to_json(),
            "by_visits": self.by_visits and self.by_visits.to_json(),
        }
        write_text(path, [json.dumps(document, allow_nan=False), "\n"])

    @property
    def _of_symbols(self) -> Recognizer:
        return self.by_visits or self.recognizer

    def _recognizer_and_steps(self, trial: Trial) -> tuple[Recognizer, Steps]:
        if trial.trace:
            return self.recognizer, trial.steps(self._cursor_observer())
        self._check_columns(len(trial.columns))
        return self._of_symbols, trial.steps(None)

    def _cursor_observer(self) -> Observer:
        if self.observer is None:
            raise InputError(
                "The model was trained on symbols, and has no areas to read a cursor by. "
                "Train one on cursor traces."
            )
        return self.observer

    def _check_columns(self, given: int) -> None:
        if given < self.columns:
            raise InputError(
                f"The model was trained on CRF++ data with {self.columns} columns before the "
                f"label, and this has {given}. Train one on data like this."
            )


def train(
    data: TaskData,
    spec: RecognizerSpec | str = DEFAULT,
    sampling: Sampling | None = None,
    progress: Progress = silent,
) -> TaskModel:
    """A model of all the labelled trials. `spec` is a name, or text such as "crf:c=10".

    >>> from spa_core import tasks
    >>> train(tasks.read_trials("grapher"), "markov:smoothing=2").tasks
    ['intersect', 'line', 'parabola']
    """
    spec, trials = as_spec(spec), data.labelled().trials
    compile_all(spec.kind.programs, progress)

    def fit(examples: Sequence[Example]) -> Recognizer:
        return spec.kind.fit(examples, spec.options, progress)

    observer = observer_for(trials, sampling)
    recognizer = fit([trial.example(observer) for trial in trials])
    by_visits = None
    if observer:
        trials = [trial.as_visits(observer) for trial in trials]
        by_visits = fit([trial.example(None) for trial in trials])
    seen = frozenset(_checksum(trial.columns[0]) for trial in trials)
    return TaskModel(recognizer, observer, by_visits, data.format, len(trials[0].columns), seen)


def load_model(path: str | Path) -> TaskModel:
    """Read what `TaskModel.save` wrote. Raises InputError if the file is anything else.

    >>> from spa_core import tasks
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     train(tasks.read_trials("grapher"), "markov").save(f"{folder}/model.json")
    ...     load_model(f"{folder}/model.json").tasks
    ['intersect', 'line', 'parabola']
    """
    not_a_model = InputError(
        f"{path} is not a task model, or is cut short. Make one with `spa-tui tasks train`."
    )
    with readable(str(path)), Path(path).open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP) else raw
        start = file.read(256)
        if _FORMAT.encode() not in start:
            raise not_a_model
        text = start + file.read()
    try:
        document = json.loads(text)
        version = document["version"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise not_a_model from None
    if version not in range(1, VERSION + 1):
        raise InputError(f"{path} is a model of version {version}. Upgrade spa-tui to read it.")
    try:
        return _restored(document)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
        raise InputError(f"{path} is damaged. Train the model again.") from None


def _checksum(actions: Sequence[str]) -> int:
    return text_id("\n".join(actions))


def _restored(document: dict[str, Any]) -> TaskModel:
    kind = RECOGNIZERS[document["recognizer"]]
    observer, by_visits, data = None, None, document["data"]
    if document["observer"] is not None:
        observer = Observer.from_json(document["observer"])
        by_visits = kind.from_json(document["by_visits"])
    trained_on = str(data["format"]), int(data["columns"]), frozenset(data["seen"])
    model = TaskModel(kind.from_json(document["trained"]), observer, by_visits, *trained_on)
    # Try one step, so that parts which do not fit together fail now rather than in use.
    with np.errstate(all="raise", under="ignore"):
        for recognizer in filter(None, [model.recognizer, model.by_visits]):
            verdict = verdicts_after(recognizer, Steps((["?"],) * model.columns), [1])[0]
            if not math.isfinite(verdict.confidence):
                raise ValueError("the model gives no probabilities")
    return model
