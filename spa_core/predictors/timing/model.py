"""The part of a model that gives it a sense of time, at little cost while nobody asks.

Events only wait in a queue, until there are many or an answer is needed. Likewise `fit` only keeps
its log, and what it learns of time is trained for the first answer or the first saved file.
"""

import math
import struct
from collections.abc import Callable, Sequence, Set
from functools import partial
from typing import ClassVar, Generic, Self, TypeVar

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.event import text_id
from spa_core.parallel import fork_safe_lock
from spa_core.predictors.event import ASK, END, EVENT, NOTHING, OBSERVE, Names, Row
from spa_core.predictors.model import NO_LISTS, NO_OUTCOMES, Model
from spa_core.predictors.offer import Offer
from spa_core.predictors.saving import Saved
from spa_core.predictors.timing.estimates import NEXT, TimePrediction, durations_in, no_estimates
from spa_core.predictors.timing.pauses import Clocks, PauseCounts, hashes_of
from spa_core.predictors.timing.usual import UsualTimes
from spa_core.progress import Progress, silent

# Of an event that waits, only the fields that `Clocks` reads are kept.
_FIELDS = ["action", "time", "session", "opens", "mode"]
_WAITING = np.dtype([(name, EVENT[name]) for name in _FIELDS])
_pack_waiting = struct.Struct("=" + "".join(EVENT[name].char for name in _FIELDS)).pack
_MOST_WAITING = 4096 * _WAITING.itemsize
Made = TypeVar("Made")


class Later(Generic[Made]):
    """Something that is made when it is first needed, once for all the models that share it."""

    def __init__(self, make: Callable[[], Made]) -> None:
        self._make, self._lock = make, fork_safe_lock()
        self.made: Made | None = None

    @classmethod
    def of(cls, made: Made) -> "Later[Made]":
        """One that is made already."""
        later = cls(lambda: made)
        later.get()
        return later

    def get(self) -> Made:
        """Make it, unless that is done, and let go of what it was made from."""
        with self._lock:
            if self.made is None:
                self.made = self._make()
                del self._make
            return self.made


