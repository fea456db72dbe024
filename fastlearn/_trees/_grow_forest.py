"""Growing many trees at once. Each thread takes the next tree when it is free; a tree depends only on its seed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import prange
from numpy.typing import NDArray

from fastlearn._compile import F64, I64, I32In, I64Matrix, U32In, U64In, U64Matrix, inlined, kernel
from fastlearn._data import Examples
from fastlearn._system import require_memory
from fastlearn._trees._bits import atomic_add
from fastlearn._trees._grow import (
    NARROWING,
    ClassStats,
    GrowBuffers,
    Nodes,
    TrainingData,
    draw_sample,
    grow_tree,
    running_shares,
)
from fastlearn._trees._sorted import ENTRIES_PER_CALL, SortedColumns, row_of, sort_columns, with_row
from fastlearn._trees._split import Limits, Ranks, SplitBuffers, TreeSample
from fastlearn._trees._threads import on_threads, run_interruptibly
from fastlearn._trees._trees import cut_nodes, empty_nodes

_DENSE = 2  # a column is dense, and gets ranks, if at least one row in this many has an entry
_SPARE_NODES = 1 << 17  # each thread's output holds one tree of the largest possible size, plus this many nodes
ADVICE = "Train on a sample of the rows or on fewer features, or use a linear model, which streams."


class ForestPlan(NamedTuple):
    """The trees to grow. `taken` (trees started) and `halt` are one-element arrays that the threads share."""

    seeds: U64In
    #: The size of a bootstrap sample, or 0 for all rows.
    draws: int
    #: Whether each class gets the same weight in each sample.
    balanced: bool
    max_nodes: int
    taken: I64
    halt: I64
    #: For each tree that has been grown: its first node, its last plus one, and the same for its leaves' pairs.
    spans: I64Matrix


def bytes_per_entry(threads: int) -> int:
    """The memory for each non-zero: in the rows, the sorted columns, the ranks, and each thread's narrowed columns."""
    return 8 + 8 + 8 + 3 * threads


def scale_weights(examples: Examples) -> tuple[Examples, int]:
    """Divide the weights by 2**exponent, so that their squares stay in range. Returns the examples and exponent."""
    exponent = int(np.frexp(examples.weights.max())[1])
    weights = np.ldexp(examples.weights, -exponent)
    return examples._replace(weights=np.where(weights > 1e-100, weights, 0.0)), exponent


def grow_trees(
    examples: Examples,
    n_classes: int,
    limits: Callable[[int], Limits],
    seeds: NDArray[np.uint64],
    draws: int,
    balanced: bool,
    threads: int,
    report: Callable[[float], None],
) -> list[Nodes]:
    """Grow a tree for each seed. `limits` is called with the number of non-empty columns."""
    data = _prepare(examples, n_classes, threads)
    tree_limits = limits(data.features.size)
    max_nodes = min(2 * examples.rows.n_rows, 2 << min(tree_limits.max_depth, 40))
    nodes = min(max_nodes * seeds.size, max_nodes + _SPARE_NODES)
    pairs = examples.rows.n_rows + min(examples.rows.n_rows * (seeds.size - 1), _SPARE_NODES)
    out = empty_nodes(threads * nodes, threads * pairs)
    trees: list[Nodes] = []

    def report_more(grown: int) -> None:
        report((len(trees) + grown) / seeds.size)

    while len(trees) < seeds.size:
        left = seeds[len(trees) :]
        taken, halt, spans = np.zeros(1, int), np.zeros(1, int), np.zeros((left.size, 4), int)
        plan = ForestPlan(left, draws, balanced, max_nodes, taken, halt, spans)
        trees += _grow_some(data, tree_limits, plan, out, threads, report_more)
        size = sum(array.nbytes for array in trees[0]) * seeds.size
        require_memory(2.5 * size, "The trees", "Lower n_estimators or max_depth, or raise min_samples_leaf.")
    report(1.0)
    return trees


def _grow_some(
    data: TrainingData, limits: Limits, plan: ForestPlan, out: Nodes, threads: int, report: Callable[[int], None]
) -> list[Nodes]:
    """Grow as many of the plan's first trees as fit in `out`."""
    with on_threads(_grow_serial, _grow_parallel, threads) as grow:
        run_interruptibly(
            lambda: grow(threads, data, limits, plan, out),
            plan.halt,
            lambda: report(int(np.count_nonzero(plan.spans[:, 1]))),
        )
    spans = plan.spans[: plan.taken[0]]
    if not spans.size or not spans[:, 1].all():  # prange swallows the exception
        raise MemoryError("There is not enough memory to grow the trees. Use fewer threads.")
    return [cut_nodes(out, *span) for span in spans.tolist()]


