"""Races whose events are still coming: typed, or read from a growing file."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spa_core.analysis.jumps import session_tail
from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.protocols.pooled import PooledStream
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream
from spa_core.logs import Log, Recorder, clean_action, ends_with_new_session
from spa_core.logs.event import NO_STATE, Event
from spa_core.predictors.event import END, EVENT, Names, coming_after, coming_event, is_one_session
from spa_core.predictors.model import NO_EVENTS
from spa_core.predictors.numbering import Order, number_log
from spa_core.predictors.predictor import Predictor
from spa_core.replay.checkpoints import Checkpoints, Fork, MakeOrigin
from spa_core.replay.past import session_past
from spa_core.replay.queries import Query
from spa_core.replay.race import Lane, Race
from spa_core.replay.run import Run
from spa_core.vocabulary import Vocabulary


def stream_after(pretrain: Log | None, log: Log | None = None, order: Order = "time") -> Stream:
    """A stream in which any session can go on. There may be no log yet."""
    if log is None:
        return Stream.after(pretrain, order)
    return Stream.of(log, pretrain, order, reuse_slots=False)


class Upcoming(NamedTuple):
    """What is known of the event after a stream's last."""

    state: str = NO_STATE
    slot: int = 0
    opens: bool = False

    def coming(self, names: Names) -> Array:
        """The same, numbered."""
        state = names.state_number(self.state)
        return coming_event(state=state, session=self.slot, opens=self.opens)


class GrowingRace(Race):
    """A race to whose last user events can be added.

    Other threads are reading its stream, so each change makes a new one.
    """

    def __init__(
        self, stream: Stream, users: Sequence[str], setup: Setup, expected: Upcoming
    ) -> None:
        self._buffer, self._starts = stream.events, stream.user_bounds[:-1]
        self._earlier_names: list[Callable[[], Names]] = [
            partial(stream.names, user) for user in range(len(self._starts) - 1)
        ]
        self._pretraining, self._pretraining_names = stream.pretraining, stream.pretraining_names
        self._names = stream.names(len(self._earlier_names)).copy()
        self._expected, self._has_states = expected, stream.has_states
        super().__init__(self._stream_of(len(stream)), users, setup, expected.coming(self._names))
        self.cursor = len(stream)

    def _append(self, events: Sequence[tuple[Event, int, bool]], expected: Upcoming) -> None:
        """Add one user's events, each with its slot and whether it opens its session."""
        size, total, user = len(self.stream), len(self.stream) + len(events), events[0][0].user
        shared = size if user == self.users[-1] else self._make_last(user)
        if not self._has_states and any(event.state for event, _, _ in events):
            self._has_states = True  # from now on all is asked late, the earlier events too
            self.scoring = replace(self.scoring, ask=None)
            shared = 0 if self.stream.asks_early else shared
        if total > len(self._buffer):
            self._buffer = np.concatenate([self._buffer[:size], np.zeros(total + 64, EVENT)])
        self._buffer[size:total] = [self._names.numbered(*each) for each in events]
        self._change_stream(total, shared, expected)

    def _rewind(self, size: int, expected: Upcoming) -> None:
        """Keep only the first `size` events."""
        if size < len(self.stream):
            self._buffer = self._buffer[:size].copy()
        own = self._buffer[self._starts[-1] : size]
        self._names = _names_in(own, self._names, self._pretraining_names)
        self._change_stream(size, size, expected)

    def _make_last(self, user: str) -> int:
        """Move a user's events to the end, or add the user. Returns how many events stay put."""
        size, names = len(self.stream), self._names
        if size == 0:
            self.users = [user]
            return 0
        self._earlier_names, users = [*self._earlier_names, lambda: names], list(self.users)
        viewed = None if self.viewed_user is None else users[self.viewed_user]
        start = stop = size
        own_names = self._pretraining_names
        if user in users:
            place = users.index(user)
            start, stop = self.stream.user_bounds[place : place + 2].tolist()
            own_names = self._earlier_names.pop(place)()
            del users[place]
            events = self.stream.events
            self._buffer = np.concatenate([events[:start], events[stop:], events[start:stop]])
            self._starts = np.append(self._starts[:place], self._starts[place + 1 :] - stop + start)
        self._starts = np.append(self._starts, size - stop + start)
        self.users, self._names = [*users, user], own_names.copy()
        self.viewed_user = None if viewed is None else self.users.index(viewed)
        return start

    def _change_stream(self, size: int, shared: int, expected: Upcoming) -> None:
        """A cursor that was at the end stays at the end."""
        was_at_end, earlier = self.cursor == len(self.stream), self.stream
        self._expected, self.upcoming = expected, expected.coming(self._names)
        self.stream = self.scoring.applied_to(self._stream_of(size))
        if self.stream.question.reach:
            shared = min(self._first_judged_anew(each, shared) for each in (earlier, self.stream))
        for run in self.runs:
            run.change_stream(self.stream, self.upcoming, shared)
        self.seek(size if was_at_end else self.cursor)

    def _first_judged_anew(self, stream: Stream, shared: int) -> int:
        """The first event that is judged by some of those from `shared` on, or else `shared`."""
        start = int(stream.user_bounds[stream.user_at(shared)])
        before, changed = stream.events[start:shared], stream.events[shared:]
        slots, firsts = np.unique(changed["session"], return_index=True)
        going_on = slots[~changed["opens"][firsts]].tolist()
        tails = (session_tail(before, slot, stream.question.reach) for slot in going_on)
        return min((start + int(tail[0]) for tail in tails if len(tail)), default=shared)

    def _stream_of(self, size: int) -> Stream:
        earlier, last = self._earlier_names, self._names
        return Stream(
            self._buffer[:size],
            np.append(self._starts, size),
            lambda user: earlier[user]() if user < len(earlier) else last,
            self._pretraining,
            self._pretraining_names,
            has_states=self._has_states,
            is_growing=True,
        )

    def _new_run(self, predictor: Predictor, make_origin: MakeOrigin | None = None) -> Run:
        return Run(predictor, self.stream, self.upcoming, self.depth, make_origin)


