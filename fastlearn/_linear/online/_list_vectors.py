"""Operations on several cells of a list at once."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastlearn._compile import LANES, operation, simd

GROUP = 8  # cells whose addresses fit in registers together
_I64 = ir.IntType(64)


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _I64)


@operation(types.none, "array", "array", "int", "int", "int", "float")
def add_group(builder: Any, sums: Any, words: Any, start: Any, room: Any, count: Any, value: Any) -> None:
    """`sums[outputs] += value * weights`, for the first `count` cells from `start` on: 1 to `GROUP` distinct outputs.

    All the loads come before the stores. Where a processor is kept from guessing that a load and an earlier store
    differ, as on many virtual machines, cell after cell takes three times as long.
    """
    outputs, value = builder.gep(words, [start]), builder.fptrunc(value, ir.FloatType())
    weights = builder.bitcast(builder.gep(outputs, [room]), sums.type)
    last, results = builder.sub(count, _I64(1)), []
    for cell in map(_I64, range(GROUP)):
        cell = builder.select(builder.icmp_signed("<", cell, last), cell, last)  # the last is stored again, unchanged
        address = builder.gep(sums, [builder.zext(builder.load(builder.gep(outputs, [cell])), _I64)])
        term = builder.fmul(value, builder.load(builder.gep(weights, [cell])), flags=["contract"])
        results.append((builder.fadd(builder.load(address), term, flags=["contract"]), address))
    for result in results:
        builder.store(*result)


@operation(types.int64, "array", "int", "int", "array", "int")
def cells_among(builder: Any, words: Any, start: Any, count: Any, wanted: Any, n_wanted: Any) -> Any:
    """A bit for each of `words[start : start + count]`, 16 at most, that is among `wanted[:n_wanted]`."""
    outputs = simd.masked_load(builder, builder.gep(words, [start]), simd.INTEGERS, count)
    nearest = cgutils.alloca_once_value(builder, simd.INTEGERS(-1))
    with cgutils.for_range(builder, n_wanted) as loop:
        other = simd.repeat(builder, builder.load(builder.gep(wanted, [loop.index])))
        pair = builder.load(nearest), builder.xor(outputs, other)
        builder.store(simd.call(builder, "llvm.umin.v16i32", simd.INTEGERS, *pair), nearest)
    found = builder.icmp_unsigned("==", builder.load(nearest), simd.INTEGERS(0))
    return _bits(builder, builder.and_(found, simd.first_lanes(builder, count)))


@operation(types.int64, "vector")
def lanes_not_zero(builder: Any, vector: Any) -> Any:
    """A bit for each lane that is not 0."""
    return _bits(builder, builder.fcmp_unordered("!=", vector, vector.type(None)))
