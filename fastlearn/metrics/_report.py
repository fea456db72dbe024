"""Summaries of predicted labels: each class's scores as a table, balanced accuracy and Matthews' correlation."""

from typing import Any

import numpy as np

from fastlearn._base import check_integer
from fastlearn._system import printable
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics._decisions import LabelCounts, count_by_class, precision_recall_fscore_support
from fastlearn.metrics._inputs import check_sample_weight, warn_undefined
from fastlearn.metrics._targets import read_labels, read_pair

_COLUMNS = ("precision", "recall", "f1-score", "support")


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: float | str = "warn",
) -> Any:
    """Each class's precision, recall, F1 and support, and their averages: as text, or with `output_dict` as a dict.

    >>> print(classification_report(["ham", "spam", "ham", "ham"], ["ham", "spam", "spam", "ham"]), end="")
                  precision    recall  f1-score   support
    <BLANKLINE>
             ham       1.00      0.67      0.80         3
            spam       0.50      1.00      0.67         1
    <BLANKLINE>
        accuracy                           0.75         4
       macro avg       0.75      0.83      0.73         4
    weighted avg       0.88      0.75      0.77         4
    """
    check_integer("digits", digits, 0, 100)
    true, _ = read_pair(y_true, y_pred)
    united, chosen = (true.classes, slice(None)) if labels is None else read_labels(labels, true.classes)
    names = [str(name) for name in (united[chosen].tolist() if target_names is None else target_names)]
    if len(names) != len(united[chosen]):
        raise ParameterError(f"There are {len(united[chosen]):,} classes, but {len(names):,} target_names. See labels.")

    def scores(average: str | None, zero: float | str) -> tuple[Any, ...]:
        options = {"labels": labels, "sample_weight": sample_weight, "zero_division": zero}
        return precision_recall_fscore_support(y_true, y_pred, average=average, **options)

    by_class, quiet = scores(None, zero_division), 0.0 if zero_division == "warn" else zero_division
    kinds = ["micro", "macro", "weighted", *([] if true.starts is None else ["samples"])]
    averages = {f"{kind} avg": (*scores(kind, quiet)[:3], by_class[3].sum()) for kind in kinds}
    if true.starts is None and len(names) == len(united):  # every row counts once, so the micro average is the accuracy
        averages = {"accuracy": (None, None, *averages.pop("micro avg")[2:]), **averages}
    classes = list(zip(names, zip(*by_class, strict=True), strict=True))
    if not output_dict:
        return _as_text([classes, list(averages.items())], digits)
    return {
        name: float(row[2]) if row[0] is None else dict(zip(_COLUMNS, map(float, row), strict=True))
        for name, row in (*classes, *averages.items())
    }


def _as_text(blocks: list[list[tuple[str, tuple[Any, ...]]]], digits: int) -> str:
    def cells(name: str, row: tuple[Any, ...]) -> list[str]:
        return [printable(name), *("" if score is None else f"{score:.{digits}f}" for score in row[:3]), str(row[3])]

    tables = [[["", *_COLUMNS]], *([cells(*line) for line in block] for block in blocks)]
    width = max(digits, *(len(line[0]) for table in tables for line in table))
    return "\n".join(
        "".join(f"{name:>{width}} {''.join(f' {cell:>9}' for cell in line)}\n" for name, *line in table)
        for table in tables
    )


def balanced_accuracy_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False) -> float:
    """The mean of the recalls of the classes in `y_true`. With `adjusted`, guessing scores 0 and not 1 / classes.

    >>> balanced_accuracy_score([0, 0, 0, 0, 1], [0, 0, 0, 0, 0])
    0.5
    """
    hits, _, support = _counts(y_true, y_pred, sample_weight, "Balanced accuracy")
    recalls = hits[support > 0] / support[support > 0]
    if not adjusted:
        return float(recalls.mean())
    if recalls.size == 1:
        warn_undefined("With one class in y_true, balanced accuracy cannot be adjusted for chance, and is NaN.")
        return float("nan")
    return float((recalls.sum() - 1) / (recalls.size - 1))


def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The correlation of true and predicted classes, from -1 to 1. It is 0 if either has only one class.

    >>> round(matthews_corrcoef([1, 1, 1, 0], [1, 0, 1, 1]), 4)
    -0.3333
    """
    counts = _counts(y_true, y_pred, sample_weight, "Matthews' correlation")
    if min(np.count_nonzero(counts.predicted), np.count_nonzero(counts.support)) < 2:
        return 0.0
    hits, predicted, true = (column / counts.support.sum() for column in counts)
    return float((hits.sum() - predicted @ true) / np.sqrt((predicted @ (1 - predicted)) * (true @ (1 - true))))


def _counts(y_true: Any, y_pred: Any, sample_weight: Any, name: str) -> LabelCounts:
    true, predicted = read_pair(y_true, y_pred)
    if true.starts is not None:
        raise DataError(f"{name} needs one label a row.")
    weights = check_sample_weight(sample_weight, true.n_rows)
    return count_by_class(true, predicted, np.arange(len(true.classes)), weights)
