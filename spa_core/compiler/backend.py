"""Turning a program into object code.

Numba's documented API is enough to compile, but for two helpers that every numba extension uses to
make an array. `translation` rests on numba's internals, and takes a third of the time. It is tried
on a small program first, and left out if that fails, or for any program on which it fails.
"""

import logging
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from llvmlite import binding as llvm  # type: ignore[import-untyped]
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from spa_core.compiler.cache import log_error
from spa_core.compiler.kernels import has_long_loops, reachable
from spa_core.compiler.machine_code import (
    ARRAY_DATA,
    ARRAY_SHAPE,
    MOST_RESULTS,
    RECORD_DATA,
    SLOT,
    MachineCode,
    ObjectCode,
    target_machine,
)

if TYPE_CHECKING:
    from spa_core.compiler.translation import Translator

_FIXED_ADDRESS = re.compile(r"inttoptr \(i\d+ \d{6,}")
_LONG_LOCAL_NAME = re.compile(r"(?:^|(?<=%))[\w.]{500,}", re.MULTILINE)
_may_translate = True
_registered: set[Callable[..., Any]] = set()


def object_code(entry: Callable[..., Any], example: tuple[Any, ...]) -> ObjectCode:
    """Compile `entry` for arguments typed like `example`."""
    if _may_translate and (translator := _working_translator()) is not None:
        try:
            return _translated(translator, entry, example)
        except Exception:
            summary = f"Compiling {entry.__qualname__} without numba's internals."
            log_error(logging.INFO, summary, traceback.format_exc())
    return _compiled_by_numba(entry, example)


def leave_out_internals() -> None:
    """From now on, compile with numba's documented API alone."""
    global _may_translate
    _may_translate = False


def start_without_blas() -> None:
    """Spare a process that only compiles numba's search for BLAS, which imports much of scipy."""
    if (name := "scipy.linalg.cython_blas") not in sys.modules:
        sys.modules[name] = None  # type: ignore[assignment]
        try:
            _working_translator()
        finally:
            del sys.modules[name]


@cache
def _working_translator() -> "Translator | None":
    def last(numbers: Any) -> Any:
        return numbers[-1]

    example = (np.arange(4),)
    try:
        from spa_core.compiler.translation import Translator

        translator = Translator()
        if MachineCode(_translated(translator, last, example), example)(*example) != 3:
            raise ValueError("A test program gave the wrong result.")
    except Exception:
        log_error(logging.INFO, "Compiling without numba's internals.", traceback.format_exc())
        return None
    return translator


def _register(entry: Callable[..., Any]) -> None:
    for function in set(reachable(entry)) - _registered:
        register_jitable(forceinline=True, no_cfunc_wrapper=True, error_model="numpy")(function)
        _registered.add(function)


def _translated(
    translator: "Translator", entry: Callable[..., Any], example: tuple[Any, ...]
) -> ObjectCode:
    _register(entry)
    arguments, context = numba.typeof(example), translator.context
    with translator.working():
        code = translator.kernel(entry, tuple(arguments))
        kind = ir.FunctionType(ir.IntType(32), [ir.IntType(8).as_pointer()])
        main = ir.Function(context.create_module("program"), kind, "run")
        builder = ir.IRBuilder(main.append_basic_block())
        slots = _slots(builder, main.args[0], 0)
        result, error = (builder.alloca(each.type.pointee) for each in code.args[:2])
        values = [_read(context, builder, each, slots) for each in arguments]
        status = builder.call(
            ir.Function(main.module, code.ftype, code.name), [result, error, *values]
        )
        finished = builder.icmp_signed("==", status, status.type(0))
        _write(context, builder, code.result_type, builder.load(result), slots)
        builder.ret(builder.zext(finished, kind.return_type))
        module = translator.optimized(main, code, has_long_loops(entry))
    return _emit(module, main.name, code.result_type)


