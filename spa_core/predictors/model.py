"""What a predictor has learned, behind the interface that every run drives."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.events import Names
from spa_core.predictors.structures.ballot import LISTED, OUTCOME

NO_OUTCOMES = np.zeros(0, OUTCOME)
NO_LISTS = np.zeros((0, 0), LISTED)


class Evidence(NamedTuple):
    """One term of an action's probability."""

    source: str
    """Where it comes from. "{context}" stands for the last `order` actions."""
    detail: str
    """The counts and weights behind it."""
    share: float
    """Its part of the probability; the parts add up to the whole."""
    order: int = 0


class Model(ABC):
    """Works on numbered events, many at a time. `Predictor` is its face for one at a time."""

    @abstractmethod
    def run(
        self, events: Array, names: Names, outcomes: Array = NO_OUTCOMES, lists: Array = NO_LISTS
    ) -> None:
        """Predict each event and then, unless it is a probe, learn it.

        The last `len(outcomes)` events are judged into `outcomes`, and their best candidates fill
        the lines of `lists`, if it has any columns.
        """

    @abstractmethod
    def clone(self) -> Self:
        """An independent copy."""

    def restarted(self, origin: Self) -> Self:
        """A model like `origin`, of which this one was cloned. It may reuse this one's memory."""
        return origin.clone()

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The size of what has been learned."""

    @property
    @abstractmethod
    def known_actions(self) -> int:
        """How many different actions it has learned; they have the lowest numbers."""

    @abstractmethod
    def last_seen(self, actions: Array) -> Array:
        """For each known action, how many events had been learned when it last came."""

    @abstractmethod
    def evidence(self, action: int) -> list[Evidence]:
        """The terms of the probability that the probe just run gave to `action`."""

    @property
    def unassigned(self) -> float:
        """The probability that the probe just run kept for actions that it could not name."""
        return 0.0
