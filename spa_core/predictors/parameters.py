"""One declaration per parameter drives validation, the command line, tuning, search and docs."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

from spa_core.errors import InputError

Value: TypeAlias = int | float


@dataclass(frozen=True)
class Parameter:
    """A number to tune. It is a whole number if its default is an `int`."""

    name: str
    default: Value
    low: Value
    high: Value
    step: Value
    help: str
    searched: bool = True
    """False for one that is not about accuracy, such as a memory cap."""

    @property
    def is_whole(self) -> bool:
        return isinstance(self.default, int)

    @property
    def range_text(self) -> str:
        return f"{'a whole' if self.is_whole else 'a'} number from {self.low:g} to {self.high:g}"

    def checked(self, value: object, owner: str) -> Value:
        """`value`, which may be text, as a number in range."""
        try:
            number = float(value) if isinstance(value, str | Real) else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if not self.low <= number <= self.high or (self.is_whole and not number.is_integer()):
            raise InputError(f"{owner}: {self.name} must be {self.range_text}, not {value!r}.")
        return int(number) if self.is_whole else number

    def stepped(self, value: Value, steps: int) -> Value:
        """The value `steps` steps away, on the grid of steps and within range."""
        position = round((value - self.default) / self.step, 6)
        nearest = math.floor(position) if steps > 0 else math.ceil(position)
        moved = round(self.default + (nearest + steps) * self.step, 10)
        return self.checked(min(max(moved, self.low), self.high), self.name)

    def values(self) -> list[Value]:
        """Every value that stepping reaches, from low to high."""
        found = [self.checked(self.low, self.name)]
        while found[-1] < self.high:
            found.append(self.stepped(found[-1], 1))
        return found
