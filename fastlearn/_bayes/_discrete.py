"""What the classifiers over counts share: smoothing, the features that it spreads over, and linear scores."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_choice, check_flag, check_number, read_only, writes
from fastlearn._bayes._base import BayesLearner, NaiveBayes, check_priors, derived
from fastlearn._bayes._count_kernel import AS_THEY_ARE, IrregularError
from fastlearn._bayes._smoothing import Smoothing
from fastlearn._bayes._table import Floats, Slots, allocate
from fastlearn._data import Examples, MemoryDataset, Rows, from_sparse, is_sparse
from fastlearn._labels import check_weights, encode_labels
from fastlearn._learning import ColumnIndex, new_learner
from fastlearn._scores import LinearForm, SparseForm, contrast
from fastlearn._system import require_memory
from fastlearn.errors import ParameterError

DiscreteT = TypeVar("DiscreteT", bound="DiscreteNB")

_SMALL_TABLE = 1 << 25  # elements
_NARROW = 1 << 12  # a matrix up to this wide is not taken for a hashed one, however many of its columns are empty


class DiscreteLearner(BayesLearner):
    """A subclass says how counts become a `joint_form`, and how its smoothing is learned."""

    #: False while the counting kernel is to check the rows.
    has_checked_rows = True
    #: How many slots have a count, if that is known. A small batch keeps it up to date.
    _n_seen: int | None = None

    @abstractmethod
    def learn_smoothing(self) -> Smoothing: ...

    @abstractmethod
    def implied_beta(self, alpha: float) -> float:
        """The β with which the probabilities sum to 1."""

    @abstractmethod
    def log_probabilities(self) -> Floats:
        """A new array of log P(feature | class), by slot and class; 0 for a slot that is ignored."""

    @abstractmethod
    def joint_form(self) -> LinearForm | SparseForm:
        """`joint`, as weights."""

    def grow(self, positions: NDArray[np.integer]) -> None:
        """Every column gets a slot if the model may have to score it."""
        if self.columns.size < self.width and self.counts_every_column(self.columns.size):
            # A table that cannot fit is refused before its slots are made. An empty list is as large as two counts.
            allocate((self.width, 2 if self.plan.lists else len(self.classes)))
            self.columns = self.columns.widened(self.width)
        super().grow(positions)

    def count(self, examples: Examples, threshold: np.float32 = AS_THEY_ARE) -> tuple[Floats, float]:
        """Add the examples to the table, as `Table.add_examples` does."""
        table, seen, self._n_seen, self.derived = self.table, self._n_seen, None, {}
        if seen is None or 8 * examples.rows.nnz > table.slots:
            return table.add_examples(examples, threshold, self.has_checked_rows)
        slots, dropped = examples.rows.trimmed().columns, table.dropped
        unseen = np.unique(slots[~table.is_seen(slots)])
        sums = table.add_examples(examples, threshold, self.has_checked_rows)
        self._n_seen = seen + int(np.count_nonzero(table.is_seen(unseen))) if table.dropped == dropped else None
        return sums

    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        self._n_seen = None
        self.table.add_table(other.table, slots, positions)

    def mixed(self, mixture: Any) -> Any:
        twin = super().mixed(mixture)
        twin._n_seen = None
        return twin

    def weighted_counts(self) -> Floats:
        return self.table.dense() * self.class_factors()

    def n_seen(self) -> int:
        if self._n_seen is None:
            self._n_seen = int(np.count_nonzero(self.table.is_seen()))
        return self._n_seen

    def counts_every_column(self, seen: int) -> bool:
        if self.settings.features == "auto":
            return self.width <= max(_NARROW, 2 * seen)
        return self.settings.features == "all"

    @property
    def scores_unseen(self) -> bool:
        return self.settings.features != "seen" and self.counts_every_column(self.n_seen())

    def is_active(self, slots: Slots = slice(None)) -> NDArray[np.bool_]:
        """Which of these slots count as features of the model. It ignores the others."""
        return self.table.is_seen(slots) | self.scores_unseen

    @derived
    def smoothing(self) -> Smoothing:
        if isinstance(self.settings.alpha, str):
            return self.learn_smoothing()
        alpha, beta = given_alpha(self.settings), self.settings.beta
        return Smoothing(alpha, self.implied_beta(alpha) if beta is None else float(beta))

    @derived
    def form(self) -> Any:
        return contrasted(self.joint_form())

    def joint(self, rows: Rows) -> Floats:
        return self.joint_form().scores(rows)

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        return self.form().scores(rows)

    def as_matrix(self, rows: NDArray[np.integer], slots: NDArray[np.integer], n_rows: int) -> Any:
        """A CSR matrix over the original columns that counts the (row, slot) pairs."""
        from scipy.sparse import csr_matrix

        places = (rows, self.columns.columns[slots].astype(np.int64))
        return csr_matrix((np.ones(len(rows), np.float32), places), shape=(n_rows, self.width))


@dataclass(eq=False, repr=False, kw_only=True)
class DiscreteNB(NaiveBayes):
    """A classifier whose learner is a `DiscreteLearner`."""

    alpha: float | str = 1.0
    beta: float | None = None
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    class_weight: Any = None
    features: str = "auto"

    @writes
    def fit(self: DiscreteT, X: Any, y: Any, sample_weight: Any = None) -> DiscreteT:
        """Learn from a sparse or dense matrix and its labels, forgetting all earlier training."""
        if is_sparse(X) and getattr(X, "format", "") == "csr" and self._fit_unchecked(X, y, sample_weight):
            self._warn_of_idle_settings()
            return self
        return super().fit(X, y, sample_weight)

    def _fit_unchecked(self, X: Any, y: Any, sample_weight: Any) -> bool:
        """Fit in one pass over an ordinary CSR matrix, or return False with nothing changed.

        Counting is so cheap that checking beforehand would add half to it, and sorting each row's columns, which
        scikit-learn's vectorisers leave unsorted, would cost several times as much.
        """
        learner, rows = new_learner(self), from_sparse(X)
        if not rows.nnz:
            return False
        classes, codes = encode_labels(y, rows.n_rows)
        if rows.width > max(_NARROW, rows.nnz // 2) or rows.width * len(classes) > max(_SMALL_TABLE, rows.nnz):
            return False  # a table over every column could be large and mostly empty
        data = MemoryDataset(Examples.of(rows, codes, check_weights(sample_weight, rows.n_rows)), len(classes))
        learner.has_checked_rows = False
        try:
            self._train(learner, data, classes, ColumnIndex.first(rows.width), rows.width)
        except IrregularError:
            return False
        learner.has_checked_rows = True
        return True

    @property
    def alpha_(self) -> float:
        """The α in use, given or learned."""
        return self._learner.smoothing().alpha

    @property
    def beta_(self) -> float:
        """The β in use, given, implied or learned."""
        return self._learner.smoothing().beta

    @property
    @read_only
    def feature_count_(self) -> NDArray[np.float64]:
        """The weighted count for each class and column."""
        return self._learner.columns.expand(self._learner.weighted_counts().T, self.n_features_in_)

    @property
    @read_only
    def feature_log_prob_(self) -> NDArray[np.float64]:
        """log P(feature | class) for each class and column; 0 for a column that is ignored."""
        return self._learner.columns.expand(self._learner.log_probabilities().T, self.n_features_in_)

    def _check_params(self) -> None:
        super()._check_params()
        if isinstance(self.alpha, str):
            if self.alpha != "auto":
                raise ParameterError(f"alpha must be 'auto' or a number of at least 0; got {self.alpha!r}.")
            if self.beta is not None:
                raise ParameterError("alpha='auto' learns beta too. Leave beta out, or give both as numbers.")
        else:
            check_number("alpha", self.alpha, 0, 1e100)
        check_number("beta", self.beta, 0, 1e100, above=True, optional=True)
        check_flag("force_alpha", self.force_alpha)
        check_flag("fit_prior", self.fit_prior)
        check_priors("class_prior", self.class_prior)
        check_choice("features", self.features, ("auto", "seen", "all"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's check uses Gaussian blobs, which are not counts
        return tags


def require_memory_to_sample(draws: float) -> None:
    require_memory(64.0 * draws, f"A sample of about {draws:,.0f} values", "Draw fewer rows at a time.")


def given_alpha(settings: DiscreteNB) -> float:
    """Not quite 0 even when that is asked for, so that a row which no class allows still gets probabilities."""
    return max(float(settings.alpha), 1e-200 if settings.force_alpha else 1e-10)


def contrasted(joint: LinearForm | SparseForm) -> LinearForm | SparseForm:
    return LinearForm(contrast(joint.weights), contrast(joint.bias)) if isinstance(joint, LinearForm) else joint
