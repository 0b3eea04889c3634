"""Putting a model's numbers into words, for its explanations and its inside."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import Names
from spa_core.predictors.inside import RowFollower
from spa_core.predictors.structures.pool import Record

SESSION_START = "(start)"
MOST_FOLLOWERS = 12
_BLANK = re.compile(r"\{context\}|\{first\}|\{state\}|\{word\}|\{column (\d+)\}")


class Wording(NamedTuple):
    """The names that apply at one prediction."""

    names: Names
    recent: Sequence[int]
    """The session's latest actions, oldest first."""
    state: str
    asked: Collection[int] = ()
    """The actions to list among a row's followers, however weak they are."""
    session: Record = None
    """For the inside only: the session itself, with the algorithm's own fields."""

    def context(self, order: int) -> tuple[str, ...]:
        """The last `order` actions, oldest first. The start of the session counts as one."""
        past = SESSION_START, *map(self.names.action_name, self.recent)
        return past[max(len(past) - order, 0) :]

    def filled(self, source: str, order: int) -> str:
        """`source`, with its blanks filled.

        "{context}" is the last `order` actions and "{first}" the oldest of them. "{state}" says
        where, "{word}" ends the latest action of several words, and "{column 0}" is a name.
        """

        def words(blank: re.Match[str]) -> str:
            if blank[0] == "{state}":
                return f"in {self.state}" if self.state else "overall"
            if blank[0] == "{word}":
                latest = reversed(self.context(len(self.recent)))
                ends = (f"“{name.rpartition(' ')[2]}”" for name in latest if " " in name)
                return next(ends, "the same word")
            if blank[0] == "{first}":
                return self.context(order)[0]
            if blank[1] is None:
                return " › ".join(self.context(order))
            return self.names.contexts.columns.names[int(blank[1])]

        return _BLANK.sub(words, source)

    def followers(
        self, actions: Array, values: Array, inherited: Array | None = None
    ) -> list[RowFollower]:
        """The strongest of a row's followers, and those that were asked about."""
        is_asked = np.isin(actions, list(self.asked))
        weakest = np.sort(values)[-MOST_FOLLOWERS:][:1].sum()
        strong = np.flatnonzero(values > weakest)  # a stable sort of a whole long row is slow
        tied = np.flatnonzero(values == weakest)[: MOST_FOLLOWERS - len(strong)]
        kept = np.unique(np.concatenate([strong, tied, np.flatnonzero(is_asked)]))
        order = kept[np.argsort(-values[kept], kind="stable")]
        return [
            RowFollower(
                self.names.action_name(int(actions[place])),
                float(values[place]),
                inherited is not None and bool(inherited[place]),
            )
            for place in order[values[order] > 0].tolist()
        ]
