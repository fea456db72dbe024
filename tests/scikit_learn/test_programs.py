"""Programs written for scikit-learn. Each runs as it stands, and again with fastlearn's modules in its imports."""

import importlib
import re
import textwrap

import numpy as np
import pytest

import fastlearn as fl

SWITCHED = re.compile(r"from sklearn\.(ensemble|feature_extraction\.text|linear_model|metrics|naive_bayes|svm|tree) ")

# A program gets messages that are spam or ham, bank customers' queries, and a census table. It leaves its `scores`.
PROGRAMS = {
    "a text pipeline with a report": """
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.metrics import classification_report
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LinearSVC(C=0.5, class_weight="balanced"))
        model.fit(queries, intents)
        report = classification_report(intents_test, model.predict(queries_test), output_dict=True)
        scores = [report["accuracy"], report["macro avg"]["f1-score"]]
    """,
    "naive Bayes and its top words": """
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.metrics import f1_score, matthews_corrcoef
        from sklearn.naive_bayes import MultinomialNB

        vectorizer = CountVectorizer(stop_words="english", max_features=5000)
        model = MultinomialNB(alpha=0.1).fit(vectorizer.fit_transform(messages), spam)
        top = vectorizer.get_feature_names_out()[model.feature_log_prob_[1].argsort()[-5:]]
        assert {"free", "txt"} <= set(top)
        predicted = model.predict(vectorizer.transform(messages_test))
        scores = [f1_score(spam_test, predicted, pos_label="spam"), matthews_corrcoef(spam_test, predicted)]
    """,
    "a grid search over a pipeline": """
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import GridSearchCV
        from sklearn.pipeline import Pipeline

        pipeline = Pipeline([("tfidf", TfidfVectorizer(sublinear_tf=True)), ("clf", LogisticRegression())])
        grid = {"tfidf__max_df": [0.05, 1.0], "clf__C": [1, 300]}
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(messages, spam)
        scores = [*search.cv_results_["mean_test_score"], search.score(messages_test, spam_test)]
    """,
    "a random search over penalties": """
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import RandomizedSearchCV

        model = LogisticRegression(solver="liblinear", max_iter=200, random_state=0)
        space = {"C": [0.01, 0.1, 1.0], "class_weight": [None, "balanced"], "fit_intercept": [True, False]}
        search = RandomizedSearchCV(model, space, n_iter=4, cv=2, scoring="roc_auc", random_state=0).fit(X, y)
        scores = [*search.cv_results_["mean_test_score"], search.score(X_test, y_test)]
    """,
    "calibration": """
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.metrics import log_loss, roc_auc_score
        from sklearn.svm import LinearSVC

        model = CalibratedClassifierCV(LinearSVC(dual=False), method="sigmoid", cv=3).fit(X, y)
        probabilities = model.predict_proba(X_test)
        scores = [log_loss(y_test, probabilities), roc_auc_score(y_test, probabilities[:, 1])]
    """,
    "metadata routing": """
        import sklearn
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import cross_val_score
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        with sklearn.config_context(enable_metadata_routing=True):
            model = LogisticRegression(max_iter=1000).set_fit_request(sample_weight=True)
            scaler = StandardScaler().set_fit_request(sample_weight=False)
            pipeline = make_pipeline(scaler, model.set_score_request(sample_weight=True))
            pipeline.set_output(transform="pandas")
            scores = [*cross_val_score(pipeline, X, y, cv=2, params={"sample_weight": 1 + 9 * (y > 0)})]
            scores.append(pipeline.fit(X, y).score(X_test, y_test))
    """,
    "learning in batches": """
        from sklearn.feature_extraction.text import HashingVectorizer
        from sklearn.linear_model import SGDClassifier

        vectorizer = HashingVectorizer(n_features=2**18, alternate_sign=False)
        model = SGDClassifier(loss="hinge", alpha=1e-4, random_state=0)
        for start in range(0, len(messages), 500):
            batch = slice(start, start + 500)
            model.partial_fit(vectorizer.transform(messages[batch]), spam[batch], classes=["ham", "spam"])
        scores = [model.score(vectorizer.transform(messages_test), spam_test)]
    """,
    "a forest for skewed classes": """
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.metrics import balanced_accuracy_score, roc_auc_score

        forest = RandomForestClassifier(
            n_estimators=60, min_samples_leaf=5, class_weight="balanced_subsample", random_state=0
        ).fit(X, y)
        assert forest.n_classes_ == 2
        scores = [balanced_accuracy_score(y_test, forest.predict(X_test))]
        scores.append(roc_auc_score(y_test, forest.predict_proba(X_test)[:, 1]))
    """,
    "boosting round by round": """
        from sklearn.ensemble import GradientBoostingClassifier
        from sklearn.metrics import accuracy_score

        model = GradientBoostingClassifier(n_estimators=60, subsample=0.8, max_features=0.5, random_state=0).fit(X, y)
        stages = [accuracy_score(y_test, predicted) for predicted in model.staged_predict(X_test)]
        scores = [stages[29], stages[-1], model.score(X_test, y_test)]
    """,
    "a stack": """
        from sklearn.ensemble import AdaBoostClassifier, StackingClassifier
        from sklearn.linear_model import LogisticRegression
        from sklearn.naive_bayes import BernoulliNB
        from sklearn.svm import LinearSVC
        from sklearn.tree import DecisionTreeClassifier

        boosted = AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=10, random_state=0)
        members = [("nb", BernoulliNB()), ("svm", LinearSVC(C=0.1)), ("trees", boosted)]
        stack = StackingClassifier(members, final_estimator=LogisticRegression(), cv=3, passthrough=False).fit(X, y)
        scores = [stack.score(X_test, y_test), stack.predict_proba(X_test)[:, 1].mean()]
    """,
}


