"""Finding scored events in the log to pretrain on.

Two logs of one kind share routines, so equal stretches alone show nothing. A stretch counts by its
*information*: how many bits it takes to predict from the rest of both logs. A routine that also
occurs elsewhere takes few, and a copy of somebody's day takes many.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.logs.log import Log
from spa_core.vocabulary import Vocabulary

_CONTEXTS = (1, 2, 4, 8, 16)
_WINDOWS = (4, 8, 16, 32, 64)
_COPIES = 3  # of a stretch, left out of what predicts it: one in each log, and a duplicate
_DAY = 86400

# What shows an overlap. They lie above what separate parts of the public logs reach.
_TIMED_BITS = 80
_WHOLE_LOG_BITS = 80
_STRETCH_BITS = 200
_STRETCH_BITS_DESPITE_TIMES = 1000
_ROUTINE_STEPS = 50  # a shorter stretch may be a tutorial, however unusual its actions are
_RARE_BITS = 10  # beyond those at which one stretch in the logs would match by chance
_FEWEST_STRETCHES = 10
_ODDS_RATIO = 12
_UNSEEN_REPEATS = 4  # allowed for in a log that happens to show none


_Overlap = tuple[int, int]
"""Where an overlap begins in the scored log, and where in the other."""


class _Pair:
    """The scored log's events and then the other's, with one numbering of actions."""

    def __init__(self, log: Log, pretrain: Log) -> None:
        names = Vocabulary([*log.actions, *pretrain.actions])
        self.split, self.alphabet = len(log), len(names)
        actions = [names.look_up(each.actions)[each.action] for each in (log, pretrain)]
        self.action = np.concatenate(actions).astype(np.uint64)
        self.time = np.concatenate(
            [
                np.full(len(each), np.nan) if each.time is None else each.time
                for each in (log, pretrain)
            ]
        )
        self.user_bounds = np.append(log.user_bounds, pretrain.user_bounds + self.split)
        self.opens = np.zeros(len(self.action), bool)
        self.opens[log.session_bounds[:-1]] = True
        self.opens[pretrain.session_bounds[:-1] + self.split] = True

    @cached_property
    def bits_before(self) -> Array:
        """The information in all events before each place."""
        return np.append(0, information(self.action, self.alphabet).cumsum())

    def twins(self, keys: Array, places: Array) -> Array:
        """For each of the rising `places`, one in the other log with the same key, or -1."""
        _, group = np.unique(keys, return_inverse=True)
        side = (places >= self.split).astype(np.intp)
        member = np.full((2, len(keys)), -1)
        member[side[::-1], group[::-1]] = places[::-1]
        return np.asarray(member[1 - side, group])

    def may_coincide(self, places: Array, twins: Array) -> Array:
        """Whether their times are unknown, or equal but for a time zone and rounding."""
        apart = np.abs(self.time[places] - self.time[twins])
        differ: Array = (apart > _DAY) | ((apart + 60) % 900 > 120)  # zones go by quarter hours
        return ~differ


def check_apart(log: Log, pretrain: Log) -> None:
    """Raise `InputError` if `pretrain` holds events that `log` would be scored on.

    The names of users and sessions play no part, nor does the order of the sessions.
    """
    pair = _Pair(log, pretrain)
    overlap = _by_times(pair) or _as_a_whole(pair) or _by_sessions(pair) or _by_stretches(pair)
    if overlap is not None:
        scored, learned = map(place_in, (log, pretrain), overlap)
        first = log.actions[log.action[overlap[0]]]
        raise InputError(
            f"{pretrain.name} holds events that {log.name} would then be scored on: those from "
            f"{scored} are there from {learned}. "
            "Pretrain on other users, or on an earlier period. If that is only a routine that "
            "both logs have, leave its actions out of both with --ignore PATTERN; it begins with "
            f"{first!r:.60}. Or leave out --pretrain, and score folds of one log with "
            "--protocol new-users or cases."
        )


def place_in(log: Log, position: int) -> str:
    """An event as a message names it."""
    user = int(log.user_bounds.searchsorted(position, "right")) - 1
    owner = f" of user {log.users[user]!r}" if len(log.users) > 1 else ""
    return f"event {position - log.user_bounds[user] + 1:,}{owner} in {log.name}"


def _overlap(pair: _Pair, one: int, other: int) -> _Overlap:
    return int(min(one, other)), int(max(one, other)) - pair.split


def _by_times(pair: _Pair) -> _Overlap | None:
    """Events in a row that the other log has at the same seconds, in whatever order."""
    timed = np.flatnonzero(np.isfinite(pair.time))
    if not len(timed) or not timed[0] < pair.split <= timed[-1]:
        return None
    seconds = np.floor(pair.time[timed].clip(-1e15, 1e15)).astype(np.int64)
    keys = joined(seconds.astype(np.uint64), pair.action[timed])
    twins = pair.twins(keys, timed)
    # A time is evidence as far as both its pause and its time of day are unusual. That rules out
    # regular clocks, bare dates and daily rounds.
    pauses = np.diff(seconds, prepend=seconds[0])
    usual = np.maximum(_counts(pauses), _counts(seconds % _DAY))
    bits = np.log2(len(timed) / usual) * ((pauses != 0) & (twins >= 0) & (_counts(keys) <= _COPIES))
    goes_on = np.append(False, (twins[:-1] >= 0) & (np.diff(timed >= pair.split) == 0))
    starts = np.flatnonzero((twins >= 0) & ~goes_on)
    totals = np.add.reduceat(bits, starts)
    copies = starts[totals >= _TIMED_BITS]
    return _overlap(pair, timed[copies[0]], twins[copies[0]]) if len(copies) else None


def _as_a_whole(pair: _Pair) -> _Overlap | None:
    """The same log, however plain it is, or a varied one that is there in one piece."""
    scored, learned = (part.astype("<u8").tobytes() for part in np.split(pair.action, [pair.split]))
    start, inside_an_action = divmod(learned.find(scored), 8)
    if inside_an_action:
        return None
    places = np.arange(pair.split)
    if not pair.may_coincide(places, places + pair.split + start).all():
        return None
    if scored == learned or pair.bits_before[pair.split] >= _WHOLE_LOG_BITS:
        return 0, start
    return None


def _by_sessions(pair: _Pair) -> _Overlap | None:
    """Far too many whole sessions in both logs, however short they are."""
    starts = np.flatnonzero(pair.opens)
    steps = np.arange(len(pair.opens)) - starts[pair.opens.cumsum() - 1]
    marks = joined(joined(pair.action, steps.astype(np.uint64)), pair.action)
    keys = np.add.reduceat(marks, starts)
    return _far_too_many(pair, keys, starts, pair.twins(keys, starts))


def _by_stretches(pair: _Pair) -> _Overlap | None:
    """One long stretch of actions in both logs, or far too many short and rare ones."""
    session, bits_before = pair.opens.cumsum(), pair.bits_before
    found = None
    for size, keys, starts in _windows(pair):
        twins = pair.twins(keys, starts)
        bits = bits_before[starts + size] - bits_before[starts]
        rare = bits >= np.log2(len(session)) + _RARE_BITS
        rare &= session[starts] == session[starts + size - 1]
        found = _long_stretch(pair, size, starts, twins) or found
        found = _far_too_many(pair, keys[rare], starts[rare], twins[rare]) or found
    return found


def _long_stretch(pair: _Pair, size: int, starts: Array, twins: Array) -> _Overlap | None:
    """Joins the windows that follow one another in both logs, and weighs each such stretch."""
    starts, twins = starts[twins >= 0], twins[twins >= 0]
    if not len(starts):
        return None
    firsts = np.flatnonzero(np.append(True, (np.diff(starts) != 1) | (np.diff(twins) != 1)))
    lasts = np.append(firsts[1:], len(starts)) - 1
    bits = pair.bits_before[starts[lasts] + size] - pair.bits_before[starts[firsts]]
    coincide = np.logical_and.reduceat(pair.may_coincide(starts, twins), firsts)
    # Two periods overlap from where a user's events begin to where they end, however near that is.
    places, steps = np.array([starts[firsts], twins[firsts]]), lasts - firsts + size
    begins, ends = (np.isin(at, pair.user_bounds).any(axis=0) for at in (places, places + steps))
    is_routine = (steps < _ROUTINE_STEPS) & ~(begins & ends)
    needed = np.where(coincide, _STRETCH_BITS, _STRETCH_BITS_DESPITE_TIMES)
    copies = firsts[(bits >= needed) & ~is_routine]
    return _overlap(pair, starts[copies[0]], twins[copies[0]]) if len(copies) else None


def _far_too_many(pair: _Pair, keys: Array, starts: Array, twins: Array) -> _Overlap | None:
    """Whether the larger log holds the other's stretches far more often than it repeats its own.

    How often it repeats its own is the chance that it holds a new one (Good and Turing).
    """
    smaller = (starts < pair.split) == (2 * pair.split <= len(pair.action))
    shared = smaller & (twins >= 0)
    copies = np.flatnonzero(shared & (_counts(keys) == 2))
    separate = np.count_nonzero(np.diff(starts[copies], prepend=-2) > 1)
    if separate < _FEWEST_STRETCHES:
        return None
    repeats = _counts(keys[~smaller]) > 1
    odds = shared.sum() / (smaller.sum() - shared.sum() + 1)
    usual_odds = (repeats.sum() + _UNSEEN_REPEATS) / (len(repeats) - repeats.sum() + 1)
    if odds < _ODDS_RATIO * usual_odds:
        return None
    return _overlap(pair, starts[copies[0]], twins[copies[0]])


def _windows(pair: _Pair) -> Iterator[tuple[int, Array, Array]]:
    """Each size, with the key and the start of every window of that many events in one log."""
    keys = joined(pair.action[:-1], pair.action[1:])
    for size in _WINDOWS:
        keys = joined(keys[: -size // 2], keys[size // 2 :])
        starts = np.arange(len(keys))
        starts = starts[(starts + size <= pair.split) | (starts >= pair.split)]
        yield size, keys[starts], starts


def information(action: Array, alphabet: int) -> Array:
    """Each action's bits, from what follows ever longer contexts elsewhere among them."""

    def elsewhere(keys: Array) -> Array:
        return (_counts(keys) - _COPIES).clip(min=0)

    chance = (elsewhere(action) + 1) / (len(action) + alphabet)
    contexts = action  # the key of the `order` actions from each place
    for order in _CONTEXTS:
        if order >= len(action):
            break
        followed = elsewhere(joined(contexts[:-1], action[order:]))
        chance[order:] = (followed + 2 * chance[order:]) / (elsewhere(contexts[:-1]) + 2)
        contexts = joined(contexts[:-order], contexts[order:])
    return np.asarray(-np.log2(chance))


def _counts(keys: Array) -> Array:
    """How often each key occurs."""
    _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[group]


def joined(first: Array, second: Array) -> Array:
    """A 64-bit hash of each pair of keys."""
    mixed = (first + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(32)
    joined: Array = mixed * np.uint64(0xD6E8FEB86659FD93) + second
    return joined
