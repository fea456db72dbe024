"""Gaussian naive Bayes, with work in proportion to the non-zeros."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_choice, check_number, read_only
from fastlearn._bayes._base import BayesLearner, NaiveBayes, check_priors, derived
from fastlearn._bayes._table import Floats
from fastlearn._compile import I64, F64In, F64Matrix, F64MatrixIn, I32In, I64In, kernel
from fastlearn._data import Examples, Rows, entries
from fastlearn._scores import LinearForm, contrast
from fastlearn._system import require_memory
from fastlearn.errors import ParameterError

# The statistics of a feature's non-zero values in a class: their weight, mean, and summed squared deviation.
WEIGHT, MEAN, SQUARES = range(3)
_FAR = 1e4  # zero is far from a mean if its log density is this much lower


class _Normals(NamedTuple):
    """Means and variances by slot and class."""

    means: Floats
    variances: Floats
    epsilon: float
    #: The slots that vary at all. The others say nothing of the class.
    varies: NDArray[np.bool_]


class _Densities(NamedTuple):
    """A row's score is that of a row of zeros, `base`, corrected for each non-zero.

    Where zero is far from a mean, the correction would cancel a huge term and leave only rounding error. Such slots
    are left out of `base`, and are scored in every row.
    """

    means: F64MatrixIn
    #: 1 / (2 × variance).
    half_precisions: F64MatrixIn
    base: F64In
    far_slots: I64In
    #: For each slot, 1 + its position in `far_slots`, or 0.
    far_numbers: I64In


class GaussianLearner(BayesLearner):
    cell_shape = (3,)
    least_statistic = None
    prior_setting = "priors"

    def step(self, examples: Examples, order: NDArray[np.int64]) -> None:
        cells, self.derived = self.table.cells, {}
        _add_moments(examples.rows, examples.labels, examples.weights, cells.reshape(len(cells), 3 * len(self.classes)))

    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        index = np.ix_(slots, positions)
        mine, theirs = np.moveaxis(self.table.cells[index], -1, 0), np.moveaxis(other.table.dense(), -1, 0)
        self.table.cells[index] = np.stack(_pooled(*mine, *theirs), axis=-1)

    @derived
    def normals(self) -> _Normals:
        weights, means, squares = np.moveaxis(self.table.dense(), -1, 0)
        zeros = self.class_totals - weights
        zeros[zeros < 1e-11 * weights] = 0  # the two were summed in different orders
        _, means, squares = _pooled(weights, means, squares, zeros, 0.0, 0.0)
        totals, squares = self.class_counts(), squares * self.class_factors()
        total = totals.sum() or 1.0
        # Each feature's mean and variance over all classes.
        mean = (means * totals).sum(axis=1, keepdims=True) / total
        variance = (squares + (means - mean) ** 2 * totals).sum(axis=1, keepdims=True) / total
        prior_rows = self.settings.prior_rows
        totals, means, squares = _pooled(totals, means, squares, prior_rows, mean, prior_rows * variance)
        if self.settings.variance == "shared":
            totals, squares = totals.sum(), np.broadcast_to(squares.sum(axis=1, keepdims=True), squares.shape)
        epsilon = self.settings.var_smoothing * float(variance.max(initial=0))
        variances = np.maximum(squares / np.where(totals > 0, totals, 1) + epsilon, 1e-100)
        return _Normals(means, variances, epsilon, (variance > 1e-26 * mean**2)[:, 0])

    @derived
    def _densities(self) -> _Densities:
        means, variances, _, varies = self.normals()
        half_precisions = varies[:, None] / (2 * variances)
        at_zero = half_precisions * means**2
        far = (at_zero > _FAR).any(axis=1)
        base = self.log_priors() - np.log(2 * np.pi * variances[varies]).sum(axis=0) / 2 - at_zero[~far].sum(axis=0)
        far_numbers = np.where(far, np.cumsum(far), 0)
        return _Densities(np.ascontiguousarray(means), half_precisions, base, np.flatnonzero(far), far_numbers)

    @derived
    def form(self) -> LinearForm:
        """The scores under a shared variance, less the terms that all classes have in common."""
        means, variances, _, varies = self.normals()
        reference = means[:, [np.argmax(self.class_totals)]]
        weights = (means - reference) / variances * varies[:, None]
        bias = self.log_priors() - (weights * (means + reference)).sum(axis=0) / 2
        return LinearForm(contrast(weights), contrast(bias))

    def linear_form(self) -> LinearForm | None:
        return self.form() if self.settings.variance == "shared" else None

    def joint(self, rows: Rows) -> Floats:
        densities, scores = self._densities(), np.empty((rows.n_rows, len(self.classes)))
        assert rows.width <= len(densities.means)
        _log_densities(rows, densities, np.full(len(densities.far_slots) + 1, -1), scores)
        return scores

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        return self.form().scores(rows) if self.settings.variance == "shared" else contrast(self.joint(rows))

    def restore(self, state: Section) -> None:
        super().restore(state)
        if self.table.cells[..., [WEIGHT, SQUARES]].min(initial=0) < 0:
            state.refuse("has a negative count or variance")


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianNB(NaiveBayes):
    """Naive Bayes for measurements: within a class, each feature has a normal distribution. Sparse input stays sparse.

    Args:
        priors: The classes' prior probabilities. By default they are the class frequencies.
        var_smoothing: This fraction of the largest feature variance is added to every variance.
        variance: "per_class", or "shared" for one variance for each feature, which makes the model linear.
        prior_rows: 0 gives the maximum likelihood estimates. More gives the MAP estimates under a conjugate prior that
            is worth this many rows in each class, with the feature's mean and variance over all classes.
        class_weight: None, "balanced", or a dict of label: weight.

    >>> model = GaussianNB().fit([[1.0], [3.0], [10.0], [14.0]], ["low", "low", "high", "high"])
    >>> model.theta_.tolist(), model.var_.round(3).tolist()
    ([[12.0], [2.0]], [[4.0], [1.0]])
    >>> model.predict([[4.0]]).tolist()
    ['low']
    """

    _learner_type = GaussianLearner

    priors: Any = None
    var_smoothing: float = 1e-9
    variance: str = "per_class"
    prior_rows: float = 0.0
    class_weight: Any = None

    @property
    @read_only
    def theta_(self) -> Floats:
        """The mean for each class and column."""
        return self._learner.columns.expand(self._learner.normals().means.T, self.n_features_in_)

    @property
    @read_only
    def var_(self) -> Floats:
        """The variance for each class and column, with `epsilon_` added."""
        variances = self._learner.normals().variances
        return self._learner.columns.expand(variances.T, self.n_features_in_, self.epsilon_)

    @property
    def epsilon_(self) -> float:
        """What `var_smoothing` adds to every variance."""
        return self._learner.normals().epsilon

    @property
    @read_only
    def class_prior_(self) -> Floats:
        """Each class's probability before a row is seen."""
        return self._learner.priors()

    def sample(self, n_samples: int = 1, *, random_state: Any = None) -> tuple[Floats, Any]:
        """Draw a dense matrix, and its labels, from the model."""
        generator, labels = self._learner.draw_classes(n_samples, random_state)
        require_memory(24.0 * n_samples * self.n_features_in_, f"{n_samples:,} dense rows", "Draw fewer at a time.")
        return generator.normal(self.theta_[labels], np.sqrt(self.var_)[labels]), self.classes_[labels]

    def to_logistic(self) -> Any:
        """The `LogisticRegression` that gives the same probabilities. Its training can go on from there."""
        if self.variance != "shared":
            raise ParameterError("With a variance for each class the model is not linear. Set variance='shared'.")
        return self._learner.as_logistic(self._learner.form())

    def _check_params(self) -> None:
        super()._check_params()
        check_priors("priors", self.priors)
        if self.priors is not None and not np.isclose(np.sum(self.priors), 1):
            raise ParameterError(f"The sum of the priors should be 1; got {self.priors!r}.")
        check_number("var_smoothing", self.var_smoothing, 0, 1e100)
        check_choice("variance", self.variance, ("per_class", "shared"))
        check_number("prior_rows", self.prior_rows, 0, 1e100)


