"""What every public estimator promises: scikit-learn's protocol, saving, and the same treatment of matrices."""

import inspect
import pickle
import re
import subprocess
import sys
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import dump_svmlight_file, make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils import estimator_checks

import fastlearn as fl
from fastlearn import _catalog
from fastlearn._learning import Classifier

KINDS = [kind for name in fl.__all__ if isinstance(kind := getattr(fl, name), type) and issubclass(kind, Classifier)]
VARIANTS = [
    *(fl.LogisticRegression(solver=solver) for solver in ("sgd", "gd", "newton")),
    fl.LogisticRegression(solver="newton", l1=1e-3, tol=1e-12),  # the checks compare two fits to seven digits
    fl.LogisticRegression(solver="newton", objective="accuracy"),
    fl.LinearSVC(dual=False, tol=1e-12),
    fl.MultinomialNB(alpha="auto", calibrate=True),
    fl.BernoulliNB(alpha="auto"),
    fl.GaussianNB(variance="shared", prior_rows=1),
]


def documented_learner():
    """The example of the architecture page, as if it were a module of the package that the catalogue lists."""
    page = (Path(__file__).parents[1] / "docs/architecture.md").read_text(encoding="utf-8")
    module = sys.modules["fastlearn._example"] = types.ModuleType("fastlearn._example")
    exec(page.split("```python\n")[1].split("```")[0], vars(module))
    _catalog._MODULE_OF["NearestCentroid"] = "_example"
    return module.NearestCentroid()


def quick(model):
    """The model with a fixed seed, and few members if it has any."""
    settings = model.get_params(deep=False)
    wanted = {"random_state": 0, "n_estimators": min(settings.get("n_estimators", 0), 10)}
    return model.set_params(**{name: value for name, value in wanted.items() if name in settings})


def is_exact(model):
    return getattr(model, "solver", None) in ("gd", "newton") or isinstance(model, fl.LinearSVC)


def answers(model, X):
    """Probabilities, or the scores of a model that has none."""
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


def is_randomised(model):
    """Whether a row of weight 2 may give another model than two rows do, since rows are shuffled or drawn."""
    shuffles = getattr(model, "calibrate", False) or getattr(model, "dual", False)
    return shuffles or (hasattr(model, "random_state") and not is_exact(model))


def each(models):
    return pytest.mark.parametrize("model", models, ids=repr, indirect=True)


INSTALLED = [quick(model) for model in (*(kind() for kind in KINDS), *VARIANTS)]  # other processes have these
MODELS = [*INSTALLED, documented_learner()]
STREAMING = [model for model in MODELS if hasattr(model, "partial_fit") and not is_exact(model)]


@pytest.fixture
def model(request):
    return clone(request.param)


def counts(n_classes=3, n_rows=240, seed=0):
    """Small whole numbers, which every type of number holds exactly. Each class has five words of its own."""
    y = np.arange(n_rows) % n_classes
    rates = np.where(np.arange(20) // 5 == y[:, None], 1.5, 0.15)
    return sparse.csr_matrix(np.random.default_rng(seed).poisson(rates).astype(np.float32)), y


def widened(X, width):
    return sparse.csr_matrix((X.data, X.indices, X.indptr), (X.shape[0], width))


def test_every_family_is_covered():
    assert {kind.__module__.split(".")[1] for kind in KINDS} == {"_bayes", "ensemble", "_linear", "_trees"}


def test_an_estimator_has_few_private_methods():
    """scikit-learn's `SGDClassifier` has 24."""
    for kind in KINDS:
        members = {name: getattr(kind, name, None) for name in dir(kind) if re.match("_[a-z]", name)}
        assert sum(inspect.isroutine(member) or isinstance(member, property) for member in members.values()) <= 26, kind


@pytest.mark.filterwarnings("ignore")
@each(MODELS)
def test_scikit_learns_checks_pass(model):
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    excused = dict.fromkeys(names, "randomised") if is_randomised(model) else {}
    if isinstance(model, fl.MultinomialNB | fl.ComplementNB):
        excused["check_class_weight_classifiers"] = "it passes negative counts, in spite of the positive_only tag"
    if isinstance(model, fl.LogisticRegression) and not is_exact(model):
        excused["check_class_weight_classifiers"] = "it sets max_iter, whatever the solver"
    results = estimator_checks.check_estimator(model, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert not {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}


@each([fl.MultinomialNB(), fl.ComplementNB()])
def test_the_class_weight_check_passes_once_its_data_is_made_positive(model, monkeypatch):
    def positive_blobs(**settings):
        X, y = make_blobs(**settings)
        return X - X.min(), y

    monkeypatch.setattr(estimator_checks, "make_blobs", positive_blobs)
    estimator_checks.check_class_weight_classifiers(type(model).__name__, model)


@each([fl.LogisticRegression(), fl.LogisticRegression(solver="sgd")])
def test_the_class_weight_check_passes_once_it_leaves_out_max_iter(model, monkeypatch):
    set_params = type(model).set_params
    monkeypatch.setattr(type(model), "set_params", lambda self, max_iter=None, **others: set_params(self, **others))
    estimator_checks.check_class_weight_classifiers(type(model).__name__, model)


@each(MODELS)
@pytest.mark.parametrize("names", [["no", "yes"], [-1, 4, 10]])
def test_a_clone_a_pickle_and_a_file_give_the_same_model(model, names, tmp_path):
    X, y = counts(len(names))
    y = np.array(names)[y]
    model.fit(X, y).save(tmp_path / "m.fl")
    assert model.score(counts(len(names), seed=1)[0], y) > 0.8
    for copy in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model)), fl.load(tmp_path / "m.fl")):
        assert repr(copy) == repr(model)
        assert_array_equal(copy.predict(X), model.predict(X), strict=True)
        assert_array_equal(answers(copy, X), answers(model, X))


