"""The contract that every predictor keeps, as checks to run on a class of your own.

>>> from spa_core.checks import check
>>> check("fxl:k=3")
"""

import random
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, wraps
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.scoring import Scoring, stream_for
from spa_core.evaluation.stream import Stream
from spa_core.logs import Log, ReadOptions, log_from_columns
from spa_core.logs.event import Event
from spa_core.predictors.compiled import CompiledModel
from spa_core.predictors.event import END, OBSERVE
from spa_core.predictors.keystrokes import way_through
from spa_core.predictors.model import Prediction
from spa_core.predictors.plugins.model import PluginModel
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.registry import create
from spa_core.predictors.structures.candidates import LISTED, OUTCOME, TIE
from spa_core.predictors.structures.pool import Pool
from spa_core.predictors.suffixes.sampling import WITHOUT_END
from spa_core.predictors.suffixes.similarity import similarity

Subject: TypeAlias = str | type | Predictor
"""A spec, a plain class, or a predictor, of which only the kind and parameters count."""
Answers: TypeAlias = list[list[Prediction]]

CHECKS: dict[str, Callable[[Subject], None]] = {}
"""By name. Each raises `CheckFailed`, or `PredictorError` if the class itself raises."""

_EVERYTHING = 100
_overruns: dict[tuple[type, str], str | None] = {}  # by kind and parameters


class CheckFailed(AssertionError):
    """A predictor broke the contract. The message says how."""


def check(subject: Subject) -> None:
    """Run every check, and report all that fail."""
    failures = []
    for run in CHECKS.values():
        try:
            run(subject)
        except CheckFailed as failure:
            failures.append(str(failure))
    if failures:
        raise CheckFailed("\n".join(dict.fromkeys(failures)))


def _check(problem_of: Callable[[Predictor], str | None]) -> Callable[[Subject], None]:
    """Add a check to CHECKS, from a function that says what is wrong with a new predictor."""
    name = problem_of.__name__

    @wraps(problem_of, assigned=("__name__", "__doc__"))
    def run(subject: Subject) -> None:
        new = create(subject).with_params()
        # Any use may start machine code, in which an overrun would corrupt the process.
        if overrun := _overrun_by(new):
            raise CheckFailed(f"{new.label} fails kernels_stay_in_their_pools: {overrun}.")
        applies = name == "fitted_loop_equals_evaluate" or _can_learn(new)
        if applies and (problem := problem_of(new)):
            raise CheckFailed(f"{new.label} fails {name}: {problem}.")

    CHECKS[name] = run
    return run


def _can_learn(predictor: Predictor) -> bool:
    model = predictor.new_model()
    return not isinstance(model, PluginModel) or model.can_learn


# The events, and the two ways to play them


def _events(seed: int, count: int = 120, at_once: int = 1) -> list[Event]:
    """Habits among noise, with states, times, and so many sessions open at once.

    Actions are uncut, as a reader gives them. Predictors get their first words.
    """
    chance = random.Random(seed)
    habits = [["open a", "edit", "save a"], ["open b", "build", "test", "edit"], ["edit", "edit"]]
    events: list[Event] = []
    time, sessions, due = 1.7e9, [0] * at_once, [list[str]() for _ in range(at_once)]
    while len(events) < count:
        tab = chance.randrange(at_once)
        if not due[tab]:
            sessions[tab] += chance.random() < 0.2
            due[tab] += chance.choice([*habits, [f"rare{chance.randrange(12)}"]])
        time += chance.choice([1, 5, 400])
        state = chance.choice(["editor", "editor", "", f"dialog{len(events) // 25}"])
        events.append(Event(due[tab].pop(0), state, time, session=f"{seed}.{tab}.{sessions[tab]}"))
    return events


def _later(events: Iterable[Event], years: int = 3) -> list[Event]:
    return [event._replace(time=event.time + years * 3e7) for event in events]


def _first_word(event: Event) -> str:
    return event.action.split()[0]


def _without_text(events: Iterable[Event]) -> list[Event]:
    """The events with nothing left to cut off. A file keeps no uncut text."""
    return [event._replace(action=_first_word(event)) for event in events]


def _give(method: Callable[..., None], event: Event, **session: str) -> None:
    method(_first_word(event), state=event.state, time=event.time, text=event.action, **session)


