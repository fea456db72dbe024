"""Finding the rows whose labels are probably wrong."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_integer, current_monitor
from fastlearn._inference import Predictor
from fastlearn._report import notebook_progress
from fastlearn._selection._folds import Fold, make_folds
from fastlearn._selection._input import Input
from fastlearn._selection._out_of_fold import for_each_fold
from fastlearn._training import Corpus, Predicted
from fastlearn.errors import ParameterError

_MOST_CONFLICTS = 10  # listed for one row


class _Verdicts(NamedTuple):
    """For each row: its label and the predicted one, or a sorted list of each, and their probabilities."""

    numbers: NDArray[np.intp]
    labels: NDArray[Any]
    predictions: NDArray[Any]
    label_probabilities: NDArray[np.float64]
    probabilities: NDArray[np.float64]


@notebook_progress()
def audit(
    data: Any,
    labels: Any = None,
    *,
    top: int | None = None,
    keep: str | int | Sequence[str | int] | None = None,
    folds: int = 5,
    group: Any = None,
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """The `top` rows whose labels are least likely to a model of the other folds, worst first.

    Without `top`, they are all the rows that it labels otherwise, and all copies whose labels conflict. Each has its
    `row` from 0, `label`, `label_probability`, `prediction` and its `probability`, `text`, the rows that it
    `conflicts` with, and under `columns` those named in `keep`. The other arguments are `cross_validate`'s.

    >>> texts = [f"{word} number {n}" for n in range(20) for word in ("prize", "lunch")]
    >>> labels = ["spam", "ham"] * 19 + ["ham", "ham"]
    >>> [(found["text"], found["label"], found["prediction"]) for found in audit(texts, labels, top=1)]
    [('prize number 19', 'ham', 'spam')]
    """
    check_integer("top", top, 1, optional=True)
    check_integer("folds", folds, 2)
    if (source := Input(data, labels, options, set)).grades:
        raise ParameterError(
            "audit looks for wrong classes. `fastlearn cv --grades --report` lists the grades that look wrong."
        )
    with source, source.prepare() as corpus:
        columns = _columns(keep, source)
        verdicts = _out_of_fold(corpus, make_folds(source, corpus, folds, group))
        conflicts = _conflicts(corpus.copies(), verdicts.labels, source)
        suspect = verdicts.labels != verdicts.predictions
        current_monitor().notify(
            f"The model disagrees with {np.count_nonzero(suspect):,} of the {len(suspect):,} labels. "
            f"{len(conflicts):,} rows have a copy with another label."
        )
        suspect[list(conflicts)] = True
        order = np.argsort(verdicts.label_probabilities, kind="stable")
        rows = (order[:top] if top else order[suspect[order]]).tolist()
        texts, cells = source.texts(rows), {str(column): source.column(column, "--keep", rows) for column in columns}
    return [
        {
            "row": row,
            "label": verdicts.labels[row],
            "label_probability": float(verdicts.label_probabilities[row]),
            "prediction": verdicts.predictions[row],
            "probability": float(verdicts.probabilities[row]),
            "text": texts.get(row),
            "conflicts": conflicts.get(row, []),
            **({"columns": {name: values[row] for name, values in cells.items()}} if cells else {}),
        }
        for row in rows
    ]


def _columns(keep: str | int | Sequence[str | int] | None, source: Input) -> list[str | int]:
    """The columns that `keep` names. They are looked for at once, so that a wrong name costs no training."""
    given = [] if keep is None else [keep] if isinstance(keep, str | int) else keep
    names = source.layout.get("names", ())
    columns = [part for c in given for part in (c.split(",") if isinstance(c, str) and c not in names else [c])]
    for column in columns:
        source.check_column(column, "--keep")
    return columns


def _out_of_fold(corpus: Corpus, folds: list[Fold]) -> _Verdicts:
    """The verdicts on all rows, in input order."""
    parts = [part for fold in for_each_fold(corpus, folds, _judge) for part in fold]
    fields = [np.concatenate(field) for field in zip(*parts, strict=True)]
    order = np.argsort(fields[0])
    return _Verdicts(*(field[order] for field in fields))


def _judge(predictor: Predictor, parts: Iterator[Predicted]) -> list[_Verdicts]:
    """With several labels a row, the label's probability is that of the least likely yes or no among the classes."""
    classes, verdicts = predictor.learner.classes.astype(object), []
    for numbers, truth, _, listed, _ in parts:
        true, given = predictor.classes_of(truth), predictor.decision(listed)
        if predictor.decision.multi_label:
            actual, owners = np.zeros_like(given), np.repeat(np.arange(len(numbers)), np.diff(truth.starts))
            actual[owners, listed.columns_of(owners, true)] = True
            labels, predictions = (
                np.fromiter(
                    (classes[listed.classes_at(i, np.flatnonzero(row))].tolist() for i, row in enumerate(table)), object
                )
                for table in (actual, given)
            )
            likelihoods = np.where(actual, listed.values, 1 - listed.values).min(axis=1)
        else:
            labels, predictions, likelihoods = classes[true], classes[given], listed.value_of(true)
        verdicts.append(_Verdicts(numbers, labels, predictions, likelihoods, listed.best()[1]))
    return verdicts


def _conflicts(copies: NDArray[np.intp], labels: NDArray[Any], source: Input) -> dict[int, list[int]]:
    """For each row that has copies with other labels, the first few of those."""
    rows = np.flatnonzero(np.isin(copies, copies[labels != labels[copies]])).tolist()
    texts = source.texts(rows) if rows else {}
    # Two documents of one word each can have the same hashed features by chance, so their letters are compared too.
    families: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", texts.get(row, "")).casefold()))
        families[copies[row], letters][repr(labels[row])].append(row)
    conflicts: dict[int, list[int]] = {}
    for by_label in (family.values() for family in families.values() if len(family) > 1):
        for own in by_label:
            others = list(islice((row for other in by_label if other is not own for row in other), _MOST_CONFLICTS))
            conflicts |= {row: sorted(others) for row in own}
    return conflicts
