"""Which of a table's columns is the label and which the text: as told, as in training, by name, or by content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fastlearn._system import printable
from fastlearn.errors import DataError, ParameterError
from fastlearn.read._layout import Request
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
    """A column's name, without what does not matter: letter case, padding and the marks between words."""
    return re.sub(r"[\s_\-\ufeff]+", "", name).casefold()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def sure_names(request: Request) -> set[str]:
    """The folded names of which one marks a row as a header."""
    told = [c for c in (request.options.label, *request.options.text_columns) if isinstance(c, str)]
    names = [*told, *(part for name in told for part in name.split(",")), *request.like.names]
    return {"label", "labels", "text", *(fold(name) for name in names if not name.strip().isdigit())} - {""}


def expected_names(request: Request) -> set[str]:
    """The folded names of which two mark a row as a header. One may be a class, as "spam" or "question" is."""
    return {*LABEL_NAMES, *TEXT_NAMES, *_HEADING_NAMES, "id", *sure_names(request)}


def count_known_names(request: Request, row: Sequence[str]) -> int:
    """The expected names in a row. A document that happens to list some, among its other words, has none."""
    if any(len(cell.split()) > 6 or "\t" in cell.strip() or "__label__" in cell for cell in row):
        return 0
    return len(expected_names(request).intersection(map(fold, row)))


@dataclass(frozen=True)
class Sample:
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
        """Their mean number. In scripts without spaces, two characters count as one."""
        text = " ".join(self.filled)
        return (len(text.split()) + len(_UNSPACED.findall(text)) / 2) / max(len(self.filled), 1)

    @property
    def numeric(self) -> bool:
        return bool(self.filled) and all(map(is_number, self.filled))

    @property
    def repeats(self) -> bool:
        """Whether the values recur as labels do."""
        return (
            2 * len(self.filled) > len(self.values) and self.length <= 100 and self.distinct <= 0.8 * len(self.filled)
        )

    @property
    def likeness_to_text(self) -> tuple[bool, bool, bool, float]:
        """Length comes last: a label may be longer than a short document, and an id or address longer than either."""
        return self.words >= 3, not self.repeats, self.words >= 1.5, self.length


class Table:
    """The head of a table, and the choice of its columns. `names` is empty if there is no header."""

    def __init__(self, request: Request, names: Sequence[str], columns: Sequence[Sequence[str]]) -> None:
        self._request, self._names = request, names
        self._folded = [fold(name) for name in names]
        self._samples = [Sample(values) for values in columns]
        self._all = range(len(columns))

    def choose(self) -> tuple[int | None, tuple[int, ...]]:
        """The label's position, which may be None for prediction, and the text's."""
        label, text = self._as_told()
        old_label, old_text = self._as_trained()
        if label is None and old_label not in text:
            label = old_label
        text = text or tuple(column for column in old_text if column != label)
        if label is None:
            label = next((c for name in LABEL_NAMES for c in self._named(name) if c not in text), None)
            self._refuse_twins([] if label is None else [label], "--label")
        text = text or self._text_by_name(label) or self._text_by_content(label)
        if label is None and self._request.labelled:
            label = self._label_by_content(text)
        return label, text

    def _named(self, name: str) -> list[int]:
        return [c for c, own in enumerate(self._names) if own == name] or [
            c for c, own in enumerate(self._folded) if own and own == fold(name)
        ]

    def _error(self, problem: str) -> DataError:
        names = self._names or [next(iter(sample.filled), "") for sample in self._samples]
        shown = [f"{c + 1} '{printable(name, 30)}'" for c, name in enumerate(names[:20])] + ["..."] * (len(names) > 20)
        columns = "The columns are" if self._names else "There is no header; the columns start"
        return DataError(f"{self._request.name}: {problem} {columns}: {', '.join(shown)}.")

    def _refuse_twins(self, columns: Sequence[int], flag: str) -> None:
        for name in (self._names[column] for column in columns):
            if list(self._names).count(name) > 1:
                raise self._error(f"several columns are named '{printable(name, 40)}'. Pass {flag} with a position.")

    def _find(self, column: Column, flag: str) -> int | None:
        if isinstance(column, str) and (found := self._named(column)):
            self._refuse_twins(found[:1], flag)
            return found[0]
        position = str(column).strip()
        return int(position) - 1 if re.fullmatch(r"\d{1,9}", position) and int(position) - 1 in self._all else None

    def _require(self, column: Column, flag: str) -> int:
        if (found := self._find(column, flag)) is None:
            raise self._error(f"there is no column '{printable(column, 40)}', which {flag} asks for.")
        return found

    def _as_told(self) -> tuple[int | None, tuple[int, ...]]:
        options, label = self._request.options, None
        if options.label is not None:
            label = (self._require if self._request.labelled else self._find)(options.label, "--label")
        wanted: list[Column] = []
        for column in options.text_columns:
            wanted += column.split(",") if isinstance(column, str) and not self._named(column) else [column]
        text = tuple(dict.fromkeys(self._require(column, "--text") for column in wanted))
        if label in text and self._request.labelled:
            raise ParameterError(f"--label and --text both name column {(label or 0) + 1} of {self._request.name}.")
        return None if label in text else label, text

    def _as_trained(self) -> tuple[int | None, tuple[int, ...]]:
        like = self._request.like
        if like.label is None or not like.text:
            return None, ()
        if not (self._names and like.names):
            return self._by_position(like.label, like.text)
        label = next(iter(self._named(like.names[like.label])), None)
        text = [next(iter(self._named(like.names[column])), None) for column in like.text]
        if tuple(self._names) == like.names:
            return like.label, like.text
        if None in text and set(text) != {None} and self._request.options.text is None:
            missing = printable(like.names[like.text[text.index(None)]], 40)
            raise self._error(f"training also read the text column '{missing}'. Pass --text to go on without it.")
        return label, tuple(dict.fromkeys(column for column in text if column is not None))

    def _by_position(self, label: int, text: tuple[int, ...]) -> tuple[int | None, tuple[int, ...]]:
        """The training file's positions, unless this file's names or labels show another order."""
        like = self._request.like
        if set(self._folded) & {*LABEL_NAMES, *TEXT_NAMES}:
            return None, ()
        known = [c for c in self._all if like.some_labels.intersection(self._samples[c].filled)]
        if len(self._all) == like.width:
            swapped = self._samples[label].length > max(self._samples[column].length for column in text)
            if label in known or not (known or swapped):
                return label, text
        elif len(self._all) == like.width - 1 and not self._request.labelled:
            return None, tuple(column - (column > label) for column in text)
        return known[0] if len(known) == 1 and len(self._all) > 1 else None, ()

    def _text_by_name(self, label: int | None) -> tuple[int, ...]:
        """The column named "text", or else the longest with a name like it, after any title."""
        usable = [c for c, name in enumerate(self._folded) if c != label]
        if found := [c for c in usable if self._folded[c] == "text"]:
            self._refuse_twins(found[:1], "--text")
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
