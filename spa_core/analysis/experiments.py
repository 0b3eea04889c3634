"""The five experiments of Hartmann and Schreiber, on any line-up."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from spa_core.analysis.chart import Axis, Chart, Series
from spa_core.analysis.curves import HISTORY, NO_HISTORY, curve, round_sizes
from spa_core.analysis.repeats import repetitive_sequences
from spa_core.analysis.synthetic import GenerateOptions, generate, with_noise
from spa_core.errors import InputError
from spa_core.evaluation.evaluate import (
    FINE_STEPS,
    Failure,
    Predictors,
    Result,
    Watcher,
    run_line_up,
    successes,
)
from spa_core.evaluation.scored import Scored, retallied
from spa_core.evaluation.scoring import Scoring, stream_for
from spa_core.evaluation.setup import Setup
from spa_core.evaluation.stream import Stream
from spa_core.evaluation.tally import Spans
from spa_core.logs.log import Log
from spa_core.predictors.predictor import compile_for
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

_Charted: TypeAlias = tuple[str, list[Chart]]
"""What an experiment ran on, and its charts."""


@dataclass(frozen=True)
class Experiment:
    """The charts that one experiment produced."""

    name: str
    subject: str
    """What it was run on."""
    charts: list[Chart]
    failures: list[Failure]
    scoring: Scoring

    def as_dict(self) -> dict[str, Any]:
        """Plain values, for JSON."""
        return {
            "experiment": self.name,
            "subject": self.subject,
            "scoring": asdict(self.scoring),
            "charts": [each.as_dict() for each in self.charts],
            "failures": [each.as_dict() for each in self.failures],
        }


class _Runs:
    """Runs a line-up again and again, and keeps the `figures` of each run."""

    def __init__(self, setup: Setup, pretrain: Log | None, seed: int, progress: Progress) -> None:
        self.setup, self.pretrain, self.seed, self.progress = setup, pretrain, seed, progress
        self.failures: dict[int, Failure] = {}
        label = f"accuracy at {share_text(setup.scoring.applicability)} applicability"
        self.figures: dict[Axis, Callable[[Any], float | None]] = {
            Axis("accuracy_at", label, "percent"): lambda run: run.accuracy_at,  # the paper's
            Axis.of(setup.scoring.headline): lambda run: run.headline,
        }
        self._points: dict[tuple[Axis, int], dict[float, float | None]] = {}

    def stream(self, log: Log) -> Stream:
        """The log's events, in the set-up's order."""
        return stream_for(log, self.setup.scoring, self.pretrain)

    def run(
        self, stream: Stream, watch: Watcher | None = None, progress: Progress | None = None
    ) -> list[Result]:
        """Run the line-up once, and remember which predictors failed."""
        outcomes = run_line_up(stream, self.setup, watch=watch, progress=progress or self.progress)
        for position, outcome in enumerate(outcomes):
            if isinstance(outcome, Failure):
                self.failures.setdefault(position, outcome)
        return successes(outcomes)

    def vary(self, sizes: Mapping[Any, int], stream_at: Callable[[Any], Stream]) -> None:
        """Run and record at each x in `sizes`, which holds the number of events for each."""
        done = 0
        for x, size in sizes.items():
            progress = share_of(self.progress, done, size, sum(sizes.values()))
            for result in self.run(stream_at(x), progress=progress):
                self.record(result.position, x, result)
            done += size

    def record(self, position: int, x: float, scored: Scored) -> None:
        """Keep the figures of the line-up's predictor at `position`, as points at `x`."""
        for axis, figure in self.figures.items():
            self._points.setdefault((axis, position), {})[x] = figure(scored)

    def charts(self, name: str, x: Axis, against: str, note: str = "") -> list[Chart]:
        """A chart for each figure, with a line for each predictor that never failed."""
        kept = {at: label for at, label in enumerate(self.setup.labels) if at not in self.failures}
        charts = []
        for y in self.figures:
            title = f"{capitalised(y.label)} against {against}"
            lines = (Series.through(label, at, self._points[y, at]) for at, label in kept.items())
            charts.append(Chart(name, title, x, y, tuple(lines), note))
        return charts


def _applicability(runs: _Runs, log: Log | None) -> _Charted:
    log = log or generate(_SYNTHETIC, seed=runs.seed)
    return _described(log), [curve("applicability", runs.run(runs.stream(log)))]


