"""Accuracy on real corpora, with no settings. The references are scikit-learn's converged TF-IDF and LinearSVC."""

import functools
import gzip

import numpy as np
import pytest

import fastlearn as fl

REFERENCE = {"imdb": 0.908, "20news": 0.866, "banking77": 0.894, "sms_spam": 0.987, "zh_shopping": 0.934}


@pytest.fixture(scope="module")
def trained(data_file):
    @functools.cache
    def train(name, **options):
        model = fl.train(data_file(f"corpora/{name}.train.tsv.gz"), **options)
        return model if name in ("imdb", "sms_spam") else None, model.evaluate(data_file(f"corpora/{name}.test.tsv.gz"))

    return train


def test_the_default_is_above_the_reference_on_average_and_nowhere_far_under(trained):
    gaps = [trained(name)[1]["accuracy"] - reference for name, reference in REFERENCE.items()]
    assert np.mean(gaps) >= 0.005 and min(gaps) >= -0.003


@pytest.mark.parametrize("name", REFERENCE)
def test_one_pass_of_logistic_is_close_to_the_reference(trained, name):
    assert trained(name, model="logistic", passes=1)[1]["accuracy"] >= REFERENCE[name] - 0.015


@pytest.mark.parametrize("name", ["imdb", "20news", "banking77"])
def test_probabilities_are_calibrated(trained, name):
    assert trained(name)[1]["calibration_error"] <= 0.05


def test_nbsvm_reaches_the_papers_accuracy(trained):
    assert trained("imdb", model="nbsvm")[1]["accuracy"] >= 0.91


def test_naive_bayes_on_hashed_text_finds_spam(trained):
    assert trained("sms_spam", model="nb")[1]["classes"]["spam"]["recall"] > 0.85


def test_naive_bayes_finds_a_class_of_one_row_in_a_thousand(corpus):
    texts, labels = (np.array(part[:60_000], object) for part in corpus("langid75", "train"))
    rare = labels == labels[0]
    kept = ~rare | (np.cumsum(rare) <= 60)
    model, (test_texts, test_labels) = fl.Model("nb").fit(texts[kept], rare[kept]), corpus("langid75", "test")
    found = model.evaluate(test_texts, np.array(test_labels) == labels[0])["classes"]["true"]
    # Its probabilities are true for one row in a thousand, so few are over a half.
    assert found["recall"] > 0.12 and found["precision"] > 0.8


@pytest.mark.parametrize(("rows", "reference"), [(10, 0.7266), (30, 0.8367)])
def test_few_rows_a_class_beat_the_reference_with_character_ngrams(corpus, rows, reference):
    texts, labels = map(np.array, corpus("banking77", "train"))
    order = np.random.default_rng(0).permutation(len(labels))
    kept = np.sort(np.concatenate([order[labels[order] == label][:rows] for label in set(labels)]))
    assert fl.Model().fit(texts[kept], labels[kept]).score(*corpus("banking77", "test")) >= reference + 0.003


@pytest.mark.parametrize(
    ("options", "lengths", "accumulator"),
    [({}, [2, 5], 0.01), ({"char_ngrams": 4}, 4, None), ({"params": {"learning_rate": 0.3}}, [2, 5], None)],
)
def test_the_settings_for_short_texts_give_way_to_explicit_ones(topics, options, lengths, accumulator):
    info = fl.Model(**options).fit(*topics(100)).info()
    assert (info["char_ngrams"], info["params"]["initial_accumulator"]) == (lengths, accumulator)


@pytest.mark.parametrize(
    ("share", "params", "emphasis"), [(0.3, {}, 0.3), (0.04, {}, 0.15), (0.04, {"emphasis": 1}, 1)]
)
def test_a_rare_class_gets_less_emphasis_unless_that_is_set(topics, share, params, emphasis):
    model = fl.Model(params=params, passes=1, bits=14).fit(*topics(200, shares=(share, 1 - share)))
    assert model.info()["params"]["emphasis"] == emphasis


