"""The run of one model for all users, under the `pooled` protocol."""

from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from spa_core.clock import work_time
from spa_core.compiler import Array
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Stream
from spa_core.replay.run import Run

_LONG = 200_000


class PooledRun(Run):
    """The run of one model for all users. It plays their events in turn, as they came.

    Each result goes straight to its position, so that no second copy of them is held.
    """

    _turns: "_Turns | None" = None

    def _urgency(self, cursor: int) -> tuple[int, float] | None:
        needed = 0
        if turns := self._turns:
            needed, last = turns.needed_at(cursor), int(turns.needed[-1])
            if self._next == last:
                return None
            if needed > max(last // 2, _LONG):
                needed = last  # finishing frees its model, so the lanes' are not all large at once
        return self._urgency_of_reaching(needed, len(self.stream.pretraining))

    def caught_up(self, cursor: int) -> float:
        return self._next / self._turns.needed_at(cursor) if self._turns else 0.0

    def _advance(self, cursor: int) -> None:
        with self._lock:
            restarts, start, runner = self._restarts, self._next, self._runner
            depth, turns = self.results.depth, self._turns
        if turns and start == turns.needed[-1]:
            return
        if runner is None or turns is None:
            origin = self._checkpoints.origin(partial(self._report_training, restarts))
            turns = self._turns = _Turns.of(self.stream)
            runner = Runner(turns.stream, origin, 0)

        began, stop = work_time(), min(start + self._stride, int(turns.needed[-1]))
        outcomes, lists = runner.advance(stop, depth, partial(self._cancel_if_outdated, restarts))
        self._fit_stride(stop - start, work_time() - began)
        positions = turns.position[start:stop]
        shown = positions >= 0
        with self._lock:
            if restarts != self._restarts:
                return
            if shown.any():
                self.results.write(positions[shown], outcomes[shown], lists[shown])
            ready = int(turns.needed.searchsorted(np.int32(stop), "right"))
            is_done = ready == len(self.stream)
            self.scored = max(self.scored, ready)
            self.predicted = max(self.predicted, ready + is_done)
            self.reached_limit = runner.reached_limit
            self._runner, self._next = None if is_done else runner, stop


class _Turns(NamedTuple):
    """The order in which one model plays all users' events. A *turn* is a place in that order."""

    stream: Stream
    """The events in that order, as if of one user."""
    position: Array
    """By turn: the event's position, or -1 if it is only learned."""
    needed: Array
    """By position: how many turns give this event and all before it their results."""

    def needed_at(self, cursor: int) -> int:
        return int(self.needed[min(cursor, len(self.needed) - 1)])

    @staticmethod
    def of(stream: Stream) -> "_Turns":
        """They are worked out once, for all the runs over a stream."""
        if stream not in _TURNS:
            as_one, turn, _ = stream.reordering(0)
            position = np.full(len(as_one), -1, np.int32)
            position[turn] = np.arange(len(turn))
            needed = np.maximum.accumulate(turn.astype(np.int32)) + 1
            _TURNS[stream] = _Turns(as_one, position, needed)
        return _TURNS[stream]


_TURNS: WeakKeyDictionary[Stream, _Turns] = WeakKeyDictionary()
