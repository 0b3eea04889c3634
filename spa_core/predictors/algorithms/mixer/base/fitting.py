"""Fitting the weights that users start with.

Many simulated users play side by side, each with a mixer that began at the starting weights and
learns as usual. What each learns from its next few events is a gradient for the starting weights
(first-order meta-learning), whose step is then passed on to every user still playing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.mixer.base.user import UserModel
from spa_core.predictors.algorithms.mixer.online.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.online.network import CONDITION, STANDING
from spa_core.predictors.algorithms.mixer.online.parts import empty_model
from spa_core.predictors.algorithms.mixer.online.start import MixerBase, SharedCounts
from spa_core.predictors.algorithms.mixer.online.voting import LEAST_WEIGHT, MOST_WEIGHT
from spa_core.predictors.event import Names, session_starts
from spa_core.predictors.structures.network import BATCH
from spa_core.predictors.structures.pool import Record, in_use, record
from spa_core.progress import Progress, silent

TURN = 256  # events that a user plays for each step
_STEP_SIZES = {"weights": 0.004, "vote_weights": 0.014, "boosts": 0.014}
_RATES = 0.1 / 6, 0.05, 0.03  # slower than usual: a user's own weights are noise in the gradient
_SKIPPING = 0.2  # how often a session is left out of an excerpt
_REVERSING = 0.3  # how often an excerpt's sessions are played last to first
NEWCOMER = 100  # events for which a user counts as new


class User(NamedTuple):
    """One user's numbered events, and the counts that the user plays on."""

    events: Array
    names: Names
    shared: SharedCounts


class Plan(NamedTuple):
    """How a fit goes."""

    steps: int
    pace: float
    """The size of its steps, with 1 for a fit from random weights."""
    decay: float
    """The pull of each weight towards 0."""
    sharing: float
    """The pull of each context's weights towards the mean of all contexts'."""
    longest: int
    """The most events in an excerpt."""
    openings: float
    """How often a step is for a user's first events alone."""
    hiding: float
    """How often a user plays without times; likewise states, and sessions."""


