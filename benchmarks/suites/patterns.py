"""Patterns: that chance gives none, that planted ones are found whole, and how long it takes."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.report import Figure, best_seconds
from spa_core import Log, find_patterns, generate, read_log
from spa_core.analysis.synthetic import with_noise
from spa_core.compiler import Array

_MILLION = 1_000_000


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    yield from _statistics()
    yield from _speed(data)


def _log_of(numbers: Array, session_length: int | None = None) -> Log:
    present, action = np.unique(numbers, return_inverse=True)
    bounds = np.append(np.arange(0, len(action), session_length or len(action)), len(action))
    names, sessions = list(map(str, present.tolist())), [""] * (len(bounds) - 1)
    return Log("", "", action.astype(np.int32), names, [""], bounds[[0, -1]], sessions, bounds)


def _noise(events: int, alphabet: int, skew: float, seed: int) -> Array:
    weights = np.arange(1.0, alphabet + 1) ** -skew
    return np.random.default_rng(seed).choice(alphabet, events, p=weights / weights.sum())


def _chain(events: int, alphabet: int, seed: int) -> Array:
    chance = np.random.default_rng(seed)
    limits = chance.dirichlet([0.3] * alphabet, alphabet).cumsum(axis=1)
    actions = [0]
    for draw in chance.random(events - 1).tolist():
        actions.append(min(int(limits[actions[-1]].searchsorted(draw)), alphabet - 1))
    return np.array(actions)


def _statistics() -> Iterator[Figure]:
    kinds = product((300, 20_000), (2, 5, 30, 1000), (0, 1.2), (None, 7))
    noisy = (
        find_patterns(_log_of(_noise(events, alphabet, skew, seed), length))
        for (events, alphabet, skew, length), seed in product(kinds, range(30))
    )
    share = np.mean([bool(each.rules or each.routines) for each in noisy])
    yield Figure("logs of random actions with any pattern", 100 * share, "%", at_most=1)
    chains = (
        find_patterns(_log_of(_chain(20_000, alphabet, seed)))
        for alphabet, seed in product((3, 8, 40), range(50))
    )
    share = np.mean([any(len(rule.after) > 1 for rule in each.rules) for each in chains])
    yield Figure("first-order chains with a longer rule", 100 * share, "%", at_most=1)
    whole = listed = planted = 0
    for length, noise, seed in product((3, 5, 12), (0, 0.05), range(10)):
        chance = np.random.default_rng(seed)
        own = chance.integers(200, size=(8, length))
        rounds = np.hstack(
            [own[chance.integers(8, size=2000)], chance.integers(200, size=(2000, 2))]
        )
        routines = find_patterns(with_noise(_log_of(rounds.ravel()), noise, seed)).routines
        whole += len(
            {each.actions for each in routines} & set(map(tuple, own.astype(str).tolist()))
        )
        listed, planted = listed + len(routines), planted + len(own)
    yield Figure("planted routines found whole", 100 * whole / planted, "%", at_least=95)
    yield Figure("routines listed for each one planted", listed / planted, "×", at_most=1.1)


def _count_runs(log: Log) -> None:
    """The peer: the plain way to count runs of two to four actions, with no test of any."""
    actions = log.action.tolist()
    for length in (2, 3, 4):
        Counter(zip(*(actions[step:] for step in range(length)), strict=False))


def _seconds(work: Callable[[Log], object], log: Log, repeats: int = 2) -> float:
    return best_seconds(partial(work, log), repeats, time.process_time)


def _speed(data: Path) -> Iterator[Figure]:
    makers: dict[str, Callable[[int], Log]] = {
        "routines": lambda n: generate(length=n, alphabet=200, routines=60, noise=0.1),
        "random actions": lambda n: _log_of(_noise(n, 5, 0, 0)),
        "distinct actions": lambda n: _log_of(np.arange(n)),
        "one action": lambda n: _log_of(np.zeros(n, int)),
    }
    real = read_log(data / "logs/visual-studio.csv.gz")
    seconds = _seconds(find_patterns, real)
    yield Figure("visual-studio", seconds, "s", at_most=5)
    yield Figure("visual-studio / counting its runs", seconds / _seconds(_count_runs, real), "×")
    for what, make in makers.items():
        log = make(_MILLION)
        seconds = _seconds(find_patterns, log)
        yield Figure(f"a million events of {what}", seconds, "s", at_most=5)
        yield Figure(f"{what} / counting their runs", seconds / _seconds(_count_runs, log), "×")
        longer = _seconds(find_patterns, make(10 * _MILLION), 1)
        yield Figure(f"{what}, ten times as many", longer / seconds, "×", at_most=14)
