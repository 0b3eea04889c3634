"""Which of the offered actions comes next? This is the next action's question under `--offer`."""

import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from spa_core.compiler import Array, Program
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.event import NOTHING, Names
from spa_core.predictors.futures import Futures
from spa_core.predictors.model import Explanation, Model, Prediction
from spa_core.predictors.offer import Offer
from spa_core.predictors.questions.next_action import NextAction
from spa_core.predictors.trace import LEFT_OUT


class OfferedAction(NextAction):
    """Only the offered actions are ranked, and only their events are scored. All are learned."""

    example = *NextAction.example, "among=offer"

    def __init__(self, offer: Offer) -> None:
        self.offer = offer

    def answer(
        self,
        model: Model,
        coming: Array,
        names: Names,
        top_k: int = 3,
        threshold: float = 0.0,
        *,
        among: Iterable[str] | Offer | None = None,
        prefix: str = "",
    ) -> list[Prediction]:
        offered = self.offer if among is None else among
        return super().answer(model, coming, names, top_k, threshold, among=offered, prefix=prefix)

    def scores(self, action: str) -> bool:
        return action in self.offer

    def score(
        self,
        model: Model,
        events: Array,
        names: Names,
        outcomes: Array,
        lists: Array,
        _: Futures | None = None,
    ) -> None:
        model.run_offered(events, names, outcomes, lists, self.offer)
        numbers, which = np.unique(events["action"], return_inverse=True)
        is_left_out = [n != NOTHING and not self.scores(names.action_name(n)) for n in numbers]
        outcomes["probability"][np.array(is_left_out, bool)[which]] = LEFT_OUT

    def explain(self, model: Model, coming: Array, names: Names, action: str) -> Explanation:
        """The usual terms, scaled to add up to the action's probability among the offered ones."""
        chances = dict(self.answer(model, coming, names, sys.maxsize))
        if action not in chances:
            return Explanation(action, 0.0, [])
        usual = model.explain(coming, names, action)
        scale = chances[action] / usual.probability
        terms = [term._replace(share=term.share * scale) for term in usual.evidence]
        return Explanation(action, chances[action], terms)

    def scoring_programs(self, algorithm: Algorithm, actions: Sequence[str]) -> list[Program]:
        return [algorithm.offering]


@lru_cache(16)  # so that equal scorings ask the very same question
def offering(patterns: tuple[str, ...]) -> OfferedAction:
    """The question for these patterns of `--offer`."""
    return OfferedAction(Offer(*patterns))