def excerpt(events: Array, plan: Plan, chance: np.random.Generator) -> Array:
    """A copy of a stretch of events, varied so that a fit seldom meets the same counts twice."""
    length = int(plan.longest * chance.uniform(0.2, 1))
    first = chance.integers(max(len(events) - length, len(events) // 2) + 1)
    events = events[first : first + length].copy()
    starts = session_starts(events)
    events["opens"][starts] = True
    is_kept = (chance.random(len(events)) > _SKIPPING)[starts]
    order = np.argsort(-starts if chance.random() < _REVERSING else starts, kind="stable")
    events = events[order[is_kept[order]] if is_kept.any() else order]
    events["time"] += chance.uniform(0, 86400)
    events["session"] = 0
    for field, nothing in {"time": np.nan, "state": events["state"][0], "opens": False}.items():
        if chance.random() < plan.hiding:
            events[field] = nothing
    return events


def _opening(events: Array, chance: np.random.Generator) -> Array:
    """A user's first events, or those from the start of a later session as if they were."""
    starts = np.flatnonzero(events["opens"])
    first = chance.choice(starts) if len(starts) and chance.random() < 0.7 else 0
    return events[first : first + NEWCOMER]


class _Player:
    """Some of one user's events, played as if they were all there is."""

    def __init__(self, user: User, events: Array, fitted: dict[str, Array], like: Record) -> None:
        self.events, self._names, self._followed = events, user.names, dict(fitted)
        base = MixerBase(_as_start(fitted, like), user.shared)
        self._model = UserModel.on(base, empty_model(*_RATES, base=base, adapts=True))

    def turn(self, fitted: dict[str, Array]) -> dict[str, Array]:
        """Catch up with `fitted` and play on. Returns the gradient, and its mean square."""
        moved = {name: fitted[name] - self._followed[name] for name in _STEP_SIZES}
        self._followed, parts = dict(fitted), self._model.inner.parts
        in_use(parts.kinds)["weights"] += moved["weights"]
        parts.voting["weights"][: len(moved["vote_weights"])] *= np.exp(moved["vote_weights"])
        parts.voting["boosts"] *= np.exp(moved["boosts"])
        before, played = self._learned(), min(len(self.events), TURN)
        self._model.run(self.events[:TURN], self._names)
        self.events = self.events[TURN:]
        after = self._learned()
        change = {name: after[name] - before[name] for name in after}
        # Adagrad had divided by the root of the squares. The last batch may be unfinished.
        change["weights"] *= np.sqrt(after["squares"]) / parts.net["rate"]
        change["weights"] += change.pop("gradient")
        change["squares"] *= BATCH / max(played - played % BATCH, 1)
        return change

    def _learned(self) -> dict[str, Array]:
        parts, count = self._model.inner.parts, len(self._followed["vote_weights"])
        kinds = in_use(parts.kinds)
        return {name: kinds[name].copy() for name in ("weights", "gradient", "squares")} | {
            "vote_weights": np.log(parts.voting["weights"][:count]),
            "boosts": np.log(parts.voting["boosts"]),
        }


def _as_start(fitted: dict[str, Array], like: Record) -> Record:
    start = record(like.dtype)
    start["weights"] = fitted["weights"]
    # The floor keeps a weight that these logs never use from leaping on one that does.
    start["spread"] = np.sqrt(np.maximum(fitted["squares"], 0.02 * fitted["squares"].mean() + 1e-8))
    for name in "vote_weights", "boosts":
        start[name] = np.exp(fitted[name]).clip(LEAST_WEIGHT, MOST_WEIGHT)
    return start


def fit_start(
    first: Record, seats: Sequence[Sequence[User]], plan: Plan, progress: Progress = silent
) -> Record:
    """Better starting weights than `first`, by Adam. Those of the voting are fitted as logarithms.

    Each of the `seats` lists the users of whom one at a time plays there.
    """
    ALGORITHM.program.compile()
    chance = np.random.default_rng(0)
    fitted = {
        "weights": first["weights"].astype(np.float32),
        "squares": np.square(first["spread"], dtype=np.float32),
        "vote_weights": np.log(first["vote_weights"], dtype=np.float32),
        "boosts": np.log(first["boosts"], dtype=np.float32),
    }
    means = {name: np.zeros_like(fitted[name]) for name in _STEP_SIZES}
    squares = {name: np.zeros_like(fitted[name]) for name in _STEP_SIZES}
    players: dict[int, _Player] = {}
    for step, seat in enumerate(chance.integers(len(seats), size=plan.steps).tolist(), 1):
        progress("Fitting weights", step / plan.steps)
        user = seats[seat][int(chance.integers(len(seats[seat])))]
        if chance.random() < plan.openings:
            player = _Player(user, _opening(user.events, chance), fitted, first)
        elif seat in players and len(players[seat].events):
            player = players[seat]
        else:
            player = players[seat] = _Player(
                user, excerpt(user.events, plan, chance), fitted, first
            )
        change = player.turn(fitted)
        pace = plan.pace * min(1, 2 * (1 - step / plan.steps) + 0.01)
        for name, size in _STEP_SIZES.items():
            means[name] += 0.1 * (change[name] - means[name])
            squares[name] += max(0.003, 1 / step) * (change[name] ** 2 - squares[name])
            direction = means[name] / (np.sqrt(squares[name]) + 1e-5) - plan.decay * fitted[name]
            fitted[name] = fitted[name] + pace * size * direction
        # A context that these logs seldom have is then read like the others, not at random.
        for kind in (STANDING, CONDITION) if plan.sharing else ():
            weights = fitted["weights"][kind::2]
            weights -= pace * _STEP_SIZES["weights"] * plan.sharing * (weights - weights.mean(0))
        fitted["squares"] += 0.003 * (change["squares"] - fitted["squares"])
    return _as_start(fitted, first)
