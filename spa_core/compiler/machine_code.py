"""Loading and calling a program's machine code. This needs llvmlite, and rarely numba.

The code is one C function, `finished = run(frame)`. The *frame* has an eight-byte slot for each
argument, with tuples flattened, and then one for each result. A number is in its slot; for an
array or a record the slot holds the object's address, and the code reads numpy's C structure.
"""

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

SLOT = 8
MOST_RESULTS = 8

# Offsets in PyArrayObject and PyVoidScalarObject, which are part of numpy's binary interface.
_POINTER = ctypes.sizeof(ctypes.c_void_p)
ARRAY_DATA = object.__basicsize__
ARRAY_SHAPE = ARRAY_DATA + 2 * _POINTER
RECORD_DATA = ARRAY_DATA + _POINTER
_CONTIGUOUS, _WRITEABLE = 0x1, 0x400

_Flatten = Callable[[Any, list[Any]], None]


class ObjectCode(NamedTuple):
    """A compiled program, as it is stored."""

    data: bytes
    symbol: str
    """The name of its function."""
    imports: list[str]
    """The names that it expects the process to define."""
    results: str
    """The numpy type character of each result."""
    returns_tuple: bool


class MachineCode:
    """A loaded program. It takes arguments typed like `example`, and runs without the GIL."""

    def __init__(self, code: ObjectCode, example: tuple[Any, ...]) -> None:
        _check_numpy_offsets()
        self._run = ctypes.CFUNCTYPE(ctypes.c_int)(_link(code))
        self._flatten = _flattener(example)
        self._flatten_first, self._flatten_rest = _flattener(example[:1]), _flattener(example[1:])
        arguments = _slots(_type_characters(example))
        self._pack = struct.Struct(f"{arguments}{MOST_RESULTS * SLOT}x").pack_into
        self._frame = ctypes.c_int64 * (struct.calcsize(arguments) // SLOT + MOST_RESULTS)
        self._unpack = struct.Struct(
            f"{struct.calcsize(arguments)}x{_slots(code.results)}"
        ).unpack_from
        self._returns = tuple if code.returns_tuple else len(code.results)

    def __call__(self, *arguments: Any) -> Any:
        return self.bind(*arguments)()

    def bind(self, *arguments: Any) -> Callable[[], Any]:
        """Check the arguments' types now, and return a call that does not check them again."""
        values: list[Any] = []
        self._flatten(arguments, values)
        return self._call_with(values, arguments)

    def bind_first(self, first: Any) -> Callable[..., Any]:
        """Check the first argument's type now, and return a call that takes the others."""
        known: list[Any] = []
        self._flatten_first((first,), known)

        def call(*rest: Any) -> Any:
            values = known.copy()
            self._flatten_rest(rest, values)
            return self._call_with(values, first)()

        return call

    def _call_with(self, values: list[Any], arguments: object) -> Callable[[], Any]:
        frame = self._frame()
        try:
            self._pack(frame, 0, *values)
        except struct.error as error:
            raise TypeError(f"A program was given the wrong kind of number: {error}") from None
        run, unpack, returns, pointer = self._run, self._unpack, self._returns, ctypes.byref(frame)

        def call(_kept_alive: object = arguments) -> Any:
            if not run(pointer):
                raise RuntimeError("A kernel raised an error. NUMBA_DISABLE_JIT=1 will show it.")
            if returns == 1:
                return unpack(frame)[0]
            return unpack(frame) if returns else None

        return call


@cache
def processor() -> tuple[str, str, str]:
    """This machine's LLVM triple, CPU name and CPU features."""
    from llvmlite import binding as llvm  # type: ignore[import-untyped]

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    """A new LLVM code generator for this machine."""
    from llvmlite import binding as llvm

    triple, cpu, features = processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)


def _link(code: ObjectCode) -> int:
    """Put the code in executable memory for good, and return its function's address."""
    from llvmlite import binding as llvm

    llvm.check_jit_execution()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    if not all(map(llvm.address_of_symbol, code.imports)):
        import numba

        # Numba makes its C helpers known to LLVM on first compiling anything.
        numba.cfunc(numba.types.intc())(lambda: 0)
    # LLVM would end the process over a missing name.
    if missing := [name for name in code.imports if not llvm.address_of_symbol(name)]:
        raise ImportError(f"The machine code needs {', '.join(missing)}.")
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.data))
    engine.finalize_object()
    address: int = engine.get_function_address(code.symbol)
    if not address:
        raise ImportError(f"The machine code lacks {code.symbol}.")
    engine.detach()  # never freed, since a daemon thread may be running it at exit
    return address


def _check_numpy_offsets() -> None:
    def read(address: int) -> int:
        return ctypes.c_size_t.from_address(address).value

    array = np.zeros(3, [("field", "i8")])
    record = array[0]
    if not (
        read(id(array) + ARRAY_DATA) == read(id(record) + RECORD_DATA) == array.ctypes.data
        and read(read(id(array) + ARRAY_SHAPE)) == len(array)
    ):
        raise ImportError("This numpy lays out its arrays in an unknown way.")


def _type_characters(example: Any) -> str:
    if isinstance(example, tuple):
        return "".join(map(_type_characters, example))
    return "P" if isinstance(example, np.ndarray | np.void) else np.dtype(type(example)).char


def _slots(characters: str) -> str:
    return "".join(f"{each}{SLOT - struct.calcsize(each)}x" for each in characters)


def _flattener(example: Any) -> _Flatten:
    """A function that checks a value against `example`, and appends what its slots hold."""
    if isinstance(example, tuple):
        return _tuple_flattener(example)
    if not isinstance(example, np.ndarray | np.void):
        return lambda value, values: values.append(value)  # packing checks numbers
    kind, dtype, ndim = type(example), example.dtype, example.ndim
    flags = _CONTIGUOUS | example.flags.num & _WRITEABLE

    def flatten(value: Any, values: list[Any]) -> None:
        if not (
            isinstance(value, kind)
            and (value.dtype is dtype or value.dtype == dtype)
            and value.ndim == ndim
            and value.flags.num & flags == flags
        ):
            raise TypeError(f"A program takes {describe(example)}, not {describe(value)}.")
        values.append(id(value))

    return flatten


def _tuple_flattener(example: tuple[Any, ...]) -> _Flatten:
    kind, parts = type(example), [_flattener(part) for part in example]

    def flatten(value: Any, values: list[Any]) -> None:
        if type(value) is not kind or len(value) != len(parts):
            raise TypeError(f"A program takes {describe(example)}, not {describe(value)}.")
        for flatten_part, part in zip(parts, value):  # noqa: B905 - checked above, and quicker
            flatten_part(part, values)

    return flatten


def describe(value: object) -> str:
    """All about a value's type that machine code depends on."""
    name = type(value).__name__
    if isinstance(value, tuple):
        return f"{name}{getattr(value, '_fields', '')}[{', '.join(map(describe, value))}]"
    if isinstance(value, np.ndarray | np.void):
        strided = "" if value.flags.c_contiguous else "strided "
        read_only = "" if value.flags.writeable else "read-only "
        return f"{read_only}{strided}{value.ndim}-d {name} of {value.dtype}"
    return name
