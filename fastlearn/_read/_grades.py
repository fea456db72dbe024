"""Reading labels as grades."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastlearn._data import Batch, ExtentParser, Ranges
from fastlearn._labels import LARGEST_GRADE, Grades
from fastlearn._read.formats import ParsedBatch
from fastlearn._read.values import parse_strings
from fastlearn._system import printable


def with_grades(batch: Batch, notation: str) -> Batch:
    """The rows with their labels as `grades`, and NaN where that is not one number."""
    labels = batch.labels
    assert labels is not None
    numbers = parse_strings(labels.names, notation) if labels.names else np.zeros(0)
    grades, is_one = np.full(batch.n_rows, np.nan), np.diff(labels.starts) == 1
    grades[is_one] = np.where(np.abs(numbers) < LARGEST_GRADE, numbers, np.nan)[
        labels.codes[labels.starts[:-1][is_one]]
    ]
    return replace(batch, labels=None, grades=grades)


def read_grades(parsed: ParsedBatch, notation: str) -> None:
    """Turn the rows' labels into grades, and flag the rows that have none."""
    labels, parsed.batch = parsed.batch.labels, with_grades(parsed.batch, notation)
    assert labels is not None and parsed.batch.grades is not None

    def explain(row: int) -> str:
        own = [labels.names[code] for code in labels.codes[labels.starts[row] : labels.starts[row + 1]]]
        if len(own) != 1:
            return f"this row has {len(own)} labels, and a grade is one number."
        marks = " If it has a decimal comma, pass --decimal ','. If commas separate thousands, pass --decimal '.'."
        advice = marks if "," in own[0] and notation == "plain" else ""
        return f"the label '{printable(own[0], 40)}' is not a number, as a grade must be.{advice}"

    parsed.flag(np.isnan(parsed.batch.grades), "a label that is no grade", explain)


class GradedParser(NamedTuple):
    """Reads the extents of a large file again."""

    parser: ExtentParser
    grades: Grades
    notation: str

    def read(self, ranges: Sequence[Ranges]) -> Batch | None:
        batch = self.parser.read(ranges)
        return batch and self.grades.classed(with_grades(batch, self.notation))
