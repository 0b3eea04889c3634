"""A log in the form that models take, under a protocol and with the question to ask of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.early import EarlyOrder
from spa_core.evaluation.frozen_folds import FrozenFolds
from spa_core.evaluation.options import ScoringOptions
from spa_core.logs.describe import reading_doubt
from spa_core.logs.log import Log
from spa_core.logs.overlap import check_apart
from spa_core.predictors.event import END, Names, is_one_session, sessions_overlap, whole_sessions
from spa_core.predictors.figures import Figure
from spa_core.predictors.futures import UNSCORED, Futures, Sessions
from spa_core.predictors.model import NO_EVENTS, Model
from spa_core.predictors.numbering import Order, number_log
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.question import Question
from spa_core.predictors.questions import DEFAULT_QUESTION
from spa_core.predictors.registry import DEFAULT_LINE_UP
from spa_core.predictors.trace import Trace
from spa_core.progress import Progress, labelled, silent

Player: TypeAlias = Model | FrozenFolds
"""What a run plays events through."""
_FEW_EVENTS = 4096


class Origin(NamedTuple):
    """What the users of a run start from."""

    models: Sequence[Player]
    """One for each user, or one for all."""
    training_seconds: float = 0.0
    """The CPU time that training them offline took."""

    def for_user(self, user: int) -> Player:
        """What the user with this index starts as a copy of."""
        return self.models[user if len(self.models) > 1 else 0]


class Reordering(NamedTuple):
    """Events in the order in which a model plays them, where that is not the stream's."""

    stream: "Stream"
    """Those events, as if of one user."""
    turn: Array
    """By position in the original stream, from `start` on: each event's place among them."""
    start: int