def _names_in(events: Array, names: Names, known: Names) -> Names:
    """`names`, without those that came after `events`, so that a new one gets the next number."""
    actions = max(int(events["action"].max(initial=-1)) + 1, len(known.actions))
    states = max(int(events["state"].max(initial=-1)) + 1, len(known.states))
    return names.copy(actions, states)


class FollowingRace(GrowingRace):
    """A race over a log that is still being written. Its stream comes from `stream_after`.

    Whoever acted last is the last user, so the end of the stream is always the present.
    """

    def __init__(self, stream: Stream, log: Log | None, setup: Setup) -> None:
        _check_followable(setup.scoring)
        setup.scoring.check_moment(stream)
        self._first_opens = not is_one_session(stream.pretraining)
        self._sessions: dict[str, Vocabulary[str]] = {}  # by user; a session's number is its slot
        expected = Upcoming(opens=self._first_opens)
        if log is not None:
            self._sessions = self._sessions_in(log)
            last, names = stream.events[-1], stream.names(len(self._sessions) - 1)
            expected = Upcoming(names.state_name(last["state"]), int(last["session"]))
        self._has_overlap = stream.has_overlap
        super().__init__(stream, list(self._sessions) or [""], setup, expected)

    @staticmethod
    def after(pretrain: Log | None, log: Log | None, setup: Setup) -> "FollowingRace":
        """The race for the set-up's protocol. `log` is what has been written so far."""
        if log is not None:
            setup.check_new(log)
        if setup.scoring.protocol_kind.shares_one_model:
            return _PooledFollowing(pretrain, log, setup)
        return FollowingRace(stream_after(pretrain, log), log, setup)

    def _sessions_in(self, log: Log) -> dict[str, Vocabulary[str]]:
        firsts = log.session_bounds.searchsorted(log.user_bounds).tolist()
        spans = zip(log.users, pairwise(firsts), strict=True)
        return {user: Vocabulary(log.sessions[first:end]) for user, (first, end) in spans}

    @property
    def session(self) -> str:
        sessions = self._sessions.get(self.users[self.user])
        return sessions.names[self.coming["session"][0]] if sessions else ""

    @property
    def has_overlap(self) -> bool:
        # Once true it stays so, and finding that again in each new stream would take a sort.
        self._has_overlap = self._has_overlap or self.stream.has_overlap
        return self._has_overlap

    def feed(self, events: Iterable[Event]) -> None:
        """Add events in the order in which they came. Each may continue any earlier session."""
        by_user: dict[str, list[tuple[Event, int, bool]]] = {}
        for event in events:
            if (sessions := self._sessions.get(event.user)) is None:
                sessions = self._sessions[event.user] = Vocabulary()
            opens = event.session not in sessions if sessions else self._first_opens
            by_user[event.user] = own = by_user.pop(event.user, [])
            own.append((event, sessions.add(event.session), opens))
        for own in by_user.values():
            last, slot, _ = own[-1]
            self._append(own, Upcoming(last.state, slot))


