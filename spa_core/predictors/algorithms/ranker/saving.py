"""A ranker as named arrays: its history, its profiles and its network."""

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.ranker.parts import KINDS, RankerParts
from spa_core.predictors.algorithms.ranker.profiles import DIMENSIONS, PROFILE, new_profiles
from spa_core.predictors.event import LATEST_TIME
from spa_core.predictors.saving import MOST_EVENTS, Saved, require
from spa_core.predictors.structures.history import load_history, save_history
from spa_core.predictors.structures.network import BATCH, DRAWS
from spa_core.predictors.structures.pool import in_use
from spa_core.predictors.structures.session import ring_places

_LATEST_CLOCK = 1 << 53
_NETWORK_LIMITS = {"weights": (-1e4, 1e4), "gradient": (-1e9, 1e9), "squares": (1e-12, 1e20)}


def save(model: RankerParts, sessions: Array) -> dict[str, Array]:
    """Named arrays for the model and for these sessions."""
    profiles = in_use(model.profiles.actions)[1:]
    return {
        **save_history(model.history, sessions),
        "sessions.times": sessions["times"][ring_places(sessions)],
        **{f"profiles.{name}": profiles[name] for name in PROFILE.names or ()},
        "clock": np.array(model.profiles.status["clock"]),
        **{f"network.{name}": model.kinds[name] for name in _NETWORK_LIMITS},
        "network.scales": model.scales,
        "network.in_batch": model.net["in_batch"],
        "network.draws": np.array(model.net["draws"] % DRAWS),
        "network.practised": np.array(model.work["practised"] % BATCH),
    }


def load(empty: RankerParts, sessions: Array, saved: Saved) -> RankerParts:
    """The model that `save` gave."""
    places, clock = ring_places(sessions), saved.integers("clock", (), high=_LATEST_CLOCK)
    times = {"low": -LATEST_TIME, "high": LATEST_TIME}
    sessions["times"][places] = saved.floats("sessions.times", len(places[0]), **times)

    profiles, clocks = (
        new_profiles(len(saved.action_names)),
        saved.integers("profiles.clock", high=int(clock)),
    )
    require(len(clocks) <= len(saved.action_names))
    own = in_use(profiles.actions)[1:][: len(clocks)]
    own["clock"], profiles.status["clock"] = clocks, clock
    own["vector"] = saved.floats("profiles.vector", (len(own), DIMENSIONS), low=-1.01, high=1.01)
    own["time"] = saved.floats("profiles.time", len(own), **times)
    for name in "slow", "fast":
        own[name] = saved.floats(f"profiles.{name}", len(own), high=MOST_EVENTS)
    for name in "uses", "repeats", "doubles", "starts":
        own[name] = saved.integers(f"profiles.{name}", len(own))

    for name, (low, high) in _NETWORK_LIMITS.items():
        shape = empty.kinds[name].shape
        empty.kinds[name] = saved.floats(f"network.{name}", shape, low=low, high=high)
    empty.scales[:] = saved.floats("network.scales", empty.scales.shape, low=-100, high=100)
    empty.net["in_batch"] = saved.integers("network.in_batch", KINDS, high=1)
    empty.net["draws"] = saved.integers("network.draws", (), high=DRAWS)
    empty.work["practised"] = saved.integers("network.practised", (), high=BATCH)
    return empty._replace(history=load_history(empty.history, sessions, saved), profiles=profiles)
