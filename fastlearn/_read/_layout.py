"""How one file is laid out, and what a model remembers of that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastlearn._data import ROLES, TableColumn
from fastlearn._labels import Grades
from fastlearn._read._path_labels import Offer
from fastlearn._reading import FORMATS, LABEL_BY, Quoting, ReadOptions, is_delimiter, is_encoding
from fastlearn._system import listed, printable
from fastlearn._values import MARKS

#: The keys and values of the `key=value` folders that a file is in.
Partition = tuple[tuple[str, str | None], ...]

_MOST_LISTED = 12
_LONGEST_VECTOR = 1 << 20


class Feature(NamedTuple):
    """A column that a model of a whole table reads."""

    position: int
    column: TableColumn
    #: How its numbers or dates are written. A category has "respelled" if its numbers are not all written `plainly`.
    notation: str
    #: Whether its dates had zones in training, and so are taken to UTC. A model of format 3 does not know.
    utc: bool | None = None

    def dump(self) -> dict[str, Any]:
        return {"column": self.position + 1, **self.column._asdict(), "notation": self.notation, "utc": self.utc}

    @classmethod
    def restore(cls, saved: dict[str, Any], width: int) -> "Feature | None":
        match saved:
            case {"column": int(at), "name": str(name), "role": str(role), "size": int(size), "notation": str(way)}:
                sizes = range(1, _LONGEST_VECTOR) if role == "vector" else [int(role in ("number", "date"))]
                if 0 < at <= width and role in ROLES and size in sizes:
                    utc = saved.get("utc")
                    return cls(at - 1, TableColumn(name, role, size), way, None if utc is None else bool(utc))
        return None


@dataclass(frozen=True, kw_only=True)
class _SavedFields:
    """The part of a layout that a model keeps. Columns count from 0."""

    multi_label: bool = False
    label_separator: str = ","
    #: The columns' names; empty with no header.
    names: tuple[str, ...] = ()
    #: The number of columns.
    width: int = 0
    #: The label's column, or a 0/1 column for each of `label_names`.
    label_columns: tuple[int, ...] = ()
    label_names: tuple[str, ...] = ()
    #: The key of the `key=value` folders that give the label, in place of a column.
    label_key: str | None = None
    #: "file" or "folder", if the label is the name of that.
    label_by: str | None = None
    #: Whether label cells are printed lists, such as `['a', 'b']`.
    printed_lists: bool = False
    #: If the labels are 0/1 vectors, their length.
    vector_length: int = 0
    #: If the labels are numbers that stand for names, the names.
    class_names: tuple[str, ...] = ()
    #: If the labels are grades, how those are written.
    grade_notation: str = "plain"
    text: tuple[int, ...] = ()
    #: For a model of a whole table: all the columns that it reads, with the texts among them.
    features: tuple[Feature, ...] = ()
    delimiter: str | None = None
    #: None until a cell shows whether quotes are syntax or text.
    quotes: bool | None = None
    #: Whether cells beyond the last column are part of its text.
    join_extra: bool = False

    @property
    def label(self) -> int | None:
        """The first column of labels."""
        return self.label_columns[0] if self.label_columns else None


@dataclass(frozen=True)
class Layout(_SavedFields):
    """All that a parser needs to know about a file."""

    format: str
    #: Unnamed columns after the text, into which an unquoted delimiter has made it run over.
    overflow: tuple[int, ...] = ()
    #: Whether a space follows each delimiter.
    padded: bool = False
    #: The lines of title above the header, and the line on which the rows start.
    title_lines: int = 0
    first_line: int = 1
    quoting: Quoting = Quoting()  # noqa: RUF009 - it is a tuple
    #: For JSON, the keys that lead to each column.
    paths: tuple[tuple[str, ...], ...] = ()
    #: The label of all this file's rows: its value of `label_key`, or the name that `label_by` asks for.
    path_label: str | None = None
    #: Labels that the model knows by another name. "" is no label.
    renamed: tuple[tuple[str, str], ...] = ()
    #: Punctuation that may follow a fastText label, and is no part of it.
    label_trim: str = ""
    #: What the rows were unpacked from, such as "JSON array".
    container: str | None = None
    sheet: str | None = None
    #: Columns whose cells are carried to the output.
    kept: tuple[int, ...] = ()
    weight: Feature | None = None
    #: The columns that `--features auto` has passed over, each with the reason.
    left_out: tuple[tuple[int, str], ...] = ()
    #: Advice on the columns that are not used.
    hint: str = ""
    #: Doubts about what was detected.
    warnings: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return "table" if self.features else FORMATS[self.format].kind

    @property
    def inputs(self) -> list[int]:
        """The columns that are read, other than the labels."""
        others = (feature.position for feature in (*self.features, self.weight) if feature)
        return list(dict.fromkeys([*self.text, *others]))

    @property
    def prose_among_columns(self) -> list[str]:
        """The texts, by their names as features, if nothing else is read and there is something else to read."""
        has_others = self.width > len({*self.label_columns, *self.inputs, *self.overflow})
        titles = self.names or [f"column {c + 1}" for c in range(self.width)]
        return [titles[c] for c in self.text] if has_others and not self.features else []

    @property
    def title(self) -> str:
        return self.container or FORMATS[self.format].title

    @property
    def label_title(self) -> str:
        """Where the labels are, as messages name it."""
        if self.label_by:
            return f"the {self.label_by}'s name"
        if self.label_key is not None:
            return f"the folders' '{printable(self.label_key, 40)}'"
        return listed(map(self.column, self.label_columns), 8)

    def column(self, position: int) -> str:
        """A column, as messages name it."""
        if self.names and self.names[position]:
            return f"'{printable(self.names[position], 40)}'"
        return f"column {position + 1}"

    def describe(self, storage: str | None) -> str:
        """One line on what was detected."""
        parts = [self.title]
        if self.delimiter:
            if self.delimiter not in ",\t":
                parts.append(f"delimiter {self.delimiter!r}")
            if not self.container:
                quoted = "quoted" if self.quoting.char == '"' else "single quotes"
                parts.append(quoted if self.quotes else "no quoting")
            if self.quoting.escapes:
                parts.append("backslash escapes")
            parts.append("header" if self.names else "no header")
            if self.title_lines:
                parts.append(f"{self.title_lines} line(s) of title left out")
        line = ", ".join([*parts, storage] if storage else parts)
        if self.label_title:
            line += f"; label: {self.label_title}"
        if self.vector_length:
            line += f" (0/1 vectors of {self.vector_length} labels, named by position from 0)"
        elif self.class_names:
            names = (f"{number} = {printable(name, 40)}" for number, name in enumerate(self.class_names))
            line += f" ({listed(names, 20)}{', matched by name' if self.renamed[1:] else ''})"
        if self.text:
            line += f"; text: {', '.join(map(self.column, self.text))}"
        for role, title in zip(ROLES[1:], ("categories", "numbers", "dates", "vectors"), strict=True):
            if own := [self.column(f.position) for f in self.features if f.column.role == role]:
                line += f"; {title}: {listed(own, _MOST_LISTED)}"
        if self.weight:
            line += f"; weight: {self.column(self.weight.position)}"
        if self.overflow:
            line += f" and {len(self.overflow)} unnamed column(s) after it"
        used = {*self.label_columns, *self.inputs, *self.overflow, *self.kept}
        reasons = {column: f" ({reason})" for column, reason in self.left_out}
        unused = [self.column(c) + reasons.get(c, "") for c in range(self.width) if c not in used]
        if unused:
            line += f"; not used: {', '.join(unused[:8])}{', ...' if len(unused) > 8 else ''}"
        return line

    def dump(self, options: ReadOptions, labels: list[str]) -> dict[str, Any]:
        """The layout as a model file stores it, so the keys must never change. Columns count from 1, as for users."""
        rare = {
            "label_columns": [column + 1 for column in self.label_columns] if self.label_names else None,
            "label_names": list(self.label_names),
            "label_key": self.label_key,
            "label_by": self.label_by,
            "printed_lists": self.printed_lists,
            "vector_length": self.vector_length,
            "class_names": list(self.class_names),
            "grade_notation": None if self.grade_notation == "plain" else self.grade_notation,
            "join_extra": self.join_extra,
            "features": [feature.dump() for feature in self.features],
            "weight": self.weight and (self.weight.column.name if self.names else str(self.weight.position + 1)),
        }
        return {key: value for key, value in rare.items() if value} | {
            "format": self.format,
            "kind": self.kind,
            "multi_label": self.multi_label,
            "label_separator": self.label_separator,
            "names": list(self.names),
            "width": self.width,
            "label": None if self.label is None else self.label + 1,
            "text": [column + 1 for column in self.text],
            "delimiter": self.delimiter,
            # These two are kept only if the user gave them: what was detected once can be detected again.
            "quotes": None if options.quotes is None else bool(options.quotes),
            "encoding": options.encoding,
            # A few labels, by which the label column of a file with no header is known again.
            "some_labels": labels[:200] if self.kind != "numeric" else [],
        }


@dataclass(frozen=True)
class TrainingSchema(_SavedFields):
    """How the training file was read. Detection falls back on it where a later file is ambiguous."""

    format: str | None = None
    kind: str | None = None
    encoding: str | None = None
    some_labels: frozenset[str] = frozenset()
    #: The column of weights, if the reader is told that the rows are `weighted` as in training.
    weight: str | None = None
    #: Whether a new model's labels come apart from these rows, so that no column is the label.
    labels_apart: bool = False
    #: The model's classes, if it has `label_by`.
    classes: frozenset[str] = frozenset()
    #: If the labels are grades.
    grades: Grades | None = None

    @classmethod
    def restore(cls, saved: object) -> "TrainingSchema":
        """From `Layout.dump`. It comes out of a model file, so an entry that makes no sense is left out."""
        entries = saved if isinstance(saved, Mapping) else {}

        def get(key: str, kind: type) -> Any:
            return entries[key] if type(entries.get(key)) is kind else None

        def get_list(key: str, kind: type) -> list[Any]:
            items = get(key, list) or []
            return items if all(type(item) is kind for item in items) else []

        width, label, text = get("width", int) or 0, get("label", int) or 0, get_list("text", int)
        names, label_names = get_list("names", str), get_list("label_names", str)
        labels = get_list("label_columns", int)
        if len(labels) != len(label_names) or len(labels) < 2:
            labels, label_names = [label], []
        if not all(0 < column <= width for column in labels):
            labels, label_names = [], []
        features = [Feature.restore(feature, width) for feature in get_list("features", dict)]
        if matrix := get_list("matrix_columns", str):  # a frame that a release of format 3 fitted as a matrix
            features = [Feature(c, TableColumn(name, "number", 1), "plain") for c, name in enumerate(matrix)]
            names, width = matrix, len(matrix)
        return cls(
            features=tuple(filter(None, features)) if all(features) else (),
            weight=get("weight", str) if get("weighted", bool) else None,
            labels_apart=bool(get("labels_apart", bool)),
            format=get("format", str) if get("format", str) in FORMATS else None,
            kind=get("kind", str) if get("kind", str) in ("text", "numeric", "table") else None,
            multi_label=bool(get("multi_label", bool)),
            label_separator=get("label_separator", str) or ",",
            names=tuple(names) if len(names) == width else (),
            width=width,
            label_columns=tuple(column - 1 for column in labels),
            label_names=tuple(label_names),
            label_key=get("label_key", str),
            label_by=get("label_by", str) if get("label_by", str) in LABEL_BY else None,
            grades=Grades.of(entries),
            classes=frozenset(get_list("classes", str)),
            printed_lists=bool(get("printed_lists", bool)),
            vector_length=max(get("vector_length", int) or 0, 0),
            class_names=tuple(get_list("class_names", str)),
            grade_notation=get("grade_notation", str) if get("grade_notation", str) in MARKS else "plain",
            join_extra=bool(get("join_extra", bool)),
            text=tuple(c - 1 for c in text) if all(0 < c <= width and c != label for c in text) else (),
            delimiter=get("delimiter", str) if is_delimiter(get("delimiter", str)) else None,
            quotes=get("quotes", bool),
            encoding=get("encoding", str) if is_encoding(get("encoding", str)) else None,
            some_labels=frozenset(get_list("some_labels", str)),
        )


@dataclass(frozen=True)
class ReadContext:
    """What is known about a file before it is opened: its name, the options, and how training read its file."""

    name: str
    options: ReadOptions
    schema: TrainingSchema
    labelled: bool
    partition: Partition = ()
    #: The name of the file inside an archive.
    member: str | None = None
    #: Runs of lines from all over a large file. Without them, its columns are judged by its head.
    windows: tuple[bytes, ...] = ()
    #: "file" or "folder" if this file's rows are labelled by a name, and that name.
    label_by: str | None = None
    path_label: str | None = None
    offer: Offer = Offer()  # noqa: RUF009 - it is a tuple

    @property
    def holds_labels(self) -> bool:
        """Whether labels are to be found in the rows."""
        return self.labelled and not self.label_by

    def layout(self, format: str, *, lists: bool = False, **fields: Any) -> Layout:
        """A layout with the label settings that apply. `lists` says that the file itself holds lists of labels."""
        asked, separator = self.options.multi_label, self.options.label_separator
        if self.label_by:
            fields |= {"label_by": self.label_by, "label_key": None, "path_label": self.path_label}
        return Layout(
            format,
            multi_label=(lists or self.schema.multi_label) if asked is None else bool(asked),
            label_separator=self.schema.label_separator if separator == "," else separator,
            **fields,
        )

    @property
    def extension(self) -> str:
        return extension(self.member or self.name)


def extension(name: str) -> str:
    """The extension in lower case, under any for compression: "csv" for "A.CSV.gz"."""
    parts = name.lower().rpartition("/")[2].split(".")[1:]
    return next((part for part in reversed(parts) if part not in ("gz", "bz2", "xz", "zst", "zstd")), "")
