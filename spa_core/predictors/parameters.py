"""One declaration per parameter drives validation, the command line, tuning, search and docs."""

import math
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Literal, Self, TypeAlias

from spa_core.errors import InputError

Value: TypeAlias = int | float
_SWITCHES = {"false": 0, "off": 0, "no": 0, "true": 1, "on": 1, "yes": 1, "auto": -1}


@dataclass(frozen=True)
class Parameter:
    """A number to tune. It is a whole number if its default is an `int`.

    >>> Parameter("depth", 3, low=1, high=7, step=2, help="How many actions count.").values()
    [1, 3, 5, 7]
    """

    name: str
    default: Value
    low: Value
    high: Value
    step: Value
    help: str
    searched: bool = True
    """False for one that is not about accuracy, such as a memory cap."""
    bounded: bool = True
    """False if `low` and `high` are only guesses, which guide tuning but refuse no value."""
    needs_times: bool = False
    """True for one that has no effect on events without times."""
    when_shared: Value | None = None
    """For a memory limit: its default in a model that all users share. A predictor has one."""

    @property
    def is_whole(self) -> bool:
        """Whether it takes only whole numbers."""
        return isinstance(self.default, int)

    def checked(self, value: object, owner: str) -> Value:
        """`value`, which may be text, as a number in range."""
        if isinstance(value, str) and self.is_whole and self.high == 1:
            value = _SWITCHES.get(value.lower(), value)
        try:
            number = float(value) if isinstance(value, str | Real) else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        in_range = self.low <= number <= self.high if self.bounded else math.isfinite(number)
        if not in_range or (self.is_whole and not number.is_integer()):
            kind = "a whole number" if self.is_whole else "a number"
            wanted = f"{kind} from {self.low:g} to {self.high:g}" if self.bounded else kind
            raise InputError(f"{owner}: {self.name} must be {wanted}, not {value!r}.")
        return int(number) if self.is_whole else number

    def stepped(self, value: Value, steps: int) -> Value:
        """The value `steps` steps away, on the grid of steps and within range."""
        position = round((value - self.default) / self.step, 6)
        nearest = math.floor(position) if steps > 0 else math.ceil(position)
        moved = round(self.default + (nearest + steps) * self.step, 10)
        low, high = min(self.low, value), max(self.high, value)
        return self.checked(min(max(moved, low), high), self.name)

    def values(self) -> list[Value]:
        """Every value that stepping reaches, from low to high."""
        found = [self.checked(self.low, self.name)]
        while found[-1] < self.high:
            found.append(self.stepped(found[-1], 1))
        return found