@each(MODELS)
def test_it_works_in_a_pipeline_and_a_calibrator(model):
    calibrated = CalibratedClassifierCV(make_pipeline(MaxAbsScaler(), model), cv=2).fit(*counts())
    assert calibrated.score(*counts(seed=1)) > 0.8


def test_a_grid_search_on_two_processes_scores_as_one_process_does():
    pipeline = make_pipeline(MaxAbsScaler(), fl.MultinomialNB())
    grid = [{"multinomialnb": INSTALLED}, {"multinomialnb__alpha": [0.1, "auto"]}]
    one, two = (GridSearchCV(pipeline, grid, cv=2, n_jobs=n, error_score="raise").fit(*counts()) for n in (1, 2))
    assert_array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])


def test_scikit_learn_is_not_needed_to_run(tmp_path):
    (tmp_path / "work.pickle").write_bytes(pickle.dumps((INSTALLED, *counts())))
    script = """if True:
        import pathlib, pickle, sys
        sys.modules["sklearn"] = None
        import fastlearn as fl
        folder = pathlib.Path(sys.argv[1])
        models, X, y = pickle.loads((folder / "work.pickle").read_bytes())
        for model in models:
            model.set_params(**model.get_params()).fit(X, y).save(folder / "m.fl")
            print(fl.load(folder / "m.fl").score(X, y))
    """
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [float(score) > 0.8 for score in done.stdout.split()] == [True] * len(INSTALLED)


