import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn.model_selection import GridSearchCV

import fastlearn as fl

NAMES = ["svm", "logistic", "pegasos", "nb", "nbsvm", "tree", "forest", "boost"]
STREAMING = NAMES[:5]
THREE = ("ham", "promo", "spam")


@pytest.mark.parametrize("name", [*NAMES, fl.BaggingClassifier(fl.ComplementNB(), n_estimators=3)], ids=str)
def test_every_model_learns_and_survives_saving_and_compacting(name, topics, tmp_path):
    (texts, labels), (new_texts, new_labels) = topics(1500, THREE), topics(300, THREE, seed=1)
    model = fl.Model(name).fit(texts, labels)
    probabilities = model.predict_proba(new_texts)
    assert model.score(new_texts, new_labels) > 0.85
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(model.predict(new_texts), model.classes_[probabilities.argmax(axis=1)])
    model.save(tmp_path / "m.fl")
    for twin in (fl.load(tmp_path / "m.fl"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict_proba(new_texts), probabilities)
    model.compact().save(tmp_path / "small.fl")
    assert np.abs(fl.load(tmp_path / "small.fl").predict_proba(new_texts) - probabilities).mean() < 0.02


def test_threads_memory_and_batches_do_not_change_the_model(topics, tsv, monkeypatch, tmp_path):
    texts, labels = topics(12_000)
    wanted = fl.Model(threads=1).fit(texts, labels).predict_proba(texts[:200])
    np.testing.assert_array_equal(fl.train(tsv(texts, labels), threads=4).predict_proba(texts[:200]), wanted)
    monkeypatch.setattr("fastlearn._data._batch._PART_SIZE", 30_000)
    np.testing.assert_array_equal(
        fl.Model(threads=4, memory="2MB").fit(texts, labels).predict_proba(texts[:200]), wanted
    )
    assert not np.array_equal(fl.Model(seed=1).fit(texts, labels).predict_proba(texts[:200]), wanted)


@pytest.mark.parametrize("name", STREAMING)
def test_saving_between_batches_changes_nothing(name, topics, tmp_path):
    first, second = topics(700), topics(700, THREE, seed=1)
    straight = fl.Model(name).partial_fit(*first)
    straight.save(tmp_path / "m.fl")
    resumed = fl.load(tmp_path / "m.fl").partial_fit(*second)
    np.testing.assert_array_equal(
        resumed.predict_proba(first[0]), straight.partial_fit(*second).predict_proba(first[0])
    )


@pytest.mark.parametrize("name", STREAMING)
def test_a_stream_may_start_with_one_row_and_bring_classes_later(name, topics):
    model = fl.Model(name, char_ngrams=0).partial_fit(["spam1 w1"], ["spam"])
    assert model.predict(["anything"]).tolist() == ["spam"]
    for seed in range(10):
        model.partial_fit(*topics(200, THREE if seed > 3 else ("ham", "spam"), seed))
    assert model.classes_.tolist() == list(THREE)
    assert model.score(*topics(500, THREE, seed=99)) > 0.85
    assert model.explain(top=1)["classes"]["promo"][0]["word"].startswith("promo")


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_or_unknown_document_gets_the_priors(name, topics):
    texts, labels = topics(1200, THREE, shares=[0.7, 0.2, 0.1])
    priors = np.unique(labels, return_counts=True)[1] / len(labels)
    np.testing.assert_allclose(
        fl.Model(name).fit(texts, labels).predict_proba(["", "qqq zzz"]), [priors] * 2, atol=1e-6
    )


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, pa.array])
def test_any_column_works_and_labels_keep_their_type(column, topics, tsv):
    texts, labels = topics(300)
    numbers = [10 if label == "ham" else 2 for label in labels]
    model = fl.Model().fit(column(texts), column(numbers))
    assert model.classes_.tolist() == [2, 10]
    assert model.evaluate(tsv(texts, numbers))["accuracy"] == model.score(column(texts), column(numbers)) > 0.95


