"""Taking one predictor through a stream, some events at a time."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from spa_core.clock import work_time
from spa_core.compiler import Array
from spa_core.evaluation.early import EarlyAnswers, EarlyOrder
from spa_core.evaluation.frozen_folds import FrozenFolds
from spa_core.evaluation.stream import Origin, Player, Reordering, Stream
from spa_core.predictors.event import Names
from spa_core.predictors.futures import UNSCORED
from spa_core.predictors.model import CHUNK as CHUNK
from spa_core.predictors.model import NO_LISTS, NO_OUTCOMES, Model
from spa_core.predictors.questions.next_action import ranking_of
from spa_core.predictors.structures.candidates import LISTED, OUTCOME
from spa_core.progress import Progress, silent

_SHORT = 256
_STEP = CHUNK // 4  # events between two reports of progress
_KEPT = ["action", "probability"]


class Runner:
    """Gives each user a model from `origin`. It begins at a user's first event, or with `model`.

    A runner either scores the stream's question, with `advance` at one depth, or only learns,
    with `learn_until`.
    """

    def __init__(self, stream: Stream, origin: Origin, position: int, model: Player | None = None):
        self.stream, self.origin, self.position = stream, origin, position
        self._user = stream.user_at(position)
        self.model = model or origin.for_user(self._user).clone()
        self.seconds = 0.0
        """CPU time spent predicting, scoring and learning."""
        self._reordered: _Reordered | None = None
        self._early: EarlyAnswers | None = None
        self._largest = 0
        self._longest = 0
        self._reached_limit = False

    @cached_property
    def reorders(self) -> bool:
        """Whether the model plays the events in another order, and so is not at `position`."""
        return self.stream.shares_one_model or self.stream.gives_whole_sessions(self.origin)

    def asked_at(self, position: int) -> int:
        """Where `learn_until` leaves the model as it is when it is asked about this event."""
        return position if self.reorders else self.stream.asked_at(position)

    def go_on_with(self, stream: Stream) -> None:
        """Take a stream that has grown. A runner that `reorders` keeps its own."""
        if not self.reorders:
            self.stream = stream

    def advance(
        self, stop: int, depth: int = 0, progress: Progress = silent
    ) -> tuple[Array, Array]:
        """Go on to `stop`. Returns each event's outcome, and its `depth` best candidates.

        A model that `reorders` may have far to go for that, which `progress` hears of.
        """
        began, count = work_time(), stop - self.position
        outcomes = np.empty(count, self.stream.question.outcome)
        lists = np.empty((count, depth), LISTED)
        self._run(stop, outcomes, lists, progress)
        self.seconds += work_time() - began
        return outcomes, lists

    def learn_until(self, stop: int, progress: Progress = silent) -> None:
        """Learn the events before `stop`, in steps between which `progress` can stop it.

        A model that `reorders` is left as it is when it is asked about the event at `stop`.
        """
        start = self.position
        if not self.reorders:  # otherwise a stop on the way might take the model too far
            for step in range(start, stop, _STEP):
                progress("Catching up", (step - start) / (stop - start))
                self._run(step, NO_OUTCOMES, NO_LISTS, progress)
        if start < stop or self.reorders:
            self._run(stop, NO_OUTCOMES, NO_LISTS, progress)

    def learn_since_asked(self, progress: Progress = silent) -> None:
        """Take a model that `reorders` on from there, to just before the event at `position`."""
        if self._reordered is not None:
            order, runner = self._reordered.order, self._reordered.runner
            runner.learn_until(int(order.turn[self.position - order.start]), progress)
            self.model = runner.model

    def model_for(self, coming: Array, names: Names) -> tuple[Model, Array, Names]:
        """The model that answers about a coming event, with the event and names as it has them."""
        if isinstance(self.model, FrozenFolds):
            return self.model.model_for(coming)
        return self.model, coming, names

    def rank(self, coming: Array, depth: int) -> tuple[Array, Array]:
        """What `advance` gives, for the ranking of a coming event that is not in the stream."""
        outcomes, lists = np.zeros(1, OUTCOME), np.zeros((1, depth), LISTED)
        ranking = ranking_of(self.stream.question)
        if isinstance(self.model, FrozenFolds):
            unscored = self.stream.futures(np.array([UNSCORED]))
            self.model.play(ranking, coming, outcomes, lists, unscored)
        else:
            ranking.score(self.model, coming, self.stream.names(self._user), outcomes, lists)
        return outcomes, lists

    @property
    def largest_model(self) -> int:
        """In bytes, over the users so far."""
        return max(self._largest, self.model.nbytes)

    @property
    def reached_limit(self) -> bool:
        """Whether any model so far has forgotten something to stay within its memory limit."""
        return self._reached_limit or self.model.reached_limit

    def _run(self, stop: int, outcomes: Array, lists: Array, progress: Progress) -> None:
        stream, first = self.stream, self.position
        if stream.shares_one_model:
            self._run_reordered(stop, outcomes, lists, progress)
            self.position = stop
            return
        is_early = len(outcomes) > 0 and stream.asks_early
        bounds = stream.user_bounds[self._user : stream.user_at(stop) + 2].tolist()
        for start, end in pairwise(bounds):
            reached = min(end, stop)
            part = slice(self.position - first, reached - first)
            if self.reorders:
                if reached > self.position or outcomes is NO_OUTCOMES:
                    self._run_reordered(reached, outcomes[part], lists[part], progress)
            elif is_early and reached > self.position:
                self._run_early(reached, outcomes[part], lists[part], progress)
            else:
                events, positions = stream.events, np.arange(self.position, reached)
                self._play(events[self.position : reached], positions, outcomes[part], lists[part])
            self.position = reached
            if reached == end < len(stream):
                # Measuring takes longer than a short user, so only likely records are measured.
                if end - start > min(self._longest, max(self._longest // 2, _SHORT)):
                    self._longest = max(self._longest, end - start)
                    self._largest, self._reached_limit = self.largest_model, self.reached_limit
                self._restart(self._user + 1)

    def _restart(self, user: int) -> None:
        was, fresh = self.origin.for_user(self._user), self.origin.for_user(user)
        self.model = self.model.restarted(fresh) if fresh is was else fresh.clone()  # type: ignore[arg-type]
        self._user, self._reordered, self._early = user, None, None

    def _play(self, events: Array, positions: Array, outcomes: Array, lists: Array) -> None:
        """Give the model some events of its user, and score them if there are `outcomes`."""
        question, names = self.stream.question, self.stream.names(self._user)
        futures = self.stream.futures(positions)
        if isinstance(self.model, FrozenFolds):
            self.model.play(question, events, outcomes, lists, futures)
        elif len(outcomes):
            question.score(self.model, events, names, outcomes, lists, futures)
        else:
            self.model.run(events, names)

    def _run_early(self, stop: int, outcomes: Array, lists: Array, progress: Progress) -> None:
        stream, first, names = self.stream, self.position, self.stream.names(self._user)
        order = stream.early_order(first)
        early = self._early = self._early or EarlyAnswers(stream.question, lists.shape[1])
        for position in early.lacks(order, first, stop).tolist():
            if not early.score_from_ranking(position, stream.events[position], names):
                order = stream.early_order(0)
                early = self._asked_again(order, lists.shape[1], progress)
                break
        self._play_early(early, order, first, stop, outcomes, lists)

    def _asked_again(self, order: EarlyOrder, depth: int, progress: Progress) -> EarlyAnswers:
        """Play the user's events so far anew, for the answers that this runner did not get."""
        self._restart(self._user)
        start, outcome = int(self.stream.user_bounds[self._user]), self.stream.question.outcome
        # Old sessions go on in this log, so more rankings are worth their time.
        actions = len(self.stream.names(self._user).actions)
        early = self._early = EarlyAnswers(self.stream.question, depth, actions)
        for first, stop in pairwise([*range(start, self.position, _STEP), self.position]):
            progress("Catching up", (first - start) / (self.position - start))
            unused = np.empty(stop - first, outcome), np.empty((stop - first, depth), LISTED)
            self._play_early(early, order, first, stop, *unused)
        return early

    def _play_early(
        self,
        early: EarlyAnswers,
        order: EarlyOrder,
        first: int,
        stop: int,
        outcomes: Array,
        lists: Array,
    ) -> None:
        stream = self.stream
        parts = [(first, stop, False)]
        if stream.is_growing and stream.question.needs_only_a_ranking:
            parts = early.between_pauses(order, first, stop)
        for start, end, is_after_pause in parts:
            if is_after_pause:
                assert isinstance(self.model, Model)
                early.keep_ranking(self.model, stream.events[start - 1], stream.names(self._user))
            part = slice(start - first, end - first)
            early.play(order, start, end, self._play, outcomes[part], lists[part])

    def _run_reordered(self, stop: int, outcomes: Array, lists: Array, progress: Progress) -> None:
        if self._reordered is None:
            order = self.stream.reordering(self._user)
            origin = Origin([self.origin.for_user(self._user)])
            self._reordered = _Reordered(order, Runner(order.stream, origin, 0, self.model))
        try:
            if len(outcomes):
                self._reordered.score(self.position, stop, outcomes, lists, progress)
            else:
                self._reordered.learn_until(stop, progress)
        finally:
            self.model = self._reordered.runner.model


