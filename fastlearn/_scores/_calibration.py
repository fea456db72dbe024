"""The scores that rows got without having been learned, to which probabilities are fitted."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Examples, Rows, starts_of
from fastlearn._scores._best_scores import all_cells, best_cells
from fastlearn._scores._link import Link
from fastlearn._scores._link_fit import fit_link, fit_shifts, row_losses
from fastlearn._scores._shortlist import Shortlist
from fastlearn._scores._sparse_product import SparseProduct, Wanted

SAMPLE_ROWS = 4000  # only the latest rows are kept: the model that scored them is the most like the present one
_MOST_LAG = 1024  # rows of a stream that may have come since its link was fitted, or a sixteenth of a shorter one
_KEPT_CLASSES = 24  # of more classes, the lowest-scored are kept as one mean score
_MOST_SCORES = 1 << 19  # at a time
_MOST_WAITING = 1 << 19  # bytes of scores
_CHANCE = 3  # the summed log loss that chance gains once in 100 times
_TELLING = 12  # rows outside the largest class; with fewer, a good model may show nothing

Scores = NDArray[np.floating] | SparseProduct
#: For each row and kept class: its score, whether it is true, and how many classes it stands for. Then the weights.
_Part = tuple[NDArray[np.float32], NDArray[np.float64]]


class _Waiting:
    """A stream's latest scores, labels and weights as bytes, which take less time to add to than any array."""

    def __init__(self) -> None:
        self.scores, self.labels, self.weights = bytearray(), bytearray(), bytearray()
        #: Each row's number of labels, unless that is always 1.
        self.counts = bytearray()

    def keep_latest(self, most: int) -> None:
        """For rows of one label. Growing on would take fresh pages all the time."""
        n_rows = len(self.weights) // 8
        for column in (self.scores, self.labels, self.weights):
            del column[: len(column) // n_rows * (n_rows - most)]

    def latest(self, most: int) -> tuple[NDArray[np.float32], Examples]:
        weights, labels = np.frombuffer(bytes(self.weights)), np.frombuffer(bytes(self.labels), np.int32)
        starts = starts_of(np.frombuffer(bytes(self.counts), np.int64)) if self.counts else np.arange(len(weights) + 1)
        scores, first = (
            np.frombuffer(bytes(self.scores), np.float32).reshape(len(weights), -1),
            max(len(weights) - most, 0),
        )
        return scores[first:], Examples(_NO_ROWS, labels, starts, weights).slice(first, len(weights))


class Calibration:
    """A sample of scores with their true classes, and the `link` that gives them the least log loss.

    `usual_scale` holds where there is no evidence, and weighs about as much as two rows. Only multi-label data gets
    an offset and a knee. With many classes the link `may_bend`: a margin says much about close rivals, and little
    about the rest. A scale leaves even odds at a score of 0, so a rare class's score also gets a *shift*.

    Fitting the link takes as long as learning thousands of rows. A stream's is therefore fitted when it is asked for,
    to the rows up to a round number, which makes it independent of how the rows were cut into batches.
    """

    #: The most rows of one batch that are worth recording.
    most_rows = SAMPLE_ROWS + _MOST_LAG

    def __init__(self, usual_scale: float = 1.0, multi_label: bool = False, may_bend: bool = False) -> None:
        self._usual_scale, self._multi_label, self._may_bend = usual_scale, multi_label, may_bend
        #: What is added to each output's score, if anything.
        self.shifts: NDArray[np.float32] | None = None
        self._part: _Part = np.zeros((3, 0, 1), np.float32), np.zeros(0)
        self._waiting = _Waiting()
        #: How many rows have been learned, and how many of them the link may not leave out.
        self._seen = self._settled = 0
        #: The rows up to which the link was fitted, and the link.
        self._fitted: tuple[int, Link] | None = None

    def emptied(self) -> "Calibration":
        """One with no sample and no shifts."""
        new = Calibration(self._usual_scale, self._multi_label, self._may_bend)
        new._seen = new._settled = self._seen
        return new

    def mixed(self, mixture: Any) -> "Calibration":
        """A copy for scores that are ours times a matrix."""
        new = copy.copy(self)
        new.take_in()
        new.shifts = None if self.shifts is None else (self.shifts @ mixture).astype(np.float32)
        if mixture.shape[0] > mixture.shape[1] == 1:  # a lone score has no gap to bend
            new._may_bend, new._fitted = False, None
        return new

    @property
    def link(self) -> Link:
        fitted, end = self._fitted, self._end
        if fitted is None or fitted[0] != end:
            self._fitted = fitted = end, self._fit(*self._sample())
        return fitted[1]

    @property
    def _end(self) -> int:
        step = min(1 << max(self._seen.bit_length() - 5, 0), _MOST_LAG)
        return max(self._seen // step * step, self._settled)

    def _fit(self, cells: NDArray[np.float64], weights: NDArray[np.float64]) -> Link:
        may_bend = self._may_bend and self.shifts is None  # a bend would give the rare classes too much again
        return fit_link(cells, weights, self._usual_scale, self._multi_label, may_bend)

    def shifted(self, scores: Any) -> Any:
        return scores if self.shifts is None else scores + self.shifts

    def record(self, scores: Scores | Shortlist, examples: Examples) -> None:
        """Note a stream's next rows, with the unshifted scores that they got. A usual row has a weight of 1."""
        self._seen += len(examples.weights)
        if not isinstance(scores, np.ndarray):
            self._append(_cells(scores, examples, self._multi_label), examples.weights)
            return
        waiting = self._waiting
        waiting.scores.extend(np.ascontiguousarray(scores, np.float32).data)
        waiting.labels.extend(examples.labels.data)
        waiting.weights.extend(examples.weights.data)
        if self._multi_label:
            waiting.counts.extend(np.diff(examples.label_starts).data)
        elif len(waiting.weights) > 2 * 8 * self.most_rows:
            waiting.keep_latest(self.most_rows)
        if len(waiting.scores) > _MOST_WAITING:
            self.take_in()

    def take_in(self) -> None:
        """Make cells of the scores that wait. That must come before the classes change."""
        self._part, self._waiting = self._all(), _Waiting()

    def skip(self, rows: int) -> None:
        """Note that some rows were learned without being scored."""
        self._seen += rows

    def validate(self, score: Callable[[Rows, slice], Scores], outputs: int, examples: Examples) -> None:
        """Note the unshifted scores of some validation rows, which have been counted by `skip`.

        `score` gets some rows and their place among the examples: so few that `outputs` for each take little memory.
        """
        cells, weights = _joined(list(self._scored(score, outputs, examples)))
        weights = weights / (weights.mean() or 1)
        self._append(*(self._thinned(cells, weights) if len(weights) > SAMPLE_ROWS else (cells, weights)))
        self._seen = self._settled = max(self._seen, 2 * len(weights))  # so that all of them count
        self._fitted = None

    def shift(self, scores: NDArray[np.floating], examples: Examples, rare: NDArray[np.bool_]) -> None:
        """As `validate`, after fitting the shifts of the `rare` classes."""
        is_one, weights = scores.shape[1] == 1, examples.weights / (examples.weights.mean() or 1)
        each = np.hstack([np.zeros_like(scores), scores]) if is_one else scores
        shifts = fit_shifts(each.astype(np.float64), examples.labels, weights, rare, self._usual_scale)
        self.shifts = (np.diff(shifts) if is_one else shifts).astype(np.float32)
        self.validate(lambda _, part: scores[part], scores.shape[1], examples)

    def _scored(self, score: Callable[[Rows, slice], Scores], outputs: int, examples: Examples) -> Iterator[_Part]:
        n_rows, step = examples.rows.n_rows, _MOST_SCORES // outputs + 1
        for first in range(0, n_rows, step):
            part = examples.slice(first, min(first + step, n_rows))
            scores = self.shifted(score(part.rows, slice(first, first + step)))
            yield _cells(scores, part, self._multi_label), part.weights

    def _thinned(self, cells: NDArray[np.float32], weights: NDArray[np.float64]) -> _Part:
        """The rows that the link learns most from, and others that stand for the rest: a priority sample."""
        exact, random = cells.astype(np.float64), np.random.default_rng(0)
        losses = row_losses(self._fit(exact, weights), exact, self._multi_label)
        sizes = weights * (losses + losses.mean()) + 1e-300
        priorities = sizes / (1 - random.random(len(sizes)))
        order = np.argsort(-priorities, kind="stable")
        kept = random.permutation(order[:SAMPLE_ROWS])
        return cells[:, kept], weights[kept] * (priorities[order[SAMPLE_ROWS]] / sizes[kept]).clip(1)

    def merge(self, other: "Calibration") -> None:
        """Take half of the sample from `other`."""
        halves = [
            (cells[:, -SAMPLE_ROWS // 2 :], weights[-SAMPLE_ROWS // 2 :])
            for cells, weights in (self._sample(), other._sample())
        ]
        cells, weights = _joined(halves)
        self._part, self._waiting = (cells.astype(np.float32), weights), _Waiting()
        self._seen = self._settled = self._seen + other._seen

    def quality(self) -> tuple[float, float] | None:
        """Log loss and accuracy of the top class on the sample, if there is one."""
        cells, weights = self._sample()
        if not weights.any():
            return None
        losses = row_losses(self.link, cells, self._multi_label)
        best = np.where(cells[2] > 0, cells[0], -np.inf).argmax(axis=1)
        hits = cells[1, np.arange(len(best)), best]
        return float(np.average(losses, weights=weights)), float(np.average(hits, weights=weights))

    def outcomes(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """For three to a dozen classes: the sample's probabilities, its true classes as 0 and 1, and its weights."""
        cells, weights = self._sample()
        return self.link.probabilities(cells[0], multi_label=False), cells[1], weights

    def beats(self, priors: NDArray[np.float64]) -> bool:
        """Whether the scores are better than always answering with the `priors`, or the sample too small to tell.

        For one label a row this is a likelihood-ratio test, which a model of a rare class can pass as well.
        """
        rows, (loss, precision) = self._sample()[1].sum(), self.quality() or (0, 1)
        if self._multi_label:
            return bool(precision > priors.max() or rows < _TELLING)
        entropy = -priors[priors > 0] @ np.log(priors[priors > 0])
        return bool(rows * (entropy - loss) > _CHANCE or rows * (1 - priors.max()) < _TELLING)

    @property
    def n_rows(self) -> int:
        """The size of the sample."""
        return len(self._sample()[1])

    def _sample(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The rows that count. The first ones of a stream were scored by a model that knew next to nothing."""
        (cells, weights), end = self._all(), self._end
        stop = max(len(weights) - (self._seen - end), 0)
        rows = slice(max(stop - min(max(end // 2, SAMPLE_ROWS // 4), SAMPLE_ROWS), 0), stop)
        return cells[:, rows].astype(np.float64), weights[rows]

    def _all(self) -> _Part:
        """The latest rows. It changes nothing, as threads that predict may call it together."""
        if not self._waiting.weights:
            return self._part
        scores, examples = self._waiting.latest(self.most_rows)
        cells = _cells(self.shifted(scores), examples, self._multi_label)
        return _joined([self._part, (cells, examples.weights)], self.most_rows)

    def _append(self, cells: NDArray[np.float32], weights: NDArray[np.float64]) -> None:
        self.take_in()
        self._part = _joined([self._part, (cells, weights)], self.most_rows)

    def dump(self) -> dict[str, Any]:
        """The link and, for further training, the sample."""
        return {
            "usual_scale": self._usual_scale,
            "multi_label": self._multi_label,
            "may_bend": self._may_bend,
            **self.link._asdict(),
            "shifts": self.shifts,
            "seen": self._seen,
            "settled": self._settled,
            **dict(zip(("cells", "weights"), self._all(), strict=True)),
        }

    @classmethod
    def restore(cls, state: Section, outputs: int = 0) -> "Calibration":
        self = cls(state.number("usual_scale", 1e-300), state.value("multi_label", bool), state.value("may_bend", bool))
        self._part, self._seen = _restore_part(state), state.integer("seen")
        self.shifts = state.array("shifts", np.float32, (outputs,)) if "shifts" in state else None
        if "settled" in state:
            self._settled = state.integer("settled", 0, self._seen)
        else:  # up to format 3, the weights were as given, and the latest rows could lie apart
            later = [_restore_part(state.section("waiting"))] if "waiting" in state else []
            cells, weights = _joined([self._part, *later])
            self._part, self._settled = (cells, weights * len(weights) / (weights.sum() or 1)), self._seen
        self._fitted = self._end, Link.restore(state, state.number("scale", 0), state.number("offset"))
        return self


_NO_ROWS = Rows(np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32), 0)


def _restore_part(state: Section) -> _Part:
    cells = state.array("cells", np.float32, (3, None, None))
    return cells, state.array("weights", np.float64, cells.shape[1:2], low=0)


def _joined(parts: list[Any], latest: int = 0) -> _Part:
    """All the rows, or the `latest`. Those from before a class was added get empty cells for it."""
    width = max(cells.shape[2] for cells, _ in parts)
    padded = [c if c.shape[2] == width else np.pad(c, ((0, 0), (0, 0), (0, width - c.shape[2]))) for c, _ in parts]
    return np.concatenate(padded, axis=1)[:, -latest:], np.concatenate([weights for _, weights in parts])[-latest:]


def listed_for(scores: SparseProduct, examples: Examples) -> Shortlist:
    """All that a calibration needs of the scores."""
    return scores.shortlist(Wanted(examples.label_starts, examples.labels), _KEPT_CLASSES + 1)


def _cells(scores: Scores | Shortlist, examples: Examples, multi_label: bool) -> NDArray[np.float32]:
    if isinstance(scores, np.ndarray) and scores.shape[1] <= _KEPT_CLASSES + 1:
        return all_cells(scores, examples, relative=not multi_label)
    listed = listed_for(scores, examples) if isinstance(scores, SparseProduct) else Shortlist.of(scores)
    return np.clip(best_cells(listed, examples, _KEPT_CLASSES, relative=not multi_label), -1e30, 1e30)
