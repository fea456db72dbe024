"""Finding a column that alone nearly gives the label away, as one that was filled in after the fact does."""

import shlex
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._data import Batch, RowSample, Table
from fastlearn._features import category_keys
from fastlearn._system import listed, printable, sampled_rows

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 4000, 1_000_000, 30
_MOST_BINS = 32
# The share of the label's variance that a leak explains. Less is enough if no other column explains half as much.
_NEARLY_ALL, _MOST = 0.85, 0.6


class LeakFinder:
    """Keeps a sample of a table's rows."""

    def __init__(self) -> None:
        self._sample: RowSample | None = None

    def add(self, batch: Batch) -> None:
        if isinstance(table := batch.inputs, Table):
            if self._sample is None:
                cells = table.numbers.shape[1] + table.spans.shape[1]
                rows = min(_MOST_ROWS, _MOST_CELLS // (cells + 1) + _FEWEST_ROWS)
                self._sample = RowSample(sampled_rows(rows, cells))
            self._sample.add(Batch(replace(table, texts=()), batch.labels))

    def found(self) -> list[str]:
        """The names of the columns. It lets go of the sample."""
        batch, self._sample = self._sample.rows if self._sample else None, None
        if batch is None or batch.n_rows < _FEWEST_ROWS or not batch.labels.one_each or len(batch.labels.names) < 2:
            return []
        table, keys, shares = batch.inputs, category_keys(batch.inputs), {}
        for k, (name, role, _) in enumerate(table.columns):
            if role in ("category", "number", "date"):
                cells = (
                    keys[:, table.place(k)] if role == "category" else _binned(table.numbers[:, table.place(k)][:, 0])
                )
                shares[name] = _explained(cells, batch.labels.codes)
        second = sorted([0, 0, *shares.values()])[-2]
        stands_out = max(_MOST, 2 * second) if len(table.columns) > 1 else 1
        return [name for name, share in shares.items() if share >= min(_NEARLY_ALL, stands_out)]

    def warn(self) -> None:
        if leaks := [printable(name, 60) for name in self.found()]:
            which = f"{'Each of the columns' if leaks[1:] else 'The column'} {listed(map(repr, leaks), 5)}"
            current_monitor().warn(
                f"{which} alone nearly gives the label away. If that is a leak, which will not be known when "
                f"predicting, pass --ignore {shlex.quote(','.join(leaks[:5]))}."
            )


def _binned(numbers: NDArray[np.float64]) -> NDArray[Any]:
    """Each of a few values by itself, and otherwise quantiles."""
    known, count = np.sort(numbers[~np.isnan(numbers)]), min(_MOST_BINS, len(numbers) // 10)
    if np.unique(known).size <= max(count, len(numbers) // 20):
        return np.nan_to_num(numbers, nan=np.inf)
    return np.where(np.isnan(numbers), -1, np.searchsorted(known[np.arange(1, count) * known.size // count], numbers))


def _explained(cells: NDArray[Any], labels: NDArray[np.int32]) -> float:
    """Goodman and Kruskal's tau, with each row left out: how much more often than by chance the others with its value
    have its label, as a share of what is possible."""
    _, groups, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    _, both, agreeing = np.unique(groups.astype(np.int64) << 32 | labels, return_inverse=True, return_counts=True)
    priors = (np.bincount(labels) / len(labels))[labels]
    hits = np.where(sizes[groups] > 1, (agreeing[both] - 1) / np.maximum(sizes[groups] - 1, 1), priors)
    return float((hits.mean() - priors.mean()) / (1 - priors.mean()))
