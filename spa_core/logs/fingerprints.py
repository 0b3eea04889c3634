"""Telling whether a log holds events that a base was made from, though the base holds none.

Each event is reduced to one of four *groups*. The base's actions are dealt among them, and all
other actions are in the first. A *fingerprint* is a hash of the groups of a *window*: events in a
row, so many that they are hard to guess. Where the log has times, there is a second set of
fingerprints, which also have each pause in seconds, modulo 4.

So a reader who knows all of a window but one line learns only that line's group, and nothing that
tells one rare line from another. Names of users and sessions, and dates, play no part.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from spa_core.compiler import Array
from spa_core.logs.log import Log
from spa_core.logs.overlap import information, joined

_HASH_BITS = 48
_GROUPS = 4
_SIZES = np.array([16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512])
_WINDOW_BITS = 64
_MOST_WINDOWS = 8192  # in each set
_FEWEST_MATCHES = 2  # one may be a routine


def fingerprints_of(log: Log, shared: Sequence[str]) -> Array:
    """The log's fingerprints, in rising order, for a base that knows the `shared` actions."""
    found = [_whole(log, shared)]
    for symbols, kinds in _reduced(log, shared):
        starts, sizes = _choose_windows(symbols, kinds, log.user_bounds)
        for size, hashes in _hashed_windows(symbols):
            chosen = hashes[starts[sizes == size]]
            repeats, counts = np.unique(hashes[_is_among(hashes, chosen)], return_counts=True)
            found.append(repeats[counts == 1])  # what came twice is a routine
    return np.unique(np.concatenate(found))


def first_known_event(log: Log, shared: Sequence[str], fingerprints: Array) -> int | None:
    """Where the log first has events with these fingerprints; None if it has none."""
    if np.isin(_whole(log, shared), fingerprints).all():
        return 0
    for symbols, _ in _reduced(log, shared):
        matches: dict[int, int] = {}
        for _, hashes in _hashed_windows(symbols):
            places = np.flatnonzero(_is_among(hashes, fingerprints))
            matches.update(zip(hashes[places].tolist(), places.tolist(), strict=True))
        if len(matches) >= _FEWEST_MATCHES:
            return min(matches.values())
    return None


def _groups(log: Log, shared: Sequence[str]) -> Array:
    group = {action: (place + 1) % _GROUPS for place, action in enumerate(shared)}
    groups: Array = np.array([group.get(each, 0) for each in log.actions], np.uint64)[log.action]
    return groups


def _reduced(log: Log, shared: Sequence[str]) -> Iterator[tuple[Array, int]]:
    """For each set of fingerprints: a number for each event, and how many there can be."""
    groups = _groups(log, shared)
    yield groups, _GROUPS
    if log.time is not None:
        pauses = np.nan_to_num(np.diff(log.time, prepend=np.nan), posinf=0, neginf=0)
        pauses[log.session_bounds[:-1]] = 0
        # Rounded to milliseconds first, since the last bits of a pause depend on the date.
        seconds = (np.floor(pauses.round(3)) % _GROUPS).astype(np.uint64)
        yield groups + _GROUPS * (1 + seconds), _GROUPS**2


def _whole(log: Log, shared: Sequence[str]) -> Array:
    """One fingerprint of all users in any order, for a log that is too plain for windows."""
    starts = log.user_bounds[:-1]
    steps = np.arange(len(log)) - np.repeat(starts, np.diff(log.user_bounds))
    groups = _groups(log, shared)
    users = np.add.reduceat(_hash(joined(groups, steps.astype(np.uint64))), starts)
    return _hash(_hash(users.astype(np.uint64)).sum(keepdims=True).astype(np.uint64))


def _choose_windows(symbols: Array, kinds: int, user_bounds: Array) -> tuple[Array, Array]:
    """The starts and sizes of windows that do not overlap, and have `_WINDOW_BITS` each."""
    bits = np.minimum(information(symbols, kinds), np.log2(kinds) + 1)
    bits_before = np.append(0, bits.cumsum())
    needed = bits_before.searchsorted(bits_before[:-1] + _WINDOW_BITS) - np.arange(len(bits))
    sizes = _SIZES[_SIZES.searchsorted(needed).clip(max=len(_SIZES) - 1)]
    ends = np.arange(len(bits)) + sizes
    usable = np.flatnonzero((sizes >= needed) & (ends <= len(bits)))
    # A user who has room for a window begins one, so that their first events alone are known.
    openings = user_bounds[:-1][ends[user_bounds[:-1]] <= user_bounds[1:]]
    usable = usable[openings.searchsorted(usable, "right") == openings.searchsorted(ends[usable])]
    starts, place = [], 0
    while place < len(usable):
        starts.append(usable[place])
        place = int(usable.searchsorted(ends[usable[place]]))
    chosen = np.array(starts[:: len(starts) // _MOST_WINDOWS + 1], np.int64)
    return chosen, sizes[chosen]


def _hashed_windows(symbols: Array) -> Iterator[tuple[int, Array]]:
    """Each of `_SIZES`, with the hash of that many symbols from each place."""
    keys, half = symbols, 1
    while half < _SIZES[-1]:
        doubled = joined(keys[:-half], keys[half:])
        if 2 * half in _SIZES:
            yield 2 * half, _hash(doubled)
        if 3 * half in _SIZES:
            yield 3 * half, _hash(joined(doubled[:-half], keys[2 * half :]))
        keys, half = doubled, 2 * half


def _hash(keys: Array) -> Array:
    mixed: Array = joined(keys, keys) >> np.uint64(64 - _HASH_BITS)
    return mixed.view(np.int64)


def _is_among(hashes: Array, known: Array) -> Array:
    """`np.isin`, without sorting the many hashes whose last bits already rule them out."""
    is_possible = np.zeros(1 << 20, bool)
    is_possible[known % len(is_possible)] = True
    found: Array = is_possible[hashes & len(is_possible) - 1]
    found[found] = np.isin(hashes[found], known)
    return found
