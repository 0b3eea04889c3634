"""How does the line that is being typed go on?"""

from collections.abc import Sequence
from functools import partial

from spa_core.compiler import Array, Program
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.composer.signs import is_command_line
from spa_core.predictors.event import Names
from spa_core.predictors.figures import Figure, Term
from spa_core.predictors.futures import Futures
from spa_core.predictors.keystrokes import Keystroke, way_through
from spa_core.predictors.model import Model
from spa_core.predictors.question import Question
from spa_core.predictors.structures.candidates import KEYS

_ACTIONS_SAMPLED = 1000
_MOST_KEYS = 300  # of one line; no screen shows more


class Typing(Question):
    """Each action is entered key by key, with a suggestion before every key.

    A model that only ranks actions suggests its best-ranked match.
    """

    name, summary, method = "typing", "typed key by key", "complete"
    moment = "late"
    columns = KEYS
    figures = (
        Figure(
            "keystrokes_saved",
            "keystrokes saved",
            "keystrokes saved per character",
            Term(lambda trace, top_k: trace.own["characters"] - trace.own["keys"]),
            Term(lambda trace, top_k: trace.own["characters"]),
            heading="keys saved",
            suffix=" saved",
        ),
        Figure(
            "suggestions_right",
            "suggestions right",
            "suggestions taken, of those shown",
            Term(lambda trace, top_k: trace.own["taken"]),
            Term(lambda trace, top_k: trace.own["shown"]),
            heading="right",
        ),
    )
    baselines = "recent", "after-last", "frecency"
    needs_whole_lines = True
    example, example_remark = ('"op"',), "what is typed, at each key"
    interpreting_cost = 3.0

    def answer(self, model: Model, coming: Array, names: Names, typed: str) -> str | None:
        """See `Predictor.complete`."""
        if not isinstance(typed, str):
            raise TypeError(f"Typed text is a string, not {typed!r:.80}.")
        return model.complete(coming, names, typed)

    def detail(self, model: Model, coming: Array, names: Names, action: str) -> list[Keystroke]:
        """The keys that enter the action, or the first ones of a very long line."""
        return way_through(action, partial(model.complete, coming, names), _MOST_KEYS)

    def suggested(self, detail: list[Keystroke]) -> dict[str, str]:
        taken, typed = dict[str, str](), ""
        for kind, text, shown in detail:
            if shown is not None and kind != "character":
                taken.setdefault(shown, typed)
            typed += text
        return taken

    def score(
        self, model: Model, events: Array, names: Names, outcomes: Array, lists: Array, _: Futures
    ) -> None:
        model.run_typed(events, names, outcomes, lists)

    def scoring_programs(self, algorithm: Algorithm, actions: Sequence[str]) -> list[Program]:
        return _composing(algorithm, actions) or [algorithm.typing.run]

    def answering_programs(self, algorithm: Algorithm, actions: Sequence[str]) -> list[Program]:
        return _composing(algorithm, actions) or [algorithm.program, algorithm.typing.complete]


def _composing(algorithm: Algorithm, actions: Sequence[str]) -> list[Program]:
    """Its programs if it will compose lines, going by some actions. A wrong guess costs time."""
    if algorithm.composer and any(map(is_command_line, actions[:_ACTIONS_SAMPLED])):
        return [algorithm.program, algorithm.composer]
    return []


TYPING = Typing()
