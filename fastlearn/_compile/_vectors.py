"""SIMD vectors of sixteen float32 numbers, for kernels. A *lane* is one of the sixteen positions.

These are LLVM's generic vectors: one register with AVX-512, two with AVX2, four with NEON. A `count` below 16 masks the
later lanes, which then read as 0 and touch no memory. Arrays are addressed flat, whatever their shape.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
Vector = Any  # what a kernel's annotations call a vector

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(_I32, LANES)
_PAIR = ir.DoubleType()  # two floats' bits: AVX2 moves these in fewer steps than integers
# Where each lane's pair lies, so that parting the pairs moves nothing across a register. It is its own inverse.
_PAIR_PLACES = [first + k for first in (0, 8) for k in (0, 1, 4, 5, 2, 3, 6, 7)]
_LEVEL_1, _LEVEL_2 = 3, 2  # the caches, as LLVM's prefetch numbers them
_FAST = ("contract", "nsz", "arcp", "afn")


class _VectorType(types.Type):
    pass


#: The type of a vector, for an `operation` that returns one.
VECTOR = _VectorType("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Emit a call to one of LLVM's intrinsic functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **options)


def repeat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    """Emit a vector with `value` in every lane."""
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, lanes), None), value, _I32(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_I32, lanes), None))


def first_lanes(builder: Any, count: Any, lanes: int = LANES) -> Any:
    """Emit the mask of the first `count` lanes, for a `count` from 0 up."""
    small = ir.IntType(8 if lanes > LANES else 32)
    count = builder.trunc(builder.select(builder.icmp_signed("<", count, _I64(lanes)), count, _I64(lanes)), small)
    return builder.icmp_signed(
        "<", ir.Constant(ir.VectorType(small, lanes), list(range(lanes))), repeat(builder, count, lanes)
    )


def any_set(builder: Any, mask: Any) -> Any:
    """Emit whether any lane of a mask is set."""
    bits = builder.bitcast(mask, ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _whole_or_part(builder: Any, count: Any, kind: Any, whole: Callable[[], Any], part: Callable[[], Any]) -> Any:
    """Emit `whole()` if `count` fills a vector of `kind`, and else `part()`. Without AVX-512, masks are slow."""
    result = cgutils.alloca_once(builder, kind)
    with builder.if_else(builder.icmp_signed(">=", count, _I64(kind.count))) as branches:
        for branch, emit in zip(branches, (whole, part), strict=True):
            with branch:
                if (value := emit()) is not None:
                    builder.store(value, result)
    return builder.load(result)


def masked_load(builder: Any, address: Any, kind: Any, count: Any) -> Any:
    """Emit a load of the first `count` lanes of a vector of `kind`."""
    name = f"llvm.masked.load.v{kind.count}{kind.element.intrinsic_name}.p0"
    source, zeros = builder.bitcast(address, kind.as_pointer()), ir.Constant(kind, None)

    def part() -> Any:
        return call(builder, name, kind, source, _I32(1), first_lanes(builder, count, kind.count), zeros)

    return _whole_or_part(builder, count, kind, lambda: builder.load(source, align=1), part)


def _convert(context: Any, builder: Any, role: str, kind: Any, value: Any) -> Any:
    if role == "array":
        return context.make_array(kind)(context, builder, value).data
    if role in ("int", "float"):
        return context.cast(builder, value, kind, types.int64 if role == "int" else types.float64)
    return value if kind == VECTOR else repeat(builder, context.cast(builder, value, kind, types.float32))


def operation(result: Any, *parameters: str) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *arguments)`, which emits LLVM code, into a function that kernels can call.

    Each of `parameters` says how an argument reaches `emit`: "array" as the address of its first element, "int" and
    "float" as 64 bits, and "vector" as a vector, which a number is repeated to fill.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            given = zip(parameters, signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)
            value = emit(builder, *(_convert(context, builder, *argument) for argument in given))
            if isinstance(value, tuple):
                return context.make_tuple(builder, result, value)
            return context.get_dummy_value() if value is None else value

        def declare(context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        declare.__name__, declare.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(declare)

    return decorate


@operation(VECTOR, "vector")
def splat(builder: Any, number: Any) -> Any:
    """The number in every lane."""
    return number


@operation(VECTOR, "array", "int", "int")
def load(builder: Any, array: Any, start: Any, count: Any) -> Any:
    """`array[start : start + count]`."""
    return masked_load(builder, builder.gep(array, [start]), _FLOATS, count)


@operation(VECTOR, "vector", "int")
def keep_first(builder: Any, vector: Any, count: Any) -> Any:
    """The vector with 0 in all but its first `count` lanes."""
    return builder.select(first_lanes(builder, count), vector, _FLOATS(None))


@operation(types.none, "array", "int", "int", "vector")
def store(builder: Any, array: Any, start: Any, count: Any, vector: Any) -> None:
    """`array[start : start + count] = vector`."""

    def put(part: Any, first: Any) -> None:
        builder.store(part, builder.bitcast(builder.gep(array, [first]), part.type.as_pointer()), align=4)

    def by_halves() -> None:
        """AMD's masked stores for AVX2 take ten times as long as these plain ones."""
        rest, first = vector, start
        for size in (8, 4, 2, 1):
            low, high = (_shuffle(builder, rest, rest, list(range(k, k + size))) for k in (0, size))
            step = builder.and_(count, _I64(size))
            wanted = builder.icmp_signed("!=", step, _I64(0))
            with builder.if_then(wanted):
                put(low, first)
            rest, first = builder.select(wanted, high, low), builder.add(first, step)

    _whole_or_part(builder, count, _FLOATS, lambda: put(vector, start), by_halves)


