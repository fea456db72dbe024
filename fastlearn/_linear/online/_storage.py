"""Where the weights are kept, by the plan: in a dense table or in lists. Both have the same methods."""

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._learning import Plan
from fastlearn._linear.online._losses import CRAMMER_SINGER, SOFTMAX
from fastlearn._linear.online._rules import Rule
from fastlearn._linear.online._sparse_weights import SparseWeights
from fastlearn._linear.online._weights import Weights

_LOST_SALIENCE = 3e-6  # the share that may go when a dense draft turns sparse

Store = Weights | SparseWeights


def new_store(plan: Plan, slots: int, outputs: int, rule: Rule) -> Store:
    if plan.lists and not plan.drafts:
        return SparseWeights(slots, outputs, rule, plan.table_bytes)
    return Weights(slots, outputs, rule)


def finished(weights: Store, plan: Plan) -> Store:
    is_draft = plan.drafts and isinstance(weights, Weights)
    return SparseWeights.of(weights, plan.table_bytes, _LOST_SALIENCE) if is_draft else weights  # type: ignore[arg-type]


def restore_store(state: Section, slots: int, outputs: int) -> Store:
    kind = SparseWeights if SparseWeights.key in state else Weights
    return kind.restore(state.section(kind.key), slots, outputs)


def laid_out(
    weights: Store, plan: Plan, positions: NDArray[np.integer], classes: int, outputs: int, loss: int, own: bool
) -> Store:
    """The weights of a model whose class `k` is at `positions[k]` among so many, stored by the plan.

    The model's `own` weights may be used up.
    """
    sides = np.array([-1.0, 1.0])[: len(positions)] / (1 + (loss in (SOFTMAX, CRAMMER_SINGER)))  # one output as two
    if plan.lists and isinstance(weights, Weights):
        if weights.outputs == 1:
            weights = weights.with_outputs(2, np.arange(len(positions)), sides)
        weights = SparseWeights.of(weights, plan.table_bytes)
    if len(positions) == classes:
        return weights
    if weights.outputs > 1:  # the output to spare of a lone label gets a free place
        places = np.append(positions, np.setdiff1d(np.arange(outputs), positions))[: weights.outputs]
        return (weights.enlarged if own else weights.with_outputs)(outputs, places, np.ones(1))
    if outputs == 1:  # a lone class is learned as the first of two
        return weights.with_outputs(1, np.array([0]), np.array([1.0 - 2 * positions[0]]))
    return weights.with_outputs(outputs, positions, sides)
