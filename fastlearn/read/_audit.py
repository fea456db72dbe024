"""The checks that all formats share: bad rows are refused or counted, and doubtful labels are pointed out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fastlearn._batch import Batch, Labels, Texts
from fastlearn._terminal import printable
from fastlearn.errors import DataError
from fastlearn.read._columns import LABEL_NAMES, fold, is_number
from fastlearn.read._input import Input
from fastlearn.read._layout import Layout, Request
from fastlearn.read._options import ReadOptions
from fastlearn.read._parsed import Parsed, keep_rows

_MOST_NAMES = 20_000  # labels beyond these are not compared with one another


class Audit:
    """Follows one reading of any number of files."""

    def __init__(self, options: ReadOptions, can_skip: bool = True) -> None:
        self._options, self._can_skip = options, can_skip
        self._skipped: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}
        self._missing_texts = 0
        self._spellings: dict[str, str] = {}
        self._seen: set[str] = set()
        self._twins: list[tuple[str, str]] = []

    def sound_rows(self, parsed: Parsed, opened: Input) -> NDArray[np.bool_] | None:
        """Which rows to keep, or None for all. Raises for the first bad row, unless bad rows are to be skipped."""
        self._flag_common_faults(parsed, opened)
        self._missing_texts += parsed.missing_texts
        if not parsed.faults:
            return None
        keep, errors = np.ones(parsed.batch.n_rows, bool), []
        for fault in parsed.faults:
            if (rows := fault.rows[keep[fault.rows]]).size:
                keep[rows] = False
                if fault.explain is not None and not self._options.skip_bad_rows:
                    errors.append((int(rows[0]), fault.explain))
                    continue
                self._skipped[fault.cause] += rows.size
                if fault.cause not in self._first_places:
                    self._first_places[fault.cause] = opened.place(parsed, rows[0])
        if errors:
            row, explain = min(errors, key=lambda error: error[0])
            advice = " To leave such rows out, pass --skip-bad-rows." * self._can_skip
            raise DataError(f"{opened.place(parsed, row)}: {explain(row)}{advice}")
        return keep

    def clean(self, parsed: Parsed, opened: Input) -> Batch:
        """The batch without its bad rows."""
        keep = self.sound_rows(parsed, opened)
        batch = parsed.batch if keep is None else keep_rows(parsed.batch, keep)
        if batch.labels is not None and isinstance(batch.inputs, Texts):
            self._compare_spellings(batch.labels.names)
        return batch

    def _flag_common_faults(self, parsed: Parsed, opened: Input) -> None:
        if parsed.block is not None and parsed.block.damage and parsed.batch.n_rows:
            rows = np.searchsorted(parsed.places, parsed.block.damage, side="right") - 1
            damaged = np.isin(np.arange(parsed.batch.n_rows), rows)
            message = (
                f"this row has bytes that are not {opened.encoding}. If the file has another encoding, pass --encoding."
            )
            parsed.flag(damaged, "invalid bytes", message)
        if self._options.multi_label is False and (labels := parsed.batch.labels) is not None:
            counts = np.diff(labels.starts)
            parsed.flag(
                counts != 1, "not one label", lambda row: f"this row has {counts[row]} labels. Pass --multi-label."
            )

    def _compare_spellings(self, names: list[str]) -> None:
        for name in names:
            if name not in self._seen and len(self._seen) < _MOST_NAMES:
                self._seen.add(name)
                plain = unicodedata.normalize("NFKC", name).casefold()
                plain = repr(float(plain)) if re.fullmatch(r"[-+]?\d{1,15}(\.0*)?", plain) else plain.strip("\"'. ")
                if (twin := self._spellings.setdefault(plain, name)) != name:
                    self._twins.append((twin, name))

    def findings(self) -> Iterator[str]:
        """What the user should know once everything has been read."""
        if self._skipped:
            causes = (
                f"{n:,} with {cause} (first at {self._first_places[cause]})" for cause, n in self._skipped.items()
            )
            yield f"Skipped {self._skipped.total():,} row(s): {'; '.join(causes)}."
        if self._missing_texts:
            yield f"{self._missing_texts:,} row(s) have a null or missing text, and were read as empty documents."
        if self._twins:
            pairs = ", ".join(f"'{printable(a, 40)}' and '{printable(b, 40)}'" for a, b in self._twins[:3])
            yield (
                f"The labels {pairs} differ only in letter case, width, punctuation or how a number is written, and "
                "are kept as separate classes. If they are one, spell them alike."
            )


def check_label_column(request: Request, layout: Layout, batch: Batch) -> str | None:
    """Refuse a first batch whose labels are free text, ids or measurements. Returns any advice on them."""
    labels, like = batch.labels, request.like
    if labels is None or not labels.names:
        return None
    names, rows = labels.names, batch.n_rows
    fractions = sum(
        is_number(name) and not re.fullmatch(r"[-+]?\d+(\.0*)?", name) for name in names[:200] if "," not in name
    )
    if (
        len(names) >= 50
        and fractions > 0.8 * len(names[:200])
        and 2 * len(names) > min(rows, 2000)
        and not layout.multi_label
    ):
        raise DataError(
            f"{request.name}: the labels are measurements such as {names[0]}, not classes. "
            + ("Pass --label with the column of classes." if layout.text else "fastlearn does no regression.")
        )
    if layout.label is None or not isinstance(batch.inputs, Texts) or like.some_labels.intersection(names):
        return None
    if advice := _joined_labels(request, layout, labels):
        return advice
    size = sum(len(name.encode()) for name in names) / len(names)
    words = sum(len(name.split()) for name in names) / len(names)
    named = bool(layout.names) and fold(layout.names[layout.label]) in LABEL_NAMES
    is_prose = size > 100 or ((words >= 3 or size > 30) and size > batch.inputs.n_bytes / rows)
    is_id = rows >= 30 and len(names) >= 0.98 * labels.codes.size and (not named or words >= 5)
    if is_id or (is_prose and 2 * len(names) > labels.codes.size and (rows >= 30 or not named)):
        raise DataError(
            f"{request.name}: the label, {layout.column(layout.label)}, looks like {'free text' if is_prose or words >= 3 else 'an id'}: "
            f"it has {len(names):,} different values in {rows:,} rows, such as '{printable(names[0], 40)}'. "
            "Pass --label with the column of classes."
        )
    return None


def _joined_labels(request: Request, layout: Layout, labels: Labels) -> str | None:
    """Advice, if some labels are other labels joined by a separator."""
    if request.options.multi_label is not None or layout.multi_label:
        return None
    for separator in dict.fromkeys([layout.label_separator, *",;|"]):
        joined = [name for name in labels.names if separator in name]
        parts = Counter(part.strip() for name in labels.names for part in set(name.split(separator)))
        shared = [name for name in joined if all(parts[part.strip()] > 1 for part in name.split(separator))]
        short = all(len(part.split()) <= 3 for name in joined[:200] for part in name.split(separator))
        if joined and short and (shared or separator == ","):
            flags = "--multi-label" + f" --label-separator '{separator}'" * (separator != layout.label_separator)
            return (
                f"{request.name}: labels such as '{printable((shared or joined)[0], 60)}' are each read as one class. "
                f"If they are lists of labels, pass {flags}."
            )
    return None