class _Reordered:
    """Runs a model that plays the events in an order of its own, and sorts its outcomes back.

    Its runner may have one of these in turn, as when one model for everyone needs whole sessions.
    """

    def __init__(self, order: Reordering, runner: Runner) -> None:
        self.order, self.runner = order, runner
        self._outcomes: Array | None = None
        self._lists: Array = NO_LISTS

    def score(
        self, start: int, stop: int, outcomes: Array, lists: Array, progress: Progress
    ) -> None:
        """Play as far as the events `start:stop` need, and fill in their outcomes and lists."""
        order, runner, depth = self.order, self.runner, lists.shape[1]
        if self._outcomes is None:
            self._outcomes = np.empty(len(order.stream), outcomes.dtype)
            self._lists = np.empty((len(order.stream), depth), [("action", "i4"), ("share", "f4")])
        turns = order.turn[start - order.start : stop - order.start]
        needed = int(turns.max()) + 1
        while runner.position < needed:
            progress("Catching up", runner.position / len(order.stream))
            due = slice(runner.position, min(runner.position + _STEP, needed))
            self._outcomes[due], listed = runner.advance(due.stop, depth, progress)
            self._lists[due] = listed[_KEPT]
        outcomes[:], lists[_KEPT] = self._outcomes.take(turns), self._lists[turns]

    def learn_until(self, position: int, progress: Progress) -> None:
        """Leave the model as it is when it is asked about the event at `position`."""
        stream, turn, start = self.order
        is_past_end = position - start >= len(turn)
        needed = len(stream) if is_past_end else self.runner.asked_at(int(turn[position - start]))
        if needed < self.runner.position:
            self.runner = Runner(stream, self.runner.origin, 0)
        self.runner.learn_until(needed, progress)
