"""The Bayes classifiers against scikit-learn and against published figures."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, recall_score

import fastlearn as fl


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("MultinomialNB", {}),
        ("MultinomialNB", {"alpha": 0.01, "fit_prior": False}),
        ("BernoulliNB", {}),
        ("BernoulliNB", {"alpha": 0.3, "binarize": 1.0}),
        ("ComplementNB", {}),
        ("ComplementNB", {"alpha": 0.3, "norm": True}),
    ],
)
def test_discrete_models_match_scikit_learn(counts, name, settings, n_classes):
    (X, y), new = counts(n_classes), np.random.default_rng(1).poisson(0.7, (50, 40))
    weights = np.random.default_rng(2).random(len(y))
    ours, theirs = (getattr(home, name)(**settings).fit(X, y, weights) for home in (fl, naive_bayes))
    for method in ("predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), rtol=1e-10, atol=1e-12)
    for attribute in ("class_count_", "class_log_prior_", "feature_count_", "feature_log_prob_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-10)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gaussian_matches_scikit_learn(counts, n_classes):
    X, y = counts(n_classes)
    X = np.delete(X.toarray(), 5, axis=1) * np.random.default_rng(1).normal(size=(300, 39)).astype(np.float32).round(2)
    X = X.astype(np.float32).astype(float)
    ours, theirs = fl.GaussianNB().fit(X, y), naive_bayes.GaussianNB().fit(X, y)
    for attribute in ("theta_", "var_", "epsilon_", "class_prior_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-10, atol=1e-14)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), rtol=1e-10)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


def test_given_priors_match_scikit_learn(counts):
    X, y = counts()
    ours, theirs = (home.MultinomialNB(class_prior=[0.7, 0.2, 0.1]).fit(X, y) for home in (fl, naive_bayes))
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-10)


def test_four_newsgroups_reach_the_published_macro_f1(corpus):
    def part(name):
        wanted = {"alt.atheism", "talk.religion.misc", "comp.graphics", "sci.space"}
        return zip(*[row for row in zip(*corpus("20news", name), strict=True) if row[1] in wanted], strict=True)

    (texts, y), (test_texts, test_y), words = part("train"), part("test"), TfidfVectorizer()
    model = fl.MultinomialNB(alpha=0.01).fit(words.fit_transform(texts), y)
    macro_f1 = f1_score(test_y, model.predict(words.transform(test_texts)), average="macro")
    assert macro_f1 == pytest.approx(0.88213, abs=1e-4)


def test_binary_bigrams_on_imdb_reach_the_published_accuracy(corpus):
    (texts, y), (test_texts, test_y) = corpus("imdb", "train"), corpus("imdb", "test")
    words = fl.TextVectorizer(ngrams=2)
    model = fl.MultinomialNB().fit(words.fit_transform(texts).sign(), y)
    assert model.score(words.transform(test_texts).sign(), test_y) >= 0.86  # Wang and Manning have 0.8659


def test_empty_hash_buckets_do_not_drown_the_rare_class(corpus):
    (texts, y), (test_texts, test_y) = corpus("sms_spam", "train"), corpus("sms_spam", "test")
    words = fl.TextVectorizer(ngrams=1)
    model = fl.MultinomialNB().fit(words.fit_transform(texts).sign(), y)
    assert recall_score(test_y, model.predict(words.transform(test_texts).sign()), pos_label="spam") > 0.9


def test_learned_smoothing_is_as_accurate_as_laplace_on_average(corpus):
    gains = []
    for name in ("imdb", "20news", "banking77", "sms_spam", "zh_shopping"):
        (texts, y), (test_texts, test_y) = corpus(name, "train"), corpus(name, "test")
        words = fl.TextVectorizer(ngrams=1)
        model = fl.MultinomialNB(alpha="auto").fit(words.fit_transform(texts).sign(), y)
        test = words.transform(test_texts).sign()
        gains.append(model.score(test, test_y) - model.set_params(alpha=1).score(test, test_y))
    assert np.mean(gains) >= 0
