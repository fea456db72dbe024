"""Files, read for a model with progress shown, here or on a cluster."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from fastlearn._core import Monitor, check_integer
from fastlearn._data import Batch
from fastlearn.errors import FastlearnError, ParameterError
from fastlearn.read import Reader, ReadOptions

READING_OPTIONS = tuple(option.name for option in fields(ReadOptions))


def reading_options(options: dict[str, Any]) -> ReadOptions:
    for name in options.keys() - READING_OPTIONS:
        raise ParameterError(f"There is no option {name!r}. The reading options are {', '.join(READING_OPTIONS)}.")
    return ReadOptions(**{name: value for name, value in options.items() if value is not None})


@dataclass
class Files:
    """One or more inputs, and how to read them. `like` is the layout of the model's training file."""

    data: Any
    options: ReadOptions
    monitor: Monitor
    like: dict[str, Any] | None = None
    labelled: bool = True

    def __post_init__(self) -> None:
        self.data = self.open(1).sources  # so that what is checked is what is read

    def open(self, threads: int, live: bool = False) -> Reader:
        tell = self.monitor
        return Reader(
            self.data,
            self.options,
            labelled=self.labelled,
            like=self.like,
            notify=tell.notify,
            warn=tell.warn,
            threads=threads,
            live=live,
        )

    def shown(self, reader: Reader) -> Iterator[Batch]:
        """The reader's batches, with progress."""
        for batch in reader:
            self.monitor.reading(reader.rows, reader.fraction)
            yield batch

    def batches(self, threads: int) -> Iterator[Batch]:
        return self.shown(self.open(threads))


@dataclass(frozen=True)
class Cluster:
    """Where to do the work: on so many new local workers, at a scheduler's address, or through a Dask client."""

    workers: int | None = None
    scheduler: str | None = None
    client: Any = None

    def __post_init__(self) -> None:
        check_integer("workers", self.workers, 1, 1024, optional=True)
        if sum(choice is not None for choice in (self.workers, self.scheduler, self.client)) > 1:
            raise ParameterError("Give only one of workers, scheduler and client.")

    def __bool__(self) -> bool:
        return any(choice is not None for choice in (self.workers, self.scheduler, self.client))

    def engine(self) -> Any:
        """The package that does the work. It builds on this one, and so is found by name."""
        if not find_spec("distributed"):
            raise FastlearnError("A cluster needs Dask. Install fastlearn with its `dask` extra.")
        return import_module("fastlearn.cluster")
