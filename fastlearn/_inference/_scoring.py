"""One number for each row, by which `filter` ranks the rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Inputs
from fastlearn._inference._predictor import Predictor
from fastlearn._labels import spelling

_STRAY = 0.01  # so small a known share of a document is a full stop among unknown words


class Scored(NamedTuple):
    scores: NDArray[np.float64]
    #: The documents with no known word. They have the lowest score there can be, and no label.
    is_blank: NDArray[np.bool_]
    #: The labels that occur, and each row's position among them. One past the last stands for no answer.
    names: list[str]
    labels: NDArray[np.intp]


def score_rows(predictor: Predictor, inputs: Inputs, target: int | None) -> Scored:
    """The score is the probability of the class at `target`, or else of the row's own label; or it is the grade."""
    listed, known = (predictor if target is None else predictor.listing(target)).shortlist_and_known(inputs)
    is_blank = np.zeros(inputs.n_rows, bool) if known is None else known < _STRAY
    if grades := predictor.grades:
        scores = np.where(is_blank, grades.lowest, predictor.expected(listed.values))
        return Scored(scores, is_blank, [], np.zeros(inputs.n_rows, np.intp))
    given = predictor.decision.ranked(listed, 1)[0][:, 0]
    scores = np.where(is_blank, 0.0, listed.value_of(given if target is None else target))
    used, labels = np.unique(given, return_inverse=True)
    answered = predictor.decision.answered(listed, given)
    labels[is_blank if answered is None else is_blank | ~answered] = used.size
    return Scored(scores, is_blank, list(map(spelling, predictor.learner.classes[used].tolist())), labels)
