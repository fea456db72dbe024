"""The folders that `filter` writes: where each file goes, what made them, and which files are finished.

A folder has a hidden manifest of the model and the settings. Each output has a hidden receipt beside it, which says
what it was made from. A receipt is written first, so an output without one is someone else's file.
"""

import glob
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fastlearn._base import Pieces
from fastlearn._inference import Predictor
from fastlearn._read import Source
from fastlearn._system import FilePath, printable, write_atomically
from fastlearn.errors import ParameterError

_MANIFEST = ".fastlearn-filter.json"
_SAMPLED_BYTES = 1 << 16


class Shard(NamedTuple):
    source: Source
    #: Its path inside the folder that has all the inputs, and so inside the outputs' folders.
    name: str

    def fingerprint(self) -> str:
        """A digest of the size and both ends. It survives copying, and takes no time for a file of any size."""
        size = self.source.size or 0
        with self.source.open() as file:
            head = file.read(_SAMPLED_BYTES)
            file.seek(max(size - _SAMPLED_BYTES, 0))
            return f"{size}:{hashlib.sha256(head + file.read(_SAMPLED_BYTES)).hexdigest()[:32]}"


def shards_of(data: Sequence[Any], sources: Sequence[Source], outputs: Sequence[Path]) -> list[Shard]:
    """Each source once, in order of name. No output may be among the inputs, now or on a later run."""
    for source in sources:
        if source.documents is not None:
            raise ParameterError(
                f"{source.name}: filter keeps some rows of each file, and here each file is read as one document. If "
                "each line is one, pass --format text."
            )
        if source.path is None or source.size is None:
            raise ParameterError(f"{source.name}: filter needs files, to write one for each. For a pipe, use predict.")
    paths = {Path(os.path.abspath(source.path or "")): source for source in sources}
    for output in outputs:
        holds = [source.name for path, source in paths.items() if _is_within(path, output)]
        within = [os.fspath(given) for given in data if os.path.isdir(given) and _is_within(output, Path(given))]
        if holds or within:
            problem = f"holds the input {holds[0]}" if holds else f"is inside the input {printable(within[0])}"
            raise ParameterError(f"{printable(output)} {problem}. Name a folder that is apart from the inputs.")
    root = os.path.commonpath([*(_root(os.fspath(given)) for given in data), *(path.parent for path in paths)])
    return sorted((Shard(s, path.relative_to(root).as_posix()) for path, s in paths.items()), key=lambda s: s.name)


def _root(given: str) -> str:
    """A folder itself, a file's folder, or the folder above a pattern's first wildcard."""
    if os.path.lexists(given):
        return os.path.abspath(given if os.path.isdir(given) else os.path.dirname(given))
    path = os.path.expanduser(given)
    while glob.has_magic(path):
        path = os.path.dirname(path)
    return os.path.abspath(path)


def _is_within(path: Path, folder: Path) -> bool:
    """Whether it is, by its name or by where its links lead."""
    return any(own.is_relative_to(folder.resolve()) for own in (path.resolve(), path.parent.resolve() / path.name))


def digest_of(predictor: Predictor) -> str:
    digest = hashlib.sha256()

    def absorb(data: Any) -> int:
        digest.update(data)
        return len(data)

    def set_aside(value: Any) -> None:
        file: Any = SimpleNamespace(write=absorb)
        value.write(file) if isinstance(value, Pieces) else digest.update(np.ascontiguousarray(value).data)

    digest.update(json.dumps({**predictor.dump(), "words": None}, default=set_aside).encode())
    return digest.hexdigest()


class Folder:
    """The folder of the kept rows, or that of the rejects."""

    def __init__(self, path: FilePath, settings: dict[str, Any]) -> None:
        self.name, self.path, self._settings = printable(path), Path(os.path.abspath(path)), json.dumps(settings)
        if os.fspath(path) in ("", "-") or (self.path.exists() and not self.path.is_dir()):
            raise ParameterError(f"{os.fspath(path)!r} is not a folder. Name the folder to write to.")

    def manifest(self) -> dict[str, Any] | None:
        """What an earlier run wrote, which must have had this model and these settings."""
        if not (self.path / _MANIFEST).exists():
            return None
        saved = _read(self.path / _MANIFEST)
        if other := [key for key, value in json.loads(self._settings).items() if saved.get(key) != value]:
            what = "another model" if "model" in other else f"other settings ({', '.join(other)})"
            raise ParameterError(f"{self.name} was made with {what}. Name another folder, or delete this one.")
        return saved

    def claim(self, found: dict[str, Any]) -> dict[str, Any]:
        """The manifest, with what was `found` if there was none. Other jobs may be doing the same."""
        self.path.mkdir(parents=True, exist_ok=True)
        if self.manifest() is None:
            _write(self.path / _MANIFEST, json.loads(self._settings) | found)
        return self.manifest() or {}

    def _receipt(self, shard: Shard) -> Path:
        output = self.path / shard.name
        return output.with_name(f".{output.name}.done")

    def finished(self, shard: Shard) -> dict[str, Any] | None:
        """The shard's receipt, if its output is there."""
        if not os.path.lexists(self.path / shard.name):
            return None
        receipt = _read(self._receipt(shard)) if (self.path / _MANIFEST).exists() else {}
        if receipt.get("input") != shard.fingerprint():
            problem = f"was not made from {shard.source.name} as that is now" if receipt else "is not filter's output"
            name = os.path.join(self.name, printable(shard.name))
            raise ParameterError(f"{name} {problem}, and would be overwritten. Delete it, or name another folder.")
        return receipt

    def sign(self, shard: Shard, receipt: dict[str, Any]) -> None:
        _write(self._receipt(shard), receipt)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _write(path: Path, content: dict[str, Any]) -> None:
    with write_atomically(path) as stream:
        stream.write(json.dumps(content).encode() + b"\n")
