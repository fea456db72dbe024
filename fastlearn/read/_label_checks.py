"""Labels that are probably not what was meant: the wrong column, unsplit lists, or one class spelled two ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fastlearn._data import Batch, Labels, Texts
from fastlearn._system import printable
from fastlearn.errors import DataError
from fastlearn.read._layout import Layout, Request
from fastlearn.read.detect._columns import LABEL_NAMES, Sample, fold, is_number

_ENOUGH_ROWS = 30  # with fewer, every row may well have a class of its own
_MOST_NAMES = 20_000  # labels beyond these are not compared with one another
_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,15}(\.0*)?")


def check_first_labels(request: Request, layout: Layout, batch: Batch) -> str | None:
    """Refuse a first batch whose labels are measurements, free text or ids. Returns any advice on them."""
    labels = batch.labels
    if labels is None or not labels.names or request.like.some_labels.intersection(labels.names):
        return None
    _refuse_measurements(request, layout, labels)
    if layout.label is None or not isinstance(batch.inputs, Texts):
        return None
    separator = _unsplit_separator(layout, labels.names) if request.options.multi_label is None else None
    if separator is None:
        _refuse_free_text(request, layout, labels, batch.inputs)
        return None
    example = printable(next(name for name in labels.names if separator in name), 60)
    flags = "--multi-label" + f" --label-separator '{separator}'" * (separator != layout.label_separator)
    return f"labels such as '{example}' are each read as one class. If they are lists of labels, pass {flags}."


def _refuse_measurements(request: Request, layout: Layout, labels: Labels) -> None:
    names = labels.names[:200]
    fractions = [name for name in names if "." in name and is_number(name) and not _WHOLE_NUMBER.fullmatch(name)]
    if len(fractions) >= max(_ENOUGH_ROWS, 0.8 * len(names)) and 2 * len(labels.names) > min(labels.codes.size, 2000):
        advice = "Pass --label with the column of classes." if layout.text else "fastlearn does no regression."
        raise DataError(f"{request.name}: the labels are measurements such as {fractions[0]}, not classes. {advice}")


def _refuse_free_text(request: Request, layout: Layout, labels: Labels, texts: Texts) -> None:
    assert layout.label is not None
    names, many = labels.names, len(texts) >= _ENOUGH_ROWS
    sample = Sample(names[:1000])
    size, words = sample.length, sample.words
    distinct = len(names) / labels.codes.size
    # A column that calls itself the label may have 100,000 classes, few of which recur in one batch.
    named = bool(layout.names) and fold(layout.names[layout.label]) in LABEL_NAMES
    long = size > 100 or (words >= 3 and size > texts.n_bytes / len(texts))
    is_prose = (long and distinct > 0.5 and (many or not named)) or (many and words >= 5 and distinct > 0.9)
    if is_prose or (many and distinct >= 0.98 and not named):
        raise DataError(
            f"{request.name}: the label, {layout.column(layout.label)}, looks like "
            f"{'free text' if is_prose or words >= 3 else 'an id'}: it has {len(names):,} different values in "
            f"{len(texts):,} rows, such as '{printable(names[0], 40)}'. Pass --label with the column of classes."
        )


def _unsplit_separator(layout: Layout, names: list[str]) -> str | None:
    """The separator by which some of these labels seem to be lists of short labels."""
    for separator in () if layout.multi_label else dict.fromkeys([layout.label_separator, *",;|"]):
        lists = [[part.strip() for part in name.split(separator)] for name in names]
        uses = Counter(part for parts in lists for part in parts)
        joined = [parts for parts in lists if len(parts) > 1]
        shared = any(all(uses[part] > 1 for part in parts) for parts in joined)
        short = sum(len(part.split()) <= 3 for part in uses) >= 0.9 * len(uses)
        if joined and short and (shared or separator == layout.label_separator):
            return separator
    return None


class LabelWatch:
    """Follows the labels of text as it streams by. `known` are labels of the training file."""

    def __init__(self, known: Iterable[str]) -> None:
        self._seen = set(known)
        self._with_text = set(known)
        self._spellings = {_plain(name): name for name in sorted(self._seen)}
        self._twins: list[tuple[str, str]] = []
        #: Where each class was first seen, for as long as none of its rows has had any text.
        self._without_text: dict[str, str] = {}

    def observe(self, labels: Labels, texts: Texts, place: Callable[[int], str]) -> None:
        if len(self._seen) >= _MOST_NAMES:
            self._without_text.clear()
            return
        for name in (name for name in labels.names if name not in self._seen):
            self._seen.add(name)
            if (twin := self._spellings.setdefault(_plain(name), name)) != name:
                self._twins.append((twin, name))
        if self._with_text.issuperset(labels.names):
            return
        has_text = np.repeat(np.diff(texts.offsets) > 0, np.diff(labels.starts))
        self._with_text.update(labels.names[code] for code in np.unique(labels.codes[has_text]))
        self._without_text = {name: at for name, at in self._without_text.items() if name not in self._with_text}
        for code, name in enumerate(labels.names):
            if name not in self._with_text and name not in self._without_text and len(self._without_text) < 10:
                row = np.searchsorted(labels.starts, np.argmax(labels.codes == code), side="right") - 1
                self._without_text[name] = place(int(row))

    def findings(self) -> Iterator[str]:
        if self._twins:
            pairs = ", ".join(f"'{printable(a, 40)}' and '{printable(b, 40)}'" for a, b in self._twins[:3])
            yield (
                f"The labels {pairs} differ only in letter case, width, punctuation or how a number is written, and "
                "are kept as separate classes. If they are one, spell them alike."
            )
        if self._without_text and not self._with_text:
            yield "Every document is empty. If the text is in another column, pass --text."
        elif self._without_text:
            name, place = next(iter(self._without_text.items()))
            yield (
                f"{place}: '{printable(name, 40)}' is read as a class, but no row of it has any text. If this is a "
                "title, a note or a total, delete the row."
            )


def _plain(name: str) -> str:
    """A label without what seldom tells two classes apart."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return repr(float(name)) if is_number(name) and "," not in name and len(name) < 16 else name.strip("\"'. ")
