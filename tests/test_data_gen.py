"""The generated corpora follow their stated distribution, and every format holds the same documents."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import MultinomialNB

from data_gen import FORMATS, Corpus, click_blocks, count_matrix, tfidf, write, write_clicks
from data_gen.__main__ import main

SMALL = Corpus(vocabulary=2000, length=30)


def generate(path, *options):
    main([str(path), "--vocabulary", "2000", "--length", "30", *options])
    return path.read_bytes()


def test_a_seed_fixes_the_file(tmp_path):
    first, again, other = (generate(tmp_path / "a.tsv", "--rows", "50", "--seed", seed) for seed in "112")
    assert first == again != other


def test_fewer_rows_are_the_start_of_more(tmp_path):
    fewer, more = (generate(tmp_path / "a.tsv", "--rows", rows) for rows in ("4100", "9000"))
    assert more.startswith(fewer)
    assert (fewer.count(b"\n"), more.count(b"\n")) == (4101, 9001)


@pytest.mark.parametrize(("text", "size"), [("5000", 5000), ("20kb", 20_000), ("1.5MB", 1_500_000)])
def test_a_size_is_met_by_the_fewest_whole_documents(tmp_path, text, size):
    lines = generate(tmp_path / "a.tsv", "--size", text).splitlines(keepends=True)
    assert sum(map(len, lines[:-1])) < size <= sum(map(len, lines))


@pytest.mark.parametrize(("classes", "numbers"), [(2, [-1, 1]), (3, [1, 2, 3])])
def test_every_format_holds_the_same_documents(tmp_path, classes, numbers):
    corpus = Corpus(vocabulary=2000, length=30, classes=classes)
    write(corpus, [tmp_path / f"a{suffix}" for suffix in FORMATS], rows=200)
    X, y = count_matrix(corpus, 200)

    header, *rows = (line.split("\t") for line in (tmp_path / "a.tsv").read_text().splitlines())
    assert header == ["label", "text"]
    assert np.unique([label for label, _ in rows], return_inverse=True)[1].tolist() == y.tolist()
    column_of = dict(zip(np.char.decode(corpus.spellings), corpus.columns, strict=True))
    for (_, text), row in zip(rows, X, strict=True):
        assert Counter(map(column_of.get, text.split(" "))) == dict(zip(row.indices, row.data, strict=True))

    assert (tmp_path / "a.ft").read_text() == "".join(f"__label__{label} {text}\n" for label, text in rows)
    expected = "".join(f"{numbers[label]} | {text}\n" for label, (_, text) in zip(y, rows, strict=True))
    assert (tmp_path / "a.vw").read_text() == expected

    loaded, labels = load_svmlight_file(tmp_path / "a.svm", n_features=2000, zero_based=False)
    assert (loaded != X).nnz == 0
    assert labels.tolist() == [numbers[label] for label in y]
    assert (sparse.load_npz(tmp_path / "a.npz") != X).nnz == 0
    assert np.load(tmp_path / "a.npz")["labels"].tolist() == y.tolist()


@pytest.mark.parametrize("exponent", [0.8, 1.1, 1.5])
def test_frequency_falls_with_rank_by_the_exponent(exponent):
    words = next(Corpus(vocabulary=5000, exponent=exponent, signal=0).blocks()).words
    ranks = np.arange(50, 1000)
    slope = np.polyfit(np.log(ranks + 3), np.log(np.bincount(words)[ranks]), 1)[0]
    assert slope == pytest.approx(-exponent, abs=0.08)


def test_documents_vary_around_the_mean_length():
    lengths = np.diff(next(SMALL.blocks()).starts)
    assert lengths.mean() == pytest.approx(30, rel=0.05)
    assert np.percentile(lengths, 95) > 5 * np.percentile(lengths, 5)


def test_spellings_are_distinct_and_common_words_short():
    assert len(set(SMALL.spellings)) == 2000
    lengths = np.char.str_len(SMALL.spellings)
    assert 2 <= lengths[:20].mean() < lengths[-200:].mean() - 1


@pytest.mark.parametrize(("signal", "noise", "accuracy"), [(2, 0, 1), (2, 0.2, 0.8), (0, 0, 1 / 3)])
def test_signal_and_noise_set_the_accuracy_on_the_test_set(signal, noise, accuracy):
    corpus = Corpus(vocabulary=2000, classes=3, signal=signal, noise=noise)
    model = MultinomialNB().fit(*count_matrix(corpus, 4000))
    assert model.score(*count_matrix(corpus, 4000, test=True)) == pytest.approx(accuracy, abs=0.025)


def test_tfidf_matches_scikit_learn():
    train, test = count_matrix(SMALL, 300)[0], count_matrix(SMALL, 100, test=True)[0]
    expected = TfidfTransformer(sublinear_tf=True).fit(train).transform(test)
    np.testing.assert_allclose(tfidf(test, train).toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.doc", "--rows", "5"], "a.doc: the name must end in"),
        (["a.tsv", "--rows", "0"], "above 0"),
        (["a.tsv", "--size", "big"], "not a size"),
        (["a.tsv", "--rows", "5", "--noise", "2"], "noise must be from 0 to 1"),
    ],
)
def test_bad_usage_is_named_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_click_logs_hold_the_same_rows_in_both_formats_and_have_interactions(tmp_path):
    rows = write_clicks([tmp_path / "a.csv", tmp_path / "a.vw"], size=100_000)
    (header, *lines), vw = ((tmp_path / name).read_text().splitlines() for name in ("a.csv", "a.vw"))
    assert (
        len(header.split(",")) == 40 and len(lines) == len(vw) == rows and 0 <= sum(map(len, lines)) + rows - 1e5 < 300
    )
    for cells, line in zip((line.split(",") for line in lines), vw, strict=True):
        assert line.startswith("1 " if cells[0] == "1" else "-1 ")
        assert line.split("|c")[1].split() == list(filter(None, cells[14:]))
    block = next(click_blocks())
    first, second = (np.unique(block.ids[:, k], return_inverse=True)[1] for k in (0, 3))
    alone = np.hstack([np.eye(own.max() + 1)[own] for own in (first, second)])
    residuals = block.clicked - alone @ np.linalg.lstsq(alone, block.clicked, rcond=None)[0]
    cells = np.unique(first * 100 + second, return_inverse=True)[1]
    chi_squared = (np.bincount(cells, residuals) ** 2 / np.bincount(cells)).sum() / residuals.var()
    assert chi_squared > 2 * (cells.max() + 1)
