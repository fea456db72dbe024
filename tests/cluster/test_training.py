"""A cluster gives the model of one machine, or one as good."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl
from fastlearn._cluster import _rounds
from fastlearn.errors import DataError, DataWarning, ParameterError

SMALL = {"bits": 16, "char_ngrams": 0}


@pytest.fixture(scope="module")
def news(tmp_path_factory, corpus, write_rows):
    """20news in four shards, sorted by label, that cannot be cut further."""
    texts, labels = corpus("20news", "train")
    rows, folder = sorted(zip(labels, texts, strict=True), key=lambda row: row[0]), tmp_path_factory.mktemp("news")
    size = -(-len(rows) // 4)
    return [write_rows(folder / f"{k}.tsv.gz", rows[size * k : size * (k + 1)]) for k in range(4)]


def both(client, data, **options):
    return fl.train(data, **options), fl.train(data, client=client, **options)


def test_naive_bayes_on_sorted_news_is_the_single_machine_model(client, news, corpus):
    alone, together = both(client, news, model="nb")
    texts = corpus("20news", "test")[0][::10]
    assert together.info() | {"plan": None} == alone.info() | {"plan": None}  # the plan counts the copies
    np.testing.assert_allclose(together.predict_proba(texts), alone.predict_proba(texts), atol=1e-6)


@pytest.mark.parametrize(("model", "points"), [("svm", 1), ("logistic", 1), ("forest", 2)])
def test_accuracy_on_sorted_news_is_close_to_one_machines(client, news, corpus, model, points):
    options = {"ngrams": 1, "char_ngrams": 0} | ({"n_estimators": 40} if model == "forest" else {})
    alone, together = (m.score(*corpus("20news", "test")) for m in both(client, news, model=model, **options))
    assert together > alone - points / 100


@pytest.mark.parametrize("data", ["whole.tsv", "part*.tsv.gz", "part0.tsv.gz part3.tsv.gz"])
def test_naive_bayes_is_exact_however_the_input_is_cut(client, topics, make_rows, data):
    paths = [topics / name for name in data.split()]
    alone, together = both(client, paths, model="nb", class_weight="balanced", memory="1MB", seed=3, **SMALL)
    texts = [text for _, text in make_rows(200, seed=2)]
    np.testing.assert_allclose(together.predict_proba(texts), alone.predict_proba(texts), atol=1e-6)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("whole.tsv", {"model": "svm", "passes": 1}),
        ("whole.tsv", {"model": "logistic", "l1": 1e-5, "class_weight": "balanced"}),
        ("part*.tsv.gz", {"model": "logistic", "solver": "sgd"}),
        ("part*.tsv.gz", {"model": "pegasos"}),
        ("part*.tsv.gz", {"model": "nbsvm"}),
        ("part*.tsv.gz", {"model": "svm", "multi_label": True}),
    ],
)
def test_linear_models_are_as_accurate_and_as_calibrated_as_on_one_machine(client, topics, data, options):
    models = both(client, topics / data, **options, **SMALL)
    alone, together = (model.evaluate(topics / "test.tsv") for model in models)
    assert models[1].info() | {"plan": None} == models[0].info() | {"plan": None}
    assert together["precision_at_1"] > alone["precision_at_1"] - 0.015
    assert together["log_loss"] < alone["log_loss"] * 1.06


def test_blocks_exchanged_in_many_steps_teach_as_much(client, topics, monkeypatch):
    monkeypatch.setattr(_rounds, "_EXCHANGED_ENTRIES", 20_000)
    models = both(client, topics / "part*.tsv.gz", passes=1, **SMALL)
    alone, together = (model.evaluate(topics / "test.tsv")["accuracy"] for model in models)
    assert together > alone - 0.015


def test_the_model_is_saved_explained_and_updated_like_any_other(client, topics, tmp_path):
    fl.train(topics / "part*.tsv.gz", client=client, output=tmp_path / "model.fl", **SMALL)
    model = fl.load(tmp_path / "model.fl")
    for topic, words in enumerate(model.explain(top=3)["classes"].values()):
        assert [int(word["word"][1:]) // 40 for word in words] == [topic] * 3
    assert model.update(topics / "test.tsv").info()["rows"] == 12_000


def test_parquet_row_groups_are_shared_out(client, topics, make_rows, tmp_path):
    labels, texts = zip(*make_rows(8000), strict=True)
    pq.write_table(pa.table({"label": labels, "text": texts}), tmp_path / "rows.parquet", row_group_size=500)
    together = fl.train(tmp_path / "rows.parquet", model="nb", client=client, **SMALL)
    alone = fl.train(topics / "whole.tsv", model="nb", **SMALL)
    np.testing.assert_allclose(together.predict_proba(texts[::50]), alone.predict_proba(texts[::50]), atol=1e-6)


@pytest.mark.parametrize("model", ["svm", "nb"])
def test_numeric_rows_train_too(client, data_file, model):
    path = data_file("files/svmlight/a9a")
    alone, together = (m.evaluate(path)["accuracy"] for m in both(client, path, model=model))
    assert together == pytest.approx(alone, abs=0.01)


@pytest.mark.parametrize("model", ["svm", "nb", "forest"])
def test_fewer_rows_than_workers_need_still_train(client, tmp_path, write_rows, model):
    path = write_rows(tmp_path / "few.tsv", [("spam", "win a prize"), ("ham", "see you at noon")] * 2)
    assert fl.train(path, model=model, client=client, **SMALL).predict(["win a prize"]).tolist() == ["spam"]


def test_a_forest_whose_rows_do_not_fit_grows_on_random_shares(client, topics, make_rows, write_rows, tmp_path):
    monitor, said = fl.Monitor(), []
    monitor.notify = said.append
    options = {"model": "forest", "n_estimators": 31, "memory": "5MB", "ngrams": 1, **SMALL}
    with monitor:
        model = fl.train(topics / "part*.tsv.gz", client=client, **options)
    share = float(re.search(r"a random ([\d.]+)% of rows", " ".join(said))[1]) / 100
    assert share < 0.9
    assert len(model._state.learner.estimator.estimators_) == 31
    assert model.info()["rows"] == sum(model.info()["class_rows"].values()) == 8000

    # A forest's votes lean to the common topics: one machine's, or scikit-learn's, recalls under a fifth of the rarest.
    # So the measure is one machine's forest on an equal random share.
    rows = np.array(make_rows(8000))[np.random.default_rng(0).random(8000) < share]
    alone = fl.train(write_rows(tmp_path / "share.tsv", rows), **options | {"memory": None})
    truth, unseen = np.array(make_rows(40_000, seed=1)).T
    ours, theirs = (m.predict_proba(unseen.tolist()) for m in (model, alone))
    for k, topic in enumerate(model.classes_):
        recall, peers = (np.mean(votes[truth == topic].argmax(axis=1) == k) for votes in (ours, theirs))
        assert recall > peers - 0.05  # another seed or share moves a recall by up to 0.03
    # The mean vote is the topics' mix in the rows learned. The file is sorted, so an unfair share would shift it.
    # Three standard errors of a share of 6,000 rows are 0.02.
    np.testing.assert_allclose(ours.mean(axis=0), [0.4, 0.3, 0.2, 0.1], atol=0.02)


def test_a_bad_row_in_a_byte_range_is_reported_by_file_and_line(client, topics, tmp_path):
    lines = (topics / "whole.tsv").read_bytes().splitlines(keepends=True)
    lines[7000] = b"no tab here\n"
    (tmp_path / "bad.tsv").write_bytes(b"".join(lines))
    with pytest.raises(DataError, match=r"bad\.tsv:7001: "):
        fl.train([topics / "part0.tsv.gz", tmp_path / "bad.tsv"], client=client, **SMALL)
    with pytest.warns(DataWarning, match=r"Skipped 1 row.*bad\.tsv:7001"):
        assert fl.train(tmp_path / "bad.tsv", client=client, skip_bad_rows=True, **SMALL).info()["rows"] == 7999


def test_one_class_is_refused_as_on_one_machine(client, topics):
    with pytest.raises(DataError, match="only one class"):
        fl.train(topics / "part0.tsv.gz", client=client, **SMALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tree"}, r"tree \(DecisionTreeClassifier\) cannot scale out"),
        ({"model": "boost"}, r"boost \(GradientBoostingClassifier\) cannot scale out"),
        ({"model": "logistic", "solver": "newton"}, "LogisticRegression cannot scale out with an exact solver"),
        ({"model": "forest", "oob_score": True}, "no oob_score"),
    ],
)
def test_a_model_that_cannot_scale_out_is_refused_by_name(topics, options, message):
    with pytest.raises(ParameterError, match=message):
        fl.train(topics / "whole.tsv", workers=2, **options)


@pytest.mark.parametrize("model", ["svm", "logistic"])
def test_on_noisy_labels_a_cluster_stops_early_and_calibrates_as_one_machine_does(
    client, corpus, tmp_path, write_rows, model
):
    (texts, labels), test = corpus("zh_shopping", "train"), corpus("zh_shopping", "test")
    other, flipped = (
        dict(zip(sorted(set(labels)), sorted(set(labels))[::-1], strict=True)),
        np.random.default_rng(0).random(8000) < 0.2,
    )
    rows = [(other[y] if flip else y, text) for text, y, flip in zip(texts, labels, flipped, strict=False)]
    alone, together = both(client, write_rows(tmp_path / "noisy.tsv", rows), model=model)
    assert [m._state.learner.estimator.n_iter_ for m in (alone, together)] == [1, 1]
    assert together.validation_["rows"] == pytest.approx(alone.validation_["rows"], abs=6)
    assert together.score(*test) > alone.score(*test) - 0.01


def test_copies_in_different_partitions_are_validated_together(client, tmp_path, write_rows):
    random = np.random.default_rng(0)
    rows = [(random.choice(["a", "b"]), " ".join(f"w{w}" for w in random.integers(0, 5000, 12))) for _ in range(3000)]
    files = [write_rows(tmp_path / f"{k}.tsv.gz", rows) for k in range(2)]
    with pytest.warns(DataWarning, match="no better than the baseline"):
        assert fl.train(files, client=client, **SMALL).validation_["precision_at_1"] < 0.58


@pytest.mark.parametrize("model", ["svm", "nb"])
def test_a_rare_class_in_one_partition_gets_its_rate(client, topics, make_rows, tmp_path, write_rows, model):
    def rare(rows):
        return [
            ("rare" if y == "topic3" else "usual", text)
            for k, (y, text) in enumerate(rows)
            if y != "topic3" or not k % 20
        ]

    trained = fl.train(write_rows(tmp_path / "rare.tsv", rare(make_rows(60_000))), client=client, model=model, **SMALL)
    labels, texts = zip(*rare(make_rows(40_000, seed=1)), strict=True)
    assert 0.8 < trained.predict_proba(texts)[:, 0].sum() / labels.count("rare") < 1.25


def test_a_table_that_needs_trees_gets_them(client, tmp_path):
    x, z = np.random.default_rng(0).uniform(-1, 1, (2, 400)).round(3)
    pq.write_table(
        pa.table({"x": x, "z": z, "label": (x > 0.2) == (z > 0)}), tmp_path / "t.parquet", row_group_size=100
    )
    model = fl.train(tmp_path / "t.parquet", client=client)
    assert model.info()["model"] != "svm" and model.evaluate(tmp_path / "t.parquet")["accuracy"] > 0.95
