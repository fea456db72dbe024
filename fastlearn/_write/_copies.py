"""Some of an input's rows in its own format, with any columns that are added to them."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import KeptLines, KeptTable, Texts
from fastlearn._inference import Scored, exact_numbers, tsv_lines
from fastlearn._read import Input
from fastlearn._system import printable
from fastlearn._values import columns_named
from fastlearn._write._selection import Selection
from fastlearn._write._sinks import Piece
from fastlearn.errors import DataError


def copy_of(name: str, opened: Input, selection: Selection, warn: Callable[[str], None]) -> "TableCopy | LinesCopy":
    """For an input whose first rows have been read."""
    schema, layout = opened.packaging.schema, opened.layout
    names = schema.names if schema is not None else layout.names if layout else ()
    for column in selection.columns:
        if columns_named(names, column):
            raise DataError(f"{name}: it has a column '{printable(column, 40)}' already. Choose another name.")
    if schema is not None:
        return TableCopy(opened, selection)
    if layout and selection.columns and (layout.join_extra or not (layout.delimiter or layout.format == "jsonl")):
        what = "its text runs to the end of each line" if layout.join_extra else f"it is read as {layout.title}"
        raise DataError(f"{name}: {what}, so no column can be added. `fastlearn predict --keep all` makes it a table.")
    return LinesCopy(opened, selection, warn)


class TableCopy:
    def __init__(self, opened: Input, selection: Selection) -> None:
        import pyarrow as pa

        self._selection, schema = selection, opened.packaging.schema
        for name in selection.columns:
            schema = schema.append(pa.field(name, pa.float64() if name == selection.score_column else pa.string()))
        self.packaging = opened.packaging._replace(schema=schema)

    def piece(self, kept: KeptTable, scored: Scored, rows: NDArray[np.intp]) -> Piece:
        import pyarrow as pa

        table, selection = kept.take(rows).to_arrow(), self._selection
        if selection.label_column:
            labels = pa.array([*scored.names, None], pa.string()).take(scored.labels[rows])
            table = table.append_column(selection.label_column, labels)
        if selection.score_column:
            table = table.append_column(selection.score_column, pa.array(scored.scores[rows]))
        return table

    def start(self, write: Callable[[Piece], object]) -> "Framing":
        return Framing(write)


class LinesCopy:
    def __init__(self, opened: Input, selection: Selection, warn: Callable[[str], None]) -> None:
        self._opened, self._selection, self._warn, self.packaging = opened, selection, warn, opened.packaging
        self._delimiter = opened.layout.delimiter if opened.layout else None

    def piece(self, kept: KeptLines, scored: Scored, rows: NDArray[np.intp]) -> Piece:
        kept, selection = kept.take(rows), self._selection
        if not selection.columns or not rows.size:
            return Texts.from_spans(kept.data, kept.starts, kept.stops).data.tobytes()
        separator, columns = (self._delimiter or ",").encode(), []
        if selection.label_column:
            columns.append(Texts.from_bytes(list(map(self._cell, [*scored.names, None]))).take(scored.labels[rows]))
        if selection.score_column:
            columns.append(exact_numbers(scored.scores[rows]))
        gaps = Texts.from_bytes([separator * count for count in range(kept.gaps.max() + 1)])
        across = [Texts.from_spans(kept.data, kept.starts, kept.ends), gaps.take(kept.gaps)]
        for place, (name, cells) in enumerate(zip(selection.columns, columns, strict=True)):
            before = separator * bool(place) + (b"" if self._delimiter else self._cell(name) + b":")
            across += [Texts.from_bytes([before]).take(np.zeros(rows.size, np.intp)), cells]
        across.append(Texts.from_spans(kept.data, kept.ends, kept.stops))
        order = np.arange(len(across) * rows.size).reshape(len(across), -1).T.ravel()
        return across[0].joined(across[1:]).take(order).data.tobytes()

    def _cell(self, text: str | None) -> bytes:
        if not self._delimiter:
            return json.dumps(text).encode()
        assert self._opened.layout is not None
        cell, quote = tsv_lines([[text or ""]], False, self._warn)[:-1], self._opened.layout.quoting.char
        needs_quotes = self._delimiter in cell or (self._opened.layout.quotes and quote in cell)
        return (quote + cell.replace(quote, 2 * quote) + quote if needs_quotes and cell[0] != '"' else cell).encode()

    def _heading(self) -> bytes:
        heading, layout = self._opened.heading, self._opened.layout
        if not (layout and layout.names and self._delimiter and self._selection.columns):
            return heading
        header, delimiter = heading.rstrip(b"\r\n"), self._delimiter.encode()
        lacks_last = not layout.names[-1] and not header.rstrip(b' "').endswith(delimiter)  # the rows end in one
        added = [b""] * lacks_last + list(map(self._cell, self._selection.columns))
        return delimiter.join([header, *added]) + heading[len(header) :]

    def start(self, write: Callable[[Piece], object]) -> "Framing":
        """Write what comes before the rows."""
        write(self.packaging.mark)

        def write_lines(lines: bytes) -> None:
            write(self._opened.as_stored(lines))

        write_lines(self._heading())
        return (ArrayFraming if self._opened.layout and self._opened.layout.container else Framing)(write_lines)


class Framing:
    """Writes one output's pieces, and whatever stands between and after them."""

    def __init__(self, write: Callable[[Any], object]) -> None:
        self._write = write

    def add(self, piece: Piece) -> None:
        self._write(piece)

    def end(self) -> None:
        pass


class ArrayFraming(Framing):
    """JSON Lines as the items of an array."""

    _is_open = False

    def add(self, piece: bytes) -> None:
        if piece:
            self._write((b",\n" if self._is_open else b"[\n") + piece[:-1].replace(b"\n", b",\n"))
            self._is_open = True

    def end(self) -> None:
        self._write(b"\n]\n" if self._is_open else b"[]\n")
