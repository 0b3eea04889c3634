"""The protocol `pooled`: one model for everyone."""

from dataclasses import dataclass, replace

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.options import ScoringOptions
from spa_core.evaluation.stream import Reordering, Stream
from spa_core.logs.arrival import events_by_arrival, whole_sessions_by_arrival
from spa_core.logs.log import Log, owners
from spa_core.predictors.event import is_one_session
from spa_core.predictors.futures import UNSCORED
from spa_core.predictors.numbering import number_log
from spa_core.predictors.predictor import Predictor
from spa_core.progress import Progress


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledStream(Stream):
    """One model learns from all users. The stream still lists them one after another."""

    protocol, title = "pooled", "One model for everyone"
    rule = "It learns from all users, in the order they acted."
    held_out = "users"
    shares_one_model = learns_from_others = True

    everyone: Array
    """All users' events, in the order in which the model plays them."""
    turn: Array
    """By index in the log: each event's place in `everyone`."""

    @classmethod
    def under(cls, log: Log, scoring: ScoringOptions, pretrain: Log | None) -> "PooledStream":
        """The stream for `log`, whose users act in time order, or as the file has them."""
        start = Stream.after(pretrain, scoring.order)
        is_whole = scoring.order == "sessions" or log.time is None
        came = whole_sessions_by_arrival(log) if is_whole else events_by_arrival(log)
        everyone, names, _ = number_log(log, start.names(0), came, one_user=True)
        everyone["opens"][0] = not is_one_session(start.pretraining)
        turn, shared = np.argsort(came), names(0)
        source = came[np.argsort(owners(log.user_bounds)[came], kind="stable")]
        own = everyone[turn[source]], log.user_bounds, lambda user: shared
        before = start.pretraining, start.pretraining_names
        return cls(*own, *before, source, everyone=everyone, turn=turn)

    @classmethod
    def why_not(cls, log: Log, is_pretrained: bool, has_base: bool) -> str:
        return "With only one user, it is the same as personal." if len(log.users) == 1 else ""

    @classmethod
    def train(
        cls, predictor: Predictor, log: Log, scoring: ScoringOptions, progress: Progress
    ) -> None:
        predictor.learn_log(log, progress, order=cls.under(log, scoring, None).turn.argsort())

    @property
    def training_size(self) -> int:
        return len(self.pretraining) + len(self.everyone)

    def reordering(self, user: int) -> Reordering:
        turns, positions = self._turns(), np.full(len(self.everyone), UNSCORED, np.int32)
        positions[turns] = np.arange(len(self))
        played = self.of_one_user(self.everyone, self.names(0))
        return Reordering(replace(played, taken_from=self.taking(positions)), turns, 0)

    @property
    def _played(self) -> Array:
        return self.everyone

    def is_new(self) -> Array:
        highest = np.maximum.accumulate(self.everyone["action"])
        known = len(self.pretraining_names.actions)
        first = (np.diff(highest, prepend=-1) > 0) & (highest >= known)
        is_new: Array = first[self._turns()]
        return is_new

    def _turns(self) -> Array:
        """`turn`, by position in the stream."""
        return self.turn[self.in_log(np.arange(len(self)))]
