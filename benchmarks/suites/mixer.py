"""The mixer: its hit rates, its calibration, its speed, its memory cap, its files and its base."""

import gc
import math
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from benchmarks.peer import peer_rate
from benchmarks.report import Figure
from spa_core import (
    Base,
    Log,
    Mixer,
    Result,
    evaluate,
    learn_base,
    load,
    load_base,
    log_from_sessions,
    read_log,
)
from spa_core.compiler import Array
from spa_core.predictors.numbering import Order
from spa_core.predictors.registry import PUBLISHED
from spa_core.predictors.trace import Trace

# Each log, the words kept of its actions, and the hit rate to reach.
_AIMS: tuple[tuple[str, int | Literal["all"], float], ...] = (
    ("greenberg", 1, 45.5),
    ("greenberg", "all", 33.5),
    ("visual-studio-5k", "all", 50.9),
    ("purdue", "all", 60.0),
    ("fifa", "all", 29.6),
    ("sepsis", "all", 67.8),
    ("bpi2012", "all", 86.1),
    ("kasteren", "all", 46.3),
)
# Likewise under new-users, for the first actions and for all.
_NEW_USERS: tuple[tuple[str, int | Literal["all"], float, float], ...] = (
    ("visual-studio-5k", "all", 41.0, 52.2),
    ("greenberg", 1, 39.0, 45.2),
)
_FIRST, _USER_EVENTS = 50, 500
_LARGE = 50_000  # events, from which calibration and speed can be measured well
_MILLION = 1_000_000
_BYTES_PER_ACTION = 80
_OVERLAPPING = ("sepsis", "bpi2012")
_LOAD = """
import sys, time
from spa_core import Mixer
began = time.process_time()
Mixer.load(sys.argv[1]).predict()
print(time.process_time() - began, int("numba" in sys.modules))
"""


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    for name, words, aim in _AIMS:
        log = read_log(data / f"logs/{name}.csv.gz", words=words)
        yield from _on_log(f"{name}, commands" if words == 1 else name, log, aim)
        if name in _OVERLAPPING:
            yield from _in_time_order(name, log, aim)
    studio = read_log(data / "logs/visual-studio.csv.gz")
    yield from _on_log("visual-studio", studio, 52.4)
    yield from base_files(studio)
    yield from new_users(data)
    yield from _one_long_user(studio)
    yield from _files(studio)

    words, lines = (
        _run(
            log_from_sessions([[f"action{gap}{n}" for n in range(_MILLION)]]), Mixer(memory=4)
        ).memory
        for gap in "_ "
    )
    kept = (words - _BYTES_PER_ACTION * _MILLION) / 1e6
    yield Figure("a million distinct actions at memory=4, vocabulary aside", kept, "MB", at_most=4)
    yield Figure("as command lines: more for each", (lines - words) / _MILLION, "bytes")


def _run(log: Log, mixer: Mixer, order: Order = "sessions") -> Result:
    return evaluate(log, [mixer], warmup=0.2, order=order, ask="late").results[0]


def _percent(result: Result) -> float:
    return 100 * (result.metrics.hit_rate or 0)


def _on_log(title: str, log: Log, aim: float) -> Iterator[Figure]:
    result = _run(log, Mixer())
    rival = evaluate(log, PUBLISHED, warmup=0.2, order="sessions").ranked[0]
    yield Figure(f"{title}: hit rate", _percent(result), "%", at_least=aim)
    lead = _percent(result) - _percent(rival)
    yield Figure(f"{title}: lead over {rival.predictor.name}", lead, "points", at_least=0)
    if len(log) > _LARGE:
        error = result.calibration.error
        assert error is not None
        yield Figure(f"{title}: calibration error", error, "", at_most=0.015)
        rounds = [(_run(log, Mixer()).seconds, peer_rate(log)) for _ in range(3)]
        ratio = len(log) / min(own for own, _ in rounds) / max(peer for _, peer in rounds)
        yield Figure(f"{title}: speed / peer", ratio, "×", at_least=5)


def new_users(data: Path) -> Iterator[Figure]:
    """Hit rates and calibration on a base, and calibration with one model for everyone."""
    for name, words, first_aim, aim in _NEW_USERS:
        log = read_log(data / f"logs/{name}.csv.gz", words=words)
        run = evaluate(log, ["mixer"], protocol="new-users", keep_traces=True)
        result, bounds, title = run.results[0], run.stream.user_bounds, f"{name}, new users"
        assert result.trace is not None
        hit_rate, error = _on_first_actions(result.trace, bounds)
        yield Figure(f"{title}: first {_FIRST}", hit_rate, "%", at_least=first_aim)
        yield Figure(f"{title}: first {_FIRST}, calibration error", error, "", at_most=0.05)
        yield Figure(f"{title}: hit rate", _percent(result), "%", at_least=aim)
        pooled = evaluate(log, ["mixer"], protocol="pooled").results[0]
        for how, each in (title, result), (f"{name}, pooled", pooled):
            assert each.calibration.error is not None
            yield Figure(f"{how}: calibration error", each.calibration.error, "", at_most=0.02)


