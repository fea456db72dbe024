"""What a classifier has learned, and how it learns: the protocol that training, inference and a cluster use.

An estimator has the settings and checks the input. Its `Learner` sees only slots, class positions and weights.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, printing
from fastlearn._data import MAX_WIDTH, Dataset, DataStats, Rows
from fastlearn._labels import class_factors, dump_classes, restore_classes
from fastlearn._learning._columns import ColumnIndex
from fastlearn._learning._plan import Needs, Plan
from fastlearn._scores import (
    FEWEST_TO_SHORTLIST,
    Calibration,
    LinearForm,
    Link,
    Progressive,
    Shortlist,
    SparseForm,
    SparseProduct,
    Wanted,
    softmax,
)
from fastlearn.errors import DataError, ParameterError

_SHORTLISTED = 4096  # rows at a time


class Learner(ABC):
    """A subclass implements `fit` and `scores`, and extends `dump` and `restore`. The rest is optional."""

    streams: ClassVar[bool] = False
    takes_multi_label: ClassVar[bool] = False
    #: How a cluster combines copies that learned apart: "average", "sum" or "join". None if it cannot.
    merging: ClassVar[str | None] = None
    #: The scores that rows got without having been learned, if the learner keeps them.
    calibration: Calibration | None = None
    #: How the rows of its stream were scored before they were learned, and the rows at which it has followed a drift.
    progressive: Progressive | None = None
    drifts: Sequence[int] = ()

    def __init__(self, settings: Any) -> None:
        #: An unfitted copy of the estimator, and whether it has been checked since it last changed.
        self.settings, self.is_checked = settings, False
        self.classes: NDArray[Any] = np.zeros(0)
        #: The summed sample weight of each class's rows, before class weights.
        self.class_totals, self.multi_label = np.zeros(0), False
        self.columns = ColumnIndex()
        #: The columns of the user's matrices, whether every matrix must have that many, and their names.
        self.width, self.fixed_width = 0, False
        self.feature_names: NDArray[Any] | None = None
        #: That of the latest training. A file of format 3 or earlier has none.
        self.plan: Any = None

    @property
    def name(self) -> str:
        return type(self.settings).__name__

    @property
    def needs_counts(self) -> bool:
        return self.settings._needs_counts

    @property
    def estimator(self) -> Any:
        """A fitted estimator that holds this learner."""
        return self.settings._holding(self)

    def check_settings(self) -> None:
        if not self.is_checked:
            self.settings._check_params()
            self.is_checked = True

    def change(self, name: str, value: Any) -> None:
        """Take over a setting that the user has changed."""
        setattr(self.settings, name, value)
        self.is_checked = False

    def detach_columns(self) -> ColumnIndex:
        """The index of a learner that was fitted on a matrix. From now on it takes slots for columns."""
        columns = self.columns
        self.columns, self.width = ColumnIndex.first(columns.size), columns.size
        return columns

    def usable_settings(self) -> set[str]:
        """The names of the settings that can have an effect, given the others."""
        return self.settings.get_params().keys() - self.settings._idle_settings().keys()

    def check_scales_out(self) -> None:  # noqa: B027
        """Raise `ParameterError` if a setting rules out a cluster."""

    def needs(self, settings: Any) -> Needs:
        """What `make_plan` must know, were these the settings."""
        return Needs()

    def follow(self, plan: Plan) -> None:
        """Take on a plan for the rows to come. A refusal must come before any change."""
        if self.plan is None:
            self.settings.set_params(**plan.settings)
        self.plan = plan

    def train(self, data: Dataset, classes: NDArray[Any], columns: ColumnIndex | None = None, width: int = 0) -> None:
        """Learn afresh, by the plan. The data's columns are slots of `columns` or, without it, the features."""
        self.begin(data, classes, columns, width)
        listener = data.listener
        if getattr(self.settings, "verbose", 0):
            data.listener = printing(self.name, listener)
        try:
            self.weigh_classes(data)
            self.fit(data)
        finally:
            data.listener = listener

    def begin(self, data: DataStats, classes: NDArray[Any], columns: ColumnIndex | None = None, width: int = 0) -> None:
        """Take on the classes and features of a whole training set."""
        self.check_multi_label(data.multi_label)
        if not data.class_totals.any():
            raise DataError("Sample weights must contain at least one non-zero number.")
        if len(classes) < 2 and not data.multi_label:
            raise DataError(f"There is only one class, {classes.tolist()[0]!r}, and a classifier needs at least two.")
        wanted, names = self.class_weight, set(classes.tolist())
        if isinstance(wanted, Mapping) and (unknown := set(wanted) - names) and names - set(wanted):
            raise ParameterError(f"class_weight names {unknown.pop()!r}, which is not among the classes.")
        self.classes, self.class_totals, self.multi_label = classes, data.class_totals.copy(), data.multi_label
        self.columns, self.width, self.fixed_width = columns or ColumnIndex.first(data.width), width or data.width, True

    def check_multi_label(self, multi_label: bool) -> None:
        if multi_label and not self.takes_multi_label:
            raise ParameterError(f"{self.name} cannot learn several labels a row. Use svm or logistic.")
        if multi_label and self.class_weight is not None:
            raise ParameterError("class_weight needs one label a row. For multi-label data, set a threshold.")

    @property
    def class_weight(self) -> Any:
        """The `class_weight` that goes into the rows' weights."""
        return getattr(self.settings, "class_weight", None)

    def weigh_classes(self, data: Dataset) -> None:
        if self.class_weight is not None:
            data.weigh_classes(class_factors(self.class_weight, self.classes, self.class_totals))

    @abstractmethod
    def fit(self, data: Dataset) -> None:
        """Learn all the rows. `classes` is set, and class weights are already in the rows' weights."""

    @abstractmethod
    def scores(self, rows: Rows) -> NDArray[np.floating]:
        """A column for each class, or one column for two classes that is positive for the second."""

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        """A column for each class, of which there are several."""
        return softmax(self.scores(rows))

    def predict_proba(self, rows: Rows) -> NDArray[np.float64]:
        has_choice = len(self.classes) > 1 or self.multi_label
        return self.probabilities(rows) if has_choice else np.ones((rows.n_rows, 1))

    def best_classes(self, rows: Rows) -> NDArray[np.intp]:
        if not self.shortlists:
            return best_of(self.scores(rows), len(self.classes))
        firsts = range(0, rows.n_rows or 1, _SHORTLISTED)
        parts = [rows.slice(first, min(first + _SHORTLISTED, rows.n_rows)) for first in firsts]
        return np.concatenate([self.product(part).shortlist(Wanted.none(part.n_rows), 1).best()[0] for part in parts])

    @property
    def has_product(self) -> bool:
        """Whether the weights are sparse, and `link` gives the probabilities."""
        return False

    def product(self, rows: Rows) -> SparseProduct:
        """If it `has_product`: the `scores`, without a table of them."""
        raise NotImplementedError

    @property
    def shortlists(self) -> bool:
        """Whether it can give a `shortlist`, and has so many classes that one is of use."""
        return len(self.classes) >= FEWEST_TO_SHORTLIST and self.has_product

    def shortlist(self, rows: Rows, wanted: Wanted, best: int) -> Shortlist:
        """The probabilities of each row's `wanted` classes, and of at least so many of its `best` others."""
        return self.link().shortlisted(self.product(rows).shortlist(wanted, best), self.multi_label)

    def linear_form(self) -> LinearForm | SparseForm | None:
        """The model as weights, if `scores` is linear. With it, a `Model` can be explained and compacted."""
        return None

    def form_pieces(self) -> Iterator[LinearForm | SparseForm]:
        """The `linear_form` of one run of slots after another, where that spares a copy of a large table."""
        if form := self.linear_form():
            yield form

    def presence_form(self) -> tuple[LinearForm, float] | None:
        """If `scores` is linear in which values are above a threshold: the weights, and that threshold."""
        return None

    def tree_form(self) -> Any:
        """The model as a `TreeForm`, if it is a sum over trees. With it, a `Model` can be explained and exported."""
        return None

    def link(self) -> Link:
        """What turns the linear form's scores into probabilities."""
        return Link()

    def importances(self) -> NDArray[np.floating] | None:
        """Each slot's share in the model's decisions, if the learner can tell."""
        return None

    def dump(self) -> dict[str, Any]:
        """All that was learned, as JSON values and numeric arrays. Its keys are part of the file format."""
        return {
            "classes": dump_classes(self.classes),
            "class_totals": self.class_totals,
            "multi_label": self.multi_label,
            "n_features": self.width,
            "fixed_width": self.fixed_width,
            "feature_names": None if self.feature_names is None else self.feature_names.tolist(),
            "columns": self.columns.dump(),
            "plan": self.plan and self.plan.dump(),
        }

    def restore(self, state: Section) -> None:
        """Take back what `dump` gave, checking all that a kernel would trust."""
        self.classes = restore_classes(state.section("classes"))
        self.class_totals = state.array("class_totals", np.float64, self.classes.shape, low=0)
        self.multi_label, self.width = state.value("multi_label", bool), state.integer("n_features", 0, MAX_WIDTH)
        self.fixed_width = "fixed_width" in state and state.value("fixed_width", bool)
        self.columns = ColumnIndex.restore(state.section("columns"), self.width)
        self.feature_names = np.array(state.value("feature_names", list), object) if "feature_names" in state else None
        self.plan = Plan.restore(state.section("plan")) if "plan" in state else None


def best_of(scores: NDArray[np.floating], n_classes: int) -> NDArray[np.intp]:
    """The position of each row's best class."""
    if scores.shape[1] > 1 or n_classes == 1:
        return scores.argmax(axis=1)
    if scores.size == 1:  # NumPy takes longer to compare one number than a kernel does to score its row
        return np.array((1 if scores.item() > 0 else 0,))
    return (scores.ravel() > 0).astype(np.intp)
