"""The file formats, and the options that override detection. Nothing here imports NumPy or Numba."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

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

Column = str | int
#: The options that name columns.
COLUMN_OPTIONS = ("label", "text", "features", "categorical", "numeric", "ignore", "weight")


class Quoting(NamedTuple):
    """The style of a CSV file's quotes."""

    char: str = '"'
    #: Where a backslash keeps a character from ending a cell: nowhere (""), in "quoted" cells, or in "all".
    escapes: str = ""


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is detected. A column is given by its name or its position from 1."""

    format: str | None = None
    label: Column | Sequence[Column] | None = None
    text: Column | Sequence[Column] | None = None
    delimiter: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    encoding: str | None = None
    multi_label: bool | None = None
    label_separator: str = ","
    skip_bad_rows: bool = False
    quote_char: str | None = None
    escapes: bool | None = None
    join_extra: bool | None = None
    sheet: str | None = None
    #: "auto", or the columns to learn from.
    features: Column | Sequence[Column] | None = None
    categorical: Column | Sequence[Column] | None = None
    numeric: Column | Sequence[Column] | None = None
    ignore: Column | Sequence[Column] | None = None
    weight: Column | None = None
    decimal: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise ParameterError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}.")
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
        for name in ("header", "quotes", "multi_label", "skip_bad_rows", "escapes", "join_extra", "day_first"):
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
    def text_columns(self) -> tuple[Column, ...]:
        return self.columns("text")

    @property
    def label_columns(self) -> tuple[Column, ...]:
        return self.columns("label")


def _check_column(name: str, value: object) -> None:
    is_position = isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1
    if not is_position and not (isinstance(value, str) and value.strip()):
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
