"""The figures at the end of the events in view, and the verdict on them, wherever the cursor is."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from spa_core.analysis.compare import Comparison, against_first
from spa_core.evaluation.holdout import at_target, parts
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.stream import Stream
from spa_core.progress import Progress
from spa_core.replay.race import Lane, Race
from spa_core.replay.run import Run


class _Settings(NamedTuple):
    """All that a lane's figures depend on, besides the events."""

    run: Run
    scoring: Scoring
    user: str | None


@dataclass(frozen=True, eq=False)
class WholeLog:
    """What is known so far of a race's final results. Nothing in it is out of date.

    `of` is cheap enough for every frame. It leaves the sums and the tests to `worked_out`.

    >>> from spa_core import Setup, read_log
    >>> from spa_core.progress import silent
    >>> from spa_core.replay.log_race import LogRace
    >>> race = LogRace(read_log("editor"), Setup.of(["frequent", "fxl"]))
    >>> race.seek(len(race.stream))
    >>> _ = race.wait_until_ready()
    >>> race.seek(0)
    >>> lead = WholeLog.of(race).worked_out(silent).comparisons[0]
    >>> lead.a, lead.different
    ('FxL', True)
    """

    stream: Stream
    events: int
    settings: dict[Lane, _Settings]
    """For each lane that has not failed."""
    labels: dict[Lane, str]
    shares_done: dict[Lane, float]
    """Of each run's way to the end."""
    figures: dict[Lane, Scored] = field(default_factory=dict)
    """Those that are known. They are what `evaluate` gives."""
    unsummed: dict[Lane, Scored] = field(default_factory=dict)
    """Those whose runs have ended, and that `worked_out` will add to `figures`."""
    comparisons: list[Comparison] | None = None
    """The leader against each of the others, once all the figures are known."""
    earlier: "WholeLog | None" = None
    """While a log that has grown is scored: the results of its earlier events, as they were."""

    @staticmethod
    def of(race: Race, known: "WholeLog | None" = None) -> "WholeLog":
        """The race's results, with as much of `known` as still holds."""
        (start, stop), stream = race.span, race.stream
        user = None if race.viewed_user is None else race.users[race.viewed_user]
        named = zip(race.lanes, race.setup.labels_with_thresholds, strict=True)
        labels = {lane: label for lane, label in named if not lane.run.error}
        settings = {lane: _Settings(lane.run, race.settings_of(lane), user) for lane in labels}
        done = {lane: _share_done(lane.run, stop) for lane in labels}
        whole = WholeLog(stream, stop - start, settings, labels, done)
        if known is not None:
            whole = whole._keeping(known)
        found = ((k, race.scored_to_end(k)) for k in labels if k not in whole.figures)
        return replace(whole, unsummed={lane: scored for lane, scored in found if scored})

    def _keeping(self, known: "WholeLog") -> "WholeLog":
        is_same_race = (known.settings, known.labels) == (self.settings, self.labels)
        earlier = known.latest if is_same_race and known.latest.is_complete else None
        if known.stream is not self.stream:
            return replace(self, earlier=earlier)
        if is_same_race and known.is_complete:
            return known
        holding = (k for k in known.figures if known.settings[k] == self.settings.get(k))
        return replace(self, figures={k: known.figures[k] for k in holding}, earlier=earlier)

    @property
    def is_complete(self) -> bool:
        """Whether all the figures and the comparisons are known."""
        return self.comparisons is not None

    @property
    def latest(self) -> "WholeLog":
        """This one, or while it is not complete the `earlier` one, if there is one."""
        return self.earlier or self

    @property
    def progress_text(self) -> str:
        """Such as "scoring it… 40%". A single predictor that is still running is named."""
        running = [lane for lane, share in self.shares_done.items() if share < 1]
        lanes = running if len(running) == 1 else list(self.settings)
        costs = {lane: lane.run.predictor.interpreting_cost for lane in lanes}  # a rough guide
        share = sum(self.shares_done[k] * costs[k] for k in lanes) / (sum(costs.values()) or 1)
        who = self.labels[running[0]] if len(running) == 1 else "it"
        return f"scoring {who}… {min(share, 0.99):.0%}"

    @property
    def has_work(self) -> bool:
        """Whether `worked_out` would add anything."""
        has_all = len(self.figures) == len(self.settings)
        return bool(self.unsummed) or (has_all and not self.is_complete)

    @property
    def ranked(self) -> list[Lane]:
        """The lanes whose figures are known, the best first. Ties keep the line-up's order."""
        known = [lane for lane in self.settings if lane in self.figures]
        return sorted(known, key=lambda lane: self.figures[lane].standing, reverse=True)

    def worked_out(self, progress: Progress) -> "WholeLog":
        """The same with all that can be known by now. Any thread may call this."""
        figures = dict(self.figures)
        for lane, scored in self.unsummed.items():
            progress("Summing", None)
            final = at_target(*parts(scored)) if scored.scoring.target_accuracy else scored
            figures[lane] = final.without_sums()
        whole = replace(self, figures=figures, unsummed={})
        if len(figures) < len(self.settings):
            return whole
        progress("Comparing", None)
        line_up, labels = [figures[k] for k in whole.ranked], [self.labels[k] for k in whole.ranked]
        return replace(whole, comparisons=against_first(line_up, labels), earlier=None)


def _share_done(run: Run, stop: int) -> float:
    """Of the events that a run learns on its way to `stop`, the share that it has learned."""
    training = run.stream.training_size
    trained = 1.0 if run.predicted else run.training or 0.0
    done = trained * training + min(run.caught_up(stop), 1) * stop
    return done / (training + stop) if stop else 1.0
