"""Cross-validation of recognisers, and the report of its results.

Δt, areas, features and calibration are all learned inside each fold.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from spa_core.clock import work_time
from spa_core.compiler import Array, compile_all
from spa_core.cursor.areas import OUTSIDE
from spa_core.cursor.sampling import Observer, Sampling
from spa_core.errors import InputError
from spa_core.progress import Progress, labelled, share_of, silent
from spa_core.tasks.recognizers import RECOGNIZERS, RecognizerSpec, as_spec
from spa_core.tasks.recognizers.base import (
    FitSubset,
    Recognizer,
    Verdict,
    folds_of_trials,
    verdicts_after,
)
from spa_core.tasks.trials import Example, TaskData, observer_for
from spa_core.text import counted
from spa_core.vocabulary import Vocabulary

SHARES = (0.25, 0.5, 1.0)
"""How much of a trial has been seen at each verdict."""
_LEAVE_ONE_OUT_UP_TO = 200
_USUAL_FOLDS = 10


class Folds:
    """Labelled trials, split into folds with each task spread evenly over them.

    Without a `count`, each trial is a fold of its own, or there are ten past 200 trials. With
    `by_user`, the same goes for users, and all of a user's trials are in one fold.
    """

    def __init__(
        self,
        data: TaskData,
        sampling: Sampling | None = None,
        count: int | None = None,
        by_user: bool = False,
    ) -> None:
        self.data = data.labelled()
        self.sampling = sampling or Sampling()
        self.by_user = by_user
        trials = self.data.trials
        users: Vocabulary[str] = Vocabulary()
        user = users.encode(trial.user for trial in trials)
        self.users = len(users)
        group = user if by_user else np.arange(len(trials))
        groups, noun = int(group.max()) + 1, "user" if by_user else "trial"
        if groups < 2:
            way_out = "Add a user column, or leave out --by-user" if by_user else "Add more"
            raise InputError(f"{data.name} has one {noun}, so none can be left out. {way_out}.")
        if count is not None and not 2 <= count <= groups:
            raise InputError(
                f"--folds takes a number from 2 to {groups:,}: "
                f"{data.name} has {counted(groups, noun)}."
            )
        self.count = count or (groups if groups <= _LEAVE_ONE_OUT_UP_TO else _USUAL_FOLDS)
        self.fold: Array = group
        self.method = "leave-one-user-out" if by_user else "leave-one-out"
        if self.count < groups:
            self.method = f"{self.count} folds by user" if by_user else f"{self.count} folds"
            task = Vocabulary[str]().encode(trial.task for trial in trials)
            if by_user:
                self.fold = _folds_of_users(task, user, self.count)
            else:
                self.fold = folds_of_trials(task, self.count)
        self._subsets: WeakKeyDictionary[RecognizerSpec, FitSubset] = WeakKeyDictionary()

    @cached_property
    def of_users(self) -> "Folds | None":
        """Folds that leave out whole users: `self` if it already does, and None with one user.

        There are at most `count` of them, so they at most double the work.
        """
        if self.users < 2:
            return None
        if self.by_user or self.users == len(self.data.trials):
            return self
        return Folds(self.data, self.sampling, min(self.count, self.users), by_user=True)

    @cached_property
    def observer(self) -> Observer | None:
        """The Δt and areas learned from all the trials.

        They are used to describe the data. A fold uses them only if it learns the same ones.
        """
        return observer_for(self.data.trials, self.sampling)

    @cached_property
    def examples(self) -> list[Example]:
        """Every trial as symbols, by `observer`."""
        return [trial.example(self.observer) for trial in self.data.trials]

    def held_out(self, fold: int) -> list[int]:
        """The indexes of the trials in a fold."""
        return list(map(int, np.flatnonzero(self.fold == fold)))

    def without(self, fold: int) -> "Fold":
        """The round of cross-validation that leaves out this fold."""
        training = np.flatnonzero(self.fold != fold)
        observer = observer_for([self.data.trials[i] for i in training.tolist()], self.sampling)
        if observer == self.observer:
            examples = self.examples
        else:
            examples = [trial.example(observer) for trial in self.data.trials]
        return Fold(self, fold, training, observer, examples)

    def subsets(self, spec: RecognizerSpec) -> FitSubset:
        """A function that trains `spec` on some of `examples`, sharing work between folds."""
        if spec not in self._subsets:
            self._subsets[spec] = spec.kind.subsets(self.examples, spec.options)
        return self._subsets[spec]


def _folds_of_users(task: Array, user: Array, count: int) -> Array:
    """Each trial's fold, with all of a user's trials in one. Users are numbered from 0.

    Users with the most trials go first, each to the fold that has least of their tasks so far.
    """
    done: list[Counter[int]] = [Counter() for _ in range(int(user.max()) + 1)]
    for who, what in zip(user.tolist(), task.tolist(), strict=True):
        done[who][what] += 1
    totals = np.bincount(task)
    held, sizes = np.zeros((count, len(totals))), np.zeros(count)
    fold = np.zeros(len(done), np.int64)
    for who in sorted(range(len(done)), key=lambda who: -done[who].total()):
        tasks = list(done[who])
        shares = np.array(list(done[who].values())) / totals[tasks]
        fold[who] = best = np.lexsort((sizes, held[:, tasks] @ shares))[0]
        held[best, tasks] += shares
        sizes[best] += done[who].total()
    return np.asarray(fold[user])


@dataclass(frozen=True)
class Fold:
    """One round of cross-validation.

    `examples` holds every trial, as symbols by the Δt and areas learned from the `training` ones.
    """

    folds: Folds
    number: int
    training: Array
    observer: Observer | None
    examples: list[Example]

    def train(self, spec: RecognizerSpec, progress: Progress = silent) -> Recognizer:
        """A recogniser trained on the training trials alone."""
        if self.examples is self.folds.examples:
            return self.folds.subsets(spec)(self.training, progress)
        examples = [self.examples[trial] for trial in self.training]
        return spec.kind.fit(examples, spec.options, progress)


@dataclass(eq=False)
class Outcome:
    """One recogniser's verdict on each trial, from the fold that left the trial out."""

    spec: RecognizerSpec
    folds: Folds
    verdicts: dict[int, list[Verdict]] = field(default_factory=dict)
    """By trial, after each of `SHARES`."""
    finished_folds: set[int] = field(default_factory=set)
    steps_right: int = 0
    """Counted only where labels change along the way."""
    steps: int = 0
    seconds: float = 0.0
    """CPU time of training and recognising."""
    error: str = ""
    """Why it could not be trained, in a cross-validation that goes on without it."""

    def add(self, fold: Fold, progress: Progress) -> Recognizer:
        """Train a recogniser without the fold's trials, and note its verdicts on them."""
        recognizer = fold.train(self.spec, progress)
        for trial in self.folds.held_out(fold.number):
            steps = fold.examples[trial].steps
            lengths = [math.ceil(share * len(steps)) for share in SHARES]
            self.verdicts[trial] = verdicts_after(recognizer, steps, lengths)
        self.finished_folds.add(fold.number)
        return recognizer

    def misjudged(self, stage: int = -1) -> list[int]:
        """The trials that it has got wrong so far, after `SHARES[stage]` of each."""
        trials, judged = self.folds.data.trials, self.verdicts.copy().items()
        return sorted(at for at, each in judged if each[stage].task != trials[at].task)

    def accuracy(self, stage: int = -1) -> float | None:
        """The share of trials recognised. None until every trial has been judged."""
        trials = len(self.folds.data.trials)
        if len(self.verdicts) < trials:
            return None
        return (trials - len(self.misjudged(stage))) / trials


