"""The predictors: whether they give the oracle's figures, and their time and memory."""

import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.peer import SAMPLE, peer_rate
from benchmarks.report import Figure, best_seconds
from spa_core import FxL, create, evaluate, read_log
from spa_core.compiler import Array
from spa_core.evaluation.runner import Runner
from spa_core.evaluation.stream import Origin, Stream
from spa_core.logs import Log
from spa_core.predictors.registry import DEFAULT_LINE_UP, PUBLISHED

_SIMPLE = ("ipam", "fxl", "adaptive-fxl")
_FIELD = ("ppm", "lz78", "dependency-graph", "cpt-plus", "access-rank", "soft-voting")
_IN_TIME_ORDER = ("ipam", "jacobs-blockeel", "onisi", "fxl", "adaptive-fxl", "markov")
_MILLION = 1_000_000


def measure(data: Path) -> Iterator[Figure]:
    yield Figure("largest difference from expected.json", _largest_error(data), "", at_most=0.0005)
    yield from _time_order(data)
    commands = read_log(data / "logs/greenberg.csv.gz", words=1)
    studio = read_log(data / "logs/visual-studio.csv.gz")
    aims = dict.fromkeys(_FIELD, 10) | {"cpt-plus": 1}
    published = {name: 50 if name in _SIMPLE else 15 for name in PUBLISHED}
    on_commands = published | dict.fromkeys(_SIMPLE, 100) | aims
    yield from _against_peer("greenberg commands", commands, on_commands)
    yield from _against_peer("visual-studio", studio, published | aims)
    clicks = read_log(data / "logs/fifa.csv.gz")
    yield from _against_peer("fifa", clicks, dict.fromkeys(PUBLISHED, 10) | aims)
    yield Figure("FxL, predict + learn per event / peer", _per_event(studio), "×", at_least=2)
    yield from _two_cores(studio)
    yield from _one_long_user(studio)
    yield from _growth()
    yield Figure("compiling the published six and the baselines", _compiling(), "s CPU")


def _largest_error(data: Path) -> float:
    errors = []
    for case in json.loads((data / "expected.json").read_text()):
        log = read_log(data / case["log"], words=case["words"])
        for result in evaluate(log, case["results"], warmup=0.2, order="sessions").results:
            expected = case["results"][result.predictor.name]
            errors += [abs(getattr(result.metrics, key) - expected[key]) for key in expected]
    return float(max(errors))


def _time_order(data: Path) -> Iterator[Figure]:
    """Overlapping cases: `evaluate` and a library loop against the oracle, and their cost."""
    for name in "sepsis", "bpi2012":
        log = read_log(data / f"logs/{name}.csv.gz")
        order = log.time_order()
        assert order is not None
        sessions = (log.session_bounds.searchsorted(order, "right") - 1).tolist()
        events = list(zip((log.actions[code] for code in log.action[order]), sessions, strict=True))
        for ask in "early", "late":
            errors = []
            for result in evaluate(log, _IN_TIME_ORDER, warmup=0.2, ask=ask).results:
                kind = result.predictor.name
                expected = _hit_rate(events, ask, *_oracle(kind))
                found = result.metrics.hit_rate, _hit_rate(events, ask, *_library(kind))
                errors += [abs(each - expected) for each in found]
            title = f"{name}, asked {ask}: largest difference from the oracle"
            yield Figure(title, max(errors), "", at_most=0.0005)

    def seconds(specs: list[str] | None, **options: Any) -> float:
        return best_seconds(partial(evaluate, log, specs, **options), 5, clock=time.process_time)

    late, whole = seconds(None, ask="late"), seconds(None, order="sessions")
    yield Figure("bpi2012: time order / whole sessions", late / whole, "×", at_most=1.3)
    yield Figure("bpi2012: asked early / late", seconds(None) / late, "×", at_most=1.8)
    worst = max(seconds([each]) / seconds([each], ask="late") for each in DEFAULT_LINE_UP)
    yield Figure("bpi2012: asked early / late, the worst predictor", worst, "×", at_most=1.8)


_Predict = Callable[[int], dict[str, float]]
_Learn = Callable[[str, int], None]


def _hit_rate(events: list[tuple[str, int]], ask: str, predict: _Predict, learn: _Learn) -> float:
    oracle: Any = importlib.import_module("tests.oracle")
    answers, credits = dict[int, dict[str, float]](), []
    for action, session in events:
        answer = answers[session] if session in answers else predict(session)
        credits.append(oracle.credit(answer, action))
        learn(action, session)
        if ask == "early":
            answers[session] = predict(session)
    return fmean(credits[int(len(credits) * 0.2) :])