def _prepare(examples: Examples, n_classes: int, threads: int) -> TrainingData:
    rows = examples.rows
    columns = sort_columns(rows, threads)
    sizes = np.diff(columns.starts)
    is_dense = sizes * _DENSE >= rows.n_rows
    dense = np.flatnonzero(is_dense).astype(np.uint32)
    require_memory(8.0 * rows.n_rows * dense.size, "The ranks of the dense columns", ADVICE)
    table = np.zeros((rows.n_rows, dense.size), np.uint64)
    ranks = Ranks(np.full(rows.width, -1, np.int32), table, np.cumsum(sizes > 0, dtype=np.uint32))
    ranks.places[dense] = np.arange(dense.size)
    lengths = np.diff(rows.starts)
    step = max(1, ENTRIES_PER_CALL // rows.n_rows)
    for first in range(0, dense.size, step):
        _fill_ranks(columns, dense[first : first + step], first, ranks.table, lengths)
    features = np.concatenate([dense, np.flatnonzero(~is_dense & (sizes > 0)).astype(np.uint32)])
    lengths = lengths.astype(np.uint32)
    running = running_shares(examples.weights)
    return TrainingData(rows, examples.labels, examples.weights, running, columns, ranks, features, lengths, n_classes)


@kernel
def _fill_ranks(columns: SortedColumns, features: U32In, first: int, table: U64Matrix, lengths: I64) -> None:
    """Fill the table's columns from `first` on with the features' ranks, and take their entries off `lengths`."""
    for place in range(features.size):
        column = columns.entries[columns.starts[features[place]] : columns.starts[features[place] + 1]]
        for rank in range(column.size):
            table[row_of(column[rank]), first + place] = with_row(column[rank], rank)
            lengths[row_of(column[rank])] -= 1


@inlined
def _balance(labels: I32In, sample: TreeSample, size: int, totals: F64) -> None:
    """Scale the sample's weights so that each class's add up to 1. `totals` starts as zeros."""
    for row in sample.order[:size]:
        totals[labels[row]] += sample.weights[row]
    for row in sample.order[:size]:
        sample.weights[row] /= totals[labels[row]]


@kernel(allocates=True)
def _grow_serial(thread: int, threads: int, data: TrainingData, limits: Limits, plan: ForestPlan, out: Nodes) -> None:
    """Take trees from the plan and grow them, for as long as this thread's part of `out` is sure to hold one more."""
    n, k = data.labels.size + 1, data.n_classes + 1
    narrowed = data.columns.entries.size // (NARROWING - 1) + 2
    sample = TreeSample(np.empty(n, np.uint32), np.empty(n, np.uint32), np.empty(n, np.float64))
    stats = ClassStats(np.empty(k, np.uint32), np.zeros(k, np.int64), np.zeros(k, np.float64))
    buffers = GrowBuffers(
        np.empty((min(n, limits.max_depth + 1), 8), np.int64),
        np.zeros(data.rows.width, np.uint32),
        np.empty(256, np.int64),
    )
    scratch = SplitBuffers(
        np.empty((4 * data.features.size, 4), np.uint32),
        np.empty(narrowed, np.uint64),
        np.empty(n, np.uint64),
        stats.totals,
        np.zeros(data.n_classes, np.float64),
        np.empty(k, np.uint32),
        np.empty(n, np.uint64),
        np.empty(n, np.uint32),
        np.zeros(n // 64 + 1, np.uint64),
        np.empty(n // 64 + 1, np.uint32),
        np.zeros(n // 4096 + 1, np.uint64),
        np.empty(16, np.uint64),  # one number, on a cache line that no other thread writes
    )
    nodes, pairs = out.features.size // threads, out.values.size // threads
    at, pair = thread * nodes, thread * pairs
    while at + plan.max_nodes <= (thread + 1) * nodes and pair + n - 1 <= (thread + 1) * pairs and not plan.halt[0]:
        tree = atomic_add(plan.taken, 1)
        if tree >= plan.seeds.size:
            break
        scratch.random[0] = plan.seeds[tree]
        size = draw_sample(data.weights, data.running_shares, plan.draws, scratch.random, sample)
        if plan.balanced:
            _balance(data.labels, sample, size, np.zeros(data.n_classes))
        span = plan.spans[tree]
        span[0], span[2] = at, pair
        at, pair = grow_tree(data, limits, sample, size, scratch, stats, buffers, out, at, pair, plan.halt)
        span[1], span[3] = at, pair


@kernel(parallel=True)
def _grow_parallel(count: int, threads: int, data: TrainingData, limits: Limits, plan: ForestPlan, out: Nodes) -> None:
    boxed = [(threads, data, limits, plan, out)]  # prange cannot take in tuples of tuples, but it can a list
    for thread in prange(count):
        _grow_serial(np.int64(thread), *boxed[0])  # type: ignore[arg-type]
