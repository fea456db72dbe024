"""The rows that a task learns: a range of its lane's own, or that range of every lane's, exchanged as blocks.

Rows have random keys, so any range of pieces is a random sample of a lane, and taken over all lanes, of the input.
"""

import sys
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Examples, Run, Spool, SpooledDataset, _Draw, make_run, row_keys
from fastlearn.cluster._cache import desk
from fastlearn.cluster._partitions import Space, first_row, lane_of, piece_starts
from fastlearn.cluster._pool import Future, WorkerPool


class Block:
    """Some rows on their way between workers, as compact as in a spool, with their classes' final positions."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs

    def __sizeof__(self) -> int:
        return sum(4 * int(run.word_starts[-1]) for run in self.runs)


class _Stretch(Spool):
    """A view of a spool that has only some of its pieces."""

    def __init__(self, spool: Spool, pieces: range) -> None:
        super().__init__(0)
        self._whole, self._desk = spool, desk()
        starts = piece_starts(spool)
        clipped = (d._replace(first=max(d.first, pieces.start), stop=min(d.stop, pieces.stop)) for d in spool.draws())
        self._draws = [d for d in clipped if starts[d.first] < starts[d.stop]]
        self.n_rows = int(starts[pieces.stop] - starts[pieces.start])
        self.nnz = spool.nnz * self.n_rows // max(spool.n_rows, 1)

    def draws(self) -> list[_Draw]:
        return self._draws

    def read(self, draw: _Draw) -> Examples:
        self._desk.check()
        return self._whole.read(draw)


def own_rows(space: Space, lane: int, pieces: range) -> SpooledDataset:
    spool = _Stretch(lane_of(space.job, lane).corpus.spool, pieces)
    return _dataset(space, spool, space.positions[lane])


def received_rows(space: Space, blocks: Sequence[Block]) -> SpooledDataset:
    spool = Spool(sys.maxsize)  # the blocks are in memory already
    for block in blocks:
        for run in block.runs:
            spool.append(run)
    spool.budget = 0  # so that prepared rows are not kept as well
    return _dataset(space, spool, np.arange(len(space.classes)))


def _dataset(space: Space, spool: Spool, positions: NDArray[np.integer]) -> SpooledDataset:
    """Its class totals are those of all lanes, so that class weights come out the same everywhere."""
    return SpooledDataset(
        spool,
        lambda rows: space.features.prepare(rows)[0],
        width=space.outline.width,
        positions=positions,
        class_totals=space.class_totals,
        multi_label=space.outline.multi_label,
        normalised=space.features.normalised,
        seed=space.job.trainer.seed,
        threads=desk().threads,
        memory=space.job.trainer.budget.stated,
    )


def exchange(pool: WorkerPool, space: Future, readers: int, wanted: Sequence[range]) -> list[list[Future]]:
    """For each range of pieces, a block from each lane that has read."""
    made = {
        pieces: pool.each(_block, [(space, lane, pieces) for lane in range(readers)])
        for pieces in dict.fromkeys(wanted)
    }
    return [made[pieces] for pieces in wanted]


def _block(space: Space, lane: int, pieces: range) -> Block:
    stretch, runs = _Stretch(lane_of(space.job, lane).corpus.spool, pieces), []
    row = first_row(lane) + (pieces.start << 28)
    for examples in map(stretch.read, stretch.draws()):
        examples = examples._replace(labels=space.positions[lane][examples.labels])
        # New keys shuffle the lanes' rows together.
        runs.append(make_run(examples, row_keys(row, examples.rows.n_rows, space.job.trainer.seed + 1)))
        row += examples.rows.n_rows
    return Block(runs)


def split(pieces: range, parts: int) -> list[range]:
    """So many ranges of nearly one length. Some are empty if there are too few pieces."""
    return [pieces[len(pieces) * k // parts : len(pieces) * (k + 1) // parts] for k in range(parts)]
