import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline

import fastlearn as fl

pytestmark = pytest.mark.kernels

WORDS = np.array([f"w{n}" for n in range(3000)])
random = np.random.default_rng(0)
TEXTS = [" ".join(WORDS[random.zipf(1.3, random.integers(0, 300)) % 3000]) for _ in range(4000)]


def same(left, right):
    return left.shape == right.shape and (left != right).nnz == 0


@pytest.mark.parametrize("params", [{}, {"sublinear_tf": False}, {"norm": "l1"}, {"norm": None}, {"use_idf": False}])
def test_weights_equal_those_of_scikit_learn(params):
    counts = fl.TextVectorizer(bits=16, use_idf=False, sublinear_tf=False, norm=None).transform(TEXTS)
    wanted = TfidfTransformer(**{"sublinear_tf": True, **params}).fit_transform(counts.astype(float))
    found = fl.TextVectorizer(bits=16, **params).fit_transform(TEXTS)
    assert abs(found - wanted).max() < 2e-6 * wanted.max()


def test_binary_features_are_ones():
    assert set(fl.TextVectorizer(binary=True, use_idf=False, norm=None).transform(TEXTS).data) == {1}


def test_idf_learned_in_batches_equals_idf_learned_at_once():
    batched = fl.TextVectorizer()
    for start in range(0, len(TEXTS), 700):
        batched.partial_fit(TEXTS[start : start + 700])
    assert same(batched.transform(TEXTS), fl.TextVectorizer().fit_transform(TEXTS))


def test_threads_do_not_change_the_matrix():
    assert same(*(fl.TextVectorizer(n_jobs=n_jobs).fit_transform(TEXTS) for n_jobs in (1, 4)))


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        lambda texts: np.array(texts, object),
        pd.Series,
        lambda texts: pd.Series(texts, dtype=object),
        lambda texts: pd.Series(texts, dtype="category"),
        pl.Series,
        pa.array,
        lambda texts: pa.array(["skipped", *texts])[1:],
        lambda texts: pa.chunked_array([texts[:1], texts[1:]]),
    ],
)
def test_any_column_of_strings_works_and_a_missing_one_is_empty(column):
    vectorizer = fl.TextVectorizer(use_idf=False)
    assert same(vectorizer.transform(column(["één twee", None, "三"])), vectorizer.transform(["één twee", "", "三"]))


@pytest.mark.parametrize(
    ("documents", "message"),
    [("one string", "Put it in a list"), (["a", 3], "Document 1 is of type int"), ([b"\xff"], "not UTF-8")],
)
def test_what_is_not_a_list_of_documents_is_refused(documents, message):
    with pytest.raises(fl.DataError, match=message):
        fl.TextVectorizer().fit(documents)


def test_idf_must_be_fitted_first():
    with pytest.raises(fl.NotFittedError):
        fl.TextVectorizer().transform(["a"])


def test_it_survives_saving_and_pickling_in_a_small_file(tmp_path):
    vectorizer = fl.TextVectorizer(char_ngrams=3).fit(TEXTS[:4])
    vectorizer.save(tmp_path / "v.fl")
    assert (tmp_path / "v.fl").stat().st_size < 100_000 > len(pickle.dumps(vectorizer))
    for twin in (fl.load(tmp_path / "v.fl"), pickle.loads(pickle.dumps(vectorizer))):
        assert same(twin.transform(TEXTS[:50]), vectorizer.transform(TEXTS[:50]))


def test_it_works_in_a_pipeline():
    pipeline = make_pipeline(fl.TextVectorizer(), fl.LinearSVM()).fit(["good film", "bad film"], ["pos", "neg"])
    assert pipeline.predict(["so bad", "good"]).tolist() == ["neg", "pos"]


def test_a_range_of_lengths_is_kept_in_the_file(tmp_path):
    vectorizer = fl.TextVectorizer(char_ngrams=(2, 4)).fit(TEXTS)
    vectorizer.save(tmp_path / "v")
    assert not (fl.load(tmp_path / "v").transform(TEXTS) != vectorizer.transform(TEXTS)).nnz
    one, same = (fl.TextVectorizer(char_ngrams=lengths).fit_transform(TEXTS) for lengths in (4, (4, 4)))
    assert not (one != same).nnz


@pytest.mark.parametrize("lengths", [(0, 3), (4, 2), (1, 9), (1, 2, 3), (1.0, 2), "1-4"])
def test_a_bad_range_of_lengths_is_refused(lengths):
    with pytest.raises(fl.ParameterError, match="char_ngrams"):
        fl.TextVectorizer(char_ngrams=lengths).fit(TEXTS)
