"""Deciding: that its statistics hold on logs of known structure, and how long it takes."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.report import Figure, best_seconds
from spa_core import (
    FxL,
    Log,
    Scoring,
    Setup,
    Stream,
    against_leader,
    compare,
    curve,
    evaluate,
    experiment,
    generate,
    hit_rate_interval,
    log_from_sessions,
    next_disagreement,
    read_log,
    repetitive_sequences,
    threshold_for,
    tune,
)
from spa_core.analysis.curves import CURVES
from spa_core.analysis.experiments import EXPERIMENTS
from spa_core.compiler import compile_all
from spa_core.evaluation.evaluate import all_results, run_line_up
from spa_core.evaluation.scored import Scored
from spa_core.evaluation.tally import Stretches, Tally
from spa_core.evaluation.target import THRESHOLD_STEPS
from spa_core.predictors.registry import PUBLISHED
from spa_core.predictors.trace import Trace
from spa_core.replay.tallies import STRETCH

_SIX = [word for name in PUBLISHED for word in ("-p", name)]
_WITH_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def measure(data: Path) -> Iterator[Figure]:
    """Every figure of this suite."""
    compile_all(filter(None, (entry.predictor.program for entry in Setup.of().entries)))
    yield from _statistics()
    yield from _whole_tables(data)
    yield from _screen()
    yield from _commands(data)
    yield from _scaling(data)


def chain_of_order(order: int, alphabet: int, seed: int = 0) -> Log:
    """The action `order` back mostly decides the next, so longer contexts only thin the data."""
    chance = np.random.default_rng(seed)
    actions = chance.integers(alphabet, size=6000).tolist()
    for at in np.flatnonzero(chance.random(len(actions) - order) < 0.7).tolist():
        actions[at + order] = (actions[at] + 1) % alphabet
    return log_from_sessions([list(map(str, actions))])


def _statistics() -> Iterator[Figure]:
    found = [
        tune(chain_of_order(order, alphabet, seed), ["markov"]).ranked[0].entry.predictor.params
        == {"order": order}
        for order, alphabet in [(1, 20), (3, 4), (4, 3)]
        for seed in range(1, 11)
    ]
    yield Figure("a chain's true order is found", 100 * float(np.mean(found)), "%", at_least=90)
    for users in (1, 2, 3, 5, 20):
        # On random actions, any two predictors are equally good.
        logs = (generate(length=600, users=users, alphabet=4, filler=1, seed=n) for n in range(600))
        pairs = (evaluate(log, ["markov", "recent"]).results for log in logs)
        called = [compare(a, b).different for a, b in pairs]
        yield Figure(
            f"equals called different, {users} users", 100 * float(np.mean(called)), "%", 2, 7.5
        )
    logs = (generate(length=8000, noise=0.08, seed=seed) for seed in range(100, 200))
    runs = (evaluate(log, ["fxl"], keep_traces=True, warmup=0.2).results[0] for log in logs)
    choices = (threshold_for(each, 0.8) for each in runs)
    later = 100 * np.array([each.accuracy or each.best_accuracy or 0 for each in choices])
    yield Figure("later accuracy with the threshold for 80%, mean", later.mean(), "%", 80, 83)
    yield Figure("  logs on which it reaches 80%", 100 * np.mean(later >= 80), "%", at_least=80)
    lines = experiment("noise", predictors=PUBLISHED, seed=1).charts[0].series
    falls = np.concatenate([np.diff(each.y) < 0 for each in lines])
    yield Figure("steps of noise at which accuracy falls", 100 * falls.mean(), "%", at_least=95)


def _whole_tables(data: Path) -> Iterator[Figure]:
    """How often `against_leader` calls a lead real in a table of nine predictors."""
    for users, length, alphabet in ((1, 2000, 4), (1, 2000, 20), (4, 500, 8)):
        random = partial(generate, users=users, length=length, alphabet=alphabet, filler=1)
        called = [_any_lead(evaluate(random(seed=seed)).results) for seed in range(200)]
        name = f"any lead on random actions: {users} × {length:,} events of {alphabet}"
        yield Figure(name, 100 * float(np.mean(called)), "%", at_most=5)
    for users, length in ((20, 50), (1, 6400), (1, 1600)):
        chance = np.random.default_rng(0)
        called = [
            _any_lead([_run_with_spells(users, length, chance) for _ in range(9)])
            for _ in range(2000)
        ]
        name = f"any lead among simulated equals: {users} × {length:,} events"
        # The limit is 5%, and two standard errors of a share of 2,000.
        yield Figure(name, 100 * float(np.mean(called)), "%", at_most=6)
    stream = Stream.of(read_log(data / "logs/greenberg.csv.gz", words=1))
    setup, singly, in_table = Setup.of(), 0, 0
    for user in range(len(stream.user_bounds) - 1):
        alone = stream.openings(len(stream) * (np.arange(len(stream.user_bounds) - 1) == user))
        results = all_results(run_line_up(alone, setup))
        leader = max(results, key=lambda each: each.metrics.hit_rate or 0)
        singly += sum(compare(leader, each).different for each in results if each is not leader)
        in_table += sum(each.different for each in against_leader(results))
    yield Figure("Greenberg's users, each alone: leads real when tested singly", singly, "leads")
    yield Figure("  leads real in the whole table", in_table, "leads")


def _any_lead(line_up: Sequence[Scored]) -> bool:
    return any(each.different for each in against_leader(line_up))


def _run_with_spells(users: int, length: int, chance: np.random.Generator) -> Scored:
    """A simulated run whose hit rate varies about ½: by user, and in spells of 25 events."""
    events = users * length
    spells = np.repeat(chance.uniform(-0.3, 0.3, events // 25), 25)
    by_user = np.repeat(chance.normal(0, 0.05, users), length) * (users > 1)
    trace = Trace.zeros(events)
    trace.confidence[:], trace.tied[:] = 1, chance.random(events) < 0.5 + spells + by_user
    tally = Tally(Stretches.of(np.arange(users + 1) * length, 0, STRETCH), Scoring(), 1)
    tally.add(*tally.summed(0, trace))
    return Scored(FxL(), Scoring(), tally, trace, None, 0, events)


def _screen() -> Iterator[Figure]:
    log = generate(length=1_000_000, alphabet=200, routines=60, noise=0.1, seed=1)
    runs = []
    for result in evaluate(
        log, [*PUBLISHED, "markov", "frequent", "recent"], keep_traces=True
    ).results:
        tally = Tally(Stretches.of(log.user_bounds, 0, STRETCH), Scoring(), THRESHOLD_STEPS)
        tally.add(*tally.summed(0, result.traced))
        runs.append(
            partial(Scored, result.predictor, result.scoring, tally, result.trace, result.best, 0)
        )

    def open_curve(name: str) -> None:
        curve(name, [run(len(log) - 1) for run in runs])

    for name in CURVES:
        seconds = best_seconds(partial(open_curve, name), clock=time.process_time)
        yield Figure(f"{name} curve, 9 predictors, a million events", seconds, "s", at_most=0.2)
    for stop in (30_000, len(log) - 1):
        scored = runs[0](stop)
        seconds = best_seconds(partial(hit_rate_interval, scored), 20)
        yield Figure(f"a confidence interval at event {stop:,}", 1000 * seconds, "ms", at_most=0.3)
    seconds = best_seconds(partial(next_disagreement, scored, scored, 0, len(log)))
    yield Figure("searching a million events for a disagreement", 1000 * seconds, "ms", at_most=50)


def _run(*arguments: str | Path) -> tuple[float, float]:
    """A command's seconds on the clock, and its peak of megabytes."""
    began = time.perf_counter()
    command = [sys.executable, "-c", _WITH_PEAK, sys.executable, "-m", "tui", *map(str, arguments)]
    megabytes = float(subprocess.run(command, check=True, capture_output=True).stdout)
    return time.perf_counter() - began, megabytes


