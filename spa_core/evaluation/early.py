"""Asking early: about each event right after its session's previous one.

Otherwise the other sessions' events in between act as a clock, and give away when it comes. Where
such events come between, an event of mode ASK is played right after the previous one, and its
outcome waits until the event's own turn. Learning is the same as when asking late.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import ASK, NOTHING, Names, coming_event
from spa_core.predictors.model import RANKED, Model
from spa_core.predictors.question import Question
from spa_core.predictors.questions.next_action import ranking_of
from spa_core.predictors.structures.candidates import LISTED, OUTCOME, TIE
from spa_core.predictors.trace import LEFT_OUT

Score: TypeAlias = Callable[[Array, Array, Array, Array], None]
"""Plays some events, given the positions that they are scored for. It fills outcomes and lists."""

_NO_POSITION = -1
_FEWEST_RANKINGS = 2048
_MOST_RANKED = 2_000_000  # actions in all the kept rankings


class EarlyOrder(NamedTuple):
    """A stream's events from position `first` on, with the events of mode ASK among them."""

    first: int
    played: Array
    scores: Array
    """For each played event: the position that gets its outcome, if any."""
    begins: Array
    """From `first` on, and at the end: where each event, or the ASK before it, is in `played`."""
    asked_at: Array
    """From `first` on: before which event each is asked about; `first`, if before that."""
    left_open: Array
    """The positions before which a session pauses that has no further event yet."""

    @classmethod
    def of(cls, events: Array, user_starts: Array, first: int = 0) -> "EarlyOrder":
        """The order for the events after `first`, or for all. Sessions end with their user."""
        own, positions = events[first:], np.arange(first, len(events), dtype=np.int32)
        slots, continues = own["session"].copy(), ~own["opens"]
        continues[user_starts[user_starts >= first] - first] = False
        previous = _previous_in_slot(slots)
        changes = np.diff(slots, prepend=slots[:1]) != 0
        is_interrupted = continues & changes
        asked_at = np.where(is_interrupted, previous + 1 + first, positions)

        # The event that each ASK is about, by the event that it comes before.
        about = np.full(len(own), _NO_POSITION, np.int32)
        interrupted = np.flatnonzero(is_interrupted & (previous >= 0))
        about[previous[interrupted] + 1] = interrupted
        has_ask = about >= 0
        copies, begins = has_ask + np.int8(1), np.zeros(len(own) + 1, np.int32)
        np.cumsum(copies, out=begins[1:])
        asks = begins[:-1][has_ask]
        source = np.repeat(positions - first, copies)
        source[asks] -= 1  # an ASK is a copy of its session's previous event
        played = own.take(source)
        played["action"][asks] = own["action"][about[has_ask]]
        for field, value in ("mode", ASK), ("opens", False), ("time", np.nan), ("text", 0):
            played[field][asks] = value
        played["context"][asks] = 0

        scores = np.where(is_interrupted, _NO_POSITION, positions)[source]
        scores[asks] = about[has_ask] + first
        left_open = positions[changes & ~has_ask & (positions > user_starts[-1])]
        return cls(first, played, scores, begins, asked_at, left_open)


def _previous_in_slot(slots: Array) -> Array:
    """For each event, the index of the one before it in the same slot, or -1."""
    is_narrow = slots.max(initial=0) < 1 << 16  # numpy then sorts by radix, five times as fast
    order = np.argsort(slots.astype(np.uint16) if is_narrow else slots, kind="stable")
    previous = np.full(len(slots), _NO_POSITION, np.int32)
    is_same = np.diff(slots[order]) == 0
    previous[order[1:][is_same]] = order[:-1][is_same]
    return previous


