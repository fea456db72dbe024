"""What the front's calls do with their files: where they are read, what they may replace, and their progress."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from fastlearn import _inference as inference
from fastlearn._base import Estimator, PathOrFile, read_model_file, restore_estimator
from fastlearn._catalog import estimator_class
from fastlearn._system import FilePath
from fastlearn.errors import ParameterError

if TYPE_CHECKING:
    from fastlearn._cluster import Cluster
    from fastlearn._read import Files
    from fastlearn._training import Checkpoints


@contextlib.contextmanager
def progress() -> Iterator[None]:
    from fastlearn._report import notebook_progress

    with notebook_progress():
        yield


def open_files(
    predictor: inference.Predictor, data: Any, reading: dict[str, Any], output: FilePath | None, labelled: bool = True
) -> Files:
    """Files to read as the training file was read. None of them may be the `output`."""
    from fastlearn._read import Files

    files = Files.of(data, reading, predictor.schema, labelled)
    check_destination(output, files)
    return files


def take_cluster(options: dict[str, Any], threads: int | None) -> Cluster | None:
    """The cluster that some options name, if any. They are taken out."""
    given = [options.pop(name, None) for name in ("workers", "scheduler", "client")]
    if all(value is None for value in given):
        return None
    from fastlearn._cluster import Cluster

    return Cluster(given[0], given[1], given[2], threads)


def checkpoints(
    every: Any, output: FilePath | None, save: Callable[[inference.Predictor], object]
) -> Checkpoints | None:
    """The checkpoints that `checkpoint_every` asks for, if any."""
    if every is None:
        return None
    from fastlearn._training import Checkpoints

    checked = Checkpoints(every, save)
    if output is None:
        raise ParameterError("checkpoint_every needs an output to save to.")
    return checked


def check_destination(path: FilePath | None, files: Files | None, others: Iterable[str] = ()) -> None:
    if path is not None:
        from fastlearn._read import check_output

        check_output(path, files.sources if files else (), others)


def check_module_name(path: FilePath) -> None:
    """An export under a model file's name would replace that model with something that does not load."""
    if not os.fspath(path).endswith(".py"):
        raise ParameterError(f"{os.fspath(path)}: an export is a Python file, so its name must end in .py.")


def saved_size(model: Estimator) -> int:
    model.save(file := io.BytesIO())
    return file.tell()


def restored(path: PathOrFile, model_class: type[Estimator]) -> tuple[Any, int]:
    """What a model file holds, and its format's version."""
    saved = read_model_file(path, lambda name: model_class if name == "Model" else estimator_class(name))
    if "state" not in saved:
        saved.refuse("holds nothing trained")
    return restore_estimator(saved), saved.file.version