def _commands(data: Path) -> Iterator[Figure]:
    greenberg = str(data / "logs/greenberg.csv.gz"), "--words", "1"
    seconds = min(_run("evaluate", "editor")[0] for _ in range(3))
    yield Figure("evaluate editor", seconds, "s", at_most=1.5)
    seconds = _run("tune", *greenberg, *_SIX)[0]
    yield Figure("tune the six on Greenberg's commands", seconds, "s", at_most=10)
    for name in EXPERIMENTS:
        log = () if name in ("repeats", "noise") else greenberg
        yield Figure(f"experiment {name}", _run("experiment", name, *log)[0], "s", at_most=15)
    with TemporaryDirectory() as folder:
        for length, users in ((5, 10_000), (1000, 10_000)):
            path, what = Path(folder, "log.csv"), f"{users:,} users of {length:,} events"
            making = _run("generate", "--length", str(length), "--users", str(users), "-o", path)
            yield Figure(f"generate {what}", making[0], "s")
            seconds, megabytes = _run("evaluate", path, *_SIX)
            yield Figure("  evaluate the six on them", seconds, "s")
            yield Figure("  its peak memory", megabytes, "MB", at_most=1000)


def _scaling(data: Path) -> Iterator[Figure]:
    stream = Stream.of(read_log(data / "logs/visual-studio.csv.gz"))
    work = partial(run_line_up, stream, Setup.of(PUBLISHED))
    if hasattr(os, "sched_setaffinity") and len(usable := sorted(os.sched_getaffinity(0))) > 1:
        times = []
        for count in (1, 2):
            os.sched_setaffinity(0, usable[:count])
            times.append(best_seconds(work, 2))
        os.sched_setaffinity(0, usable)
        yield Figure("two cores / one, visual-studio", times[0] / times[1], "×", at_least=1.6)
    for what, alphabet in (("routines", 20), ("one action", 1)):
        short, long = (
            best_seconds(partial(repetitive_sequences, log), 1, time.process_time)
            for log in (generate(length=n, alphabet=alphabet, noise=0.1) for n in (10**5, 10**6))
        )
        yield Figure(f"repetitive sequences in a million events of {what}", long, "s")
        yield Figure("  against a tenth as many", long / short, "×", at_most=25)
