"""`--model auto`: what the pilot chooses, what it leaves alone, and that no size of input makes the model worse."""

import io
import runpy

import numpy as np
import pandas as pd
import pytest

import fastlearn as fl
from fastlearn._labels import as_batch
from fastlearn._learning import plan
from fastlearn._read._reader import Reader
from fastlearn._reading import ReadOptions
from fastlearn._system import Budget
from fastlearn._training import FairSample, _indexed, _sample, _trees
from fastlearn.errors import ParameterError

LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))


def spelled(rows, seed=0):
    """Words that never recur, so that only their letters tell the class."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, 2, rows)
    words = (LETTERS[random.integers(8 * label, 18 + 8 * label, (3, 7))] for label in labels)
    return [" ".join(map("".join, row)) for row in words], labels.astype(str).tolist()


def checkers(rows, seed=0):
    """A table that no linear model can learn."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(-1, 1, (rows, 2)).round(3), columns=["x", "z"])
    return frame.assign(label=np.where((frame.x > 0.2) == (frame.z > -0.1), "even", "odd"))


def reviews(topics, rows, amount_tells=False):
    texts, labels = topics(rows)
    random, is_spam = np.random.default_rng(1), np.array(labels) == "spam"
    frame = pd.DataFrame({"review": texts, "amount": random.normal(1.6 * is_spam * amount_tells).round(2)})
    if amount_tells:  # the words then say little
        frame["review"] = [text if k % 3 == 0 else "nothing more to say about this one" for k, text in enumerate(texts)]
    return frame.assign(shop=random.choice(["north", "south"], rows), label=labels)


def tsv(path, texts, labels):
    path.write_text("label\ttext\n" + "".join(f"{y}\t{x}\n" for x, y in zip(texts, labels, strict=True)))
    return path


class Said(fl.Monitor):
    text = ""

    def notify(self, line):
        self.text += line + "\n"


@pytest.fixture(scope="module")
def table_model():
    with Said() as said:
        return fl.train(checkers(3000)), said.text


def test_a_table_whose_columns_interact_gets_trees_and_says_so(table_model):
    model, said = table_model
    name, pilot = model.info()["model"], model.info()["plan"]["pilot"]
    assert "svm" not in name and model.evaluate(checkers(500, 1))["accuracy"] > 0.97
    assert f"Chose {name}." in said and pilot["chosen"] == name and len(pilot["tried"][0]["losses"]) == 7
    assert model.validation_["precision_at_1"] > 0.95 > 0.6 > model.validation_["baseline"]


def test_the_trees_that_were_chosen_are_saved_explained_and_exported_but_not_updated(table_model, tmp_path):
    test = checkers(50, 1)
    table_model[0].save(tmp_path / "m.fl")
    model, rows = fl.load(tmp_path / "m.fl"), test.drop(columns="label").to_dict("records")
    assert model.info() == table_model[0].info()
    model.export(tmp_path / "m.py")
    assert list(runpy.run_path(str(tmp_path / "m.py"))["predict"](rows)) == model.predict(test).tolist()
    assert model.explain(rows[0])["label"] == model.predict(test)[0]
    with pytest.raises(ParameterError, match="pass model='svm'"):
        model.update(test)


def test_a_table_that_a_linear_model_fits_as_well_gets_one_that_can_go_on():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(2500, 6)).round(2)).add_prefix("x")
    frame["label"] = frame.sum(axis=1) + random.normal(size=2500) > 0
    model = fl.train(frame)
    assert model.info()["model"] == "svm" and model.update(frame).info()["rows"] == 5000


def test_the_threads_the_road_and_a_pipe_do_not_change_the_model(table_model, tmp_path):
    frame, test = checkers(3000), checkers(50, 1)
    expected = table_model[0].predict_proba(test)
    piped = fl.train(io.BytesIO(frame.to_csv(index=False).encode()), threads=1)
    fitted = fl.Model(threads=4).fit(frame.drop(columns="label"), frame["label"])
    assert np.array_equal(piped.predict_proba(test), expected) and np.array_equal(fitted.predict_proba(test), expected)


