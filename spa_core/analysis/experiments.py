"""The five experiments of Hartmann and Schreiber, on any line-up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from spa_core.analysis.chart import Axis, Chart, Series
from spa_core.analysis.claims import CLAIMS, THRESHOLDS, Judgment, Observation
from spa_core.analysis.curves import HISTORY, NO_HISTORY, curve, round_sizes
from spa_core.analysis.leaderboard import limit_remark
from spa_core.analysis.repeats import OFTEN, repetitive_sequences
from spa_core.analysis.synthetic import GenerateOptions, generate, with_noise
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import (
    FINE_STEPS,
    Failure,
    Predictors,
    Result,
    run_line_up,
    successes,
)
from spa_core.evaluation.scored import Scored, retallied
from spa_core.evaluation.scoring import Scoring, stream_for
from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream
from spa_core.evaluation.tally import Spans
from spa_core.logs.log import Log
from spa_core.parallel import cores
from spa_core.predictors.predictor import compile_for
from spa_core.predictors.questions.next_action import HIT_RATE
from spa_core.predictors.registry import PUBLISHED
from spa_core.progress import Progress, share_of, silent
from spa_core.text import capitalised, share_text

PAPER_WARMUP = 0.2
REPEAT_LENGTHS = (2, 3, 4, 6, 8, 12, 16, 20)
NOISE_LEVELS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
"""Beyond these, the noise's own repeats are so common that they become easy to predict."""
_LOGS, _LENGTH = 80, 500
_SHORT_LOGS = GenerateOptions(length=_LENGTH, alphabet=50, users=_LOGS)
_FILLER = 0.4
_SYNTHETIC = GenerateOptions(length=5000, users=20, noise=0.1)
_LONGEST_TIMED = 500_000


@dataclass(frozen=True)
class Experiment:
    """The charts that one experiment produced, and whether the paper's claims hold in them."""

    name: str
    subject: str
    """What it was run on."""
    charts: list[Chart]
    failures: list[Failure]
    scoring: Scoring
    judgments: list[Judgment]
    """One for each of the paper's claims about it. There are none until it has finished."""
    remarks: list[str]
    """What else affects its figures, such as a model that reached its memory limit."""

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "experiment": self.name,
            "subject": self.subject,
            "scoring": asdict(self.scoring),
            "charts": [each.as_dict() for each in self.charts],
            "claims": [asdict(each) for each in self.judgments],
            "remarks": self.remarks,
            "failures": [each.as_dict() for each in self.failures],
        }


