"""The predictor that people ship: actions go in by name, and predictions come out by name."""

import copy
import io
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np

from spa_core.compiler import Array, Program, compile_all
from spa_core.compiler.signals import signals_deferred
from spa_core.errors import InputError
from spa_core.files import atomic_write
from spa_core.logs.arrival import whole_sessions_by_arrival
from spa_core.logs.event import NO_STATE, text_id
from spa_core.logs.log import Log
from spa_core.parallel import fork_safe_lock
from spa_core.predictors.algorithm import Algorithm, Memory
from spa_core.predictors.compiled import CompiledModel
from spa_core.predictors.event import (
    ASK,
    LEARN,
    NOTHING,
    OBSERVE,
    Names,
    coming_event,
    is_one_session,
)
from spa_core.predictors.inside import Inside
from spa_core.predictors.model import Explanation, Model, Prediction
from spa_core.predictors.numbering import Order, number_log, renumbered, with_ends
from spa_core.predictors.offer import Offer
from spa_core.predictors.parameters import Tunable, Value
from spa_core.predictors.question import Question
from spa_core.predictors.questions import DEFAULT_QUESTION, question_named
from spa_core.predictors.questions.suffix import SUFFIX
from spa_core.predictors.saving import (
    STEPS,
    Saved,
    SessionId,
    read_file,
    read_saved,
    reporting_damage,
    write_saved,
)
from spa_core.predictors.structures.candidates import TIE
from spa_core.predictors.timing.estimates import TimePrediction
from spa_core.progress import Progress, labelled, silent

WORTH_COMPILING = 2000
"""Events times their `interpreting_cost`. Fewer are interpreted before machine code is loaded."""
_TAKING_EVENTS = "learn", "observe", "start_session", "end_session"
CALLED_BY_RUNS = *_TAKING_EVENTS, "predict", "complete", "predict_suffix", "predict_time"
"""The methods that a run calls on a plug-in."""
_NAME_BYTES = 150  # a string's object, and its places in a list and a dict
# Unused names are released after this many new ones, or after one for so many bytes of the model.
_SPARE_NAMES, _BYTES_PER_SPARE_NAME = 1000, 2000


def compile_for(
    predictors: Iterable["Predictor"],
    events: float,
    progress: Progress = silent,
    question: Question = DEFAULT_QUESTION,
    actions: Sequence[str] = (),
) -> None:
    """Wait for the machine code that scores `question` on a log with these `actions`.

    It does not wait if there are too few events for that to pay.
    """
    predictors = list(predictors)
    cost = sum(each.interpreting_cost + question.interpreting_cost for each in predictors)
    if events * cost > WORTH_COMPILING:
        algorithms = filter(None, (each.current_algorithm for each in predictors))
        needed = [question.scoring_programs(each, actions) for each in algorithms]
        compile_all([program for programs in needed for program in programs], progress)


class AnyBase(ABC):
    """What a predictor needs of the `Base` that it starts from, which describes each field."""

    model: Any
    params: Mapping[str, Value]
    path: Path | None

    @property
    def id(self) -> str:
        """What its users' files call it: a hash of all that it holds."""
        return str(self.model.id)

    @abstractmethod
    def check_new(self, log: Log) -> None:
        """Raise `InputError` if the log has events that it was made from."""


class _Sessions(KeysView[SessionId]):
    """The names of the open sessions, and the slot that each has in the model's table."""

    def __init__(self) -> None:
        self.slots: dict[SessionId, int] = {}
        self.free: list[int] = []
        super().__init__(self.slots)

    def __iter__(self) -> Iterator[SessionId]:
        return iter(list(self.slots))  # sessions may open, end or have events during the loop

    @property
    def table_size(self) -> int:
        """How many slots have ever been in use."""
        return len(self.slots) + len(self.free)

    def enter(self, session: SessionId) -> int:
        """Open a session, or move it to the end of the order, and return its slot."""
        # No call stands between two changes, since Ctrl-C can strike after any call.
        slots = self.slots
        if session in slots:
            slot = slots[session]
            del slots[session]
        elif self.free:
            slot = self.free[-1]
            del self.free[-1]
        else:
            slot = len(slots)
        slots[session] = slot
        return slot


