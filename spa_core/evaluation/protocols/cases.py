"""The protocol `cases`: a frozen model on unseen sessions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.frozen_folds import FoldModel, FrozenFolds
from spa_core.evaluation.options import ScoringOptions
from spa_core.evaluation.protocols.folds import TRAINING_ONLY, in_folds, train_folds
from spa_core.evaluation.stream import Origin, Stream
from spa_core.logs.log import Log, changes, owners
from spa_core.predictors.event import Names, session_starts
from spa_core.predictors.model import NO_EVENTS
from spa_core.predictors.numbering import Order, number_log, renumbered, with_ends
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.structures.frozen import frozen
from spa_core.progress import Progress, silent


@dataclass(frozen=True, eq=False, kw_only=True)
class CasesStream(Stream):
    """Each session is scored by a frozen model of the other folds' sessions.

    Its events are those that are scored: each session's from the second on, and then its end. An
    event's slot is its session's number, counting those that are only learned too.
    """

    protocol, title = "cases", "A frozen model on unseen sessions"
    rule = "The first action is given; the end is scored."
    unit, held_out = "session", "sessions"
    has_folds = has_ends = is_frozen = learns_from_others = True
    # Events weigh equally, and a frozen model does not warm up.
    fixed_settings = MappingProxyType({"average": "micro", "warmup": 0.0})

    firsts: Array
    """By session: its first event, which is given."""
    fold: Array
    """By session. It is TRAINING_ONLY for one that is never scored."""
    training: Callable[[int], Array]
    """By fold: the sessions that its model learns."""

    @classmethod
    def under(cls, log: Log, scoring: ScoringOptions, pretrain: Log | None) -> "CasesStream":
        """The stream for `log`, with its sessions in folds unless there is a `pretrain` log."""
        log, fold = cls._in_folds(log, scoring, pretrain)
        taught, known = NO_EVENTS, Names()
        if pretrain is not None:
            taught, known, _ = cls._whole_sessions(pretrain, known)
        whole, shared, source = cls._whole_sessions(log, known)
        in_log = owners(log.session_bounds)[source[whole["opens"]]]
        session, fold = whole["opens"].cumsum() - 1, fold[in_log]

        def training(number: int) -> Array:
            return whole[fold[session] != number] if pretrain is None else taught

        kept = np.flatnonzero(~whole["opens"] & (fold[session] != TRAINING_ONLY))
        if not len(kept):
            raise InputError(
                f"--protocol {cls.protocol} gives each session's first action and scores the rest, "
                f"but the scored sessions of {log.name} have only one each. Check its sessions "
                "with `spa-tui inspect`."
            )
        scored = whole[kept]
        scored["session"], scored["opens"] = session[kept], whole["opens"][kept - 1]
        user = owners(cls._bounds_of_users(log))[source[kept]]
        bounds = np.append(np.flatnonzero(changes(user)), len(kept))
        own = scored, bounds, lambda user: shared, NO_EVENTS, shared, source[kept]
        return cls(*own, firsts=whole[whole["opens"]], fold=fold, training=training)

    @classmethod
    def _whole_sessions(cls, log: Log, known: Names) -> tuple[Array, Names, Array]:
        """A log's events a session at a time, their names, and each one's index in the log."""
        events, names, source = number_log(log, known, cls._order(log), one_user=True)
        own = names(0).copy()
        source = np.arange(len(log)) if source is None else source
        if not cls.has_ends:
            return events, own, source
        lasts = np.append(np.flatnonzero(events["opens"])[1:], len(events)) - 1
        # An end is shown with its session's last event.
        return with_ends(events, own), own, np.insert(source, lasts, source[lasts])

    @classmethod
    def _order(cls, log: Log) -> Order | Array:
        return "sessions"

    @classmethod
    def _in_folds(
        cls, log: Log, scoring: ScoringOptions, pretrain: Log | None
    ) -> tuple[Log, Array]:
        return in_folds(log, scoring, log.session_bounds, "session", pretrain)

    @classmethod
    def _bounds_of_users(cls, log: Log) -> Array:
        return log.user_bounds

    @classmethod
    def why_not(cls, log: Log, is_pretrained: bool, has_base: bool) -> str:
        if has_base:
            return "It trains its own frozen model, so it takes no --base."
        is_alone = len(log.sessions) == 1 and not is_pretrained
        return "It needs a second session, or a --pretrain log." if is_alone else ""

    @classmethod
    def train(
        cls, predictor: Predictor, log: Log, scoring: ScoringOptions, progress: Progress
    ) -> None:
        predictor.fit(log, progress)

    @cached_property
    def training_size(self) -> int:
        return len(self.training(0)) * (int(self.fold.max()) + 1)

    def given(self, slot: int) -> Array:
        return self.firsts[slot : slot + 1]

    @property
    def _given_events(self) -> Array:
        return self.firsts

    def first_events(self, count: int) -> Stream:
        starts = session_starts(self.events)
        kept = np.flatnonzero(np.arange(len(self)) - starts < count)
        bounds, source = kept.searchsorted(self.user_bounds), self.in_log(kept)
        cut = replace(self, events=self.events[kept], user_bounds=bounds, source=source)
        return replace(cut, taken_from=self.taking(kept))

    def start(self, predictor: Predictor, progress: Progress = silent) -> Origin:
        shared = self.pretraining_names

        def trained(number: int, progress: Progress) -> FoldModel:
            # Numbered as if the scored sessions did not exist, and only then with their names.
            events, learned = renumbered(self.training(number), shared, shared.copy(0, 0))
            model, names = predictor.new_model(), learned(0).copy()
            model.fit(events, names, progress)
            actions = names.actions.encode(shared.actions.names)
            states = names.states.encode(shared.states.names)
            return FoldModel(frozen(model), names, actions, states)

        folds, seconds = train_folds(trained, self.event_folds(), predictor, progress)
        return Origin([FrozenFolds(folds, self.fold, self.firsts)], seconds)

    def event_folds(self) -> Array:
        folds: Array = self.fold[self.events["session"]]
        return folds

    def is_new(self) -> Array:
        fold, is_new = self.event_folds(), np.zeros(len(self), bool)
        for number in np.unique(fold).tolist():
            own = self.events["action"][fold == number]
            is_new[fold == number] = ~np.isin(own, self.training(number)["action"])
        return is_new
