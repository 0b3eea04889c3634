"""Fit the mixer's starting weights, or measure them on users and logs that a fit leaves out.

The method is in `spa_core.predictors.algorithms.mixer.base.fitting`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spa_core import Log, Mixer, evaluate, read_log
from spa_core.compiler import Array
from spa_core.evaluation.metrics import by_user
from spa_core.evaluation.stream import Stream
from spa_core.predictors.algorithm import Memory
from spa_core.predictors.algorithms.mixer import MixerModel, online
from spa_core.predictors.algorithms.mixer.base.fitting import Plan, User, fit_start
from spa_core.predictors.algorithms.mixer.online.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.online.network import STANDING
from spa_core.predictors.algorithms.mixer.online.parts import empty_model
from spa_core.predictors.algorithms.mixer.online.start import (
    START,
    START_FILE,
    MixerBase,
    nothing_shared,
    shipped_base,
)
from spa_core.predictors.figures import EVENTS, HITS
from spa_core.predictors.structures.pool import Record, record

FILE = Path(online.__file__).with_name(START_FILE)
PLAN = Plan(50_000, pace=1, decay=0.003, sharing=0.04, longest=16_000, openings=0, hiding=0.08)
WARMUP = 0.2


class FittedLog(NamedTuple):
    """A log that the weights are fitted on, and how it is read."""

    file: str
    words: int | None
    kind: str
    seats: int
    """How many of its users play at once, which sets its part in the fit."""

    @property
    def title(self) -> str:
        """Its name in the table of hit rates."""
        return f"{self.file}, commands" if self.words else self.file


SOURCES = (
    FittedLog("greenberg", 1, "shell", 10),
    FittedLog("greenberg", None, "shell", 9),
    FittedLog("visual-studio-5k", None, "IDE", 8),
    FittedLog("purdue", None, "shell", 9),
    FittedLog("fifa", None, "web", 3),
    FittedLog("sepsis", None, "process", 2),
    FittedLog("bpi2012", None, "process", 2),
    FittedLog("kasteren", None, "home", 1),
)


def fit(users: dict[FittedLog, list[User]], steps: int) -> Record:
    """Starting weights, from random ones."""
    first = record(START, spread=0.1, vote_weights=0.2, boosts=1.0)
    first["weights"] = np.random.default_rng(0).normal(0, 0.1, START["weights"].shape)
    first["weights"][STANDING:] *= 0.3  # they are many, and their noise adds up
    seats = [own for source, own in users.items() for _ in range(source.seats)]
    return fit_start(first, seats, PLAN._replace(steps=steps))


def users_of(log: Log) -> list[User]:
    """Each of the log's users."""
    stream = Stream.of(log, order="sessions")
    parts = np.split(stream.events, stream.user_bounds[1:-1])
    return [User(own, stream.names(user), nothing_shared()) for user, own in enumerate(parts)]


def hit_rates(log: Log, start: Record) -> Array:
    """Each user's hit rate with these starting weights."""

    class Started(Mixer):
        def new_model(self) -> MixerModel:
            parts = empty_model(base=MixerBase(start), adapts=True)
            return MixerModel(ALGORITHM, Memory.new(ALGORITHM, parts))

    users = by_user(evaluate(log, [Started()], warmup=WARMUP, order="sessions").results[0].blocks)
    rates: Array = users.of(HITS) / users.of(EVENTS)
    return rates


def left_out(logs: dict[FittedLog, Log], steps: int) -> Iterator[str]:
    """A table of hit rates: as shipped, and from fits that left out what they are scored on."""
    users = {source: users_of(log) for source, log in logs.items()}
    halves = [
        fit(
            {source: own[1 - half :: 2] if len(own) > 1 else own for source, own in users.items()},
            steps,
        )
        for half in (0, 1)
    ]
    without = {
        kind: fit({source: own for source, own in users.items() if source.kind != kind}, steps)
        for kind in {source.kind for source in logs}
    }
    yield f"{'':24}{'shipped':>10}{'users left out':>16}{'kind left out':>16}"
    for source, log in logs.items():
        strangers = ""
        if len(log.users) > 1:
            rates = [hit_rates(log, start)[half::2] for half, start in enumerate(halves)]
            strangers = f"{np.concatenate(rates).mean():.2%}"
        shipped, new = (
            hit_rates(log, each) for each in (shipped_base().start, without[source.kind])
        )
        yield f"{source.title:24}{shipped.mean():10.2%}{strangers:>16}{new.mean():16.2%}"


def main() -> None:
    """Write the weights, or print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    parser.add_argument("--left-out", action="store_true", help="only measure, with seven fits")
    parser.add_argument("--steps", type=int, default=PLAN.steps, help="of each fit")
    options = parser.parse_args()
    logs = {
        source: read_log(
            options.data / "logs" / f"{source.file}.csv.gz", words=source.words or "all"
        )
        for source in SOURCES
    }
    if options.left_out:
        print(*left_out(logs, options.steps), sep="\n")
    else:
        start = fit({source: users_of(log) for source, log in logs.items()}, options.steps)
        np.save(FILE, np.array([start]))
        print(f"Wrote {FILE}")


if __name__ == "__main__":
    main()