def _compiled_by_numba(entry: Callable[..., Any], example: tuple[Any, ...]) -> ObjectCode:
    _register(entry)
    arguments = numba.typeof(example)
    returned: list[Any] = []

    @intrinsic  # type: ignore[untyped-decorator]
    def read(typing: Any, frame: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _read(context, builder, arguments, _slots(builder, values[0], 0))

        return arguments(frame), generate

    @intrinsic  # type: ignore[untyped-decorator]
    def write(typing: Any, frame: Any, result: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            returned.append(result)
            slots = _slots(builder, values[0], len(_leaves(arguments)))
            _write(context, builder, result, values[1], slots)
            return context.get_dummy_value()

        return types.none(frame, result), generate

    def run(frame: Any) -> int:
        try:
            result = entry(*read(frame))
        except Exception:
            return 0
        write(frame, result)
        return 1

    function = numba.cfunc(types.intc(types.voidptr), error_model="numpy")(run)
    module = llvm.parse_assembly(_with_short_names(function.inspect_llvm()))
    return _emit(module, function.native_name, returned[-1])


def _with_short_names(assembly: str) -> str:
    """LLVM reads only 1,024 characters of a label, and numba's can differ only after those."""
    numbers: dict[str, int] = {}
    return _LONG_LOCAL_NAME.sub(
        lambda name: f"long.name.{numbers.setdefault(name[0], len(numbers))}", assembly
    )


def _emit(module: Any, symbol: str, returned: Any) -> ObjectCode:
    """Object code for the function `symbol`, whose program returns this numba type."""
    results = "".join(np.dtype(str(types.unliteral(each))).char for each in _leaves(returned))
    if len(results) > MOST_RESULTS:
        raise TypeError(f"A program can return at most {MOST_RESULTS} numbers.")
    if _FIXED_ADDRESS.search(str(module)):
        raise TypeError("A kernel uses a large global array or a pointer. Pass it as an argument.")
    names = [v.name for v in (*module.functions, *module.global_variables) if v.is_declaration]
    imports = [name for name in names if not name.startswith("llvm.")]
    module.verify()  # LLVM would end the process over invalid code
    data = target_machine().emit_object(module)
    return ObjectCode(data, symbol, imports, results, isinstance(returned, types.BaseTuple))


def _leaves(kind: Any) -> list[Any]:
    if isinstance(kind, types.BaseTuple):
        return [leaf for part in kind for leaf in _leaves(part)]
    return [] if kind == types.none else [kind]


def _slots(builder: Any, frame: Any, first: int) -> Iterator[Any]:
    return (builder.gep(frame, [ir.IntType(32)(index * SLOT)]) for index in count(first))


def _read(context: Any, builder: Any, kind: Any, slots: Iterator[Any]) -> Any:
    """Generate the code that takes a value of the numba type `kind` from the frame."""

    def load(address: Any, held: Any, offset: int = 0) -> Any:
        address = builder.gep(address, [ir.IntType(32)(offset)])
        return builder.load(builder.bitcast(address, context.get_value_type(held).as_pointer()))

    if isinstance(kind, types.BaseTuple):
        parts = [_read(context, builder, part, slots) for part in kind]
        return context.make_tuple(builder, kind, parts)
    if kind == types.boolean:
        return builder.trunc(load(next(slots), types.uint8), ir.IntType(1))
    if isinstance(kind, types.Integer | types.Float):
        return load(next(slots), kind)
    source = load(next(slots), types.voidptr)
    if isinstance(kind, types.Record):
        return load(source, kind, RECORD_DATA)
    if not isinstance(kind, types.Array) or kind.layout != "C":
        raise TypeError(f"A program cannot take {kind}.")
    size = context.get_constant(
        types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype))
    )
    lengths, step = load(source, types.voidptr, ARRAY_SHAPE), types.intp.bitwidth // 8
    shape = [load(lengths, types.intp, axis * step) for axis in range(kind.ndim)]
    strides = [size] * kind.ndim
    for axis in reversed(range(kind.ndim - 1)):
        strides[axis] = builder.mul(strides[axis + 1], shape[axis + 1])
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(load(source, types.voidptr, ARRAY_DATA), array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


def _write(context: Any, builder: Any, kind: Any, value: Any, slots: Iterator[Any]) -> None:
    """Generate the code that puts a result in the frame: nothing, a number or a tuple of them."""
    if kind == types.none:
        return
    is_tuple = isinstance(kind, types.BaseTuple)
    for index, part in enumerate(kind if is_tuple else [kind]):
        if not isinstance(part, types.Boolean | types.Integer | types.Float):
            raise TypeError(f"A program cannot return {kind}.")
        number = builder.extract_value(value, index) if is_tuple else value
        if isinstance(part, types.Boolean):
            number = builder.zext(number, ir.IntType(8))
        builder.store(number, builder.bitcast(next(slots), number.type.as_pointer()))
