"""Evaluating and predicting: the model goes to the workers, and only sums or lines come back."""

import functools
import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fastlearn._system import map_ahead
from fastlearn.cluster._cache import Lines, Notes, desk
from fastlearn.cluster._pool import Future, connect
from fastlearn.cluster._shards import Share
from fastlearn.inference import _evaluate as _judging
from fastlearn.inference._lines import lines_for
from fastlearn.inference._predictor import Predictor
from fastlearn.metrics import Evaluation
from fastlearn.training._sources import Cluster, Files

_SHARD = 1 << 23  # bytes; few enough that their lines seldom fill a page
_PAGE = 1 << 24  # characters that a task sends back, after which the rest of its shard is left to the next


def evaluate(
    cluster: Cluster, models: list[Predictor], files: Files, detailed: bool, threads: int | None
) -> list[Evaluation]:
    """Each model's evaluation, from one reading of the files."""
    whole = Share.of(files)
    with connect(cluster, files.monitor, threads) as pool:
        shares, sent = whole.cut(pool).in_stretches(pool.lanes), pool.share(models)
        tasks = pool.each(_evaluate, [(sent, share, lane, detailed) for lane, share in enumerate(shares)], whole.size)
        results = [pool.result(task) for task in tasks]
        pool.tell(line for _, lines in results for line in lines)
    by_model = zip(*(evaluations for evaluations, _ in results), strict=True)
    return [functools.reduce(Evaluation.merge, parts) for parts in by_model]


def _evaluate(models: list[Predictor], share: Share, lane: int, detailed: bool) -> tuple[list[Evaluation], Lines]:
    notes = Notes(lane, share.size)
    evaluations = _judging.evaluate(list(map(_on_one_thread, models)), share.batches(notes), detailed, desk().threads)
    return evaluations, notes.warnings


class _Page(NamedTuple):
    text: str
    #: How many of the shard's batches have been answered, or None if all.
    done: int | None
    warnings: Lines


def predict(
    cluster: Cluster, predictor: Predictor, files: Files, top_k: int | None, threads: int | None
) -> Iterator[str]:
    """The lines for the files' rows, in order. Each worker is at most one page ahead."""
    whole = Share.of(files)
    with connect(cluster, files.monitor, threads) as pool:
        whole, sent = whole.cut(pool, _SHARD), pool.share(predictor)

        def ask(number: int, done: int) -> tuple[int, Future]:
            shard = replace(whole, sources=[whole.sources[number]])
            return number, pool.submit(number % pool.lanes, _predict, sent, shard, number, done, top_k)

        pending = deque(ask(number, 0) for number in range(min(pool.lanes, len(whole.sources))))
        rows = 0
        while pending:
            number, task = pending.popleft()
            page = pool.result(task)
            if page.done is not None:
                pending.appendleft(ask(number, page.done))
            elif number + pool.lanes < len(whole.sources):
                pending.append(ask(number + pool.lanes, 0))
            pool.tell(page.warnings)
            rows += page.text.count("\n")
            files.monitor.reading(rows, (number + (page.done is None)) / len(whole.sources))
            yield page.text


def _predict(predictor: Predictor, shard: Share, number: int, done: int, top_k: int | None) -> _Page:
    """The next lines of a shard. One that cannot be cut may have any number, so its reader is kept open."""
    lines, notes = desk().take((number, done)) or _lines_from(_on_one_thread(predictor), shard, done, top_k)
    texts, size = [], 0
    for text in lines:
        texts.append(text)
        size += len(text)
        if size > _PAGE:
            desk().put((number, done + len(texts)), (lines, notes))
            return _Page("".join(texts), done + len(texts), [])
    return _Page("".join(texts), None, notes.warnings)


def _lines_from(predictor: Predictor, shard: Share, done: int, top_k: int | None) -> tuple[Iterator[str], Notes]:
    notes = Notes()
    parts = itertools.islice(predictor.parts(shard.batches(notes)), done, None)
    return map_ahead(lambda part: lines_for(predictor, part, top_k), parts, desk().threads), notes


def _on_one_thread(predictor: Predictor) -> Predictor:
    """The workers' copy of a model, kept from starting threads of its own inside those that call it."""
    for name in predictor.learner.get_params():
        if name.rpartition("__")[2] == "n_jobs":
            predictor.learner.set_params(**{name: 1})
    return predictor