class _Runs:
    """Runs a line-up again and again, and keeps the `figures` of each run.

    An experiment sets `subject` and `charts` before it runs anything, so that it can be watched.
    """

    def __init__(
        self,
        name: str,
        setup: Setup,
        pretrain: Log | None,
        seed: int,
        progress: Progress,
        watch: Callable[[Experiment], object] | None,
    ) -> None:
        self.name, self.setup, self.pretrain, self.seed = name, setup, pretrain, seed
        self.progress, self._watch = progress, watch
        self.subject = ""
        self.charts: Callable[[], list[Chart]] = list
        """Makes the charts from what has been recorded so far."""
        label = f"accuracy at {share_text(setup.scoring.applicability)} applicability"
        self.figures: dict[Axis, Callable[[Any], float | None]] = {
            Axis("accuracy_at", label, "percent"): lambda run: run.accuracy_at,  # the paper's
            Axis.of(setup.scoring.headline): lambda run: run.headline,
        }
        self._failures: dict[int, Failure] = {}
        self._remarks: list[str] = []
        self._points: dict[tuple[Axis, int], dict[float, float | None]] = {}
        self._judged = _as_published(setup)
        self._observed: dict[int, dict[float, Observation]] = {}

    def stream(self, log: Log) -> Stream:
        """The log's events, in the set-up's order."""
        return stream_for(log, self.setup.scoring, self.pretrain)

    def run(
        self,
        stream: Stream,
        record: Callable[[Result], object],
        progress: Progress,
        *,
        traced: bool = False,
    ) -> None:
        """Run the line-up once. `record` is given each result, with its trace if `traced`."""
        entries, labels = self.setup.entries, self.setup.labels
        if stream.has_states and any(entry.predictor.name == "onisi" for entry in entries):
            self.remark("ONISI uses this log's states. The paper's logs had none.")
        self._show()
        at_once = len(entries)
        if self._watch:  # all at once is quickest, but it should see the lines as they come
            at_once, predictors = cores(), [entry.predictor for entry in entries]
            compile_for(predictors, len(stream), progress, stream.question)
        outcomes: list[Result | Failure] = []

        def take(result: Result) -> None:
            position = first + result.position
            result = replace(result, position=position, label=labels[position])
            if result.reached_limit:
                self.remark(limit_remark(result))
            record(result)

        for first in range(0, len(entries), at_once):
            some = replace(self.setup, entries=entries[first : first + at_once])
            step = share_of(progress, first, len(some.entries), len(entries))
            outcomes += run_line_up(stream, some, watch=take if traced else None, progress=step)
            for position, outcome in enumerate(outcomes[first:], first):
                if isinstance(outcome, Failure):
                    self._failures.setdefault(position, outcome._replace(label=labels[position]))
                elif not traced:
                    take(outcome)
            self._show()
        successes(outcomes)  # raises if every predictor failed

    def vary(self, sizes: Mapping[Any, int], stream_at: Callable[[Any], Stream]) -> None:
        """Run and record at each x in `sizes`, which holds the number of events for each."""
        done = 0

        def record(result: Result) -> None:
            self.record(result.position, x, result)

        for x, size in sizes.items():
            self.run(stream_at(x), record, share_of(self.progress, done, size, sum(sizes.values())))
            done += size

    def record(self, position: int, x: float, scored: Scored) -> None:
        """Keep the figures of the line-up's predictor at `position`, as points at `x`."""
        for axis, figure in self.figures.items():
            self._points.setdefault((axis, position), {})[x] = figure(scored)
        self.observe(position, x, scored)

    def observe(self, position: int, x: float, scored: Scored) -> None:
        """Keep what the claims are judged on, if this is one of the paper's predictors."""
        if position in self._judged.values():
            self._observed.setdefault(position, {})[x] = Observation.of(scored)

    def remark(self, text: str) -> None:
        """Add to the experiment's remarks, unless it is among them."""
        if text not in self._remarks:
            self._remarks.append(text)

    def figure_charts(
        self, x: Axis, places: Sequence[float], against: str, note: str = ""
    ) -> list[Chart]:
        """A chart for each figure, with a line for each predictor that never failed."""
        kept = {at: label for at, label in enumerate(self.setup.labels) if at not in self._failures}
        charts = []
        for y in self.figures:
            title = f"{capitalised(y.label)} against {against}"
            lines = tuple(
                Series.through(label, at, self._points.get((y, at), {}))
                for at, label in kept.items()
            )
            ends = places[0], places[-1]
            charts.append(Chart(self.name, title, x, y, lines, note, x_range=ends))
        return charts

    def finished(self) -> Experiment:
        """The whole experiment, with its claims judged."""
        judged = ((name, at) for name, at in self._judged.items() if at not in self._failures)
        observed = {name: self._observed[at] for name, at in judged}
        return self._experiment([claim.judged(observed) for claim in CLAIMS[self.name]])

    def _show(self) -> None:
        if self._watch:
            self._watch(self._experiment([]))

    def _experiment(self, judgments: list[Judgment]) -> Experiment:
        failures, remarks = list(self._failures.values()), list(self._remarks)
        return Experiment(
            self.name, self.subject, self.charts(), failures, self.setup.scoring, judgments, remarks
        )


