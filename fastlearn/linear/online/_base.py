"""What the linear classifiers share: learning row by row, growing, merging and saving."""

import bisect
import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    FEWEST_TO_SHORTLIST,
    SAMPLE_ROWS,
    Calibration,
    LinearForm,
    Link,
    Plan,
    Section,
    SparseForm,
    SparseProduct,
    StreamingClassifier,
    check_flag,
    check_integer,
    draw_seed,
    read_only,
)
from fastlearn._data import Dataset, DataStats, Examples, Rows, Visit
from fastlearn._system import map_ahead, thread_count
from fastlearn.errors import ParameterError
from fastlearn.linear.online._class_counts import add_counts, emphases
from fastlearn.linear.online._losses import CRAMMER_SINGER, LOG, SOFTMAX
from fastlearn.linear.online._rules import ADAGRAD, Rule
from fastlearn.linear.online._scaling import Centre, FeatureStats, common_scale, scale_new_features
from fastlearn.linear.online._sparse_weights import BYTES_A_SLOT, SparseWeights
from fastlearn.linear.online._storage import Storage
from fastlearn.linear.online._weights import Weights

_SHORT_RUN = 50_000  # rows
_ENOUGH_ROWS = 30_000  # by default, a smaller input is repeated until the learner has seen this many rows...
_ENOUGH_ENTRIES = 1 << 25  # ...or this many entries
_MOST_PASSES = 50
_LOST_SALIENCE = 3e-6  # the share that may go when a dense draft turns sparse
_MANY_LABELS = 1000
_FEWEST_TO_STOP_EARLY = 50  # held-out rows
_FEWEST_TO_SORT = 50  # rows; a table of fewer costs less than sorting the intercepts for a shortlist
_ROWS_A_FEATURE = 5  # with more, rows cannot be learned by heart, and a rise in the loss is only noise
_MOST_TO_EMPHASISE = 1 << 26  # entries; on more, the extra pass costs more than it gains


