"""What a reader hands on: documents or numeric rows, with their labels, and no Python object for each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from fastlearn._data._matrix import Rows, cut_spans, starts_of
from fastlearn.errors import DataError


class Texts(Sequence[str]):
    """Documents as UTF-8 in one buffer: document `i` is `data[offsets[i]:offsets[i + 1]]`."""

    __slots__ = ("data", "offsets")

    def __init__(self, data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> None:
        self.data, self.offsets = data, offsets

    @classmethod
    def from_arrow(cls, column: Any) -> "Texts":
        """The strings of an Arrow array or chunked array, sharing its bytes. A null is an empty document."""
        import pyarrow as pa

        if isinstance(column, pa.ChunkedArray):
            column = column.chunk(0) if column.num_chunks == 1 else column.cast(pa.large_string()).combine_chunks()
        if column.type not in (pa.string(), pa.large_string()):
            column = column.cast(pa.large_string())
        if column.null_count:
            column = column.fill_null("")
        if not len(column):
            return cls(np.empty(0, np.uint8), np.zeros(1, np.int64))
        _, offsets, data = column.buffers()
        kind = np.dtype(np.int32 if column.type == pa.string() else np.int64)
        offsets = np.frombuffer(offsets, kind, len(column) + 1, column.offset * kind.itemsize)
        return cls(np.frombuffer(data or b"", np.uint8), offsets.astype(np.int64))

    @classmethod
    def from_bytes(cls, documents: Sequence[bytes]) -> "Texts":
        lengths = np.fromiter(map(len, documents), np.int64, len(documents))
        return cls(np.frombuffer(b"".join(documents), np.uint8), starts_of(lengths))

    @property
    def n_bytes(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])

    def parts(self, size: int) -> list["Texts"]:
        """Consecutive slices of about `size` bytes, and at most `size` documents. There is always one."""
        if self.n_bytes + len(self) <= size:
            return [self]
        return [self[first:stop] for first, stop in cut_spans(self.offsets, size)]

    def __len__(self) -> int:
        return self.offsets.size - 1

    @overload
    def __getitem__(self, where: int) -> str: ...
    @overload
    def __getitem__(self, where: slice) -> "Texts": ...
    def __getitem__(self, where: int | slice) -> "str | Texts":
        chosen = range(len(self))[where]
        if isinstance(chosen, int):
            return self.data[self.offsets[chosen] : self.offsets[chosen + 1]].tobytes().decode(errors="replace")
        if chosen.step == 1:
            return Texts(self.data, self.offsets[chosen.start : chosen.start + len(chosen) + 1])
        return Texts.from_bytes([self[i].encode() for i in chosen])

    def __repr__(self) -> str:
        return f"<{len(self):,} documents, {self.n_bytes:,} bytes>"


def stack_texts(parts: Sequence[Texts]) -> Texts:
    data = np.concatenate([part.data[part.offsets[0] : part.offsets[-1]] for part in parts])
    return Texts(data, starts_of(np.concatenate([np.diff(part.offsets) for part in parts])))


def as_texts(documents: Any) -> Texts:
    """A list, an iterable, or a NumPy, pandas, polars or Arrow column of strings. A missing one counts as empty."""
    if isinstance(documents, Texts):
        return documents
    if not isinstance(documents, list):
        if isinstance(documents, str | bytes) or not hasattr(documents, "__iter__"):
            raise DataError(f"Expected a list of documents, got one {type(documents).__name__}. Put it in a list.")
        if len(getattr(documents, "shape", "1")) != 1:
            raise DataError(f"Expected one column of documents, got a table of shape {documents.shape}.")
        column = _arrow_strings(documents)
        if column is not None:
            return Texts.from_arrow(column)
        documents = documents.to_pylist() if hasattr(documents, "to_pylist") else list(documents)
    return _encoded(documents)


def texts_in_parts(documents: Any, size: int) -> tuple[int, Iterator[Texts]]:
    """`as_texts(documents).parts(size)`, after their number. A long list of strings is encoded as they are taken."""
    if isinstance(documents, list) and len(documents) > 1 and set(map(type, documents)) == {str}:
        cuts = cut_spans(starts_of(np.fromiter(map(len, documents), np.int64, len(documents))), size)
        return len(cuts), (_encoded(documents[first:stop]) for first, stop in cuts)
    parts = as_texts(documents).parts(size)
    return len(parts), iter(parts)


def _encoded(documents: list[Any]) -> Texts:
    try:
        return Texts.from_bytes(list(map(str.encode, documents)))
    except (TypeError, UnicodeEncodeError):
        return Texts.from_bytes([_encode(document, i) for i, document in enumerate(documents)])


def _arrow_strings(column: Any) -> Any:
    """The column as Arrow strings, if that is how it is stored."""
    if not hasattr(column, "__arrow_c_stream__") and not hasattr(column, "__arrow_c_array__"):
        return None
    if str(getattr(column, "dtype", "")) in ("object", "Object"):
        return None
    import pyarrow as pa

    column = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.chunked_array(column)
    return column if column.type in (pa.string(), pa.large_string(), pa.string_view()) else None


def is_missing(value: Any) -> bool:
    """Whether the value is None, NaN or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and value != value)


def _encode(document: Any, position: int) -> bytes:
    if isinstance(document, str):
        return document.encode(errors="replace")
    if isinstance(document, bytes):
        try:
            document.decode()
        except UnicodeDecodeError:
            raise DataError(f"Document {position} is bytes that are not UTF-8. Decode it first.") from None
        return document
    if is_missing(document):
        return b""
    raise DataError(f"Document {position} is of type {type(document).__name__}, not a string.")


@dataclass(frozen=True)
class Labels:
    """Row `i` has the labels `names[code]` for each distinct code in `codes[starts[i]:starts[i + 1]]`.

    `names` are distinct, and each is used by some row. `starts[0]` is 0.
    """

    names: list[Any]
    codes: NDArray[np.int32]
    starts: NDArray[np.int64]

    @property
    def one_each(self) -> bool:
        """Whether every row has exactly one label."""
        return bool((np.diff(self.starts) == 1).all())


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of an input."""

    inputs: Texts | Rows
    labels: Labels | None = None
    #: Each row's importance, where the format has one.
    weights: NDArray[np.float64] | None = None

    @property
    def n_rows(self) -> int:
        return len(self.inputs) if isinstance(self.inputs, Texts) else self.inputs.n_rows

    @property
    def n_bytes(self) -> int:
        """About how much memory the inputs take."""
        return 8 * self.n_rows + (self.inputs.n_bytes if isinstance(self.inputs, Texts) else 8 * self.inputs.nnz)
