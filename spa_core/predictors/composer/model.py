"""A compiled model that completes lines with a composer, once it has learned a command line."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from spa_core.compiler import Array, compile_all
from spa_core.compiler.signals import signals_deferred
from spa_core.predictors.compiled import CompiledModel
from spa_core.predictors.composer.choice import LIKELIEST, wording
from spa_core.predictors.composer.composer import AT_ONCE, WORTH_COMPILING, Composer
from spa_core.predictors.composer.search import ALWAYS, EXPLAIN, PROGRAM, SUGGEST, TYPE
from spa_core.predictors.composer.signs import (
    NO_STATUS,
    SUCCEEDED,
    ending_of,
    endings_of,
    is_command_line,
)
from spa_core.predictors.event import ASK, LEARN, NOTHING, OBSERVE, Names, Row
from spa_core.predictors.keystrokes import COMPOSED
from spa_core.predictors.model import NO_LISTS, NO_OUTCOMES, Evidence, Explanation
from spa_core.predictors.offer import Offer
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import KEYS, LISTED, OUTCOME
from spa_core.predictors.structures.lines import as_string, code_points


class ComposingModel(CompiledModel):
    """A model that hands completing to a `Composer`, from the first command line that it learns."""

    composer: Composer | None = None
    state_keys: Array
    """By a state's number, which may change: what the composer knows it by."""
    budget: int
    """The most bytes that it may keep for predicting. Its composer may keep as many again."""
    compose: int
    """AUTO, NEVER or ALWAYS."""

    def _new_composer(self) -> Composer:
        composer = Composer(self.budget, self.compose)
        composer.is_interpreted = self._is_interpreted
        return composer

    def step(self, event: Row, names: Names) -> None:
        self._run_one(event, names, 0)
        action, state, time, text, slot, context, opens, mode = event
        ending = ending_of(names.contexts, context) if context else NO_STATUS
        if self.composer is None:
            line = names.actions.names[action]
            is_sign = ending >= SUCCEEDED or (" " in line and self._is_composed(line))
            if mode != LEARN or not is_sign:
                return
            self.composer = self._new_composer()
        self.composer.add((action, self.state_keys[state], time, text, slot, ending, opens, mode))
        self.composer.make_room(names.actions.names, self._actions_met)

    def _is_composed(self, line: str) -> bool:
        """Whether learning this line is a reason to start a composer."""
        return is_command_line(line) or (" " in line and self.compose == ALWAYS)

    def _first_command_line(self, events: Array, names: Names) -> int:
        """The index of the first event that learns a command line, or else `len(events)`."""
        actions, is_learned = events["action"], events["mode"] == LEARN
        if not is_learned.any():
            return len(events)
        found = endings_of(names.contexts, events["context"]) >= SUCCEEDED
        low, high = int(actions[is_learned].min()), int(actions.max())
        texts = names.actions.names[low : high + 1]
        if " " in "".join(texts):
            is_composed = np.fromiter(map(self._is_composed, texts), bool)
            found |= is_composed[np.maximum(actions - low, 0)]
        found &= is_learned
        return int(found.argmax()) if found.any() else len(events)

    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        super().run(events, names, outcomes, lists)
        self._pass_on(events, names)

    def run_offered(
        self, events: Array, names: Names, outcomes: Array, lists: Array, offer: Offer
    ) -> None:
        super().run_offered(events, names, outcomes, lists, offer)
        self._pass_on(events, names)

    def _pass_on(self, events: Array, names: Names) -> None:
        first = 0 if self.composer else self._first_command_line(events, names)
        if first < len(events):
            self._queue(events[first:], names)

    def run_typed(self, events: Array, names: Names, outcomes: Array, lists: Array) -> None:
        first = 0
        if self.composer is None:  # up to its first command line, it completes as any model does
            sign = self._first_command_line(events, names)
            first = sign + 1
            super().run_typed(events[:first], names, outcomes[:first], lists[:first])
            if sign < len(events):
                self._queue(events[sign:first], names)
        if self.composer is None:
            return
        if len(events) - first > WORTH_COMPILING and not self._is_interpreted:
            compile_all([self.algorithm.program, PROGRAM])
        for start in range(first, len(events), AT_ONCE):
            part = slice(start, start + AT_ONCE)
            self._type(self.composer, events[part], names, outcomes[part], lists[part])

    def _queue(self, events: Array, names: Names) -> None:
        composer = self.composer = self.composer or self._new_composer()
        composer.extend(self._resolved(events[events["mode"] != ASK], names))
        composer.make_room(names.actions.names, self._actions_met)

    def _type(
        self, composer: Composer, events: Array, names: Names, outcomes: Array, lists: Array
    ) -> None:
        """Run events that are all scored, and count the keys of each."""
        self._prepare(composer, names)
        plain, depth = np.zeros(len(events), OUTCOME), lists.shape[1]
        listed = np.zeros((len(events), max(depth, LIKELIEST)), LISTED)
        with signals_deferred():
            super().run(events, names, plain, listed)
            self._catch_up(names)
            turns = composer.turns(self._resolved(events, names))
            turns["tasks"] |= np.where(events["action"] == NOTHING, 0, TYPE)
            outcomes[list(KEYS.names or ())] = composer.play(turns, listed[:, :LIKELIEST].copy())
        outcomes[list(OUTCOME.names or ())] = plain
        if depth:
            lists[:] = listed[:, :depth]

    def _resolved(self, events: Array, names: Names) -> Array:
        """The events as a `Composer` takes them."""
        resolved = events.copy()
        resolved["state"] = self.state_keys[events["state"]]
        resolved["context"] = endings_of(names.contexts, events["context"])
        return resolved

    def _catch_up(self, names: Names) -> None:
        """Have its composer, if it has one, learn all the events that wait."""
        if self.composer is not None:
            self.composer.catch_up(names.actions.names, self._actions_met)

    def _prepare(self, composer: Composer, names: Names) -> None:
        """Make the composer ready to suggest."""
        self._catch_up(names)
        if not composer.knows_old_lines:
            composer.note(self.oldest_first(self.inherited))

    def oldest_first(self, inherited: int = 0) -> Array:
        """The learned actions and the first `inherited`, in the order of their last uses."""
        actions = np.arange(self._actions_met)[::-1]
        last_seen = self.last_seen(actions)
        order = np.argsort(last_seen, kind="stable")
        return actions[order][((last_seen > 0) | (actions < inherited))[order]]

    def _suggest(
        self, composer: Composer, coming: Array, names: Names, typed: str, tasks: int
    ) -> str | None:
        self._prepare(composer, names)
        listed = np.array([list(self.best_listed(coming.item(), names, LIKELIEST))], LISTED)
        turns = composer.turns(self._resolved(coming, names))
        turns["tasks"] = tasks
        composer.play(turns, listed, code_points(typed).copy())
        status = composer.tables.status
        if status["suggested"] == COMPOSED:
            return typed + as_string(composer.tables.search.shown[len(typed) : status["shown"]])
        return None if status["suggested"] == NOTHING else names.actions.names[status["suggested"]]

    def complete(self, coming: Array, names: Names, typed: str) -> str | None:
        if self.composer is None:
            return super().complete(coming, names, typed)
        return self._suggest(self.composer, coming, names, typed, SUGGEST)

    def explain_completion(self, coming: Array, names: Names, typed: str) -> Explanation | None:
        if self.composer is None:
            return None
        line = self._suggest(self.composer, coming, names, typed, SUGGEST | EXPLAIN)
        tables = self.composer.tables
        if line is None or tables.status["suggested"] != COMPOSED:
            return None
        reasons = tables.reasons[: tables.status["reasons"]]
        ends, chances, features = zip(*reasons[reasons["end"] <= len(line)].tolist(), strict=True)
        probability, evidence, start = math.prod(chances), [], len(typed)
        for end, chance, feature in zip(ends, chances, features, strict=True):
            source = f"“{line[start:end].strip()}” {wording(feature)}"
            share = probability * chance / sum(chances)
            evidence.append(Evidence(source, f"{chance:.0%} likely at that point", share))
            start = end
        return Explanation(line, probability, evidence)

    def end_session(self, slot: int) -> None:
        super().end_session(slot)
        if self.composer is not None:
            self.composer.add((NOTHING, 0, math.nan, 0, slot, NO_STATUS, True, OBSERVE))

    def interpret(self) -> None:
        super().interpret()
        if self.composer is not None:
            self.composer.is_interpreted = True

    def clone(self) -> Self:
        twin = super().clone()
        twin.composer = self.composer and self.composer.clone()
        return twin

    def restarted(self, origin: Self) -> Self:
        self.composer = origin.composer and origin.composer.clone()
        return super().restarted(origin)

    @property
    def nbytes(self) -> int:
        return super().nbytes + (self.composer.nbytes if self.composer else 0)

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        if self.composer is None:
            return super().save(slots, names)
        self._catch_up(names)
        return super().save(slots, names) | self.composer.save(slots, len(names.actions))

    def load(self, saved: Saved, names: Names) -> Array:
        events = super().load(saved, names)
        if "composing.clock" in saved.arrays:
            self._load_composer(saved, len(saved.sessions))
        return events

    def _load_composer(self, saved: Saved, slots: int) -> None:
        self.composer = self._new_composer()
        self.composer.load(saved, [self.recent_actions(slot) for slot in range(slots)])

    def _renumber_composer(self, is_kept: Array, slots: int) -> None:
        """Keep only the actions that the model has kept. The composer must have caught up."""
        if self.composer is not None:
            # Only one of its arrays goes by actions' numbers, so saving and loading does the rest.
            arrays = self.composer.save(range(slots), len(is_kept))
            arrays["composing.endings"] = arrays["composing.endings"][is_kept]
            self._load_composer(Saved.of(arrays), slots)
