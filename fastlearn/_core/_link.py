"""The link from scores to probabilities, and fitting one to a sample.

A sample's *cells* give, for each row and kept class, its score, whether it is true, and how many classes it stands for.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._model_file import Section
from fastlearn._core._shortlist import Shortlist

_BENDS = (0.5, 1, 2, 4, 8, 16)  # each over the mean gap between the best score and another
_DAMPINGS = 0.25 * 1.3 ** np.arange(14)  # each over the mean lead of the best label
_TOP_LABEL = 30  # how many times a row's best label counts in the fit: it is the one that people act on
_FEWEST_TO_DAMP = 100  # rows
_LEAST_GAIN = 0.5  # in the sample's summed log loss, for more of a bend to be believed


class Link(NamedTuple):
    """Log-odds are `scale * scores + offset`, but a gap `g` below the best class counts as log(1 + bend g) / bend.

    With several labels a row, an excess `x` over the log-odds `knee` counts as x / (1 + bend x) instead: the first
    evidence for a label says much, but no amount of it makes sure that someone chose that label.
    """

    scale: float = 1.0
    offset: float = 0.0
    bend: float = 0.0
    knee: float = 0.0

    @classmethod
    def restore(cls, state: Section, scale: float = 1.0, offset: float = 0.0) -> "Link":
        return cls(scale, offset, state.number("bend", 0), state.number("knee") if "knee" in state else 0.0)

    def unscaled(self) -> "Link":
        """The link for scores that have been scaled and offset already."""
        return self._replace(scale=1.0, offset=0.0)

    def probabilities(self, scores: NDArray[np.floating], multi_label: bool) -> NDArray[np.float64]:
        logits = np.multiply(scores, self.scale, dtype=np.float64)
        if multi_label:
            logits += self.offset
            return sigmoid(_damped(logits, self.bend, self.knee) if self.bend else logits)
        return softmax(_bent(logits - logits.max(axis=1, keepdims=True), self.bend) if self.bend else logits)

    def shortlisted(self, scores: Shortlist, multi_label: bool) -> Shortlist:
        """As `probabilities`, for a shortlist of several classes."""
        table = self.probabilities(np.hstack([scores.values, scores.rest]), multi_label)
        values, rest = np.hsplit(table, scores.values.shape[1:])
        if not multi_label:
            table /= (values.sum(axis=1) + (rest * scores.counts).sum(axis=1))[:, None]
        return scores._replace(values=values, rest=rest)


def sigmoid(scores: NDArray[np.floating]) -> NDArray[np.float64]:
    odds = np.negative(scores, dtype=np.float64)
    return 1 / (1 + np.exp(np.minimum(odds, 709.0)))


def softmax(scores: NDArray[np.floating]) -> NDArray[np.float64]:
    """Probabilities from a column of log-odds for two classes, or from a score for each class."""
    if scores.shape[1] == 1:
        return np.exp(-np.logaddexp(0.0, scores * _SIDES))
    odds = np.exp(np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=np.float64))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


_SIDES = np.array([1.0, -1.0])


def row_losses(link: Link, cells: NDArray[np.float64], multi_label: bool) -> NDArray[np.float64]:
    scale, offset, bend, knee = link
    if multi_label:
        bent = np.array([_damped(cells[0].copy(), bend * scale, (knee - offset) / scale), *cells[1:]])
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


def _bent(scores: NDArray[np.float64], bend: float) -> NDArray[np.float64]:
    """Scores of at most 0, with the lowest drawn up the most."""
    return np.log1p(-bend * scores) / -bend


def _bent_cells(cells: NDArray[np.float64], bend: float) -> NDArray[np.float64]:
    return np.array([_bent(cells[0], bend), *cells[1:]]) if bend else cells


def _damped(scores: NDArray[np.float64], bend: float, knee: float) -> NDArray[np.float64]:
    """The same array, with the scores above the knee drawn down."""
    excess = np.maximum(scores - knee, 0)
    np.minimum(scores, knee, out=scores)
    excess /= 1 + bend * excess
    scores += excess
    return scores


def _fit_damped_link(cells: NDArray[np.float64], weights: NDArray[np.float64], usual: float) -> Link | None:
    """A multi-label link whose knee is a typical label's score, or a straight one if that fits as well."""
    scores, truth, counts = cells
    weights = weights / weights.max()
    best = np.where(counts > 0, scores, -np.inf).max(axis=1, keepdims=True)
    shares = (weights / weights.mean())[:, None] * np.where(scores == best, _TOP_LABEL, 1)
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
    (loss, link), bend = min((fit(_damped(means.copy(), bend, knee) - knee), bend) for bend in bends)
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
    """The least loss, and its scale and offset, by Newton's method with step halving."""
    scores, truth, counts = cells
    if not weights.any() or not scores.any():
        return 0.0, Link(usual)
    weights = weights / weights.max()
    weights /= weights.mean()

    def objective(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        losses, expected = _losses(cells, point, multi_label)
        return weights @ losses + 2 * (point[0] / usual - np.log(point[0])) + point[1] ** 2 / 2, expected

    point = np.array([min(usual, 1 / np.abs(scores).mean()), 0.0])
    value, expected = objective(point)
    for _ in range(50):
        error = weights[:, None] * (expected - truth)
        gradient = np.array([(error * scores).sum() + 2 / usual - 2 / point[0], (error.sum() + point[1]) * multi_label])
        hessian = np.diag([2 / point[0] ** 2, 1.0])
        if multi_label:
            spread = weights[:, None] * expected * (1 - expected / np.maximum(counts, 1))
            cross = (spread * scores).sum()
            hessian += [[(spread * scores**2).sum(), cross], [cross, spread.sum()]]
        else:
            centred = scores - (expected * scores).sum(axis=1, keepdims=True)
            hessian[0, 0] += weights @ (expected * centred**2).sum(axis=1)
        step = np.linalg.solve(hessian, gradient)
        if not gradient @ step > 1e-4:
            break
        while step[0] >= point[0] or (trial := objective(point - step))[0] > value:
            step /= 2
        point, (value, expected) = point - step, trial
    return value, Link(*point.tolist())
