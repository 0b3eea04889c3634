"""The base class of recognisers, and what they share in training and loading."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from spa_core.compiler import Array, Program
from spa_core.predictors.parameters import Parameter, Value
from spa_core.progress import Progress
from spa_core.tasks.crf.templates import Templates
from spa_core.tasks.trials import Example, Steps
from spa_core.vocabulary import Vocabulary


class Verdict(NamedTuple):
    """The recognised task, and the probability of every task.

    >>> Verdict("read", {"draw": 0.25, "read": 0.75}).confidence
    0.75
    """

    task: str
    probabilities: dict[str, float]

    @property
    def confidence(self) -> float:
        """The probability of the recognised task."""
        return self.probabilities[self.task]

    @classmethod
    def from_scores(cls, tasks: Sequence[str], log_scores: Array) -> "Verdict":
        """The verdict for log probabilities that need not be normalised."""
        probabilities = softmax(log_scores).tolist()
        return cls(tasks[int(log_scores.argmax())], dict(zip(tasks, probabilities, strict=True)))


@dataclass(frozen=True)
class TrainingOptions:
    """A value for each of a recogniser's parameters, and the templates that `crf` uses."""

    params: Mapping[str, Value]
    templates: Templates


class TrialState(ABC):
    """What a recogniser keeps of one trial in progress. Its cost does not grow with the trial."""

    @abstractmethod
    def extend(self, steps: Steps) -> None:
        """Add the next steps. The verdict is the same however the trial is cut into pieces."""

    @abstractmethod
    def verdict(self, finished: bool) -> Verdict:
        """The task so far, after at least one step. `finished` says that no more will come."""


FitSubset: TypeAlias = Callable[[Array, Progress], "Recognizer"]


class Recognizer(ABC):
    """A trained recogniser."""

    name: ClassVar[str]
    summary: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    programs: ClassVar[tuple[Program, ...]] = ()
    tasks: list[str]

    @classmethod
    @abstractmethod
    def fit(cls, examples: Sequence[Example], options: TrainingOptions, progress: Progress) -> Self:
        """Train a recogniser on the examples."""

    @classmethod
    def subsets(cls, examples: Sequence[Example], options: TrainingOptions) -> FitSubset:
        """A function that trains on the examples at given indexes, with the result of `fit`.

        Override it where the folds of a cross-validation can share work.
        """
        return lambda chosen, progress: cls.fit([examples[i] for i in chosen], options, progress)

    @abstractmethod
    def start_trial(self) -> TrialState:
        """The state of a new trial, with no steps yet."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """What was learned, as values that JSON can hold."""

    @classmethod
    @abstractmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Restore what `to_json` gave. Raises if it is damaged."""

    @abstractmethod
    def knows(self, symbol: str) -> bool:
        """Whether the symbol was met in training."""

    def facts(self) -> dict[str, Any]:
        """What training found, for a report."""
        return {}

    def tag(self, steps: Steps) -> list[str] | None:
        """A label for each step, or None if this recogniser labels only whole trials."""
        return None


def verdicts_after(recognizer: Recognizer, steps: Steps, lengths: Sequence[int]) -> list[Verdict]:
    """The verdicts after the first `lengths` steps of a whole trial. The lengths must rise."""
    state, done = recognizer.start_trial(), 0
    verdicts = []
    for length in lengths:
        if length > done:
            state.extend(steps.part(done, length))
        verdicts.append(state.verdict(finished=length == len(steps)))
        done = length
    return verdicts


def softmax(scores: Array) -> Array:
    """Probabilities from log scores, along the last axis."""
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def numbered_tasks(examples: Sequence[Example]) -> tuple[list[str], Array]:
    """The tasks in alphabetical order, and the index of each example's task."""
    tasks = sorted({example.task for example in examples})
    return tasks, Vocabulary(tasks).look_up(example.task for example in examples)


def log_prior(task: Array) -> Array:
    """The log of each task's share, shrunk toward equal as far as chance explains the differences.

    Plain shares would always count against the task of a trial that was just left out.
    """
    counts = np.bincount(task)
    even = counts.mean()
    chi_squared = float(((counts - even) ** 2).sum() / even)
    trust = max(1 - (len(counts) - 1) / chi_squared, 0) if chi_squared else 0
    return np.asarray(np.log((trust * counts + (1 - trust) * even) / len(task)))


def folds_of_trials(task: Array, count: int) -> Array:
    """Each trial's fold, with each task spread evenly over `count` folds."""
    return np.asarray(np.argsort(np.argsort(task, kind="stable")) % count)


def checked_array(values: Any, *shape: int) -> Array:
    """Numbers from a saved model, as an array. Kernels check no bounds, so this must.

    Raises ValueError unless they are finite and fill `shape`.
    """
    numbers = np.array(values, float).reshape(shape)
    if not np.isfinite(numbers).all():
        raise ValueError("a number is not finite")
    return numbers


def checked_names(values: Any) -> list[str]:
    """Names from a saved model. Raises ValueError unless they are distinct strings."""
    if not all(isinstance(each, str) for each in values) or len(set(values)) != len(values):
        raise ValueError("names must be distinct strings")
    return list(values)
