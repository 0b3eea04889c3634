"""Where a predictor does well and badly: by user, by action, and what it confuses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.scored import Scored, is_scored, weights
from spa_core.evaluation.stream import Stream
from spa_core.predictors.event import NOTHING
from spa_core.predictors.figures import ANSWERS, EVENTS, HITS
from spa_core.predictors.questions.next_action import TOP_K_HIT_RATE
from spa_core.vocabulary import Vocabulary


class UserFigures(NamedTuple):
    """One user's figures."""

    user: int
    """An index into `Stream.users_in`."""
    events: int
    hit_rate: float
    top_k_hit_rate: float
    accuracy: float | None
    applicability: float

    def falls_short(self, target: float | None) -> bool:
        """Whether there is a target accuracy, and the user's own is under it."""
        return target is not None and self.accuracy is not None and self.accuracy < target - 1e-9


class ActionRow(NamedTuple):
    """One action's figures. All users' scored events count equally here."""

    action: str
    events: int
    hit_rate: float
    top_k_hit_rate: float
    predicted: int
    """How often it was the answer."""
    precision: float | None
    """How often it then came."""


class Confusion(NamedTuple):
    """One kind of mistake: the action that came, and the one that was predicted."""

    actual: str
    predicted: str
    events: int
    share: float
    """Of all wrong answers."""


@dataclass(frozen=True)
class Breakdown:
    """One predictor's results by user, by action and by mistake."""

    users: list[UserFigures]
    actions: list[ActionRow]
    """The commonest first, as with `confusions`."""
    confusions: list[Confusion]
    ceiling: float | None

    def as_dict(self, user_names: Sequence[str]) -> dict[str, Any]:
        """Plain values, for JSON, with users by name."""
        return {
            "ceiling": self.ceiling,
            "users": [row._asdict() | {"user": user_names[row.user]} for row in self.users],
            "actions": [row._asdict() for row in self.actions],
            "confusions": [row._asdict() for row in self.confusions],
        }


def breakdown(scored: Scored, stream: Stream, most: int | None = 20) -> Breakdown:
    """The figures of every user, and of the `most` commonest actions and confusions.

    >>> from spa_core import evaluate, log_from_sessions
    >>> log = log_from_sessions([["open", "edit", "edit"] * 5])
    >>> evaluation = evaluate(log, ["frequent"], keep_traces=True)
    >>> breakdown(evaluation.results[0], evaluation.stream).confusions[0][:2]
    ('open', 'edit')
    """
    part, chosen = slice(scored.start, scored.stop), is_scored(scored)
    trace = scored.traced[part]
    names, actual, answer = named_answers(scored, stream)
    answered = _answered(scored, answer)
    right = answered & (answer == actual)

    events, predicted, confirmed = (
        np.bincount(codes, minlength=len(names))
        for codes in (actual[chosen], answer[answered], actual[right])
    )
    hits, top_k_hits = (
        np.bincount(actual, trace.credit(k) * answered, len(names))
        for k in (1, scored.scoring.top_k)
    )
    actions = [
        ActionRow(
            names[code],
            int(events[code]),
            float(hits[code] / events[code]),
            float(top_k_hits[code] / events[code]),
            int(predicted[code]),
            float(confirmed[code] / predicted[code]) if predicted[code] else None,
        )
        for code in _commonest(events, most)
    ]
    wrong = answered & ~right
    pairs, counts = np.unique(
        actual[wrong].astype(np.int64) * len(names) + answer[wrong], return_counts=True
    )
    mistakes = int(counts.sum())
    confusions = []
    for at in _commonest(counts, most):
        (came, said), count = divmod(int(pairs[at]), len(names)), int(counts[at])
        confusions.append(Confusion(names[came], names[said], count, count / mistakes))
    return Breakdown(user_rows(scored), actions, confusions, ceiling(scored, stream))


def events_behind(
    row: UserFigures | ActionRow | Confusion, scored: Scored, stream: Stream
) -> Array:
    """The positions of the events that one row of a breakdown counts."""
    positions, is_counted = np.arange(scored.start, scored.stop), is_scored(scored)
    if isinstance(row, UserFigures):
        first, end = stream.user_bounds[row.user : row.user + 2]
        is_counted = is_counted & (first <= positions) & (positions < end)
    else:
        names, actual, answer = named_answers(scored, stream)
        if isinstance(row, Confusion):
            is_counted = _answered(scored, answer) & (answer == names.index(row.predicted))
        came = row.actual if isinstance(row, Confusion) else row.action
        is_counted = is_counted & (actual == names.index(came))
    return scored.start + np.flatnonzero(is_counted)


def _answered(scored: Scored, answer: Array) -> Array:
    """Which events are scored, and were answered with some action."""
    trace = scored.traced[scored.start : scored.stop]
    is_answered: Array = is_scored(scored) & trace.answered(scored.scoring.threshold)
    is_answered &= answer != NOTHING
    return is_answered


def user_rows(scored: Scored) -> list[UserFigures]:
    """Each user's figures. This works on a run that did not keep its trace."""
    users = scored.user_blocks
    terms = EVENTS, ANSWERS, HITS, TOP_K_HIT_RATE.part
    columns = np.column_stack([users.of(term) for term in terms]).tolist()
    return [
        UserFigures(
            user,
            round(events),
            min(hits / events, 1),
            min(top_k_hits / events, 1),
            min(hits / answers, 1) if answers else None,
            answers / events,
        )
        for user, (events, answers, hits, top_k_hits) in zip(
            users.user.tolist(), columns, strict=True
        )
        if events
    ]


def ceiling(scored: Scored, stream: Stream) -> float | None:
    """The best hit rate possible for a predictor that only names actions it has seen before."""
    if not scored.metrics.scored:
        return None
    is_new = stream.is_new()[scored.start : scored.stop]
    return max(1 - float(weights(scored)[is_new].sum()), 0.0)


def named_answers(scored: Scored, stream: Stream) -> tuple[list[str], Array, Array]:
    """Names, and each event's action and top prediction in one numbering for all users."""
    assert scored.best is not None
    part, bounds = slice(scored.start, scored.stop), scored.user_bounds
    shared, first = Vocabulary[str](), stream.user_at(scored.start)
    own, offsets, size, latest = list[Array](), [], 0, None
    for user in range(first, first + len(bounds) - 1):
        if (names := stream.names(user)) is not latest:  # users of one model share their names
            own.append(shared.encode(names.actions.names))
            size, latest = size + len(own[-1]), names
        offsets.append(size - len(own[-1]))
    # Composed predictions are numbered down from -2, which counts from this table's end.
    novel = [shared.add(name) for name in reversed(stream.pretraining_names.novel.names)]
    table = np.concatenate([*own, np.array([*novel, NOTHING], np.int32)])
    offset = np.repeat(np.array(offsets, np.int64), np.diff(bounds))
    numbers, best = stream.events["action"][part], scored.best[part]
    return shared.names, table[numbers + offset], table[np.where(best >= 0, best + offset, best)]


def _commonest(counts: Array, most: int | None) -> list[int]:
    order = np.argsort(-counts, kind="stable")[:most]
    return list(order[counts[order] > 0].tolist())
