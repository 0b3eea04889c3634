"""Algorithms that are written as kernels, and the one loop that runs them all."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.compiler.signals import signals_deferred, uninterrupted
from spa_core.predictors import compacting
from spa_core.predictors.completion import BY_CANDIDATES, BY_COUNTS, Completion, CompletionMemory
from spa_core.predictors.event import ASK, EVENT, LEARN, NOTHING, Contexts, Names, Row, pack_event
from spa_core.predictors.inside import Bars, ContextRow, Inside
from spa_core.predictors.keystrokes import TypingKernels
from spa_core.predictors.model import NO_EVENTS, NO_LISTS, NO_OUTCOMES, Evidence, Model, Prediction
from spa_core.predictors.narrowing import ANY_NUMBER, CENSUS, given_offer
from spa_core.predictors.offer import Offer
from spa_core.predictors.offering import Offering, OfferingMemory, noting_offered
from spa_core.predictors.saving import Saved, SessionId
from spa_core.predictors.structures.candidates import (
    LISTED,
    OUTCOME,
    TIE,
    TYPED_OUTCOME,
    Candidates,
    candidates_have_room,
    clear,
    list_best,
    new_candidates,
    record_action,
    score_outcome,
    unpack_listed,
)
from spa_core.predictors.structures.lines import beginning_with, code_points, with_texts
from spa_core.predictors.structures.pool import (
    Pool,
    Record,
    Region,
    can_hold,
    copied,
    enlarged,
    in_use,
    new_pool,
    overwrite,
    record,
    regions,
)
from spa_core.predictors.structures.ranking import row_scores
from spa_core.predictors.structures.session import push_action, recent_action, ring_places
from spa_core.predictors.suffixes.central import most_central
from spa_core.predictors.suffixes.imagining import imagining, imagining_arguments
from spa_core.predictors.suffixes.sampling import end_known_to
from spa_core.predictors.wording import Wording

_BLANK = 1  # the table of sessions begins with one that stays empty
_INTERPRETED_AT_ONCE = 64  # events, for which Ctrl-C has to wait
_WORTH_COMPILING = 20_000  # characters, which take longer to index interpreted than to compile for
_SHORT_OF_ROOM = -2  # in place of an action's number
RunMethod = Callable[[Array, Names, Array, Array], None]
"""A model's `run` or `run_typed`."""


@kernel
def _all_listed(counts: Any, candidates: Candidates, action: int, depth: int) -> None:
    pass


@kernel
def _only_actions(model: Any, session: Record, event: Record, context: Array) -> None:
    pass


@kernel
def _always_ready(memory: Any, action: int) -> bool:
    return True


@kernel
def _not_typed(memory: Any, session: Record, event: Record, outcome: Record) -> None:
    pass


@kernel
def _not_narrowed(memory: Any, event: Record, outcome: Record, lists: Array, line: int) -> bool:
    return False


def _nothing_to_relearn(saved: Saved) -> Array:
    return NO_EVENTS


def _has_no_limit(model: Any) -> bool:
    return False


