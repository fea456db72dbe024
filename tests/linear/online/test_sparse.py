"""Sparse weights: the lists against plain Python, and all that a model with many classes must be able to do."""

import copy
import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest
from scipy.sparse import random as random_matrix

import fastlearn as fl
from data_gen import tagged_titles, titles
from fastlearn._data import Examples, check_matrix
from fastlearn._learning import _plan
from fastlearn._linear.online import ADAGRAD, SQUARED_HINGE, Rule, _list_steps
from fastlearn._linear.online._lists import STORED
from fastlearn._linear.online._sparse_weights import SparseWeights
from fastlearn._linear.online._weights import Weights

CLASSES = 600
TRAIN, TEST = titles(12_000, CLASSES), titles(1000, CLASSES, seed=1)
RULE = Rule(ADAGRAD, SQUARED_HINGE, 0.3, 0.1, bias_rate=0.1)


def is_sparse(model):
    return (model._state.learner if isinstance(model, fl.Model) else model._learner).weights.is_sparse


def as_file(texts, labels):
    return io.BytesIO("".join(["label\ttext\n", *map("{}\t{}\n".format, labels, texts)]).encode())


def random_examples(outputs, rows=300, width=40):
    X = random_matrix(rows, width, density=0.1, format="csr", random_state=0, dtype=np.float32)
    return Examples.of(check_matrix(X), np.random.default_rng(0).integers(outputs, size=rows)), X.toarray()


def learned(examples, outputs, most_bytes=1 << 24):
    weights = SparseWeights(examples.rows.width, outputs, RULE, most_bytes)
    weights.learn(examples, np.arange(examples.rows.n_rows), 1.0, 1)
    return weights


@pytest.fixture(scope="module")
def model():
    return fl.Model("svm").fit(*TRAIN)


@pytest.fixture(scope="module")
def matrices():
    vectorizer = fl.TextVectorizer().fit(TRAIN[0])
    return vectorizer.transform(TRAIN[0]), np.array(TRAIN[1]), vectorizer.transform(TEST[0]), np.array(TEST[1])


@pytest.mark.parametrize("outputs", [5, 100, 5000])
def test_the_steps_are_those_of_plain_python(outputs):
    examples, X = random_examples(outputs, rows=300 if outputs < 1000 else 150)
    w, squares = np.zeros((2, X.shape[1], outputs))
    bias, bias_squares = np.full(outputs, -1.0), np.zeros(outputs)
    for x, true in zip(X, examples.labels, strict=True):
        scores = x @ w + bias
        wrong = [k for k in np.argsort(-scores) if k != true and x @ w[:, k] and scores[k] > -1]
        for k in [true, *wrong[: _list_steps.RIVALS]]:
            derivative = min(scores[k] - 1, 0) if k == true else scores[k] + 1
            bias_squares[k] += derivative**2
            bias[k] -= RULE.bias_rate * derivative / np.sqrt(bias_squares[k] + RULE.floor)
            gradient = derivative * x * (k == true or derivative > _list_steps._WORTH_A_WEIGHT or squares[:, k] > 0)
            squares[:, k] += gradient**2
            w[:, k] -= RULE.rate * gradient / np.sqrt(squares[:, k] + RULE.floor)
    weights = learned(examples, outputs)
    np.testing.assert_allclose(weights.form().dense(), w, atol=1e-4)
    np.testing.assert_allclose(weights.scores(examples.rows), X @ w + bias, atol=1e-3)


def test_a_full_table_drops_its_smallest_weights_and_stays_whole():
    examples, X = random_examples(1000, rows=3000, width=400)
    weights = learned(examples, 1000, most_bytes=200_000)
    form = weights.form()
    assert 4000 < form.weights.nnz == weights._counts[STORED] < 200_000 / 12
    assert weights._words.nbytes <= 1.25 * 200_000  # in so small a table, one row may need a quarter more
    np.testing.assert_allclose(weights.scores(examples.rows), X @ form.dense() + form.bias, atol=1e-3)