def _as_published(setup: Setup) -> dict[str, int]:
    """The positions, by name, of the paper's predictors that are set and scored as they were."""
    return {
        entry.predictor.name: position
        for position, entry in enumerate(setup.entries)
        if entry.predictor.name in PUBLISHED
        and not (entry.predictor.changed_params or setup.scoring_of(entry).threshold)
        and setup.scoring.headline is HIT_RATE
    }


def _applicability(runs: _Runs, log: Log | None) -> None:
    log = log or generate(_SYNTHETIC, seed=runs.seed)
    results: list[Result] = []

    def record(result: Result) -> None:
        results.append(result)
        for threshold in THRESHOLDS:
            scoring = replace(result.scoring, threshold=threshold)
            runs.observe(result.position, threshold, replace(result, scoring=scoring))

    runs.subject = _described(log)
    note = "A higher threshold moves a predictor to the left."
    runs.charts = lambda: [replace(curve("applicability", results), note=note)]
    runs.run(runs.stream(log), record, runs.progress)


def _size(runs: _Runs, log: Log | None) -> None:
    log = log or generate(_SYNTHETIC, seed=runs.seed)
    stream = runs.stream(log)
    starts, ends = stream.user_bounds[:-1], stream.user_bounds[1:]
    sizes = round_sizes(20, int((ends - starts).max()))
    stops = {size: np.minimum(starts + size, ends) for size in sizes}

    def record(result: Result) -> None:
        whole = retallied(result, np.concatenate(list(stops.values())), FINE_STEPS)
        for size, stop in stops.items():
            runs.record(result.position, size, replace(whole, only=Spans(starts, stop)))

    note = "Over each user's first so many events, with no warm-up."
    runs.subject = _described(log)
    runs.charts = partial(runs.figure_charts, HISTORY, sizes, "amount of history", note)
    runs.run(stream, record, runs.progress, traced=True)


def repeats_options(length: int, seed: int) -> GenerateOptions:
    """The synthetic logs for one repeat length.

    Each routine comes about 9 times, and fillers keep routines from joining into longer ones.
    """
    routines = min(round((1 - _FILLER) * _LENGTH / (9 * length)), 12)
    return replace(_SHORT_LOGS, repeat_length=length, routines=routines, filler=_FILLER, seed=seed)


def _repeats(runs: _Runs, log: Log | None) -> None:
    length = Axis("length", "length of the repeated sequences", "count")
    own: list[Chart] = []
    runs.subject = f"{_LOGS} synthetic logs of {_LENGTH} actions for each length"
    runs.charts = lambda: runs.figure_charts(length, REPEAT_LENGTHS, "repeat length") + own
    runs.vary(
        dict.fromkeys(REPEAT_LENGTHS, _LOGS * _LENGTH),
        lambda length: runs.stream(generate(repeats_options(length, runs.seed))),
    )
    if log is not None:
        counts = repetitive_sequences(log, progress=runs.progress).by_length
        points = {float(length): count for length, count in counts.items()}
        line = Series.through(log.name, len(runs.setup.entries), points)  # in a colour of its own
        x, y = replace(length, log=True), Axis("sequences", "sequences", "count", log=True)
        note = (
            f"A repetitive sequence occurs at least {OFTEN} times for one user, "
            "and is not part of a longer repetitive one."
        )
        runs.remark(f"The predictors ran on synthetic logs. One chart is of {log.name}.")
        own.append(Chart("repeats", f"Repetitive sequences in {log.name}", x, y, (line,), note))


def _noise(runs: _Runs, log: Log | None) -> None:
    def stream_at(noise: float) -> Stream:
        if log is None:
            return runs.stream(generate(_SHORT_LOGS, noise=noise, seed=runs.seed))
        return runs.stream(with_noise(log, noise, runs.seed))

    note = "Noise is the chance that an action is dropped, done up to 5 times, or swapped."
    synthetic = f"{_LOGS} synthetic logs of {_LENGTH} actions for each level"
    runs.subject = synthetic if log is None else f"{_described(log)} with noise added"
    noise = Axis("noise", "noise", "percent")
    runs.charts = partial(runs.figure_charts, noise, NOISE_LEVELS, "noise", note)
    runs.vary(dict.fromkeys(NOISE_LEVELS, 1), stream_at)