class _PooledFollowing(FollowingRace):
    """One model follows all users, as if they were one user with all their sessions.

    The figures are therefore over all events, each weighing the same.
    """

    def __init__(self, pretrain: Log | None, log: Log | None, setup: Setup) -> None:
        if setup.scoring.warmup:
            raise InputError(
                "--warmup is a share of each user's events, but --follow under --protocol pooled "
                "scores all users' events as one stream. Leave out one of the three."
            )
        stream = Stream.after(pretrain)
        if log is not None:
            came = np.argsort(PooledStream.under(log, setup.scoring, pretrain).turn)
            events, names, _ = number_log(
                log, stream.names(0), came, one_user=True, reuse_slots=False
            )
            events["session"] = log.session_bounds.searchsorted(came, "right") - 1
            events["opens"][0] = not is_one_session(stream.pretraining)
            stream = replace(stream, events=events, user_bounds=np.array([0, len(log)]))
            stream = replace(stream, names=names, has_states=any(log.states or ()))
        scoring = replace(setup.scoring, average="micro")
        super().__init__(stream, log, replace(setup, scoring=scoring))

    def _sessions_in(self, log: Log) -> dict[str, Vocabulary[str]]:
        by_user = super()._sessions_in(log).items()
        return {"": Vocabulary([f"{user}\0{each}" for user, own in by_user for each in own.names])}

    @property
    def session(self) -> str:
        return super().session.strip("\0").replace("\0", "/")

    @property
    def fixed_settings(self) -> tuple[str, ...]:
        return "average", "warmup"

    def feed(self, events: Iterable[Event]) -> None:
        super().feed(e._replace(user="", session=f"{e.user}\0{e.session}") for e in events)


def _check_followable(scoring: Scoring) -> None:
    if scoring.order != "time":
        raise InputError(
            "--order sessions plays each session whole, but a followed session may go on at "
            "any time. Use --order time, or leave out --follow."
        )
    if scoring.protocol_kind.is_trained_first() or scoring.folds != Scoring.folds:
        raise InputError(
            "Folds, and the training under new-users, cases and clicks, need the whole log. "
            "Use --protocol personal or pooled without --folds, or leave out --follow."
        )
    if scoring.first is not None:
        raise InputError("--first would leave new lines unscored. Leave out --first or --follow.")


def check_typable(scoring: Scoring) -> None:
    """Raise `InputError` for scoring that means nothing for one user's typed actions."""
    if scoring.protocol_kind.learns_from_others or scoring.folds != Scoring.folds:
        raise InputError(
            "What you type is one user's, and is learned as it comes, so the protocol is personal. "
            "To type under another, open `spa-tui replay LOG --protocol NAME` and press i."
        )
    if scoring.first is not None:
        raise InputError("Every action that you type is scored. Leave out --first.")


class TypedInput(NamedTuple):
    """How typed text becomes an event."""

    recorder: Recorder
    clean: Callable[[str], str] = clean_action
    state_after: Callable[[Sequence[str]], str] | None = None
    """Gives the state from a session's actions so far. Without it, the state stays until set."""


