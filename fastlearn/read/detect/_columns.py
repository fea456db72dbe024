"""Choosing a table's label and text columns: from the options, the training file, the names, or the content."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fastlearn._system import printable
from fastlearn.errors import DataError, ParameterError
from fastlearn.read._layout import ReadContext
from fastlearn.read._options import Column

# Of several label names in one file, the earliest here wins.
LABEL_NAMES = (
    *("label", "labels", "class", "classes", "target", "y", "category", "categories", "sentiment", "intent"),
    *("topic", "topics", "tag", "tags", "classindex", "classname", "labelname", "labeltext", "polarity", "spam"),
)
TEXT_NAMES = (
    *("text", "sentence", "document", "doc", "content", "body", "message", "review", "reviewtext", "comment"),
    *("commenttext", "tweet", "utterance", "question", "query", "sms", "description", "abstract", "article"),
)
_HEADING_NAMES = ("title", "subject", "headline")
_UNSPACED = re.compile("[\u0e00-\u0eff\u2e80-\u9fff]")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


def fold(name: str) -> str:
    """A column's name for comparing: case-folded, and without spaces, underscores and hyphens."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def as_name(label: object) -> str:
    """A label or a column's name as a string: without padding, with accents composed, and `1` for the number 1.0."""
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, float):
        return "" if label != label else str(int(label)) if label.is_integer() else repr(label)
    name = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.encode(errors="replace").decode().lstrip("\ufeff"))
    return name.strip().strip("\0")


def as_cell(value: Any) -> str:
    """A JSON or Parquet value as a CSV cell would hold it, for choosing columns. A nested record counts as empty."""
    if isinstance(value, list):
        return ", ".join(as_name(item) for item in value[:100] if not isinstance(item, list | dict))
    if value is None or isinstance(value, dict):
        return ""
    return as_name(value[:1000] if isinstance(value, str) else value)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def certain_names(context: ReadContext) -> set[str]:
    """Folded column names so telling that a row with just one of them is a header."""
    given = [c for c in (context.options.label, *context.options.text_columns) if isinstance(c, str)]
    names = [*given, *(part for name in given for part in name.split(",")), *context.schema.names]
    return {"label", "labels", "text", *(fold(name) for name in names if not name.strip().isdigit())} - {""}


def expected_names(context: ReadContext) -> set[str]:
    """Folded column names of which a header has two or more. One alone may be a class, as "spam" is."""
    return {*LABEL_NAMES, *TEXT_NAMES, *_HEADING_NAMES, "id", *certain_names(context)}


def text_names(context: ReadContext) -> set[str]:
    """The folded names that mark a column as the text."""
    schema = context.schema
    return {*TEXT_NAMES, *(fold(schema.names[column]) for column in schema.text if schema.names)}


def count_known_names(context: ReadContext, row: Sequence[str]) -> int:
    """How many cells are expected column names; 0 for a row that looks like a document, whatever it lists."""
    if any(len(cell.split()) > 6 or "\t" in cell.strip() or "__label__" in cell for cell in row):
        return 0
    return len(expected_names(context).intersection(map(fold, row)))


@dataclass(frozen=True)
class ColumnSample:
    """A column's first values, as strings."""

    values: Sequence[str]

    @cached_property
    def filled(self) -> list[str]:
        return [value.strip() for value in self.values if value.strip()]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.filled))

    @cached_property
    def length(self) -> float:
        return sum(len(value.encode(errors="replace")) for value in self.filled) / max(len(self.values), 1)

    @cached_property
    def words(self) -> float:
        """The mean number of words. In scripts without spaces, two characters count as one."""
        text = " ".join(self.filled)
        return (len(text.split()) + len(_UNSPACED.findall(text)) / 2) / max(len(self.filled), 1)

    @property
    def numeric(self) -> bool:
        return bool(self.filled) and all(map(is_number, self.filled))

    @property
    def repeats(self) -> bool:
        """Whether the values recur as labels do."""
        mostly_filled = 2 * len(self.filled) > len(self.values)
        return mostly_filled and self.length <= 100 and self.distinct <= 0.8 * len(self.filled)

    @property
    def likeness_to_text(self) -> tuple[bool, bool, bool, float]:
        """A sort key. Length comes last, since a label, an id or an address may be longer than a short document."""
        return self.words >= 3, not self.repeats, self.words >= 1.5, self.length


