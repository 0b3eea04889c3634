"""Measure what one of a base's limits costs new users, as docs/results.md reports.

It prints hit rates on visual-studio-5k under `new-users`. Each run measures one variant, since
`all-contexts` changes a kernel, and a process compiles that only once.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from spa_core import Mixer, read_log
from spa_core.compiler import Array
from spa_core.evaluation.options import ScoringOptions
from spa_core.evaluation.protocols.new_users import NewUsersStream
from spa_core.predictors.algorithms.mixer.base import making
from spa_core.predictors.algorithms.mixer.base.user import UserModel
from spa_core.predictors.algorithms.mixer.online import algorithm
from spa_core.predictors.algorithms.mixer.online.parts import empty_model
from spa_core.predictors.base import MIN_USERS
from spa_core.predictors.model import Model
from spa_core.predictors.structures.candidates import OUTCOME
from spa_core.predictors.trace import Trace
from spa_core.progress import silent

VARIANTS = "shipped", "no-base", "pretrained", "min-users-1", "all-contexts", "own-network"
FOLDS = 2, 3, 4  # a base's counting and pace were chosen on the users of the other two
FIRST = 50


def newcomers(variant: str, stream: NewUsersStream, fold: int) -> Callable[[], Model]:
    """What makes the model of each of a fold's users."""
    events, bounds, names = stream.training(fold)
    if variant == "no-base":
        return Mixer().new_model
    if variant == "pretrained":
        model = Mixer().new_model()
        model.learn_all(events, names)
        return model.clone
    min_users = 1 if variant == "min-users-1" else MIN_USERS
    base = making.make_base(events, bounds, names, min_users, silent)
    return lambda: UserModel.on(base, empty_model(base=base, adapts=variant == "own-network"))


def hit_rates(variant: str, stream: NewUsersStream) -> Array:
    """For each scored user: the hit rate of the first actions, and that of all."""
    own_events, rates = np.split(stream.events, stream.user_bounds[1:-1]), []
    user_folds = stream.event_folds()[stream.user_bounds[:-1]]
    for fold in FOLDS:
        new_model = newcomers(variant, stream, fold)
        for user in np.flatnonzero(user_folds == fold).tolist():
            outcomes = np.zeros(len(own_events[user]), OUTCOME)
            new_model().run(own_events[user], stream.names(user), outcomes)
            hits = Trace.viewing(outcomes).credit()
            rates.append((hits[:FIRST].mean(), hits.mean()))
    return np.array(rates)


def main() -> None:
    """Print one row of the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    parser.add_argument("variant", choices=VARIANTS)
    options = parser.parse_args()
    if options.variant == "all-contexts":
        vars(algorithm)["LATE"] = 0
    algorithm.ALGORITHM.program.compile()
    log = read_log(options.data / "logs/visual-studio-5k.csv.gz")
    stream = NewUsersStream.under(log, ScoringOptions(protocol="new-users"), None)
    first, every = hit_rates(options.variant, stream).mean(axis=0)
    print(f"{options.variant}: first {FIRST} actions {first:.2%}, all actions {every:.2%}")


if __name__ == "__main__":
    main()
