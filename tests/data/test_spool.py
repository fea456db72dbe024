import numpy as np
import pytest
import scipy.sparse as sp

from fastlearn._data import Examples, Keyed, Spool, _spool, all_keys, check_matrix, make_run, row_keys, stack_examples

ROWS = 3000


@pytest.fixture(scope="module")
def examples():
    """Row `i` has the weight `i`. Some rows hold small counts, which are packed, and others do not."""
    random = np.random.default_rng(0)
    X = sp.random(ROWS, 500, 0.02, "csr", random_state=0)
    X.data = random.choice([1, 2, 255, 256, 0.5, -1], X.nnz, p=[0.8, 0.1, 0.07, 0.01, 0.01, 0.01])
    X = sp.csr_matrix((X.data, np.where(X.indices == 499, 2**31 - 2, X.indices), X.indptr), (ROWS, 2**31 - 1))
    starts = np.concatenate([[0], np.cumsum(random.integers(0, 3, ROWS))])
    return Examples(check_matrix(X), random.integers(0, 9, starts[-1], np.int32), starts, np.arange(ROWS, dtype=float))


def through_spool(examples, budget, batch, seed=0):
    spool = Spool(budget, threaded=batch % 2)
    for first in range(0, ROWS, batch):
        part = examples.slice(first, min(first + batch, ROWS))
        spool.append(make_run(Keyed(part, all_keys(part.rows, first + np.arange(part.rows.n_rows), seed))))
    drawn = stack_examples([spool.read(draw).examples for draw in spool.chunks()])
    spool.close()
    return drawn


@pytest.mark.parametrize(("budget", "batch", "draw"), [(1 << 30, ROWS, 1 << 20), (0, 170, 4000), (300_000, 77, 900)])
def test_rows_come_back_whole_in_the_order_of_their_keys(examples, monkeypatch, budget, batch, draw):
    monkeypatch.setattr(_spool, "_CHUNK_WORDS", draw)
    found, wanted = (
        through_spool(examples, budget, batch),
        examples.take(np.argsort(row_keys(0, ROWS, 0), kind="stable")),
    )
    for ours, theirs in zip((*found.rows[:3], *found[1:]), (*wanted.rows[:3], *wanted[1:]), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_a_piece_too_large_for_one_draw_is_split(examples, monkeypatch):
    monkeypatch.setattr(_spool, "_CHUNK_WORDS", 10)
    assert sorted(through_spool(examples, 0, 1000).weights) == list(range(ROWS))


def test_the_order_is_unrelated_to_the_input_and_to_other_seeds(examples):
    orders = [through_spool(examples, 1 << 30, 500, seed).weights for seed in (0, 1)]
    assert np.abs(np.corrcoef([*orders, np.arange(ROWS)]) - np.eye(3)).max() < 4 / np.sqrt(ROWS)
