"""One number for each row, by which `filter` ranks the rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Inputs, Rows, any_in_row
from fastlearn._features import TextFeatures
from fastlearn._inference._predictor import Predictor
from fastlearn._labels import spelling

_STRAY = 0.01  # so small a known share of a document is a full stop among unknown words
_COMMON, _CHANCE = 0.001, 0.001  # of the hash's buckets, and of the documents of unknown words


class Scored(NamedTuple):
    scores: NDArray[np.float64]
    #: The documents with no known word. They have the lowest score there can be, and no label.
    is_blank: NDArray[np.bool_]
    #: The labels that occur, and each row's position among them. One past the last stands for no answer.
    names: list[str]
    labels: NDArray[np.intp]


def common_slots(predictor: Predictor) -> NDArray[np.intp] | None:
    """For a model of text: its commonest features, which are so few that an unknown word seldom hashes to one."""
    features, least_rows = predictor.features, 1
    if not isinstance(features, TextFeatures):
        return None
    while (slots := np.flatnonzero(features.well_attested(least_rows))).size > _COMMON * 2**features.bits:
        least_rows *= 4
    return slots


def _known_by_chance(features: Any, sizes: NDArray[np.int64], rows: Rows, common: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows whose known features are rare, and no more than the hash would give to `sizes` unknown ones."""
    known, filled = np.diff(rows.starts), features.width / 2**features.bits
    expected = sizes * filled  # beyond four standard errors and a margin for few, the exact chance need not be found
    doubtful = np.flatnonzero((known < sizes) & (known < expected + 4 * np.sqrt(expected * (1 - filled)) + 2))
    if not doubtful.size:
        return doubtful
    from scipy.special import bdtrc

    doubtful = doubtful[bdtrc(known[doubtful] - 1, sizes[doubtful], filled) > _CHANCE]
    own = rows.take(doubtful)
    return doubtful[~any_in_row(np.isin(own.columns, common), own.starts)]


def score_rows(predictor: Predictor, inputs: Inputs, target: int | None, common: NDArray[np.intp] | None) -> Scored:
    """The score is the probability of the class at `target`, or else of the row's own label; or it is the grade."""
    sizes = np.diff((extracted := predictor.features.extract(inputs)).starts)
    listed, rows, known = (predictor if target is None else predictor.listing(target)).shortlist_and_rows(extracted)
    is_blank = np.zeros(inputs.n_rows, bool) if known is None else known < _STRAY
    if common is not None:
        is_blank[_known_by_chance(predictor.features, sizes, rows, common)] = True
    if grades := predictor.grades:
        scores = np.where(is_blank, grades.lowest, predictor.expected(listed.values))
        return Scored(scores, is_blank, [], np.zeros(inputs.n_rows, np.intp))
    given = predictor.decision.ranked(listed, 1)[0][:, 0]
    scores = np.where(is_blank, 0.0, listed.value_of(given if target is None else target))
    used, labels = np.unique(given, return_inverse=True)
    answered = predictor.decision.answered(listed, given)
    labels[is_blank if answered is None else is_blank | ~answered] = used.size
    return Scored(scores, is_blank, list(map(spelling, predictor.learner.classes[used].tolist())), labels)
