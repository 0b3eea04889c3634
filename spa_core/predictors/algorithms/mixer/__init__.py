"""Mixer: many contexts vote, and a small network picks among their favourites.

    online    the mixer itself, which learns from each event as it comes
    base      making a base of what many users share, and running one user on it
    offline   a second network, which `fit` trains on a whole log
    recalling the suffixes of a fitted mixer, which it takes from its training sessions

`base` and `offline` each build on `online`, and are imported only when they are needed. This file
joins them. Typed lines are continued by the `composer`, which is no part of Mixer.
"""

from typing import Any, Self

from spa_core.compiler import Array, compile_all
from spa_core.logs.log import Log
from spa_core.predictors.algorithms.mixer.online.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.online.parts import PARAMETERS, MixerParts, empty_model
from spa_core.predictors.algorithms.mixer.recalling import RecallingModel
from spa_core.predictors.event import Names
from spa_core.predictors.model import Model
from spa_core.predictors.predictor import AnyBase, CompiledPredictor
from spa_core.predictors.saving import Saved
from spa_core.progress import Progress, silent


class MixerModel(RecallingModel):
    """An online mixer that can also be trained offline, or be made into a base."""

    def fit(self, events: Array, names: Names, progress: Progress = silent) -> None:
        from spa_core.predictors.algorithms.mixer.offline import algorithm as offline

        past = self.parts.past
        past["fixed_states"] = len(names.states)  # before the composer meets any
        offline.fit(self, events, names, progress)
        if not isinstance(self.memory.model, MixerParts):
            past["fixed_actions"], _, past["fixed_columns"] = names.sizes
            self.remember(events, names)

    def load(self, saved: Saved, names: Names) -> Array:
        if "offline.weights" in saved.arrays:
            from spa_core.predictors.algorithms.mixer.offline import algorithm as offline

            offline.attach(self)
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
        from spa_core.predictors.algorithms.mixer.base.user import UserModel

        base, own = make_base(events, user_bounds, names, min_users, progress), self.parts
        rates = own.net["rate"], own.voting["rate"], own.biases["rate"]
        parts = empty_model(*rates, compose=self.compose, base=base)
        return UserModel.on(base, parts._replace(counts=own.counts))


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
        from spa_core.predictors.algorithms.mixer.base.user import UserModel

        params = [self.params.get(each.name, each.default) for each in PARAMETERS]
        rate, poll_rate, habit_rate, memory, compose = params
        base = self.base.model
        return UserModel.on(base, empty_model(rate, poll_rate, habit_rate, memory, compose, base))
