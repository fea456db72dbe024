"""Getting a model: from labelled files, or from a model file."""

import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any

from fastlearn._core import (
    Classifier,
    ColumnIndex,
    Monitor,
    check_integer,
    check_number,
    clone,
    join_batches,
    read_format_version,
    read_model_file,
    restore_estimator,
    slice_batch,
)
from fastlearn._data import Batch
from fastlearn._system import FilePath
from fastlearn.errors import ModelFileError, ParameterError
from fastlearn.features import NumericFeatures
from fastlearn.inference._predictor import Predictor
from fastlearn.model import Model
from fastlearn.read import check_output
from fastlearn.training._fit import Trainer, require_streaming
from fastlearn.training._sources import READING_OPTIONS, Cluster, Files, reading_options


def load(path: FilePath) -> Any:
    """The `Model` or estimator that was saved to a file, by this release or an earlier one. Loading runs no code."""
    saved = read_model_file(path)
    if "state" not in saved:
        saved.refuse("holds nothing trained")
    return restore_estimator(saved)


def load_model(path: FilePath) -> Model:
    """A `Model`. A classifier that was saved alone becomes one that takes numeric rows."""
    loaded = load(path)
    if isinstance(loaded, Model):
        return loaded
    if not isinstance(loaded, Classifier):
        raise ModelFileError(f"{os.fspath(path)}: this holds a {type(loaded).__name__}, which is not a classifier.")
    features, total = NumericFeatures(loaded._columns), float(loaded._class_totals.sum())
    loaded._columns, loaded.n_features_in_ = ColumnIndex.first(features.ids.size), features.ids.size
    return Model(clone(loaded))._become(Predictor(features, loaded, rows=round(total), total_weight=total))


def describe(path: FilePath) -> dict[str, Any]:
    """What `Model.info` gives, and facts about the file."""
    return {**load_model(path).info(), "format_version": read_format_version(path), "bytes": os.path.getsize(path)}


def train(
    data: Any,
    *,
    output: FilePath | None = None,
    holdout: float | None = None,
    checkpoint_every: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """Train on one or more labelled files, with the options of the `train` command.

    An option is a reading option, a setting of `Model`, or else a setting of the learner. `output` is where to save
    the model at the end, and after each `checkpoint_every` rows.

    >>> import io
    >>> model = train(io.BytesIO(b"label,text\\nspam,win a prize\\nham,see you at noon\\n"), model="logistic")
    >>> model.predict(["a prize"]).tolist()
    ['spam']
    """
    cluster = Cluster(workers, scheduler, client)
    return train_with(Monitor(), data, output, holdout, checkpoint_every, cluster, options, dict(set or {}))


def train_with(
    monitor: Monitor,
    data: Any,
    output: FilePath | None,
    holdout: float | None,
    checkpoint_every: int | None,
    cluster: Cluster,
    options: dict[str, Any],
    settings: dict[str, Any],
) -> Model:
    """`train`, for a caller that shows messages and progress."""
    reading = reading_options({name: value for name, value in options.items() if name in READING_OPTIONS})
    model = _new_model(
        {**{k: v for k, v in options.items() if k == "multi_label" or k not in READING_OPTIONS}, **settings}
    )
    model._monitor = monitor
    trainer, files = model._trainer(), Files(data, reading, monitor)
    learner = trainer.new_learner()
    check_number("holdout", holdout, 0, 0.9, optional=True)
    check_integer("checkpoint_every", checkpoint_every, 1, optional=True)
    if output is not None:
        check_output(output, files.data)
    if cluster and (holdout or checkpoint_every):
        raise ParameterError("Training on a cluster takes neither a holdout nor checkpoints.")
    if checkpoint_every:
        require_streaming(learner)
        if output is None or holdout:
            raise ParameterError("checkpoint_every needs an output to save to, and cannot go with a holdout.")
        _train_saving(model, trainer, files, output, checkpoint_every)
    elif cluster:
        model._become(cluster.engine().train(cluster, trainer, files, model.threads))
    else:
        reader = files.open(trainer.budget.threads)
        model._become(*trainer.fit(files.shown(reader), lambda: reader.layout, holdout or 0.0))
    model._state.settle_words()
    del model._monitor
    if output is not None:
        model.save(output)
    return model


def _new_model(settings: dict[str, Any]) -> Model:
    own = {name: value for name, value in settings.items() if name in Model._defaults() and value is not None}
    rest = {name: value for name, value in settings.items() if name not in Model._defaults()}
    return Model(**{**own, "params": {**own.get("params", {}), **rest} or None})


def _train_saving(model: Model, trainer: Trainer, files: Files, output: FilePath, every: int) -> None:
    """Files are shuffled as ever, and give the model that they would without checkpoints.

    A pipe may never end, so its rows are learned as they come, shuffled between one checkpoint and the next.
    """
    saved = 0

    def save(predictor: Predictor, rows: int) -> None:
        nonlocal saved
        if rows // every > saved // every:
            saved, sampled = rows, predictor.words
            predictor.learner._fitted = True
            predictor.words = sampled and sampled.copy()  # naming words uses up the sample, which the end needs too
            model._become(predictor).save(output)
            predictor.words = sampled

    reader = files.open(trainer.budget.threads, live=True)
    if reader.fraction is not None:
        model._become(*trainer.fit(files.shown(reader), lambda: reader.layout, watch=save))
        return
    if trainer.passes not in (None, 1):
        raise ParameterError("With checkpoints, a pipe is learned as it comes, and so in one pass.")
    predictor = None
    for batch in _stretches(files.shown(reader), every, trainer.budget.spool // 4):
        predictor = trainer.step(predictor, batch, reader.layout)
        save(predictor, predictor.rows)
    assert predictor
    model._become(predictor)


def _stretches(batches: Iterator[Batch], every: int, most_bytes: int) -> Iterator[Batch]:
    """The rows again, in batches that end at each multiple of `every` rows, or earlier if they grow too large."""
    held: list[Batch] = []
    rows = size = 0
    for batch in batches:
        edges = sorted({0, *range(-rows % every, batch.n_rows, every), batch.n_rows})
        for first, stop in itertools.pairwise(edges):
            held.append(slice_batch(batch, first, stop))
            rows, size = rows + stop - first, size + held[-1].n_bytes
            if not rows % every or size > most_bytes:
                yield join_batches(held)
                held, size = [], 0
    if held:
        yield join_batches(held)
