"""A reader's batches, cut to an exact number of rows and put in the forms that users handle."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from fastlearn._data import Labels, Rows, Texts
from fastlearn.read._reader import Reader
from fastlearn.read.formats._parsed import join_inputs


def rebatch(reader: Reader, size: int, warn: Callable[[str], None]) -> Iterator[tuple[Any, Any]]:
    inputs: list[Any] = []
    labels: list[Labels] = []
    held, width, warned = 0, 1, False
    for batch in reader:
        assert batch.labels is not None
        if batch.weights is not None and not warned:
            warn("These rows have importances, which read_batches leaves out. fastlearn.train uses them.")
            warned = True
        start = 0
        while start < batch.n_rows:
            stop = min(batch.n_rows, start + size - held)
            if isinstance(batch.inputs, Texts):
                inputs.append(batch.inputs[start:stop])
            else:
                width = max(width, batch.inputs.width)
                inputs.append(batch.inputs.slice(start, stop)._replace(width=width))
            starts = batch.labels.starts[start : stop + 1]
            labels.append(Labels(batch.labels.names, batch.labels.codes[starts[0] : starts[-1]], starts - starts[0]))
            held, start = held + stop - start, stop
            if held == size:
                yield _for_users(inputs, labels, reader.layout["multi_label"])
                inputs, labels, held = [], [], 0
    if held:
        yield _for_users(inputs, labels, reader.layout["multi_label"])


def _for_users(inputs: list[Any], labels: list[Labels], multi_label: bool) -> tuple[Any, Any]:
    joined = join_inputs(inputs)
    names = [list(map(part.names.__getitem__, part.codes.tolist())) for part in labels]
    targets: Any
    if multi_label:
        targets = [
            flat[a:b] for flat, part in zip(names, labels, strict=True) for a, b in pairwise(part.starts.tolist())
        ]
    else:
        targets = np.concatenate([np.array(flat, object) for flat in names])
    return joined.to_scipy() if isinstance(joined, Rows) else joined, targets
