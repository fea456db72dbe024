"""The learner of the online linear classifiers: a store of weights, a rule, feature scales and a calibration."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, draw_seed
from fastlearn._data import Dataset, DataStats, Examples, MemoryDataset, Rows, Visit
from fastlearn._learning import HELD_OUT, PROGRESSIVE, Needs, OnlineLearner, Plan, Sample, step_factor
from fastlearn._linear.online._blend import Blend
from fastlearn._linear.online._emphasis import RunningCounts, count_in_classes, emphasise
from fastlearn._linear.online._kernels import divide_by_running_mean
from fastlearn._linear.online._losses import LOG
from fastlearn._linear.online._mixing import has_heirs, output_mixture
from fastlearn._linear.online._rules import ADAGRAD, Rule
from fastlearn._linear.online._scaling import Scaling, scale_new_features
from fastlearn._linear.online._sparse_weights import BYTES_A_SLOT
from fastlearn._linear.online._storage import finished, laid_out, new_store, restore_store
from fastlearn._scores import (
    FEWEST_TO_SHORTLIST,
    Calibration,
    LinearForm,
    Link,
    Progressive,
    SparseForm,
    SparseProduct,
    listed_for,
)
from fastlearn._system import map_ahead, thread_count
from fastlearn.errors import ParameterError

_WORTH_THREADS = 1 << 18  # entries


class Run(NamedTuple):
    """What an estimator's `Rule` may depend on, besides its settings."""

    outputs: int = 1
    multi_label: bool = False
    #: The summed weight of all rows, those to come included.
    weight: float = 0.0
    #: The rows of all passes over a whole training set, or 0 for a stream, and how many copies share them.
    rows: int = 0
    copies: int = 1
    step_factor: float = 1.0
    #: The rows' mean squared length.
    row_length: float = 1.0
    #: The rows that were learned before, and by which rule.
    rows_learned: float = 0.0
    former: Rule | None = None


