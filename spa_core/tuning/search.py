"""Searching one predictor's declared ranges: a parameter at a time, from coarse to fine."""

from collections.abc import Generator, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from spa_core.predictors.base import Predictor
from spa_core.predictors.parameters import Parameter, Value

NEGLIGIBLE = 1e-4
"""A gain in hit rate too small to change a parameter for."""
_COARSE = 6
_ROUNDS = 3

Steps: TypeAlias = Generator[list[Predictor], list[float], None]
"""Yields predictors to try and is sent their hit rates, so that searches can share the cores."""


def spread(parameter: Parameter, count: int) -> list[Value]:
    """At most `count` of its values, from end to end; whole numbers closer at the low end."""
    values = parameter.values()
    if len(values) <= count:
        return values
    places = np.linspace(0, 1, count) ** (2 if parameter.is_whole else 1)
    places = places * (len(values) - count) + np.arange(count)
    return [values[place] for place in places.round().astype(int).tolist()]


class Search:
    def __init__(self, start: Predictor, parameters: Sequence[Parameter]) -> None:
        self.best = start
        self.parameters = parameters
        self.rates: dict[str, float] = {}
        """By spec."""

    @property
    def expected_trials(self) -> int:
        return 1 + 2 * _COARSE * len(self.parameters)

    def steps(self) -> Steps:
        unsettled = list(self.parameters)
        for round_ in range(_ROUNDS):
            for parameter in self.parameters:
                if parameter in unsettled:
                    before = self.best
                    yield from self._along(parameter, coarse=round_ == 0)
                    unsettled = unsettled if self.best is before else list(self.parameters)
                    unsettled.remove(parameter)

    def _along(self, parameter: Parameter, *, coarse: bool) -> Steps:
        name = parameter.name
        values = sorted({*parameter.values(), self.best.params[name]})
        here = values.index(self.best.params[name])
        places = {here, max(here - 1, 0), min(here + 1, len(values) - 1)}
        if coarse:
            places = {here, *map(values.index, spread(parameter, _COARSE))}
        tried: set[int] = set()
        while fresh := sorted(places - tried, key=lambda place: (abs(place - here), place)):
            yield from self._try(name, (values[place] for place in fresh))
            tried |= places
            here = values.index(self.best.params[name])
            below = max((place for place in tried if place < here), default=-1)
            above = min((place for place in tried if place > here), default=len(values))
            places = {(below + here + 1) // 2, (here + above) // 2}

    def _try(self, name: str, values: Iterable[Value]) -> Steps:
        candidates = [self.best.with_params(**{name: value}) for value in values]
        if new := [each for each in candidates if each.spec not in self.rates]:
            rates = yield new
            self.rates.update(zip((each.spec for each in new), rates, strict=True))
        for each in candidates:
            if self.rates[each.spec] > self.rates[self.best.spec] + NEGLIGIBLE:
                self.best = each
