"""Cross-validation: its folds, what a fold's model may see, and its scores."""

import io
import json

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import fastlearn as fl
from fastlearn._selection._folds import deal_folds
from fastlearn._selection._input import Input


def folds_of(texts, labels, group=None, folds=5):
    source = Input(texts, labels, {"bits": 18}, None)
    with source.prepare() as corpus:
        return deal_folds(source, corpus, folds, group)


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    texts = [" ".join(f"w{n}" for n in random.integers(0, 10**6, 6)) for _ in range(rows)]
    return texts, random.choice(["a", "b"], rows).tolist()


def test_each_fold_gets_an_even_share_of_each_class():
    labels = np.repeat(["a", "b", "c"], [301, 42, 7])
    folds = folds_of(noise(350)[0], labels)
    assert np.bincount(folds).tolist() == [70] * 5
    assert all(np.ptp(np.bincount(folds[labels == label], minlength=5)) <= 1 for label in "abc")


def test_groups_and_copies_stay_together_even_through_each_other():
    (texts, labels), groups = noise(600), np.arange(600) // 10
    texts[15], texts[599] = texts[0].upper(), texts[19]
    folds = folds_of(texts, labels, groups)
    assert all(len(set(folds[groups == group])) == 1 for group in range(60))
    assert folds[0] == folds[10] == folds[590]
    assert np.ptp(np.bincount(folds)) <= 20


def test_empty_texts_and_missing_groups_bind_no_rows():
    assert np.bincount(folds_of([""] * 50, ["a", "b"] * 25, [None, ""] * 25)).tolist() == [10] * 5


@pytest.mark.parametrize("model", ["svm", "nb", "nbsvm"])
def test_random_labels_score_as_chance_though_every_row_has_copies(model):
    texts, labels = noise(400)
    assert fl.cross_validate(texts * 3, labels * 3, model=model)["accuracy"] == pytest.approx(0.5, abs=0.08)


def test_scores_agree_with_scikit_learns(topics):
    texts, labels = topics(3000, ("a", "b", "c"))
    ours = fl.cross_validate(texts, labels, bits=16)
    assert ours["accuracy"] == pytest.approx(cross_val_score(fl.Model(bits=16), texts, labels).mean(), abs=0.01)
    assert ours.keys() == {*fl.Model(bits=16).fit(texts, labels).evaluate(texts, labels), "folds", "std"}
    scores, sizes = ([fold[key] for fold in ours["folds"]] for key in ("accuracy", "rows"))
    assert ours["accuracy"] == pytest.approx(np.average(scores, weights=sizes)) and sum(sizes) == 3000
    assert ours["std"]["accuracy"] == pytest.approx(np.std(scores, ddof=1))


def test_the_scores_are_the_same_on_any_threads_and_from_a_spool_on_disk(topics):
    texts, labels = topics(1500)
    first, *others = (
        fl.cross_validate(texts, labels, bits=16, **options)["log_loss"]
        for options in ({"threads": 1}, {"threads": 2}, {"memory": "1MB"})
    )
    assert others == pytest.approx([first, first])


def test_a_class_of_one_row_is_missed_and_breaks_nothing(topics):
    texts, labels = topics(200)
    scores = fl.cross_validate([*texts, "lonely"], [*labels, "other"], bits=16, class_weight="balanced")
    assert scores["classes"]["other"] == {"precision": 0, "recall": 0, "f1": 0, "support": 1}


def test_a_group_column_is_read_from_a_pipe_in_step_with_skipped_rows():
    texts, labels = noise(200)
    rows = [f"u{n // 5},{labels[n // 5]},{text} user{n // 5}\n" for n, text in enumerate(texts)]
    rows.insert(3, "u0,,no label\n")
    data = "".join(["user,label,text\n", *rows]).encode()
    with pytest.warns(UserWarning, match="Skipped 1"):
        apart, leaky = (
            fl.cross_validate(io.BytesIO(data), group=g, skip_bad_rows=True, char_ngrams=0) for g in ("user", None)
        )
    assert leaky["accuracy"] > 0.9 and apart["accuracy"] < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds must be"),
        ({"folds": 50}, "50 folds need as many distinct rows"),
        ({"group": "user"}, "no column 'user', which group= asks for"),
        ({"group": "label"}, "label= and group= both name"),
        ({"group": [1, 2]}, "group has 2 values"),
        ({"report": "data.tsv"}, "would be overwritten"),
        ({"pases": 2}, "Invalid parameter 'pases'"),
    ],
)
def test_bad_arguments_are_refused(options, message, tsv, topics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fl.FastlearnError, match=message):
        fl.cross_validate(tsv(*topics(40)), **options)


def test_the_command_prints_json_and_reports_mistakes_by_their_input_rows(command, tsv, tmp_path):
    texts, labels = [f"{word} number {n}" for n in range(60) for word in ("prize", "lunch")], ["spam", "ham"] * 60
    texts[76], labels[76] = "prize <b>", "ham"
    scores = json.loads(command("cv", tsv(texts, labels), "--folds", 3, "--json", "--report", tmp_path / "r").stdout)
    assert len(scores["folds"]) == 3 and scores["accuracy"] == pytest.approx(119 / 120)
    mistakes = (tmp_path / "r").read_text(encoding="utf-8").partition('id="mistakes"')[2]
    assert ">77<" in mistakes and "prize &lt;b&gt;" in mistakes