def layouts(X, folder):
    """The same matrix in every form that users bring."""
    long_indices, frozen, unsorted = X.copy(), X.copy(), X[:, ::-1]
    long_indices.indices, long_indices.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    for array in (frozen.data, frozen.indices, frozen.indptr):
        array.setflags(write=False)
    unsorted.sort_indices()
    unsorted = sparse.csr_matrix((unsorted.data, X.shape[1] - 1 - unsorted.indices, unsorted.indptr), X.shape)
    repeats = sparse.csr_matrix((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape)
    zeros = sparse.csr_matrix(X.toarray() + 1)
    zeros.data -= 1
    np.save(folder / "X.npy", X.toarray())
    return {
        "int64 indices": long_indices,
        "read-only": frozen,
        "unsorted": unsorted,
        "repeated entries": repeats,
        "stored zeros": zeros,
        "float64": X.astype(np.float64),
        "int8": X.astype(np.int8),
        "csr_array": sparse.csr_array(X),
        "csc": X.tocsc(),
        "coo": X.tocoo(),
        "dense": X.toarray(),
        "dense by column": np.asfortranarray(X.toarray(), np.float64),
        "memory-mapped": np.load(folder / "X.npy", mmap_mode="r"),
        "lists": X.toarray().tolist(),
    }


@each(MODELS)
def test_every_layout_gives_the_same_model_and_is_left_unchanged(model, tmp_path):
    X, y = counts()
    expected = answers(clone(model).fit(X, y), X)
    for name, matrix in layouts(X, tmp_path).items():
        before = stored(matrix)
        assert_allclose(answers(clone(model).fit(matrix, y), matrix), expected, atol=1e-12, err_msg=name)
        assert before == stored(matrix)


def stored(matrix):
    parts = (
        [getattr(matrix, name, 0) for name in ("data", "indices", "indptr")] if sparse.issparse(matrix) else [matrix]
    )
    return [np.asarray(part).tobytes() for part in parts]


@each(MODELS)
def test_a_malformed_matrix_is_refused_and_leaves_the_model(model):
    X, y = counts()
    expected = answers(model.fit(X, y), X)
    faults = [
        ("indices", 20, "index 20"),
        ("indices", -3, "index -3"),
        ("indptr", 0, "indptr falls"),
        ("data", np.nan, "NaN"),
        ("data", np.inf, "infinity"),
    ]
    for array, value, message in faults:
        broken = X.copy()
        getattr(broken, array)[7] = value
        with pytest.raises(fl.DataError, match=message):
            model.predict(broken)
        for learn in (model.fit, getattr(model, "partial_fit", model.fit)):
            with pytest.raises(fl.DataError, match=message):
                learn(broken, y)
    with pytest.raises(fl.DataError, match="only one class"):
        model.fit(X, np.zeros_like(y))
    assert_array_equal(answers(model, X), expected)


@each(MODELS)
def test_after_fit_every_method_refuses_another_width(model, tmp_path):
    X, y = counts()
    model.fit(X, y).save(tmp_path / "m.fl")
    members = getattr(model, "estimators_", [])
    loaded = [fl.load(tmp_path / "m.fl"), fl.Model.load(tmp_path / "m.fl"), pickle.loads(pickle.dumps(model))]
    for estimator in (model, *members, *loaded, *getattr(loaded[0], "estimators_", [])):
        for name in filter(re.compile("(staged_)?(predict(_.*proba)?|decision_function)$|apply").match, dir(estimator)):
            for other in (X[:, :19], widened(X, 21)) if hasattr(estimator, name) else ():
                with pytest.raises(fl.DataError, match=f"X has {other.shape[1]} features, but .* expecting 20"):
                    getattr(estimator, name)(other)
        with pytest.raises(fl.DataError, match="expecting 20"):
            estimator.score(widened(X, 21), y)


@each(STREAMING)
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_a_stream_ignores_columns_never_trained_on(model, first, tmp_path):
    X, y = counts()
    wider = sparse.hstack([X, np.ones((len(y), 3))], format="csr")
    getattr(model, first)(X, y).partial_fit(X, y).save(tmp_path / "m.fl")
    assert_allclose(answers(fl.load(tmp_path / "m.fl"), wider), answers(model, X), atol=1e-12)
    assert_allclose(answers(model, X[:, :9]), answers(model, widened(X[:, :9], 20)), atol=1e-12)


def test_a_model_of_a_matrix_takes_another_width_only_from_a_file_or_a_stream(tmp_path):
    X, y = counts()
    wider = sparse.hstack([X, np.ones((len(y), 3))], format="csr")
    dump_svmlight_file(wider, y, str(tmp_path / "wider.svm"))
    fl.Model().fit(X, y).save(tmp_path / "m.fl")
    model = fl.load(tmp_path / "m.fl")
    for call in (
        model.predict,
        model.compact().predict,
        lambda X: model.evaluate(X, y),
        lambda X: model.explain(X[:1]),
    ):
        with pytest.raises(fl.DataError, match="X has 23 features, but Model is expecting 20"):
            call(wider)
    assert model.evaluate(tmp_path / "wider.svm")["accuracy"] == model.score(X, y)
    assert model.partial_fit(wider, y).score(widened(wider, 30), y) > 0.8


@each(MODELS)
def test_a_lone_column_of_two_billion_takes_little_memory(model, tmp_path):
    X, y = counts()
    model.fit(X, y).predict(X)  # loads the kernels, which are not what is measured
    X = widened(X.copy(), 2_000_000_001)
    X.indices[-1] = 2_000_000_000
    tracemalloc.start()
    try:
        model.fit(X, y).save(tmp_path / "m.fl")
        assert fl.load(tmp_path / "m.fl").score(X, y) > 0.8
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@each([model for model in MODELS if hasattr(model, "predict_proba")])
def test_huge_values_give_probabilities_that_sum_to_one(model):
    X, y = counts()
    for trained, scored in ((X, X * 1e6), (X * 1e20, X * 1e20), (X * 1e-20, X)):
        assert_allclose(model.fit(trained, y).predict_proba(scored).sum(axis=1), 1)


@each(MODELS)
def test_a_model_of_four_rows_makes_a_small_file(model, tmp_path):
    X, y = counts(2, n_rows=4)
    X = sparse.csr_matrix((X.data, X.indices * 200_000, X.indptr), (4, 1 << 22))
    model.fit(X, y).save(tmp_path / "m.fl")
    assert (tmp_path / "m.fl").stat().st_size < 100_000


@pytest.fixture
def on_threads(monkeypatch):
    """`on_threads(work, *arguments)` is the result, and whether Python's or Numba's threads shared the work."""
    ran, lanes, submit, set_num_threads = [], [], ThreadPoolExecutor.submit, numba.set_num_threads

    def spy_on_pool(pool, task, *arguments):
        def noted():
            if pool._max_workers > 1:
                ran.append(pool)
            return task(*arguments)

        return submit(pool, noted)

    def spy_on_numba(count):
        lanes.append(count)
        set_num_threads(count)

    def watch(work, *arguments):
        ran.clear(), lanes.clear()
        result = work(*arguments)
        # Each parallel kernel sets its count of threads, and then restores the former one.
        return result, len(ran) > len(set(ran)) or max(lanes[::2], default=1) > 1

    monkeypatch.setattr(ThreadPoolExecutor, "submit", spy_on_pool)
    monkeypatch.setattr(numba, "set_num_threads", spy_on_numba)
    return watch


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="trees use no more threads than there are cores")
@each([model for model in MODELS if hasattr(model, "n_jobs")])
@pytest.mark.filterwarnings("ignore::fastlearn.errors.ConvergenceWarning")
def test_the_same_seed_on_one_and_four_threads_gives_the_same_model(model, on_threads):
    if is_exact(model):
        model.set_params(max_iter=10)
    if isinstance(model, fl.StackingClassifier):  # its default forest has threads of its own
        forest = quick(fl.RandomForestClassifier(n_jobs=1))
        model.set_params(estimators=[("nb", fl.MultinomialNB()), ("svm", fl.LinearSVM()), ("forest", forest)])
    threaded = set()
    for n_classes in (2, 3):
        # Small work stays on one thread: up to 2¹⁷ entries in an exact solver, and 2²⁰ in a linear prediction.
        generator, y = np.random.default_rng(0), np.arange(4000) % n_classes
        rates = np.where(np.arange(200) % 10 == y[:, None], 0.5, 0.25)
        X = sparse.csr_matrix(generator.poisson(rates) * generator.uniform(0.5, 1.5, rates.shape))
        many, found = sparse.vstack([X] * 8, format="csr"), []
        for n_jobs in (1, 4):
            fitted, in_fit = on_threads(clone(model).set_params(n_jobs=n_jobs).fit, X, y)
            answer, in_predict = on_threads(answers, fitted, many)
            found.append(answer)
            threaded |= {(n_jobs, stage) for stage, shared in (("fit", in_fit), ("predict", in_predict)) if shared}
        assert_array_equal(*found)
    stages = ["fit"] if is_exact(model) else ["predict"] if hasattr(model, "passes") else ["fit", "predict"]
    assert threaded == {(4, stage) for stage in stages}


