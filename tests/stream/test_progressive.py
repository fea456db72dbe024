"""Each row of a stream is scored before it is learned."""

import io

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss

import fastlearn as fl

LINEAR = [fl.LogisticRegression(), fl.LinearSVM(), fl.PegasosSVM(), fl.LogisticRegression(solver="sgd")]
BAYES = [fl.MultinomialNB(), fl.MultinomialNB(alpha=0.1, calibrate=True), fl.BernoulliNB(), fl.GaussianNB()]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", LINEAR + BAYES, ids=repr)
def test_the_scores_are_those_of_predicting_first(model, classes, matrix):
    (X, y), size = matrix(330, classes, width=60), 1 if model in LINEAR else 10
    model, given = clone(model).partial_fit(X[:30], y[:30]), []
    before = model.progressive_
    for first in range(30, 330, size):
        given += list(model.predict_proba(X[first : first + size]))
        model.partial_fit(X[first : first + size], y[first : first + size])
    after = model.progressive_
    hits, loss = (330 * after[name] - 30 * before[name] for name in ("accuracy", "log_loss"))
    assert list(after) == ["rows", "accuracy", "log_loss", "recent_accuracy"] and after["rows"] == 330
    assert hits == pytest.approx(np.count_nonzero(np.argmax(given, axis=1) == y[30:]))
    assert loss / 300 == pytest.approx(log_loss(y[30:], given), rel=0.25 if size == 1 else 0.03)


@pytest.mark.parametrize("classes", [2, 20])
@pytest.mark.parametrize("size", [2, 300])
def test_naive_bayes_scores_small_and_large_batches_as_it_would_predict_them(size, classes, matrix):
    (X, y), model = matrix(400, classes), fl.MultinomialNB(alpha=0.3, features="seen")
    before = model.partial_fit(X[:100], y[:100], range(classes)).progressive_["log_loss"]
    wanted = log_loss(y[100 : 100 + size], model.predict_proba(X[100 : 100 + size]), labels=range(classes))
    after = model.partial_fit(X[100 : 100 + size], y[100 : 100 + size]).progressive_["log_loss"]
    assert ((100 + size) * after - 100 * before) / size == pytest.approx(wanted, rel=1e-4)


def test_the_curve_has_what_was_reported_whatever_the_batches_and_the_file_keeps_it(matrix, stream, reloaded):
    X, y = matrix(3000, 3)
    whole, cut = fl.LinearSVM().partial_fit(X, y), fl.LinearSVM()
    stream(cut, X[:1024], y[:1024], 7, predicts=False)
    early, curve = cut.progressive_, whole.progressive_curve_
    assert {name: values[curve["rows"] == 1024][0] for name, values in curve.items()} == pytest.approx(early)
    stream(cut := reloaded(cut), X[1024:2000], y[1024:2000], 500)
    middle = cut.progressive_
    after = cut.partial_fit(X[2000:], y[2000:]).progressive_
    assert after == pytest.approx(whole.progressive_) and curve["rows"][-1] == 3000 and len(curve["rows"]) < 150
    assert after["recent_accuracy"] == pytest.approx(3 * after["accuracy"] - 2 * middle["accuracy"])


def test_only_a_stream_has_them_and_rows_without_weight_do_not_count(topics, reloaded):
    model = fl.Model("svm", bits=16).fit(*topics(100))
    assert model.progressive_ is None and "progressive" not in model.info()
    model.partial_fit(*topics(50, seed=1), sample_weight=np.arange(50) % 5)
    assert model.progressive_["rows"] == 40 and reloaded(model).info()["progressive"] == model.progressive_


@pytest.mark.parametrize("several", [False, True])
def test_shortlists_of_many_classes_give_the_scores_of_whole_tables(several, monkeypatch):
    monkeypatch.setattr("fastlearn._learning._plan.DENSE_BYTES", 0)
    random, found = np.random.default_rng(0), []
    names = random.integers(600, size=(2400, 2))
    texts = [f"a{a} {f'b{b}' * several} w{random.integers(9000)}" for a, b in names]
    labels = [list({a, b}) if several else a for a, b in names.tolist()]
    for fewest in (50, 1 << 20):
        monkeypatch.setattr("fastlearn._linear.online._sparse_weights._FEWEST_TO_SORT", fewest)
        found.append(fl.Model("svm", char_ngrams=0, bits=16).partial_fit(texts, labels))
    assert found[0].info()["plan"]["lists"] and found[0].progressive_["recent_accuracy"] > 0.4
    assert found[0].progressive_ == pytest.approx(found[1].progressive_, rel=0.01)


def test_each_checkpoint_prints_them(topics, tsv, listen, tmp_path):
    pipe = io.BufferedReader(io.BytesIO(tsv(*topics(500)).read_bytes()))
    with listen() as said:
        scores = fl.train(pipe, output=tmp_path / "m.fl", checkpoint_every=200, bits=16).progressive_
    lines = [line for line in said.lines if line.startswith("Checkpoint")]
    assert len(lines) == 3 and f"500 rows. Progressive accuracy {scores['accuracy']:.1%}" in lines[-1]


def test_the_plot_has_a_line_for_each_model(matrix):
    from matplotlib.figure import Figure

    X, y = matrix(600)
    models = {"svm": fl.LinearSVM().partial_fit(X, y), "pegasos": fl.PegasosSVM().partial_fit(X, y)}
    ax = fl.plots.progressive(models, ax=Figure().subplots(), score="log_loss")
    ends = {line.get_label(): line.get_xydata()[-1].tolist() for line in ax.get_lines()}
    assert ends == {name: [600, model.progressive_["log_loss"]] for name, model in models.items()}
    with pytest.raises(fl.DataError, match="fitted has learned no stream"):
        fl.plots.progressive({"fitted": fl.LinearSVM().fit(X, y)}, ax=ax)