class LinearLearner(OnlineLearner):
    takes_multi_label = True
    merging = "average"
    #: Whether, from margins to probabilities, the link may bend.
    may_bend = True
    calibration: Calibration

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.weights: Any = None  # a `Store`, once the classes are known
        self.scaling, self.seed = Scaling(), draw_seed(settings.random_state)
        self.rows_seen, self.entries_seen, self.weight_seen, self.passes = 0, 0, 0.0, 0
        #: The rows of a stream up to which its rule holds.
        self._rule_holds = 0
        #: Whether `step` records scores, and those of the validation rows while the shifts wait for the last pass.
        self._records = False
        self._earlier: Any = None
        self._blend = Blend()
        #: For a stream's `emphasis`, while its scales still change.
        self.running: RunningCounts | None = None

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        return getattr(self.settings, "batch_size", 1)

    @property
    def outputs(self) -> int:
        """One for two classes. A multi-label model has one for each class, and never only one."""
        return max(len(self.classes), 2) if self.multi_label else len(self.classes) if len(self.classes) > 2 else 1

    @property
    def mean_weight(self) -> float:
        return self.weight_seen / self.rows_seen or 1.0

    def rule(self, rows: int = 0) -> Rule:
        """For so many rows of whole passes."""
        plan = self.plan or Plan()
        return self.settings._rule(
            self._run(weight=self.weight_seen, rows=rows, copies=plan.copies, step_factor=plan.step_factor)
        )

    def _stream_rule(self, rows: int) -> Rule:
        """For a stream that has so many rows. A penalised rule derives its weights from its step, so that must stay."""
        factor = step_factor(rows) if self.weights.rule.kind == ADAGRAD else 1.0
        return self.settings._rule(
            self._run(weight=rows * (self.mean_weight if self.rows_seen else 1), step_factor=factor)
        )

    def _run(self, **sizes: Any) -> Run:
        learned = self.weights.rows_learned if self.weights else 0.0
        past: dict[str, Any] = {"rows_learned": learned, "former": self.weights.rule if learned else None}
        return Run(self.outputs, self.multi_label, row_length=self.scaling.row_length, **past, **sizes)

    def needs(self, settings: Any) -> Needs:
        rule, weights = settings._rule(Run()), self.weights
        learned = weights.rows_learned if weights else 0
        return Needs(
            passes=settings.passes,
            stops_early=rule.kind == ADAGRAD,  # without a penalty, the number of passes is what regularises
            shuffle=settings.shuffle,
            seed=self.seed + int(learned),
            validation=HELD_OUT,
            shifts=True,
            would_count=bool(getattr(settings, "emphasis", 0)) and self.scaling.rms is None,
            list_bytes=2 * BYTES_A_SLOT * (rule.kind == ADAGRAD and getattr(settings, "batch_size", 1) == 1),
            drafts=True,
            repeats_labels=rule.loss != LOG,
            rows_learned=learned,
            has_lists=bool(weights and weights.is_sparse),
            dense_bytes=weights.dense_bytes if weights else 0,
        )

    def follow(self, plan: Plan) -> None:
        if self.weights and self.weights.rows_learned:
            rule, former = self.rule(), self.weights.rule
            if (rule.kind, rule.average) != (former.kind, former.average):
                raise ParameterError(
                    "The solver, its averaging, or whether there is a penalty, cannot change between batches."
                )
            if self.weights.is_sparse and self.batch_size > 1:
                raise ParameterError("This model has sparse weights, so its batch_size must stay 1.")
        super().follow(plan)
        self._rule_holds = 0

    def grow(self, positions: NDArray[np.integer]) -> None:
        weights, plan = self.weights, self.plan
        if weights is None:
            self.weights = new_store(plan or Plan(), self.columns.size, self.outputs, self.rule())
            self.calibration = Calibration(self.settings._usual_scale, self.multi_label, self.may_bend)
            return
        has_new_classes = len(positions) < len(self.classes)
        if has_new_classes:
            self.calibration.take_in()
        if has_new_classes or plan.lists > weights.is_sparse:
            weights, self._rule_holds = self.laid_out(weights, positions, own=True), 0
        weights.widen(self.columns.size, plan.table_bytes, self.scaling.for_new_slots)
        self.weights = weights
        if self.running:
            self.running = self.running.grown(weights.slots, len(self.classes), positions, plan.table_bytes)
        if has_new_classes and self.calibration.shifts is not None:
            self.calibration = self.calibration.emptied()

    def laid_out(self, weights: Any, positions: NDArray[np.integer], own: bool = False) -> Any:
        """The weights of a model whose class `k` is our `positions[k]`, with our outputs and our storage."""
        return laid_out(weights, self.plan, positions, len(self.classes), self.outputs, self.rule().loss, own)

    def step(self, examples: Examples, order: NDArray[np.int64]) -> None:
        if self._records:
            examples = examples if len(order) == len(examples.weights) else examples.take(order)
            self._learn_latest(examples._replace(weights=examples.weights / self.mean_weight))
        else:
            self.weights.learn(examples, order, self.mean_weight, self.batch_size)

    def new_progressive(self) -> Progressive:
        return Progressive(len(self.classes), self.settings._usual_scale, is_fixed=False)

    def score_ahead(self, examples: Examples) -> None:
        """The kernels note each row's score as they learn it."""

    def stream(self, examples: Examples) -> None:
        """What is learned depends on each row's place in the stream, and not on where its batch ends."""
        n_rows, first = len(examples.weights), self.rows_seen
        if self.scaling.rms != 0:
            self.choose_scales(MemoryDataset(examples, len(self.classes), self.multi_label))
            self.go_online()
            if not first:
                self._start_emphasis()
        self.entries_seen += examples.rows.nnz
        self.weights.expect(self.entries_seen, False)
        while (done := self.rows_seen - first) < n_rows:
            if self.rows_seen >= self._rule_holds:
                self._renew_rule()
            stop = min(n_rows, self._rule_holds - first)
            part = examples if stop - done == n_rows else examples.slice(done, stop)
            self.weight_seen = divide_by_running_mean(part.weights, self.rows_seen, self.weight_seen)
            self.rows_seen += len(part.weights)
            self.weights.learn_scored(part, 1.0, self.batch_size, self._record)
            if self.running:
                self.running.add(part)

    def _record(self, scores: NDArray[np.float32] | SparseProduct, examples: Examples) -> None:
        assert self.progressive
        calibration = self.calibration
        listed = scores if isinstance(scores, np.ndarray) else listed_for(scores, examples)
        calibration.record(listed, examples)
        shifted = listed if calibration.shifts is None else calibration.shifted(listed)
        self.progressive.record(shifted, examples, self.multi_label)

    def _may_emphasise(self) -> bool:
        settings, scaling = self.settings, self.scaling
        is_plain = scaling.rms == 0 and scaling.common == 1 and settings._scales_each_feature()
        return bool(getattr(settings, "emphasis", 0)) and is_plain

    def _start_emphasis(self) -> None:
        if self._may_emphasise():
            sizes = len(self.classes), self.rows_seen, self.plan.table_bytes
            self.running = RunningCounts.start(self.weights, self.scaling, *sizes)

    def _renew_rule(self) -> None:
        """Steps, and the penalty that `C` stands for, fall as rows come. They are set at round numbers of rows."""
        step = self.batch_size << max((self.rows_seen // self.batch_size).bit_length() - 4, 0)
        mark = (self.rows_seen // step + 1) * step
        self.go_online()
        self._use(rule := self._stream_rule(mark))
        far = self.batch_size << (mark // self.batch_size).bit_length() + 2
        self._rule_holds, self.passes = far if rule == self._stream_rule(far) else mark, 1
        self.running = self.running if self._may_emphasise() else None
        if self.running:
            self.running, due = self.running.renew(self.weights, self.scaling, self.rows_seen, self.settings.emphasis)
            self._rule_holds = min(self._rule_holds, due)

    def _use(self, rule: Rule) -> None:
        if self.weights.is_sparse and self.multi_label and rule.loss != LOG:
            # Most labels are rare, and rank best with damped first steps. Their intercepts would only rise.
            factor = 1 if getattr(self.settings, "learning_rate", None) else 1.6
            rule = rule._replace(floor=10 * rule.floor, rate=rule.rate * factor, bias_rate=0.0)
        self.weights.rule = rule._replace(bias_rate=rule.bias_rate * self.settings.fit_intercept)

    def _learn_latest(self, examples: Examples) -> None:
        """Learn the rows, and note the scores of as many as the calibration keeps."""
        calibration, size, n_rows = self.calibration, self.batch_size, len(examples.weights)
        if (unscored := (n_rows - calibration.most_rows) // size * size) > 0:
            self.weights.learn(examples, np.arange(unscored), 1.0, size)
            calibration.skip(unscored)
            examples = examples.slice(unscored, n_rows)
        self.weights.learn_scored(examples, 1.0, size, calibration.record)

    def go_online(self) -> None:
        """Before any step, once the features have their scales."""

    def choose_scales(self, data: Dataset) -> None:
        """Give a scale to each feature that has none."""
        weights, scaling, settings = self.weights, self.scaling, self.settings
        if scaling.rms is None:
            scaling.choose(weights, data, self.plan.normalised, settings.fit_intercept, settings._scales_each_feature())
        elif scaling.rms:
            scale_new_features(weights.scales[: weights.slots, 0], data, weights.centre, scaling.rms)

    def measure(self, data: DataStats, sample: Dataset) -> None:
        self.rows_seen, self.running = self.rows_seen + data.n_rows, None
        self.entries_seen += data.nnz
        self.weight_seen += float(data.n_rows if self.multi_label else data.class_totals.sum())
        self.choose_scales(sample)
        scales = self.weights.scales
        if sample.n_rows < data.n_rows and scales.any():  # a feature too rare for the sample must still be learned
            scales[scales == 0] = np.median(scales[scales != 0])

    def count_features(self, visits: Iterable[Visit]) -> list[NDArray[Any]]:
        if self.scaling.rms or not self.settings._scales_each_feature():
            return []
        return count_in_classes(visits, self.columns.size, len(self.classes), self.mean_weight)

    def use_counts(self, counts: list[NDArray[Any]], sample: Dataset) -> None:
        emphasise(self.weights, counts, self.settings.emphasis, self.scaling.common)
        share = getattr(self.settings, "blend", 0)
        if share and not (self.weights.is_sparse or self.multi_label) and self.rule().kind == ADAGRAD:
            self._blend = Blend.of(counts[0], share * self.scaling.common)
            self._blend.start(self.weights)

    def prepare(self, data: DataStats, sample: Dataset, counts: list[NDArray[Any]]) -> None:
        plan = self.plan
        if counts:
            self.use_counts(counts, sample)
        self.go_online()
        self.weights.expect(self.entries_seen // plan.copies, plan.short_lists)
        self._use(self.rule(plan.passes * data.n_rows))
        self.passes, self._records = plan.passes, plan.validation == PROGRESSIVE
        if plan.rare is not None and (plan.rare.any() or self.calibration.shifts is not None):
            self.calibration = self.calibration.emptied()
        self.calibration.skip(0 if self._records else data.n_rows)

    def quality(self, examples: Examples) -> tuple[float, ...]:
        """Log loss and accuracy on rows that have not been learned."""
        calibration = Calibration(self.settings._usual_scale, self.multi_label)
        self._score_into(calibration, examples)
        return calibration.quality() or (0.0, 0.0)

    def _score_into(self, calibration: Calibration, examples: Examples) -> None:
        width = FEWEST_TO_SHORTLIST if self.shortlists else self.outputs
        calibration.validate(lambda rows, _: self.weights.scores_to_record(rows), width, examples)

    def restart(self, passes: int) -> None:
        self.weights.clear()
        self._blend.start(self.weights)
        self.passes = passes

    def validate(self, sample: Sample | None) -> list[Visit]:
        self._records, reserved = False, self.plan.reserved
        self._blend.finish(self.weights)
        if sample is None:
            return []
        examples = sample.keyed.examples
        if reserved:
            self._earlier = self.weights.scores(examples.rows)
        else:
            self._score_into(self.calibration, sample.weighted)
        return [
            (examples, sample.order(reserved.takes(sample.keyed) if reserved else np.zeros(len(sample.copies), bool)))
        ]

    def finish(self, sample: Sample | None) -> None:
        """The intercepts of rare classes move with the last few rows, so only the finished model can be shifted."""
        self.weights = finished(self.weights, self.plan)
        if sample is not None and self.plan.reserved:
            reserved, earlier, self._earlier = self.plan.reserved.takes(sample.keyed), self._earlier, None
            final = self.weights.scores(sample.keyed.examples.rows.take(np.flatnonzero(reserved)))
            self.calibration.shift(*sample.updated(earlier, reserved, final), self.plan.rare)

    @property
    def evicts(self) -> bool:
        """Whether each slot's weights stand alone: not centred, nor those of an exact solver."""
        return bool(self.weights.rows_learned and not self.weights.centre.slots.size)

    def keep(self, slots: NDArray[np.integer]) -> None:
        if self.running:
            self.running.keep(slots, self.weights.slots)
        self.weights.keep(slots)

    def mixed(self, mixture: Any) -> Any:
        twin = super().mixed(mixture)
        twin.scaling, twin._rule_holds = copy.copy(self.scaling), 0
        twin.running = self.running and self.running.mixed(self.weights.slots, mixture)
        twin.mix_outputs(output_mixture(mixture, self.outputs, self.multi_label))
        return twin

    def mix_outputs(self, mixture: Any) -> None:
        """Take weights of our own, whose scores are the former ones times a sparse matrix."""
        self.weights, self.calibration = self.weights.mixed(mixture), self.calibration.mixed(mixture)

    def challenger(self, mixture: Any) -> "LinearLearner":
        twin = self.mixed(mixture)
        twin.calibration = twin.calibration.emptied()
        if not has_heirs(mixture):  # other features may now tell
            twin._start_emphasis()
        return twin

    def check_merge(self, other: Any) -> None:
        if (self.weights.rule.kind, self.multi_label) != (other.weights.rule.kind, other.multi_label):
            raise ParameterError("Models can merge only if they have the same solver and kind of labels.")

    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        self.weights.merge(self.laid_out(other.weights, positions), slots)
        self.calibration.merge(other.calibration)
        self.running = None
        self.rows_seen += other.rows_seen
        self.entries_seen += other.entries_seen
        self.weight_seen += other.weight_seen

    def merge_copy(self, other: Any) -> None:
        self.weights.merge(other.weights, slice(None))

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        if rows.columns.size < _WORTH_THREADS or rows.nnz < _WORTH_THREADS:
            scores = self.weights.scores(rows)
        else:
            parts = (rows.slice(*cut) for cut in rows.cuts(1 << 20))
            scores = np.concatenate(list(map_ahead(self.weights.scores, parts, thread_count(self.settings.n_jobs))))
        return self.calibration.shifted(scores[:, : len(self.classes)])

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self.link().probabilities(self.scores(rows), self.multi_label)

    @property
    def has_product(self) -> bool:
        return self.weights.is_sparse and self.calibration.shifts is None

    def product(self, rows: Rows) -> SparseProduct:
        return self.weights.product(rows)

    def link(self) -> Link:
        return self.calibration.link

    def linear_form(self) -> LinearForm | SparseForm:
        form = self.weights.form()
        if len(self.classes) < self.outputs:
            form = LinearForm(form.weights[:, :1], form.bias[:1])
        return form._replace(bias=self.calibration.shifted(form.bias))

    def form_pieces(self) -> Iterator[LinearForm | SparseForm]:
        view = copy.copy(self)
        for view.weights in self.weights.pieces() if self.evicts else [self.weights]:
            yield view.linear_form()

    def dump(self) -> dict[str, Any]:
        return {
            **super().dump(),
            **self.scaling.dump(),
            self.weights.key: self.weights.dump(),
            "calibration": self.calibration.dump(),
            "running_counts": self.running and self.running.dump(self.weights.slots),
            "seed": self.seed,
            "passes": self.passes,
            "rows_seen": self.rows_seen,
            "entries_seen": self.entries_seen,
            "weight_seen": self.weight_seen,
        }

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.scaling.restore(state)
        self.weights = restore_store(state, self.columns.size, self.outputs)
        self.calibration = Calibration.restore(state.section("calibration"), self.outputs)
        self.seed, self.passes = state.integer("seed"), state.integer("passes")
        self.rows_seen, self.weight_seen = state.integer("rows_seen"), state.number("weight_seen", 0)
        self.entries_seen = state.integer("entries_seen") if "entries_seen" in state else 0
        if "running_counts" in state:
            sizes = self.columns.size, len(self.classes), self.rows_seen
            self.running = RunningCounts.restore(state.section("running_counts"), *sizes)
