"""Grown trees as flat arrays: what a tree, a forest and a boosted model predict with, and save."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Rows, starts_of
from fastlearn._learning import ColumnIndex
from fastlearn._trees._grow import Nodes
from fastlearn._trees._sorted import ENTRIES_PER_CALL
from fastlearn._trees._threads import on_threads, threads_for
from fastlearn._trees._walk import Leaves, Splits, walk_parallel, walk_serial

_WALKS = 1 << 20  # rows times trees in one kernel call, which bounds its memory and the wait for Ctrl-C
_WALKS_PER_THREAD = 1 << 14  # with fewer, waking a thread costs more than it saves
_NODE_TYPES = (np.int32, np.float32, np.int32, np.float32, np.int32)


def empty_nodes(n_nodes: int, n_pairs: int) -> Nodes:
    per_node = [np.empty(n_nodes, kind) for kind in _NODE_TYPES]
    return Nodes._make([*per_node, np.empty(n_pairs, np.int32), np.empty(n_pairs)])


def cut_nodes(nodes: Nodes, first: int, stop: int, first_pair: int, stop_pair: int) -> Nodes:
    """A copy of some nodes and of their leaves' pairs."""
    per_node, per_pair = nodes[: len(_NODE_TYPES)], nodes[len(_NODE_TYPES) :]
    return Nodes._make([*(a[first:stop].copy() for a in per_node), *(a[first_pair:stop_pair].copy() for a in per_pair)])


def join_nodes(parts: Sequence[Nodes]) -> Nodes:
    return Nodes._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


