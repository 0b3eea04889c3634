"""What the main screen shows at the cursor: the lanes, and what to type."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np

from spa_core.evaluation.scored import Scored
from spa_core.predictors.event import NOTHING
from spa_core.predictors.model import Prediction
from spa_core.predictors.question import Question
from spa_core.predictors.structures.candidates import TIE
from spa_core.replay.past import PastAction, open_sessions, session_past
from spa_core.replay.queries import Query
from spa_core.replay.race import Lane, Race
from spa_core.replay.run import Run
from spa_core.vocabulary import Vocabulary

LATEST_EVENTS = 10
"""How many events `LaneView.latest_rate` covers."""
_RECENT = 96
_OFFERED = 12
_SEARCHED = 50_000  # of a larger vocabulary, only the newest


class Mark(IntEnum):
    """How a predictor fared on an event. Where the top k rank predictors, any of them is a hit."""

    ABSTAINED = 0
    MISSED = 1
    TIED = 2
    HIT = 3


_MARKS = list(Mark)


@dataclass(frozen=True, eq=False)
class LaneView:
    """One lane at the cursor."""

    lane: Lane
    label: str
    threshold: float
    predictions: list[Prediction] | None
    """Those that start with what is typed; None while they are being worked out."""
    answers: bool
    marks: list[Mark]
    """For the latest events in view, of whatever session, oldest first."""
    coming_mark: Mark | None
    """For the coming event, if that is in the log and has been worked out."""
    scored: Scored | None
    waiting_for: str
    """Why something is missing; empty if nothing is."""
    is_pending: bool
    """Whether something that is missing is still to come."""
    whole_sessions: bool
    """Whether it is given overlapping sessions one after another, as it cannot keep them apart."""
    suggestion: str | None
    """The whole line that it suggests for what is typed, if it has one by now."""
    noted: dict[str, Any] | None
    """The question's columns for the snapshot's `action`; None while they are being worked out."""
    detail: Any
    """Likewise its `Question.detail`."""

    @property
    def latest_rate(self) -> float | None:
        """The headline figure over only the latest events in view."""
        if (scored := self.scored) is None or scored.misses_target:
            return None
        places = np.arange(max(scored.stop - LATEST_EVENTS, scored.start), scored.stop)
        latest = scored.traced[places if scored.only is None else places[scored.only.hold(places)]]
        parts, wholes = scored.scoring.headline.terms(latest, scored.scoring.top_k, self.threshold)
        return float(parts.sum(dtype=float) / wholes.sum()) if wholes.any() else None


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A race at its cursor. What has not been worked out yet is missing, never out of date."""

    lanes: list[LaneView]
    recent: list[PastAction]
    """The latest events of the coming event's session, oldest first."""
    session: str
    """That session's name, or "" if it has none."""
    open_sessions: int
    """How many of the user's sessions are under way, with that one."""
    is_first_event: bool
    """Whether the models have learned nothing yet."""
    typed: str
    """The text that the predictions are narrowed to."""
    question: Question
    action: str | None
    """At the race's `detail_position`, if it has one."""

    @property
    def is_complete(self) -> bool:
        """Whether nothing is still to come."""
        return not any(view.is_pending for view in self.lanes)

    def suggested(self, view: LaneView) -> dict[str, str]:
        """A lane's suggestion, or those in its `detail`, each with the text that it continues."""
        if view.suggestion is not None:
            return {view.suggestion: self.typed}
        return {} if view.detail is None else self.question.suggested(view.detail)

    @cached_property
    def ranked(self) -> list[LaneView]:
        """Best first, by `Scored.standing`; those without a figure come last."""
        return sorted(
            self.lanes, key=lambda v: v.scored.standing if v.scored else (-np.inf, -1), reverse=True
        )


def snapshot(race: Race) -> Snapshot:
    """What there is to show now. It raises any error that stopped the background work."""
    if race.scheduler.failure:
        raise race.scheduler.failure
    recent = session_past(race, _RECENT)
    lanes = zip(race.lanes, race.setup.labels_with_thresholds, strict=True)
    queries, action = race.queries, None
    if race.detail_position is not None:
        action = race.names.action_name(int(race.stream.events[race.detail_position]["action"]))
    typed = queries["matches"].typed if "matches" in queries else ""
    views = [_view(race, lane, label, queries) for lane, label in lanes]
    is_trained = race.scoring.protocol_kind.learns_from_others or race.stream.training_size
    is_first = not is_trained and race.cursor == race.user_start
    session = recent, race.session, open_sessions(race)
    return Snapshot(views, *session, is_first, typed, race.stream.question, action)


