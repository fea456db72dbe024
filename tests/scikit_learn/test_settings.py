"""No setting is silently ignored: each one changes the fit, warns, or is refused."""

import inspect
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.utils import all_estimators

import fastlearn as fl
from fastlearn._catalog import FAMILY_OF
from fastlearn.errors import ParameterWarning

random = np.random.default_rng(0)
y = random.choice(3, 300, p=[0.5, 0.3, 0.2])
COUNTS = random.poisson(np.where(np.arange(30) % 3 == y[:, None], 0.9, 0.5)) * (np.arange(30) < 29)
X = sparse.csr_matrix(COUNTS / np.linalg.norm(COUNTS, axis=1, keepdims=True))
TEXTS = [
    " ".join(["the", *(f"w{j}" for j in np.repeat(np.arange(30), row)), f"only{i}"]) for i, row in enumerate(COUNTS)
]

#: For each setting, values that a user might give. Those that equal an estimator's present value are skipped.
VALUES = {
    **dict.fromkeys(("max_iter", "passes", "n_estimators", "max_depth", "restarts"), (2,)),
    "n_iter_no_change": (20,),
    **dict.fromkeys(("min_samples_leaf", "min_samples_split", "batch_size", "min_df", "tree_features"), (25,)),
    **dict.fromkeys(("l1", "l2", "tol", "min_impurity_decrease", "min_weight_fraction_leaf", "eta0"), (0.02,)),
    **dict.fromkeys(("alpha", "beta", "emphasis", "l1_ratio", "subsample", "max_samples", "max_df"), (0.6,)),
    **dict.fromkeys(("validation_fraction", "power_t", "binarize", "var_smoothing", "initial_accumulator"), (0.3,)),
    "blend": (0.1,),
    **dict.fromkeys(("intercept_scaling", "shrinkage", "prior_rows", "l2_regularization"), (5.0,)),
    **dict.fromkeys(("max_features", "max_leaf_nodes", "max_bins", "cv", "char_ngrams", "ngrams"), (3,)),
    **dict.fromkeys(("priors", "class_prior"), ([0.1, 0.1, 0.8],)),
    **dict.fromkeys(("estimator", "final_estimator"), (fl.GaussianNB(),)),
    **dict.fromkeys(("random_state", "seed"), (7,)),
    "C": (0.1, 1000.0, np.inf),
    "bits": (10,),
    "class_weight": ("balanced", "balanced_subsample", {0: 3.0}),
    "criterion": ("entropy",),
    "dtype": (np.float32,),
    "dual": (False,),
    "estimators": ([("nb", fl.BernoulliNB())],),
    "features": ("seen",),
    "learning_rate": (0.03, "constant"),
    "loss": ("hinge", "squared_hinge", "log_loss", "modified_huber"),
    "model": ("nb",),
    "multi_label": (True,),
    "n_features": (1 << 10,),
    "ngram_range": ((1, 3), (2, 2)),
    "norm": ("l1", True),
    "objective": ("accuracy",),
    "pairs": (True,),
    "params": ({"l2": 0.01},),
    "penalty": ("l1", "elasticnet", None),
    "solver": ("sgd", "gd", "liblinear"),
    "stack_method": ("predict",),
    "stop_words": ("english", ["w1"]),
    "variance": ("shared",),
    "verbose": (1,),
    "voting": ("hard",),
}
#: These say how much of the machine to use, and must not change the fit. tests/test_contract.py and tests/training
#: check that they take effect.
RESOURCES = {"n_jobs", "threads", "memory"}
#: These concern only `partial_fit`, and tests/stream checks them.
OF_STREAMS = {"follow_drift"}
#: What a setting needs before it has anything to act on, as in scikit-learn, by the estimator and its own name.
NEEDS = {
    "NB force_alpha": {"alpha": 1e-12},  # it concerns only an alpha below 1e-10
    "ForestClassifier voting": {"max_depth": 3},  # a full-grown tree's leaves have one class each
    "BoostingClassifier random_state": {"subsample": 0.5},
    "AdaBoostClassifier random_state": {"estimator": fl.DecisionTreeClassifier(max_depth=1, max_features=3)},
}
#: No seed matters to the one optimum of a convex problem. Most programs set one, so it gives no warning.
EXACT = ("newton", "gd", "lbfgs")
#: The online learners have no penalty by default, so for them these values are the present ones.
NO_PENALTY = [("C", np.inf), ("penalty", None)]

QUICK = {"n_estimators": 4, "random_state": 0}
MEMBERS = [("nb", fl.MultinomialNB()), ("svm", fl.LinearSVM(passes=1, random_state=None))]  # the stack seeds it
STARTS = [
    *((name, {"estimators": MEMBERS} if name == "StackingClassifier" else {}) for name in (*FAMILY_OF, "Model")),
    *(("LogisticRegression", {"solver": solver}) for solver in ("adagrad", "sgd", "gd", "newton", "lbfgs")),
    (
        "GradientBoostingClassifier",
        {"n_iter_no_change": 1, "n_estimators": 30, "max_features": 2, "learning_rate": 0.3},
    ),
    ("SGDClassifier", {"penalty": "elasticnet", "tol": None, "max_iter": 30}),
]


