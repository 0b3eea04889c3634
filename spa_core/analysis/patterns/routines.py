"""Routines: runs of actions that come again and again as a whole.

Each grows from a candidate rule, at either end, for as long as most of its earlier occurrences go
on alike. Then the best routines take their events, and fragments of them are left with none.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from spa_core.analysis.patterns.candidates import DOING, FEWEST, LONGEST_CONTEXT, Candidate
from spa_core.analysis.patterns.evidence import above, needed
from spa_core.analysis.patterns.halves import Halves, run_starts
from spa_core.compiler import Array
from spa_core.progress import Progress

_SHORTEST, _LONGEST = 3, 100
_ALIKE = 0.6  # the share of a run's occurrences that must go on alike
_MOST_GROWN = 500
_RARER = 3  # times


class Routine(NamedTuple):
    """Actions that come one straight after another, `count` times in the whole log."""

    actions: tuple[str, ...]
    count: int  # type: ignore[assignment]
    """Occurrences that overlap an earlier one are left out."""
    gain: int
    """Its events after the first action, less those of the commonest action.

    An occurrence that overlaps a better routine adds nothing.
    """
    users: int
    """How many users did it."""
    top_user_share: float
    """The largest share of `count` that one user has."""


class _Run(NamedTuple):
    actions: tuple[int, ...]
    starts: Array
    """The places at which it starts, rising."""


def find_routines(
    halves: Halves, candidates: Sequence[Candidate], progress: Progress
) -> list[Routine]:
    """The routines that later events bear out, best first."""
    grown = list(dict.fromkeys(_grown_runs(halves, candidates, progress)))
    places_of = cache(lambda action: np.flatnonzero(halves.actions == action))
    holds = partial(_holds, halves, enough=needed(len(grown)))
    runs = []
    for actions in grown:
        progress(DOING, 0.95)
        firsts, lasts = places_of(actions[0]), places_of(actions[-1])
        if holds(actions, firsts, 1) and holds(actions, lasts, -1):
            starts = run_starts(halves.actions, actions, firsts)
            runs.append(_Run(actions, _apart(starts, len(actions))))
    return sorted(_distinct(halves, runs), key=lambda routine: -routine.gain)


def _grown_runs(
    halves: Halves, candidates: Sequence[Candidate], progress: Progress
) -> Iterator[tuple[int, ...]]:
    seeds = []
    for after, action, places in candidates:
        ends = places[(halves.actions[places] == action) & ~halves.is_later[places]]
        actions = tuple(each for each in (*after, action) if each != halves.mark)
        if len(set(actions)) > 1:
            seeds.append(_Run(actions, np.sort(ends) - len(actions) + 1))
    seeds.sort(key=lambda seed: (-len(seed.starts), seed.starts[0]))
    parts, grown = set[tuple[int, ...]](), 0
    for run in seeds:
        if grown < _MOST_GROWN and run.actions not in parts:
            progress(DOING, 0.8 + 0.15 * grown / _MOST_GROWN)
            grown += 1
            for side in (1, -1, 1):
                run = _grown(halves, run, side)
            if len(run.actions) >= _SHORTEST and not _overlaps_itself(run):
                firsts, lengths = range(len(run.actions)), range(2, LONGEST_CONTEXT + 2)
                parts |= {run.actions[at : at + length] for at in firsts for length in lengths}
                yield run.actions


def _grown(halves: Halves, run: _Run, side: int) -> _Run:
    """The run, grown as far as it goes on one side, but not round a loop of varying length."""
    before_loop = run
    while longer := _longer(halves, run, side):
        if set(pairwise(longer.actions)) != set(pairwise(run.actions)):
            before_loop = longer
        elif len(longer.starts) < _ALIKE * len(before_loop.starts):
            return before_loop
        run = longer
    return run


def _longer(halves: Halves, run: _Run, side: int) -> _Run | None:
    """The run with one more action after it (`side` 1) or before it (-1), if one mostly comes."""
    length = len(run.actions)
    places = run.starts + (length if side > 0 else -1)
    came = halves.actions[places]
    action = int(np.partition(came, len(came) // 2)[len(came) // 2])  # a majority is the median
    starts = run.starts[came == action]
    is_usual = len(starts) >= max(_ALIKE * len(came), FEWEST)
    if length == _LONGEST or action == halves.mark or not is_usual:
        return None
    if above(len(starts), len(came), halves.usual_share(action, places)) < needed():
        return None
    longer = _Run((*run.actions, action), starts)
    if side < 0:
        longer = _Run((action, *run.actions), starts - 1)
    return None if _overlaps_itself(longer) else longer


def _overlaps_itself(run: _Run) -> bool:
    """Whether it has gone round a cycle, so that many occurrences run into the next."""
    return 3 * int(np.count_nonzero(np.diff(run.starts) < len(run.actions))) > len(run.starts)


def _holds(
    halves: Halves, actions: tuple[int, ...], places: Array, side: int, enough: float
) -> bool:
    """Whether in later events each action of its far half follows the others more than by chance.

    It reads on from the `places` of the first action, or with `side` -1 back from the last's.
    """
    places = places[halves.is_later[places]]
    for step, action in enumerate(actions[::side][1:], 1):
        asked = places + side
        places = asked[halves.actions[asked] == action]
        is_tested = 2 * step >= len(actions)  # one or two actions may say little about the next
        if is_tested and above(len(places), len(asked), halves.usual_share(action, asked)) < enough:
            return False
    return True


def _apart(starts: Array, length: int) -> Array:
    """The starts, without those of occurrences that overlap an earlier one."""
    if (np.diff(starts) >= length).all():
        return starts
    kept = [-length]
    for start in starts.tolist():
        if start >= kept[-1] + length:
            kept.append(start)
    return np.array(kept[1:])


def _is_slip(run: _Run, other: _Run) -> bool:
    """Whether it is much rarer than another run, and has half its steps or all its actions."""
    if len(other.starts) < _RARER * len(run.starts):
        return False
    steps = set(pairwise(run.actions))
    shared = steps.intersection(pairwise(other.actions))
    return 2 * len(shared) >= len(steps) or sorted(run.actions) == sorted(other.actions)


def _distinct(halves: Halves, runs: list[_Run]) -> Iterator[Routine]:
    """The runs that are neither mostly within better ones, nor slips in doing one."""

    def evidence(run: _Run) -> float:
        """Against its coming so often by chance. A short run of common actions has little."""
        log_chance = np.log(halves.counts[list(run.actions)] / len(halves.events)).sum()
        return len(run.starts) * float(np.log(len(run.starts) / len(halves.events)) - log_chance)

    is_taken, better = np.zeros(len(halves.actions), bool), list[_Run]()
    for run in sorted(runs, key=evidence, reverse=True):
        count = len(run.starts)
        places = run.starts[:, None] + np.arange(1, len(run.actions))  # the first is not gained
        free = places[~is_taken[places].any(axis=1)]
        if 2 * len(free) > count and not any(_is_slip(run, other) for other in better):
            is_taken[free] = True
            better.append(run)
            gain = len(free) * sum(action != halves.commonest for action in run.actions[1:])
            yield Routine(halves.named(run.actions), count, gain, *halves.users_at(run.starts))
