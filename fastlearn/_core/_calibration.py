"""Turning scores into probabilities, by a scale fitted on scores that rows got without having been learned."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._best_scores import best_cells
from fastlearn._core._model_file import Section
from fastlearn._data import Examples, Rows

SAMPLE_ROWS = 4000  # only the latest rows are kept: the model that scored them is the most like the present one
_KEPT_CLASSES = 24  # of more classes, the lowest-scored are kept as one mean score
_MOST_SCORES = 1 << 19  # at a time
_BENDS = (0.5, 1, 2, 4, 8, 16)  # each over the mean gap between the best score and another
_DAMPINGS = 0.25 * 1.3 ** np.arange(14)  # each over the mean lead of the best label
_TOP_LABEL = 10  # how many times a row's best label counts in the fit: it is the one that people act on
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


class Calibration:
    """A sample of scores with their true classes, and the `link` that gives them the least log loss.

    `usual_scale` holds where there is no evidence, and weighs about as much as two rows. Only multi-label data gets
    an offset. With many classes the link `may_bend`: a margin says much about close rivals, and little about the rest.
    """

    def __init__(self, usual_scale: float = 1.0, multi_label: bool = False, may_bend: bool = False) -> None:
        self._usual_scale, self._multi_label, self._may_bend = usual_scale, multi_label, may_bend
        # For each row and kept class: its score, whether it is true, and how many classes it stands for.
        self._cells = np.zeros((3, 0, 1), np.float32)
        self._weights = np.zeros(0)
        self._seen = 0
        self._fitted: Link | None = None

    @property
    def link(self) -> Link:
        if self._fitted is None:
            self._fitted = _fit_link(*self._sample(), self._usual_scale, self._multi_label, self._may_bend)
        return self._fitted

    def add(self, scores: NDArray[np.floating], examples: Examples) -> None:
        """Note the examples' scores: a column for each class, or one for two classes."""
        self._seen += len(scores)
        if len(scores) > SAMPLE_ROWS:
            scores, examples = scores[-SAMPLE_ROWS:], examples.slice(len(scores) - SAMPLE_ROWS, len(scores))
        self._append(_cells(scores, examples, self._multi_label), examples.weights)

    def add_scored(self, score: Callable[[Rows], NDArray[np.floating]], outputs: int, examples: Examples) -> None:
        """As `add`, scoring so few rows at a time that many classes take little memory."""
        n_rows, step = examples.rows.n_rows, _MOST_SCORES // outputs + 1
        kept = examples.slice(max(n_rows - SAMPLE_ROWS, 0), n_rows)
        parts = (kept.slice(first, min(first + step, len(kept.weights))) for first in range(0, len(kept.weights), step))
        if cells := [_cells(score(part.rows), part, self._multi_label) for part in parts]:
            self._seen += n_rows
            self._append(np.concatenate(cells, axis=1), kept.weights)

    def skip(self, rows: int) -> None:
        """Note that some rows were learned without being scored."""
        self._seen += rows

    def merge(self, other: "Calibration") -> None:
        """Take half of the sample from `other`."""
        mine, theirs = (slice(-max(1, min(part._recent, SAMPLE_ROWS // 2)), None) for part in (self, other))
        self._cells, self._weights = self._cells[:, mine], self._weights[mine]
        self._seen += other._seen
        self._append(other._cells[:, theirs], other._weights[theirs])

    def quality(self) -> tuple[float, float] | None:
        """Log loss and accuracy of the top class on the sample, if there is one."""
        cells, weights = self._sample()
        if not weights.any():
            return None
        scale, offset, bend, knee = self.link
        if self._multi_label:
            bent = np.array([_damped(cells[0].copy(), bend * scale, (knee - offset) / scale), *cells[1:]])
        else:
            bent = _bent_cells(cells, bend * scale)
        losses = _losses(bent, np.array([scale, offset]), self._multi_label)[0]
        best = np.where(cells[2] > 0, cells[0], -np.inf).argmax(axis=1)
        hits = cells[1, np.arange(len(best)), best]
        return float(np.average(losses, weights=weights)), float(np.average(hits, weights=weights))

    @property
    def n_rows(self) -> int:
        """The size of the sample."""
        return min(self._recent, len(self._weights))

    @property
    def _recent(self) -> int:
        """How many of the rows count. The first ones of a stream were scored by a model that knew next to nothing."""
        return max(self._seen // 2, min(self._seen, SAMPLE_ROWS // 4), 1)

    def _sample(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return self._cells[:, -self._recent :].astype(np.float64), self._weights[-self._recent :]

    def _append(self, cells: NDArray[np.float32], weights: NDArray[np.float64]) -> None:
        parts = [self._cells, cells]
        if (width := max(part.shape[2] for part in parts)) != min(part.shape[2] for part in parts):
            parts = [np.pad(part, ((0, 0), (0, 0), (0, width - part.shape[2]))) for part in parts]
        self._cells = np.concatenate(parts, axis=1)[:, -SAMPLE_ROWS:]
        self._weights = np.concatenate([self._weights, weights])[-SAMPLE_ROWS:]
        self._fitted = None

    def dump(self) -> dict[str, Any]:
        """The link and, for further training, the sample."""
        return {
            "usual_scale": self._usual_scale,
            "multi_label": self._multi_label,
            "may_bend": self._may_bend,
            **self.link._asdict(),
            "seen": self._seen,
            "cells": self._cells,
            "weights": self._weights,
        }

    @classmethod
    def restore(cls, state: Section) -> "Calibration":
        self = cls(state.number("usual_scale", 1e-300), state.value("multi_label", bool), state.value("may_bend", bool))
        self._cells = state.array("cells", np.float32, (3, None, None))
        self._weights = state.array("weights", np.float64, self._cells.shape[1:2], low=0)
        self._seen = state.integer("seen")
        self._fitted = Link.restore(state, state.number("scale", 0), state.number("offset"))
        return self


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


def _cells(scores: NDArray[np.floating], examples: Examples, multi_label: bool) -> NDArray[np.float32]:
    if scores.shape[1] > _KEPT_CLASSES + 1:
        cells = best_cells(scores, examples, _KEPT_CLASSES, relative=not multi_label)
        return np.clip(cells, -1e30, 1e30)
    if not multi_label:
        scores = np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores
        scores = scores - scores.max(axis=1, keepdims=True)
    truth = np.zeros(scores.shape, bool)
    truth[np.repeat(np.arange(len(scores)), np.diff(examples.label_starts)), examples.labels] = True
    return np.array([np.clip(scores, -1e30, 1e30), truth, np.ones_like(scores)], np.float32)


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
    """A multi-label link whose knee is a typical label's score, if that is clearly better than a straight one."""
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
    if loss > fit(means)[0] - _LEAST_GAIN * _TOP_LABEL:
        return None
    return Link(link.scale, link.offset - link.scale * knee, bend / link.scale, link.offset)


def _fit_link(
    cells: NDArray[np.float64], weights: NDArray[np.float64], usual: float, multi_label: bool, may_bend: bool
) -> Link:
    """Bend further for as long as the loss clearly falls."""
    if multi_label and cells.shape[2] > 2 and weights.any() and (damped := _fit_damped_link(cells, weights, usual)):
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
