"""From what a user names (paths, patterns, folders, stdin, open files) to the inputs that are read one by one."""

import contextlib
import glob
import io
import itertools
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from fastlearn._data import as_arrow, is_frame
from fastlearn._read._layout import Layout, Partition
from fastlearn._read.stream._folders import list_folder, partition_of
from fastlearn._system import FilePath, check_writable, printable
from fastlearn.errors import DataError, ParameterError


@dataclass(frozen=True)
class Source:
    """One file or folder of documents, or a part of one. With no `file` it can be pickled, and so is a shard."""

    name: str
    path: str | None = None
    file: Any = None
    #: Its bytes on disk; None for a pipe.
    size: int | None = None
    #: For a folder: each document's path inside it.
    documents: tuple[str, ...] | None = field(default=None, repr=False)
    partition: Partition = ()
    #: A doubt about the folder that it is, or is in.
    warning: str | None = None
    #: For a part of a file: its bytes, or its row groups in Parquet.
    span: range | None = None
    #: For a shard: what was detected at the head of its file, and what the model is to keep of the first file.
    layout: Layout | None = None
    encoding: str | None = None
    saved_layout: dict[str, Any] | None = field(default=None, repr=False, hash=False)
    #: For a DataFrame: its Arrow table. A part's `span` is its rows.
    frame: Any = field(default=None, repr=False, compare=False)

    def shareable(self) -> "Source":
        """The source as another process can find it."""
        if self.frame is not None:
            return self
        if self.path is None or self.size is None:
            raise ParameterError(
                f"{self.name}: workers cannot share a pipe or an open file. Save it, and give its path."
            )
        return replace(self, path=os.path.abspath(self.path))

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        if self.path is None:
            yield self.file
            return
        try:
            file = open(self.path, "rb", buffering=0)  # noqa: SIM115 - only the opening's errors are meant
        except OSError as error:
            raise DataError(f"{self.name}: cannot be opened: {error.strerror}.") from None
        with file:
            yield file


def expand_sources(sources: Any, documents: bool | None) -> list[Source]:
    """The inputs, in order. `documents` says whether a folder's files are documents or data files, if known."""
    is_several = isinstance(sources, list | tuple | Iterator) and not hasattr(sources, "read")
    items = list(sources) if is_several else [sources]
    if not items:
        raise ParameterError("There is no file to read: the list of files is empty.")
    if sum(isinstance(item, str) and item == "-" for item in items) > 1:
        raise ParameterError("Standard input (-) can be read only once.")
    found = [source for item in items for source in _expand(item, documents)]
    return found if any(isinstance(item, Source) for item in items) else _with_partitions(found)


@contextlib.contextmanager
def stored(sources: list[Source]) -> Iterator[list[Source]]:
    """The sources, with a temporary copy in place of each that can be read only once."""
    with tempfile.TemporaryDirectory(prefix="fastlearn-") as folder:
        copies = list(sources)
        for number, source in enumerate(sources):
            if source.frame is None and (source.path is None or source.size is None):
                with source.open() as file, open(os.path.join(folder, str(number)), "wb") as copy:
                    shutil.copyfileobj(file, copy)
                    copies[number] = replace(source, path=copy.name, file=None, size=copy.tell())
        yield copies


def check_output(path: FilePath, sources: Iterable[Source] = (), others: Iterable[FilePath] = ()) -> None:
    """Raise unless `path` can be written, and is none of the reader's `sources` and none of the `others`."""
    check_writable(path, itertools.chain(others, *map(_files_of, sources)))


def _files_of(source: Source) -> Iterator[str | int]:
    """The paths of a source's files, or the descriptor of an open one."""
    if source.path is None:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            yield source.file.fileno()
    elif source.documents is None:
        yield source.path
    else:
        yield from (os.path.join(source.path, name) for name in source.documents)


def _expand(item: Any, documents: bool | None) -> list[Source]:
    if isinstance(item, Source):
        return [item]
    if is_frame(item):
        size = (table := as_arrow(item)).get_total_buffer_size()
        with contextlib.suppress(TypeError):  # pyarrow 18 cannot tell how much of a view's buffers a slice uses
            size = table.nbytes
        return [Source("DataFrame", frame=table, size=size)]
    if isinstance(item, str) and item == "-":
        if sys.stdin is None:
            raise DataError("stdin: it is closed. Name a file to read.")
        return [_from_file(sys.stdin, "stdin")]
    if hasattr(item, "read"):
        name = getattr(item, "name", None)
        return [_from_file(item, printable(name) if isinstance(name, str) and name else "<stream>")]
    if not isinstance(item, str | os.PathLike):
        raise ParameterError(
            f"Expected a path, a pattern, '-', an open binary file or a DataFrame, got {type(item).__name__}. "
            "For other data in memory, use Model.fit."
        )
    path = os.fsdecode(item)
    is_literal = os.path.lexists(path) or "\0" in path
    paths = [path] if is_literal else sorted(glob.glob(os.path.expanduser(path), recursive=True))
    if not paths:
        problem = "no file matches this pattern" if any(mark in path for mark in "*?") else "no such file or folder"
        raise DataError(f"{printable(path)}: {problem}.")
    if "**" in path:  # it matches folders as well as the files in them
        paths = [match for match in paths if not os.path.isdir(match)] or paths
    found = (_from_folder(match, documents) if os.path.isdir(match) else [_from_path(match)] for match in paths)
    return [source for sources in found for source in sources]


def _from_file(file: Any, name: str) -> Source:
    if isinstance(file, io.TextIOBase):
        if not hasattr(file, "buffer"):
            raise ParameterError(f"{name} holds text, not bytes. Open it with 'rb', or use io.BytesIO.")
        file = file.buffer
    size = None
    with contextlib.suppress(OSError, ValueError):
        if isinstance(file, io.BytesIO):
            size = file.getbuffer().nbytes - file.tell()
        elif isinstance(file, io.BufferedReader | io.FileIO) and stat.S_ISREG((s := os.fstat(file.fileno())).st_mode):
            size = s.st_size - file.tell()
    return Source(name, file=file, size=size)


def _from_path(path: str) -> Source:
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        raise DataError(f"{printable(path)}: cannot be opened: {getattr(error, 'strerror', error)}.") from None
    return Source(printable(path), path, size=status.st_size if stat.S_ISREG(status.st_mode) else None)


def _from_folder(folder: str, documents: bool | None) -> list[Source]:
    files, are_documents, warning = list_folder(folder, documents)
    sources = [_from_path(os.path.join(folder, name)) for name in files]
    if are_documents:
        size = sum(source.size or 0 for source in sources)
        return [Source(printable(folder), folder, size=size, documents=tuple(files), warning=warning)]
    return [replace(s, partition=partition_of(name), warning=warning) for s, name in zip(sources, files, strict=True)]


def _with_partitions(sources: list[Source]) -> list[Source]:
    """Files that are named one by one, or by a pattern, also get the `key=value` folders in which they differ."""
    partitions = [partition_of(source.path or "") for source in sources]
    shared = set(partitions[0]).intersection(*partitions)
    return [
        replace(source, partition=tuple(pair for pair in own if pair not in shared or pair in source.partition))
        for source, own in zip(sources, partitions, strict=True)
    ]