def scores_inside(title: str) -> Callable[[Any, Candidates, Wording], Inside]:
    """`Algorithm.inside` for an algorithm whose whole structure is its candidates' scores."""

    def inside(model: Any, candidates: Candidates, wording: Wording) -> Inside:
        listed = candidates.listed.items[: candidates.status["size"]]
        followers = wording.followers(listed["action"], listed["score"])
        context = wording.context(1) if "{context}" in title else ()
        total = float(candidates.status["total"])
        row = ContextRow(context=context, followers=followers, total=total, share=1.0)
        return Inside([Bars(wording.filled(title, 1), [row], ",.3f")])

    return inside


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """How one algorithm predicts and learns. It is its module's `ALGORITHM`.

    Each function takes the `model` first: a structure (see `pool`) that holds what was learned, the
    parameters, and working memory for the latest prediction. For each event, the loop calls
    `propose`; then `learn`, unless the event is only observed; and then `advance`.
    """

    module: str
    example: Callable[[], Any]
    """Makes a model, for its types."""
    session: np.dtype[Any]
    """The type of its sessions, from `session_layout`."""
    has_room: Callable[[Any, int], bool]
    """Kernel: whether the pools can take one more event, with so many different actions in all."""
    propose: Callable[[Any, Record, Candidates, int], None]
    """Kernel: list the candidates for a session's next event, of which it knows only the state."""
    learn: Callable[[Any, Record, Candidates, Record], None]
    """Kernel: change the model, given the session and the event that was just predicted."""
    advance: Callable[[Any, Record, Record, Array], None] = _only_actions
    """Kernel: change the session's own fields, given the event and the ids of its context."""
    rank: Callable[[Any, Candidates, int, int], None] = _all_listed
    """Kernel: list what `propose` only weighed, as far as a ranking needs it; see `ranking`.

    It takes just the model's first part, so that algorithms share its compiled form.
    """
    evidence: Callable[[Any, Candidates, int], list[Evidence]]
    """The terms of an action's score in the latest prediction."""
    inside: Callable[[Any, Candidates, Wording], Inside]
    """The part of the model that the latest prediction consulted."""
    save: Callable[[Any, Array], dict[str, Array]]
    """Named arrays for the model and for these sessions' own fields."""
    load: Callable[[Any, Array, Saved], Any]
    """The model that `save` gave, from a new one. It fills in the sessions' own fields."""
    relearn: Callable[[Saved], Array] = _nothing_to_relearn
    """For an algorithm that saves the sequences themselves: the events to learn after `load`."""
    reached_limit: Callable[[Any], bool] = _has_no_limit
    """Whether the model has forgotten something to stay within its parameter `memory`."""
    completion: Completion | None = None
    """How it continues what is typed, if not with its best-ranked match."""
    composer: Program | None = None
    """The composer's program, if its models put new command lines together."""
    program: Program = field(init=False)
    """The loop over events, with this algorithm's kernels in it."""

    def __post_init__(self) -> None:
        def example() -> tuple[Any, ...]:
            memory = Memory.new(self, self.example())
            return memory, NO_EVENTS, Contexts().ids, 0, NO_OUTCOMES, NO_LISTS

        program = Program(f"{self.module}:ALGORITHM.program", _loop(self), example)
        object.__setattr__(self, "program", program)

    @cached_property
    def typing(self) -> "TypingPrograms":
        """Its programs for typing, which are made and compiled only for those who need them."""
        usual = BY_CANDIDATES if self.rank is _all_listed else BY_COUNTS
        completion = self.completion or usual
        kernels, address = TypingKernels.of(completion), f"{self.module}:ALGORITHM.typing"

        def memory() -> TypingMemory:
            return TypingMemory(*Memory.new(self, self.example()), completion.new_memory())

        def run_example() -> tuple[Any, ...]:
            return memory(), NO_EVENTS, Contexts().ids, 0, np.zeros(0, TYPED_OUTCOME), NO_LISTS

        def question_example() -> tuple[Any, ...]:
            return memory(), code_points("").copy(), 0

        return TypingPrograms(
            completion,
            Program(f"{address}.run", _loop(self, kernels.prepare, kernels.enter), run_example),
            Program(f"{address}.complete", _completing(kernels), question_example),
        )

    @cached_property
    def imagining(self) -> Program:
        """Its program for drawing paths, which is likewise made on first need."""

        def example() -> tuple[Any, ...]:
            memory = Memory.new(self, self.example())
            return memory, *imagining_arguments(self.session, 0, NOTHING), Contexts().ids, 0

        return Program(f"{self.module}:ALGORITHM.imagining", imagining(self), example)

    @cached_property
    def offering(self) -> Program:
        """The loop that ranks only the offered actions, which is likewise made on first need."""

        def example() -> tuple[Any, ...]:
            none = np.zeros(0, bool)
            memory = OfferingMemory(*Memory.new(self, self.example()), Offering.of(none, none))
            return memory, NO_EVENTS, Contexts().ids, 0, NO_OUTCOMES, NO_LISTS

        loop = _loop(self, note_otherwise=noting_offered(self.rank is not _all_listed))
        return Program(f"{self.module}:ALGORITHM.offering", loop, example)


class TypingPrograms(NamedTuple):
    """An algorithm's completion, and the two programs that call it."""

    completion: Completion
    run: Program
    """The loop over events, which also types each one that it scores."""
    complete: Program
    """One suggestion, after the usual loop has made the prediction."""


class Memory(NamedTuple):
    """Everything that the loop reads and writes."""

    model: Any
    sessions: Pool
    candidates: Candidates

    @classmethod
    def new(cls, algorithm: Algorithm, model: Any, sessions: int = 0, actions: int = 0) -> "Memory":
        """Memory around `model`, with so many empty sessions and room for so many actions."""
        table = new_pool(algorithm.session, _BLANK + sessions, smallest=2)
        return cls(model, table, new_candidates(actions))


class TypingMemory(NamedTuple):
    """`Memory`, with what completing needs."""

    model: Any
    sessions: Pool
    candidates: Candidates
    typing: CompletionMemory


