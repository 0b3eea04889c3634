"""What a ranker notes about each action: its popularity, its habits and a vector.

An action's vector begins as random numbers, and moves towards those of the actions that it comes
with. The cosine of two vectors then says whether their actions belong together, even if they have
never met.
"""

import math
from typing import NamedTuple

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.event import LATEST_TIME
from spa_core.predictors.structures.history import History, times_learned
from spa_core.predictors.structures.pool import Pool, Record, new_pool, record, take_up_to
from spa_core.predictors.structures.session import REMEMBERED, recent_action

DIMENSIONS = 32
SLOW, FAST = 60_000.0, 6_000.0
"""The events after which a use counts for 1 / e, in the two measures of popularity."""
NO_TIME = 0.0
PROFILE = np.dtype(
    [
        ("vector", "f4", DIMENSIONS),
        ("slow", "f4"),  # its faded uses, as they stood at its latest one
        ("fast", "f4"),
        ("clock", "i8"),  # of that use
        ("time", "f8"),
        ("uses", "i8"),
        ("repeats", "i4"),  # uses by a session that had it already
        ("doubles", "i4"),  # uses straight after itself
        ("starts", "i4"),
    ],
    align=True,
)
_STATUS = np.dtype([("clock", "i8"), ("session", "f4", DIMENSIONS), ("terms", "f4", DIMENSIONS)])
_LANES = 8
_IN_VECTOR, _PULLED = 12, 3  # of a session's latest actions
_LEAST_PULL = 0.04
_ZERO = np.float32(0)


class Profiles(NamedTuple):
    """A PROFILE for each action, after one that stays blank."""

    actions: Pool
    status: Record
    """The events learned, and the vector of the session in the latest prediction."""


def new_profiles(actions: int = 0) -> Profiles:
    """Blank profiles for so many actions."""
    return Profiles(new_pool(PROFILE, actions + 1), record(_STATUS))


@kernel
def profile_of(profiles: Profiles, history: History, action: int) -> Record:
    """An action's profile, which is blank unless the history holds a learned use of it."""
    return profiles.actions.items[np.uint32(action + 1 if times_learned(history, action) else 0)]


@kernel
def known_time(event: Record) -> float:
    """The event's time, or NO_TIME."""
    return float(event["time"]) if abs(event["time"]) < LATEST_TIME else NO_TIME


@kernel
def faded(uses: float, age: int, span: float) -> float:
    """A measure of popularity, `age` events later."""
    return float(np.float64(uses) * math.exp(-age / span))


@kernel
def cosine(profiles: Profiles, one: Array, other: Array) -> float:
    """That of two vectors of length 1. It adds in lanes, so that it is vectorised."""
    terms = profiles.status["terms"]
    for at in range(DIMENSIONS):
        terms[at] = one[at] * other[at]
    total = _ZERO
    for lane in range(_LANES):
        first_half = terms[lane] + terms[lane + _LANES]
        total += first_half + (terms[lane + 2 * _LANES] + terms[lane + 3 * _LANES])
    return float(np.float64(total))


@kernel
def _add(vector: Array, other: Array, weight: float) -> None:
    for at in range(DIMENSIONS):
        vector[at] += np.float32(weight) * other[at]


@kernel
def _normalise(profiles: Profiles, vector: Array) -> None:
    factor = np.float32(1 / math.sqrt(cosine(profiles, vector, vector) + 1e-12))
    for at in range(DIMENSIONS):
        vector[at] *= factor


@kernel
def find_session_vector(profiles: Profiles, history: History, session: Record) -> None:
    """Make `status["session"]` the direction of the session's latest actions."""
    vector = profiles.status["session"]
    for at in range(DIMENSIONS):
        vector[at] = _ZERO
    for back in range(min(session["length"], _IN_VECTOR)):
        own = profile_of(profiles, history, recent_action(session, back))
        _add(vector, own["vector"], 1 / math.sqrt(1 + back))
    _normalise(profiles, vector)


@kernel
def learn_profile(profiles: Profiles, history: History, session: Record, event: Record) -> None:
    """Note an event, before the history stores it."""
    action, status = event["action"], profiles.status
    status["clock"] += 1
    find_session_vector(profiles, history, session)
    take_up_to(profiles.actions, action + 1)
    own = profiles.actions.items[action + 1]
    if times_learned(history, action) == 0:
        profiles.actions.items[action + 1] = profiles.actions.items[0]
        _randomise(profiles, own["vector"], int(status["clock"]))
    age = status["clock"] - own["clock"]
    own["slow"], own["fast"] = faded(own["slow"], age, SLOW) + 1, faded(own["fast"], age, FAST) + 1
    own["clock"], own["time"], own["uses"] = status["clock"], known_time(event), own["uses"] + 1
    own["starts"] += session["length"] == 0
    for back in range(min(session["length"], REMEMBERED)):
        if recent_action(session, back) == action:
            own["repeats"], own["doubles"] = own["repeats"] + 1, own["doubles"] + (back == 0)
            break
    _add(own["vector"], status["session"], max(1 / own["uses"], _LEAST_PULL))
    _normalise(profiles, own["vector"])
    for back in range(min(session["length"], _PULLED)):
        other = profile_of(profiles, history, recent_action(session, back))
        if other["uses"]:
            pull = max(1 / (other["uses"] + 1), _LEAST_PULL) / (1 + back)
            _add(other["vector"], own["vector"], pull)
            _normalise(profiles, other["vector"])


@kernel
def _randomise(profiles: Profiles, vector: Array, clock: int) -> None:
    """The numbers follow from when the action first came, and so not from its name."""
    draw = (clock & 0x7FFFFFFF) * 0x9E3779B1 & 0x7FFFFFFF
    for at in range(DIMENSIONS):
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        vector[at] = (draw >> 16) / 16384 - 1
    _normalise(profiles, vector)
