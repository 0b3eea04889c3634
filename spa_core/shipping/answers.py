"""The answers that a store has given, each kept until its session's next event marks it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from spa_core.predictors.model import Prediction
from spa_core.predictors.questions.offered_action import offering
from spa_core.predictors.structures.candidates import TIE

MOST_TIED = 1000
"""How far beyond the top k a tie is followed."""
_MOST_SUGGESTIONS = 64  # for one line
_MOST_BYTES = 8_000_000  # of one user's answers
_ANSWER_BYTES, _ACTION_BYTES = 300, 8  # an action's name is shared with the model

Mark: TypeAlias = tuple[int, float, float]
"""Whether there was an answer, its credit for being right, and that for the top k."""


class Ranking(NamedTuple):
    """An answer of `predict`. Tied actions share their credit, as they do in `evaluate`.

    >>> Ranking(["open", "edit", "save", "find"], leaders=1, untied=1, top_k=2).mark("save")
    (1, 0.0, 0.3333333333333333)
    """

    actions: Sequence[str]
    """The top k, and any further ones that tie with the last of those."""
    leaders: int
    """How many tie for first."""
    untied: int
    """How many come before the tie at the edge of the top k; all, if there is none."""
    top_k: int
    offer: Sequence[str] = ()
    """The patterns of the `Offer` that it was among, if any."""

    def mark(self, action: str) -> Mark | tuple[()]:
        """How it fared, now that `action` has come. It is empty if that was not on offer."""
        actions, leaders, untied, top_k, offer = self
        if offer and not offering(tuple(offer)).scores(action):
            return ()
        if action not in actions:
            return int(bool(actions)), 0.0, 0.0
        place = actions.index(action)
        in_top_k = 1.0 if place < untied else (top_k - untied) / (len(actions) - untied)
        return 1, 1 / leaders if place < leaders else 0.0, in_top_k

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""
        return _ANSWER_BYTES + _ACTION_BYTES * len(self.actions)


def ranked(
    predict: Callable[[int], list[Prediction]], top_k: int, offer: Sequence[str]
) -> tuple[list[Prediction], Ranking]:
    """What `predict(top_k)` returns, and its ranking. It asks for more, to see the ties."""
    depth = top_k + 1 if top_k > 0 else top_k  # `predict` refuses a bad one
    best = predict(depth)
    untied = end = min(top_k, len(best))
    edge = best[end - 1][1] if best else 0.0  # the probability of the last in the top k
    if len(best) > top_k and best[top_k][1] >= edge * (1 - TIE):
        while len(best) == depth < top_k + MOST_TIED and best[-1][1] >= edge * (1 - TIE):
            best = predict(depth := min(8 * depth, top_k + MOST_TIED))
        untied = sum(probability > edge * (1 + TIE) for _, probability in best)
        end = sum(probability >= edge * (1 - TIE) for _, probability in best)
    leaders = 1
    while leaders < end and best[leaders][1] >= best[0][1] * (1 - TIE):
        leaders += 1
    fields = [action for action, _ in best[:end]], leaders, untied, top_k, offer
    return best[:top_k], tuple.__new__(Ranking, fields)  # twice as fast as Ranking(...)


class Suggestions(NamedTuple):
    """The answers of `complete` while one line is typed. They are never written to the file.

    One is right if it is the line that comes, or its first words. The last one stands for the
    answer, and all of them for the top k.

    >>> given = Suggestions().then("g", "git pull").then("git pus", "git push")
    >>> given.mark("git push -f"), given.mark("git pull"), given.mark("ls")
    ((1, 1.0, 1.0), (1, 1.0, 1.0), (0, 0.0, 0.0))
    """

    given: tuple[tuple[str, str], ...] = ()
    """What had been typed each time, and the line that was suggested."""

    def then(self, typed: str, line: str | None) -> "Suggestions":
        """These, and one more answer."""
        if line is None:
            return self
        return Suggestions((*self.given[1 - _MOST_SUGGESTIONS :], (typed, line)))

    def mark(self, action: str) -> Mark:
        """How they fared. Those for text that was deleted again do not count."""
        lines = [line for typed, line in self.given if action.startswith(typed)]
        are_right = [f"{action} ".startswith(f"{line.rstrip()} ") for line in lines]
        return int(bool(lines)), float(any(are_right[-1:])), float(any(are_right))

    @property
    def nbytes(self) -> int:
        """About how much memory they take."""
        return _ANSWER_BYTES + sum(_ANSWER_BYTES + 2 * len(line) for _, line in self.given)


Answer: TypeAlias = Ranking | Suggestions


class Answers:
    """The last answer that each session was given. When they are too many, the oldest go."""

    __slots__ = "_by_session", "_most", "nbytes"

    def __init__(self, most: int) -> None:
        self._by_session: dict[Any, Answer] = {}  # the oldest is first
        self._most, self.nbytes = most, 0

    def __len__(self) -> int:
        return len(self._by_session)

    def __iter__(self) -> Iterator[tuple[Any, Answer]]:
        return iter(list(self._by_session.items()))

    def give(self, session: Hashable, answer: Answer) -> None:
        """Put an answer in place of the session's last."""
        if session in self._by_session:
            self.pop(session)
        self._by_session[session] = answer
        self.nbytes += answer.nbytes
        while len(self._by_session) > self._most or self.nbytes > _MOST_BYTES:
            self.pop(next(iter(self._by_session)))

    def pop(self, session: Hashable) -> Answer | None:
        """Remove and return the session's answer, if it has one."""
        if (answer := self._by_session.pop(session, None)) is not None:
            self.nbytes -= answer.nbytes
        return answer
