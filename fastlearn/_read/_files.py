"""The files that a user has named, with how to read them."""

from dataclasses import dataclass
from typing import Any

from fastlearn._read._reader import Reader
from fastlearn._read.stream import Source, expand_sources
from fastlearn._reading import Column, ReadOptions


@dataclass(frozen=True)
class Files:
    """Patterns and folders are expanded once, so that the files that are checked are those that are read."""

    sources: list[Source]
    options: ReadOptions
    #: The layout of the model's training file, if there is a model.
    like: dict[str, Any] | None
    labelled: bool
    #: The columns to carry beside the rows.
    keep: tuple[Column, ...] = ()
    #: As "cells" of text, or as Arrow's "columns" where the input has those. With "rows", whole rows are carried.
    keep_as: str = "cells"

    @classmethod
    def of(
        cls, data: Any, reading: dict[str, Any], like: dict[str, Any] | None = None, labelled: bool = True
    ) -> "Files":
        options = ReadOptions.of(reading)
        return cls(Reader(data, options, labelled=labelled, like=like).sources, options, like, labelled)

    @classmethod
    def of_rows(cls, data: Any, reading: dict[str, Any], like: dict[str, Any]) -> "Files":
        """Unlabelled files. Those in a folder hold rows, unless the options or the model suggest documents."""
        options = ReadOptions.of(reading)
        may_be_documents = None if like.get("format") == "folder" else False
        sources = expand_sources(data, options.format == "folder" if options.format else may_be_documents)
        return cls(sources, options, like, labelled=False)

    @property
    def size(self) -> int:
        """Bytes on disk."""
        return sum(source.size or 0 for source in self.sources)

    @property
    def has_pipe(self) -> bool:
        return any(source.size is None for source in self.sources)

    def open(self, threads: int, live: bool = False) -> Reader:
        """A reader that reports to the current monitor."""
        return Reader(self.sources, self.options, self.labelled, self.like, threads, live, self.keep, self.keep_as)

    def prose_among_columns(self) -> list[str]:
        """The names of the first file's columns that are read as its text, if it has others that are not read."""
        reader = self.open(1)
        with reader.open(reader.sources[0]) as opened:
            return opened.layout.prose_among_columns if opened.layout else []
