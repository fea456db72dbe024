"""Kernels over bytes that the parsers share: searching, copying, numbering distinct spans, and checking UTF-8."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fastlearn._compile import I32, U8, I32In, U8In, inlined, kernel, operation, simd

TAB, NEWLINE, RETURN, SPACE, QUOTE = b'\t\n\r "'
FNV_START, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_VECTOR_BYTES = 32
_SURVEYED = 1 << 12  # bytes at a time, which stay in the cache for a second look


@operation(types.int64, "array", "int", "int")
def _matches(builder: Any, data: Any, at: Any, byte: Any) -> Any:
    """A bit for each of the 32 bytes from `at` that equals `byte`. LLVM picks the machine's own vector compare."""
    wanted = simd.repeat(builder, builder.trunc(byte, ir.IntType(8)), _VECTOR_BYTES)
    loaded = builder.load(builder.bitcast(builder.gep(data, [at]), wanted.type.as_pointer()), align=1)
    bits = builder.bitcast(builder.icmp_unsigned("==", loaded, wanted), ir.IntType(_VECTOR_BYTES))
    return builder.zext(bits, ir.IntType(64))


@operation(types.uint64, "array", "int")
def word_at(builder: Any, data: Any, at: Any) -> Any:
    """The 8 bytes from `at` as one number. Every machine that Numba runs on puts the first byte lowest."""
    return builder.load(builder.bitcast(builder.gep(data, [at]), ir.IntType(64).as_pointer()), align=1)


@inlined
def byte_at(data: U8In, at: int) -> int:
    """`data[at]`, without the test for a negative index."""
    return np.int64(data[np.uint64(at)])  # type: ignore[return-value]


@inlined
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | (byte == RETURN)


@inlined
def skip_blanks(data: U8In, at: int) -> int:
    while is_blank(byte_at(data, at)):
        at += 1
    return at


@inlined
def find(data: U8In, at: int, stop: int, one: int, other: int) -> int:
    """The first position from `at` that holds either byte, or `stop`."""
    while at + _VECTOR_BYTES <= data.size and at < stop:
        hits = _matches(data, at, one) | _matches(data, at, other)
        if hits != 0:
            return min(at + simd.lowest_bit(hits), stop)
        at += _VECTOR_BYTES
    while at < stop and byte_at(data, at) != one and byte_at(data, at) != other:
        at += 1
    return min(at, stop)


@inlined
def append(out: U8, size: int, data: U8In, start: int, stop: int) -> int:
    """Copy `data[start:stop]` to `out` at `size`, and return the new size."""
    for k in range(stop - start):
        out[np.uint64(size + k)] = data[np.uint64(start + k)]
    return size + stop - start


def distinct_spans(data: bytes, starts: I32In, stops: I32In) -> tuple[list[str], I32]:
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


@kernel
def survey(data: U8In) -> tuple[int, bool]:
    """How many line feeds there are, and whether every byte is ASCII."""
    lines, whole, bits = 0, data.size - data.size % _VECTOR_BYTES, np.uint8(0)
    for first in range(0, whole, _SURVEYED):
        part = data[first : min(first + _SURVEYED, whole)]
        for k in range(part.size):
            bits = np.uint8(bits | part[k])
        for k in range(0, part.size, _VECTOR_BYTES):
            lines += simd.count_bits(_matches(part, k, NEWLINE))
    for byte in data[whole:]:
        lines, bits = lines + (byte == NEWLINE), np.uint8(bits | byte)
    return lines, bool(bits < 0x80)


@kernel
def is_valid_within(data: U8In) -> bool:
    """Whether each byte but the first three may follow the three before it (Unicode's table of well-formed UTF-8)."""
    # With no branches the loop is vectorised. Python's decoder takes as long as all the parsing.
    third, second, previous, bytes_ = data, data[1:], data[2:], data[3:]
    wrong = np.uint8(0)
    for k in range(bytes_.size):
        byte, lead = bytes_[k], previous[k]
        must_continue = (lead >= 0xC0) | (second[k] >= 0xE0) | (third[k] >= 0xF0)
        misplaced = must_continue != ((byte & 0xC0) == 0x80)
        unused = (byte == 0xC0) | (byte == 0xC1) | (byte > 0xF4)
        overlong = ((lead == 0xE0) & (byte < 0xA0)) | ((lead == 0xF0) & (byte < 0x90))
        no_character = ((lead == 0xED) & (byte > 0x9F)) | ((lead == 0xF4) & (byte > 0x8F))
        wrong = np.uint8(wrong | misplaced | unused | overlong | no_character)
    return not wrong


def is_utf8(data: bytes) -> bool:
    """Whether lines, the last of which ends in a line feed, are all valid."""
    return all(is_valid_within(np.frombuffer(part, np.uint8)) for part in (b"\n\n\n" + data[:3], data))
