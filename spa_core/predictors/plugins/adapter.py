"""Making a kind of `Predictor` out of a class, found in a file, a module or an entry point."""

import copyreg
import importlib
import inspect
import math
import os
import sys
import zlib
from dataclasses import replace
from functools import cache, partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from spa_core.errors import InputError, PredictorError
from spa_core.logs.log import Log
from spa_core.predictors.algorithm import Algorithm
from spa_core.predictors.event import Names
from spa_core.predictors.model import Model
from spa_core.predictors.numbering import Order, number_log
from spa_core.predictors.parameters import Parameter, Value, address_of
from spa_core.predictors.plugins.guard import guarded
from spa_core.predictors.plugins.methods import (
    BY_KEYWORD,
    has_method,
    has_own_suffixes,
    overrides,
    takes_any_keyword,
    tells_time,
)
from spa_core.predictors.plugins.model import plugin_model
from spa_core.predictors.predictor import CompiledPredictor, Predictor

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "spa_tui.predictors"
_METHODS = "a learn and a predict method, or fit and observe in place of learn"
_OWN_THRESHOLD = "own_threshold"  # in a spec, `threshold` is the common setting


class PluginPredictor(Predictor):
    """A user's own class, with all that a built-in predictor can do."""

    plain: ClassVar[type]

    def new_model(self) -> Model:
        make = partial(_construct, self.plain, self.params)
        if not issubclass(self.plain, CompiledPredictor) or overrides(self.plain):
            return plugin_model(self.title, make, adapt)
        # A built-in's subclass that only sets parameters can run at the built-in's speed.
        with guarded(self.title):
            variant: Predictor = make()
        return variant.new_model()

    def fit_base(self, log: Log, min_users: int = 5, *, order: Order = "time") -> Self:
        """Forget everything, and become what each user starts from under `--protocol new-users`.

        If the class has `fit`, that is given the log's sessions, with no END after them.
        `min_users` matters only to a subclass of Mixer.
        """
        events, names, _ = number_log(log, Names(), order, one_user=True)
        known = names(0).copy()
        model = self.new_model().fit_base(events, log.user_bounds, known, min_users)
        for slot in range(int(events["session"].max()) + 1):
            model.end_session(slot)
        self._start_empty()
        self._names, self._made_model = known, model
        return self

    @property
    def current_algorithm(self) -> Algorithm | None:
        return self.plain.algorithm if issubclass(self.plain, CompiledPredictor) else None

    def suffix_seconds(self, length: float, has_ends: bool) -> float:
        # Drawing paths takes deep copies, and a prediction for each drawn action.
        return 100e-6 if has_own_suffixes(self.plain) else 0.03 + 0.005 * length

    def __repr__(self) -> str:
        if self.name != self.plain.__name__:
            return f"create({self.spec!r})"
        return f"adapt({self.name})({self._changes(', ')})"

    @property
    def import_line(self) -> str:
        return f"from spa_core import {'adapt' if self.name == self.plain.__name__ else 'create'}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (self.plain, self.name), self.__getstate__()


def _blank(plain: type, name: str) -> Predictor:
    return object.__new__(adapt(plain, name))


def _is_predictor_class(candidate: object) -> bool:
    """Whether it is a class with `predict`, and with `learn` or else `fit` and `observe`."""
    return isinstance(candidate, type) and any(
        all(has_method(candidate, name) for name in methods)
        for methods in (("learn", "predict"), ("fit", "observe", "predict"))
    )


def adapt(plain: Any, name: str | None = None) -> type[Predictor]:
    """The kind of predictor that a class with `learn` and `predict` stands for.

    `name` is what `-p` takes for it, by default its file or module and its own name.

    >>> class Again:
    ...     last = None
    ...     def learn(self, action):
    ...         self.last = action
    ...     def predict(self):
    ...         return self.last
    >>> predictor = adapt(Again)()
    >>> predictor.learn("undo")
    >>> predictor.predict()
    [Prediction(action='undo', probability=1.0)]
    """
    if not _is_predictor_class(plain):
        shown = getattr(plain, "__name__", type(plain).__name__)
        raise PredictorError(f"{shown} must be a class with {_METHODS}.")
    if issubclass(plain, PluginPredictor) or (issubclass(plain, Predictor) and plain.is_built_in()):
        return cast(type[Predictor], plain)
    return _adapted(plain, name or address_of(plain))


@cache
def _adapted(plain: type, name: str) -> type[Predictor]:
    title = vars(plain).get("title")
    members = {
        "__doc__": plain.__doc__ or "A predictor of your own.",
        "__module__": __name__,
        "plain": plain,
        "name": name,
        "title": title if isinstance(title, str) else plain.__name__,
        "parameters": _parameters_of(plain),
        "tells_time": tells_time(plain),
    }
    return type(plain.__name__, (PluginPredictor,), members)


# Finding the class


