"""Two Numba types that let a kernel be written as equations and still run on whole registers.

A *vector* is one register of float32 lanes, with ordinary arithmetic. A *strip* is a place in a
matrix whose rows are cut into equal planes (an LSTM's gates, say): `strip[k]` reads or writes one
vector of plane k. Lanes past the end of a plane are never touched, so any width works.

`a * b + c` is always one fused multiply-add, and of two products the left one is fused. The types
decide that, since LLVM would choose by the processor and by the code around it.
"""

import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from pipeline.nets.unsafe import cgutils, cpu_features

_FEATURES = cpu_features()
HAS_AVX512 = "+avx512f" in _FEATURES
LANES = 16 if HAS_AVX512 else 8 if "+avx" in _FEATURES else 4

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
VECTOR, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)
_STRIP = ir.LiteralStructType([FLOAT.as_pointer(), INT64, INT64])  # start, plane width, lanes left


class _Register(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


class _Lanes(_Register):
    def unify(self, context: Any, other: Any) -> Any:
        return vector if isinstance(other, _Lanes) else None

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return context.can_convert(other, other) if other == vector else None


vector, strip_type = _Lanes("vector"), _Register("strip")
_factors = _Lanes("factors")  # a product, not yet rounded


@register_model(_Lanes)
@register_model(_Register)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        layouts = {vector: VECTOR, strip_type: _STRIP, _factors: ir.LiteralStructType([VECTOR] * 2)}
        super().__init__(manager, kind, layouts[kind])


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def broadcast(builder: Any, scalar: Any) -> Any:
    blank = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    first = builder.insert_element(blank, scalar, INT32(0))
    return builder.shuffle_vector(first, blank, INTEGERS(None))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Rounded once, on any processor that can."""
    return call(builder, f"llvm.fmuladd.v{LANES}f32", VECTOR, a, b, c)


def multiply_add_pairs(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    """Add to each 32-bit sum the products of the two 16-bit integers in its lane of `a` and `b`."""
    halves = ir.VectorType(ir.IntType(16), 2 * LANES)
    a, b = builder.bitcast(a, halves), builder.bitcast(b, halves)
    if LANES == 16 and "+avx512bw" in _FEATURES:
        return builder.add(sums, call(builder, "llvm.x86.avx512.pmaddw.d.512", INTEGERS, a, b))
    if LANES == 8 and "+avx2" in _FEATURES:
        return builder.add(sums, call(builder, "llvm.x86.avx2.pmadd.wd", INTEGERS, a, b))
    for first in (0, 1):
        chosen = INTEGERS(list(range(first, 2 * LANES, 2)))
        x, y = (builder.sext(builder.shuffle_vector(v, v, chosen), INTEGERS) for v in (a, b))
        sums = builder.add(sums, builder.mul(x, y))
    return sums


def transfer(builder: Any, address: Any, lanes: Any = None, value: Any = None) -> Any:
    """Load the vector at `address`, or store `value` there; only its first `lanes` if given.

    A load cannot take its value from a masked store, and has to wait until that reaches the cache.
    So a whole register, and the half that a layer of eight units fills, move without a mask.
    """

    def move(count: int) -> Any:
        pointer = builder.bitcast(address, ir.VectorType(FLOAT, count).as_pointer())
        if value is not None:
            return builder.store(_first(builder, value, count), pointer, align=4)
        return _first(builder, builder.load(pointer, align=4), LANES)

    def masked() -> Any:
        pointer = builder.bitcast(address, VECTOR.as_pointer())
        limit = broadcast(builder, builder.trunc(lanes, INT32))
        mask = builder.icmp_signed("<", INTEGERS(list(range(LANES))), limit)
        if value is None:
            name = f"llvm.masked.load.v{LANES}f32.p0"
            return call(builder, name, VECTOR, pointer, INT32(4), mask, VECTOR(None))
        name = f"llvm.masked.store.v{LANES}f32.p0"
        return call(builder, name, ir.VoidType(), value, pointer, INT32(4), mask)

    if lanes is None:
        return move(LANES)
    slot, done = cgutils.alloca_once(builder, VECTOR), builder.append_basic_block()

    def finish(moved: Any) -> None:
        if value is None:
            builder.store(moved, slot)
        builder.branch(done)

    with builder.if_then(builder.icmp_signed(">=", lanes, INT64(LANES)), likely=True):
        finish(move(LANES))
    if LANES > 8:
        with builder.if_then(builder.icmp_signed("==", lanes, INT64(8))):
            finish(move(8))
    finish(masked())
    builder.position_at_end(done)
    return builder.load(slot)


def _first(builder: Any, value: Any, count: int) -> Any:
    """Cut a vector to `count` lanes, or fill it up with zeros."""
    return builder.shuffle_vector(
        value, value.type(None), ir.VectorType(INT32, count)(list(range(count)))
    )


@intrinsic
def _strip(_: Any, matrix: Any, row: Any, column: Any, width: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(matrix)(context, builder, args[0])
        first = cgutils.get_item_pointer(context, builder, matrix, array, [args[1], INT64(0)])
        start = builder.gep(first, [args[2]])  # rows are contiguous, whatever lies between them
        return cgutils.make_anonymous_struct(
            builder, [start, args[3], builder.sub(args[3], args[2])]
        )

    return strip_type(matrix, types.int64, types.int64, types.int64), emit


strip: Any = _strip
"""strip(matrix, row, column, plane_width)"""


@intrinsic
def _prefetch(_: Any, matrix: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(matrix)(context, builder, args[0])
        width = builder.extract_value(array.shape, 1)
        with cgutils.for_range_slice(builder, INT64(0), width, INT64(16)) as (column, _):
            line = cgutils.get_item_pointer(context, builder, matrix, array, [args[1], column])
            call(builder, "llvm.prefetch.p0", ir.VoidType(), line, INT32(0), INT32(2), INT32(1))

    return types.void(matrix, types.int64), emit


prefetch: Any = _prefetch
"""prefetch(matrix, row): ask for a row that will be needed soon."""


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == vector:
        return value
    if kind == _factors:
        return builder.fmul(*cgutils.unpack_tuple(builder, value, 2))
    return broadcast(builder, context.cast(builder, value, kind, types.float32))


lower_cast(_factors, vector)(lambda context, b, kind, _, value: _as_vector(context, b, kind, value))


@type_callable(operator.getitem)
def _type_read(_: Any) -> Any:
    return lambda place, plane: vector if place == strip_type else None


@type_callable(operator.setitem)
def _type_write(_: Any) -> Any:
    return lambda place, plane, value: types.none if place == strip_type else None


@lower_builtin(operator.getitem, strip_type, types.Integer)
@lower_builtin(operator.setitem, strip_type, types.Integer, types.Any)
def _access(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, width, lanes = (builder.extract_value(args[0], field) for field in range(3))
    address = builder.gep(start, [builder.mul(args[1], width)])
    if len(args) == 2:
        return transfer(builder, address, lanes)
    transfer(builder, address, lanes, _as_vector(context, builder, signature.args[2], args[2]))
    return context.get_dummy_value()


def _teach(name: Any, arity: int, lower: Callable[..., Any], gives: Any = vector) -> None:
    """Teach Numba a lane-wise operation on any mix of vectors and numbers."""

    def result(*kinds: Any) -> Any:
        return gives if any(isinstance(kind, _Lanes) for kind in kinds) else None

    typers = {
        1: lambda a: result(a),
        2: lambda a, b: result(a, b),
        4: lambda a, b, c, d: result(a, b, c, d),
    }
    type_callable(name)(lambda _: typers[arity])
    for kinds in itertools.product((_Lanes, types.Number), repeat=arity):
        if _Lanes in kinds:
            lower_builtin(name, *kinds)(lower)


def _define(arity: int, emit: Callable[..., Any], name: Any = None, gives: Any = vector) -> Any:
    """An operation whose arguments are rounded first."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(signature.args, args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    _teach(name or emit, arity, lower, gives)
    return emit


def _sum(subtract: bool, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pairs = zip(signature.args, args, strict=True)
    x, y = (_as_vector(context, builder, *pair) for pair in pairs)
    signed = builder.fneg if subtract else lambda value: value
    if signature.args[0] == _factors:
        a, b = cgutils.unpack_tuple(builder, args[0], 2)
        return multiply_add(builder, a, b, signed(y))
    if signature.args[1] == _factors:
        a, b = cgutils.unpack_tuple(builder, args[1], 2)
        return multiply_add(builder, signed(a), b, x)
    return builder.fadd(x, signed(y))


def _power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, INTEGERS), INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, INTEGERS([23] * LANES)), VECTOR)


