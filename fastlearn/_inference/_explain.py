"""Why a model decides as it does."""

from typing import Any

import numpy as np

from fastlearn._data import Inputs
from fastlearn._features import LEAST_ROWS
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
    found: dict[str, list[tuple[str, float]]] = {}
    for label, own_slots, own_weights in zip(labels, slots, weights.tolist(), strict=False):
        if (names := predictor.features.slot_names(own_slots[own_slots >= 0])) is not None:
            words: dict[str, float] = {}
            for name, weight in zip(names, own_weights, strict=False):
                if name and (are_shares or name not in words):  # each member of a mean has its own slot for a name
                    words[name] = words.get(name, 0) + weight
            found[label] = sorted(words.items(), key=lambda item: -item[1])[:top]
    return found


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
    learner, shortlist = predictor.learner, predictor.shortlist(inputs, top_k=2)
    chosen, *others = predictor.decision.ranked(shortlist, 2)[0][0].tolist()
    result, *runners_up = (
        {"label": learner.classes.tolist()[k], "probability": float(shortlist.value_of(k)[0])}
        for k in (chosen, *others)
    )
    result["runner_up"] = runners_up[0] if runners_up else None
    prepared, known = predictor.features.transform(predictor.features.extract(inputs))
    row = learner.columns.translate(prepared).trimmed()

    def by_word(amounts: Any) -> list[tuple[str, float]]:
        return sorted(
            predictor.features.attribute(inputs, row.columns, amounts).items(), key=lambda item: -abs(item[1])
        )

    form, importances = learner.linear_form(), learner.importances()
    if form is None:
        if importances is None:
            raise ParameterError(f"{learner.name} has no weights or importances to show.")
        words = by_word(importances[row.columns])
        return {**result, "importances": [{"word": word, "importance": value} for word, value in words if value]}
    scale, offset, bend, _ = learner.link()
    # The last row is the bias. Against the other classes, only the excess over their mean counts.
    table = np.vstack([form.take(row.columns) * row.values[:, None].astype(np.float64), form.bias]) * scale
    if learner.multi_label:
        shares, meaning = table[:, chosen], "log-odds, before high ones are damped" if bend else "log-odds"
    elif table.shape[1] == 1:
        shares, meaning = table[:, 0] * (2 * chosen - 1), "log-odds"
    else:
        shares, meaning = table[:, chosen] - table.mean(axis=1), "lead over the mean of all classes"
    if known is not None and known[0] < ENOUGH_KNOWN:
        meaning += "; the model knows too few of the words, so the probability leans to the class priors"
    result["score_meaning"] = meaning
    words = by_word(shares[:-1])
    listed = [{"word": word, "share": share} for word, share in words]
    return {**result, "score": float(shares.sum() + offset), "bias": float(shares[-1] + offset), "words": listed}
