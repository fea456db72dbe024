"""Shortlists of the scores that sparse weights give. A row costs as much as its features' lists, whatever the classes.

A class that a row's features do not touch scores its intercept. The classes that are not listed fall into bins by
score, and each bin becomes the two points of its Gaussian quadrature. A sum of a smooth function over those, such as
the softmax's, is right to about six digits.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import (
    F64,
    I32,
    F32In,
    F64In,
    F64Matrix,
    F64MatrixIn,
    Float,
    I32In,
    I32Matrix,
    I64In,
    Int,
    U32In,
    inlined,
    kernel,
    prefetch,
)
from fastlearn._data import starts_of, take_spans
from fastlearn._scores._best_scores import offer, outranks
from fastlearn._scores._shortlist import Shortlist

FEWEST_TO_SHORTLIST = 512  # classes; of fewer, a row of a table is no longer than a shortlist with its pools
_BINS = 64
_LARGEST = 1e30


class Wanted(NamedTuple):
    """Row `i` is to list `classes[starts[i]:starts[i + 1]]`, whatever their scores."""

    starts: I64In
    classes: I32In

    @classmethod
    def of(cls, n_rows: int, rows: NDArray[np.integer], classes: NDArray[np.integer]) -> "Wanted":
        order = np.argsort(rows, kind="stable")
        return cls(starts_of(np.bincount(rows, minlength=n_rows)), classes[order].astype(np.int32))

    @classmethod
    def none(cls, n_rows: int) -> "Wanted":
        return cls(np.zeros(n_rows + 1, np.int64), np.zeros(0, np.int32))

    def take(self, rows: NDArray[np.integer]) -> "Wanted":
        classes, starts = take_spans(self.starts, self.classes, rows)
        return Wanted(starts, classes)


class SparseProduct(NamedTuple):
    """`rows @ weights + bias`, not yet added up. Row `i` has the entries from `starts[i]` to `starts[i + 1]`.

    An entry's feature has so many `lengths` of classes, from `classes[class_starts[k]]` on, and of weights likewise.
    """

    starts: I64In
    values: F64In
    lengths: I64In
    class_starts: I64In
    weight_starts: I64In
    classes: U32In
    weights: F32In
    bias: F64In

    def scaled(self, scale: float, offset: float) -> "SparseProduct":
        return self._replace(values=self.values * scale, bias=self.bias * scale + offset)

    def shortlist(self, wanted: Wanted, best: int) -> Shortlist:
        """The `wanted` classes of each row, and at least so many of its `best` others."""
        n_rows, n_classes, intercepts = len(self.starts) - 1, len(self.bias), _intercepts(self.bias.tobytes())
        width, pools = min(best + int(np.diff(wanted.starts).max(initial=0)), n_classes), _BINS + len(intercepts.sums)
        values, classes = np.empty((n_rows, width)), np.empty((n_rows, width), np.int32)
        rest, counts = np.empty((2, n_rows, 2 * pools))
        marks, touched = np.zeros((2, n_classes + 1), np.int32)
        scratch = _Scratch(np.zeros(n_classes), marks, touched, np.empty((pools, 4)))
        _fill(self, wanted, intercepts, scratch, values, classes, rest, counts)
        order = np.arange(n_rows)[:, None], np.argsort(classes, axis=1)
        return Shortlist(values[order], classes[order], rest, counts, n_classes)


def shorten(table: NDArray[np.float64], wanted: Wanted, best: int) -> Shortlist:
    """The shortlist of a table."""
    (n_rows, width), rows = table.shape, np.arange(len(table) + 1)
    spans = np.full(n_rows, width), np.zeros(n_rows, np.int64), rows[:-1] * width
    lists = np.arange(width, dtype=np.uint32), table.astype(np.float32).ravel()
    listed = SparseProduct(rows, np.ones(n_rows), *spans, *lists, np.zeros(width)).shortlist(wanted, best)
    return listed._replace(values=table[rows[:-1, None], listed.classes])


class _Intercepts(NamedTuple):
    #: The classes, the highest intercept first.
    order: I64In
    bins: I32In
    #: For each bin, the sums of the powers 0 to 3 of its intercepts' gaps below the highest one.
    sums: F64MatrixIn


@functools.lru_cache(maxsize=2)
def _intercepts(raw: bytes) -> _Intercepts:
    bias = np.frombuffer(raw)
    gaps = bias.max() - bias
    bins = (np.sqrt(gaps / (gaps.max() or 1)) * _BINS).astype(np.intp)
    bins = (np.cumsum(np.bincount(bins) > 0) - 1)[bins]
    sums: F64Matrix = np.column_stack([np.bincount(bins, powers) for powers in np.vander(gaps, 4, increasing=True).T])
    return _Intercepts(np.argsort(gaps, kind="stable"), bins.astype(np.int32), sums)


class _Scratch(NamedTuple):
    """Buffers. `scores` and `marks` have a 0 for each class between rows."""

    scores: F64
    marks: I32
    touched: I32
    #: As `_Intercepts.sums`: first for the touched classes, and then for the others.
    sums: F64Matrix


_TOUCHED, _LISTED = 1, 2


@inlined
def _touch(scratch: _Scratch, count: Int, k: Int) -> Int:
    """Make class `k` one of the `count` touched ones. Returns their new count."""
    scratch.touched[np.uint64(count)] = k
    count += scratch.marks[np.uint64(k)] == 0
    scratch.marks[np.uint64(k)] = _TOUCHED
    return count


@inlined
def _add_up(product: SparseProduct, i: Int, scratch: _Scratch) -> Int:
    count = np.int64(0)
    for k in range(product.starts[i], product.starts[i + 1]):
        ahead = min(k + 2, product.values.size - 1)
        for line in range(0, min(product.lengths[ahead], 128), 16):
            prefetch(product.classes, product.class_starts[ahead] + line)
            prefetch(product.weights, product.weight_starts[ahead] + line)
        value, classes = product.values[k], product.classes[product.class_starts[k] :]
        weights = product.weights[product.weight_starts[k] :]
        for n in range(np.uint64(product.lengths[k])):
            scratch.scores[classes[n]] += value * weights[n]
            count = _touch(scratch, count, classes[n])
    return count


@inlined
def _list_best(
    bias: F64In, order: I64In, scratch: _Scratch, count: Int, first: Int, values: F64, classes: I32
) -> Float:
    """List the best classes from place `first` on. Returns the lowest score of a touched class."""
    last, lowest = values.size - 1, _LARGEST
    values[first:] = -np.inf
    for n in range(count):
        k = np.uint32(scratch.touched[n])
        total = scratch.scores[k] + bias[k]
        score = scratch.scores[k] = min(max(total, -_LARGEST), _LARGEST) if total == total else 0.0
        lowest = min(lowest, score)
        if first <= last and outranks(values, classes, last, score, k) and scratch.marks[k] != _LISTED:
            offer(values, classes, first, last, score, k)
    for k in order:
        if not scratch.marks[k]:
            if first > last or not outranks(values, classes, last, bias[k], k):
                break
            offer(values, classes, first, last, bias[k], k)
    return lowest


@inlined
def _add_powers(sums: F64Matrix, row: Int, times: Float, gap: Float) -> None:
    for power in range(4):
        sums[np.uint64(row), power] += times
        times *= gap


@inlined
def _two_points(sums: F64) -> tuple[Float, Float, Float]:
    """Two gaps, and the count of the first, that have a bin's four sums."""
    if sums[0] < 0.5:
        return 0.0, 0.0, 0.0
    mean, square, cube = sums[1] / sums[0], sums[2] / sums[0], sums[3] / sums[0]
    variance = square - mean * mean
    if sums[0] < 1.5 or variance <= 1e-9 * square:  # what is left of it is rounding
        return mean, mean, sums[0]
    shift = (cube - 3 * mean * variance - mean**3) / (2 * variance)
    reach = math.sqrt(variance + shift * shift)
    return mean + shift - reach, mean + shift + reach, sums[0] * min(max((reach + shift) / (2 * reach), 0.0), 1.0)


