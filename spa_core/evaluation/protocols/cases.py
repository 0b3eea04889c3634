"""The protocol `cases`: a frozen model on unseen sessions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.frozen_folds import FoldModel, FrozenFolds
from spa_core.evaluation.options import ScoringOptions
from spa_core.evaluation.protocols.folds import in_folds, train_folds
from spa_core.evaluation.stream import Origin, Stream
from spa_core.logs.log import Log
from spa_core.predictors.event import Names
from spa_core.predictors.model import NO_EVENTS
from spa_core.predictors.numbering import number_log, renumbered, with_ends
from spa_core.predictors.predictor import Predictor
from spa_core.progress import Progress, silent


@dataclass(frozen=True, eq=False, kw_only=True)
class CasesStream(Stream):
    """Each session is scored by a frozen model of the other folds' sessions.

    Its events are those that are scored: each session's from the second on, and then its end. An
    event's slot is its session's index in the log.
    """

    protocol, title = "cases", "A frozen model on unseen sessions"
    rule = "The first action is given; the end is scored."
    unit, held_out = "session", "sessions"
    has_folds = is_frozen = learns_from_others = True
    # Events weigh equally, and a frozen model does not warm up.
    fixed_settings = MappingProxyType({"average": "micro", "warmup": 0.0})

    firsts: Array
    """By session: its first event, which is given."""
    fold: Array
    """By session."""
    training: Callable[[int], Array]
    """By fold: the sessions that its model learns, each with its end."""

    @classmethod
    def under(cls, log: Log, scoring: ScoringOptions, pretrain: Log | None) -> "CasesStream":
        """The stream for `log`, with its sessions in folds unless there is a `pretrain` log."""
        log, fold = in_folds(log, scoring, log.session_bounds, "session", pretrain)
        taught, known = NO_EVENTS, Names()
        if pretrain is not None:
            taught, names, _ = number_log(pretrain, known, "sessions", one_user=True)
            known = names(0).copy()
            taught = with_ends(taught, known)
        events, names, _ = number_log(log, known, "sessions", one_user=True)
        shared = names(0).copy()
        whole = with_ends(events, shared)
        session = whole["opens"].cumsum() - 1

        def training(number: int) -> Array:
            return whole[fold[session] != number] if pretrain is None else taught

        scored = whole[~whole["opens"]]
        scored["session"], scored["opens"] = session[~whole["opens"]], events["opens"]
        # An end is shown with its session's last event.
        source = np.minimum(np.arange(len(log)) + 1, log.session_bounds[1:][scored["session"]] - 1)
        own = scored, log.user_bounds, lambda user: shared, NO_EVENTS, shared, source
        return cls(*own, firsts=whole[whole["opens"]], fold=fold, training=training)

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

    @property
    def training_size(self) -> int:
        return len(self.training(0)) * (int(self.fold.max()) + 1)

    def given(self, slot: int) -> Array:
        return self.firsts[slot : slot + 1]

    def first_events(self, count: int) -> Stream:
        starts = np.flatnonzero(self.events["opens"])[self.events["session"]]
        kept = np.flatnonzero(np.arange(len(self)) - starts < count)
        bounds, source = kept.searchsorted(self.user_bounds), self.in_log(kept)
        cut = replace(self, events=self.events[kept], user_bounds=bounds, source=source)
        return replace(cut, taken_from=self.taking(kept))

    def start(self, predictor: Predictor, progress: Progress = silent) -> Origin:
        shared = self.pretraining_names

        def frozen(number: int, progress: Progress) -> FoldModel:
            # Numbered as if the scored sessions did not exist, and only then with their names.
            events, learned = renumbered(self.training(number), shared, shared.copy(0, 0))
            model, names = predictor.new_model(), learned(0).copy()
            model.fit(events, names, progress)
            actions = names.actions.encode(shared.actions.names)
            return FoldModel(model, names, actions, names.states.encode(shared.states.names))

        folds, seconds = train_folds(frozen, self.fold[self.events["session"]], predictor, progress)
        return Origin([FrozenFolds(folds, self.fold, self.firsts)], seconds)

    def is_new(self) -> Array:
        fold, is_new = self.fold[self.events["session"]], np.zeros(len(self), bool)
        for number in np.unique(fold).tolist():
            own = self.events["action"][fold == number]
            is_new[fold == number] = ~np.isin(own, self.training(number)["action"])
        return is_new