@dataclass(frozen=True, eq=False)
class Stream:
    """Numbered events in playing order, user after user. A *position* is an index into them.

    Each user's actions and states are numbered afresh, continuing from the pretraining events.
    That is how a `Predictor` numbers them too, so both give a model the very same input.

    Each protocol is a class of stream, which declares it. This one is `personal`.

    >>> from spa_core import log_from_sessions
    >>> Stream.of(log_from_sessions([["open", "save", "open"]])).events["action"].tolist()
    [0, 1, 0]
    """

    protocol: ClassVar[str] = "personal"
    """What `--protocol` takes."""
    title: ClassVar[str] = "A model for each user"
    rule: ClassVar[str] = "Each starts from nothing, and learns as they act."
    unit: ClassVar[Literal["user", "session"]] = "user"
    """What its figures are about further ones of, and what its folds and `--first` divide."""
    held_out: ClassVar[Literal["events", "users", "sessions"]] = "events"
    """What a predictor that is shipped so will meet next. Tuning is checked on later ones."""
    learns_from_others: ClassVar[bool] = False
    """Whether an event's model has learned from other users or folds of the log."""
    has_folds: ClassVar[bool] = False
    makes_base: ClassVar[bool] = False
    """Whether users start from a base that is made from other users."""
    is_frozen: ClassVar[bool] = False
    """Whether the model learns nothing from the events that it is scored on."""
    has_ends: ClassVar[bool] = False
    """Whether END follows each session, and is scored like an action."""
    shares_one_model: ClassVar[bool] = False
    """Whether one model plays all users' events, in an order of its own."""
    fixed_settings: ClassVar[Mapping[str, Any]] = MappingProxyType({})
    """The options of scoring that it leaves no choice in, with their values."""
    top_k: ClassVar[int] = ScoringOptions.top_k
    """How many predictions count, unless `--top-k` says otherwise."""
    first_figures: ClassVar[tuple[Figure, ...]] = ()
    """They come before a question's other figures, if it has them. The very first one ranks."""
    line_up: ClassVar[tuple[str, ...]] = DEFAULT_LINE_UP
    """The names of the predictors that run if none is chosen."""

    events: Array
    user_bounds: Array
    """User u's events are `user_bounds[u]:user_bounds[u + 1]`."""
    names: Callable[[int], Names]
    """What the numbers of the user with this index stand for."""
    pretraining: Array
    """The events that every user's model has learned before the user's own."""
    pretraining_names: Names
    source: Array | None = None
    """Each event's index in the log, or None if that is its position."""
    doubt: str = ""
    """Why the log was probably misread, if it was. Comparisons then give this as their verdict."""
    names_users: bool = True
    """False if the log does not say who acted, so that all its events count as one user's."""
    has_states: bool = field(default=False, kw_only=True)
    question: Question = field(default=DEFAULT_QUESTION, kw_only=True)
    is_early: bool = field(default=False, kw_only=True)
    """Whether the question is asked right after each session's previous event."""
    is_growing: bool = field(default=False, kw_only=True)
    """Whether events may be added to its last user's sessions."""
    every: int = field(default=1, kw_only=True)
    """The question is asked about only one of every so many events."""
    taken_from: tuple[Sessions, Array] | None = field(default=None, kw_only=True)
    """If its events are another stream's, whose sessions may go on: their positions there."""

    @classmethod
    def of(
        cls,
        log: Log,
        pretrain: Log | None = None,
        order: Order = "time",
        *,
        reuse_slots: bool = True,
    ) -> "Stream":
        """The stream for scoring `log`. Without `reuse_slots`, any session can grow later."""
        if pretrain is not None:
            check_apart(log, pretrain)
        return cls._numbered(log, pretrain, order, reuse_slots).read_from(log)

    @classmethod
    def _numbered(cls, log: Log, pretrain: Log | None, order: Order, reuse_slots: bool) -> "Stream":
        start = cls.after(pretrain, order)
        events, names, source = number_log(log, start.names(0), order, reuse_slots=reuse_slots)
        events["opens"][log.user_bounds[:-1]] = not is_one_session(start.pretraining)
        bounds, names = log.user_bounds, lru_cache(8)(names)
        return replace(start, events=events, user_bounds=bounds, names=names, source=source)

    def read_from(self, log: Log) -> "Stream":
        """The same stream, with what runs and reports must know about the log."""
        has_states = any(log.states or ())
        return replace(
            self,
            doubt=reading_doubt(log),
            names_users=any(log.users),
            has_states=has_states,
            is_early=not has_states,
        )

    def of_one_user(self, events: Array, names: Names) -> "Stream":
        """A `personal` stream of these events, with this one's pretraining and question."""
        return Stream(
            events,
            np.array([0, len(events)]),
            lambda user: names,
            self.pretraining,
            self.pretraining_names,
            has_states=self.has_states,
            question=self.question,
            is_early=self.is_early,
            every=self.every,
        )

    @classmethod
    def after(cls, pretrain: Log | None, order: Order = "time") -> "Stream":
        """The stream of one user who has done nothing yet."""
        events, names = NO_EVENTS, Names()
        if pretrain is not None:
            events, learned, _ = number_log(pretrain, names, order, one_user=True)
            names = learned(0).copy()
        return cls(NO_EVENTS, np.zeros(2, np.int64), lambda user: names, events, names)

    def __len__(self) -> int:
        return len(self.events)

    def user_at(self, position: int) -> int:
        """Whose event this is; the last user's, at the end."""
        return int(self.user_bounds[1:-1].searchsorted(position, "right"))

    def users_in(self, log: Log) -> list[str]:
        """The names of its users. It may lack some of the log's, who have no scored event."""
        indexes = log.user_bounds.searchsorted(self.in_log(self.user_bounds[:-1]), "right") - 1
        return [log.users[index] for index in indexes.tolist()]

    def in_log(self, positions: Array | int) -> Array:
        """The index in the log of the event at each position."""
        return np.asarray(positions) if self.source is None else self.source[positions]

    @cached_property
    def sessions(self) -> Sessions:
        """The whole sessions that its events belong to."""
        own = Sessions(self.events, self.user_bounds, self.names, self._given_events)
        return self.taken_from[0] if self.taken_from else own

    @property
    def _given_events(self) -> Array | None:
        return None

    def futures(self, positions: Array) -> Futures:
        """What really comes from each of these positions on. Some may be UNSCORED."""
        if self.taken_from:
            positions = np.where(positions == UNSCORED, UNSCORED, self.taken_from[1][positions])
        return Futures(self.sessions, positions, self.every)

    def taking(self, positions: Array) -> tuple[Sessions, Array]:
        """The `taken_from` of a stream of the events at these positions."""
        return self.sessions, self.futures(positions).positions

    @cached_property
    def has_overlap(self) -> bool:
        """Whether a model meets a session again after an event of another."""
        return sessions_overlap(self._played)

    @property
    def _played(self) -> Array:
        return self.events

    @property
    def asks_early(self) -> bool:
        """Whether some events are asked about before their turn."""
        return self.is_early and self.has_overlap

    def gives_whole_sessions(self, origin: Origin) -> bool:
        """Whether its sessions overlap, but these models must be given each one whole."""
        return not origin.for_user(0).takes_sessions and self.has_overlap

    def asked_at(self, position: int) -> int:
        """The position before which the event at `position` is asked about.

        It does not apply to a model that plays the events in an order of its own.
        """
        if position >= len(self) or self.shares_one_model or not self.asks_early:
            return position
        return int(self._early_order.asked_at[position])

    def early_order(self, position: int) -> EarlyOrder:
        """The order for asking early, from `position` on at least."""
        if self.is_growing and position > 0 and len(self) - position < _FEW_EVENTS:
            return EarlyOrder.of(self.events, self.user_bounds[:-1], position - 1)
        return self._early_order

    @cached_property
    def _early_order(self) -> EarlyOrder:
        return EarlyOrder.of(self.events, self.user_bounds[:-1])

    # What the other protocols do differently

    @classmethod
    def under(cls, log: Log, scoring: ScoringOptions, pretrain: Log | None) -> "Stream":
        """The stream for `log`, in which `pretrain` is learned first."""
        return cls._numbered(log, pretrain, scoring.order, reuse_slots=True)

    @classmethod
    def is_trained_first(cls) -> bool:
        """Whether its models learn a whole log before they are asked, and so before shipping."""
        return cls.makes_base or cls.is_frozen

    @classmethod
    def suited(cls, predictor: Predictor) -> Predictor:
        """The predictor with the limits for this protocol: larger ones if all share one model."""
        return predictor.shared(cls.shares_one_model or cls.is_frozen)

    @classmethod
    def why_not(cls, log: Log, is_pretrained: bool, has_base: bool) -> str:
        """Why this protocol does not suit a log; empty if nothing speaks against it."""
        return ""

    @classmethod
    def train(
        cls, predictor: Predictor, log: Log, scoring: ScoringOptions, progress: Progress
    ) -> None:
        """Teach a predictor a whole log, to ship it as this protocol measures it."""
        predictor.learn_log(log, progress, order=scoring.order)

    def start(self, predictor: Predictor, progress: Progress = silent) -> Origin:
        """Make what the users start from: a new model that has learned the pretraining events."""
        model, doing = predictor.new_model(), f"Pretraining {predictor.label}"
        model.learn_all(self.pretraining, self.pretraining_names, labelled(progress, doing))
        return Origin([model])

    @property
    def training_size(self) -> int:
        """About how many events a predictor learns besides a user's own."""
        return len(self.pretraining)

    def reordering(self, user: int) -> Reordering:
        """The order of a model that has one of its own. Here it is given each session whole."""
        start, end = self.user_bounds[user : user + 2].tolist()
        order = whole_sessions(self.events[start:end])
        order = np.arange(end - start) if order is None else order
        played = self.of_one_user(self.events[start:end][order], self.names(user))
        played = replace(played, taken_from=self.taking(start + order))
        return Reordering(played, np.argsort(order), start)

    def given(self, slot: int) -> Array:
        """The events that a session begins with, which are known to its model but not scored."""
        return NO_EVENTS

    @cached_property
    def ends(self) -> Array:
        """The positions of the events that only mark the end of a session."""
        if not self.has_ends:
            return np.zeros(0, np.int64)
        return np.flatnonzero(self.events["action"] == self.names(0).actions.get(END))

    def hits_on_ends(self, trace: Trace, start: int, threshold: float) -> float:
        """How many `ends` were predicted, in a trace of the events from `start` on."""
        first, last = self.ends.searchsorted([start, start + len(trace)])
        return float(trace[self.ends[first:last] - start].hits(threshold).sum())

    def event_folds(self) -> Array | None:
        """The number of each event's fold; None under a protocol without folds."""
        return None

    def is_new(self) -> Array:
        """For each event, whether its model has never seen its action."""
        # Actions are numbered as they first come, so a new one is a user's highest number yet.
        numbers, sizes = self.events["action"], np.diff(self.user_bounds)
        counts = np.maximum.reduceat(numbers, self.user_bounds[:-1]).astype(np.int64) + 1
        rising = numbers + np.repeat(counts.cumsum() - counts, sizes)
        is_highest: Array = np.diff(np.maximum.accumulate(rising), prepend=-1) > 0
        return is_highest & (numbers >= np.repeat(self._known_actions(), sizes))

    def _known_actions(self) -> Array:
        return np.full(len(self.user_bounds) - 1, self.pretraining["action"].max(initial=-1) + 1)

    def first_events(self, count: int) -> "Stream":
        """What `--first` leaves to be scored."""
        return self.openings(np.full(len(self.user_bounds) - 1, count))

    def openings(self, lengths: Array) -> "Stream":
        """Only the first so many events of each user. Users left with none are left out."""
        lengths = np.minimum(lengths, np.diff(self.user_bounds))
        kept = np.flatnonzero(lengths)
        bounds = np.append(0, lengths[kept].cumsum())
        chosen: slice | Array = slice(bounds[-1])
        source = None if self.source is None else self.source[chosen]
        shifts = self.user_bounds[kept] - bounds[:-1]
        positions = np.arange(bounds[-1]) + np.repeat(shifts, lengths[kept])
        if shifts.any():
            chosen, source = positions, self.in_log(positions)
        return replace(
            self,
            events=self.events[chosen],
            user_bounds=bounds,
            names=lambda user: self.names(int(kept[user])),
            source=source,
            taken_from=self.taken_from and self.taking(positions),
        )
