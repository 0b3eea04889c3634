"""Where a run's models come from: what its users start from, and copies of later models."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias
from weakref import WeakSet

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.runner import CHUNK, Runner
from spa_core.evaluation.stream import Origin, Player, Stream
from spa_core.predictors.structures.frozen import CAN_SHARE, frozen, thawed
from spa_core.progress import Progress

MakeOrigin: TypeAlias = Callable[[Progress], Origin]
"""Makes the model that each user starts with."""

STEP_SECONDS = 0.02
"""How long one step of background work should take."""

_TOO_LARGE_TO_COPY_BYTES = 32 << 20  # such an origin is made anew, where clones cannot share it

_NEAR_BUDGET_BYTES = 416 << 20  # for the near checkpoints of all runs together
_SLOW_TO_FREE_BYTES = 16 << 20
_MARGIN = 256  # events between the near checkpoint and the cursor, for stepping back
_MARGIN_SECONDS = 0.005  # a slow model's margin is narrower
_MARGINS_BEHIND = 4  # from this far behind the cursor, the near checkpoint is moved up
_QUICK_SECONDS = 0.02  # a model that is regrown sooner needs no checkpoint
_SLOW_SECONDS = 0.25  # a run that took longer leaves its model as the near checkpoint

_SPACED_BUDGET_BYTES = 56 << 20  # for one run's spaced checkpoints
_MOST_SPACED = 16
_SECONDS_APART = 0.1
_BYTES_PER_SECOND_SAVED = 16 << 20
_QUICK_EVENT = 2e-6  # seconds; a model that learns faster than this gets no spaced checkpoints


@dataclass(frozen=True, eq=False)
class RunnerJob:
    """Gives any thread a new runner, which has learned the events before `position`."""

    checkpoints: "Checkpoints"
    stream: Stream
    upcoming: Array
    position: int
    edits: int
    """How many edits `stream` had been through."""

    def __call__(self, progress: Progress, *, scores: bool = False) -> Runner:
        """One that `scores` and plays in an order of its own catches up only as it advances."""
        stream, runner = self.stream, self.checkpoints.runner_before(self, progress)
        if runner.reorders and not stream.shares_one_model:
            # The last question, too, must be asked in its own session's turn.
            bounds = np.append(stream.user_bounds[:-1], len(stream) + 1)
            events = np.concatenate([stream.events, self.upcoming])
            runner.stream = replace(stream, events=events, user_bounds=bounds)
        if scores and runner.reorders:
            runner.position = self.position
        else:
            runner.learn_until(self.position, progress)
        return runner

    def as_asked(self, progress: Progress) -> "RunnerJob":
        """The job for the model as it is when it is asked about the event at `position`."""
        stream, asked_at = self.stream, self.stream.asked_at(self.position)
        if asked_at == self.position:
            return self
        is_whole = stream.gives_whole_sessions(self.checkpoints.origin(progress))
        return self if is_whole else replace(self, position=asked_at)

    @property
    def user_start(self) -> int:
        """The position of the first event of the user at `position`."""
        return int(self.stream.user_bounds[self.stream.user_at(self.position)])


@dataclass(frozen=True)
class Fork:
    """A `MakeOrigin` that gives another run's model, as it is asked about some event."""

    job: RunnerJob

    def __call__(self, progress: Progress) -> Origin:
        """A new copy of that model."""
        return Origin([self.job.as_asked(progress)(progress).model])

    @cached_property
    def asked_job(self) -> RunnerJob:
        """The job for that model, if it keeps sessions apart."""
        return replace(self.job, position=self.job.stream.asked_at(self.job.position))


class _Near(NamedTuple):
    stream: Stream
    position: int
    model: Player
    is_frozen: bool
    """If not, it is still on its way to the cursor."""


