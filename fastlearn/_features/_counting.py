"""From documents to counts of their hashed n-grams."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from fastlearn._compile import F32, I64, U32, I64In, Int, U8In, inlined, kernel, operation, simd
from fastlearn._data import Rows, Texts, stack_rows
from fastlearn._features._bytes import BLOCK, EIGHT, list_byte, load_at, places_of_bits, store_at
from fastlearn._features._normalise import normalise
from fastlearn._features._tokens import SPARSITY, WORD_COUNT, Rules, Scratch, list_features

_ONE = np.uint64(1)
_WORTH_A_SAMPLE, _SAMPLED, _MARGIN = 1 << 20, 32, 1.2  # entries; documents; a factor


def count_features(texts: Texts, rules: Rules) -> Rows:
    """A row for each document, with each bucket's count, in an order that depends on the document alone.

    Another order would round a saved model's scores differently, and so change its answers at a threshold.
    """
    texts = normalise(texts)
    return _counted(texts, rules, _likely_entries(texts, rules))


def _counted(texts: Texts, rules: Rules, entries: int) -> Rows:
    """For normalised documents. If they have more `entries` than this, the rows are made in parts and joined."""
    scratch, width, parts = Scratch.for_documents(texts, rules), 1 << rules.bits, []
    capacity = entries + scratch.buckets.size
    while True:
        starts = np.empty(texts.offsets.size, np.int64)
        # As one block, the C library keeps this memory for the next batch. Fresh pages would add a third to the time.
        columns, cells = np.empty((2, capacity), np.uint32)
        counts = cells.view(np.float32)
        done = count_rows(texts.data, texts.offsets, rules, scratch, starts, columns, counts)
        size = starts.item(done)
        parts.append(Rows(starts[: done + 1], columns[:size], counts[:size], width))
        if done == starts.size - 1:
            return stack_rows(parts)
        texts = texts[done:]


def _likely_entries(texts: Texts, rules: Rules) -> int:
    """A large batch is judged by a few documents. Room that goes unused still adds to the peak, once it is reused."""
    most = min(texts.n_bytes * (rules.ngrams + 1 + 4 * rules.char_lengths) // 4, 1 << 30)
    if most < _WORTH_A_SAMPLE or len(texts) < _SAMPLED * _SAMPLED:
        return most
    sample = texts.take(np.arange(0, len(texts), len(texts) // _SAMPLED))
    entries = _counted(sample, rules, most // _SAMPLED).nnz
    return min(int(_MARGIN * entries * texts.n_bytes / sample.n_bytes), most) if entries else most


@operation(types.UniTuple(types.int64, 3), "array", "int")
def _compare(builder: Any, found: Any, start: Any) -> Any:
    """For 8 numbers: a bit for each that is below its own position, for each that equals it, and for each above."""
    own = builder.add(simd.repeat(builder, builder.trunc(start, EIGHT.element), 8), EIGHT(list(range(8))))
    tests = (builder.icmp_signed(test, load_at(builder, found, start, EIGHT), own) for test in ("<", "==", ">"))
    return tuple(builder.zext(builder.bitcast(test, ir.IntType(8)), ir.IntType(64)) for test in tests)


@operation(types.none, "int", "array", "int", "array", "int")
def _keep(builder: Any, byte: Any, source: Any, start: Any, out: Any, position: Any) -> None:
    """Copy those of 8 numbers whose bits are set. What follows them in `out` is overwritten, up to 8 in all."""
    places, numbers = places_of_bits(builder, byte), load_at(builder, source, start, EIGHT)
    kept = numbers
    for lane in map(EIGHT.element, range(8)):  # LLVM makes one permutation of this
        number = builder.extract_element(numbers, builder.extract_element(places, lane))
        kept = builder.insert_element(kept, number, lane)
    store_at(builder, kept, out, position)


@inlined
def _mask_for(count: Int, table: U32) -> Int:
    """For the part of the hash table that so many buckets take."""
    cells = 64
    while cells < min(SPARSITY * count, table.size):
        cells *= 2
    return np.uint32(cells - 1)


@inlined
def _count_buckets(scratch: Scratch, of_words: int, size: int, rules: Rules, columns: U32, counts: F32) -> Int:
    """After `list_features`: fill in each distinct bucket and its count, and return how many there are.

    The earliest bucket that wants a cell of the table gets it, and leaves there itself XOR its position. Its copies
    thus find that position, and other buckets a number beyond all. That settles nearly all, with no table to clear,
    in loops that take no branch. The others come last, and are probed for. The output needs a block to spare.
    """
    buckets, table, found = scratch.buckets, scratch.table, scratch.found
    weighted = of_words if rules.shorter_char_ngrams else 0
    mask = _mask_for(size + (WORD_COUNT - 1) * weighted, table)
    for back in range(size - 1, -1, -1):
        bucket = buckets[np.uint64(back)]
        table[bucket & mask] = bucket ^ back
    for k in range(np.uint64(size)):
        found[k] = table[buckets[k] & mask] ^ buckets[k]
    for k in range(size, size + 8):
        found[np.uint64(k)] = k  # these fill the last vector, and are dropped below
    copies = left = end = 0
    for k in range(0, size, 8):
        earlier, _, other = _compare(found, k)
        _keep(earlier, found, k, scratch.copies, copies)
        copies, left = copies + simd.count_bits(earlier), list_byte(other, k, scratch.waiting, left)
        simd.store(counts, k, 8, 1)
    for first in scratch.copies[:copies]:
        counts[first] += np.float32(1)
    for k in range(np.uint64(weighted)):
        first = found[k] if found[k] < k else k  # the count of one that is waiting is dropped
        counts[first] += np.float32(WORD_COUNT - 1)
    for k in range(0, size, 8):
        firsts = _compare(found, k)[1]
        _keep(firsts, buckets, k, columns, end)
        _keep(firsts, counts, k, counts, end)
        end += simd.count_bits(firsts)
    return _probe(scratch, left, weighted, columns, counts, np.uint64(end - (-size & 7)))


@inlined
def _probe(scratch: Scratch, left: int, weighted: int, columns: U32, counts: F32, end: Int) -> Int:
    """Count the waiting buckets, from entry `end` on. Returns the new end."""
    table = scratch.table
    mask = _mask_for(left, table)
    for k in range(mask + _ONE if left else np.uint64(0)):
        table[k] = 0  # it now holds entries, and none of these is the first
    for own in scratch.waiting[:left]:
        bucket = scratch.buckets[own]
        cell = np.uint64(bucket & mask)
        while table[cell] and columns[table[cell]] != bucket:
            cell = cell + _ONE & mask
        if not table[cell]:
            table[cell], columns[end], counts[end] = end, bucket, 0
            end += _ONE
        counts[table[cell]] += np.float32(WORD_COUNT if own < weighted else 1)
    return np.int64(end)


@kernel(trusts=True)
def count_rows(
    data: U8In, offsets: I64In, rules: Rules, scratch: Scratch, starts: I64, columns: U32, counts: F32
) -> int:
    """Fill a CSR matrix with as many documents as it has room for, and return how many that is."""
    starts[0] = start = 0
    for i in range(offsets.size - 1):
        of_words, size = list_features(data, offsets[i], offsets[i + 1], rules, scratch)
        if start + size + BLOCK > columns.size:
            return i
        start += _count_buckets(scratch, of_words, size, rules, columns[start:], counts[start:])
        starts[i + 1] = start
    return offsets.size - 1
