import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fastlearn as fl
from fastlearn._data import check_matrix, starts_of
from fastlearn._learning import ColumnIndex

entries = st.lists(st.lists(st.tuples(st.integers(0, 59), st.integers(-2, 2)), max_size=40), min_size=1, max_size=6)


def untidy(rows):
    flat = np.array([entry for row in rows for entry in row], int).reshape(-1, 2)
    return sp.csr_matrix(
        (flat[:, 1].astype(float), flat[:, 0], starts_of(np.array([len(row) for row in rows]))), (len(rows), 60)
    )


@given(entries | entries.map(lambda rows: [list({j: v or 1 for j, v in row}.items()) for row in rows]))
def test_disorder_repeats_and_zeros_are_tidied_in_a_copy(rows):
    X = untidy(rows)
    before = X.indices.copy()
    for found, wanted in zip(check_matrix(X), check_matrix(X.toarray()), strict=True):
        np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(X.indices, before)


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_a_value_that_is_not_finite_is_placed(value):
    with pytest.raises(fl.DataError, match="row 1, column 2"):
        check_matrix([[1, 0, 0], [0, 1, value]])


@pytest.mark.parametrize("width", [100, 2**22, 2**31 - 1])
def test_columns_keep_their_slots_and_unknown_ones_are_dropped(width):
    def matrix(columns):
        return check_matrix(sp.csr_matrix((np.add(columns, 1) % 7 + 1.0, columns, [0, len(columns)]), (1, width)))

    index = ColumnIndex([50])
    index.admit(matrix([7, width - 1]))
    index.admit(matrix([3, 7]))
    assert index.columns.tolist() == [50, 7, width - 1, 3]
    row = index.translate(matrix([3, 4, 50, width - 2, width - 1]))
    assert (row.columns.tolist(), row.values.tolist()) == ([3, 0, 2], [5, 3, width % 7 + 1])


@pytest.mark.parametrize("length", [16, 31, 1200])
def test_one_repeated_column_is_found_wherever_it_lies(length):
    y = np.arange(1200 // length + 1) % 2
    columns = np.tile(np.arange(length), len(y))
    for place in {*range(14, 19), *range(509, 516), *range(1022, 1027), columns.size - 1} - set(range(0, 2400, length)):
        X = sp.csr_matrix((np.ones(columns.size), columns.copy(), np.arange(0, columns.size + 1, length)))
        X.indices[place] = X.indices[place - 1]
        assert check_matrix(X).nnz == columns.size - 1
        assert fl.BernoulliNB().fit(X, y).feature_count_.sum() == columns.size - 1


@pytest.mark.parametrize("width", [128, 5000, 1 << 22, 1 << 31])
def test_rows_of_any_length_are_sorted_as_scipy_sorts_them(width):
    random, lengths = np.random.default_rng(0), np.minimum([0, 1, 95, 96, 0, 300, 17, 3000], width)
    columns = np.concatenate([random.choice(width, length, replace=False) for length in lengths])
    X = sp.csr_matrix((random.normal(size=columns.size), columns, starts_of(lengths)), (len(lengths), width))
    rows, wanted = check_matrix(X), X.sorted_indices()
    np.testing.assert_array_equal(rows.columns, wanted.indices)
    np.testing.assert_array_equal(rows.values, wanted.data.astype(np.float32))
