"""What the classifiers over counts share: smoothing, the features that it spreads over, and linear scores."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    LinearForm,
    Section,
    SparseForm,
    check_choice,
    check_flag,
    check_number,
    check_weights,
    contrast,
    encode_labels,
    read_only,
    writes,
)
from fastlearn._data import Dataset, Examples, MemoryDataset, Rows, Visit, from_sparse, is_sparse
from fastlearn._system import require_memory
from fastlearn.bayes._base import NaiveBayes, check_priors, derived
from fastlearn.bayes._count_kernel import IrregularError
from fastlearn.bayes._smoothing import Smoothing
from fastlearn.bayes._table import Slots, allocate
from fastlearn.errors import ParameterError

DiscreteT = TypeVar("DiscreteT", bound="DiscreteNB")

_SMALL_TABLE = 1 << 25  # elements
_NARROW = 1 << 12  # a matrix up to this wide is not taken for a hashed one, however many of its columns are empty


class DiscreteNB(NaiveBayes):
    """A subclass says how counts become a `_joint_form`, and how its smoothing is learned."""

    alpha: float | str
    beta: float | None
    force_alpha: bool
    fit_prior: bool
    class_prior: Any
    features: str
    #: False while the counting kernel is to check the rows.
    _checked = True
    #: How many slots have a count, if that is known. A small batch keeps it up to date. It is in a list, since
    #: predicting may find it out, and scikit-learn lets that change no attribute.
    _seen: list[int]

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
        self._check_settings()
        rows = from_sparse(X)
        if not rows.nnz:
            return False
        classes, codes = encode_labels(y, rows.n_rows)
        if rows.width > max(_NARROW, rows.nnz // 2) or rows.width * len(classes) > max(_SMALL_TABLE, rows.nnz):
            return False  # a table over every column could be large and mostly empty
        data = MemoryDataset(Examples.of(rows, codes, check_weights(sample_weight, rows.n_rows)), len(classes))
        self._checked = False
        try:
            self._train(data, classes)
        except IrregularError:
            return False
        finally:
            del self._checked
        self.__dict__.pop("feature_names_in_", None)
        return True

    @property
    def alpha_(self) -> float:
        """The α in use, given or learned."""
        return self._smoothing().alpha

    @property
    def beta_(self) -> float:
        """The β in use, given, implied or learned."""
        return self._smoothing().beta

    @property
    @read_only
    def feature_count_(self) -> NDArray[np.float64]:
        """The weighted count for each class and column."""
        self._require_fitted()
        return self._columns.expand(self._weighted_counts().T, self.n_features_in_)

    @property
    @read_only
    def feature_log_prob_(self) -> NDArray[np.float64]:
        """log P(feature | class) for each class and column; 0 for a column that is ignored."""
        self._require_fitted()
        return self._columns.expand(self._log_probabilities().T, self.n_features_in_)

    @abstractmethod
    def _learn_smoothing(self) -> Smoothing: ...

    @abstractmethod
    def _implied_beta(self, alpha: float) -> float:
        """The β with which the probabilities sum to 1."""

    @abstractmethod
    def _log_probabilities(self) -> NDArray[np.float64]:
        """A new array of log P(feature | class), by slot and class; 0 for a slot that is ignored."""

    @abstractmethod
    def _joint_form(self) -> LinearForm | SparseForm:
        """log P(class) + log P(row | class), with a column for each class."""

    def _check_params(self) -> None:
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

    def _given_priors(self) -> tuple[str, Any]:
        if self.class_prior is None and not self.fit_prior:
            return "class_prior", np.full(len(self.classes_), 1 / len(self.classes_))
        return "class_prior", self.class_prior

    def _weighted_counts(self) -> NDArray[np.float64]:
        return self._statistics * self._class_factors()

    def _is_seen(self, slots: Slots = slice(None)) -> NDArray[np.bool_]:
        return self._statistics[slots] @ np.ones(len(self.classes_)) > 0

    def _n_seen(self) -> int:
        if not self._seen:
            self._seen[:] = [int(np.count_nonzero(self._is_seen()))]
        return self._seen[0]

    def _is_active(self, slots: Slots) -> NDArray[np.bool_]:
        """Which of these slots count as features of the model. It ignores the others."""
        return self._is_seen(slots) | (self.features != "seen" and self._counts_every_column(self._n_seen()))

    @derived
    def _active(self) -> NDArray[np.bool_]:
        return self._is_active(slice(None))

    def _learn(self, data: Dataset, visits: Iterable[Visit]) -> None:
        for examples, order in visits:
            seen, self._seen = self._seen, []
            if not seen or 8 * examples.rows.nnz > self._columns.size:
                super()._learn(data, [(examples, order)])
                continue
            slots = examples.rows.trimmed().columns
            unseen = np.unique(slots[~self._is_seen(slots)])
            super()._learn(data, [(examples, order)])
            self._seen = [seen[0] + int(np.count_nonzero(self._is_seen(unseen)))]

    def _merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        self._seen = []
        super()._merge(other, positions, slots)

    def _counts_every_column(self, seen: int) -> bool:
        if self.features == "auto":
            return self.n_features_in_ <= max(_NARROW, 2 * seen)
        return self.features == "all"

    def _least_alpha(self) -> float:
        """Not quite 0 even when that is asked for, so that a row which no class allows still gets probabilities."""
        return 1e-200 if self.force_alpha else 1e-10

    @derived
    def _smoothing(self) -> Smoothing:
        if isinstance(self.alpha, str):
            return self._learn_smoothing()
        alpha = max(float(self.alpha), self._least_alpha())
        return Smoothing(alpha, self._implied_beta(alpha) if self.beta is None else float(self.beta))

    @derived
    def _form(self) -> Any:
        return self._contrasted(self._joint_form())

    def _contrasted(self, joint: LinearForm | SparseForm) -> LinearForm | SparseForm:
        return LinearForm(*map(contrast, joint)) if isinstance(joint, LinearForm) else joint

    def _prepared(self, rows: Rows) -> Rows:
        """The rows as the values in which the scores are linear."""
        return rows

    def _joint(self, rows: Rows) -> NDArray[np.float64]:
        return self._joint_form().scores(self._prepared(rows))

    def _scores(self, rows: Rows) -> NDArray[np.floating]:
        return self._form().scores(self._prepared(rows))

    def _start(self) -> None:
        self._seen = []
        self._admit_empty_columns()
        super()._start()

    def _restore(self, state: Section) -> None:
        self._seen = []
        super()._restore(state)

    def _grow(self, positions: NDArray[np.integer]) -> None:
        self._admit_empty_columns()
        super()._grow(positions)

    def _admit_empty_columns(self) -> None:
        """Give every column a slot if the model may have to score it."""
        if self._columns.size < self.n_features_in_ and self._counts_every_column(self._columns.size):
            self._check_room(self.n_features_in_)
            self._columns.widen(self.n_features_in_)

    def _check_room(self, slots: int) -> None:
        """Refuse a table that cannot fit, before its slots are made."""
        allocate((slots, len(self.classes_)))

    def _as_matrix(self, rows: NDArray[np.integer], slots: NDArray[np.integer], n_rows: int) -> Any:
        """A CSR matrix over the original columns that counts the (row, slot) pairs."""
        from scipy.sparse import csr_matrix

        places = (rows, self._columns.columns[slots].astype(np.int64))
        return csr_matrix((np.ones(len(rows), np.float32), places), shape=(n_rows, self.n_features_in_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's check uses Gaussian blobs, which are not counts
        return tags


def require_memory_to_sample(draws: float) -> None:
    require_memory(64.0 * draws, f"A sample of about {draws:,.0f} values", "Draw fewer rows at a time.")