def test_reuters_reaches_the_micro_f1_of_one_against_the_rest(trained):
    assert trained("reuters", multi_label=True)[1]["micro_f1"] >= 0.83


def test_cooking_beats_the_fasttext_tutorial(data_file, tmp_path):
    lines = data_file("files/fasttext/cooking.stackexchange.txt").read_bytes().splitlines(keepends=True)
    (tmp_path / "train").write_bytes(b"".join(lines[:12_404]))
    (tmp_path / "test").write_bytes(b"".join(lines[-3000:]))
    scores = fl.train(tmp_path / "train").evaluate(tmp_path / "test")
    assert scores["precision_at_1"] >= 0.71 and scores["calibration_error"] <= 0.05


def test_a9a_is_close_to_converged_logistic_regression(data_file):
    assert fl.train(data_file("files/svmlight/a9a")).evaluate(data_file("files/svmlight/a9a.t"))["accuracy"] >= 0.845


def test_a_file_sorted_by_label_scores_as_a_shuffled_one(trained, corpus, data_file, tmp_path):
    rows = sorted(f"{label}\t{text}\n" for text, label in zip(*corpus("20news", "train"), strict=True))
    (tmp_path / "sorted.gz").write_bytes(gzip.compress("".join(["label\ttext\n", *rows]).encode(), 1))
    model = fl.train(tmp_path / "sorted.gz")
    accuracy = model.evaluate(data_file("corpora/20news.test.tsv.gz"))["accuracy"]
    assert accuracy == pytest.approx(trained("20news")[1]["accuracy"], abs=0.01)
    assert all(len(words) == 10 for words in model.explain(top=10)["classes"].values())


def test_a_class_added_with_replay_leaves_every_class_as_if_trained_afresh(corpus, tsv):
    old = ["comp.graphics", "rec.autos", "sci.med", "sci.space", "talk.politics.guns"]
    new = ["rec.motorcycles"]

    def only(part, labels):
        rows = [row for row in zip(*corpus("20news", part), strict=True) if row[1] in labels]
        return tsv(*zip(*rows, strict=True), name=f"{part}{len(labels)}.tsv")

    afresh = fl.train(only("train", old + new)).evaluate(only("test", old + new))
    model = fl.train(only("train", old)).update(only("train", new), replay=only("train", old))
    updated = model.evaluate(only("test", old + new))
    assert updated["accuracy"] >= afresh["accuracy"] - 0.02
    for label in old + new:
        assert updated["classes"][label]["f1"] >= afresh["classes"][label]["f1"] - 0.02


def test_compact_is_nine_times_smaller_and_nearly_as_accurate(trained, data_file, tmp_path):
    model, scores = trained("imdb")
    model.save(tmp_path / "full")
    model.compact().save(tmp_path / "small")
    assert (tmp_path / "full").stat().st_size >= 9 * (tmp_path / "small").stat().st_size
    small = fl.load(tmp_path / "small").evaluate(data_file("corpora/imdb.test.tsv.gz"))
    assert small["accuracy"] >= scores["accuracy"] - 0.002


def test_compacting_a_model_of_many_languages_changes_few_answers(corpus):
    model = fl.Model().fit(*(part[:30_000] for part in corpus("langid75", "train")))
    texts = corpus("langid75", "test")[0][:10_000]
    assert np.mean(model.compact().predict(texts) != model.predict(texts)) <= 0.005


def test_the_top_spam_words_are_spam_words(trained):
    words = {entry["word"] for entry in trained("sms_spam")[0].explain(top=15)["classes"]["spam"]}
    assert (
        len(words & {"txt", "text", "free", "claim", "prize", "www", "uk", "£", "call", "mobile", "stop", "reply"}) >= 4
    )


def test_two_thousand_tags_are_ranked_as_well_as_by_a_label_tree(trained):
    scores = trained("stackexchange", multi_label=True)[1]
    omikuji = {"precision_at_1": 0.662, "precision_at_3": 0.443, "precision_at_5": 0.320}
    assert all(scores[name] >= theirs - 0.002 for name, theirs in omikuji.items())
    assert scores["calibration_error"] <= 0.05
