"""Finding the classes of a new model's grades, which takes a reading of the labels before training."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastlearn._base import Silence
from fastlearn._data import Batch
from fastlearn._labels import GradeCounts, Grades
from fastlearn.errors import ParameterError

if TYPE_CHECKING:
    from fastlearn._read import Files


def refuse_new_stream() -> None:
    raise ParameterError(
        "Grades are cut into classes by all the training rows, and a stream does not have them at its start. Train on "
        "a first file or batch, and update that model with the stream."
    )


@contextlib.contextmanager
def graded_files(files: Files, threads: int) -> Iterator[Files]:
    """The files, to be read with the classes of their grades. A pipe is stored meanwhile."""
    from fastlearn._read import stored

    with stored(files.sources) as sources:
        with Silence():
            counts = GradeCounts.of(replace(files, sources=sources, like=Grades().dump()).open(threads))
        yield replace(files, sources=sources, like=counts.cut().dump())


def graded_batch(batch: Batch) -> tuple[Batch, dict[str, Any]]:
    """Rows with the classes of their grades, and what the model's layout keeps of those."""
    grades = GradeCounts.of([batch]).cut()
    return grades.classed(batch), grades.dump()
