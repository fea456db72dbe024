"""Labelled rows, in files or in memory, that can be gone through more than once."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Silence
from fastlearn._data import Batch, is_frame
from fastlearn._labels import Grades
from fastlearn._model import Model, first_batch, fitted, graded_files, new_model, ranks_in_time, settings_for
from fastlearn._read import Files, Source, check_output, stored
from fastlearn._reading import READING_OPTIONS
from fastlearn._system import FilePath, printable
from fastlearn._training import Corpus, FirstReading, Settings, prepare, train_afresh, with_useful_columns
from fastlearn.errors import DataError, ParameterError


class Input(contextlib.ExitStack):
    """`data` is files, or with `labels` what `Model.fit` takes. `options` and `set` are those of `train`.

    Making it checks them and reads nothing. Entering it stores any pipe in a temporary file, and runs the pilot.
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
        #: If the labels are grades. They have their classes once this is entered.
        self.grades = Grades() if self.given.get("grades") else None
        #: What a model is to remember of rows in memory.
        self._remembered: dict[str, Any] = {}
        self._data = data
        if labels is None:
            self._rows: Files | Batch = Files.of(data, self.reading)
        else:
            read = first_batch(data, labels, None, self._columns, self.settings, bool(self.grades))
            self._rows, self._remembered, self.grades = *read, Grades.of(read[1])
        #: How the first file was read, and how many rows there are, once they have been read.
        self.layout: dict[str, Any] = {}
        self._n_rows = 0

    def __enter__(self) -> "Input":
        self.enter_context(self.settings.budget.applied())
        if isinstance(self._rows, Files):
            self._rows = replace(self._rows, sources=self.enter_context(stored(self._rows.sources)))
            if self.grades:
                self._rows = self.enter_context(graded_files(self._rows, self.settings.budget.threads))
                self.grades = Grades.of(self._rows.like or {})
            self._rows = with_useful_columns(self._rows, self.settings)
        with Silence():  # the next reading says what this one would
            batches = self._batches()
        with FirstReading(batches, self.settings) as reading:
            self.settings = reading.settings
        return self

    def settings_with(self, changes: Mapping[str, Any]) -> Settings:
        """The pilot's settings, with some changed."""
        if not changes:
            return self.settings
        changed = settings_for({**self.given, **self.stated(changes)})
        return replace(changed, pilot=self.settings.pilot, most_rows=self.settings.most_rows)

    def stated(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The changes, with what the pilot chose where the user gave nothing. `train` makes that model of them."""
        settings, asked, chosen = self.settings, settings_for(self.given), dict[str, Any]()
        if asked.model == "auto":
            chosen["model"] = "svm" if settings.model == "auto" else settings.model
        if asked.auto_char_ngrams and not settings.auto_char_ngrams:
            chosen["char_ngrams"] = settings.rules.stated()["char_ngrams"]
        if "blend" in settings.params.keys() - asked.params.keys() and "model" not in changes:
            chosen["blend"] = settings.params["blend"]
        return {**chosen, **changes}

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
        predictor = train_afresh(self._batches(), self.settings_with(changes))[0]
        predictor.layout = predictor.layout or dict(self._remembered)
        predictor.find_names()
        return fitted(new_model({**self.given, **(self.stated(changes) if changes else {})}), predictor, None, None)

    def texts(self, wanted: Iterable[int]) -> dict[int, str]:
        """The documents of these rows. Numeric rows have none."""
        with Silence():
            return self._pick(self._batches(), wanted)

    def column(self, column: str | int, flag: str, wanted: Iterable[int] | None = None) -> dict[int, str]:
        """The cells of a column in these rows, or in all."""
        with self._reading_column(column, flag) as batches:
            return self._pick(batches, range(self._n_rows) if wanted is None else wanted)

    def ranks_in_time(self, order_by: Any) -> NDArray[np.intp]:
        """Each row's place among the times of a column, or of a value for each row."""
        ranks = ranks_in_time(order_by, self._rows if isinstance(self._rows, Files) else self._data, self.reading)
        if len(ranks) != self._n_rows:
            raise ParameterError(f"order_by has {len(ranks):,} values, but there are {self._n_rows:,} rows.")
        return ranks

    def check_column(self, column: str | int, flag: str) -> None:
        with self._reading_column(column, flag) as batches:
            next(iter(batches))

    @contextlib.contextmanager
    def _reading_column(self, column: str | int, flag: str) -> Iterator[Iterable[Batch]]:
        """The batches with that column as their text. Reading the labels too leaves out the same bad rows."""
        files = self._with_columns(flag)
        label, names = self.layout["label"], self.layout["names"]
        name = names[label - 1] if label and names and names.count(names[label - 1]) == 1 else None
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
