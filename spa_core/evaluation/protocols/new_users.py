"""The protocol `new-users`: a base model, and then personal learning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.options import ScoringOptions
from spa_core.evaluation.protocols.folds import in_folds, train_folds
from spa_core.evaluation.stream import Origin, Stream
from spa_core.logs.log import Log
from spa_core.predictors.event import Names
from spa_core.predictors.model import NO_EVENTS, Model
from spa_core.predictors.numbering import number_log, renumbered
from spa_core.predictors.plugins.adapter import PluginPredictor
from spa_core.predictors.predictor import Predictor
from spa_core.progress import Progress, silent


class _Training(NamedTuple):
    """What one fold's model learns, numbered as that model would number it."""

    events: Array
    user_bounds: Array
    names: Names


@dataclass(frozen=True, eq=False, kw_only=True)
class NewUsersStream(Stream):
    """Each user starts from a base that was learned from the other folds' users."""

    protocol, title = "new-users", "A shared base, then personal"
    rule = "Each user starts from what other users did."
    held_out = "users"
    has_folds = makes_base = learns_from_others = True

    fold: Array
    """By index in the log: each event's fold."""
    training: Callable[[int], _Training]
    """By fold."""
    known: Sequence[int]
    """By fold: how many actions its base has seen."""
    min_users: int

    @classmethod
    def under(cls, log: Log, scoring: ScoringOptions, pretrain: Log | None) -> "NewUsersStream":
        """The stream for `log`, with its users in folds unless there is a `pretrain` log."""
        log, user_fold = in_folds(log, scoring, log.user_bounds, "user", pretrain)
        sizes, blank, taught = np.diff(log.user_bounds), Names(), None
        fold = np.repeat(user_fold, sizes)
        if pretrain is not None:
            taught = number_log(pretrain, blank, scoring.order, one_user=True)
        events, names, source = number_log(log, blank, scoring.order, one_user=True)
        everyone = names(0)

        def training(number: int) -> _Training:
            if taught is not None and pretrain is not None:
                return _Training(taught.events, pretrain.user_bounds, taught.names(0).copy())
            others, own = renumbered(events[fold != number], everyone, blank)
            return _Training(others, _bounds(sizes[user_fold != number]), own(0).copy())

        scored, known, place = events.copy(), [], np.zeros(len(sizes), np.int64)
        names_by_fold: list[Callable[[int], Names]] = []
        for number in range(int(fold.max()) + 1):
            base, bounds = training(number).names, _bounds(sizes[user_fold == number])
            scored[fold == number], own = renumbered(events[fold == number], everyone, base, bounds)
            names_by_fold.append(own)
            known.append(len(base.actions))
            place[user_fold == number] = np.arange(len(bounds) - 1)

        @lru_cache(8)
        def names_of(user: int) -> Names:
            return names_by_fold[int(user_fold[user])](int(place[user]))

        stream = scored, log.user_bounds, names_of, NO_EVENTS, blank, source
        return cls(*stream, fold=fold, training=training, known=known, min_users=scoring.min_users)

    @classmethod
    def why_not(cls, log: Log, is_pretrained: bool, has_base: bool) -> str:
        if has_base:
            return "With --base, personal already measures this."
        is_alone = len(log.users) == 1 and not is_pretrained
        return "It needs a second user, or a --pretrain log." if is_alone else ""

    @classmethod
    def train(
        cls, predictor: Predictor, log: Log, scoring: ScoringOptions, progress: Progress
    ) -> None:
        if isinstance(predictor, PluginPredictor):
            predictor.fit_base(log, min_users=scoring.min_users, order=scoring.order)
        else:
            super().train(predictor, log, scoring, progress)

    @property
    def training_size(self) -> int:
        return len(self.fold) * len(self.known)

    def start(self, predictor: Predictor, progress: Progress = silent) -> Origin:
        def base(number: int, progress: Progress) -> Model:
            events, bounds, names = self.training(number)
            return predictor.new_model().fit_base(events, bounds, names, self.min_users, progress)

        user_fold = self._user_folds()
        bases, seconds = train_folds(base, user_fold, predictor, progress)
        return Origin([bases[number] for number in user_fold.tolist()], seconds)

    def event_folds(self) -> Array:
        folds: Array = self.fold[self.in_log(np.arange(len(self)))]
        return folds

    def _known_actions(self) -> Array:
        return np.array(self.known)[self._user_folds()]

    def _user_folds(self) -> Array:
        return self.fold[self.in_log(self.user_bounds[:-1])]


def _bounds(sizes: Array) -> Array:
    return np.append(0, sizes.cumsum())
