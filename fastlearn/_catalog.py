"""This release's version, and its estimators by name. A family is imported only when it is asked for."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

FAMILIES = {
    "features": ("CountVectorizer", "HashingVectorizer", "TextVectorizer", "TfidfVectorizer"),
    "linear": ("NBSVM", "LinearSVC", "LinearSVM", "LogisticRegression", "PegasosSVM", "SGDClassifier"),
    "bayes": ("BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB", "TreeAugmentedNB"),
    "trees": ("DecisionTreeClassifier", "GradientBoostingClassifier", "RandomForestClassifier"),
    "ensemble": ("AdaBoostClassifier", "BaggingClassifier", "StackingClassifier"),
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names}


def estimator_class(name: str) -> Any:
    """The class of that name, or None."""
    return getattr(import_module(f"fastlearn.{FAMILY_OF[name]}"), name) if name in FAMILY_OF else None
