"""Sixteen float32 values as one Numba value, so that a kernel is vectorised by construction.

Embeddings are too short for the compiler's own vectoriser: its overlap checks and remainder loops cost
more than the arithmetic. LLVM maps these vectors onto whatever registers the processor has.

`Lanes` take + - * / with each other and with numbers. `row(table, i)` points into an array made by
`aligned_zeros`, and indexing that pointer reads or writes one `Lanes`. Nothing checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
Lanes = Any
Row = Any  # a pointer to `Lanes`
Floats = Any  # a pointer to float32 values

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)
FOUR = cgutils.int32_t(4)  # the alignment of a lone float32


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


lanes_type = LanesType()
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def vector_count(values: int) -> int:
    return -(-values // LANES)


def aligned_empty(*shape: int, allocate: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """A float32 array that starts on a vector boundary. For `row`, its rows must hold whole vectors."""
    size = math.prod(shape)
    storage = allocate(size + LANES, np.float32)
    start = -storage.ctypes.data // storage.itemsize % LANES
    return storage[start : start + size].reshape(shape)


def aligned_zeros(*shape: int) -> np.ndarray:
    return aligned_empty(*shape, allocate=np.zeros)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order))


def _splat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, cgutils.int32_t(0)), [0] * LANES)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code for `emit(builder, *vectors)`, with any plain number spread over the lanes first."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value if kind == lanes_type else _splat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return lower


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: lanes_type if lanes_type in (a, b) else None)
    # "contract" lets a product and a sum become one fused instruction.
    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for kinds in [(LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)]:
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""
    return lanes_type(number), _lowering(lambda builder, vector: vector)


@intrinsic
def lane_numbers(_: Any, period: Any) -> Any:
    """0, 1, 2 and so on, starting again after `period` lanes."""

    def emit(builder: Any, period: Any) -> Any:
        return builder.frem(ir.Constant(FLOATS, list(map(float, range(LANES)))), period)

    return lanes_type(period), _lowering(emit)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then` if a < b, else `otherwise`. A NaN gives `otherwise`."""

    def emit(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return lanes_type(a, b, then, otherwise), _lowering(emit)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return lanes_type(x), _lowering(lambda builder, x: _call(builder, f"llvm.sqrt.v{LANES}f32", FLOATS, x))


@intrinsic
def absolute(_: Any, x: Any) -> Any:
    return lanes_type(x), _lowering(lambda builder, x: _call(builder, f"llvm.fabs.v{LANES}f32", FLOATS, x))


@intrinsic
def signed_as(_: Any, x: Any, y: Any) -> Any:
    """x, negated in the lanes where y is negative."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        signs = builder.and_(builder.bitcast(y, INTEGERS), ir.Constant(INTEGERS, -(2**31)))
        return builder.bitcast(builder.xor(builder.bitcast(x, INTEGERS), signs), FLOATS)

    return lanes_type(x, y), _lowering(emit)


@intrinsic
def low_bits_as_exponent(_: Any, x: Any) -> Any:
    """2^(n - 127), where n is the lowest eight bits of x."""

    def emit(builder: Any, x: Any) -> Any:
        shifted = builder.shl(builder.bitcast(x, INTEGERS), ir.Constant(INTEGERS, 23))
        return builder.bitcast(shifted, FLOATS)

    return lanes_type(x), _lowering(emit)


@intrinsic
def add_partner(_: Any, x: Any, distance: Any) -> Any:
    """Lane i plus lane i XOR `distance`, which must be a constant."""
    if not isinstance(distance, types.IntegerLiteral):
        return None
    order = [lane ^ distance.literal_value for lane in range(LANES)]
    return lanes_type(x, distance), _lowering(lambda builder, x, _: builder.fadd(x, _shuffle(builder, x, order)))


@intrinsic
def first_lane(_: Any, x: Any) -> Any:
    return types.float32(x), _lowering(lambda builder, x: builder.extract_element(x, cgutils.int32_t(0)))


@intrinsic
def uniform(_: Any, key: Any, counters: Any) -> Any:
    """A number in [0, 1) for each lane, fixed by the integer `key` and that lane's counter."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[1], INTEGERS)
        salt = _splat(builder, context.cast(builder, arguments[0], key, types.uint32))
        bits = builder.add(bits, salt)
        for shift, factor in [(16, 0x21F0AAAD), (15, 0x735A2D97)]:
            bits = builder.xor(bits, builder.lshr(bits, ir.Constant(INTEGERS, shift)))
            bits = builder.mul(bits, ir.Constant(INTEGERS, factor))
        top = builder.sitofp(builder.lshr(bits, ir.Constant(INTEGERS, 8)), FLOATS)
        return builder.fmul(top, ir.Constant(FLOATS, 2.0**-24))

    return lanes_type(key, counters), lower


def _row_pointer(element: Any, table: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(table)(context, builder, arguments[0])
        stride = builder.extract_value(array.strides, 0)
        offset = builder.mul(context.cast(builder, arguments[1], index, types.intp), stride)
        start = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
        return builder.bitcast(start, context.get_value_type(signature.return_type))

    return types.CPointer(element)(table, index), lower


@intrinsic
def row(_: Any, table: Any, index: Any) -> Any:
    """A pointer to the vectors of `table[index]`."""
    return _row_pointer(lanes_type, table, index)


@intrinsic
def floats(_: Any, table: Any, index: Any) -> Any:
    """A pointer to the numbers of `table[index]`, which need not be aligned. A slice would cost more."""
    return _row_pointer(types.float32, table, index)


def _access(builder: Any, place: Any, whole: Any, part: Any) -> None:
    """Emit `whole(address)`, or `part(address, count)` for a vector that `end` cuts short."""
    numbers, start, end = place[:3]
    address = builder.bitcast(builder.gep(numbers, [start]), FLOATS.as_pointer())
    left = builder.sub(end, start)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), likely=True) as (fits, is_cut):
        with fits:
            whole(address)
        with is_cut:
            part(address, builder.trunc(left, cgutils.int32_t))


