"""Sixteen float32 numbers as one value in a kernel, which compiles to whatever vector unit there is.

Numba vectorises only long, simple loops. With these, a stretch of 20 cells is as quick for each cell as one
of 500. `+`, `-`, `*` and `/` give lanes; `<`, `>=`, `==` and `!=` give flags, which `&` and `|` combine.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from landcal.jit import leaf

LANES = 16
_NUMBERS = ir.VectorType(ir.FloatType(), LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    """Numba's name for a vector."""


_numbers, _flags = _Lanes("number lanes"), _Lanes("flag lanes")
register_model(_Lanes)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, _NUMBERS if kind == _numbers else ir.VectorType(ir.IntType(1), LANES)
    )
)


def _define(operation: Any, takes: Any, gives: Any, build: Callable[..., Any]) -> None:
    type_callable(operation)(lambda _: lambda a, b: gives if a == b == takes else None)
    lower_builtin(operation, takes, takes)(lambda context, builder, signature, given: build(builder, *given))


_define(operator.add, _numbers, _numbers, ir.IRBuilder.fadd)
_define(operator.sub, _numbers, _numbers, ir.IRBuilder.fsub)
_define(operator.mul, _numbers, _numbers, ir.IRBuilder.fmul)
_define(operator.truediv, _numbers, _numbers, ir.IRBuilder.fdiv)
_define(operator.lt, _numbers, _flags, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define(operator.ge, _numbers, _flags, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_define(operator.eq, _numbers, _flags, lambda builder, a, b: builder.fcmp_ordered("==", a, b))
_define(operator.ne, _numbers, _flags, lambda builder, a, b: builder.fcmp_unordered("!=", a, b))
_define(operator.and_, _flags, _flags, ir.IRBuilder.and_)
_define(operator.or_, _flags, _flags, ir.IRBuilder.or_)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, at: Any, in_bounds: Any) -> Any:
    """`array.flat[at : at + LANES]` as float32. Unless `in_bounds`, lanes may pass the end, as garbage."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        own = context.make_array(array)(context, builder, given[0])
        vector = ir.VectorType(own.data.type.pointee, LANES)
        start, left = builder.gep(own.data, [given[1]]), builder.sub(own.nitems, given[1])
        spare = builder.bitcast(cgutils.alloca_once(builder, vector), start.type)
        short = builder.and_(builder.not_(given[2]), builder.icmp_signed("<", left, left.type(LANES)))
        with builder.if_then(short, likely=False):
            cgutils.raw_memcpy(builder, spare, start, left, array.dtype.bitwidth // 8)
        found = builder.load(
            builder.bitcast(builder.select(short, spare, start), vector.as_pointer()), align=1
        )
        if array.dtype == types.float32:
            return found
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(found, _NUMBERS)

    readable = array.layout == "C" and array.dtype in (types.float32, types.int32, types.uint8, types.int8)
    return (_numbers(array, types.intp, types.boolean), generate) if readable else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, at: Any, lanes: Any, count: Any) -> Any:
    """Set `array.flat[at : at + min(count, LANES)]`. Nothing checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        start = builder.gep(context.make_array(array)(context, builder, given[0]).data, [given[1]])
        vector = ir.VectorType(start.type.pointee, LANES)
        values = given[2] if array.dtype == types.float32 else builder.fptosi(given[2], vector)
        with builder.if_else(builder.icmp_signed("<", given[3], given[3].type(LANES)), likely=False) as (
            some,
            whole,
        ):
            with some:
                spare = cgutils.alloca_once_value(builder, values)
                cgutils.raw_memcpy(builder, start, builder.bitcast(spare, start.type), given[3], 4)
            with whole:
                builder.store(values, builder.bitcast(start, vector.as_pointer()), align=4)

    writable = array.layout == "C" and array.dtype in (types.float32, types.int32)
    return (types.void(array, types.intp, _numbers, types.intp), generate) if writable else None


@intrinsic  # type: ignore[untyped-decorator]
def every(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        first = builder.insert_element(_NUMBERS(None), given[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _numbers(types.float32), generate


@intrinsic  # type: ignore[untyped-decorator]
def where(_: Any, flags: Any, chosen: Any, other: Any) -> Any:
    return _numbers(_flags, _numbers, _numbers), lambda context, builder, _, given: builder.select(*given)


@intrinsic  # type: ignore[untyped-decorator]
def rint(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        kind, name = ir.FunctionType(_NUMBERS, [_NUMBERS]), f"llvm.rint.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    return _numbers(_numbers), generate


@leaf
def clipped(lanes: Any, low: Any, high: Any) -> Any:
    """NaN gives `low`."""
    raised = where(low < lanes, lanes, low)
    return where(raised < high, raised, high)


@intrinsic  # type: ignore[untyped-decorator]
def take(_: Any, lanes: Any, places: Any) -> Any:
    """`lanes[places]`, for places from 0 to LANES - 1."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        whole, taken = builder.fptosi(given[1], ir.VectorType(cgutils.int32_t, LANES)), _NUMBERS(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            value = builder.extract_element(given[0], builder.extract_element(whole, lane))
            taken = builder.insert_element(taken, value, lane)
        return taken

    return _numbers(_numbers, _numbers), generate


@intrinsic  # type: ignore[untyped-decorator]
def first_set(_: Any, flags: Any, start: Any) -> Any:
    """The first lane from `start` on whose flag is set; at least LANES if there is none."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bits = builder.zext(builder.bitcast(given[0], ir.IntType(LANES)), given[1].type)
        return builder.cttz(builder.and_(bits, builder.shl(bits.type(-1), given[1])), ir.IntType(1)(0))

    return types.intp(_flags, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for `array.flat[at]` to be brought into the cache. It does no harm out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        start = builder.gep(context.make_array(array)(context, builder, given[0]).data, [given[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [builder.bitcast(start, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 2, 1))])

    return types.void(array, types.intp), generate