def addresses(builder: Any, element: Any, table: Any, rows: Any, start: Any, count: Any) -> Callable[..., Any]:
    """Return a function that emits a lane's address. `count` is at least 1; masked lanes get the first's address.

    Sixteen plain loads and stores take half the time of AVX-512's gather and scatter, and every processor has them.
    """
    kind, first = ir.VectorType(_I32, LANES), builder.gep(rows, [start])
    padded = cgutils.alloca_once(builder, kind)
    partial = builder.icmp_signed("<", count, _I64(LANES))
    with builder.if_then(partial):
        present, filler = masked_load(builder, first, kind, count), repeat(builder, builder.load(first))
        builder.store(builder.select(first_lanes(builder, count), present, filler), padded)
    source = builder.select(partial, builder.bitcast(padded, first.type), first)
    table = builder.bitcast(table, element.as_pointer())

    def address(lane: int, width: Any = None) -> Any:
        # An atomic load is a plain one that LLVM leaves in place. It would else hold all 16, and run out of registers.
        index = builder.load_atomic(builder.gep(source, [_I64(lane)]), "monotonic", 4)
        row = builder.zext(index, _I64)
        return builder.gep(table, [row if width is None else builder.mul(row, width)])

    return address


def _gather(builder: Any, element: Any, *place: Any, places: Any = range(LANES)) -> Any:
    vector, address = ir.Constant(ir.VectorType(element, LANES), None), addresses(builder, element, *place)
    for lane in range(LANES):
        vector = builder.insert_element(vector, builder.load(address(lane), align=1), _I32(places[lane]))
    return vector


def _scatter(builder: Any, vector: Any, *place: Any) -> None:
    address = addresses(builder, vector.type.element, *place)
    for lane in reversed(range(LANES)):
        builder.store(builder.extract_element(vector, _I32(_PAIR_PLACES[lane])), address(lane), align=4)


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(_I32, len(lanes)), lanes))


@operation(VECTOR, "array", "array", "int", "int")
def gather(builder: Any, table: Any, rows: Any, start: Any, count: Any) -> Any:
    """`table[rows[start : start + count]]`. Masked lanes repeat the first."""
    return _gather(builder, ir.FloatType(), table, rows, start, count)