def _load_first(builder: Any, address: Any, count: Any) -> Any:
    mask = builder.icmp_signed("<", ir.Constant(INTEGERS, list(range(LANES))), _splat(builder, count))
    return _call(builder, f"llvm.masked.load.v{LANES}f32.p0", FLOATS, address, FOUR, mask, FLOATS(0.0))


def _store_first(builder: Any, vector: Any, address: Any, count: Any) -> None:
    """In pieces of 8, 4, 2 and 1 lanes. Without AVX-512, one masked store takes as long as the rest of a row."""
    target = builder.bitcast(address, ir.FloatType().as_pointer())
    for size in (8, 4, 2, 1):
        is_due = builder.icmp_signed("!=", step := builder.and_(count, count.type(size)), count.type(0))
        with builder.if_then(is_due):
            piece = _shuffle(builder, vector, list(range(size)))
            builder.store(piece, builder.bitcast(target, piece.type.as_pointer()), align=4)
        rest = _shuffle(builder, vector, [(lane + size) % LANES for lane in range(LANES)])
        vector, target = builder.select(is_due, rest, vector), builder.gep(target, [step])


@intrinsic
def load(_: Any, numbers: Any, start: Any, end: Any) -> Any:
    """The vector that begins at `numbers[start]`, with zeros from `end` on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = cgutils.alloca_once(builder, FLOATS)
        _access(
            builder,
            arguments,
            lambda address: builder.store(builder.load(address, align=4), result),
            lambda address, count: builder.store(_load_first(builder, address, count), result),
        )
        return builder.load(result)

    return lanes_type(numbers, types.intp, types.intp), lower


@intrinsic
def store(_: Any, numbers: Any, start: Any, end: Any, x: Any) -> Any:
    """Write a vector from `numbers[start]` on, but not from `end` on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = arguments[3]
        _access(
            builder,
            arguments,
            lambda address: builder.store(vector, address, align=4),
            lambda address, count: _store_first(builder, vector, address, count),
        )

    return types.void(numbers, types.intp, types.intp, x), lower


@intrinsic
def skip(_: Any, pointer: Any, vectors: Any) -> Any:
    """The pointer moved on by some vectors."""
    return pointer(pointer, types.intp), lambda _, builder, __, values: builder.gep(values[0], [values[1]])


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    """Start moving one vector from memory into the second-level cache."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(arguments[0], cgutils.voidptr_t)
        read, locality, data = map(cgutils.int32_t, (0, 2, 1))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, locality, data)

    return types.void(pointer), lower
