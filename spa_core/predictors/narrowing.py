"""Probabilities given that the next action is one of those that are offered.

Each offered action's probability is divided by the probability of the whole offer. That is the sum
over its scored actions, plus its part of the *unassigned* probability, which a predictor such as
Mixer keeps for the actions that it gave no score. This file estimates that part from how many
actions of each kind there are. docs/results.md says how its constants were chosen.
"""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.structures.candidates import TIE
from spa_core.predictors.structures.pool import Record, record

ANY_NUMBER = -1
"""In place of a count of unknown actions, where a prefix or a pattern says what is offered."""

CENSUS = np.dtype(
    [
        ("known", "i8"),  # actions that are learned or scored
        ("scored", "i8"),
        ("unassigned", "f8"),
        # The rest is about the offered actions.
        ("offered_known", "i8"),
        ("offered_scored", "i8"),
        ("offered_unknown", "i8"),
        ("probability", "f8"),  # of the scored ones together
        ("is_whole", "?"),  # whether the prefix is itself a known action
    ]
)
"""One prediction and one offer, in numbers."""

_NEW_PER_KNOWN = 0.4  # all new actions together weigh as much as this share of the known ones
_FIRST_KNOWN, _FIRST_UNKNOWN = 0.15, 0.12  # what the first offered action of each kind counts for
_ALIKE = 0.3  # the share of the unassigned probability that goes to names like the likely ones
_EVENING = 0.1  # the most that `offer_power` is under 1
_LEAST_EVENED = 1e-5  # less unassigned probability than this may be a plug-in's rounding


@kernel
def _likelihood(census: Record) -> float:
    """The offer's share of the probability that is assigned."""
    return float(census["probability"] / max(1 - census["unassigned"], census["probability"]))


@kernel
def offer_power(census: Record) -> float:
    """The offered actions share their probability in proportion to this power of their own.

    Actions that are named alike are mistaken for each other more often than a predictor expects.
    """
    if census["offered_unknown"] != ANY_NUMBER or census["unassigned"] < _LEAST_EVENED:
        return 1.0
    return 1 - _EVENING * (1 - _likelihood(census))


@kernel
def offer_probability(census: Record) -> float:
    """The probability that the next action is an offered one, of which at least one is scored."""
    if census["unassigned"] <= TIE:
        return float(census["probability"])
    # An offer holds about the same share of the new actions as of the known ones. Its first action
    # counts for little, since it may be there only because it is the one that comes.
    breadth = (census["offered_known"] - 1 + _FIRST_KNOWN) / (census["known"] - 1 + _FIRST_KNOWN)
    of_new, unknown = breadth, census["offered_unknown"]
    if unknown == 0:
        of_new = 0.0
    elif unknown != ANY_NUMBER:
        of_new = min(breadth * unknown / (unknown - 1 + _FIRST_UNKNOWN), 1.0)

    new, unscored = _NEW_PER_KNOWN * census["known"], census["known"] - census["scored"]
    offered_unscored = census["offered_known"] - census["offered_scored"]
    part = (of_new * new + offered_unscored) / (new + unscored)
    if unknown == ANY_NUMBER and not census["is_whole"]:
        # A surprise tends to be named like the expected action: the same menu, the same program.
        part += _ALIKE * (math.pow(_likelihood(census) * breadth, 1 / 3) - part)
    return float(census["probability"] + part * census["unassigned"])


def given_offer(chances: Array, census: Record) -> Array:
    """The `chances` of the offer's scored actions, given that it holds the next action."""
    weights = chances ** offer_power(census)
    given: Array = weights / (weights.sum() * (offer_probability(census) / census["probability"]))
    return given


def narrowed(
    chances: Mapping[str, float],
    learned: Iterable[str],
    is_offered: Callable[[str], bool],
    listed: int | None = None,
    prefix: str = "",
) -> dict[str, float]:
    """The offered ones of a prediction's `chances`, given that the offer holds the next action.

    The offer is so many `listed` names, or else all that match a pattern or have the `prefix`.

    >>> narrowed({"cut": 0.5, "copy": 0.375, "close": 0.125}, [], lambda action: action != "cut")
    {'copy': 0.75, 'close': 0.25}
    """
    kept = {action: chance for action, chance in chances.items() if is_offered(action)}
    total, unassigned = sum(kept.values()), 1 - sum(chances.values())
    if kept and unassigned > TIE:
        known = {*chances, *learned}
        offered = set(filter(is_offered, known))
        census = record(
            CENSUS,
            known=len(known),
            scored=len(chances),
            unassigned=unassigned,
            offered_known=len(offered),
            offered_scored=len(kept),
            offered_unknown=ANY_NUMBER if listed is None else listed - len(offered),
            probability=total,
            is_whole=bool(prefix) and prefix in offered,
        )
        shares = given_offer(np.array(list(kept.values())), census)
        return dict(zip(kept, shares.tolist(), strict=True))
    return {action: chance / total for action, chance in kept.items()}
