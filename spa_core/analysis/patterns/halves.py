"""A log's actions in one row, divided into the earlier ones and the later ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.log import Log, filled, owners

START = "(start)"
"""Stands before the first action of a session."""
_SHORT_VISIT = 100  # events


@dataclass(frozen=True, eq=False)
class Halves:
    """The numbers of a log's actions, with `mark` before each session and after the last.

    A *place* is an index into `actions`, and into the arrays that go with it.
    """

    actions: Array
    names: list[str]
    """What the numbers stand for. The last is START, and its number is `mark`."""
    is_later: Array
    user: Array
    group: Array
    """The user, except that all who made only one short visit count as one."""

    @classmethod
    def of(cls, log: Log) -> "Halves":
        """Divide each group's events in the middle. Sessions count in the order that they began."""
        user, sizes = owners(log.user_bounds), np.diff(log.user_bounds)
        firsts = log.user_bounds[:-1]
        rank, total = np.arange(len(log)) - firsts[user], sizes.copy()
        # Cutting each short visit in two would set the starts of sessions against their ends.
        sessions = np.diff(log.session_bounds.searchsorted(log.user_bounds))
        visitors = np.flatnonzero((sessions == 1) & (sizes < _SHORT_VISIT))
        if log.time is not None:
            visitors = visitors[np.argsort(filled(log.time)[firsts[visitors]], kind="stable")]
        before, group = np.zeros_like(sizes), np.arange(1, len(sizes) + 1, dtype=np.int32)
        before[visitors] = sizes[visitors].cumsum() - sizes[visitors]
        total[visitors], group[visitors] = sizes[visitors].sum(), 0
        is_later = rank >= (total // 2 - before)[user]

        def marked(column: Array, mark: int) -> Array:
            return np.insert(column, log.session_bounds, mark)

        actions, names = marked(log.action, len(log.actions)), [*log.actions, START]
        return cls(actions, names, marked(is_later, 0), marked(user, 0), marked(group[user], 0))

    @property
    def mark(self) -> int:
        """The number that stands between sessions."""
        return len(self.names) - 1

    @cached_property
    def events(self) -> Array:
        """The places that hold an action."""
        return np.flatnonzero(self.actions != self.mark)

    @cached_property
    def counts(self) -> Array:
        """How often each action came."""
        return np.bincount(self.actions[self.events], minlength=len(self.names))

    @cached_property
    def commonest(self) -> int:
        """The action that came most often."""
        return int(self.counts.argmax())

    def usual_share(self, action: int, places: Array) -> float:
        """How often the action would come at these places if each user acted in random order."""
        keys, counts, sizes = self._by_group
        groups, times = np.unique(self.group[places], return_counts=True)
        pairs = groups.astype(np.int64) + action * len(sizes)
        found = keys.searchsorted(pairs).clip(max=len(keys) - 1)
        shares = counts[found] * (keys[found] == pairs) / np.maximum(sizes[groups], 1)
        return float((shares * times).sum()) / max(len(places), 1)

    @cached_property
    def _by_group(self) -> tuple[Array, Array, Array]:
        """The pairs of an action and a group, sorted; their counts; and each group's events."""
        group = self.group[self.events]
        sizes = np.bincount(group)
        pairs = self.actions[self.events].astype(np.int64) * len(sizes) + group
        return *np.unique(pairs, return_counts=True), sizes

    def ends_after(self, run: tuple[int, ...]) -> int:
        """How many sessions end with this run of actions."""
        lasts, ends = self._ends
        ends = ends[slice(*lasts.searchsorted([run[-1], run[-1] + 1]))]
        return len(run_starts(self.actions, run, ends[ends >= len(run)] - len(run)))

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        """The sessions' last actions, sorted, and the place after each."""
        ends = np.flatnonzero(self.actions == self.mark)[1:]
        ends = ends[np.argsort(self.actions[ends - 1])]
        return self.actions[ends - 1], ends

    def users_at(self, places: Array) -> tuple[int, float]:
        """How many users these places belong to, and the largest share that one of them has."""
        counts = np.unique(self.user[places], return_counts=True)[1]
        return len(counts), int(counts.max()) / len(places)

    def named(self, numbers: tuple[int, ...]) -> tuple[str, ...]:
        """The names of these actions."""
        return tuple(self.names[number] for number in numbers)


def run_starts(actions: Array, run: tuple[int, ...], among: Array) -> Array:
    """Those places `among` the given ones at which this run of actions starts."""
    for step, action in enumerate(run):
        among = among[actions[among + step] == action]
    return among
