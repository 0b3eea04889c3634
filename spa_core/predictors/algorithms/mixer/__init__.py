"""Mixer: many contexts vote, and a small network picks among their favourites.

    online     the mixer itself, which learns from each event as it comes
    base       making a base of what many users share, and running one user on it
    offline    a second network, which `fit` trains on a whole log
    recalling  the suffixes of a fitted mixer, which it takes from its training sessions
    times      a third network, which tells a fitted mixer when events will come

The others build on `online`, and are imported only when they are needed. This file joins
them. Typed lines are continued by the `composer`, which is no part of Mixer.
"""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from spa_core.compiler import Array, compile_all
from spa_core.logs.log import Log
from spa_core.predictors.algorithms.mixer.online.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.online.parts import PARAMETERS, MixerParts, empty_model
from spa_core.predictors.algorithms.mixer.recalling import RecallingModel
from spa_core.predictors.event import END, Names
from spa_core.predictors.model import Model
from spa_core.predictors.predictor import AnyBase, CompiledPredictor
from spa_core.predictors.saving import Saved
from spa_core.predictors.timing.model import Later, TimedModel
from spa_core.progress import Progress, silent

if TYPE_CHECKING:
    from spa_core.predictors.algorithms.mixer.times import TimeNetwork


class MixerModel(TimedModel, RecallingModel):
    """An online mixer that can also be trained offline, or be made into a base."""

    _time_network: "Later[TimeNetwork] | None" = None

    def fit_actions(self, events: Array, names: Names, progress: Progress) -> None:
        from spa_core.predictors.algorithms.mixer.offline import algorithm as offline

        self.parts.past["fixed_states"] = len(names.states)  # before the composer meets any
        offline.fit(self, events, names, progress)
        if not isinstance(self.memory.model, MixerParts):
            self._fix_names(names)
            self.remember(events, names)

    def _fix_names(self, names: Names) -> None:
        past = self.parts.past
        past["fixed_actions"], _, past["fixed_columns"] = names.sizes

    def fit_times(self, events: Array, names: Names) -> None:
        from spa_core.predictors.algorithms.mixer import times
        from spa_core.predictors.algorithms.mixer.offline import algorithm as offline
        from spa_core.predictors.algorithms.mixer.offline.training import LEAST_EVENTS

        super().fit_times(events, names)
        if np.count_nonzero(~np.isnan(events["time"])) < LEAST_EVENTS:
            return
        ids = names.contexts.ids[: events["context"].max() + 1].copy()  # its rows will be reused
        if isinstance(self.memory.model, MixerParts):  # its sessions lack what a network reads
            offline.attach(self, times.network_without_choices(events, ids, len(names.actions)))
            self._fix_names(names)
        end, network = names.actions.get(END), self.memory.model.network
        given = events, ids, end, len(names.actions), network.columns, self.budget
        self._time_network = Later(partial(times.train, *given))

    def estimate_times(self, events: Array, names: Names) -> Array:
        usual = super().estimate_times(events, names)
        if self._time_network is None:
            return usual
        own = events.copy()
        slots, own["session"] = np.unique(events["session"], return_inverse=True)
        sessions = self._sessions(slots.tolist())
        estimates = self._time_network.get().estimates(sessions, own, names.contexts.ids)
        return np.where(np.isnan(estimates), usual, estimates)

    def _with_times_of(self, other: Self) -> Self:
        self._time_network = other._time_network
        return super()._with_times_of(other)

    @property
    def nbytes(self) -> int:
        network = self._time_network and self._time_network.made
        return super().nbytes + (network.nbytes if network else 0)

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        arrays = super().save(slots, names)
        return arrays | self._time_network.get().save() if self._time_network else arrays

    def load(self, saved: Saved, names: Names) -> Array:
        if "offline.weights" in saved.arrays:
            from spa_core.predictors.algorithms.mixer.offline import algorithm as offline
            from spa_core.predictors.algorithms.mixer.times import TimeNetwork

            offline.attach(self)
            if "time.network.weights" in saved.arrays:
                self._time_network = Later.of(TimeNetwork.load(saved))
        return super().load(saved, names)

    def fit_base(
        self,
        events: Array,
        user_bounds: Array,
        names: Names,
        min_users: int,
        progress: Progress = silent,
    ) -> Model:
        from spa_core.predictors.algorithms.mixer.base.making import make_base
        from spa_core.predictors.algorithms.mixer.base.user import TimedUser

        base, own = make_base(events, user_bounds, names, min_users, progress), self.parts
        rates = own.net["rate"], own.voting["rate"], own.biases["rate"]
        parts = empty_model(*rates, compose=self.compose, base=base)
        return TimedUser.on(base, parts._replace(counts=own.counts))


class Mixer(CompiledPredictor):
    """Many kinds of context vote, and a small network learns which to trust.

    Its probabilities are calibrated, and leave room for an action that it has not thought of.

    >>> predictor = Mixer()
    >>> for action in "open edit save open edit".split():
    ...     predictor.learn(action)
    >>> predictor.predict(top_k=1)[0].action
    'save'
    """

    name, title = "mixer", "Mixer"
    tuned_first = "target"  # it adapts by itself, so no parameter gains much
    parameters = PARAMETERS
    adjustable = "rate", "poll_rate", "habit_rate", "memory", "compose"
    interpreting_cost = 50.0
    tells_time = True
    algorithm, empty_model, model_class = ALGORITHM, empty_model, MixerModel

    def fit(self, log: Log, progress: Progress = silent, **options: Any) -> Self:
        super().fit(log, progress, **options)
        if isinstance(model := self._own_model(), RecallingModel):
            model.place_precedents()  # which a run leaves until a suffix is asked for
        return self

    def compile(self, *, typing: bool = False, suffixes: bool = False) -> Self:
        if suffixes and self.current_algorithm is not ALGORITHM:  # it has been fitted
            from spa_core.predictors.algorithms.mixer.offline.nearest import PROGRAMS

            compile_all(PROGRAMS)
        return super().compile(typing=typing, suffixes=suffixes)

    def suffix_seconds(self, length: float, has_ends: bool) -> float:
        return 250e-6 if has_ends else super().suffix_seconds(length, has_ends)

    def on_base(self, base: AnyBase) -> Self:
        user = type(self)(**self.params)
        user.base = base
        return user

    def new_model(self) -> Model:
        if self.base is None:
            return super().new_model()
        from spa_core.predictors.algorithms.mixer.base.user import TimedUser

        return TimedUser.on(self.base.model, self._empty(base=self.base.model))