class EarlyAnswers:
    """One model's answers about events that are still to come.

    In a log that is still being written, it is not known which action an answer will be scored
    on. The whole ranking is then kept for the latest sessions, or for as many as memory allows
    once it is given the number of different `actions`.
    """

    def __init__(self, question: Question, depth: int, actions: int = RANKED) -> None:
        self._ranking = ranking_of(question)
        self._most_rankings = max(_MOST_RANKED // max(actions, 1), _FEWEST_RANKINGS)
        self._positions: Array = np.zeros(0, np.int64)
        self._outcomes: Array = np.zeros(0, question.outcome)
        self._lists: Array = np.zeros((0, depth), LISTED)
        self._rankings: dict[int, Array] = {}  # by slot, the oldest first

    def lacks(self, order: EarlyOrder, start: int, stop: int) -> Array:
        """The positions in `start:stop` that were asked about before it, and have no outcome."""
        asked_at = order.asked_at[start - order.first : stop - order.first]
        earlier = start + np.flatnonzero(asked_at < start)
        return np.setdiff1d(earlier, self._positions, assume_unique=True)

    def play(
        self, order: EarlyOrder, start: int, stop: int, score: Score, outcomes: Array, lists: Array
    ) -> None:
        """Play the events `start:stop`, and fill in how each fared when it was asked about."""
        part = slice(*order.begins[[start - order.first, stop - order.first]])
        played, waiting = order.played[part], len(self._positions)
        positions = np.concatenate([self._positions, order.scores[part]])
        all_outcomes = np.empty(len(positions), outcomes.dtype)
        all_lists = np.empty((len(positions), lists.shape[1]), LISTED)
        all_outcomes[:waiting], all_lists[:waiting] = self._outcomes, self._lists
        score(played, order.scores[part], all_outcomes[waiting:], all_lists[waiting:])

        due = np.flatnonzero((start <= positions) & (positions < stop))
        source = np.empty(stop - start, np.intp)
        source[positions[due] - start] = due
        all_outcomes.take(source, out=outcomes, mode="clip")
        all_lists.take(source, axis=0, out=lists, mode="clip")
        later = np.flatnonzero(positions >= stop)
        self._positions, self._outcomes = positions[later], all_outcomes[later]
        self._lists = all_lists[later]

    def keep_ranking(self, model: Model, previous: np.void, names: Names) -> None:
        """Ask the model now about the event that may one day follow this one."""
        slot, lists = int(previous["session"]), np.zeros((1, RANKED), LISTED)
        coming = coming_event(state=previous["state"], session=slot)
        self._ranking.score(model, coming, names, np.zeros(1, OUTCOME), lists)
        self._rankings[slot] = lists[lists["action"] != NOTHING]
        if len(self._rankings) > self._most_rankings:
            del self._rankings[next(iter(self._rankings))]

    def score_from_ranking(self, position: int, event: np.void, names: Names) -> bool:
        """Give an event its outcome from its session's kept ranking. False if there is none."""
        if (ranking := self._rankings.pop(int(event["session"]), None)) is None:
            return False
        action, shares = names.action_name(event["action"]), ranking["probability"]
        is_true = ranking["action"] == event["action"]
        if action in names.novel:
            is_true |= ranking["action"] == names.novel_number(action)
        own = shares[is_true].sum()
        above = np.count_nonzero(shares > own * (1 + TIE)) if own else 0
        tied = np.count_nonzero(shares >= own * (1 - TIE)) - above if own else 0
        own = own if self._ranking.scores(action) else LEFT_OUT
        outcome = np.array([(shares.max(initial=0), own, above, tied)], OUTCOME)
        listed = np.zeros((1, self._lists.shape[1]), LISTED)
        listed["action"] = NOTHING
        listed[0, : len(ranking)] = ranking[: listed.shape[1]]
        self._positions = np.append(self._positions, position)
        self._outcomes = np.concatenate([self._outcomes, outcome])
        self._lists = np.concatenate([self._lists, listed])
        return True

    def between_pauses(
        self, order: EarlyOrder, start: int, stop: int
    ) -> list[tuple[int, int, bool]]:
        """`start:stop` in parts, each with whether a ranking is to be kept before it."""
        latest = order.left_open[-self._most_rankings :]
        pauses = set(latest[slice(*latest.searchsorted([start, stop]))].tolist())
        return [(a, b, a in pauses) for a, b in pairwise(sorted({start, *pauses, stop}))]
