"""This release's version, and its estimators by name. A family is imported only when it is asked for."""

from importlib import import_module
from typing import Any

__version__ = "0.5.0"

FAMILIES = {
    "_features": ("CountVectorizer", "HashingVectorizer", "TextVectorizer", "TfidfVectorizer"),
    "_linear": ("NBSVM", "LinearSVC", "LinearSVM", "LogisticRegression", "PegasosSVM", "SGDClassifier"),
    "_bayes": ("BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB", "TreeAugmentedNB"),
    "_trees": ("DecisionTreeClassifier", "GradientBoostingClassifier", "RandomForestClassifier"),
    "ensemble": ("AdaBoostClassifier", "BaggingClassifier", "StackingClassifier"),
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names}
#: Classes of scikit-learn's import paths that differ from those of the same name above.
_STAND_INS = {"linear_model": ("LogisticRegression", "SGDClassifier"), "ensemble": ("GradientBoostingClassifier",)}
_MODULE_OF = FAMILY_OF | {f"{module}.{name}": module for module, names in _STAND_INS.items() for name in names}


def estimator_class(name: str) -> Any:
    """The class of that name, such as "LinearSVM" or "linear_model.LogisticRegression"; or None."""
    if name not in _MODULE_OF:
        return None
    return getattr(import_module(f"fastlearn.{_MODULE_OF[name]}"), name.rpartition(".")[2])
