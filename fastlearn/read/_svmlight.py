"""A whole svmlight file as one matrix, with labels as numbers."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastlearn._machine import core_count, map_ahead
from fastlearn._matrix import Rows, stack_rows
from fastlearn.read._audit import Audit
from fastlearn.read._blocks import Block
from fastlearn.read._bytes import ByteStream
from fastlearn.read._input import TextInput
from fastlearn.read._layout import Layout, Precedent, Request
from fastlearn.read._numeric import scan
from fastlearn.read._options import ReadOptions
from fastlearn.read._parsed import Parsed
from fastlearn.read._sources import expand


def load(path: Any, n_features: int | None, multilabel: bool, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    options = ReadOptions(format="svmlight", multi_label=multilabel)
    layout, audit = Layout("svmlight", multilabel), Audit(options, can_skip=False)

    def parse(block: Block) -> tuple[Parsed, Any]:
        parsed, out = scan(block, layout, True, dtype)
        rows = parsed.batch.inputs
        assert isinstance(rows, Rows)
        if n_features is not None and rows.width > n_features:
            beyond = np.diff(np.append(0, np.cumsum(rows.columns >= n_features))[rows.starts]) > 0
            parsed.flag(beyond, "", f"this row has a feature id of {n_features} or more, beyond n_features.")
        if multilabel:
            labels = out.labels.tolist()
            return parsed, [tuple(sorted(labels[a:b])) for a, b in pairwise(out.label_starts.tolist())]
        parsed.flag(np.diff(out.label_starts) > 1, "", "this row has several labels. Pass multilabel=True.")
        return parsed, out.labels.copy()

    parts: list[Any] = []
    labels = []
    for source in expand(path, False):
        with source.open() as file:
            opened = TextInput(
                source, ByteStream(file, source.name), Request(source.name, options, Precedent(), True), False
            )
            for parsed, y in map_ahead(parse, opened.blocks(), core_count()):
                audit.sound_rows(parsed, opened)
                parts.append(parsed.batch.inputs)
                labels.append(y)
    rows = stack_rows(parts or [Rows(np.zeros(1, np.int64), np.empty(0, np.uint32), np.empty(0, dtype), 1)])
    matrix = rows._replace(width=n_features or rows.width).to_scipy()
    return matrix, [row for part in labels for row in part] if multilabel else np.concatenate([np.empty(0), *labels])
