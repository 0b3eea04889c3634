"""Click logs: the protocol against its oracle, Ranker and its rivals, and the screen."""

import csv
import gzip
import importlib
import json
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.driving import is_current, key_milliseconds, peak_megabytes, until_idle
from benchmarks.report import Figure, best_seconds
from benchmarks.terminal import COMMAND, PeakMemory, Terminal
from spa_core import Log, Ranker, evaluate, log_from_sessions, read_log

_FIRST_ORDER = "fxl:k=2"
_AIMS = {"diginetica": (58.5, 22.0), "yoochoose": (73.2, 34.5)}


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    oracle: Any = importlib.import_module("tests.clicks_oracle")
    for name in _AIMS:
        yield from _ranker(data, name)
        earlier, later = _files(data, name)
        line_up = [
            _FIRST_ORDER,
            "markov",
            "markov:order=1",
            "sequential-rules",
            "session-knn",
            "mixer",
        ]
        evaluation = evaluate(
            read_log(later), line_up, protocol="clicks", pretrain=read_log(earlier)
        )
        counts, *markovs, rules, knn, mixer = evaluation.results
        expected = oracle.figures(_sessions(earlier), _sessions(later))
        gap = max(abs(getattr(counts.metrics, key) - value) for key, value in expected.items())
        yield Figure(
            f"{name}: first-order counts, difference from the oracle", gap, "", at_most=1e-9
        )
        for each in rules, knn, mixer:
            yield Figure(f"{name}: {each.label}, hit rate at 20", 100 * each.merit, "%")
            yield Figure(f"{name}: {each.label}, MRR at 20", 100 * each.metrics.mrr_at_k, "%")
            yield Figure(f"{name}: {each.label}, CPU time", each.seconds, "s")
        lead = 100 * (mixer.merit - max(each.merit for each in markovs))
        yield Figure(f"{name}: Mixer's lead over the better Markov", lead, "points", at_least=0)
        yield Figure(f"{name}: Mixer's model", mixer.memory / 1e6, "MB")
    yield from at_ten_times_the_sessions(data)
    yield from on_the_screen(data)
    yield from on_other_logs(data)


def _ranker(data: Path, name: str) -> Iterator[Figure]:
    """The whole command, and then one prediction at a time through the library."""
    (earlier, later), (hit_rate, mrr) = _files(data, name), _AIMS[name]
    ranker = Ranker().compile()
    words = ["evaluate", later, "--protocol", "clicks", "--pretrain", earlier, "-p", "ranker"]
    with subprocess.Popen(
        [*COMMAND, *map(str, words), "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout is not None
        memory = PeakMemory(process.pid)
        (result,) = json.load(process.stdout)["results"]
        usage = os.wait4(process.pid, 0)[2]
    own, seconds = f"{name}: Ranker", usage.ru_utime + usage.ru_stime
    yield Figure(f"{own}, hit rate at 20", 100 * result["top_k_hit_rate"], "%", at_least=hit_rate)
    yield Figure(f"{own}, MRR at 20", 100 * result["mrr_at_k"], "%", at_least=mrr)
    yield Figure(f"{own}, the command's CPU time", seconds, "s", at_most=20)
    yield Figure(f"{own}, its peak memory", memory.peak_bytes / 1e6, "MB", at_most=1000)
    ranker.fit(read_log(earlier), ends=False)
    times = []
    for session in _sessions(later)[:3000]:
        ranker.start_session()
        for action in session:
            ranker.observe(action)
            times.append(best_seconds(partial(ranker.predict, 20), 1, time.thread_time))
    slowest = 1000 * float(np.percentile(times, 99))
    yield Figure(f"{own}, a prediction at the 99th percentile", slowest, "ms", at_most=1)


def at_ten_times_the_sessions(data: Path) -> Iterator[Figure]:
    """Ranker on diginetica's training part, and on ten copies of it, one after another."""
    sessions = _sessions(_files(data, "diginetica")[0])
    usual, large = (_cost(log_from_sessions(sessions * copies)) for copies in (1, 10))
    for what, small, big in zip(("time", "memory"), usual, large, strict=True):
        yield Figure(f"ten times the sessions: Ranker's {what}", big / small, "×", at_most=10)


def _cost(log: Log) -> tuple[float, float]:
    (result,) = evaluate(log, ["ranker"], protocol="clicks").results
    return result.seconds, result.memory


def on_other_logs(data: Path) -> Iterator[Figure]:
    """Ranker's hit rate with a model for each user, as docs/results.md has Mixer's."""
    for name, words in ("greenberg", 1), ("greenberg", 0), ("visual-studio-5k", 0), ("fifa", 0):
        log = read_log(data / f"logs/{name}.csv.gz", words=words or "all")
        (result,) = evaluate(log, ["ranker"], warmup=0.2, order="sessions").results
        own = f"{name}{', commands' * words}: Ranker"
        yield Figure(f"{own}, hit rate", 100 * result.merit, "%")
        yield Figure(f"{own}, time for an event", 1e6 * result.seconds / len(log), "µs")


def on_the_screen(data: Path) -> Iterator[Figure]:
    """The default line-up on diginetica, in a pseudo-terminal."""
    earlier, later = _files(data, "diginetica")
    command = [*COMMAND, "replay", later, "--protocol", "clicks", "--pretrain", earlier, "--paused"]
    with Terminal(command) as terminal:
        yield Figure("diginetica: first frame", terminal.until("Opening"), "s", at_most=1)
        yield Figure("diginetica: training's progress", terminal.until("training…", 60), "s")
        terminal.until(lambda text: is_current(text) and not re.search("train(ing)?…", text), 600)
        until_idle(terminal)
        yield Figure("diginetica: a step", key_milliseconds(terminal), "ms", at_most=50)
        yield Figure("diginetica: why opens", terminal.send("w").until("evidence for"), "s")
        yield Figure("diginetica: a step in it", key_milliseconds(terminal), "ms", at_most=300)
        yield Figure("diginetica: the screen's peak memory", peak_megabytes(terminal), "MB")


def _files(data: Path, name: str) -> tuple[Path, Path]:
    return data / f"clicks/{name}-train.csv.gz", data / f"clicks/{name}-test.csv.gz"


def _sessions(file: Path) -> list[list[str]]:
    found = defaultdict[str, list[str]](list)
    with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            found[row["session"]].append(row["action"])
    return list(found.values())
