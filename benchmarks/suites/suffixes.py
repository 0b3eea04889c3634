"""Suffixes: Mixer on the process-mining benchmark, the measure's oracle, and speed."""

import csv
import gzip
import importlib
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.driving import is_current, key_milliseconds, position, until_idle
from benchmarks.report import Figure, best_seconds
from benchmarks.terminal import COMMAND, Terminal
from spa_core import Log, Result, create, evaluate, read_log

# The best published similarities in that benchmark. docs/results.md gives the credit.
_PUBLISHED = {
    "bpi2012": 0.406,
    "bpi2012-a": 0.638,
    "bpi2012-complete": 0.471,
    "bpi2012-o": 0.627,
    "bpi2012-w": 0.400,
    "bpi2012-w-complete": 0.383,
    "bpi2013-closed": 0.693,
    "nasa": 0.498,
    "sepsis": 0.429,
}
_AGAINST_ORACLE = ("bpi2012-o", "bpi2013-closed", "nasa", "sepsis")
_ASKED = 500  # events after which one suffix is timed


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    files, values = {name: data / f"benchmark/{name}.csv.gz" for name in _PUBLISHED}, []
    for name, file in files.items():
        log = read_log(file, context_columns="all")
        result, seconds = _run(log, "mixer", "suffix")
        values.append(result.headline or 0)
        yield Figure(f"{name}: similarity", values[-1], "", at_least=_PUBLISHED[name])
        if name == "bpi2012":
            yield Figure("bpi2012: CPU time for five folds", seconds, "s", at_most=120)
            ratio = seconds / _run(log, "mixer", "next")[1]
            yield Figure("bpi2012: CPU time, suffixes / next actions", ratio, "×", at_most=6)
            yield from _one_suffix(log)
    yield Figure("mean similarity", fmean(values), "", at_least=0.545)
    for name in _AGAINST_ORACLE:
        title = f"{name}: a trivial plug-in's difference from the oracle"
        yield Figure(title, _gap_to_oracle(files[name]), "", at_most=1e-9)
    yield from _stepping(files["sepsis"])


def _run(log: Log, predictor: Any, question: str) -> tuple[Result, float]:
    """The result on every event, and the CPU time of all threads for training and scoring."""
    began = time.process_time()
    evaluation = evaluate(log, [predictor], protocol="cases", folds="fold", question=question)
    assert evaluation.stream.every == 1
    return evaluation.results[0], time.process_time() - began


def _one_suffix(log: Log) -> Iterator[Figure]:
    for name in "mixer", "fxl":
        predictor, times = create(name).fit(log).compile(suffixes=True), []
        assert log.time is not None
        for event in range(_ASKED):
            session = int(log.session_bounds.searchsorted(event, "right"))
            predictor.observe(log.actions[log.action[event]], time=log.time[event], session=session)
            times.append(1000 * best_seconds(partial(predictor.predict_suffix, session=session)))
        yield Figure(f"one suffix from {name}: median", median(times), "ms", at_most=10)
        yield Figure(f"one suffix from {name}: slowest", max(times), "ms", at_most=10)


def _gap_to_oracle(file: Path) -> float:
    oracle: Any = importlib.import_module("tests.suffix_oracle")
    cases = defaultdict[tuple[str, str], list[str]](list)
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            cases[row["fold"], row["case"]].append(row["action"])
    plain, with_swaps = oracle.literal_figures(list(cases.values()), [fold for fold, _ in cases])
    own = _run(read_log(file), oracle.Usual, "suffix")[0].metrics
    gaps = own.suffix_similarity - plain, own.suffix_similarity_with_swaps - with_swaps
    return float(max(map(abs, gaps)))


def _stepping(file: Path) -> Iterator[Figure]:
    """A step in the default line-up's replay, until every path is drawn."""
    with TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = folder
        for name, arguments in ("editor", ["editor"]), ("sepsis", [file, "--protocol", "cases"]):
            command = [*COMMAND, "replay", *arguments, "--question", "suffix", "--paused"]
            with Terminal(command) as terminal:
                terminal.until("really came", 600)
                terminal.send("g").until("Go to")
                terminal.send("2000\r").until(lambda t: position(t) == 2000 and is_current(t), 600)
                until_idle(terminal)
                yield Figure(f"{name}: a step", key_milliseconds(terminal), "ms", at_most=50)
