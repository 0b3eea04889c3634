"""The next event worth a look, among those in view that have been worked out."""

from collections.abc import Callable
from functools import partial

from spa_core.analysis import jumps
from spa_core.errors import InputError
from spa_core.evaluation.scored import Scored
from spa_core.replay.race import Lane, Race


def next_miss(race: Race, lane: Lane, step: int) -> int:
    """`step` is 1 to search forwards and -1 backwards."""
    search = partial(jumps.next_miss, _scored(race, lane))
    return _found(race, search, lane.run.judged, step, "miss")


def next_disagreement(race: Race, one: Lane, other: Lane, step: int) -> int:
    search = partial(jumps.next_disagreement, _scored(race, one), _scored(race, other))
    return _found(race, search, min(one.run.judged, other.run.judged), step, "disagreement")


def next_occurrence(race: Race, action: str, step: int) -> int:
    search = partial(jumps.next_occurrence, race.stream, action)
    return _found(race, search, len(race.stream), step, action)


def _scored(race: Race, lane: Lane) -> Scored:
    if (scored := race.scored(lane)) is None:
        raise InputError(lane.run.error or f"{lane.run.predictor.label} is still catching up.")
    return scored


def _found(
    race: Race, search: Callable[[int, int], int | None], known: int, step: int, what: str
) -> int:
    start, stop = race.span
    first, limit = race.cursor + step, min(stop, known) if step > 0 else start - 1
    if (limit - first) * step > 0 and (position := search(first, limit)) is not None:
        return position
    so_far = " in what has been worked out so far" if step > 0 and known < stop else ""
    raise InputError(f"There is no {'later' if step > 0 else 'earlier'} {what}{so_far}.")
