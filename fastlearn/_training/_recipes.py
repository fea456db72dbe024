"""The models that can be asked for by name, the features that suit each, and the settings of one training run."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fastlearn._base import check_choice, clone
from fastlearn._catalog import estimator_class
from fastlearn._data import DataStats
from fastlearn._features import BINARY, NO_NORM, RAW, FeatureExtractor, FeatureSettings, Rules, Weighting
from fastlearn._learning import Classifier, Learner, Plan, make_plan, new_learner
from fastlearn._system import Budget
from fastlearn.errors import ParameterError


class Recipe(NamedTuple):
    estimator: str
    params: Mapping[str, Any]
    weighting: Weighting
    #: Whether character n-grams may help it.
    char_ngrams: bool = False
    #: Bytes that it keeps for each feature and output.
    weight_bytes: int = 0
    #: Whether it gives the same model on any number of threads, and so may have them all.
    threaded: bool = False
    #: In how many of many documents a feature must be. 0 says that a slot for an unseen one changes nothing.
    least_documents: int = 1
    #: How it takes a table's numbers and categories.
    style: str = "scaled"
    #: Further settings for the kinds of data that the plan tells apart.
    cases: Mapping[str, Mapping[str, Any]] = {}


AUTO = "auto"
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
        cases={
            "short text": {"initial_accumulator": 0.01},  # most character n-grams are rare
            "text with a small class": {"emphasis": 0.15},
            "table": {"emphasis": 0.0},
            "table of two classes": {"loss": "log_loss"},  # its rows are mostly to be ranked
        },
    ),
    "logistic": Recipe(
        "LogisticRegression",
        {"solver": "adagrad", "emphasis": 0.3},
        _TF_IDF,
        char_ngrams=True,
        weight_bytes=8,
        least_documents=0,
        cases={"table": {"emphasis": 0.0}},
    ),
    "pegasos": Recipe("PegasosSVM", {}, _TF_IDF, char_ngrams=True, weight_bytes=8, least_documents=0),
    "nb": Recipe(
        "MultinomialNB",
        {"alpha": "auto", "calibrate": True, "features": "seen", "shrinkage": 2.0, "follow_drift": True},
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
        cases={  # label statistics are easy to overfit
            "label statistics": {
                "n_estimators": 150,
                "learning_rate": 0.05,
                "max_leaf_nodes": 12,
                "l2_regularization": 10.0,
            }
        },
    ),
}


def members_of(model: str) -> tuple[str, ...]:
    """The recipes that a model's name stands for. Whatever has no pilot takes svm for auto."""
    members = tuple(model.split("+")) if isinstance(model, str) else (model,)
    if len(members) == 1 or len(set(members)) < len(members) or not set(members) <= RECIPES.keys():
        check_choice("model", model, [AUTO, *RECIPES])
    return ("svm",) if model == AUTO else members


def recipe_for(model: str | Classifier) -> Recipe:
    """The recipe of that name, or that of an estimator's class without its settings."""
    if not isinstance(model, Classifier):
        return RECIPES[members_of(model)[0]]
    style = "counts" if new_learner(clone(model)).needs_counts else "scaled"
    other = Recipe(type(model).__name__, {}, _TF_IDF, weight_bytes=8, style=style)
    return next((recipe for recipe in RECIPES.values() if recipe.estimator == other.estimator), other)


@dataclass(frozen=True)
class Settings:
    """A `Model`'s checked settings, as training uses them."""

    model: str | Classifier
    params: Mapping[str, Any]
    rules: Rules
    #: Whether it is still open if there are to be character n-grams.
    auto_char_ngrams: bool
    keep_names: bool
    passes: int | None
    multi_label: bool | None
    seed: int
    #: The user's choice, or None for every core.
    threads: int | None
    budget: Budget
    pairs: bool | None = None
    #: What a pilot has tried and chosen, and the most rows that it allows each kind of trees.
    pilot: Mapping[str, Any] = field(default_factory=dict)
    most_rows: Mapping[str, int] = field(default_factory=dict)

    @functools.cached_property
    def recipe(self) -> Recipe:
        return recipe_for(self.model)

    @property
    def is_auto(self) -> bool:
        """Whether the model is still to be chosen. A classifier's own setting means svm."""
        return self.model == AUTO and not self.params and self.passes is None

    @property
    def members(self) -> "list[Settings]":
        """The settings of each model that is to be trained. Several make a mean."""
        names = members_of(self.model) if isinstance(self.model, str) else [self.model]
        return [replace(self, model=name) for name in names]

    @property
    def features(self) -> FeatureSettings:
        return FeatureSettings(self.rules, self.recipe.weighting, self.keep_names, self.recipe.style, self.pairs)

    def with_char_ngrams(self, char_ngrams: int | tuple[int, int]) -> "Settings":
        rules = Rules.checked(self.rules.ngrams, char_ngrams, self.rules.bits)
        return replace(self, rules=rules, auto_char_ngrams=False)

    def plan(
        self, learner: Learner, data: DataStats, features: FeatureExtractor | None, sampled: bool = False, **how: Any
    ) -> Plan:
        """For a new model, which has these `features`, the recipe's settings may suit the data. The user's stay."""
        how["weight_bytes"] = self.recipe.weight_bytes
        if features is None:
            return make_plan(learner, data, self.budget, **how)
        given, cases = self.params.keys(), self.recipe.cases if isinstance(self.model, str) else {}
        if any(self.params.get(name) is not None for name in _STEP_SETTINGS):
            cases = {case: params for case, params in cases.items() if case != "short text"}
        free = {case: {name: params[name] for name in params if name not in given} for case, params in cases.items()}
        facts = {"input": features.kind, "char_ngrams": features.info().get("char_ngrams", 0)}
        facts |= {"label_statistics": features.learns_labels, "counted_in": "a sample" if sampled else "all rows"}
        may_fade = isinstance(self.model, str) and "emphasis" not in given
        return make_plan(learner, data, self.budget, features=facts, cases=free, may_fade=may_fade, **how)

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
        estimator.set_params(**self.params)
        learner = new_learner(
            estimator, recipe.params.keys() - self.params.keys() if isinstance(self.model, str) else ()
        )
        if on_cluster:
            learner.check_scales_out()
        if on_cluster and not learner.merging:
            name = f"{self.model} ({learner.name})" if isinstance(self.model, str) else learner.name
            raise ParameterError(
                f"The model {name} cannot scale out, as parts of it cannot be merged. Train it on one machine, or use "
                "svm, logistic, pegasos, nbsvm, nb or forest."
            )
        return learner
