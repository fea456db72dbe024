"""The scores that rows got without having been learned, to which probabilities are fitted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core._best_scores import all_cells, best_cells
from fastlearn._core._link import Link
from fastlearn._core._link_fit import fit_link, row_losses
from fastlearn._core._model_file import Section
from fastlearn._core._shortlist import Shortlist
from fastlearn._core._sparse_product import SparseProduct, Wanted
from fastlearn._data import Examples, Rows

SAMPLE_ROWS = 4000  # only the latest rows are kept: the model that scored them is the most like the present one
_KEPT_CLASSES = 24  # of more classes, the lowest-scored are kept as one mean score
_MOST_SCORES = 1 << 19  # at a time
_FEW_ROWS = 16  # a smaller batch waits to join the sample...
_WAITING_SHARE = 32  # ...until one row waits for so many that have joined

Scores = NDArray[np.floating] | SparseProduct
#: Some rows' cells and weights.
_Part = tuple[NDArray[np.float32], NDArray[np.float64]]


class Calibration:
    """A sample of scores with their true classes, and the `link` that gives them the least log loss.

    `usual_scale` holds where there is no evidence, and weighs about as much as two rows. Only multi-label data gets
    an offset and a knee. With many classes the link `may_bend`: a margin says much about close rivals, and little
    about the rest.

    Fitting the link takes many times as long as learning a row, so the rows of tiny batches join the sample in groups.
    """

    def __init__(self, usual_scale: float = 1.0, multi_label: bool = False, may_bend: bool = False) -> None:
        self._usual_scale, self._multi_label, self._may_bend = usual_scale, multi_label, may_bend
        # For each row and kept class: its score, whether it is true, and how many classes it stands for.
        self._cells = np.zeros((3, 0, 1), np.float32)
        self._weights = np.zeros(0)
        self._seen = 0
        self._fitted: Link | None = None
        self._waiting: list[_Part] = []
        self._n_waiting = 0

    @property
    def link(self) -> Link:
        if self._fitted is None:
            self._fitted = fit_link(*self._sample(), self._usual_scale, self._multi_label, self._may_bend)
        return self._fitted

    def add(self, score: Callable[[Rows, slice], Scores], outputs: int, examples: Examples) -> None:
        """Note the scores of the examples that the sample can hold: a column for each class, or one for two classes.

        `score` gets some rows and their place among the examples: so few that `outputs` for each take little memory.
        """
        n_rows, step = examples.rows.n_rows, _MOST_SCORES // outputs + 1
        self.skip(unscored := max(n_rows - SAMPLE_ROWS, 0))
        for first in range(unscored, n_rows, step):
            part = examples if n_rows <= min(step, SAMPLE_ROWS) else examples.slice(first, min(first + step, n_rows))
            self._wait(_cells(score(part.rows, slice(first, first + step)), part, self._multi_label), part.weights)
        if n_rows >= _FEW_ROWS or self._n_waiting * _WAITING_SHARE > self.n_rows:
            self.admit_waiting()

    def skip(self, rows: int) -> None:
        """Note that some rows were learned without being scored."""
        if rows:
            self._seen, self._fitted = self._seen + rows, None

    def merge(self, other: "Calibration") -> None:
        """Take half of the sample from `other`."""
        self.admit_waiting()
        mine, theirs = (slice(-max(1, min(part._recent, SAMPLE_ROWS // 2)), None) for part in (self, other))
        self._cells, self._weights = self._cells[:, mine], self._weights[mine]
        self._seen += other._seen + other._n_waiting
        self._append([(other._cells[:, theirs], other._weights[theirs]), *other._waiting])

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

    def _wait(self, cells: NDArray[np.float32], weights: NDArray[np.float64]) -> None:
        self._waiting.append((cells, weights.copy()))  # the caller may use its array again
        self._n_waiting += len(weights)

    def admit_waiting(self) -> None:
        if self._waiting:
            self._append(self._waiting)
            self._seen, self._waiting, self._n_waiting = self._seen + self._n_waiting, [], 0

    def _append(self, parts: list[_Part]) -> None:
        cells, weights = _joined([(self._cells, self._weights), *parts])
        self._cells, self._weights, self._fitted = cells[:, -SAMPLE_ROWS:], weights[-SAMPLE_ROWS:], None

    def dump(self) -> dict[str, Any]:
        """The link and, for further training, the sample."""
        waiting = dict(zip(("cells", "weights"), _joined(self._waiting), strict=True)) if self._waiting else None
        return {
            "usual_scale": self._usual_scale,
            "multi_label": self._multi_label,
            "may_bend": self._may_bend,
            **self.link._asdict(),
            "seen": self._seen,
            "cells": self._cells,
            "weights": self._weights,
            "waiting": waiting,
        }

    @classmethod
    def restore(cls, state: Section) -> "Calibration":
        self = cls(state.number("usual_scale", 1e-300), state.value("multi_label", bool), state.value("may_bend", bool))
        self._cells, self._weights = _restore_part(state)
        if "waiting" in state:
            self._wait(*_restore_part(state.section("waiting")))
        self._seen = state.integer("seen")
        self._fitted = Link.restore(state, state.number("scale", 0), state.number("offset"))
        return self


def _restore_part(state: Section) -> _Part:
    cells = state.array("cells", np.float32, (3, None, None))
    return cells, state.array("weights", np.float64, cells.shape[1:2], low=0)


def _joined(parts: list[_Part]) -> _Part:
    """Rows from before a class was added get empty cells for it."""
    width = max(cells.shape[2] for cells, _ in parts)
    padded = [c if c.shape[2] == width else np.pad(c, ((0, 0), (0, 0), (0, width - c.shape[2]))) for c, _ in parts]
    return np.concatenate(padded, axis=1), np.concatenate([weights for _, weights in parts])


def _cells(scores: Scores, examples: Examples, multi_label: bool) -> NDArray[np.float32]:
    if isinstance(scores, SparseProduct):
        listed = scores.shortlist(Wanted(examples.label_starts, examples.labels), _KEPT_CLASSES + 1)
    elif scores.shape[1] > _KEPT_CLASSES + 1:
        listed = Shortlist.of(scores)
    else:
        return all_cells(scores, examples, relative=not multi_label)
    return np.clip(best_cells(listed, examples, _KEPT_CLASSES, relative=not multi_label), -1e30, 1e30)
