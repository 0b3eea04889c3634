"""A plain class's instance as a `Model`. See also its `methods` and their `answers`."""

import bisect
import copy
import gc
import heapq
import math
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import PredictorError
from spa_core.logs.event import Event
from spa_core.logs.log import owners
from spa_core.predictors.event import (
    ASK,
    LEARN,
    NOTHING,
    OBSERVE,
    Names,
    Row,
    session_starts,
    whole_sessions,
)
from spa_core.predictors.inside import Bars, ContextRow, Inside, RowFollower
from spa_core.predictors.keystrokes import count_keys
from spa_core.predictors.model import (
    NO_EVENTS,
    NO_LISTS,
    NO_OUTCOMES,
    RANKED,
    Evidence,
    Explanation,
    Model,
    Prediction,
)
from spa_core.predictors.narrowing import Narrowing, narrowed
from spa_core.predictors.offer import Offer
from spa_core.predictors.plugins.answers import (
    BadAnswer,
    line_in,
    probabilities_in,
    suffix_in,
    times_in,
)
from spa_core.predictors.plugins.guard import guarded
from spa_core.predictors.plugins.methods import (
    event_method,
    has_method,
    has_own_suffixes,
    keeps_sessions_apart,
    keywords_for,
    names_session,
    overrides,
    ranks_without,
    takes_any_keyword,
)
from spa_core.predictors.plugins.state import Adapt, load_instance, save_instance
from spa_core.predictors.plugins.suffixes import drawn_suffix
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.saving import STEPS, Saved
from spa_core.predictors.structures.candidates import KEYS, OUTCOME, TIE
from spa_core.predictors.structures.lines import typed_form
from spa_core.predictors.structures.session import REMEMBERED
from spa_core.predictors.suffixes.sampling import end_known_to
from spa_core.predictors.timing.estimates import TimePrediction
from spa_core.predictors.wording import MOST_FOLLOWERS
from spa_core.progress import Progress, silent

_UNLIMITED = {"top_k": RANKED, "k": RANKED, "n": RANKED, "threshold": 0.0, "among": None}
_Suggest = Callable[[str], str | None]
_Arguments = dict[str, Any]
"""All that a method may be given about one event. It gets those that it takes."""
_Answer = TypeVar("_Answer")


class _OpenSession(NamedTuple):
    id: int
    """What the instance knows it by. Slots are reused, but ids are not."""
    recent: deque[int]


class _KnownLines:
    """Finds the newest of the learned actions that continue a text."""

    def __init__(self, oldest_first: Iterable[str]) -> None:
        self._turns = {line: turn for turn, line in enumerate(filter(typed_form, oldest_first))}
        self._sorted, self._clock = sorted(self._turns), len(self._turns)

    def learn(self, line: str) -> None:
        if typed_form(line):
            if self._turns.pop(line, None) is None:
                bisect.insort(self._sorted, line)
            self._turns[line], self._clock = self._clock, self._clock + 1

    def newest_match(self, typed: str) -> str | None:
        first = bisect.bisect_right(self._sorted, typed)
        stop = bisect.bisect_right(self._sorted, typed, first, key=lambda line: line[: len(typed)])
        # Where there are many matches, one of them is probably among the latest lines.
        for line in islice(reversed(self._turns), stop - first):
            if _continues(line, typed):
                return line
        return max(self._sorted[first:stop], key=self._turns.__getitem__, default=None)


def _continues(action: str, typed: str) -> bool:
    return len(typed_form(action)) > len(typed) and action.startswith(typed)


def plugin_model(title: str, make: Callable[[], Any], adapt: Adapt) -> Model:
    """The model of a new instance, which `make` returns."""
    with guarded(title):
        instance = make()
        kind = PluginModel if keeps_sessions_apart(instance) else _OneSessionModel
        return kind(title, instance, make, adapt)


