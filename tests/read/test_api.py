"""`read_batches`, `load_svmlight` and the options."""

import gzip
import io

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import fastlearn as fl
from fastlearn.errors import DataError, DataWarning, ParameterError


@pytest.mark.parametrize("size", [1, 7, 40, 1000])
def test_batches_have_exactly_the_size_asked_for_but_the_last(rows, small_blocks, size):
    data = "".join(f"{label}\t{text}\n" for label, text in rows).encode()
    batches = list(fl.read_batches(io.BytesIO(data), size))
    assert [len(texts) for texts, _ in batches] == [min(size, 40 - start) for start in range(0, 40, size)]
    assert all(labels.dtype == object for _, labels in batches)
    assert [pair for texts, labels in batches for pair in zip(labels, texts, strict=True)] == rows


def test_numeric_batches_are_csr_and_never_narrow_and_label_lists_are_lists(small_blocks):
    data = b"1,2 9:1\n" + b"2 1:0.5\n" * 99
    batches = list(fl.read_batches(io.BytesIO(data), 60))
    assert [(X.format, X.shape, X.sum()) for X, _ in batches] == [("csr", (60, 10), 30.5), ("csr", (40, 10), 20)]
    assert batches[0][1] + batches[1][1] == [["1", "2"]] + [["2"]] * 99


def test_what_batches_leave_out_is_warned_of():
    with pytest.warns(DataWarning, match="Skipped 1 row"):
        list(fl.read_batches(io.BytesIO(b"label,text\na,b\nbroken\n"), skip_bad_rows=True))
    with pytest.warns(DataWarning, match="importances"):
        list(fl.read_batches(io.BytesIO(b"1 2 | a\n")))


@pytest.mark.parametrize(
    "setting",
    [
        {"batch_size": 0},
        {"format": "xml"},
        {"label": -1},
        {"label": True},
        {"text": []},
        {"text": [1.5]},
        {"delimiter": "::"},
        {"delimiter": '"'},
        {"header": "yes"},
        {"encoding": "zlib"},
        {"label_separator": ""},
    ],
)
def test_a_bad_setting_is_refused_at_the_call(setting):
    with pytest.raises(ParameterError, match=f"{next(iter(setting))} must"):
        fl.read_batches(io.BytesIO(), **setting)


@pytest.mark.parametrize("name", ["heart_scale", "a9a"])
def test_real_svmlight_equals_scikit_learns(data_file, name):
    X, y = fl.load_svmlight(data_file(f"files/svmlight/{name}"))
    theirs, their_y = load_svmlight_file(data_file(f"files/svmlight/{name}"), zero_based=True)
    assert (X.shape, X.dtype, y.dtype) == (theirs.shape, theirs.dtype, their_y.dtype)
    assert (theirs != X).nnz == 0 and (y == their_y).all()


def test_svmlight_of_any_magnitude_is_loaded_to_rounding_error(small_blocks):
    random = np.random.default_rng(0)
    X = scipy.sparse.random(300, 50, 0.1, "csr", random_state=0)
    X.data = random.normal(size=X.nnz) * 10.0 ** random.integers(-300, 300, X.nnz)
    file, y = io.BytesIO(), random.normal(size=300)
    dump_svmlight_file(X, y, file, comment="random", query_id=np.arange(300))
    ours, our_y = fl.load_svmlight(io.BytesIO(gzip.compress(file.getvalue())), n_features=50)
    np.testing.assert_allclose(ours.toarray(), X.toarray(), rtol=2e-15)
    np.testing.assert_allclose(our_y, y, rtol=2e-15)


def test_multilabel_svmlight_equals_scikit_learns():
    data = b"3,1 1:1\n 2:1\n2 1:2\n"
    X, y = fl.load_svmlight(io.BytesIO(data), multilabel=True, dtype=np.float32)
    assert y == load_svmlight_file(io.BytesIO(data), multilabel=True)[1] and X.dtype == np.float32
    with pytest.raises(DataError, match=r":1: this row has several labels\. Pass multilabel=True"):
        fl.load_svmlight(io.BytesIO(data))


def test_n_features_sets_the_width_and_an_id_beyond_it_is_refused():
    assert fl.load_svmlight(io.BytesIO(b"1 3:1\n"), n_features=9)[0].shape == (1, 9)
    assert fl.load_svmlight(io.BytesIO(b""), n_features=9)[0].shape == (0, 9)
    with pytest.raises(DataError, match=r":2: .*beyond n_features"):
        fl.load_svmlight(io.BytesIO(b"1 2:1\n1 3:1\n"), n_features=3)