def _oracle(name: str) -> tuple[_Predict, _Learn]:
    oracle: Any = importlib.import_module("tests.oracle")
    literal, histories = oracle.PREDICTORS[name](), dict[int, list[Any]]()

    def in_session(session: int) -> Any:
        literal.history = histories.setdefault(session, [oracle.START])
        return literal

    return (
        lambda session: dict(in_session(session).scores(None)),
        lambda action, session: in_session(session).learn(action, None),
    )


def _library(name: str) -> tuple[_Predict, _Learn]:
    predictor = create(name).compile()
    return (
        lambda session: dict(predictor.predict(30, session=session)),
        lambda action, session: predictor.learn(action, session=session),
    )


def _seconds(log: Log, spec: str, repeats: int = 3) -> float:
    return min(evaluate(log, [spec]).results[0].seconds for _ in range(repeats))


def _against_peer(title: str, log: Log, aims: dict[str, int]) -> Iterator[Figure]:
    peer = max(peer_rate(log) for _ in range(3))
    yield Figure(f"{title}: nltk.lm", peer, "events/s")
    for name, aim in aims.items():
        ratio = len(log) / _seconds(log, name) / peer
        yield Figure(f"{title}: {name} / peer", ratio, "×", at_least=aim)


def _per_event(log: Log) -> float:
    actions = [log.actions[code] for code in log.action[:SAMPLE]]

    def loop() -> None:
        predictor = FxL().compile()
        for action in actions:
            predictor.predict()
            predictor.learn(action)

    rate = len(actions) / best_seconds(loop, clock=time.thread_time)
    return rate / max(peer_rate(log) for _ in range(3))


def _two_cores(log: Log) -> Iterator[Figure]:
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_setaffinity") else []
    if len(cores) < 2:
        return
    seconds = []
    for count in (1, 2):
        os.sched_setaffinity(0, cores[:count])
        seconds.append(best_seconds(partial(evaluate, log, PUBLISHED)))
    os.sched_setaffinity(0, cores)
    yield Figure("visual-studio: two cores / one", seconds[0] / seconds[1], "×", at_least=1.6)


def _one_long_user(studio: Log) -> Iterator[Figure]:
    log = _log_of(studio.action[:_MILLION])
    memory = sum(result.memory for result in evaluate(log).results) / 1e6
    yield Figure("a million events as one user: the line-up's models", memory, "MB", at_most=500)
    stream = Stream.of(_log_of(studio.action[:100_000]))

    def listing(name: str) -> None:
        Runner(stream, Origin([create(name).compile().new_model()]), 0).advance(
            len(stream), depth=10
        )

    slowest = max(best_seconds(partial(listing, n), clock=time.thread_time) for n in PUBLISHED)
    yield Figure("top-10 lists for 100,000 events: the slowest", slowest, "s CPU", at_most=0.2)


def _growth() -> Iterator[Figure]:
    """Quadratic work would take ten times as long per event. Cache misses add a little too."""
    chance = np.random.default_rng(0)

    def hub(size: int) -> Log:
        spokes = 2 + chance.integers(size // 12, size=size)
        return _log_of(np.where(np.arange(size) % 3 < 2, np.arange(size) % 3, spokes))

    shapes: dict[str, Callable[[int], Log]] = {
        "distinct actions": lambda size: _log_of(np.arange(size)),
        "one action": lambda size: _log_of(np.zeros(size)),
        "a hub": hub,
        "Zipf": lambda size: _log_of(chance.zipf(1.2, size)),
        "five-event users": lambda size: _log_of(chance.integers(50, size=size // 20), 5),
    }
    for title, make in shapes.items():
        small, large = make(_MILLION // 10), make(_MILLION)
        growth = {
            name: _seconds(large, name, 4) / _seconds(small, name, 4) / 10
            for name in (*PUBLISHED, *_FIELD)
        }
        worst = max(growth, key=growth.__getitem__)
        name = f"synthetic, {title}: time per event at 10× the size ({worst})"
        yield Figure(name, growth[worst], "×", at_most=4)


def _log_of(values: Array, per_user: int | None = None) -> Log:
    distinct, action = np.unique(values, return_inverse=True)
    bounds = np.arange(0, len(values) + 1, per_user or len(values))
    labels, actions = list(map(str, range(len(bounds) - 1))), list(map(str, distinct.tolist()))
    return Log(
        "synthetic", "text", action.astype(np.int32), actions, labels, bounds, labels, bounds
    )


def _compiling() -> float:
    programs = [create(name).program for name in DEFAULT_LINE_UP if name != "mixer"]
    addresses = dict.fromkeys(program.address for program in programs if program)
    with TemporaryDirectory() as folder:
        before = os.times()
        subprocess.run(
            [sys.executable, "-c", "from spa_core.compiler.worker import serve; serve()"],
            input="".join(f"{address}\n" for address in addresses).encode(),
            env={**os.environ, "NUMBA_CACHE_DIR": folder},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4])
