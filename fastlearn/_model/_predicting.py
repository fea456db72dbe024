"""Predictions for the rows of files."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from fastlearn import _inference as inference
from fastlearn._base import current_monitor
from fastlearn._data import Batch
from fastlearn._read import Files
from fastlearn._system import FilePath
from fastlearn._write import Piece, answered, packaging_for
from fastlearn.errors import ParameterError

_EXTENSIONS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
_NOT_WRITTEN = (".xlsx", ".xls", ".zip")


def columns_to_keep(keep: Any) -> tuple[str | int, ...]:
    columns = () if keep is None else tuple(keep) if isinstance(keep, list | tuple) else (keep,)
    if not all(isinstance(column, str | int) and not isinstance(column, bool) for column in columns):
        raise ParameterError(f'keep must be "all", or columns by name or by position from 1; got {keep!r}.')
    return columns


def format_for(given: str | None, keeps: bool, output: FilePath | None) -> str | None:
    """The output's format, or None for plain lines. The file's name may give it."""
    name = "" if output is None else os.fspath(output)
    extension, packaging = packaging_for(name)
    if extension in _NOT_WRITTEN:
        raise ParameterError(f"{name}: predictions are not written so. Name a .tsv, .csv, .jsonl or .parquet file.")
    if given is not None and (given == "parquet") != bool(packaging.parquet_codec):
        raise ParameterError("Parquet is written to a file whose name ends in .parquet, and no other format is.")
    format = "parquet" if packaging.parquet_codec else _EXTENSIONS.get(extension)
    if given is not None or keeps:
        return given or format or "tsv"
    if format in (None, "parquet") or packaging.compressions:
        return format
    advice = f"For {str(format).upper()}, pass --output-format {format}."
    current_monitor().warn(f"{name} gets plain lines of a label, a tab and a probability. {advice}")
    return None


def predicted_pieces(
    predictor: inference.Predictor,
    files: Files,
    answers: inference.Answers,
    threads: int,
    piece: Callable[[inference.Answers, Batch, Callable[[str], None]], Piece],
) -> Iterator[Piece]:
    """The header, then the `piece` for each part of the files. A pipe is answered as it comes."""
    reader, warn = files.open(threads), functools.cache(current_monitor().warn)
    batches: Iterable[Batch] = reader
    if answers.format:
        columns, batches = reader.kept_columns()
        answers = replace(answers, columns=columns)
    if (header := answers.header(warn)) != "":
        yield header
    yield from answered(
        predictor, batches, lambda part, _: piece(answers, part, warn), threads, answers.top_k, files.has_pipe
    )
