"""The file formats, and the options that override detection. Nothing here imports NumPy or Numba."""

import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any, NamedTuple

from fastlearn.errors import ParameterError


class Format(NamedTuple):
    """A file format: what messages call it, its usual extensions, and whether its rows are text or numeric."""

    title: str
    extensions: tuple[str, ...] = ()
    kind: str = "text"


FORMATS = {
    "csv": Format("CSV", ("csv", "psv")),
    "tsv": Format("TSV", ("tsv", "tab")),
    "jsonl": Format("JSON Lines", ("jsonl", "ndjson", "json")),
    "parquet": Format("Parquet", ("parquet", "pq")),
    "svmlight": Format("svmlight", ("svm", "svmlight", "libsvm"), "numeric"),
    "fasttext": Format("fastText"),
    "vw": Format("Vowpal Wabbit", ("vw",), "numeric"),
    "text": Format("plain text, one document a line"),
    "folder": Format("folder, one document a file"),
}
NUMERIC_FORMATS = [name for name, format in FORMATS.items() if format.kind == "numeric"]
FORMAT_BY_EXTENSION = {extension: name for name, format in FORMATS.items() for extension in format.extensions}
LABEL_BY = ("file", "folder")

Column = str | int
Columns = Column | Sequence[Column] | None


class Quoting(NamedTuple):
    """The style of a CSV file's quotes."""

    char: str = '"'
    #: Where a backslash keeps a character from ending a cell: nowhere (""), in "quoted" cells, or in "all".
    escapes: str = ""


