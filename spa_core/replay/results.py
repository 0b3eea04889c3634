"""What a run stores of each event, in the narrowest types that fit."""

from dataclasses import replace

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.event import NOTHING
from spa_core.predictors.question import Question
from spa_core.predictors.trace import Trace, round_depth

_LIST_BUDGET = 4_000_000  # entries; a longer log keeps shorter lists until k asks for more


def list_depth(events: int, top_k: int) -> int:
    """How many candidates to store for each event: more than k asks for, if memory allows."""
    most = round_depth(top_k)
    wanted = next(depth for depth in (3, 5, most) if depth >= top_k)
    return min(max(_LIST_BUDGET // (events + 1), wanted), most)


class StoredResults:
    """A trace, and each event's best candidates with their probabilities in percent."""

    def __init__(self, events: int, depth: int, question: Question) -> None:
        # The screen shows no figure that needs the true action's probability any finer.
        narrow = {"probability": np.float16, "above": np.uint8, "tied": np.uint8}
        self.trace = Trace.zeros(events, question.outcome, narrow)
        self.actions: Array = np.zeros((events, depth), np.int8)
        self.percents: Array = np.zeros((events, depth), np.uint8)

    @property
    def depth(self) -> int:
        """How many candidates it holds for each event."""
        return int(self.actions.shape[1])

    def write(self, part: slice | Array, outcomes: Array, lists: Array) -> None:
        """Store what a runner gave for the events at these positions."""
        if isinstance(part, slice) and part.stop > len(self.trace):
            self._resize(2 * part.stop, self.depth)
        trace, new = self.trace, Trace.viewing(outcomes)
        above, tied = _widened(trace.above, new.above), _widened(trace.tied, new.tied)
        self.trace = replace(trace, above=above, tied=tied)
        self.actions = _widened(self.actions, lists["action"])
        self.trace[part] = new
        self.actions[part, : lists.shape[1]] = lists["action"]
        self.percents[part, : lists.shape[1]] = lists["probability"] * 100 + 0.5

    def begin_with(self, source: "StoredResults", position: int) -> None:
        """Make another run's prediction at `position` the first one here."""
        self.actions = self.actions.astype(source.actions.dtype)
        self.actions[0] = NOTHING
        self.actions[0, : source.depth] = source.actions[position]
        self.percents[0, : source.depth] = source.percents[position]
        self.trace.confidence[0] = source.trace.confidence[position]

    def deepen(self, depth: int) -> None:
        """Make room for longer lists."""
        self._resize(len(self.trace), depth)

    def _resize(self, events: int, depth: int) -> None:
        columns = self.trace.columns
        more = (0, events - len(self.trace)), (0, depth - self.depth)
        self.trace = Trace.of({name: np.pad(each, more[0]) for name, each in columns.items()})
        self.percents = np.pad(self.percents, more)
        self.actions = np.pad(self.actions, more, constant_values=NOTHING)


def _widened(column: Array, values: Array) -> Array:
    """`column`, in a wider type if it could not hold `values`."""
    while np.abs(values).max() > np.iinfo(column.dtype).max:
        column = column.astype(f"{column.dtype.kind}{2 * column.itemsize}")
    return column
