"""Mixing classes. A sparse `mixture` has, at `[j, k]`, the share of former class `j` in new class `k`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_CLEAR_SHARE = 0.6  # a former class's share in a new one, times the share of it that goes there


def output_mixture(mixture: Any, outputs: int, multi_label: bool) -> Any:
    """The same from the former `outputs` to the new. Two classes have one, the gap between them."""
    from scipy.sparse import csr_matrix, identity

    if mixture.shape[0] == 1:
        return identity(outputs, format="csr")
    if mixture.shape[1] == 2 and not multi_label:
        mixture = mixture @ csr_matrix([[-1.0], [1.0]])
    return csr_matrix([[-0.5, 0.5]]) @ mixture if outputs == 1 else mixture


def has_heirs(mixture: Any) -> bool:
    """Whether any former class lives on in one new class."""
    return bool((mixture.max(axis=1).toarray().ravel() ** 2 > _CLEAR_SHARE * np.ravel(mixture.sum(axis=1))).any())


def mixed_counts(counts: NDArray[Any], mixture: Any) -> NDArray[Any]:
    """The counts by slot and class, with each new class taking those of the class that has the most share in it."""
    return np.ascontiguousarray(counts[:, np.asarray(mixture.argmax(axis=0)).ravel()])
