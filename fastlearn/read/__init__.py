"""Labelled files of every common format, streamed as batches."""

from typing import TYPE_CHECKING, Any

from fastlearn.read._options import ReadOptions

if TYPE_CHECKING:
    from fastlearn.read._api import load_svmlight, read_batches
    from fastlearn.read._reader import Reader, shards
    from fastlearn.read.stream import Source, check_output, stored

__all__ = ["load_svmlight", "read_batches"]


def __getattr__(name: str) -> Any:
    """Import the readers on first use, so that `ReadOptions` alone loads neither NumPy nor Numba."""
    if name not in (*__all__, "Reader", "shards", "Source", "check_output", "stored"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fastlearn.read._api import load_svmlight, read_batches
    from fastlearn.read._reader import Reader, shards
    from fastlearn.read.stream import Source, check_output, stored

    return locals()[name]
