"""Times: Mixer on the process-mining benchmark, beside the published errors and the median."""

import csv
import gzip
import importlib
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.driving import END, PAGE_UP, is_current, key_milliseconds, position, until_idle
from benchmarks.report import Figure
from benchmarks.terminal import COMMAND, Terminal
from spa_core import Log, Mixer, evaluate, read_log
from spa_core.predictors.algorithms.mixer.online.model import OnlineModel
from spa_core.predictors.questions.time import KINDS

# The published errors in days, for the next and the remaining time. docs/results.md has the credit.
_PUBLISHED = {
    "bpi2012": (0.339, 7.36),
    "bpi2012-a": (1.161, 7.77),
    "bpi2012-complete": (0.546, 7.20),
    "bpi2012-o": (1.834, 7.59),
    "bpi2012-w": (0.534, 7.85),
    "bpi2012-w-complete": (1.303, 8.19),
    "bpi2013-closed": (37.08, 159.2),
    "sepsis": (1.845, 33.97),
}
_AIMS = {"next": 0.93, "remaining": 0.90}
_AGAINST_ORACLE = "bpi2012-o", "bpi2013-closed", "sepsis"
_DAY = 86400
_TURN = 1000  # events


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    ratios: dict[str, list[float]] = {kind: [] for kind in KINDS}
    for name, published in _PUBLISHED.items():
        file = data / f"benchmark/{name}.csv.gz"
        log = read_log(file, context_columns="all")
        (mixer, median), later = _run(log, "fold"), _run(log, "time")
        for kind, theirs in zip(KINDS, published, strict=True):
            ratios[kind].append(_days(mixer, kind) / theirs)
            yield Figure(f"{name}, {kind}: error", _days(mixer, kind), "days", at_most=theirs)
            yield Figure(f"{name}, {kind}: held", _held(mixer, kind), "%", at_least=75, at_most=85)
            title = f"{name}, {kind}, later cases:"
            yield Figure(f"{title} error", _days(later[0], kind), "days")
            yield Figure(f"{title} the median's error", _days(later[1], kind), "days")
            yield Figure(f"{title} held", _held(later[0], kind), "%")
        if name in _AGAINST_ORACLE:
            expected = _oracle(file)
            gaps = (abs(_days(median, kind) / expected[kind] - 1) for kind in KINDS)
            yield Figure(f"{name}: median, difference from the oracle", max(gaps), "", at_most=1e-5)
    for kind, aim in _AIMS.items():
        yield Figure(f"{kind}: mean ratio to the published", fmean(ratios[kind]), "×", at_most=aim)
    yield from _unasked(read_log(data / "logs/visual-studio-5k.csv.gz"))
    yield Figure("a step on the screen", _step(data / "benchmark/sepsis.csv.gz"), "ms", at_most=50)


def _run(log: Log, folds: str) -> list[dict[str, Any]]:
    """The figures of Mixer and of the median."""
    evaluation = evaluate(log, protocol="cases", folds=folds, question="time")
    return [each.as_dict() for each in evaluation.results]


def _days(figures: dict[str, Any], kind: str) -> float:
    return float(figures[f"{kind}_time_error"] / _DAY)


def _held(figures: dict[str, Any], kind: str) -> float:
    return float(100 * figures[f"{kind}_time_coverage"])


def _oracle(file: Path) -> dict[str, float]:
    oracle: Any = importlib.import_module("tests.time_oracle")
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        return dict(oracle.errors_in_days(csv.DictReader(lines)))


def _step(file: Path) -> float:
    options = "--paused", "--question", "time", "--protocol", "cases"
    with Terminal([*COMMAND, "replay", file, *options]) as terminal:
        terminal.until("true time", 600)
        terminal.send(END).until(lambda text: position(text) > 0 and is_current(text), 600)
        until_idle(terminal.send(PAGE_UP))
        return key_milliseconds(terminal)


class _Timeless(Mixer):
    """The same mixer without its sense of time."""

    model_class = OnlineModel  # type: ignore[assignment]


def _unasked(log: Log) -> Iterator[Figure]:
    """What a sense of time costs a mixer that is never asked about it."""
    assert log.time is not None
    actions = [log.actions[number] for number in log.action.tolist()]
    events = list(zip(actions, log.time.tolist(), strict=True))
    predictors, seconds = (Mixer().compile(), _Timeless()), [0.0, 0.0]
    for start in range(0, len(events), _TURN):  # in short turns, so that both meet the same noise
        for place, predictor in enumerate(predictors):
            began = time.process_time()
            for action, moment in events[start : start + _TURN]:
                predictor.learn(action, time=moment)
                predictor.predict()
            seconds[place] += time.process_time() - began
    ratio = seconds[0] / seconds[1]
    yield Figure("learn and predict: with a sense of time / without", ratio, "×", at_most=1.1)
