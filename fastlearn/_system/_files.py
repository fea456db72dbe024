"""Writing a file so that a kill or a full disk leaves the previous one whole."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fastlearn.errors import ParameterError

FilePath = str | os.PathLike[str]


def check_file_name(path: FilePath) -> str:
    """The path as a string, unless it names a folder or nothing."""
    name = os.fspath(path)
    if name == "-" or not os.path.basename(name) or os.path.isdir(name):
        raise ParameterError(f"{name!r} is not the name of a file. Name the file to write.")
    return name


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
