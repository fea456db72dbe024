"""What `filter` does with one file, here or on a worker: sampling its scores, and writing its outputs."""

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._data import Batch, Inputs
from fastlearn._inference import Predictor, Scored, score_rows
from fastlearn._read import Files
from fastlearn._system import return_free_memory
from fastlearn._write._answering import answered
from fastlearn._write._copies import copy_of
from fastlearn._write._folders import Folder, Shard
from fastlearn._write._selection import NONE_DRAWN, Drawn, Sample, Selection, Threshold, draw, ranked
from fastlearn._write._sinks import Piece, packaging_for, writing
from fastlearn.errors import DataError

_LARGE = 1 << 23  # bytes; after a smaller file, taking the memory back from the system would cost a tenth of the time


class Job(NamedTuple):
    #: How to read. Its sources are left out, since each task takes it along.
    files: Files
    selection: Selection
    #: For the kept rows, and then for any rejects.
    folders: list[Folder]
    #: What `common_slots` gives.
    common: NDArray[np.intp] | None
    threshold: Threshold = Threshold()

    def score(self, predictor: Predictor, inputs: Inputs) -> Scored:
        return score_rows(predictor, inputs, self.selection.target, self.common)

    def open(self, shard: Shard, threads: int, keep_as: str) -> Any:
        """A reader. That is under half of the work, and each of its threads holds blocks of the file."""
        return replace(self.files, sources=[shard.source], keep_as=keep_as).open(max(threads // 2, 1))


class Outcome(NamedTuple):
    shard: Shard
    rows: int = 0
    kept: int = 0
    #: Why it has no output.
    error: str | None = None
    #: The rows that were scored for the sample.
    drawn: Drawn = NONE_DRAWN


def _reporting(work: Callable[..., Outcome]) -> Callable[..., Outcome]:
    @functools.wraps(work)
    def reported(predictor: Predictor, threads: int, job: Job, shard: Shard, *more: Any) -> Outcome:
        try:
            return work(predictor, threads, job, shard, *more)
        except DataError as error:
            return Outcome(shard, error=error.args[0])
        finally:
            gc.collect(1)  # the file's head is held by cycles of too few objects to start a collection
            if (shard.source.size or 0) > _LARGE:
                return_free_memory()

    return reported


@_reporting
def sample_shard(predictor: Predictor, threads: int, job: Job, shard: Shard, bound: float) -> Outcome:
    """The rows that may be in the sample of all the shards, whose keys are at most `bound`. Only those are scored."""
    sample, parts = Sample(job.selection.top_share or 1, bound), [NONE_DRAWN]

    def score(part: Batch, first: int) -> Drawn:
        if not (drawn := draw(shard.name, first, part.n_rows, sample.bound)).size:
            return drawn
        drawn["score"] = ranked(job.score(predictor, part.inputs.take(drawn["row"] - first)))
        return drawn

    reader = job.open(shard, threads, "cells")
    for drawn in answered(predictor, reader, score, threads):
        sample.add(drawn)
        parts.append(drawn)
    return Outcome(shard, reader.rows, drawn=np.concatenate(parts))


def _scored(predictor: Predictor, job: Job, part: Batch, first: int, drawn: Drawn) -> Scored:
    """Rows that were `drawn` for the sample are not scored again, unless their labels are wanted."""
    drawn = drawn[slice(*drawn["row"].searchsorted([first, first + part.n_rows]))]
    drawn = drawn[np.isfinite(drawn["score"])]
    if job.selection.label_column or not drawn.size:
        return job.score(predictor, part.inputs)
    scores, is_blank = np.empty(part.n_rows), np.zeros(part.n_rows, bool)
    scores[drawn["row"] - first] = drawn["score"]
    if (rest := np.delete(np.arange(part.n_rows), drawn["row"] - first)).size:
        scores[rest], is_blank[rest], *_ = job.score(predictor, part.inputs.take(rest))
    return Scored(scores, is_blank, [], np.zeros(0, np.intp))


@_reporting
def filter_shard(predictor: Predictor, threads: int, job: Job, shard: Shard, drawn: Drawn) -> Outcome:
    selection, fingerprint, name = job.selection, shard.fingerprint(), shard.source.name
    reader = job.open(shard, threads, "rows")
    batches: Iterator[Batch] = reader.kept_columns()[1]
    copy: Any = copy_of(name, reader.opened, selection, functools.cache(current_monitor().warn))
    named = packaging_for(shard.name)[1]
    if (named.parquet_codec and not copy.packaging.parquet_codec) or (named.compressions and not shard.source.size):
        kind = "Parquet" if named.parquet_codec else named.compressions[0]
        raise DataError(f"{name}: this is not {kind}, and may be truncated or damaged. Copy or make it again.")

    def divide(part: Batch, first: int) -> tuple[int, list[Piece]]:
        scored = _scored(predictor, job, part, first, drawn)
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