def in_file(file: str, name: str | None) -> type[Predictor]:
    """The named class of a Python file, or its only predictor."""
    path = Path(os.path.expanduser(file))  # noqa: PTH111 - Path.expanduser can raise
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from None
    kind = _chosen(_executed(path.resolve(), source), file, name)
    # Another process cannot import the class, so a pickle of it says which file to run.
    origin = str(path.resolve()), kind.name.rpartition(":")[2]
    if issubclass(kind, PluginPredictor):
        copyreg.pickle(kind, lambda predictor: (_blank_from_file, origin, predictor.__getstate__()))
    return kind


def _blank_from_file(file: str, name: str) -> Any:
    return object.__new__(in_file(file, name))


def in_module(module: str, name: str) -> type[Predictor]:
    """The named class of a module that can be imported."""
    with guarded(f"Importing {module}"):
        imported = importlib.import_module(module)
    return _chosen(imported, module, name)


@cache
def _executed(path: Path, source: bytes) -> ModuleType:
    """Run once per version of the file, leaving no `__pycache__` beside it."""
    name = f"{path.stem.replace('.', '_')}_{zlib.crc32(os.fsencode(path)):08x}"
    loader = SourceFileLoader(name, str(path))
    module = module_from_spec(ModuleSpec(name, loader, origin=str(path)))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # it may import the files beside it
    with guarded(f"Loading {path.name}"):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _chosen(module: ModuleType, where: str, name: str | None) -> type[Predictor]:
    defined = [
        key
        for key, value in vars(module).items()
        if _is_predictor_class(value) and value.__module__ == module.__name__
    ]
    if name is None and len(defined) == 1:
        name = defined[0]
    if name is None or not hasattr(module, name):
        problem = f"{where} has no class {name}." if name else f"Name a class, as in {where}:Mine."
        found = f"Its predictors: {', '.join(defined)}."
        lack = f"None of its classes has {_METHODS}."
        raise InputError(f"{problem} {found if defined else lack}")
    return adapt(getattr(module, name), f"{where}:{name}")


def entry_points() -> "dict[str, EntryPoint]":
    """What installed packages offer, by name. Looking takes tens of milliseconds."""
    from importlib import metadata

    found = metadata.entry_points(group=ENTRY_POINT_GROUP)
    return {point.name.lower().replace("_", "-"): point for point in found}


def from_entry_point(name: str, point: "EntryPoint") -> type[Predictor]:
    """The class that an installed package offers under `name`."""
    with guarded(f"Loading {name} from {point.value}"):
        return adapt(point.load(), name)


# Its parameters


def _parameters_of(plain: type) -> tuple[Parameter, ...]:
    """Those it declares, if its constructor takes them; else its numeric and boolean defaults."""
    arguments = inspect.signature(plain).parameters
    takes_any = takes_any_keyword(plain)
    listed = getattr(plain, "parameters", ())
    declared = {
        each.name: each
        for each in (listed if isinstance(listed, tuple | list) else ())
        if isinstance(each, Parameter) and (takes_any or each.name in arguments)
    }
    inferred = {
        name: _inferred(each)
        for name, each in arguments.items()
        if each.kind in BY_KEYWORD
        and isinstance(each.default, int | float)
        and math.isfinite(each.default)
    }
    found = inferred | declared
    for name, each in arguments.items():
        if each.kind in BY_KEYWORD and each.default is each.empty and name not in found:
            raise PredictorError(f"{plain.__name__} cannot be made: give {name!r} a default.")
    if "threshold" in found:
        found["threshold"] = replace(found["threshold"], name=_OWN_THRESHOLD)
    return tuple(found.values())


def _construct(plain: type, params: dict[str, Value]) -> Any:
    """An instance of `plain`, from the values of `_parameters_of(plain)`."""
    arguments = inspect.signature(plain).parameters
    keywords: dict[str, object] = dict(params)
    if _OWN_THRESHOLD in keywords and _OWN_THRESHOLD not in arguments:
        keywords["threshold"] = keywords.pop(_OWN_THRESHOLD)
    for name in keywords.keys() & arguments.keys():
        if isinstance(arguments[name].default, bool):
            keywords[name] = bool(keywords[name])
    return plain(**keywords)


def _inferred(argument: inspect.Parameter) -> Parameter:
    """A parameter whose range and step are guessed from the size of its default."""
    name, default = argument.name, argument.default
    if isinstance(default, bool):
        return Parameter(name, int(default), 0, 1, 1, "Off (0) or on (1).")
    size: Value = abs(default)
    if isinstance(default, int) and argument.annotation not in (float, "float"):
        step: Value = 10 ** max(len(str(size)) - 2, 0)
        low, high = min(step, size), max(4 * size, 10)
    else:
        default = float(default)
        unit = 10.0 ** math.floor(math.log10(size)) if size else 0.1
        step, low, high = unit / 2, 0.0, 1.0 if unit == 0.1 else max(4.0 * size, 10 * unit)
    low = -high if default < 0 else low
    return Parameter(name, default, low, high, step, "From its constructor.", bounded=False)