@pytest.mark.parametrize("given", [{"model": "svm"}, {"passes": 2}, {"l2": 1e-6}])
def test_a_named_model_or_a_classifiers_own_setting_is_not_raced(given):
    facts = fl.train(checkers(300), **given).info()
    assert facts["model"] == "svm" and not facts["plan"]["pilot"]


def test_character_ngrams_that_the_user_sets_stay():
    assert fl.Model(char_ngrams=0).fit(*spelled(600)).info()["char_ngrams"] == 0


def test_cross_validation_scores_the_trees_that_train_would_give():
    assert fl.cross_validate(checkers(400), folds=2)["accuracy"] > 0.85


def test_checkpoints_keep_to_a_model_that_can_be_saved_as_it_goes(tmp_path):
    assert fl.train(checkers(300), output=tmp_path / "m.fl", checkpoint_every=10**6).info()["model"] == "svm"


def test_trees_learn_a_sample_of_a_table_that_is_too_large_and_still_beat_svm(table_model, monkeypatch):
    monkeypatch.setattr(_trees, "_USUAL_ROOM", 400_000)
    with Said() as said:
        model = fl.train(checkers(4000))
    assert "boost learns 2,000 of the rows" in said.text or "forest learns" in said.text
    assert model.info()["plan"]["pilot"]["tried"][-1]["rows"] == 4000
    assert model.evaluate(checkers(500, 1))["accuracy"] > 0.96


def test_a_large_sorted_file_keeps_the_characters_that_its_classes_need(tmp_path, monkeypatch):
    texts, labels = spelled(30_000)
    order = np.argsort(labels, kind="stable")
    path = tsv(tmp_path / "t.tsv", [f"{texts[k]} {'filler ' * 20}" for k in order], [labels[k] for k in order])
    monkeypatch.setattr(_indexed, "LARGE_INPUT", 1000)
    trained = fl.train(path, model="svm")
    assert trained.info()["char_ngrams"] == [2, 5] and trained.score(*spelled(500, 1)) > 0.98


def test_a_file_that_is_too_large_to_hold_is_read_again_and_gives_the_same_model(topics, tmp_path):
    path, texts = tsv(tmp_path / "t.tsv", *topics(3000)), topics(20, seed=1)[0]
    assert np.array_equal(fl.train(path, memory="1MB").predict_proba(texts), fl.train(path).predict_proba(texts))


def test_emphasis_fades_so_slowly_that_more_rows_still_help(corpus, monkeypatch):
    (texts, labels), test = corpus("imdb", "train"), [part[::5] for part in corpus("imdb", "test")]
    monkeypatch.setattr(plan, "_ALL_COUNTED", 2_000_000)
    models = [fl.Model("svm", char_ngrams=0).fit(texts[:rows], labels[:rows]) for rows in (5000, 8500, 14_000)]
    powers, scores = [model.info()["params"]["emphasis"] for model in models], [model.score(*test) for model in models]
    assert 0.3 == powers[0] > powers[1] > powers[2] == 0 and min(np.diff(scores)) > -0.003


def test_an_emphasis_that_the_user_sets_holds_at_any_size(topics, monkeypatch):
    monkeypatch.setattr(plan, "_ALL_COUNTED", 10)
    assert fl.Model(emphasis=0.3).fit(*topics(100)).info()["plan"]["counts_features"]
    assert not fl.Model().fit(*topics(100)).info()["plan"]["counts_features"]


def test_a_blend_adds_naive_bayes_weights_to_one_table():
    X, y = np.repeat(np.eye(3), [6, 3, 1], axis=0), np.repeat([0, 1, 2], [6, 3, 1])
    frozen = {"emphasis": 0.3, "learning_rate": 1e-12, "passes": 1, "shuffle": False}
    shares = (np.array([6, 3, 1]) + 1) / 13
    evidence = np.log((np.diag([6, 3, 1]) + 2 / 3) / (np.outer([6, 3, 1], shares) + 2 / 3))
    expected = 0.5 * (evidence - (evidence @ shares)[:, None])
    assert np.allclose(fl.LinearSVM(blend=0.5, **frozen).fit(X, y).coef_.T, expected, atol=1e-5)


