"""The next action as a classification: F1, Matthews' correlation and the Brier score.

They are defined as in scikit-learn. The answer is the action that is listed first, an abstention is
a wrong answer that names no action, and all users' scored events weigh equally.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.analysis.breakdown import named_answers
from spa_core.compiler import Array
from spa_core.evaluation.evaluate import Result
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Origin, Stream
from spa_core.predictors.event import NOTHING
from spa_core.predictors.model import RANKED

_LISTED_AT_ONCE = 1 << 20


class Measure(NamedTuple):
    """A figure that is no sum over events, and so has no interval."""

    key: str
    heading: str
    is_higher_better: bool = True

    def text(self, value: float | None) -> str:
        """A value as people read it."""
        return "–" if value is None else f"{value:.3f}"

    def merit(self, value: float | None) -> float:
        """A number that is higher for a better value. It is lowest for None."""
        if value is None:
            return -math.inf
        return value if self.is_higher_better else -value


MEASURES = (
    Measure("macro_f1", "macro F1"),
    Measure("weighted_f1", "weighted F1"),
    Measure("mcc", "MCC"),
    Measure("brier", "Brier", is_higher_better=False),
)


class Classified(NamedTuple):
    """For each event of a stream: what came, what was answered, and the Brier score."""

    actual: Array
    answer: Array
    """Numbered like `actual`, or NOTHING for an abstention."""
    brier: Array

    @classmethod
    def of(cls, result: Result, stream: Stream, origin: Origin) -> "Classified":
        """For a result that has its trace. Its models play the stream a second time."""
        _, actual, answer = named_answers(result, stream)
        answer = np.where(result.traced.answered(result.scoring.threshold), answer, NOTHING)
        return cls(actual, answer, _brier_scores(stream, origin))

    def measures(self, chosen: Array) -> dict[str, float | None]:
        """The `MEASURES` over the events that are `chosen`, by key."""
        actual, answer, keys = self.actual[chosen], self.answer[chosen], (m.key for m in MEASURES)
        if not len(actual):
            return dict.fromkeys(keys)
        size = int(max(actual.max(), answer.max())) + 1
        came, said, right = (
            np.bincount(each, minlength=size).astype(float)
            for each in (actual, answer[answer != NOTHING], actual[actual == answer])
        )
        occurs = came + said > 0
        f1 = 2 * right[occurs] / (came + said)[occurs]
        values = f1.mean(), f1 @ came[occurs] / len(actual), _matthews(came, said, right)
        return dict(zip(keys, map(float, [*values, self.brier[chosen].mean()]), strict=True))


def _matthews(came: Array, said: Array, right: Array) -> float:
    """From how often each action came, was the answer, and both. It is 0 if either never varies."""
    events = came.sum()
    abstentions = events - said.sum()
    spread = (events**2 - came @ came) * (events**2 - said @ said - abstentions**2)
    return float((right.sum() * events - came @ said) / math.sqrt(spread)) if spread else 0.0


def _brier_scores(stream: Stream, origin: Origin) -> Array:
    """Each event's sum of squared errors over all actions, which takes whole rankings."""
    if stream.shares_one_model or stream.gives_whole_sessions(origin):
        # In a model's own order no ranking waits for its turn, which would take much memory.
        models = 1 if stream.shares_one_model else len(stream.user_bounds) - 1
        parts = []
        for user in range(models):
            played, turn, _ = stream.reordering(user)
            parts.append(_brier_scores(played, Origin([origin.for_user(user)]))[turn])
        return np.concatenate(parts)
    runner, scores, step = (
        Runner(stream, origin, 0),
        np.zeros(len(stream)),
        _LISTED_AT_ONCE // RANKED,
    )
    for start in range(0, len(stream), step):
        outcomes, lists = runner.advance(min(start + step, len(stream)), RANKED)
        squares = np.square(lists["probability"]).sum(axis=1)
        scores[start : start + step] = squares - 2 * outcomes["probability"] + 1
    return scores