class TimedModel(Model):
    """Gives another kind of model a sense of time: `class Timed(TimedModel, CompiledModel)`.

    It learns pauses as they come. Once it is fitted on a log with times it answers from that log,
    and learns no more of time.
    """

    supports: ClassVar[tuple[float, ...]] = 3.0, 30.0, 30.0
    """Those of its `PauseCounts`, which use as many contexts as are given here."""
    _waiting: bytearray | None = None
    """The events that are still to be taken. It is None until an event has had a time."""
    _clocks = Clocks()
    _counts: PauseCounts | None = None
    _usual: Later[UsualTimes] | None = None
    _is_fitting = False

    def estimate_times(self, events: Array, names: Names) -> Array:
        """The estimates that it would give before each of these events, if it ran them."""
        self._take_waiting(names)
        moments, pauses, _ = self._clocks.through(events, names)
        if self._usual is not None:
            return self._usual.get().after(moments["action"])
        estimates = no_estimates(len(events))
        estimates[:, NEXT] = self._pause_counts.estimates(moments, pauses)
        return estimates

    def time(self, coming: Array, names: Names) -> TimePrediction:
        return TimePrediction.of(self.estimate_times(coming, names)[0])

    @property
    def _pause_counts(self) -> PauseCounts:
        return self._counts or PauseCounts(self.supports)

    # Events

    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        super().run(events, names, outcomes, lists)  # type: ignore[safe-super]
        self._add_waiting(events, names)

    def run_typed(self, events: Array, names: Names, outcomes: Array, lists: Array) -> None:
        super().run_typed(events, names, outcomes, lists)  # type: ignore[safe-super]
        self._add_waiting(events, names)

    def run_offered(
        self, events: Array, names: Names, outcomes: Array, lists: Array, offer: Offer
    ) -> None:
        super().run_offered(events, names, outcomes, lists, offer)  # type: ignore[safe-super]
        self._add_waiting(events, names)

    def step(self, event: Row, names: Names) -> None:
        super().step(event, names)
        action, _, time, _, slot, _, opens, mode = event
        if self._waiting is not None or not math.isnan(time):
            self._wait(_pack_waiting(action, time, slot, opens, mode), names)

    def end_session(self, slot: int) -> None:
        super().end_session(slot)  # type: ignore[safe-super]
        if self._waiting is not None:
            self._waiting += _pack_waiting(NOTHING, math.nan, slot, True, OBSERVE)

    def _add_waiting(self, events: Array, names: Names) -> None:
        if self._is_fitting or (events["mode"] == ASK).all():
            return
        if self._waiting is not None or not np.isnan(events["time"]).all():
            self._wait(events[_FIELDS].astype(_WAITING).tobytes(), names)

    def _wait(self, events: bytes, names: Names) -> None:
        if self._waiting is None:
            self._waiting = bytearray()
        self._waiting += events
        if len(self._waiting) >= _MOST_WAITING:
            self._take_waiting(names)

    def _take_waiting(self, names: Names) -> None:
        if self._waiting:
            events, counts = np.frombuffer(bytes(self._waiting), _WAITING), self._counts
            moments, pauses, clocks = self._clocks.through(events, names)
            if self._usual is None:
                counts = self._pause_counts.after(moments, pauses)
            self._clocks, self._counts, self._waiting = clocks, counts, bytearray()

    # Training offline

    def fit(self, events: Array, names: Names, progress: Progress = silent) -> None:
        self._is_fitting = True
        try:
            self.fit_actions(events, names, progress)
        finally:
            self._is_fitting = False
        if not np.isnan(durations_in(events, NOTHING)[:, NEXT]).all():
            self._waiting = bytearray()
            self.fit_times(events, names)

    def fit_actions(self, events: Array, names: Names, progress: Progress) -> None:
        """All of `fit` that is not about time."""
        super().fit(events, names, progress)

    def fit_times(self, events: Array, names: Names) -> None:
        """Keep what it takes to learn the times of these sessions later."""
        self._usual = Later(partial(_usual_times, events, Names(names.actions.names)))

    # Copies and files

    def clone(self) -> Self:
        return super().clone()._with_times_of(self)  # type: ignore[safe-super]

    def restarted(self, origin: Self) -> Self:
        return super().restarted(origin)._with_times_of(origin)

    def _with_times_of(self, other: Self) -> Self:
        self._waiting = None if other._waiting is None else other._waiting.copy()
        self._clocks, self._counts, self._usual = other._clocks, other._counts, other._usual
        self._is_fitting = other._is_fitting
        return self

    @property
    def nbytes(self) -> int:
        learned = self._counts or (self._usual and self._usual.made) or ()
        own = sum(each.nbytes for each in (*learned, *self._clocks) if isinstance(each, np.ndarray))
        return super().nbytes + own + len(self._waiting or b"")  # type: ignore[safe-super]

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        arrays = super().save(slots, names)  # type: ignore[safe-super]
        if self._waiting is None:
            return arrays
        self._take_waiting(names)
        learned = self._usual.get() if self._usual else self._pause_counts
        return arrays | self._clocks.save(slots) | learned.save()

    def load(self, saved: Saved, names: Names) -> Array:
        events = super().load(saved, names)  # type: ignore[safe-super]
        if "time.sessions.time" in saved.arrays:
            self._waiting, self._clocks = bytearray(), Clocks.load(saved)
            if "time.usual.actions" in saved.arrays:
                self._usual = Later.of(UsualTimes.load(saved))
            else:
                self._counts = self._pause_counts.load(saved)
        return events

    def without(
        self, forgotten: Set[str], names: Names, slots: int, new_model: Callable[[], Model]
    ) -> tuple[Model, Names]:
        self._take_waiting(names)  # while their numbers still hold
        model, kept = super().without(forgotten, names, slots, new_model)
        if forgotten and isinstance(model, TimedModel):
            model._forget_times(np.array([text_id(action) for action in forgotten]))
        return model, kept

    def _forget_times(self, actions: Array) -> None:
        self._clocks = self._clocks.without(actions)
        self._counts = self._counts and self._counts.without(actions)
        self._usual = self._usual and Later.of(self._usual.get().without(actions))


def _usual_times(events: Array, names: Names) -> UsualTimes:
    last_actions = np.roll(hashes_of(events["action"], names), 1)
    return UsualTimes.of(last_actions, durations_in(events, names.actions.get(END)))
