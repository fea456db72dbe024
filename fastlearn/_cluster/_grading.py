"""Finding the classes of the grades, from the workers' counts."""

from dataclasses import replace

from fastlearn._base import Silence
from fastlearn._cluster._pool import WorkerPool
from fastlearn._cluster._shards import cut, deal
from fastlearn._cluster._worker import Messages, worker_cache
from fastlearn._labels import GradeCounts, Grades
from fastlearn._read import Files


def graded(files: Files, pool: WorkerPool) -> Files:
    """The files, to be read with the classes of their grades if they have any."""
    if not (files.like and Grades.of(files.like)):
        return files
    monitor, pool.monitor = pool.monitor, Silence()  # the next reading says the same
    try:
        partitions = deal(cut(files, pool), pool.partitions, in_order=True)
    finally:
        pool.monitor = monitor
    first, *others = map(pool.result, pool.each(_count, [(own,) for own in partitions]))
    return replace(files, like=first.merged(*others).cut().dump())


def _count(files: Files) -> GradeCounts:
    with Messages():
        return GradeCounts.of(files.open(worker_cache().threads))
