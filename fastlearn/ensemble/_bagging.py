"""Bagging: the mean of one learner's fits to random samples."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import (
    Lacking,
    Section,
    check_flag,
    check_integer,
    check_number,
    draw_seed,
    only_if,
    reads,
    takes_other_keywords,
)
from fastlearn._data import Dataset, Examples, Rows
from fastlearn._learning import Classifier, Learner, check_rows
from fastlearn._scores import contrast
from fastlearn._system import map_ahead, thread_count
from fastlearn._trees import Bagged, DecisionTreeClassifier, OutOfBag
from fastlearn.ensemble._members import Ensemble, EnsembleLearner, Listener, check_member, run_tasks, seeded
from fastlearn.errors import ParameterError


class BaggingLearner(EnsembleLearner):
    out_of_bag = OutOfBag()

    def fit(self, data: Dataset) -> None:
        settings = self.settings
        threads = min(thread_count(settings.n_jobs), settings.n_estimators)
        examples = self.gather(data, threads)
        seeds = (
            np.random.default_rng(draw_seed(settings.random_state))
            .integers(1 << 31, size=settings.n_estimators)
            .tolist()
        )
        self.members = run_tasks([partial(self._fit_sample, data, examples, seed) for seed in seeds], threads, data)
        if settings.oob_score:
            self._score_out_of_bag(examples, seeds)

    def _draw(self, examples: Examples, seed: int) -> NDArray[np.intp]:
        """How often each row is drawn, in proportion to its weight."""
        rows = np.flatnonzero(examples.weights)
        wanted = self.settings.max_samples or 1.0
        draws = int(wanted) if isinstance(wanted, Integral) else max(int(wanted * rows.size), 1)
        if draws > rows.size:
            raise ParameterError(f"max_samples is {draws:,}, but only {rows.size:,} rows have weight.")
        weights = examples.weights[rows]
        chances = weights / weights.sum() if np.ptp(weights) else None
        drawn = np.random.default_rng([seed, 1]).choice(rows, draws, replace=self.settings.bootstrap, p=chances)
        return np.bincount(drawn, minlength=examples.weights.size)

    def _fit_sample(self, data: Dataset, examples: Examples, seed: int, listener: Listener) -> Learner:
        counts = self._draw(examples, seed)
        has_every_row = not self.settings.bootstrap and np.array_equal(counts, examples.weights > 0)
        weights = examples.weights if has_every_row else counts.astype(np.float64)  # the draws stand for weights
        sample = examples._replace(weights=weights).take(np.flatnonzero(counts))
        return self.fit_member(seeded(self.settings._templates()[0], seed), data, sample, listener)

    def _score_out_of_bag(self, examples: Examples, seeds: list[int]) -> None:
        sums = np.zeros((examples.weights.size, len(self.classes)))
        for member, seed in zip(self.members, seeds, strict=True):
            left_out = np.flatnonzero(self._draw(examples, seed) == 0)
            sums[left_out] += member.probabilities(examples.rows.take(left_out))
        self.out_of_bag = OutOfBag.of(sums, examples.labels)

    def mean(self, answer: Callable[[Learner, Rows], NDArray[Any]], rows: Rows) -> NDArray[np.float64]:
        each = map_ahead(lambda member: answer(member, rows), self.members, thread_count(self.settings.n_jobs))
        return sum(each, np.zeros((rows.n_rows, 1))) / len(self.members)

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self.mean(lambda member, rows: member.probabilities(rows), rows)

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        return contrast(self.probabilities(rows))

    def importances(self) -> NDArray[np.float64] | None:
        return self.mean_importances()

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), **self.out_of_bag.dump()}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.out_of_bag = OutOfBag.restore(state)


@takes_other_keywords
@dataclass(eq=False, repr=False)
class BaggingClassifier(Bagged, Ensemble):
    """Copies of one classifier, each fitted to a random sample of the rows. Their probabilities are averaged.

    Args:
        estimator: Any fastlearn classifier; None is a `DecisionTreeClassifier`.
        n_estimators: The number of copies.
        max_samples: The draws for a copy: a number, a share of the rows, or None for as many as there are rows.
        bootstrap: Whether rows are drawn with replacement. A row's weight is its chance of being drawn, and
            a copy counts it as often as it drew it.
        oob_score: Whether to predict each training row by the copies that did not draw it, for `oob_score_` (accuracy)
            and `oob_decision_function_` (probabilities; NaN for a row that every copy drew).
        n_jobs: How many copies fit or predict at once; -1 is one for each core.
        random_state: Decides the samples, and each copy's own `random_state`.

    >>> X, y = [[0, 1], [0, 2], [1, 1], [4, 7], [5, 9], [6, 8]], ["a", "a", "a", "b", "b", "b"]
    >>> BaggingClassifier(random_state=0).fit(X, y).predict([[5, 8]]).tolist()
    ['b']
    """

    _learner_type = BaggingLearner
    _lacking: ClassVar = {
        "max_features": Lacking("It draws only rows. RandomForestClassifier draws features too.", (1.0,)),
        "bootstrap_features": Lacking("It draws only rows. RandomForestClassifier draws features too.", (False,)),
        "warm_start": Lacking("Fit it again with more n_estimators.", (False,)),
        "base_estimator": Lacking("It is now called estimator.", (None,)),
    }

    estimator: Classifier | None = None
    n_estimators: int = 10
    _: KW_ONLY
    max_samples: float | None = None
    bootstrap: bool = True
    oob_score: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    @only_if(lambda self: hasattr(self.estimator, "decision_function"), "Its members have none. Use predict_proba.")
    @reads
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The mean of the members' `decision_function`."""
        scores = self._learner.mean(lambda member, rows: member.scores(rows), check_rows(X, self._learner))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _templates(self) -> list[Classifier]:
        return [DecisionTreeClassifier() if self.estimator is None else self.estimator]

    def _check_params(self) -> None:
        super()._check_params()
        check_member("estimator", self._templates()[0])
        check_integer("n_estimators", self.n_estimators, 1, 1_000_000)
        if isinstance(self.max_samples, Integral):
            check_integer("max_samples", self.max_samples, 1)
        else:
            check_number("max_samples", self.max_samples, 0, 1, above=True, optional=True)
        check_flag("bootstrap", self.bootstrap)
        check_flag("oob_score", self.oob_score)
        thread_count(self.n_jobs)
        if self.oob_score and not self.bootstrap:
            raise ParameterError("oob_score needs bootstrap=True.")