@pytest.fixture(scope="module")
def data(corpus, data_file):
    names = {}
    for suffix, part, file, rows in (("", "train", "a9a", 4000), ("_test", "test", "a9a.t", 8000)):
        X, y = fl.load_svmlight(data_file(f"files/svmlight/{file}"))
        queries = [row for row in zip(*corpus("banking77", part), strict=True) if "card" in row[1]]
        values = (*corpus("sms_spam", part), *map(list, zip(*queries, strict=True)), X[:rows, :122].toarray(), y[:rows])
        names |= {f"{name}{suffix}": value for name, value in zip(NAMES, values, strict=True)}
    return names


NAMES = ("messages", "spam", "queries", "intents", "X", "y")


@pytest.mark.filterwarnings("error::fastlearn.errors.ParameterWarning", "error::fastlearn.errors.ConvergenceWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_scores_within_a_point_with_only_its_imports_changed(name, data):
    program = textwrap.dedent(PROGRAMS[name])
    switched, changes = SWITCHED.subn(r"from fastlearn.\1 ", program)
    assert changes
    exec(program, theirs := dict(data))
    exec(switched, ours := dict(data))
    np.testing.assert_allclose(ours["scores"], theirs["scores"], rtol=0, atol=0.01, equal_nan=False)


@pytest.mark.parametrize(
    ("module", "name", "advice"),
    [
        ("svm", "SVC", "LinearSVC"),
        ("ensemble", "HistGradientBoostingClassifier", "n_estimators for max_iter"),
        ("ensemble", "RandomForestRegressor", "only classifies"),
        ("feature_extraction.text", "TfidfTransformer", "from scikit-learn"),
        ("metrics", "ConfusionMatrixDisplay", "fastlearn.plots"),
    ],
)
def test_importing_what_we_lack_names_the_nearest_equivalent(module, name, advice):
    with pytest.raises(ImportError, match=advice):
        exec(f"from fastlearn.{module} import {name}")
    assert not hasattr(importlib.import_module(f"fastlearn.{module}"), "anything_else")