def _pooled(
    weight: Any, mean: Any, squares: Any, other_weight: Any, other_mean: Any, other_squares: Any
) -> tuple[Any, Floats, Floats]:
    """The weight, mean and summed squared deviation of two groups together (Chan, Golub and LeVeque)."""
    total, gap = weight + other_weight, other_mean - mean
    share = other_weight / np.where(total > 0, total, 1)
    return total, mean + gap * share, squares + other_squares + gap**2 * share * weight


@kernel
def _add_moments(rows: Rows, labels: I32In, weights: F64In, table: F64Matrix) -> None:
    """Update each class's three statistics in `table` by Welford's method, which a large mean does not upset."""
    for i in range(labels.size):
        first, weight = np.uint64(3 * labels[i]), weights[i]
        if weight > 0:
            for k in entries(rows, i):
                stats = table[rows.columns[k], first:]
                before, gap = stats[WEIGHT], rows.values[k] - stats[MEAN]
                move = gap * (weight / (before + weight))
                stats[WEIGHT] += weight
                stats[MEAN] += move
                stats[SQUARES] += before * gap * move


@kernel
def _log_densities(rows: Rows, densities: _Densities, last_rows: I64, scores: F64Matrix) -> None:
    """Fill `scores`. `last_rows` notes the row in which each far slot last had a value."""
    means, half_precisions, base, far_slots, far_numbers = densities
    for i in range(scores.shape[0]):
        for c in range(base.size):
            scores[i, c] = base[c]
        for k in entries(rows, i):
            j, value = rows.columns[k], rows.values[k]
            last_rows[far_numbers[j]], near = i, far_numbers[j] == 0
            for c in range(base.size):
                in_base = means[j, c] ** 2 if near else 0.0
                scores[i, c] -= half_precisions[j, c] * ((value - means[j, c]) ** 2 - in_base)
        for number in range(far_slots.size):
            if last_rows[number + 1] != i:
                for c in range(base.size):
                    scores[i, c] -= half_precisions[far_slots[number], c] * means[far_slots[number], c] ** 2
