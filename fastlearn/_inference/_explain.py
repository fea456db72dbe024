"""Why a model decides as it does."""

from collections import Counter
from typing import Any

import numpy as np

from fastlearn._data import Inputs
from fastlearn._features import LEAST_ROWS
from fastlearn._inference._contributions import contributions
from fastlearn._inference._predictor import ENOUGH_KNOWN, Predictor
from fastlearn._inference._top_features import top_features
from fastlearn.errors import DataError, ParameterError


def top_words(predictor: Predictor, top: int) -> dict[str, list[tuple[str, float]]]:
    """The words that speak most for each class, or under the key "" the most important ones. Empty without names."""
    predictor.find_names()
    least_rows = LEAST_ROWS
    if predictor.features.names and predictor.features.names.least_rows < LEAST_ROWS:
        # Files of formats 1 to 3 name rarer features if their classes are small.
        least_rows = min(LEAST_ROWS, 1 + predictor.rows // len(predictor.learner.classes) // 25)
    slots, weights = top_features(predictor.learner, predictor.features, least_rows)
    are_shares = predictor.learner.importances() is not None
    labels = [""] if are_shares else predictor.names
    if predictor.grades and (form := predictor.learner.linear_form()):
        labels, (slots, weights) = ["higher grades", "lower grades"], _by_grade(predictor, form, slots)
    found: dict[str, list[tuple[str, float]]] = {}
    for label, own_slots, own_weights in zip(labels, slots, weights.tolist(), strict=False):
        if (names := predictor.features.slot_names(own_slots[own_slots >= 0])) is not None:
            words: dict[str, float] = {}
            for name, weight in zip(names, own_weights, strict=False):
                if name and (are_shares or name not in words):  # each member of a mean has its own slot for a name
                    words[name] = words.get(name, 0) + weight
            found[label] = sorted(words.items(), key=lambda item: -item[1])[:top]
    return found


def _by_grade(predictor: Predictor, form: Any, slots: Any) -> tuple[Any, Any]:
    """Of the classes' top slots, those that raise and those that lower a usual row's grade, and how fast."""
    slots, values, priors = np.unique(slots[slots >= 0]), predictor.learner.classes, predictor.priors
    slopes = priors * (values - priors @ values) * predictor.stretch * predictor.learner.link().scale
    weights, usual = form.take(slots), predictor.features.usual_values()
    rises = weights @ slopes[-weights.shape[1] :] * (1 if usual is None else usual[slots])
    sides = np.stack([rises, -rises])
    order = np.argsort(-sides, kind="stable")
    sides = np.take_along_axis(sides, order, axis=1)
    return np.where(sides > 0, slots[order], -1), sides


def explain_model(predictor: Predictor, top: int) -> dict[str, Any]:
    if predictor.features.slot_names(np.arange(0)) is None:
        raise ParameterError("This model was trained with --no-words, so it keeps none. Give it a text to explain.")
    if not (found := top_words(predictor, top)):
        raise ParameterError(f"{predictor.learner.name} has no weights or importances to show.")
    shares = predictor.features.column_importances().items()
    result = {"columns": [{"column": name, "importance": share} for name, share in shares]} if shares else {}
    if predictor.learner.importances() is not None:
        return {"importances": [{"word": word, "importance": value} for word, value in found[""]], **result}
    return {
        "classes": {label: [{"word": w, "weight": v} for w, v in words] for label, words in found.items()},
        **result,
    }


def explain_prediction(predictor: Predictor, inputs: Inputs) -> dict[str, Any]:
    """One row's label, and each word's share in its score. The shares and the bias add up to the score."""
    if inputs.n_rows != 1:
        raise DataError("Only one document or row can be explained at a time.")
    if predictor.grades:
        return _explain_grade(predictor, inputs)
    learner, shortlist = predictor.learner, predictor.shortlist(inputs, top_k=2)
    chosen, *others = predictor.decision.ranked(shortlist, 2)[0][0].tolist()
    result, *runners_up = (
        {"label": learner.classes.tolist()[k], "probability": float(shortlist.value_of(k)[0])}
        for k in (chosen, *others)
    )
    result["runner_up"] = runners_up[0] if runners_up else None
    prepared, known = predictor.features.transform(predictor.features.extract(inputs))
    row = learner.columns.translate(prepared).trimmed()

    features, found = predictor.features, contributions(predictor.features, learner, row, chosen)
    if found is None:
        if (importances := learner.importances()) is None:
            raise ParameterError(f"{learner.name} has no weights or importances to show.")
        words = _largest_first(features.attribute(inputs, row.columns, importances[row.columns]))
        return {**result, "importances": [{"word": word, "importance": value} for word, value in words if value]}
    result["score_meaning"] = found.meaning
    if known is not None and known[0] < ENOUGH_KNOWN:
        result["score_meaning"] += (
            "; the model knows too few of the words, so the probability leans to the class priors"
        )
    attribute = features.attribute if found.are_weights else features.attribute_to_columns
    listed = [
        {"word": word, "share": share} for word, share in _largest_first(attribute(inputs, found.slots, found.shares))
    ]
    return {**result, "score": float(found.shares.sum() + found.bias), "bias": float(found.bias), "words": listed}


def _explain_grade(predictor: Predictor, inputs: Inputs) -> dict[str, Any]:
    """The score is the grade, but for a row with few known words or near an end of the range."""
    features, learner, stretch = predictor.features, predictor.learner, predictor.stretch
    row = learner.columns.translate(features.transform(features.extract(inputs))[0]).trimmed()
    shares, bias = Counter[str](), float(predictor.priors @ learner.classes)
    for k, rise in enumerate((stretch * (learner.classes - bias)).tolist()):
        if (found := contributions(features, learner, row, k, to_probability=True)) is None:
            raise ParameterError(f"{learner.name} has no weights to show.")
        shares.update(features.attribute_to_columns(inputs, found.slots, found.shares * rise))
        bias += float(found.bias) * rise
    return {
        "grade": float(predictor.expected(predictor.probabilities(inputs))[0]),
        "score": sum(shares.values()) + bias,
        "score_meaning": "the grade, before it is kept in range and leans to the mean for unknown words",
        "bias": bias,
        "words": [{"word": word, "share": share} for word, share in _largest_first(dict(shares))],
    }


def _largest_first(amounts: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(amounts.items(), key=lambda item: -abs(item[1]))
