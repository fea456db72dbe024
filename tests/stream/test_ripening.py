"""A stream's plan settles as its first rows come."""

import os
import threading
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastlearn as fl


@pytest.mark.parametrize("size", [1, 20, 64])
def test_short_documents_get_character_ngrams_and_long_ones_do_not(size, topics, stream):
    texts, labels = topics(64)
    long = ["a short first one", *(" ".join(f"w{row}x{n}" for n in range(150)) for row in range(63))]
    cases = (texts, {}, [2, 5]), (long, {}, 0), (texts, {"char_ngrams": 0}, 0), (texts, {"model": "nb"}, 0)
    for documents, settings, wanted in cases:
        stream(model := fl.Model(bits=16, **settings), documents, labels, size, predicts=False)
        assert model.info()["char_ngrams"] == wanted


def test_a_model_that_was_fitted_keeps_its_features(topics):
    model = fl.Model("svm", bits=16, char_ngrams=0).fit(*topics(10)).set_params(char_ngrams=None)
    assert model.partial_fit(*topics(50)).info()["char_ngrams"] == 0


@pytest.mark.parametrize(("name", "rows"), [("banking77", 10_003), ("imdb", 6000)])
def test_a_stream_ends_close_to_one_pass(name, rows, corpus, stream):
    (texts, labels), test = (part[:rows] for part in corpus(name, "train")), [p[:4000] for p in corpus(name, "test")]
    stream(model := fl.Model("svm"), texts, labels, predicts=False)
    assert model.score(*test) > fl.Model("svm", passes=1).fit(texts, labels).score(*test) - 0.007


def test_running_emphasis_depends_on_neither_the_batches_nor_saving(matrix, stream, reloaded):
    X, y = matrix(2500, 3)
    whole, cut = fl.LinearSVM(emphasis=0.5).partial_fit(X, y), fl.LinearSVM(emphasis=0.5)
    stream(cut, X[:1024], y[:1024], 100)
    stream(cut := reloaded(cut), X[1024:], y[1024:], 333)
    assert_allclose(cut.coef_, whole.coef_, atol=1e-6)
    telling, plain = (
        abs(m.coef_[:, :15]).sum() / abs(m.coef_).sum() for m in (whole, fl.LinearSVM().partial_fit(X, y))
    )
    assert telling > 2 * plain


def table(rows, seed):
    """The class depends on one number's size and on a band of another."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"amount": random.lognormal(8, 1, rows), "age": random.integers(18, 90, rows) + 0.5})
    frame.loc[random.random(rows) < 0.05, "age"] = np.nan
    return frame, ((frame["amount"] > 5000) | frame["age"].between(40, 60)).to_numpy()


@pytest.mark.parametrize("name", ["svm", "nb"])
def test_a_table_that_starts_with_one_row_learns_its_numbers(name, reloaded):
    (frame, y), straight, resumed = table(2500, 0), fl.Model(name), fl.Model(name)
    for first, stop in zip(cuts := [*range(6), 9, 20, 50, *range(100, 2500, 200)], [*cuts[1:], 2500], strict=True):
        straight.partial_fit(frame[first:stop], y[first:stop])
        resumed.partial_fit(frame[first:stop], y[first:stop])
        resumed = reloaded(resumed) if first in (0, 4, 300) else resumed
    assert straight.score(*table(2000, 1)) > fl.Model(name).fit(frame, y).score(*table(2000, 1)) - 0.03
    assert_array_equal(resumed.predict_proba(frame), straight.predict_proba(frame))
    assert any(word["word"].startswith("age 4") for word in straight.explain()["classes"]["true"])


def test_the_file_has_the_first_numbers_by_column_and_only_until_they_have_settled(tmp_path):
    (frame, y), model = table(5000, 0), fl.Model("svm")
    for part, is_kept in ((slice(100), True), (slice(100, 5000), False)):
        model.partial_fit(frame[part], y[part]).save(tmp_path / "m.fl")
        saved = (tmp_path / "m.fl").read_bytes()
        assert (np.float32(frame["amount"][7]).tobytes() in saved) == is_kept
        assert frame[7:9].to_numpy(np.float32).tobytes() not in saved


def test_columns_get_their_roles_as_rows_come():
    """In the first rows, the tickets look like numbers and the deck is empty."""
    random, model = np.random.default_rng(0), fl.Model("svm")
    tickets = ["113", "117", *(f"A/{n}" for n in random.integers(3, size=198))]
    frame = pd.DataFrame({"ticket": tickets, "deck": [None] * 4 + random.choice(list("BC"), 196).tolist()})
    frame["fare"], y = random.uniform(5, 50, 200), (frame["deck"] == "B").to_numpy()
    for first, stop in zip(cuts := [*range(8), 16, 40, 100], [*cuts[1:], 200], strict=True):
        assert not first or len(model.predict(frame[first:stop])) == stop - first
        model.partial_fit(frame[first:stop], y[first:stop])
    assert model.info()["columns"] == {"ticket": "category", "deck": "category", "fare": "number"}
    assert model.info()["rows"] == model.progressive_["rows"] == 200 and model.score(frame, y) > 0.97


def test_a_slow_pipe_is_judged_by_the_rows_of_its_first_checkpoint(tmp_path):
    reading, writing = os.pipe()

    def write():
        with open(writing, "wb", 0) as pipe:
            pipe.write(b"ticket,fare,label\n113,7.5,a\n")
            time.sleep(0.15)
            pipe.write(b"".join(b"A/%d,%d.5,%c\n" % (row % 2, row, b"ab"[row % 2]) for row in range(99)))

    threading.Thread(target=write).start()
    with open(reading, "rb") as pipe:
        model = fl.train(pipe, output=tmp_path / "m.fl", checkpoint_every=50, features="ticket,fare")
    assert model.info()["columns"]["ticket"] == "category" and model.info()["rows"] == 100
