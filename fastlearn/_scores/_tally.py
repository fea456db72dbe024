"""The kernel that adds a stream's scored rows to the sums of its progressive validation, and to its tests of drift."""

import math
from typing import NamedTuple

import numpy as np

from fastlearn._compile import (
    F64,
    F32In,
    F32MatrixIn,
    F64In,
    F64Matrix,
    F64MatrixIn,
    Float,
    I32In,
    I32Matrix,
    I32MatrixIn,
    I64In,
    Int,
    inlined,
    kernel,
)

RECENT_ROWS, KEPT_ROWS = 1000, 4096
_POINTS_AN_OCTAVE = 16  # of the curve, which thus grows with the logarithm of the rows
MOST_POINTS = 64 * _POINTS_AN_OCTAVE
_MOST_LOSS, _NEGLIGIBLE = 36.0, -16.0  # log-odds; the first clips probabilities as `log_loss` does
_BLOCK = 32  # rows between two Newton steps for the scale
_FORGETTING = 1 - 1 / 64  # of the scale's curvature, in a block

# The *evidence* of a class's drift is Page's CUSUM: how much likelier its latest rows are if the odds of a miss are so
# many times the usual ones. On a steady stream it reaches x less than once in x rows.
_MILD, _SEVERE, MOST_EVIDENCE = 3.0, 30.0, 1e30
_LEAST_MISSES, _USUAL_ROWS = 0.01, 1000  # the usual share of misses is at least this, and is that of so many rows
_DOUBTFUL = 300.0  # rows that are this suspect do not count towards what is usual

# The elements of `sums`. `ODDS` is the product of a block's normalisers, which spares a logarithm for each row. The
# slope and the curvature are the loss's, by the logarithm of the scale. A scale that is fixed has a curvature below 0.
ROWS, HITS, RECENT_HITS, LOSS, ODDS, SCALE, SLOPE, CURVATURE, POINTS, NEXT_POINT = range(10)
# The columns of `classes`. A run is the rows since the evidence was last none.
SEEN, MISSES, MILD_EVIDENCE, SEVERE_EVIDENCE, MILD_RUN, SEVERE_RUN = range(6)
UNSEEN = (0.0, 1.0, 1.0, 1.0, 0.0, 0.0)

#: What a row adds to the loss, the factor for the odds, and what it adds to the slope and the curvature.
_Terms = tuple[Float, Float, Float, Float]


class Tally(NamedTuple):
    sums: F64
    #: A ring of the latest rows' true and predicted classes. Of several labels, the predicted one or else the first.
    latest: I32Matrix
    classes: F64Matrix
    #: The rows, accuracy, log loss and recent accuracy, at round numbers of rows.
    curve: F64Matrix


@inlined
def _of_two_classes(margin: Float) -> _Terms:
    size = min(abs(margin), _MOST_LOSS)
    odds, wrong_by = np.float64(math.exp(np.float32(-size))), size * (margin < 0)
    less_likely = odds / (1 + odds)
    return wrong_by, 1 + odds, wrong_by - size * less_likely, size * size * less_likely * (1 - less_likely)


@inlined
def _of_one_label(scale: Float, scores: F32In, counts: F64In, best: Int, true: Int) -> _Terms:
    """The last scores stand for so many `counts` of classes each."""
    total, mean, square, listed = 0.0, 0.0, 0.0, scores.size - counts.size
    for k in range(scores.size):
        gap = scale * (np.float64(scores[k]) - scores[best])
        if gap > _NEGLIGIBLE:
            odds = math.exp(np.float32(min(gap, 0.0))) * (counts[k - listed] if k >= listed else 1.0)
            total, mean, square = total + odds, mean + odds * gap, square + odds * gap * gap
    gap = max(scale * (np.float64(scores[true]) - scores[best]), -_MOST_LOSS)
    return -gap, total, mean / total - gap, max(square / total - (mean / total) ** 2, 0.0)


@inlined
def _of_labels(scale: Float, scores: F32In, counts: F64In, true_logits: Float) -> _Terms:
    loss, slope, curvature, listed = -true_logits, -true_logits, 0.0, scores.size - counts.size
    for k in range(scores.size):
        logit = min(scale * scores[k], _MOST_LOSS)
        if logit > _NEGLIGIBLE:
            count, odds = counts[k - listed] if k >= listed else 1.0, math.exp(logit)
            chance = odds / (1 + odds)
            loss, slope = loss + count * math.log(1 + odds), slope + count * chance * logit
            curvature += count * chance * (1 - chance) * logit * logit
    return loss, 1.0, slope, curvature


@inlined
def _of_several_outputs(
    scale: Float, scores: F32In, classes: I32In, counts: F64In, n_classes: Int, labels: I32In, multi_label: bool
) -> tuple[Int, Int, _Terms]:
    """A row's true class, its predicted one, and its terms."""
    best, true_logits = 0, 0.0
    for k in range(1, min(scores.size - counts.size, n_classes)):
        best = k if scores[k] > scores[best] else best
    true, predicted = np.int64(labels[0] if labels.size else -1), np.int64(classes[best] if classes.size else best)
    column: Int = 0
    for label in labels:
        true, column = predicted if label == predicted else true, np.int64(label)
        for k in range(classes.size):
            column = k if classes[k] == label else column
        true_logits += min(max(scale * scores[column], -_MOST_LOSS), _MOST_LOSS)
    if multi_label:
        return true, predicted, _of_labels(scale, scores, counts, true_logits)
    return true, predicted, _of_one_label(scale, scores, counts, best, column)


