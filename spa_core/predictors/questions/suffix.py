"""Which actions remain of the session?"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from spa_core.compiler import Array, Program
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.event import END, Names
from spa_core.predictors.figures import Figure, Term
from spa_core.predictors.futures import Future, Sessions
from spa_core.predictors.model import Model
from spa_core.predictors.question import Question
from spa_core.predictors.suffixes.central import CENTRAL
from spa_core.predictors.suffixes.sampling import LONGEST, WITHOUT_END
from spa_core.predictors.suffixes.similarity import similarity

_MOST_SECONDS = 100  # of CPU time for a whole line-up, beyond which a run is sampled
_FEWEST_ASKED = 200
_ASKED = Term(lambda trace, top_k: trace.own["asked"])
SIMILARITY = Figure(
    "suffix_similarity",
    "suffix similarity",
    "1 − edits / the longer length, for the actions that remain",
    Term(lambda trace, top_k: trace.own["similarity"]),
    _ASKED,
    heading="similarity",
    suffix=" similar",
    form="fraction",
)


def true_suffix(future: Future, has_ends: bool) -> tuple[list[str], bool]:
    """The actions that a suffix is scored against, and whether the session's end follows them."""
    actions = future.actions(None if has_ends else WITHOUT_END)
    if has_ends and END in actions:
        return actions[: actions.index(END)], True
    return actions, False


def scored_part(guess: Sequence[str], truth: Sequence[str], has_ended: bool) -> Sequence[str]:
    """The part of a guess that is scored. Unless the session has ended, the rest is unknown."""
    return guess if has_ended else guess[: len(truth)]


class Suffix(Question):
    """The answer is a list of actions: up to the session's end, or the next five if it has none."""

    name, summary, method = "suffix", "the actions that remain", "predict_suffix"
    columns = np.dtype([("asked", "i1"), ("similarity", "f8"), ("with_swaps", "f8")])
    figures = (
        SIMILARITY,
        Figure(
            "suffix_similarity_with_swaps",
            "similarity with swaps",
            "the same, if exchanging two neighbours is one edit",
            Term(lambda trace, top_k: trace.own["with_swaps"]),
            _ASKED,
            heading="swaps",
            drop_order=2,
            form="fraction",
        ),
    )
    looks_ahead = True
    interpreting_cost = 500.0
    reach, can_sample = WITHOUT_END - 1, True

    def answer(self, model: Model, coming: Array, names: Names) -> list[str]:
        """See `Predictor.predict_suffix`."""
        return model.suffix(coming, names)

    def judge_ahead(
        self, model: Model, coming: Array, names: Names, future: Future
    ) -> tuple[float, ...]:
        truth, has_ended = true_suffix(future, END in future.names.actions)
        guess = scored_part(model.suffix(coming, names), truth, has_ended)
        return 1, similarity(guess, truth), similarity(guess, truth, swaps=True)

    def affordable_sample(self, predictors: Sequence[Any], sessions: Sessions, events: int) -> int:
        # The time is estimated and not measured, so that every run takes the same sample.
        has_ends = END in sessions.names(0).actions
        length = np.minimum(sessions.lengths, LONGEST).mean() if has_ends else WITHOUT_END
        seconds = events * sum(each.suffix_seconds(length, has_ends) for each in predictors)
        return max(min(math.ceil(seconds / _MOST_SECONDS), events // _FEWEST_ASKED), 1)

    def scoring_programs(self, algorithm: Algorithm, actions: Sequence[str]) -> list[Program]:
        return [algorithm.program, algorithm.imagining, CENTRAL]

    answering_programs = scoring_programs


SUFFIX = Suffix()
