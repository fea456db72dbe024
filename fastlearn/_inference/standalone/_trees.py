"""From rows to probabilities, by a sum over the leaves of some trees."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastlearn._inference.standalone._features import Row

MOST_WALKS, MOST_CELLS = 1 << 15, 1 << 22  # rows times trees, and rows times features, at a time
STRIDE = 4  # levels between two searches for the rows that have reached a leaf


class Trees:
    """The nodes are in preorder. The child that takes a value of 0 is the next node, and the other `jumps` further on.

    An inner node has a `feature`, which is a position in `tested`. A leaf has so many `classes` and `values`.
    """

    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        self.settings, self.arrays, self.roots = settings, arrays, arrays["roots"].astype(np.intp)
        self.sizes, self.ends = arrays["sizes"], arrays["sizes"].cumsum(dtype=np.intp)
        self.width = len(arrays["tested"]) + 1  # the last column takes the slots that no node tests
        self.columns = np.full(settings["slots"], self.width - 1)
        self.columns[arrays["tested"]] = np.arange(self.width - 1)
        inner, count = np.flatnonzero(self.sizes == 0), len(self.sizes)
        self.features, self.thresholds = np.zeros(count, np.int32), np.zeros(count, np.float32)
        self.features[inner], self.thresholds[inner] = arrays["features"], arrays["thresholds"]
        # Each node's child for a value of at most its threshold, and for one above. A leaf leads to itself.
        children = np.arange(count, dtype=np.int32).repeat(2).reshape(count, 2)
        far_side = (arrays["thresholds"] >= 0).astype(np.intp)
        children[inner, 1 - far_side], children[inner, far_side] = inner + 1, inner + arrays["jumps"]
        self.children = children.ravel()

    def probabilities(self, rows: list[Row]) -> Any:
        step = max(min(MOST_WALKS // len(self.roots), MOST_CELLS // self.width), 1)
        sums = np.vstack([self.sums(rows[first : first + step]) for first in range(0, len(rows), step)])
        outputs = self.arrays["bias"] + sums / self.settings["divisor"]
        if not self.settings["are_log_odds"]:
            return outputs
        if outputs.shape[1] == 1:
            outputs = np.hstack([np.zeros_like(outputs), outputs])
        odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def sums(self, rows: list[Row]) -> Any:
        table = np.zeros((len(rows), self.width), np.float32)
        for cells, row in zip(table, rows, strict=True):
            cells[self.columns[row.slots]] = row.values
        leaves, outputs = self.leaves(table), len(self.arrays["bias"])
        sizes = self.sizes[leaves].astype(np.intp)
        pairs = np.repeat(self.ends[leaves] - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        places = np.repeat(np.arange(len(leaves)) // len(self.roots) * outputs, sizes) + self.arrays["classes"][pairs]
        return np.bincount(places, self.arrays["values"][pairs], len(rows) * outputs).reshape(-1, outputs)

    def leaves(self, table: Any) -> Any:
        """The leaf of each row in each tree. All go down together, a level at a time."""
        leaves = np.tile(self.roots, len(table))
        going, nodes = np.arange(len(leaves)), leaves.copy()
        offsets = going // len(self.roots) * self.width
        while len(going):
            for _ in range(STRIDE):
                is_above = table.take(offsets + self.features.take(nodes)) > self.thresholds.take(nodes)
                nodes = self.children.take(2 * nodes + is_above).astype(np.intp)
            leaves[going] = nodes
            inner = np.flatnonzero(self.sizes.take(nodes) == 0)
            going, nodes, offsets = going[inner], nodes[inner], offsets[inner]
        return leaves
