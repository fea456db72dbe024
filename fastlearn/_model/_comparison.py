"""Scoring one or more models on the same rows, with a report if one is asked for."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from fastlearn import _inference as inference
from fastlearn._base import current_monitor
from fastlearn._data import Batch, is_frame
from fastlearn._model._files import check_destination, open_files, take_cluster
from fastlearn._system import FilePath
from fastlearn.errors import ParameterError
from fastlearn.metrics import Evaluation

if TYPE_CHECKING:
    from fastlearn._cluster import Cluster
    from fastlearn._read import Files

_REPORTED_WORDS = 15


class Candidate(NamedTuple):
    """What a comparison needs of a model. `path` is the file that it was loaded from."""

    predictor: inference.Predictor
    threads: int | None
    path: str
    batch: Callable[[Any, Any], Batch]
    evaluation: Callable[[Files | Batch, bool, Cluster | None], Evaluation]


def summaries_of(
    models: Mapping[str, Candidate], data: Any, labels: Any, report: FilePath | None, options: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Each model's scores on labelled files, or on inputs and their `labels`."""
    from fastlearn._read import stored

    first = next(iter(models.values()))
    if len({bool(model.predictor.grades) for model in models.values()}) > 1:
        raise ParameterError("A model of grades cannot be compared with a model of classes.")
    if labels is not None:  # every model reads them
        data, labels = (list(given) if isinstance(given, Iterator) else given for given in (data, labels))
    cluster = take_cluster(options, first.threads)
    files = open_files(first.predictor, data, options, None) if labels is None else None
    if report is not None:
        from fastlearn._report import write_report
        from fastlearn.plots import require_matplotlib

        require_matplotlib()
        check_destination(report, files, [model.path for model in models.values()])
    with contextlib.ExitStack() as stack:
        if files and len(models) > 1 and not cluster:
            files = replace(files, sources=stack.enter_context(stored(files.sources)))
        evaluations = {}
        for name, model in models.items():  # each takes its own columns from a frame, and checks a matrix's width
            own = files or model.batch(data, labels)
            evaluations[name] = model.evaluation(own, report is not None, cluster)
    summaries = {name: evaluation.summary() for name, evaluation in evaluations.items()}
    supports = [evaluation.supports() for evaluation in evaluations.values()]
    if any(support != supports[0] for support in supports):
        current_monitor().warn("The models read different labels from this data. To compare them, pass --label.")
    elif len(models) == 2:
        (name, ours), (_, theirs) = evaluations.items()
        if ours.rows == theirs.rows:
            summaries[name]["paired_test"] = ours.paired_test(theirs)
    if report is not None:
        given = data if isinstance(data, list | tuple) else [data]
        name = ", ".join(map(str, given)) if files and not any(map(is_frame, given)) else "the given rows"
        words, curves = (
            inference.top_words(first.predictor, _REPORTED_WORDS),
            {k: m.predictor.curve for k, m in models.items()},
        )
        columns = first.predictor.features.column_importances()
        write_report(report, evaluations, data_name=name, top_words=words, columns=columns, learning_curves=curves)
    return summaries
