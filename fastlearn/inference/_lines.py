"""Predictions as lines of text, streamed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._compile import U8, I64In, U8In, kernel
from fastlearn._core import spelling
from fastlearn._data import Batch, starts_of
from fastlearn._system import printable
from fastlearn.inference._predictor import Predictor

_ZERO, _POINT, _TAB, _LINE_FEED = b"0.\t\n"


class Ranking(NamedTuple):
    """The labels that each row shows, the likeliest first, row after row."""

    #: The classes that occur, since there may be far more classes than rows.
    classes: list[Any]
    #: Positions in `classes`. One past the last stands for no answer.
    labels: NDArray[np.int64]
    #: One for each of `labels` or, for a target class, one for each row.
    probabilities: NDArray[np.float64]
    counts: NDArray[np.intp]


def rank(predictor: Predictor, batch: Batch, top_k: int | None, target: int | None = None) -> Ranking:
    """The labels that are given, or the `top_k`. With a `target`, the probabilities are those of that class."""
    listed = (predictor if target is None else predictor.listing(target)).shortlist(batch.inputs, top_k=top_k or 1)
    order, counts = predictor.decision.ranked(listed, top_k)
    given = np.arange(order.shape[1]) < counts[:, None]
    classes, labels = predictor.learner.classes, order[given]
    used = np.bincount(labels, minlength=len(classes)) > 0
    labels = (np.cumsum(used, dtype=np.int64) - 1)[labels]
    if (answered := predictor.decision.answered(listed, order[:, 0])) is not None:
        labels[~np.repeat(answered, counts)] = np.count_nonzero(used)
    rows = np.arange(len(order))[:, None]
    chances = listed.values[rows, listed.columns_of(rows, order)][given] if target is None else listed.value_of(target)
    return Ranking(classes[used].tolist(), labels, chances, counts)


def lines_for(predictor: Predictor, batch: Batch, top_k: int | None) -> str:
    """A line for each row: label, tab, probability, and so on for each label given or each of the `top_k`.

    An unanswered row has the same fields, with empty labels.
    """
    classes, labels, probabilities, counts = rank(predictor, batch, top_k)
    names = [*(printable(spelling(name)).encode(errors="surrogatepass") + b"\t" for name in classes), b"\t"]
    lengths = np.array([len(name) for name in names], np.int64)
    millionths = np.rint(probabilities * 1e6).astype(np.int64)
    out = np.empty(lengths[labels].sum() + labels.size * len("0.000000\t") + np.count_nonzero(counts == 0), np.uint8)
    _write(np.frombuffer(b"".join(names), np.uint8), starts_of(lengths), labels, millionths, starts_of(counts), out)
    return out.tobytes().decode(errors="surrogatepass")


@kernel
def _write(names: U8In, name_starts: I64In, labels: I64In, millionths: I64In, row_starts: I64In, out: U8) -> None:
    """Fill `out` with the lines. Formatting them in Python takes a tenth of a large prediction."""
    size = 0
    for i in range(row_starts.size - 1):
        for pair in range(row_starts[i], row_starts[i + 1]):
            for byte in names[name_starts[labels[pair]] : name_starts[labels[pair] + 1]]:
                out[size] = byte
                size += 1
            rest = millionths[pair]
            for place in range(7, 1, -1):
                out[size + place], rest = _ZERO + rest % 10, rest // 10
            out[size], out[size + 1], out[size + 8] = _ZERO + rest, _POINT, _TAB
            size += 9
        size += row_starts[i] == row_starts[i + 1]
        out[size - 1] = _LINE_FEED
