"""Algorithms that are written as kernels, and the one loop that runs them all.

An `Algorithm` makes the programs. A `CompiledModel` holds their `Memory` and calls them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, kernel
from spa_core.predictors.completion import BY_CANDIDATES, BY_COUNTS, Completion, CompletionMemory
from spa_core.predictors.event import ASK, LEARN, NOTHING, Contexts
from spa_core.predictors.inside import Bars, ContextRow, Inside
from spa_core.predictors.keystrokes import TypingKernels
from spa_core.predictors.model import NO_EVENTS, NO_LISTS, NO_OUTCOMES, Evidence
from spa_core.predictors.offering import Offering, OfferingMemory, noting_offered
from spa_core.predictors.saving import Saved
from spa_core.predictors.structures.candidates import (
    TYPED_OUTCOME,
    Candidates,
    candidates_have_room,
    clear,
    list_best,
    new_candidates,
    record_action,
    score_outcome,
)
from spa_core.predictors.structures.lines import code_points
from spa_core.predictors.structures.pool import Pool, Record, can_hold, new_pool
from spa_core.predictors.structures.session import push_action, recent_action
from spa_core.predictors.suffixes.imagining import imagining, imagining_arguments
from spa_core.predictors.wording import Wording

_BLANK = 1  # the table of sessions begins with one that stays empty
SHORT_OF_ROOM = -2
"""In place of an action's number: a pool must be enlarged first."""


def session_place(slot: Any) -> Any:
    """Where a slot, or each of an array of slots, is in the table of sessions."""
    return slot + _BLANK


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

    @property
    def has_tail(self) -> bool:
        """Whether `propose` only weighs some actions, and leaves it to `rank` to list them."""
        return self.rank is not _all_listed

    @cached_property
    def typing(self) -> "TypingPrograms":
        """Its programs for typing, which are made and compiled only for those who need them."""
        usual = BY_COUNTS if self.has_tail else BY_CANDIDATES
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

        loop = _loop(self, note_otherwise=noting_offered(self.has_tail))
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
    """The entry of a program that takes events through an algorithm.

    Typing gives it `prepare` and `enter` (see `TypingKernels`). An offer gives it
    `note_otherwise`, which scores an event in place of the usual ranking.
    """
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
        return suggest(memory, session, text) if prepare(memory, NOTHING) else SHORT_OF_ROOM

    return complete
