"""Evaluating and predicting: the model goes to the workers, and only sums or lines come back."""

import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fastlearn._cluster._pool import Cluster, Future
from fastlearn._cluster._shards import cut, deal, shareable
from fastlearn._cluster._worker import Lines, Messages, worker_cache
from fastlearn._data import Batch
from fastlearn._inference import Answers, Predictor, evaluate
from fastlearn._read import Files, Unchanged
from fastlearn._write import Piece, answered
from fastlearn.metrics import Evaluation

_SHARD = 1 << 23  # bytes; few enough that their lines seldom fill a page
_PAGE = 1 << 24  # bytes that a task sends back, after which the rest of its shard is left to the next


def evaluate_on_cluster(cluster: Cluster, predictor: Predictor, files: Files, detailed: bool) -> Evaluation:
    files = shareable(files)
    with Unchanged(files.sources), cluster.connect() as pool:
        partitions, sent = deal(cut(files, pool), pool.partitions, in_order=True), pool.send(predictor)
        tasks = pool.each(_evaluate, [(sent, own, k, detailed) for k, own in enumerate(partitions)], files.size)
        results = [pool.result(task) for task in tasks]
        pool.show(line for _, lines in results for line in lines)
    return functools.reduce(lambda ours, theirs: ours.merge(theirs), [evaluation for evaluation, _ in results])


def _evaluate(predictor: Predictor, files: Files, partition: int, detailed: bool) -> tuple[Evaluation, Lines]:
    threads = worker_cache().threads
    with Messages(partition, files.size) as messages:
        return evaluate(on_one_thread(predictor), files.open(threads), detailed, threads), messages.warnings


class _Page(NamedTuple):
    pieces: list[Piece]
    rows: int
    #: How many of the shard's rows have been answered, or None if all.
    done: int | None
    warnings: Lines


def predict_on_cluster(cluster: Cluster, predictor: Predictor, files: Files, answers: Answers) -> Iterator[Piece]:
    """The answers for the files' rows, in order. Each worker is at most one page ahead."""
    files = shareable(files)
    with Unchanged(files.sources), cluster.connect() as pool:
        files, sent = cut(files, pool, _SHARD), pool.send(predictor)
        if files.keep and files.sources:
            first = replace(files, sources=files.sources[:1])
            answers = replace(answers, columns=pool.result(pool.submit(0, _kept_columns, first)))
        if (header := answers.header(pool.monitor.warn)) != "":
            yield header

        def ask(number: int, done: int) -> tuple[int, Future]:
            shard = replace(files, sources=[files.sources[number]])
            return number, pool.submit(number % pool.partitions, _predict, sent, shard, number, done, answers)

        pending = deque(ask(number, 0) for number in range(min(pool.partitions, len(files.sources))))
        rows = 0
        while pending:
            number, task = pending.popleft()
            page = pool.result(task)
            if page.done is not None:
                pending.appendleft(ask(number, page.done))
            elif number + pool.partitions < len(files.sources):
                pending.append(ask(number + pool.partitions, 0))
            pool.show(page.warnings)
            rows += page.rows
            pool.monitor.reading(rows, (number + (page.done is None)) / len(files.sources))
            yield from page.pieces


def _kept_columns(shard: Files) -> tuple[str, ...]:
    with Messages():
        return shard.open(1).kept_columns()[0]


def _predict(predictor: Predictor, shard: Files, number: int, done: int, answers: Answers) -> _Page:
    """The next pieces of a shard. One that cannot be cut may have any number, so its reader is kept open."""
    kept = worker_cache().take((number, done))
    rest, messages = kept or _pieces_from(on_one_thread(predictor), shard, done, answers)
    pieces, rows, size = [], 0, 0
    for piece, count in rest:
        pieces.append(piece)
        rows, size = rows + count, size + (len(piece) if isinstance(piece, str) else piece.get_total_buffer_size())
        if size > _PAGE:
            worker_cache().put((number, done + rows), (rest, messages))
            return _Page(pieces, rows, done + rows, [])
    return _Page(pieces, rows, None, messages.warnings)


def _pieces_from(
    predictor: Predictor, shard: Files, done: int, answers: Answers
) -> tuple[Iterator[tuple[Piece, int]], Messages]:
    """Each piece after the rows that are `done`, with its number of rows."""
    warn = functools.cache((messages := Messages()).warn)

    def answer(part: Batch, first: int) -> tuple[Piece, int] | None:
        return None if first < done else (answers.piece(predictor, part, warn), part.n_rows)

    with messages:
        pieces = answered(predictor, shard.open(worker_cache().threads), answer, worker_cache().threads, answers.top_k)
    return filter(None, pieces), messages


def on_one_thread(predictor: Predictor) -> Predictor:
    """The workers' copy of a model, kept from starting threads of its own inside those that call it."""
    for name in () if predictor.is_compact else predictor.learner.settings.get_params():
        if name.rpartition("__")[2] == "n_jobs":
            predictor.learner.settings.set_params(**{name: 1})
    return predictor
