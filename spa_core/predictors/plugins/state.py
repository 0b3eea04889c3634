"""Saving what a plug-in's instance holds as data, and restoring it.

The state is a JSON list of steps, and the bytes that some of them take. A value in a step is a JSON
scalar, or `[n]` for the nth object that was made. Object 0 is the instance itself.

    ["bytes", length]                        make the next so many bytes
    ["named", name]                          take a class, function or marker from `_Catalogue`
    ["new", class name, *parts]              make an object, as its `_Form` says
    ["items", object, *items]                fill a container
    ["attributes", object, name, value, …]   set attributes
    ["state", object, state]                 call `__setstate__`

Unlike a pickle, it has no step that imports or calls what it names. A name is looked up among the
types listed here and the code beside the class that the caller gave.
"""

import array
import ast
import gc
import itertools
import json
import logging
import math
import os
import random
import re
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from spa_core.compiler import Array
from spa_core.errors import PredictorError
from spa_core.predictors.built_in import BUILT_IN
from spa_core.predictors.model import Prediction
from spa_core.predictors.plugins.guard import guarded, is_users_file
from spa_core.predictors.predictor import CALLED_BY_RUNS, CompiledPredictor, Predictor
from spa_core.predictors.saving import BYTES, STEPS, Damaged, require

Adapt: TypeAlias = Callable[[type, str], type]
"""`adapt`, which makes the kind of a plug-in that the instance holds."""

_SCALARS = frozenset([type(None), bool, int, float, str])


def save_instance(instance: Any, title: str) -> dict[str, Array]:
    """Arrays for all that it holds. What is not data raises a `PredictorError` that names it."""
    writer = _Writer(instance, title)
    with guarded(f"Saving {title}"), _without_garbage_collection():
        writer.write()
        steps = json.dumps(writer.steps, separators=(",", ":"), check_circular=False).encode()
    content = b"".join(writer.content)
    return {STEPS: np.frombuffer(steps, np.uint8), BYTES: np.frombuffer(content, np.uint8)}


def load_instance(instance: Any, title: str, arrays: dict[str, Array], adapt: Adapt) -> None:
    """Fill a new instance with what `save_instance` returned."""
    require([name in arrays for name in (STEPS, BYTES)])
    reader = _Reader(instance, title, arrays[BYTES].tobytes(), adapt)
    try:
        with _without_garbage_collection():
            for step in json.loads(arrays[STEPS].tobytes()):
                reader.follow(step)
    except (PredictorError, MemoryError):
        raise
    except Exception as error:
        raise Damaged from error


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pause the collector, which would scan the new objects again and again, and free none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


# The types that can be saved


class _Form(NamedTuple):
    """How to take apart the objects of one type, and put them together again."""

    parts: Callable[[Any], Sequence[Any]] = lambda value: ()
    """What it takes to make one."""
    make: Callable[..., Any] = lambda kind, *parts: kind(*parts)
    items: Callable[[Any], Sequence[Any]] | None = None
    """What is put in afterwards, and so may refer back to it."""
    fill: Callable[[Any, list[Any]], object] = lambda value, items: None


def _immutable(base: Any) -> _Form:
    if base in (tuple, frozenset):
        return _Form(lambda value: [*base.__iter__(value)], lambda k, *all: base.__new__(k, all))
    return _Form(base.__getnewargs__, base.__new__)


def _collection(base: Any, add_all: Callable[[Any, Any], object]) -> _Form:
    def fill(value: Any, items: list[Any]) -> None:
        base.clear(value)
        add_all(value, items)

    return _Form(make=_empty(base), items=lambda value: [*base.__iter__(value)], fill=fill)


def _mapping(base: Any) -> _Form:
    def fill(value: Any, items: list[Any]) -> None:
        base.clear(value)
        for key, item in _pairs(items):
            base.__setitem__(value, key, item)

    return _Form(make=_empty(base), items=lambda value: _flat(base.items(value)), fill=fill)


