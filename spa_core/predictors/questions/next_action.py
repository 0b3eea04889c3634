"""Which action comes next?"""

from collections.abc import Iterable
from typing import ClassVar

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.predictors.event import Names
from spa_core.predictors.figures import ANSWERS, HITS, PROBABILITY, Figure, Term
from spa_core.predictors.futures import Futures
from spa_core.predictors.model import Explanation, Model, Prediction
from spa_core.predictors.narrowing import Narrowing
from spa_core.predictors.offer import Offer
from spa_core.predictors.question import Question
from spa_core.predictors.structures.candidates import TIE

HIT_RATE = Figure("hit_rate", "hit rate", "right per event", HITS, plural_key="hit_rates")
ACCURACY = Figure("accuracy", "accuracy", "right per answer", HITS, ANSWERS, drop_order=5)
APPLICABILITY = Figure(
    "applicability",
    "events answered",
    "share of events answered",
    ANSWERS,
    heading="answers",
    suffix=" answered",
    drop_order=2,
    plural_key="applicabilities",
)
TOP_K_HIT_RATE = Figure(
    "top_k_hit_rate",
    "top-k hit rate",
    "among the first {k}",
    Term(lambda trace, top_k: trace.credit(top_k), needs_answer=True),
    heading="top-{k}",
    plural_key="top_k_hit_rates",
)
MRR_AT_K = Figure(
    "mrr_at_k",
    "MRR at k",
    "mean reciprocal rank among the first {k}",
    Term(lambda trace, top_k: trace.reciprocal_rank(top_k), needs_answer=True),
    heading="MRR@{k}",
    form="fraction",
    is_shown=False,
)
NDCG_AT_K = Figure(
    "ndcg_at_k",
    "NDCG at k",
    "discounted gain among the first {k}",
    Term(lambda trace, top_k: trace.discounted_gain(top_k), needs_answer=True),
    heading="NDCG@{k}",
    drop_order=2,
    form="fraction",
    is_shown=False,
)


class NextAction(Question):
    """The answer is a ranking of actions, which `propose` gives."""

    name, summary, method = "next", "the next action", "predict"
    has_threshold = True
    example: ClassVar[tuple[str, ...]] = "top_k={top_k}", "threshold={threshold}"
    figures = (
        HIT_RATE,
        TOP_K_HIT_RATE,
        ACCURACY,
        APPLICABILITY,
        Figure(
            "probability",
            "probability",
            "mean probability of the true action",
            PROBABILITY,
            ANSWERS,
            heading="prob",
            drop_order=8,
        ),
        Figure(
            "mrr",
            "MRR",
            "mean reciprocal rank",
            Term(lambda trace, top_k: trace.reciprocal_rank(), needs_answer=True),
            drop_order=6,
            form="fraction",
        ),
        MRR_AT_K,
        NDCG_AT_K,
    )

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
        """See `Predictor.predict`."""
        if top_k < 1 or not 0 <= threshold <= 1:
            raise InputError("top_k must be at least 1, and threshold from 0 to 1.")
        if isinstance(among, str):
            raise TypeError("among is a collection of actions, not one string.")
        if not isinstance(prefix, str):
            raise TypeError(f"A prefix is a string, not {prefix!r:.80}.")
        if among is not None and not isinstance(among, Offer):
            among = {each for each in among if each[: len(prefix)] == prefix}
        if among is None and not prefix:
            best = model.best(coming.item(), names, top_k)
        else:
            best = model.among(coming, names, Narrowing(among, prefix), top_k)
        return best if best and best[0][1] >= threshold * (1 - TIE) else []

    def score(
        self,
        model: Model,
        events: Array,
        names: Names,
        outcomes: Array,
        lists: Array,
        _: Futures | None = None,
    ) -> None:
        model.run(events, names, outcomes, lists)

    def scores(self, action: str) -> bool:
        """Whether an event with this action is scored."""
        return True

    def explain(self, model: Model, coming: Array, names: Names, action: str) -> Explanation:
        """The terms behind the probability that its answer gives to `action`."""
        return model.explain(coming, names, action)


NEXT_ACTION = NextAction()


def ranking_of(question: Question) -> NextAction:
    """The question whose ranking a run notes while it asks this one."""
    return question if isinstance(question, NextAction) else NEXT_ACTION
