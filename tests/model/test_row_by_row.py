"""Streams of single rows, which put off whatever takes a pass over the model."""

import io

import numpy as np
import pytest
from scipy import sparse

import fastlearn as fl


def documents(n_rows, n_classes, seed):
    generator = np.random.default_rng(seed)
    labels, words = generator.integers(n_classes, size=n_rows), generator.integers(20_000, size=(n_rows, 12))
    words[:, :2] = 3 * labels[:, None] + generator.integers(5, size=(n_rows, 2))
    return [" ".join(f"w{word}" for word in row) for row in words.tolist()], labels.tolist()


def teach(model, texts, labels, predicting=False):
    for text, label in zip(texts, labels, strict=True):
        if predicting:
            model.predict([text])
        model.partial_fit([text], [label])
    return model


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", ["svm", "pegasos", "nbsvm", "nb"])
def test_neither_saving_nor_predicting_changes_what_is_learned(name, n_classes, tmp_path):
    first, later, (test, _) = documents(7, n_classes, 1), documents(45, n_classes + 1, 2), documents(300, n_classes, 3)
    plain, saved = (fl.Model(name, bits=16).fit(*documents(900, n_classes, 0)) for _ in range(2))
    teach(plain, *first)
    teach(saved, *first, predicting=True).save(tmp_path / "model.fl")
    saved = fl.load(tmp_path / "model.fl")
    assert np.array_equal(plain.predict_proba(test), saved.predict_proba(test))
    teach(plain, *later)
    teach(saved, *later, predicting=True)
    assert np.array_equal(plain.predict_proba(test), saved.predict_proba(test))


def test_a_row_scales_its_new_features_as_a_batch_would():
    X = sparse.random(200, 4000, 0.005, "csr", random_state=0) * 50
    model = fl.LinearSVM().partial_fit(X, np.arange(200) % 2)
    new = np.flatnonzero(X.getnnz(axis=0) == 0)[:2]
    model.partial_fit(sparse.csr_matrix(([3.0, 300.0], new, [0, 2]), (1, 4000)), [1])
    small, large = model.coef_[0, new]
    assert small > 0 and 3 * small == pytest.approx(300 * large)


@pytest.mark.parametrize("name", ["svm", "logistic", "pegasos", "nbsvm", "nb"])
def test_a_message_in_a_list_is_answered_and_learned_as_one_in_a_tuple_is(name, topics):
    """A list takes the short way."""
    texts, labels = topics(300, ("ham", "spam", "promo"))
    texts[50:55] = "", "ＦＲＥＥ 免费 £10 \ud800", "zq xv", "long " * 2000, "é" * 1500
    short, usual, files = fl.Model(name), fl.Model(name), [io.BytesIO(), io.BytesIO()]
    for row, (text, label) in enumerate(zip(texts, labels, strict=True)):
        assert not row or short.predict([text]).tolist() == usual.predict((text,)).tolist()
        short.partial_fit([text], [label])
        usual.partial_fit((text,), (label,))
    short.save(files[0])
    usual.save(files[1])
    assert files[0].getvalue() == files[1].getvalue()
