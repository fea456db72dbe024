"""The learners that take one step for some rows at a time. `fit` loops over that step, and a stream calls it once."""

import copy
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Dataset, DataStats, Examples, Rows, Visit, counting, shuffled_orders
from fastlearn._labels import class_factors, unite_classes
from fastlearn._learning._class_totals import count_classes
from fastlearn._learning._columns import ColumnIndex
from fastlearn._learning._drift import Trial, learn_following_drift
from fastlearn._learning._learner import Learner
from fastlearn._learning._passes import LocalRunner, run_passes
from fastlearn._learning._plan import Plan
from fastlearn._learning._validation import Sample
from fastlearn._scores import Progressive
from fastlearn._system import Budget, keep_interrupts
from fastlearn.errors import ParameterError

_FEWEST_SORTED = 64  # changes of label that chance would give; a batch with fewer is too short to do harm
_SORTED = 0.25  # of those changes


class OnlineLearner(Learner):
    """A subclass implements `grow`, `step`, `scores` and `merge`, and extends `dump` and `restore`."""

    streams = True
    #: The rows whose gradients make one step.
    batch_size = 1
    #: After an alarm of drift, until its challenger has taken over or been dropped.
    trial: Trial | None = None

    @abstractmethod
    def grow(self, positions: NDArray[np.integer]) -> None:
        """Enlarge the tables to `classes` and `columns.size`. Former class `k` is now at `positions[k]`.

        At first there are no former classes. A refusal must come before any change.
        """

    @abstractmethod
    def step(self, examples: Examples, order: NDArray[np.int64]) -> None:
        """Learn the rows at the positions in `order`. Ctrl-C waits for a kernel, so keep each call to one short."""

    @abstractmethod
    def merge(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        """Add `other`'s tables: its class `k` is our `positions[k]`, and its slot `j` our `slots[j]`."""

    def begin(self, data: DataStats, classes: NDArray[Any], columns: Any = None, width: int = 0) -> None:
        super().begin(data, classes, columns, width)
        self.grow(np.arange(0))

    def fit(self, data: Dataset) -> None:
        run_passes(self.plan, LocalRunner(self, data))

    def learn(self, visits: Iterable[Visit]) -> None:
        for examples, order in visits:
            self.step(examples, order)

    def change(self, name: str, value: Any) -> None:
        super().change(name, value)
        self.plan, self.trial = self.plan and replace(self.plan, most_slots=-1), None

    def train_more(self, data: Dataset, classes: NDArray[Any], plan: Plan) -> None:
        """Go on with a whole data set. Its `classes` include the known ones."""
        self.make_room(classes, self.columns.widened(data.width), plan)
        self.class_totals, self.trial = self.class_totals + data.class_totals, None
        self.weigh_classes(data)
        self.fit(data)

    def has_plan_for(self, classes: NDArray[Any], slots: int) -> bool:
        """Whether a stream can go on without a new plan."""
        plan = self.plan
        return plan is not None and plan.stream and classes is self.classes and slots <= plan.most_slots

    def learn_batch(self, examples: Examples) -> None:
        """Learn the next rows of a stream, for which there is room."""
        if self.progressive is None:
            self.progressive = self.new_progressive()
        if getattr(self.settings, "follow_drift", False):
            learn_following_drift(self, examples)
        else:
            self.learn_part(examples)

    def new_progressive(self) -> Progressive:
        return Progressive(len(self.classes))

    def score_ahead(self, examples: Examples) -> None:
        """Note the scores of rows that are about to be learned, unless `stream` does."""
        assert self.progressive
        if len(self.classes) > 1 and self.class_totals.any():
            scores = self.quick_scores(examples.rows).clip(-1e30, 1e30).astype(np.float32, order="C")
            self.progressive.record(scores, examples, self.multi_label)
        else:
            guesses = np.zeros((len(examples.weights), len(self.classes)), np.float32)
            self.progressive.record(guesses, examples, self.multi_label)
            self.progressive.start_watching()

    def quick_scores(self, rows: Rows) -> NDArray[np.floating]:
        """`scores` of a model that is about to change, if there is a quicker way to nearly the same."""
        return self.scores(rows)

    def learn_part(self, examples: Examples) -> None:
        """Score and learn a batch, or some of one."""
        self.score_ahead(examples)
        class_weight, weights = self.class_weight, np.empty(len(examples.weights))
        is_balanced = class_weight == "balanced"
        factors = _NONE if class_weight is None or is_balanced else class_factors(class_weight, self.classes, _NONE)
        rows, labels, label_starts, given = examples
        count_classes(labels, label_starts, given, self.class_totals, factors, is_balanced, weights)
        self.stream(Examples(rows, labels, label_starts, weights))

    def stream(self, examples: Examples) -> None:
        """Learn a batch as it comes. A learner that calibrates on its stream records the scores here."""
        self.step(examples, counting(len(examples.weights)))

    def unsorted(self, examples: Examples) -> Examples:
        """A batch of a stream, shuffled if it is grouped by label, which would make the learner forget as it goes."""
        labels = examples.labels
        if labels.size < _FEWEST_SORTED or self.multi_label or not getattr(self.settings, "shuffle", False):
            return examples
        if (changes := np.count_nonzero(labels[1:] != labels[:-1])) > _SORTED * labels.size:
            return examples
        shares = np.bincount(labels) / labels.size
        by_chance = labels.size * (1 - shares @ shares)
        if changes > _SORTED * by_chance or by_chance < _FEWEST_SORTED / 4:
            return examples
        return examples.take(np.concatenate(shuffled_orders(examples.rows, self.needs(self.settings).seed)))

    def make_room(self, classes: NDArray[Any], columns: ColumnIndex, plan: Plan | None = None, width: int = 0) -> None:
        """Enlarge the tables to these classes and columns, which include ours. If that fails, nothing has changed."""
        before = vars(self).copy()
        try:
            if plan:
                self.follow(plan)
            self.columns, self.width = columns, max(self.width, width or columns.size)
            if len(classes) == len(self.classes):
                self.grow(counting(len(classes)))
                return
            # Lists renumber their classes in place, which cannot be undone, so Ctrl-C waits for that.
            with keep_interrupts(defer=True):
                positions, totals = (
                    np.searchsorted(classes, self.classes) if len(self.classes) else counting(0),
                    np.zeros(len(classes)),
                )
                totals[positions] = self.class_totals
                self.classes, self.class_totals = classes, totals
                self.grow(positions)
                if self.progressive:
                    self.progressive.renumber(positions, len(classes))
                before = vars(self)
        except BaseException:
            self.__dict__ = before
            raise

    def absorb(self, other: "OnlineLearner") -> None:
        """Take in what `other`, with the same settings, learned from other rows. Classes and columns may differ."""
        self.check_merge(other)
        columns, former = copy.copy(self.columns), self.plan or Plan()
        columns.add(other.columns.columns)
        lists = any(learner.needs(learner.settings).has_lists for learner in (self, other))
        table_bytes = former.table_bytes or Budget.of(None, 1).table
        plan = replace(former, lists=lists, drafts=False, table_bytes=table_bytes, most_slots=-1)
        is_fixed = self.fixed_width and other.fixed_width and other.width == self.width
        self.make_room(unite_classes(self.classes, other.classes), columns, plan, other.width)
        positions, self.fixed_width, self.trial = np.searchsorted(self.classes, other.classes), is_fixed, None
        self.merge(other, positions, self.columns.find(other.columns.columns))
        self.class_totals[positions] += other.class_totals

    def check_merge(self, other: Any) -> None:
        """Raise, before anything changes, if the two cannot merge."""

    def merge_copy(self, other: Any) -> None:
        """Take in a copy of this learner that has since learned other rows of the same training set."""
        self.absorb(other)

    @property
    def evicts(self) -> bool:
        """Whether it has `keep`, and a `linear_form` that tells which slots matter."""
        return False

    def evict(self, kept: NDArray[np.integer]) -> None:
        """Forget all but these rising slots, which are then the columns from 0 on."""
        if self.trial and self.trial.challenger.columns.size == self.columns.size:
            self.trial.challenger.evict(kept)
        else:
            self.trial = None
        self.keep(kept)
        self.columns, self.width = ColumnIndex.first(len(kept)), len(kept)

    def keep(self, slots: NDArray[np.integer]) -> None:
        """Drop all but these rising slots from the tables, in place, and number them from 0."""
        raise NotImplementedError

    def mixed(self, mixture: Any) -> Any:
        """A copy whose class `k` has `mixture[j, k]` times what our class `j` has learned. The matrix is sparse.

        A subclass extends it, and gives the copy tables of its own. The caller sees to `classes` and `class_totals`.
        """
        if type(self).mixed is OnlineLearner.mixed:
            raise ParameterError(f"{self.name} cannot rename or drop classes.")
        twin = copy.copy(self)
        twin.trial, twin.progressive, twin.class_totals = (
            None,
            copy.deepcopy(self.progressive),
            self.class_totals.copy(),
        )
        return twin

    def challenger(self, mixture: Any) -> Any:
        """`mixed`, for rows that have changed."""
        return self.mixed(mixture)

    def dump(self) -> dict[str, Any]:
        stream = self.progressive and {
            **self.progressive.dump(),
            "drifts": np.array(self.drifts, np.int64),
            "trial": self.trial and self.trial.dump(self),
        }
        return {**super().dump(), "progressive": stream}

    def restore(self, state: Section) -> None:
        super().restore(state)
        if "progressive" in state:
            saved = state.section("progressive")
            self.progressive = Progressive.restore(saved, len(self.classes))
            self.drifts = saved.array("drifts", np.int64, (None,), low=0).tolist()
            self.trial = Trial.restore(saved.section("trial"), self) if "trial" in saved else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """joblib may map a pickle's arrays read-only, and kernels write to them."""
        arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
        self.__dict__ = state | {name: np.require(array, requirements="W") for name, array in arrays.items()}

    # The stages of `run_passes`. On one machine the `sample` is all of the `data`.

    def measure(self, data: DataStats, sample: Dataset) -> None:
        """Look at the rows before learning."""

    def count_features(self, visits: Iterable[Visit]) -> list[NDArray[Any]]:
        """Tables that add up over the training rows, if the plan asks for them."""
        return []

    def prepare(self, data: DataStats, sample: Dataset, counts: list[NDArray[Any]]) -> None:
        """Get ready for the first pass."""

    def validate(self, sample: Sample | None) -> list[Visit]:
        """Score the validation rows, if there are any. Returns those that are still to be learned."""
        return []

    def finish(self, sample: Sample | None) -> None:
        """After the last pass."""


_NONE = np.zeros(0)
