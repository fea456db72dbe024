"""The classes that stand in for scikit-learn's, against those, with the same settings."""

from typing import Any

from sklearn import linear_model, svm
from sklearn.feature_extraction import text

import fastlearn as fl
from asv_bench._measure import call, fits, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import corpus

_FEATURES = {"ngram_range": (1, 2), "min_df": 2}
_CLASSIFIERS: tuple[tuple[str, Any, dict[str, Any]], ...] = (
    ("LinearSVC", svm, {}),
    ("LinearSVC", svm, {"penalty": "l1"}),
    ("LogisticRegression", linear_model, {"max_iter": 1000}),
    ("LogisticRegression", linear_model, {"l1_ratio": 1, "solver": "liblinear"}),
    ("SGDClassifier", linear_model, {}),
    ("SGDClassifier", linear_model, {"loss": "log_loss"}),
    ("SGDClassifier", linear_model, {"penalty": "l1"}),
)


@race(
    "A change of import",
    "The same call on imdb's training reviews, on one thread. The classifiers all get scikit-learn's matrix, from "
    "`TfidfVectorizer(ngram_range=(1, 2), min_df=2)`.",
)
def changed_import() -> Rows:
    data, peer = corpus("imdb"), text.TfidfVectorizer(**_FEATURES)
    vectorizer = fl.TfidfVectorizer(n_jobs=1).set_params(**_FEATURES)
    ours, theirs = in_turns(call(vectorizer.fit_transform, data.X), call(peer.fit_transform, data.X), tries=3)
    yield Row("`TfidfVectorizer.fit_transform`", "scikit-learn's", ours, theirs)
    data = data._replace(X=theirs.result, X_test=peer.transform(data.X_test))
    for name, module, settings in _CLASSIFIERS:
        models = [getattr(home, name)(**settings) for home in (getattr(fl, module.__name__.partition(".")[2]), module)]
        ours, theirs = fits(data, *(model.set_params(random_state=0) for model in models), tries=3)
        shown = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        yield Row(f"`{name}({shown})`", "scikit-learn's", ours, theirs)
