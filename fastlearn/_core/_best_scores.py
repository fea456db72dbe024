"""The few scores of a row that calibration needs."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F32Matrix, F64MatrixIn, Float, I32In, I64In, Int, inlined, kernel
from fastlearn._data import Examples

_BLOCK = 64  # scores that are passed over together if none of them is high enough


def best_cells(scores: NDArray[np.floating], examples: Examples, kept: int, relative: bool) -> NDArray[np.float32]:
    """For each row, its true classes and the best others: their scores, which are true, and counts of 1.

    A first cell stands for the rest, with their mean score and their number. `relative` scores are less the best.
    """
    if relative and scores.dtype != np.float32:
        scores = scores - scores.max(axis=1, keepdims=True)
    cells = np.zeros((3, len(scores), kept + 1), np.float32)
    with np.errstate(over="ignore"):
        _fill(np.array(scores, np.float32, order="C"), examples.labels, examples.label_starts, cells[0], cells[1])
    cells[2], cells[2, :, 0] = 1, scores.shape[1] - kept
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


@inlined
def _offer(best: F32Matrix, i: Int, first: Int, score: Float) -> None:
    """Put a score among row `i`'s falling scores from `first` on, in place of the last."""
    place = best.shape[1] - 1
    while place > first and best[i, place - 1] < score:
        best[i, place] = best[i, place - 1]
        place -= 1
    best[i, place] = score


@kernel
def _fill(scores: F32Matrix, labels: I32In, label_starts: I64In, best: F32Matrix, truth: F32Matrix) -> None:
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
                    _offer(best, i, first, block[k])
        for place in range(1, last + 1):
            total -= best[i, place]
        best[i, 0] = total / (row.size - last)
