"""Documents as files and as matrices."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from data_gen._corpus import Block, Corpus
from fastlearn._compile import U8, I64In, U8In, U32In, inlined, kernel
from fastlearn._data import starts_of
from fastlearn._system import FilePath, write_atomically
from fastlearn.errors import ParameterError

#: What each file name ending stands for.
FORMATS = {
    ".tsv": "label<TAB>text, with a header",
    ".vw": "Vowpal Wabbit text",
    ".ft": "fastText text",
    ".svm": "word counts as svmlight",
    ".npz": "word counts as CSR, for scipy.sparse.load_npz, with the classes in the array `labels`",
}
_HEADER = b"label\ttext\n"


class Pieces(NamedTuple):
    """Byte strings, end to end. Every line is put together from these."""

    starts: I64In
    text: U8In

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> "Pieces":
        return cls(starts_of(np.fromiter(map(len, strings), np.int64)), np.frombuffer(b"".join(strings), np.uint8))


def write(
    corpus: Corpus, paths: Sequence[FilePath], *, rows: int | None = None, size: int | None = None, test: bool = False
) -> int:
    """Write the same documents to each path, in the format that its ending names, and return how many they are.

    Give either `rows` or `size`: the bytes that the documents fill as TSV, whatever is written.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write(Corpus(vocabulary=1000), [f"{folder}/train.tsv", f"{folder}/train.vw"], rows=50)
    50
    """
    if (rows is None) == (size is None) or (rows or size or 0) < 1:
        raise ParameterError("Give either a number of rows or a size in bytes, above 0.")
    for path in paths:
        if Path(path).suffix not in FORMATS:
            raise ParameterError(f"{path}: the name must end in one of {', '.join(FORMATS)}.")
    written = 0
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(_writer(corpus, Path(path))) for path in paths]
        blocks = corpus.blocks(rows, test=test)
        for block in blocks if size is None else _up_to(size, corpus, blocks):
            written += len(block.labels)
            for writer in writers:
                writer(block)
    return written


def count_matrix(corpus: Corpus, rows: int, *, test: bool = False) -> tuple[Any, NDArray[np.int64]]:
    """Word counts as a float32 CSR matrix, and each row's class.

    >>> X, y = count_matrix(Corpus(vocabulary=1000), 50)
    >>> X.shape, y.shape
    ((50, 1000), (50,))
    """
    return _stack(corpus, corpus.blocks(rows, test=test))


def tfidf(counts: Any, train_counts: Any) -> Any:
    """(1 + log count) × the smoothed IDF of `train_counts`, with rows scaled to length 1.

    >>> counts = sparse.csr_matrix([[1.0, 1.0], [0.0, 5.0]])
    >>> tfidf(counts, counts).toarray()[1].tolist()
    [0.0, 1.0]
    """
    documents = np.bincount(train_counts.indices, minlength=train_counts.shape[1])
    idf = 1 + np.log((1 + train_counts.shape[0]) / (1 + documents))
    X = counts.astype(np.float32)
    X.data = (1 + np.log(X.data)) * idf.astype(np.float32)[X.indices]
    X.data /= np.repeat(np.sqrt(X.power(2) @ np.ones(X.shape[1], np.float32)), np.diff(X.indptr))
    return X


def _counts(corpus: Corpus, block: Block) -> Any:
    columns = corpus.columns[block.words]
    ones = np.ones(columns.size, np.float32)
    counts = sparse.csr_matrix((ones, columns, block.starts.copy()), shape=(len(block.labels), corpus.vocabulary))
    counts.sum_duplicates()
    return counts


def _stack(corpus: Corpus, blocks: Iterable[Block]) -> tuple[Any, NDArray[np.int64]]:
    counts, labels = zip(*((_counts(corpus, block), block.labels) for block in blocks), strict=True)
    return sparse.vstack(counts, format="csr"), np.concatenate(labels)


def _heads(classes: int, suffix: str) -> list[bytes]:
    """What a line of each class starts with."""
    if suffix in (".vw", ".svm"):
        numbers = (-1, 1) if classes == 2 else range(1, classes + 1)
        return [(b"%d | " if suffix == ".vw" else b"%d ") % number for number in numbers]
    names = [b"neg", b"pos"] if classes == 2 else [b"topic%d" % (label + 1) for label in range(classes)]
    return [(b"%s\t" if suffix == ".tsv" else b"__label__%s ") % name for name in names]


def _up_to(size: int, corpus: Corpus, blocks: Iterable[Block]) -> Iterator[Block]:
    """The fewest documents that fill `size` bytes as TSV."""
    word_sizes = np.char.str_len(corpus.spellings).astype(np.uint8) + 1
    head_sizes = np.array([len(head) for head in _heads(corpus.classes, ".tsv")])
    filled = len(_HEADER)
    for block in blocks:
        line_sizes = np.add.reduceat(word_sizes[block.words], block.starts[:-1], dtype=int) + head_sizes[block.labels]
        ends = filled + np.cumsum(line_sizes)
        yield block.head(int(np.searchsorted(ends, size)) + 1)
        filled = ends[-1]
        if filled >= size:
            return


@contextlib.contextmanager
def _writer(corpus: Corpus, path: Path) -> Iterator[Callable[[Block], object]]:
    with write_atomically(path) as stream:
        if path.suffix == ".npz":
            blocks: list[Block] = []
            yield blocks.append
            X, y = _stack(corpus, blocks)
            np.savez(stream, format="csr", shape=X.shape, data=X.data, indices=X.indices, indptr=X.indptr, labels=y)
            return
        heads = Pieces.of(_heads(corpus.classes, path.suffix))
        if path.suffix == ".svm":
            yield lambda block: stream.write(_svmlight_lines(heads, block.labels, _counts(corpus, block)))
            return
        words = Pieces.of([word + b" " for word in corpus.spellings.tolist()])
        stream.write(_HEADER if path.suffix == ".tsv" else b"")
        yield lambda block: stream.write(_lines(heads, words, block))


def _svmlight_lines(heads: Pieces, labels: NDArray[np.int64], counts: Any) -> memoryview:
    # Ids start at 1, as LIBLINEAR requires.
    ids, id_pieces = np.unique(counts.indices + 1, return_inverse=True)
    values, value_pieces = np.unique(counts.data, return_inverse=True)
    pieces = Pieces.of([b"%d:" % number for number in ids.tolist()] + [b"%d " % value for value in values.tolist()])
    order = np.column_stack([id_pieces, value_pieces + len(ids)]).astype(np.uint32).ravel()
    return _lines(heads, pieces, Block(labels, 2 * counts.indptr.astype(np.int64), order))


def _lines(heads: Pieces, words: Pieces, block: Block) -> memoryview:
    room = np.diff(heads.starts).max() * block.labels.size + np.diff(words.starts).max() * block.words.size
    text = np.empty(room, np.uint8)
    return text[: _join(heads, words, block.labels, block.starts, block.words, text)].data


@kernel
def _join(heads: Pieces, words: Pieces, labels: I64In, starts: I64In, order: U32In, text: U8) -> int:
    """Fill `text` with lines, and return their size. A line break takes the place of each line's last space."""
    size = 0
    for i in range(labels.size):
        size = _append(heads, labels[i], text, size)
        for word in order[starts[i] : starts[i + 1]]:
            size = _append(words, word, text, size)
        text[size - 1] = 10
    return size


@inlined
def _append(pieces: Pieces, piece: int, text: U8, size: int) -> int:
    for k in range(np.uint64(pieces.starts[piece]), np.uint64(pieces.starts[piece + 1])):
        text[np.uint64(size)] = pieces.text[k]
        size += 1
    return size
