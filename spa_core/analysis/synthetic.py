"""Synthetic logs: seeded, repeated routines, with Hartmann and Schreiber's kinds of noise."""

from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.logs.log import Log
from spa_core.progress import Progress, silent

_MOST_COPIES = 5
MOST_EVENTS = 100_000_000


def noisy_positions(
    bounds: Array, noise: float, chance: np.random.Generator
) -> tuple[Array, Array]:
    """Drop, repeat or swap events. Returns each event's old position, and the new `bounds`.

    The last action of each sequence is left alone, so that none vanishes or mixes with the next.
    """
    is_noisy = chance.random(bounds[-1]) < noise
    is_noisy[bounds[1:] - 1] = False
    noisy = np.flatnonzero(is_noisy)
    kind = chance.integers(3, size=len(noisy))
    dropped, repeated, swapped = (noisy[kind == each] for each in range(3))
    swapped = swapped[np.diff(swapped, prepend=-2) > 1]  # an action moves only once
    source, copies = np.arange(bounds[-1]), np.ones(bounds[-1], np.intp)
    copies[dropped] = 0
    copies[repeated] = chance.integers(2, _MOST_COPIES + 1, size=len(repeated))
    source[swapped], source[swapped + 1] = swapped + 1, swapped
    copies = copies[source]
    return np.repeat(source, copies), np.append(0, copies.cumsum())[bounds]


def with_noise(log: Log, noise: float, seed: int = 0) -> Log:
    """The log with each action dropped, repeated or swapped with probability `noise`."""
    source, bounds = noisy_positions(log.session_bounds, noise, np.random.default_rng(seed))
    present, action = np.unique(log.action[source], return_inverse=True)
    return replace(
        log,
        action=action.astype(np.int32),
        actions=[log.actions[code] for code in present.tolist()],
        user_bounds=bounds[log.session_bounds.searchsorted(log.user_bounds)],
        session_bounds=bounds,
        state=None if log.state is None else log.state[source],
        text=None if log.text is None else log.text[source],
        time=None if log.time is None else log.time[np.sort(source)],
        row=None if log.row is None else log.row[np.sort(source)],
        fold=log.fold and log.fold._replace(codes=log.fold.codes[source]),
        context={
            name: each._replace(codes=each.codes[source]) for name, each in log.context.items()
        },
    )


def _within(low: int, high: int, default: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class GenerateOptions:
    """Each field is the option of `spa-tui generate` of that name. `generate` has an example."""

    length: int = _within(1, MOST_EVENTS, default=5000)
    """Events per user."""
    alphabet: int = _within(1, 1_000_000, default=20)
    repeat_length: int = _within(1, 1000, default=5)
    """Actions per routine."""
    routines: int = _within(1, 1000, default=8)
    """How many each user has at a time, all equally likely."""
    filler: float = _within(0, 1, default=0.1)
    """The share of events that are random actions between routines."""
    noise: float = _within(0, 1, default=0.0)
    """The chance that an action is dropped, done up to 5 times, or swapped with the next."""
    changes: int = _within(0, 1000, default=0)
    """How often, at even intervals, a user takes up wholly new routines."""
    users: int = _within(1, 1_000_000, default=1)
    seed: int = _within(0, 2**63 - 1, default=0)

    def __post_init__(self) -> None:
        for each in fields(self):
            value, (low, high) = getattr(self, each.name), each.metadata["range"]
            whole = each.type is int
            if not (isinstance(value, int if whole else int | float) and low <= value <= high):
                wanted = f"a {'whole number' if whole else 'number'} from {low:,} to {high:,}"
                raise InputError(f"{each.name.replace('_', '-')} must be {wanted}, not {value!r}.")
        if self.length * self.users > MOST_EVENTS:
            raise InputError(f"length × users must be at most {MOST_EVENTS:,} events.")
        if self.changes >= self.length:
            raise InputError("changes must be fewer than length.")


def generate(
    options: GenerateOptions | None = None, *, progress: Progress = silent, **changed: Any
) -> Log:
    """A synthetic log. Any field of `GenerateOptions` may be given as a keyword.

    >>> log = generate(length=1000, users=3, noise=0.1, seed=7)
    >>> len(log), len(log.users)
    (3000, 3)
    """
    options = GenerateOptions(**vars(options or GenerateOptions()) | changed)
    chance = np.random.default_rng(options.seed)
    drawn = np.empty((options.users, options.length), np.int32)
    periods = np.linspace(0, options.length, options.changes + 2).astype(int).tolist()
    piece = 1 << 18
    at_once = max(piece // max(periods[1], options.routines * options.repeat_length), 1)
    done = 0
    for first in range(0, options.users, at_once):
        for start, stop in pairwise(periods):
            period = drawn[first : first + at_once, start:stop]
            shape = len(period), options.routines, options.repeat_length
            routines = chance.integers(options.alphabet, size=shape, dtype=np.int32)
            for offset in range(0, stop - start, piece):
                progress("Generating", done / drawn.size)
                part = period[:, offset : offset + piece]
                part[:] = _performed(routines, part.shape[1], options, chance)
                done += part.size
    return _as_log(drawn, options)


def _performed(
    routines: Array, length: int, options: GenerateOptions, chance: np.random.Generator
) -> Array:
    """`length` actions for each user. `routines` has a row of routines for each."""
    users, count, size = routines.shape
    # Noise lengthens a log on average. This margin covers the rare user whose log it shortens.
    margin = length + (64 if options.noise else 0)
    filler_chance = options.filler * size / (options.filler * size + 1 - options.filler)
    units = int(margin / (size - filler_chance * (size - 1)) * 1.1) + 8
    while True:
        lengths = np.where(chance.random((users, units)) < filler_chance, 0, size)
        if np.maximum(lengths, 1).sum(axis=1).min() >= margin:
            break
        units *= 2
    steps = np.maximum(lengths, 1).ravel()
    starts = steps.cumsum() - steps
    chosen = chance.integers(count, size=(users, units)) + count * np.arange(users)[:, None]
    places = np.repeat(chosen.ravel() * size - starts, steps) + np.arange(steps.sum())
    actions = routines.ravel()[places]
    fillers = starts[lengths.ravel() == 0]
    actions[fillers] = chance.integers(options.alphabet, size=len(fillers))
    bounds = np.append(starts[::units], len(actions))
    if options.noise:
        source, bounds = noisy_positions(bounds, options.noise, chance)
        actions = actions[source]
    performed: Array = actions.take(bounds[:-1, None] + np.arange(length), mode="wrap")
    return performed


def _as_log(drawn: Array, options: GenerateOptions) -> Log:
    present = np.zeros(options.alphabet, bool)
    present[drawn] = True
    bounds = np.arange(options.users + 1) * options.length
    users = [f"u{number + 1}" for number in range(options.users)] if options.users > 1 else [""]
    return Log(
        name=f"synthetic-{options.seed}",
        format="synthetic",
        action=(present.cumsum(dtype=np.int32) - 1)[drawn.ravel()],
        actions=[f"a{number + 1}" for number in np.flatnonzero(present).tolist()],
        users=users,
        user_bounds=bounds,
        sessions=["1"] * options.users,
        session_bounds=bounds,
    )
