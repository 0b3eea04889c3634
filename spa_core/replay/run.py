"""One predictor's run over a stream, worked out in short steps by background threads."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from spa_core.clock import work_time
from spa_core.compiler import Array, Program
from spa_core.errors import Cancelled, PredictorError, is_out_of_memory
from spa_core.evaluation.runner import CHUNK, Runner
from spa_core.evaluation.stream import Stream
from spa_core.predictors.event import NOTHING
from spa_core.predictors.predictor import WORTH_COMPILING, Predictor
from spa_core.predictors.structures.candidates import LISTED, OUTCOME
from spa_core.replay.checkpoints import STEP_SECONDS, Checkpoints, MakeOrigin, RunnerJob
from spa_core.replay.queries import Queries, Query
from spa_core.replay.results import StoredResults
from spa_core.replay.tallies import Tallies

IDLE = 4
"""The first part of the urgency of work that nothing is waiting for."""

_LOOKAHEAD = 8  # events past the cursor that are worth interpreting
_NEAR = 20_000
_AT_ONCE_SECONDS, _SOON_SECONDS = 0.3, 1.0
_COMPLETING_COST = 10  # of reading an action's text, in events learned


class Run:
    """A predictor's outcomes and predictions over a stream, as far as they are worked out.

    `upcoming` is the coming event after the stream's last. One thread at a time calls `step`. The
    screen's thread reads the results, and calls the other methods.
    """

    def __init__(
        self,
        predictor: Predictor,
        stream: Stream,
        upcoming: Array,
        depth: int,
        make_origin: MakeOrigin | None = None,
    ) -> None:
        self.predictor, self.stream, self.upcoming = predictor, stream, upcoming
        self.results = StoredResults(len(stream) + 1, depth, stream.question)
        self.queries = Queries()
        self.tallies = Tallies(stream)
        self.scored = 0
        """How many events have their outcome stored."""
        self.predicted = 0
        """How many positions have their prediction stored: one more, once the end is reached."""
        self.reached_limit = False
        """Whether a model has by then forgotten something to stay within its memory limit."""
        self.error: str | None = stream.question.refusal(predictor) or None
        self._stopped = False
        self.training: float | None = None
        """While what its users start from is being trained: the share that is done."""
        self._on_progress: Callable[[], object] = lambda: None
        self._checkpoints = Checkpoints(make_origin or partial(stream.start, predictor))
        self._runner: Runner | None = None
        self._outdated: Runner | None = None  # freeing takes a while, so the next step does it
        self._next = 0  # the first position still to be worked out
        self._claimed = 0  # how far the runner has gone, or is going
        self._restarts = 0  # a step that began before the latest restart is thrown away
        self._edits = 0  # how often the stream has changed other than by growing
        self._stride = 1
        self._has_spare_memory = True
        self._lock = threading.Lock()

    @property
    def stopped(self) -> bool:
        """Whether its work is called off for good, even in the middle of a long step."""
        return self._stopped

    @stopped.setter
    def stopped(self, stopped: bool) -> None:
        self._stopped = stopped
        if stopped:  # its models must not wait for the garbage collector
            with self._lock:
                self._restart_at(self._next)
            self._outdated = None
            self.queries.runner.clear()
            self._checkpoints.want_near(False)

    @property
    def is_compiling(self) -> bool:
        """Whether the machine code for its figures is still to come."""
        return bool(self._uncompiled(()))

    @property
    def uncompiled(self) -> list[Program]:
        """The programs that its figures or its queries need, and that have no machine code yet."""
        return self._uncompiled(self.queries.wanted)

    def _uncompiled(self, queries: Iterable[Query]) -> list[Program]:
        if (algorithm := self.predictor.current_algorithm) is None:
            return []
        actions, programs = self.stream.names(0).actions.names, [algorithm.program]
        programs += self.stream.question.scoring_programs(algorithm, actions)
        for question in {query.question for query in queries}:
            programs += question.answering_programs(algorithm, actions)
        return [each for each in dict.fromkeys(programs) if each.compiled is None]

    @property
    def takes_sessions(self) -> bool:
        """Whether its model keeps sessions apart. This is known after the first step."""
        return self._checkpoints.takes_sessions

    @property
    def whole_sessions(self) -> bool:
        """Whether the stream's sessions overlap, but its model is given each one whole."""
        return not self.takes_sessions and self.stream.has_overlap

    def urgency(self, cursor: int) -> tuple[int, float] | None:
        """Its place in the scheduler's queue, lowest first; None if it has nothing to do for now.

        Far from the cursor, one run finishes before another starts, so few models are large.
        """
        if self.error or self.stopped:
            return None
        if query := self._due_query():
            place = query.position + (query.kind == "matches")
            # After a typed action, every lane's figures come before any lane's suggestion.
            return (1, place + 1) if self.stream.is_growing else (-1, place - cursor)
        if self.tallies.are_behind(self.scored):
            return 0, 0
        if (urgency := self._urgency(cursor)) is None and (job := self._idle_job(cursor)):
            return IDLE, -self._checkpoints.regrowing_seconds(job)
        return urgency

    def gives_way(self, cursor: int) -> bool:
        """Whether its next step should wait for the screen to draw, since both need the GIL.

        That is so when it has its results at the cursor, and is interpreting events ahead of it
        or, as after an undo, has a model to set up.
        """
        if self.predicted <= cursor or self.tallies.are_behind(self.scored):
            return False
        if self.stream.is_growing:
            return self._runner is None
        is_ahead = self._next > cursor + _LOOKAHEAD // 2
        return is_ahead and not self.queries.wanted and self.is_compiling

    def _idle_job(self, cursor: int) -> RunnerJob | None:
        """Once the run has ended: the job for the cursor, if it would have far to go."""
        has_ended = self._next > len(self.stream)
        if not has_ended or self._checkpoints.is_in_use or self._checkpoints.is_quick:
            return None
        job = self.runner_job(min(cursor, len(self.stream)))
        return job if self._checkpoints.is_far(job) else None

    def _far_fork(self) -> RunnerJob | None:
        """In a "what if": the job for its starting model, while that has far to go."""
        return self._checkpoints.far_fork if self._runner is None else None

    def _due_query(self) -> Query | None:
        unanswered = (each for each in self.queries.wanted if each not in self.queries.answers)
        return next(filter(self._can_answer, unanswered), None)

    def _can_answer(self, query: Query) -> bool:
        """Whether the run has come that far, and need not wait for machine code."""
        stream, position = query.stream, query.position
        if stream is not self.stream or self.predicted <= position:
            return False
        if position == len(stream) and self._next <= position:
            return False
        if query.kind == "matches" or not self.uncompiled:
            return True
        learned = position - stream.user_bounds[stream.user_at(position)] + stream.training_size
        return bool(learned * _COMPLETING_COST <= WORTH_COMPILING)

    def _urgency(self, cursor: int) -> tuple[int, float] | None:
        if self._next > len(self.stream):
            return None
        return self._urgency_of_reaching(cursor, self.stream.training_size)

    def _urgency_of_reaching(self, target: int, training_size: int) -> tuple[int, float] | None:
        cost = self.predictor.interpreting_cost
        distance = target - self._next if self._runner else target + training_size
        is_ahead = self._next > target + _LOOKAHEAD
        if self.is_compiling and (is_ahead or distance * cost > WORTH_COMPILING):
            return None
        if job := self._far_fork():
            seconds = job.checkpoints.seconds_left(job)
            if seconds < _AT_ONCE_SECONDS:  # the slowest of these first, so that all end sooner
                return 1, -seconds
            # Quick ones next. Then the slowest, which are large and must grow while there is room.
            return (2, seconds) if seconds < _SOON_SECONDS else (3, -seconds)
        if not self.predicted and self._runner is None and training_size > _NEAR:
            # Training is one long step, so those that are trained catch up first, then quick ones.
            return 2, cost
        # Where there is much to train, the others begin before this one has gone far ahead.
        if -_NEAR <= self._next - target <= (_NEAR // 40 if training_size > _NEAR else _NEAR):
            return 1, self._next
        return 2 if self._next < target else 3, -cost

    def caught_up(self, cursor: int) -> float:
        """The share that is done of the work that the figures at `cursor` need."""
        return self.scored / max(cursor, 1)

    def step(self, cursor: int, on_progress: Callable[[], object]) -> bool:
        """Do about a frame's worth of work, or all the training, which `on_progress` hears of.

        Returns False if it only moved a checkpoint, which changes nothing that is shown.
        """
        self._on_progress, self._outdated = on_progress, None
        try:
            if query := self._due_query():
                self._answer(query)
            elif self.tallies.are_behind(self.scored):
                pass
            elif job := self._idle_job(cursor):
                self._approach(job)
                return False
            elif job := self._far_fork():  # in steps, so that other lanes need not wait
                job.checkpoints.approach(job)
                return False
            else:
                self._advance(cursor)
                if self.stream.is_growing and self._runner and self._next == len(self.stream):
                    self._advance(cursor)  # the upcoming event, which needs no step of its own
            with self._lock:
                self.tallies.fill(self.results.trace, self.scored)
        except Cancelled:
            pass
        except PredictorError as error:
            self.error = str(error)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            self.fail_for_memory()
        finally:
            self.training = None
        return True

    def fail_for_memory(self) -> None:
        """Give up, and free the model for the other runs."""
        self._runner, self.error = None, "Out of memory."
        self._do_without_near_checkpoint()

    def _do_without_near_checkpoint(self) -> None:
        self._has_spare_memory = False
        self._checkpoints.want_near(False)

    def _approach(self, job: RunnerJob) -> None:
        try:
            self._checkpoints.approach(job)
        except MemoryError:  # the figures do not need a checkpoint, so the run has not failed
            self._do_without_near_checkpoint()

    def _answer(self, query: Query) -> None:
        with self._lock:
            stream, upcoming, runner, edits = self.stream, self.upcoming, self._runner, self._edits
            job = self._checkpoints.job(stream, upcoming, query.position)
        if stream is not query.stream:
            return
        # At the end of a growing stream its own model is in place, and no second one is needed.
        is_at_end = runner is not None and query.position == runner.position == len(stream)
        if runner is None or runner.reorders or not is_at_end:
            check = partial(self._cancel_if_unwanted, query)
            runner = self.queries.runner.at(edits, job.as_asked(check), check)
        self.queries.keep(query, query.answer(runner, upcoming))

    def _cancel_if_unwanted(self, query: Query, doing: str, share: float | None) -> None:
        if self.stopped or all(each.position < query.position for each in self.queries.wanted):
            raise Cancelled

    def _advance(self, cursor: int) -> None:
        with self._lock:
            stream, upcoming, depth = self.stream, self.upcoming, self.results.depth
            restarts, start, runner = self._restarts, self._next, self._runner
            if start > len(stream):
                return
            end = self._checkpoints.job(stream, upcoming, len(stream))
            last_stop = self._checkpoints.last_stop(end)
            limit = last_stop if last_stop is not None and start < last_stop else len(stream)
            stop = self._claimed = min(start + self._stride, limit)
        check = partial(self._cancel_if_outdated, restarts)
        if runner is None:
            report = partial(self._report_training, restarts)
            runner = replace(end, position=start)(report, scores=True)
        else:
            runner.go_on_with(stream)

        began, is_interpreted = work_time(), self.is_compiling
        if start < stop:
            outcomes, lists = runner.advance(stop, depth, check)
        elif stream.is_frozen:  # nothing follows the last case's end
            outcomes, lists = np.zeros(1, OUTCOME), np.zeros((1, depth), LISTED)
            lists["action"] = NOTHING
        elif runner.reorders:  # its own stream ends with the upcoming event
            outcomes, lists = runner.advance(stop + 1, depth)
        else:
            outcomes, lists = runner.rank(upcoming, depth)
        seconds = work_time() - began
        if start < stop:
            self._fit_stride(stop - start, seconds)

        with self._lock:
            if restarts != self._restarts or (stream is not self.stream and self.whole_sessions):
                return
            self._runner, self.reached_limit = runner, runner.reached_limit
            if start == stop and upcoming is not self.upcoming:
                return
            self.results.write(slice(start, start + len(outcomes)), outcomes, lists)
            self.scored, self._next = max(self.scored, stop), start + len(outcomes)
            self.predicted = max(self.predicted, self._next)
            if self._next > len(stream) and not self.stream.is_growing:
                self._runner = None
        if start == stop or runner.reorders or stream.is_frozen or is_interpreted:
            return
        self._checkpoints.note_step(stop - start, seconds)
        if stop == last_stop:
            self._checkpoints.hand_over(runner, end)
        elif not self.stream.is_growing:
            self._checkpoints.offer(runner, cursor)

    def _fit_stride(self, events: int, seconds: float) -> None:
        fitting = int(events * STEP_SECONDS / max(seconds, 1e-5))
        self._stride = max(min(fitting, 16 * self._stride, CHUNK), 1)

    def _report_training(self, restarts: int, doing: str, share: float | None) -> None:
        self._cancel_if_outdated(restarts, doing, share)
        if (rounded := round(share or 0, 2)) != self.training:
            self.training = rounded
            self._on_progress()

    def _cancel_if_outdated(self, restarts: int, doing: str, share: float | None) -> None:
        if self.stopped or restarts != self._restarts:
            raise Cancelled

    def runner_job(self, position: int) -> RunnerJob:
        """What gives any thread its own runner at `position`, in the stream as it is now."""
        with self._lock:
            return self._checkpoints.job(self.stream, self.upcoming, position)

    def want_near_checkpoint(self, wanted: bool) -> None:
        """Say whether its model may be asked for at the cursor, as a lane's may."""
        self._checkpoints.want_near(wanted and self._has_spare_memory and not self.stopped)

    def deepen(self, depth: int) -> None:
        """Keep longer lists from now on. The figures stay while they are filled in."""
        if depth > self.results.depth:
            with self._lock:
                self.results.deepen(depth)
                self._restart_at(0)

    def change_stream(self, stream: Stream, upcoming: Array, shared: int) -> None:
        """Go on with a stream whose first `shared` events are the same as the present one's."""
        with self._lock:
            was = _event_at(self.stream, self.upcoming, shared)
            now = _event_at(stream, upcoming, shared)
            is_same_event = all(was[each] == now[each] for each in ("session", "state", "opens"))
            has_only_grown = shared == len(self.stream) < len(stream)
            self.stream, self.upcoming = stream, upcoming
            is_edit = self.whole_sessions or not has_only_grown
            self._edits += is_edit
            if self.whole_sessions:
                # An event that joins an early session changes what all later sessions are told.
                shared = int(stream.user_bounds[stream.user_at(min(shared, self._next))])
                is_same_event = False
            # A plug-in that was asked about a new session has left the old one for good.
            has_left = was["opens"] and not now["opens"] and shared == self._claimed
            if shared < self._claimed or has_left or self.whole_sessions:
                self._restart_at(min(shared, self._next))
            self.scored, self._next = min(self.scored, shared), min(self._next, shared)
            self.predicted = min(self.predicted, shared + is_same_event)
            if is_edit:
                self._checkpoints.forget_after(shared)
            self.tallies.change_stream(stream, shared)

    def _restart_at(self, position: int) -> None:
        self._outdated = self._runner or self._outdated
        self._runner, self._next, self._claimed = None, position, position
        self._restarts += 1


def _event_at(stream: Stream, upcoming: Array, position: int) -> np.void:
    event: np.void = stream.events[position] if position < len(stream) else upcoming[0]
    return event