def _loop(
    algorithm: Algorithm,
    prepare: Callable[[Any, int], bool] = _always_ready,
    enter: Callable[[Any, Record, Record, Record], None] = _not_typed,
    note_otherwise: Callable[[Any, Record, Record, Array, int], bool] = _not_narrowed,
) -> Callable[..., int]:
    has_room, propose, rank = algorithm.has_room, algorithm.propose, algorithm.rank
    learn, advance = algorithm.learn, algorithm.advance

    def play(
        memory: Memory, events: Array, contexts: Array, start: int, outcomes: Array, lists: Array
    ) -> int:
        """Returns the index of the event at which a pool ran short, or past the last."""
        model, sessions, candidates = memory.model, memory.sessions, memory.candidates
        first_scored, depth = len(events) - len(outcomes), lists.shape[1]
        actions = slots = 0  # how many there is known to be room for
        for index in range(start, len(events)):
            event = events[np.uint64(index)]
            action, slot = event["action"], event["session"] + _BLANK
            if action >= actions or slot >= slots:
                actions = max(candidates.actions.fill["used"], action + 1)
                slots = max(sessions.fill["used"], slot + 1)
                if not (candidates_have_room(candidates, actions) & can_hold(sessions, slots)):
                    return index
                candidates.actions.fill["used"], sessions.fill["used"] = actions, slots
            if not (has_room(model, actions) and prepare(memory, action)):
                return index
            if event["opens"]:
                slot = 0 if event["mode"] == ASK else slot
                sessions.items[slot] = sessions.items[0]
            session = sessions.items[np.uint32(slot)]

            clear(candidates)
            propose(model, session, candidates, event["state"])
            if index >= first_scored:
                outcome = outcomes[np.uint64(index - first_scored)]
                enter(memory, session, event, outcome)
                if not note_otherwise(memory, event, outcome, lists, index - first_scored):
                    rank(model[0], candidates, action, depth)
                    score_outcome(candidates, action, outcome)
                    if depth > 0:
                        list_best(candidates, lists, index - first_scored)
            if event["mode"] == LEARN:
                learn(model, session, candidates, event)
                record_action(candidates, action)
            if event["mode"] != ASK:
                advance(model, session, event, contexts[event["context"]])
                push_action(session, action)
        return len(events)

    return play