def test_several_labels_a_row(topics):
    (left, a), (right, b) = topics(3000), topics(3000, ("red", "green", "blue"), seed=1)
    texts, labels = [f"{x} {y}" for x, y in zip(left, right, strict=True)], list(zip(a, b, strict=True))
    model = fl.Model().fit(texts, labels)
    assert set(model.predict(["spam1 spam2 blue3 blue4"])[0]) == {"spam", "blue"}
    assert model.evaluate(texts, labels)["micro_f1"] > 0.9
    assert set(model.partial_fit(["pink " * 3] * 300, [["pink"]] * 300).predict(["pink"])[0]) >= {"pink"}
    with pytest.raises(fl.DataError, match="several labels"):
        fl.Model(multi_label=False).fit(texts, labels)
    with pytest.raises(fl.ParameterError, match="MultinomialNB cannot"):
        fl.Model("nb").fit(texts, labels)


def test_a_matrix_with_a_huge_column_number_makes_a_small_model(tmp_path):
    X = sp.csr_matrix(([1.0, 1.0], [5, 2_000_000_000], [0, 1, 2]), (2, 2_000_000_001))
    fl.Model().fit(X, ["a", "b"]).save(tmp_path / "m.fl")
    assert (tmp_path / "m.fl").stat().st_size < 20_000
    assert fl.load(tmp_path / "m.fl").predict(X).tolist() == ["a", "b"]


@pytest.mark.parametrize("name", NAMES)
def test_four_documents_make_a_small_file(name, tmp_path):
    fl.Model(name).fit(["good film", "fine plot", "bad film", "dull plot"], list("ppnn")).save(tmp_path / "m.fl")
    assert (tmp_path / "m.fl").stat().st_size < 100_000


def test_class_and_sample_weights_move_the_decision(topics):
    (texts, labels), (new_texts, _) = topics(2000, shares=[0.9, 0.1]), topics(1000, seed=1)
    plain = fl.Model().fit(texts, labels)
    balanced = fl.Model(params={"class_weight": "balanced"}).fit(texts, labels)
    weighted = fl.Model().fit(texts, labels, [9 if label == "spam" else 1 for label in labels])
    shares = [model.predict_proba(new_texts)[:, 1].mean() for model in (plain, balanced, weighted)]
    assert shares[0] < min(shares[1:]) and shares[1] == pytest.approx(shares[2], abs=0.02)


@pytest.mark.parametrize("labels", [("ham", "spam"), THREE])
@pytest.mark.parametrize("name", STREAMING)
def test_the_words_shares_add_up_to_the_score_that_gives_the_probabilities(name, labels, topics):
    model, text = fl.Model(name).fit(*topics(1000, labels)), "Spam3, w1 w2 spam3 unheard"
    result, logs = model.explain(text), np.log(model.predict_proba([text])[0])
    assert (result["label"], result["words"][0]["word"]) == ("spam", "spam3")
    assert sum(word["share"] for word in result["words"]) + result["bias"] == pytest.approx(result["score"])
    gaps, bend = logs[-1] - logs, model._state.learner.link().bend
    gaps = np.expm1(bend * gaps) / bend if bend else gaps  # the link shrinks large gaps, which this undoes
    assert result["score"] == pytest.approx(gaps[0] if len(labels) == 2 else gaps.mean(), rel=1e-3)
    assert ("log-odds" in result["score_meaning"]) == (len(labels) == 2)
    assert result["runner_up"] == {
        "label": labels[np.argsort(logs)[-2]],
        "probability": pytest.approx(np.exp(np.sort(logs)[-2])),
    }


def test_a_forest_is_explained_by_importances(topics):
    words = [entry["word"] for entry in fl.Model("forest").fit(*topics(1500)).explain(top=5)["importances"]]
    assert len(words) == 5 and all("am" in word for word in words)


def test_without_words_no_text_is_in_the_file_or_the_pickle(topics, tmp_path):
    model = fl.Model(words=False).fit(*topics(300))
    model.save(tmp_path / "m.fl")
    assert b"spam1" not in pickle.dumps(fl.load(tmp_path / "m.fl")) + pickle.dumps(model)
    assert model.explain("spam1")["words"][0]["word"] == "spam1"
    with pytest.raises(fl.ParameterError, match="words=False"):
        model.explain()