class Checkpoints:
    """A run's starting model, and models that have learned the events up to later positions.

    The *near* checkpoint stands a little before the cursor, and is frozen. A model that is slow to
    regrow and small also has a few *spaced* ones along the viewed user's events.
    """

    def __init__(self, make_origin: MakeOrigin) -> None:
        self._make_origin = make_origin
        self._origin: Origin | None = None
        self._near: _Near | None = None
        self._near_bytes = 0  # it counts while a thread has taken the checkpoint to move it
        self._measured_at = 0  # how many of its user's events it had learned then
        self._wants_near = True
        self._too_large: tuple[int, int] | None = None  # a position, and the model's bytes there
        self._spaced: dict[int, Player] = {}
        self._latest_user, self._latest_bytes = -1, 0  # of the model that was last offered
        self._events, self._seconds = 0, 0.0  # of the run's steps so far
        self._edits: list[int] = []  # for each, how many events stayed as they were
        self._lock = threading.Lock()  # never held for long, since the screen's thread takes it
        self._working = threading.Lock()  # held while a kept model is made, moved or cloned
        with _ALL_LOCK:
            _ALL.add(self)

    # Giving runners

    def job(self, stream: Stream, upcoming: Array, position: int) -> RunnerJob:
        """The job for `position` in the run's present stream. It outlasts later edits."""
        return RunnerJob(self, stream, upcoming, position, len(self._edits))

    def origin(self, progress: Progress) -> Origin:
        """What the users start from. It is made the first time, and kept."""
        with self._working:
            self._origin = self._origin or self._make_origin(progress)
            return self._origin

    @property
    def takes_sessions(self) -> bool:
        """Whether its models keep sessions apart. This is known once the origin is made."""
        return self._origin is None or self._origin.for_user(0).takes_sessions

    def runner_before(self, job: RunnerJob, progress: Progress) -> Runner:
        """A new runner at the job's position or before it, as near as checkpoints allow."""
        with self._working:
            if self._origin is None and (runner := self._start(job, progress)):
                return runner
            while self.is_far(job):
                done = self._near.position if self._near else 0
                progress("Catching up", min(done / job.position, 1))
                if runner := self._approach(job):
                    return runner
            return self._cloned(job)

    def _start(self, job: RunnerJob, progress: Progress) -> Runner | None:
        """Make the origin. If it is not worth keeping, a runner takes it and is returned."""
        stream, make = job.stream, self._make_origin
        origin = make(progress)
        model = origin.for_user(0)
        is_plain = not (origin.training_seconds or stream.shares_one_model)
        if is_plain and len(stream.user_bounds) == 2 and model.takes_sessions:
            is_quick = isinstance(make, Fork) and make.job.checkpoints._has_near(make.job)
            may_start_over = stream.is_early and (stream.is_growing or stream.has_overlap)
            is_too_large = not CAN_SHARE and model.nbytes > _TOO_LARGE_TO_COPY_BYTES
            if is_quick or (is_too_large and not may_start_over):
                return Runner(stream, origin, 0, model)
            origin = Origin([frozen(model)])
        self._origin = origin
        return None

    def _cloned(self, job: RunnerJob) -> Runner:
        assert self._origin is not None
        at, model = self._latest(job)
        return Runner(job.stream, self._origin, at, model and model.clone())

    def _latest(self, job: RunnerJob) -> tuple[int, Player | None]:
        """The last checkpoint that the job can start from; or its user's start, with no model."""
        with self._lock:
            models, near = dict(self._spaced), self._near
            start, stop = job.user_start, self._valid_until(job)
        if near and near.is_frozen:
            models[near.position] = near.model
        at = max((at for at in models if start < at <= stop), default=start)
        return at, None if at == start else models[at]

    def _valid_until(self, job: RunnerJob) -> int:
        """Up to where the job's events are still those of the run's stream."""
        return min([job.position, *self._edits[job.edits :]])

    # The near checkpoint

    @property
    def _event_seconds(self) -> float:
        return self._seconds / max(self._events, 1)

    @property
    def _margin(self) -> int:
        return min(_MARGIN, 1 + int(_MARGIN_SECONDS / max(self._event_seconds, 1e-9)))

    @property
    def is_quick(self) -> bool:
        """Whether the whole run has taken too little time to need a checkpoint anywhere."""
        return self._seconds <= _QUICK_SECONDS

    def regrowing_seconds(self, job: RunnerJob) -> float:
        """About how long the run took from the user's first event to the job's position."""
        return (job.position - job.user_start) * self._event_seconds

    def seconds_left(self, job: RunnerJob) -> float:
        """`regrowing_seconds`, from the last checkpoint before the job's position."""
        return (job.position - self._latest(job)[0]) * self._event_seconds

    @property
    def far_fork(self) -> RunnerJob | None:
        """The job for another run's model that this one is to start from, while that `is_far`."""
        if self._origin is not None or not isinstance(self._make_origin, Fork):
            return None
        job = self._make_origin.asked_job
        return job if job.checkpoints.is_far(job) else None

    def _has_near(self, job: RunnerJob) -> bool:
        at, model = self._latest(job)
        return model is not None and job.position - at <= _MARGINS_BEHIND * self._margin

    def is_far(self, job: RunnerJob) -> bool:
        """Whether the near checkpoint should be brought to the job's position, and can be."""
        origin, stream = self._origin, job.stream
        if origin is None or not self._wants_near or self.regrowing_seconds(job) <= _QUICK_SECONDS:
            return False
        if stream.gives_whole_sessions(origin) or self._valid_until(job) < job.position:
            return False
        at, size = self._too_large or (-1, 0)
        if job.user_start < at <= job.position and size > self._room():
            return False
        return job.position - self._latest(job)[0] > _MARGINS_BEHIND * self._margin

    @property
    def is_in_use(self) -> bool:
        """Whether some thread is getting a runner from it."""
        return self._working.locked()

    def approach(self, job: RunnerJob) -> None:
        """Bring the near checkpoint a step nearer to the job's position, if it `is_far`."""
        with self._working:
            if self.is_far(job):
                self._approach(job)

    def _approach(self, job: RunnerJob) -> Runner | None:
        """If the model outgrows the budget, it is not kept, and its runner is returned."""
        runner, target = self._taken(job), job.position - self._margin
        stride = min(1 + int(STEP_SECONDS / self._event_seconds), CHUNK)
        if runner.position < target:
            runner.learn_until(min(runner.position + stride, target))
        if not self._reserve(runner, job):
            return runner
        has_arrived = runner.position >= target
        model = frozen(runner.model) if has_arrived else runner.model
        self._keep(job, _Near(job.stream, runner.position, model, has_arrived))
        return None

    def _taken(self, job: RunnerJob) -> Runner:
        """A runner that goes on with the near checkpoint's own model, or else replaces it."""
        assert self._origin is not None
        with self._lock:
            near, self._near = self._near, None
        if near and self._latest(job)[0] < near.position <= self._valid_until(job):
            model = thawed(near.model) if near.is_frozen else near.model
            return Runner(job.stream, self._origin, near.position, model)
        # A model that grows needs room, and the other lanes' will have to be regrown as well.
        near, self._near_bytes = None, 0
        for each in _all():
            each._forget_near_after(job)
        return self._cloned(job)

    def _forget_near_after(self, job: RunnerJob) -> None:
        with self._lock:
            near = self._near
            if near and near.stream is job.stream and near.position > job.position:
                self._near, self._near_bytes = None, 0

    def _reserve(self, runner: Runner, job: RunnerJob) -> bool:
        """Count the runner's model as the near checkpoint, if it fits the budget."""
        learned = runner.position - job.user_start
        if self._near_bytes and self._measured_at <= learned < 1.05 * self._measured_at:
            return True  # measuring a plug-in takes as long as copying it
        size, self._measured_at = runner.model.nbytes, learned
        if size > self._room():
            self._near_bytes, self._too_large = 0, (runner.position, size)
            return False
        self._near_bytes = size
        return True

    def _room(self) -> int:
        return _NEAR_BUDGET_BYTES - sum(each._near_bytes for each in _all() if each is not self)

    def _keep(self, job: RunnerJob, near: _Near) -> None:
        with self._lock:
            if self._wants_near and near.position <= self._valid_until(job):
                self._near = near
            else:
                self._near_bytes = 0

    def last_stop(self, end: RunnerJob) -> int | None:
        """Where the run should stop before its end, to `hand_over` its model; None if nowhere."""
        is_wanted = self._near is None and self.regrowing_seconds(end) > _SLOW_SECONDS
        return end.position - self._margin if is_wanted and self.is_far(end) else None

    def hand_over(self, runner: Runner, end: RunnerJob) -> None:
        """Make the runner's model the near checkpoint. The runner goes on with a clone."""
        if not self._working.acquire(blocking=False):  # another thread is making one
            return
        try:
            if self._near is None and self._reserve(runner, end):
                model = frozen(runner.model)
                runner.model = model.clone()
                self._keep(end, _Near(end.stream, runner.position, model, True))
        finally:
            self._working.release()

    def want_near(self, wanted: bool) -> None:
        """Say whether a near checkpoint is worth its memory. It is, until this says otherwise."""
        with self._lock:
            self._wants_near = wanted
            if wanted:
                return
            held, size, self._near, self._near_bytes = [self._near], self._near_bytes, None, 0
        if size > _SLOW_TO_FREE_BYTES:  # this is the screen's thread
            with suppress(RuntimeError):
                threading.Thread(target=held.clear, name="spa-free", daemon=True).start()

    # What the run tells it

    def note_step(self, events: int, seconds: float) -> None:
        """Take note of how long the run took for some events, which it played in order."""
        self._events, self._seconds = self._events + events, self._seconds + seconds

    def offer(self, runner: Runner, cursor: int) -> None:
        """Keep a copy of the runner's model, if it is the viewed user's and the next one is due.

        Each copy covers the share of the user's events that it takes of the budget.
        """
        stream = runner.stream
        user = stream.user_at(runner.position)
        excess = self._seconds - self._events * _QUICK_EVENT
        if user != stream.user_at(cursor) or excess < _SECONDS_APART:
            return
        start, stop = stream.user_bounds[user : user + 2].tolist()
        models = {at: model for at, model in self._spaced.items() if start < at < stop}
        events = runner.position - max(models, default=start)
        seconds, share = events * self._event_seconds, events / (stop - start)
        allowed = min(seconds * _BYTES_PER_SECOND_SAVED, share * _SPACED_BUDGET_BYTES)
        if seconds < _SECONDS_APART or share * _MOST_SPACED < 1:
            return
        if allowed < 1.1 * self._latest_bytes * (self._latest_user == user):
            return  # it has only grown since it was measured
        self._latest_user, self._latest_bytes = user, runner.model.nbytes
        if self._latest_bytes <= allowed:
            self._spaced = models | {runner.position: runner.model.clone()}

    def forget_after(self, position: int) -> None:
        """The stream is edited: drop the models that have learned the event at `position`."""
        with self._lock:
            self._edits.append(position)
            self._spaced = {at: model for at, model in self._spaced.items() if at <= position}
            if self._near and self._near.position > position:
                self._near, self._near_bytes = None, 0


_ALL: WeakSet[Checkpoints] = WeakSet()  # memory is the process's, so one budget covers every race
_ALL_LOCK = threading.Lock()


def _all() -> list[Checkpoints]:
    with _ALL_LOCK:
        return list(_ALL)
