"""Fit the weights that Mixer's composer starts from, on every second user of greenberg-typed.

The users play side by side, each with counts of their own, while one network trains on them all.
The constants that choose among suggestions are then searched on the same users. The other users
take no part, so their figure shows what a stranger gets.
"""

import argparse
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from spa_core import Mixer, read_log
from spa_core.compiler import Array, compile_all
from spa_core.evaluation.stream import Stream
from spa_core.predictors.algorithms.mixer.online.parts import MEMORY
from spa_core.predictors.composer import saving
from spa_core.predictors.composer.choice import LIKELIEST, UNITS, WEIGHTS
from spa_core.predictors.composer.composer import Composer
from spa_core.predictors.composer.saving import START, START_FILE
from spa_core.predictors.composer.search import COUNT, FIT, PROGRAM, TRAIN, TYPE
from spa_core.predictors.composer.signs import endings_of
from spa_core.predictors.event import Names
from spa_core.predictors.structures.candidates import LISTED, OUTCOME
from spa_core.predictors.structures.pool import Record, record

FILE = Path(saving.__file__).with_name(START_FILE)
PASSES = 40
STEP_SIZE = 0.02
STRETCH = 40  # lines that a user plays before it is another's turn
UNAIDED = 0.15  # how often training does not see Mixer's lines, as it never does later
HIDING = 0.2  # how often a user plays without states
CONSTANTS = {
    "growth": (0.15, 0.0, 0.3),
    "single": (0.2, 0.4),
    "rate": (0.002, 0.001, 0.004),
}
"""The values that are tried, one constant after another, starting from the first of each."""
WARMUP = 0.2


class User(NamedTuple):
    """One user's numbered events, their names, and Mixer's best lines before each."""

    events: Array
    names: Names
    lists: Array


def users_of(path: Path) -> list[User]:
    """Each user of a log."""
    stream, mixer, users = Stream.of(read_log(path, words="all")), Mixer().compile(), []
    for number, events in enumerate(np.split(stream.events, stream.user_bounds[1:-1])):
        names, lists = stream.names(number), np.zeros((len(events), LIKELIEST), LISTED)
        mixer.new_model().run(events, names, np.zeros(len(events), OUTCOME), lists)
        users.append(User(events, names, lists))
    return users


def begun(user: User, start: Record) -> tuple[Composer, Array]:
    """A new composer for a user, and the turns that it has to play."""
    composer = Composer(int(MEMORY.default * 1e6), start=start)
    composer.catch_up(user.names.actions.names, len(user.names.actions))
    events = user.events.copy()
    events["context"] = endings_of(user.names.contexts, events["context"])
    return composer, composer.turns(events)


def fitted_weights(users: list[User], passes: int) -> Array:
    """By stochastic gradient descent, with steps that shrink to nothing."""
    chance, start = np.random.default_rng(0), record(START)
    weights = chance.normal(0, 0.1, WEIGHTS)
    weights[-1] = np.resize([0.4, -0.4], UNITS)
    stretches = [-(-len(user.events) // STRETCH) for user in users]
    for number in range(passes):
        players, played = [begun(user, start) for user in users], [0] * len(users)
        for _, turns in players:
            turns["tasks"] = COUNT | TRAIN | FIT * (chance.random(len(turns)) > UNAIDED)
            turns["state"] *= chance.random() > HIDING
            turns["clock"] += number  # so that other numbers of typed characters are drawn
        order = chance.permutation(np.repeat(np.arange(len(users)), stretches))
        for step, own in enumerate(order.tolist()):
            (composer, turns), part = players[own], slice(played[own], played[own] + STRETCH)
            net = composer.tables.chooser.net
            net["weights"] = weights
            net["rate"] = STEP_SIZE * (1 - (number + step / len(order)) / passes)
            composer.play(turns[part], users[own].lists[part].copy())
            weights, played[own] = composer.tables.chooser.net["weights"], part.stop
    return weights


def typed(users: list[User], start: Record) -> tuple[float, float]:
    """After their warm-ups, users' mean shares of keystrokes saved and of suggestions right."""
    saved, right = [], []
    for user in users:
        composer, turns = begun(user, start)
        turns["tasks"][int(len(user.events) * WARMUP) :] |= TYPE
        keys = composer.play(turns, user.lists.copy())
        saved.append(1 - keys["keys"].sum() / keys["characters"].sum())
        right.append(keys["taken"].sum() / keys["shown"].sum())
    return fmean(saved), fmean(right)


def fit(users: list[User], passes: int) -> Record:
    """A START record."""
    start = record(START, **{name: values[0] for name, values in CONSTANTS.items()})
    start["weights"] = fitted_weights(users, passes)
    best, _ = typed(users, start)
    for name, (chosen, *others) in CONSTANTS.items():
        for value in others:
            start[name] = value
            best, chosen = max((best, chosen), (typed(users, start)[0], value))
        start[name] = chosen
    return start


def main() -> None:
    """Write the weights, and print what both halves of the users save with them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    parser.add_argument("--passes", type=int, default=PASSES, help="over the users' lines")
    options = parser.parse_args()
    compile_all([PROGRAM])
    users = users_of(options.data / "logs" / "greenberg-typed.csv.gz")
    start = fit(users[::2], options.passes)
    np.save(FILE, np.array([start]))
    print(f"Wrote {FILE}, with", *(f"{name}={start[name]:g}" for name in CONSTANTS))
    for name, half in ("Fitted users", users[::2]), ("The others", users[1::2]):
        saved, right = typed(half, start)
        print(f"{name} save {saved:.2%}, and {right:.2%} of their suggestions are right.")


if __name__ == "__main__":
    main()
