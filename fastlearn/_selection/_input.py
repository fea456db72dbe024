"""Labelled rows, in files or in memory, that can be gone through more than once."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from fastlearn._base import Silence
from fastlearn._data import Batch, is_frame
from fastlearn._labels import Grades, as_batch
from fastlearn._model import Model, first_inputs, graded_batch, graded_files, new_model, settings_for, train
from fastlearn._read import Files, Source, check_output, stored
from fastlearn._reading import READING_OPTIONS
from fastlearn._system import FilePath, printable
from fastlearn._training import Corpus, Settings, prepare
from fastlearn.errors import DataError, ParameterError


class Input(contextlib.ExitStack):
    """`data` is files, or with `labels` what `Model.fit` takes. `options` and `set` are those of `train`.

    Making it checks them and reads nothing. Entering it stores any pipe in a temporary file.
    """

    def __init__(self, data: Any, labels: Any, options: Mapping[str, Any], set: Mapping[str, Any] | None) -> None:
        super().__init__()
        given = {name: value for name, value in options.items() if value is not None}
        self.reading = {name: given.pop(name) for name in READING_OPTIONS if name in given}
        #: The settings of the model and its learner that the user has given.
        self.given = {"multi_label": self.reading.get("multi_label"), **given, **(set or {})}
        self.settings = settings_for(self.given)
        self._columns = {name: value for name, value in self.reading.items() if name != "multi_label"}
        if labels is not None and (unused := self._columns.keys()) and not is_frame(data):
            raise ParameterError(f"{min(unused)} is an option for reading files, and these rows are in memory.")
        self._data, self._labels = data, labels
        #: If the labels are grades. They have their classes once this is entered.
        self.grades = Grades() if self.given.get("grades") else None
        self._rows = (
            Files.of(data, self.reading)
            if labels is None
            else as_batch(first_inputs(data, self._columns)[0], labels, grades=self.grades)
        )
        #: How the first file was read, and how many rows there are, once they have been read.
        self.layout: dict[str, Any] = {}
        self._n_rows = 0

    def __enter__(self) -> "Input":
        self.enter_context(self.settings.budget.applied())
        if isinstance(self._rows, Files):
            self._rows = replace(self._rows, sources=self.enter_context(stored(self._rows.sources)))
        if self.grades and isinstance(self._rows, Files):
            self._rows = self.enter_context(graded_files(self._rows, self.settings.budget.threads))
            self.grades = Grades.of(self._rows.like or {})
        elif self.grades and isinstance(self._rows, Batch):
            self._rows, layout = graded_batch(self._rows)
            self.grades = Grades.of(layout)
        return self

    @property
    def sources(self) -> list[Source]:
        return self._rows.sources if isinstance(self._rows, Files) else []

    def check_output(self, path: FilePath | None, *others: Source) -> None:
        if path is not None:
            check_output(path, [*self.sources, *others])

    def batches_like(self, files: Files) -> list[Batch]:
        """Other files' rows, read as these are."""
        with Silence():
            reader = self._batches()
            next(iter(reader))
        return list(replace(files, like=getattr(reader, "layout", None)).open(self.settings.budget.threads))

    def prepare(self, settings: Settings | None = None) -> Corpus:
        """The tokenised rows. They keep no sample of text, since no model of a fold is explained."""
        corpus = prepare(self._batches(), replace(settings or self.settings, keep_names=False))
        corpus.stats.layout |= self.grades.dump() if self.grades else {}
        self.layout, self._n_rows = corpus.stats.layout, corpus.stats.n_rows
        return corpus

    def train(self, changes: Mapping[str, Any]) -> Model:
        """What `train` or `Model.fit` gives for all the rows, with some settings changed."""
        if isinstance(self._rows, Files):
            return train(self.sources, set={**self.given, **changes}, **self.reading)
        return new_model({**self.given, **changes}).fit(self._data, self._labels, **self._columns)

    def texts(self, wanted: Iterable[int]) -> dict[int, str]:
        """The documents of these rows. Numeric rows have none."""
        with Silence():
            return self._pick(self._batches(), wanted)

    def column(self, column: str | int, flag: str, wanted: Iterable[int] | None = None) -> dict[int, str]:
        """The cells of a column in these rows, or in all."""
        with self._reading_column(column, flag) as batches:
            return self._pick(batches, range(self._n_rows) if wanted is None else wanted)

    def check_column(self, column: str | int, flag: str) -> None:
        with self._reading_column(column, flag) as batches:
            next(iter(batches))

    @contextlib.contextmanager
    def _reading_column(self, column: str | int, flag: str) -> Iterator[Iterable[Batch]]:
        """The batches with that column as their text. Reading the labels too leaves out the same bad rows."""
        files = self._with_columns(flag)
        label, names = self.layout["label"], self.layout["names"]
        name = names[label - 1] if names and names.count(names[label - 1]) == 1 else None
        options = replace(files.options, text=column, label=files.options.label or name or label)
        options = replace(options, features=None, categorical=None, numeric=None, ignore=None)
        like = {**self.layout, "kind": "text", "features": []}
        try:
            with Silence():
                yield replace(files, options=options, like=like).open(self.settings.budget.threads)
        except (DataError, ParameterError) as error:
            raise type(error)(error.args[0].replace("--text", flag)) from None

    def _with_columns(self, flag: str) -> Files:
        if not isinstance(self._rows, Files):
            raise ParameterError(f"{flag.lstrip('-')} names a column of a file, and these rows are in memory.")
        if not self.layout["width"]:
            name = printable(self.sources[0].name)
            raise ParameterError(
                f"{flag} names a column, and {name} is read as {self.layout['format']}, which has none."
            )
        return self._rows

    def _batches(self) -> Iterable[Batch]:
        return self._rows.open(self.settings.budget.threads) if isinstance(self._rows, Files) else self._rows.parts()

    def _pick(self, batches: Iterable[Batch], wanted: Iterable[int]) -> dict[int, str]:
        rows: Iterator[int] = iter(sorted(set(wanted)))
        found, first, row = {}, 0, next(rows, None)
        for batch in batches:
            documents = batch.inputs.documents
            while documents is not None and row is not None and row < first + batch.n_rows:
                found[row], row = documents[row - first], next(rows, None)
            first += batch.n_rows
        if first != self._n_rows:
            raise DataError(
                f"A second reading gave {first:,} rows where the first gave {self._n_rows:,}, so they cannot be "
                "matched. Has the input changed, or is a row broken in only some of its columns?"
            )
        return found