class LiveRace(GrowingRace):
    """A race over typed actions, which follow those of an earlier recording if there is one."""

    def __init__(
        self,
        stream: Stream,
        setup: Setup,
        typed_input: TypedInput,
        expected: Upcoming | None = None,
        *,
        continues: bool = False,
    ) -> None:
        """With `continues`, what is typed is recorded as part of the recording's last session."""
        self.typed_input = typed_input
        self._continues = continues
        self._undoable: list[tuple[int, Upcoming]] = []  # with the stream's length at the time
        self._has_recorded = False
        expected = expected or Upcoming(opens=True)
        if typed_input.state_after and expected.opens:
            expected = expected._replace(state=typed_input.state_after([]))
        super().__init__(stream, [""], setup, expected)
        if continues and typed_input.state_after:
            self.set_state(self._state_after())

    @staticmethod
    def after(stream: Stream, setup: Setup, typed_input: TypedInput) -> "LiveRace":
        """Typing after `stream`. It begins a session, unless no session has been marked so far."""
        learned, path = stream.pretraining, typed_input.recorder.path
        continues = (
            is_one_session(learned)
            and not stream.events["opens"].any()
            and not (len(stream) and path and ends_with_new_session(path))
        )
        like = learned[-1:] if continues else learned[learned["opens"]][-1:]
        state = stream.pretraining_names.state_name(like["state"][0]) if len(like) else NO_STATE
        expected = Upcoming(state, opens=not continues)
        return LiveRace(stream, setup, typed_input, expected, continues=continues)

    @staticmethod
    def branching(race: Race, typed_input: TypedInput) -> "LiveRace":
        """Typing from `race`'s cursor on, in its session with the models as they were asked."""
        stream = race.stream
        if stream.learns_from_others and not race.has_next:
            raise InputError(
                f"Under {stream.protocol}, no event comes next here. Step back to ask what if."
            )
        return (_CaseBranch if stream.is_frozen else _Branch)(race, typed_input)

    @property
    def session(self) -> str:
        return ""

    @property
    def queries(self) -> dict[str, Query]:
        """A question that looks ahead is asked at the cursor, though nothing has come yet."""
        queries = super().queries
        if self.stream.question.looks_ahead and (self.has_next or self.cursor):
            queries["detail"] = Query(self.stream, self.cursor - (not self.has_next), "detail")
        return queries

    def _wanted(self) -> list[Query]:
        return list(self.queries.values())

    def type(self, text: str) -> None:
        """Record an action, and add it to the stream. Blank text is ignored."""
        if not (action := self.typed_input.clean(text)):
            return
        now, recorder = self._expected, self.typed_input.recorder
        if not (self._has_recorded or self._continues):
            recorder.new_session()  # the file may hold earlier sittings
        moment = round(time.time(), 3)
        recorder.action(action, moment, now.state)
        self._has_recorded = True
        self.cursor = len(self.stream)
        self._undoable.append((self.cursor, now))
        event = Event(action, now.state, moment)
        self._append([(event, now.slot, now.opens)], Upcoming(self._state_after(action), now.slot))

    def new_session(self) -> None:
        """Make the next action the first of a session."""
        size, now, recognise = len(self.stream), self._expected, self.typed_input.state_after
        if self._continues and not size:  # a recording cannot begin with a new session
            raise InputError("Typing goes on from the log's only session. Enter an action first.")
        if not now.opens:
            self.typed_input.recorder.new_session()
            self._undoable.append((size, now))
            self._go_to(size, Upcoming(recognise([]) if recognise else now.state, now.slot, True))

    def set_state(self, state: str) -> None:
        """Say which state the next action happens in."""
        self._go_to(len(self.stream), self._expected._replace(state=clean_action(state)))

    def undo(self) -> None:
        """Take back the last action or new session."""
        if not self._undoable:
            raise InputError("There is nothing to undo.")
        self.typed_input.recorder.undo()
        self._go_to(*self._undoable.pop())

    def _go_to(self, size: int, expected: Upcoming) -> None:
        self.cursor = len(self.stream)
        self._rewind(size, expected)

    def _state_after(self, *more: str) -> str:
        """The state after the session's actions so far, and these."""
        if self.typed_input.state_after is None:
            return self._expected.state
        most = len(self.stream) + (0 if self._continues else len(self.stream.pretraining))
        past = session_past(self, most) if most else []
        return self.typed_input.state_after([*(each.action for each in past), *more])


