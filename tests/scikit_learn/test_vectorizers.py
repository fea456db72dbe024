"""The vectorisers against scikit-learn's, on text where the token rules agree."""

import pickle
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import text as theirs
from sklearn.pipeline import make_pipeline

import fastlearn as fl
from fastlearn.errors import ParameterWarning

random = np.random.default_rng(0)
WORDS = np.array(["The", "of", "well-known", "café", "день", *(f"w{n}" for n in range(40))])
PLAIN = [", ".join(WORDS[random.zipf(1.3, random.integers(0, 20)) % WORDS.size]) for _ in range(60)]
TEXTS = [text.replace("w1,", "a w1! I don't, в") for text in PLAIN]
SETTINGS = [
    {"ngram_range": (1, 2), "min_df": 2},
    {"ngram_range": (2, 3), "stop_words": "english", "max_df": 3},
    {"ngram_range": (1, 1), "stop_words": ["the", "café"], "min_df": 0.05, "max_df": 0.4},
]


def by_name(vectorizer, matrix):
    """The columns that have a name, in the order of the names."""
    names = vectorizer.get_feature_names_out()
    assert len(names) == matrix.shape[1]
    named = np.flatnonzero(names != "")
    order = named[np.argsort(names[named])]
    assert matrix[:, order].nnz == matrix.nnz
    return names[order].tolist(), matrix[:, order].toarray()


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
@pytest.mark.parametrize("settings", [{}, {"binary": True}, {"max_features": 3}, *SETTINGS], ids=str)
def test_terms_and_values_are_theirs_also_after_saving(name, settings, tmp_path):
    ours, peer = getattr(fl, name)(**settings), getattr(theirs, name)(**settings)
    learned, wanted = ours.fit_transform(TEXTS[:40]), peer.fit_transform(TEXTS[:40])
    twin = pickle.loads(pickle.dumps(ours))
    ours.save(tmp_path / "v.fl")
    assert learned.dtype == wanted.dtype
    assert_allclose(by_name(ours, learned)[1], wanted.toarray(), atol=1e-6)
    for vectorizer in (ours, twin, fl.load(tmp_path / "v.fl")):
        names, values = by_name(vectorizer, vectorizer.transform(pa.array(TEXTS)))
        assert names == peer.get_feature_names_out().tolist()
        assert_allclose(values, peer.transform(TEXTS).toarray(), atol=1e-6)
    assert ours.get_feature_names_out()[ours.vocabulary_[names[0]]] == names[0]


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_text_vectorizer_takes_their_settings(settings, tmp_path):
    texts = [text.replace("-", " ") for text in PLAIN]
    peer = theirs.TfidfVectorizer(sublinear_tf=True, **settings).fit(texts[:40])
    ours = fl.TextVectorizer(**settings).partial_fit(texts[:20]).partial_fit(texts[20:40])
    ours.save(tmp_path / "v.fl")
    assert by_name(ours, ours.transform(texts))[0] == peer.get_feature_names_out().tolist()
    for vectorizer in (ours, fl.load(tmp_path / "v.fl")):
        X, wanted, names = vectorizer.transform(texts), peer.transform(texts), vectorizer.get_feature_names_out()
        assert X.nnz == wanted.nnz
        assert_allclose((X @ X.T).toarray(), (wanted @ wanted.T).toarray(), atol=1e-5)
        named = np.flatnonzero(names != "")  # a file has those of three different documents
        assert named.size
        assert_allclose(
            X[:, named].toarray(), wanted[:, [peer.vocabulary_[n] for n in names[named]]].toarray(), atol=1e-6
        )


def test_ngram_range_from_one_is_ngrams():
    assert not (
        fl.TextVectorizer(ngram_range=(1, 3)).fit_transform(TEXTS) != fl.TextVectorizer(ngrams=3).fit_transform(TEXTS)
    ).nnz


def test_hashing_gives_their_unsigned_values():
    settings = {"ngram_range": (1, 2), "stop_words": "english", "alternate_sign": False}
    ours, peer = (module.HashingVectorizer(**settings).transform(TEXTS) for module in (fl, theirs))
    assert ours.shape == peer.shape
    assert_allclose(np.sort(ours.data), np.sort(peer.data), atol=1e-6)


@given(st.text(), st.text())
def test_a_stop_word_leaves_the_features_of_the_text_without_it(before, after):
    counts = {"bits": 16, "use_idf": False, "char_ngrams": 3, "n_jobs": 1}
    found = fl.TextVectorizer(stop_words=["ÄHNLICHERWEISE"], **counts).transform([f"{before} ähnlicherweise {after}"])
    assert not (found != fl.TextVectorizer(**counts).transform([f"{before} {after}"])).nnz


def test_a_stop_word_of_several_tokens_warns():
    with pytest.warns(ParameterWarning, match="new york"):
        fl.TextVectorizer(stop_words={"the", "new york"}).fit(TEXTS)


def test_only_fitting_with_the_english_list_needs_scikit_learn(monkeypatch, tmp_path):
    fl.TextVectorizer(stop_words="english", bits=10).fit(TEXTS).save(tmp_path / "v.fl")
    monkeypatch.setitem(sys.modules, "sklearn.feature_extraction.text", None)
    assert not fl.load(tmp_path / "v.fl").transform(["of the"]).nnz
    with pytest.raises(fl.ParameterError, match="pass a list"):
        fl.TextVectorizer(stop_words="english").fit(TEXTS)


@pytest.mark.parametrize("kind", [fl.TextVectorizer, fl.TfidfVectorizer])
def test_no_pickle_holds_training_text(kind):
    assert b"kept quite secret" not in pickle.dumps(kind().fit(["kept quite secret"]))


def test_without_words_there_are_no_names():
    vectorizer = fl.TextVectorizer(words=False).fit(["secret"])
    assert b"secret" not in pickle.dumps(vectorizer)
    with pytest.raises(fl.ParameterError, match="words=True"):
        vectorizer.get_feature_names_out()


@pytest.mark.parametrize(
    ("vectorizer", "message"),
    [
        (fl.TfidfVectorizer(min_df=1000), "No terms remain .* Lower min_df"),
        (fl.TextVectorizer(min_df=1.0), "No terms remain"),
        (fl.TextVectorizer(ngrams=1, ngram_range=(1, 2)), "not both"),
        (fl.TextVectorizer(stop_words="french"), "stop_words must be"),
        (fl.CountVectorizer(ngram_range=(2, 1)), "longest of ngram_range"),
        (fl.TfidfVectorizer(dtype=int), "dtype must be"),
        (fl.HashingVectorizer(n_features=1000), r"2\*\*10"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(vectorizer, message):
    with pytest.raises(fl.FastlearnError, match=message):
        vectorizer.fit(TEXTS)


def test_set_output_gives_a_frame_where_the_columns_have_names():
    frame = pd.DataFrame({"text": ["free prize", "lunch"], "size": [1, 2]}, index=[7, 9])
    columns = make_column_transformer((fl.CountVectorizer(), "text"), remainder="passthrough")
    found = clone(columns.set_output(transform="pandas")).fit_transform(frame)
    assert found["countvectorizer__lunch"].to_dict() == {7: 0, 9: 1}
    assert fl.CountVectorizer().set_output(transform="polars").fit_transform(frame.text)["free"].to_list() == [1, 0]
    with pytest.warns(ParameterWarning, match="sparse matrix"):
        pipeline = make_pipeline(fl.TextVectorizer(), fl.LinearSVM()).set_output(transform="pandas")
    assert pipeline.fit(frame.text, ["spam", "ham"]).predict(["prize"]).tolist() == ["spam"]