class PluginModel(Model):
    """Drives one instance of a user's class, and tells it the session of each event."""

    has_pools = False
    _session_keywords: tuple[str, ...] = ("session",)

    def __init__(self, title: str, instance: Any, make: Callable[[], Any], adapt: Adapt) -> None:
        self.title, self.instance, self._make, self._adapt = title, instance, make, adapt
        self.can_learn = has_method(instance, "learn")
        """Whether it learns event by event. If not, it only observes what follows `fit`."""
        self._can_fit = has_method(instance, "fit") and not isinstance(instance, Predictor)
        self._can_complete = has_method(instance, "complete")
        self._completes_by_rank = (
            ranks_without(type(instance), "complete") or not self._can_complete
        )
        self._keywords = {LEARN: self._event_keywords(event_method(instance))}
        self._predict_keywords = keywords_for(
            instance.predict, 0, ("state", "top_k"), (*_UNLIMITED, *self._session_keywords)
        )
        self._question_keywords: dict[str, tuple[str, ...]] = {}  # by method, once it is called
        self._known_lines: _KnownLines | None = None  # made on first need
        self._sessions: dict[int, _OpenSession] = {}  # by slot
        self._last_id = 0
        self._current_id = 0  # of the session that a `_OneSessionModel` is in
        self._last_seen: dict[int, int] = {}
        self._clock = 0
        self._text_numbers: dict[int, int] = {}
        self._texts = 0
        self._latest: dict[str, float] = {}  # the probabilities of the latest prediction

    # Events

    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        def note(line: int, action: str | None, arguments: _Arguments) -> None:
            self._score(action, names, outcomes, lists, line)

        self._play(events, names, len(outcomes), note)

    def run_typed(self, events: Array, names: Names, outcomes: Array, lists: Array) -> None:
        ranks, keys = (outcomes[list(part.names or ())] for part in (OUTCOME, KEYS))

        def note(line: int, action: str | None, arguments: _Arguments) -> None:
            keys[line] = count_keys(typed_form(action or ""), self._suggester(arguments, names))
            self._score(action, names, ranks, lists, line)

        self._play(events, names, len(outcomes), note)

    def run_offered(
        self, events: Array, names: Names, outcomes: Array, lists: Array, offer: Offer
    ) -> None:
        def note(line: int, action: str | None, arguments: _Arguments) -> None:
            self._narrow(names, Narrowing(offer))
            self._score(action, names, outcomes, lists, line)

        self._play(events, names, len(outcomes), note)

    def _play(
        self,
        events: Array,
        names: Names,
        scored: int,
        note: Callable[[int, str | None, _Arguments], None],
    ) -> None:
        """Predict and take each event. In between, `note` scores each of the last `scored`."""
        if not (self.can_learn or self._clock):
            raise PredictorError(
                f"{self.title} has fit but no learn method, so it must be trained offline. Give "
                "--protocol cases or new-users (in Python, call fit first), or add a learn method."
            )
        with guarded(self.title):
            for line, event in enumerate(events.tolist(), scored - len(events)):
                number, state_number, _, _, slot, _, opens, mode = event
                if mode == OBSERVE and OBSERVE not in self._keywords:
                    self._keywords[OBSERVE] = self._event_keywords(self._observe_method())
                action = None if number == NOTHING else names.action_name(number)
                state = names.state_name(state_number) or None
                session = self._enter(slot, opens, mode)
                arguments = {"state": state, "session": session, **_UNLIMITED}
                answer = self.instance.predict(**{k: arguments[k] for k in self._predict_keywords})
                if line >= 0:
                    self._latest = self._read("predict", probabilities_in, answer)
                    note(line, action, arguments)
                if action is not None and mode != ASK:
                    self._give(action, event, arguments, names)

    def _give(self, action: str, event: Row, arguments: _Arguments, names: Names) -> None:
        """Call `learn` or `observe`, with the keywords that it takes."""
        number, _, time, text, slot, context, _, mode = event
        keywords, takes_any = self._keywords[mode]
        arguments["time"] = None if math.isnan(time) else time
        if "text" in keywords:
            arguments["text"] = f"{action} #{self._text_number(text)}" if text else action
        given = {key: arguments[key] for key in keywords if key != "context"}
        if "context" in keywords or (takes_any and context):
            given["context"] = names.contexts.values(context)
        if mode == LEARN and self.can_learn:
            self.instance.learn(action, **given)
            self._clock += 1
            self._last_seen[number] = self._clock
            if self._known_lines is not None:
                self._known_lines.learn(action)
        else:
            self.instance.observe(action, **given)
        self._sessions[slot].recent.append(number)

    def _text_number(self, text: int) -> int:
        """Number texts as they come. A checksum would let a reader confirm a guess at one."""
        if text not in self._text_numbers:
            self._texts += 1
            self._text_numbers[text] = self._texts
        return self._text_numbers[text]

    def _event_keywords(self, method: Callable[..., Any]) -> tuple[tuple[str, ...], bool]:
        """The keywords to give `learn` or `observe`, and whether it takes `**keywords`."""
        if_named = "context", *self._session_keywords
        keywords = keywords_for(method, 1, ("state", "time", "text"), if_named)
        return keywords, takes_any_keyword(method)

    @property
    def can_observe(self) -> bool:
        # A built-in's `observe` would bypass whatever a subclass's `learn` keeps of the session.
        has_only_own_learn = overrides(type(self.instance)) & {"learn", "observe"} == {"learn"}
        return has_method(self.instance, "observe") and not has_only_own_learn

    def _observe_method(self) -> Callable[..., Any]:
        if not self.can_observe:
            raise PredictorError(
                f"{self.title} cannot observe without learning. Give it an observe method that "
                "takes what learn takes, and only moves the session on."
            )
        method: Callable[..., Any] = self.instance.observe
        if self._session_keywords and not names_session(method):
            raise PredictorError(f"{self.title}.observe must name `session`, as learn does.")
        return method

    # Training offline

    def fit(self, events: Array, names: Names, progress: Progress = silent) -> None:
        self.fit_base(events, np.array([0, len(events)]), names, 1, progress)

    def fit_base(
        self,
        events: Array,
        user_bounds: Array,
        names: Names,
        min_users: int,
        progress: Progress = silent,
    ) -> Model:
        """Call the instance's `fit` with whole sessions. Sessions and users are numbered."""
        if not self._can_fit:
            return super().fit_base(events, user_bounds, names, min_users, progress)
        progress("Training", 0)
        self._known_lines = None
        sessions: dict[int, list[Event]] = {}
        users = owners(user_bounds).tolist()
        starts = session_starts(events).tolist()
        for row, start, user in zip(events.tolist(), starts, users, strict=True):
            number, state, time, text, _, context, _, _ = row
            own = sessions.setdefault(start, [])
            own.append(
                Event(
                    names.action_name(number),
                    names.state_name(state),
                    time,
                    text and self._text_number(text),
                    own[0].session if own else str(len(sessions)),
                    names.contexts.values(context),
                    str(user + 1),
                )
            )
            self._clock += 1
            self._last_seen[number] = self._clock
        with guarded(self.title):
            self.instance.fit(list(sessions.values()))
        return self

    # Sessions

    def _enter(self, slot: int, opens: bool, mode: int) -> int:
        """The id of an event's session. A question about a new one does not open it."""
        if not opens and slot in self._sessions:
            return self._sessions[slot].id
        new_id = self._last_id + 1
        if mode != ASK:
            self.end_session(slot)
            self._sessions[slot] = _OpenSession(new_id, deque(maxlen=REMEMBERED))
            self._last_id = new_id
        return new_id

    def end_session(self, slot: int) -> None:
        session = self._sessions.pop(slot, None)
        if session is not None and hasattr(self.instance, "end_session"):
            with guarded(self.title):
                self.instance.end_session(session.id)

    def recent_actions(self, slot: int) -> list[int]:
        return list(self._sessions[slot].recent) if slot in self._sessions else []

    # Predictions

    def _answer(
        self, method: str, read: Callable[[Any], _Answer], arguments: _Arguments, *args: str
    ) -> _Answer:
        """Call the instance's method for a question other than the next action, and `read` it."""
        call = getattr(self.instance, method)
        if (keywords := self._question_keywords.get(method)) is None:
            usual = () if method == "predict_time" else ("state",)
            keywords = keywords_for(call, len(args), usual, self._session_keywords)
            self._question_keywords[method] = keywords
        return self._read(method, read, call(*args, **{key: arguments[key] for key in keywords}))

    def _read(self, method: str, read: Callable[[Any], _Answer], answer: Any) -> _Answer:
        """`read` what a method returned. If that is refused, the error says where the method is."""
        try:
            return read(answer)
        except BadAnswer as problem:
            code = getattr(getattr(self.instance, method), "__code__", None)
            place = f" at {code.co_filename}, line {code.co_firstlineno}" if code else ""
            message = f"{self.title} failed{place}: {method} returned {problem}"
            raise PredictorError(message) from None

    def _score(
        self, action: str | None, names: Names, outcomes: Array, lists: Array, line: int
    ) -> None:
        """Fill in one line of `outcomes` and of `lists` from the latest prediction."""
        shares = self._latest.values()
        own = 0.0 if action is None else self._latest.get(action, 0.0)
        low, high = own * (1 - TIE), own * (1 + TIE)
        reaching = [share for share in shares if share >= low] if own else []
        above = sum(share > high for share in reaching)
        outcomes[line] = max(shares, default=0.0), own, above, len(reaching) - above
        if lists.shape[1]:
            lists[line] = self._listed(names, lists.shape[1])

    def _ranked(self, names: Names, actions: Collection[str], depth: int) -> list[str]:
        """The `depth` best of `actions` in the latest prediction, the most recent among equals."""
        latest = self._latest

        def merit(action: str) -> tuple[float, int]:
            rounded = float(f"{latest[action]:.9e}")  # so that rounding errors break no tie
            return rounded, self._last_seen.get(names.actions.get(action), 0)

        best = heapq.nlargest(depth, map(latest.__getitem__, actions))
        contenders = [each for each in actions if latest[each] >= best[-1] * (1 - TIE)]
        return sorted(sorted(contenders), key=merit, reverse=True)[:depth]

    def _listed(self, names: Names, depth: int) -> list[tuple[int, int, float]]:
        listed = []
        for action in self._ranked(names, self._latest, depth):
            number = names.actions.get(action)
            seen = self._last_seen.get(number, 0)
            number = number if seen else names.novel_number(action)
            listed.append((number, seen, self._latest[action]))
        return listed + [(NOTHING, 0, 0.0)] * (depth - len(listed))

    def among(
        self, coming: Array, names: Names, narrowing: Narrowing, most: int
    ) -> list[Prediction]:
        self._ask(coming, names)
        self._narrow(names, narrowing)
        best = self._ranked(names, self._latest, most)
        return [Prediction(action, self._latest[action]) for action in best]

    def _narrow(self, names: Names, narrowing: Narrowing) -> None:
        learned = (names.action_name(number) for number, seen in self._last_seen.items() if seen)
        self._latest = narrowed(self._latest, learned, narrowing)

    def complete(self, coming: Array, names: Names, typed: str) -> str | None:
        if self._completes_by_rank:
            self._ask(coming, names)
        with guarded(self.title):
            return self._suggester(self._arguments_for(coming, names), names)(typed)

    def suffix(self, coming: Array, names: Names) -> list[str]:
        if not has_own_suffixes(type(self.instance)):
            return drawn_suffix(self, coming, names)
        read = partial(suffix_in, has_ends=end_known_to(self, names) != NOTHING)
        with guarded(self.title):
            return self._answer("predict_suffix", read, self._arguments_for(coming, names))

    def time(self, coming: Array, names: Names) -> TimePrediction:
        with guarded(self.title):
            return self._answer("predict_time", times_in, self._arguments_for(coming, names))

    def _arguments_for(self, coming: Array, names: Names) -> _Arguments:
        _, state, _, _, slot, _, opens, _ = coming.item()
        return {"state": names.state_name(state) or None, "session": self._enter(slot, opens, ASK)}

    def _suggester(self, arguments: _Arguments, names: Names) -> _Suggest:
        """A function that suggests a line for each longer beginning of one action.

        It takes the best match in the latest prediction, if that is how the instance completes.
        Failing that, it asks the instance's `complete`, or takes the newest learned match.
        """
        matches = list(self._latest) if self._completes_by_rank else []
        best = ""

        def suggest(typed: str) -> str | None:
            nonlocal matches, best
            if not _continues(best, typed):
                matches = [each for each in matches if _continues(each, typed)]
                if not matches:
                    return self._unranked_suggestion(arguments, names, typed)
                best = self._ranked(names, matches, 1)[0]
            return best

        return suggest

    def _unranked_suggestion(self, arguments: _Arguments, names: Names, typed: str) -> str | None:
        if self._can_complete:
            return self._answer("complete", partial(line_in, typed=typed), arguments, typed)
        if self._known_lines is None:
            learned = sorted((seen, action) for action, seen in self._last_seen.items() if seen)
            self._known_lines = _KnownLines(names.action_name(action) for _, action in learned)
        return self._known_lines.newest_match(typed)

    def explain(self, coming: Array, names: Names, action: str) -> Explanation:
        self._ask(coming, names)
        share = self._latest.get(action, 0.0)
        detail = f"one of the {len(self._latest):,} actions that it scored"
        evidence = [Evidence(f"{self.title}.predict", detail, share)] if share else []
        return Explanation(action, share, evidence)

    def inside(self, coming: Array, names: Names, also: Iterable[str] = ()) -> Inside:
        self._ask(coming, names)
        best = sorted(self._latest.items(), key=lambda each: -each[1])[:MOST_FOLLOWERS]
        row = ContextRow(followers=[RowFollower(*each) for each in best], total=1.0, share=1.0)
        return Inside([Bars(f"what {self.title}.predict returned", [row], ".3f")])

    def last_seen(self, actions: Array) -> Array:
        return np.array([self._last_seen.get(action, 0) for action in actions.tolist()], np.int64)

    # Copies and files

    def clone(self) -> Self:
        twin = copy.copy(self)
        twin._known_lines = None
        twin._last_seen, twin._text_numbers = dict(self._last_seen), dict(self._text_numbers)
        twin._sessions = {
            slot: _OpenSession(each.id, each.recent.copy()) for slot, each in self._sessions.items()
        }
        with guarded(f"Copying {self.title}"):
            try:
                twin.instance = copy.deepcopy(self.instance)
            except RecursionError:
                twin.instance = self._make()
                arrays = save_instance(self.instance, self.title)
                load_instance(twin.instance, self.title, arrays, self._adapt)
        return twin

    def without(
        self, forgotten: Set[str], names: Names, slots: int, new_model: Callable[[], Model]
    ) -> tuple[Model, Names]:
        super().without(forgotten, names, slots, new_model)
        learned = {action: seen for action, seen in self._last_seen.items() if seen}
        kept = sorted(set(learned).union(*(each.recent for each in self._sessions.values())))
        numbers = {old: new for new, old in enumerate(kept)}
        self._last_seen = {numbers[action]: seen for action, seen in learned.items()}
        for slot, (session, recent) in self._sessions.items():
            renumbered = deque(map(numbers.__getitem__, recent), REMEMBERED)
            self._sessions[slot] = _OpenSession(session, renumbered)
        return self, Names(list(map(names.action_name, kept)))

    def save(self, slots: Sequence[int], names: Names) -> dict[str, Array]:
        # A session that the library opened has no id yet if its first event failed.
        sessions = [self._sessions.get(slot, _OpenSession(0, deque())) for slot in slots]
        return {
            "recency": self._recency(names),
            "sessions.id": np.array([each.id for each in sessions], np.int64),
            "sessions.kept": np.array([len(each.recent) for each in sessions], np.int64),
            "sessions.actions": np.array([a for each in sessions for a in each.recent], np.int64),
            "counters": np.array([self._last_id, self._current_id, self._texts]),
            "takes_sessions": np.array([self.takes_sessions]),
            **save_instance(self.instance, self.title),
        }

    def load(self, saved: Saved, names: Names) -> Array:
        if saved.predictor != self.title:
            raise PredictorError(f"The file holds {saved.predictor!r:.60}, not {self.title}.")
        self._last_seen = dict(enumerate(saved.integers("recency", len(names.actions)).tolist()))
        self._clock = max(self._last_seen.values(), default=0)
        if STEPS not in saved.arrays and isinstance(self.instance, Predictor):
            self._load_subclass(saved)
            return NO_EVENTS
        if saved.integers("takes_sessions", 1, high=1)[0] != self.takes_sessions:
            raise PredictorError(
                f"{self.title} has changed in whether it takes `session`. Load it with the code "
                "that saved it, or train it again."
            )
        self._last_id, self._current_id, self._texts = saved.integers("counters", 3).tolist()
        ids = saved.integers("sessions.id", len(saved.sessions), high=self._last_id)
        self._load_sessions(saved, ids, saved.integers("sessions.kept", len(ids), high=REMEMBERED))
        load_instance(self.instance, self.title, saved.arrays, self._adapt)
        return NO_EVENTS

    def _load_subclass(self, saved: Saved) -> None:
        """Load what a built-in's subclass wrote with the `save` that it inherits."""
        ids = np.arange(len(saved.sessions)) + 1
        known_as = replace(saved, sessions=[*ids.tolist()]) if self._session_keywords else saved
        self.instance = self.instance.from_saved(known_as, "The file")
        lengths = saved.integers("sessions.length", len(ids))
        self._load_sessions(saved, ids, np.minimum(lengths, REMEMBERED))
        self._last_id = len(ids)
        self._current_id = saved.sessions.index(None) + 1 if None in saved.sessions else 0

    def _load_sessions(self, saved: Saved, ids: Array, kept: Array) -> None:
        actions = iter(saved.actions("sessions.actions", int(kept.sum())).tolist())
        for slot, (number, count) in enumerate(zip(ids.tolist(), kept.tolist(), strict=True)):
            if number:
                recent = deque(islice(actions, count), REMEMBERED)
                self._sessions[slot] = _OpenSession(number, recent)

    @property
    def nbytes(self) -> int:
        seen: set[int] = set()
        size, found = 0, [self.instance]
        while found:
            fresh = {
                id(each): each
                for each in found
                if id(each) not in seen and not isinstance(each, type | ModuleType | FunctionType)
            }
            seen.update(fresh)
            size += sum(map(sys.getsizeof, fresh.values()))
            found = gc.get_referents(*fresh.values())
        return size


class _OneSessionModel(PluginModel):
    """Drives an instance that takes no `session`, and so follows one session at a time."""

    takes_sessions = False
    _session_keywords = ()

    def learn_all(self, events: Array, names: Names, progress: Progress = silent) -> None:
        order = whole_sessions(events)
        super().learn_all(events if order is None else events[order], names, progress)

    def _enter(self, slot: int, opens: bool, mode: int) -> int:
        is_new = opens or slot not in self._sessions
        entered = super()._enter(slot, opens, mode)
        if entered != self._current_id:
            if not is_new:
                raise PredictorError(
                    f"{self.title} follows one session at a time, and has left this one for "
                    "another. Give it each session whole, or let its learn and predict name a "
                    "`session` argument."
                )
            self._current_id = entered
            if hasattr(self.instance, "start_session"):
                self.instance.start_session()
        return entered

    def end_session(self, slot: int) -> None:
        self._sessions.pop(slot, None)
