"""Fitting a link to a sample.

A sample's *cells* give, for each row and kept class, its score, whether it is true, and how many classes it stands for.
Its weights are in rows: a usual row has 1.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64CubeIn, F64In, kernel
from fastlearn._scores._link import Link, bent_scores, damped_scores

_BENDS = (0.5, 1, 2, 4, 8, 16)  # each over the mean gap between the best score and another
_DAMPINGS = 0.25 * 1.3 ** np.arange(14)  # each over the mean lead of the best label
_TOP_LABEL = 30  # how many times a row's best label counts in the fit: it is the one that people act on
_FEWEST_TO_DAMP = 100  # rows
_SHIFT_VARIANCE = 100  # of a rare class's log-odds, before any evidence
_LEAST_GAIN = 0.5  # in the sample's summed log loss, for more of a bend to be believed

#: An objective's value, gradient and Hessian.
_Evaluation = tuple[float, NDArray[np.float64], NDArray[np.float64]]


def row_losses(link: Link, cells: NDArray[np.float64], multi_label: bool) -> NDArray[np.float64]:
    scale, offset, bend, knee = link
    if multi_label:
        bent = np.array([damped_scores(cells[0].copy(), bend * scale, (knee - offset) / scale), *cells[1:]])
    else:
        bent = _bent_cells(cells, bend * scale)
    return _losses(bent, np.array([scale, offset]), multi_label)[0]


def _losses(cells: NDArray[np.float64], point: NDArray[np.float64], multi_label: bool) -> tuple[NDArray[Any], ...]:
    """Each row's log loss at `point`, a scale and an offset; and the expected count in each cell."""
    scores, truth, counts = cells
    logits = point[0] * scores + point[1]
    if multi_label:
        softplus = np.logaddexp(0.0, logits)
        return (counts * softplus - truth * logits).sum(axis=1), counts * np.exp(logits - softplus)
    odds = counts * np.exp(logits)  # no score is above 0
    total = odds.sum(axis=1, keepdims=True) + 1e-300
    return np.log(total[:, 0]) - (truth * logits).sum(axis=1), odds / total


def _bent_cells(cells: NDArray[np.float64], bend: float) -> NDArray[np.float64]:
    return np.array([bent_scores(cells[0], bend), *cells[1:]]) if bend else cells


def _fit_damped_link(cells: NDArray[np.float64], weights: NDArray[np.float64], usual: float) -> Link | None:
    """A multi-label link whose knee is a typical label's score, or a straight one if that fits as well."""
    scores, truth, counts = cells
    best = np.where(counts > 0, scores, -np.inf).max(axis=1, keepdims=True)
    shares = weights[:, None] * np.where(scores == best, _TOP_LABEL, 1)
    knee = float(np.average(scores, weights=counts))
    if (reach := float(best.mean()) - knee) <= 0:
        return None
    # Cells of nearly equal score are pooled, which makes each trial cheap.
    bins = np.unique(np.rint(32 * np.arcsinh(64 * (scores - knee) / reach)).ravel(), return_inverse=True)[1]
    hits, sizes, sums = (np.bincount(bins, (shares * part).ravel()) for part in (truth, counts, counts * scores))
    means = sums / np.maximum(sizes, 1e-300)

    def fit(pooled: NDArray[np.float64]) -> tuple[float, Link]:
        return _fit(np.array([pooled, hits, sizes])[:, None], np.ones(1), usual, True)

    bends = np.divide(_DAMPINGS, reach).tolist()
    (loss, link), bend = min((fit(damped_scores(means.copy(), bend, knee) - knee), bend) for bend in bends)
    straight_loss, straight = fit(means)
    if loss > straight_loss - _LEAST_GAIN * _TOP_LABEL:
        return straight
    return Link(link.scale, link.offset - link.scale * knee, bend / link.scale, link.offset)


def fit_link(
    cells: NDArray[np.float64], weights: NDArray[np.float64], usual: float, multi_label: bool, may_bend: bool
) -> Link:
    """Bend further for as long as the loss clearly falls."""
    may_damp = multi_label and cells.shape[2] > 2 and np.count_nonzero(weights) >= _FEWEST_TO_DAMP
    if may_damp and (damped := _fit_damped_link(cells, weights, usual)):
        return damped
    least, link = _fit(cells, weights, usual, multi_label)
    if (
        may_bend
        and not multi_label
        and cells.shape[2] > 2
        and (gap := -(cells[0] * cells[2]).sum() / max(cells[2].sum(), 1))
    ):
        for bend in np.divide(_BENDS, gap).tolist():
            loss, trial = _fit(_bent_cells(cells, bend), weights, usual, multi_label)
            if loss > least - _LEAST_GAIN:
                break
            least, link = loss, trial._replace(bend=bend / trial.scale)
    return link


