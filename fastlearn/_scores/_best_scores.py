"""Keeping the best few of many scores, and those of a row that calibration needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import I32, F32Matrix, F64MatrixIn, Float, I32In, I64In, Int, inlined, kernel
from fastlearn._data import Examples
from fastlearn._scores._shortlist import Shortlist

_BLOCK = 64  # scores that are passed over together if none of them is high enough


@inlined
def outranks(scores: Any, items: Any, place: Int, score: Float, item: Int) -> bool:
    """Whether an item belongs before the one at `place`. Of equal scores, the lower item does."""
    return score >= scores[place] and (score > scores[place] or item < items[place])


@inlined
def offer(scores: Any, items: Any, first: Int, last: Int, score: Float, item: Int) -> None:
    """Put an item among those from `first` to `last`, whose scores fall, in place of the last."""
    place = last
    while place > first and outranks(scores, items, place - 1, score, item):
        scores[place], items[place] = scores[place - 1], items[place - 1]
        place -= 1
    scores[place], items[place] = score, item


def best_cells(listed: Shortlist, examples: Examples, kept: int, relative: bool) -> NDArray[np.float32]:
    """For each row, its true classes and the best others: their scores, which are true, and counts of 1.

    A first cell stands for the rest, with their mean score and their number. `relative` scores are less the best.
    """
    scores, rest, starts = listed.values, listed.rest, examples.label_starts
    if relative and scores.dtype != np.float32:
        best = scores.max(axis=1, keepdims=True)
        scores, rest = scores - best, rest - best
    owners = np.repeat(np.arange(len(scores)), np.diff(starts))
    true = listed.columns_of(owners, examples.labels).astype(np.int32, copy=False)
    cells = np.zeros((3, len(scores), kept + 1), np.float32)
    with np.errstate(over="ignore"):
        _fill(np.array(scores, np.float32, order="C"), true, starts, np.zeros(kept + 1, np.int32), cells[0], cells[1])
    cells[2], cells[2, :, 0] = 1, listed.n_classes - kept
    if rest.size:
        summed = cells[0, :, 0] * np.float64(scores.shape[1] - kept) + (rest * listed.counts).sum(axis=1)
        cells[0, :, 0] = summed / (listed.n_classes - kept)
    if relative:
        cells[0] -= cells[0].max(axis=1, keepdims=True)
    return cells


def all_cells(scores: NDArray[np.floating], examples: Examples, relative: bool) -> NDArray[np.float32]:
    """As `best_cells`, with a cell for each class. One `relative` score stands for the second of two classes."""
    cells = np.zeros((3, len(scores), max(scores.shape[1], 1 + relative)), np.float32)
    cells[2] = 1
    scores = np.ascontiguousarray(scores, np.float64)
    _fill_all(scores, examples.labels, examples.label_starts, relative, cells[0], cells[1])
    return cells


@kernel
def _fill_all(
    scores: F64MatrixIn, labels: I32In, label_starts: I64In, relative: bool, kept: F32Matrix, truth: F32Matrix
) -> None:
    implied = kept.shape[1] - scores.shape[1]
    for i in range(scores.shape[0]):
        best = 0.0 if implied or not relative else scores[i, 0]
        for k in range(scores.shape[1] if relative else 0):
            best = max(best, scores[i, k])
        for k in range(kept.shape[1]):
            kept[i, k] = min(max((scores[i, k - implied] if k >= implied else 0.0) - best, -1e30), 1e30)
        for n in range(label_starts[i], label_starts[i + 1]):
            truth[i, labels[n]] = 1


@kernel
def _fill(
    scores: F32Matrix, labels: I32In, label_starts: I64In, columns: I32, best: F32Matrix, truth: F32Matrix
) -> None:
    last, lowest = best.shape[1] - 1, np.float32(-1e30)
    for i in range(scores.shape[0]):
        row, total, first = scores[i], 0.0, 1
        for k in range(row.size):
            row[k] = max(row[k], lowest)
            total += row[k]
        best[i, 1:] = 2 * lowest
        for n in range(label_starts[i], min(label_starts[i + 1], label_starts[i] + last)):
            best[i, first], truth[i, first], row[labels[n]] = row[labels[n]], 1, 2 * lowest
            first += 1
        for start in range(0, row.size if first <= last else 0, _BLOCK):
            block, least, above = row[start : start + _BLOCK], best[i, last], 0
            for k in range(block.size):
                above += block[k] > least
            for k in range(block.size if above else 0):
                if block[k] > best[i, last]:
                    offer(best[i], columns, first, last, block[k], start + k)
        for place in range(1, last + 1):
            total -= best[i, place]
        best[i, 0] = total / (row.size - last)
