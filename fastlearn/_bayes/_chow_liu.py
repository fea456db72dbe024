"""Which binary features tell most about the class, and the tree that best explains them given the class."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._bayes._table import Floats


def class_information(present: Floats, totals: Floats) -> Floats:
    """Each feature's mutual information with the class, times the rows' weight. `present` is by feature and class."""
    anywhere, total = present.sum(axis=1), totals.sum()
    within = _x_log_x(present) + _x_log_x(totals - present) - _x_log_x(totals)
    return within.sum(axis=1) - _x_log_x(anywhere) - _x_log_x(total - anywhere) + _x_log_x(total)


def pair_information(both: Floats, present: Floats, total: float) -> Floats:
    """Each pair's mutual information within one class, times the class's weight."""
    first_only = present[:, None] - both
    alone, one_only = _x_log_x(present) + _x_log_x(total - present), _x_log_x(first_only)
    together = _x_log_x(both) + (one_only + one_only.T) + _x_log_x(total - present - first_only)
    return together - (alone[:, None] + alone) + _x_log_x(np.float64(total))


def spanning_tree(gains: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The tree of most gain, by Prim's method from node 0: its edges' children, each after its parent, and parents."""
    size = len(gains)
    outside, best, parents = np.ones(size, bool), np.full(size, -np.inf), np.zeros(size, np.int64)
    children = np.zeros(size, np.int64)
    for step in range(1, size):
        node = children[step - 1]
        outside[node] = False
        closer = outside & (gains[node] > best)
        best[closer], parents[closer] = gains[node, closer], node
        children[step] = np.argmax(np.where(outside, best, -np.inf))
    return children[1:], parents[children[1:]]


def _x_log_x(x: Floats | np.float64) -> Floats:
    return x * np.log(np.where(x > 0, x, 1))