def _option(kind: str, text: str, *, off: str = "", in_fit: bool = False, default: Any = None) -> Any:
    """An option, and its flag's help. `kind` shows its value, or is "" for a switch, whose opposite is `off`."""
    return field(default=default, metadata={"kind": kind, "text": text, "off": off, "in_fit": in_fit})


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is None is detected. A column is given by its name or its position from 1."""

    format: str | None = _option("NAME", "csv, tsv, jsonl, parquet, svmlight, fasttext, vw, text or folder.")
    label: Columns = _option("COL[,COL]", "The label's column, by name or position from 1; or a 0/1 column for each.")
    label_by: str | None = _option("file|folder", "Label each row with the name of its file, or of its file's folder.")
    text: Columns = _option("COL[,COL]", "The text's columns.", in_fit=True)
    features: Columns = _option("auto|COL[,COL]", "Learn from every usable column, or from these.", in_fit=True)
    categorical: Columns = _option("COL[,COL]", "Columns to learn from as categories.", in_fit=True)
    numeric: Columns = _option("COL[,COL]", "Columns to learn from as numbers.", in_fit=True)
    ignore: Columns = _option("COL[,COL]", "Columns to leave out.", in_fit=True)
    weight: Column | None = _option("COL", "The column that says how much each row counts.")
    decimal: str | None = _option("CHAR", "The decimal mark: a point or a comma.", in_fit=True)
    day_first: bool | None = _option("", "How to read a date such as 01/02/2024.", off="--month-first", in_fit=True)
    delimiter: str | None = _option("CHAR", "What separates columns: one character, or tab.")
    header: bool | None = _option("", "Whether a row names the columns.", off="--no-header")
    quotes: bool | None = _option("", 'Whether " quotes a cell.', off="--no-quotes")
    quote_char: str | None = _option("CHAR", 'What quotes a cell, if not ".')
    escapes: bool | None = _option("", "Whether a backslash escapes the next character.", off="--no-escapes")
    join_extra: bool | None = _option("", "Keep a row's extra cells as part of its last column, the text.")
    sheet: str | None = _option("NAME", "The sheet of a workbook.")
    encoding: str | None = _option("NAME", "Such as utf-8, cp1252 or gbk.")
    multi_label: bool | None = _option("", "Whether a row may have several labels.", off="--single-label")
    label_separator: str = _option("TEXT", "What separates a row's labels, if not a comma.", default=",")
    skip_bad_rows: bool = _option("", "Skip and count broken rows, instead of stopping.", default=False)

    @classmethod
    def of(cls, reading: Mapping[str, Any]) -> "ReadOptions":
        for name in reading.keys() - READING_OPTIONS:
            raise ParameterError(f"There is no option {name!r}. The reading options are {', '.join(READING_OPTIONS)}.")
        return cls(**{name: value for name, value in reading.items() if value is not None})

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise ParameterError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}.")
        if self.label_by not in (None, *LABEL_BY):
            raise ParameterError(f"label_by must be 'file' or 'folder'; got {self.label_by!r}.")
        if self.label_by and self.label is not None:
            raise ParameterError("--label-by takes the labels from names, so it cannot go with --label.")
        for name in COLUMN_OPTIONS:
            if isinstance(given := getattr(self, name), Iterable) and not isinstance(given, str | bytes):
                object.__setattr__(self, name, tuple(given))
                if not getattr(self, name):
                    raise ParameterError(f"{name} must name at least one column.")
            for column in self.columns(name):
                _check_column(name, column)
        if self.quote_char not in (None, '"', "'") or (self.quote_char and self.quote_char == self.delimiter):
            raise ParameterError(f"quote_char must be \" or ', and not the delimiter; got {self.quote_char!r}.")
        if self.decimal not in (None, ".", ","):
            raise ParameterError(f"decimal must be '.' or ','; got {self.decimal!r}.")
        if not isinstance(self.sheet, str | None):
            raise ParameterError(f"sheet must be a sheet's name; got {self.sheet!r}.")
        for name in (name for name, option in READING_OPTIONS.items() if not option["kind"]):
            if getattr(self, name) not in (None, True, False):
                raise ParameterError(f"{name} must be True or False; got {getattr(self, name)!r}.")
        if self.delimiter in ("\\t", "tab"):  # a real tab is hard to type in a shell
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not is_delimiter(self.delimiter):
            raise ParameterError(
                f"delimiter must be 'tab' or one ASCII character, not a quote or a line end; got {self.delimiter!r}."
            )
        if self.encoding is not None and not is_encoding(self.encoding):
            raise ParameterError(f"encoding must be a name such as utf-8, cp1252 or gbk; got {self.encoding!r}.")
        if not isinstance(self.label_separator, str) or not self.label_separator:
            raise ParameterError(f"label_separator must be one or more characters; got {self.label_separator!r}.")

    def columns(self, option: str) -> tuple[Column, ...]:
        """One of `COLUMN_OPTIONS` as a tuple. "a,b" stays whole, since a column may have that name."""
        given = getattr(self, option)
        return () if given is None else given if isinstance(given, tuple) else (given,)

    @property
    def names(self) -> list[str]:
        """All that may be the name of a column in these options."""
        given = [c for option in COLUMN_OPTIONS for c in self.columns(option) if isinstance(c, str) and c != "auto"]
        return [*given, *(part for name in given for part in name.split(","))]

    @property
    def label_columns(self) -> tuple[Column, ...]:
        return self.columns("label")


READING_OPTIONS = {option.name: option.metadata for option in fields(ReadOptions)}
#: Those that name columns, and those that `Model.fit` takes for a DataFrame.
COLUMN_OPTIONS = tuple(name for name, option in READING_OPTIONS.items() if "COL" in option["kind"])
FRAME_OPTIONS = tuple(name for name, option in READING_OPTIONS.items() if option["in_fit"])


def _check_column(name: str, value: object) -> None:
    is_number = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0  # a name may be 0
    if not is_number and not (isinstance(value, str) and value.strip()):
        raise ParameterError(f"{name} must be a column's name or its position from 1; got {value!r}.")


def is_delimiter(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n'


def is_encoding(value: object) -> bool:
    """Whether `value` names a codec that can decode a damaged text file, unlike `zlib` or `idna`."""
    try:
        io.TextIOWrapper(io.BytesIO(b"\xff\xfe\0\0"), value, "replace").read()  # type: ignore[arg-type]
    except (LookupError, TypeError, ValueError):
        return False
    return isinstance(value, str) and value != "locale"
