"""The one loop from rows to their answers."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fastlearn._data import Batch
from fastlearn._inference import Predictor
from fastlearn._system import map_ahead

_WORTH_THREADS = 1 << 20  # bytes; a pipe that gives this much at once is not waiting for an answer

Answer = TypeVar("Answer")


def answered(
    predictor: Predictor,
    batches: Iterable[Batch],
    answer: Callable[[Batch, int], Answer],
    threads: int,
    top_k: int | None = None,
    live: bool = False,
) -> Iterator[Answer]:
    """`answer(part, first)` for each part of the batches, in order, where `first` is the number of its first row.

    If the batches are `live`, each is answered before the next is asked for.
    """
    rows = 0

    def numbered(group: Iterable[Batch]) -> Iterator[tuple[Batch, int]]:
        nonlocal rows
        for part in predictor.parts(group, top_k):
            rows += part.n_rows
            yield part, rows - part.n_rows

    def answers(group: Iterable[Batch]) -> Iterator[Answer]:
        own = 1 if isinstance(group, list) and group[0].n_bytes < _WORTH_THREADS else threads
        return map_ahead(lambda part: answer(*part), numbered(group), own, helping=True)

    watched = iter(predictor.watched(batches))  # now, so that it warns the caller's monitor
    return (piece for batch in watched for piece in answers([batch])) if live else answers(watched)
