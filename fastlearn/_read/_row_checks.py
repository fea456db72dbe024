"""The checks that all formats share: bad rows are refused or counted, and doubtful labels are pointed out."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch, Inputs, Labels, Table, Texts
from fastlearn._labels import check_not_measured, class_key, unsplit_separator
from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect import LABEL_NAMES, TEXT_NAMES, ColumnSample, is_named_as_amount, is_named_as_id
from fastlearn._read.formats import Input, ParsedBatch
from fastlearn._reading import ReadOptions
from fastlearn._system import printable
from fastlearn._values import MISSING, fold, identity, is_number
from fastlearn.errors import DataError

_ENOUGH_ROWS = 30  # with fewer, every row may well have a class of its own
_ROWS_A_CLASS = 10  # on average; with fewer, a class of one row is no surprise
_MAX_NAMES = 20_000  # labels beyond these are not compared with one another
_PUNCTUATION = "\"'.,;:!?|、。 \u200b\u200c\u200d\u200e\u2060\ufeff"
_COLUMN_NAME = re.compile(r"\w+([ .-]\w+)?")
_NULLS = set(MISSING) - {"NA", "N/A", "n/a", "None"}  # those may well be classes


class RowChecker:
    """Checks the batches of one reading, over any number of files, and collects the warnings for its end."""

    def __init__(self, options: ReadOptions, known_labels: Collection[str] = (), *, can_skip: bool = True) -> None:
        self._options, self._can_skip = options, can_skip
        self._skipped: Counter[str] = Counter()
        self._first_locations: dict[str, str] = {}
        self._missing_texts = self._rows = 0
        self._label_checker = LabelChecker(known_labels)

    def valid_rows(self, parsed: ParsedBatch, opened: Input) -> NDArray[np.bool_] | None:
        """Which rows to keep, or None for all. Raises for the first bad row, unless bad rows are to be skipped."""
        self._flag_common_errors(parsed, opened)
        self._missing_texts += parsed.missing_texts
        self._rows += parsed.batch.n_rows
        if not parsed.bad_rows:
            return None
        keep, errors = np.ones(parsed.batch.n_rows, bool), []
        for bad in parsed.bad_rows:
            if (rows := bad.rows[keep[bad.rows]]).size:
                keep[rows] = False
                if bad.explain is not None and not self._options.skip_bad_rows:
                    errors.append((int(rows[0]), bad.explain))
                    continue
                self._skipped[bad.cause] += rows.size
                if bad.cause not in self._first_locations:
                    self._first_locations[bad.cause] = opened.locate(parsed, rows[0])
        if errors:
            row, explain = min(errors, key=lambda error: error[0])
            advice = " To leave such rows out, pass --skip-bad-rows." if self._can_skip else ""
            if 2 * np.count_nonzero(~keep) > self._rows:  # what would be left is not the data
                advice = " Most rows are bad." if self._rows > 1 else ""
            raise DataError(f"{opened.locate(parsed, row)}: {explain(row)}{advice}")
        return keep

    def clean(self, parsed: ParsedBatch, opened: Input) -> Batch:
        """The batch without its bad rows."""
        keep = self.valid_rows(parsed, opened)
        batch = parsed.batch if keep is None else parsed.batch.take(np.flatnonzero(keep))
        rows = range(batch.n_rows) if keep is None else np.flatnonzero(keep)
        if batch.labels is not None and isinstance(batch.inputs, Table):
            self._label_checker.observe_table(batch.labels, lambda row: opened.locate(parsed, rows[row]))
        elif batch.labels is not None and isinstance(texts := batch.inputs, Texts):
            self._label_checker.observe(batch.labels, texts, lambda row: opened.locate(parsed, rows[row]))
        return batch

    def before_error(self, parsed: ParsedBatch) -> Batch:
        """After `clean` has raised: the rows above the first bad one. A few above many bad ones are not the data."""
        first = min((int(bad.rows[0]) for bad in parsed.bad_rows if bad.explain and bad.rows.size), default=0)
        flagged = np.unique(np.concatenate([bad.rows for bad in parsed.bad_rows]))
        good = self._rows - parsed.batch.n_rows + first
        return parsed.batch.take(np.setdiff1d(np.arange(first * (good >= min(flagged.size, _ENOUGH_ROWS))), flagged))

    def _flag_common_errors(self, parsed: ParsedBatch, opened: Input) -> None:
        if parsed.block is not None and parsed.block.invalid_at and parsed.batch.n_rows:
            rows = np.searchsorted(parsed.locations, parsed.block.invalid_at, side="right") - 1
            damaged = np.isin(np.arange(parsed.batch.n_rows), rows)
            advice = "If the file has another encoding, pass --encoding."
            parsed.flag(damaged, "invalid bytes", f"this row has bytes that are not {opened.encoding}. {advice}")
        if self._options.multi_label is False and (labels := parsed.batch.labels) is not None:
            counts = np.diff(labels.starts)
            message = "this row has {} labels. Pass --multi-label."
            parsed.flag(counts != 1, "not one label", lambda row: message.format(counts[row]))

    def warnings(self) -> Iterator[str]:
        """What the user should know once everything has been read."""
        if self._skipped:
            first = self._first_locations
            causes = (f"{n:,} with {cause} (first at {first[cause]})" for cause, n in self._skipped.items())
            yield f"Skipped {self._skipped.total():,} row(s): {'; '.join(causes)}."
        if self._missing_texts:
            yield f"{self._missing_texts:,} row(s) have a null or missing text, and were read as empty documents."
        yield from self._label_checker.warnings()


def check_first_labels(context: ReadContext, layout: Layout, batch: Batch) -> str | None:
    """Refuse a first batch whose labels are measurements, free text or ids. Returns any advice on them."""
    labels = batch.labels
    if labels is None or not labels.names or context.schema.some_labels.intersection(labels.names):
        return None
    _refuse_measurements(context, layout, labels)
    if layout.format == "fasttext" and (run_on := next((name for name in labels.names if len(name.split()) > 1), None)):
        return f"the label {run_on!a:.60} holds an unusual space. Only an ordinary space or a tab ends a label."
    if layout.label is None or layout.label_names:  # only a table can have the wrong column as its label
        return None
    separator = unsplit_separator(labels.names, layout.label_separator, layout.multi_label)
    if separator is None or context.options.multi_label is False:
        _refuse_free_text(context, layout, labels, batch.inputs)
        return None
    example = printable(next(name for name in labels.names if separator in name), 60)
    typed = shlex.quote(separator) if "'" in separator else f"'{separator}'"
    flags = "--multi-label" if separator == "," else f"--multi-label --label-separator {printable(typed)}"
    return f"labels such as '{example}' are each read as one class. If they are lists of labels, pass {flags}."


def _refuse_measurements(context: ReadContext, layout: Layout, labels: Labels) -> None:
    """A column whose name or whose leading zeros show codes, such as 004.6, may have any number of them."""
    name = layout.names[layout.label] if layout.names and layout.label is not None else "label"
    are_codes = is_named_as_id(name) or any(re.match(r"0\d", label) for label in labels.names)
    if context.options.multi_label is not False and not are_codes and not (layout.multi_label and layout.inputs):
        column = " Pass --label if the classes are in another column." if layout.inputs else ""
        advice = f"{column} If each of these is a class, pass --single-label."
        check_not_measured(labels.names, f"{context.name}: the", advice, is_named_as_amount(name))


def _refuse_free_text(context: ReadContext, layout: Layout, labels: Labels, texts: Inputs) -> None:
    assert layout.label is not None
    names, many = labels.names, texts.n_rows >= _ENOUGH_ROWS
    sample = ColumnSample(names[:1000])
    size, words = sample.length, sample.words
    distinct = len(names) / labels.codes.size
    # A column that calls itself the label may have a million classes, few of which recur in one batch.
    named = bool(layout.names) and fold(layout.names[layout.label]) in LABEL_NAMES
    long = size > 100 or (words >= 3 and size > texts.n_bytes / texts.n_rows)
    is_prose = (long and distinct > 0.5 and (many or not named)) or (many and words >= 5 and distinct > 0.9)
    if is_prose or (many and distinct >= 0.98 and not named):
        raise DataError(
            f"{context.name}: the label, {layout.column(layout.label)}, looks like "
            f"{'free text' if is_prose or words >= 3 else 'an id'}: it has {len(names):,} different values in "
            f"{texts.n_rows:,} rows, such as '{printable(names[0], 40)}'. Pass --label with the column of classes."
        )


class LabelChecker:
    """Looks for one class spelled two ways, for classes with no text, and for a header or a total among the rows.

    `known` are the training file's labels.
    """

    def __init__(self, known: Iterable[str]) -> None:
        self._seen = set(known)
        self._with_text = set(known)
        self._spellings = {_normalised(name): name for name in sorted(self._seen)}
        self._near_duplicates: list[tuple[str, str]] = []
        self._null: str | None = None
        #: Where each class was first seen, for as long as none of its rows has had any text.
        self._without_text: dict[str, str] = {}
        #: The classes whose rows have all looked like a header so far, with the place of the first.
        self._headers: dict[str, str] = {}
        #: A table's rows, and the class and place of the last if no other has that class.
        self._table_rows = 0
        self._lone_last: tuple[str, str] | None = None

    def observe(self, labels: Labels, texts: Texts, location: Callable[[int], str]) -> None:
        if len(self._seen) >= _MAX_NAMES:
            self._without_text.clear()
            return
        self._find_headers(labels, texts, location)
        self._observe_names(labels.names)
        if self._with_text.issuperset(labels.names):
            return
        has_text = np.repeat(np.diff(texts.offsets) > 0, np.diff(labels.starts))
        self._with_text.update(labels.names[code] for code in np.unique(labels.codes[has_text]))
        self._without_text = {name: at for name, at in self._without_text.items() if name not in self._with_text}
        for code, name in enumerate(labels.names):
            if name not in self._with_text and name not in self._without_text and len(self._without_text) < 10:
                row = np.searchsorted(labels.starts, np.argmax(labels.codes == code), side="right") - 1
                self._without_text[name] = location(int(row))

    def observe_table(self, labels: Labels, location: Callable[[int], str]) -> None:
        if labels.codes.size and labels.one_each:
            last, rows = labels.codes[-1], labels.codes.size
            is_lone = labels.names[last] not in self._seen and np.count_nonzero(labels.codes == last) == 1
            self._table_rows += rows
            self._lone_last = (labels.names[last], location(rows - 1)) if is_lone else None
        self._observe_names(labels.names)

    def _observe_names(self, names: list[str]) -> None:
        for name in (name for name in names if name not in self._seen) if len(self._seen) < _MAX_NAMES else ():
            self._seen.add(name)
            self._null = name if name in _NULLS else self._null
            if class_key(other := self._spellings.setdefault(_normalised(name), name)) != class_key(name):
                self._near_duplicates.append((other, name))

    def _find_headers(self, labels: Labels, texts: Texts, location: Callable[[int], str]) -> None:
        """Note rare classes whose only text is like a column's name, as when a file was shuffled whole."""
        if not (self._headers or set(labels.names) - self._seen) or not labels.one_each:
            return
        counts = np.bincount(labels.codes)
        stands_out = len(texts) >= 10 * len(labels.names) and texts.n_bytes >= 30 * len(texts)
        rare = (counts == 1) | (counts <= len(texts) // 20)
        long = np.bincount(labels.codes[np.diff(texts.offsets) > 30], minlength=counts.size) > 0
        suspects = {labels.names[code]: code for code in np.flatnonzero(rare & ~long)[:100].tolist()}
        self._headers = {name: at for name, at in self._headers.items() if name in suspects or name not in labels.names}
        for name in (name for name in suspects if name not in self._seen and not is_number(name)):
            rows = np.flatnonzero(labels.codes == suspects[name])
            if len(own := {texts[row] for row in rows[:10].tolist()}) == 1 and (text := own.pop()):
                familiar = fold(text) in TEXT_NAMES or (fold(name) in LABEL_NAMES and len(texts) >= 10)
                if familiar or (stands_out and _COLUMN_NAME.fullmatch(name) and _COLUMN_NAME.fullmatch(text)):
                    self._headers[name] = location(int(rows[0]))

    def warnings(self) -> Iterator[str]:
        for name, location in list(self._headers.items())[:1]:
            yield (
                f"{location}: this row looks like a header, but is read as the class '{printable(name, 40)}'. If it is "
                "one, move it to the top of the file."
            )
        if self._lone_last and len(self._seen) < min(self._table_rows / _ROWS_A_CLASS, _MAX_NAMES):
            name, location = self._lone_last
            yield (
                f"{location}: '{printable(name, 40)}' is read as a class, but only this last row has it. If this is a "
                "note or a total, delete the row."
            )
        if self._null:
            yield f"'{self._null}' is read as a class. If it means that a row has no label, leave those rows out."
        if self._near_duplicates:
            pairs = ", ".join(f"'{printable(a, 40)}' and '{printable(b, 40)}'" for a, b in self._near_duplicates[:3])
            yield (
                f"The labels {pairs} differ only in letter case, width, punctuation or how a number is written, and "
                "training keeps them as separate classes. If they are one, spell them alike."
            )
        if self._without_text and not self._with_text:
            yield "Every document is empty. If the text is in another column, pass --text."
        elif self._without_text:
            name, location = next(iter(self._without_text.items()))
            yield (
                f"{location}: '{printable(name, 40)}' is read as a class, but no row of it has any text. If this is a "
                "title, a note or a total, delete the row."
            )


def _normalised(name: str) -> str:
    """A label for comparing: without letter case and outer punctuation, and with numbers written one way."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return identity(name.removeprefix("+")) if is_number(name) else name.strip(_PUNCTUATION)
