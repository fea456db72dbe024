"""Evaluating and predicting: the model goes to the workers, and only sums or lines come back."""

import functools
import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fastlearn._cluster._pool import Cluster, Future
from fastlearn._cluster._shards import cut, deal, shareable
from fastlearn._cluster._worker import Lines, Messages, worker_cache
from fastlearn._inference import Answers, Predictor, evaluate
from fastlearn._read import Files, Unchanged
from fastlearn._system import map_ahead
from fastlearn.metrics import Evaluation

_SHARD = 1 << 23  # bytes; few enough that their lines seldom fill a page
_PAGE = 1 << 24  # characters that a task sends back, after which the rest of its shard is left to the next


def evaluate_on_cluster(cluster: Cluster, predictor: Predictor, files: Files, detailed: bool) -> Evaluation:
    files = shareable(files)
    with Unchanged(files.sources), cluster.connect() as pool:
        partitions, sent = deal(cut(files, pool), pool.partitions, in_order=True), pool.send(predictor)
        tasks = pool.each(_evaluate, [(sent, own, k, detailed) for k, own in enumerate(partitions)], files.size)
        results = [pool.result(task) for task in tasks]
        pool.show(line for _, lines in results for line in lines)
    return functools.reduce(Evaluation.merge, [evaluation for evaluation, _ in results])


def _evaluate(predictor: Predictor, files: Files, partition: int, detailed: bool) -> tuple[Evaluation, Lines]:
    threads = worker_cache().threads
    with Messages(partition, files.size) as messages:
        return evaluate(_on_one_thread(predictor), files.open(threads), detailed, threads), messages.warnings


class _Page(NamedTuple):
    text: str
    #: How many of the shard's batches have been answered, or None if all.
    done: int | None
    warnings: Lines


def predict_on_cluster(cluster: Cluster, predictor: Predictor, files: Files, answers: Answers) -> Iterator[str]:
    """The lines for the files' rows, in order. Each worker is at most one page ahead."""
    files = shareable(files)
    with Unchanged(files.sources), cluster.connect() as pool:
        files, sent = cut(files, pool, _SHARD), pool.send(predictor)
        if files.keep and files.sources:
            first = replace(files, sources=files.sources[:1])
            answers = replace(answers, columns=pool.result(pool.submit(0, _kept_columns, first)))
        if header := answers.header(pool.monitor.warn):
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
            rows += page.text.count("\n")
            pool.monitor.reading(rows, (number + (page.done is None)) / len(files.sources))
            yield page.text


def _kept_columns(shard: Files) -> tuple[str, ...]:
    with Messages():
        return shard.open(1).kept_columns()[0]


def _predict(predictor: Predictor, shard: Files, number: int, done: int, answers: Answers) -> _Page:
    """The next lines of a shard. One that cannot be cut may have any number, so its reader is kept open."""
    kept = worker_cache().take((number, done))
    lines, messages = kept or _lines_from(_on_one_thread(predictor), shard, done, answers)
    texts, size = [], 0
    for text in lines:
        texts.append(text)
        size += len(text)
        if size > _PAGE:
            worker_cache().put((number, done + len(texts)), (lines, messages))
            return _Page("".join(texts), done + len(texts), [])
    return _Page("".join(texts), None, messages.warnings)


def _lines_from(predictor: Predictor, shard: Files, done: int, answers: Answers) -> tuple[Iterator[str], Messages]:
    with Messages() as messages:
        batches = predictor.watched(shard.open(worker_cache().threads))
        parts = itertools.islice(predictor.parts(batches, answers.top_k), done, None)
    warn = functools.cache(messages.warn)
    return map_ahead(lambda part: answers.lines(predictor, part, warn), parts, worker_cache().threads), messages


def _on_one_thread(predictor: Predictor) -> Predictor:
    """The workers' copy of a model, kept from starting threads of its own inside those that call it."""
    for name in () if predictor.is_compact else predictor.learner.settings.get_params():
        if name.rpartition("__")[2] == "n_jobs":
            predictor.learner.settings.set_params(**{name: 1})
    return predictor