def outcome(kind, settings, capsys):
    """All that a user can see of a fit, and of a second one: the results, warnings and printed lines."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = kind(**settings)
        if kind is fl.Model:
            model.fit(TEXTS, y)
            seen = [model.predict_proba(TEXTS), model.explain()]
        elif hasattr(model, "transform"):
            matrix = model.fit_transform(TEXTS)
            seen = [matrix.shape, matrix.dtype, matrix.indices, matrix.data, getattr(model, "_names", 1) is None]
        else:
            if "warm_start" in model.get_params():
                model.fit(X, y[::-1])
            model.fit(X, y)
            methods = [name for name in ("decision_function", "predict_proba") if hasattr(model, name)]
            seen = [*(getattr(model, name)(X + X[::-1]) for name in methods), hasattr(model, "oob_score_")]
    results = [part.tobytes() if isinstance(part, np.ndarray) else part for part in seen]
    warned = [str(warning.message) for warning in caught if warning.category is ParameterWarning]
    return results, bool(capsys.readouterr().err), warned


@pytest.mark.parametrize(("name", "start"), STARTS, ids=repr)
def test_each_setting_changes_the_fit_warns_or_is_refused(name, start, capsys):
    kind, ignored = getattr(fl, name), []
    start = {key: value for key, value in QUICK.items() if key in kind().get_params()} | start
    present, usual = kind(**start).get_params(deep=False), outcome(kind, start, capsys)
    assert usual[1:] == (False, [])
    assert outcome(kind, start, capsys) == usual
    for setting in present.keys() - RESOURCES - OF_STREAMS:
        if setting == "random_state" and start.get("solver") in EXACT:
            continue
        base = start | next((needs for key, needs in NEEDS.items() if f"{name} {setting}".endswith(key)), {})
        before = usual if base == start else outcome(kind, base, capsys)
        values = [not present[setting]] if isinstance(present[setting], bool) else VALUES[setting]
        for value in (value for value in values if repr(value) != repr(present[setting])):
            try:
                *after, warned = outcome(kind, base | {setting: value}, capsys)
            except fl.ParameterError:
                continue
            if after == list(before[:2]) and not any(line.startswith(f"{setting}=") for line in warned):
                ignored.append((setting, value))
    unpenalised = name == "LinearSVM" or start.get("solver") in ("adagrad", "sgd")
    assert not [case for case in ignored if not (unpenalised and case in NO_PENALTY)]


THEIRS = {name: kind for name, kind in all_estimators() if name in FAMILY_OF}


@pytest.mark.parametrize("name", THEIRS)
def test_each_parameter_of_scikit_learn_is_ours_or_is_refused_with_advice(name):
    ours = getattr(fl, name)
    for setting, parameter in inspect.signature(THEIRS[name]).parameters.items():
        if setting in ours().get_params():
            continue
        if (name, setting) != ("HashingVectorizer", "alternate_sign"):
            assert repr(ours(**{setting: parameter.default})) == f"{name}()"
        for refused in (ours, ours().set_params):
            with pytest.raises(fl.ParameterError, match=rf"does not support {setting}='other'\. [A-Za-z].{{10,}}\.$"):
                refused(**{setting: "other"})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (fl.LogisticRegression(C=1000), "C=1000 has next to no effect .* solver='newton'"),
        (fl.LinearSVM(C=1000), "C=1000 has next to no effect .* LinearSVC"),
        (fl.LogisticRegression(solver="lbfgs", penalty=None, C=3), "C=3 has no effect with penalty=None"),
        (fl.LinearSVM(emphasis=0.5), "emphasis=0.5 has an effect only on normalised rows"),
        (fl.BaggingClassifier(fl.SGDClassifier(eta0=0.5), 2), "eta0=0.5 has no effect"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_setting_without_effect_is_named_with_the_reason(model, message):
    with pytest.warns(ParameterWarning, match=message):
        model.fit(COUNTS * 10.0 ** (np.arange(30) % 3), y)


@pytest.mark.filterwarnings("error")
def test_what_a_named_model_sets_by_itself_gives_no_warning():
    assert fl.Model("logistic", solver="newton").fit(TEXTS, y).score(TEXTS, y) > 0.5


@pytest.mark.parametrize(
    ("model", "attributes"),
    [
        (fl.LogisticRegression(), ("coef_", "intercept_")),
        (fl.LogisticRegression(solver="lbfgs"), ("coef_", "intercept_")),
        (fl.LinearSVC(), ("coef_", "intercept_")),
        (fl.MultinomialNB(), ("feature_log_prob_", "feature_count_", "class_log_prior_")),
        (fl.GaussianNB(), ("theta_", "var_", "class_prior_")),
    ],
    ids=repr,
)
def test_writing_to_learned_weights_raises(model, attributes):
    model.fit(X, y)
    for name in attributes:
        with pytest.raises(ValueError, match="read-only"):
            getattr(model, name)[:] = 0
        with pytest.raises(AttributeError):
            setattr(model, name, 0)


@pytest.mark.filterwarnings("error::fastlearn.errors.ParameterWarning")
def test_a_search_tries_no_setting_that_has_no_effect(tsv):
    assert len(fl.tune(tsv(TEXTS, y), model="logistic", solver="newton", trials=4).tuning_["trials"]) > 1
