"""Making a base: the counts that several users share, and starting weights that suit them.

While the weights are fitted, each user plays on counts that leave that user out, as new users do.
"""

from itertools import pairwise

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.log import owners
from spa_core.predictors.algorithms.mixer.base.counting import UserCounts
from spa_core.predictors.algorithms.mixer.base.fitting import TURN, Plan, User, fit_start
from spa_core.predictors.algorithms.mixer.online.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.online.contexts import BASE_SOURCES
from spa_core.predictors.algorithms.mixer.online.network import CONDITION, KINDS, STANDING
from spa_core.predictors.algorithms.mixer.online.start import BASE_START, MixerBase, shipped_base
from spa_core.predictors.algorithms.mixer.online.voting import LEAST_WEIGHT
from spa_core.predictors.event import Names
from spa_core.predictors.structures.pool import Record, record
from spa_core.progress import Progress
from spa_core.vocabulary import Vocabulary

_GROUPS = 8  # of users, each of which plays on the counts of the others
_SEATS = 24
_FIRMNESS = 2  # a network that was fitted to these users' kind should adapt less to each
_MOST_STEPS = 4500
_EPOCH = 1e9  # in place of the time of each user's first event
_BASE_PLAN = Plan(0, pace=1, decay=0, sharing=0, longest=7000, openings=0.2, hiding=0)


def make_base(
    events: Array, user_bounds: Array, names: Names, min_users: int, progress: Progress
) -> MixerBase:
    """The base of these users' events, with nothing that fewer than `min_users` of them share."""
    start = _with_base_contexts(shipped_base().start)
    if len(user_bounds) - 1 < min_users:
        return MixerBase(start)
    ALGORITHM.program.compile()
    names = _anonymous(events, user_bounds, names, min_users)
    users = [_undated(events[first:last]) for first, last in pairwise(user_bounds.tolist())]
    counts, groups = UserCounts(users, names, progress), min(len(users), _GROUPS)
    group = np.arange(len(users)) % groups
    # With barely enough users, the others must still have something in common.
    least = max(min(min_users, len(users) - int((group == 0).sum())), 1)
    counts.keep_shared(least)
    counts.choose_frequent(min_users)
    without = [counts.shared(group != each, least) for each in range(groups)]
    players = [User(own, names, without[each]) for own, each in zip(users, group, strict=True)]
    # In proportion to the log: more steps would fit the weights to a small log's own routines.
    steps = min(6 * len(events) // TURN, _MOST_STEPS)
    start = fit_start(start, [players] * _SEATS, _BASE_PLAN._replace(steps=steps), progress)
    start["spread"] *= _FIRMNESS
    return MixerBase(start, counts.shared(group >= 0, min_users))


def _with_base_contexts(start: Record) -> Record:
    """A BASE_START record, in which each context of the base is read like its personal source."""
    wider, sources = record(BASE_START), np.array([each.context for each in BASE_SOURCES])
    kinds = (2 * sources[:, None] + [STANDING, CONDITION]).reshape(-1)
    wider["spread"] = start["spread"].mean(dtype=np.float32)
    wider["weights"][:KINDS] = np.concatenate([start["weights"], start["weights"][kinds] / 4])
    wider["spread"][:KINDS] = np.concatenate([start["spread"], start["spread"][kinds]])
    votes = np.maximum(start["vote_weights"][sources] / 4, LEAST_WEIGHT)
    wider["vote_weights"] = np.concatenate([start["vote_weights"], votes])
    wider["boosts"] = start["boosts"]
    return wider


def _anonymous(events: Array, user_bounds: Array, names: Names, min_users: int) -> Names:
    """The same names, with a number for each word that is in no shared action.

    Words are hashed into small tables, so a rare one could otherwise leave a trace in the weights.
    """
    actions = names.actions.names
    user = owners(user_bounds).astype(np.int64)  # wide enough for the shift
    sharing = np.bincount(np.unique(user << 32 | events["action"]) & 0xFFFFFFFF)
    shared = np.flatnonzero(sharing >= min_users).tolist()
    common, rare = {word for each in shared for word in actions[each].split(" ")}, Vocabulary[str]()
    anonymous = names.copy(actions=0)
    anonymous.actions = Vocabulary(
        " ".join(word if word in common else f"\0rare{rare.add(word)}" for word in name.split(" "))
        for name in actions
    )
    return anonymous


def _undated(events: Array) -> Array:
    """One user's events with only the time since the first, and uncut texts numbered in turn."""
    events, known = events.copy(), events["time"][np.isfinite(events["time"])]
    events["time"] = events["time"] - (known[0] if len(known) else 0) + _EPOCH
    events["text"] = Vocabulary([0]).encode(events["text"].tolist())
    return events
