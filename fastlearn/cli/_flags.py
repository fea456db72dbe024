"""Flags that several commands share. None of them has a default of its own: None leaves the choice to the library."""

import functools
import glob
import inspect
import json
import os
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from fastlearn.errors import ParameterError

_READING, _CLUSTER = "Reading (each is detected unless given)", "Cluster"

ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model file.")]
Data = Annotated[list[str], Argument(metavar="DATA...", help="Files, patterns or a folder, or - for standard input.")]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="Where to save the model.")]
Threads = Annotated[int | None, Option(metavar="N", help="How many cores to use. The result is the same.")]
Passes = Annotated[int | None, Option(metavar="N", help="Passes over the rows. By default one, or more for few rows.")]
Memory = Annotated[str | None, Option(metavar="SIZE", help="About the most memory to use, such as 500MB or 4GB.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only results, warnings and errors.")]
Workers = Annotated[int | None, Option(metavar="N", help="Start N local Dask workers.", rich_help_panel=_CLUSTER)]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this Dask cluster.", rich_help_panel=_CLUSTER)]


def _reading_flag(kind: Any, text: str, *names: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, Option(*names, metavar=metavar, help=text, rich_help_panel=_READING)]


_READING_FLAGS = {
    "format": _reading_flag(str, "csv, tsv, jsonl, parquet, svmlight, fasttext, vw, text or folder.", metavar="NAME"),
    "label": _reading_flag(str, "The label's column: its name, or its position from 1.", metavar="COL"),
    "text": _reading_flag(str, "The text's columns.", metavar="COL[,COL]"),
    "delimiter": _reading_flag(str, "What separates columns: one character, or tab.", metavar="CHAR"),
    "header": _reading_flag(bool, "Whether a row names the columns.", "--header/--no-header"),
    "quotes": _reading_flag(bool, 'Whether " quotes a cell.', "--quotes/--no-quotes"),
    "encoding": _reading_flag(str, "Such as utf-8, cp1252 or gbk.", metavar="NAME"),
    "multi_label": _reading_flag(bool, "Whether a row may have several labels.", "--multi-label/--single-label"),
    "label_separator": _reading_flag(str, "What separates a row's labels, if not a comma.", metavar="TEXT"),
    "skip_bad_rows": _reading_flag(bool, "Skip and count broken rows, instead of stopping.", "--skip-bad-rows"),
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags, which it receives as the dict `reading`."""

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        flags = {name: given.pop(name) for name in _READING_FLAGS}
        command(**given, reading={name: value for name, value in flags.items() if value is not None})

    kind = inspect.Parameter.KEYWORD_ONLY
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    added = [inspect.Parameter(name, kind, default=None, annotation=flag) for name, flag in _READING_FLAGS.items()]
    with_flags.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
    return with_flags


def parse_settings(assignments: list[str] | None) -> dict[str, Any]:
    """Each PARAM=VALUE, where a value is JSON if it can be, and otherwise a word."""
    settings = {}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ParameterError(f"--set takes PARAM=VALUE; got {assignment!r}.")
        settings[name.strip().replace("-", "_")] = _parse_value(text.strip())
    return settings


def _parse_value(text: str) -> Any:
    for parse in (json.loads, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def check_output(path: str, inputs: list[str]) -> None:
    """Refuse now, and not after the work, a place that cannot be written or that holds one of the inputs."""
    folder = os.path.dirname(os.path.realpath(path))
    if not path or os.path.isdir(path) or path == "-":
        raise ParameterError(f"{path!r} is not the name of a file. Name the file to write.")
    if not os.path.isdir(folder):
        raise FileNotFoundError(2, "its folder does not exist", path)
    if not os.access(folder, os.W_OK) and (os.path.isfile(path) or not os.path.exists(path)):
        raise PermissionError(13, "its folder cannot be written to", path)
    if os.path.isfile(path):
        for name in (
            found for given in inputs for found in ("/dev/stdin" if given == "-" else given, *glob.glob(given))
        ):
            inside = os.path.isdir(name) and os.path.realpath(path).startswith(os.path.realpath(name) + os.sep)
            if os.path.exists(name) and (os.path.samefile(name, path) or (inside and not _is_model(path))):
                raise ParameterError(f"{path} is one of the inputs, and would be overwritten. Name another file.")


def _is_model(path: str) -> bool:
    with open(path, "rb") as stream:
        return b"manifest.json" in stream.read(64)
