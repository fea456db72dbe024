"""What the ensembles share: fitting, asking and saving their members.

A member has the ensemble's classes and slots. So rows are checked and renumbered once for all of them, a member's
sample may lack a class, and a member still takes the user's own matrix.
"""

import copy
import threading
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, clone, dump_estimator, restore_estimator
from fastlearn._data import Dataset, Examples, MemoryDataset, Progress, check_matrix
from fastlearn._learning import Classifier, ColumnIndex, Learner, new_learner
from fastlearn.errors import ParameterError

Result = TypeVar("Result")
Listener = Callable[[Progress], None]


class EnsembleLearner(Learner):
    members: list[Learner]

    def gather(self, data: Dataset, copies: int) -> Examples:
        """All rows, if there is room for so many members to work on a copy each."""
        examples = data.gather(8 + 32 * copies)
        check_matrix(examples.rows, self.name if self.needs_counts else None)
        return examples

    def fit_member(self, template: Classifier, source: Dataset, examples: Examples, listener: Listener) -> Learner:
        """Fit to examples that were drawn from `source`."""
        data = MemoryDataset(examples, len(self.classes))
        data.listener, data.normalised = listener, source.normalised
        return fitted(template, data, self.classes, copy.copy(self.columns), self.width)

    def mean_importances(self, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64] | None:
        total = np.zeros(self.columns.size)
        for position, member in enumerate(self.members):
            importances, weight = member.importances(), 1.0 if weights is None else weights[position]
            if importances is None:
                return None
            total += weight * importances
        return total / (total.sum() or 1)

    def dump(self) -> dict[str, Any]:
        members = []
        for member in self.members:
            members.append(dump_estimator(member.estimator))
            members[-1]["state"]["columns"] = {"size": member.columns.size}  # they are the ensemble's
        return {**super().dump(), "members": members}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.members = [self.restore_member(saved, self.columns.size) for saved in state.sections("members")]
        if not self.members:
            state.refuse("has no members")
        self._share_columns(self.columns)

    def restore_member(self, saved: Section, n_slots: int) -> Learner:
        estimator = restore_estimator(saved)
        if not (isinstance(estimator, Classifier) and estimator.__sklearn_is_fitted__()):
            saved.refuse("is not a fitted classifier")
        member = estimator._learner
        if member.columns.size != n_slots or member.multi_label or not np.array_equal(member.classes, self.classes):
            saved.refuse("does not have the ensemble's classes and features")
        return member

    def _share_columns(self, columns: ColumnIndex) -> None:
        for member in self.members:
            member.columns = copy.copy(columns)
            if isinstance(member, EnsembleLearner):
                member._share_columns(columns)


class Ensemble(Classifier):
    """A classifier whose `estimators_` are fitted copies of its `_templates`."""

    @property
    def estimators_(self) -> list[Any]:
        """The fitted members."""
        return [member.estimator for member in self._learner.members]

    @abstractmethod
    def _templates(self) -> list[Classifier]:
        """The unfitted estimators that see the user's features."""

    @property
    def _needs_counts(self) -> bool:  # type: ignore[override]
        return any(getattr(template, "_needs_counts", False) for template in self._templates())

    def _warn_of_idle_settings(self, spared: Collection[str] = ()) -> None:
        for template in self._templates():
            template._warn_of_idle_settings()


def check_member(name: str, member: Any) -> None:
    if not isinstance(member, Classifier):
        kind = f"{type(member).__module__.partition('.')[0]}'s {type(member).__name__}"
        advice = "To mix the two libraries, use scikit-learn's ensemble, which takes fastlearn's members."
        raise ParameterError(f"{name} must be a fastlearn classifier, such as LinearSVM(); got {kind}. {advice}")
    member._check_params()


def fitted(template: Classifier, data: Dataset, classes: NDArray[Any], columns: ColumnIndex, width: int) -> Learner:
    return clone(template)._train(new_learner(template), data, classes, columns, width)._learner


def seeded(template: Classifier, seed: int) -> Classifier:
    """An unfitted copy, which has this seed if it takes one."""
    member = clone(template)
    return member.set_params(random_state=int(seed)) if "random_state" in member._defaults() else member


def run_tasks(tasks: Sequence[Callable[[Listener], Result]], threads: int, data: Dataset) -> list[Result]:
    """Each task's result. A task reports to its listener, which sums up the progress and stops it after Ctrl-C."""
    done, stopped = [0.0] * len(tasks), threading.Event()

    def report() -> None:
        data.report(Progress(sum(done) / len(tasks)))

    def run(position: int) -> Result:
        def listen(status: Progress) -> None:
            if stopped.is_set():
                raise CancelledError
            done[position] = status.fraction
            if threads == 1:
                report()

        result = tasks[position](listen)
        listen(Progress(1.0))
        return result

    if threads == 1:
        return [run(position) for position in range(len(tasks))]
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fastlearn")
    try:
        futures = [pool.submit(run, position) for position in range(len(tasks))]
        pending = set(futures)
        while pending:
            finished, pending = wait(pending, timeout=0.1, return_when=FIRST_EXCEPTION)
            for future in finished:
                future.result()
            report()
        return [future.result() for future in futures]
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