def test_a_threshold_is_kept_and_used(topics, tmp_path):
    model, (texts, labels) = fl.Model().fit(*topics(500, THREE)), topics(2000, THREE, seed=1)
    found = model.threshold(texts, labels, target="spam", min_recall=0.999)
    model.save(tmp_path / "m.fl")
    scores = fl.load(tmp_path / "m.fl").evaluate(texts, labels)["classes"]["spam"]
    assert (scores["precision"], scores["recall"]) == pytest.approx((found["precision"], found["recall"]))
    with pytest.warns(fl.errors.DataWarning, match="threshold was chosen before compacting"):
        model.compact()
    with pytest.warns(fl.errors.DataWarning, match="threshold was chosen before this batch"):
        model.partial_fit(["a new class that sorts first"], ["aaa"])
    np.testing.assert_array_equal(
        model.predict(texts) == "spam", model.predict_proba(texts)[:, -1] >= found["threshold"]
    )


def test_a_holdout_is_scored_and_not_learned(topics, tsv):
    texts, _ = topics(2000)
    model = fl.train(tsv(texts, np.random.default_rng(1).choice(["a", "b"], 2000)), holdout=0.25)
    assert model.holdout_["rows"] == 2000 - model.info()["rows"] == pytest.approx(500, abs=2)
    assert model.holdout_["accuracy"] < 0.6


@pytest.mark.parametrize("name", ["svm", "nb"])
def test_checkpoints_do_not_change_the_model_of_a_file(name, topics, tsv, tmp_path):
    path, texts = tsv(*topics(3000)), topics(100, seed=1)[0]
    fl.train(path, model=name, output=tmp_path / "m.fl", checkpoint_every=500)
    saved, plain = fl.load(tmp_path / "m.fl"), fl.train(path, model=name)
    np.testing.assert_array_equal(saved.predict_proba(texts), plain.predict_proba(texts))
    assert saved.explain() == plain.explain()


def test_an_update_without_old_classes_must_insist_and_a_failed_one_changes_nothing(topics, tsv):
    texts, labels = topics(500)
    model = fl.Model().fit(texts, labels)
    before = model.predict_proba(texts)
    with pytest.raises(fl.DataError, match=":3"):
        model.update(io.BytesIO(b'label,text\nham,fine\nspam,"never closed\nham,x\n'))
    np.testing.assert_array_equal(model.predict_proba(texts), before)
    with pytest.raises(fl.DataError, match=r"'ham'.*replay=False"):
        model.update(new := tsv(*topics(100, ("promo", "spam"))))
    model.update(new, replay=False)
    assert model.classes_.tolist() == list(THREE)


def test_in_little_memory_a_dense_table_keeps_the_commonest_features(topics):
    labels = [f"c{n}x" for n in range(200)]
    texts, labels = topics(6000, labels)
    small, full = (fl.Model(name, memory="50MB").fit(texts, labels).info()["features"] for name in ("pegasos", "svm"))
    assert small == 16_000_000 // (8 * 200 + 24) < full


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: fl.Model().fit(["a", "b"], ["x", "x"]), "only one class"),
        (lambda: fl.Model().fit(["a", "b"], ["x"]), "inconsistent"),
        (lambda: fl.Model().fit(["a", "b"], ["x", None]), "row 1 has no label"),
        (lambda: fl.Model().fit([], []), "no rows"),
        (lambda: fl.Model().predict(["a"]), "not fitted"),
        (lambda: fl.Model("perceptron").fit(["a", "b"], [0, 1]), "model must be one of"),
        (lambda: fl.Model(params={"depth": 3}).fit(["a", "b"], [0, 1]), "Invalid parameter 'depth'"),
        (lambda: fl.Model(memory="lots").fit(["a", "b"], [0, 1]), "memory must be"),
        (lambda: fl.Model("nb").fit([[1.0], [-1.0]], [0, 1]), "negative"),
        (lambda: fl.Model("forest").partial_fit(["a", "b"], [0, 1]), "all its rows at once"),
        (lambda: fl.Model().fit(["a", "b"], [0, 1]).predict("a"), "Put it in a list"),
        (lambda: fl.Model().fit(["a", "b"], [0, 1]).predict([[1.0]]), "trained on text"),
        (lambda: fl.Model().fit(["a", "b"], [0, 1]).compact().partial_fit(["a"], [0]), "serving only"),
    ],
)
def test_misuse_is_named(action, message):
    with pytest.raises(fl.FastlearnError, match=message):
        action()