@operation(VECTOR, "array", "array", "int", "int")
def gather_integers(builder: Any, table: Any, rows: Any, start: Any, count: Any) -> Any:
    """As `gather`, for a table of unsigned integers. A lane holds the integer's bits: see `as_numbers`."""
    found = _gather(builder, table.type.pointee, table, rows, start, count)
    return builder.bitcast(found if found.type == INTEGERS else builder.zext(found, INTEGERS), _FLOATS)


@operation(VECTOR, "vector")
def as_numbers(builder: Any, cells: Any) -> Any:
    """The integers that `gather_integers` found, as floats."""
    return builder.uitofp(builder.bitcast(cells, INTEGERS), _FLOATS)


@operation(types.UniTuple(VECTOR, 2), "array", "array", "int", "int")
def gather_pairs(builder: Any, table: Any, rows: Any, start: Any, count: Any) -> Any:
    """As `gather`, for both columns of a table that has two, with one read for each pair."""
    pairs = _gather(builder, _PAIR, table, rows, start, count, places=_PAIR_PLACES)
    both = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
    return tuple(_shuffle(builder, both, both, [2 * place + column for place in _PAIR_PLACES]) for column in (0, 1))


@operation(types.none, "array", "array", "int", "int", "vector", "vector")
def scatter_pairs(builder: Any, table: Any, rows: Any, start: Any, count: Any, first: Any, second: Any) -> None:
    """The reverse of `gather_pairs`. Earlier lanes are written later, over whatever the masked ones hold."""
    both = _shuffle(builder, first, second, [lane + side for lane in _PAIR_PLACES for side in (0, LANES)])
    _scatter(builder, builder.bitcast(both, ir.VectorType(_PAIR, LANES)), table, rows, start, count)


@operation(types.none, "array", "int")
def prefetch(builder: Any, array: Any, position: Any) -> None:
    """Start to bring `array[position]` into the cache. The position may be out of bounds."""
    _prefetch(builder, builder.gep(array, [position]), _LEVEL_1)


@operation(types.none, "array", "int", "array", "int")
def prefetch_rows(builder: Any, table: Any, width: Any, rows: Any, start: Any) -> None:
    """Start to bring `table[width * rows[start : start + 16]]` into the cache. Those `rows` must exist.

    They go to its second level, which can wait for several times as many lines at once as the first.
    """
    for lane in range(LANES):
        row = builder.load_atomic(builder.gep(rows, [builder.add(start, _I64(lane))]), "monotonic", 4)
        _prefetch(builder, builder.gep(table, [builder.mul(builder.zext(row, _I64), width)]), _LEVEL_2)


def _prefetch(builder: Any, address: Any, locality: int) -> None:
    address = builder.bitcast(address, ir.IntType(8).as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(locality), _I32(1))


@operation(types.int64, "array", "int", "int")
def count_below(builder: Any, numbers: Any, size: Any, limit: Any) -> Any:
    """How many of the first `size` uint32 `numbers` are below `limit`."""
    kind = ir.VectorType(_I32, LANES)
    limits, counts = (
        repeat(builder, builder.trunc(limit, _I32)),
        cgutils.alloca_once_value(builder, ir.Constant(kind, None)),
    )
    whole = builder.and_(size, _I64(-LANES))
    with cgutils.for_range_slice(builder, _I64(0), whole, _I64(LANES)) as (start, _):
        some = builder.load(builder.bitcast(builder.gep(numbers, [start]), kind.as_pointer()), align=4)
        builder.store(
            builder.add(builder.load(counts), builder.zext(builder.icmp_unsigned("<", some, limits), kind)), counts
        )
    rest = builder.sub(size, whole)
    below = builder.icmp_unsigned("<", masked_load(builder, builder.gep(numbers, [whole]), kind, rest), limits)
    sums = builder.add(builder.load(counts), builder.zext(builder.and_(below, first_lanes(builder, rest)), kind))
    return builder.zext(call(builder, "llvm.vector.reduce.add.v16i32", _I32, sums), _I64)


