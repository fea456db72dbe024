"""Choosing a table's label and text columns: from the options, the training file, the names, or the content."""

import re
import shlex
from collections.abc import Collection, Sequence
from typing import Any

from fastlearn._labels import as_bit
from fastlearn._read._layout import ReadContext
from fastlearn._read._names import ColumnFinder, abridged
from fastlearn._read.detect._columns import GRADE_NAMES, HEADING_NAMES, LABEL_NAMES, TEXT_NAMES
from fastlearn._read.detect._roles import ColumnContent, is_named_as_id
from fastlearn._system import printable
from fastlearn._values import fold, is_number
from fastlearn.errors import ParameterError

_WHOLE_FILE = 200  # a sample with fewer rows is all of its file
_SECOND_TEXT = re.compile(r"(sentence|question|text)([12ab]|pair)|premise|hypothesis")
_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
_NOT_A_LABEL = re.compile(r"(?i)(.*[_ ])?(id|user|author|date|dt|year|month|day|hour|split|part|shard)")
_METADATA = re.compile(r"(?i)source|origin|lang|url|domain|site|host|dump|crawl|snapshot|licen[cs]e|subset|meta|corpus")


class ColumnChooser(ColumnFinder):
    """Chooses the label and text columns from a sample of each."""

    def __init__(
        self, context: ReadContext, names: Sequence[str], samples: Sequence[ColumnContent], delimiter: str | None
    ) -> None:
        super().__init__(context.name, names, len(samples))
        self._context, self._samples, self._delimiter = context, samples, delimiter
        self._nested = [c for c in self._all if samples[c].is_nested]
        self._folded = [fold(name) for name in names]
        #: The keys of the folders above the file. Each is a column too, if the file has none of that name.
        self._keys = {fold(key): key for key, _ in context.partition if fold(key) not in self._folded}
        self._warnings: list[str] = []
        #: The columns that are neither label nor text, whatever they look like.
        self._set_aside: set[int] = set()

    def choose(self) -> dict[str, Any]:
        """The choice, as fields of a `Layout`. For prediction there may be no label."""
        key = self._key_by_name()
        labels, text = self._from_options(key)
        old_labels, old_text = self._from_training()
        if not (labels or key or set(old_labels) & set(text)):
            labels = old_labels
        text = text or tuple(column for column in old_text if column not in labels)
        if not (labels or key):
            labels = self._label_by_name(text)
        guessed, text = not text, text or self._text_by_name(labels) or self._text_by_content(labels)
        if not (labels or key) and self._context.labelled:
            labels, key = self._label_by_content(text)
        if guessed and self._context.labelled:
            self._warn_of_more_text(labels, text)
        return self._fields(labels, key, text, labels == old_labels)

    def _label_by_name(self, taken: Collection[int]) -> tuple[int, ...]:
        if self._context.schema.labels_apart:
            return ()
        named = [c for name in LABEL_NAMES for c in self._named(name)]
        if self._context.schema.grades:
            named = [c for name in GRADE_NAMES for c in self._named(name) if self._holds_numbers(c)]
        labels = tuple(c for c in named if c not in (*taken, *self._set_aside))[:1]
        self._refuse_duplicates(labels, "--label")
        return labels

    def _holds_numbers(self, column: int) -> bool:
        """Whether most cells do. Any others are then reported with their lines."""
        cells = self._samples[column].filled
        return 2 * sum(map(is_number, cells)) > len(cells) or not self._samples[column].values

    def _known_labels(self, taken: Collection[int] = ()) -> tuple[tuple[int, ...], str | None]:
        """The label's columns, or the key of the folders that give it, if the options or the names tell."""
        key = self._key_by_name()
        labels = self._from_options(key)[0]
        return labels if labels or key else self._label_by_name(taken), key

    def _fields(
        self, labels: tuple[int, ...], key: str | None, text: tuple[int, ...], as_trained: bool
    ) -> dict[str, Any]:
        return {
            "label_columns": labels,
            "label_names": self._label_names(labels, as_trained),
            "label_key": key,
            "path_label": dict(self._context.partition).get(key or ""),
            "text": text,
            "warnings": tuple(self._warnings),
        }

    def _label_names(self, labels: tuple[int, ...], as_trained: bool) -> tuple[str, ...]:
        """The label that each of several 0/1 columns stands for, spelled as in training."""
        trained = self._context.schema.label_names
        if len(labels) < 2:
            return ()
        if len(labels) == len(trained) and (as_trained or not self._names):
            return trained
        spelled = {fold(name): name for name in trained}
        names = [(self._names[column] if self._names else "") or str(column + 1) for column in labels]
        if len(set(names)) < len(names):
            raise self._error("two of the label columns have the same name.")
        return tuple(spelled.get(fold(name), name) for name in names)

    def _key_by_name(self) -> str | None:
        """The folders' key that is the label, if the options, the training file or its name say so."""
        if self._context.label_by:  # the layout takes the label from the path, so no column is looked for
            return self._context.label_by
        schema, given = self._context.schema, self._context.options.label_columns
        trained = schema.label_key or (schema.names[schema.label or 0] if schema.names and schema.label_columns else "")
        wanted = (fold(str(name)) for name in given or (trained, *LABEL_NAMES) if name != "")
        return self._keys.get(next((name for name in wanted if name in self._keys or name in self._folded), ""))

    def _flag_value(self, columns: Sequence[int]) -> str:
        """The columns, as they are typed after a flag."""
        names = [self._names[c] if self._names else "" for c in columns]
        plain = (n if n and "," not in n else str(c + 1) for c, n in zip(columns, names, strict=True))
        return printable(shlex.quote(",".join(plain)))

    def _heading(self) -> tuple[str, Sequence[str]]:
        if self._names:
            return super()._heading()
        return "There is no header; the columns start", [next(iter(sample.filled), "") for sample in self._samples]

    def _given(self, option: str, required: bool = True) -> tuple[int, ...]:
        return self._given_as(self._context.options.columns(option), f"--{option}", required)

    def _from_options(self, key: str | None) -> tuple[tuple[int, ...], tuple[int, ...]]:
        labelled = self._context.labelled
        labels = () if key and len(self._context.options.label_columns) == 1 else self._given("label", labelled)
        text = self._given("text")
        if (both := set(labels) & set(text)) and labelled:
            raise ParameterError(f"--label and --text both name column {min(both) + 1} of {self._context.name}.")
        return () if both else labels, text

    def _from_training(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        schema = self._context.schema
        if not schema.text:
            return (), ()
        if not (self._names and schema.names):
            return self._by_position(schema.label_columns, schema.text)
        names = [schema.names[column] for column in schema.label_columns] or list(filter(None, [schema.label_key]))
        labels = [next(iter(self._named(name)), None) for name in names]
        text = [next(iter(self._named(schema.names[column])), None) for column in schema.text]
        if tuple(self._names) == schema.names:
            return schema.label_columns, schema.text
        needs_labels = self._context.holds_labels and self._context.options.label is None
        if None in labels and set(labels) != {None} and needs_labels:
            missing = printable(names[labels.index(None)], 40)
            raise self._error(f"training also read the label column '{missing}'. Pass --label to go on without it.")
        if None in text and set(text) != {None} and self._context.options.text is None:
            missing = printable(schema.names[schema.text[text.index(None)]], 40)
            raise self._error(f"training also read the text column '{missing}'. Pass --text to go on without it.")
        return tuple(c for c in labels if c is not None), tuple(dict.fromkeys(c for c in text if c is not None))

    def _by_position(self, labels: tuple[int, ...], text: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The training file's positions, unless this file's names or labels show another order."""
        schema = self._context.schema
        if set(self._folded) & {*LABEL_NAMES, *TEXT_NAMES}:
            return (), ()
        known = tuple(c for c in self._all if schema.some_labels.intersection(self._samples[c].filled))
        if len(self._all) == schema.width:
            if len(labels) != 1:
                return labels, text
            swapped = self._samples[labels[0]].length > max(self._samples[column].length for column in text)
            if labels[0] in known or not (known or swapped):
                return labels, text
        elif len(self._all) == schema.width - len(labels) and not self._context.holds_labels:
            return (), tuple(column - sum(column > label for label in labels) for column in text)
        return known if len(known) == 1 and len(self._all) > 1 and len(labels) < 2 else (), ()

    def _text_by_name(self, labels: tuple[int, ...]) -> tuple[int, ...]:
        """The column named "text", or else the longest with a name like it, after any title."""
        usable = [c for c, name in enumerate(self._folded) if c not in (*labels, *self._set_aside)]
        if found := [c for c in usable if self._folded[c] == "text"]:
            self._refuse_duplicates(found[:1], "--text")
            return (found[0],)
        records = {self._names[c].partition(".")[0] for c in self._nested}
        usable = [c for c in usable if self._names[c] not in records]
        named = [c for c in usable if self._folded[c] in (*TEXT_NAMES, *HEADING_NAMES) and not self._samples[c].numeric]
        bodies = [c for c in named if self._folded[c] in TEXT_NAMES]
        if bodies and self._has_prose(usable):
            bodies = [c for c in bodies if self._samples[c].distinct > 1 or self._samples[c].prose]
        body = max(bodies, key=lambda c: self._samples[c].length, default=None)
        headings = [c for c in named if self._folded[c] in HEADING_NAMES and not self._samples[c].repeats]
        return () if body is None else (*headings[:1], body)

    def _text_by_content(self, labels: tuple[int, ...]) -> tuple[int, ...]:
        usable = [c for c in self._all if c not in (*labels, *self._set_aside) and not self._samples[c].numeric]
        usable = [c for c in usable if self._samples[c].filled or not self._samples[c].values]
        if not usable:
            raise self._error("no column holds text. Pass --text to name one.")
        top = [c for c in usable if c not in self._nested]
        if top and (self._has_prose(top) or not self._has_prose(usable)):
            usable = top
        return (max(usable, key=lambda column: self._samples[column].likeness_to_text),)

    def _has_prose(self, columns: list[int]) -> bool:
        return any(self._samples[column].prose for column in columns)

    def _label_by_content(self, text: tuple[int, ...]) -> tuple[tuple[int, ...], str | None]:
        """The label's column, or else the key of the folders that give it."""
        samples, offer = self._samples, self._context.offer.advice
        if self._context.schema.label_by:
            raise self._error(f"no column is named as a label. If one is the label, pass --label with it.{offer}")
        others = [c for c in self._all if c not in (*text, *self._set_aside)]
        others = [c for c in others if samples[c].filled or not samples[c].values]
        others = [c for c in others if not samples[c].dates and not self._is_index(c)]
        if self._context.schema.grades:
            return (self._grades_by_content(others),), None
        likely = [c for c in others if samples[c].repeats]
        keys = [key for key in self._keys.values() if not _NOT_A_LABEL.fullmatch(key)]
        if len(keys) == 1 and not likely:
            return (), keys[0]
        if not likely and not keys:  # too few rows for a label to recur
            likely = [c for c in others if self._folded[c : c + 1] != ["id"] and samples[c].length <= 100]
        if keys:
            folders = f"If the label is in the folders' names, pass --label {printable(shlex.quote(keys[0]))}."
            self._warnings.append(f"the label is taken from inside the files. {folders}")
        if not likely:
            advice = folders if keys else "Pass --label with its name or position."
            raise self._error(f"no column looks like the label. {advice}{offer}")
        likely = self._likeliest(likely)
        if len(likely) > 1:
            problem = f"columns {abridged([str(c + 1) for c in likely])} could each be the label."
            advice = "Pass --label with its name or position."
            if bits := self._indicators(others):
                advice += f" If each 0/1 column is one label, pass --label {self._flag_value(bits)}."
            raise self._error(f"{problem} {advice}{offer}")
        if self._context.offer.is_likely and self._names and not keys:
            self._doubt(likely[0], is_alone=len(self._all) == len(text) + 1)
        return (likely[0],), None

    def _grades_by_content(self, columns: list[int]) -> int:
        likely = [c for c in columns if self._holds_numbers(c)]
        likely = [c for c in likely if not (self._names and is_named_as_id(self._names[c]))]
        if len(likely) != 1:
            problem = (
                f"columns {abridged([str(c + 1) for c in likely])} could each hold" if likely else "no column holds"
            )
            raise self._error(f"{problem} the grades, which are numbers. Pass --label with its name or position.")
        return likely[0]

    def _doubt(self, guess: int, is_alone: bool) -> None:
        """In files such as `good` and `crawl`, a column that recurs is more often metadata than the label."""
        name = self._flag_value([guess])
        advice = f"If it is the label, pass --label {name}.{self._context.offer.advice}"
        if not is_alone or _METADATA.search(self._names[guess]):
            raise self._error(f"no column is named as a label, and {name} may be only metadata. {advice}")
        self._warnings.append(f"the label is guessed to be {name}. {advice}")

    def _is_index(self, column: int) -> bool:
        """Whether pandas has written its index here. After `concat` or sampling it looks like any other number."""
        name = self._names[column] if self._names else None
        return name is not None and (bool(_INDEX.fullmatch(name)) or (column == 0 and not name))

    def _indicators(self, columns: list[int]) -> list[int]:
        """The columns of 0 and 1, if there are several."""
        bits = [c for c in columns if set(map(as_bit, self._samples[c].filled)) in ({0}, {0, 1})]
        return bits if len(bits) > 1 else []

    def _likeliest(self, likely: list[int]) -> list[int]:
        """The columns without those that are nested, ids, scores or constant, as far as that leaves any."""
        samples, names = self._samples, self._names or [""] * len(self._all)
        likely = [c for c in likely if c not in self._nested] or likely
        likely = [c for c in likely if not (samples[c].ids_or_scores or _NOT_A_LABEL.fullmatch(names[c]))] or likely
        varied = [c for c in likely if samples[c].distinct > 1]
        if not varied or len(self._indicators(likely)) > 2:
            return likely
        if len(varied) == 1 and len(likely) > 1 and len(samples[0].values) >= _WHOLE_FILE:
            constant = self._flag_value([next(c for c in likely if c not in varied)])
            self._warnings.append(
                f"column {constant} has one value in the sample, and so is not taken for the label. If it is the "
                f"label, and the file is sorted by it, pass --label {constant}."
            )
        return varied

    def _is_second_text(self, column: int) -> bool:
        return bool(self._names and _SECOND_TEXT.fullmatch(self._folded[column])) and self._samples[column].words > 1

    def _warn_of_more_text(self, labels: tuple[int, ...], text: tuple[int, ...]) -> None:
        """Point out prose that is not read, such as the second sentence of a pair. The names of classes are none."""
        classes = self._samples[labels[0]].distinct if labels else 1
        unused = [(c, self._samples[c]) for c in self._all if c not in (*labels, *text, *self._set_aside)]
        prose = [c for c, s in unused if (s.prose and s.distinct > classes) or self._is_second_text(c)]
        if prose:
            self._warnings.append(
                f"column {self._flag_value(prose)} also holds text, which is not read. To read it too, pass --text "
                f"{self._flag_value(sorted([*text, *prose]))}."
            )
