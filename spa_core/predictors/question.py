"""What a predictor can be asked. Each question is declared once, in a file of `questions`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from spa_core.compiler import Array, Program
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.event import Names, coming_for
from spa_core.predictors.figures import Figure
from spa_core.predictors.futures import Future, Futures, Sessions
from spa_core.predictors.model import Model
from spa_core.predictors.structures.candidates import OUTCOME

Moment: TypeAlias = Literal["early", "late"]
"""When a question is asked: right after its session's previous event, or just before its own."""


def run_with_stops(
    model: Model, events: Array, names: Names, outcomes: Array, lists: Array, stops: Iterable[int]
) -> Iterator[tuple[int, Array]]:
    """As `Model.run`, but stop before each of these events, so that the model can be asked.

    Each stop yields the event's index and what a model may know of it beforehand. The fields of
    OUTCOME in `outcomes` are filled in once the iterator is exhausted.
    """
    ranked, done = np.zeros(len(events), OUTCOME), 0
    for index in stops:
        model.run(events[done:index], names, ranked[done:index], lists[done:index])
        done = index
        yield index, coming_for(events[index])
    model.run(events[done:], names, ranked[done:], lists[done:])
    outcomes[list(OUTCOME.names or ())] = ranked


class Question(ABC):
    """Something that predictors are asked before each event, and how their answers are scored.

    Whatever is asked, a run also notes how the true action was ranked.
    """

    name: ClassVar[str]
    """What `--question` takes."""
    summary: ClassVar[str]
    """What is asked, in a few words."""
    method: ClassVar[str]
    """What the server calls it."""
    moment: ClassVar[Moment] = "early"
    """When it is asked, unless `--ask` says otherwise."""
    columns: ClassVar[np.dtype[Any]] = np.dtype([])
    """What `judge` notes of each event."""
    figures: ClassVar[tuple[Figure, ...]]
    """Made from those columns. The first is the headline figure, which ranks predictors."""
    baselines: ClassVar[tuple[str, ...]] = ()
    """The predictors that join the default line-up."""
    only_line_up: ClassVar[tuple[str, ...]] = ()
    """The whole default line-up, if only some predictors can be asked."""
    is_only_early: ClassVar[bool] = False
    """Whether asking late, or telling the coming event's state, would give the answer away."""
    has_detail: ClassVar[bool] = True
    """Whether its widget needs more of a scored event than the `columns`."""
    looks_ahead: ClassVar[bool] = False
    """Whether the screen shows its `detail` for the coming event too, before that is known."""
    has_threshold: ClassVar[bool] = False
    """Whether a confidence threshold changes its headline figure."""
    needs_whole_lines: ClassVar[bool] = False
    """Whether shell commands are read whole by default, and not only their first words."""
    example: ClassVar[tuple[str, ...]] = ()
    """Its arguments in printed Python. They may hold "{top_k}" and "{threshold}"."""
    example_remark: ClassVar[str] = ""
    """The comment after that call."""
    interpreting_cost: ClassVar[float] = 0.0
    """The time that it adds to an event before it is compiled, with FxL's time as 1."""
    reach: ClassVar[int] = 0
    """How many later events of its session an event is judged on, if sessions have no end."""
    can_sample: ClassVar[bool] = False
    """Whether a run may ask about only some events. Its figures must then count only those."""

    @abstractmethod
    def answer(self, model: Model, coming: Array, names: Names, *args: Any, **named: Any) -> Any:
        """A model's answer about a coming event. Further arguments are what the asker gives."""

    def why_not(self, events: Array) -> str:
        """Why it cannot be asked about these events; empty if it can."""
        return ""

    def refusal(self, predictor: Any) -> str:
        """Why this `Predictor` cannot be asked; empty if it can."""
        return ""

    def judge(self, model: Model, coming: Array, names: Names, action: str) -> tuple[float, ...]:
        """Ask the model, and return the `columns` for the action that really came."""
        return ()

    def judge_ahead(
        self, model: Model, coming: Array, names: Names, future: Future
    ) -> tuple[float, ...]:
        """`judge`, for a question whose answer is scored against the rest of the session."""
        return self.judge(model, coming, names, future.actions(1)[0])

    def detail(self, model: Model, coming: Array, names: Names, action: str) -> Any:
        """What its widget shows of one event, beside the `columns`: by default, the answer."""
        return self.answer(model, coming, names)

    def suggested(self, detail: Any) -> dict[str, str]:
        """The suggested lines in a `detail`, each with what had been typed before it."""
        return {}

    @property
    def needs_only_a_ranking(self) -> bool:
        """Whether a ranking of the actions is all that it takes to score an event."""
        return not self.columns.names

    @cached_property
    def outcome(self) -> np.dtype[Any]:
        """All that a run notes of each event: the fields of OUTCOME, and then the `columns`."""
        return np.dtype([*OUTCOME.descr, *self.columns.descr])

    def score(
        self,
        model: Model,
        events: Array,
        names: Names,
        outcomes: Array,
        lists: Array,
        futures: Futures,
        /,
    ) -> None:
        """As `Model.run`, but the events to ask about are judged before the model takes them."""
        noted = np.zeros(len(events), self.columns)
        for index, coming in run_with_stops(model, events, names, outcomes, lists, futures.asked()):
            noted[index] = self.judge_ahead(model, coming, names, futures.of(index))
        for name in noted.dtype.names or ():
            outcomes[name] = noted[name]

    def affordable_sample(self, predictors: Sequence[Any], sessions: Sessions, events: int) -> int:
        """If it `can_sample`: the n such that asking about one event in n is quick enough."""
        return 1

    def scoring_programs(self, algorithm: Algorithm, actions: Sequence[str]) -> list[Program]:
        """What must be compiled to `score` a log with these actions at full speed."""
        return [algorithm.program]

    def answering_programs(self, algorithm: Algorithm, actions: Sequence[str]) -> list[Program]:
        """Likewise, to `answer`."""
        return [algorithm.program]
