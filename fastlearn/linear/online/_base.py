"""What the linear classifiers share: learning row by row, growing, merging and saving."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    Calibration,
    LinearForm,
    Link,
    Restraint,
    Schedule,
    Section,
    StreamingClassifier,
    Visit,
    check_flag,
    check_integer,
    default_passes,
    draw_seed,
)
from fastlearn._data import Dataset, Examples, Progress, Rows
from fastlearn._system import map_ahead, thread_count
from fastlearn.errors import ParameterError
from fastlearn.linear.online._class_counts import add_counts, emphases
from fastlearn.linear.online._losses import CRAMMER_SINGER, SOFTMAX
from fastlearn.linear.online._rules import ADAGRAD, Rule
from fastlearn.linear.online._scaling import Centre, Spread, common_scale
from fastlearn.linear.online._weights import Weights

_SHORT_RUN = 50_000  # rows
_FIRST_GLANCE, _GLANCE_ROWS = 200, 500
_MOST_TO_EMPHASISE = 1 << 26  # entries; on more, the extra pass costs more than it gains


class OnlineLinear(StreamingClassifier):
    """A subclass states its loss and steps as a `Rule`."""

    _takes_multi_label = True
    _usual_scale: ClassVar[float] = 3.0  # from a margin to log-odds
    _may_bend: ClassVar[bool] = True

    passes: int | None
    fit_intercept: bool
    shuffle: bool
    random_state: Any
    n_jobs: int | None

    @property
    def coef_(self) -> NDArray[np.floating]:
        """The weights: a row for each class, or one row for two classes."""
        self._require_fitted()
        return self._columns.expand(self._linear_form().weights.T, self.n_features_in_)

    @property
    def intercept_(self) -> NDArray[np.floating]:
        self._require_fitted()
        return self._linear_form().bias

    @abstractmethod
    def _rule(self, data: Dataset | None, planned_rows: int) -> Rule:
        """The rule for `data`. `planned_rows` counts all passes over a whole training set, and is 0 for a stream."""

    def _caution(self, planned_rows: int) -> float:
        """A factor for AdaGrad's usual step. A long run can afford smaller steps, which leave less noise."""
        rows = planned_rows + (self._weights.rows_learned if planned_rows else 0)
        return max(min(_SHORT_RUN / max(rows, 1), 1) ** (1 / 3), 0.45)

    def _scales_each_feature(self) -> bool:
        """Whether each feature may have its own unit. A penalty that one common scale applies forbids that."""
        return True

    def _check_params(self) -> None:
        check_integer("passes", self.passes, 1, optional=True)
        check_flag("fit_intercept", self.fit_intercept)
        check_flag("shuffle", self.shuffle)
        thread_count(self.n_jobs)
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            check_integer("random_state", self.random_state, 0, optional=True)

    def _outputs(self) -> int:
        """One for two classes. A multi-label model has one for each class, and never only one."""
        return max(len(self.classes_), 2) if self._multi_label else len(self.classes_) if len(self.classes_) > 2 else 1

    def _start(self) -> None:
        self._seed = draw_seed(self.random_state)
        self._rows_seen, self._weight_seen = 0, 0.0
        #: The root mean square that a feature's unit gives it: None before any data, 0 if there is one common unit.
        self._scaled_rms: float | None = None
        self._common_scale = 1.0
        self._row_length = 1.0  # the rows' mean squared length, as the rule sees them
        self.n_iter_ = 0
        self._weights = Weights(self._columns.size, self._outputs(), self._rule(None, 0))
        self._calibration = Calibration(self._usual_scale, self._multi_label, self._may_bend)

    def _learn(self, data: Dataset, whole: bool) -> None:
        weights, batch_size = self._weights, getattr(self, "batch_size", 1)
        passes = (self.passes or default_passes(data)) if whole else 1
        schedule = Schedule.plan(data, passes, self._seed + int(weights.rows_learned), self.shuffle, batch_size, whole)
        # Without a penalty, the number of passes is what regularises, and so it may be chosen by the data.
        may_restart = self._scaled_rms is None and not self.passes and not data.multi_label
        self._rows_seen += data.n_rows
        self._weight_seen += float(data.n_rows if data.multi_label else data.class_totals.sum())
        self._choose_scales(schedule, whole)
        rule = self._rule(data, passes * data.n_rows if whole else 0)
        if rule.kind != weights.rule.kind or rule.average != weights.rule.average:
            raise ParameterError(
                "The solver, its averaging, or whether there is a penalty, cannot change between batches."
            )
        weights.rule = rule._replace(bias_rate=rule.bias_rate * self.fit_intercept)
        self._calibration.skip(data.n_rows - schedule.probe_rows)
        restraint = Restraint(schedule, self._quality_on) if may_restart and rule.kind == ADAGRAD else None
        if fewer := self._follow(schedule, whole, restraint):
            weights.clear()
            self._follow(replace(schedule, passes=fewer), whole, None)

    def _follow(self, schedule: Schedule, whole: bool, restraint: Restraint | None) -> int | None:
        """Learn and report, unless the `restraint` stops that: then return the passes to start again with."""
        data, weights, batch_size = schedule.data, self._weights, schedule.batch_size
        mean_weight, done = self._weight_seen / self._rows_seen or 1.0, 0
        self.n_iter_, total = schedule.passes, schedule.passes * data.n_rows
        # A listener is told, at intervals that double, how the model does on some of the probe.
        sample = schedule.probe_sample(_GLANCE_ROWS) if data.listener and whole else None
        glance_at = _FIRST_GLANCE * batch_size if sample else total
        for (examples, order), probing in schedule:
            if probing:
                self._note_scores(self._calibration, (examples, order))
                sample, glance_at, restraint = None, total, None
            while len(order):
                part, order = np.split(order, [max(glance_at - done, 1) if sample else len(order)])
                weights.learn(examples, part, mean_weight, batch_size)
                done, quality = done + len(part), None
                if sample and done >= glance_at:
                    quality = self._quality_on(sample)
                    glance_at += min(done, total // 5 // batch_size * batch_size + batch_size)
                data.report(Progress(done / total, done, *quality or ()))
            if restraint and (fewer := restraint.fewer_passes(done)):
                return fewer
        return None

    def _quality_on(self, examples: Examples) -> tuple[float, float] | None:
        """Log loss and accuracy on rows that have not been learned."""
        calibration = Calibration(self._usual_scale, self._multi_label)
        calibration.add(self._weights.scores(examples.rows), examples)
        return calibration.quality()

    def _note_scores(self, calibration: Calibration, visit: Visit) -> None:
        examples = visit[0].take(visit[1])
        calibration.add(self._weights.scores(examples.rows), examples)

    def _choose_scales(self, schedule: Schedule, whole: bool) -> None:
        """Give a unit to each feature that has none. The first data decides how."""
        data, weights = schedule.data, self._weights
        first = self._scaled_rms is None
        if first:
            self._choose_scaling(data)
        scales = weights.scales[: weights.slots]
        if self._scaled_rms and not first and not scales.all():
            measured = Spread(data.batches(), data.width).scales(weights.centre, self._scaled_rms)[0]
            np.copyto(scales[:, 0], measured, where=scales[:, 0] == 0)
        elif not self._scaled_rms and scales.size and not scales[-1, 0]:
            scales[scales == 0] = self._common_scale
        power = getattr(self, "emphasis", 0)
        if (
            power
            and first
            and whole
            and data.nnz <= _MOST_TO_EMPHASISE
            and self._scales_each_feature()
            and not self._scaled_rms
        ):
            counts, energy = np.zeros((data.width, len(self.classes_)), np.float32), np.zeros(data.width, np.float32)
            mean_weight = self._weight_seen / self._rows_seen
            for examples, order in schedule.head():
                add_counts(examples._replace(weights=examples.weights / mean_weight), order, counts, energy)
            weights.scales = np.zeros((len(weights.cells), 1), np.float32)
            weights.scales[: data.width, 0] = self._common_scale * emphases(counts, energy, power)

    def _choose_scaling(self, data: Dataset) -> None:
        weights, common = self._weights, 1.0 if data.normalised else common_scale(next(data.batches()).rows)
        self._scaled_rms = 0.0
        if common is None:
            spread = Spread(data.batches(), data.width)
            weights.centre = spread.centre() if self.fit_intercept else Centre.none()
            if self._scales_each_feature():
                weights.scales = np.zeros((len(weights.cells), 1), np.float32)
                weights.scales[: data.width, 0], self._scaled_rms = spread.scales(weights.centre)
            else:
                self._row_length = spread.mean_squared_length(weights.centre) or 1.0
        elif not self._scales_each_feature():
            self._row_length = common**-2
        elif common != 1:
            weights.scales, self._common_scale = np.zeros((len(weights.cells), 1), np.float32), common

    def _grow(self, positions: NDArray[np.integer]) -> None:
        weights = self._laid_out(self._weights, positions)
        weights.widen(self._columns.size)
        self._weights = weights

    def _laid_out(self, weights: Weights, positions: NDArray[np.integer]) -> Weights:
        """The weights of a model whose class `k` is our `positions[k]`, with our outputs."""
        outputs = self._outputs()
        if len(positions) == len(self.classes_):
            return weights
        if weights.outputs > 1:
            positions = np.append(positions, np.setdiff1d(np.arange(outputs), positions))[: weights.outputs]
            return weights.with_outputs(outputs, positions, np.ones(1))
        if outputs == 1:  # a lone class is learned as the first of two
            return weights.with_outputs(1, np.array([0]), np.array([1.0 - 2 * positions[0]]))
        contest = self._rule(None, 0).loss in (SOFTMAX, CRAMMER_SINGER)  # then only the scores' difference counts
        return weights.with_outputs(outputs, positions, np.array([-1.0, 1.0])[: len(positions)] / (1 + contest))

    def _check_merge(self, other: "OnlineLinear") -> None:
        if (self._weights.rule.kind, self._multi_label) != (other._weights.rule.kind, other._multi_label):
            raise ParameterError("Models can merge only if they have the same solver and kind of labels.")

    def _merge(self, other: "OnlineLinear", positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        self._weights.merge(self._laid_out(other._weights, positions), slots)
        self._calibration.merge(other._calibration)
        self._rows_seen += other._rows_seen
        self._weight_seen += other._weight_seen

    def _scores(self, rows: Rows) -> NDArray[np.floating]:
        if rows.nnz < 1 << 18:
            scores = self._weights.scores(rows)
        else:
            parts = (rows.slice(*cut) for cut in rows.cuts(1 << 20))
            scores = np.concatenate(list(map_ahead(self._weights.scores, parts, thread_count(self.n_jobs))))
        return scores[:, : len(self.classes_)]

    def _probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self._link().probabilities(self._scores(rows), self._multi_label)

    def _quality(self) -> tuple[float, float] | None:
        return self._calibration.quality()

    def _validates(self) -> bool:
        return True

    def _link(self) -> Link:
        return self._calibration.link

    def _linear_form(self) -> LinearForm:
        weights, bias = self._weights.form()
        return LinearForm(weights[:, : len(self.classes_)], bias[: len(self.classes_)])

    def _dump(self) -> dict[str, Any]:
        return {
            **super()._dump(),
            "weights": self._weights.dump(),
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
        self._weights = Weights.restore(state.section("weights"), self._columns.size, self._outputs())
        self._calibration = Calibration.restore(state.section("calibration"))
        self._seed, self.n_iter_ = state.integer("seed"), state.integer("passes")
        self._rows_seen, self._weight_seen = state.integer("rows_seen"), state.number("weight_seen", 0)
        self._scaled_rms = state.number("unit_size", 0) if "unit_size" in state else None
        self._common_scale, self._row_length = state.number("common_unit", 0), state.number("row_length", 1e-300)
