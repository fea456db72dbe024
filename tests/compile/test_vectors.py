"""Every vector operation against NumPy, for every count of lanes."""

import ctypes
import mmap

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlearn._compile import simd as v

pytestmark = pytest.mark.kernels

LANES = 16
COUNTS = [*range(1, LANES + 1), 17, 24, 31, 32, 255, 256, 2**31, 2**32, 2**32 + 3]
START = 3  # no vector starts at an aligned address
UNTOUCHED = np.float32(-777)


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def blank(*shape):
    return np.full(shape, UNTOUCHED)


def padded(values, filler):
    return np.append(values, np.full(LANES - len(values), filler))


def fenced(array):
    """A copy that ends where a forbidden page begins, so that to read or write past it kills the process."""
    if not hasattr(mmap, "PROT_READ"):
        return array.copy()
    size = (array.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages[size:].ctypes.data), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


# These are compiled in each run: the kernel cache would not notice a change to this file.
@numba.njit
def put(out, row, vector):
    v.store(out, row * LANES, LANES, vector)


@numba.njit
def move(source, whole, start, count, out, target):
    put(out, 0, v.load(source, start, count))
    put(out, 1, v.keep_first(v.load(whole, 0, LANES), count))
    v.store(target, start, count, v.load(whole, 0, LANES))


@numba.njit
def look_up(floats, pairs, bytes_, shorts, words, rows, start, count, out):
    first, second = v.gather_pairs(pairs, rows, start, count)
    put(out, 0, v.gather(floats, rows, start, count))
    put(out, 1, first)
    put(out, 2, second)
    put(out, 3, v.as_numbers(v.gather_integers(bytes_, rows, start, count)))
    put(out, 4, v.as_numbers(v.gather_integers(shorts, rows, start, count)))
    put(out, 5, v.as_numbers(v.gather_integers(words, rows, start, count)))
    put(out, 6, v.gather_integers(words, rows, start, count))


@numba.njit
def scatter(table, rows, start, count, values):
    v.scatter_pairs(table, rows, start, count, v.load(values, 0, LANES), v.load(values, LANES, LANES))


@numba.njit
def prefetch(table, rows, start, position):
    v.prefetch(table, position)
    v.prefetch_rows(table, 2, rows, start)


@numba.njit
def count_below(values, size, limit):
    return v.count_below(values, size, limit)


@numba.njit
def reduce(values):
    vector = v.load(values, 0, LANES)
    return v.total(vector), v.any_lane(vector)


@numba.njit
def functions(values, out):
    for start in range(0, values.size, LANES):
        vector = v.load(values, start, LANES)
        v.store(out[0], start, LANES, v.root(vector))
        v.store(out[1], start, LANES, v.inverse_root(vector))
        v.store(out[2], start, LANES, v.log(vector))


def arithmetic(a, b, number):
    """The same source serves NumPy and vectors."""
    c, d, e, f = a * 1, a * 1, a * 1, a * 1
    c += b
    d -= number
    e *= b
    f /= b
    with_vector, with_number = (a + b, a - b, a * b, a / b), (a + number, a - number, a * number, a / number)
    return with_vector + with_number + (number + a, number - a, number * a, number / a, c, d, e, f)


compiled_arithmetic = numba.njit(arithmetic)


@numba.njit
def combine(left, right, number, out, more):
    a, b = v.load(left, 0, LANES), v.load(right, 0, LANES)
    for row, vector in enumerate(compiled_arithmetic(a, b, number)):
        put(out, row, vector)
    put(more, 0, v.splat(number))
    put(more, 1, v.splat(7))
    put(more, 2, v.above(a, b))
    put(more, 3, v.above(a, number))
    put(more, 4, v.clip(a, -number, number))
    put(more, 5, v.clip(a, b - 1, b))


@numba.njit
def bits(word):
    return v.lowest_bit(word), v.count_bits(word)


@pytest.mark.parametrize("word", [0, 1, 40, 1 << 63, (1 << 64) - 2])
def test_bits_are_found_and_counted(word):
    flags = np.unpackbits(np.array([word], "<u8").view(np.uint8), bitorder="little")
    assert bits(np.uint64(word)) == (np.append(flags, 1).argmax(), flags.sum())


def test_every_operation_is_tested_here():
    kernels = [put, move, look_up, scatter, prefetch, count_below, reduce, functions, combine, bits]
    used = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}
    operations = {name for name, value in vars(v).items() if type(value) is type(v.load)}
    assert v.LANES == LANES
    assert operations <= used