def test_prose_beside_columns_that_add_nothing_still_takes_plain_lines(topics):
    frame = reviews(topics, 600)
    trained, fitted = fl.train(frame), fl.Model().fit(frame.drop(columns="label"), frame["label"])
    assert trained.info()["input"] == "text"
    assert np.array_equal(trained.predict_proba(["spam1 spam2"]), fitted.predict_proba(["spam1 spam2"]))
    assert np.array_equal(fitted.predict_proba(frame), fitted.predict_proba(frame["review"]))


def test_columns_that_gain_join_the_prose_but_a_leak_stays_out_unless_it_is_named(topics):
    frame = reviews(topics, 600, amount_tells=True)
    frame["folder"] = frame["label"].str.upper()
    frame["url"] = [f"https://{label}.example/a/{k}" for k, label in enumerate(frame["label"])]
    with Said() as said:
        columns = fl.train(frame, model="svm").info()["columns"]
    assert list(columns) == ["review", "amount", "shop"] and "gives the label away: 'folder', 'url'" in said.text
    assert fl.Model("svm").fit(frame.drop(columns="label"), frame["label"]).info()["columns"] == columns
    with pytest.warns(fl.errors.DataWarning, match="gives the label away"):
        assert "folder" in fl.train(frame, model="svm", features="review,folder").info()["columns"]
    assert fl.train(frame, model="svm", text="review").info()["input"] == "text"


@pytest.mark.parametrize("cell", ["Surname{k}, Mr. First Second", "Flat {k}, 12 High Street, North Town, Shire"])
def test_a_name_or_an_address_does_not_displace_a_table(cell):
    frame = checkers(40).assign(who=[cell.format(k=k) for k in range(40)], a=np.arange(40) % 3, b=np.arange(40) % 7)
    assert set(fl.train(frame).info()["columns"]) == {"x", "z", "who", "a", "b"}


def test_the_sample_is_fair_has_a_rare_class_and_does_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr(_sample, "_SAMPLE_BYTES", 150_000)
    whole = as_batch([f"row {k:05}" for k in range(30_000)], ["rare"] * 40 + ["a"] * 9960 + ["b"] * 20_000)
    samples = []
    for size in (30_000, 701):
        sample = FairSample()
        for batch in whole.parts(size):
            sample.add(batch)
        samples.append(list(sample.rows.inputs.documents))
    numbers = np.array([int(text[4:]) for text in samples[0]])
    assert samples[0] == samples[1] and len(numbers) < 2500 and np.count_nonzero(numbers < 40) == 40
    assert abs(np.mean(numbers[:900] >= 10_000) - 2 / 3) < 0.03


def test_languages_get_naive_bayes_with_characters_which_can_go_on(corpus):
    (texts, labels), test = corpus("langid75", "train"), [part[:2000] for part in corpus("langid75", "test")]
    some = set(sorted(set(labels))[:8])
    rows = [k for k, label in enumerate(labels) if label in some]
    model = fl.Model().fit([texts[k] for k in rows], [labels[k] for k in rows])
    known = [(text, label) for text, label in zip(*test, strict=True) if label in model.classes_]
    assert model.info()["char_ngrams"] == [2, 5] and model.score(*zip(*known, strict=True)) > 0.95
    assert model.info()["model"] == "nb" == model.partial_fit(texts[:1], labels[:1]).info()["model"]


def test_the_titanics_passengers_are_more_than_their_names(data_file):
    model = fl.train(data_file("tables/titanic.train.csv.gz"), label="Survived")
    assert model.evaluate(data_file("tables/titanic.test.csv.gz"))["roc_auc"] > 0.893 - 0.015  # logistic regression's


def test_trees_learn_fewer_rows_where_the_user_asks_for_pairs_of_many_categories():
    frame = pd.DataFrame(LETTERS[np.random.default_rng(0).integers(0, 26, (200, 26))], columns=LETTERS)
    table = next(iter(Reader(frame, ReadOptions(label="a", features="auto")))).inputs
    plain, paired = (_trees.TreeCosts(table, 2, Budget.of(None, 1), pairs) for pairs in (None, True))
    assert paired.most_rows(0.1, 10**7)["boost"] < plain.most_rows(0.1, 10**7)["boost"] / 4
