"""Finding the event that the cursor jumps to. A `step` of 1 goes forwards, and -1 backwards."""

from collections.abc import Callable
from functools import partial

from spa_core.analysis import jumps
from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.replay.race import Lane, Race


def next_miss(race: Race, lane: Lane, step: int) -> int:
    """The position of the lane's next miss."""
    search = partial(jumps.next_miss, race.results_of(lane))
    return _find(race, search, lane.run.scored, step, "miss")


def next_disagreement(race: Race, one: Lane, other: Lane, step: int) -> int:
    """The position of the next event on which two lanes answer differently."""
    search = partial(jumps.next_disagreement, race.results_of(one), race.results_of(other))
    return _find(race, search, min(one.run.scored, other.run.scored), step, "disagreement")


def next_occurrence(race: Race, action: str, step: int) -> int:
    """The position of the next event with this action."""
    search = partial(jumps.next_occurrence, race.stream, action)
    return _find(race, search, len(race.stream), step, action)


def next_example(positions: Array, cursor: int) -> int:
    """The index of the first of these rising positions after the cursor, or else 0."""
    if not len(positions):
        raise InputError("Its examples are all among the events that are only learned.")
    return int(positions.searchsorted(cursor, "right")) % len(positions)


def _find(
    race: Race, search: Callable[[int, int], int | None], known: int, step: int, what: str
) -> int:
    start, stop = race.span
    first, limit = race.cursor + step, min(stop, known) if step > 0 else start - 1
    if (limit - first) * step > 0 and (position := search(first, limit)) is not None:
        return position
    so_far = " in what has been worked out so far" if step > 0 and known < stop else ""
    raise InputError(f"There is no {'later' if step > 0 else 'earlier'} {what}{so_far}.")
