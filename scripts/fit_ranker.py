"""Fit Ranker's starting weights on the training parts of the click logs.

Each round stores a random stretch of one log, of any length from a few events to all of it. The
network then practises on the events that come next, so it learns to serve new models and old ones.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from spa_core import read_log
from spa_core.compiler import Array
from spa_core.predictors.algorithm import Memory
from spa_core.predictors.algorithms import ranker
from spa_core.predictors.algorithms.ranker import RankerModel, parts
from spa_core.predictors.algorithms.ranker.algorithm import ALGORITHM
from spa_core.predictors.algorithms.ranker.parts import START, START_FILE, empty_model
from spa_core.predictors.event import OBSERVE, Names
from spa_core.predictors.numbering import number_log
from spa_core.predictors.structures.network import BATCH, FIRST_RANK
from spa_core.predictors.structures.pool import Record, record

FILE = Path(ranker.__file__).with_name(START_FILE)
SHOPS = "diginetica", "yoochoose"
ROUNDS, ROUND = 1000, 2500
"""How many rounds there are, and the most events that each practises on."""
RATE = 0.07
YOUNG = 0.25
"""The share of the rounds whose model has stored few events."""
LONGEST_DELAY = 50_000  # events between the stored ones and those that are practised on
TIMED = [parts.LAST_USE, parts.OWN_TIMES, parts.SESSION_TIMES]


def rounds(logs: Sequence[Array], start: Record, count: int) -> Iterator[tuple[RankerModel, Array]]:
    """For each round, a model that has stored some events, and later events."""
    chance = np.random.default_rng(0)
    for number in range(count):
        events, is_young = logs[number % len(logs)], chance.random() < YOUNG
        end = int(chance.uniform(0.4, 1) * len(events)) - ROUND
        size = int(np.exp(chance.uniform(np.log(10), np.log(end)))) if is_young else end
        delay = int(chance.random() ** 2 * min(LONGEST_DELAY, size / 8))
        model = RankerModel(ALGORITHM, Memory.new(ALGORITHM, empty_model(RATE, start=start)))
        model.store_all(events[end - size : end - delay], Names())
        yield model, events[end : end + min(ROUND, 10 * size)].copy()


def measure_scales(logs: Sequence[Array], start: Record) -> Array:
    """What centres each value and gives it a like spread. A rare kind is only scaled."""
    described = []
    for model, events in rounds(logs, start, 16):
        events["mode"], events["opens"][0] = OBSERVE, True
        for event in events[:300].tolist():
            model.step(event, Names())
            net = model.memory.model.net
            count = net["features"]
            described.append([net[name][:count].copy() for name in ("subjects", "kinds", "values")])
    subjects, kinds, values = map(np.concatenate, zip(*described, strict=True))
    scales: Array = start["scales"].copy()
    for kind in np.unique(kinds):
        own, is_of_action = values[kinds == kind], subjects[kinds == kind][0] >= FIRST_RANK
        share = len(own) / np.sum(kinds == parts.VOTES) if is_of_action else 1.0
        is_constant = np.ptp(own, axis=0) == 0
        centre = own.mean(axis=0, dtype=float) * ~is_constant * (share > 0.3)
        spread = np.sqrt(share * np.mean((own - centre) ** 2, axis=0))
        scales[kind] = centre, 1 / (spread + 0.03)
    return scales


def fit(logs: Sequence[Array], count: int) -> Record:
    """Starting weights, from random ones."""
    ALGORITHM.program.compile()
    start = record(START, spread=0.02)
    start["weights"] = np.random.default_rng(0).normal(0, 0.1, START["weights"].shape)
    start["weights"][TIMED] = 0  # these logs have no times, so a ranker learns their worth itself
    start["scales"][:, 1] = 1
    start["scales"] = measure_scales(logs, start)
    kinds, batches = empty_model(start=start).kinds, 0.0
    for number, (model, events) in enumerate(rounds(logs, start, count)):
        pace = min(1, 1.5 * (1 - number / count))
        model.memory.model.kinds[:] = kinds
        model.practise(events, Names(), (pace, pace))
        kinds, batches = model.memory.model.kinds, batches + len(events) / BATCH
    squares = kinds["squares"] / batches
    # The floor keeps a weight that these logs never use from leaping on one that does.
    start["spread"] = np.sqrt(np.maximum(squares, 0.02 * squares.mean()))
    start["weights"] = kinds["weights"]
    return start


def main() -> None:
    """Write the weights."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    parser.add_argument("--only", choices=SHOPS, help="fit on one shop, to measure on the other")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--output", type=Path, default=FILE)
    options = parser.parse_args()
    files = [options.data / "clicks" / f"{shop}-train.csv.gz" for shop in SHOPS]
    logs = [
        number_log(read_log(file), Names(), "sessions", one_user=True).events
        for shop, file in zip(SHOPS, files, strict=True)
        if options.only in (None, shop)
    ]
    np.save(options.output, np.array([fit(logs, options.rounds)]))
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
