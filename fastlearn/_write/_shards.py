"""What `filter` does with one file, here or on a worker: sampling its scores, and writing its outputs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._data import Batch
from fastlearn._inference import Predictor, score_rows
from fastlearn._read import Files
from fastlearn._write._answering import answered
from fastlearn._write._copies import copy_of
from fastlearn._write._folders import Folder, Shard
from fastlearn._write._selection import Sample, Selection, Threshold, ranked, sampling_keys, tie_breakers
from fastlearn._write._sinks import Piece, packaging_for, writing
from fastlearn.errors import DataError


class Job(NamedTuple):
    #: How to read. Its sources are left out, since each task takes it along.
    files: Files
    selection: Selection
    #: For the kept rows, and then for any rejects.
    folders: list[Folder]
    threshold: Threshold = Threshold()


class Outcome(NamedTuple):
    shard: Shard
    rows: int = 0
    kept: int = 0
    #: Why it has no output.
    error: str | None = None
    sample: NDArray[np.float64] | None = None


def _reporting(work: Callable[..., Outcome]) -> Callable[..., Outcome]:
    @functools.wraps(work)
    def reported(predictor: Predictor, threads: int, job: Job, shard: Shard, *more: Any) -> Outcome:
        try:
            return work(predictor, threads, job, shard, *more)
        except DataError as error:
            return Outcome(shard, error=error.args[0])

    return reported


@_reporting
def sample_shard(predictor: Predictor, threads: int, job: Job, shard: Shard, bound: float) -> Outcome:
    """The rows that may be in the sample of all the shards, whose keys are at most `bound`. Only those are scored."""
    sample = Sample(job.selection.top_share or 1, bound)

    def score(part: Batch, first: int) -> NDArray[np.float64]:
        keys = sampling_keys(shard.name, first, part.n_rows)
        if not (rows := np.flatnonzero(keys <= sample.bound)).size:
            return np.empty((3, 0))
        scored = score_rows(predictor, part.inputs.take(rows), job.selection.target)
        return np.stack([keys[rows], ranked(scored), tie_breakers(shard.name, first, part.n_rows)[rows]])

    reader = replace(job.files, sources=[shard.source]).open(threads)
    for rows in answered(predictor, reader, score, threads):
        sample.add(rows)
    return Outcome(shard, reader.rows, sample=sample.rows())


@_reporting
def filter_shard(predictor: Predictor, threads: int, job: Job, shard: Shard) -> Outcome:
    selection, fingerprint, name = job.selection, shard.fingerprint(), shard.source.name
    reader = replace(job.files, sources=[shard.source], keep_as="rows").open(threads)
    batches: Iterator[Batch] = reader.kept_columns()[1]
    assert reader.opened is not None
    copy: Any = copy_of(name, reader.opened, selection, functools.cache(current_monitor().warn))
    if packaging_for(shard.name)[1].parquet_codec and not copy.packaging.parquet_codec:
        raise DataError(f"{name}: this is not Parquet, and may be truncated or damaged. Copy or make it again.")

    def divide(part: Batch, first: int) -> tuple[int, list[Piece]]:
        scored = score_rows(predictor, part.inputs, selection.target)
        keeps = job.threshold.keeps(ranked(scored) if selection.top_share else scored.scores, shard.name, first)
        sides = [np.flatnonzero(side) for side in (keeps, ~keeps)[: len(job.folders)]]
        return sides[0].size, [copy.piece(part.kept, scored, rows) for rows in sides]

    with contextlib.ExitStack() as stack:
        outputs, kept = [], 0
        for path in (folder.path / shard.name for folder in job.folders):
            path.parent.mkdir(parents=True, exist_ok=True)
            outputs.append(copy.start(stack.enter_context(writing(path, copy.packaging))))
        for count, pieces in answered(predictor, batches, divide, threads):
            kept += count
            for output, piece in zip(outputs, pieces, strict=True):
                output.add(piece)
        for output, folder in zip(outputs, job.folders, strict=True):
            output.end()
            folder.sign(shard, {"input": fingerprint, "rows": reader.rows, "kept": kept})
    return Outcome(shard, reader.rows, kept)
