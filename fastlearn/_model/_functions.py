"""Getting a `Model` from labelled files or from a model file, and comparing several."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastlearn._base import PathOrFile, check_number
from fastlearn._labels import Grades
from fastlearn._learning import Classifier
from fastlearn._model._comparison import summaries_of
from fastlearn._model._files import check_destination, checkpoints, progress, restored, take_cluster
from fastlearn._model._grading import graded_files, refuse_new_stream
from fastlearn._model._model import Model, as_model, candidate, fitted, settings_of
from fastlearn._model._order import periods, ranks_in_time
from fastlearn._reading import READING_OPTIONS
from fastlearn._system import FilePath
from fastlearn.errors import ParameterError

if TYPE_CHECKING:
    from fastlearn._inference import Predictor
    from fastlearn._training import Settings


@progress()
def train(
    data: Any,
    *,
    output: FilePath | None = None,
    holdout: float | None = None,
    order_by: Any = None,
    checkpoint_every: int | str | None = None,
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """Train on one or more labelled files, with the options of the `train` command.

    An option is a reading option, `workers`, `scheduler` or `client`, a setting of `Model`, or else a setting of the
    learner. `output` is where to save the model at the end, and after each `checkpoint_every`
    rows, or seconds such as "30s".

    >>> import io
    >>> model = train(io.BytesIO(b"label,text\\nspam,win a prize\\nham,see you at noon\\n"), model="logistic")
    >>> model.predict(["a prize"]).tolist()
    ['spam']
    """
    from fastlearn._read import Files, Unchanged, stored
    from fastlearn._training import LARGE_INPUT, train_afresh, train_with_checkpoints, with_useful_columns

    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    cluster = take_cluster(options, (set or {}).get("threads", options.get("threads")))
    model = new_model({**options, "multi_label": reading.get("multi_label"), **(set or {})})
    settings = settings_of(model)
    settings.new_learner()  # refuses a bad setting before any file is looked at
    check_number("holdout", holdout, 0, 0.9, optional=True)
    if order_by is not None and not holdout:
        raise ParameterError("--order-by chooses the rows of a --holdout, and there is none.")

    def checkpoint(predictor: Predictor) -> None:
        inputs.check()
        fitted(model, predictor, None, output)

    if cluster and (holdout or checkpoint_every):
        raise ParameterError("Training on a cluster takes neither a holdout nor checkpoints.")
    files = Files.of(data, reading)
    check_destination(output, files)
    if (saves := checkpoints(checkpoint_every, output, checkpoint)) and holdout:
        raise ParameterError("checkpoint_every cannot go with a holdout.")
    scores, are_read_again = None, cluster or files.size >= LARGE_INPUT
    if model.grades and saves and files.has_pipe:
        refuse_new_stream()
    with Unchanged(files.sources if are_read_again or model.grades else ()) as inputs, contextlib.ExitStack() as stack:
        if model.grades and cluster:
            files = replace(files, like=Grades().dump())  # the workers count them
        elif model.grades:
            files = stack.enter_context(graded_files(files, settings.budget.threads))
        if cluster:
            from fastlearn._cluster import train_on_cluster

            predictor = train_on_cluster(cluster, files, settings)
        elif saves:
            predictor = train_with_checkpoints(files, settings, saves)
        else:
            with stored(files.sources) as sources:  # the pilot may read them again
                files = with_useful_columns(replace(files, sources=sources), settings)
                held = holdout or 0.0
                later = None if order_by is None else periods(ranks_in_time(order_by, files, reading), [1 - held]) > 0
                predictor, scores = train_afresh(files.open(settings.budget.threads), settings, held, later)
    predictor.find_names()
    return fitted(model, predictor, scores, output)


def compare(
    models: Mapping[str, Model | Classifier],
    data: Any,
    labels: Any = None,
    *,
    report: FilePath | None = None,
    **options: Any,
) -> dict[str, dict[str, Any]]:
    """What `Model.evaluate` gives for each of some named models. Each reads the files as it read its training file.

    A fitted classifier counts as a `Model` of numeric rows.
    """
    return summaries_of({name: candidate(model) for name, model in models.items()}, data, labels, report, options)


def load(path: PathOrFile) -> Any:
    """The `Model` or estimator that any release saved, from a path or an open binary file. Loading runs no code."""
    return restored(path, Model)[0]


def describe(path: FilePath) -> dict[str, Any]:
    """What `Model.info` gives for a saved model, with the file's `format_version` and `bytes`."""
    loaded, version = restored(path, Model)
    return {**as_model(loaded, path).info(), "format_version": version, "bytes": os.path.getsize(path)}


def settings_for(options: Mapping[str, Any]) -> Settings:
    """The checked settings of a model and its learner, named as `train` takes them."""
    settings = settings_of(new_model(dict(options)))
    settings.new_learner()
    return settings


def new_model(settings: dict[str, Any]) -> Model:
    """A model with those of the settings that are its own, and the rest for its learner."""
    own = {name: value for name in Model().get_params() if (value := settings.pop(name, None)) is not None}
    return Model(**{**own, "params": {**own.get("params", {}), **settings} or None})
