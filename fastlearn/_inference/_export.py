"""A model as one Python file that needs only NumPy: the code in `_values/` and `standalone/`, then its data."""

import ast
import base64
import io
import json
import pprint
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._inference._compact import compact
from fastlearn._inference._export_features import KINDS, Description
from fastlearn._inference._export_learners import Member, member_of
from fastlearn._inference._mean import MeanLearner
from fastlearn._inference._predictor import ENOUGH_KNOWN, Predictor
from fastlearn.errors import ParameterError

_PAGE = '''\
"""A classifier, exported by fastlearn {version}. It needs Python 3.10 or later, and NumPy.

    classes                   the labels
    predict({inputs}){pad}       a {answer} for each
    predict_proba({inputs}){pad} their probabilities, with a column for each of `classes`

The code comes first, and then the model as data.
"""

{imports}

__all__ = ["classes", "predict", "predict_proba"]


{code}# ---- The model.

classes = {classes}

SETTINGS = {settings}

MEMBERS = {members}

ARRAYS = unpack(b"""
{arrays}""")

_members = [
{built}]
_model = Classifier(classes, _members, SETTINGS, ARRAYS[0])
predict, predict_proba = _model.predict, _model.predict_proba
'''
_BUILT = (
    '    (build({features}, MEMBERS[{k}]["features"], ARRAYS), build({learner}, MEMBERS[{k}]["learner"], ARRAYS)),\n'
)


def exported(predictor: Predictor, name: str, version: str) -> bytes:
    """The file for the compact form of a model that is called `name`. Users' text goes in only through `repr`."""
    if predictor.layout.get("format") == "vw":
        raise ParameterError("A model of Vowpal Wabbit rows cannot be exported. Serve it with fastlearn itself.")
    members, kind, decision = _members(predictor, name), KINDS[predictor.features.kind], predictor.decision
    arrays = [predictor.priors]
    described = [
        {"features": _stored(kind.describe(features, predictor.layout), arrays), "learner": _stored(learner, arrays)}
        for features, _, learner in members
    ]
    settings = {
        "enough_known": ENOUGH_KNOWN,
        "multi_label": bool(decision.multi_label),
        "at_least_one": bool(decision.at_least_one),
        "thresholds": {int(position): float(value) for position, value in decision.thresholds.items()},
        "grades": predictor.grades and {**predictor.grades.dump()["grades"], "stretch": predictor.stretch},
        "abstain_below": None if decision.cutoff is None else float(decision.cutoff),
    }
    modules = ("_features", *kind.modules, *sorted({f"_{member.kind.lower()}" for member in members}), "_classifier")
    paths = [f"_values/{module}.py" for module in kind.values]
    paths += [f"_inference/standalone/{module}.py" for module in modules]
    imports, code = zip(*map(_source, paths), strict=True)
    return _PAGE.format(
        version=version,
        answer="grade" if predictor.grades else "label",
        inputs=kind.inputs,
        pad=" " * (10 - len(kind.inputs)),
        imports="\n".join(_merged(imports)),
        code="".join(code),
        classes=_literal(json.loads(json.dumps(predictor.learner.classes.tolist()))),
        settings=_literal(settings),
        members=_literal(described),
        arrays=_packed(arrays),
        built="".join(_BUILT.format(k=k, features=kind.extractor, learner=own.kind) for k, own in enumerate(members)),
    ).encode()


def _members(predictor: Predictor, name: str) -> list[Member]:
    """Those of a mean, or the one of any other model."""
    features, learner = compact(predictor.features, predictor.learner)
    if learner is not predictor.learner:
        predictor.decision.warn_of_change("compacting, which is part of an export")
    members = []
    for own_features, own in learner.parts if isinstance(learner, MeanLearner) else [(features, learner)]:
        if not (member := member_of(own_features, own)):
            title = name if name == own.name else f"{name} ({own.name})"
            raise ParameterError(
                f"The model {title} cannot be exported, since it is neither linear nor a sum over trees. Train any "
                "model that --model names, or serve this one with fastlearn itself."
            )
        members.append(member)
    return members


def _stored(description: Description, arrays: list[NDArray[Any]]) -> dict[str, Any]:
    """The settings, and each array's position among the `arrays`, to which it is added unless an equal one is there."""

    def position(array: NDArray[Any]) -> int:
        for k, other in enumerate(arrays):
            if other.dtype == array.dtype and np.array_equal(other, array):
                return k
        arrays.append(array)
        return len(arrays) - 1

    return {"settings": description[0], "arrays": {name: position(array) for name, array in description[1].items()}}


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


def _packed(arrays: list[NDArray[Any]]) -> str:
    """An .npz file in base64."""
    np.savez_compressed(file := io.BytesIO(), *arrays)
    return base64.encodebytes(file.getvalue()).decode()
