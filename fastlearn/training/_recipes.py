"""The models that can be asked for by name, the features that suit each, and the settings of one training run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastlearn._catalog import estimator_class
from fastlearn._core import Classifier, Learner, check_choice, clone
from fastlearn._system import Budget
from fastlearn.errors import ParameterError
from fastlearn.features import BINARY, NO_NORM, RAW, FeatureSettings, Rules, Weighting


class Recipe(NamedTuple):
    estimator: str
    params: Mapping[str, Any]
    weighting: Weighting
    #: Whether character n-grams help it on short texts.
    char_ngrams: bool = False
    #: Bytes that it keeps for each feature and output.
    weight_bytes: int = 0
    #: Whether it gives the same model on any number of threads, and so may have them all.
    threaded: bool = False
    #: In how many of many documents a feature must be. 0 says that a slot for an unseen one changes nothing.
    least_documents: int = 1


_TF_IDF, _COUNTS, _PRESENCE = Weighting(), Weighting(RAW, False, NO_NORM), Weighting(BINARY, False, NO_NORM)

RECIPES = {
    "svm": Recipe("LinearSVM", {"emphasis": 0.3}, _TF_IDF, char_ngrams=True, weight_bytes=8, least_documents=0),
    "logistic": Recipe(
        "LogisticRegression", {"emphasis": 0.3}, _TF_IDF, char_ngrams=True, weight_bytes=8, least_documents=0
    ),
    "pegasos": Recipe("PegasosSVM", {}, _TF_IDF, char_ngrams=True, weight_bytes=8, least_documents=0),
    "nb": Recipe("MultinomialNB", {"alpha": "auto", "calibrate": True, "features": "seen"}, _TF_IDF, weight_bytes=16),
    "nbsvm": Recipe("NBSVM", {}, _PRESENCE, weight_bytes=20),
    "tree": Recipe("DecisionTreeClassifier", {}, _COUNTS, threaded=True, least_documents=2),
    "forest": Recipe("RandomForestClassifier", {}, _COUNTS, threaded=True, least_documents=2),
    "boost": Recipe("GradientBoostingClassifier", {}, _COUNTS, threaded=True, least_documents=2),
}


def recipe_for(model: str | Classifier) -> Recipe:
    """The recipe of that name, or that of an estimator's class without its settings."""
    if not isinstance(model, Classifier):
        check_choice("model", model, RECIPES)
        return RECIPES[model]
    other = Recipe(type(model).__name__, {}, _TF_IDF, weight_bytes=8)
    return next((recipe for recipe in RECIPES.values() if recipe.estimator == other.estimator), other)


@dataclass(frozen=True)
class Settings:
    """A `Model`'s checked settings, as training uses them."""

    model: str | Classifier
    params: Mapping[str, Any]
    rules: Rules
    auto_char_ngrams: bool
    keep_names: bool
    passes: int | None
    multi_label: bool | None
    seed: int
    #: The user's choice, or None for every core.
    threads: int | None
    budget: Budget

    @property
    def recipe(self) -> Recipe:
        return recipe_for(self.model)

    @property
    def features(self) -> FeatureSettings:
        auto = self.auto_char_ngrams and self.recipe.char_ngrams
        return FeatureSettings(self.rules, self.recipe.weighting, auto, self.keep_names)

    def new_learner(self, on_cluster: bool = False) -> Learner:
        recipe = self.recipe
        if isinstance(self.model, Classifier):
            estimator = clone(self.model)
        else:
            estimator = estimator_class(recipe.estimator)(**recipe.params)
            if "random_state" in estimator.get_params():
                estimator.set_params(random_state=self.seed)
            if recipe.threaded and "n_jobs" in estimator.get_params():
                estimator.set_params(n_jobs=-1 if self.threads is None else self.budget.threads)
        if self.passes is not None and "passes" in estimator.get_params():
            estimator.set_params(passes=self.passes)
        elif self.passes not in (None, 1):
            raise ParameterError(f"{recipe.estimator} reads its rows once, so it takes no passes.")
        learner = Learner(estimator.set_params(**self.params))
        learner.check_settings(on_cluster)
        if on_cluster and not learner.merging:
            name = f"{self.model} ({learner.name})" if isinstance(self.model, str) else learner.name
            raise ParameterError(
                f"The model {name} cannot scale out, as parts of it cannot be merged. Train it on one machine, or use "
                "svm, logistic, pegasos, nbsvm, nb or forest."
            )
        return learner