def _empty(base: Any) -> Callable[[type], Any]:
    return lambda kind: base.__new__(kind)


def _flat(pairs: Iterable[tuple[Any, Any]]) -> list[Any]:
    return [*itertools.chain.from_iterable(pairs)]


def _pairs(flat: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)


def _fill_defaultdict(value: Any, items: list[Any]) -> None:
    defaultdict.default_factory.__set__(value, items[0])  # type: ignore[misc, union-attr]
    _FORMS[dict].fill(value, items[1:])


def _new_deque(kind: Any, longest: int | None) -> Any:
    made = deque.__new__(kind)
    deque.__init__(made, (), longest)
    return made


def _array_parts(value: Any) -> Sequence[Any]:
    order = "F" if value.flags.fnc else "C"
    if value.dtype.hasobject and value.dtype != object:
        return [value]  # not plain data, so the writer refuses it
    content = [None] * value.size if value.dtype == object else value.tobytes(order)
    return dtype_to_descr(value.dtype), value.shape, order, content


def _new_array(kind: type, layout: Any, shape: tuple[int, ...], order: Any, content: Any) -> Any:
    if isinstance(content, list):
        return np.empty(len(content), object).reshape(shape, order=order)
    return np.frombuffer(bytearray(content), descr_to_dtype(layout)).reshape(shape, order=order)


def _fill_array(value: Array, items: list[Any]) -> None:
    for index, item in zip(np.ndindex(value.shape), items, strict=True):
        value[index] = item