def _play(predictor: Predictor, events: Iterable[Event], ask: bool = True) -> Answers:
    """The predictions before each event, all through the default session."""
    answers, session = [], None
    for event in events:
        if session not in (None, event.session):
            predictor.start_session()
        session = event.session
        if ask:
            answers.append(predictor.predict(_EVERYTHING, state=event.state))
        _give(predictor.learn, event)
    return answers


def _play_by_name(predictor: Predictor, events: Sequence[Event], end: bool = False) -> Answers:
    """Likewise, through named sessions. With `end`, each is ended after its last event."""
    answers, last = [], {event.session: event for event in events}
    for event in events:
        answers.append(predictor.predict(_EVERYTHING, state=event.state, session=event.session))
        _give(predictor.learn, event, session=event.session)
        if end and last[event.session] is event:
            predictor.end_session(event.session)
    return answers


def _playing_order(predictor: Predictor, events: Sequence[Event]) -> list[int]:
    """The indexes of the events: as they came, or by session if it follows one at a time."""
    if predictor.new_model().takes_sessions:
        return list(range(len(events)))
    sessions = [event.session for event in events]
    return sorted(range(len(events)), key=lambda index: sessions.index(sessions[index]))


def _log(events: Sequence[Event], words: int | Literal["all"] = 1) -> Log:
    return log_from_columns(
        [event.action for event in events],
        state=[event.state for event in events],
        time=[event.time for event in events],
        session=[event.session for event in events],
        options=ReadOptions(words=words),
    )


def _reloaded(predictor: Predictor) -> Predictor:
    with tempfile.TemporaryDirectory() as folder:
        predictor.save(Path(folder, "saved"))
        return predictor.load(Path(folder, "saved"))


def _in_bulk(predictor: Predictor, stream: Stream, interpreted: bool = False) -> Array:
    """Each event's outcome, the way `evaluate` gets it."""
    runner = Runner(stream, stream.start(predictor), 0)
    if interpreted and isinstance(runner.model, CompiledModel):
        runner.model.interpret()
    return runner.advance(len(stream))[0]


def _disagreement(events: Sequence[Event], answers: Answers, outcomes: Array) -> str | None:
    for index, (event, answer) in enumerate(zip(events, answers, strict=True)):
        shares = dict(answer)
        own = shares.get(_first_word(event), 0.0)
        above = sum(share > own * (1 + TIE) for share in shares.values()) if own else 0
        looped = max(shares.values(), default=0.0), own, above
        if not np.allclose(looped, outcomes[index].item()[:3], TIE, 0):
            return f"at event {index + 1}, the loop and evaluate disagree"
    return None


# Watching kernels


def _overrun_by(predictor: Predictor) -> str | None:
    """How a kernel of its own, or of a predictor that it holds, overruns a pool."""
    owners, model = [predictor], predictor.new_model()
    if isinstance(model, PluginModel):
        held = model.instance, *getattr(model.instance, "__dict__", {}).values()
        owners = [each for each in held if isinstance(each, Predictor)]
    for owner in owners:
        key = type(owner), repr(owner.params)
        if key not in _overruns and isinstance(model := owner.new_model(), CompiledModel):
            _overruns[key] = _overrun_in(model)
        if overrun := _overruns.get(key):
            return overrun
    return None


def _overrun_in(model: CompiledModel) -> str | None:
    """Interpret one event at a time, and compare each pool's use with what `has_room` asked for."""
    propose = model.algorithm.propose
    granted: list[tuple[str, Pool, int, bytes]] = []

    def note_room_and_propose(*arguments: Any) -> None:
        for name, pool in _pools(model.memory, ""):
            room = max(int(pool.fill["used"]), int(pool.fill["wanted"]))
            granted.append((name, pool, room, pool.items[room:].tobytes()))
            pool.fill["wanted"] = 0
        propose(*arguments)

    model.algorithm = replace(model.algorithm, propose=note_room_and_propose)
    model.interpret()
    stream = Stream.of(_log(_events(0, 100) + _later(_events(1, 100, at_once=3))))
    events, names = stream.events.copy(), stream.names(0)
    events["mode"][::7] = OBSERVE
    for index in range(len(events)):
        granted.clear()
        try:
            model.run(
                events[index : index + 1], names, np.zeros(1, OUTCOME), np.zeros((1, 5), LISTED)
            )
        except IndexError as error:
            return f"at event {index + 1}, a kernel went past the end of an array ({error})"
        for name, pool, room, beyond in granted:
            if pool.fill["used"] > room or pool.items[room:].tobytes() != beyond:
                return (
                    f"at event {index + 1}, a kernel used more of {name} than the {room} items "
                    "that it had or had asked for. Ask in has_room for all that one event can take"
                )
    return None


