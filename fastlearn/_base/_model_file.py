"""The model file: a zip of `.npy` arrays and a JSON manifest. Zip checksums every member, and loading runs no code."""

import contextlib
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any, BinaryIO, NamedTuple, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastlearn._system import FilePath, require_memory, write_atomically
from fastlearn.errors import FastlearnError, ModelFileError, ParameterError

FORMAT_VERSION = 5
_MANIFEST = "manifest.json"
_ARRAY = "$array"
_USED_AS_STORED = 51_000_000  # bytes of a two-class model; the tables of larger ones are rebuilt as they load
_MOST_DEFLATED = 1032  # the best ratio that the deflate format can reach

#: A path, or a file that is open in binary mode.
PathOrFile = FilePath | BinaryIO


class ModelFile(NamedTuple):
    name: str
    version: int = FORMAT_VERSION
    #: The size of all that it holds, uncompressed.
    n_bytes: int = 0
    #: The estimator class of a name that the file gives, or None.
    find_class: Callable[[str], Any] = lambda name: None


@dataclass(frozen=True)
class Pieces:
    """A flat array of `size` elements that is made only while it is written, so that no whole copy takes memory."""

    dtype: DTypeLike
    size: int
    pieces: Iterable[NDArray[Any]]

    def write(self, member: IO[bytes]) -> None:
        header = {"descr": np.dtype(self.dtype).str, "fortran_order": False, "shape": (int(self.size),)}
        np.lib.format.write_array_header_1_0(member, header)
        written = sum(
            member.write(np.ascontiguousarray(piece, self.dtype).view(np.uint8).data) for piece in self.pieces
        )
        assert written == self.size * np.dtype(self.dtype).itemsize


class Section:
    """Part of a loaded file. Its getters check what they return, since kernels will trust it."""

    def __init__(self, content: Any, file: ModelFile, place: str = "") -> None:
        self._content, self.file, self._place = content, file, place
        if not isinstance(content, dict):
            self.refuse("is not a table")

    def __contains__(self, key: str) -> bool:
        return self._content.get(key) is not None

    def keys(self) -> list[str]:
        return list(self._content)

    def refuse(self, problem: str) -> NoReturn:
        """Raise the error for a file whose content makes no sense."""
        raise ModelFileError(f"{self.file.name}: the model is damaged: {self._place or 'its manifest'} {problem}.")

    def value(self, key: str, kind: Any = object) -> Any:
        """A JSON value that is an instance of `kind`."""
        if key not in self._content or not isinstance(self._content[key], kind):
            self.refuse(f"has no valid {key!r}")
        return self._content[key]

    def integer(self, key: str, low: int = 0, high: int = 1 << 62) -> int:
        self.value(key, int)
        self.number(key, low, high)
        return int(self._content[key])

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float:
        number = self.value(key, (int, float))
        if not (low <= number <= high and math.isfinite(number)):
            self.refuse(f"has {key!r} out of range")
        return float(number)

    def array(
        self,
        key: str,
        dtype: DTypeLike,
        shape: tuple[int | None, ...],
        low: float | None = None,
        high: float | None = None,
    ) -> NDArray[Any]:
        """A writable array of finite numbers from `low` to `high`. None in `shape` stands for any length."""
        array = self.value(key, np.ndarray)
        fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
        if array.dtype != dtype or not fits:
            self.refuse(f"has {key!r} of the wrong type or shape")
        if array.size and (array.dtype.kind == "f" or low is not None or high is not None):
            least, most = array.min(), array.max()
            finite = np.isfinite(least) and np.isfinite(most)
            if not finite or (low is not None and least < low) or (high is not None and most > high):
                self.refuse(f"has values out of range in {key!r}")
        return array

    def section(self, key: str) -> "Section":
        return Section(self.value(key), self.file, f"{self._place}/{key}".lstrip("/"))

    def sections(self, key: str) -> list["Section"]:
        parts = enumerate(self.value(key, list))
        place = f"{self._place}/{key}".lstrip("/")
        return [Section(part, self.file, f"{place}/{n}") for n, part in parts]


