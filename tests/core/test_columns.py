import copy
import pickle

import numpy as np
import pytest

from fastlearn._data import Rows
from fastlearn._learning import ColumnIndex


@pytest.mark.parametrize("widths", [[50] * 9, [10, 1000, 1 << 20], [1 << 31] * 30, [100, 1 << 25, 1 << 26, 1 << 31]])
def test_columns_keep_the_slots_that_a_dict_gives_them(widths):
    generator, index, slots = np.random.default_rng(0), ColumnIndex(), {}
    for width in widths:
        columns = generator.integers(width, size=40).astype(np.uint32)
        index.add(columns)
        for column in sorted(columns.tolist()):
            slots.setdefault(column, len(slots))
        asked = np.array([*slots, *generator.integers(width, size=20)], np.uint32)
        expected = [slots.get(column, -1) for column in asked.tolist()]
        assert index.find(asked).tolist() == pickle.loads(pickle.dumps(index)).find(asked).tolist() == expected
        assert (index.columns.tolist(), index.width) == (list(slots), max(slots) + 1)


@pytest.mark.parametrize("step", [3, 1 << 27])
def test_translating_leaves_out_unknown_columns(step):
    index = ColumnIndex(np.array([4, 2]) * step)
    columns, values = (np.array([9, 1, 2, 3, 4, 2]) * step).astype(np.uint32), np.arange(6, dtype=np.float32)
    rows = index.translate(Rows(np.array([1, 3, 4, 4, 6]), columns, values, 1 << 31))
    assert rows.to_scipy().toarray().tolist() == [[0, 2], [0, 0], [0, 0], [4, 5]]


@pytest.mark.parametrize("step", [3, 1 << 27])
def test_a_shallow_copy_grows_apart(step):
    columns = (np.array([8, 7, 6, 5, 2, 1]) * step).astype(np.uint32)
    index = ColumnIndex(columns[:3])
    index.add(columns[3:4])
    twin = copy.copy(index)
    index.add(columns[4:5])
    assert twin.find(columns).tolist() == [0, 1, 2, 3, -1, -1]
    twin.add(columns[5:])
    assert index.find(columns).tolist() == [0, 1, 2, 3, 4, -1]
    assert twin.find(columns).tolist() == [0, 1, 2, 3, -1, 4]
