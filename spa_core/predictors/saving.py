"""The file that a predictor is saved in.

It is the line `spa-tui predictor VERSION`, then one gzip stream, which holds a line of JSON and
then the bytes of some arrays. The JSON is the fields of `Saved`, with each array's name, type and
shape, and the arrays are what the model has learned. In version 1 they are the columns of every
event that was learned. In version 2 a mixer has fewer arrays, and its composer fewer weights.
Before version 4 a fitted mixer has no precedents, and so draws its suffixes as other predictors do.
Nor does any model then hold what it has learned of time.
"""

import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from spa_core.compiler import Array
from spa_core.errors import InputError
from spa_core.predictors.event import EVENT
from spa_core.predictors.parameters import Value

VERSION = 4
PREDICTOR, BASE = "predictor", "base"
"""The kinds of file. A base's is laid out like a predictor's."""
_VERSIONS = {PREDICTOR: VERSION, BASE: 1}
_MAKERS = {PREDICTOR: "`spa-tui train`", BASE: "`spa-tui train --as-base`"}
MOST_EVENTS = 2_000_000_000
"""The largest count that a file may hold. Kernels count in 32 bits."""
MOST_BYTES = 4_000_000_000
MOST_HEADER_BYTES = 500_000_000
STEPS, BYTES = "instance.steps", "instance.bytes"
"""The arrays that hold a plug-in's instance."""

SessionId: TypeAlias = str | int | None
"""What a program calls one of its sessions. None is the default session."""
Shape: TypeAlias = int | tuple[int, ...] | None

_FIRST_LINE = re.compile(rb"spa-tui (predictor|base) (\d+)\n")
_TYPES = ("|b1", "|u1", "|i1", "<u2", "<i2", "<u4", "<i4", "<u8", "<i8", "<f2", "<f4", "<f8")
_FIELD_TYPES = {"predictor": str, "own": bool, "params": dict, "arrays": dict}
_NAME_LISTS = "action_names", "state_names", "context_names"
_ITEM_TYPES = {key: {str} for key in _NAME_LISTS} | {"sessions": {str, int, type(None)}}
_VERSION_1_COLUMNS = {"action": "<i4", "state": "<i4", "text": "<i4", "time": "<f8", "opens": "|u1"}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class Damaged(ValueError):
    """A file holds what no predictor could have saved."""


def require(condition: object) -> None:
    """Raise `Damaged` unless the condition, or every item of an array of them, holds."""
    if condition is not True and not np.asarray(condition).all():
        raise Damaged


@dataclass(frozen=True)
class Saved:
    """What a file holds. Kernels trust their input, so arrays are read through checks."""

    predictor: str
    """A built-in's name, or the title of a plug-in."""
    own: bool
    """Whether it is a plug-in."""
    params: dict[str, Value]
    action_names: list[str]
    state_names: list[str]
    context_names: list[str]
    sessions: list[SessionId]
    """The open sessions, in the order that the arrays have them."""
    arrays: dict[str, Array]
    version: int = VERSION
    base: str | None = None
    """The id of the base that the predictor was on, if any."""

    @classmethod
    def of(cls, arrays: dict[str, Array], action_names: Sequence[str] = ()) -> "Saved":
        """Arrays that never go to a file, for code that reads them as if they came from one."""
        return cls("", False, {}, list(action_names), [], [], [], arrays)

    def integers(
        self, name: str, shape: Shape = None, *, low: int = 0, high: int = MOST_EVENTS
    ) -> Array:
        """An array of whole numbers from `low` to `high`, of this shape or else of any length."""
        return self._checked(name, "bui", shape, low, high).astype(np.int64)

    def floats(self, name: str, shape: Shape = None, *, low: float = 0.0, high: float) -> Array:
        """Likewise, of any numbers but NaN."""
        return self._checked(name, "f", shape, low, high)

    def actions(self, name: str, shape: Shape = None) -> Array:
        """Likewise, of the numbers of actions."""
        return self.integers(name, shape, high=len(self.action_names) - 1)

    def states(self, name: str, shape: Shape = None) -> Array:
        """Likewise, of the numbers of states."""
        return self.integers(name, shape, high=len(self.state_names) - 1)

    def _checked(self, name: str, kinds: str, shape: Shape, low: float, high: float) -> Array:
        require(name in self.arrays)
        array = self.arrays[name]
        wanted = shape if isinstance(shape, tuple) else (array.size if shape is None else shape,)
        require(array.dtype.kind in kinds and array.shape == wanted)
        require(not array.size or low <= array.min().item() <= array.max().item() <= high)
        return array

    def version_1_events(self) -> Array:
        """The numbered events that a file of version 1 holds in place of a model."""
        events = np.zeros(len(self.arrays["action"]), EVENT)
        events["action"], events["state"] = self.actions("action"), self.states("state")
        events["text"], events["opens"] = self.integers("text", high=1 << 31), self.arrays["opens"]
        events["time"] = self.arrays["time"]
        require(~np.isinf(events["time"]))
        require(events["opens"][0] if len(events) else not self.sessions)
        return events