def _completing(kernels: TypingKernels) -> Callable[..., int]:
    prepare, suggest = kernels.prepare, kernels.suggest

    def complete(memory: TypingMemory, text: Array, slot: int) -> int:
        session, status = memory.sessions.items[slot], memory.typing.status
        status["latest"] = recent_action(session, 0) if session["length"] > 0 else NOTHING
        return suggest(memory, session, text) if prepare(memory, NOTHING) else _SHORT_OF_ROOM

    return complete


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
        offering = Offering.of(offer.holds(names.actions.names[:count]), self._are_known(count))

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
        self.step(event, names)
        text, place = code_points(typed).copy(), 0 if opens else slot + _BLANK
        program = self.algorithm.typing.complete
        while True:
            memory = self._typing_memory(names)
            lines, status, _ = memory.typing
            if status["clock"] < 0 and lines.text.fill["used"] > _WORTH_COMPILING:
                program.compile()
            found = uninterrupted(program, self._is_interpreted)(memory, text, place)
            if found != _SHORT_OF_ROOM:
                return None if found == NOTHING else names.actions.names[found]
            self._enlarge()

    def suffix(self, coming: Array, names: Names) -> list[str]:
        event, program = coming.item(), self.algorithm.imagining
        _, state, _, _, slot, _, opens, _ = event
        self.step(event, names)
        if self._imagine is None and program.is_native and not self._is_interpreted:
            self._imagine = program.bind_first(self.memory)
        unbound = uninterrupted(program, self._is_interpreted)
        imagine = self._imagine or partial(unbound, self.memory)
        paths, *more = imagining_arguments(self.algorithm.session, state, end_known_to(self, names))
        imagine(paths, *more, names.contexts.ids, 0 if opens else self._place(slot))
        known = names.actions.names
        return [known[number] for number in most_central(paths, len(known))]

    def _place(self, slot: int) -> int:
        """Where a slot is in the table of sessions."""
        return slot + _BLANK

    def among(self, coming: Array, names: Names, offered: Set[str], most: int) -> list[Prediction]:
        numbers = np.sort(names.actions.look_up(offered))
        return self._best_of(coming, names, numbers[numbers >= 0], most, listed=len(offered))

    def starting_with(
        self, coming: Array, names: Names, prefix: str, most: int, offer: Offer | None = None
    ) -> list[Prediction]:
        numbers = np.arange(self._actions_met)
        if prefix:
            numbers = beginning_with(self._typing_memory(names).typing.lines, prefix)
        if offer is not None:
            numbers = numbers[offer.holds([names.actions.names[n] for n in numbers.tolist()])]
        whole = names.actions.get(prefix, NOTHING) if prefix else NOTHING
        return self._best_of(coming, names, numbers, most, whole=whole)

    def _best_of(
        self,
        coming: Array,
        names: Names,
        offered: Array,
        most: int,
        listed: int | None = None,
        whole: int = NOTHING,
    ) -> list[Prediction]:
        """The `most` best of the `offered` actions, given that the offer holds the next one.

        The offer is either so many `listed` names, or a prefix that may be a `whole` action.
        """
        self._ask(coming, names)
        scores = self._probabilities(len(names.actions))
        # Whether an action that was only observed still has a name must make no difference.
        is_known = self._are_known(len(scores)) | (scores > 0)
        offered = offered[is_known[offered]]
        if not len(scored := offered[scores[offered] > 0]):
            return []
        census = record(
            CENSUS,
            known=int(np.count_nonzero(is_known)),
            scored=int(np.count_nonzero(scores)),
            unassigned=self.unassigned,
            offered_known=len(offered),
            offered_scored=len(scored),
            offered_unknown=ANY_NUMBER if listed is None else listed - len(offered),
            probability=scores[scored].sum(),
            is_whole=whole in offered,
        )
        scores[scored] = given_offer(scores[scored], census)
        best = scored[np.argsort(-scores[scored])]
        falls = np.diff(scores[best], prepend=0) < -TIE * scores[best]
        best = best[np.argsort((falls.cumsum() << 32) - self.last_seen(best))[:most]]
        return [Prediction(names.action_name(n), float(scores[n])) for n in best.tolist()]

    def _probabilities(self, actions: int) -> Array:
        """What the latest prediction gave to each of so many actions."""
        model, _, candidates = self.memory
        scores = np.zeros(actions)
        if self.algorithm.rank is not _all_listed:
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

    def step(self, event: Row, names: Names, depth: int = 0) -> Iterable[tuple[int, int, float]]:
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

    def interpret(self) -> None:
        """Never use machine code, so that the two forms can be compared."""
        self._is_interpreted, self._steps, self._imagine = True, {}, None

    def _sessions(self, slots: Sequence[int]) -> Array:
        """Copies of these sessions. One that has had no event may have no place yet."""
        table, places = in_use(self.memory.sessions), np.array(slots, np.int64) + _BLANK
        return table[np.where(places < len(table), places, 0)]

    def end_session(self, slot: int) -> None:
        table = in_use(self.memory.sessions)
        table[slot + _BLANK : slot + _BLANK + 1] = table[0]

    def recent_actions(self, slot: int) -> list[int]:
        sessions = self._sessions([slot])
        actions: list[int] = sessions["actions"][ring_places(sessions)].tolist()
        return actions

    def clone(self) -> Self:
        return type(self)(self.algorithm, copied(self.memory))

    def restarted(self, origin: Self) -> Self:
        # With thousands of short users, allocating anew would take longer than predicting.
        overwrite(self._own_regions(), origin._own_regions())
        self._typing = None
        return self

    def _own_regions(self) -> list[Region]:
        if self._regions is None:
            self._regions = list(regions(self.memory))
        return self._regions

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        sessions, last_seen = self._sessions(slots), self.last_seen(np.arange(len(names.actions)))
        return {
            # Only the order of last uses matters, and their positions would tell more.
            "recency": np.unique(np.append(0, last_seen), return_inverse=True)[1][1:],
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
        sessions = in_use(memory.sessions)[_BLANK:]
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
        saved = self._as_saved(names, slots)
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

    def _as_saved(self, names: Names, slots: int) -> Saved:
        arrays, sessions = self.save(range(slots), names), list[SessionId](range(slots))
        return Saved("", False, {}, names.actions.names, names.states.names, [], sessions, arrays)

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
        if self.algorithm.rank is not _all_listed or not candidates.status["total"]:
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
        then, place = self._sessions([slot]), slice(slot + _BLANK, slot + _BLANK + 1)

        def again() -> Inside:
            now = self._sessions([slot])
            self.memory.sessions.items[place] = then
            try:
                return self.inside(coming, names, also)
            finally:
                self.memory.sessions.items[place] = now

        return again
