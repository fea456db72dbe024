"""Threads, forks, progress and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastlearn as fl
from fastlearn._data import Examples, MemoryDataset, check_matrix
from fastlearn._learning import ColumnIndex, new_learner
from fastlearn._system import _budget


def fit_and_predict(X, y):
    return fl.RandomForestClassifier(40, n_jobs=2, random_state=0).fit(X, y).predict_proba(X)


def test_several_python_threads_fit_at_once(words):
    expected = fit_and_predict(*words[:2])
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(got, expected) for got in pool.map(lambda _: fit_and_predict(*words[:2]), range(8)))


def test_several_python_threads_fit_at_once_on_the_workqueue_layer():
    script = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, fastlearn as fl
X = np.random.default_rng(0).normal(size=(2000, 5))
fit = lambda _: fl.RandomForestClassifier(40, n_jobs=2).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0)
print(min(ThreadPoolExecutor(4).map(fit, range(12))))
"""
    environment = {**os.environ, "NUMBA_THREADING_LAYER": "workqueue"}
    root = Path(fl.__file__).parents[1]
    assert float(subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=root, timeout=600)) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent_has(words):
    expected = fit_and_predict(*words[:2])
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not np.array_equal(fit_and_predict(*words[:2]), expected)), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def train(model, X, y, listener):
    data = MemoryDataset(Examples.of(check_matrix(X), y), 3)
    data.listener = listener
    model._train(new_learner(model), data, np.arange(3), ColumnIndex.first(data.width), data.width)


@pytest.mark.parametrize("kind", ["DecisionTreeClassifier", "RandomForestClassifier", "GradientBoostingClassifier"])
def test_progress_rises_to_one(words, kind):
    fractions = []
    train(getattr(fl, kind)(), *words[:2], lambda status: fractions.append(status.fraction))
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1


@pytest.mark.parametrize("kind", ["RandomForestClassifier", "GradientBoostingClassifier"])
def test_ctrl_c_stops_a_fit_that_would_take_many_minutes_and_leaves_no_thread(words, kind):
    model, threads = getattr(fl, kind)(n_estimators=500_000, max_depth=8, n_jobs=2), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        train(model, *words[:2], lambda _: signal.raise_signal(signal.SIGINT))
    assert threading.active_count() == threads
    assert not model.__sklearn_is_fitted__()


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (fl.RandomForestClassifier(1_000_000), "Lower n_estimators"),
        (fl.GradientBoostingClassifier(max_leaf_nodes=1000, min_samples_leaf=1), "Lower max_leaf_nodes"),
    ],
)
def test_a_model_that_cannot_fit_in_memory_is_refused_with_advice(words, monkeypatch, model, advice):
    monkeypatch.setattr(_budget, "memory_size", lambda: 100e6)
    with pytest.raises(fl.DataError, match=advice):
        model.fit(*words[:2])
