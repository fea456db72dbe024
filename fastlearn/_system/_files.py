"""Writing a file so that a kill or a full disk leaves the previous one whole."""

import contextlib
import errno
import glob
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from fastlearn.errors import ParameterError

if sys.platform != "win32":
    import fcntl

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
    try:
        with _draft_of(target) as stream:
            if target.exists():
                os.chmod(stream.name, stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if sys.platform == "win32":  # it cannot rename an open file
                stream.close()
            os.replace(stream.name, target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


@contextlib.contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    """A new file beside the target, which is locked while it is written. A draft with no lock was left by a kill."""
    prefix = f".{target.name[:100]}."
    for left in target.parent.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.tmp"):
        with contextlib.suppress(OSError):
            _remove_unless_locked(left)
    while True:
        draft = target.with_name(f"{prefix}{os.urandom(4).hex()}.tmp")
        try:
            with open(draft, "xb") as stream:
                if sys.platform != "win32":
                    with contextlib.suppress(OSError):  # not every file system has locks
                        fcntl.flock(stream, fcntl.LOCK_EX)
                if draft.exists():  # another writer may have cleared it before it was locked
                    yield stream
                    return
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()


def _remove_unless_locked(draft: Path) -> None:
    if sys.platform == "win32":  # it refuses to remove an open file
        draft.unlink()
    elif draft.is_file():
        with open(draft, "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()
