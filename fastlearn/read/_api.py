"""The public readers. They import the machinery when called, so that importing the options stays quick."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from fastlearn.errors import DataWarning, ParameterError
from fastlearn.read._options import Column, ReadOptions

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def read_batches(
    data: Any,
    batch_size: int = 10_000,
    *,
    format: str | None = None,
    label: Column | None = None,
    text: Column | Sequence[Column] | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    quotes: bool | None = None,
    encoding: str | None = None,
    multi_label: bool | None = None,
    label_separator: str = ",",
    skip_bad_rows: bool = False,
) -> Iterator[tuple[Any, Any]]:
    r"""Stream labelled files as `(inputs, labels)`, with `batch_size` rows in each batch but the last.

    `data` is a path, a pattern, a folder, "-" for stdin, a binary file, or a list of those. The other settings are
    the commands' reading options; what is None is detected. Skipped rows and doubtful labels give a `DataWarning`.

    `inputs` is a sequence of strings, or for svmlight and Vowpal Wabbit a scipy CSR matrix, as wide as the widest
    row so far. `labels` is an array of strings, or a list of lists once the data is known to be multi-label.

    >>> import io
    >>> file = io.BytesIO(b"label,text\npos,a fine film\nneg,a dull one\npos,superb\n")
    >>> for inputs, labels in read_batches(file, batch_size=2):
    ...     print(list(inputs), list(labels))
    ['a fine film', 'a dull one'] ['pos', 'neg']
    ['superb'] ['pos']
    """
    from fastlearn._core import check_integer
    from fastlearn.read._reader import Reader
    from fastlearn.read._rebatch import rebatch

    check_integer("batch_size", batch_size, 1)
    options = ReadOptions(
        format, label, text, delimiter, header, quotes, encoding, multi_label, label_separator, skip_bad_rows
    )
    return rebatch(Reader(data, options, warn=_warn, live=True), int(batch_size), _warn)


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=4)


def load_svmlight(
    path: Any, *, n_features: int | None = None, multilabel: bool = False, dtype: DTypeLike = "float64"
) -> tuple[Any, Any]:
    r"""Load a whole svmlight file, plain or compressed, as a scipy CSR matrix and its labels.

    Feature id `j` is always column `j`. The matrix has `n_features` columns, or as many as the largest id needs.
    The labels are an array of floats, or with `multilabel` a list of sorted tuples of floats, as in scikit-learn.

    >>> import io
    >>> X, y = load_svmlight(io.BytesIO(b"+1 1:0.5 3:2\n-1 2:1\n"))
    >>> X.toarray().tolist(), y.tolist()
    ([[0.0, 0.5, 0.0, 2.0], [0.0, 0.0, 1.0, 0.0]], [1.0, -1.0])
    """
    import numpy as np

    from fastlearn._core import check_flag, check_integer
    from fastlearn._data import MAX_WIDTH
    from fastlearn.read._load_svmlight import load

    check_integer("n_features", n_features, 1, MAX_WIDTH, optional=True)
    check_flag("multilabel", multilabel)
    if dtype not in (np.float32, np.float64, "float32", "float64", float):
        raise ParameterError(f"dtype must be float32 or float64; got {dtype!r}.")
    return load(path, n_features, bool(multilabel), np.dtype(dtype))
