"""What a folder holds: a subfolder of documents for each class, or data files, laid out as by Spark or Hugging Face."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from fastlearn._read._layout import Partition, extension
from fastlearn._read.stream._compression import ByteStream
from fastlearn._reading import FORMAT_BY_EXTENSION
from fastlearn._system import printable
from fastlearn.errors import DataError

_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|citation|changelog)(\.(md|txt|rst|cff))?|(dataset_infos?|dataset_dict|state)\.json", re.I
)
# Spark's and Hive's names for a part, and what each line of one has equally often.
_PART = re.compile(r"part-(\w-)?\d+|\d{6}_\d+")
_MARKS_OF_A_ROW = (rb"\t", rb"\x01", rb",(?! )", rb";(?! )", rb"\|", rb'^\s*\{\s*"', rb"^__label__", rb"^\S+ \d+:")
_TRAINING = re.compile(r"(?<![a-z])train(ing)?(?![a-z])", re.I)
_HELD_OUT = re.compile(r"(?<![a-z])(test(ing)?|val(id(ation)?)?|dev|eval)(?![a-z])", re.I)
# These keep files whose rows have been deleted or replaced, and only their logs say which.
_VERSIONED = (
    (r"(^|/)_delta_log/", "a Delta Lake", "deltalake.DeltaTable(path).to_pyarrow_table()"),
    (r"(^|/)metadata/.*\.metadata\.json$", "an Iceberg", "pyiceberg"),
)


class Listing(NamedTuple):
    """The files to read, as paths inside the folder."""

    files: list[str]
    are_documents: bool
    warning: str | None


def list_folder(folder: str, documents: bool | None) -> Listing:
    """`documents` says whether its files are documents or data files, if that is known."""
    files = list(_walk(folder, "", frozenset()))
    nested = [name for name in files if os.sep in name]
    if not documents:
        _refuse_versioned(folder, files)
    data = data_files(files)
    if guessed := documents is None:
        unnamed = [name for name in data if os.sep in name and extension(name) not in FORMAT_BY_EXTENSION]
        are_parts = all(partition_of(name) or _PART.match(os.path.basename(name)) for name in unnamed)
        documents = bool(nested) and not (data and are_parts and _hold_rows(folder, unnamed))
    if not (chosen := (nested or files) if documents else data):
        raise DataError(f"{printable(folder)}: this folder has no files to read.")
    if not documents:
        return Listing(chosen, False, _warn_of_splits(folder, chosen))
    if guessed:
        _refuse_splits(folder, nested)
    strays = len(files) - len(chosen)
    return Listing(chosen, True, f"{strays:,} file(s) outside the class folders are left out." if strays else None)


def _hold_rows(folder: str, files: list[str]) -> bool:
    """Whether some of these files that are not empty all start as Parquet, or with lines that are alike as rows are."""
    paths = [path for name in files if os.path.isfile(path := os.path.join(folder, name)) and os.path.getsize(path)]
    for path in paths[:: len(paths) // 5 + 1]:
        with open(path, "rb") as file:
            start = next(ByteStream(file, printable(path)).chunks, b"")
        lines = [line for line in re.sub(rb'"[^"]*"', b'""', start).split(b"\n")[:-1][:20] if line.strip()] or [start]
        counts = ({len(re.findall(mark, line)) for line in lines} for mark in _MARKS_OF_A_ROW)
        if not (start.startswith(b"PAR1") or any(len(own) == 1 and 0 not in own for own in counts)):
            return False
    return True


def data_files(files: list[str]) -> list[str]:
    """The files without those that `pyarrow.dataset` skips, such as `_SUCCESS`, and without a README or the like."""
    files = [name for name in files if not any(part.startswith(("_", ".")) for part in re.split(r"[/\\]", name))]
    data = [name for name in files if not _ABOUT_THE_DATA.fullmatch(os.path.basename(name))]
    tables = [name for name in data if extension(name) not in ("md", "py", "ipynb", "yaml", "yml")]
    return tables if tables and all(extension(name) in FORMAT_BY_EXTENSION for name in tables) else data


def partition_of(path: str) -> Partition:
    """The columns that a path's `key=value` folders stand for."""
    pairs = (part.split("=", 1) for part in path.split(os.sep)[:-1] if "=" in part[1:])
    return tuple((unquote(k), None if v == "__HIVE_DEFAULT_PARTITION__" else unquote(v)) for k, v in pairs)


def _refuse_versioned(folder: str, files: list[str]) -> None:
    paths = "\n".join(files).replace(os.sep, "/")
    for pattern, kind, tool in _VERSIONED:
        if re.search(pattern, paths, re.MULTILINE):
            raise DataError(
                f"{printable(folder)}: this is {kind} table, whose files may hold deleted rows. Read it with {tool}, "
                "and save it as Parquet."
            )


def _refuse_splits(folder: str, documents: list[str]) -> None:
    """Refuse a folder whose subfolders are a data set's splits, and so would be learned as its classes."""
    subfolders = sorted({name.partition(os.sep)[0] for name in documents})
    training = [name for name in subfolders if _TRAINING.search(name)]
    held_out = [name for name in subfolders if _HELD_OUT.search(name) and name not in training]
    if not training or not (held_out or len(subfolders) == 1):
        return
    has_classes = any(name.startswith(training[0] + os.sep) and name.count(os.sep) > 1 for name in documents)
    if has_classes or (held_out and len(training) + len(held_out) == len(subfolders)):
        raise DataError(
            f"{printable(folder)}: its subfolders are a data set's splits, not classes. Give one of them: the training "
            f"part is {printable(os.path.join(folder, training[0]))}. If they are classes, pass --format folder."
        )


def _warn_of_splits(folder: str, files: list[str]) -> str | None:
    held_out = [name for name in files if _HELD_OUT.search(name) and not _TRAINING.search(name)]
    training = [name for name in files if _TRAINING.search(name)]
    if not (training and held_out):
        return None
    part = training[0] if len(training) == 1 else os.path.commonprefix(training) + "*"  # noqa: RUF071 - for a pattern
    return (
        f"all the splits of this data set are read together, {printable(held_out[0])} among them. To keep them apart, "
        f"give one: the training part is {printable(os.path.join(folder, part))}."
    )


def _walk(root: str, inside: str, above: frozenset[str]) -> Iterator[str]:
    """The files under a folder, in order of name, without hidden ones. Links are followed, but not in circles."""
    folder = os.path.join(root, inside)
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing)
    except OSError as error:
        raise DataError(f"{printable(folder)}: cannot be listed: {error.strerror}.") from None
    for name, is_folder in entries:
        if not name.startswith(".") and name not in ("Thumbs.db", "desktop.ini", "__MACOSX"):
            path = os.path.join(inside, name)
            yield from _walk(root, path, above | {real}) if is_folder else [path]
