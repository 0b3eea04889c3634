"""The frozen models of all folds, which a run plays as if they were one model."""

import copy
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import ASK, LEARN, OBSERVE, Names
from spa_core.predictors.model import Model
from spa_core.predictors.question import Question
from spa_core.predictors.structures.candidates import LISTED


class FoldModel(NamedTuple):
    """A trained model, with its numbers for the stream's actions and states."""

    model: Model
    names: Names
    actions: Array
    states: Array


class FrozenFolds:
    """Hands each session to its fold's model, which observes it and learns nothing.

    An event's slot is its session's index in `fold` and in `firsts`, the events that are given.
    """

    takes_sessions = has_pools = True

    def __init__(self, folds: dict[int, FoldModel], fold: Array, firsts: Array) -> None:
        self._folds, self._fold, self._firsts = folds, fold, firsts
        self._copies: dict[int, Model] = {}

    def play(self, question: Question, events: Array, outcomes: Array, lists: Array) -> None:
        """Move the sessions through these events, and score them if there are `outcomes`."""
        if not len(outcomes):  # earlier sessions leave no mark
            events = events[np.flatnonzero(events["opens"]).max(initial=0) :]
        fold = self._fold[events["session"]]
        for number in np.unique(fold).tolist():
            own = fold == number
            if len(outcomes):
                outcomes[own], lists[own] = self._scored(question, number, events[own], lists)
            else:
                self._observe(number, events[own])

    def model_for(self, coming: Array) -> tuple[Model, Array, Names]:
        """The model of a coming event's fold, with the event and the names as it has them."""
        number = int(self._fold[coming["session"][0]])
        played = self._observe(number, coming)  # which gives it the first action, if that is due
        return self._copies[number], played[-1:], self._folds[number].names

    def _observe(self, number: int, events: Array) -> Array:
        played = self._as_played(number, events)
        for model, part in self._sessions(number, played):
            model.run(played[part], self._folds[number].names)
        return played

    def _scored(
        self, question: Question, number: int, events: Array, like: Array
    ) -> tuple[Array, Array]:
        fold, played = self._folds[number], self._as_played(number, events)
        outcomes = np.zeros(len(played), question.outcome)
        lists = np.zeros((len(played), like.shape[1]), LISTED)
        for model, part in self._sessions(number, played):
            question.score(model, played[part], fold.names, outcomes[part], lists[part])
        _translate(lists["action"], np.argsort(fold.actions))
        return outcomes[~played["opens"]], lists[~played["opens"]]

    def _as_played(self, number: int, events: Array) -> Array:
        """The events in the fold's numbers, with each session's given first event put back."""
        fold, opens = self._folds[number], np.flatnonzero(events["opens"])
        played = np.insert(events, opens, self._firsts[events["session"][opens]])
        played["opens"], played["session"] = False, 0
        played["opens"][opens + np.arange(len(opens))] = True
        played["mode"][played["mode"] != ASK] = OBSERVE if fold.model.can_observe else LEARN
        _translate(played["action"], fold.actions)
        played["state"] = fold.states[played["state"]]
        return played

    def _sessions(self, number: int, played: Array) -> Iterator[tuple[Model, slice]]:
        """The fold's model for each part. A plug-in that cannot observe gets a copy per session."""
        trained = self._folds[number].model
        starts = [] if trained.can_observe else np.flatnonzero(played["opens"]).tolist()
        for start, stop in pairwise(sorted({0, *starts, len(played)})):
            if number not in self._copies or (starts and played["opens"][start]):
                self._copies[number] = trained.clone()
            yield self._copies[number], slice(start, stop)

    def clone(self) -> Self:
        """An independent copy."""
        twin = copy.copy(self)
        twin._copies = {number: model.clone() for number, model in self._copies.items()}
        return twin

    def restarted(self, origin: Self) -> Self:
        """Itself, since no user leaves a mark on it."""
        return self

    @property
    def nbytes(self) -> int:
        """The memory of the largest model."""
        return max(fold.model.nbytes for fold in self._folds.values())

    @property
    def reached_limit(self) -> bool:
        """Whether any model forgot something to stay within its memory limit."""
        return any(fold.model.reached_limit for fold in self._folds.values())


def _translate(actions: Array, numbers: Array) -> None:
    """Renumber in place, leaving NOTHING and novel actions as they are."""
    actions[actions >= 0] = numbers[actions[actions >= 0]]
