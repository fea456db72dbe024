"""The models that can be asked for by name, and the features that suit each."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from fastlearn._core import Classifier, check_choice, clone
from fastlearn.errors import ParameterError
from fastlearn.features import BINARY, NO_NORM, RAW, Weighting


class Recipe(NamedTuple):
    estimator: str
    params: Mapping[str, Any]
    weighting: Weighting
    #: Whether pieces of words help it on short texts.
    pieces: bool = False
    #: Bytes that it keeps for each feature and output.
    cell_bytes: int = 0
    #: Whether it gives the same model on any number of threads, and so may have them all.
    threaded: bool = False
    #: In how many of many documents a feature must be. 0 says that a slot for an unseen one changes nothing.
    least_documents: int = 1


_TF_IDF, _COUNTS, _PRESENCE = Weighting(), Weighting(RAW, False, NO_NORM), Weighting(BINARY, False, NO_NORM)

RECIPES = {
    "svm": Recipe("LinearSVM", {"emphasis": 0.3}, _TF_IDF, pieces=True, cell_bytes=8, least_documents=0),
    "logistic": Recipe("LogisticRegression", {"emphasis": 0.3}, _TF_IDF, pieces=True, cell_bytes=8, least_documents=0),
    "pegasos": Recipe("PegasosSVM", {}, _TF_IDF, pieces=True, cell_bytes=8, least_documents=0),
    "nb": Recipe("MultinomialNB", {"alpha": "auto", "calibrate": True, "features": "seen"}, _TF_IDF, cell_bytes=16),
    "nbsvm": Recipe("NBSVM", {}, _PRESENCE, cell_bytes=20),
    "tree": Recipe("DecisionTreeClassifier", {}, _COUNTS, threaded=True, least_documents=2),
    "forest": Recipe("RandomForestClassifier", {}, _COUNTS, threaded=True, least_documents=2),
    "boost": Recipe("GradientBoostingClassifier", {}, _COUNTS, threaded=True, least_documents=2),
}


def recipe_for(model: str | Classifier) -> Recipe:
    """The recipe of that name, or that of an estimator's class without its settings."""
    if not isinstance(model, Classifier):
        check_choice("model", model, RECIPES)
        return RECIPES[model]
    other = Recipe(type(model).__name__, {}, _TF_IDF, cell_bytes=8)
    return next((recipe for recipe in RECIPES.values() if recipe.estimator == other.estimator), other)


def make_learner(
    model: str | Classifier, params: Mapping[str, Any], passes: int | None, seed: int, threads: int
) -> Classifier:
    """A new estimator with checked settings."""
    recipe = recipe_for(model)
    if isinstance(model, Classifier):
        learner = clone(model)
    else:
        learner = getattr(import_module("fastlearn"), recipe.estimator)(**recipe.params)
        shared = {"random_state": seed, **({"n_jobs": threads} if recipe.threaded else {})}
        learner.set_params(**{name: value for name, value in shared.items() if name in learner.get_params()})
    if passes is not None and "passes" in learner.get_params():
        learner.set_params(passes=passes)
    elif passes not in (None, 1):
        raise ParameterError(f"{recipe.estimator} reads its rows once, so it takes no passes.")
    learner.set_params(**params)._check_settings()
    return learner