class OnlineLinear(StreamingClassifier):
    """A subclass states its loss and steps as a `Rule`."""

    _takes_multi_label = True
    _merging = "average"
    _usual_scale: ClassVar[float] = 3.0  # from a margin to log-odds
    _may_bend: ClassVar[bool] = True
    #: Whether the rule is set by the rows that each copy on a cluster learns, as opposed to all of them.
    _plans_per_copy: ClassVar[bool] = True

    _storage = Storage()

    passes: int | None
    fit_intercept: bool
    shuffle: bool
    random_state: Any
    n_jobs: int | None

    @property
    @read_only
    def coef_(self) -> NDArray[np.floating]:
        """The weights: a row for each class, or one row for two classes."""
        self._require_fitted()
        return self._columns.expand(self._linear_form().dense().T, self.n_features_in_)

    @property
    @read_only
    def intercept_(self) -> NDArray[np.floating]:
        self._require_fitted()
        return self._linear_form().bias

    @abstractmethod
    def _rule(self, data: DataStats | None, planned_rows: int) -> Rule:
        """The rule for `data`. `planned_rows` counts all passes over a whole training set, and is 0 for a stream."""

    def _step_factor(self, planned_rows: int) -> float:
        """A factor for AdaGrad's usual step. A long run can afford smaller steps, which leave less noise."""
        rows = planned_rows + (self._weights.rows_learned if planned_rows else 0)
        return max(min(_SHORT_RUN / max(rows, 1), 1) ** (1 / 3), 0.45)

    def _scales_each_feature(self) -> bool:
        """Whether each feature may have its own scale. A penalty that one common scale applies forbids that."""
        return True

    def _check_params(self) -> None:
        check_integer("passes", self.passes, 1, optional=True)
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("shuffle", self.shuffle)
        thread_count(self.n_jobs)
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            check_integer("random_state", self.random_state, 0, optional=True)

    def _idle_settings(self) -> dict[str, str]:
        scaled = self.__dict__.get("_scaled_rms") or not self._scales_each_feature()
        why = "has an effect only on normalised rows, such as TF-IDF, and not with solver='sgd' and a penalty."
        return {"emphasis": why} if scaled and hasattr(self, "emphasis") else {}

    def _outputs(self) -> int:
        """One for two classes. A multi-label model has one for each class, and never only one."""
        return max(len(self.classes_), 2) if self._multi_label else len(self.classes_) if len(self.classes_) > 2 else 1

    def _can_be_sparse(self) -> bool:
        """Whether the settings mean AdaGrad without a penalty, row by row."""
        return False

    def _choose_storage(self, data: DataStats, n_classes: int, table_bytes: int) -> int | None:
        weights = self.__dict__.get("_weights")
        if isinstance(weights, SparseWeights) or not self._can_be_sparse():
            self._storage = Storage(isinstance(weights, SparseWeights), table_bytes)
        else:
            self._storage = Storage.choose(data, n_classes, table_bytes, weights)
        return 2 * BYTES_A_SLOT if self._storage.sparse else None

    def _adopt(self, data: DataStats, classes: NDArray[Any], columns: Any = None, width: int = 0) -> None:
        self.__dict__.pop("_weights", None)
        super()._adopt(data, classes, columns, width)

    def _expect_merge(self, other: "OnlineLinear") -> None:
        if not self._storage.sparse:
            self._storage = other._storage

    def _start(self) -> None:
        self._seed = draw_seed(self.random_state)
        self._rows_seen, self._weight_seen = 0, 0.0
        #: The root mean square that scaling gives a feature: None before any data, 0 if all share one scale.
        self._scaled_rms: float | None = None
        self._common_scale = 1.0
        self._row_length = 1.0  # the rows' mean squared length, as the rule sees them
        self.n_iter_ = 0
        self._entries_seen = 0
        self._weights: Any = self._storage.empty(self._columns.size, self._outputs(), self._rule(None, 0))
        self._calibration = Calibration(self._usual_scale, self._multi_label, self._may_bend)

    def _run(self, data: Dataset, whole: bool) -> None:
        drafts = whole and self._storage.sparse and not self._rows_seen and self._storage.drafts(data)
        if drafts:
            self._weights = Weights(self._weights.slots, self._weights.outputs, self._weights.rule)
        super()._run(data, whole)
        if drafts:
            self._weights = SparseWeights.of(self._weights, self._storage.table_bytes, _LOST_SALIENCE)

    def _plan(self, data: DataStats, whole: bool) -> Plan:
        size, first = getattr(self, "batch_size", 1), self._scaled_rms is None
        held_out = min(data.n_rows // 8, SAMPLE_ROWS) if whole else min(data.n_rows, SAMPLE_ROWS // 4)
        kept = math.ceil((data.n_rows - held_out) / size) * size
        small = data.nnz <= _MOST_TO_EMPHASISE and (not self._storage.sparse or self._storage.holds_counts(data))
        twice = self._learns_twice(data)
        plan = Plan(
            whole,
            passes=(self.passes or _default_passes(data, twice)) if whole else 1,
            shuffle=self.shuffle,
            seed=self._seed + int(self._weights.rows_learned),
            batch_size=size,
            counts_features=bool(getattr(self, "emphasis", 0) and first and whole and small),
            calibrates_last=twice,
            held_out=max(data.n_rows - kept, 0),
        )
        # Without a penalty, the number of passes is what regularises, and so it may be chosen by the data.
        may_choose = first and not self.passes and not data.multi_label and self._rule(None, 0).kind == ADAGRAD
        can_tell = self.shuffle and plan.held_out >= _FEWEST_TO_STOP_EARLY and data.width * _ROWS_A_FEATURE >= kept
        return replace(plan, early_stopping=True) if may_choose and can_tell and plan.first_passes > 1 else plan

    def _learns_twice(self, data: DataStats) -> bool:
        """Among very many labels, a rare one is told from its rivals only when its rows come again."""
        has_many = self._storage.sparse and data.multi_label and len(data.class_totals) >= _MANY_LABELS
        return has_many and self._rule(None, 0).loss != LOG

    def _measure(self, data: DataStats, plan: Plan, sample: Dataset) -> None:
        self._rows_seen += data.n_rows
        self._entries_seen += data.nnz
        self._weight_seen += float(data.n_rows if data.multi_label else data.class_totals.sum())
        self._choose_scales(plan, sample)
        scales = self._weights.scales
        if sample.n_rows < data.n_rows and scales.any():  # a feature too rare for the sample must still be learned
            scales[scales == 0] = np.median(scales[scales != 0])

    def _count_features(self, visits: Iterable[Visit]) -> list[NDArray[Any]]:
        """For `emphasis`: each feature's rows in each class, and the sum of its squares."""
        if self._scaled_rms or not self._scales_each_feature():
            return []
        counts = np.zeros((self._columns.size, len(self.classes_)), np.float32)
        squares = np.zeros(self._columns.size, np.float32)
        for examples, order in visits:
            add_counts(examples._replace(weights=examples.weights / self._mean_weight), order, counts, squares)
        return [counts, squares]

    def _use_counts(self, counts: list[NDArray[Any]], sample: Dataset) -> None:
        if counts:
            factors = emphases(counts[0], counts[1], self.emphasis)  # type: ignore[attr-defined]
            self._weights.scales = np.zeros((self._weights.capacity, 1), np.float32)
            np.multiply(factors, self._common_scale, out=self._weights.scales[: len(factors), 0])

    def _prepare(self, data: DataStats, plan: Plan, sample: Dataset, counts: list[NDArray[Any]], copies: int) -> None:
        self._use_counts(counts, sample)
        planned_rows = plan.passes * data.n_rows if plan.whole else 0
        rule = self._rule(data, math.ceil(planned_rows / copies) if self._plans_per_copy else planned_rows)
        if rule.kind != self._weights.rule.kind or rule.average != self._weights.rule.average:
            raise ParameterError(
                "The solver, its averaging, or whether there is a penalty, cannot change between batches."
            )
        if isinstance(self._weights, SparseWeights):
            if not self._can_be_sparse():
                raise ParameterError("This model has sparse weights, so its batch_size must stay 1.")
            self._weights.most_bytes = self._storage.table_bytes
            self._weights.expect(self._entries_seen // copies, short=plan.calibrates_last and plan.passes > 1)
            if self._multi_label:
                rule = _for_sparse_labels(rule, bool(getattr(self, "learning_rate", None)))
        self._weights.rule = rule._replace(bias_rate=rule.bias_rate * self.fit_intercept)
        self._calibration.skip(data.n_rows - plan.held_out)
        self.n_iter_ = plan.passes

    @property
    def _mean_weight(self) -> float:
        return self._weight_seen / self._rows_seen or 1.0

    def _learn(self, data: Dataset | None, visits: Iterable[Visit]) -> None:
        for examples, order in visits:
            self._weights.learn(examples, order, self._mean_weight, getattr(self, "batch_size", 1))

    def _validate(self, examples: Examples) -> tuple[float, float] | None:
        """Log loss and accuracy on rows that have not been learned."""
        calibration = Calibration(self._usual_scale, self._multi_label)
        self._add_scores(calibration, examples)
        return calibration.quality()

    def _add_scores(self, calibration: Calibration, examples: Examples) -> None:
        if examples.rows.n_rows >= _FEWEST_TO_SORT and self._shortlister():
            calibration.add(lambda rows, _: self._weights.product(rows), FEWEST_TO_SHORTLIST, examples)
        else:
            calibration.add(lambda rows, _: self._weights.scores(rows), self._weights.outputs, examples)

    def _restart(self, passes: int) -> None:
        self._weights.clear()
        self.n_iter_ = passes

    def _calibrate(self, visits: Iterable[Visit]) -> None:
        for earlier, (examples, order) in enumerate(visits):
            self._add_scores(self._calibration, examples if examples.rows.n_rows == 1 else examples.take(order))
            if earlier:  # a short last chunk is no tiny batch of a stream
                self._calibration.admit_waiting()
            self._learn(None, [(examples, order)])

    def _choose_scales(self, plan: Plan, data: Dataset) -> None:
        """Give a scale to each feature that has none. The first data decides how."""
        weights, first = self._weights, self._scaled_rms is None
        if first:
            self._choose_scaling(data)
        scales = weights.scales[: weights.slots]
        if self._scaled_rms and not first:
            scale_new_features(scales[:, 0], data, weights.centre, self._scaled_rms)
        elif not self._scaled_rms and scales.size and not scales[-1, 0]:  # the slots without a scale are the last
            scales[bisect.bisect_left(scales[:, 0], True, key=lambda scale: not scale) :] = self._common_scale

    def _choose_scaling(self, data: Dataset) -> None:
        weights, common = self._weights, 1.0 if data.normalised else common_scale(next(data.batches()).rows)
        self._scaled_rms = 0.0
        if common is None:
            spread = FeatureStats(data.batches(), data.width)
            weights.centre = spread.centre() if self.fit_intercept else Centre.none()
            if self._scales_each_feature():
                weights.scales = np.zeros((weights.capacity, 1), np.float32)
                weights.scales[: data.width, 0], self._scaled_rms = spread.scales(weights.centre)
            else:
                self._row_length = spread.mean_squared_length(weights.centre) or 1.0
        elif not self._scales_each_feature():
            self._row_length = common**-2
        elif common != 1:
            weights.scales, self._common_scale = np.zeros((weights.capacity, 1), np.float32), common

    def _grow(self, positions: NDArray[np.integer]) -> None:
        in_place = isinstance(self._weights, SparseWeights)
        weights = self._weights if in_place else self._laid_out(self._weights, positions)
        weights.widen(self._columns.size, self._storage.table_bytes)
        if in_place and len(positions) < len(self.classes_):
            weights.add_outputs(self._outputs(), self._places_of(weights, positions))
        self._weights = weights

    def _places_of(self, weights: Any, positions: NDArray[np.integer]) -> NDArray[np.integer]:
        """Where each of several outputs goes. The one to spare of a lone label gets a free place."""
        return np.append(positions, np.setdiff1d(np.arange(self._outputs()), positions))[: weights.outputs]

    def _laid_out(self, weights: Any, positions: NDArray[np.integer]) -> Any:
        """The weights of a model whose class `k` is our `positions[k]`, with our outputs and our storage."""
        if self._storage.sparse and isinstance(weights, Weights):
            if weights.outputs == 1:  # it gets a column for each of its classes first
                weights = weights.with_outputs(2, np.arange(len(positions)), self._sides(len(positions)))
            weights = SparseWeights.of(weights, self._storage.table_bytes)
        outputs = self._outputs()
        if len(positions) == len(self.classes_):
            return weights
        if weights.outputs > 1:
            return weights.with_outputs(outputs, self._places_of(weights, positions), np.ones(1))
        if outputs == 1:  # a lone class is learned as the first of two
            return weights.with_outputs(1, np.array([0]), np.array([1.0 - 2 * positions[0]]))
        return weights.with_outputs(outputs, positions, self._sides(len(positions)))

    def _sides(self, n_classes: int) -> NDArray[np.float64]:
        """The factors that turn one output into each class's. To a multi-class loss only their difference counts."""
        return np.array([-1.0, 1.0])[:n_classes] / (1 + (self._rule(None, 0).loss in (SOFTMAX, CRAMMER_SINGER)))

    def _can_evict(self) -> bool:
        return self._is_plain

    def _keep(self, slots: NDArray[np.integer]) -> None:
        self._weights.keep(slots)

    @property
    def _is_plain(self) -> bool:
        """Whether each slot's weights stand alone in `_weights`: not centred, nor those of an exact solver."""
        return bool(self._weights.rows_learned and not self._weights.centre.slots.size)

    def _check_merge(self, other: "OnlineLinear") -> None:
        if (self._weights.rule.kind, self._multi_label) != (other._weights.rule.kind, other._multi_label):
            raise ParameterError("Models can merge only if they have the same solver and kind of labels.")

    def _merge(self, other: "OnlineLinear", positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        self._weights.merge(self._laid_out(other._weights, positions), slots)
        self._calibration.merge(other._calibration)
        self._rows_seen += other._rows_seen
        self._entries_seen += other._entries_seen
        self._weight_seen += other._weight_seen

    def _merge_copy(self, other: "OnlineLinear") -> None:
        self._weights.merge(other._weights, slice(None))

    def _scores(self, rows: Rows) -> NDArray[np.floating]:
        if rows.nnz < 1 << 18:
            scores = self._weights.scores(rows)
        else:
            parts = (rows.slice(*cut) for cut in rows.cuts(1 << 20))
            scores = np.concatenate(list(map_ahead(self._weights.scores, parts, thread_count(self.n_jobs))))
        return scores[:, : len(self.classes_)]

    def _probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self._link().probabilities(self._scores(rows), self._multi_label)

    def _sparse_product(self) -> Callable[[Rows], SparseProduct] | None:
        return self._weights.product if isinstance(self._weights, SparseWeights) else None

    def _validation(self) -> Calibration:
        return self._calibration

    def _validates(self) -> bool:
        return True

    def _link(self) -> Link:
        return self._calibration.link

    def _linear_form(self) -> LinearForm | SparseForm:
        if isinstance(self._weights, SparseWeights):
            return self._weights.form()
        weights, bias = self._weights.form()
        return LinearForm(weights[:, : len(self.classes_)], bias[: len(self.classes_)])

    def _form_pieces(self) -> Iterator[LinearForm | SparseForm]:
        if not self._is_plain:
            yield from super()._form_pieces()
            return
        view = copy.copy(self)
        for view._weights in self._weights.pieces():
            yield view._linear_form()

    def _dump(self) -> dict[str, Any]:
        return {
            **super()._dump(),
            "sparse" if isinstance(self._weights, SparseWeights) else "weights": self._weights.dump(),
            "entries_seen": self._entries_seen,
            "calibration": self._calibration.dump(),
            "seed": self._seed,
            "passes": self.n_iter_,
            "rows_seen": self._rows_seen,
            "weight_seen": self._weight_seen,
            "unit_size": self._scaled_rms,
            "common_unit": self._common_scale,
            "row_length": self._row_length,
        }

    def _restore(self, state: Section) -> None:
        super()._restore(state)
        if "sparse" in state:
            self._weights = SparseWeights.restore(state.section("sparse"), self._columns.size, self._outputs())
            self._storage = Storage(True, self._weights.most_bytes)
        else:
            self._weights = Weights.restore(state.section("weights"), self._columns.size, self._outputs())
        self._entries_seen = state.integer("entries_seen") if "entries_seen" in state else 0
        self._calibration = Calibration.restore(state.section("calibration"))
        self._seed, self.n_iter_ = state.integer("seed"), state.integer("passes")
        self._rows_seen, self._weight_seen = state.integer("rows_seen"), state.number("weight_seen", 0)
        self._scaled_rms = state.number("unit_size", 0) if "unit_size" in state else None
        self._common_scale, self._row_length = state.number("common_unit", 0), state.number("row_length", 1e-300)


def _for_sparse_labels(rule: Rule, rate_is_given: bool) -> Rule:
    """Most labels are rare, and rank best with damped first steps. Their intercepts would only ever be pushed up."""
    if rule.loss == LOG:
        return rule
    return rule._replace(floor=10 * rule.floor, rate=rule.rate * (1 if rate_is_given else 1.6), bias_rate=0.0)


def _default_passes(data: DataStats, twice: bool) -> int:
    # Rare labels are soon fitted too closely to be ranked against each other, so multi-label data gets fewer.
    enough = _ENOUGH_ROWS / (3 if data.multi_label else 0.3 if data.tabular else 1)
    wanted = max(math.ceil(enough / data.n_rows), 1 + twice)
    return max(1, min(wanted, _ENOUGH_ENTRIES // (data.nnz + 1), _MOST_PASSES))
