"""Making a base: the counts that several users share, and starting weights that suit them.

While the weights are fitted, each user plays on counts that leave that user out, as new users do.
"""

from itertools import pairwise

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.log import owners
from spa_core.predictors.algorithms.mixer.base.fitting import NEWCOMER, TURN, Plan, User, fit_start
from spa_core.predictors.algorithms.mixer.base.user import UserModel
from spa_core.predictors.algorithms.mixer.online.algorithm import ALGORITHM
from spa_core.predictors.algorithms.mixer.online.contexts import (
    BASE_SOURCES,
    HASH_BITS,
    LARGEST,
    PERSONAL,
    WHOLE,
    WIDE,
    WIDTHS,
    follower_places,
)
from spa_core.predictors.algorithms.mixer.online.network import CONDITION, FREQUENT, KINDS, STANDING
from spa_core.predictors.algorithms.mixer.online.parts import empty_model
from spa_core.predictors.algorithms.mixer.online.start import (
    BASE_START,
    MixerBase,
    SharedCounts,
    nothing_shared,
    shipped_base,
)
from spa_core.predictors.algorithms.mixer.online.voting import LEAST_WEIGHT
from spa_core.predictors.event import Names
from spa_core.predictors.structures.pool import Record, in_use, record
from spa_core.progress import Progress
from spa_core.vocabulary import Vocabulary

_GROUPS = 8  # of users, each of which plays on the counts of the others
_SEATS = 24
_FIRMNESS = 2  # a network that was fitted to these users' kind should adapt less to each
_MOST_STEPS = 4500
_EPOCH = 1e9  # in place of the time of each user's first event
_BASE_PLAN = Plan(0, pace=2, decay=0, sharing=0, longest=7000, openings=0.2, hiding=0)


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
    counts, groups = _UserCounts(users, names, progress), min(len(users), _GROUPS)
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


_USE = np.dtype([("key", "i8"), ("user", "i4"), ("action", "i4"), ("count", "i2"), ("total", "i2")])