class ColumnChooser:
    """Chooses the label and text columns from a table's first rows. `names` is empty if there is no header."""

    def __init__(self, context: ReadContext, names: Sequence[str], columns: Sequence[Sequence[str]]) -> None:
        self._context, self._names = context, names
        self._folded = [fold(name) for name in names]
        self._samples = [ColumnSample(values) for values in columns]
        self._all = range(len(columns))

    def choose(self) -> tuple[int | None, tuple[int, ...]]:
        """The label's position, which may be None for prediction, and the text's."""
        label, text = self._from_options()
        old_label, old_text = self._from_training()
        if label is None and old_label not in text:
            label = old_label
        text = text or tuple(column for column in old_text if column != label)
        if label is None:
            label = next((c for name in LABEL_NAMES for c in self._named(name) if c not in text), None)
            self._refuse_duplicates([] if label is None else [label], "--label")
        text = text or self._text_by_name(label) or self._text_by_content(label)
        if label is None and self._context.labelled:
            label = self._label_by_content(text)
        return label, text

    def _named(self, name: str) -> list[int]:
        exact = [c for c, own in enumerate(self._names) if own == name]
        return exact or [c for c, own in enumerate(self._folded) if own and own == fold(name)]

    def _error(self, problem: str) -> DataError:
        names = self._names or [next(iter(sample.filled), "") for sample in self._samples]
        shown = [f"{c + 1} '{printable(name, 30)}'" for c, name in enumerate(names[:20])]
        if len(names) > 20:
            shown.append("...")
        columns = "The columns are" if self._names else "There is no header; the columns start"
        return DataError(f"{self._context.name}: {problem} {columns}: {', '.join(shown)}.")

    def _refuse_duplicates(self, columns: Sequence[int], flag: str) -> None:
        for name in (self._names[column] for column in columns):
            if list(self._names).count(name) > 1:
                raise self._error(f"several columns are named '{printable(name, 40)}'. Pass {flag} with a position.")

    def _find(self, column: Column, flag: str) -> int | None:
        if isinstance(column, str) and (found := self._named(column)):
            self._refuse_duplicates(found[:1], flag)
            return found[0]
        position = str(column).strip()
        return int(position) - 1 if re.fullmatch(r"\d{1,9}", position) and int(position) - 1 in self._all else None

    def _require(self, column: Column, flag: str) -> int:
        if (found := self._find(column, flag)) is None:
            raise self._error(f"there is no column '{printable(column, 40)}', which {flag} asks for.")
        return found

    def _from_options(self) -> tuple[int | None, tuple[int, ...]]:
        options, label = self._context.options, None
        if options.label is not None:
            label = (self._require if self._context.labelled else self._find)(options.label, "--label")
        wanted: list[Column] = []
        for column in options.text_columns:
            wanted += column.split(",") if isinstance(column, str) and not self._named(column) else [column]
        text = tuple(dict.fromkeys(self._require(column, "--text") for column in wanted))
        if label in text and self._context.labelled:
            raise ParameterError(f"--label and --text both name column {(label or 0) + 1} of {self._context.name}.")
        return None if label in text else label, text

    def _from_training(self) -> tuple[int | None, tuple[int, ...]]:
        schema = self._context.schema
        if schema.label is None or not schema.text:
            return None, ()
        if not (self._names and schema.names):
            return self._by_position(schema.label, schema.text)
        label = next(iter(self._named(schema.names[schema.label])), None)
        text = [next(iter(self._named(schema.names[column])), None) for column in schema.text]
        if tuple(self._names) == schema.names:
            return schema.label, schema.text
        if None in text and set(text) != {None} and self._context.options.text is None:
            missing = printable(schema.names[schema.text[text.index(None)]], 40)
            raise self._error(f"training also read the text column '{missing}'. Pass --text to go on without it.")
        return label, tuple(dict.fromkeys(column for column in text if column is not None))

    def _by_position(self, label: int, text: tuple[int, ...]) -> tuple[int | None, tuple[int, ...]]:
        """The training file's positions, unless this file's names or labels show another order."""
        schema = self._context.schema
        if set(self._folded) & {*LABEL_NAMES, *TEXT_NAMES}:
            return None, ()
        known = [c for c in self._all if schema.some_labels.intersection(self._samples[c].filled)]
        if len(self._all) == schema.width:
            swapped = self._samples[label].length > max(self._samples[column].length for column in text)
            if label in known or not (known or swapped):
                return label, text
        elif len(self._all) == schema.width - 1 and not self._context.labelled:
            return None, tuple(column - (column > label) for column in text)
        return known[0] if len(known) == 1 and len(self._all) > 1 else None, ()

    def _text_by_name(self, label: int | None) -> tuple[int, ...]:
        """The column named "text", or else the longest with a name like it, after any title."""
        usable = [c for c, name in enumerate(self._folded) if c != label]
        if found := [c for c in usable if self._folded[c] == "text"]:
            self._refuse_duplicates(found[:1], "--text")
            return (found[0],)
        usable = [c for c in usable if not self._samples[c].numeric]
        bodies = [c for c in usable if self._folded[c] in TEXT_NAMES]
        body = max(bodies, key=lambda c: self._samples[c].length, default=None)
        headings = [c for c in usable if self._folded[c] in _HEADING_NAMES and not self._samples[c].repeats]
        return () if body is None else (*headings[:1], body)

    def _text_by_content(self, label: int | None) -> tuple[int, ...]:
        usable = [c for c in self._all if c != label and not self._samples[c].numeric]
        usable = [c for c in usable if self._samples[c].filled or not self._samples[c].values]
        if not usable:
            raise self._error("no column holds text. Pass --text to name one; give numeric features as svmlight.")
        return (max(usable, key=lambda column: self._samples[column].likeness_to_text),)

    def _label_by_content(self, text: tuple[int, ...]) -> int:
        others = [c for c in self._all if c not in text and (self._samples[c].filled or not self._samples[c].values)]
        likely = [c for c in others if self._samples[c].repeats]
        if not likely:  # too few rows for a label to recur
            likely = [c for c in others if self._folded[c : c + 1] != ["id"] and self._samples[c].length <= 100]
        if not likely:
            raise self._error("no column looks like the label. Pass --label with its name or position.")
        if len(likely) > 1:
            candidates = ", ".join(str(c + 1) for c in likely[:20])
            raise self._error(f"columns {candidates} could each be the label. Pass --label with its name or position.")
        return likely[0]
