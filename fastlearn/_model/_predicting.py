"""Predictions for the rows of files, as text."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fastlearn import _inference as inference
from fastlearn._base import current_monitor
from fastlearn._data import Batch
from fastlearn._system import FilePath, map_ahead
from fastlearn.errors import ParameterError

if TYPE_CHECKING:
    from fastlearn._read import Files

_WORTH_THREADS = 1 << 20  # bytes; a pipe that gives this much at once is not waiting for an answer
_EXTENSIONS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
_NOT_TEXT = (".parquet", ".pq", ".xlsx", ".xls", ".gz", ".bz2", ".xz", ".zst", ".zip")


def columns_to_keep(keep: Any) -> tuple[str | int, ...]:
    columns = () if keep is None else tuple(keep) if isinstance(keep, list | tuple) else (keep,)
    if not all(isinstance(column, str | int) and not isinstance(column, bool) for column in columns):
        raise ParameterError(f'keep must be "all", or columns by name or by position from 1; got {keep!r}.')
    return columns


def format_for(given: str | None, keeps: bool, output: FilePath | None) -> str | None:
    """The output's format, or None for plain lines. For kept columns, the file's name may give it."""
    name = "" if output is None else os.fspath(output)
    extension = os.path.splitext(name)[1].lower()
    if extension in _NOT_TEXT:
        raise ParameterError(f"{name}: predictions are written as text. Name a .tsv, .csv or .jsonl file.")
    if given is None and not keeps and (format := _EXTENSIONS.get(extension)):
        advice = f"For {format.upper()}, pass --output-format {format}."
        current_monitor().warn(f"{name} gets plain lines of a label, a tab and a probability. {advice}")
    return _EXTENSIONS.get(extension, "tsv") if given is None and keeps else given


def predicted_lines(
    predictor: inference.Predictor,
    files: Files,
    answers: inference.Answers,
    threads: int,
    lines: Callable[[inference.Answers, Batch, Callable[[str], None]], str],
) -> Iterator[str]:
    """The header, then the `lines` of each part of the files. A pipe is answered as it comes."""
    reader, warn = files.open(threads), functools.cache(current_monitor().warn)
    batches: Iterable[Batch] = reader
    if answers.format:
        columns, batches = reader.kept_columns()
        answers = replace(answers, columns=columns)
    batches = predictor.watched(batches)
    if header := answers.header(warn):
        yield header
    for group in ([batch] for batch in batches) if files.has_pipe else [batches]:
        own = 1 if isinstance(group, list) and group[0].n_bytes < _WORTH_THREADS else threads
        parts = predictor.parts(group, answers.top_k)
        yield from map_ahead(lambda part: lines(answers, part, warn), parts, own, helping=True)