def name_of(file: PathOrFile) -> str:
    name = file if isinstance(file, str | bytes | os.PathLike) else getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, str | bytes | os.PathLike) else "<file>"


def _is_open(file: Any, method: str) -> bool:
    if isinstance(file, str | bytes | os.PathLike):
        return False
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise ParameterError(f"Expected a path, or a file that is open in binary mode; got a {type(file).__name__}.")
    return True


@contextlib.contextmanager
def _writing(file: Any) -> Iterator[BinaryIO]:
    """An open file may be unable to seek, which a zip archive needs, so it gets all the bytes at the end."""
    if _is_open(file, "write"):
        yield (whole := io.BytesIO())
        file.write(whole.getvalue())
    else:
        with write_atomically(file) as stream:
            yield stream


def _reading(file: Any) -> BinaryIO:
    return io.BytesIO(file.read()) if _is_open(file, "read") else open(file, "rb")


def write_model_file(path: PathOrFile, content: Mapping[str, Any], compress: bool = False) -> None:
    """Save nested dicts and lists of JSON values and numeric arrays. Equal content gives equal bytes."""
    arrays: dict[str, NDArray[Any] | Pieces] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray | Pieces):
            raise ModelFileError(f"A {type(value).__name__} cannot be stored in a model file.")
        name = f"{len(arrays)}.npy"
        arrays[name] = value
        return {_ARRAY: name}

    manifest = json.dumps({"format": "fastlearn", "version": FORMAT_VERSION, "content": content}, default=set_aside)
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with _writing(path) as stream, zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                if isinstance(array, Pieces):
                    array.write(member)
                else:
                    np.lib.format.write_array(member, np.require(array, requirements="C"), allow_pickle=False)


def read_model_file(path: PathOrFile, find_class: Callable[[str], Any] = lambda name: None) -> Section:
    """Load what `write_model_file` saved."""
    name = name_of(path)
    with _reading(path) as stream:
        if stream.read(2) != b"PK":
            raise ModelFileError(f"{name}: this is not a fastlearn model file.")
        try:
            with zipfile.ZipFile(stream) as archive:
                size = sum(member.file_size for member in archive.infolist())
                if size > _MOST_DEFLATED * stream.seek(0, os.SEEK_END):
                    raise ValueError("it declares more than it can hold")
                require_memory(max(size, 2 * size - _USED_AS_STORED), f"Loading {name}", "Use a compact model.")
                manifest = archive.read(_MANIFEST)
                version = _check_version(json.loads(manifest), name)
                content = json.loads(
                    manifest,
                    object_hook=lambda part: (
                        _read_array(archive, part[_ARRAY]) if isinstance(part.get(_ARRAY), str) else part
                    ),
                )["content"]
        except FastlearnError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            ValueError,
            KeyError,
            TypeError,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            raise ModelFileError(
                f"{name}: the model file is damaged or cut short ({error}). Copy it again, or train it anew."
            ) from None
    return Section(content, ModelFile(name, version, size, find_class))


def _check_version(manifest: Any, name: str) -> int:
    if not isinstance(manifest, dict) or manifest.get("format") != "fastlearn":
        raise ModelFileError(f"{name}: this is not a fastlearn model file.")
    if manifest["version"] not in range(1, FORMAT_VERSION + 1):
        raise ModelFileError(
            f"{name}: the model has format version {manifest['version']!r}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade fastlearn."
        )
    return int(manifest["version"])


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        try:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        except Exception as error:  # the header is parsed as Python source, which fails in many ways
            raise ValueError(f"{name} has no valid header") from error
        # The header is read before the checksum is known, so it must not decide alone how much is allocated.
        if (
            dtype.kind not in "biuf"
            or math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - member.tell()
        ):
            raise ValueError(f"{name} does not match its header")
        array = np.empty(shape, dtype)
        room = array.reshape(-1).view(np.uint8)
        for start in range(0, room.size, 1 << 20):
            room[start : start + (1 << 20)] = np.frombuffer(member.read(1 << 20), np.uint8)
    return array.astype(dtype.newbyteorder("="), copy=False)
