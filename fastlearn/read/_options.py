"""The file formats, and the options that override detection. Nothing here imports NumPy or Numba."""

import io
from collections.abc import Sequence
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


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is None is detected. A column is given by its name or its position from 1."""

    format: str | None = None
    label: Column | None = None
    text: Column | Sequence[Column] | None = None
    delimiter: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    encoding: str | None = None
    multi_label: bool | None = None
    label_separator: str = ","
    skip_bad_rows: bool = False

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise ParameterError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}.")
        if self.label is not None:
            _check_column("label", self.label)
        if isinstance(self.text, Sequence) and not isinstance(self.text, str | bytes):
            object.__setattr__(self, "text", tuple(self.text))
            if not self.text:
                raise ParameterError("text must name at least one column.")
        for column in self.text_columns:
            _check_column("text", column)
        for name in ("header", "quotes", "multi_label", "skip_bad_rows"):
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

    @property
    def text_columns(self) -> tuple[Column, ...]:
        """`text` as a tuple. "a,b" stays whole, since a column may have that name."""
        if self.text is None:
            return ()
        return self.text if isinstance(self.text, tuple) else (self.text,)  # type: ignore[return-value]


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
