"""Any number of inputs, of any format, as one stream of batches."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from fastlearn._data import Batch
from fastlearn.errors import DataError
from fastlearn.read._label_checks import check_first_labels
from fastlearn.read._layout import NUMERIC_FORMATS, Layout, Request, TrainingSchema
from fastlearn.read._options import ReadOptions
from fastlearn.read._row_checks import Audit
from fastlearn.read.formats._input import Input, open_file
from fastlearn.read.stream._sources import Source, expand

_MOST_NOTES = 5


class Reader:
    """Iterating it, once, yields batches of about 4 MB of input each, none of them empty.

    `sources` is one or a list of: a path, a pattern, a folder, "-", a binary file, a shard. `like` is the `layout`
    of an earlier reader, which settles what these files leave open. Without `labelled`, labels are neither needed
    nor parsed. A pipe's rows are yielded as they arrive if `live` or not `labelled`. `notify` is told what was
    detected, and `warn`, or else `notify`, what was skipped or is doubtful.
    """

    def __init__(
        self,
        sources: Any,
        options: ReadOptions | None = None,
        *,
        labelled: bool = True,
        like: object = None,
        notify: Callable[[str], None] | None = None,
        warn: Callable[[str], None] | None = None,
        threads: int = 1,
        live: bool = False,
    ) -> None:
        self._options = options = options or ReadOptions()
        self._labelled, self._threads, self._live = labelled, threads, live or not labelled
        self._like = TrainingSchema.restore(like)
        self._notify = notify or (lambda line: None)
        self._warn = warn or self._notify
        as_trained = True if self._like.format == "folder" and not labelled else None
        self.sources = expand(sources, options.format == "folder" if options.format else as_trained)
        sizes = [source.size for source in self.sources]
        self._size = None if None in sizes else sum(filter(None, sizes))
        self._done = 0
        self._opened: Input | None = None
        self._audit = Audit(options, self._like.some_labels)
        self._notes: set[str] = set()
        #: How the first file was read, for a model to keep. It is filled with the first batch.
        self.layout: dict[str, Any] = {}
        #: Rows yielded so far.
        self.rows = 0
        self._batches = self._read_all()

    def __iter__(self) -> Iterator[Batch]:
        return self._batches

    @property
    def fraction(self) -> float | None:
        """The share of the input's bytes on disk that has been read, or None for a pipe."""
        if self._size is None:
            return None
        return min(1.0, (self._done + (self._opened.consumed if self._opened else 0)) / max(self._size, 1))

    def _read_all(self) -> Iterator[Batch]:
        empty = []
        for source in self.sources:
            rows = self.rows
            with self.open(source) as opened:
                self._opened = opened
                yield from self.read(source, opened)
            self._opened, self._done = None, self._done + (source.size or 0)
            empty += [source.name] * (rows == self.rows and source.saved_layout is None)
        findings = list(self._audit.findings())
        if self._labelled and len(empty) == len(self.sources):
            others = f" and {len(empty) - 1} more" * (len(empty) > 1)
            raise DataError(" ".join([f"{empty[0]}{others}: there are no rows to read.", *findings]))
        if self.rows and empty:
            findings.append(f"{len(empty):,} file(s) have no rows, such as {empty[0]}.")
        for finding in findings:
            self._warn(finding)

    def _request(self, source: Source) -> Request:
        return Request(source.name, self._options, self._like, self._labelled)

    @contextlib.contextmanager
    def open(self, source: Source) -> Iterator[Input]:
        """One of `sources`, with its layout detected."""
        if source.documents is not None:
            from fastlearn.read.formats._folder import FolderInput

            yield FolderInput(source, self._request(source))
            return
        with contextlib.ExitStack() as stack:
            yield open_file(source, self._request(source), self._live and source.size is None, stack)

    def read(self, source: Source, opened: Input) -> Iterator[Batch]:
        """The batches of an opened source."""
        if (layout := opened.layout) is None:
            return
        self._check_kind(source, layout)
        self._note(source, opened.describe())
        if source.strays:
            self._warn(f"{source.name}: {source.strays:,} file(s) outside the class folders are left out.")
        encoding, checked = opened.encoding, source.saved_layout is not None
        for parsed in opened.parse(self._threads):
            batch = self._audit.clean(parsed, opened)
            if opened.encoding not in (encoding, "utf-8"):
                encoding = opened.encoding
                self._warn(f"{source.name}: it turns out not to be UTF-8, and is read as {encoding}. See --encoding.")
            if not batch.n_rows:
                continue
            if not checked and (advice := check_first_labels(self._request(source), layout, batch)):
                self._note(source, advice, self._warn)
            checked = True
            self._remember(source, layout, batch)
            self.rows += batch.n_rows
            yield batch

    def _note(self, source: Source, line: str, tell: Callable[[str], None] | None = None) -> None:
        """Say a thing about a file, unless it has been said about another, or much has been."""
        if line not in self._notes and len(self._notes) < _MOST_NOTES:
            first_of = f" (first of {len(self.sources):,} inputs)" * (len(self.sources) > 1 and not self._notes)
            self._notes.add(line)
            (tell or self._notify)(f"{source.name}{first_of}: {line}")

    def _check_kind(self, source: Source, layout: Layout) -> None:
        like = self._like
        other_features = like.format in NUMERIC_FORMATS and layout.format != like.format
        if other_features or like.kind not in (None, layout.kind):
            expected = (
                f"{like.format} rows" if other_features else {"text": "text"}.get(like.kind or "", "numeric rows")
            )
            raise DataError(
                f"{source.name}: this is read as {layout.title}, but the model or the files before it have {expected}. "
                "If its format is mistaken, pass --format."
            )

    def _remember(self, source: Source, layout: Layout, batch: Batch) -> None:
        if not self.layout:
            self.layout = dict(
                source.saved_layout or layout.dump(self._options, batch.labels.names if batch.labels else [])
            )
            if self._like.format is None:  # later files are read like the first
                self._like = TrainingSchema.restore(self.layout)
        if layout.multi_label or (batch.labels is not None and not batch.labels.one_each):
            self.layout["multi_label"] = True