def test_lists_merge_as_dense_tables_do():
    examples, _ = random_examples(8)
    dense = [Weights(40, 8, RULE) for _ in range(2)]
    for weights, order in zip(dense, np.split(np.arange(300), [20]), strict=True):
        weights.learn(examples, order, 1.0, 1)
    sparse, slots = [SparseWeights.of(weights, 1 << 24) for weights in dense], np.arange(40)[::-1]
    np.testing.assert_allclose(sparse[1].scores(examples.rows), dense[1].scores(examples.rows), atol=1e-5)
    for first, second in (dense, sparse):
        first.merge(second, slots)
    np.testing.assert_allclose(sparse[0].form().dense(), dense[0].form().weights, atol=1e-5)


@pytest.mark.parametrize("outputs", [5, 16, 21])
def test_a_dense_table_turns_into_lists_of_its_most_salient_weights(outputs):
    dense = Weights(40, outputs, RULE)
    dense.learn(random_examples(outputs)[0], np.arange(300), 1.0, 1)
    weights, saliences = dense.state[:, 0], dense.state[:, 0] ** 2 * dense.state[:, 1]
    np.testing.assert_array_equal(SparseWeights.of(dense, 1 << 24).form().dense(), weights)
    pruned = SparseWeights.of(dense, 1 << 24, lost=0.05).form().dense()
    kept = pruned != 0
    np.testing.assert_array_equal(pruned[kept], weights[kept])
    assert saliences[kept].min() >= saliences[~kept].max() and 0.04 < saliences[~kept].sum() / saliences.sum() < 0.055


def test_a_few_classes_are_learned_densely_and_kept_sparsely(monkeypatch):
    texts, labels = TRAIN[0][:2000], [int(label[1:]) % 20 for label in TRAIN[1][:2000]]
    dense = fl.Model("svm").fit(texts, labels)
    monkeypatch.setattr(_plan, "DENSE_BYTES", 1 << 10)
    sparse = fl.Model("svm").fit(texts, labels)
    assert is_sparse(sparse) and not is_sparse(dense)
    np.testing.assert_allclose(sparse.predict_proba(TEST[0]), dense.predict_proba(TEST[0]), atol=0.05)
    assert sparse.partial_fit(["brand new words"] * 20, [20] * 20).predict(["brand new words"]).tolist() == [20]


def test_a_thousand_labels_get_two_passes_and_stay_calibrated():
    model = fl.Model("svm").fit(*tagged_titles(12_000, 1200))
    scores = model.evaluate(*tagged_titles(2000, 1200, seed=1))
    assert model._state.learner.estimator.n_iter_ == 2
    assert scores["precision_at_1"] > 0.9 and scores["calibration_error"] < 0.05


def test_the_data_chooses_the_storage(model, matrices):
    X, y = matrices[:2]
    assert is_sparse(model) and is_sparse(fl.LinearSVM(passes=1).fit(X, y))
    assert not is_sparse(fl.Model("svm").fit(*titles(200, 20)))
    assert not is_sparse(fl.LinearSVM(passes=1, l2=1e-6).fit(X[:2000], y[:2000]))
    embeddings = np.random.default_rng(0).normal(size=(10, 3000))
    assert not is_sparse(fl.LinearSVM().partial_fit(embeddings, np.arange(10), classes=np.arange(3000)))


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("name", ["svm", "logistic"])
def test_many_classes_are_learned_and_calibrated(name, multi_label):
    model = fl.Model(name, multi_label=multi_label).fit(*TRAIN)
    scores = model.evaluate(*TEST)
    assert is_sparse(model) and scores["precision_at_1"] > 0.95 and scores["calibration_error"] < 0.05


