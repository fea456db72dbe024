"""What each slot of one row adds to its score. The shares and the bias add up to that."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Rows
from fastlearn._features import FeatureExtractor, JoinedFeatures
from fastlearn._inference._mean import MeanLearner
from fastlearn._learning import Learner
from fastlearn._scores import Link

_STEPS = 16  # on the way from the bias to the row's log-odds


class Contributions(NamedTuple):
    slots: NDArray[np.integer]
    shares: NDArray[np.float64]
    bias: float
    meaning: str
    #: Otherwise a column's effect is split among its slots by chance, and only their sum says anything.
    are_weights: bool = False


def contributions(
    features: FeatureExtractor, learner: Learner, row: Rows, chosen: int, to_probability: bool = False
) -> Contributions | None:
    """To the score of the `chosen` class, or to its probability. None unless the learner is linear, or trees."""
    if isinstance(learner, MeanLearner):
        assert isinstance(features, JoinedFeatures)
        return _of_mean(features, learner, row, chosen)
    link = learner.link()
    # The table has a row of log-odds for each slot, and a last one for the bias.
    if trees := learner.tree_form():
        slots, table = trees.contributions(row, features.are_numbers(), chosen)
        if not trees.are_log_odds:
            return Contributions(slots, table[:-1, 0], table[-1, 0], "probability")
    elif form := learner.linear_form():
        slots, table = row.columns, np.vstack([form.take(row.columns) * row.values[:, None].astype(float), form.bias])
        table *= link.scale
        table[-1] += link.offset
    else:
        return None
    is_chosen = np.arange(table.shape[1]) == chosen
    if to_probability:
        probability = _probability(link.unscaled(), learner.multi_label, chosen)
        shares = table[:-1] @ _mean_slopes(probability, table[-1], table.sum(axis=0))
        return Contributions(slots, shares, probability(table[-1:])[0], "probability")
    if learner.multi_label:
        shares, meaning = table @ is_chosen, "log-odds, before high ones are damped" if link.bend else "log-odds"
    elif table.shape[1] == 1:
        shares, meaning = table[:, 0] * (2 * chosen - 1), "log-odds"
    else:
        shares, meaning = table @ (is_chosen - is_chosen.mean()), "lead over the mean of all classes"
    return Contributions(slots, shares[:-1], shares[-1], meaning, are_weights=not trees)


def _of_mean(features: JoinedFeatures, learner: MeanLearner, row: Rows, chosen: int) -> Contributions | None:
    slots, shares, biases = [], [], []
    for own, first, (member, own_row) in zip(
        features.members, features.firsts, learner.rows_of_members(row), strict=False
    ):
        if not (part := contributions(own, member, own_row.trimmed(), chosen, to_probability=True)):
            return None
        slots.append(part.slots + first)
        shares.append(part.shares)
        biases.append(part.bias)
    return Contributions(
        np.concatenate(slots), np.concatenate(shares) / len(shares), sum(biases) / len(biases), "probability"
    )


def _probability(link: Link, multi_label: bool, chosen: int) -> Callable[[Any], NDArray[np.float64]]:
    return lambda log_odds: link.probabilities(log_odds, multi_label)[:, chosen]


def _mean_slopes(
    function: Callable[[Any], NDArray[np.float64]], start: NDArray[np.float64], stop: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A function's slope along each axis, between two points, so that `slopes @ (stop - start)` is its whole rise.

    These are integrated gradients. The way is a staircase, along one axis at a time.
    """
    step, rises = (stop - start) / _STEPS, np.zeros(start.size)
    stairs = np.tri(start.size + 1, start.size, -1) * step
    for done in range(_STEPS):
        rises += np.diff(function(start + done * step + stairs))
    return np.divide(rises, stop - start, out=np.zeros(start.size), where=stop != start)
