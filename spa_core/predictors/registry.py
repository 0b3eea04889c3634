"""Predictors by name."""

import re
import warnings
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path

from spa_core.errors import InputError
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.parameters import parse_settings
from spa_core.predictors.plugins import adapter
from spa_core.predictors.plugins.methods import overrides
from spa_core.predictors.predictor import AnyBase, Predictor
from spa_core.predictors.saving import read_file
from spa_core.progress import Progress, silent

PUBLISHED = ("ipam", "onisi", "jacobs-blockeel", "active-lezi", "fxl", "adaptive-fxl")
"""The six predictors that Hartmann and Schreiber compared."""
ALL_PUBLISHED = "published"
"""The name that stands for all of those, wherever several predictors can be given."""
DEFAULT_LINE_UP = ("mixer", *PUBLISHED, "markov", "frequent")
_BY_NAME = {kind.name: kind for kind in BUILT_IN}
_FILE = re.compile(r"(?P<where>.+?\.py)(?::(?P<name>\w+))?(?::(?P<settings>.*))?", re.I)
_MODULE = re.compile(r"(?P<where>\w[\w.]*):(?P<name>[^\W\d]\w*)(?::(?P<settings>.*))?")


def available() -> dict[str, type[Predictor]]:
    """Every kind of predictor, by name. It loads those of installed packages, so it is slow."""
    kinds = dict(_BY_NAME)
    for name, point in adapter.entry_points().items():
        try:
            kinds.setdefault(name, adapter.from_entry_point(name, point))
        except InputError as error:
            warnings.warn(str(error), stacklevel=2)
    return kinds


def expanded(spec: str) -> list[str]:
    """The specs that one stands for: six for `published`, each with its settings, or else itself.

    >>> expanded("published:threshold=0.5")[:2], expanded("fxl")
    (['ipam:threshold=0.5', 'onisi:threshold=0.5'], ['fxl'])
    """
    if _spelling(spec) != ALL_PUBLISHED:
        return [spec]
    _, colon, settings = spec.partition(":")
    return [name + colon + settings for name in PUBLISHED]


def create(spec: str | type | Predictor) -> Predictor:
    """The predictor that `-p` stands for, or one of a plain class with its defaults.

    A spec is `NAME`, `file.py:Class` or `module:Class`, then optionally `:param=value,…`. A
    predictor is returned as it is, unless its class overrides methods that a run must call. It
    then gives a new one, of the adapted class.

    >>> create("fxl:k=3")
    FxL(k=3)
    """
    if isinstance(spec, Predictor):
        if not overrides(type(spec)):
            return spec
        adapted = adapter.adapt(type(spec))(**spec.changed_params)
        return adapted.on_base(spec.base) if spec.base else adapted
    if not isinstance(spec, str):
        return adapter.adapt(spec)()
    kind, settings = parse_spec(spec)
    return kind(**settings)


def parse_spec(spec: str, *extra: str) -> tuple[type[Predictor], dict[str, str]]:
    """The class that a spec names, and its settings: its parameters, and any named `extra`."""
    kind, settings = _kind_and_settings(spec.strip())
    try:
        return kind, parse_settings(settings, [*(each.name for each in kind.parameters), *extra])
    except InputError as error:
        raise InputError(f"In {spec!r}, {error}") from None


def load(
    path: str | Path,
    kind: str | type | None = None,
    progress: Progress = silent,
    *,
    base: AnyBase | None = None,
) -> Predictor:
    """The predictor that `save` wrote. For a class of your own, give the class or its spec.

    A user who started from a base needs `base`: the same one, or a newer one.

    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     create("fxl:k=3").save(f"{folder}/model.spa")
    ...     load(f"{folder}/model.spa")
    FxL(k=3)
    """
    saved = read_file(path)
    if kind is not None:
        return type(create(kind)).from_saved(saved, path, progress, base=base)
    if saved.own:
        raise InputError(
            f"{path} holds your own {saved.predictor!r:.60}, and loading never runs code that a "
            "file names. Give the class too: load(path, MyClass)."
        )
    if saved.predictor not in _BY_NAME:
        raise InputError(f"{path} holds {saved.predictor!r:.60}, which needs a newer spa-tui.")
    return _BY_NAME[saved.predictor].from_saved(saved, path, progress, base=base)


def names_code(spec: str) -> bool:
    """Whether `create` would run a file or import a module that the spec itself names."""
    spec = spec.strip()
    if _spelling(spec) in _BY_NAME:
        return False
    if _FILE.fullmatch(spec):
        return True
    return bool(_MODULE.fullmatch(spec)) and _spelling(spec) not in adapter.entry_points()


def _spelling(spec: str) -> str:
    return spec.partition(":")[0].strip().lower().replace("_", "-")


def _kind_and_settings(spec: str) -> tuple[type[Predictor], str]:
    name, _, settings = spec.partition(":")
    spelling = _spelling(spec)
    if spelling in _BY_NAME:
        return _BY_NAME[spelling], settings
    if spelling == ALL_PUBLISHED:
        raise InputError(
            f"{ALL_PUBLISHED} names six predictors, and only one can be used here. "
            f"Choose from: {', '.join(PUBLISHED)}."
        )
    if found := _FILE.fullmatch(spec):
        return adapter.in_file(found["where"], found["name"]), found["settings"] or ""
    points = adapter.entry_points()
    if spelling in points:
        return adapter.from_entry_point(spelling, points[spelling]), settings
    known = [*_BY_NAME, *points]
    close = get_close_matches(spelling, [*known, ALL_PUBLISHED], n=1)
    found = _MODULE.fullmatch(spec)
    # "fxll:k" could name a module, but is taken for a typo unless there is such a module.
    if found and (not close or "." in name or find_spec(name)):
        return adapter.in_module(found["where"], found["name"]), found["settings"] or ""
    hint = f"Did you mean {close[0]}? " if close else ""
    raise InputError(
        f"Unknown predictor {name!r}. {hint}Choose from: {', '.join(known)}, "
        "or give your own as my_file.py:MyClass."
    )
