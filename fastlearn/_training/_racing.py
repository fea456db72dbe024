"""Racing models on rows that they have not seen, as the pilot, `tune` and `cv` do."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Examples, Labels
from fastlearn._inference import Predictor, spelled
from fastlearn._labels import LabelIndex
from fastlearn._scores import Shortlist
from fastlearn._training._corpus import Corpus
from fastlearn.metrics import Evaluation, GradeEvaluation


class Predicted(NamedTuple):
    """Some rows, by their numbers in the input, with their own labels and a model's probabilities."""

    numbers: NDArray[np.intp]
    truth: Labels
    weights: NDArray[np.float64]
    probabilities: Shortlist
    grades: NDArray[np.float64] | None = None

    def take(self, places: NDArray[np.intp]) -> "Predicted":
        numbers, truth, weights, probabilities, grades = self
        own = None if grades is None else grades[places]
        return Predicted(numbers[places], truth.take(places), weights[places], probabilities.take(places), own)

    def add_to(self, evaluation: Evaluation | GradeEvaluation, predictor: Predictor) -> None:
        if isinstance(evaluation, Evaluation):
            evaluation.add(self.probabilities, predictor.decision(self.probabilities), self.truth, weights=self.weights)
        else:
            assert self.grades is not None
            evaluation.add(predictor.expected(self.probabilities.values), self.grades, self.weights)


class Lead(NamedTuple):
    """By how much one model is better than another on the same rows, and the standard error of that."""

    gain: float
    error: float

    @classmethod
    def of(cls, gain: float, gaps: NDArray[np.float64]) -> "Lead":
        """The `gaps` between the two on rows, or on blocks of rows, show the noise."""
        return cls(gain, float(gaps.std(ddof=1)) / math.sqrt(gaps.size) if gaps.size > 1 else math.inf)

    def exceeds(self, errors: float, margin: float = 0.0) -> bool:
        return self.gain - margin > errors * self.error


def predict_rows(predictor: Predictor, corpus: Corpus, wanted: NDArray[np.bool_]) -> Iterator[Predicted]:
    for keyed in corpus.rows(wanted):
        for part in predict_examples(predictor, keyed.examples, corpus.stats.labels, keyed.numbers):
            yield part._replace(grades=corpus.grades_of(part.numbers))


def predict_examples(
    predictor: Predictor, examples: Examples, labels: LabelIndex, numbers: NDArray[np.intp] | None = None
) -> Iterator[Predicted]:
    """For extracted rows, which it uses up, whose label codes are those of `labels`."""
    numbers = np.arange(examples.rows.n_rows) if numbers is None else numbers
    for first in range(0, len(numbers), predictor.most_rows):
        part = examples.slice(first, min(first + predictor.most_rows, len(numbers)))
        truth = spelled(Labels.of(labels.names, part.labels, part.label_starts))
        own = numbers[first : first + predictor.most_rows]
        yield Predicted(own, truth, part.weights, predictor.shortlist_of(part.rows, truth))
