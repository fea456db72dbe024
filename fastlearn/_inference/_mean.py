"""The plain mean of several learners' probabilities."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, dump_estimator, restore_estimator
from fastlearn._data import Dataset, Rows
from fastlearn._features import FeatureExtractor, JoinedFeatures
from fastlearn._learning import Classifier, ColumnIndex, Learner, learner_of
from fastlearn._scores import LinearForm, contrast
from fastlearn.errors import ParameterError


class _MemberSettings:
    """The members' settings, as an estimator gives those of its inner estimators."""

    def __init__(self, members: Sequence[Learner]) -> None:
        self._members = members

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        if not deep:
            return {"members": [member.name for member in self._members]}
        numbered = enumerate(member.settings.get_params() for member in self._members)
        return {f"{k}__{name}": value for k, params in numbered for name, value in params.items()}

    def set_params(self, **params: Any) -> None:
        for key, value in params.items():
            number, _, name = key.partition("__")
            self._members[int(number)].settings.set_params(**{name: value})


class MeanLearner(Learner):
    """Its members have the same classes, and each has the features of the same place in a `JoinedFeatures`."""

    name = "A mean of several models"

    def __init__(self, features: JoinedFeatures, members: Sequence[Learner]) -> None:
        super().__init__(_MemberSettings(members))
        self._features, self.members = JoinedFeatures(features.members), list(members)  # with no names or rows
        first = members[0]
        self.classes, self.class_totals, self.multi_label = first.classes, first.class_totals, first.multi_label
        self.columns, self.width = ColumnIndex.first(features.width), features.width

    def fit(self, data: Dataset) -> None:
        raise ParameterError("A mean is made of models that are trained already.")

    @property
    def parts(self) -> list[tuple[FeatureExtractor, Learner]]:
        return list(zip(self._features.members, self.members, strict=True))

    def rows_of_members(self, rows: Rows) -> Iterator[tuple[Learner, Rows]]:
        for member, own in zip(self.members, self._features.apart(rows), strict=True):
            yield member, member.columns.translate(own)

    def probabilities(self, rows: Rows) -> NDArray[np.float64]:
        return np.mean([member.predict_proba(own) for member, own in self.rows_of_members(rows)], axis=0)

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        return contrast(self.probabilities(rows))

    def importances(self) -> NDArray[np.float64]:
        shares = np.concatenate([_importances(*part) for part in self.parts])
        return shares / (shares.sum() or 1)

    def dump(self) -> dict[str, Any]:
        return super().dump() | {"members": [dump_estimator(member.estimator) for member in self.members]}

    @classmethod
    def of_saved(cls, state: Section, features: JoinedFeatures) -> "MeanLearner":
        saved = state.sections("members")
        if len(saved) != len(features.members):
            state.refuse("has learners that do not fit its features")
        self = cls(features, list(map(restore_learner, saved)))
        self.restore(state)
        for member, own in zip(self.members, features.members, strict=True):
            if member.classes.tolist() != self.classes.tolist() or member.columns.width > max(own.width, 1):
                state.refuse("has a member with other classes or features")
        return self


def restore_learner(state: Section) -> Learner:
    """The learner of a saved estimator."""
    estimator = restore_estimator(state)
    if not isinstance(estimator, Classifier) or not estimator.__sklearn_is_fitted__():
        state.refuse("has no trained learner")
    return learner_of(estimator)


def _importances(features: FeatureExtractor, learner: Learner) -> NDArray[np.float64]:
    """Each slot's share in the gain of the trees, or in the variance of linear scores. All 0 if neither is known."""
    shares = np.zeros(features.width)
    if (own := learner.importances()) is not None:
        shares[: len(own)] = own[: len(shares)]
    elif (guide := features.pruning_guide()) and isinstance(form := learner.linear_form(), LinearForm):
        weights = form.weights[: len(shares)]
        shares[: len(weights)] = weights.var(axis=1) if weights.shape[1] > 1 else weights[:, 0] ** 2
        shares *= guide[0]
    return shares / (shares.sum() or 1)