def _fit(
    cells: NDArray[np.float64], weights: NDArray[np.float64], usual: float, multi_label: bool
) -> tuple[float, Link]:
    """The least loss, and its scale and offset."""
    scores, truth, counts = cells
    if not weights.any() or not scores.any():
        return 0.0, Link(usual)

    cells = np.ascontiguousarray(cells)

    def objective(point: NDArray[np.float64]) -> _Evaluation:
        scale, offset = point.tolist()
        if not multi_label:
            loss, slope, curvature = _softmax_sums(cells, weights, scale)
            gradient, hessian = np.array([slope, 0.0]), np.diag([curvature, 0.0])
        else:
            losses, expected = _losses(cells, point, True)
            error = weights[:, None] * (expected - truth)
            spread = weights[:, None] * expected * (1 - expected / np.maximum(counts, 1))
            loss, gradient, cross = (
                weights @ losses,
                np.array([(error * scores).sum(), error.sum()]),
                (spread * scores).sum(),
            )
            hessian = np.array([[(spread * scores**2).sum(), cross], [cross, spread.sum()]])
        prior = 2 * (scale / usual - math.log(scale)) + offset**2 / 2
        return loss + prior, gradient + np.array([2 / usual - 2 / scale, offset]), hessian + np.diag([2 / scale**2, 1])

    value, point = _minimise(objective, np.array([min(usual, 1 / np.abs(scores).mean()), 0.0]))
    return value, Link(*point.tolist())


def fit_shifts(
    scores: NDArray[np.float64], labels: NDArray[np.int32], weights: NDArray[np.float64], rare: Any, usual: float
) -> NDArray[np.float64]:
    """What to add to the scores of the `rare` classes, so that a scale can then give the least log loss.

    A class that has no row here is left as it is.
    """
    truth = labels[:, None] == np.arange(len(rare))
    rare = rare & truth.any(axis=0)

    def objective(point: NDArray[np.float64]) -> _Evaluation:
        logits = point[0] * scores
        logits[:, rare] += point[1:]
        odds = np.exp(logits := logits - logits.max(axis=1, keepdims=True))
        losses = np.log(total := odds.sum(axis=1)) - logits[truth]
        prior = 2 * (point[0] / usual - np.log(point[0])) + point[1:] @ point[1:] / (2 * _SHIFT_VARIANCE)
        expected = odds / total[:, None]
        error, shares = weights[:, None] * (expected - truth), weights[:, None] * expected
        centred, own = scores - (expected * scores).sum(axis=1, keepdims=True), shares[:, rare]
        gradient = np.append((error * scores).sum() + 2 / usual - 2 / point[0], error[:, rare].sum(axis=0))
        gradient[1:] += point[1:] / _SHIFT_VARIANCE
        hessian = np.diag(np.append((shares * centred**2).sum() + 2 / point[0] ** 2, own.sum(0) + 1 / _SHIFT_VARIANCE))
        hessian[1:, 1:] -= own.T @ expected[:, rare]
        hessian[0, 1:] = hessian[1:, 0] = (own * centred[:, rare]).sum(axis=0)
        return weights @ losses + prior, gradient, hessian

    start = np.append(min(usual, 1 / (np.abs(scores).mean() or 1)), np.zeros(np.count_nonzero(rare)))
    point, shifts = _minimise(objective, start)[1], np.zeros(len(rare))
    shifts[rare] = point[1:] / point[0]
    return shifts


def _minimise(objective: Callable[[Any], _Evaluation], point: Any) -> tuple[float, NDArray[np.float64]]:
    """By Newton's method with step halving. The point's first number is a scale, and stays above 0."""
    value, gradient, hessian = objective(point)
    for _ in range(50):
        step = np.linalg.solve(hessian, gradient)
        if not gradient @ step > 1e-4:
            break
        while step[0] >= point[0] or (trial := objective(point - step))[0] > value:
            step /= 2
        point, (value, gradient, hessian) = point - step, trial
    return value, point


@kernel
def _softmax_sums(cells: F64CubeIn, weights: F64In, scale: float) -> tuple[float, float, float]:
    """The summed log loss of rows with one label each, and its first and second derivatives by the scale."""
    loss = slope = curvature = 0.0
    for i in range(weights.size):
        total, mean, square, true = 1e-300, 0.0, 0.0, 0.0
        for k in range(cells.shape[2]):
            score = cells[0, i, k]  # none is above 0
            odds = cells[2, i, k] * (math.exp(scale * score) if score else 1.0)
            total, mean, square = total + odds, mean + odds * score, square + odds * score * score
            true += cells[1, i, k] * score
        loss += weights[i] * (math.log(total) - scale * true)
        slope += weights[i] * (mean / total - true)
        curvature += weights[i] * max(square / total - (mean / total) ** 2, 0.0)
    return loss, slope, curvature