class Tunable:
    """A predictor's kind and parameters, and the ways in which they are written."""

    name: ClassVar[str]
    """On the command line."""
    title: ClassVar[str]
    """On the screen."""
    parameters: ClassVar[tuple[Parameter, ...]] = ()
    adjustable: ClassVar[tuple[str, ...]] = ()
    """The parameters that do not shape the model, so that a saved one loads with other values."""
    tuned_first: ClassVar[str] = ""
    """The setting that gains most from tuning, if that is not its first parameter."""
    _serves: Literal["one user", "everyone"] = "one user"
    _open_limit = ""  # the name of its memory limit, if no value was given for that

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("spa_core."):  # a user's subclass gets names of its own
            cls.name, cls.title = address_of(cls), vars(cls).get("title", cls.__name__)

    def __init__(self, /, **params: Value | str) -> None:
        declared = {parameter.name: parameter for parameter in self.parameters}
        if unknown := params.keys() - declared.keys():
            hint = f"It has: {', '.join(declared)}." if declared else "It has none."
            raise InputError(f"{self.name} has no parameter {min(unknown)!r}. {hint}")
        self.params: dict[str, Value] = {
            name: each.checked(params[name], self.name) if name in params else each.default
            for name, each in declared.items()
        }
        for name in self._shared_limit().keys() - params.keys():
            self._open_limit = name

    @classmethod
    def _shared_limit(cls) -> dict[str, Value]:
        return {each.name: each.when_shared for each in cls.parameters if each.when_shared}

    def with_params(self, /, **changes: Value | str) -> Self:
        """One of the same kind that has learned nothing, with some parameters changed."""
        chosen = {name: each for name, each in self.params.items() if name != self._open_limit}
        changed = type(self)(**(chosen | changes))
        if self._serves != changed._serves:
            changed._serve(self._serves)
        return changed

    def shared(self, is_shared: bool = True) -> Self:
        """The same kind, with the default memory limit for a model that all users share.

        With False, it has the default for one user's model. A limit that was given is kept. If
        the result is not this very predictor, it has learned nothing.

        >>> from spa_core import Mixer
        >>> Mixer().shared(), Mixer(memory=50).shared()
        (Mixer(memory=256), Mixer(memory=50))
        """
        if is_shared == (self._serves == "everyone") or not self._shared_limit():
            return self
        changed = self.with_params()
        changed._serve("everyone" if is_shared else "one user")
        return changed

    def _serve(self, whom: Literal["one user", "everyone"]) -> None:
        self._serves = whom
        if self._open_limit:
            self.params[self._open_limit] = self.defaults[self._open_limit]

    @property
    def defaults(self) -> dict[str, Value]:
        """What each parameter is if none is given. A limit's depends on whether it is `shared`."""
        usual = {each.name: each.default for each in self.parameters}
        return usual | self._shared_limit() if self._serves == "everyone" else usual

    @classmethod
    def summary(cls) -> str:
        """The idea in a sentence: the first paragraph of its docstring."""
        return " ".join((cls.__doc__ or "").strip().split("\n\n")[0].split())

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether it is one of ours, and not a plug-in or a subclass."""
        return cls.__module__.startswith("spa_core.predictors.algorithms.")

    @property
    def changed_params(self) -> dict[str, Value]:
        """The parameters that differ from their default, for one user or for a shared model."""
        defaults = self.defaults
        return {
            each.name: value
            for each in self.parameters
            if (value := self.params[each.name]) != each.default or value != defaults[each.name]
        }

    @property
    def spec(self) -> str:
        """What `-p` takes for this predictor, such as "fxl:k=3"."""
        return f"{self.name}:{self._changes(',')}" if self.changed_params else self.name

    @property
    def label(self) -> str:
        """Its title and changed parameters, such as "FxL k=3"."""
        defaults = self.defaults
        changes = (f"{k}={value:g}" for k, value in self.params.items() if value != defaults[k])
        return " ".join([self.title, *changes])

    @property
    def import_line(self) -> str:
        """The import that its `repr` needs in order to run."""
        module = "spa_core" if self.is_built_in() else type(self).__module__
        return f"from {module} import {type(self).__name__}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._changes(', ')})"

    def _changes(self, separator: str) -> str:
        return separator.join(f"{name}={value}" for name, value in self.changed_params.items())


def address_of(plain: type) -> str:
    """What `-p` takes for a class; its bare name if it is in no file that could be named."""
    module = sys.modules.get(plain.__module__)
    file = getattr(module, "__file__", None)
    if not file or not file.endswith(".py") or "." in plain.__qualname__:
        return plain.__name__
    return f"{plain.__module__ if module and module.__package__ else file}:{plain.__name__}"


def parse_settings(text: str, names: Iterable[str] = ()) -> dict[str, str]:
    """The values in "k=3,power=2", by name. Commas or spaces separate the settings.

    A name that differs from one of `names` only in letter case, or by "-" for "_", gets that
    spelling. Any other name stays as typed, for the caller to accept or refuse.
    """
    known = list(names)
    spellings = {name.lower(): name for name in known}
    settings = {}
    for setting in re.findall(r"[^,\s]+", "=".join(map(str.strip, text.split("=")))):
        name, equals, value = setting.partition("=")
        if name not in known:
            name = spellings.get(name.lower().replace("-", "_"), name)
        if not equals:
            raise InputError(f"{name!r} needs a value. Write each setting as name=value.")
        settings[name] = value
    return settings