def cross_validate(
    folds: Folds,
    specs: Sequence[RecognizerSpec | str],
    progress: Progress = silent,
    *,
    keep_going: bool = False,
) -> list[Outcome]:
    """Train and test each recogniser on every fold.

    With `keep_going`, one that cannot be trained gets `Outcome.error` instead of raising.
    """
    progress_of_all = labelled(progress, f"Cross-validating{' by user' if folds.by_user else ''}")
    outcomes = [Outcome(as_spec(spec), folds) for spec in specs]
    compile_all((each for outcome in outcomes for each in outcome.spec.kind.programs), progress)
    changing = any(trial.labels for trial in folds.data.trials)
    for number in range(folds.count):
        report = share_of(progress_of_all, number, 0, folds.count)
        report("", None)
        fold = folds.without(number)
        for outcome in (each for each in outcomes if not each.error):
            began = work_time()
            try:
                recognizer = outcome.add(fold, report)
            except InputError as error:
                if not keep_going:
                    raise
                outcome.error = str(error)
                continue
            if changing:
                _score_steps(recognizer, fold, outcome)
            outcome.seconds += work_time() - began
    return outcomes


def _score_steps(recognizer: Recognizer, fold: Fold, outcome: Outcome) -> None:
    for trial in fold.folds.held_out(fold.number):
        example, task = fold.examples[trial], outcome.verdicts[trial][-1].task
        tags = recognizer.tag(example.steps) or [task] * len(example.steps)
        outcome.steps_right += sum(map(str.__eq__, tags, example.labels))
        outcome.steps += len(tags)


