"""Probabilities given that the next action is one of those that are offered.

Each offered action's probability is divided by the probability of the whole offer. That is the sum
over its scored actions, plus its part of the *unassigned* probability, which a predictor such as
Mixer keeps for the actions that it gave no score. This file estimates that part from how many
actions of each kind there are. docs/results.md says how its constants were chosen.
"""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

import numpy as np

from spa_core.compiler import Array, kernel
from spa_core.predictors.offer import Offer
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


@dataclass(frozen=True)
class Narrowing:
    """Which actions compete in one prediction: those `among` some, if given, with the `prefix`.

    >>> "cut" in Narrowing(Offer("*t"), prefix="c"), "cut" in Narrowing({"copy"})
    (True, False)
    """

    among: Set[str] | Offer | None = None
    """If it lists the actions, all of them have the prefix."""
    prefix: str = ""

    def __contains__(self, action: str) -> bool:
        return action.startswith(self.prefix) and (self.among is None or action in self.among)

    def probabilities(self, chances: Array, **counts: float) -> Array:
        """The `chances` of its scored actions, given that it holds the next action.

        `counts` are the fields of CENSUS that only the model can tell: `known`, `scored`,
        `unassigned`, `offered_known` and `is_whole`.
        """
        census = record(CENSUS, offered_scored=len(chances), probability=chances.sum(), **counts)
        census["offered_unknown"] = ANY_NUMBER
        if isinstance(self.among, Set):
            census["offered_unknown"] = len(self.among) - census["offered_known"]
        weights = chances ** offer_power(census)
        total = weights.sum() * (offer_probability(census) / census["probability"])
        given: Array = weights / total
        return given


def narrowed(
    chances: Mapping[str, float], learned: Iterable[str], narrowing: Narrowing
) -> dict[str, float]:
    """`Narrowing.probabilities`, for a whole prediction that goes by names, as a plug-in's does.

    >>> narrowed({"cut": 0.5, "copy": 0.375, "close": 0.125}, [], Narrowing({"copy", "close"}))
    {'copy': 0.75, 'close': 0.25}
    """
    kept = {action: chance for action, chance in chances.items() if action in narrowing}
    total, unassigned = sum(kept.values()), 1 - sum(chances.values())
    if not kept or unassigned <= TIE:  # there is no need to go through all that was learned
        return {action: chance / total for action, chance in kept.items()}
    known = {*chances, *learned}
    offered = {action for action in known if action in narrowing}
    shares = narrowing.probabilities(
        np.array(list(kept.values())),
        known=len(known),
        scored=len(chances),
        unassigned=unassigned,
        offered_known=len(offered),
        is_whole=bool(narrowing.prefix) and narrowing.prefix in offered,
    )
    return dict(zip(kept, shares.tolist(), strict=True))