class Predictor(Tunable, ABC):
    """Learns a user's actions one at a time, and predicts the next.

    Its parameters are given by keyword. It has one model, and any number of open sessions, each of
    which keeps its own recent actions. Threads may share it, and a forked process gets a copy.

    >>> from spa_core import FxL
    >>> predictor = FxL()
    >>> for action, tab in [("open", 1), ("search", 2), ("edit", 1), ("reply", 2), ("open", 3)]:
    ...     predictor.learn(action, session=tab)
    >>> predictor.predict(session=3)
    [Prediction(action='edit', probability=1.0)]
    """

    interpreting_cost: ClassVar[float] = 1.0
    """Its time per event before it is compiled, as a multiple of FxL's."""
    tells_time: ClassVar[bool] = False
    """Whether it answers `predict_time`."""
    base: AnyBase | None = None
    """The base model that it started from, if any."""

    def __init__(self, /, **params: Value | str) -> None:
        super().__init__(**params)
        self._start_empty()

    def _start_empty(self) -> None:
        self._names, self._most_names = Names(), _SPARE_NAMES
        self._sessions = _Sessions()
        self._lock = fork_safe_lock()
        self._made_model: Model | None = None

    # What each kind of predictor provides

    @abstractmethod
    def new_model(self) -> Model:
        """A model with these parameters that has learned nothing."""

    @property
    def current_algorithm(self) -> Algorithm | None:
        """The kernels that it runs on; None for a plain class."""
        return None

    @property
    def program(self) -> Program | None:
        """What has to be compiled for its models to learn and predict at full speed."""
        return self.current_algorithm.program if self.current_algorithm else None

    def _own_model(self) -> Model:
        """Made on first use, since most predictors only stand for their kind and parameters."""
        if self._made_model is None:
            self._made_model = self.new_model()
        return self._made_model

    def compile(self, *, typing: bool = False, suffixes: bool = False) -> Self:
        """Wait for its machine code, which would otherwise be compiled in the background.

        With `typing`, that goes for `complete` too, and with `suffixes` for `predict_suffix`.
        """
        if (algorithm := self.current_algorithm) is not None:
            others = [algorithm.typing.complete, algorithm.composer] if typing else []
            others += SUFFIX.answering_programs(algorithm, ()) if suffixes else []
            compile_all(filter(None, [algorithm.program, *others]))
        return self

    # Events

    def learn(
        self,
        action: str,
        *,
        state: str | None = None,
        time: float | datetime | None = None,
        text: str | None = None,
        session: SessionId = None,
        context: Mapping[str, str] | None = None,
    ) -> None:
        """Learn that `action` came next in `session`, and move the session on.

        `state` is where the user was before it, `text` is the action before any words were cut off,
        and `context` holds attributes that are known only afterwards, such as an exit status.
        """
        self._take(LEARN, action, state, time, text, session, context)

    def observe(
        self,
        action: str,
        *,
        state: str | None = None,
        time: float | datetime | None = None,
        text: str | None = None,
        session: SessionId = None,
        context: Mapping[str, str] | None = None,
    ) -> None:
        """Move the session on as `learn` does, but learn nothing."""
        self._take(OBSERVE, action, state, time, text, session, context)

    def _take(
        self,
        mode: int,
        action: str,
        state: str | None,
        time: float | datetime | None,
        text: str | None,
        session: SessionId,
        context: Mapping[str, str] | None,
    ) -> None:
        check_event(action, state, text, session, context)
        seconds = math.nan if time is None else as_seconds(time)
        uncut = 0 if text is None or text == action else text_id(text)
        with self._lock:
            names, slot, row = self._names, self._sessions.enter(session), 0
            if context:
                names.contexts.clear()
                row = names.contexts.add(context)
            number, in_state = names.actions.add(action), names.states.add(state or NO_STATE)
            model = self._made_model or self._own_model()
            model.step((number, in_state, seconds, uncut, slot, row, False, mode), names)
            # A new name has the highest number, so this sum grows with any kind of name.
            if number + in_state + (len(names.contexts.columns) if row else 0) > self._most_names:
                self._release_names()
                kept = sum(self._names.sizes)
                by_size = self._own_model().nbytes // _BYTES_PER_SPARE_NAME
                self._most_names = kept + max(_SPARE_NAMES, kept // 2, by_size)

    def learned_actions(self, prefix: str = "") -> list[str]:
        """The actions that it has learned and that begin with `prefix`, the latest first."""
        with self._lock:
            names = self._names.actions.names
            found = np.array([n for n, each in enumerate(names) if each.startswith(prefix)], int)
            last_seen = self._own_model().last_seen(found)
            order = np.argsort(-last_seen)[: np.count_nonzero(last_seen)]
            return [names[number] for number in found[order].tolist()]

    def forget_actions(self, actions: Iterable[str]) -> None:
        """Forget these actions, so that a saved file holds neither their text nor a hash of it.

        An open session that has lately had one of them starts anew.

        >>> from spa_core import Frequent
        >>> predictor = Frequent()
        >>> for action in ["open", "oops", "oops"]:
        ...     predictor.learn(action)
        >>> predictor.forget_actions(["oops"])
        >>> predictor.predict()
        [Prediction(action='open', probability=1.0)]
        """
        forgotten = frozenset(actions)
        if isinstance(actions, str) or not all(isinstance(each, str) for each in forgotten):
            raise TypeError("actions is a collection of strings.")
        self._refuse_if_it_learns_differently("forget_actions")
        with self._lock:
            self._release_names(forgotten)

    def _release_names(self, forgotten: frozenset[str] = frozenset()) -> None:
        """Let go of the names that neither the model nor an open session refers to."""
        with signals_deferred():
            self._made_model, self._names = self._own_model().without(
                forgotten, self._names, self._sessions.table_size, self.new_model
            )

    def learn_log(
        self, log: Log, progress: Progress = silent, *, order: Order | Array = "time"
    ) -> Self:
        """Learn a whole log as if one person had done it, as `--pretrain` does.

        The default session then starts anew, or continues the log if that is one session. Named
        sessions stay where they are.
        """
        self._refuse_if_it_learns_differently("learn_log")
        compile_for([self], len(log), progress)
        with self._lock:
            Predictor.end_session(self)
            self._names.contexts.clear()
            numbered = number_log(log, self._names, order, one_user=True)
            self._names = numbered.names(0).copy()
            if is_one_session(numbered.events):
                numbered.events["session"] = self._sessions.enter(None)
            else:
                numbered.events["session"] += self._sessions.table_size
            self._learn_events(numbered.events, progress)
            self._release_names()
        return self

    def fit(self, log: Log, progress: Progress = silent, *, ends: bool = True) -> Self:
        """Forget everything, and train offline on a log's sessions, as `--protocol cases` does.

        Each session is followed by `spa_core.END`, which can then be predicted like an action. To
        keep the model as it was measured, give it later events with `observe`, not `learn`.

        Without `ends` it trains as `--protocol clicks` does, on the sessions as they began.
        """
        self._refuse_if_it_learns_differently("fit")
        if self.base is not None:
            raise InputError("fit trains a frozen model from nothing, so it cannot be on a base.")
        compile_for([self], len(log), progress)
        order: Order | Array = "sessions" if ends else whole_sessions_by_arrival(log)
        events, names, _ = number_log(log, Names(), order, one_user=True)
        shared = self.shared()  # one model serves everyone
        known, model = names(0).copy(), shared.new_model()
        if ends:  # number again, so that END has its place in the order of first coming
            events, names = renumbered(with_ends(events, known), known, known.copy(0, 0))
            known = names(0).copy()
        model.fit(events, known, labelled(progress, f"Training {self.label}"))
        model.end_session(0)
        with self._lock:
            self._sessions, self._names, self._made_model = _Sessions(), known, model
            self.params, self._serves = shared.params, shared._serves
            known.contexts.clear()
        return self

    def _learn_events(self, events: Array, progress: Progress) -> None:
        """Learn numbered events. Those of their sessions that have no name end afterwards."""
        model = self._own_model()
        try:
            model.learn_all(events, self._names, labelled(progress, f"Training {self.label}"))
        finally:
            for slot in range(self._sessions.table_size, events["session"].max(initial=-1) + 1):
                model.end_session(slot)

    # Sessions

    def open_sessions(self) -> KeysView[SessionId]:
        """A view of the names of its open sessions. The one that has waited longest is first.

        A loop over it gives those that were open when the loop began.
        """
        return self._sessions

    def end_session(self, session: SessionId = None) -> None:
        """Forget a session's recent actions, but nothing that was learned."""
        with self._lock:
            if (slot := self._sessions.slots.get(session)) is not None:
                self._own_model().end_session(slot)
                del self._sessions.slots[session]
                self._sessions.free.append(slot)

    def start_session(self) -> None:
        """End the default session, so that its next event is the first of a new one."""
        Predictor.end_session(self)

    # Predictions

    def predict(
        self,
        top_k: int = 3,
        threshold: float = 0.0,
        *,
        state: str | None = None,
        among: Iterable[str] | Offer | None = None,
        prefix: str = "",
        session: SessionId = None,
    ) -> list[Prediction]:
        """A session's likeliest next actions, best first; none if the best is under `threshold`.

        With `among`, only those actions compete, and their probabilities are given that the next
        action is one of them. A `prefix` does the same for the actions that begin with it, and an
        `Offer` as `among` for those that match its patterns.
        """
        if among is not None or prefix != "" or top_k < 1 or not 0 <= threshold <= 1:
            narrowed: list[Prediction] = self.ask(
                "next", top_k, threshold, state=state, among=among, prefix=prefix, session=session
            )
            return narrowed
        with self._lock:  # `ask` without its arrays, since programs call this for every event
            names, slot = self._names, self._sessions.slots.get(session)
            number = names.state_number(state or NO_STATE)
            coming = NOTHING, number, math.nan, 0, slot or 0, 0, slot is None, ASK
            best = (self._made_model or self._own_model()).best(coming, names, top_k)
        return best if best and best[0][1] >= threshold * (1 - TIE) else []

    def ask(
        self,
        question: str,
        /,
        *args: Any,
        state: str | None = None,
        session: SessionId = None,
        **named: Any,
    ) -> Any:
        """The answer to a question about a session's coming event, by the name of the question.

        `ask("next", 2)` is `predict(2)`, and `ask("typing", "git p")` is `complete("git p")`.
        """
        asked = question_named(question)
        if refusal := asked.refusal(self):
            raise InputError(refusal)
        with self._lock:
            coming = self._coming(state, session)
            return asked.answer(self._own_model(), coming, self._names, *args, **named)

    def complete(
        self, typed: str, *, state: str | None = None, session: SessionId = None
    ) -> str | None:
        """The whole line that it suggests once `typed` is typed, or None if it has no suggestion.

        >>> from spa_core import Frequent
        >>> predictor = Frequent()
        >>> for line in ["git pull", "git pull", "git push", "make"]:
        ...     predictor.learn(line)
        >>> predictor.complete("g"), predictor.complete("git pus"), predictor.complete("make")
        ('git pull', 'git push', None)
        """
        return cast(str | None, self.ask("typing", typed, state=state, session=session))

    def predict_suffix(self, *, state: str | None = None, session: SessionId = None) -> list[str]:
        """The actions with which it expects a session to go on: after `fit`, up to its end.

        A predictor that has learned no ends gives the next five, or fewer if it has nothing to say.

        >>> from spa_core import FxL
        >>> predictor = FxL()
        >>> for action in ["edit", "test", "commit"] * 4:
        ...     predictor.learn(action)
        >>> predictor.predict_suffix()
        ['edit', 'test', 'commit', 'edit', 'test']
        """
        return cast(list[str], self.ask("suffix", state=state, session=session))

    def suffix_seconds(self, length: float, has_ends: bool) -> float:
        """A rough CPU time for one suffix of this length, by which a run decides to sample."""
        return 100e-6 + length * (8e-6 + 1.5e-6 * self.interpreting_cost)

    def predict_time(self, *, session: SessionId = None) -> TimePrediction:
        """The seconds from a session's latest event to its next, and to its last.

        Mixer and `Median` learn these from the `time` of events. `TimePrediction` has an example.
        """
        return cast(TimePrediction, self.ask("time", session=session))

    def explain_completion(
        self, typed: str, *, state: str | None = None, session: SessionId = None
    ) -> Explanation | None:
        """The line that Mixer puts together for `complete`, with the reason for each piece.

        It is None where a known line is suggested whole, which `explain` then accounts for.
        """
        if not isinstance(typed, str):
            raise TypeError(f"Typed text is a string, not {typed!r:.80}.")
        with self._lock:
            asked = self._coming(state, session)
            return self._own_model().explain_completion(asked, self._names, typed)

    def _coming(self, state: str | None, session: SessionId) -> Array:
        """The numbered event that a question is about."""
        if not (state is None or isinstance(state, str)):
            raise TypeError(f"A state is a string, not {state!r:.80}.")
        slot = self._sessions.slots.get(session)
        number = self._names.state_number(state or NO_STATE)
        return coming_event(state=number, session=slot or 0, opens=slot is None)

    def explain(
        self, action: str, *, state: str | None = None, session: SessionId = None
    ) -> Explanation:
        """The contexts, counts and weights behind the probability that `action` comes next."""
        with self._lock:
            return self._own_model().explain(self._coming(state, session), self._names, action)

    def inside(self, *, state: str | None = None, session: SessionId = None) -> Inside:
        """The part of its model that the next prediction rests on, as plain data."""
        with self._lock:
            return self._own_model().inside(self._coming(state, session), self._names)

    # Copies and files

    def clone(self) -> Self:
        """An independent copy, with all that was learned and every open session."""
        with self._lock:
            twin = object.__new__(type(self))
            vars(twin).update(copy.deepcopy(self._settings()))
            twin._start_empty()
            twin._names = Names(self._names.actions.names, self._names.states.names)
            twin._names.contexts.columns.encode(self._names.contexts.columns.names)
            twin._sessions.slots.update(self._sessions.slots)
            twin._sessions.free += self._sessions.free
            twin._most_names = self._most_names
            twin._made_model = self._made_model and self._made_model.clone()
        return twin

    def _settings(self) -> dict[str, Any]:
        """Its parameters and a subclass's attributes: all that `_start_empty` does not set."""
        learned = "_names", "_most_names", "_sessions", "_lock", "_made_model"
        return {name: value for name, value in vars(self).items() if name not in learned}

    def __deepcopy__(self, memo: object = None) -> Self:
        return self.clone()

    __copy__ = __deepcopy__

    def __getstate__(self) -> dict[str, Any]:
        # An unused one has no model to save, so it pickles whatever a plug-in would hold.
        return self._settings() | ({"_saved": self.saved_bytes()} if self._made_model else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_empty()
        if "_saved" in state:
            saved = read_saved(io.BytesIO(vars(self).pop("_saved")), "The pickle")
            self._restore(saved, "The pickle", silent)

    def save(self, path: str | Path) -> None:
        """Write the model and the open sessions to a file, from which `load` continues."""
        self._refuse_if_it_learns_differently("save")
        saved = self._saved()
        with atomic_write(path, private=True) as file:
            write_saved(file, saved)

    def saved_bytes(self) -> bytes:
        """What `save` would write."""
        write_saved(content := io.BytesIO(), self._saved())
        return content.getvalue()

    def memory_used(self) -> int:
        """About how many bytes its model and its names take."""
        with self._lock:
            names = self._names.actions.names + self._names.states.names
            names += map(str, self._sessions)
            return self._own_model().nbytes + sum(map(len, names)) + _NAME_BYTES * len(names)

    def _saved(self) -> Saved:
        with self._lock:
            self._release_names()
            names = self._names
            arrays = self._own_model().save(list(self._sessions.slots.values()), names)
            return Saved(
                predictor=self.name if self.is_built_in() else self.title,
                own=not self.is_built_in(),
                params=self.params,
                action_names=list(names.actions.names),
                state_names=list(names.states.names),
                context_names=list(names.contexts.columns.names),
                sessions=list(self._sessions),
                arrays={name: array.copy() for name, array in arrays.items()},
                base=self.base.id if self.base else None,
            )

    @classmethod
    def load(
        cls, path: str | Path, progress: Progress = silent, *, base: AnyBase | None = None
    ) -> Self:
        """The predictor of this kind that `save` wrote.

        One that was on a base needs a `base` again. It may be a newer one.
        """
        return cls.from_saved(read_file(path), path, progress, base=base)

    @classmethod
    def from_saved(
        cls,
        saved: Saved,
        source: object,
        progress: Progress = silent,
        *,
        base: AnyBase | None = None,
    ) -> Self:
        """`load`, for a file that has been read. `source` names it in messages."""
        is_own = not cls.is_built_in()
        if saved.own != is_own or (not is_own and saved.predictor != cls.name):
            raise InputError(f"{source} holds {saved.predictor!r:.60}, not {cls.title}.")
        try:
            predictor = cls(**saved.params)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        predictor._refuse_if_it_learns_differently("load")
        if saved.base is not None and base is None:
            raise InputError(
                f"{source} holds only what one user added to the base {saved.base!r:.40}. Give "
                "that base or a newer one too: --base FILE, or load(path, base=load_base(FILE))."
            )
        if base is not None:
            if saved.base is None:
                raise InputError(f"{source} did not start from a base. Open it without one.")
            predictor = predictor.on_base(base)
        if STEPS in saved.arrays and isinstance(predictor, CompiledPredictor):
            raise InputError(f"{source} holds a plug-in. Open it with load(path, {cls.__name__}).")
        predictor._restore(saved, source, progress)
        return predictor

    def _restore(self, saved: Saved, source: object, progress: Progress) -> None:
        self._names = names = Names(saved.action_names, saved.state_names)
        names.contexts.columns.encode(saved.context_names)
        for session in saved.sessions:
            self._sessions.enter(session)
        model = self._own_model()
        with reporting_damage(source):
            events = saved.version_1_events() if saved.version == 1 else model.load(saved, names)
        compile_for([self], len(events), progress)
        self._learn_events(events, progress)
        self._most_names += sum(names.sizes)

    def _refuse_if_it_learns_differently(self, method: str) -> None:
        """Refuse a `method` that would bypass what a subclass does with events."""
        kind, name = type(self), type(self).__name__
        if any(getattr(kind, each) is not getattr(Predictor, each) for each in _TAKING_EVENTS):
            raise InputError(f"{name} learns in its own way: call {method} on adapt({name}).")

    def with_params(self, /, **changes: Value | str) -> Self:
        """A predictor of the same kind that has learned nothing, with some parameters changed."""
        changed = super().with_params(**changes)
        return changed if self.base is None else changed.on_base(self.base)

    def on_base(self, base: AnyBase) -> Self:
        """A predictor of the same kind and parameters that starts from `base`."""
        raise InputError(f"{self.title} cannot start from a base. Only mixer can.")


class CompiledPredictor(Predictor):
    """A predictor whose algorithm is written as kernels."""

    algorithm: ClassVar[Algorithm]
    empty_model: ClassVar[Callable[..., Any]]
    """Makes the structure that the kernels take as `model`, from the parameters."""
    model_class: ClassVar[type[CompiledModel]] = CompiledModel

    def new_model(self) -> Model:
        return self.model_class(self.algorithm, Memory.new(self.algorithm, self._empty()))

    def _empty(self, **others: Any) -> Any:
        """`empty_model`, with its own parameters and any other arguments."""
        # A subclass may declare more parameters than the algorithm has, or fewer.
        author: Any = next(kind for kind in type(self).__mro__ if "empty_model" in vars(kind))
        params = {each.name: self.params.get(each.name, each.default) for each in author.parameters}
        return author.empty_model(**params, **others)

    @property
    def current_algorithm(self) -> Algorithm:
        model = self._made_model  # training may have given it another algorithm
        return (model if isinstance(model, CompiledModel) else self).algorithm


def check_event(
    action: object, state: object, text: object, session: object, context: object
) -> None:
    """Raise `TypeError` unless these are of the types that `learn` takes."""
    if not isinstance(action, str) or not (state is None or isinstance(state, str)):
        raise TypeError(f"Actions and states are strings, not {action!r:.80} and {state!r:.80}.")
    if not (text is None or isinstance(text, str)):
        raise TypeError(f"text is a string, not {text!r:.80}.")
    if not (session is None or type(session) in (str, int)):
        raise TypeError(f"A session is named by a string or an integer, not {session!r:.80}.")
    if context and not (
        isinstance(context, Mapping)
        and all(isinstance(each, str) for each in (*context, *context.values()))
    ):
        raise TypeError(f"A context's names and values are strings, not {context!r:.80}.")


def as_seconds(time: float | datetime) -> float:
    """Seconds since the epoch. A `datetime` without a zone is in UTC."""
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    if math.isinf(time):
        raise InputError("A time must be finite.")
    return float(time)
