"""One user's mixer on a base, which translates between the user's actions and the base's."""

from collections.abc import Callable, Iterable, Sequence, Set
from functools import partial
from itertools import compress
from typing import Self

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithm import Memory
from spa_core.predictors.algorithms.mixer.online import saving
from spa_core.predictors.algorithms.mixer.online.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.online.model import OnlineModel
from spa_core.predictors.algorithms.mixer.online.parts import MixerParts
from spa_core.predictors.algorithms.mixer.online.start import MixerBase
from spa_core.predictors.compiled import RunMethod
from spa_core.predictors.event import NOTHING, Names, Row
from spa_core.predictors.inside import Inside
from spa_core.predictors.model import (
    NO_LISTS,
    NO_OUTCOMES,
    Explanation,
    Model,
    Prediction,
)
from spa_core.predictors.narrowing import Narrowing
from spa_core.predictors.offer import Offer
from spa_core.predictors.saving import Saved
from spa_core.predictors.timing.model import TimedModel
from spa_core.vocabulary import ExtendedVocabulary


class UserModel(Model):
    """One user's mixer on a base.

    The user's own names hold only what the user has done. Inside, the base's actions come first,
    and one that the user has never done is listed as a novel action.
    """

    def __init__(self, base: MixerBase, inner: OnlineModel, added: Sequence[str] = ()) -> None:
        self.base, self.inner, self._names = base, inner, Names()
        self._names.actions = ExtendedVocabulary(base.shared.actions, added)
        self._latest_names = self._names  # those of the latest call
        inner.inherited = len(base.shared.actions)
        inner.merits, inner.grows_sparingly = base.shared.merits, not inner.parts.kinds.fill["used"]

    @classmethod
    def on(cls, base: MixerBase, parts: MixerParts) -> Self:
        """The model around a new user's parts."""
        memory = Memory.new(ALGORITHM, parts, actions=len(base.shared.actions))
        return cls(base, OnlineModel(ALGORITHM, memory))

    @property
    def action_names(self) -> list[str]:
        """By their numbers inside."""
        return self._names.actions.names

    def _inner_names(self, names: Names) -> Names:
        self._latest_names = names
        return self._names.with_all_but_actions_of(names)

    def _number_inside(self, number: int, names: Names) -> int:
        return NOTHING if number == NOTHING else self._names.actions.add(names.action_name(number))

    def _number_outside(self, number: int, names: Names) -> int:
        if number == NOTHING:
            return NOTHING
        name = self._names.actions.names[number]
        return own if (own := names.actions.get(name)) >= 0 else names.novel_number(name)

    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        self._run_inside(self.inner.run, events, names, outcomes, lists)

    def run_typed(self, events: Array, names: Names, outcomes: Array, lists: Array) -> None:
        self._run_inside(self.inner.run_typed, events, names, outcomes, lists)

    def run_offered(
        self, events: Array, names: Names, outcomes: Array, lists: Array, offer: Offer
    ) -> None:
        run = partial(self.inner.run_offered, offer=offer)
        self._run_inside(run, events, names, outcomes, lists)

    def _run_inside(
        self, run: RunMethod, events: Array, names: Names, outcomes: Array, lists: Array
    ) -> None:
        events = events.copy()
        _translate(events["action"], lambda number: self._number_inside(number, names))
        run(events, self._inner_names(names), outcomes, lists)
        _translate(lists["action"], lambda number: self._number_outside(number, names))

    def step(self, event: Row, names: Names) -> None:
        inside = self._number_inside(event[0], names), *event[1:]
        self.inner.step(inside, self._inner_names(names))

    def best(self, coming: Row, names: Names, top_k: int) -> list[Prediction]:
        return self.inner.best(coming, self._inner_names(names), top_k)

    def among(
        self, coming: Array, names: Names, narrowing: Narrowing, most: int
    ) -> list[Prediction]:
        return self.inner.among(coming, self._inner_names(names), narrowing, most)

    def explain(self, coming: Array, names: Names, action: str) -> Explanation:
        return self.inner.explain(coming, self._inner_names(names), action)

    def inside(self, coming: Array, names: Names, also: Iterable[str] = ()) -> Inside:
        return self.inner.inside(coming, self._inner_names(names), also)

    def inside_again(
        self, coming: Array, names: Names, also: Iterable[str] = ()
    ) -> Callable[[], Inside]:
        return self.inner.inside_again(coming, self._inner_names(names), also)

    def complete(self, coming: Array, names: Names, typed: str) -> str | None:
        return self.inner.complete(coming, self._inner_names(names), typed)

    def suffix(self, coming: Array, names: Names) -> list[str]:
        return self.inner.suffix(coming, self._inner_names(names))

    def explain_completion(self, coming: Array, names: Names, typed: str) -> Explanation | None:
        return self.inner.explain_completion(coming, self._inner_names(names), typed)

    def last_seen(self, actions: Array) -> Array:
        inside = self._names.actions.look_up(map(self._latest_names.action_name, actions.tolist()))
        return np.where(inside < 0, 0, self.inner.last_seen(np.maximum(inside, 0)))

    def recent_actions(self, slot: int) -> list[int]:
        inside = self.inner.recent_actions(slot)
        return [self._number_outside(number, self._latest_names) for number in inside]

    def end_session(self, slot: int) -> None:
        self.inner.end_session(slot)

    @property
    def reached_limit(self) -> bool:
        return self.inner.reached_limit

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes

    def clone(self) -> Self:
        added = self.action_names[len(self.base.shared.actions) :]
        twin = type(self)(self.base, self.inner.clone(), added)
        twin._latest_names = self._latest_names
        return twin

    def without(
        self, forgotten: Set[str], names: Names, slots: int, new_model: Callable[[], Model]
    ) -> tuple[Model, Names]:
        _, kept = self.inner.without(forgotten, self._inner_names(names), slots, new_model)
        if kept is not self._names:
            shared = self.base.shared.actions
            kept.actions = ExtendedVocabulary(shared, kept.actions.names[len(shared) :])
            self._names = kept
        is_used = self.inner.used_actions()
        inside = self._names.actions.look_up(names.actions.names)
        own = list(compress(names.actions.names, np.append(is_used, False)[inside].tolist()))
        self._latest_names = Names(own).with_all_but_actions_of(self._names)
        return self, self._latest_names

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        arrays = self.inner.save(slots, self._inner_names(names))
        saved = Saved.of(arrays, self.action_names)
        numbers = names.actions.look_up(self.action_names)
        return saving.renumbered(saved, names.actions.names, numbers).arrays

    def load(self, saved: Saved, names: Names) -> Array:
        numbers = self._names.actions.encode(saved.action_names)
        inside = saving.renumbered(saved, self.action_names, numbers)
        return self.inner.load(inside, self._inner_names(names))


class TimedUser(TimedModel, UserModel):
    """With a sense of time. A base holds no times, so it knows only this user's own pauses."""


def _translate(actions: Array, number_for: Callable[[int], int]) -> None:
    if actions.size:
        distinct, which = np.unique(actions, return_inverse=True)
        numbers = np.array([number_for(each) for each in distinct.tolist()])
        actions[...] = numbers[which].reshape(actions.shape)
