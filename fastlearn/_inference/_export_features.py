"""Each kind of feature extractor as the settings and arrays of its twin in `standalone/`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._features import FeatureExtractor, character_table

Arrays = dict[str, NDArray[Any]]
Description = tuple[dict[str, Any], Arrays]


def character_runs() -> Arrays:
    """The tokeniser's character table, as the standalone `Tokeniser` takes it."""
    entries, replacements = character_table()
    firsts = np.append(0, np.flatnonzero(np.diff(entries)) + 1)
    return {"gaps": np.diff(firsts, prepend=0), "entries": entries[firsts], "replacements": replacements}


def _steps(ids: NDArray[np.uint32]) -> NDArray[np.uint32]:
    assert (ids[1:] > ids[:-1]).all(), "a compact model's features rise"
    return np.diff(ids, prepend=np.uint32(0))


def _vocabulary(saved: dict[str, Any], suffix: str = "") -> Arrays:
    """A vocabulary that has every bucket lists none."""
    ids = np.cumsum(saved["steps"], dtype=np.uint32) if "steps" in saved else np.arange(saved["slots"], dtype=np.uint32)
    assert len(ids) == saved["slots"], "a compact model's buckets all have slots"
    return {f"steps{suffix}": _steps(ids), f"frequencies{suffix}": saved["frequencies"]}


def _text_settings(saved: dict[str, Any]) -> dict[str, Any]:
    weighting = saved["weighting"]
    assert not saved["rules"].get("skipped_ngrams"), "only a vectoriser skips n-grams"
    return {
        "rules": {name: saved["rules"][name] for name in ("ngrams", "char_ngrams", "bits", "shorter_char_ngrams")},
        "counts": ("raw", "logarithmic", "binary")[weighting["counts"]],
        "idf": bool(weighting["idf"]),
        "norm": ("none", "l1", "l2")[weighting["norm"]],
        "documents": int(saved["vocabulary"]["documents"]),
    }


def _describe_text(features: FeatureExtractor, layout: dict[str, Any]) -> Description:
    saved = features.dump()
    return _text_settings(saved), _vocabulary(saved["vocabulary"]) | character_runs()


def _describe_numeric(features: FeatureExtractor, layout: dict[str, Any]) -> Description:
    return {"names": layout.get("matrix_columns")}, {"steps": _steps(features.ids)}


def _describe_table(features: Any, layout: dict[str, Any]) -> Description:
    saved = features.dump()
    cells, labels = saved["cells"], layout.get("label_columns") or [layout["label"]]
    written = {own["name"]: {"notation": own["notation"], "utc": bool(own.get("utc"))} for own in layout["features"]}
    statistics = features.statistics
    scales = dict(cells["scales"])
    settings = {
        "columns": [column | written[column["name"]] for column in saved["columns"]],
        "order": [name for c, name in enumerate(layout["names"], 1) if c not in labels],
        "recurring": saved["recurring"].tolist(),
        "truths_are_bits": bool(cells["truths_are_bits"]),
        "pairs": bool(cells["pairs"] and not statistics),
        "statistics_of_pairs": bool(statistics and cells["statistics"]["pairs"]),
        "idf": bool(cells["idf"]),
        "rows": int(cells["vocabulary"]["documents"]),
        "bits": int(cells["bits"]),
        "missing": float(scales.pop("missing")),
        "bin_value": float(cells["bin_value"]),
        "text_factor": float(cells["text_factor"]),
        "texts": list(map(_text_settings, saved["texts"])),
    }
    arrays = scales | {name: cells[name] for name in ("field_values", "rarity_values")}
    if statistics:
        buckets, values = statistics.table()
        arrays |= {"statistics_steps": _steps(buckets), "statistics": values}
    for k, text in enumerate(saved["texts"]):
        arrays |= _vocabulary(text["vocabulary"], f"_{k}")
    return settings, arrays | _vocabulary(cells["vocabulary"]) | (character_runs() if saved["texts"] else {})


class Kind(NamedTuple):
    """What `predict` takes, the standalone class, its files in `_values/` and here, and what describes a model."""

    inputs: str
    extractor: str
    values: tuple[str, ...]
    modules: tuple[str, ...]
    describe: Callable[[Any, dict[str, Any]], Description]


KINDS = {
    "text": Kind("texts", "TextFeatures", ("_identity",), ("_tokeniser", "_text"), _describe_text),
    "numeric": Kind("rows", "NumericFeatures", ("_identity",), ("_records", "_numeric"), _describe_numeric),
    "table": Kind(
        "rows",
        "TableFeatures",
        ("_identity", "_numbers", "_dates"),
        ("_tokeniser", "_text", "_records", "_table"),
        _describe_table,
    ),
}
