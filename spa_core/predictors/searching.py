"""What the algorithms that search a `History` have in common."""

from typing import Any

from spa_core.compiler import Array, kernel
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.compiled import CompiledModel
from spa_core.predictors.event import Names
from spa_core.predictors.inside import NamedNumber
from spa_core.predictors.parameters import Parameter
from spa_core.predictors.predictor import CompiledPredictor
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import Candidates
from spa_core.predictors.structures.history import (
    HISTORY_FIELDS,
    History,
    advance_history,
    history_has_room,
    load_history,
    save_history,
    store,
)
from spa_core.predictors.structures.pool import Record
from spa_core.predictors.structures.session import session_layout
from spa_core.progress import Progress, silent

MEMORY = Parameter(
    "memory",
    256,
    1,
    4096,
    1,
    "The most megabytes it keeps of events and actions. The oldest events go first.",
    searched=False,
)


class SearchingModel(CompiledModel):
    """The model of an algorithm whose structure begins with a `history`."""

    def store_all(self, events: Array, names: Names, progress: Progress = silent) -> None:
        """Learn many events without predicting them, which takes a fraction of the time."""
        status = self.memory.model.history.status
        status["only_stores"] = True
        try:
            super().learn_all(events, names, progress)
        finally:
            status["only_stores"] = False


class StoringModel(SearchingModel):
    """One whose learning is only storing events, so that it need never predict them first."""

    learn_all = SearchingModel.store_all


class SearchingPredictor(CompiledPredictor):
    """A predictor that searches its history for each prediction."""

    def suffix_seconds(self, length: float, has_ends: bool) -> float:
        return 3e-3 * length  # each drawn action takes a search


def events_stored(history: History) -> NamedNumber:
    """The size of a history, for a model's inside."""
    return NamedNumber("events stored", int(history.events.fill["used"]) - 1)


def has_dropped_events(model: Any) -> bool:
    """Whether its history has been full, for `Algorithm.reached_limit`."""
    return bool(model.history.status["dropped"])


@kernel
def _has_room(model: Any, actions: int) -> bool:
    return history_has_room(model.history, actions)


@kernel
def _learn(model: Any, session: Record, candidates: Candidates, event: Record) -> None:
    store(model.history, session, candidates, event["action"])


@kernel
def _advance(model: Any, session: Record, event: Record, context: Array) -> None:
    advance_history(model.history, session)


def _load(empty: Any, sessions: Array, saved: Saved) -> Any:
    return empty._replace(history=load_history(empty.history, sessions, saved))


def searching_algorithm(**own: Any) -> Algorithm:
    """An algorithm that only stores what it learns. `own` holds its other fields."""
    usual: dict[str, Any] = {
        "session": session_layout(*HISTORY_FIELDS),
        "has_room": _has_room,
        "learn": _learn,
        "advance": _advance,
        "save": lambda model, sessions: save_history(model.history, sessions),
        "load": _load,
        "reached_limit": has_dropped_events,
    }
    return Algorithm(**(usual | own))