class Departure(NamedTuple):
    """The share of time in one area: a trial's, its task's usual one, and another task's."""

    area: str
    share: float
    usual: float
    usual_for_recognized: float | None


class Profiles:
    """The mean share of a trial's steps in each area, for each task."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._examples = examples
        self._trials = Counter(example.task for example in examples)
        symbols = set().union(*(each.steps.symbols for each in examples))
        self.areas = sorted(symbols, key=lambda area: (area == OUTSIDE, area))
        self._sums = {task: np.zeros(len(symbols)) for task in sorted(self._trials)}
        self._columns = Vocabulary(self.areas)
        for example in examples:
            self._sums[example.task] += self._shares(example)

    def as_dict(self) -> dict[str, dict[str, float]]:
        """The shares by task, then by area."""
        return {
            task: dict(zip(self.areas, (sums / self._trials[task]).tolist(), strict=True))
            for task, sums in self._sums.items()
        }

    def departures(self, trial: int, recognized: str, most: int = 3) -> list[Departure]:
        """Where a trial differs most from the other trials of its task."""
        example = self._examples[trial]
        if not (others := self._trials[example.task] - 1):
            return []
        own = self._shares(example)
        usual = ((self._sums[example.task] - own) / others).clip(min=0)
        rival = self._sums.get(recognized)
        return [
            Departure(
                self.areas[area],
                float(own[area]),
                float(usual[area]),
                None if rival is None else float(rival[area] / self._trials[recognized]),
            )
            for area in np.argsort(-abs(own - usual), kind="stable")[:most]
        ]

    def _shares(self, example: Example) -> Array:
        shares = np.zeros(len(self.areas))
        for area, count in Counter(example.steps.symbols).items():
            shares[self._columns.get(area)] = count / len(example.steps)
        return shares


@dataclass(frozen=True)
class TaskReport:
    """How well each recogniser did on trials, and on users, that it had not seen.

    >>> from spa_core import tasks
    >>> report = evaluate(tasks.read_trials("grapher"), ["markov"], folds=3)
    >>> [result["label"] for result in report.as_dict()["results"]]
    ['markov']
    """

    folds: Folds
    outcomes: Sequence[Outcome]
    unseen_users: "TaskReport | None" = None
    """The same recognisers with whole users left out, where there are several."""

    @cached_property
    def profiles(self) -> Profiles:
        """Where each task spends its time, over all the trials."""
        return Profiles(self.folds.examples)

    def as_dict(self) -> dict[str, Any]:
        """Every figure, as `tasks evaluate --json` prints it."""
        data, observer = self.folds.data, self.folds.observer
        tasks = Counter(trial.task for trial in data.trials)
        return {
            "trials": len(data.trials),
            "tasks": data.tasks,
            "users": self.folds.users,
            "method": self.folds.method,
            "folds": self.folds.count,
            "unseen_users": self.unseen_users and self.unseen_users._user_split(),
            "dt_ms": observer and observer.dt_ms,
            "majority": max(tasks.values()) / len(data.trials),
            "results": list(map(self._result, self.outcomes)),
            "profiles": self.profiles.as_dict(),
        }

    def _user_split(self) -> dict[str, Any]:
        pairs = {(trial.task, trial.user) for trial in self.folds.data.trials}
        users = Counter(task for task, _ in pairs)
        return {
            "method": self.folds.method,
            "folds": self.folds.count,
            "tasks_of_one_user": sorted(task for task in users if users[task] == 1),
            "errors": {each.spec.label: each.error for each in self.outcomes if each.error},
        }

    def _result(self, outcome: Outcome) -> dict[str, Any]:
        trials = self.folds.data.trials
        final = [outcome.verdicts[index][-1] for index in range(len(trials))]
        named = sorted({*self.folds.data.tasks, *(verdict.task for verdict in final)})
        confusion = {task: dict.fromkeys(named, 0) for task in self.folds.data.tasks}
        for trial, verdict in zip(trials, final, strict=True):
            confusion[trial.task][verdict.task] += 1
        right = {task: row[task] for task, row in confusion.items()}
        return {
            "recognizer": outcome.spec.kind.name,
            "label": outcome.spec.label,
            "params": dict(outcome.spec.options.params),
            "accuracy": self.accuracy(outcome),
            "accuracy_on_unseen_users": self.accuracy_on_unseen_users(outcome),
            "confidence": self.confidence(outcome),
            "seconds": outcome.seconds,
            "accuracy_after": {
                f"{share:.0%}": self.accuracy(outcome, stage) for stage, share in enumerate(SHARES)
            },
            "step_accuracy": outcome.steps_right / outcome.steps if outcome.steps else None,
            "per_task": [
                {"task": task, "samples": n, "errors": n - right[task], "rate": right[task] / n}
                for task, n in sorted(Counter(trial.task for trial in trials).items())
            ],
            "confusion": confusion,
            "misjudged": [self._mistake(index, final[index]) for index in outcome.misjudged()],
        }

    def _mistake(self, index: int, verdict: Verdict) -> dict[str, Any]:
        trial, departures = self.folds.data.trials[index], self.profiles.departures
        return {
            "trial": trial.name,
            "user": trial.user,
            "task": trial.task,
            "recognized": verdict.task,
            "confidence": verdict.confidence,
            "departures": [each._asdict() for each in departures(index, verdict.task)],
        }

    def accuracy(self, outcome: Outcome, stage: int = -1) -> float:
        """The share of trials recognised, after `SHARES[stage]` of each: by default, all of it."""
        return outcome.accuracy(stage) or 0.0

    def accuracy_on_unseen_users(self, outcome: Outcome) -> float | None:
        """The share of trials recognised by a model that has seen none of their user's.

        None with one user, or where the recogniser cannot be trained without some user.
        """
        if self.unseen_users is None:
            return None
        return self.unseen_users.outcomes[self.outcomes.index(outcome)].accuracy()

    def confidence(self, outcome: Outcome) -> float:
        """The mean probability given to the recognised task, over whole trials."""
        return float(np.mean([each[-1].confidence for each in outcome.verdicts.values()]))


def evaluate(
    data: TaskData,
    specs: Sequence[RecognizerSpec | str] = tuple(RECOGNIZERS),
    sampling: Sampling | None = None,
    *,
    folds: int | None = None,
    by_user: bool = False,
    unseen_users: bool = True,
    progress: Progress = silent,
) -> TaskReport:
    """Cross-validate recognisers: leave-one-out, or ten folds past 200 trials or users.

    With several users it then leaves out whole users too, unless `unseen_users` is False.

    >>> from spa_core import tasks
    >>> trials = [tasks.Trial("", task, columns=([task],)) for task in ["draw", "read"] * 2]
    >>> evaluate(TaskData("four", trials), ["markov"]).outcomes[0].accuracy()
    1.0
    """
    split = Folds(data, sampling, folds, by_user)
    outcomes = cross_validate(split, specs, progress)
    if not unseen_users or (users := split.of_users) is None:
        return TaskReport(split, outcomes)
    if users is split:
        return TaskReport(split, outcomes, TaskReport(split, outcomes))
    without_users = cross_validate(users, specs, progress, keep_going=True)
    return TaskReport(split, outcomes, TaskReport(users, without_users))
