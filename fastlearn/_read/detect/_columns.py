"""What a table's columns look like: their familiar names, and the kind of their values."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fastlearn._read._layout import ReadContext
from fastlearn._values import NO_VALUE, date_format, fold, is_number, spelling

# Of several label names in one file, the earliest here wins.
LABEL_NAMES = (
    *("label", "labels", "class", "classes", "target", "y", "category", "categories", "sentiment", "intent"),
    *("topic", "topics", "tag", "tags", "classindex", "classname", "labelname", "labeltext", "polarity", "spam"),
)
GRADE_NAMES = ("label", "target", "y", "grade", "score", "rating", "stars")
TEXT_NAMES = (
    *("text", "sentence", "document", "doc", "content", "body", "message", "review", "reviewtext", "comment"),
    *("commenttext", "tweet", "utterance", "question", "query", "sms", "description", "abstract", "article"),
)
HEADING_NAMES = ("title", "subject", "headline")
_SENTENCE, _TITLED = 6, 0.7  # words, and a share of them
_UNSPACED = re.compile("[\u0e00-\u0eff\u2e80-\u9fff]")
_PRINTED_VECTOR = re.compile(r"\[[01][01.,\s]*\]")
_EMBEDDING = re.compile(r"\[[-+\d\s,]*\.[-+\d\s,.eE]{8,}\]?")
_ID = re.compile(r"\d{7,}|[\da-f-]{16,}|(user|id)[-_]?\d+|\S+@\S+|https?://\S+", re.I)


def as_name(label: object) -> str:
    """A label or a column's name as a string: without padding, with accents composed, and `1` for the number 1.0."""
    name = label if type(label) is str else spelling(label)
    if not name.isascii():
        name = unicodedata.normalize("NFC", name.encode(errors="replace").decode().lstrip("\ufeff"))
    return name.strip().strip("\0")


def as_cell(value: Any) -> str:
    """A JSON or Parquet value as a CSV cell would hold it, for choosing columns. A record or an embedding is empty.

    A 0/1 vector, however long, becomes one short word.
    """
    if isinstance(value, str) and value[:1] != "[":
        return as_name(value[:1000])
    if isinstance(value, str) and len(value) > 6 and _PRINTED_VECTOR.fullmatch(value):
        value = list(map(int, re.findall("[01]", value.replace(".0", ""))))
    if isinstance(value, str) and _EMBEDDING.fullmatch(value[:200]):
        return ""
    if isinstance(value, list):
        if len(value) > 2 and all(item in (0, 1) for item in value):
            return f"[{','.join(str(position) for position, bit in enumerate(value) if bit)}]"
        if any(isinstance(item, float) and not item.is_integer() for item in value[:100]):  # an embedding
            return ""
        return ", ".join(as_name(item) for item in value[:100] if not isinstance(item, list | dict))
    return "" if isinstance(value, dict) else as_name(value[:1000] if isinstance(value, str) else value)


def certain_names(context: ReadContext) -> set[str]:
    """Folded column names so telling that a row with just one of them is a header."""
    names = [*context.options.names, *context.schema.names]
    return {"label", "labels", "text", *(fold(name) for name in names if not name.strip().isdigit())} - {""}


def expected_names(context: ReadContext) -> set[str]:
    """Folded column names of which a header has two or more. One alone may be a class, as "spam" is."""
    return {*LABEL_NAMES, *TEXT_NAMES, *HEADING_NAMES, "id", *certain_names(context)}


def text_names(context: ReadContext) -> set[str]:
    """The folded names that mark a column as the text."""
    schema = context.schema
    return {*TEXT_NAMES, *(fold(schema.names[column]) for column in schema.text if schema.names)}


def count_known_names(context: ReadContext, row: Sequence[str]) -> int:
    """How many cells are expected column names; 0 for a row that looks like a document, whatever it lists."""
    if any(len(cell.split()) > 6 or "\t" in cell.strip() or "__label__" in cell for cell in row):
        return 0
    return len(expected_names(context).intersection(map(fold, row)))


@dataclass(eq=False)
class ColumnSample:
    """Some of a column's values, as strings."""

    values: Sequence[str]

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, map(str.strip, self.values)))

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

    @cached_property
    def numeric(self) -> bool:
        """Whether there are numbers, and nothing else but words for a missing one."""
        cells = set(self.filled)
        return all(is_number(cell) or cell.lower() in NO_VALUE for cell in cells) and any(map(is_number, cells))

    @property
    def dates(self) -> bool:
        return bool(self.filled) and all(date_format(cell, "date") and not is_number(cell) for cell in self.filled)

    @property
    def prose(self) -> bool:
        """Whether most rows have a value of several words, other than a date or a list of numbers."""
        worded = (not value[0].isdigit() for value in self.filled)
        return self.words >= 3 and not self.dates and 2 * sum(worded) > len(self.values)

    @property
    def has_sentences(self) -> bool:
        """Whether it is real prose. In a name or an address, nearly every word starts with a capital or a digit."""
        words, is_long = " ".join(self.filled).split(), self.words >= _SENTENCE
        capitals = (word for word in words if word[0].isupper() and not (is_long and word.isupper()))  # or it shouts
        titled = sum(1 for _ in capitals) + sum(word[0].isdigit() for word in words)
        return self.prose and (is_long or not self.repeats) and titled < _TITLED * len(words)

    @property
    def ids_or_scores(self) -> bool:
        scores = self.numeric and any(re.search(r"[.,]0*[1-9]", value) for value in self.filled)
        return scores or all(map(_ID.fullmatch, self.filled))

    @property
    def repeats(self) -> bool:
        """Whether the values recur as labels do."""
        mostly_filled = 2 * len(self.filled) > len(self.values)
        return mostly_filled and self.length <= 100 and self.distinct <= 0.8 * len(self.filled)

    @property
    def likeness_to_text(self) -> tuple[bool, bool, bool, float]:
        """A sort key. Length comes last, since a label, an id or an address may be longer than a short document."""
        return self.words >= 3 and not self.dates, not self.repeats, self.words >= 1.5 and not self.dates, self.length
