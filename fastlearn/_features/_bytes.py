"""Sixty-four bytes of text at a time, for the tokeniser. Which bytes make tokens is part of the model format."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fastlearn._compile import operation, simd

BLOCK = 64
SYMBOLS = b"!#$%+?"  # each is a token; other punctuation only separates words

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_BYTES = ir.VectorType(_BYTE, BLOCK)
#: The type of 8 positions, or of 8 buckets.
EIGHT = ir.VectorType(ir.IntType(32), 8)


def _each(builder: Any, byte: int) -> Any:
    return simd.repeat(builder, _BYTE(byte), BLOCK)


def _between(builder: Any, block: Any, low: int, high: int) -> Any:
    return builder.icmp_unsigned("<=", builder.sub(block, _each(builder, low)), _each(builder, high - low))


def store_at(builder: Any, block: Any, array: Any, position: Any) -> None:
    builder.store(block, builder.bitcast(builder.gep(array, [position]), block.type.as_pointer()), align=1)


def load_at(builder: Any, array: Any, position: Any, kind: Any = _BYTES) -> Any:
    return builder.load(builder.bitcast(builder.gep(array, [position]), kind.as_pointer()), align=1)


def _copier(size: int) -> Any:
    def copy(builder: Any, data: Any, start: Any, out: Any, position: Any) -> None:
        """Copy so many bytes, all of which must exist, from `data[start:]` to `out[position:]`."""
        store_at(builder, load_at(builder, data, start, ir.VectorType(_BYTE, size)), out, position)

    return operation(types.none, "array", "int", "array", "int")(copy)


copy_short, copy_half_block, copy_block = map(_copier, (16, BLOCK // 2, BLOCK))


@operation(types.none, "array", "int", "int", "int", "array", "int")
def copy_without(builder: Any, data: Any, start: Any, count: Any, byte: Any, out: Any, position: Any) -> None:
    """Copy a block, of which `count` bytes exist, with a space in place of each such `byte`."""
    block = simd.masked_load(builder, builder.gep(data, [start]), _BYTES, count)
    is_it = builder.icmp_unsigned("==", block, simd.repeat(builder, builder.trunc(byte, _BYTE), BLOCK))
    store_at(builder, builder.select(is_it, _each(builder, 0x20), block), out, position)


@operation(types.UniTuple(types.int64, 2), "array", "int")
def find_characters(builder: Any, data: Any, start: Any) -> Any:
    """For a block of UTF-8: a bit for the first byte of each character beyond ASCII, and one for each later byte.

    A later byte that has no first one also counts as a first.
    """
    block = load_at(builder, data, start)
    beyond, later = (builder.bitcast(_between(builder, block, 0x80, last), _WORD) for last in (0xFF, 0xBF))
    return builder.xor(beyond, builder.and_(later, builder.shl(beyond, _WORD(1)))), later


@operation(types.UniTuple(types.uint64, 2), "array", "int", "int", "array", "int")
def classify(builder: Any, data: Any, start: Any, count: Any, out: Any, position: Any) -> Any:
    """Copy a block in lower case. Return a bit for each byte that is part of a word, and one for each symbol."""
    block = simd.masked_load(builder, builder.gep(data, [start]), _BYTES, count)
    block = builder.select(_between(builder, block, *b"AZ"), builder.or_(block, _each(builder, 0x20)), block)
    store_at(builder, block, out, position)
    words = builder.or_(_between(builder, block, *b"az"), _between(builder, block, *b"09"))
    words = builder.or_(words, _between(builder, block, 0x80, 0xFF))
    symbols = ir.Constant(words.type, None)
    for symbol in SYMBOLS:
        symbols = builder.or_(symbols, _between(builder, block, symbol, symbol))
    return builder.bitcast(words, _WORD), builder.bitcast(symbols, _WORD)


@operation(types.UniTuple(types.uint64, 2), "array", "int", "int")
def read_words(builder: Any, data: Any, start: Any, count: Any) -> Any:
    """The first `count` of the 16 bytes at `start`, as two little-endian numbers. All 16 must exist."""
    masks = cgutils.global_constant(builder, "masks", cgutils.make_bytearray(b"\xff" * 16 + bytes(16)))
    shift = builder.sub(_WORD(16), simd.call(builder, "llvm.umin.i64", _WORD, count, _WORD(16)))
    places = builder.gep(data, [start]), builder.gep(masks, [_WORD(0), shift])
    words = [builder.bitcast(place, _WORD.as_pointer()) for place in places]
    return tuple(builder.and_(*(builder.load(builder.gep(w, [_WORD(k)]), align=1) for w in words)) for k in (0, 1))


def places_of_bits(builder: Any, byte: Any) -> Any:
    """Emit a vector of 8 that starts with the places of a byte's set bits. A loop over them would end unpredictably."""
    table = builder.module.globals.get("places")
    if table is None:
        places = b"".join(bytes(k for k in range(8) if bits >> k & 1).ljust(8, b"\0") for bits in range(256))
        table = cgutils.global_constant(builder, "places", cgutils.make_bytearray(places))
    table = builder.bitcast(table, ir.VectorType(_BYTE, 8).as_pointer())
    return builder.zext(builder.load(builder.gep(table, [byte]), align=1), EIGHT)


def _lister(n_bytes: int) -> Any:
    def list_bits(builder: Any, bits: Any, base: Any, positions: Any, size: Any) -> Any:
        """Append `base` plus the place of each set bit to `size` uint32 `positions`, which have 8 to spare.

        Returns the new size.
        """
        bases = simd.repeat(builder, builder.trunc(base, EIGHT.element), 8)
        for shift in range(0, 8 * n_bytes, 8):
            byte = builder.and_(builder.lshr(bits, _WORD(shift)), _WORD(0xFF))
            own = builder.add(places_of_bits(builder, byte), builder.add(bases, EIGHT(shift)))
            store_at(builder, own, positions, size)
            size = builder.add(size, builder.ctpop(byte))
        return size

    return operation(types.int64, "int", "int", "array", "int")(list_bits)


list_byte, list_bits = map(_lister, (1, 8))