def test_saving_between_batches_changes_nothing_even_when_weights_are_evicted(tmp_path):
    kept, saved = fl.Model(memory="20MB", char_ngrams=0), fl.Model(memory="20MB", char_ngrams=0)
    texts, labels = titles(120_000, 3000)
    for first in range(0, 120_000, 40_000):
        for each in (kept, saved):
            each.partial_fit(texts[first : first + 40_000], labels[first : first + 40_000])
        saved.save(tmp_path / "m.fl")
        saved = pickle.loads(pickle.dumps(fl.load(tmp_path / "m.fl")))
    weights = kept._state.learner.weights
    assert weights._counts[STORED] > 0.75 * weights._most_weights
    np.testing.assert_array_equal(kept.predict_proba(texts[:50]), saved.predict_proba(texts[:50]))


@pytest.mark.parametrize("first_classes", [1, 2, 20])
def test_a_stream_turns_sparse_as_its_classes_grow(matrices, first_classes):
    X, y, X_test, y_test = matrices
    early = np.isin(y, np.unique(y)[5 : 5 + first_classes])
    model = fl.LinearSVM().partial_fit(X[early], y[early])
    assert not is_sparse(model)
    for part in np.array_split(np.arange(len(y)), 8):
        model.partial_fit(X[part], y[part])
    assert is_sparse(model) and model.score(X_test, y_test) > 0.93


def test_new_classes_leave_the_old_ones_scores(matrices):
    X, y, X_test, _ = matrices
    model = fl.LinearSVM(passes=1).fit(X, y)
    before, classes = model.decision_function(X_test), model.classes_
    model.partial_fit(X[:1], y[:1], classes=["a", "c10x", "z"], sample_weight=[1e-30])
    np.testing.assert_allclose(model.decision_function(X_test)[:, np.isin(model.classes_, classes)], before, atol=1e-5)


@pytest.mark.parametrize("cut", [6000, 200, 11_800], ids=["both sparse", "into dense", "from dense"])
def test_parts_merge(matrices, cut):
    X, y, X_test, y_test = matrices
    first, second = (fl.LinearSVM(passes=2).fit(X[part], y[part]) for part in (slice(cut), slice(cut, None)))
    before = second.decision_function(X_test)
    assert is_sparse(first.merge(second)) and first.score(X_test, y_test) > 0.93
    np.testing.assert_array_equal(second.decision_function(X_test), before)


def test_settings_that_need_a_dense_table_are_refused_later(matrices):
    X, y = matrices[:2]
    model = fl.LinearSVM(passes=1).fit(X, y)
    for setting in ({"batch_size": 4}, {"l2": 0.1}):
        with pytest.raises(fl.ParameterError, match=r"sparse weights|penalty"):
            copy.deepcopy(model).set_params(**setting).partial_fit(X[:8], y[:8])


def test_update_teaches_new_classes_in_little_memory(model):
    new, new_test = titles(3000, 100, prefix="n"), titles(500, 100, seed=1, prefix="n")
    updated = copy.deepcopy(model).set_params(memory="50MB").update(as_file(*new), replay=as_file(*TRAIN))
    assert updated.score(*new_test) > 0.95 and updated.score(*TEST) > 0.95


def test_a_dense_table_that_is_full_turns_sparse_and_goes_on_learning(monkeypatch):
    with monkeypatch.context() as patch:  # as a file of format 1 has it
        patch.setattr(_plan, "FEWEST_LISTED", np.inf)
        model = fl.Model("svm", memory="250MB").fit(*TRAIN)
    assert not is_sparse(model)
    model.update(as_file(*titles(3000, 100, prefix="n")), replay=as_file(*TRAIN))
    assert model.score(*titles(500, 100, seed=1, prefix="n")) > 0.95 and model.score(*TEST) > 0.95


def test_explanations_add_up_and_name_each_classs_words(model):
    found = model.explain(TEST[0][0])
    assert found["label"] == TEST[1][0]
    assert found["bias"] + sum(word["share"] for word in found["words"]) == pytest.approx(found["score"], abs=1e-4)
    own = " ".join(text for text, label in zip(*TRAIN, strict=True) if label == "c7")
    assert all(word["word"] in own for word in model.explain(top=3)["classes"]["c7"])