@inlined
def _watch(classes: F64Matrix, k: Int, miss: Float) -> Float:
    """Add a row to its class's tests, and return the evidence. A branch on the `miss` would be mispredicted."""
    usual = max(classes[k, MISSES], _LEAST_MISSES)
    mild = classes[k, MILD_EVIDENCE] * ((1 + (_MILD - 1) * miss) / (1 + (_MILD - 1) * usual))
    severe = classes[k, SEVERE_EVIDENCE] * ((1 + (_SEVERE - 1) * miss) / (1 + (_SEVERE - 1) * usual))
    classes[k, MILD_EVIDENCE] = min(max(mild, 1.0), MOST_EVIDENCE)
    classes[k, SEVERE_EVIDENCE] = min(max(severe, 1.0), MOST_EVIDENCE)
    classes[k, MILD_RUN] = (classes[k, MILD_RUN] + 1) * np.float64(mild > 1)
    classes[k, SEVERE_RUN] = (classes[k, SEVERE_RUN] + 1) * np.float64(severe > 1)
    if max(mild, severe) < _DOUBTFUL:  # nearly always, so the next row need not wait for the divisions
        classes[k, MISSES] += (miss - classes[k, MISSES]) * max(3 / (classes[k, SEEN] + 10), 1 / _USUAL_ROWS)
        classes[k, SEEN] += 1
    return max(mild, severe)


@inlined
def _end_block(sums: F64) -> None:
    """Take a Newton step for the scale."""
    sums[LOSS] += math.log(sums[ODDS])
    if sums[CURVATURE] >= 0:
        step = min(max(sums[SLOPE] / (sums[CURVATURE] + 2), -0.25), 1.0)  # far too large a scale has no curvature
        sums[SCALE] = min(max(sums[SCALE] * math.exp(-step), 1e-6), 1e6)
        sums[CURVATURE] *= _FORGETTING
    sums[ODDS], sums[SLOPE] = 1, 0


@inlined
def _add_point(sums: F64, curve: F64Matrix) -> None:
    rows, point, step = sums[ROWS], curve[np.int64(sums[POINTS])], 1.0
    point[0], point[1], point[2] = rows, sums[HITS] / rows, sums[LOSS] / rows
    point[3] = sums[RECENT_HITS] / min(rows, RECENT_ROWS)
    while 2 * step * _POINTS_AN_OCTAVE <= rows:
        step *= 2
    sums[POINTS], sums[NEXT_POINT] = min(sums[POINTS] + 1, curve.shape[0] - 1), rows + step


@kernel(trusts=True)
def add_rows(
    tally: Tally,
    scores: F32MatrixIn,
    classes: I32MatrixIn,
    counts: F64MatrixIn,
    labels: I32In,
    label_starts: I64In,
    weights: F64In,
    multi_label: bool,
) -> float:
    """Add rows to the tally. `classes` and `counts` are a shortlist's, or empty. Returns the most evidence of drift."""
    sums, latest, watched, curve = tally
    i, most, n_rows, n_classes = np.uint64(0), 0.0, np.uint64(weights.size), watched.shape[0]
    while i < n_rows:
        row, scale, hits, recent_hits = np.int64(sums[ROWS]), sums[SCALE], 0, 0
        stop, loss, odds, slope, curvature = (
            max(min((row | _BLOCK - 1) + 1, sums[NEXT_POINT]), row + 1),
            0.0,
            1.0,
            0.0,
            0.0,
        )
        while i < n_rows and row < stop:
            if weights[i] != 0:
                if scores.shape[1] == 1 and not multi_label:
                    true, predicted = np.int64(labels[i]), np.int64((scores[i, 0] > 0) & (n_classes > 1))
                    terms = _of_two_classes(scale * scores[i, 0] * (2 * true - 1))
                else:
                    own, listed = labels[label_starts[i] : label_starts[i + np.uint64(1)]], classes.size > 0
                    ids, pooled = (classes[i], counts[i]) if listed else (labels[:0], weights[:0])
                    true, predicted, terms = _of_several_outputs(
                        scale, scores[i], ids, pooled, n_classes, own, multi_label
                    )
                loss, odds, slope, curvature = loss + terms[0], odds * terms[1], slope + terms[2], curvature + terms[3]
                place, leaving = np.uint64(row & KEPT_ROWS - 1), np.uint64(row - RECENT_ROWS & KEPT_ROWS - 1)
                recent_hits -= (row >= RECENT_ROWS) & (latest[leaving, 0] == latest[leaving, 1])
                latest[place, 0], latest[place, 1], hits, row = true, predicted, hits + (true == predicted), row + 1
                if true >= 0:
                    most = max(most, _watch(watched, np.uint64(true), np.float64(true != predicted)))
            i += np.uint64(1)
        has_moved = row > sums[ROWS]
        sums[ROWS], sums[HITS], sums[RECENT_HITS] = row, sums[HITS] + hits, sums[RECENT_HITS] + hits + recent_hits
        sums[LOSS], sums[ODDS], sums[SLOPE] = sums[LOSS] + loss, sums[ODDS] * odds, sums[SLOPE] + slope
        sums[CURVATURE] += curvature * (sums[CURVATURE] >= 0)
        if has_moved and (not row % _BLOCK or row >= sums[NEXT_POINT]):  # the first points are closer than blocks
            _end_block(sums)
        if has_moved and row >= sums[NEXT_POINT]:
            _add_point(sums, curve)
    return most