@each(STREAMING)
def test_a_later_batch_may_bring_new_classes_and_columns(model):
    (X, y), names = counts(4), np.array(["m", "z", "a", "p"])
    model.partial_fit(X[y == 0][:, :5], names[y[y == 0]]).partial_fit(X[y < 2][:, :10], names[y[y < 2]])
    for seed in range(1, 4):
        model.partial_fit(counts(4, seed=seed)[0], names[y])
    assert (model.classes_.tolist(), model.n_features_in_) == (["a", "m", "p", "z"], 20)
    assert model.score(X, names[y]) > 0.8


@each([model for model in STREAMING[:-1] if not isinstance(model, fl.ComplementNB)])  # those two have no prior
def test_balanced_class_weights_work_while_streaming(model):
    generator = np.random.default_rng(0)
    y = (generator.random(6000) < 0.1).astype(int)
    X = generator.poisson(np.array([[0.8, 0.4], [0.4, 0.8]])[y].repeat(2, axis=1))
    plain, balanced = clone(model), model.set_params(class_weight="balanced")
    for first in range(0, 6000, 500):
        for learner in (plain, balanced):
            learner.partial_fit(X[first : first + 500], y[first : first + 500])
    assert balanced.predict(X[y == 1]).mean() > max(0.5, plain.predict(X[y == 1]).mean() + 0.15)


@each([model for model in MODELS if hasattr(model, "partial_fit")])
@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_batch_a_save_load_batch_b_equals_a_then_b_bit_for_bit(model, first, tmp_path):
    (A, a), (B, b) = counts(2), counts(3, seed=1)
    A, B = A[:, :15] * 0.37, B * 0.37
    straight = getattr(clone(model), first)(A, a).partial_fit(B, b)
    getattr(model, first)(A, a).predict(A)
    model.save(tmp_path / "m.fl")
    for resumed in (fl.load(tmp_path / "m.fl"), pickle.loads(pickle.dumps(model)), model):
        assert_array_equal(resumed.partial_fit(B, b).predict_proba(B), straight.predict_proba(B))


@each([*STREAMING[:-1], fl.Model(), fl.Model("nb")])
def test_a_model_that_joblib_has_mapped_read_only_goes_on_learning(model, tmp_path):
    X, y = counts()
    X = [" ".join(f"w{j}" for j in row.indices) for row in X] if isinstance(model, fl.Model) else X
    joblib.dump(model.partial_fit(X, y), tmp_path / "m.joblib")
    mapped = joblib.load(tmp_path / "m.joblib", mmap_mode="r")
    assert_array_equal(mapped.partial_fit(X, y).predict_proba(X), model.partial_fit(X, y).predict_proba(X))
