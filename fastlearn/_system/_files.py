"""Writing a file so that a kill or a full disk leaves the previous one whole."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from fastlearn.errors import ParameterError

FilePath = str | os.PathLike[str]


def check_writable(path: FilePath, inputs: Iterable[FilePath | int]) -> None:
    """Raise unless `path` can be written, and is none of the `inputs`, which are paths or descriptors."""
    name = os.fspath(path)
    if name == "-" or not os.path.basename(name) or os.path.isdir(name):
        raise ParameterError(f"{name!r} is not the name of a file. Name the file to write.")
    if os.path.exists(name) and not os.path.isfile(name):  # a device or a pipe
        return
    folder = os.path.dirname(os.path.realpath(name))
    if not os.path.isdir(folder):
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", name)
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, "its folder cannot be written to", name)
    for file in inputs if os.path.exists(name) else ():
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(file), os.stat(name)):
                raise ParameterError(f"{name} is one of the inputs, and would be overwritten. Name another file.")


@contextlib.contextmanager
def write_atomically(path: FilePath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    # A device or a pipe must not be replaced. For a folder, `open` raises.
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            if target.exists():
                os.chmod(draft, stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
