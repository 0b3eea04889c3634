"""What the screen keeps of each event of a run, in as few bytes as will do."""

from dataclasses import replace

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.trace import MAX_TOP_K, Trace
from spa_core.predictors.structures.ballot import NOTHING

_LIST_BUDGET = 4_000_000  # entries; a longer log keeps shorter lists until k asks for more


def list_depth(events: int, top_k: int) -> int:
    wanted = next(depth for depth in (3, 5, MAX_TOP_K) if depth >= top_k)
    return min(max(_LIST_BUDGET // (events + 1), wanted), MAX_TOP_K)


class Store:
    """A trace, and each event's best candidates with their probabilities in percent."""

    def __init__(self, events: int, depth: int) -> None:
        # The screen shows no figure that needs the true action's probability any finer.
        types = np.float64, np.float16, np.uint8, np.uint8
        self.trace = Trace(*(np.zeros(events, each) for each in types))
        self.actions: Array = np.zeros((events, depth), np.int8)
        self.percents: Array = np.zeros((events, depth), np.uint8)

    @property
    def depth(self) -> int:
        return int(self.actions.shape[1])

    def write(self, start: int, outcomes: Array, lists: Array) -> None:
        part = slice(start, start + len(outcomes))
        if part.stop > len(self.trace):
            self._resize(2 * part.stop, self.depth)
        above, tied = (_fitting(getattr(self.trace, n), outcomes[n]) for n in ("above", "tied"))
        self.trace = replace(self.trace, above=above, tied=tied)
        self.actions = _fitting(self.actions, lists["action"])
        self.trace[part] = Trace.of(outcomes)
        self.actions[part, : lists.shape[1]] = lists["action"]
        self.percents[part, : lists.shape[1]] = lists["probability"] * 100 + 0.5

    def copy_prediction(self, position: int, source: "Store", source_position: int) -> None:
        self.actions = self.actions.astype(source.actions.dtype)
        self.actions[position] = NOTHING
        self.actions[position, : source.depth] = source.actions[source_position]
        self.percents[position, : source.depth] = source.percents[source_position]
        self.trace.confidence[position] = source.trace.confidence[source_position]

    def deepen(self, depth: int) -> None:
        self._resize(len(self.trace), depth)

    def _resize(self, events: int, depth: int) -> None:
        more = (0, events - len(self.trace)), (0, depth - self.depth)
        self.trace = Trace(*(np.pad(column, more[0]) for column in vars(self.trace).values()))
        self.percents = np.pad(self.percents, more)
        self.actions = np.pad(self.actions, more, constant_values=NOTHING)


def _fitting(column: Array, values: Array) -> Array:
    """`column`, in a wider type if it could not hold `values`."""
    while np.abs(values).max() > np.iinfo(column.dtype).max:
        column = column.astype(f"{column.dtype.kind}{2 * column.itemsize}")
    return column
