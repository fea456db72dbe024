"""The public readers: any labelled files as batches, and a whole svmlight file as one matrix."""

import contextlib
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from fastlearn._base import check_flag, check_integer, current_monitor
from fastlearn._data import MAX_WIDTH, Rows, RowsBuilder, any_in_row, rebatch
from fastlearn._read._layout import Layout, ReadContext, TrainingSchema
from fastlearn._read._reader import Reader
from fastlearn._read._row_checks import RowChecker
from fastlearn._read.formats import ParsedBatch, TextInput, parse_svmlight
from fastlearn._read.stream import ByteStream, LineBlock, expand_sources
from fastlearn._reading import ReadOptions
from fastlearn._system import core_count, map_ahead
from fastlearn._values import spelling
from fastlearn.errors import ParameterError


def read_batches(
    data: Any, batch_size: int = 10_000, *, labelled: bool = True, **reading: Any
) -> Iterator[tuple[Any, Any]]:
    r"""Stream labelled files as `(inputs, labels)`, with `batch_size` rows in each batch but the last.

    `data` is a path, a pattern, a folder, "-" for stdin, a binary file, a DataFrame, or a list of those. The other
    settings are the commands' reading options; what is None is detected. Skipped rows and doubtful labels give a
    `DataWarning`.

    `inputs` is a sequence of strings, or for svmlight and Vowpal Wabbit a scipy CSR matrix, as wide as the widest
    row so far. For a whole table it is an Arrow table of the columns that are used.
    `labels` is an array of strings, or a list of lists once the data is known to be multi-label. Without
    `labelled`, the files need no labels and are read as `predict` reads them, and `labels` is None.

    >>> import io
    >>> file = io.BytesIO(b"label,text\npos,a fine film\nneg,a dull one\npos,superb\n")
    >>> for inputs, labels in read_batches(file, batch_size=2):
    ...     print(list(inputs), list(labels))
    ['a fine film', 'a dull one'] ['pos', 'neg']
    ['superb'] ['pos']
    """
    check_integer("batch_size", batch_size, 1)
    check_flag("labelled", labelled)
    return _for_users(Reader(data, ReadOptions.of(reading), bool(labelled), live=True), int(batch_size))


def _for_users(reader: Reader, size: int) -> Iterator[tuple[Any, Any]]:
    width, warned = 1, False
    for batch in rebatch(iter(reader), size):
        if not warned and (batch.row_weights != 1).any():
            current_monitor().warn("These rows have importances, which are left out here. fastlearn.train uses them.")
            warned = True
        inputs = batch.inputs.for_users()
        if hasattr(inputs, "resize"):
            width = max(width, inputs.shape[1])
            inputs.resize(batch.n_rows, width)
        if batch.labels is None:
            yield inputs, None
            continue
        labels = np.array(list(map(spelling, batch.labels.names)), object)[batch.labels.codes]
        if reader.layout["multi_label"]:
            yield inputs, [labels[start:stop].tolist() for start, stop in pairwise(batch.labels.starts.tolist())]
        else:
            yield inputs, labels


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
    check_integer("n_features", n_features, 1, MAX_WIDTH, optional=True)
    check_flag("multilabel", multilabel)
    if dtype not in (np.float32, np.float64, "float32", "float64", float):
        raise ParameterError(f"dtype must be float32 or float64; got {dtype!r}.")
    multilabel, dtype = bool(multilabel), np.dtype(dtype)
    options = ReadOptions(format="svmlight", multi_label=multilabel)
    layout, checker = Layout("svmlight", multi_label=multilabel), RowChecker(options, can_skip=False)

    def parse(block: LineBlock) -> tuple[ParsedBatch, Any]:
        parsed, out = parse_svmlight(block, layout, True, dtype)
        rows = cast(Rows, parsed.batch.inputs)
        if n_features is not None and rows.width > n_features:
            beyond = any_in_row(rows.columns >= n_features, rows.starts)
            parsed.flag(beyond, "", f"this row has a feature id of {n_features} or more, beyond n_features.")
        if multilabel:
            labels = out.labels.tolist()
            return parsed, [tuple(sorted(labels[a:b])) for a, b in pairwise(out.label_starts.tolist())]
        parsed.flag(np.diff(out.label_starts) > 1, "", "this row has several labels. Pass multilabel=True.")
        return parsed, out.labels.copy()

    matrix, labels = RowsBuilder(dtype), []
    for source in expand_sources(path, False):
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(source.open())
            stream, context = ByteStream(file, source.name), ReadContext(source.name, options, TrainingSchema(), True)
            opened = TextInput(source, stream, context, False, stack)
            # An entry takes four bytes at least, and pages that are never written to cost nothing.
            matrix.reserve(min((source.size or 0) // 4, 1 << 26))
            for parsed, y in map_ahead(parse, opened.blocks(), core_count()):
                checker.valid_rows(parsed, opened)
                matrix.add(parsed.batch.inputs)
                labels.append(y)
    y = [row for part in labels for row in part] if multilabel else np.concatenate([np.empty(0), *labels])
    return matrix.finish(n_features).to_scipy(), y
