"""Counts in lists give what a dense table gives."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlearn as fl
from data_gen import titles
from fastlearn._base import ModelFile, Section
from fastlearn._bayes._count_lists import CountLists
from fastlearn._bayes._table import Table
from fastlearn.errors import DataWarning

CLASSES = 600
TRAIN, TEST = titles(2400, CLASSES), titles(200, CLASSES, seed=1)
WORDS = fl.TextVectorizer(bits=13, ngrams=1).fit(TRAIN[0])
X, y, X_TEST = WORDS.transform(TRAIN[0]), np.array(TRAIN[1]), WORDS.transform(TEST[0])
WEIGHTS = np.arange(len(y)) % 4 / 2


@pytest.fixture
def store(monkeypatch):
    """`store(True)` gives any table lists from now on, and `store(False)` none."""

    def choose(lists):
        monkeypatch.setattr(
            "fastlearn._learning._plan._storage", lambda data, needs, *_: {"lists": lists or needs.has_lists}
        )

    return choose


def assert_alike(listed, dense):
    assert listed._learner.has_lists and not dense._learner.has_lists
    assert (listed.alpha_, listed.beta_) == pytest.approx((dense.alpha_, dense.beta_))
    assert_allclose(listed.predict_joint_log_proba(X_TEST), dense.predict_joint_log_proba(X_TEST), rtol=1e-5)
    assert_allclose(listed.predict_proba(X_TEST), dense.predict_proba(X_TEST), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"alpha": 0.01, "features": "all", "class_weight": "balanced"}, {"alpha": "auto", "calibrate": True}],
    ids=str,
)
def test_lists_score_as_a_table_does(store, settings):
    store(False)
    dense = fl.MultinomialNB(**settings).fit(X.tocsc(), y, WEIGHTS)
    store(True)
    listed = fl.MultinomialNB(**settings).fit(X.tocsc(), y, WEIGHTS)
    alone = listed.predict_proba(X_TEST[:1])
    assert_alike(listed, dense)
    assert_array_equal(alone, listed.predict_proba(X_TEST)[:1])
    assert_allclose(listed.feature_count_, dense.feature_count_)
    assert_allclose(listed.to_logistic().predict_proba(X_TEST), dense.predict_proba(X_TEST), atol=1e-5)


def test_a_stream_that_brings_classes_turns_its_table_into_lists(store):
    store(False)
    dense, stream = fl.MultinomialNB(alpha="auto").fit(X, y), fl.MultinomialNB(alpha="auto")
    for number, rows in enumerate(np.array_split(np.argsort(y)[::-1], 6)):
        store(number == 2)
        stream = pickle.loads(pickle.dumps(stream.partial_fit(X[rows], y[rows])))
    assert_alike(stream, dense)


@pytest.mark.parametrize("kinds", [(True, True), (True, False), (False, True)])
def test_tables_of_either_kind_merge(store, kinds):
    parts = []
    for lists, rows in zip(kinds, (slice(300), slice(300, None)), strict=True):
        store(lists)
        parts.append(fl.MultinomialNB(alpha="auto").partial_fit(X[rows], y[rows]))
    store(False)
    assert_alike(parts[0].merge(parts[1]), fl.MultinomialNB(alpha="auto").fit(X, y))


def test_a_model_chooses_lists_and_explains_compacts_and_goes_on_as_with_a_table(store, tmp_path):
    texts, labels = TRAIN[0] + TRAIN[0][:9] * 30, TRAIN[1] + TRAIN[1][:9] * 30  # unequal classes differ in backoff
    listed = fl.Model("nb", ngrams=1, memory="60MB").fit(texts, labels)
    listed.save(tmp_path / "nb.fl")
    loaded = fl.load(tmp_path / "nb.fl")
    for model in (listed, loaded):
        model.partial_fit(*titles(40, 20, prefix="new"))
    assert_array_equal(loaded.predict_proba(TEST[0]), listed.predict_proba(TEST[0]))
    store(False)
    dense = fl.Model("nb", ngrams=1).fit(texts, labels).partial_fit(*titles(40, 20, prefix="new"))
    assert listed._state.learner.has_lists
    assert_allclose(listed.predict_proba(TEST[0]), dense.predict_proba(TEST[0]), atol=1e-5)

    ours, theirs = listed.explain(TEST[0][0]), dense.explain(TEST[0][0])
    assert [word["share"] for word in ours["words"]] == pytest.approx([w["share"] for w in theirs["words"]], abs=1e-4)
    ours, theirs = (model.explain(top=1)["classes"][labels[0]][0] for model in (listed, dense))
    assert (ours["word"], ours["weight"]) == (theirs["word"], pytest.approx(theirs["weight"], abs=1e-4))

    cutoffs = [model.threshold(*TEST, abstain=True, min_coverage=1)["threshold"] for model in (loaded, dense)]
    assert cutoffs[0] == pytest.approx(cutoffs[1], rel=1e-3)

    listed.compact(output=tmp_path / "small.fl")
    small = fl.load(tmp_path / "small.fl")
    assert np.mean(small.predict(TEST[0]) == listed.predict(TEST[0])) > 0.99
    assert small.explain(texts[0])["score"] == pytest.approx(listed.explain(texts[0])["score"], rel=0.01)
    assert_array_equal(small.predict(TEST[0]), small.classes_[small.predict_proba(TEST[0]).argmax(axis=1)])


@pytest.mark.parametrize("distinct", [1, 1000])
def test_full_lists_drop_their_smallest_counts(distinct):
    generator = np.random.default_rng(0)
    table = generator.integers(1, distinct + 1, (100, 80)).astype(float)
    table[::7, ::9] = 5000
    lists = CountLists(100, 80)
    lists.most_bytes = 100_000
    with pytest.warns(DataWarning, match="counts are dropped"):
        lists.add_table(Table(table, 100), np.arange(100), np.arange(80))
    kept = lists.dense()
    assert 0.7 * lists._most_counts < np.count_nonzero(kept) == lists.stored <= lists._most_counts < 3000
    assert (kept[::7, ::9] == 5000).all() and ((kept == table) | (kept == 0)).all()
    assert kept.sum() + lists.dropped == table.sum()


def test_a_model_says_when_it_drops_counts_and_goes_on_learning(monkeypatch):
    monkeypatch.setattr("fastlearn._bayes._count_lists._BYTES_A_COUNT", 700)
    with pytest.warns(DataWarning, match="least useful counts are dropped"):
        model = fl.Model("nb", memory="1MB").fit(*TRAIN)
    model.partial_fit(*titles(200, 20, prefix="new"))
    assert model.score(*TEST) > 0.7 and model.score(*titles(100, 20, seed=1, prefix="new")) > 0.7


@pytest.mark.parametrize(("columns", "fault"), [([2, 2], "out of order"), ([1, 5], "out of range")])
def test_saved_lists_are_checked(columns, fault):
    state = {"lengths": np.uint8([0, 2]), "columns": np.uint8(columns), "counts": np.ones(2), "dropped": 0.0}
    with pytest.raises(fl.ModelFileError, match=fault):
        CountLists.restore(Section(state, ModelFile("nb.fl")), 2, 5)
