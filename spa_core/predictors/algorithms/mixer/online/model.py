"""The model around a mixer's kernels, which does what needs the names of actions."""

from collections.abc import Callable, Set
from functools import partial
from typing import Self

import numpy as np

from spa_core.compiler import Array
from spa_core.compiler.signals import signals_deferred
from spa_core.errors import InputError
from spa_core.predictors.algorithm import Algorithm, Memory
from spa_core.predictors.algorithms.mixer.online import contexts, forgetting, history
from spa_core.predictors.algorithms.mixer.online.contexts import MOST_COLUMNS
from spa_core.predictors.algorithms.mixer.online.parts import MixerParts
from spa_core.predictors.compacting import kept_names
from spa_core.predictors.compiled import RunMethod
from spa_core.predictors.composer.model import ComposingModel
from spa_core.predictors.event import LEARN, Names, Row
from spa_core.predictors.model import NO_LISTS, NO_OUTCOMES, Listed, Model
from spa_core.predictors.offer import Offer
from spa_core.predictors.structures.lines import empty_tree
from spa_core.predictors.structures.pool import can_hold, in_use


class OnlineModel(ComposingModel):
    """Gives the kernels the hashes of names, which events do not carry, and forgets old actions."""

    merits: dict[int, float] = {}  # noqa: RUF012 - never changed
    """By the hash of its name: the merit that a context column starts with."""

    def __init__(self, algorithm: Algorithm, memory: Memory) -> None:
        super().__init__(algorithm, memory)
        self.budget = contexts.budget_of(self.parts.counts)
        self.compose = int(self.parts.composing["compose"])
        self._most_actions = self.budget // forgetting.BYTES_PER_ACTION
        self._period = self._most_actions // 8  # learned events between two counts of the actions
        self._forget_introductions()

    def _forget_introductions(self) -> None:
        # How many names are known to be hashed. It is quicker to read than the pools' sizes.
        self._actions = self._states = self._columns = 0

    @property
    def parts(self) -> MixerParts:
        """What it has learned online. A fitted model holds these beside its offline network."""
        model = self.memory.model
        return model if isinstance(model, MixerParts) else model.mixer

    @property
    def reached_limit(self) -> bool:
        return contexts.has_dropped_rows(self.parts.counts)

    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        self._run_and_forget(super().run, events, names, outcomes, lists)

    def run_typed(self, events: Array, names: Names, outcomes: Array, lists: Array) -> None:
        self._run_and_forget(super().run_typed, events, names, outcomes, lists)

    def run_offered(
        self, events: Array, names: Names, outcomes: Array, lists: Array, offer: Offer
    ) -> None:
        run = partial(super().run_offered, offer=offer)
        self._run_and_forget(run, events, names, outcomes, lists)

    def _run_and_forget(
        self, run: RunMethod, events: Array, names: Names, outcomes: Array, lists: Array
    ) -> None:
        """Run the events, and forget the stalest actions at the same points as `step` does."""
        if len(events):
            self._introduce(int(events["action"].max()) + 1, int(events["state"].max()) + 1, names)
        start, unscored = 0, len(events) - len(outcomes)
        if self._actions > self._most_actions:
            first = -int(self.parts.past["clock"] + 1) % self._period
            for last in np.flatnonzero(events["mode"] == LEARN)[first :: self._period].tolist():
                scored = slice(max(start - unscored, 0), max(last + 1 - unscored, 0))
                run(events[start : last + 1], names, outcomes[scored], lists[scored])
                self._forget_stalest(names)
                start = last + 1
        scored = slice(max(start - unscored, 0), None)
        run(events[start:], names, outcomes[scored], lists[scored])

    def step(self, event: Row, names: Names) -> None:
        self._introduce(event[0] + 1, event[1] + 1, names)
        ComposingModel.step(self, event, names)
        may_be_full = self._actions > self._most_actions and event[-1] == LEARN
        if may_be_full and self.parts.past["clock"] % self._period == 0:
            self._forget_stalest(names)

    def best_listed(self, coming: Row, names: Names, depth: int) -> Listed:
        self._introduce(0, coming[1] + 1, names)
        return self._run_one(coming, names, depth)

    def _forget_stalest(self, names: Names) -> None:
        if len(stalest := forgetting.stalest(self.memory.candidates, self._most_actions)):
            self.forget(stalest, names)

    def forget(self, actions: Array, names: Names) -> None:
        """Never predict or complete these actions, until they are learned again."""
        self._catch_up(names)
        with signals_deferred():
            forgetting.forget(self.parts, self.memory.candidates, actions)
            if self.composer is not None:
                self.composer.forget(actions)
            if self._typing is not None:
                completion, lines = self._typing[0], self._typing[1].lines
                empty_tree(lines)
                typing = completion.new_memory(self.inherited)
                self._typing = completion, typing._replace(lines=lines)

    def without(
        self, forgotten: Set[str], names: Names, slots: int, new_model: Callable[[], Model]
    ) -> tuple[Model, Names]:
        self._introduce(len(names.actions), 0, names)
        if forgotten:
            self._erase(forgotten, names, slots)
        needed = forgetting.needed(self.parts, in_use(self.memory.sessions), self.inherited)
        if not needed.actions.all():
            self._keep_actions(needed.actions, names, slots)
        elif (len(needed.states), needed.columns.sum()) == names.sizes[1:]:
            return self, names
        self._hold_parts(
            forgetting.with_columns(self.parts, in_use(self.memory.sessions), needed.columns)
        )
        self._forget_introductions()
        return self, kept_names(names, *needed)

    def _erase(self, forgotten: Set[str], names: Names, slots: int) -> None:
        """Forget these actions, of which some may have no number, and leave only their names."""
        actions = names.actions.look_up([each for each in forgotten if each in names.actions])
        records = np.zeros(len(forgotten), history.ACTION)
        history.introduce(records, list(forgotten))
        if not (len(actions) or forgetting.were_followed(self.parts, records["hash"])):
            return
        for action in actions.tolist():
            name = f"{names.actions.names[action]!r:.80}"
            if action < self.inherited:
                raise InputError(f"{name} is in the base, which suggests it to every user.")
            if action < self.parts.past["fixed_actions"]:
                raise InputError(f"{name} was trained offline. Call fit on a log without it.")
        for slot in forgetting.sessions_holding(self._sessions(range(slots)), actions).tolist():
            self.end_session(slot)
        self.forget(actions, names)
        forgetting.remove_hashes(self.parts, in_use(self.memory.sessions), records)
        if self.composer is not None:  # its counts do not tell from which lines they came
            lines = self.oldest_first()
            states = self.parts.actions.items["state"][lines].tolist()
            self.composer.recount(lines, list(map(history.state_key, states)))

    def used_actions(self) -> Array:
        """For each action, whether it is learned or an open session holds it."""
        return forgetting.used_actions(self.parts, in_use(self.memory.sessions))

    def _keep_actions(self, is_kept: Array, names: Names, slots: int) -> None:
        self._catch_up(names)
        _, sessions, candidates = self.memory
        parts, fewer = forgetting.with_actions(self.parts, in_use(sessions), candidates, is_kept)
        self._hold(self.memory._replace(candidates=fewer))
        self._hold_parts(parts)
        self._typing = None
        self._renumber_composer(is_kept, slots)

    def _hold_parts(self, parts: MixerParts) -> None:
        model = self.memory.model
        model = parts if isinstance(model, MixerParts) else model._replace(mixer=parts)
        self._hold(self.memory._replace(model=model))

    def restarted(self, origin: Self) -> Self:
        self._forget_introductions()
        return super().restarted(origin)

    def _introduce(self, actions: int, states: int, names: Names) -> None:
        """Hash the names of the first so many actions and states, and of all columns."""
        if actions > self._actions:
            first, added = self._extended("actions", actions)
            history.introduce(added, names.actions.names[first:actions])
            self._actions = max(first, actions)
        if states > self._states:
            self._extended("states", states)
            records, fixed = self.parts.states.items, int(self.parts.past["fixed_states"])
            new = [names.state_name(number) for number in range(self._states, states)]
            history.introduce_states(records, self._states, new, fixed)
            self.state_keys = records["key"]
            self._states = min(states, len(names.states))  # the next may only have been asked about
        if (columns := names.contexts.ids.shape[1]) > self._columns:
            first, added = self._extended("columns", min(columns, MOST_COLUMNS))
            new = names.contexts.columns.names[first : first + len(added)]
            hashes = [history.name_hash(name) for name in new]
            added["hash"], added["merit"] = hashes, [self.merits.get(each, 0) for each in hashes]
            self._columns = columns

    def _extended(self, part: str, count: int) -> tuple[int, Array]:
        """Have `count` items of a pool in use. Returns how many were, and the added ones."""
        if not can_hold(getattr(self.parts, part), count):
            self._enlarge()
        pool = getattr(self.parts, part)
        first = int(pool.fill["used"])
        pool.fill["used"] = max(first, count)
        return first, pool.items[first:count]

    def knows(self, action: int) -> bool:
        return action < int(self.parts.actions.fill["used"])
