"""Refusing, before any work, an output that cannot be written or that would overwrite an input."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator

from fastlearn._system import FilePath, check_file_name
from fastlearn.errors import ParameterError
from fastlearn.read.stream._sources import Source


def check_output(path: FilePath, sources: Iterable[Source] = (), others: Iterable[FilePath] = ()) -> None:
    """Raise unless `path` can be written, and is none of the reader's `sources` and none of the `others`."""
    name = check_file_name(path)
    if os.path.exists(name) and not os.path.isfile(name):  # a device or a pipe
        return
    folder = os.path.dirname(os.path.realpath(name))
    if not os.path.isdir(folder):
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", name)
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, "its folder cannot be written to", name)
    if os.path.exists(name):
        target = os.stat(name)
        for file in (*others, *(file for source in sources for file in _files_of(source))):
            with contextlib.suppress(OSError):
                if os.path.samestat(os.stat(file), target):
                    break
        else:
            return
        raise ParameterError(f"{name} is one of the inputs, and would be overwritten. Name another file.")


def _files_of(source: Source) -> Iterator[str | int]:
    """Its paths, or its descriptor."""
    if source.path is None:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            yield source.file.fileno()
    elif source.documents is None:
        yield source.path
    else:
        yield from (os.path.join(source.path, name) for name in source.documents)
