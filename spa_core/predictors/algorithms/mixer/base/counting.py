"""Counting for a base: what each user has done in its contexts, and what enough of them share."""

from functools import cache
from itertools import pairwise

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.algorithms.mixer.base.fitting import NEWCOMER
from spa_core.predictors.algorithms.mixer.base.user import UserModel
from spa_core.predictors.algorithms.mixer.online.contexts import (
    BASE_SOURCES,
    HASH_BITS,
    LARGEST,
    PERSONAL,
    WHOLE,
    WIDE,
    WIDTHS,
    ContextCounts,
    clear,
    follower_places,
)
from spa_core.predictors.algorithms.mixer.online.network import FREQUENT
from spa_core.predictors.algorithms.mixer.online.parts import empty_model
from spa_core.predictors.algorithms.mixer.online.start import (
    SharedCounts,
    nothing_shared,
    shipped_base,
)
from spa_core.predictors.event import Names
from spa_core.predictors.structures.pool import in_use
from spa_core.progress import Progress
from spa_core.vocabulary import Vocabulary

_STRETCH = 250  # events, in which few rows of a mixer get more followers than they can keep
_USE = np.dtype([("key", "i8"), ("user", "i4"), ("action", "i4"), ("count", "i4"), ("total", "i4")])


class UserCounts:
    """What each user has done, in the contexts that a base has."""

    def __init__(self, users: list[Array], names: Names, progress: Progress) -> None:
        self._actions, self._merits, uses = names.actions.names, [], list[Array]()
        for user, events in enumerate(users):
            progress("Counting", user / len(users))
            model = UserModel.on(shipped_base(), empty_model())
            model.inner.parts.voting["skipped"] = ~sum({1 << each.context for each in BASE_SOURCES})
            uses.append(_uses_of(model, events, names))
            uses[-1]["user"] = user
            columns = in_use(model.inner.parts.columns)
            self._merits.append(columns[columns["merit"] != 0])
        self._frequent: list[str] = []
        self._uses = _in_order(np.concatenate(uses))

    def keep_shared(self, min_users: int) -> None:
        """Let go of the rows that have no follower of so many users, which are most."""
        row, pair = _numbers(self._uses)
        is_shared = np.bincount(row, np.bincount(pair)[pair] >= min_users) > 0
        self._uses = self._uses[is_shared[row]]

    def choose_frequent(self, min_users: int) -> None:
        """Choose the actions that get weights of their own: those in the most shared rows."""
        shared = self.shared(np.ones(len(self._merits), bool), min_users)
        ranked = np.argsort(-np.bincount(shared.arrays["followers.action"]), kind="stable")
        self._frequent = [shared.actions.names[each] for each in ranked[:FREQUENT]]

    def shared(self, is_included: Array, min_users: int) -> SharedCounts:
        """The followers that `min_users` of the included users have had in the same context.

        A follower's `recent` share is its mean share over the users, and its `count` gives each
        user the square root of that user's total. So nobody outweighs the rest by doing more.
        """
        uses = self._uses[is_included[self._uses["user"]]]
        if not len(uses):
            return nothing_shared()
        row, pair = _numbers(uses)
        share = uses["count"] / uses["total"]
        weighted = share * np.sqrt(np.minimum(uses["total"], LARGEST))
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


def _uses_of(model: UserModel, events: Array, names: Names) -> Array:
    """How often one user has had each follower of each of a base's contexts.

    A mixer's row keeps only its few strongest followers, and one that a user had lost would seem
    to be shared by fewer users than it is. So the rows are read and cleared after each stretch.
    """
    stretches = list[Array]()
    for first, last in pairwise([0, *range(NEWCOMER, len(events), _STRETCH), len(events)]):
        model.run(events[first:last], names)
        counts = model.inner.parts.counts
        stretches.append(_read(counts, _targets(of_newcomers=False)))
        if first == 0:
            stretches.append(_read(counts, _targets(of_newcomers=True)))
        clear(counts)
    parts = np.concatenate(stretches)
    parts["action"] = names.actions.look_up(model.action_names)[parts["action"]]
    parts = _in_order(parts)
    row, pair = _numbers(parts)
    heads = np.flatnonzero(np.diff(pair, prepend=-1))
    uses = parts[heads]
    uses["count"] = np.bincount(pair, parts["count"])
    uses["total"] = np.bincount(row, parts["count"])[row[heads]]
    return uses


def _read(counts: ContextCounts, targets: Array) -> Array:
    """The followers of the rows that have a target, under the keys that they have in a base."""
    rows = in_use(counts.rows)
    keys, lengths = rows["key"], rows["length"]
    target = targets[keys >> HASH_BITS]
    is_read = np.repeat(target > 0, lengths)
    places, followers = follower_places(rows)[is_read], counts.followers.items
    uses = np.zeros(len(places), _USE)
    uses["key"] = np.repeat(keys & (1 << HASH_BITS) - 1 | target << HASH_BITS, lengths)[is_read]
    uses["action"], uses["count"] = followers["action"][places], followers["count"][places]
    return uses


@cache
def _targets(of_newcomers: bool) -> Array:
    """By a personal context's number plus one: that of the base's context plus one, or 0."""
    targets = np.zeros(PERSONAL + 1, np.int64)
    for number, source in enumerate(BASE_SOURCES, PERSONAL):
        if source.of_newcomers == of_newcomers:
            targets[source.context + 1] = number + 1
    return targets


def _in_order(uses: Array) -> Array:
    return uses.take(np.lexsort((uses["action"], uses["key"])))


def _numbers(uses: Array) -> tuple[Array, Array]:
    """Each use's row, and its pair of row and follower, both numbered from 0."""
    is_new = np.diff(uses["key"], prepend=0) != 0
    is_new_pair = is_new | (np.diff(uses["action"], prepend=0) != 0)
    return is_new.cumsum() - 1, is_new_pair.cumsum() - 1
