"""What `predict` writes for each row: a plain line, or the row's kept cells and its prediction as a table's row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_choice, check_flag, check_integer
from fastlearn._data import Batch, Kept, Texts, starts_of
from fastlearn._inference._predictor import Predictor
from fastlearn._inference._table_text import (
    Grid,
    Warn,
    delimited_lines,
    exact_numbers,
    json_lines,
    json_strings,
    text_cells,
)
from fastlearn._labels import spelling
from fastlearn._system import printable
from fastlearn.errors import DataError, ParameterError

OUTPUT_FORMATS = ("tsv", "csv", "jsonl", "parquet")
_DELIMITERS = {None: "\t", "tsv": "\t", "csv": ","}
# A probability's eight characters are one word: its thousandths give the first five, and the rest the last three.
_HEADS = np.frombuffer("".join(f"{n / 1000:.3f}\0\0\0" for n in range(1001)).encode(), np.uint64)
_TAILS = np.frombuffer("".join(f"\0\0\0\0\0{n:03}" for n in range(1000)).encode(), np.uint64)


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


@dataclass(frozen=True)
class Answers:
    """The form of the output. With no `format`, it is plain lines with no header."""

    top_k: int | None
    format: str | None
    #: The position of the class whose probability is written, in place of the prediction's.
    target: int | None
    verbatim: bool
    #: The kept columns, which the first rows settle.
    columns: tuple[str, ...] = ()
    #: Whether the prediction is a grade, which has no probability.
    is_graded: bool = False

    @classmethod
    def checked(
        cls, predictor: Predictor, top_k: int | None, format: str | None, target: Any, verbatim: bool
    ) -> "Answers":
        check_integer("top_k", top_k, 1, optional=True)
        check_choice("output_format", format, (*OUTPUT_FORMATS, None))
        check_flag("verbatim", verbatim)
        if target is not None and top_k is not None:
            raise ParameterError("--class asks for one class's probability, so it cannot go with --top-k.")
        if target is not None or top_k is not None:
            predictor.refuse_grades("use for --class or --top-k")
        position = None if target is None else predictor.position_of(target)
        return cls(
            top_k and min(top_k, len(predictor.learner.classes)),
            format,
            position,
            verbatim,
            is_graded=bool(predictor.grades),
        )

    def header(self, warn: Warn) -> Any:
        """Text, or for Parquet an Arrow table with no rows."""
        if self.format == "parquet":
            import pyarrow as pa

            return pa.table([pa.nulls(0)] * len(names := self._names(self.columns, warn)), names=list(names))
        if self.format in (None, "jsonl"):
            return ""
        names = self._names(self.columns, warn)
        cells = Texts.from_bytes([name.encode(errors="backslashreplace") for name in names])
        return self._text(Kept(names, cells, np.zeros((1, len(names)), bool)), warn)

    def piece(self, predictor: Predictor, batch: Batch, warn: Warn) -> Any:
        """Whole lines, or for Parquet an Arrow table."""
        if grades := predictor.grades:
            numbers = grades.rounded(predictor.expected(predictor.probabilities(batch.inputs)))
            if self.format == "parquet":
                return self._table([numbers], batch.kept, warn)
            columns, is_json = [exact_numbers(numbers)], True
        else:
            ranking = rank(predictor, batch, self.top_k, self.target)
            if self.format == "parquet":
                return self._table(self._typed_predictions(predictor, ranking), batch.kept, warn)
            if self.format is None and self.target is None:
                return self._plain(ranking, warn)
            columns, is_json = self._predictions(predictor, ranking)
        own = Kept.of(self._own_names, columns, np.full((batch.n_rows, len(columns)), is_json))
        if not isinstance(batch.kept, Kept):
            return self._text(own, warn)
        kept = batch.kept if self.format == "jsonl" else self._under_header(batch.kept)
        return self._text(replace(kept.beside(own), names=self._names(kept.names, warn)), warn)

    def _table(self, own: list[Any], kept: Any, warn: Warn) -> Any:
        import pyarrow as pa

        from fastlearn._inference._arrow_answers import kept_columns

        columns = [] if kept is None else kept_columns(self._under_header(kept))
        return pa.table([*columns, *own], names=list(self._names(self.columns, warn)))

    def _typed_predictions(self, predictor: Predictor, ranking: Ranking) -> list[Any]:
        import pyarrow as pa

        from fastlearn._inference._arrow_answers import as_lists

        labels = pa.array([*map(spelling, ranking.classes), None], pa.string()).take(ranking.labels)
        chances, step = pa.array(ranking.probabilities), self.top_k or 1
        if predictor.decision.multi_label and not self.top_k:
            chances = as_lists(chances, ranking.counts) if self.target is None else chances
            return [as_lists(labels, ranking.counts), chances]
        return [column[place::step] for place in range(step) for column in (labels, chances)]

    def _plain(self, ranking: Ranking, warn: Warn) -> str:
        """A label and a probability for each label shown, so that rows may differ in length."""
        names, order = self._spelled(ranking.classes), np.empty((len(ranking.labels), 2), np.int64)
        order[:, 0], order[:, 1] = ranking.labels, np.arange(len(order)) + len(names)
        cells = names.joined([_decimals(ranking.probabilities)])
        return delimited_lines(cells, Grid(order.ravel(), starts_of(2 * ranking.counts)), "\t", self.verbatim, warn)

    @property
    def _own_names(self) -> list[str]:
        if self.is_graded:
            return ["prediction"]
        suffixes = ["", *(f"_{place + 1}" for place in range(1, self.top_k or 1))]
        return [f"{name}{suffix}" for suffix in suffixes for name in ("prediction", "probability")]

    def _names(self, kept: Sequence[str], warn: Warn) -> tuple[str, ...]:
        """A kept column gives way to the prediction's, and in JSON and Parquet also to an earlier one of its name."""
        own, names = self._own_names, list[str]()
        for name in kept:
            new = name
            while new in own or (new in names and self.format in ("jsonl", "parquet")) or (new != name and new in kept):
                new = f"input_{new}"
            if new != name:
                warn(f"The kept column '{printable(name)}' is written as '{printable(new)}', since its name is taken.")
            names.append(new)
        return (*names, *own)

    def _under_header(self, kept: Any) -> Any:
        """Later files, and later rows of JSON, may order their columns otherwise, or lack some."""
        if kept.names == self.columns:
            return kept
        if unplaced := [n for n in kept.names if n not in self.columns or kept.names.count(n) > 1]:
            raise DataError(
                f"Later rows have a column '{printable(unplaced[0], 40)}' that the header has no place for. Name the "
                "columns after --keep, or pass --output-format jsonl."
            )
        return kept.arranged(self.columns)

    def _text(self, table: Kept, warn: Warn) -> str:
        if self.format == "jsonl":
            return json_lines(table)
        grid = Grid.in_order(np.full(len(table.is_json), len(table.names)))
        return delimited_lines(text_cells(table), grid, _DELIMITERS[self.format], self.verbatim, warn)

    def _predictions(self, predictor: Predictor, ranking: Ranking) -> tuple[list[Texts], bool]:
        """The cells of `_own_names`, and whether they are JSON."""
        as_json = self.format == "jsonl"
        labels, chances = self._spelled(ranking.classes).take(ranking.labels), _decimals(ranking.probabilities)
        if predictor.decision.multi_label and not self.top_k:
            separator = "," if as_json else str(predictor.layout.get("label_separator", ","))
            labels = _lists(labels, ranking.counts, separator, as_json)
            return [labels, _lists(chances, ranking.counts, ",", as_json) if self.target is None else chances], as_json
        step = self.top_k or 1
        places = (np.arange(place, len(labels), step) for place in range(step))
        return [cells.take(order) for order in places for cells in (labels, chances)], as_json

    def _spelled(self, classes: list[Any]) -> Texts:
        """The cell of each class, and last the one for no answer."""
        names = [spelling(label) if self.format else printable(spelling(label)) for label in classes]
        if self.format == "jsonl":
            return Texts.from_bytes([*json_strings(names), b"null"])
        return Texts.from_bytes([*(name.encode(errors="backslashreplace") for name in names), b""])


def _decimals(probabilities: NDArray[np.float64]) -> Texts:
    """Each with six decimals."""
    millionths = np.rint(probabilities * 1e6).astype(np.int64)
    thousandths = millionths // 1000
    words = _HEADS.take(thousandths, mode="clip") | _TAILS.take(millionths - 1000 * thousandths, mode="clip")
    return Texts(words.view(np.uint8), np.arange(0, words.nbytes + 1, words.itemsize, dtype=np.int64))


def _lists(items: Texts, counts: NDArray[np.intp], separator: str, bracketed: bool) -> Texts:
    """For each row, so many of the items as one cell."""
    marks = Texts.from_bytes([separator.encode(), *((b"[", b"]", b"[]") if bracketed else (b"", b"", b""))])
    starts = starts_of(2 * counts + 1)
    pieces = np.zeros(starts[-1], np.int64)
    pieces[starts[1:] - 1], pieces[starts[:-1]] = 2, np.where(counts > 0, 1, 3)
    numbers = np.arange(len(items))
    pieces[2 * numbers + np.repeat(np.arange(len(counts)), counts) + 1] = len(marks) + numbers
    joined = marks.joined([items]).take(pieces)
    return Texts(joined.data, joined.offsets[starts])
