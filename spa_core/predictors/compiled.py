"""The model that runs an `Algorithm`'s programs, and enlarges their memory when it runs short."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from spa_core.compiler import Array, Program
from spa_core.compiler.signals import signals_deferred, uninterrupted
from spa_core.predictors import compacting
from spa_core.predictors.algorithm import (
    SHORT_OF_ROOM,
    Algorithm,
    Memory,
    TypingMemory,
    session_place,
)
from spa_core.predictors.completion import Completion, CompletionMemory
from spa_core.predictors.event import EVENT, NOTHING, Names, Row, pack_event
from spa_core.predictors.inside import Inside
from spa_core.predictors.model import NO_LISTS, NO_OUTCOMES, Evidence, Listed, Model, Prediction
from spa_core.predictors.narrowing import Narrowing
from spa_core.predictors.offer import Offer
from spa_core.predictors.offering import Offering, OfferingMemory
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import LISTED, OUTCOME, TIE, unpack_listed
from spa_core.predictors.structures.lines import beginning_with, code_points, with_texts
from spa_core.predictors.structures.pool import Region, copied, enlarged, in_use, overwrite, regions
from spa_core.predictors.structures.ranking import row_scores
from spa_core.predictors.structures.session import ring_places
from spa_core.predictors.suffixes.central import most_central
from spa_core.predictors.suffixes.imagining import imagining_arguments
from spa_core.predictors.suffixes.sampling import end_known_to
from spa_core.vocabulary import Vocabulary

_INTERPRETED_AT_ONCE = 64  # events, for which Ctrl-C has to wait
_WORTH_COMPILING = 20_000  # characters, which take longer to index interpreted than to compile for
RunMethod = Callable[[Array, Names, Array, Array], None]
"""A model's `run`, or another method that takes the same arguments."""


class _Step(NamedTuple):
    """The compiled loop, bound to buffers for one event."""

    call: Callable[[], int]
    event: memoryview
    contexts: Array
    best: memoryview