def _pools(structure: Any, name: str) -> Iterator[tuple[str, Pool]]:
    if isinstance(structure, Pool):
        yield name.lstrip("."), structure
    elif isinstance(structure, tuple):
        for field in structure._fields:  # type: ignore[attr-defined]
            yield from _pools(getattr(structure, field), f"{name}.{field}")


# The checks


@_check
def kernels_stay_in_their_pools(new: Predictor) -> str | None:
    """Its kernels, if it has any, take and write no more of a pool than `has_room` asked for.

    Every other check begins with this one.
    """
    return _overrun_by(new)


@_check
def starts_empty(new: Predictor) -> str | None:
    """It predicts before any learning, and shares nothing with other instances."""
    before = new.predict(_EVERYTHING, state="editor")
    _play(new, _events(1) + [Event("unheard-of", time=1.8e9)] * 3)
    if new.with_params().predict(_EVERYTHING, state="editor") != before:
        return "a new instance knows what another has learned. Keep all state in the instance"
    return None


@_check
def predicting_changes_nothing(new: Predictor) -> str | None:
    """However often it is asked, it gives the same answers."""
    asked = new.with_params()
    for event in _events(2):
        asked.predict(1, state="elsewhere")
        _play(asked, [event])
        _play(new, [event], ask=False)
    if _play(asked, _events(3)) != _play(new, _events(3)):
        return "asking changes later answers. Learn, and draw random numbers, only in learn"
    return None


@_check
def clones_are_independent(new: Predictor) -> str | None:
    """A copy continues like the original, and neither disturbs the other."""
    _play(new, _events(4))
    twin, distracted = new.clone(), new.clone()
    expected = _play(new, _events(5))
    _play(distracted, _events(6))
    if _play(twin, _events(5)) != expected:
        return "a deep copy does not continue like its original"
    return None


@_check
def probabilities_are_sane(new: Predictor) -> str | None:
    """They are positive, in falling order, for distinct actions, and add up to 1 at most."""
    for answer in _play(new, _events(7)):
        shares = np.array([probability for _, probability in answer])
        falling = (shares[1:] <= shares[:-1] * (1 + 2 * TIE)).all()
        distinct = len(dict(answer)) == len(answer)
        if not (falling and distinct and (shares > 0).all() and shares.sum() <= 1 + TIE):
            return f"it predicted {answer}"
    return None


@_check
def loop_equals_evaluate(new: Predictor) -> str | None:
    """A loop of `predict` and `learn` scores as `evaluate` does, with states, times and text."""
    events = _events(8)
    return _disagreement(events, _play(new, events), _in_bulk(new, Stream.of(_log(events))))


@_check
def completing_equals_evaluate(new: Predictor) -> str | None:
    """A loop of `complete` and `learn` takes the keys that `--typing` counts.

    So does one that is asked only now and then, since asking changes nothing.
    """
    events = [event._replace(session="only") for event in _events(21, 60)]
    stream = Scoring(typing=True).applied_to(Stream.of(_log(events, "all")))
    counted, seldom = _in_bulk(new, stream, interpreted=True)["keys"], new.with_params()
    for model in (new._own_model(), seldom._own_model()):
        if isinstance(model, CompiledModel):
            model.interpret()  # which checks every index, and is quicker than compiling
    for index, event in enumerate(events):
        asked = [new, seldom] if index % 10 == 9 else [new]
        for predictor in asked:
            keys = way_through(event.action, partial(predictor.complete, state=event.state))
            if len(keys) != counted[index]:
                return (
                    f"at event {index + 1}, the loop and evaluate take different keys. Change "
                    "nothing in complete or predict"
                )
        for predictor in (new, seldom):
            predictor.learn(event.action, state=event.state, time=event.time)
    return None


@_check
def suffixes_equal_evaluate(new: Predictor) -> str | None:
    """`predict_suffix` scores as under `--question suffix`, and asking for one changes nothing."""
    events = [event._replace(session="only") for event in _events(22, 40)]
    stream = Scoring(question="suffix", every=20).applied_to(Stream.of(_log(events)))
    noted, unasked = _in_bulk(new, stream, interpreted=True), new.with_params()
    if isinstance(model := new._own_model(), CompiledModel):
        model.interpret()
    for index, event in enumerate(events):
        if noted["asked"][index]:
            truth = [_first_word(each) for each in events[index : index + WITHOUT_END]]
            guess = new.predict_suffix(state=event.state)[: len(truth)]
            if similarity(guess, truth) != noted["similarity"][index]:
                return f"at event {index + 1}, the loop and evaluate give different suffixes"
        if _play(new, [event]) != _play(unasked, [event]):
            return "asking for a suffix changes later answers. Change nothing in predict_suffix"
    return None


