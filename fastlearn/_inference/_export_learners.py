"""Each kind of learner as the settings and arrays of its twin in `standalone/`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._features import FeatureExtractor
from fastlearn._inference._compact import CompactLinear, unrounded
from fastlearn._inference._export_features import Description
from fastlearn._learning import Learner
from fastlearn._scores import SparseForm


class Member(NamedTuple):
    """Features whose ids rise, the name of the standalone class for the learner, and what describes that."""

    features: FeatureExtractor
    kind: str
    description: Description


def member_of(features: FeatureExtractor, learner: Learner) -> Member | None:
    """The learner with no weight rounded, if it is linear or a sum over trees."""
    if isinstance(learner, CompactLinear):
        return _linear(features, learner)
    if trees := learner.tree_form():
        return _trees(features, trees)
    if form := learner.linear_form():
        return _linear(*unrounded(features, learner, form.scaled(*learner.link()[:2])))
    if presence := learner.presence_form():
        return _linear(*unrounded(features, learner, presence[0]), binarize=presence[1])
    return None


def _linear(features: FeatureExtractor, learner: Learner, binarize: float | None = None) -> Member:
    """Above `binarize`, a feature counts as 1, and otherwise as 0."""
    state = learner.dump()
    arrays = {"levels": state["levels"], "bias": state["bias"]}
    if isinstance(form := learner.linear_form(), SparseForm):
        arrays |= {"lengths": _narrow(np.diff(form.weights.starts)), "columns": _narrow(form.weights.columns)}
        if form.backoff:
            arrays |= {"backoff": form.backoff.weights, "marks": form.backoff.marks}
    settings: dict[str, Any] = {key: float(state[key]) for key in ("unit", "bend", "knee")}
    settings |= {"binarize": binarize, "classes": len(learner.classes), "multi_label": bool(learner.multi_label)}
    return Member(features, "Linear", (settings, arrays))


def _trees(features: FeatureExtractor, form: Any) -> Member:
    nodes = form.trees.nodes
    inner = nodes.features >= 0
    tested, places = np.unique(nodes.features[inner], return_inverse=True)
    # Untested features can go, unless they count in a row's length, or in the share of a text that is known.
    needs_all = features.normalised or features.kind == "text"
    slots = np.arange(features.width) if needs_all else np.union1d(tested, features.fixed_slots())
    order = np.argsort(features.ids[slots])
    arrays = {
        "tested": _narrow(np.argsort(order)[slots.searchsorted(tested)]),
        "roots": form.trees.bounds[:-1],
        "features": _narrow(places),
        "thresholds": nodes.thresholds[inner],
        "jumps": _narrow(nodes.jumps[inner]),
        "sizes": _narrow(nodes.sizes),
        "classes": _narrow(nodes.classes),
        "values": nodes.values,
        "bias": form.bias,
    }
    settings = {"slots": len(slots), "divisor": form.divisor, "are_log_odds": form.are_log_odds}
    return Member(features.subset(slots[order]), "Trees", (settings, arrays))


def _narrow(counts: NDArray[np.integer]) -> NDArray[np.integer]:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))