def _on_first_actions(trace: Trace, bounds: Array) -> tuple[float, float]:
    """The hit rate and calibration error that `--first` gives, without training the bases again."""
    users = [np.arange(start, min(start + _FIRST, end)) for start, end in pairwise(bounds)]
    hits = np.where((trace.above == 0) & (trace.tied > 0), 1 / np.maximum(trace.tied, 1), 0)
    confidence, own = trace.confidence[np.concatenate(users)], hits[np.concatenate(users)]
    gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), own - confidence)
    return 100 * float(np.mean([hits[each].mean() for each in users])), abs(gaps).sum() / len(own)


def base_files(studio: Log) -> Iterator[Figure]:
    """The base of all users, and the largest of them after their first events on it."""
    Mixer().compile()
    with tempfile.TemporaryDirectory() as folder:
        path, own = Path(folder, "ide.base"), Path(folder, "user.spa")
        seconds = _seconds(lambda: learn_base(studio).save(path))
        yield Figure("base: making it", seconds, "s", at_most=30)
        yield Figure("base: file", path.stat().st_size / 1e6, "MB", at_most=5)
        yield Figure("base: loading", _seconds(lambda: load_base(path)), "s", at_most=0.1)
        base, users = load_base(path), []
        for start, end in pairwise(studio.user_bounds.tolist()):
            memory = _play(base, studio, range(start, min(start + _USER_EVENTS, end)), own)
            loading = min(_seconds(lambda: load(own, base=base)) for _ in range(3))
            users.append((memory / 1e3, own.stat().st_size / 1e3, loading * 1e3))
    memory_kb, disk_kb, milliseconds = np.max(users, axis=0)
    title = f"a user with {_USER_EVENTS} events, at most"
    yield Figure(f"{title}: memory", memory_kb, "kB", at_most=300)
    yield Figure(f"{title}: file", disk_kb, "kB", at_most=100)
    yield Figure(f"{title}: loading", milliseconds, "ms", at_most=5)


def _play(base: Base, log: Log, events: range, path: Path) -> int:
    """Save a new user after these events. Returns all the bytes that the user had allocated."""
    assert log.time is not None
    opens = set(log.session_bounds.tolist())
    tracemalloc.start()
    user = base.new_user()
    for event in events:
        if event in opens:
            user.start_session()
        user.predict()
        user.learn(log.actions[log.action[event]], time=log.time[event])
    gc.collect()
    memory = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    user.save(path)
    return memory


def _seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _one_long_user(studio: Log) -> Iterator[Figure]:
    log = log_from_sessions([[studio.actions[code] for code in studio.action[:_MILLION].tolist()]])
    capped, roomy = _run(log, Mixer()), _run(log, Mixer(memory=1024))
    yield Figure("a million events as one user: memory", capped.memory / 1e6, "MB", at_most=30)
    loss = _percent(roomy) - _percent(capped)
    yield Figure("a million events as one user: hits lost to the cap", loss, "points", at_most=0.3)


def _in_time_order(name: str, log: Log, aim: float) -> Iterator[Figure]:
    percent = _percent(_run(log, Mixer(), "time"))
    yield Figure(f"{name}, in time order: hit rate", percent, "%", at_least=aim - 0.5)
    percent = _percent(evaluate(log, [Mixer()], warmup=0.2).results[0])
    yield Figure(f"{name}, asked early: hit rate", percent, "%", at_least=aim - 0.5)
    if len(log) > _LARGE:
        rounds = [(_run(log, Mixer(), "time"), _run(log, Mixer())) for _ in range(3)]
        mixed, whole = (min(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
        yield Figure(f"{name}: time order / session order", mixed / whole, "×", at_most=1.3)


def _files(studio: Log) -> Iterator[Figure]:
    """One mixer learns the whole log, and then again until it has had six million events."""
    mixer, sizes = Mixer(), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mixer.spa")
        for _ in range(max(math.ceil(6 * _MILLION / len(studio)), 2)):
            mixer.learn_log(studio).save(path)
            sizes.append(path.stat().st_size / 1e6)
        command = [sys.executable, "-c", _LOAD, str(path)]
        loads = [subprocess.check_output(command, text=True).split() for _ in range(3)]
    title = "six million events as one user"
    yield Figure(f"{title}: file", sizes[-1], "MB", at_most=6)
    yield Figure(f"{title}: file / after the first pass", sizes[-1] / sizes[0], "×", at_most=1.15)
    seconds, with_numba = min(float(each[0]) for each in loads), int(loads[0][1])
    yield Figure(f"{title}: load and first prediction", seconds, "s", at_most=0.3)
    yield Figure(f"{title}: loading imports numba", with_numba, "", at_most=0)
