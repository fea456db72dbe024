"""Renaming and dropping the classes of an `OnlineLearner`."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._labels import LabelIndex, class_key, encode_labels, spelling
from fastlearn._system import listed, printable
from fastlearn.errors import DataError, ParameterError


def relabelled(learner: Any, renamed: Any, dropped: Any) -> tuple[Any, NDArray[np.intp]]:
    """A new learner, and where each former class is in it, or -1. `renamed` has the new name for each old one."""
    from scipy.sparse import csr_matrix

    if not isinstance(renamed, Mapping):
        raise ParameterError(f"The classes to rename must be a dict of old name: new name; got {renamed!r:.60}.")
    is_several = isinstance(dropped, Iterable) and not isinstance(dropped, str)
    dropped = [] if dropped is None else list(dropped) if is_several else [dropped]
    names, changed = learner.classes.tolist(), _positions(learner.classes, [*renamed, *dropped])
    for position, name in zip(changed, renamed.values(), strict=False):
        names[position] = name
    kept = np.setdiff1d(np.arange(len(names)), changed[len(renamed) :])
    if len(kept) < min(len(names), 2):
        raise DataError("A classifier needs at least two classes, and fewer would be left.")
    classes, places = _sorted([names[position] for position in kept], learner.classes)
    positions, sources = np.full(len(names), -1), kept[np.argsort(places)]
    positions[kept] = places
    new = learner.mixed(csr_matrix((np.ones(len(kept)), (kept, places)), (len(names), len(kept))))
    new.classes, new.class_totals, new.settings = classes, learner.class_totals[sources], copy.copy(learner.settings)
    new.plan = new.plan and replace(new.plan, most_slots=-1)  # its storage may no longer suit
    if new.progressive:
        new.progressive.renumber(positions, len(classes))
    _relabel_settings(new, learner.classes[sources].tolist(), sources, len(names))
    return new, positions


def _positions(classes: NDArray[Any], labels: list[Any]) -> list[int]:
    positions, names = LabelIndex(classes).known(labels), (repr(spelling(name)) for name in classes.tolist())
    if -1 in positions:
        raise DataError(
            f"The model has no class {labels[positions.index(-1)]!r}. It has {printable(listed(names, 10))}."
        )
    if len(set(positions)) < len(positions):
        raise ParameterError("A class is named twice among those to rename and to drop.")
    return positions


def _sorted(names: list[Any], former: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The classes in order, and each name's position. A new name takes the others' type if it can."""
    if any(not spelling(name).strip() for name in names):
        raise ParameterError("A class cannot have an empty name.")
    if len({isinstance(name, str) for name in names}) > 1:
        try:
            index = LabelIndex(former)
            names = [index.names[index.code(name)] for name in names]
        except DataError:
            names = list(map(spelling, names))
    seen: set[str] = set()
    for name in names:
        if (key := class_key(spelling(name))) in seen:
            raise DataError(
                f"Two classes would be named {name!r}. To join them, drop one, and update the model with its rows "
                "under the other's name."
            )
        seen.add(key)
    return encode_labels(names, len(names), fractions=True)


def _relabel_settings(learner: Any, former: list[Any], sources: NDArray[np.intp], n_former: int) -> None:
    """Class weights go by name, and priors by position. `former` has the former name of each class."""
    settings = learner.settings
    if isinstance(weights := learner.class_weight, Mapping):
        pairs = zip(former, learner.classes.tolist(), strict=True)
        learner.change("class_weight", {new: weights[old] for old, new in pairs if old in weights})
    for name in ("class_prior", "priors"):
        if (priors := getattr(settings, name, None)) is not None and len(priors) == n_former:
            kept = np.asarray(priors, float)[sources]
            learner.change(name, (kept / (kept.sum() or 1)).tolist())
