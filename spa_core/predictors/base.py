"""The predictor that people ship: actions go in by name, and predictions come out by name."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from spa_core.compiler import Array, Program
from spa_core.errors import InputError
from spa_core.logs.log import text_id
from spa_core.predictors.compiled import Algorithm, CompiledModel
from spa_core.predictors.events import EVENT, NO_STATE, OwnNames, action_name, copy_names
from spa_core.predictors.explanation import Explanation, explain
from spa_core.predictors.journal import BLOCK, Journal
from spa_core.predictors.model import Model
from spa_core.predictors.parameters import Parameter, Value
from spa_core.predictors.structures.ballot import LISTED, NOTHING, OUTCOME, TIE


class Prediction(NamedTuple):
    action: str
    probability: float


class Predictor(ABC):
    """Learns a user's actions one at a time, and predicts the next.

    Its parameters are given by keyword. An instance is for one thread at a time.
    """

    name: ClassVar[str]
    """On the command line."""
    title: ClassVar[str]
    """On the screen."""
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    interpreting_cost: ClassVar[float] = 1.0
    """Its time per event before it is compiled, with FxL's as 1."""

    def __init__(self, **params: Value | str) -> None:
        declared = {parameter.name: parameter for parameter in self.parameters}
        for unknown in sorted(params.keys() - declared.keys()):
            offer = f"It has: {', '.join(declared)}." if declared else "It has none."
            raise InputError(f"{self.name} has no parameter {unknown!r}. {offer}")
        self.params: dict[str, Value] = {
            name: parameter.checked(params[name], self.name)
            if name in params
            else parameter.default
            for name, parameter in declared.items()
        }
        self.names = OwnNames()
        self.journal = Journal()
        self._learned = 0  # events wait in the journal, so that learn + predict is one kernel call
        self._opens = True
        self._outcome = np.zeros(1, OUTCOME)
        self._list = np.zeros((1, 0), LISTED)

    @classmethod
    def summary(cls) -> str:
        """The idea in a sentence: the first paragraph of its docstring."""
        return " ".join((cls.__doc__ or "").strip().split("\n\n")[0].split())

    @abstractmethod
    def new_model(self) -> Model:
        """A model with these parameters that has learned nothing."""

    @property
    def program(self) -> Program | None:
        """What has to be compiled for its models to run at full speed."""
        return None

    def compile(self) -> Self:
        """Wait until it runs at full speed. Otherwise it gets there in the background."""
        if self.program is not None:
            self.program.compile()
        return self

    def learn(
        self,
        action: str,
        *,
        state: str | None = None,
        time: float | datetime | None = None,
        text: str | None = None,
    ) -> None:
        """Take in what the user did, in which `state`, when, and its `text` before any cutting."""
        if not isinstance(action, str):
            raise TypeError(f"An action is a string, not {type(action).__name__}.")
        if time is None:
            time = math.nan
        elif isinstance(time, datetime):
            time = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        opaque = 0 if text is None or text == action else text_id(text)
        self.learn_opaque(action, state or NO_STATE, float(time), opaque)

    def learn_opaque(self, action: str, state: str, time: float, text: int) -> None:
        """`learn`, for an event as a log or a saved model holds it."""
        journal, names = self.journal, self.names
        event = names.actions.add(action), names.states.add(state), text, time, self._opens, False
        journal.latest[journal.size] = event
        journal.size += 1
        self._opens = False
        if journal.size == BLOCK:
            self._catch_up()
            journal.finish_block()
            self._learned = 0

    def start_session(self) -> None:
        """Forget the recent history, but nothing that was learned."""
        self._opens = True

    def predict(
        self,
        top_k: int = 3,
        threshold: float = 0.0,
        *,
        state: str | None = None,
        among: Iterable[str] | None = None,
    ) -> list[Prediction]:
        """The likeliest next actions, best first; none if the best is under `threshold`.

        With `among`, only those actions compete, and their probabilities are given that the next
        action is one of them.
        """
        if top_k < 1 or not 0 <= threshold <= 1:
            raise InputError("top_k must be at least 1, and threshold from 0 to 1.")
        best = self._best(top_k, state) if among is None else self._among(among, state)[:top_k]
        return best if best and best[0][1] >= threshold * (1 - TIE) else []

    def _best(self, top_k: int, state: str | None) -> list[Prediction]:
        journal, names = self.journal, self.names
        if self._list.shape[1] != top_k:
            self._list = np.zeros((1, min(top_k, len(names.actions.names) + 64)), LISTED)
        journal.latest[journal.size] = self._probe(NOTHING, state)
        waiting = journal.latest[self._learned : journal.size + 1]
        self._learned = journal.size
        self._model.run(waiting, names, self._outcome, self._list)
        return [
            Prediction(action_name(names, number), probability)
            for number, _, probability in self._list.tolist()[0]
            if number != NOTHING
        ]

    def _among(self, among: Iterable[str], state: str | None) -> list[Prediction]:
        if isinstance(among, str):
            raise TypeError("among is a collection of actions, not one string.")
        self._catch_up()
        numbers = self.names.actions.numbers
        offered = np.array(sorted({numbers[each] for each in among if each in numbers}), np.int32)
        probes = np.full(len(offered), np.array(self._probe(NOTHING, state), EVENT))
        probes["action"] = offered
        outcomes = np.zeros(len(offered), OUTCOME)
        self._model.run(probes, self.names, outcomes)
        total = outcomes["probability"].sum()
        order = np.lexsort((-self._model.last_seen(offered), outcomes["above"]))
        return [
            Prediction(self.names.actions.names[number], probability / float(total))
            for number, probability in zip(
                offered[order].tolist(), outcomes["probability"][order].tolist(), strict=True
            )
            if probability > 0
        ]

    def explain(self, action: str, *, state: str | None = None) -> Explanation:
        """The contexts, counts and weights behind the probability that `action` comes next."""
        self._catch_up()
        probe = np.array([self._probe(NOTHING, state)], EVENT)
        return explain(self._model, self.names, self.journal.recent(), probe, action)

    def _probe(self, action: int, state: str | None) -> tuple[int, int, int, float, bool, bool]:
        return action, self.names.states.peek(state or NO_STATE), 0, math.nan, self._opens, True

    def _catch_up(self) -> None:
        waiting: Array = self.journal.latest[self._learned : self.journal.size]
        self._learned = self.journal.size
        self._model.run(waiting, self.names)

    @cached_property
    def _model(self) -> Model:
        return self.new_model()

    def clone(self) -> Self:
        """An independent copy, with all that was learned."""
        twin = copy.copy(self)
        twin.names, twin.journal = copy_names(self.names), self.journal.copy()
        twin._model = self._model.clone()
        twin._outcome, twin._list = self._outcome.copy(), self._list.copy()
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.clone()

    def with_params(self, **changes: Value | str) -> Self:
        """A predictor of the same kind that has learned nothing, with some parameters changed."""
        return type(self)(**(self.params | changes))

    @property
    def changed_params(self) -> dict[str, Value]:
        """The parameters that are not at their defaults."""
        defaults = {parameter.name: parameter.default for parameter in self.parameters}
        return {name: value for name, value in self.params.items() if value != defaults[name]}

    @property
    def spec(self) -> str:
        """What `-p` takes for this predictor, such as "fxl:k=3"."""
        changes = ",".join(f"{name}={value}" for name, value in self.changed_params.items())
        return f"{self.name}:{changes}" if changes else self.name

    @property
    def label(self) -> str:
        """Such as "FxL k=3"."""
        changes = (f"{name}={value:g}" for name, value in self.changed_params.items())
        return " ".join([self.title, *changes])

    @property
    def import_line(self) -> str:
        """The Python after which its `repr` makes another."""
        return f"from spa_core import {type(self).__name__}"

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value}" for name, value in self.changed_params.items())
        return f"{type(self).__name__}({params})"


class CompiledPredictor(Predictor):
    """A predictor whose algorithm is written as kernels."""

    algorithm: ClassVar[Algorithm]
    tables: ClassVar[Callable[..., Any]]
    """Makes the algorithm's empty tables from the parameters."""

    def new_model(self) -> Model:
        return CompiledModel(self.algorithm, type(self).tables(**self.params))

    @property
    def program(self) -> Program:
        return self.algorithm.program
