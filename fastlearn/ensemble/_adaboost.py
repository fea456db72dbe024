"""AdaBoost for two or more classes."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Lacking, Section, check_integer, check_number, draw_seed, takes_other_keywords
from fastlearn._data import Dataset, Progress, Rows
from fastlearn._learning import Classifier, Learner
from fastlearn._scores import contrast, softmax
from fastlearn._trees import DecisionTreeClassifier, Staged
from fastlearn.ensemble._members import Ensemble, EnsembleLearner, check_member, seeded
from fastlearn.errors import DataError

_LEAST_WEIGHT = np.finfo(np.float64).eps


class AdaBoostLearner(EnsembleLearner):
    def fit(self, data: Dataset) -> None:
        examples, random = self.gather(data, 1), np.random.default_rng(draw_seed(self.settings.random_state))
        rivals, weights, counted = len(self.classes) - 1, examples.weights, examples.weights > 0
        members: list[Learner] = []
        votes, errors, (template,) = [], [], self.settings._templates()

        def report(status: Progress) -> None:
            data.report(Progress((len(members) + status.fraction) / self.settings.n_estimators))

        while len(members) < self.settings.n_estimators:
            weights = np.maximum(weights / weights.sum(), _LEAST_WEIGHT) * counted
            examples = examples._replace(weights=weights)
            member = self.fit_member(seeded(template, int(random.integers(1 << 31))), data, examples, report)
            wrong = member.best_classes(examples.rows) != examples.labels
            error = float(np.average(wrong, weights=examples.weights))
            if error >= rivals / (rivals + 1) - 1e-12:
                break
            members.append(member)
            errors.append(error)
            votes.append(self.settings.learning_rate * (np.log(rivals * (1 - error)) - np.log(error)) if error else 1.0)
            if not error:
                break
            weights = weights * np.where(wrong, 1.0, np.exp(-votes[-1]))  # shrinking the others cannot overflow
        if not members:
            raise DataError(f"{member.settings!r} is no better than chance on these rows, so it cannot be boosted.")
        self.members, self.votes, self.errors = members, np.array(votes), np.array(errors)
        data.report(Progress(1.0))

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        *_, last = self._tallies(rows)
        return self._scores_of(*last)

    def stages(self, rows: Rows) -> Iterator[NDArray[np.float64]]:
        return (self._scores_of(*votes) for votes in self._tallies(rows))

    def _tallies(self, rows: Rows) -> Iterator[tuple[NDArray[np.float64], int]]:
        """One table of each row's votes for each class, again after each member, with the members so far."""
        votes = np.zeros((rows.n_rows, len(self.classes)))
        for position, member in enumerate(self.members):
            votes[np.arange(rows.n_rows), member.best_classes(rows)] += self.votes[position]
            yield votes, position + 1

    def _scores_of(self, votes: NDArray[np.float64], members: int) -> NDArray[np.float64]:
        """A vote counts for its class, and is shared out against the others."""
        n_classes = len(self.classes)
        return contrast((votes / self.votes[:members].sum() * n_classes - 1) / (n_classes - 1))

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self.probabilities_of(self.scores(rows))

    def probabilities_of(self, scores: NDArray[np.floating]) -> NDArray[np.float64]:
        return softmax(scores / (len(self.classes) - 1))

    def importances(self) -> NDArray[np.float64] | None:
        return self.mean_importances(self.votes)

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "votes": self.votes, "errors": self.errors}

    def restore(self, state: Section) -> None:
        super().restore(state)
        shape = (len(self.members),)
        self.votes = state.array("votes", np.float64, shape, low=np.finfo(np.float64).tiny)
        self.errors = state.array("errors", np.float64, shape, 0, 1)


@takes_other_keywords
@dataclass(eq=False, repr=False)
class AdaBoostClassifier(Staged, Ensemble):
    """A weighted vote of copies of one classifier, each fitted with more weight on the rows that the last got wrong.

    This is SAMME: with K classes, a copy of weighted error e votes with `learning_rate × log((K - 1)(1 - e) / e)`, and
    the weights of its mistakes grow by the exponential of that. It stops at a copy that makes no mistake, or that is no
    better than chance. As in scikit-learn the weights sum to 1, so a member needs far less smoothing or penalty than
    it does alone.

    Args:
        estimator: Any fastlearn classifier; None is a `DecisionTreeClassifier` of depth 1.
        n_estimators: The most copies.
        learning_rate: What each vote is shrunk by.
        random_state: Decides each copy's own `random_state`.

    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["a", "a", "b", "b", "a", "a"]
    >>> AdaBoostClassifier(random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _learner_type = AdaBoostLearner
    _lacking: ClassVar = {
        "algorithm": Lacking("It has SAMME. GradientBoostingClassifier is nearer to SAMME.R.", ("SAMME", "deprecated")),
        "base_estimator": Lacking("It is now called estimator.", (None,)),
    }

    estimator: Classifier | None = None
    _: KW_ONLY
    n_estimators: int = 50
    learning_rate: float = 1.0
    random_state: Any = None

    @property
    def estimator_weights_(self) -> NDArray[np.float64]:
        """Each fitted copy's vote."""
        return self._learner.votes

    @property
    def estimator_errors_(self) -> NDArray[np.float64]:
        """Each fitted copy's weighted error."""
        return self._learner.errors

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """The members' importances, weighted by their votes. Only members made of trees have them."""
        importances = self._learner.importances()
        if importances is None:
            raise AttributeError(f"A {type(self.estimators_[0]).__name__} has no feature_importances_.")
        return self._learner.columns.expand(importances, self.n_features_in_)

    def _templates(self) -> list[Classifier]:
        return [DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator]

    def _check_params(self) -> None:
        check_member("estimator", self._templates()[0])
        check_integer("n_estimators", self.n_estimators, 1)
        check_number("learning_rate", self.learning_rate, 0, 1000, above=True)
