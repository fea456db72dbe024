"""Progressive validation: how a stream's rows were scored before they were learned, and whether that has got worse."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Examples
from fastlearn._scores import _tally as tally
from fastlearn._scores._shortlist import Shortlist

SCORES = ("rows", "accuracy", "log_loss", "recent_accuracy")
_YIELDING = 0.25  # of the gap to misses that have outlasted a trial; a slow drift thus gets several
_LONGEST_RUN = 128  # rows of a class that tell what it has become
_NO_CLASSES, _NO_COUNTS = np.zeros((0, 0), np.int32), np.zeros((0, 0))


class Progressive:
    """The log loss is that of scores times a scale, which is learned from the rows before unless it `is_fixed`."""

    def __init__(self, n_classes: int, scale: float = 1.0, is_fixed: bool = True) -> None:
        sums = np.zeros(10)
        sums[[tally.ODDS, tally.SCALE, tally.CURVATURE, tally.NEXT_POINT]] = 1, scale, -1 if is_fixed else 0, 1
        latest, curve = np.zeros((tally.KEPT_ROWS, 2), np.int32), np.zeros((tally.MOST_POINTS, len(SCORES)))
        self._tally = tally.Tally(sums, latest, np.tile(tally.UNSEEN, (n_classes, 1)), curve)
        #: The most evidence of drift that any class has had since this was last cleared.
        self.alarm = 0.0

    @property
    def rows(self) -> int:
        return int(self._tally.sums[tally.ROWS])

    def record(self, scores: NDArray[np.float32] | Shortlist, examples: Examples, multi_label: bool) -> None:
        """Note the next rows, but for those of weight 0. A lone column of `scores` is for the second of two classes."""
        classes, counts = _NO_CLASSES, _NO_COUNTS
        if isinstance(scores, Shortlist):
            assert scores.classes is not None
            classes, counts = np.ascontiguousarray(scores.classes), np.ascontiguousarray(scores.counts)
            scores = np.hstack([scores.values, scores.rest]).clip(-1e30, 1e30).astype(np.float32, order="C")
        evidence = tally.add_rows(
            self._tally, scores, classes, counts, examples.labels, examples.label_starts, examples.weights, multi_label
        )
        if evidence > self.alarm:
            self.alarm = evidence

    def summary(self) -> dict[str, Any] | None:
        if not (rows := self.rows):
            return None
        sums = self._tally.sums.tolist()
        loss, recent = (
            sums[tally.LOSS] + math.log(sums[tally.ODDS]),
            sums[tally.RECENT_HITS] / min(rows, tally.RECENT_ROWS),
        )
        return dict(zip(SCORES, (rows, sums[tally.HITS] / rows, loss / rows, recent), strict=True))

    def curve(self) -> dict[str, NDArray[np.float64]]:
        """The `summary` as it was at round numbers of rows, and as it is."""
        points, now = self._tally.curve[: int(self._tally.sums[tally.POINTS])], self.summary()
        points = np.vstack([points[points[:, 0] < self.rows], *([list(now.values())] if now else ())])
        return dict(zip(SCORES, points.T, strict=True))

    def latest(self, most: int = tally.KEPT_ROWS) -> NDArray[np.int32]:
        """The true and the predicted class of each of the latest rows."""
        return self._tally.latest[
            np.arange(max(self.rows - min(most, tally.KEPT_ROWS), 0), self.rows) % tally.KEPT_ROWS
        ]

    def evidence(self) -> NDArray[np.float64]:
        """How much likelier each class's latest rows are if it has drifted."""
        return self._tally.classes[:, tally.MILD_EVIDENCE : tally.SEVERE_EVIDENCE + 1].max(axis=1)

    def predictions_for(self, suspect: int) -> NDArray[np.int32]:
        """The classes that were predicted for the latest of a class's rows on which its evidence rests."""
        own, latest = self._tally.classes[suspect], self.latest()
        run = int(own[tally.SEVERE_RUN if own[tally.SEVERE_EVIDENCE] >= own[tally.MILD_EVIDENCE] else tally.MILD_RUN])
        return latest[(latest[:, 0] == suspect) & (latest[:, 1] >= 0), 1][-min(max(run, 1), _LONGEST_RUN) :]

    def acquit(self, suspects: NDArray[np.integer], rows: int) -> None:
        """Clear these classes' evidence, and take their misses in so many latest rows for a little more usual."""
        classes, latest = self._tally.classes, self.latest(rows)
        classes[suspects, tally.MILD_EVIDENCE :] = tally.UNSEEN[tally.MILD_EVIDENCE :]
        for suspect in np.intersect1d(suspects, latest[:, 0]):
            misses = np.mean(latest[latest[:, 0] == suspect, 1] != suspect)
            classes[suspect, tally.MISSES] += _YIELDING * (misses - classes[suspect, tally.MISSES])

    def start_watching(self) -> None:
        """Forget what is usual, since the rows so far were scored by a model that knew nothing."""
        self._tally.classes[:], self.alarm = tally.UNSEEN, 0.0

    def renumber(self, positions: NDArray[np.integer], n_classes: int) -> None:
        """Former class `k` is now at `positions[k]`, or gone if that is -1."""
        sums, latest, former, curve = self._tally
        classes, is_hit = np.tile(tally.UNSEEN, (n_classes, 1)), latest[:, 0] == latest[:, 1]
        classes[positions[positions >= 0]] = former[positions >= 0]
        latest = np.append(positions, -1).astype(np.int32)[latest.clip(-1, len(positions))]
        latest[~is_hit & (latest[:, 0] == latest[:, 1]), 1] = -2
        self._tally = tally.Tally(sums, latest, classes, curve)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib may map a pickle's arrays read-only, and the kernel writes to them."""
        self.__dict__ = state | {
            "_tally": tally.Tally(*(np.require(part, requirements="W") for part in state["_tally"]))
        }

    def dump(self) -> dict[str, Any]:
        sums, latest, classes, curve = self._tally
        return {
            "sums": sums,
            "latest": latest[: self.rows],
            "classes": classes,
            "curve": curve[: int(sums[tally.POINTS])],
        }

    @classmethod
    def restore(cls, state: Section, n_classes: int) -> "Progressive":
        self, sums = cls(n_classes), state.array("sums", np.float64, (10,), high=1e300)
        own, points = self._tally, state.array("curve", np.float64, (None, len(SCORES)))
        if not (
            0 <= sums[tally.ROWS] < 2**53
            and sums[tally.POINTS] == len(points) < len(own.curve)
            and sums[tally.ODDS] > 0
        ):
            state.refuse("has sums that do not fit")
        own.sums[:], own.curve[: len(points)] = sums, points
        kept = min(self.rows, tally.KEPT_ROWS)
        own.latest[:kept] = state.array("latest", np.int32, (kept, 2), -2, max(n_classes, 2) - 1)
        own.classes[:] = state.array("classes", np.float64, own.classes.shape, 0, tally.MOST_EVIDENCE)
        return self
