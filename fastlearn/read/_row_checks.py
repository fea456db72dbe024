"""The checks that all formats share: bad rows are refused or counted, and doubtful labels are pointed out."""

from collections import Counter
from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch, Texts
from fastlearn.errors import DataError
from fastlearn.read._label_checks import LabelWatch
from fastlearn.read._options import ReadOptions
from fastlearn.read.formats._input import Input
from fastlearn.read.formats._parsed import Parsed, keep_rows


class Audit:
    """Follows one reading of any number of files."""

    def __init__(self, options: ReadOptions, known_labels: Collection[str] = (), *, can_skip: bool = True) -> None:
        self._options, self._can_skip = options, can_skip
        self._skipped: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}
        self._missing_texts = 0
        self._watch = LabelWatch(known_labels)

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
            rows = range(batch.n_rows) if keep is None else np.flatnonzero(keep)
            self._watch.observe(batch.labels, batch.inputs, lambda row: opened.place(parsed, rows[row]))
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

    def findings(self) -> Iterator[str]:
        """What the user should know once everything has been read."""
        if self._skipped:
            causes = (
                f"{n:,} with {cause} (first at {self._first_places[cause]})" for cause, n in self._skipped.items()
            )
            yield f"Skipped {self._skipped.total():,} row(s): {'; '.join(causes)}."
        if self._missing_texts:
            yield f"{self._missing_texts:,} row(s) have a null or missing text, and were read as empty documents."
        yield from self._watch.findings()
