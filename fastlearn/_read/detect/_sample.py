"""A fair sample of an input's rows. The first ones are none, since files are often sorted.

It is made of short runs of rows, so that it also shows row numbers, and ids that recur only among neighbours.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

#: The rows that columns are judged by, and the bytes of a file's head that they are taken from.
SAMPLE_ROWS, SAMPLE_BYTES = 1000, 3_500_000
_RUN, _WINDOWS, _WINDOW_BYTES = 10, 100, 1 << 14

Row = TypeVar("Row")


def spread_runs(n_rows: int, count: int) -> list[slice]:
    """Up to `count` rows, evenly from the first to the last."""
    if n_rows <= count:
        return [slice(0, n_rows)]
    return [slice(first, first + _RUN) for first in np.linspace(0, n_rows - _RUN, count // _RUN, dtype=int).tolist()]


def spread(rows: Sequence[Row], count: int) -> list[Row]:
    return [row for run in spread_runs(len(rows), count) for row in rows[run]]


def read_windows(file: Any, size: int, encoding: str) -> Iterator[bytes]:
    """Whole lines in UTF-8, from all over a file that is larger than its head."""
    for start in np.linspace(0, size - _WINDOW_BYTES, _WINDOWS, dtype=np.int64).tolist():
        file.seek(start)
        data = file.read(_WINDOW_BYTES)
        data = data[data.find(b"\n") + 1 : data.rfind(b"\n") + 1]
        yield data if data.isascii() else data.decode(encoding, "replace").encode()