def _bits(builder: Any, x: Any, mask: int) -> Any:
    return builder.and_(builder.bitcast(x, INTEGERS), INTEGERS([mask] * LANES))


def _larger(builder: Any, x: Any, size: Any) -> Any:
    """The larger of |x| and `size`. Compared by their bits, a NaN is the largest of all."""
    x, size = _bits(builder, x, 0x7FFF_FFFF), builder.bitcast(size, INTEGERS)
    return builder.bitcast(call(builder, f"llvm.smax.v{LANES}i32", INTEGERS, x, size), VECTOR)


def _largest(builder: Any, sizes: Any) -> Any:
    name = f"llvm.vector.reduce.smax.v{LANES}i32"
    return builder.bitcast(call(builder, name, INT32, builder.bitcast(sizes, INTEGERS)), FLOAT)


def _pair(builder: Any, low: Any, high: Any) -> Any:
    """The lowest 16 bits of each, side by side in one lane."""
    high = builder.shl(builder.bitcast(high, INTEGERS), INTEGERS([16] * LANES))
    return builder.bitcast(builder.or_(_bits(builder, low, 0xFFFF), high), VECTOR)


for _name in (operator.add, operator.iadd, operator.sub):
    _teach(_name, 2, partial(_sum, _name is operator.sub))
_define(2, lambda b, x, y: cgutils.make_anonymous_struct(b, [x, y]), operator.mul, _factors)
_define(2, lambda b, x, y: b.fdiv(x, y), operator.truediv)
_define(1, lambda b, x: call(b, f"llvm.fabs.v{LANES}f32", VECTOR, x), abs)
square_root = _define(1, lambda b, x: call(b, f"llvm.sqrt.v{LANES}f32", VECTOR, x))
nearest = _define(1, lambda b, x: call(b, f"llvm.rint.v{LANES}f32", VECTOR, x))
power_of_two = _define(1, _power_of_two)
power_below = _define(1, lambda b, x: b.bitcast(_bits(b, x, 0x7F80_0000), VECTOR))
larger, largest = _define(2, _larger), _define(1, _largest, gives=types.float32)
pair = _define(2, _pair)
# if_less(x, y, then, otherwise). A NaN is never less, so it takes `otherwise`.
if_less = _define(4, lambda b, x, y, p, q: b.select(b.fcmp_ordered("<", x, y), p, q))
