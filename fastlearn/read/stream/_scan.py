"""What the compiled parsers share: searching and copying bytes, and numbering the distinct spans of a block."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from fastlearn._compile import I32, U8, I32In, U8In, inlined, kernel


def byte_values(characters: bytes) -> list[Any]:
    """The bytes as NumPy integers. Numba would compile a callee afresh for each Python integer that it is given."""
    return list(np.frombuffer(characters, np.uint8).astype(np.int64))


TAB, NEWLINE, RETURN, SPACE, QUOTE = byte_values(b'\t\n\r "')
FNV_START, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LANES = 32


@intrinsic
def _matches(typing_context: Any, data: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the 32 bytes from `at` that equals `byte`. LLVM picks the machine's own vector compare."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        vector = ir.VectorType(ir.IntType(8), _LANES)
        loaded = builder.load(builder.bitcast(builder.gep(array.data, [arguments[1]]), vector.as_pointer()), align=1)
        wanted = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(ir.IntType(32), _LANES)(None))
        bits = builder.bitcast(builder.icmp_unsigned("==", loaded, wanted), ir.IntType(_LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(data, types.int64, types.uint8), generate


@intrinsic
def word_at(typing_context: Any, data: Any, at: Any) -> Any:
    """The 8 bytes from `at` as one number. Every machine that Numba runs on puts the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        return builder.load(
            builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(64).as_pointer()), align=1
        )

    return types.uint64(data, types.int64), generate


@inlined
def byte_at(data: U8In, at: int) -> int:
    """`data[at]`, without the test for a negative index."""
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inlined
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | (byte == RETURN)


@inlined
def find(data: U8In, at: int, stop: int, one: int, other: int) -> int:
    """The first position from `at` that holds either byte, or `stop`."""
    while at + _LANES <= data.size and at < stop:
        hits = _matches(data, at, one) | _matches(data, at, other)
        if hits != 0:
            return min(at + trailing_zeros(hits), stop)
        at += _LANES
    while at < stop and byte_at(data, at) != one and byte_at(data, at) != other:
        at += 1
    return min(at, stop)


@inlined
def append(out: U8, size: int, data: U8In, start: int, stop: int) -> int:
    """Copy `data[start:stop]` to `out` at `size`, and return the new size."""
    for k in range(stop - start):
        out[np.uint64(size + k)] = data[np.uint64(start + k)]
    return size + stop - start


def distinct_spans(
    data: bytes, starts: NDArray[np.int32], stops: NDArray[np.int32]
) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct strings among the spans, and which of them each span is."""
    codes, firsts = np.empty(starts.size, np.int32), np.empty(starts.size, np.int32)
    table = np.zeros(2 << starts.size.bit_length(), np.int32)
    firsts = firsts[: _number_spans(np.frombuffer(data, np.uint8), starts, stops, table, codes, firsts)]
    spans = zip(starts[firsts].tolist(), stops[firsts].tolist(), strict=True)
    return [data[start:stop].decode(errors="replace") for start, stop in spans], codes


@kernel
def _number_spans(data: U8In, starts: I32In, stops: I32In, table: I32, codes: I32, firsts: I32) -> int:
    """Fill `codes`, and `firsts` with the first span of each code. `table` is a hash table of codes plus 1."""
    count = 0
    for i in range(starts.size):
        start, size = starts[i], stops[i] - starts[i]
        digest = FNV_START
        for k in range(size):
            digest = (digest ^ np.uint64(byte_at(data, start + k))) * FNV_PRIME
        slot = np.int64((digest * GOLDEN) >> np.uint64(32)) & (table.size - 1)
        while table[slot]:
            first = firsts[table[slot] - 1]
            same = 0
            if stops[first] - starts[first] == size:
                while same < size and byte_at(data, starts[first] + same) == byte_at(data, start + same):
                    same += 1
                if same == size:
                    break
            slot = (slot + 1) & (table.size - 1)
        if not table[slot]:
            firsts[count] = i
            count += 1
            table[slot] = count
        codes[i] = table[slot] - 1
    return count