def _new_generator(kind: Any, state: dict[str, Any]) -> Any:
    require(state["bit_generator"] in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"))
    made = kind(bits := getattr(np.random, state["bit_generator"])())
    if isinstance(made, np.random.RandomState):
        made.set_state(state)
    else:
        bits.state = state
    return made


def _cell_items(cell: CellType) -> Sequence[Any]:
    return [] if cell == CellType() else [cell.cell_contents]


_FORMS: dict[type, _Form] = {
    object: _Form(make=_empty(object)),
    SimpleNamespace: _Form(make=_empty(SimpleNamespace)),
    random.Random: _Form(make=_empty(random.Random)),
    **{base: _immutable(base) for base in (tuple, frozenset, str, float)},
    int: _Form(lambda value: [hex(value), 16], int.__new__),
    list: _collection(list, list.extend),
    set: _collection(set, set.update),
    deque: _collection(deque, deque.extend)._replace(parts=lambda v: [v.maxlen], make=_new_deque),
    dict: _mapping(dict),
    Counter: _mapping(dict),
    OrderedDict: _mapping(OrderedDict),
    defaultdict: _Form(
        make=_empty(defaultdict),
        items=lambda value: [value.default_factory, *_flat(dict.items(value))],
        fill=_fill_defaultdict,
    ),
}
"""Types that a user's class may extend. Their objects may have attributes too."""

_VALUES: dict[type, _Form] = {
    np.ndarray: _Form(
        _array_parts,
        _new_array,
        lambda value: [*value.flat] if value.dtype == object else [],
        _fill_array,
    ),
    np.generic: _Form(lambda value: [np.array(value)], lambda kind, whole: whole[()]),
    np.dtype: _Form(lambda value: [dtype_to_descr(value)], lambda k, text: descr_to_dtype(text)),
    np.random.Generator: _Form(lambda value: [value.bit_generator.state], _new_generator),
    np.random.RandomState: _Form(lambda value: [value.get_state(legacy=False)], _new_generator),
    array.array: _Form(lambda value: [value.typecode, value.tolist()]),
    bytearray: _Form(lambda value: [bytes(value)], lambda kind, content: kind(memoryview(content))),
    complex: _Form(lambda value: [value.real, value.imag]),
    Fraction: _Form(lambda value: value.as_integer_ratio()),
    Decimal: _Form(lambda value: [str(value)]),
    range: _Form(lambda value: [value.start, value.stop, value.step]),
    itertools.count: _Form(lambda value: ast.literal_eval(f"[{repr(value)[6:-1]}]")),
    date: _Form(lambda value: value.timetuple()[:3]),
    datetime: _Form(
        lambda value: [value.fold, *value.timetuple()[:6], value.microsecond, value.tzinfo],
        lambda kind, fold, *fields: kind(*fields, fold=fold),
    ),
    timedelta: _Form(lambda value: [value.days, value.seconds, value.microseconds]),
    timezone: _Form(lambda value: value.__getinitargs__()),
    ZoneInfo: _Form(lambda value: [value.key]),
    type(Path()): _Form(lambda value: [str(value)]),
    re.Pattern: _Form(lambda value: [value.pattern, value.flags], lambda k, *p: re.compile(*p)),
    logging.Logger: _Form(lambda value: [value.name], lambda kind, name: logging.getLogger(name)),
}
"""Types that are made by a library's code, which is given nothing but plain data."""

_CALLABLE_PARTS: dict[type, _Form] = {
    partial: _Form(
        lambda value: [value.func, value.args, *_flat(value.keywords.items())],
        lambda kind, call, arguments, *flat: kind(call, *arguments, **dict(_pairs(flat))),
    ),
    CellType: _Form(
        items=_cell_items, fill=lambda cell, items: setattr(cell, "cell_contents", *items)
    ),
}
_WITH_ATTRIBUTES = {SimpleNamespace, random.Random, Counter, OrderedDict}
_WITHOUT_STATE = {*_VALUES, *_CALLABLE_PARTS, *_FORMS} - _WITH_ATTRIBUTES
_ENUM = _Form(lambda member: [member.value])
_METHODS = (MethodType, BuiltinMethodType, MethodWrapperType)
_FACTORIES: tuple[Any, ...] = (
    *(bool, int, float, str, tuple, list, set, frozenset, dict, Counter, OrderedDict, defaultdict),
    *(deque, Fraction, Decimal, SimpleNamespace, len, min, max, sum, abs, np.zeros, np.ones),
    *(np.float32, np.float64, np.int32, np.int64, math.log, math.log1p, math.exp, math.sqrt),
)
"""The classes and functions of libraries that may be held as such, as a defaultdict holds one."""
_METHOD_OWNERS = (dict, list, set, deque, random.Random, np.random.Generator, itertools.count)
_SPECIAL_METHODS = ("__len__", "__next__", "__getitem__", "__contains__")
_PREDICTOR_METHODS = (*CALLED_BY_RUNS, "explain")


class _Traits(NamedTuple):
    """What saving needs to know of a class."""

    form: _Form | None
    """None if its objects hold something that cannot be reached."""
    is_from_plain_data: bool
    has_state: bool
    """Whether its objects may have attributes, or a `__getstate__` in their place."""
    has_setstate: bool
    has_own_hash: bool
    is_predictor: bool
    slots: dict[str, MemberDescriptorType]


@cache
def _traits(kind: Any) -> _Traits:
    base = next(each for each in kind.__mro__ if each in _FORMS)
    native = next(k for k in kind.__mro__ if isinstance(vars(k).get("__new__"), BuiltinMethodType))
    inherited = _FORMS[base] if issubclass(base, native) else None  # else C code holds its data
    form = _ENUM if issubclass(kind, Enum) else (_VALUES | _CALLABLE_PARTS).get(kind, inherited)
    members = {name: each for k in kind.__mro__[::-1] for name, each in vars(k).items()}
    return _Traits(
        form,
        is_from_plain_data=kind in _VALUES or form is _ENUM or base in (str, int, float),
        has_state=form is not _ENUM and kind not in _WITHOUT_STATE and not issubclass(kind, type),
        has_setstate="__setstate__" in members,
        has_own_hash=members["__hash__"] not in (None, object.__hash__),
        is_predictor=issubclass(kind, Predictor),
        slots={n: each for n, each in members.items() if isinstance(each, MemberDescriptorType)},
    )


def _class_of(value: Any) -> Any:
    """numpy has a class for each type of scalar and for each dtype, which are all saved alike."""
    if isinstance(value, np.generic):
        return np.generic
    return np.dtype if isinstance(value, np.dtype) else type(value)


def _is_plain(value: Any) -> bool:
    """Whether it holds only data, so that using it runs no code of the user's."""
    if type(value) in (tuple, list, dict):
        return all(map(_is_plain, value.items() if type(value) is dict else value))
    if isinstance(value, np.ndarray):
        return not value.dtype.hasobject
    return type(value) in _SCALARS or isinstance(value, bytes | timedelta | tzinfo | np.generic)


# The code that a file may refer to


class _Catalogue:
    """By name: the library types above, and what the files around a user's class define."""

    def __init__(self, plain: type) -> None:
        types = (*_FORMS, *_VALUES, *_CALLABLE_PARTS, *BUILT_IN, Prediction)
        self.classes: dict[str, type] = {kind.__name__: kind for kind in types}
        self.classes["Path"] = self.classes.pop(type(Path()).__name__)
        self.named: dict[str, Any] = {each.__name__: each for each in (*_FACTORIES, *BUILT_IN)}
        self.code: dict[str, tuple[CodeType, dict[str, Any]]] = {}
        """With its globals. Lambdas and inner functions are made again from these."""

        self._home = plain.__module__
        self._modules = _own_modules(plain)
        self._find_definitions(plain)
        self.class_names = {kind: name for name, kind in self.classes.items()}
        self.names = {id(value): name for name, value in self.named.items()}
        self.code_names = {id(code): name for name, (code, _) in self.code.items()}

    def _find_definitions(self, plain: type) -> None:
        found: list[Any] = [plain]
        for module, variables in self._modules.items():
            found += variables.values()
            self._add_markers(module, "", variables)
        seen, code = set(), defaultdict(list)
        for value in found:
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, type) and value.__module__ in self._modules:
                name = self._name(value.__module__, value.__qualname__)
                while name in self.classes:
                    name += "'"
                self.classes[name] = self.named[name] = value
                self._add_markers(value.__module__, f"{value.__qualname__}.", vars(value))
                found += [*vars(value).values(), *value.__bases__]
            elif isinstance(value, staticmethod | classmethod):
                found.append(value.__func__)
            elif isinstance(value, property):
                found.append(value.fget)
            elif isinstance(value, FunctionType):
                found += [item for cell in value.__closure__ or () for item in _cell_items(cell)]
                if (module := value.__globals__.get("__name__", "")) in self._modules:
                    if "<" not in value.__qualname__:
                        self.named.setdefault(self._name(module, value.__qualname__), value)
                    for each in _nested_code(value.__code__):
                        if id(each) not in seen:
                            seen.add(id(each))
                            entry = each, value.__globals__
                            code[self._name(module, each.co_qualname)].append(entry)
        for name, entries in code.items():
            # With the count in its name, a lambda is not taken for one that was added later.
            entries.sort(key=lambda entry: entry[0].co_firstlineno)
            for number, entry in enumerate(entries, 1):
                self.code[f"{name} ({number} of {len(entries)})"] = entry

    def _add_markers(self, module: str, prefix: str, variables: Any) -> None:
        """A constant such as `START = object()` is known by its identity alone."""
        for name, value in variables.items():
            if type(value) is object:
                self.named[self._name(module, prefix + name)] = value

    def _name(self, module: str, name: str) -> str:
        """The class's own module goes unnamed, since it may be a script today and imported next."""
        return f"{'' if module == self._home else module}:{name}"

    def method(self, owner: Any, name: str) -> Any:
        """A bound method, or None unless it is the user's own or works on data alone."""
        found = None
        if isinstance(owner, type):
            definition = next((vars(k)[name] for k in owner.__mro__ if name in vars(k)), None)
            if isinstance(definition, classmethod):
                found = getattr(owner, name)
        elif callable(definition := getattr(type(owner), name, None)):
            found = definition.__get__(owner, type(owner))
        if not isinstance(found, _METHODS):
            return None
        is_own = getattr(found, "__module__", None) in self._modules
        is_ordinary = not name.startswith("_") or name in _SPECIAL_METHODS
        works_on_data = (is_ordinary and isinstance(owner, _METHOD_OWNERS)) or (
            name in _PREDICTOR_METHODS and isinstance(owner, Predictor)
        )
        return found if is_own or works_on_data else None