class _UserCounts:
    """What each user's own mixer has counted, in the contexts that a base has."""

    def __init__(self, users: list[Array], names: Names, progress: Progress) -> None:
        self._actions, self._merits, uses = names.actions.names, [], list[Array]()
        for user, events in enumerate(users):
            progress("Counting", user / len(users))
            model = UserModel.on(shipped_base(), empty_model())
            model.inner.parts.voting["skipped"] = ~sum({1 << each.context for each in BASE_SOURCES})
            for of_newcomers, part in (True, events[:NEWCOMER]), (False, events[NEWCOMER:]):
                model.run(part, names)
                uses.append(self._uses_of(model, names, user, of_newcomers))
            columns = in_use(model.inner.parts.columns)
            self._merits.append(columns[columns["merit"] != 0])
        self._frequent: list[str] = []
        every = np.concatenate(uses)
        self._uses = every[np.lexsort((every["action"], every["key"]))]

    @staticmethod
    def _uses_of(model: UserModel, names: Names, user: int, of_newcomers: bool) -> Array:
        counts, target = model.inner.parts.counts, np.zeros(PERSONAL + 1, np.int64)
        for number, source in enumerate(BASE_SOURCES, PERSONAL):
            if source.of_newcomers == of_newcomers:
                target[source.context + 1] = number + 1
        rows = in_use(counts.rows)
        rows = rows[target[rows["key"] >> HASH_BITS] > 0]
        keys = rows["key"] & (1 << HASH_BITS) - 1 | target[rows["key"] >> HASH_BITS] << HASH_BITS
        places, followers = follower_places(rows), counts.followers.items
        uses = np.zeros(len(places), _USE)
        uses["key"], uses["user"] = np.repeat(keys, rows["length"]), user
        uses["action"] = names.actions.look_up(model.action_names)[followers["action"][places]]
        uses["count"] = followers["count"][places]
        uses["total"] = np.repeat(rows["total"], rows["length"])
        return uses

    def keep_shared(self, min_users: int) -> None:
        """Let go of the rows that have no follower of so many users, which are most."""
        row, pair = self._numbers(self._uses)
        is_shared = np.bincount(row, np.bincount(pair)[pair] >= min_users) > 0
        self._uses = self._uses[is_shared[row]]

    def choose_frequent(self, min_users: int) -> None:
        """Choose the actions that get weights of their own: those in the most shared rows."""
        shared = self.shared(np.ones(len(self._merits), bool), min_users)
        ranked = np.argsort(-np.bincount(shared.arrays["followers.action"]), kind="stable")
        self._frequent = [shared.actions.names[each] for each in ranked[:FREQUENT]]

    @staticmethod
    def _numbers(uses: Array) -> tuple[Array, Array]:
        """Each use's row, and its pair of row and follower, both numbered from 0."""
        is_new = np.diff(uses["key"], prepend=0) != 0
        is_new_pair = is_new | (np.diff(uses["action"], prepend=0) != 0)
        return is_new.cumsum() - 1, is_new_pair.cumsum() - 1

    def shared(self, is_included: Array, min_users: int) -> SharedCounts:
        """The followers that `min_users` of the included users have had in the same context.

        A follower's `recent` share is its mean share over the users, and its `count` gives each
        user the square root of that user's total. So nobody outweighs the rest by doing more.
        """
        uses = self._uses[is_included[self._uses["user"]]]
        if not len(uses):
            return nothing_shared()
        row, pair = self._numbers(uses)
        share = uses["count"] / uses["total"]
        weighted = share * np.sqrt(uses["total"], dtype=np.float64)
        first = np.flatnonzero(np.diff(pair, prepend=-1))
        owner, keys, actions = row[first], uses["key"][first], uses["action"][first]
        totals = np.bincount(row, weighted)[owner]
        mass, pair_mass = np.bincount(row, share), np.bincount(pair, share)
        recent = pair_mass / mass[owner]
        # How often two users would do the same.
        alike = np.bincount(owner, pair_mass**2) - np.bincount(row, share**2)
        agreement = (alike / (mass * np.maximum(mass - 1, 1))).clip(0, 1)[owner]
        scale = np.minimum(LARGEST / totals, 1)
        counts = np.maximum(np.rint(np.bincount(pair, weighted) * scale), 1)

        kept = np.flatnonzero(np.bincount(pair) >= min_users)
        # In the order of their names, which tells nothing of who did what first.
        names = sorted({self._actions[each] for each in np.unique(actions[kept]).tolist()})
        actions = Vocabulary(names).look_up(self._actions)[actions]
        kept = kept[np.lexsort((actions[kept], -recent[kept], owner[kept]))]
        kept = kept[np.arange(len(kept)) - owner[kept].searchsorted(owner[kept]) < WIDTHS[WIDE]]
        _, heads, lengths = np.unique(owner[kept], return_index=True, return_counts=True)
        heads = kept[heads]
        frequent = Vocabulary(names).look_up(self._frequent)
        percent_of_users = 100 * np.bincount(pair) / np.maximum(mass, 1)[owner]
        arrays = {
            "frequent.place": np.flatnonzero(frequent >= 0),
            "frequent.action": frequent[frequent >= 0],
            "rows.context": (keys[heads] >> HASH_BITS) - 1,
            "rows.hash": keys[heads] & (1 << HASH_BITS) - 1,
            "rows.length": lengths,
            "rows.total": np.maximum(np.rint(totals * scale), 1)[heads],
            "rows.fit": np.rint(WHOLE * agreement[heads]),
            "followers.action": actions[kept],
            "followers.count": counts[kept],
            "followers.users": percent_of_users[kept].clip(0, 100),
            "followers.recent": np.rint(WHOLE * recent[kept]),
        }
        arrays = {name: array.astype(np.int64) for name, array in arrays.items()}
        return SharedCounts(names, arrays | self._columns(is_included, min_users))

    def _columns(self, is_included: Array, min_users: int) -> dict[str, Array]:
        columns = np.concatenate([self._merits[each] for each in np.flatnonzero(is_included)])
        hashes, which, users = np.unique(columns["hash"], return_inverse=True, return_counts=True)
        merits, is_shared = np.bincount(which, columns["merit"]) / users, users >= min_users
        return {"columns.hash": hashes[is_shared], "columns.merit": merits[is_shared]}
