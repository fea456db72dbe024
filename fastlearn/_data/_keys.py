"""The random keys that shuffle rows and choose validation rows. They depend on the seed, and never on the batches."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U32, U64, I64In, U32In, U32Matrix, U64In, inlined, kernel
from fastlearn._data._examples import Examples
from fastlearn._data._matrix import Rows

#: The columns of a row's keys: a random one from its number, one from its features, which its copies share, and the
#: number itself. Among millions of rows, only that one is sure to tell two apart.
BY_NUMBER, BY_CONTENT, NUMBER = range(3)
_PAIRS, _FEW_COPIES = 600, 0.005  # twice the pairs that a sample has if every row has a copy; a share of the rows


class Keyed(NamedTuple):
    """Examples, and the keys of each: all, or only the first where there are no copies."""

    examples: Examples
    keys: NDArray[np.uint32]

    def where(self, kept: NDArray[np.bool_]) -> "Keyed":
        places = np.flatnonzero(kept)
        return Keyed(self.examples.take(places), self.keys[places])

    @property
    def numbers(self) -> NDArray[np.intp]:
        """The rows' numbers in the input."""
        return self.keys[:, NUMBER].astype(np.intp)

    def remixed(self) -> "Keyed":
        """With other random keys."""
        return self._replace(keys=np.column_stack([remixed(self.keys[:, :NUMBER]), self.keys[:, NUMBER]]))


def row_keys(first_row: int, n_rows: int, seed: int) -> NDArray[np.uint32]:
    """A random number for each of some consecutive rows."""
    keys = np.empty(n_rows, np.uint32)
    _fill_row_keys(np.uint64((_salt(seed).item() + first_row) % 2**64), keys)
    return keys


def all_keys(rows: Rows, numbers: NDArray[np.integer], seed: int) -> NDArray[np.uint32]:
    """The keys of the rows that have these `numbers` in the input. An empty row is a copy of no other."""
    keys = np.empty((rows.n_rows, 3), np.uint32)
    _fill_keys(rows.starts, fingerprints(rows), np.ascontiguousarray(numbers, np.int64), _salt(seed), keys)
    return keys


def remixed(keys: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Other keys, which are equal where these are, and otherwise say nothing of their order."""
    return keys * np.uint32(0x9E3779B1)


def fingerprints(rows: Rows) -> NDArray[np.uint64]:
    """A hash of each row's features that is long enough to tell any two rows apart."""
    return _hashes(rows, rows.starts[:-1], rows.starts[1:])


def _hashes(rows: Rows, starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.uint64]:
    hashes = np.empty(starts.size, np.uint64)
    _fill_fingerprints(starts, stops, rows.columns, rows.values.view(np.uint32), hashes)
    return hashes


def has_few_copies(rows: Rows) -> bool:
    """Whether too few rows are equal to move a score, judged by the pairs in a sample, as in the birthday problem."""
    size = min(math.isqrt(_PAIRS * rows.n_rows), rows.n_rows)
    places = np.sort(np.random.default_rng(0).choice(rows.n_rows, size, replace=False, shuffle=False))
    stops = rows.starts[1:][places]  # rows that differ mostly do so in their last entries, which one read fetches
    hashes = np.sort(_hashes(rows, np.maximum(rows.starts[places], stops - 16), stops))
    return int(np.count_nonzero(hashes[1:] == hashes[:-1])) < _FEW_COPIES * size**2 / rows.n_rows


def _salt(seed: int) -> np.uint64:
    return np.uint64((1 + seed * 0xD1342543DE82EF95) % 2**64)


@inlined
def _split_mix(state: np.uint64) -> np.uint32:
    """SplitMix64."""
    state *= np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.uint32(state >> np.uint64(32))


@kernel
def _fill_row_keys(first: np.uint64, keys: U32) -> None:
    for i in range(keys.size):
        keys[i] = _split_mix(first + np.uint64(i))


@kernel
def _fill_keys(starts: I64In, hashes: U64In, numbers: I64In, salt: np.uint64, keys: U32Matrix) -> None:
    for i in range(numbers.size):
        keys[i, BY_NUMBER], keys[i, NUMBER] = _split_mix(salt + np.uint64(numbers[i])), numbers[i]
        keys[i, BY_CONTENT] = _split_mix(salt + (hashes[i] if starts[i] < starts[i + 1] else ~np.uint64(numbers[i])))


@kernel
def _fill_fingerprints(starts: I64In, stops: I64In, columns: U32In, bits: U32In, hashes: U64) -> None:
    """A sum over the entries is independent of their order, and is vectorised."""
    for i in range(hashes.size):
        row_columns, row_bits, total = columns[starts[i] : stops[i]], bits[starts[i] :], np.uint64(0)
        for k in range(row_columns.size):
            mixed = np.uint32(np.uint32(row_columns[k] * np.uint32(0x9E3779B1)) + row_bits[k])
            total += np.uint64(mixed) * np.uint64(np.uint32(mixed ^ np.uint32(mixed >> np.uint32(15))))
        hashes[i] = total
