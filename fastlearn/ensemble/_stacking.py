"""Stacking: one classifier learns how far to trust several others."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import (
    Lacking,
    Section,
    check_choice,
    clone,
    draw_seed,
    dump_estimator,
    only_if,
    takes_other_keywords,
)
from fastlearn._bayes import GaussianNB, MultinomialNB
from fastlearn._data import Dataset, Examples, MemoryDataset, Rows, check_matrix
from fastlearn._learning import Classifier, ColumnIndex, Learner
from fastlearn._linear import LinearSVM, LogisticRegression
from fastlearn._system import map_ahead, require_memory, thread_count
from fastlearn._trees import RandomForestClassifier
from fastlearn.ensemble._folds import Fold, check_cv, make_folds
from fastlearn.ensemble._members import Ensemble, EnsembleLearner, Listener, check_member, fitted, run_tasks, seeded
from fastlearn.errors import ParameterError

_METHODS = ("auto", "predict_proba", "decision_function", "predict")


def _if_final_has(method: Callable[..., Any]) -> Any:
    return only_if(lambda stack: hasattr(stack._final(), method.__name__), "Its final_estimator has none.")(method)


class StackingLearner(EnsembleLearner):
    def fit(self, data: Dataset) -> None:
        settings = self.settings
        random, threads = np.random.default_rng(draw_seed(settings.random_state)), thread_count(settings.n_jobs)
        examples = self.gather(data, threads)
        named, n_classes = settings._named(examples.rows), len(self.classes)
        require_memory(
            32.0 * data.n_rows * len(named) * n_classes,
            "The members' out-of-fold predictions",
            "Use fewer members, or train on a sample.",
        )
        *templates, final = (_seeded_if_none(template, random) for template in (*named.values(), settings._final()))
        folds = make_folds(settings._cv(), examples)
        self.names, self._method = list(named), settings.stack_method
        tasks: list[Any] = [partial(self.fit_member, template, data, examples) for template in templates]
        tasks += [partial(self._try_fold, template, data, examples, fold) for template in templates for fold in folds]
        results = run_tasks(tasks, threads, data)
        self.members = results[: len(templates)]
        firsts = range(len(templates), len(results), len(folds))
        opinions = np.hstack([np.vstack(results[first : first + len(folds)]) for first in firsts])
        rows = check_matrix(opinions, type(final).__name__ if final._needs_counts else None)
        order = np.concatenate([fold.test for fold in folds])
        stacked = MemoryDataset(Examples.of(rows, examples.labels[order], examples.weights[order]), n_classes)
        self.final = fitted(final, stacked, self.classes, ColumnIndex.first(rows.width), rows.width)

    def _try_fold(
        self, template: Classifier, data: Dataset, examples: Examples, fold: Fold, listener: Listener
    ) -> NDArray[np.float32]:
        member = self.fit_member(template, data, examples.take(fold.train), listener)
        return self._opinion(member, examples.rows.take(fold.test))

    def _opinion(self, member: Learner, rows: Rows) -> NDArray[np.float32]:
        """What a member passes on: a column for each class, or one for two classes."""
        n_classes, has_probabilities = len(self.classes), hasattr(member.settings, "predict_proba")
        if self._method == "decision_function" or (self._method == "auto" and not has_probabilities):
            columns = np.clip(member.scores(rows), -1e6, 1e6)  # a class that a fold lacks may score minus infinity
        elif self._method == "predict":
            columns = member.best_classes(rows)[:, None] == np.arange(n_classes)
        else:
            columns = member.probabilities(rows)
        return np.asarray(columns[:, -1:] if n_classes == 2 else columns, np.float32)

    def _opinions(self, rows: Rows) -> Rows:
        each = map_ahead(lambda member: self._opinion(member, rows), self.members, thread_count(self.settings.n_jobs))
        return check_matrix(np.hstack(list(each)))

    def scores(self, rows: Rows) -> NDArray[np.floating]:
        return self.final.scores(self._opinions(rows))

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return self.final.probabilities(self._opinions(rows))

    def dump(self) -> dict[str, Any]:
        final = dump_estimator(self.final.estimator)
        return {**super().dump(), "names": self.names, "method": self._method, "final": final}

    def restore(self, state: Section) -> None:
        super().restore(state)
        self.names, self._method = state.value("names", list), state.value("method", str)
        if len(self.names) != len(self.members) or self._method not in _METHODS:
            state.refuse("has members' names or a method that make no sense")
        width = len(self.members) * (len(self.classes) if len(self.classes) > 2 else 1)
        self.final = self.restore_member(state.section("final"), width)


@takes_other_keywords
@dataclass(eq=False, repr=False)
class StackingClassifier(Ensemble):
    """A final classifier that learns from what several others predict for rows that they were not fitted to.

    The rows are cut into `cv` folds with like shares of each class, without shuffling. For each fold, every member is
    fitted to the other folds and predicts this one. Those predictions train the final classifier, and the members are
    then fitted to all rows.

    Args:
        estimators: Pairs of a name and a fastlearn classifier; `name__setting` reaches a member's setting. None is
            "nb" (`MultinomialNB`, or `GaussianNB` if a value is negative), "svm" (`LinearSVM`) and "forest".
        final_estimator: None is a `LogisticRegression`.
        cv: The number of folds; or a list of (training rows, test rows); or a scikit-learn splitter, with which the
            stack cannot be saved.
        stack_method: What the members pass on: "predict_proba", "decision_function", or "predict" for a 1 in the
            predicted class's column. "auto" is the first that a member has. Two classes pass only the second's column.
        n_jobs: How many members fit or predict at once; -1 is one for each core.
        random_state: Decides the `random_state` of members that have None.

    >>> from fastlearn import DecisionTreeClassifier, MultinomialNB
    >>> X, y = [[3, 0], [4, 1], [5, 0], [0, 3], [1, 4], [0, 5]], ["a", "a", "a", "b", "b", "b"]
    >>> stack = StackingClassifier([("nb", MultinomialNB()), ("tree", DecisionTreeClassifier())], cv=3, random_state=0)
    >>> stack.fit(X, y).predict([[0, 6]]).tolist()
    ['b']
    """

    _learner_type = StackingLearner
    _lacking: ClassVar = {
        "passthrough": Lacking("scikit-learn's own StackingClassifier has it, and takes fastlearn's members.", (False,))
    }

    estimators: list[tuple[str, Classifier]] | None = None
    final_estimator: Classifier | None = None
    _: KW_ONLY
    cv: Any = 5
    stack_method: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    predict_proba = _if_final_has(Ensemble.predict_proba)
    predict_log_proba = _if_final_has(Ensemble.predict_log_proba)
    decision_function = _if_final_has(Ensemble.decision_function)

    @property
    def named_estimators_(self) -> dict[str, Any]:
        """The fitted members by name."""
        return dict(zip(self._learner.names, self.estimators_, strict=True))

    @property
    def final_estimator_(self) -> Any:
        """The fitted final classifier."""
        return self._learner.final.estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; with `deep`, also each member under its name, and its settings as `name__setting`."""
        params = super().get_params(deep)
        for name, member in self._given().items() if deep else ():
            params[name] = member
            params.update({f"{name}__{key}": value for key, value in member.get_params().items()})
        return params

    def set_params(self, **params: Any) -> "StackingClassifier":
        """Change settings, members by their names, or members' settings as `name__setting`."""
        self.estimators = params.pop("estimators", self.estimators)
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            if name in self._given() and inner:
                self._given()[name].set_params(**{inner: params.pop(key)})
            elif name in self._given():
                self.estimators = list({**self._given(), name: params.pop(key)}.items())
        return super().set_params(**params)

    def _given(self) -> dict[str, Any]:
        """The user's members, by name; none while `estimators` is malformed, which `fit` reports."""
        try:
            return {name: member for name, member in self.estimators or () if hasattr(member, "get_params")}
        except (TypeError, ValueError):
            return {}

    def _templates(self) -> list[Classifier]:
        return list(self._given().values())

    def _named(self, rows: Rows) -> dict[str, Classifier]:
        if self.estimators is not None:
            return self._given()
        bayes = GaussianNB() if rows.trimmed().values.min(initial=0) < 0 else MultinomialNB()
        return {"nb": bayes, "svm": LinearSVM(), "forest": RandomForestClassifier()}

    def _cv(self) -> Any:
        return 5 if self.cv is None else self.cv

    def _final(self) -> Classifier:
        if self.final_estimator is None:
            return LogisticRegression(solver="newton", C=1.0)
        return self.final_estimator

    def _check_params(self) -> None:
        super()._check_params()
        given, named = self.estimators, self._given()
        if given is not None and not (isinstance(given, list | tuple) and 0 < len(given) == len(named)):
            raise ParameterError(f"estimators must be a list of (name, classifier) with distinct names; got {given!r}.")
        for name, member in named.items():
            if not isinstance(name, str) or "__" in name or name in self._defaults():
                raise ParameterError(f"A member's name must be a string without '__', and no setting's; got {name!r}.")
            check_member(f"The member {name!r}", member)
        check_member("final_estimator", self._final())
        check_cv(self._cv())
        check_choice("stack_method", self.stack_method, _METHODS)
        thread_count(self.n_jobs)


def _seeded_if_none(template: Classifier, random: np.random.Generator) -> Classifier:
    seed = int(random.integers(1 << 31))
    return seeded(template, seed) if getattr(template, "random_state", None) is None else clone(template)
