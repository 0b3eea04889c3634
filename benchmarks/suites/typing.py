"""Typing: whether the figures are the oracle's, and how long completing and scoring take."""

import csv
import gzip
import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.report import Figure, best_seconds
from spa_core import create, evaluate, read_log
from spa_core.evaluation.scoring import Scoring
from spa_core.evaluation.setup import default_line_up
from spa_core.logs import Log, ReadOptions, log_from_columns
from spa_core.predictors.keystrokes import way_through

_LOG = "logs/greenberg-typed.csv.gz"
_RULES = {"recent": "Recent", "after-last": "AfterLast", "frequent": "Frequent"}
_LOOPED_USERS = 3
_LEARNED = 100_000
_ASKED = 300


def measure(data: Path) -> Iterator[Figure]:
    users: dict[str, list[str]] = defaultdict(list)
    with gzip.open(data / _LOG, "rt", newline="") as file:
        for row in csv.DictReader(file):
            users[row["user"]].append(row["action"])
    lines = [line for own in users.values() for line in own]
    yield from figures(data, list(users.values()))
    yield from latency(lines)
    yield from growth(lines)


def figures(data: Path, users: list[list[str]]) -> Iterator[Figure]:
    """The default line-up's savings, against the oracle and a library loop, and its time."""
    oracle = import_module("tests.typing_oracle")
    for result in evaluate(read_log(data / _LOG), typing=True, warmup=0.2).ranked:
        name, saved = result.predictor.name, 100 * (result.headline or 0)
        if name in _RULES:
            expected = 100 * fmean(
                oracle.saved(own, getattr(oracle, _RULES[name])()) for own in users
            )
            yield Figure(f"{name}, keystrokes saved", saved, "%", expected - 1e-6, expected + 1e-6)
        else:
            yield Figure(f"{name}, keystrokes saved", saved, "%", 56 if name == "mixer" else None)
        right = 100 * (result.metrics.suggestions_right or 0)
        yield Figure(f"{name}, suggestions right", right, "%", 36.8 if name == "mixer" else None)

    differing = 0
    for lines in users[:_LOOPED_USERS]:
        for result in evaluate(_log(lines), typing=True, keep_traces=True).results:
            predictor, counted = result.predictor.with_params(), result.traced.own["keys"]
            assert counted is not None
            predictor.compile(typing=True)
            for line, keys in zip(lines, counted.tolist(), strict=True):
                differing += len(way_through(line, predictor.complete)) != keys
                predictor.learn(line)
    yield Figure("lines on which a library loop and evaluate differ", differing, "", at_most=0)

    command = [sys.executable, "-m", "tui", "evaluate", str(data / _LOG), "--typing"]
    run = partial(subprocess.run, [*command, "--warmup", "0.2"], check=True, capture_output=True)
    yield Figure("evaluate --typing, default line-up", best_seconds(run, 1), "s", at_most=15)


def latency(lines: list[str]) -> Iterator[Figure]:
    """`complete` at every key, once one user has learned 100,000 lines that all differ."""
    learned = [f"{line} {number}" for number, line in enumerate(lines[:_LEARNED])]
    for kind, history in ("real", lines[:_LEARNED]), ("different", learned):
        log = _log(history)
        for name in default_line_up(Scoring(typing=True)):
            predictor, seconds = create(name).compile(typing=True).learn_log(log), []
            predictor.complete("")
            for line in lines[_LEARNED:][:_ASKED]:
                for length in range(len(line)):
                    began = time.thread_time()
                    predictor.complete(line[:length])
                    seconds.append(time.thread_time() - began)
                predictor.learn(line)
            slow = 1000 * float(np.percentile(seconds, 99))
            yield Figure(f"{name}, complete, p99, 100,000 {kind} lines", slow, "ms", at_most=1)


def growth(lines: list[str]) -> Iterator[Figure]:
    """The time for each character, at ten times the events and at ten times the lines' length."""
    few = lines[: len(lines) // 10]
    cases = {
        "ten times the users": (_log(few, 800), _log(few * 10, 800)),
        "one user, ten times as long": (_log(few), _log(lines[: 10 * len(few)])),
        "lines ten times as long": (_log(_long_lines(2000)), _log(_long_lines(20_000))),
    }
    for case, logs in cases.items():
        small, large = (
            {r.predictor.name: r.seconds for r in evaluate(log, typing=True).results}
            for log in logs
        )
        ratio = sum(large.values()) / sum(small.values()) / 10
        yield Figure(f"CPU time per character, {case}", ratio, "×", at_most=2)


def _long_lines(length: int) -> list[str]:
    """Synthetic: lines that share a long beginning, which is one word or many."""
    chance = random.Random(0)
    beginnings = "echo " + "x" * length, "echo" + " word" * (length // 5)
    return [f"{chance.choice(beginnings)}{chance.randrange(100)}" for _ in range(300)]


def _log(lines: list[str], per_user: int = sys.maxsize) -> Log:
    users = [str(place // per_user) for place in range(len(lines))]
    return log_from_columns(lines, user=users, options=ReadOptions(words="all"))