@pytest.mark.parametrize("count", [0, *COUNTS])
def test_load_keep_first_and_store_take_the_first_lanes_alone(count):
    n = min(count, LANES)
    source, whole, out = fenced(numbers(START + n)), numbers(LANES, seed=1), blank(2, LANES)
    whole[-1] = np.nan  # which multiplying by a mask would let through
    for spare in (2 * LANES, 0):  # the fence also catches a masked lane that writes back what it read
        target = fenced(blank(START + n + spare))
        move(source, whole, START, count, out, target)
        assert_array_equal(out, [padded(source[START:], 0), padded(whole[:n], 0)])
        assert_array_equal(target, np.concatenate([blank(START), whole[:n], blank(spare)]))


@pytest.mark.parametrize("count", COUNTS)
def test_gathers_index_their_tables_and_masked_lanes_repeat_the_first(count):
    random, size = np.random.default_rng(count), 300
    floats, pairs = fenced(numbers(size)), fenced(numbers(size, 2, seed=1))
    cells = [fenced(random.integers(np.iinfo(kind).max, size=size, dtype=kind)) for kind in ("u1", "u2", "u4")]
    rows, out = fenced(random.integers(size, size=START + min(count, LANES), dtype=np.uint32)), blank(7, LANES)
    rows[-1] = size - 1
    look_up(floats, pairs, *cells, rows, START, count, out)
    wanted = padded(rows[START:], rows[START])
    assert_array_equal(out[:6], [table[wanted].astype(np.float32) for table in (floats, *pairs.T, *cells)])
    assert_array_equal(out[6].view(np.uint32), cells[2][wanted])


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("repeats", [False, True])
def test_scatter_writes_its_rows_alone_and_the_earliest_lane_wins(count, repeats):
    n, values = min(count, LANES), numbers(2, LANES)
    rows = np.random.default_rng(count).choice(5 if repeats else 50, START + LANES, replace=repeats).astype(np.uint32)
    wanted = blank(50, 2)
    for lane in reversed(range(n)):
        wanted[rows[START + lane]] = values[:, lane]
    for given in (rows, fenced(rows[: START + n])):
        table = fenced(blank(50, 2))
        scatter(table, given, START, count, values)
        assert_array_equal(table, wanted)


@pytest.mark.parametrize("position", [0, 100, -1, 2**40])
def test_a_prefetch_changes_nothing_and_may_be_out_of_bounds(position):
    table, rows = fenced(numbers(50, 2)), fenced(np.arange(START + LANES, dtype=np.uint32) * 10)
    prefetch(table, rows, START, position)
    assert_array_equal(table, numbers(50, 2))


@pytest.mark.parametrize("limit", [0, 1, 2**30, 2**31 + 2**30, 2**32 - 1])
def test_count_below_compares_unsigned_numbers_of_any_length(limit):
    values = np.random.default_rng(0).integers(2**32, size=1000, dtype=np.uint32)
    values[1::5], values[2::7] = limit, 0
    for size in [*range(50), 999]:
        wanted = np.count_nonzero(values[:size] < limit)
        assert count_below(values, size, limit) == count_below(fenced(values[:size]), size, limit) == wanted


def test_total_and_any_lane_see_every_lane():
    assert reduce(np.float32(2) ** np.arange(LANES, dtype=np.float32)) == (2**LANES - 1, True)
    assert reduce(numbers(LANES))[0] == pytest.approx(numbers(LANES).sum(dtype=np.float64), abs=1e-5)
    assert reduce(np.array([0.0, -0.0] * 8, np.float32)) == (0, False)
    for lane in range(LANES):
        for value in np.array([-3, 1e-30, np.inf, np.nan], np.float32):
            assert_array_equal(reduce(np.where(np.arange(LANES) == lane, value, np.float32(0))), (value, True))


def test_roots_and_logarithms_are_right_to_a_few_last_places():
    values = np.concatenate([np.geomspace(1.2e-38, 3e38, 4096), np.linspace(0.5, 2.5, 4096, endpoint=False)])
    values, out = values.astype(np.float32), blank(3, len(values))
    functions(values, out)
    exact, last_place = values.astype(np.float64), np.finfo(np.float32).eps
    assert_array_equal(out[0], np.sqrt(values))
    assert_allclose(out[1], exact**-0.5, rtol=4 * last_place)
    assert_allclose(out[2], np.log(exact), rtol=4 * last_place)


def test_arithmetic_and_comparisons_work_lane_by_lane():
    a, b, number = numbers(LANES), numbers(LANES, seed=1), np.float32(0.3)
    a[:5] = b[0], number, np.nan, np.inf, -np.inf
    out, more = blank(16, LANES), blank(6, LANES)
    combine(a, b, 0.3, out, more)
    assert_array_equal(out, arithmetic(a, b, number))
    assert_array_equal(more[:2], np.repeat([[number], [7]], LANES, axis=1))
    assert_array_equal(more[2:], [a > b, a > number, np.clip(a, -number, number), np.clip(a, b - 1, b)])