class CompiledModel(Model):
    """A model whose algorithm is written as kernels."""

    grows_sparingly = False
    """Whether it saves memory at the cost of enlarging its pools more often."""
    inherited = 0
    """How many actions, the first ones, it can suggest without having learned them."""
    _matched: tuple[Offer, Vocabulary[str], Array] | None = None
    """The latest offer, the actions' names that it was matched with, and which of them it holds."""

    def __init__(self, algorithm: Algorithm, memory: Memory) -> None:
        self.algorithm = algorithm
        self._typing: tuple[Completion, CompletionMemory] | None = None
        self._is_interpreted = False
        self._hold(memory)

    def _hold(self, memory: Memory) -> None:
        self._steps: dict[int, _Step] = {}  # by depth
        self._bound: tuple[Any, Callable[..., int]] | None = None  # a memory, and its compiled loop
        self._imagine: Callable[..., object] | None = None  # likewise
        self._regions: list[Region] | None = None
        self.memory = memory

    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        self._run_loop(self.algorithm.program, lambda: self.memory, events, names, outcomes, lists)

    def run_typed(self, events: Array, names: Names, outcomes: Array, lists: Array) -> None:
        memory = partial(self._typing_memory, names, int(events["action"].max(initial=NOTHING)) + 1)
        self._run_loop(self.algorithm.typing.run, memory, events, names, outcomes, lists)

    def run_offered(
        self, events: Array, names: Names, outcomes: Array, lists: Array, offer: Offer
    ) -> None:
        count = max(self._actions_met, int(events["action"].max(initial=NOTHING)) + 1)
        offering = Offering.of(self._are_offered(offer, names, count), self._are_known(count))

        def memory() -> OfferingMemory:
            return OfferingMemory(*self.memory, offering)

        self._run_loop(self.algorithm.offering, memory, events, names, outcomes, lists)

    def _run_loop(
        self,
        program: Program,
        current_memory: Callable[[], Any],
        events: Array,
        names: Names,
        outcomes: Array,
        lists: Array,
    ) -> None:
        """Take the events through a loop, and enlarge its memory whenever a pool runs short."""
        done, first_scored, contexts = 0, len(events) - len(outcomes), names.contexts.ids
        while done < len(events):
            memory, stop = current_memory(), len(events)
            if program.is_native and not self._is_interpreted:
                if self._bound is None or self._bound[0] is not memory:
                    self._bound = memory, program.bind_first(memory)
                done = self._bound[1](events, contexts, done, outcomes, lists)
            else:
                stop = min(done + _INTERPRETED_AT_ONCE, stop)
                scored = outcomes[: max(stop - first_scored, 0)]
                play = uninterrupted(program, self._is_interpreted)
                done = play(memory, events[:stop], contexts, done, scored, lists)
            if done < stop:
                self._enlarge(len(events) - done)

    def _enlarge(self, coming: int = 0) -> None:
        self._hold(enlarged(self.memory, self.grows_sparingly, coming))
        if self._typing is not None:
            self._typing = self._typing[0], enlarged(self._typing[1], self.grows_sparingly)

    @property
    def _actions_met(self) -> int:
        return int(self.memory.candidates.actions.fill["used"])

    def _typing_memory(self, names: Names, actions: int = 0) -> TypingMemory:
        """Its memory, with the texts of the actions that it has met, and of the first `actions`.

        It reads no later name, since the screen's thread may be adding one or taking it back.
        """
        completion = self.algorithm.typing.completion
        if self._typing is None or self._typing[0] is not completion:
            self._typing = completion, completion.new_memory(self.inherited)
        typing, needed = self._typing[1], max(actions, self._actions_met)
        if new := names.actions.names[typing.lines.actions.fill["used"] : needed]:
            with signals_deferred():
                typing = typing._replace(lines=with_texts(typing.lines, new))
                self._typing = completion, typing
        return TypingMemory(*self.memory, typing)

    def complete(self, coming: Array, names: Names, typed: str) -> str | None:
        event = coming.item()
        _, _, _, _, slot, _, opens, _ = event
        self.best_listed(event, names, 0)  # the program reads the latest prediction
        text, place = code_points(typed).copy(), 0 if opens else session_place(slot)
        program = self.algorithm.typing.complete
        while True:
            memory = self._typing_memory(names)
            lines, status, _ = memory.typing
            if status["clock"] < 0 and lines.text.fill["used"] > _WORTH_COMPILING:
                program.compile()
            found = uninterrupted(program, self._is_interpreted)(memory, text, place)
            if found != SHORT_OF_ROOM:
                return None if found == NOTHING else names.actions.names[found]
            self._enlarge()

    def suffix(self, coming: Array, names: Names) -> list[str]:
        event, program = coming.item(), self.algorithm.imagining
        _, state, _, _, slot, _, opens, _ = event
        self.best_listed(event, names, 0)  # the program reads the latest prediction
        if self._imagine is None and program.is_native and not self._is_interpreted:
            self._imagine = program.bind_first(self.memory)
        unbound = uninterrupted(program, self._is_interpreted)
        imagine = self._imagine or partial(unbound, self.memory)
        paths, *more = imagining_arguments(self.algorithm.session, state, end_known_to(self, names))
        imagine(paths, *more, names.contexts.ids, 0 if opens else session_place(slot))
        known = names.actions.names
        return [known[number] for number in most_central(paths, len(known))]

    def among(
        self, coming: Array, names: Names, narrowing: Narrowing, most: int
    ) -> list[Prediction]:
        offered = self._numbers_in(narrowing, names)
        self._ask(coming, names)
        scores = self._probabilities(len(names.actions))
        # Whether an action that was only observed still has a name must make no difference.
        is_known = self._are_known(len(scores)) | (scores > 0)
        offered = offered[is_known[offered]]
        if not len(scored := offered[scores[offered] > 0]):
            return []
        scores[scored] = narrowing.probabilities(
            scores[scored],
            known=int(np.count_nonzero(is_known)),
            scored=int(np.count_nonzero(scores)),
            unassigned=self.unassigned,
            offered_known=len(offered),
            is_whole=bool(narrowing.prefix) and names.actions.get(narrowing.prefix) in offered,
        )
        by_score = scored[np.argsort(-scores[scored])]
        # Equal scores share a rank, within which the most recent action comes first.
        ranks = np.cumsum(np.diff(scores[by_score], prepend=0) < -TIE * scores[by_score])
        best = by_score[np.argsort((ranks << 32) - self.last_seen(by_score))[:most]]
        return [Prediction(names.action_name(n), float(scores[n])) for n in best.tolist()]

    def _numbers_in(self, narrowing: Narrowing, names: Names) -> Array:
        """Those of its actions that have a number, in rising order."""
        among, numbers = narrowing.among, np.arange(self._actions_met)
        if isinstance(among, Set):
            numbers = np.sort(names.actions.look_up(among))
            return numbers[numbers >= 0]
        if narrowing.prefix:
            numbers = beginning_with(self._typing_memory(names).typing.lines, narrowing.prefix)
        if among is not None:
            numbers = numbers[self._are_offered(among, names, self._actions_met)[numbers]]
        return numbers

    def _are_offered(self, offer: Offer, names: Names, actions: int) -> Array:
        """For each of so many actions, whether it is offered. Only new ones are matched."""
        if self._matched is None or self._matched[:2] != (offer, names.actions):
            self._matched = offer, names.actions, np.zeros(0, bool)
        is_offered = self._matched[2]
        if new := names.actions.names[len(is_offered) : actions]:
            is_offered = np.append(is_offered, offer.holds(new))
            self._matched = offer, names.actions, is_offered
        return is_offered[:actions]

    def _probabilities(self, actions: int) -> Array:
        """What the latest prediction gave to each of so many actions."""
        model, _, candidates = self.memory
        scores = np.zeros(actions)
        if self.algorithm.has_tail:
            scores = row_scores(model[0], actions)
        proposed = candidates.listed.items[: candidates.status["size"]]
        scores[proposed["action"]] = proposed["score"]
        scores /= candidates.status["total"] or 1.0
        return scores

    def _are_known(self, actions: int) -> Array:
        """For each of so many actions, whether it is learned or inherited."""
        is_known, met = np.zeros(actions, bool), in_use(self.memory.candidates.actions)[:actions]
        is_known[: len(met)] = met["last_seen"] > 0
        is_known[: self.inherited] = True
        return is_known

    def _run_one(self, event: Row, names: Names, depth: int) -> Listed:
        while True:
            bound, ids = self._steps.get(depth), names.contexts.ids
            if bound is None or bound.contexts is not ids:
                events, lists = np.array([event], EVENT), np.zeros((1, depth), LISTED)
                outcomes = np.zeros(min(depth, 1), OUTCOME)
                if self._is_interpreted or not self.algorithm.program.is_native:
                    # A subclass adds to both `step` and `run`, and must not see the event twice.
                    CompiledModel.run(self, events, names, outcomes, lists)
                    return list(lists[0].tolist())
                call = self.algorithm.program.bind(self.memory, events, ids, 0, outcomes, lists)
                buffers = (each.reshape(-1).view(np.uint8).data for each in (events, lists))
                bound = self._steps[depth] = _Step(call, next(buffers), ids, next(buffers))
            pack_event(bound.event, 0, *event)
            if bound.call():
                return unpack_listed(bound.best) if depth else ()
            self._enlarge()

    def step(self, event: Row, names: Names) -> None:
        self._run_one(event, names, 0)

    def best_listed(self, coming: Row, names: Names, depth: int) -> Listed:
        return self._run_one(coming, names, depth)

    def interpret(self) -> None:
        """Never use machine code, so that the two forms can be compared."""
        self._is_interpreted, self._steps, self._imagine = True, {}, None

    def _sessions(self, slots: Sequence[int]) -> Array:
        """Copies of these sessions. One that has had no event may have no place yet."""
        table, places = in_use(self.memory.sessions), session_place(np.array(slots, np.int64))
        return table[np.where(places < len(table), places, 0)]

    def end_session(self, slot: int) -> None:
        table, place = in_use(self.memory.sessions), session_place(slot)
        table[place : place + 1] = table[0]  # a slice, since it may have no place yet

    def recent_actions(self, slot: int) -> list[int]:
        sessions = self._sessions([slot])
        actions: list[int] = sessions["actions"][ring_places(sessions)].tolist()
        return actions

    def clone(self) -> Self:
        return type(self)(self.algorithm, copied(self.memory))

    def restarted(self, origin: Self) -> Self:
        # With thousands of short users, allocating anew would take longer than predicting.
        overwrite(self._own_regions(), origin._own_regions())
        self._typing = self._matched = None
        return self

    def _own_regions(self) -> list[Region]:
        if self._regions is None:
            self._regions = list(regions(self.memory))
        return self._regions

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        sessions = self._sessions(slots)
        return {
            "recency": self._recency(names),
            "sessions.length": sessions["length"],
            "sessions.actions": sessions["actions"][ring_places(sessions)],
            **self.algorithm.save(self.memory.model, sessions),
        }

    def load(self, saved: Saved, names: Names) -> Array:
        count, actions = len(saved.sessions), len(names.actions)
        memory = Memory.new(self.algorithm, self.memory.model, count, actions)
        recency = saved.integers("recency", actions)
        in_use(memory.candidates.actions)["last_seen"] = recency
        memory.candidates.status["clock"] = recency.max(initial=0)
        sessions = in_use(memory.sessions)[session_place(0) :]
        sessions["length"] = saved.integers("sessions.length", count)
        places = ring_places(sessions)
        sessions["actions"][places] = saved.actions("sessions.actions", len(places[0]))
        self._hold(memory._replace(model=self.algorithm.load(memory.model, sessions, saved)))
        events = self.algorithm.relearn(saved)
        events["session"] += count
        return events

    def without(
        self, forgotten: Set[str], names: Names, slots: int, new_model: Callable[[], Model]
    ) -> tuple[Model, Names]:
        if not self.algorithm.module.startswith("spa_core."):  # its arrays could mean anything
            return super().without(forgotten, names, slots, new_model)
        actions = names.actions.look_up([each for each in forgotten if each in names.actions])
        keeps_states = "states" in (self.algorithm.session.names or ())
        are_all_learned = self.last_seen(np.arange(len(names.actions))).all()
        if are_all_learned and not (len(actions) or keeps_states):
            kept = Names()
            kept.actions = names.actions
            return self, kept
        for slot in range(slots if len(actions) else 0):
            if np.isin(self.recent_actions(slot), actions).any():
                self.end_session(slot)
        saved = Saved.of(self.save(range(slots), names), names.actions.names)
        saved = replace(saved, state_names=names.states.names, sessions=[*range(slots)])
        saved = compacting.without_actions(saved, actions) if len(actions) else saved
        saved = compacting.without_unused_names(saved)
        kept = Names(saved.action_names, saved.state_names)
        has_same_states = not keeps_states or len(kept.states) == len(names.states)
        if has_same_states and len(kept.actions) == len(names.actions):
            return self, kept
        model = new_model()
        events = model.load(saved, kept)
        model.learn_all(events, kept)
        for slot in np.unique(events["session"]).tolist():
            model.end_session(slot)
        return model, kept

    @property
    def nbytes(self) -> int:
        typing = regions(self._typing[1]) if self._typing else ()
        return sum(region.used for region in (*self._own_regions(), *typing))

    @property
    def reached_limit(self) -> bool:
        return self.algorithm.reached_limit(self.memory.model)

    def last_seen(self, actions: Array) -> Array:
        known, found = in_use(self.memory.candidates.actions), np.zeros(len(actions), np.int64)
        found[actions < len(known)] = known["last_seen"][actions[actions < len(known)]]
        return found

    @property
    def unassigned(self) -> float:
        """The probability that the latest prediction kept for actions that it did not score."""
        candidates = self.memory.candidates
        if self.algorithm.has_tail or not candidates.status["total"]:
            return 0.0  # what is not listed belongs to the tail
        listed = candidates.listed.items["score"][: candidates.status["size"]].sum()
        return max(float(1 - listed / candidates.status["total"]), 0.0)

    def evidence(self, action: int) -> list[Evidence]:
        model, _, candidates = self.memory
        total = candidates.status["total"] or 1.0
        terms = self.algorithm.evidence(model, candidates, action)
        return [term._replace(share=float(term.share / total)) for term in terms]

    def inside(self, coming: Array, names: Names, also: Iterable[str] = ()) -> Inside:
        self._ask(coming, names)
        model, _, candidates = self.memory
        (session,) = self._sessions([int(coming["session"][0])])
        wording = self.wording(coming, names, also)._replace(session=session)
        return self.algorithm.inside(model, candidates, wording)

    def inside_again(
        self, coming: Array, names: Names, also: Iterable[str] = ()
    ) -> Callable[[], Inside]:
        slot = int(coming["session"][0])
        then, place = self._sessions([slot]), slice(session_place(slot), session_place(slot + 1))

        def again() -> Inside:
            now = self._sessions([slot])
            self.memory.sessions.items[place] = then
            try:
                return self.inside(coming, names, also)
            finally:
                self.memory.sessions.items[place] = now

        return again