class _Branch(LiveRace):
    """A "what if". The events before the other race's cursor are its pretraining."""

    def __init__(self, race: Race, typed_input: TypedInput) -> None:
        stream, names, asked, start = race.stream, race.names, race.coming, race.user_start
        own = stream.events[start : stream.user_bounds[race.user + 1]]
        after_own = coming_after(own[-1]) if len(own) else asked
        self._branched_from = stream.of_one_user(own, names), after_own, race.cursor - start
        learned = own[: race.cursor - start]
        known = _names_in(learned, names, stream.pretraining_names)
        if stream.learns_from_others:
            # The model has learned from other users or sessions too, and knows their actions.
            self._branched_from, known = (stream, race.upcoming, race.cursor), names.copy()
        self._given_first = race.given
        self._session, self._began_session = race.session, bool(asked["opens"][0])
        self._has_overlap = race.has_overlap

        if len(stream.pretraining):
            learned = np.concatenate([stream.pretraining, learned])
        empty = Stream(NO_EVENTS, np.zeros(2, np.int64), lambda user: known, learned, known)
        state, slot, opens = asked[["state", "session", "opens"]].item()
        expected = Upcoming(names.state_name(state), slot, bool(opens))
        super().__init__(empty, Setup((), race.scoring), typed_input, expected)
        self.base = race.base

        for lane in race.lanes:
            earlier = lane.run
            origin = Fork(earlier.runner_job(race.cursor)) if race.has_next else None
            run = self._new_run(earlier.predictor, origin)
            if race.has_next and earlier.predicted > race.cursor:
                run.results.begin_with(earlier.results, race.cursor)
                run.predicted = 1
            self.lanes.append(Lane(run, lane.colour, lane.threshold))

    @property
    def session(self) -> str:
        opens = np.append(self.stream.events["opens"][: self.cursor], self.coming["opens"])
        return self._session if opens.sum() == self._began_session else ""

    @property
    def has_overlap(self) -> bool:
        return self._has_overlap

    @property
    def given(self) -> Array:
        return self._given_first

    def _new_run(self, predictor: Predictor, make_origin: MakeOrigin | None = None) -> Run:
        # Learning the pretraining would leave a model that takes whole sessions in the wrong one.
        checkpoints = Checkpoints(partial(self._branched_from[0].start, predictor))
        regrown = Fork(checkpoints.job(*self._branched_from))
        return super()._new_run(predictor, make_origin or regrown)


class _CaseBranch(_Branch):
    """A "what if" under `cases`: one case goes on differently, before its fold's frozen model."""

    def __init__(self, race: Race, typed_input: TypedInput) -> None:
        if typed_input.state_after:
            raise InputError("Under cases, what if cannot take its states from a task model.")
        super().__init__(race, typed_input)

    @property
    def has_next(self) -> bool:
        last: list[int] = self.stream.events["action"][self.cursor - 1 : self.cursor].tolist()
        return last != [self._names.actions.get(END)]

    def type(self, text: str) -> None:
        action = self.typed_input.clean(text)
        if action and END in map(self._names.action_name, self.stream.events["action"][-1:]):
            raise InputError("This case has ended. ctrl+z takes that back.")
        if action and action not in self._names.actions:
            raise InputError("A frozen model learns no new action. Tab offers those of the log.")
        super().type(text)

    def _first_judged_anew(self, stream: Stream, shared: int) -> int:
        return 0  # each is judged by the whole rest of the case

    def new_session(self) -> None:
        raise InputError("Under cases, what if stays in one case. Go to another in the replay.")

    def set_state(self, state: str) -> None:
        if clean_action(state) not in self._names.states:
            raise InputError("A frozen model learns no new state. Choose one of the log's.")
        super().set_state(state)