@_check
def interleaved_loop_equals_evaluate(new: Predictor) -> str | None:
    """Likewise with several sessions open at once, or with each one whole if it takes none."""
    events = _events(13, at_once=3)
    order = _playing_order(new, events)
    played = [events[index] for index in order]
    outcomes = _in_bulk(new, Stream.of(_log(events)))[order]
    problem = _disagreement(played, _play_by_name(new, played, end=True), outcomes)
    return problem and f"{problem}. Only forget in end_session: a run may call it late"


@_check
def observing_learns_nothing(new: Predictor) -> str | None:
    """If it can observe, a session that it has only observed changes no answer in later ones."""
    if not new.new_model().can_observe:
        return None
    untouched = new.with_params()
    for predictor in (new, untouched):
        _play(predictor, _events(14), ask=False)
        predictor.start_session()
    for event in _later([*_events(15, 40), Event("unheard-of", "elsewhere", 1.7e9)]):
        _give(new.observe, event)
    new.start_session()
    later = _later(_events(16), years=6)
    if _play(new, later) != _play(untouched, later):
        return "observing changes later sessions. Change nothing but the session in observe"
    return None


@_check
def loading_continues_exactly(new: Predictor) -> str | None:
    """Saved amid open sessions and loaded, it goes on as the original does, given no cut text."""
    events = _without_text(_events(9, 240, at_once=3))
    events = [events[index] for index in _playing_order(new, events)]
    _play_by_name(new, events[:120])
    if _play_by_name(_reloaded(new), events[120:]) != _play_by_name(new, events[120:]):
        return (
            "the loaded one goes on differently. Keep all state in the instance, random numbers "
            "included, and leave none of it out of __getstate__"
        )
    return None


@_check
def fitted_loop_equals_evaluate(new: Predictor) -> str | None:
    """After `fit`, it scores as under `cases`: in any order of sessions, and reloaded."""
    can_observe = new.new_model().can_observe
    training, events = _log(_without_text(_events(17, 400))), _later(_events(18))
    outcomes = _in_bulk(new, stream_for(_log(events), Scoring(protocol="cases"), training))
    loaded = _reloaded(new.fit(training))

    sessions = [list(own) for _, own in groupby(events, lambda event: event.session)]
    scored = [each for own in sessions for each in [*own[1:], own[-1]._replace(action=END)]]
    for predictor, cause in (
        (new, "Seed any random numbers in fit, and change nothing but the session in observe"),
        (loaded, "It was saved and loaded: keep all that fit learns in the instance"),
    ):
        answers: Answers = []
        for own in reversed(sessions):
            player = predictor if can_observe else predictor.clone()
            player.start_session()
            later = []
            for event, coming in zip(own, [*own[1:], own[-1]], strict=True):
                _give(player.observe if can_observe else player.learn, event)
                later.append(player.predict(_EVERYTHING, state=coming.state))
            answers = later + answers
        if problem := _disagreement(scored, answers, outcomes):
            return f"{problem}. {cause}"
    return None


@_check
def explanations_add_up(new: Predictor) -> str | None:
    """The terms of an explanation add up to the probability that `predict` gives."""
    for index, event in enumerate(_events(11)):
        best = new.predict(3, state=event.state) if index % 4 == 0 else []
        for action, probability in best:
            explanation = new.explain(action, state=event.state)
            explained = explanation.probability, sum(term.share for term in explanation.evidence)
            if not np.allclose(explained, probability, 1e-6, 0):
                return f"{action!r} has probability {probability}, but terms of {explained[1]}"
        _play(new, [event], ask=False)
    return None


@_check
def interpreted_equals_compiled(new: Predictor) -> str | None:
    """Its kernels, if it has any, give the same numbers before and after they are compiled."""
    if not isinstance(new.new_model(), CompiledModel):
        return None
    stream = Stream.of(_log(_events(12)))
    if _in_bulk(new, stream, interpreted=True).tolist() != _in_bulk(new.compile(), stream).tolist():
        return "the two forms give different numbers"
    return None
