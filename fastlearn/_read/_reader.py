"""Any number of inputs, of any format, as one stream of batches."""

import contextlib
import itertools
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastlearn._base import current_monitor
from fastlearn._data import Batch, ExtentIndex
from fastlearn._read._grades import GradedParser, read_grades
from fastlearn._read._layout import Layout, ReadContext, TrainingSchema
from fastlearn._read._path_labels import Offer, path_label
from fastlearn._read._row_checks import RowChecker, check_first_labels
from fastlearn._read.detect import as_name, count_known_names
from fastlearn._read.formats import Input, Keeper, ParsedBatch, RowKeeper, open_input
from fastlearn._read.stream import Source, Unchanged, expand_sources
from fastlearn._reading import NUMERIC_FORMATS, Column, ReadOptions
from fastlearn._system import printable
from fastlearn.errors import DataError, ParameterError

_MAX_NOTES, _MAX_WARNINGS = 5, 20


def _has_documents(options: ReadOptions, schema: TrainingSchema, labelled: bool) -> bool | None:
    """Whether the files in a folder are documents, and not files of rows. None leaves it to their names."""
    if options.format:
        return options.format == "folder"
    if schema.format == "folder" and (schema.label_by or not labelled):
        return True
    return False if options.label_by or schema.label_by else None