@inlined
def _pool(
    bias: F64In, intercepts: _Intercepts, scratch: _Scratch, count: Int, span: Float, top: Float, rest: F64, counts: F64
) -> None:
    """Pool the classes that are not listed, of which the touched ones are up to `span` below `top`."""
    sums, highest, stretch = scratch.sums, bias[intercepts.order[0]], _BINS**2 / max(span, 1e-30)
    for row in range(sums.shape[0]):
        for power in range(4):
            sums[row, power] = 0.0 if row < _BINS else intercepts.sums[row - _BINS, power]
    alike = sums.shape[0] == _BINS + 1
    sums[_BINS, 0] -= count * alike
    for n in range(count):
        k = np.uint32(scratch.touched[n])
        if not alike:
            _add_powers(sums, _BINS + intercepts.bins[k], -1.0, highest - bias[k])
        if scratch.marks[k] != _LISTED:
            gap = top - scratch.scores[k]  # the bins are narrowest where the probabilities are highest
            _add_powers(sums, min(np.uint32(np.sqrt(np.float32(gap * stretch))), _BINS - 1), 1.0, gap)
        scratch.scores[k], scratch.marks[k] = 0, 0
    for row in range(sums.shape[0]):
        near, far, share = _two_points(sums[row])
        origin = top if row < _BINS else highest
        rest[2 * row], rest[2 * row + 1] = min(origin - near, top), min(origin - far, top)
        counts[2 * row], counts[2 * row + 1] = share, sums[row, 0] - share


@kernel
def _fill(
    product: SparseProduct,
    wanted: Wanted,
    intercepts: _Intercepts,
    scratch: _Scratch,
    values: F64Matrix,
    classes: I32Matrix,
    rest: F64Matrix,
    counts: F64Matrix,
) -> None:
    for i in range(values.shape[0]):
        count, first = _add_up(product, i, scratch), 0
        for k in wanted.classes[wanted.starts[i] : wanted.starts[i + 1]]:
            if scratch.marks[k] != _LISTED:
                count, classes[i, first] = _touch(scratch, count, k), k
                scratch.marks[k], first = _LISTED, first + 1
        lowest = _list_best(product.bias, intercepts.order, scratch, count, first, values[i], classes[i])
        for place in range(values.shape[1]):
            k = classes[i, place]
            if place < first:
                values[i, place] = scratch.scores[k]
            count = _touch(scratch, count, k)
            scratch.marks[k] = _LISTED
        _pool(product.bias, intercepts, scratch, count, values[i, -1] - lowest, values[i, -1], rest[i], counts[i])
