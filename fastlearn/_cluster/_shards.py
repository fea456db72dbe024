"""Cutting the input into shards, and dealing those to partitions."""

from dataclasses import replace

from fastlearn._cluster._pool import WorkerPool
from fastlearn._cluster._worker import Lines, Messages
from fastlearn._read import Files, Source

_SHARDS_A_PARTITION = 32  # enough that partitions come out even, and that each has rows from all over a sorted file
_SMALLEST_SHARD, _LARGEST_SHARD = 1 << 16, 1 << 26


def shareable(files: Files) -> Files:
    return replace(files, sources=[source.shareable() for source in files.sources])


def cut(files: Files, pool: WorkerPool, largest: int = _LARGEST_SHARD) -> Files:
    """The same rows in shards. A worker looks at each file's head, so that no document comes to the client."""
    wanted = pool.partitions * _SHARDS_A_PARTITION
    target = min(max(files.size // wanted, _SMALLEST_SHARD), largest)
    tasks = pool.each(_cut, [(None if partition else files, target) for partition in range(pool.partitions)])
    sources, lines = pool.result(tasks[0])
    pool.show(lines)
    if len(sources) < pool.partitions and files.size > wanted * _SMALLEST_SHARD:
        pool.monitor.notify(
            f"Only {len(sources)} worker(s) can read: compressed files, quoted cells and row groups cannot be cut."
        )
    return replace(files, sources=sources)


def _cut(files: Files | None, target: int) -> tuple[list[Source], Lines]:
    """With nothing to cut, a worker still gets its slow first task over with."""
    with Messages() as messages:
        return files.open(1).shards(target) if files else [], [line for line in messages.lines if line[0] == "notify"]


def deal(files: Files, partitions: int, in_order: bool) -> list[Files]:
    """At most so many partitions of about one size, which follow each other or each come from all over the input."""
    groups: list[list[Source]] = [[] for _ in range(partitions)]
    sizes, total = [0] * partitions, files.size + 1
    for source in files.sources:
        size = source.size or 0
        partition = (sum(sizes) + size // 2) * partitions // total if in_order else sizes.index(min(sizes))
        groups[partition].append(source)
        sizes[partition] += size
    return [replace(files, sources=group) for group in groups if group]
