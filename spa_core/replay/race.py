"""A line-up of predictors over a stream, with a cursor, that can be retuned at any moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple, cast

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.evaluation.runner import CHUNK
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import Entry, Setup, default_line_up
from spa_core.evaluation.stream import Stream
from spa_core.evaluation.tally import Tally
from spa_core.logs.event import NO_STATE
from spa_core.predictors.event import Names, coming_after, coming_for
from spa_core.predictors.parameters import Value
from spa_core.predictors.predictor import Predictor
from spa_core.predictors.question import Moment
from spa_core.predictors.questions import question_named
from spa_core.replay.pooled_run import PooledRun
from spa_core.replay.queries import Query
from spa_core.replay.results import list_depth
from spa_core.replay.run import Run
from spa_core.replay.scheduler import Scheduler
from spa_core.replay.tallies import TargetThresholds
from spa_core.text import share_text

MAX_LANES = 24
_DETAILS_AT_ONCE = 8  # worked out together, so that a step back seldom regrows a model


@dataclass(eq=False)
class Lane:
    """A place in the line-up. It keeps its colour whatever happens to its parameters."""

    run: Run
    colour: int
    threshold: float | None = None

    @property
    def entry(self) -> Entry:
        """Its predictor and threshold, as a set-up holds them."""
        return Entry(self.run.predictor, self.threshold)


class Before(NamedTuple):
    """How a lane stood before the latest setting was changed."""

    name: str
    setting: str
    """Such as "k=3"."""
    run: Run
    scoring: Scoring


class Race:
    """Predictors side by side on one stream, each worked out in the background.

    The cursor is the position of the coming event, which is also how many events have happened.
    Use a race from one thread only.
    """

    def __init__(
        self, stream: Stream, users: Sequence[str], setup: Setup, upcoming: Array | None = None
    ) -> None:
        self.users, self.scoring = users, setup.scoring
        self.stream = self.scoring.applied_to(stream, [each.predictor for each in setup.entries])
        self.upcoming = coming_after(stream.events[-1]) if upcoming is None else upcoming
        """The coming event after the stream's last."""
        self.base = setup.base
        """What every Mixer in the line-up starts from, if anything."""
        self.cursor = 0
        self.viewed_user: int | None = None
        """The one user whose figures are shown; None for all so far, averaged."""
        self.typed: str | None = None
        """What is typed so far of an action after the last; None where nobody types."""
        self.wants_detail = False
        """Whether each predictor's `Question.detail` for the event in view is wanted."""
        self.before: dict[Lane, Before] = {}
        self.scheduler = Scheduler()
        self.lanes: list[Lane] = []
        self._targets = TargetThresholds()
        self._target_aside: float | None = None  # while the question has no threshold
        self._at_target: tuple[object, dict[tuple[Tally, Scoring], Scored]] = None, {}
        for entry in setup.entries:
            self._insert(entry, len(self.lanes))

    # Where it is

    @property
    def span(self) -> tuple[int, int]:
        """The events in view."""
        if self.viewed_user is None:
            return 0, len(self.stream)
        start, stop = self.stream.user_bounds[self.viewed_user : self.viewed_user + 2].tolist()
        return start, stop

    @property
    def user(self) -> int:
        """Whose events the cursor is among."""
        return self.stream.user_at(self.cursor) if self.viewed_user is None else self.viewed_user

    @property
    def names(self) -> Names:
        """What the numbers in this user's events stand for."""
        return self.stream.names(self.user)

    @property
    def has_next(self) -> bool:
        """False at a viewed user's end, where the next event is someone else's."""
        return self.stream.user_at(self.cursor) == self.user

    @property
    def user_start(self) -> int:
        """The position of this user's first event."""
        return int(self.stream.user_bounds[self.user])

    @property
    def coming(self) -> Array:
        """The event at the cursor, without its action. After a user's last, the session goes on."""
        if self.cursor == len(self.stream):
            return self.upcoming
        if not self.has_next:
            return coming_after(self.stream.events[self.cursor - 1])
        return coming_for(self.stream.events[self.cursor])

    @property
    def state(self) -> str:
        """The state that the coming event happens in."""
        return self.names.state_name(self.coming["state"][0]) if self.has_next else NO_STATE

    @property
    def next_action(self) -> str | None:
        """What really comes at the cursor, if that is known."""
        if self.cursor == self.span[1]:
            return None
        return self.names.action_name(int(self.stream.events[self.cursor]["action"]))

    # What the models are asked besides their rankings

    @property
    def detail_position(self) -> int | None:
        """The event whose `Question.detail` is shown: the coming one, or at the end the last."""
        start, stop = self.span
        has_detail = start < stop and not self.stream.question.needs_only_a_ranking
        return min(self.cursor, stop - 1) if has_detail else None

    @property
    def queries(self) -> dict[str, Query]:
        """What every predictor is asked at the cursor besides its predictions, by kind."""
        stream, asked = self.stream, []
        if self.typed is not None and self.cursor == len(stream) and self.has_next:
            asked.append(Query(stream, self.cursor, "suggestion", self.typed))
            if self.typed:
                asked.append(Query(stream, self.cursor, "matches", self.typed))
        if self.wants_detail and stream.question.has_detail and self.detail_position is not None:
            asked.append(Query(stream, self.detail_position, "detail"))
        return {query.kind: query for query in asked}

    def _wanted(self) -> list[Query]:
        """`queries`, and the detail of the user's events nearby."""
        if (detail := self.queries.get("detail")) is None:
            return list(self.queries.values())
        start, stop = self.stream.user_bounds[self.user : self.user + 2].tolist()
        first = max(detail.position - detail.position % _DETAILS_AT_ONCE, start)
        nearby = range(first, min(detail.position + _DETAILS_AT_ONCE // 2, stop))
        return [detail._replace(position=position) for position in nearby]

    # The coming event's session

    @property
    def session(self) -> str:
        """The name of the coming event's session, or "" if it has none."""
        return ""

    @property
    def has_overlap(self) -> bool:
        """Whether the sessions of its log overlap, so that the one in view keeps changing."""
        return self.stream.has_overlap

    @property
    def given(self) -> Array:
        """The events that its session begins with, which are not scored."""
        return self.stream.given(int(self.coming["session"][0]))

    # Moving the cursor

    def seek(self, position: int) -> None:
        """Move the cursor to `position`, or as near as the events in view allow."""
        start, stop = self.span
        self.cursor = min(max(position, start), stop)
        self.resume()

    def view_user(self, user: int | None) -> None:
        """View one user, or all. A cursor at the end goes to their end, else to their start."""
        at_end, same = self.cursor == self.span[1], user in (None, self.user)
        self.viewed_user = user
        self.seek(self.cursor if same else self.span[at_end])

    @property
    def computed(self) -> int:
        """The furthest position at which every predictor has something to show."""
        reached = (lane.run.predicted - 1 for lane in self.lanes if not lane.run.error)
        return min(reached, default=len(self.stream))

    # How it is scored

    @property
    def setup(self) -> Setup:
        """The line-up and the scoring, as they are now."""
        return Setup(tuple(lane.entry for lane in self.lanes), self.scoring)

    @property
    def fixed_settings(self) -> tuple[str, ...]:
        """The fields of `Scoring` that the protocol leaves no choice in."""
        return tuple(self.scoring.protocol_kind.fixed_settings)

    @property
    def measured_setup(self) -> Setup:
        """`setup`, with the thresholds that a target accuracy now gives in place of that target.

        Raises `InputError` while one is being worked out.
        """
        if not self.scoring.target_accuracy:
            return self.setup
        return self.setup.with_thresholds(
            0 if lane.run.error else self.results_of(lane).scoring.threshold for lane in self.lanes
        )

    @property
    def setup_to_save(self) -> Setup:
        """`measured_setup`, without the predictors that miss the target: see `Setup.reaching`."""
        if not self.scoring.target_accuracy:
            return self.setup
        found = (None if lane.run.error else self.results_of(lane).target for lane in self.lanes)
        return self.setup.reaching([each and each.threshold for each in found])

    def scoring_of(self, lane: Lane) -> Scoring:
        """The common scoring, with the lane's own threshold or the one for the target accuracy.

        That one is chosen on the earlier events up to the cursor, and is 0 until they are `scored`.
        """
        scored = self.scored(lane) if self.scoring.target_accuracy else None
        return scored.scoring if scored else self.settings_of(lane)

    def settings_of(self, lane: Lane) -> Scoring:
        """The common scoring, with the lane's own threshold if it has one."""
        alone = Setup((lane.entry,), self.scoring)
        return alone.scoring_of(alone.entries[0])

    def scored(self, lane: Lane) -> Scored | None:
        """The lane's results in view, up to the cursor; None while they are being worked out."""
        return self._scored(lane.run, self.settings_of(lane))

    def results_of(self, lane: Lane) -> Scored:
        """`scored`, but it raises `InputError` while there are none."""
        if (scored := self.scored(lane)) is None:
            raise InputError(lane.run.error or f"{lane.run.predictor.label} is still catching up.")
        return scored

    def scored_before(self, lane: Lane) -> Scored | None:
        """`scored`, as the lane was before the latest setting was changed."""
        before = self.before.get(lane)
        return self._scored(before.run, before.scoring) if before else None

    def scored_to_end(self, lane: Lane) -> Scored | None:
        """Its results on all the events in view, before any target accuracy is applied."""
        return self._up_to(self.span[1], lane.run, self.settings_of(lane))

    def _up_to(self, stop: int, run: Run, scoring: Scoring) -> Scored | None:
        tally, start = run.tallies.serving(scoring), self.span[0]
        if run.error or run.scored < stop or stop - max(tally.filled, start) > CHUNK:
            return None
        trace, best = run.results.trace, run.results.actions[:, 0]
        own = run.predictor, scoring, tally, trace, best, start, stop
        return Scored(*own, doubt=self.stream.doubt, whole_sessions=run.whole_sessions)

    def _scored(self, run: Run, scoring: Scoring) -> Scored | None:
        scored = self._up_to(self.cursor, run, scoring)
        if scored is None or not scoring.target_accuracy:
            return scored
        if self._at_target[0] != (place := (self.stream, scored.start, self.cursor)):
            self._at_target = place, {}
        known = self._at_target[1]  # each is asked for several times in a frame
        if (key := (scored.tally, scoring)) not in known:
            known[key] = self._targets.at_target(scored)
        return known[key]

    # Changing it

    def set_parameter(self, lane: Lane, name: str, value: Value | str) -> None:
        """Rerun the lane from the start, as if it had had this value all along."""
        old, predictor = lane.run, lane.run.predictor.with_params(**{name: value})
        if predictor.params == old.predictor.params:
            return
        before = self.before.get(lane)
        if before and before.run.predictor.params == predictor.params:
            lane.run = before.run
        else:
            lane.run = self._new_run(predictor)
        setting = f"{name}={old.predictor.params[name]:g}"
        baseline = self._baseline(lane, name, setting, old, self.settings_of(lane))
        self._changed({lane: baseline}, old)

    def set_own_threshold(self, lane: Lane, threshold: float | None) -> None:
        """Give the lane a threshold of its own, or with None the common one again."""
        scoring = self.settings_of(lane)
        lane.threshold = None if threshold is None else Scoring(threshold=threshold).threshold
        setting = f"threshold {scoring.threshold:g}"
        self._changed({lane: self._baseline(lane, "own", setting, lane.run, scoring)})

    def set_scoring(self, name: str, value: Any) -> None:
        """Change one field of `Scoring`, which reruns nothing."""
        old, new = self.scoring, replace(self.scoring, **{name: value})
        if new != old:
            setting = f"{name.removesuffix('_k')} {getattr(old, name)}".removesuffix(".0")
            if name == "target_accuracy":
                setting = f"target {share_text(t) if (t := old.target_accuracy) else 'off'}"
            was = {lane: self.settings_of(lane) for lane in self.lanes}
            self.scoring = new
            affected = [lane for lane in self.lanes if was[lane] != self.settings_of(lane)]
            self._changed({k: self._baseline(k, name, setting, k.run, was[k]) for k in affected})

    def set_thresholds(self, measured: Setup) -> None:
        """Take the thresholds of a `measured_setup` of this line-up, and drop the target."""
        self.scoring = measured.scoring
        for lane, entry in zip(self.lanes, measured.entries, strict=True):
            lane.threshold = entry.threshold
        self._changed({})

    def set_question(self, name: str) -> None:
        """Ask another question, which reruns every lane.

        A default line-up becomes that question's. A target accuracy is set aside while the question
        has no threshold.
        """
        target, self._target_aside = self.scoring.target_accuracy or self._target_aside, None
        if not question_named(name).has_threshold:
            target, self._target_aside = None, target
        ask = None if question_named(name).is_only_early else self.scoring.ask
        self._change_to(replace(self.scoring, question=name, target_accuracy=target, ask=ask))

    def _change_to(self, scoring: Scoring) -> None:
        """Rerun every lane with this scoring, whose default line-up replaces the present one's."""
        was, wanted = default_line_up(self.scoring), default_line_up(scoring)
        is_default = sorted(lane.run.predictor.name for lane in self.lanes) == sorted(was)
        for lane in list(self.lanes):
            if is_default and lane.run.predictor.name not in wanted:
                self.remove(lane)
        self._rerun(scoring)
        for each in wanted:
            if is_default and each not in was:
                self.add(Entry.of(each))

    def set_moment(self, ask: str) -> None:
        """Ask "early" or "late", which reruns every lane."""
        is_usual = ask == self.stream.question.moment
        scoring = replace(self.scoring, ask=None if is_usual else cast(Moment, ask))
        was, before = "asked early" if self.stream.is_early else "asked late", {}
        if not self.stream.is_growing:  # all runs must take the stream as it grows
            before = {k: Before("ask", was, k.run, self.settings_of(k)) for k in self.lanes}
        self._rerun(scoring, before)

    def _rerun(self, scoring: Scoring, before: dict[Lane, Before] | None = None) -> None:
        replaced = self.runs
        predictors = [lane.run.predictor for lane in self.lanes]
        self.scoring, self.stream = scoring, scoring.applied_to(self.stream, predictors)
        for lane in self.lanes:
            lane.run = self._new_run(lane.run.predictor)
        self._changed(before or {}, *replaced)

    def _baseline(self, lane: Lane, name: str, setting: str, run: Run, scoring: Scoring) -> Before:
        """While one setting is being stepped, comparisons stay with where it started."""
        kept, now = self.before.get(lane), (lane.run, self.settings_of(lane))
        if kept and kept.name == name and (kept.run, kept.scoring) != now:
            return kept
        return Before(name, setting, run, scoring)

    def add(self, entry: Entry, after: Lane | None = None) -> Lane:
        """Add a predictor to the line-up, after a lane or at the end."""
        entry = entry.on_base(self.base) if self.base else entry
        lane = self._insert(entry, self.lanes.index(after) + 1 if after else len(self.lanes))
        self.resume()
        return lane

    def remove(self, lane: Lane) -> None:
        """Take a lane out of the line-up."""
        if len(self.lanes) == 1:
            raise InputError("The line-up needs one predictor. Add another first.")
        self.lanes.remove(lane)
        self._changed({}, lane.run)

    def _insert(self, entry: Entry, place: int) -> Lane:
        if len(self.lanes) == MAX_LANES:
            raise InputError(f"The screen holds at most {MAX_LANES} predictors.")
        taken = {lane.colour for lane in self.lanes}
        colour = next(number for number in count() if number not in taken)
        lane = Lane(self._new_run(entry.predictor), colour, entry.threshold)
        self.lanes.insert(place, lane)
        return lane

    def _new_run(self, predictor: Predictor) -> Run:
        kind = PooledRun if self.stream.shares_one_model else Run
        return kind(self.stream.suited(predictor), self.stream, self.upcoming, self.depth)

    @property
    def depth(self) -> int:
        """How many candidates are stored for each event."""
        return list_depth(len(self.stream), self.scoring.top_k)

    def _changed(self, before: dict[Lane, Before], *replaced: Run) -> None:
        known = [*self.runs, *replaced]
        self.before, self._at_target = before, (None, {})
        for run in known:
            run.stopped = run not in self.runs
        self.resume()

    # Its background work

    @property
    def runs(self) -> list[Run]:
        """The lanes' runs, and those that they are compared with."""
        earlier = (before.run for before in self.before.values())
        return list(dict.fromkeys([*(lane.run for lane in self.lanes), *earlier]))

    def resume(self) -> None:
        """Start, or redirect, the background work."""
        wanted = self._wanted()
        for run in self.runs:
            is_shown = any(run is lane.run for lane in self.lanes)
            run.queries.wanted = wanted if is_shown else ()
            run.want_near_checkpoint(is_shown)
        for lane in self.lanes:
            lane.run.deepen(self.depth)
            lane.run.tallies.serving(self.settings_of(lane))
        self.scheduler.assign(self.runs, self.cursor)

    def suspend(self) -> None:
        """Pause the background work until `resume`."""
        self.scheduler.assign([], self.cursor)

    def close(self) -> None:
        """Stop the background work for good, even in the middle of a long step."""
        for run in self.runs:
            run.stopped = True

    @property
    def is_ready(self) -> bool:
        """Whether everything at the cursor can be shown."""
        queries, working = self.queries.values(), [k for k in self.lanes if not k.run.error]
        return all(
            query in lane.run.queries.answers for lane in working for query in queries
        ) and all(lane.run.predicted > self.cursor and self.scored(lane) for lane in working)

    def wait_until_ready(self, seconds: float | None = None) -> bool:
        """Wait, for so long at most, until `is_ready`."""
        return self.scheduler.wait_for(lambda: self.is_ready, seconds)