def _size(runs: _Runs, log: Log | None) -> _Charted:
    log = log or generate(_SYNTHETIC, seed=runs.seed)
    stream = runs.stream(log)
    starts, ends = stream.user_bounds[:-1], stream.user_bounds[1:]
    stops = {
        size: np.minimum(starts + size, ends)
        for size in round_sizes(20, int((ends - starts).max()))
    }

    def record(result: Result) -> None:
        whole = retallied(result, np.concatenate(list(stops.values())), FINE_STEPS)
        for size, stop in stops.items():
            runs.record(result.position, size, replace(whole, only=Spans(starts, stop)))

    runs.run(stream, record)
    note = "Over each user's first so many events, with no warm-up."
    return _described(log), runs.charts("size", HISTORY, "amount of history", note)


def repeats_options(length: int, seed: int) -> GenerateOptions:
    """The synthetic logs for one repeat length.

    Each routine comes about 9 times, and fillers keep routines from joining into longer ones.
    """
    routines = min(round((1 - _FILLER) * _LENGTH / (9 * length)), 12)
    return replace(_SHORT_LOGS, repeat_length=length, routines=routines, filler=_FILLER, seed=seed)


def _repeats(runs: _Runs, log: Log | None) -> _Charted:
    runs.vary(
        dict.fromkeys(REPEAT_LENGTHS, _LOGS * _LENGTH),
        lambda length: runs.stream(generate(repeats_options(length, runs.seed))),
    )
    length = Axis("length", "length of the repeated sequences", "count")
    charts = runs.charts("repeats", length, "repeat length")
    if log is not None:
        counts = repetitive_sequences(log, progress=runs.progress).by_length
        points = {float(length): count for length, count in counts.items()}
        line = Series.through(log.name, len(runs.setup.entries), points)  # in a colour of its own
        x, y = replace(length, log=True), Axis("sequences", "sequences", "count")
        charts.append(Chart("repeats", f"Repetitive sequences in {log.name}", x, y, (line,)))
    return f"{_LOGS} synthetic logs of {_LENGTH} actions for each length", charts


def _noise(runs: _Runs, log: Log | None) -> _Charted:
    def stream_at(noise: float) -> Stream:
        if log is None:
            return runs.stream(generate(_SHORT_LOGS, noise=noise, seed=runs.seed))
        return runs.stream(with_noise(log, noise, runs.seed))

    runs.vary(dict.fromkeys(NOISE_LEVELS, 1), stream_at)
    note = "Noise is the chance that an action is dropped, done up to 5 times, or swapped."
    subject = f"{_LOGS} synthetic logs of {_LENGTH} actions for each level"
    charts = runs.charts("noise", Axis("noise", "noise", "percent"), "noise", note)
    return subject if log is None else f"{_described(log)} with noise added", charts


def _cost(runs: _Runs, log: Log | None) -> _Charted:
    log = log or generate(_SYNTHETIC, length=200_000, users=1, seed=runs.seed)
    as_one_user = replace(log, users=[""], user_bounds=log.user_bounds[[0, -1]])
    stream = Stream.of(as_one_user, runs.pretrain, "sessions")
    compile_for([entry.predictor for entry in runs.setup.entries], np.inf, runs.progress)
    runs.run(stream.openings(np.array([1000])), progress=silent)  # a first run finds caches cold
    time = Axis("microseconds", "time per event (µs)", "number", log=True)
    memory = Axis("megabytes", "memory (MB)", "number", log=True)
    runs.figures = {time: lambda r: r.seconds / r.stop * 1e6, memory: lambda r: r.memory / 1e6}
    sizes = round_sizes(1000, min(len(stream), _LONGEST_TIMED))
    runs.vary({size: size for size in sizes}, lambda size: stream.openings(np.array([size])))
    note = "All events as one user's. Time is CPU time to predict, score and learn."
    events = Axis("events", "events", "count", log=True)
    return _described(log), runs.charts("cost", events, "length of the log", note)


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
    progress: Progress = silent,
) -> Experiment:
    """One of `EXPERIMENTS`: on synthetic data without a `log`, and by default with 20% warm-up.

    >>> from spa_core import read_log
    >>> experiment("applicability", read_log("editor"), ["fxl"]).charts[0].title
    'Accuracy against applicability'
    """
    setup = Setup.of(predictors, scoring or Scoring(warmup=PAPER_WARMUP))
    check_experiment(name, setup.scoring, log is not None)
    if log is not None:
        setup.check_new(log)
    if name in ("size", "cost"):  # these score every event
        setup = replace(setup, scoring=replace(setup.scoring, warmup=0.0))
    runs = _Runs(setup, pretrain, GenerateOptions(seed=seed).seed, progress)
    subject, charts = EXPERIMENTS[name](runs, log)
    return Experiment(name, subject, charts, list(runs.failures.values()), setup.scoring)


def _described(log: Log) -> str:
    return f"a synthetic log of {len(log):,} events" if log.format == "synthetic" else log.name
