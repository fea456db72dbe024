"""The models that can be asked for by name, the features that suit each, and the settings of one training run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastlearn._catalog import estimator_class
from fastlearn._core import Classifier, Learner, check_choice, clone
from fastlearn._data import DataStats
from fastlearn._system import Budget
from fastlearn.errors import ParameterError
from fastlearn.features import BINARY, NO_NORM, RAW, FeatureExtractor, FeatureSettings, Rules, Weighting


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
    #: Further settings for short texts with character n-grams of several lengths, most of which are rare.
    short_text_params: Mapping[str, Any] = {}
    #: Further settings for texts of two classes, one of them rare. Every word of its few rows looks telling.
    rare_class_params: Mapping[str, Any] = {}
    #: How it takes a table's numbers and categories.
    style: str = "scaled"
    #: Further settings for a table with no text, and for one of two classes, whose rows are mostly to be ranked.
    table_params: Mapping[str, Any] = {}
    two_class_table_params: Mapping[str, Any] = {}
    #: Further settings for a table whose categories have become label statistics, which are easy to overfit.
    statistics_params: Mapping[str, Any] = {}


_SHORT_ROW = 400  # non-zeros, or about 150 characters; with more, `short_text_params` help only two classes
_RARE = 0.1  # of the rows
_STEP_SETTINGS = ("learning_rate", "initial_accumulator")
_TF_IDF, _COUNTS, _PRESENCE = Weighting(), Weighting(RAW, False, NO_NORM), Weighting(BINARY, False, NO_NORM)

RECIPES = {
    "svm": Recipe(
        "LinearSVM",
        {"emphasis": 0.3},
        _TF_IDF,
        char_ngrams=True,
        weight_bytes=8,
        least_documents=0,
        short_text_params={"initial_accumulator": 0.01},
        rare_class_params={"emphasis": 0.15},
        table_params={"emphasis": 0.0},
        two_class_table_params={"loss": "log_loss"},
    ),
    "logistic": Recipe(
        "LogisticRegression",
        {"solver": "adagrad", "emphasis": 0.3},
        _TF_IDF,
        char_ngrams=True,
        weight_bytes=8,
        least_documents=0,
        table_params={"emphasis": 0.0},
    ),
    "pegasos": Recipe("PegasosSVM", {}, _TF_IDF, char_ngrams=True, weight_bytes=8, least_documents=0),
    "nb": Recipe(
        "MultinomialNB",
        {"alpha": "auto", "calibrate": True, "features": "seen", "shrinkage": 2.0},
        _TF_IDF,
        weight_bytes=16,
        style="counts",
    ),
    "nbsvm": Recipe("NBSVM", {}, _PRESENCE, weight_bytes=20, style="counts"),
    "tree": Recipe("DecisionTreeClassifier", {}, _COUNTS, threaded=True, least_documents=2, style="raw"),
    "forest": Recipe("RandomForestClassifier", {}, _COUNTS, threaded=True, least_documents=2, style="raw"),
    "boost": Recipe(
        "GradientBoostingClassifier",
        {},
        _COUNTS,
        threaded=True,
        least_documents=2,
        style="raw",
        statistics_params={"n_estimators": 150, "learning_rate": 0.05, "max_leaf_nodes": 12, "l2_regularization": 10.0},
    ),
}


def recipe_for(model: str | Classifier) -> Recipe:
    """The recipe of that name, or that of an estimator's class without its settings."""
    if not isinstance(model, Classifier):
        check_choice("model", model, RECIPES)
        return RECIPES[model]
    style = "counts" if Learner(model).needs_counts else "scaled"
    other = Recipe(type(model).__name__, {}, _TF_IDF, weight_bytes=8, style=style)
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
    pairs: bool | None = None

    @property
    def recipe(self) -> Recipe:
        return recipe_for(self.model)

    @property
    def features(self) -> FeatureSettings:
        auto, rules = self.auto_char_ngrams and self.recipe.char_ngrams, self.rules
        if auto:  # with several labels a row there are often thousands, and each feature has a weight for each
            rules = Rules.checked(rules.ngrams, 4 if self.multi_label else (2, 5), rules.bits)
        return FeatureSettings(rules, self.recipe.weighting, auto, self.keep_names, self.recipe.style, self.pairs)

    def adapt(self, learner: Learner, features: FeatureExtractor, data: DataStats) -> None:
        """Give a new learner its recipe's settings for short texts, a rare class or a table, but not the user's."""
        has_range = isinstance(features.info().get("char_ngrams"), list)
        is_free = isinstance(self.model, str) and all(self.params.get(name) is None for name in _STEP_SETTINGS)
        is_short = len(data.class_totals) == 2 or data.nnz < _SHORT_ROW * data.n_rows
        if has_range and is_free and is_short:
            learner.estimator.set_params(**self.recipe.short_text_params)
        has_rare = len(data.class_totals) == 2 and data.class_totals.min() < _RARE * data.class_totals.sum()
        for applies, usual in (
            (has_rare and features.kind == "text", self.recipe.rare_class_params),
            (features.tabular, self.recipe.table_params),
            (features.tabular and len(data.class_totals) == 2, self.recipe.two_class_table_params),
            (features.learns_labels, self.recipe.statistics_params),
        ):
            if applies and isinstance(self.model, str):
                learner.estimator.set_params(**{name: usual[name] for name in usual.keys() - self.params.keys()})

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
        if isinstance(self.model, str):  # the recipe's own settings give way to the user's solver
            unfit = learner.unfit_settings() & (recipe.params.keys() - self.params.keys())
            estimator.set_params(**{name: type(estimator)().get_params()[name] for name in unfit})
        learner.check_settings(on_cluster)
        learner.warn_of_idle_settings(recipe.params.keys() - self.params.keys() if isinstance(self.model, str) else ())
        if on_cluster and not learner.merging:
            name = f"{self.model} ({learner.name})" if isinstance(self.model, str) else learner.name
            raise ParameterError(
                f"The model {name} cannot scale out, as parts of it cannot be merged. Train it on one machine, or use "
                "svm, logistic, pegasos, nbsvm, nb or forest."
            )
        return learner
