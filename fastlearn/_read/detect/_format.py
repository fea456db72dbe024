"""Guessing the format of a text file from its first lines. It loads no kernel, so `predict` starts quickly."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect._columns import text_names
from fastlearn._read.detect._dialect import finds_header, finds_table, splits_evenly
from fastlearn._read.detect._sample import SAMPLE_BYTES
from fastlearn._read.stream import LineBlock, looks_binary
from fastlearn._reading import COLUMN_OPTIONS, FORMAT_BY_EXTENSION, FORMATS, NUMERIC_FORMATS
from fastlearn._values import fold
from fastlearn.errors import DataError, ParameterError

_HEAD_BYTES, _HEAD_LINES, _MAX_HEAD_BYTES = SAMPLE_BYTES, 50, 1 << 25
_SNIFFED_LINES = 200

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LABELS = rf"{_NUMBER}(?:,{_NUMBER})*"
_SVMLIGHT = re.compile(
    rf"\s*(?:{_NUMBER}(?:, ?{_NUMBER})*\s+)?(?:qid:\d+\s+)?-?\d+:[^\s,;|:]+(?:\s+-?\d+:\S*)*\s*(?:#.*)?"
)
_VW = re.compile(rf" *(?:{_LABELS}(?: +{_NUMBER}){{0,2}} +(?:[^\s|]+ *)?\||{_NUMBER}\| |(?:'[^\s']* *)?\|)")
_FASTTEXT = re.compile(r"(?<!\S)__label__[^\s,;|]+(?:,__label__\S+)?(?!\S)")
_FASTTEXT_WITH_COMMA = re.compile(r"^__label__[^\s,;|]+[,;] |" + _FASTTEXT.pattern)
_SURELY_A_ROW = re.compile(r"^\s*\{|__label__|\d:|\d \||[^\s,;|] +[^\s,;|]+ +[^\s,;|]")
_LABEL_LIST = re.compile(rf"\s*{_NUMBER}, ?{_NUMBER}")
# The Extreme Classification Repository starts a file with its numbers of rows, features and labels.
_COUNTS = re.compile(rb"\s*\d+ +\d+ +\d+ *\r?\n")
_TABLE_EXTENSIONS = (*FORMATS["csv"].extensions, *FORMATS["tsv"].extensions)
_NOT_TEXT = (
    (rb"PK\x03\x04", "a zip archive. Unpack it"),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive. Unpack it"),
    (rb"\x04\x22\x4d\x18", "an LZ4 file. Unpack it with `lz4 -d`"),
    (rb"\xff\x06\0\0sNaPpY", "a Snappy file. Unpack it"),
    (rb"SQLite format 3\0", "an SQLite database. Export a table with `sqlite3 -csv -header`"),
    (rb"\x80[\x04\x05]\x95|\x80[\x02\x03][c\]}]", "a pickle. Load it in Python, and save it as Parquet"),
    (rb"\x93NUMPY|\x89HDF", "a NumPy or HDF5 file. Load it in Python, and use Model.fit"),
    (rb"Obj\x01|ORC[\0-\x1f]", "an Avro or ORC file. Save it as Parquet"),
    (rb"<stata_dta>|\$FL[23]@|RD[AX][23]\n|X\n\0\0\0", "a Stata, SPSS or R file. Save it as CSV"),
    (rb"(?s).{257}ustar[\0 ]", "a tar archive. Unpack it, and give the folder or the files"),
    (rb"(?s)ARROW1\0\0|\xff{4}..\0\0\x10\0", "an Arrow file. Save it as Parquet"),
    (rb"%PDF-\d", "a PDF file. Extract its text"),
)
_NOT_TABLES = (
    (
        r"(?i)@relation\s",
        "an ARFF file. Keep only the lines after @data, which are CSV: `sed '1,/^@[dD][aA][tT][aA]/d' FILE`",
    ),
    (r"(?i)<\?xml\s|<!doctype html|<html[\s>]", "XML or HTML. Load it with pandas, and save it as CSV"),
    (r"-- (MySQL|MariaDB|PostgreSQL database) dump", "an SQL dump. Load it, and export the table as CSV"),
)


def refuse_binary(name: str, start: bytes) -> None:
    for magic, what in _NOT_TEXT:
        if re.match(magic, start):
            raise DataError(f"{name}: this is {what}.")


def take_head(blocks: Iterator[LineBlock], context: ReadContext, live: bool) -> list[LineBlock]:
    """The first blocks: enough to detect the layout by, but on a live pipe only what has arrived."""
    head: list[LineBlock] = []
    size = 0
    for block in blocks:
        head.append(block)
        size += len(block.data)
        if live and size < _HEAD_BYTES:
            lines = _lines(b"".join(block.data for block in head))
            # One line of short cells may be a header or a row, which only the next line tells.
            if not context.labelled or len(lines) > 1 or (lines and _SURELY_A_ROW.search(lines[0])):
                break
        elif size >= _MAX_HEAD_BYTES or (size >= _HEAD_BYTES and block.line_at(_HEAD_BYTES) > _HEAD_LINES):
            break
    return head


def detect_format(context: ReadContext, head: bytes) -> str | None:
    """The format of the file that starts with these lines, or None if they hold no rows."""
    lines = _lines(head)
    format = context.options.format
    has_empty_rows = not context.labelled and format in ("csv", "tsv") and b"\t" in head
    blank_lines_are_rows = not context.labelled and context.schema.kind in (None, "text") and format in (None, "text")
    if not (lines or has_empty_rows or blank_lines_are_rows):
        return None
    if format is not None:
        return format
    if looks_binary(head) and not context.options.delimiter:
        raise DataError(f"{context.name}: this is binary data, not text. If it is text, pass --format.")
    first = next((line.strip() for line in lines if not line.startswith("%") and line != "--"), "")
    for start, what in _NOT_TABLES if context.holds_labels else _NOT_TABLES[:1]:
        if re.match(start, first) and (context.holds_labels or context.extension == "arff"):
            raise DataError(f"{context.name}: this is {what}.")
    return _sniff(context, lines) if context.holds_labels else _sniff_unlabelled(context, lines)


def layout_without_columns(context: ReadContext, head: bytes, format: str) -> Layout:
    """The layout of a file whose format leaves no label or text column to choose."""
    if format == "text" and context.holds_labels:
        problem = "plain text has no labels, and they are needed here."
        raise DataError(f"{context.name}: {problem} Pass another --format.{context.offer.advice}")
    layout = context.layout(format, lists=format in NUMERIC_FORMATS and any(map(_LABEL_LIST.match, _lines(head))))
    if format == "svmlight" and (counts := _COUNTS.match(head)):
        layout = context.layout(format, lists=True, first_line=counts[0].count(b"\n") + 1)
    if format == "fasttext" and not any(label.endswith((",", ";")) for label in context.schema.some_labels):
        layout = replace(layout, label_trim=",;")
    given = [name for name in COLUMN_OPTIONS if context.options.columns(name)]
    if context.labelled and given and not (context.label_by and given == ["text"]):  # that is for the other files
        flags = "--label or --text" if given[0] in ("label", "text") else f"--{given[0]}"
        raise ParameterError(
            f"{context.name} is read as {layout.title}, which has no columns for {flags} to name. "
            "Leave them out, or pass --format."
        )
    return layout


def _lines(head: bytes) -> list[str]:
    """The first lines that are not blank. Long ones lose the words in their middle."""
    lines: list[str] = []
    at = 0
    while at < len(head) and len(lines) < _SNIFFED_LINES:
        end = head.find(b"\n", at)
        line = head[at:end]
        if len(line) > 2000:
            line = line[:1000].rsplit(b" ", 1)[0] + b" " + line[-1000:].split(b" ", 1)[-1]
        if line.strip():
            lines.append(line.decode(errors="replace").rstrip("\r"))
        at = end + 1
    return lines


def _most(fits: Callable[[str], object], lines: list[str]) -> bool:
    """Whether half the lines fit, so that a broken line is reported as such and does not change the format."""
    return 2 * sum(1 for line in lines if fits(line)) >= len(lines) > 0


def _sniff(context: ReadContext, lines: list[str]) -> str:
    options = context.options
    if options.delimiter or options.quote_char or options.header is not None or options.quotes is not None:
        return "csv"
    if _most(re.compile(r'\s*\{\s*"').match, lines) or re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:3])):
        return "jsonl"
    if finds_header(context, lines):
        return "csv"
    # A model that has learned the prefix as part of its classes has read such lines as CSV.
    as_csv = any(label.startswith("__label__") for label in context.schema.some_labels)
    if _most((_FASTTEXT if as_csv else _FASTTEXT_WITH_COMMA).search, lines):
        return "fasttext"
    rows = [line for line in lines if not line.lstrip().startswith("#") and not re.fullmatch(rf"\s*{_LABELS}\s*", line)]
    if context.extension in _TABLE_EXTENSIONS and splits_evenly(lines):
        return FORMAT_BY_EXTENSION[context.extension]
    if context.extension not in _TABLE_EXTENSIONS and _most(_VW.match, rows):
        return "vw"
    if _most(_SVMLIGHT.fullmatch, rows):
        return "svmlight"
    if context.schema.format in NUMERIC_FORMATS and context.extension not in _TABLE_EXTENSIONS:
        return context.schema.format
    format = FORMAT_BY_EXTENSION.get(context.extension, "csv")
    return "csv" if format == "parquet" else format  # real Parquet is recognised by its first bytes


def _sniff_unlabelled(context: ReadContext, lines: list[str]) -> str:
    """Any line can be a document, so input for prediction is plain text unless it is clearly something else."""
    options, schema = context.options, context.schema
    if not lines:
        return "text"
    format = _sniff(context, lines)
    if schema.features:
        return format
    if schema.kind == "numeric":
        return format if format in NUMERIC_FORMATS or schema.format is None else schema.format
    if format == "jsonl":
        expected = "jsonl" in (schema.format, FORMAT_BY_EXTENSION.get(context.extension)) or options.text is not None
        keys = map(fold, re.findall(r'"([^"]*)"\s*:', "".join(lines[:20]) if lines[0].strip() == "[" else lines[0]))
        return "jsonl" if expected or text_names(context).intersection(keys) else "text"
    if format == "fasttext" or (format in NUMERIC_FORMATS and (schema.kind is None or len(lines) >= 10)):
        return format
    named = None if context.label_by and context.extension == "txt" else options.text  # it is for the other files
    given = (options.delimiter, options.header, options.quotes, named, options.label)
    if any(option is not None for option in given) or context.extension in _TABLE_EXTENSIONS:
        return "csv"
    return "csv" if finds_table(context, lines) else "text"
