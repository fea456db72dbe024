"""Cross-validation."""

import functools
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._inference import Predictor, new_evaluation
from fastlearn._report import for_notebook, notebook_progress, write_report
from fastlearn._selection._folds import check_folds, make_folds
from fastlearn._selection._input import Input
from fastlearn._selection._out_of_fold import for_each_fold
from fastlearn._system import FilePath, listed
from fastlearn._training import Predicted
from fastlearn.metrics import Evaluation, excerpt
from fastlearn.plots import require_matplotlib


@notebook_progress()
def cross_validate(
    data: Any,
    labels: Any = None,
    *,
    folds: Any = 5,
    cv: Any = None,
    group: Any = None,
    order_by: Any = None,
    report: FilePath | None = None,
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `Model.evaluate` gives, with each row predicted by a model that was trained on the other folds.

    `data` is files, or with `labels` documents or a matrix. Rows with the same `group`, which is a column or a value
    for each row, stay in one fold, as do copies. With `order_by`, given likewise, each model learns only earlier rows.
    `folds`, or `cv`, may be a scikit-learn splitter. `report` names an HTML page to write. The other options are those
    of `train`. Each fold's own scores come under "folds", and their standard deviations under "std".

    >>> texts = [f"{word} number {n}" for n in range(10) for word in ("prize", "lunch")]
    >>> scores = cross_validate(texts, ["spam", "ham"] * 10)
    >>> scores["accuracy"], [fold["rows"] for fold in scores["folds"]]
    (1.0, [4, 4, 4, 4, 4])
    """
    check_folds(folds := folds if cv is None else cv, group, order_by)
    source = Input(data, labels, options, set)
    if report is not None:
        require_matplotlib()
        source.check_output(report)
    with source, source.prepare() as corpus:
        evaluate = functools.partial(_evaluate, detailed=report is not None)
        made = make_folds(source, corpus, folds, group, order_by)
        evaluations, numbers = zip(*for_each_fold(corpus, made, evaluate), strict=True)
        scores = [_overall(evaluation) for evaluation in evaluations]
        pooled = functools.reduce(type(evaluations[0]).merge, evaluations)
        if report is not None:
            _locate_mistakes(pooled, np.concatenate(numbers), source)
            name = listed((file.name for file in source.sources), 3) or "the given rows"
            write_report(report, {f"{len(made)} folds": pooled}, data_name=name)
    shared = [key for key in scores[0] if key != "rows" and all(key in fold for fold in scores)]
    spread = {key: statistics.stdev(fold[key] for fold in scores) for key in shared if len(scores) > 1}
    return for_notebook({**pooled.summary(), "folds": scores, "std": spread})


def _evaluate(predictor: Predictor, parts: Iterator[Predicted], detailed: bool) -> tuple[Evaluation, NDArray[np.intp]]:
    """A fold's evaluation, and the numbers of its rows in the order that they were added."""
    evaluation, numbers = new_evaluation(predictor, detailed), []
    for part in parts:
        part.add_to(evaluation, predictor)
        numbers.append(part.numbers)
    return evaluation, np.concatenate(numbers)


def _overall(evaluation: Evaluation) -> dict[str, Any]:
    return {key: value for key, value in evaluation.summary().items() if key == "rows" or isinstance(value, float)}


def _locate_mistakes(evaluation: Evaluation, numbers: NDArray[np.intp], source: Input) -> None:
    """Give the mistakes their texts, and their rows in the input. A report counts those from 1."""
    rows = [int(numbers[mistake.row - 1]) for mistake in evaluation.mistakes]
    texts = {row: excerpt(text) for row, text in source.texts(rows).items()}
    evaluation.mistakes = [
        mistake._replace(row=row + 1, text=texts.get(row))
        for row, mistake in zip(rows, evaluation.mistakes, strict=True)
    ]