def _own_modules(plain: type) -> dict[str, dict[str, Any]]:
    """The variables of the class's module, and of those imported from its package or folder."""
    loaded = {
        name: object.__getattribute__(module, "__dict__")  # `vars` would run a lazy module
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    for member in vars(plain).values():  # the file may have been run again since
        if isinstance(member, FunctionType) and member.__globals__["__name__"] == plain.__module__:
            loaded[plain.__module__] = member.__globals__
    files = {name: str(variables.get("__file__") or "") for name, variables in loaded.items()}
    homes = [files.get(kind.__module__, "") for kind in plain.__mro__]
    folders = tuple(f"{Path(file).parent}{os.sep}" for file in homes if is_users_file(file))
    package = plain.__module__.partition(".")[0]
    return {plain.__module__: {}} | {
        name: loaded[name]
        for name, file in files.items()
        if name.partition(".")[0] == package or (file.startswith(folders) and is_users_file(file))
    }


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _checked_state(predictor: Predictor, state: Any) -> Any:
    """A predictor's state, unless it would give kernels unchecked parameters or replace methods."""
    require(type(state) is dict and _is_plain([state["params"], state.get("_saved")]))
    reserved = {*dir(CompiledPredictor), *CompiledPredictor.__annotations__} - {"_saved"}
    require([type(state[name]) is str for name in state.keys() & reserved])
    checked = object.__new__(type(predictor))
    Predictor.__init__(checked, **state["params"])
    return state | {"params": checked.params}


# Writing

_Visit = Generator[Any, list[int], list[int]]
"""Writes one object. It yields each unwritten object that it holds, and is sent its reference."""


class _Writer:
    def __init__(self, instance: Any, title: str) -> None:
        self.steps: list[list[Any]] = []
        self.content: list[bytes] = []
        self._title, self._catalogue = title, _Catalogue(type(instance))
        self._made = [instance]  # keeps temporary objects alive, so that no id comes twice
        self._references = {id(instance): [0]}
        self._path = [instance]

    def write(self) -> None:
        """Go depth first with a stack of our own, since a trie can be deeper than Python's."""
        instance = self._made[0]
        traits = _traits(_class_of(instance))
        if traits.form is None and not traits.has_setstate:
            raise self._refusal()
        visits = [self._contents(instance, traits, [0])]
        reference: Any = None
        while visits:
            try:
                value = visits[-1].send(reference)
            except StopIteration as done:
                reference = done.value
                del visits[-1], self._path[-1]
            else:
                reference = None
                self._path.append(value)
                visits.append(self._visit(value))

    def _visit(self, value: Any) -> _Visit:
        kind, catalogue = _class_of(value), self._catalogue
        if kind is bytes:
            self.content.append(value)
            return self._make(value, "bytes", len(value))
        if id(value) in catalogue.names:
            return self._make(value, "named", catalogue.names[id(value)])
        traits = _traits(kind)
        if traits.form and (name := catalogue.class_names.get(kind)):
            parts = traits.form.parts(value)
            if traits.is_from_plain_data and not _is_plain([*parts]):
                raise self._refusal()
        else:
            name, *parts = self._as_code(value)
        written = (yield from self._values(parts)) if parts else ()
        if id(value) in self._references:  # one of its parts holds it
            return self._references[id(value)]
        reference = self._make(value, "new", name, *written)
        return (yield from self._contents(value, traits, reference)) if traits.form else reference

    def _as_code(self, value: Any) -> list[Any]:
        """The name of its kind and its parts, if it is a function, a method or an adapted class."""
        kind, catalogue = type(value), self._catalogue
        if kind is FunctionType and id(value.__code__) in catalogue.code_names:
            name, cells = catalogue.code_names[id(value.__code__)], value.__closure__ or ()
            return ["function", name, value.__defaults__, value.__kwdefaults__, *cells]
        if kind in _METHODS:
            name = value.__name__
            if name.startswith("__") and not name.endswith("__"):
                name = f"_{value.__qualname__.split('.')[-2].lstrip('_')}{name}"
            if catalogue.method(value.__self__, name) == value:
                return ["method", value.__self__, name]
        if isinstance(value, Predictor) and hasattr(kind, "plain"):
            return ["adapted", kind.plain, value.name]
        raise self._refusal()

    def _contents(self, value: Any, traits: _Traits, reference: list[int]) -> _Visit:
        kind: Any = type(value)
        state, attributes = kind.__getstate__(value) if traits.has_state else None, []
        if state is not None and not traits.has_setstate:
            state, attributes = None, self._attributes(state)
            if traits.has_own_hash:
                # What it holds may have it as a key, and so need its hash before it is complete.
                first = [each if _is_plain(each) else None for each in attributes]
                self.steps.append(["attributes", reference, *(yield from self._values(first))])
        items_of = traits.form and traits.form.items
        if items_of and ((items := items_of(value)) or reference == [0]):
            self.steps.append(["items", reference, *(yield from self._values(items))])
        if attributes:
            self.steps.append(["attributes", reference, *(yield from self._values(attributes))])
        if state is not None:
            try:
                state = _checked_state(value, state) if traits.is_predictor else state
            except (Damaged, KeyError):
                raise self._refusal() from None
            self.steps.append(["state", reference, *(yield from self._values([state]))])
        return reference

    def _attributes(self, state: Any) -> list[Any]:
        """Names and values in turn, from a dict of attributes, or from one and a dict of slots."""
        if type(state) is dict:
            return _flat(state.items())
        tables = state if isinstance(state, tuple) else [state]
        if not all(each is None or isinstance(each, dict) for each in tables):
            raise PredictorError(
                f"{self._title} cannot be saved: {self._place()} has a __getstate__ that returns "
                "no dict, so it needs a __setstate__ too."
            )
        return [each for table in tables if table for each in _flat(table.items())]

    def _values(self, values: Iterable[Any]) -> Generator[Any, list[int], list[Any]]:
        written, references = [], self._references
        for value in values:
            # Python refuses to parse thousands of decimal digits, so a huge int is an object.
            if (kind := type(value)) in _SCALARS and (kind is not int or value.bit_length() < 999):
                written.append(value)
            else:
                written.append(references.get(id(value)) or (yield value))
        return written

    def _make(self, value: Any, *step: Any) -> list[int]:
        self.steps.append([*step])
        reference = self._references[id(value)] = [len(self._made)]
        self._made.append(value)
        return reference

    def _refusal(self) -> PredictorError:
        value = self._path[-1]
        what = f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
        if isinstance(value, (type, FunctionType, *_METHODS)):
            what = f"{'class' if isinstance(value, type) else 'function'} {value.__qualname__}"
        return PredictorError(
            f"{self._title} cannot be saved: {self._place()} holds the {what}, which is not data "
            "and not defined at the top of its own files. Give the class a __getstate__ that "
            "returns data in its place, and a __setstate__ that makes it again."
        )

    def _place(self) -> str:
        """The way from the instance to the object that is being written, as in `self.rows[…]`."""
        steps: list[str] = []
        for holder, held in itertools.pairwise(self._path):
            slots = _traits(_class_of(holder)).slots if not isinstance(holder, dict) else ()
            members = {name: getattr(holder, name, None) for name in slots}
            members |= getattr(holder, "__dict__", {})
            if type(holder) is dict and steps == [""]:  # it is what `__getstate__` returned
                members = holder
            name = next((name for name, each in members.items() if each is held), None)
            is_container = isinstance(holder, dict | list | tuple | set | frozenset | deque)
            unnamed = "[…]" if is_container else ""
            steps.append(f".{name}" if name else unnamed)
        if len(steps) > 8:
            steps[4:-4] = [" … "]
        return "self" + "".join(steps)


# Reading


class _Reader:
    def __init__(self, instance: Any, title: str, content: bytes, adapt: Adapt) -> None:
        self._title, self._catalogue, self._adapt = title, _Catalogue(type(instance)), adapt
        self._content, self._position = content, 0
        self._made = [instance]
        kind: Any = type(instance)
        if kind.__getstate__ is object.__getstate__:
            getattr(instance, "__dict__", {}).clear()

    def follow(self, written: list[Any]) -> None:
        """Carry out one step."""
        made = self._made
        step, first, *rest = [made[each[0]] if type(each) is list else each for each in written]
        if step == "new":
            made.append(self._new(first, rest))
        elif step == "items":
            (_traits(_class_of(first)).form or _FORMS[object]).fill(first, rest)
        elif step == "attributes":
            self._set_attributes(first, rest)
        elif step == "state":
            self._set_state(first, *rest)
        elif step == "named":
            made.append(self._look_up(self._catalogue.named, first))
        elif step == "bytes" and 0 <= first <= len(self._content) - self._position:
            made.append(self._content[self._position : self._position + first])
            self._position += first
        else:
            raise Damaged

    def _new(self, name: str, parts: list[Any]) -> Any:
        if name == "function":
            code, variables = self._look_up(self._catalogue.code, parts[0])
            function = FunctionType(code, variables, None, parts[1], tuple(parts[3:]))
            function.__kwdefaults__ = parts[2]
            return function
        if name == "method":
            return self._catalogue.method(*parts) or self._look_up({}, parts[1])
        if name == "adapted":
            return object.__new__(self._adapt(*parts))
        kind = self._look_up(self._catalogue.classes, name)
        traits = _traits(kind)
        if traits.form is None or (traits.is_from_plain_data and not _is_plain(parts)):
            raise Damaged
        return traits.form.make(kind, *parts)

    def _set_attributes(self, target: Any, flat: list[Any]) -> None:
        traits = self._traits_with_state(type(target))
        if traits.has_setstate:
            raise self._changed(f"{type(target).__name__} had no __setstate__")
        for name, value in _pairs(flat):
            if name in traits.slots:
                traits.slots[name].__set__(target, value)
            else:
                vars(target)[name] = value

    def _set_state(self, target: Any, state: Any) -> None:
        kind: Any = type(target)
        traits = self._traits_with_state(kind)
        if not traits.has_setstate:
            raise self._changed(f"{kind.__name__} had a __setstate__")
        if traits.is_predictor:
            state = _checked_state(target, state)
        elif isinstance(target, random.Random):
            require(_is_plain(state))
        with guarded(f"Loading {self._title}"):
            kind.__setstate__(target, state)

    def _traits_with_state(self, kind: Any) -> _Traits:
        """A file may not change what is shared, such as a class, a function or a logger."""
        traits = _traits(kind)
        if not (traits.has_state and (kind in self._catalogue.class_names or traits.is_predictor)):
            raise Damaged
        return traits

    def _look_up(self, table: dict[str, Any], name: str) -> Any:
        if name not in table:
            raise self._changed(f"it held {name.lstrip(':')!r:.80}, which its files do not define")
        return table[name]

    def _changed(self, difference: str) -> PredictorError:
        return PredictorError(
            f"{self._title} has changed. When it was saved, {difference}. Load it with the code "
            "that saved it, or train it again."
        )