class Reader:
    """Iterating it, once, yields batches of about 4 MB of input each, none of them empty.

    `sources` is one or a list of: a path, a pattern, a folder, "-", a binary file, a shard. `like` is the `layout`
    of an earlier reader, which decides where these files are ambiguous. Without `labelled`, labels are neither needed
    nor parsed. A pipe's rows are yielded as they arrive if `live` or not `labelled`. What was detected, skipped
    or doubtful goes to the monitor that is current when the reader is made.
    """

    def __init__(
        self,
        sources: Any,
        options: ReadOptions | None = None,
        labelled: bool = True,
        like: object = None,
        threads: int = 1,
        live: bool = False,
        keep: tuple[Column, ...] = (),
        keep_as: str = "cells",
    ) -> None:
        self._options = options = options or ReadOptions()
        self._labelled, self._threads, self._live = labelled, threads, live or not labelled
        self._monitor = current_monitor()
        trained = TrainingSchema.restore(like)
        self.sources = expand_sources(sources, _has_documents(options, trained, labelled))
        files = [source.path for source in self.sources if source.path and source.documents is None]
        self._offer = Offer.of(files) if labelled and like is None and not options.label_by else Offer()
        self._grades = trained.grades if labelled else None
        sizes = [source.size for source in self.sources]
        self._size = None if None in sizes else sum(filter(None, sizes))
        self._notes: set[str] = set()
        self._warnings: set[str] = set()
        self._findings: set[str] = set()
        self._like, self._keep, self._keep_as = like, keep, keep_as
        self._kept_names: tuple[str, ...] = ()
        self._start()

    def _start(self) -> None:
        self._schema = TrainingSchema.restore(self._like)
        self._done = 0
        #: The latest input, and whether it is still being read.
        self.opened: Input | None = None
        self._is_open = False
        self._index: ExtentIndex | None = None
        self._checker = RowChecker(self._options, self._schema.some_labels)
        #: How the first file was read, for a model to keep. It is filled with the first batch.
        self.layout: dict[str, Any] = {}
        #: Rows yielded so far.
        self.rows = 0
        self._batches = self._read_all()

    def start_index(self, least_bytes: int, seed: int) -> ExtentIndex | None:
        """If the sources are files with so many bytes in all: an index that is filled while they are read."""
        if self._size is not None and self._size >= least_bytes and all(source.path for source in self.sources):
            self._index = ExtentIndex(self._size, seed)
        return self._index

    def restart(self) -> None:
        """Read the files again, without an index. What has been said of them is not repeated."""
        self._batches.close()
        self._start()

    def __iter__(self) -> Iterator[Batch]:
        return self._batches

    def kept_columns(self) -> tuple[tuple[str, ...], Iterator[Batch]]:
        """The names of the kept columns in the first rows, or in a header with no rows; and all the batches."""
        if (first := next(self._batches, None)) is None:
            return self._kept_names, self._batches
        return getattr(first.kept, "names", ()), itertools.chain(iter([first]), self._batches)

    @property
    def fraction(self) -> float | None:
        """The share of the input's bytes on disk that has been read, or None for a pipe."""
        if self._size is None:
            return None
        consumed = self.opened.consumed if self.opened and self._is_open else 0
        return min(1.0, (self._done + consumed) / max(self._size, 1))

    def _read_all(self) -> Generator[Batch, None, None]:
        empty = []
        with Unchanged(self.sources if self._labelled else ()):
            for source in self.sources:
                rows = self.rows
                with self.open(source) as opened:
                    self.opened, self._is_open = opened, True
                    yield from self.read(source, opened)
                self._is_open, self._done = False, self._done + (source.size or 0)
                if rows == self.rows and source.saved_layout is None:
                    empty.append(source.name)
        warnings = list(self._checker.warnings())
        if self._labelled and len(empty) == len(self.sources):
            others = f" and {len(empty) - 1} more" if len(empty) > 1 else ""
            raise DataError(" ".join([f"{empty[0]}{others}: there are no rows to read.", *warnings]))
        if self.rows and empty:
            warnings.append(f"{len(empty):,} file(s) have no rows, such as {empty[0]}.")
        for finding in warnings:
            if finding not in self._findings:
                self._monitor.warn(finding)
        self._findings.update(warnings)

    def _context(self, source: Source) -> ReadContext:
        options, schema = self._options, self._schema
        context = ReadContext(source.name, options, schema, self._labelled, source.partition, offer=self._offer)
        label_by = options.label_by or (schema.label_by if options.label is None else None)
        if not (self._labelled and label_by):
            return context
        if source.path is None or source.size is None:
            if options.label_by:
                raise ParameterError(f"{source.name}: --label-by needs files, for their names.")
            return context
        name = as_name(path_label(source.path, label_by))
        if options.label_by or name in schema.classes or source.documents is not None:
            return replace(context, label_by=label_by, path_label=name)
        # A file such as `test.csv` has labels of its own, and its name is not taken for a new class unasked.
        problem = f"The model's classes are {label_by}s' names, and '{printable(name, 40)}' is none of them."
        return replace(context, offer=Offer(f" {problem} If it is a new class, pass --label-by {label_by}."))

    @contextlib.contextmanager
    def open(self, source: Source) -> Iterator[Input]:
        """One of `sources`, with its layout detected."""
        with contextlib.ExitStack() as stack:
            yield open_input(source, self._context(source), self._live and source.size is None, stack)

    def read(self, source: Source, opened: Input) -> Iterator[Batch]:
        """The batches of an opened source."""
        if (layout := opened.layout) is None:
            return
        self._check_kind(source, layout)
        if keeper := self._keeper(layout, source.name):
            self._kept_names = keeper.names
            opened.layout = layout = replace(layout, kept=keeper.columns)
        self._note(source, layout.describe(opened.storage))
        if layout.hint:
            self._note(source, layout.hint)
        for warning in filter(None, (source.warning, *layout.warnings)):
            self._warn_once(source, warning)
        guess, checked = None, source.saved_layout is not None
        for parsed in opened.parse(self._threads):
            if opened.guessed_encoding != guess:
                guess = opened.guessed_encoding
                problem = f"it is not UTF-8, and is read as {guess}, which is a guess."
                self._warn_once(source, f"{problem} If that is wrong, pass --encoding.")
            if self._grades:
                read_grades(parsed, layout.grade_notation)
            try:
                batch = self._checker.clean(parsed, opened) if checked else self._first_rows(source, opened, parsed)
            except DataError:
                if self._live and self._labelled and parsed.bad_rows:  # a stream learns the rows before a bad one
                    yield from self._before_error(source, opened, parsed, checked)
                raise
            if self._index:
                extents = opened.extents(parsed, self._index)
                if extents and self._grades:
                    extents = extents._replace(parser=GradedParser(extents.parser, self._grades, layout.grade_notation))
                self._index.add(extents)
            if not batch.n_rows:
                continue
            checked = True
            self._remember(source, layout, batch)
            self.rows += batch.n_rows
            self._monitor.reading(self.rows, self.fraction)
            yield self._with_classes(source, opened, replace(batch, kept=keeper(parsed)) if keeper else batch)

    def _with_classes(self, source: Source, opened: Input, batch: Batch) -> Batch:
        if not (grades := self._grades) or batch.grades is None:
            return opened.with_own_labels(batch)
        margin = (grades.highest - grades.lowest) / 2
        if (
            grades.values
            and np.mean((batch.grades < grades.lowest - margin) | (batch.grades > grades.highest + margin)) > 0.1
        ):
            problem = f"many grades are far outside the model's range, {grades.lowest:g} to {grades.highest:g}."
            self._warn_once(source, f"{problem} Are they on another scale?")
        return grades.classed(batch)

    def _keeper(self, layout: Layout, name: str) -> Keeper | RowKeeper | None:
        if self._keep_as == "rows":
            return RowKeeper(layout, name)
        return Keeper(self._keep, layout, name, self._keep_as == "columns") if self._keep else None

    def _first_rows(self, source: Source, opened: Input, parsed: ParsedBatch) -> Batch:
        """A file's first batch, with its labels checked too."""
        context, layout = self._context(source), opened.layout
        assert layout is not None
        try:
            batch = self._checker.clean(parsed, opened)
            if batch.n_rows and (advice := check_first_labels(context, layout, batch)):
                self._warn_once(source, advice)
        except DataError as error:
            # Plain lines with commas pass for a table until now.
            if layout.delimiter and self._options.label is None and count_known_names(context, layout.names) < 2:
                raise DataError(error.args[0] + context.offer.advice) from None
            raise
        return batch

    def _before_error(self, source: Source, opened: Input, parsed: ParsedBatch, checked: bool) -> Iterator[Batch]:
        assert opened.layout is not None
        if (batch := self._checker.before_error(parsed)).n_rows:
            if not checked:
                check_first_labels(self._context(source), opened.layout, batch)
            self._remember(source, opened.layout, batch)
            yield self._with_classes(source, opened, batch)

    def shards(self, target_bytes: int) -> list[Source]:
        """Picklable parts of about `target_bytes`, in order, which a reader with the same settings takes as sources.

        Text files are cut at line ends, Parquet at row groups and folders between documents. A file that is
        compressed, transcoded or has quoted cells stays whole. Only each file's head is read here. Every part has its
        `size`, and in `saved_layout` what the `layout` of one reader over all the sources would be.
        """
        parts: list[Source] = []
        for source in [source.shareable() for source in self.sources]:
            with self.open(source) as opened:
                if next(self.read(source, opened), None) is not None:
                    parts += opened.cut(replace(source, layout=opened.layout), max(1, target_bytes))
        if self._labelled and not parts:
            raise DataError(f"{self.sources[0].name}: there are no rows to read.")
        return [replace(part, saved_layout=self.layout) for part in parts]

    def _note(self, source: Source, line: str) -> None:
        """Describe a file, unless another file gave the same line or there have been too many."""
        if line not in self._notes and len(self._notes) < _MAX_NOTES:
            first_of = f" (first of {len(self.sources):,} inputs)" if len(self.sources) > 1 and not self._notes else ""
            self._notes.add(line)
            self._monitor.notify(f"{source.name}{first_of}: {line}")

    def _warn_once(self, source: Source, line: str) -> None:
        if line not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
            self._warnings.add(line)
            self._monitor.warn(f"{source.name}: {line}")

    def _check_kind(self, source: Source, layout: Layout) -> None:
        schema = self._schema
        other_features = schema.format in NUMERIC_FORMATS and layout.format != schema.format
        if other_features or (schema.kind not in (None, layout.kind) and not (schema.features and layout.features)):
            kind = {"text": "text", "table": "named columns"}.get(schema.kind or "", "numeric rows")
            expected = f"{schema.format} rows" if other_features else kind
            raise DataError(
                f"{source.name}: this is read as {layout.title}, but the model or the files before it have {expected}. "
                "If its format is mistaken, pass --format."
            )

    def _remember(self, source: Source, layout: Layout, batch: Batch) -> None:
        if not self.layout:
            labels = batch.labels.names if batch.labels else []
            self.layout = dict(source.saved_layout or layout.dump(self._options, labels))
            self.layout |= self._grades.dump() if self._grades else {}
            if self._schema.format is None:  # later files are read like the first
                self._schema = TrainingSchema.restore(self.layout)
        if layout.multi_label or (batch.labels is not None and not batch.labels.one_each):
            self.layout["multi_label"] = True
