"""A fair sample of a labelled input, for the pilot."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch, Inputs, Rows, Table, Texts, row_keys
from fastlearn._labels import LabelIndex
from fastlearn._system import sampled_rows

_SAMPLE_BYTES = 8_000_000
_LEAST_ROW = 64  # bytes; a shorter row takes about so many, with its label, its weight and its key
_CELLS = 12  # under a limit, racing on such a row takes the memory of so many sampled cells
_RARE_ROWS, _RARE_SHARE = 300, 0.03  # of a rare class: the most that are kept, and its share of any part of the sample
_FEW_CLASSES = 25  # among more, a rare class counts for little
_SEED = 1 << 33  # that of no shuffle
_EVERY_KEY = 1 << 32


def row_sizes(inputs: Inputs) -> NDArray[np.int64]:
    """Each row's bytes, whatever format it came in."""
    if isinstance(inputs, Table):
        cells = 8 * inputs.numbers.shape[1] + 16 * inputs.spans.shape[1]
        return sum(map(row_sizes, inputs.texts), np.full(inputs.n_rows, cells))
    assert isinstance(inputs, Texts | Rows)
    return 8 + (np.diff(inputs.offsets) if isinstance(inputs, Texts) else 8 * np.diff(inputs.starts))


def _held_sizes(batch: Batch) -> NDArray[np.int64]:
    return row_sizes(batch.inputs).clip(_LEAST_ROW)


class FairSample:
    """The rows with the smallest random keys, up to a `size` in bytes, and enough of each rare class to be scored on.

    It is the same however the input is cut into batches.
    """

    def __init__(self, first_row: int = 0) -> None:
        self.size = _LEAST_ROW * sampled_rows(_SAMPLE_BYTES // _LEAST_ROW, _CELLS)
        #: The rows offered, and their bytes.
        self.n_rows = self.n_bytes = 0
        self._labels, self._first_row = LabelIndex(), first_row
        self._parts: list[tuple[NDArray[np.uint32], Batch]] = []
        self._held = self._trimmed = 0
        #: The key from which rows are not wanted, and that of each class, if it is higher.
        self._bar, self._bars = _EVERY_KEY, np.full(_FEW_CLASSES, _EVERY_KEY)
        self._class_rows = np.zeros(_FEW_CLASSES, np.int64)

    def add(self, batch: Batch) -> None:
        keys = row_keys(self._first_row + self.n_rows, batch.n_rows, _SEED)
        self.n_rows, self.n_bytes = self.n_rows + batch.n_rows, self.n_bytes + int(row_sizes(batch.inputs).sum())
        classes = self._classes(batch)
        if classes is not None:
            self._class_rows += np.bincount(classes, minlength=_FEW_CLASSES)
        self._offer(keys, batch, classes)

    def merged(self, other: "FairSample") -> "FairSample":
        both = FairSample()
        both.size = self.size
        for part in (self, other):
            both.n_rows, both.n_bytes = both.n_rows + part.n_rows, both.n_bytes + part.n_bytes
            if (codes := both._labels.codes_of(part._labels)).max(initial=0) < _FEW_CLASSES:
                both._class_rows[codes] += part._class_rows[: len(codes)]
            for keys, batch in part._parts:
                both._offer(keys, batch, both._classes(batch))
        return both

    def _classes(self, batch: Batch) -> NDArray[np.int32] | None:
        """Each row's class, while there are few and a row has one."""
        assert batch.labels is not None
        labels, codes = self._labels, self._labels.encode(batch.labels)
        return None if labels.several or labels.none or len(labels.names) > _FEW_CLASSES else codes

    def _offer(self, keys: NDArray[np.uint32], batch: Batch, classes: NDArray[np.int32] | None) -> None:
        bars = self._bar if classes is None else self._bars[classes]
        if (chosen := np.flatnonzero(keys.astype(np.int64) < bars)).size:
            self._parts.append((keys[chosen], batch if chosen.size == batch.n_rows else batch.take(chosen)))
            self._held += int(_held_sizes(self._parts[-1][1]).sum())
        if self._held > self._trimmed + self.size:
            self._trim()

    def _trim(self) -> None:
        """Leave one part, in the order of its keys."""
        keys, (first, *others) = np.concatenate([keys for keys, _ in self._parts]), [rows for _, rows in self._parts]
        batch, order = first.joined(others), np.argsort(keys, kind="stable")
        sizes = _held_sizes(batch)
        is_kept = (np.cumsum(sizes[order]) <= self.size) & (keys[order] < np.int64(self._bar))
        is_kept[0] = True
        if not is_kept.all():
            self._bar = min(self._bar, int(keys[order[is_kept.argmin()]]))
        classes = self._classes(batch)
        for code in range(0 if classes is None else len(self._labels.names)):
            own = np.flatnonzero(classes[order] == code)  # type: ignore[index]
            count = min(_RARE_ROWS, int(np.cumsum(sizes[order[own]]).searchsorted(_RARE_SHARE * self.size)))
            is_kept[own[:count][keys[order[own[:count]]] < self._bars[code]]] = True
            if count < len(own):
                self._bars[code] = min(self._bars[code], max(self._bar, int(keys[order[own[count]]])))
        self._parts = [(keys[order[is_kept]], batch.take(order[is_kept]))]
        self._held = self._trimmed = int(sizes[order[is_kept]].sum())

    @property
    def lacks_rare_rows(self) -> bool:
        """Whether more rows would add to those of a rare class."""
        return self._classes(self._parts[0][1]) is not None and bool((self._rows_by_class < _RARE_ROWS).any())

    @property
    def rows_outside_largest(self) -> int:
        """How many of the rows offered are not known to be of the largest class."""
        return self.n_rows - int(self._class_rows.max())

    @property
    def _rows_by_class(self) -> NDArray[np.int64]:
        return self._class_rows[: len(self._labels.names)]

    @property
    def rows(self) -> Batch:
        """The sample, in an order in which any first rows are a sample too."""
        self._trim()
        batch = self._parts[0][1]
        if (classes := self._classes(batch)) is None:
            return batch
        by_class, counts = np.argsort(classes, kind="stable"), np.bincount(classes)
        ranks = np.empty(batch.n_rows)
        ranks[by_class] = np.arange(batch.n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
        shares = np.maximum(self._rows_by_class / self.n_rows, _RARE_SHARE)
        return batch.take(np.argsort((ranks + 0.5) / shares[classes], kind="stable"))
