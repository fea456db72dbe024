"""Predictions as lines of text, streamed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlearn._compile import U8, I64In, U8In, kernel
from fastlearn._data import Batch, starts_of
from fastlearn._system import map_ahead, printable
from fastlearn.inference._predictor import Predictor
from fastlearn.model import Model
from fastlearn.training._sources import Cluster

_ZERO, _POINT, _TAB, _LINE_FEED = b"0.\t\n"
_WORTH_THREADS = 1 << 20  # bytes; a pipe that gives this much at once is not waiting for an answer


def lines_for(predictor: Predictor, batch: Batch, top_k: int | None) -> str:
    """A line for each row: label, tab, probability, and so on for each label given or each of the `top_k`."""
    probabilities = predictor.probabilities(batch.inputs)
    order, counts = predictor.decision.ranked(probabilities, top_k)
    names = [printable(name).encode(errors="surrogatepass") + b"\t" for name in predictor.names]
    lengths = np.array([len(name) for name in names], np.int64)
    given = np.arange(order.shape[1]) < counts[:, None]
    labels = order[given].astype(np.int64)
    millionths = np.rint(np.take_along_axis(probabilities, order, axis=1)[given] * 1e6).astype(np.int64)
    out = np.empty(lengths[labels].sum() + labels.size * len("0.000000\t") + np.count_nonzero(counts == 0), np.uint8)
    _write(np.frombuffer(b"".join(names), np.uint8), starts_of(lengths), labels, millionths, starts_of(counts), out)
    return out.tobytes().decode(errors="surrogatepass")


@kernel
def _write(names: U8In, name_starts: I64In, labels: I64In, millionths: I64In, row_starts: I64In, out: U8) -> None:
    """Fill `out` with the lines. Formatting them in Python takes a tenth of a large prediction."""
    size = 0
    for i in range(row_starts.size - 1):
        for pair in range(row_starts[i], row_starts[i + 1]):
            for byte in names[name_starts[labels[pair]] : name_starts[labels[pair] + 1]]:
                out[size] = byte
                size += 1
            rest = millionths[pair]
            for place in range(7, 1, -1):
                out[size + place], rest = _ZERO + rest % 10, rest // 10
            out[size], out[size + 1], out[size + 8] = _ZERO + rest, _POINT, _TAB
            size += 9
        size += row_starts[i] == row_starts[i + 1]
        out[size - 1] = _LINE_FEED


def predicted_lines(
    model: Model, data: Any, top_k: int | None, cluster: Cluster, reading: dict[str, Any]
) -> Iterator[str]:
    """The lines for some files, in order. What a pipe has sent is answered before more is waited for."""
    predictor, files, threads = model._state, model._files(data, reading, labelled=False), model._threads()
    if cluster:
        yield from cluster.engine().predict(cluster, predictor, files, top_k, model.threads)
        return
    reader = files.open(threads)
    batches = files.shown(reader)
    for group in ([batch] for batch in batches) if reader.fraction is None else [batches]:
        alone = isinstance(group, list) and group[0].n_bytes < _WORTH_THREADS
        yield from map_ahead(
            lambda part: lines_for(predictor, part, top_k), predictor.parts(group), 1 if alone else threads
        )
