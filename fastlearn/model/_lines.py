"""Predictions as lines of text, streamed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlearn._batch import Batch
from fastlearn._machine import map_ahead
from fastlearn._terminal import printable
from fastlearn.model._model import Model
from fastlearn.model._sources import Cluster
from fastlearn.model._trained import Trained

_WORTH_THREADS = 1 << 20  # bytes; a pipe that gives this much at once is not waiting for an answer


def lines_for(trained: Trained, batch: Batch, top_k: int | None) -> str:
    """A line for each row: label, tab, probability, and so on for each label given or each of the `top_k`."""
    probabilities = trained.probabilities(batch.inputs)
    order, counts = trained.decision.ranked(probabilities, top_k)
    names = [printable(name) for name in trained.names]
    chosen = np.take_along_axis(probabilities, order, axis=1)
    pairs = list(map("{}\t{:.6f}".format, map(names.__getitem__, order.ravel().tolist()), chosen.ravel().tolist()))
    if order.shape[1] != 1 or not counts.all():
        starts = range(0, len(pairs) + 1, order.shape[1])
        pairs = ["\t".join(pairs[start : start + count]) for start, count in zip(starts, counts.tolist(), strict=False)]
    return "\n".join(pairs) + "\n"


def predicted_lines(
    model: Model, data: Any, top_k: int | None, cluster: Cluster, reading: dict[str, Any]
) -> Iterator[str]:
    """The lines for some files, in order. What a pipe has sent is answered before more is waited for."""
    trained, files, threads = model._state, model._files(data, reading, labelled=False), model._threads()
    if cluster:
        yield from cluster.engine().predict(cluster, trained, files, top_k, model.threads)
        return
    reader = files.open(threads)
    batches = files.shown(reader)
    for group in ([batch] for batch in batches) if reader.fraction is None else [batches]:
        alone = isinstance(group, list) and group[0].n_bytes < _WORTH_THREADS
        yield from map_ahead(
            lambda part: lines_for(trained, part, top_k), trained.parts(group), 1 if alone else threads
        )
