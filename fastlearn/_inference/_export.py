"""A linear model as one Python file that needs only NumPy: the code in `_values/` and `standalone/`, then its data."""

import ast
import base64
import io
import json
import pprint
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files
from typing import Any

import numpy as np

from fastlearn._inference._compact import compact, unrounded
from fastlearn._inference._export_features import KINDS, Arrays
from fastlearn._inference._predictor import ENOUGH_KNOWN, Predictor
from fastlearn._scores import SparseForm
from fastlearn.errors import ParameterError

_PAGE = '''\
"""A classifier, exported by fastlearn {version}. It needs Python 3.10 or later, and NumPy.

    classes                   the labels
    predict({inputs}){pad}       a label for each
    predict_proba({inputs}){pad} their probabilities, with a column for each of `classes`

The code comes first, and then the model as data.
"""

{imports}

__all__ = ["classes", "predict", "predict_proba"]


{code}# ---- The model.

classes = {classes}

FEATURES = {features}

SETTINGS = {settings}

ARRAYS = unpack(b"""
{arrays}""")

_model = Classifier(classes, {extractor}(FEATURES, ARRAYS), SETTINGS, ARRAYS)
predict, predict_proba = _model.predict, _model.predict_proba
'''


def exported(predictor: Predictor, name: str, version: str) -> bytes:
    """The file for the compact form of a model that is called `name`. Users' text goes in only through `repr`."""
    if predictor.layout.get("format") == "vw":
        raise ParameterError("A model of Vowpal Wabbit rows cannot be exported. Serve it with fastlearn itself.")
    small, binarize = _linear(predictor, name)
    kind, state, decision = KINDS[small.features.kind], small.learner.dump(), small.decision
    features, arrays = kind.describe(small)
    arrays |= {"levels": state["levels"], "bias": state["bias"], "priors": small.priors}
    if isinstance(form := small.learner.linear_form(), SparseForm):
        narrow, lists = np.min_scalar_type(form.weights.width), form.weights
        arrays |= {"lengths": np.diff(lists.starts).astype(narrow), "columns": lists.columns.astype(narrow)}
        if form.backoff:
            arrays |= {"backoff": form.backoff.weights, "marks": form.backoff.marks}
    settings = {
        **{key: float(state[key]) for key in ("unit", "bend", "knee")},
        "binarize": binarize,
        "enough_known": ENOUGH_KNOWN,
        "multi_label": bool(decision.multi_label),
        "at_least_one": bool(decision.at_least_one),
        "thresholds": {int(position): float(value) for position, value in decision.thresholds.items()},
        "abstain_below": None if decision.cutoff is None else float(decision.cutoff),
    }
    paths = [f"_values/{module}.py" for module in kind.values]
    paths += [f"_inference/standalone/{module}.py" for module in ("_features", *kind.modules, "_classifier")]
    imports, code = zip(*map(_source, paths), strict=True)
    return _PAGE.format(
        version=version,
        inputs=kind.inputs,
        pad=" " * (10 - len(kind.inputs)),
        imports="\n".join(_merged(imports)),
        code="".join(code),
        classes=_literal(json.loads(json.dumps(small.learner.classes.tolist()))),
        features=_literal(features),
        settings=_literal(settings),
        arrays=_packed(arrays),
        extractor=kind.extractor,
    ).encode()


def _linear(predictor: Predictor, name: str) -> tuple[Predictor, float | None]:
    """The compact model, and the value above which a feature counts as 1, if it takes only zeros and ones."""
    features, learner = compact(predictor.features, predictor.learner)
    small = replace(predictor, features=features, learner=learner)
    if small.is_compact:
        if not predictor.is_compact:
            predictor.decision.warn_of_change("compacting, which is part of an export")
        return small, None
    if (presence := learner.presence_form()) is None:
        title = name if name == learner.name else f"{name} ({learner.name})"
        raise ParameterError(
            f"The model {title} cannot be exported, since its scores are not linear. Train svm, logistic, pegasos, "
            "nbsvm or nb, or serve this one with fastlearn itself."
        )
    features, learner = unrounded(features, learner, presence[0])
    return replace(predictor, features=features, learner=learner), presence[1]


def _source(path: str) -> tuple[list[ast.Import | ast.ImportFrom], str]:
    """A standalone file's imports of other libraries, and its code under its title."""
    text = files("fastlearn").joinpath(path).read_text("utf-8")
    tree = ast.parse(text)
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    code = "\n".join(text.splitlines()[imports[-1].end_lineno :]).strip()
    outside = [node for node in imports if not ast.unparse(node).startswith("from fastlearn")]
    title = str(ast.get_docstring(tree)).splitlines()[0]
    return outside, f"# ---- {title}\n\n\n{code}\n\n\n"


def _merged(imports: tuple[list[ast.Import | ast.ImportFrom], ...]) -> Iterator[str]:
    """One line for each module."""
    nodes = [node for own in imports for node in own]
    yield from sorted({ast.unparse(node) for node in nodes if isinstance(node, ast.Import)})
    names: dict[str, set[str]] = {}
    for node in (node for node in nodes if isinstance(node, ast.ImportFrom)):
        names.setdefault(str(node.module), set()).update(alias.name for alias in node.names)
    yield from (f"from {module} import {', '.join(sorted(names[module]))}" for module in sorted(names))


def _literal(value: Any) -> str:
    """Python source for plain lists, dicts, strings and numbers."""
    text = pprint.pformat(value, indent=4, width=120, compact=True, sort_dicts=False)
    return f"{text[0]}\n {text[1:-1]},\n{text[-1]}" if "\n" in text else text


def _packed(arrays: Arrays) -> str:
    """An .npz file in base64."""
    assert all(isinstance(array, np.ndarray) for array in arrays.values())
    np.savez_compressed(file := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return base64.encodebytes(file.getvalue()).decode()