def test_it_can_be_tuned_by_scikit_learn(topics):
    search = GridSearchCV(fl.Model(), {"bits": [8, 18]}, cv=2).fit(*topics(600))
    assert search.best_params_ == {"bits": 18}


def test_wrong_labels_get_fewer_passes_and_a_better_model(topics):
    (texts, labels), test = topics(3000), topics(3000, seed=1)
    flipped = np.random.default_rng(0).random(3000) < 0.2
    noisy = [
        {"ham": "spam", "spam": "ham"}[label] if flip else label for label, flip in zip(labels, flipped, strict=True)
    ]
    chosen, stated = fl.Model("svm").fit(texts, noisy), fl.Model(passes=10).fit(texts, noisy)
    assert (chosen._state.learner.estimator.n_iter_, stated._state.learner.estimator.n_iter_) == (1, 10)
    assert chosen.score(*test) > stated.score(*test) + 0.01
    np.testing.assert_array_equal(
        chosen.predict_proba(texts), fl.Model(passes=1).fit(texts, noisy).predict_proba(texts)
    )


def test_a_model_whose_buckets_are_its_slots_is_the_same_model(topics, tmp_path, monkeypatch):
    (texts, labels), more = topics(1000), topics(300, ("ham", "spam", "promo"), seed=1)
    settings = {"bits": 13, "passes": 1, "params": {"emphasis": 0}}
    usual = fl.Model(**settings).fit(texts, labels)
    monkeypatch.setattr("fastlearn._features._vocabulary._BEYOND_THE_CACHE", 0)
    monkeypatch.setattr("fastlearn._features._vocabulary._NEARLY_ALL", 0.3)
    fl.Model(**settings).fit(texts, labels).save(tmp_path / "full.fl")
    full = fl.load(tmp_path / "full.fl")
    assert usual._state.features.ids.size < full._state.features.ids.size == 1 << 13
    documents = [*more[0], "", "unheard of"]
    for change in (lambda m: m, lambda m: m.partial_fit(*more)):
        np.testing.assert_allclose(
            change(full).predict_proba(documents), change(usual).predict_proba(documents), atol=1e-4
        )
    assert np.mean(full.compact().predict(documents) == full.predict(documents)) > 0.97


@pytest.mark.parametrize("name", ["nb", fl.TreeAugmentedNB(), fl.GaussianNB()], ids=str)
def test_predicting_between_batches_of_known_words_changes_nothing(name):
    first, second = (["red apple", "blue sky"], ["a", "b"]), (["red apple"] * 9, ["b"] * 9)
    asked = fl.Model(name).partial_fit(*first)
    asked.predict(first[0])
    wanted = fl.Model(name).partial_fit(*first).partial_fit(*second).predict_proba(first[0])
    np.testing.assert_array_equal(asked.partial_fit(*second).predict_proba(first[0]), wanted)


def test_a_monitor_is_told_of_the_work_inside_its_block(topics, tsv):
    class Recorder(fl.Monitor):
        def reading(self, rows, fraction):
            seen.append(("reading", rows, fraction))

        def learning(self, progress):
            seen.append(("learning", progress.rows, progress.fraction))

    seen, path = [], tsv(*topics(500))
    with Recorder():
        fl.train(path, passes=2)
    fl.train(path, passes=3)
    assert (seen[0], seen[-1]) == (("reading", 500, 1), ("learning", 1000, 1))
