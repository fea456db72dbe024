"""Documents in one buffer, so that no Python object is made for each."""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U8, I64In, U8In, kernel
from fastlearn._data._matrix import cut_spans, starts_of
from fastlearn._values import is_missing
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

    @classmethod
    def from_spans(cls, source: NDArray[np.uint8], starts: NDArray[np.int64], stops: NDArray[np.int64]) -> "Texts":
        """A copy of each `source[start:stop]`."""
        offsets = starts_of(stops - starts)
        _copy_spans(source, starts, offsets, data := np.empty(offsets[-1], np.uint8))
        return cls(data, offsets)

    @property
    def kind(self) -> str:
        return "text"

    @property
    def documents(self) -> "Texts":
        return self

    @property
    def n_rows(self) -> int:
        return self.offsets.size - 1

    @property
    def n_bytes(self) -> int:
        return self.offsets.item(-1) - self.offsets.item(0)

    def cuts(self, size: int) -> list[tuple[int, int]]:
        """Ranges of documents of about `size` bytes, and at most `size` documents. There is always one."""
        return [(0, len(self))] if self.n_bytes + len(self) <= size else cut_spans(self.offsets, size)

    def take(self, order: NDArray[np.integer]) -> "Texts":
        """A copy of the documents at the positions in `order`."""
        return Texts.from_spans(self.data, self.offsets[:-1][order], self.offsets[1:][order])

    def copy(self) -> "Texts":
        """The documents in a buffer of their own."""
        return Texts(self.data[self.offsets[0] : self.offsets[-1]].copy(), self.offsets - self.offsets[0])

    def joined(self, later: Sequence["Texts"]) -> "Texts":
        if not later:
            return self
        data = np.concatenate([part.data[part.offsets[0] : part.offsets[-1]] for part in (self, *later)])
        return Texts(data, starts_of(np.concatenate([np.diff(part.offsets) for part in (self, *later)])))

    def for_users(self) -> "Texts":
        return self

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

    def slice(self, first: int, stop: int) -> "Texts":
        return self[first:stop]

    def __repr__(self) -> str:
        return f"<{len(self):,} documents, {self.n_bytes:,} bytes>"


@kernel
def _copy_spans(data: U8In, starts: I64In, offsets: I64In, out: U8) -> None:
    """Fill each span of `out` with the bytes from its start in `data`."""
    for i in range(starts.size):
        source, target = data[starts[i] :], out[offsets[i] : offsets[i + 1]]
        for k in range(target.size):
            target[k] = source[k]


def as_texts(documents: Any) -> Texts:
    """A list, an iterable, or a NumPy, pandas, polars or Arrow column of strings. A missing one counts as empty."""
    if not isinstance(documents, list):
        if isinstance(documents, Texts):
            return documents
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
    """How many parts of about `size` bytes the documents make, and the parts. A list is encoded as they are taken."""
    if isinstance(documents, list) and len(documents) > 1 and set(map(type, documents)) == {str}:
        cuts = cut_spans(starts_of(np.fromiter(map(len, documents), np.int64, len(documents))), size)
        return len(cuts), (_encoded(documents[first:stop]) for first, stop in cuts)
    texts = as_texts(documents)
    cuts = texts.cuts(size)
    return len(cuts), (texts[first:stop] for first, stop in cuts)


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