def test_a_compact_copy_is_small_in_memory_and_predicts_alike(model, tmp_path):
    small = model.compact(output=tmp_path / "small.fl")
    loaded = fl.load(tmp_path / "small.fl")
    np.testing.assert_array_equal(loaded.predict_proba(TEST[0]), small.predict_proba(TEST[0]))
    assert np.mean(loaded.predict(TEST[0]) == model.predict(TEST[0])) > 0.99
    assert len(pickle.dumps(loaded._state.learner)) < CLASSES * loaded.info()["features"]  # dense is 9 times that
    assert loaded.explain(TEST[0][0])["label"] == TEST[1][0]


def test_a_file_that_names_a_class_beyond_the_last_is_refused(model, tmp_path):
    model.save(tmp_path / "good.fl")
    with zipfile.ZipFile(tmp_path / "good.fl") as good, zipfile.ZipFile(tmp_path / "bad.fl", "w") as bad:
        for name in good.namelist():
            content = good.read(name)
            array = np.load(io.BytesIO(content)) if name.endswith(".npy") else np.zeros(0)
            if (array.dtype, array.size) == (np.uint16, model._state.learner.weights._counts[STORED]):
                content = content[:-2] + CLASSES.to_bytes(2, "little")
            bad.writestr(name, content)
    with pytest.raises(fl.ModelFileError, match="out of range in 'columns'"):
        fl.load(tmp_path / "bad.fl")


@pytest.mark.parametrize("name", ["logistic", "pegasos", "nbsvm", "nb"])
def test_small_pieces_change_no_byte_of_a_file(name, monkeypatch, tmp_path):
    model = fl.Model(name, char_ngrams=0, memory="1MB").fit(*titles(1200, 40 if name in ("pegasos", "nbsvm") else 600))
    twin = copy.deepcopy(model)
    model.save(tmp_path / "whole.fl")
    monkeypatch.setattr("fastlearn._linear.online._table._CELLS_AT_ONCE", 5000)
    monkeypatch.setattr("fastlearn._linear.online._sparse_weights._AT_ONCE", 700)
    monkeypatch.setattr("fastlearn._bayes._count_lists._AT_ONCE", 700)
    twin.save(tmp_path / "pieces.fl")
    assert (tmp_path / "pieces.fl").read_bytes() == (tmp_path / "whole.fl").read_bytes()


@pytest.mark.parametrize("kind", [fl.LinearSVM, fl.PegasosSVM, fl.NBSVM])
def test_dense_tables_merge_alike_in_small_pieces(kind, monkeypatch):
    X = np.random.default_rng(0).poisson(np.arange(60) % 7 * 30 + 1, (200, 60)).astype(float)  # some are centred
    X[:100, :20] = 0
    y = X[:, [30, 37, 44]].argmax(axis=1)
    parts = kind().fit(X[:100], y[:100]), kind().fit(X[100:], y[100:] + 1)
    whole = copy.deepcopy(parts[0]).merge(parts[1])
    monkeypatch.setattr("fastlearn._linear.online._table._CELLS_AT_ONCE", 1)
    np.testing.assert_allclose(parts[0].merge(parts[1]).decision_function(X), whole.decision_function(X), atol=1e-4)


def test_new_classes_and_saving_copy_no_large_part_of_the_lists(model, monkeypatch, tmp_path):
    monkeypatch.setattr("fastlearn._linear.online._sparse_weights._AT_ONCE", 1000)
    estimator = copy.deepcopy(model._state.learner.estimator)
    tracemalloc.start()
    estimator._learner.make_room(np.append(estimator.classes_, "z"), estimator._learner.columns)
    estimator.save(tmp_path / "model.fl")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 12 * estimator._learner.weights._counts[STORED]
