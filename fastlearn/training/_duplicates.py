"""Counting the rows that repeat an earlier row. A copy on each side of a split makes a validation score too good."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U64, I64In, U32In, kernel
from fastlearn._data import Rows

_MOST_KEPT = 1 << 18  # fingerprints


def fingerprints(rows: Rows) -> NDArray[np.uint64]:
    """A 64-bit hash of each row."""
    hashes = np.empty(rows.n_rows, np.uint64)
    _fingerprint(rows.starts, rows.columns, rows.values.view(np.uint32), hashes)
    return hashes


class DuplicateCounter:
    """Exact for small inputs. Of a large one, the distinct rows are estimated to 0.3% from a sample of fingerprints."""

    def __init__(self) -> None:
        self._parts: list[NDArray[np.uint64]] = []
        self._rows = self._held = 0
        #: One row in `2**halvings` is sampled.
        self._halvings = 0

    @property
    def count(self) -> int:
        """How many rows repeat an earlier one."""
        self._tidy()
        return max(self._rows - (self._held << self._halvings), 0)

    @property
    def is_exact(self) -> bool:
        return not self._halvings

    def add(self, hashes: NDArray[np.uint64]) -> None:
        self._parts.append(self._sampled(hashes))
        self._rows, self._held = self._rows + hashes.size, self._held + self._parts[-1].size
        if self._held > 2 * _MOST_KEPT:
            self._tidy()

    def merge(self, other: "DuplicateCounter") -> None:
        self._parts, self._rows = self._parts + other._parts, self._rows + other._rows
        self._halvings = max(self._halvings, other._halvings)
        self._tidy()

    def _sampled(self, hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
        return hashes[hashes <= np.uint64((1 << 64 - self._halvings) - 1)]

    def _tidy(self) -> None:
        """Keep each sampled fingerprint once, and sample fewer if they are too many."""
        hashes = np.sort(self._sampled(np.concatenate([np.zeros(0, np.uint64), *self._parts])))
        hashes = np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
        while hashes.size > _MOST_KEPT:
            self._halvings += 1
            hashes = self._sampled(hashes)
        self._parts, self._held = [hashes], hashes.size


@kernel
def _fingerprint(starts: I64In, columns: U32In, bits: U32In, hashes: U64) -> None:
    """Fill `hashes`. A sum over the entries is independent of their order, and is vectorised."""
    for i in range(hashes.size):
        row_columns, row_bits, total = columns[starts[i] : starts[i + 1]], bits[starts[i] :], np.uint64(0)
        for k in range(row_columns.size):
            mixed = np.uint32(np.uint32(row_columns[k] * np.uint32(0x9E3779B1)) + row_bits[k])
            total += np.uint64(mixed) * np.uint64(np.uint32(mixed ^ np.uint32(mixed >> np.uint32(15))))
        hashes[i] = (total ^ total >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