def _view(race: Race, lane: Lane, label: str, queries: dict[str, Query]) -> LaneView:
    run, cursor, scored = lane.run, race.cursor, race.scored(lane)
    scoring = scored.scoring if scored else race.scoring_of(lane)
    threshold = scoring.threshold
    predictions, answers, marks, coming = None, False, [], None
    known = {} if run.error else run.queries.answers
    found = {kind: known[query] for kind, query in queries.items() if query in known}
    if "matches" in found:
        predictions = found["matches"][: scoring.top_k]
        answers = bool(predictions) and predictions[0].probability >= threshold * (1 - TIE)
    elif not run.error and run.predicted > cursor and race.has_next and "matches" not in queries:
        predictions = _predictions(race, run, scoring.top_k)
        answers = bool(run.results.trace[cursor : cursor + 1].is_sure(threshold)[0])
    if not run.error and run.scored >= cursor:
        has_coming = cursor < min(run.scored, race.span[1])
        trace = run.results.trace[max(cursor - _RECENT, race.span[0]) : cursor + has_coming]
        credit = trace.credit(scoring.hit_depth)
        codes = (1 + np.sign(credit) + (credit == 1)) * trace.answered(threshold)
        marks = [_MARKS[code] for code in codes.astype(int).tolist()]
        coming = marks.pop() if has_coming else None
    if scoring.target_accuracy and scored is None:  # its threshold is not known yet
        predictions, answers, marks, coming = None, False, [], None
    waiting = _waiting_for(race, run) if predictions is None or scored is None else ""
    pending = not run.error and (scored is None or (predictions is None and race.has_next))
    pending |= not run.error and len(found) < len(queries)
    whole = not run.takes_sessions and race.has_overlap
    noted, at = None, race.detail_position
    if at is not None and not run.error and run.scored > at:
        noted = {name: column[at].item() for name, column in run.results.trace.own.items()}
    shown = predictions, answers, marks, coming, scored, waiting, pending, whole
    return LaneView(
        lane, label, threshold, *shown, found.get("suggestion"), noted, found.get("detail")
    )


def _predictions(race: Race, run: Run, most: int) -> list[Prediction]:
    place, names = np.s_[race.cursor, :most], race.names
    actions, percents = run.results.actions[place].tolist(), run.results.percents[place].tolist()
    return [
        Prediction(names.action_name(number), percent / 100)
        for number, percent in zip(actions, percents, strict=False)
        if number != NOTHING
    ]


def _waiting_for(race: Race, run: Run) -> str:
    if run.error:
        return run.error
    if run.scored >= race.cursor and not race.has_next:
        if race.cursor < len(race.stream):
            return "the end of this user's events"
        return "the last case has ended" if race.stream.has_ends else "the end of the log"
    if run.uncompiled:
        return "getting ready…"
    if race.typed and run.predicted > race.cursor == len(race.stream):
        return "…"
    if (share := run.training) is not None and run.predicted == 0:
        return f"training… {min(share, 0.99):.0%}"
    if run.predicted == 0 and not run.caught_up(race.cursor):
        return "waiting to train…" if race.stream.training_size else "learning…"
    return f"catching up… {min(run.caught_up(race.cursor), 0.99):.0%}"


def completions(race: Race, snapshot: Snapshot, typed: str) -> list[str]:
    """What the predictors expect, then other known actions; those that start so come first."""
    expected: Counter[str] = Counter()
    for view in snapshot.lanes:
        for action, probability in view.predictions or ():
            expected[action] += round(100 * probability)
    wanted, actions = typed.lstrip().casefold(), race.names.actions
    likely = [action for action, _ in expected.most_common()]
    found = _matching(likely, wanted), _known_matching(actions, len(actions), wanted)
    starting, holding = zip(*found, strict=True)
    return list(dict.fromkeys(chain(*starting, *holding)))[:_OFFERED]


def _matching(actions: Iterable[str], wanted: str) -> tuple[list[str], list[str]]:
    """The first actions that start with `wanted`, and the first that hold it."""
    starting, holding = [], []
    for action in actions:
        if wanted in (text := action.casefold()):
            holding.append(action)
            if text.startswith(wanted):
                starting.append(action)
                if len(starting) == 2 * _OFFERED:
                    break
    return starting, holding[: 2 * _OFFERED]


@lru_cache(1)  # a key is drawn several times, as the predictors' answers come in
def _known_matching(
    actions: Vocabulary[str], size: int, wanted: str
) -> tuple[list[str], list[str]]:
    return _matching(reversed(actions.names[max(size - _SEARCHED, 0) : size]), wanted)
