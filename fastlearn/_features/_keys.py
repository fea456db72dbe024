"""From a table's categories to hashes, and its dates to their parts. These rules are part of the model format."""

import functools
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U32, I64MatrixIn, Int, U8In, U32In, U32Matrix, U32MatrixIn, U64In, inlined, kernel
from fastlearn._data import Table, TableColumn, Texts, bounds_of, spans_of
from fastlearn._features._bytes import read_words
from fastlearn._features._tokens import absorb, bucket_of
from fastlearn._values import MISSING, TRUTHS

DATE_PARTS = ("", "month", "day", "weekday", "hour")
_SEED = np.uint64(0x9E3779B97F4A7C15)
_BEYOND_ASCII = np.uint64(0x8080808080808080)
_CROSS = np.uint32(0x9E3779B1)
_SPELLED = np.array([int.from_bytes(word.encode(), "little") for word in (*MISSING, *TRUTHS)], np.uint64)
# What each is hashed as: for `identity`, and for a column's name or a model of format 3, where true is not 1.
_AS_BITS, _AS_WORDS = (
    np.array([0] * len(MISSING) + [int.from_bytes(word.encode(), "little") for word in words], np.uint64)
    for words in (TRUTHS.values(), map(str.lower, TRUTHS))
)
_LONGEST_SPELLING = max(map(len, (*MISSING, *TRUTHS)))
_SPACE, _MINUS, _POINT, _ZERO, _NINE = np.frombuffer(b" -.09", np.uint8)


def number_names(columns: tuple[TableColumn, ...]) -> list[tuple[TableColumn, str]]:
    """The column that each of `table_numbers` comes from, and which part of it that is."""
    parts = {
        "number": lambda size: ("",),
        "date": lambda size: DATE_PARTS,
        "vector": lambda size: map(str, range(size)),
    }
    return [(column, part) for column in columns if column.size for part in parts[column.role](column.size)]


def table_numbers(table: Table) -> NDArray[np.float32]:
    """The table's numbers, with `DATE_PARTS` for each date: its days since 1970, month, day, weekday and hour."""
    parts, first, at = [], 0, 0
    for column in table.columns:
        if column.role == "date":
            parts += [table.numbers[:, first:at], _date_parts(table.numbers[:, at])]
            first = at + 1
        at += column.size
    return np.hstack([*parts, table.numbers[:, first:]], dtype=np.float32)