class Trees:
    """Tree `t` is the nodes `bounds[t]:bounds[t + 1]`. Features are slots, and classes are positions.

    `leaf_weights` says how much of its tree's training rows each leaf had. If that is not known, all had the same.
    """

    def __init__(self, nodes: Nodes, tree_sizes: NDArray[np.integer], leaf_weights: Any = 1) -> None:
        self.nodes, self.bounds = nodes, starts_of(tree_sizes)
        self.leaf_weights = np.full(np.count_nonzero(nodes.features < 0), leaf_weights, np.float32)

    @classmethod
    def of(cls, trees: Sequence[Nodes], leaf_weights: Any = 1) -> "Trees":
        return cls(join_nodes(trees), np.array([tree.features.size for tree in trees]), leaf_weights)

    @classmethod
    def joined(cls, parts: Sequence["Trees"]) -> "Trees":
        sizes = np.concatenate([np.diff(part.bounds) for part in parts])
        weights = np.concatenate([part.leaf_weights for part in parts])
        return cls(join_nodes([part.nodes for part in parts]), sizes, weights)

    def __len__(self) -> int:
        return self.bounds.size - 1

    def __getitem__(self, tree: int) -> Nodes:
        first, stop = self.bounds[tree : tree + 2]
        return cut_nodes(self.nodes, first, stop, self.pair_starts[first], self.pair_starts[stop])

    def __getstate__(self) -> dict[str, Any]:
        return {"nodes": self.nodes, "bounds": self.bounds, "leaf_weights": self.leaf_weights}

    @cached_property
    def pair_starts(self) -> NDArray[np.int64]:
        return starts_of(self.nodes.sizes)

    @cached_property
    def _tested(self) -> tuple[ColumnIndex, NDArray[np.int32]]:
        """The features that some node tests, and each node's number among them."""
        tested, features = ColumnIndex(), self.nodes.features.view(np.uint32)
        tested.add(features[self.nodes.features >= 0])
        parts = np.array_split(features, 1 + (features.size >> 16))
        return tested, np.concatenate([tested.find(part) for part in parts])

    def leaves(self, vote: bool) -> Leaves:
        return Leaves(self.pair_starts, self.nodes.classes, self.nodes.values, vote)

    def sums(
        self, rows: Rows, n_columns: int, n_jobs: int | None, vote: bool = False, trees: slice = slice(None)
    ) -> NDArray[np.float64]:
        """For each row and class, the sum of its leaves' values; or the number of leaves that `vote` for the class."""
        sums = np.zeros((rows.n_rows, n_columns))
        for _ in self._walk(rows, trees, n_jobs, sums, vote):
            pass
        return sums

    def reached(self, rows: Rows, n_jobs: int | None, trees: slice = slice(None)) -> NDArray[np.int32]:
        """For each of the `trees` and each row, its leaf's number within the tree."""
        return np.hstack(list(self._walk(rows, trees, n_jobs, np.zeros((0, 0)), False)))

    def _walk(
        self, rows: Rows, trees: slice, n_jobs: int | None, sums: NDArray[np.float64], vote: bool
    ) -> Iterator[NDArray[np.int32]]:
        tested, features = self._tested
        roots = self.bounds[:-1][trees]
        splits = Splits(roots, features, self.nodes.thresholds, self.nodes.jumps)
        for first, stop in _steps(rows, max(_WALKS // roots.size, 256)):
            part = tested.translate(rows.slice(first, stop))
            threads = threads_for(n_jobs, part.n_rows * roots.size // _WALKS_PER_THREAD)
            edges = np.arange(threads + 1) * part.n_rows // threads
            reached = np.full((roots.size, part.n_rows), -1, np.int32)
            with on_threads(walk_serial, walk_parallel, threads) as walk:
                walk(edges, splits, self.leaves(vote), part, reached, sums[first:])
            if reached[-1].min(initial=0) < 0:  # prange swallows the exception
                raise MemoryError("There is not enough memory to predict. Use fewer threads.")
            yield reached

    def importances(self, n_slots: int, each_tree_alike: bool) -> NDArray[np.float64]:
        """Each slot's fraction of the total gain. With `each_tree_alike`, each tree's gains are normalised first."""
        gains = self.nodes.gains.astype(np.float64)
        if each_tree_alike:
            totals = np.add.reduceat(gains, self.bounds[:-1])
            gains /= np.repeat(np.where(totals > 0, totals, 1), np.diff(self.bounds))
        by_slot = np.bincount(self.nodes.features + 1, gains, n_slots + 1)[1:]
        return by_slot / (by_slot.sum() or 1)

    def renumbered(self, slots: NDArray[np.integer], positions: NDArray[np.integer]) -> "Trees":
        """The trees with `slots[j]` for feature `j`, and `positions[k]` for class `k`."""
        features = np.append(slots, -1).astype(np.int32)[self.nodes.features]
        classes = positions.astype(np.int32)[self.nodes.classes]
        return self._with(features=features, classes=classes)

    def with_shares(self) -> "Trees":
        """From leaves that have the weight of each class: the trees with leaves of shares, and of the sum's weight."""
        is_leaf = self.nodes.features < 0
        totals = np.add.reduceat(self.nodes.values, self.pair_starts[:-1][is_leaf])
        nodes = self.nodes._replace(values=self.nodes.values / np.repeat(totals, self.nodes.sizes[is_leaf]))
        return Trees(nodes, np.diff(self.bounds), np.ldexp(totals, -np.frexp(totals.max())[1]))

    def with_votes(self) -> "Trees":
        """The trees with leaves that give 1 to their best class alone: of equals, to the earliest."""
        nodes, is_leaf = self.nodes, self.nodes.features < 0
        order = np.lexsort((nodes.classes, -nodes.values, np.repeat(np.arange(is_leaf.size), nodes.sizes)))
        best = nodes.classes[order[self.pair_starts[:-1][is_leaf]]]
        return self._with(sizes=is_leaf.astype(np.int32), classes=best, values=np.ones(best.size))

    def _with(self, **arrays: Any) -> "Trees":
        return Trees(self.nodes._replace(**arrays), np.diff(self.bounds), self.leaf_weights)

    def dump(self) -> dict[str, Any]:
        return {"tree_sizes": np.diff(self.bounds), "leaf_weights": self.leaf_weights, **self.nodes._asdict()}

    @classmethod
    def restore(cls, state: Section, n_slots: int, n_classes: int, least_value: float) -> "Trees":
        features = state.array("features", np.int32, (None,), -1, n_slots - 1)
        tree_sizes = state.array("tree_sizes", np.int64, (None,), 1, features.size)
        sizes = state.array("sizes", np.int32, features.shape, 0, n_classes)
        if not tree_sizes.size or tree_sizes.sum() != features.size or ((sizes > 0) != (features < 0)).any():
            state.refuse("has trees or leaves of the wrong size")
        n_pairs = (int(sizes.sum(dtype=np.int64)),)
        nodes = Nodes(
            features,
            state.array("thresholds", np.float32, features.shape),
            state.array("jumps", np.int32, features.shape, 0),
            state.array("gains", np.float32, features.shape, 0),
            sizes,
            state.array("classes", np.int32, n_pairs, 0, n_classes - 1),
            state.array("values", np.float64, n_pairs, least_value),
        )
        trees = cls(nodes, tree_sizes)
        if "leaf_weights" in state:
            trees.leaf_weights = state.array("leaf_weights", np.float32, trees.leaf_weights.shape, 0)
        if not trees._are_trees():
            state.refuse("has nodes that do not form trees")
        return trees

    def _are_trees(self) -> bool:
        """Whether children follow their parent within its tree, and every node but a root has exactly one parent."""
        inner = np.flatnonzero(self.nodes.features >= 0)
        far = inner + self.nodes.jumps[inner]
        if ((far <= inner + 1) | (far >= self.bounds[np.searchsorted(self.bounds, inner, side="right")])).any():
            return False
        parents = np.bincount(np.concatenate([self.bounds[:-1], inner + 1, far]), minlength=self.bounds[-1])
        return bool((parents == 1).all())


def _steps(rows: Rows, max_rows: int) -> Iterator[tuple[int, int]]:
    """Ranges of rows, bounded both in number and in entries. There is one even if there are no rows."""
    for first, stop in rows.cuts(ENTRIES_PER_CALL):
        for start in range(first, max(stop, 1), max_rows):
            yield start, min(start + max_rows, stop)


def node_depths(tree: Nodes) -> list[int]:
    """The depth of each node of one tree."""
    depths = [0] * tree.features.size
    inner = np.flatnonzero(tree.features >= 0)
    for node, jump in zip(inner.tolist(), tree.jumps[inner].tolist(), strict=True):
        depths[node + 1] = depths[node + jump] = depths[node] + 1
    return depths
