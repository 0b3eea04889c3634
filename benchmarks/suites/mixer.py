"""The mixer: its hit rates, its calibration, its speed, and its memory cap."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from benchmarks.peer import peer_rate
from benchmarks.report import Figure
from spa_core import Log, Mixer, Result, evaluate, log_from_sessions, read_log
from spa_core.predictors.registry import PUBLISHED

# Each log, the words kept of its actions, and the hit rate to reach.
_TARGETS: tuple[tuple[str, int | Literal["all"], float], ...] = (
    ("greenberg", 1, 45.5),
    ("greenberg", "all", 33.0),
    ("visual-studio-5k", "all", 49.5),
    ("purdue", "all", 60.0),
    ("fifa", "all", 26.5),
    ("sepsis", "all", 67.5),
    ("bpi2012", "all", 86.0),
    ("kasteren", "all", 44.1),
)
_LARGE = 50_000  # events, from which calibration and speed can be measured well
_MILLION = 1_000_000
_BYTES_PER_ACTION = 88


def measure(data: Path) -> Iterator[Figure]:
    for name, words, target in _TARGETS:
        log = read_log(data / f"logs/{name}.csv.gz", words=words)
        yield from _on_log(f"{name}, commands" if words == 1 else name, log, target)
    studio = read_log(data / "logs/visual-studio.csv.gz")
    yield from _on_log("visual-studio", studio, None)
    yield from _one_long_user(studio)

    distinct = log_from_sessions([[f"action {number}" for number in range(_MILLION)]])
    kept = (_run(distinct, Mixer(memory=4)).memory - _BYTES_PER_ACTION * _MILLION) / 1e6
    yield Figure("a million distinct actions at memory=4, vocabulary aside", kept, "MB", at_most=4)


def _run(log: Log, mixer: Mixer) -> Result:
    return evaluate(log, [mixer], warmup=0.2).results[0]


def _percent(result: Result) -> float:
    return 100 * (result.metrics.hit_rate or 0)


def _on_log(title: str, log: Log, target: float | None) -> Iterator[Figure]:
    result, rival = _run(log, Mixer()), evaluate(log, PUBLISHED, warmup=0.2).ranked[0]
    yield Figure(f"{title}: hit rate", _percent(result), "%", at_least=target)
    lead = _percent(result) - _percent(rival)
    yield Figure(f"{title}: lead over {rival.predictor.name}", lead, "points", at_least=0)
    if len(log) > _LARGE:
        error = result.calibration.error
        assert error is not None
        yield Figure(f"{title}: calibration error", error, "", at_most=0.015)
        rounds = [(_run(log, Mixer()).seconds, peer_rate(log)) for _ in range(3)]
        ratio = len(log) / min(own for own, _ in rounds) / max(peer for _, peer in rounds)
        yield Figure(f"{title}: speed / peer", ratio, "×", at_least=2)


def _one_long_user(studio: Log) -> Iterator[Figure]:
    log = log_from_sessions([[studio.actions[code] for code in studio.action[:_MILLION].tolist()]])
    capped, roomy = _run(log, Mixer()), _run(log, Mixer(memory=1024))
    yield Figure("a million events as one user: memory", capped.memory / 1e6, "MB", at_most=30)
    loss = _percent(roomy) - _percent(capped)
    yield Figure("a million events as one user: hits lost to the cap", loss, "points", at_most=0.3)
