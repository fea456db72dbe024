"""What to use in place of the scikit-learn names that fastlearn lacks."""

from collections.abc import Callable
from typing import NoReturn

_KEEP = "Import it from scikit-learn: it works with fastlearn's estimators."
_REGRESSION = "fastlearn only classifies. Import it from scikit-learn."
_ADVICE = {
    "SVC": "LinearSVC is SVC(kernel='linear'), and LinearSVM has probabilities. There are no other kernels.",
    "NuSVC": "The nearest is LinearSVC.",
    "LogisticRegressionCV": "Use scikit-learn's GridSearchCV over LogisticRegression's C.",
    "RidgeClassifier": "The nearest is LinearSVC.",
    "Perceptron": "The nearest is SGDClassifier.",
    "PassiveAggressiveClassifier": "The nearest is SGDClassifier.",
    "CategoricalNB": "The nearest is BernoulliNB, on one-hot columns.",
    "ExtraTreeClassifier": "The nearest is DecisionTreeClassifier(max_features='sqrt').",
    "ExtraTreesClassifier": "The nearest is RandomForestClassifier.",
    "HistGradientBoostingClassifier": "Use fastlearn.GradientBoostingClassifier, with n_estimators for max_iter.",
    **dict.fromkeys(("plot_tree", "export_graphviz"), "The nearest is export_text."),
    **dict.fromkeys(("ConfusionMatrixDisplay", "RocCurveDisplay", "PrecisionRecallDisplay"), "See fastlearn.plots."),
    **dict.fromkeys(("make_scorer", "cohen_kappa_score", "brier_score_loss", "hamming_loss", "jaccard_score"), _KEEP),
    **dict.fromkeys(("VotingClassifier", "TfidfTransformer", "ENGLISH_STOP_WORDS"), _KEEP),
    **dict.fromkeys(("LinearRegression", "Ridge", "Lasso", "ElasticNet", "SVR", "LinearSVR"), _REGRESSION),
}


def refusal(module: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for a module. `from ... import` would drop the message of an `AttributeError`."""

    def refuse(name: str) -> NoReturn:
        if advice := _REGRESSION if name.endswith("Regressor") else _ADVICE.get(name):
            raise ImportError(f"{module} has no {name}. {advice}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return refuse
