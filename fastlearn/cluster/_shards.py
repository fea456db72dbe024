"""Cutting the input into shards, and dealing those to lanes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from fastlearn._core import Monitor
from fastlearn._data import Batch
from fastlearn.cluster._cache import Lines, Notes, desk
from fastlearn.cluster._pool import WorkerPool
from fastlearn.errors import ParameterError
from fastlearn.read import ReadOptions, Source, shards
from fastlearn.training._sources import Files

_SHARDS_A_LANE = 32  # enough that the lanes come out even, and that each has rows from all over a sorted file
_SMALLEST_SHARD, _LARGEST_SHARD = 1 << 16, 1 << 26


@dataclass(frozen=True)
class Share:
    """Some files or shards, in order, and how to read them. Unlike `Files`, it can be sent to a worker."""

    sources: list[Source]
    options: ReadOptions
    like: dict[str, Any] | None
    labelled: bool

    @classmethod
    def of(cls, files: Files) -> "Share":
        """The files that the user named. None is opened here."""
        sources = files.open(1).sources
        for source in sources:
            if source.path is None or source.size is None:
                raise ParameterError(
                    f"{source.name}: workers cannot share a pipe or an open file. Save it, and give them its path."
                )
        placed = [replace(source, path=os.path.abspath(source.path or "")) for source in sources]
        return cls(placed, files.options, files.like, files.labelled)

    @property
    def size(self) -> int:
        return sum(source.size or 0 for source in self.sources)

    def files(self, monitor: Monitor) -> Files:
        return Files(self.sources, self.options, monitor, self.like, self.labelled)

    def batches(self, monitor: Monitor) -> Iterator[Batch]:
        return self.files(monitor).batches(desk().threads)

    def cut(self, pool: WorkerPool, largest: int = _LARGEST_SHARD) -> "Share":
        """The same rows in shards. A worker looks at each file's head, so that no document comes to the client."""
        target = min(max(self.size // (pool.lanes * _SHARDS_A_LANE), _SMALLEST_SHARD), largest)
        tasks = pool.each(_cut, [(None if lane else self, target) for lane in range(pool.lanes)])
        sources, lines = pool.result(tasks[0])
        pool.tell(lines)
        if len(sources) < pool.lanes and self.size > pool.lanes * _SMALLEST_SHARD * _SHARDS_A_LANE:
            pool.monitor.notify(
                f"Only {len(sources)} worker(s) can read: compressed files, quoted cells and row groups cannot be cut."
            )
        return replace(self, sources=sources)

    def in_stretches(self, lanes: int) -> list["Share"]:
        """At most so many shares of about one size, which follow each other."""
        groups: list[list[Source]] = [[] for _ in range(lanes)]
        before, total = 0, self.size + 1
        for source in self.sources:
            groups[(before + (source.size or 0) // 2) * lanes // total].append(source)
            before += source.size or 0
        return [replace(self, sources=group) for group in groups if group]

    def interleaved(self, lanes: int) -> list["Share"]:
        """At most so many shares of about one size, each from all over the input."""
        groups: list[list[Source]] = [[] for _ in range(lanes)]
        sizes = [0] * lanes
        for source in self.sources:
            lane = sizes.index(min(sizes))
            groups[lane].append(source)
            sizes[lane] += source.size or 0
        return [replace(self, sources=group) for group in groups if group]


def _cut(whole: Share | None, target: int) -> tuple[list[Source], Lines]:
    """With nothing to cut, a worker still gets its slow first task over with."""
    if whole is None:
        return [], []
    notes = Notes()
    parts = shards(whole.sources, whole.options, target, labelled=whole.labelled, like=whole.like, notify=notes.notify)
    return parts, notes.lines
