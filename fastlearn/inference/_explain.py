"""Why a model decides as it does."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from fastlearn._data import Rows, Texts
from fastlearn.errors import ParameterError
from fastlearn.features import TextFeatures, find_spans
from fastlearn.inference._predictor import ENOUGH_KNOWN, Predictor
from fastlearn.inference._words import strongest


def top_words(predictor: Predictor, top: int) -> dict[str, list[tuple[str, float]]]:
    """The words that speak most for each class, or under the key "" the most important ones. Empty without names."""
    predictor.settle_words()
    if predictor.features.kind == "text" and predictor.words is None:
        return {}
    slots, weights = strongest(predictor.learner, predictor.features)
    labels = [""] if predictor.learner._importances() is not None else predictor.names
    found: dict[str, list[tuple[str, float]]] = {}
    for label, some_slots, some_weights in zip(labels, slots, weights.tolist(), strict=False):
        ids = predictor.features.ids[some_slots[some_slots >= 0]].tolist()
        names = map(predictor.words.names.get if predictor.words else _feature_name, ids)
        words: dict[str, float] = {}
        for name, weight in zip(names, some_weights, strict=False):
            if name and len(words) < top:
                words.setdefault(name, weight)
        found[label] = list(words.items())
    return found


def explain_model(predictor: Predictor, top: int) -> dict[str, Any]:
    if predictor.features.kind == "text" and predictor.words is None:
        raise ParameterError("This model was trained with --no-words, so it keeps none. Give it a text to explain.")
    found = top_words(predictor, top)
    if not found:
        raise ParameterError(f"{type(predictor.learner).__name__} has no weights or importances to show.")
    if predictor.learner._importances() is not None:
        return {"importances": [{"word": word, "importance": value} for word, value in found[""]]}
    return {"classes": {label: [{"word": w, "weight": v} for w, v in words] for label, words in found.items()}}


def explain_prediction(predictor: Predictor, inputs: Texts | Rows) -> dict[str, Any]:
    """One row's label, and each word's share in its score. The shares and the bias add up to the score."""
    learner, probabilities = predictor.learner, predictor.probabilities(inputs)
    chosen, *others = predictor.decision.ranked(probabilities, 2)[0][0].tolist()
    result, *runners_up = (
        {"label": learner.classes_.tolist()[k], "probability": float(probabilities[0, k])} for k in (chosen, *others)
    )
    result["runner_up"] = runners_up[0] if runners_up else None
    prepared, known = predictor.features.prepare(predictor.features.extract(inputs))
    row = learner._columns.translate(prepared).trimmed()
    form, importances = learner._linear_form(), learner._importances()
    if form is None:
        if importances is None:
            raise ParameterError(f"{type(learner).__name__} has no weights or importances to show.")
        words = _by_word(predictor, inputs, row, importances[row.columns])
        return {**result, "importances": [{"word": word, "importance": value} for word, value in words if value]}
    scale, offset, _ = learner._link()
    # The last row is the bias. Against the other classes, only the excess over their mean counts.
    table = np.vstack([form.weights[row.columns] * row.values[:, None].astype(np.float64), form.bias]) * scale
    if learner._multi_label:
        shares, meaning = table[:, chosen], "log-odds"
    elif table.shape[1] == 1:
        shares, meaning = table[:, 0] * (2 * chosen - 1), "log-odds"
    else:
        shares, meaning = table[:, chosen] - table.mean(axis=1), "lead over the mean of all classes"
    if known is not None and known[0] < ENOUGH_KNOWN:
        meaning += "; the model knows too few of the words, so the probability leans to the class priors"
    result["score_meaning"] = meaning
    words = _by_word(predictor, inputs, row, shares[:-1])
    listed = [{"word": word, "share": share} for word, share in words]
    return {**result, "score": float(shares.sum() + offset), "bias": float(shares[-1] + offset), "words": listed}


def _feature_name(column: int) -> str:
    return f"feature {column}"


def _by_word(predictor: Predictor, inputs: Texts | Rows, row: Rows, amounts: Any) -> list[tuple[str, float]]:
    """The amounts of the row's features, largest first, summed by the word or phrase that they come from."""
    features, sums = predictor.features, defaultdict[str, float](float)
    by_id = dict(zip(features.ids[row.columns].tolist(), amounts.tolist(), strict=True))
    if isinstance(features, TextFeatures) and isinstance(inputs, Texts):
        spans = find_spans(inputs, features.rules, np.array(list(by_id), np.int64))
        occurrences = Counter(spans.buckets.tolist())
        for place, bucket in enumerate(spans.buckets.tolist()):
            sums[spans.name(place)] += by_id[bucket] / occurrences[bucket]
    else:
        sums.update({_feature_name(column): amount for column, amount in by_id.items()})
    return sorted(sums.items(), key=lambda item: -abs(item[1]))