def _date_parts(seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    days, rest = np.divmod(np.nan_to_num(seconds).astype(np.int64), 86400)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    day = days - months.astype("datetime64[D]").astype(np.int64)
    parts = np.stack([seconds / 86400, months.astype(np.int64) % 12 + 1, day + 1, (days + 3) % 7 + 1, rest // 3600], 1)
    parts[np.isnan(seconds)] = np.nan
    return parts


def category_keys(table: Table, truths_are_bits: bool = True) -> NDArray[np.uint32]:
    """A hash of each category's `identity` with its column's name. The reader has written its numbers `plainly`."""
    meant = _AS_BITS if truths_are_bits else _AS_WORDS
    keys, seeds = np.empty(table.spans.shape, np.uint32), _seeds(table.columns)
    if keys.size and _hash_cells(table.data, table.spans, seeds, meant, keys):
        cells = table.categories(table.spans)
        if not unicodedata.is_normalized("NFC", cells.data.tobytes().decode(errors="replace")):
            return _composed_keys(cells, seeds, meant)
    return keys


@functools.lru_cache(8)
def missing_keys(columns: tuple[TableColumn, ...]) -> NDArray[np.uint32]:
    """The key of a missing value in each column of categories."""
    seeds = _seeds(columns)
    return _composed_keys([""] * len(seeds), seeds, _AS_BITS)[0] if len(seeds) else np.zeros(0, np.uint32)


def _composed_keys(cells: Iterable[str], seeds: NDArray[np.uint64], meant: NDArray[np.uint64]) -> NDArray[np.uint32]:
    """The keys of rows with a cell for each seed, in NFC: it must not matter how an accent is encoded."""
    composed = Texts.from_bytes([unicodedata.normalize("NFC", cell).encode(errors="replace") for cell in cells])
    spans = spans_of(composed).reshape(-1, len(seeds))
    keys = np.empty(spans.shape, np.uint32)
    _hash_cells(np.append(composed.data, np.zeros(16, np.uint8)), spans, seeds, meant, keys)
    return keys


@functools.lru_cache(8)
def _seeds(columns: tuple[TableColumn, ...]) -> NDArray[np.uint64]:
    """The key that each name has as a cell."""
    names = [column.name for column in columns if column.role == "category"]
    return _composed_keys(names, np.array([_SEED]), _AS_WORDS).ravel().astype(np.uint64)


def crossed(keys: NDArray[np.uint32], pairs: bool, bits: int) -> NDArray[np.uint32]:
    """The buckets of each row's *fields*: its categories, and then any pairs of them."""
    buckets = np.empty((len(keys), count_fields(keys.shape[1], pairs)), np.uint32)
    if buckets.size:
        _cross(keys, bits, buckets)
    return buckets


def count_fields(categories: int, pairs: bool) -> int:
    return categories * (categories + 1) // 2 if pairs else categories


@inlined
def list_buckets(keys: U32In, bits: int, buckets: U32) -> None:
    """Fill `buckets` with one row's fields. It has room for the pairs only if they are wanted."""
    shift, size = np.uint32(32 - bits), keys.size
    for k in range(keys.size):
        buckets[k] = keys[k] >> shift
    for first in range(keys.size - 1 if buckets.size > size else 0):
        mixed, others, room = np.uint32(keys[first] * _CROSS), keys[first + 1 :], buckets[size:]
        for k in range(others.size):
            room[k] = np.uint32(mixed + others[k]) >> shift
        size += others.size


@kernel
def _cross(keys: U32MatrixIn, bits: int, buckets: U32Matrix) -> None:
    """Fill `buckets`."""
    for i in range(keys.shape[0]):
        list_buckets(keys[i], bits, buckets[i])


@inlined
def _without_zeros(data: U8In, start: int, stop: int) -> tuple[Int, Int]:
    """The span without the zeros that a plain decimal number does not need, so that 007 and 7.0 are 7."""
    first, points = start + (data[start] == _MINUS), 0
    for at in range(first, stop):
        points += data[at] == _POINT
        if not (_ZERO <= data[at] <= _NINE or (data[at] == _POINT and points == 1 and at > first)):
            return start, stop
    while points and data[stop - 1] == _ZERO:
        stop -= 1
    stop -= points and data[stop - 1] == _POINT
    while data[start] == _ZERO and start + 1 < stop and data[start + 1] != _POINT:
        start += 1
    return start, stop


@kernel
def _hash_cells(data: U8In, spans: I64MatrixIn, seeds: U64In, meant: U64In, keys: U32Matrix) -> bool:
    """Fill `keys`, absorbing a cell's bytes as a word's. Return whether any is beyond ASCII."""
    seen = np.uint64(0)
    for i in range(spans.shape[0]):
        for k in range(spans.shape[1]):
            start, stop = bounds_of(spans[i, k])
            head, tail = data[np.uint64(start)], data[np.uint64(max(stop - 1, start))]
            if (head <= _SPACE) | (tail <= _SPACE) | (head == _ZERO) | (tail == _ZERO) | (tail == _POINT):
                while start < stop and data[start] <= _SPACE:
                    start += 1
                while start < stop and data[stop - 1] <= _SPACE:
                    stop -= 1
                if start < stop:
                    start, stop = _without_zeros(data, start, stop)
            low, high = read_words(data, start, stop - start)
            if 0 < stop - start <= _LONGEST_SPELLING and not _MINUS <= data[np.uint64(start)] <= _NINE:
                for word in range(_SPELLED.size):
                    low = meant[word] if low == _SPELLED[word] else low
            state, seen = absorb(absorb(seeds[k], low), high), seen | low | high
            for at in range(start + 16, stop, 8):
                low = read_words(data, at, stop - at)[0]
                state, seen = absorb(state, low), seen | low
            keys[i, k] = bucket_of(state, 32)
    return bool(seen & _BEYOND_ASCII)
