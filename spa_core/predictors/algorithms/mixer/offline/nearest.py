"""Finding the `precedents` nearest to a session, and the most central of their suffixes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from spa_core.compiler import Array, Program, compile_all, kernel
from spa_core.predictors.algorithm import Memory
from spa_core.predictors.algorithms.mixer.offline.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.offline.features import list_features
from spa_core.predictors.algorithms.mixer.offline.precedents import (
    DIMENSIONS,
    DURATIONS,
    MOST_IN_GROUP,
    OVER_LEVEL,
    Precedents,
    feature_key,
    level_of,
)
from spa_core.predictors.structures.candidates import Candidates, score_of
from spa_core.predictors.structures.index import find
from spa_core.predictors.structures.pool import Pool, Record, record
from spa_core.predictors.structures.session import recent_action
from spa_core.predictors.suffixes.central import Comparing, Paths, central_path

_MOST, _FEWEST = 256, 8  # precedents that are taken; between these, a third of the group
_DOUBT = 0.02  # added to both sides of the ratio by which a precedent is reweighted
_STATUS = np.dtype([(name, "i8") for name in ("place", "state", "columns", "first", "taken")])


class _Work(NamedTuple):
    status: Record
    features: Record
    point: Array
    far: Array
    """For each member of the group: its distance, with its own number as the lowest digits."""
    shares: Array
    """By action: the weight of the paths that begin with it."""
    paths: Paths
    comparing: Comparing

    @classmethod
    def new(cls, precedents: Precedents, memory: Memory) -> "_Work":
        network, known = memory.model.network, len(precedents.bounds) - 1
        status = record(_STATUS, columns=len(network.columns))
        arrays = np.zeros(DIMENSIONS), np.zeros(MOST_IN_GROUP), np.zeros(known)
        paths = Paths.within(precedents.actions, _MOST)
        return cls(status, network.features, *arrays, paths, Comparing.new(_MOST, known))


class Search:
    """Looks up precedents for one fitted model, for as long as it keeps this memory."""

    def __init__(self, precedents: Precedents, memory: Memory) -> None:
        work = self._work = _Work.new(precedents, memory)
        compile_all(PROGRAMS)  # interpreted, one suffix would take a third of a second
        self._measure: Callable[[], int] = MEASURE.bind(precedents, memory.sessions, work)
        self._choose: Callable[[], int] = CHOOSE.bind(precedents, memory.candidates, work)

    def suffix(self, place: int, state: int) -> list[int] | None:
        """For the session at this place, which was just predicted; None if it has no precedent."""
        status, far = self._work.status, self._work.far
        status["place"], status["state"] = place, state
        if not (size := self._measure()):
            return None
        taken = status["taken"] = min(max(size // 3, _FEWEST), size, _MOST)
        far[:size].partition(taken - 1)
        far[:taken].sort()
        return self._work.paths.of(self._choose())


@kernel
def _add_weights(precedents: Precedents, key: int, value: int, point: Array) -> None:
    entry = find(precedents.known_features, key, value)
    for dimension in range(DIMENSIONS):
        point[dimension] += precedents.weights[entry, dimension]


@kernel
def _locate(
    precedents: Precedents, features: Record, session: Record, first: int, point: Array
) -> None:
    """Fill in the point of a session that has these features of the network's."""
    for place in range(features["count"]):
        key = feature_key(first, features["kinds"][place])
        _add_weights(precedents, key, int(features["values"][place]), point)
    times = session["times"]
    for duration in range(min(DURATIONS, session["length"])):
        seconds = (
            times[duration - 1] - times[duration] if duration else times[0] - session["first_time"]
        )
        for level in range(0 if math.isnan(seconds) else int(level_of(seconds))):
            _add_weights(precedents, feature_key(first, OVER_LEVEL + duration), level, point)


@kernel
def _measure(precedents: Precedents, sessions: Pool, work: _Work) -> int:
    """Fill in how `far` each member of the session's group is, and return their number."""
    status, point, far, known = work.status, work.point, work.far, len(precedents.bounds) - 1
    session = sessions.items[status["place"]]
    if session["length"] == 0 or recent_action(session, 0) >= known:
        return 0
    first = status["first"] = precedents.bounds[recent_action(session, 0)]
    size = precedents.bounds[recent_action(session, 0) + 1] - first
    list_features(work.features, session, status["state"], status["columns"], known)
    for dimension in range(DIMENSIONS):
        point[dimension] = 0
    _locate(precedents, work.features, session, first, point)
    for member in range(size):
        far[member] = member
    for dimension in range(DIMENSIONS):
        own, others = point[dimension], precedents.points[dimension][first : first + size]
        for member in range(size):
            far[member] += (others[member] - own) * (others[member] - own) * MOST_IN_GROUP
    return int(size)


@kernel
def _choose(precedents: Precedents, candidates: Candidates, work: _Work) -> int:
    """The most central suffix of the first members in `far`, of which the nearer weigh more.

    Those that begin with each action are then given about that action's probability in all.
    """
    paths, shares, taken = work.paths, work.shares, work.status["taken"]
    for action in range(len(shares)):
        shares[action] = 0
    for path in range(len(paths.weights)):
        paths.weights[path] = max(taken - path, 0)
    for path in range(taken):
        precedent = work.status["first"] + int(work.far[path]) % MOST_IN_GROUP
        paths.starts[path] = precedents.starts[precedent]
        paths.lengths[path] = precedents.lengths[precedent]
        shares[paths.actions[paths.starts[path]]] += paths.weights[path]
    for path in range(taken):
        action = paths.actions[paths.starts[path]]
        probability = score_of(candidates, action) / candidates.status["total"]
        share = shares[action] / (taken * (taken + 1) / 2)
        paths.weights[path] *= (probability + _DOUBT) / (share + _DOUBT)
    return central_path(paths, work.comparing)


def _example(part: str) -> tuple[Any, ...]:
    none, table = np.zeros(0, np.int64), np.zeros((0, DIMENSIONS))
    precedents = Precedents.of(none, 0, none, none, table, none, none, table)
    memory = Memory.new(ALGORITHM, ALGORITHM.example())
    return precedents, getattr(memory, part), _Work.new(precedents, memory)


MEASURE = Program(f"{__name__}:MEASURE", _measure, lambda: _example("sessions"))
CHOOSE = Program(f"{__name__}:CHOOSE", _choose, lambda: _example("candidates"))
PROGRAMS = MEASURE, CHOOSE
