"""The few numbers per event from which every figure follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from spa_core.compiler import Array
from spa_core.predictors.structures.candidates import OUTCOME, TIE

MAX_TOP_K = 100
LEFT_OUT = -1.0
"""In place of a `probability`: the event's action is not offered, so the event is not scored."""
_RANKING = OUTCOME.names or ()
_NARROW = {"probability": np.float32}


def round_depth(top_k: int) -> int:
    """How many ranks to keep or draw for this k: a round number that is at least k and 10."""
    return next(depth for depth in (10, 20, 50, MAX_TOP_K) if depth >= top_k)


@dataclass(frozen=True, eq=False)
class Trace:
    """How one predictor fared on each event, before any threshold, k or warm-up is applied."""

    confidence: Array
    """The top probability; 0 where it had nothing to say."""
    probability: Array
    """Given to the true action, or LEFT_OUT."""
    above: Array
    """How many actions outscored the true one."""
    tied: Array
    """How many share the true action's score, itself included; 0 if it had none."""
    own: Mapping[str, Array] = field(default_factory=dict)
    """The columns of the question that was asked, by name."""

    @classmethod
    def of(cls, columns: Mapping[str, Array]) -> "Trace":
        """From the arrays for the fields of a question's `outcome`, by name."""
        own = dict(columns)
        confidence, probability, above, tied = map(own.pop, _RANKING)
        return cls(confidence, probability, above, tied, own)

    @classmethod
    def viewing(cls, outcomes: Array) -> "Trace":
        """A view of a structured array of outcomes."""
        return cls.of({name: outcomes[name] for name in outcomes.dtype.names or ()})

    @classmethod
    def zeros(
        cls, events: int, outcome: np.dtype[np.void] = OUTCOME, narrow: Mapping[str, type] = _NARROW
    ) -> "Trace":
        """An empty trace with room for so many events' outcomes, with some columns `narrow`."""
        types = {name: narrow.get(name, outcome[name]) for name in outcome.names or ()}
        return cls.of({name: np.zeros(events, each) for name, each in types.items()})

    @property
    def columns(self) -> dict[str, Array]:
        """All its arrays, by name."""
        return {name: getattr(self, name) for name in _RANKING} | dict(self.own)

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, part: slice | Array) -> "Trace":
        ranking = self.confidence[part], self.probability[part], self.above[part], self.tied[part]
        return Trace(*ranking, {name: column[part] for name, column in self.own.items()})

    def __setitem__(self, part: slice | Array, source: "Trace") -> None:
        columns = self.columns
        for name, values in source.columns.items():
            columns[name][part] = values

    @property
    def counted(self) -> Array:
        """Whether each event counts, which it does unless it is LEFT_OUT."""
        return self.probability >= 0

    def is_sure(self, threshold: float) -> Array:
        """Whether its confidence was enough to answer, whatever came then."""
        return self.confidence >= max(threshold * (1 - TIE), 1e-300)

    def answered(self, threshold: float) -> Array:
        """Whether it answered on each event, of those that count."""
        answered: Array = self.is_sure(threshold) & self.counted
        return answered

    def credit(self, top_k: int = 1) -> Array:
        """The chance that the true action is among the top k when ties are broken at random."""
        places = np.minimum(top_k - np.minimum(self.above, top_k), self.tied)
        share: Array = places / np.maximum(self.tied, 1)
        return share

    def hits(self, threshold: float, top_k: int = 1) -> Array:
        """`credit`, where it answered."""
        earned: Array = self.credit(top_k) * self.answered(threshold)
        return earned

    def reciprocal_rank(self, top_k: int | None = None) -> Array:
        """The expected 1 / rank of the true action when ties are broken at random.

        With `top_k`, a rank beyond that counts as 0.
        """
        return self._expected(_reciprocal, top_k)

    def discounted_gain(self, top_k: int) -> Array:
        """Likewise 1 / log2(rank + 1), which is the NDCG where one action is right."""
        return self._expected(_discount, top_k)

    def _expected(self, gain: Callable[[Array], Array], top_k: int | None) -> Array:
        above = self.above.astype(np.intp)
        last = above + self.tied
        if top_k is not None:
            above, last = np.minimum(above, top_k), np.minimum(last, top_k)
        sums = _running_gains(gain, 1 << int(last.max(initial=0)).bit_length())
        mean: Array = (sums[last] - sums[above]) / np.maximum(self.tied, 1)
        return mean


def _reciprocal(ranks: Array) -> Array:
    return 1 / ranks


def _discount(ranks: Array) -> Array:
    discounts: Array = 1 / np.log2(ranks + 1)
    return discounts


@cache
def _running_gains(gain: Callable[[Array], Array], count: int) -> Array:
    """At each index, the sum of the gains of the ranks up to it."""
    return np.concatenate([[0.0], np.cumsum(gain(np.arange(1, count)))])