def _cost(runs: _Runs, log: Log | None) -> None:
    log = log or generate(_SYNTHETIC, length=200_000, users=1, seed=runs.seed)
    as_one_user = replace(log, users=[""], user_bounds=log.user_bounds[[0, -1]])
    stream = Stream.of(as_one_user, runs.pretrain, "sessions")
    time = Axis("microseconds", "time per event (µs)", "number", log=True)
    memory = Axis("megabytes", "memory (MB)", "number", log=True)
    runs.figures = {time: lambda r: r.seconds / r.stop * 1e6, memory: lambda r: r.memory / 1e6}
    sizes = round_sizes(1000, min(len(stream), _LONGEST_TIMED))
    note = "All events as one user's. Time is CPU time to predict, score and learn."
    events = Axis("events", "events", "count", log=True)
    runs.subject = _described(log)
    runs.charts = partial(runs.figure_charts, events, sizes, "length of the log", note)
    compile_for([entry.predictor for entry in runs.setup.entries], np.inf, runs.progress)
    first = stream.openings(np.array([1000]))
    runs.run(first, lambda _: None, silent)  # a first run finds caches cold
    runs.vary({size: size for size in sizes}, lambda size: stream.openings(np.array([size])))


EXPERIMENTS = {
    "applicability": _applicability,
    "size": _size,
    "repeats": _repeats,
    "noise": _noise,
    "cost": _cost,
}


def check_experiment(name: str, scoring: Scoring, has_log: bool) -> None:
    """Raise `InputError` unless there is an experiment of this name that can be scored so."""
    if name not in EXPERIMENTS:
        raise InputError(f"Unknown experiment {name!r}. Choose from: {', '.join(EXPERIMENTS)}.")
    if name == "size" and scoring.protocol_kind.is_frozen:
        raise InputError(f"{NO_HISTORY} Choose another --protocol.")
    if name == "size" and scoring.target_accuracy:
        raise InputError("size scores the events that choose a threshold. Leave out the target.")
    if name == "cost" and (scoring.protocol_kind.learns_from_others or scoring.first):
        raise InputError("cost times one model on all events. Leave out --protocol and --first.")
    if scoring.fold_column and (name == "repeats" or not has_log):
        raise InputError("This runs on synthetic logs, which have no columns: give --folds N.")


def experiment(
    name: str,
    log: Log | None = None,
    predictors: Predictors = None,
    scoring: Scoring | None = None,
    *,
    pretrain: Log | None = None,
    seed: int = 0,
    watch: Callable[[Experiment], object] | None = None,
    progress: Progress = silent,
) -> Experiment:
    """One of `EXPERIMENTS`: on synthetic data without a `log`, and by default with 20% warm-up.

    `watch` is shown the unfinished experiment whenever its charts have gained points.

    >>> from spa_core import read_log
    >>> found = experiment("applicability", read_log("editor"), ["published"])
    >>> found.charts[0].title, found.judgments[0].verdict
    ('Accuracy against applicability', 'holds')
    """
    setup = Setup.of(predictors, scoring or Scoring(warmup=PAPER_WARMUP))
    check_experiment(name, setup.scoring, log is not None)
    if log is not None:
        setup.check_new(log)
    if name in ("size", "cost"):  # these score every event
        setup = replace(setup, scoring=replace(setup.scoring, warmup=0.0))
    runs = _Runs(name, setup, pretrain, GenerateOptions(seed=seed).seed, progress, watch)
    EXPERIMENTS[name](runs, log)
    return runs.finished()


def _described(log: Log) -> str:
    return f"a synthetic log of {len(log):,} events" if log.format == "synthetic" else log.name
