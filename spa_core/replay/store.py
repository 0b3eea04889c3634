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
        self.trace = Trace.zeros(events, np.uint16)
        self.actions: Array = np.zeros((events, depth), np.int16)
        self.percents: Array = np.zeros((events, depth), np.uint8)

    @property
    def depth(self) -> int:
        return int(self.actions.shape[1])

    def write(self, start: int, outcomes: Array, lists: Array) -> None:
        part = slice(start, start + len(outcomes))
        if part.stop > len(self.trace):
            self._resize(2 * part.stop, self.depth)
        # Ranks and action numbers outgrow 16 bits only on a huge alphabet.
        if max(outcomes["above"].max(), outcomes["tied"].max()) > 0xFFFF:
            above, tied = self.trace.above, self.trace.tied
            self.trace = replace(self.trace, above=_wide(above), tied=_wide(tied))
        if np.abs(lists["action"]).max() > 0x7FFF:
            self.actions = _wide(self.actions)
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


def _wide(column: Array) -> Array:
    return column.astype(np.int32, copy=False)