@operation(types.float32, "vector")
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    zero = ir.FloatType()(-0.0)
    return call(builder, "llvm.vector.reduce.fadd.v16f32", ir.FloatType(), zero, vector, fastmath=("reassoc",))


@operation(types.boolean, "vector")
def any_lane(builder: Any, vector: Any) -> Any:
    """Whether any lane is not 0."""
    return any_set(builder, builder.fcmp_unordered("!=", vector, _FLOATS(None)))


@operation(VECTOR, "vector")
def root(builder: Any, vector: Any) -> Any:
    """Square roots."""
    return call(builder, "llvm.sqrt.v16f32", _FLOATS, vector)


@operation(VECTOR, "vector")
def inverse_root(builder: Any, vector: Any) -> Any:
    """`1 / sqrt(vector)`, by the processor's estimate and one Newton step where that is faster."""
    roots = call(builder, "llvm.sqrt.v16f32", _FLOATS, vector, fastmath=(*_FAST, "ninf"))
    return builder.fdiv(repeat(builder, ir.FloatType()(1.0)), roots, flags=(*_FAST, "ninf"))


@operation(VECTOR, "vector")
def log(builder: Any, vector: Any) -> Any:
    """Natural logarithms of positive numbers: the exponent's, plus a series for the rest, which is within √2 of 1."""
    bits, flags = builder.bitcast(vector, INTEGERS), {"flags": _FAST}
    exponent = builder.ashr(builder.sub(bits, INTEGERS(0x3F3504F3)), INTEGERS(23))
    rest = builder.bitcast(builder.sub(bits, builder.shl(exponent, INTEGERS(23))), _FLOATS)
    s = builder.fdiv(builder.fsub(rest, _FLOATS(1.0)), builder.fadd(rest, _FLOATS(1.0)))
    square, series = builder.fmul(s, s), _FLOATS(2 / 7)
    for term in (2 / 5, 2 / 3, 2.0):
        series = builder.fadd(builder.fmul(series, square, **flags), _FLOATS(term), **flags)
    whole = builder.fmul(builder.sitofp(exponent, _FLOATS), _FLOATS(math.log(2)), **flags)
    return builder.fadd(whole, builder.fmul(s, series, **flags), **flags)


@operation(VECTOR, "vector", "vector", "vector")
def clip(builder: Any, vector: Any, low: Any, high: Any) -> Any:
    """Each lane, held between `low` and `high`."""
    vector = builder.select(builder.fcmp_ordered("<", vector, low), low, vector)
    return builder.select(builder.fcmp_ordered(">", vector, high), high, vector)


@operation(VECTOR, "vector", "vector")
def above(builder: Any, vector: Any, limit: Any) -> Any:
    """1 in each lane that is above `limit`, and else 0."""
    return builder.select(builder.fcmp_ordered(">", vector, limit), _FLOATS(1.0), _FLOATS(None))


@operation(types.int64, "int")
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit of 64, or 64."""
    return builder.cttz(bits, cgutils.false_bit)


@operation(types.int64, "int")
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


def _define(symbol: Any, instruction: str) -> None:
    """Let the operator take two vectors, or a vector and a number."""

    @type_callable(symbol)
    def declare(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            return VECTOR if VECTOR in (left, right) else None

        return result

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sides = (_convert(context, builder, "vector", *side) for side in zip(signature.args, arguments, strict=True))
        return getattr(builder, instruction)(*sides, flags=("contract",))

    for kinds in ((VECTOR, VECTOR), (VECTOR, types.Number), (types.Number, VECTOR)):
        lower_builtin(symbol, *kinds)(generate)


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
