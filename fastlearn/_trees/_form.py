"""A tree, a forest or a boosted model as one sum over leaves, which can be exported and explained."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import F64, F32In, U8In, kernel
from fastlearn._data import Rows
from fastlearn._trees._trees import Trees
from fastlearn._trees._walk import Splits


class TreeForm(NamedTuple):
    """The outputs are `bias` plus the sum of the leaves over `divisor`: log-odds, or else probabilities.

    A leaf of log-odds has one output.
    """

    trees: Trees
    bias: NDArray[np.float64]
    divisor: int = 1
    are_log_odds: bool = False

    def contributions(
        self, row: Rows, is_number: NDArray[np.bool_], chosen: int
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Some slots, and a table of what each adds to one row's log-odds, or else to the `chosen` probability.

        The table's last row is the rest. A test is credited with the change that it makes to the expected output
        (Saabas's method). Until it is tested, a slot that `is_number` is as in the training rows, and any other is 0.
        So a word that the row lacks adds nothing.
        """
        trees, nodes = self.trees, self.trees.nodes
        values = nodes.values if self.are_log_odds else nodes.values * (nodes.classes == chosen)
        is_leaf, roots = nodes.features < 0, trees.bounds[:-1]
        means, weights, steps = np.zeros((3, is_leaf.size))
        means[is_leaf] = np.add.reduceat(values, trees.pair_starts[:-1][is_leaf]) / self.divisor
        weights[is_leaf] = trees.leaf_weights
        splits, cells = Splits(roots, nodes.features, nodes.thresholds, nodes.jumps), np.zeros(row.width, np.float32)
        cells[row.trimmed().columns] = row.trimmed().values
        _follow(splits, np.resize(is_number, row.width).view(np.uint8), cells, weights, means, steps)

        bias = self.bias if self.are_log_odds else self.bias[chosen, None]
        outputs = nodes.classes[trees.pair_starts[roots]] * self.are_log_odds  # of each tree
        passed = np.flatnonzero(steps)
        slots, places = np.unique(nodes.features[passed], return_inverse=True)
        table = np.zeros((slots.size + 1, bias.size))
        np.add.at(table, (places, outputs[roots.searchsorted(passed, "right") - 1]), steps[passed])
        table[-1] = bias + np.bincount(outputs, means[roots], bias.size)
        return slots, table


@kernel
def _follow(splits: Splits, is_number: U8In, row: F32In, weights: F64, means: F64, steps: F64) -> None:
    """Fill in the inner nodes' `weights` and `means`, and the `steps` of the mean along the row's paths."""
    for node in range(means.size - 1, -1, -1):
        if splits.features[node] >= 0:
            near, far = node + 1, node + splits.jumps[node]
            weights[node] = weights[near] + weights[far]
            share = weights[far] / max(weights[node], 1e-300) * is_number[splits.features[node]]
            means[node] = means[near] + share * (means[far] - means[near])
    for root in splits.roots:
        node = root
        while splits.features[node] >= 0:
            is_far = (row[splits.features[node]] > splits.thresholds[node]) == (splits.thresholds[node] >= 0)
            child = node + (splits.jumps[node] if is_far else 1)
            steps[node], node = means[child] - means[node], child