def encode_json(value: object) -> bytes:
    """One line of JSON, from which `json.loads` gets back the very same strings.

    With escapes, two lone surrogates in a row would come back as the character that they spell.
    """
    return _encode(value).encode("utf-8", "surrogatepass")


def write_saved(file: BinaryIO, saved: Saved, kind: str = PREDICTOR) -> None:
    """Write the current version."""
    arrays = {name: _narrowed(np.asarray(array)) for name, array in saved.arrays.items()}
    listing = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    fields = {key: value for key, value in vars(saved).items() if key != "version"}
    header = encode_json(fields | {"arrays": listing}) + b"\n"
    _check_size("The predictor", len(header), sum(array.nbytes for array in arrays.values()))
    file.write(f"spa-tui {kind} {_VERSIONS[kind]}\n".encode())
    with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
        packed.write(header)
        for array in arrays.values():
            packed.write(array.tobytes())


def _narrowed(array: Array) -> Array:
    """Whole numbers in the smallest type that holds them."""
    layout = array.dtype
    if layout.kind in "ui":
        low, high = int(array.min(initial=0)), int(array.max(initial=0))
        layout = np.min_scalar_type(min(low, -high - 1) if low < 0 else high)
    return array.astype(layout.newbyteorder("<"), copy=False)


@contextmanager
def reporting_damage(source: object) -> Iterator[None]:
    """Inside, a damaged file is an `InputError` that names `source`."""
    try:
        yield
    except (Damaged, gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError(f"{source} is damaged. Restore a copy, or train it again.") from None


def read_file(path: str | Path, kind: str = PREDICTOR) -> Saved:
    """What the file of a saved predictor or base holds."""
    try:
        with Path(path).open("rb") as file:
            return read_saved(file, path, kind)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def read_saved(file: BinaryIO, source: object, kind: str = PREDICTOR) -> Saved:
    """What a file of any version holds. `source` names it in messages."""
    first = _FIRST_LINE.fullmatch(file.readline(40))
    if first is None:
        raise InputError(f"{source} is not a saved {kind}. {_MAKERS[kind]} makes one.")
    if first[1].decode() != kind:
        if kind == PREDICTOR:
            raise InputError(f"{source} is a base. Open it with load_base, or give it as --base.")
        raise InputError(f"{source} is a predictor, not a base. {_MAKERS[BASE]} makes one.")
    if (version := int(first[2])) > _VERSIONS[kind]:
        raise InputError(f"{source} was saved by a newer spa-tui. Upgrade to open it.")
    with reporting_damage(source), gzip.GzipFile(fileobj=file) as packed:
        line = packed.readline(MOST_HEADER_BYTES + 1)
        _check_size(source, len(line), 0)
        header = _header(line, version == 1 and kind == PREDICTOR)
        listing = header.pop("arrays")
        sizes = (math.prod(shape) * np.dtype(layout).itemsize for layout, shape in listing.values())
        _check_size(source, 0, sum(sizes))
        arrays = {name: _read_array(packed, *form) for name, form in listing.items()}
        require(not packed.read(1))  # reaching the end also verifies the checksum
    return Saved(**header, arrays=arrays, version=version)


def _header(line: bytes, has_events: bool) -> dict[str, Any]:
    try:
        found = json.loads(line)
        if has_events:
            found |= {
                "action_names": found["actions"],
                "state_names": found["states"],
                "context_names": [],
                "sessions": [] if found["opens"] else [None],
                "arrays": {n: [form, [found["events"]]] for n, form in _VERSION_1_COLUMNS.items()},
            }
        require([type(found[key]) is kind for key, kind in _FIELD_TYPES.items()])
        for key, allowed in _ITEM_TYPES.items():
            require(type(found[key]) is list and set(map(type, found[key])) <= allowed)
            require(len(set(found[key])) == len(found[key]))
        for layout, shape in found["arrays"].values():
            require(layout in _TYPES and type(shape) is list and len(shape) <= 32)
            require([type(length) is int and length >= 0 for length in shape])
        require(isinstance(found.setdefault("base", None), str | None))
        return {key: found[key] for key in (*_FIELD_TYPES, *_ITEM_TYPES, "base")}
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Damaged from None


def _read_array(packed: io.BufferedIOBase, layout: str, shape: list[int]) -> Array:
    size = math.prod(shape) * np.dtype(layout).itemsize
    content = packed.read(size)
    require(len(content) == size and max(shape, default=0) <= MOST_BYTES)
    return np.frombuffer(content, layout).reshape(shape)


def _check_size(source: object, header_bytes: int, array_bytes: int) -> None:
    if header_bytes > MOST_HEADER_BYTES or array_bytes > MOST_BYTES:
        raise InputError(
            f"{source} is too large: a saved predictor holds up to {MOST_BYTES // 10**9} GB, and "
            f"{MOST_HEADER_BYTES // 10**6} MB of names. Train on a shorter log."
        )
