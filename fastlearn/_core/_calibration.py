"""The scores that rows got without having been learned, to which probabilities are fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._best_scores import best_cells
from fastlearn._core._link import Link, fit_link, row_losses
from fastlearn._core._model_file import Section
from fastlearn._data import Examples, Rows

SAMPLE_ROWS = 4000  # only the latest rows are kept: the model that scored them is the most like the present one
_KEPT_CLASSES = 24  # of more classes, the lowest-scored are kept as one mean score
_MOST_SCORES = 1 << 19  # at a time


class Calibration:
    """A sample of scores with their true classes, and the `link` that gives them the least log loss.

    `usual_scale` holds where there is no evidence, and weighs about as much as two rows. Only multi-label data gets
    an offset and a knee. With many classes the link `may_bend`: a margin says much about close rivals, and little
    about the rest.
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
            self._fitted = fit_link(*self._sample(), self._usual_scale, self._multi_label, self._may_bend)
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
        losses = row_losses(self.link, cells, self._multi_label)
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
