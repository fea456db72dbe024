"""The format of a text file, from its first lines. Only a table needs a kernel for that."""

import re
from collections.abc import Iterator

from fastlearn.errors import DataError, ParameterError
from fastlearn.read._layout import NUMERIC_FORMATS, Layout, Request
from fastlearn.read.detect._columns import TEXT_NAMES, Sample, count_known_names, fold
from fastlearn.read.stream._blocks import Block, looks_binary

_HEAD_BYTES, _HEAD_LINES, _MOST_HEAD_BYTES = 1 << 20, 50, 1 << 25
_SNIFFED_LINES = 200

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LABELS = rf"{_NUMBER}(?:,{_NUMBER})*"
_SVMLIGHT = re.compile(rf"\s*(?:{_LABELS}\s+)?(?:qid:\d+\s+)?-?\d+:\S+(?:\s+-?\d+:\S*)*\s*(?:#.*)?")
_VW = re.compile(rf" *(?:{_LABELS}(?: +{_NUMBER}){{0,2}} +(?:[^\s|]+ *)?\||{_NUMBER}\| |(?:'\S* *)?\|)")
_FASTTEXT = re.compile(r"(?<!\S)__label__[^\s,;|]+(?:,__label__\S+)?(?!\S)")
_SURELY_A_ROW = re.compile(r"^\s*\{|__label__|\d:|\d \||[^\s,;|] +[^\s,;|]+ +[^\s,;|]")
_LABEL_LIST = re.compile(rf"\s*{_NUMBER},{_NUMBER}")
_TABLE_EXTENSIONS = ("csv", "tsv", "psv", "tab")
_EXTENSIONS = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("svm", "svmlight", "libsvm"), "svmlight"),
    "vw": "vw",
}
DATA_EXTENSIONS = (*_TABLE_EXTENSIONS, *_EXTENSIONS, "parquet", "pq")
_NOT_TEXT = (
    (rb"PK\x03\x04", "a zip archive or an Excel workbook. Unpack it, or save the sheet as CSV"),
    (rb"\xd0\xcf\x11\xe0", "an Office file. Save the sheet as CSV"),
    (rb"(?s).{257}ustar[\0 ]", "a tar archive. Unpack it, and give the folder or the files"),
    (rb"ARROW1\0\0", "an Arrow file. Save it as Parquet"),
    (rb"%PDF-\d", "a PDF file. Extract its text"),
)


def refuse_binary(name: str, start: bytes) -> None:
    for magic, what in _NOT_TEXT:
        if re.match(magic, start):
            raise DataError(f"{name}: this is {what}.")


def take_head(blocks: Iterator[Block], request: Request, live: bool) -> list[Block]:
    """The first blocks: enough to detect the layout by, but on a live pipe only what has arrived."""
    head: list[Block] = []
    size = 0
    for block in blocks:
        head.append(block)
        size += len(block.data)
        if live and size < _HEAD_BYTES:
            lines = _lines(b"".join(block.data for block in head))
            # One line of short cells may be a header or a row, which only the next line tells.
            if not request.labelled or len(lines) > 1 or (lines and _SURELY_A_ROW.search(lines[0])):
                break
        elif size >= _MOST_HEAD_BYTES or (size >= _HEAD_BYTES and block.line_at(_HEAD_BYTES) > _HEAD_LINES):
            break
    return head


def detect(request: Request, head: bytes) -> Layout | None:
    """The layout of the file that starts with these lines, or None if they hold no rows."""
    lines = _lines(head)
    format = request.options.format
    has_empty_rows = not request.labelled and format in ("csv", "tsv") and b"\t" in head
    if not (lines or has_empty_rows) and (
        request.labelled or request.like.kind == "numeric" or format not in (None, "text")
    ):
        return None
    if format is None:
        if looks_binary(head) and not request.options.delimiter:
            raise DataError(f"{request.name}: this is binary data, not text. If it is text, pass --format.")
        format = _sniff(request, lines) if request.labelled else _sniff_unlabelled(request, lines)
    if format in ("csv", "tsv"):
        from fastlearn.read.detect._dialect import detect_table

        return detect_table(request, head)
    if format == "jsonl":
        from fastlearn.read.formats._jsonl import detect_keys

        return detect_keys(request, head)
    if format == "text" and request.labelled:
        raise DataError(f"{request.name}: plain text has no labels, and they are needed here. Pass another --format.")
    layout = request.layout(format, lists=format in NUMERIC_FORMATS and any(map(_LABEL_LIST.match, lines)))
    if request.labelled and (request.options.label is not None or request.options.text is not None):
        raise ParameterError(
            f"{request.name} is read as {layout.title}, which has no columns for --label or --text to name. "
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
        lines += [line.decode(errors="replace").rstrip("\r")] * bool(line.strip())
        at = end + 1
    return lines


def _most(pattern: re.Pattern[str], lines: list[str], how: str = "match") -> bool:
    """Whether half the lines fit, so that a broken line is reported as such and does not change the format."""
    return 2 * sum(1 for line in lines if getattr(pattern, how)(line)) >= len(lines) > 0


def _sniff(request: Request, lines: list[str]) -> str:
    options = request.options
    if options.delimiter or options.header is not None or options.quotes is not None:
        return "csv"
    if _most(re.compile(r'\s*\{\s*"'), lines) or re.match(r'\s*(\[\s*)?\{\s*"', "".join(lines[:3])):
        return "jsonl"
    if _has_header(request, lines):
        return "csv"
    if _most(_FASTTEXT, lines, "search"):
        return "fasttext"
    rows = [line for line in lines if not line.lstrip().startswith("#") and not re.fullmatch(rf"\s*{_LABELS}\s*", line)]
    if request.extension not in _TABLE_EXTENSIONS and _most(_VW, rows):
        return "vw"
    if _most(_SVMLIGHT, rows, "fullmatch"):
        return "svmlight"
    if request.like.format in NUMERIC_FORMATS and request.extension not in _TABLE_EXTENSIONS:
        return request.like.format
    return _EXTENSIONS.get(request.extension, "csv")


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip().strip('"') for cell in line.split(delimiter)]


def _delimiters(request: Request) -> list[str]:
    return list(dict.fromkeys([request.like.delimiter or "\t", *"\t,;|"]))


def _has_header(request: Request, lines: list[str]) -> bool:
    """Whether one of the first lines holds two known column names."""
    rows = (_cells(line, delimiter) for line in lines[:20] if len(line) < 1000 for delimiter in _delimiters(request))
    return any(count_known_names(request, row) > 1 for row in rows)


def _sniff_unlabelled(request: Request, lines: list[str]) -> str:
    """Any line can be a document, so input for prediction is plain text unless it is clearly something else."""
    options, like = request.options, request.like
    if not lines:
        return "text"
    format = _sniff(request, lines)
    if like.kind == "numeric":
        return format if format in NUMERIC_FORMATS or like.format is None else like.format
    if format == "jsonl":
        named = like.format == "jsonl" or _EXTENSIONS.get(request.extension) == "jsonl" or options.text is not None
        return "jsonl" if named or _has_text_key(request, lines[0]) else "text"
    if format == "fasttext" or (format in NUMERIC_FORMATS and (like.kind is None or len(lines) >= 10)):
        return format
    told = (options.delimiter, options.header, options.quotes, options.text, options.label)
    if any(option is not None for option in told) or request.extension in _TABLE_EXTENSIONS:
        return "csv"
    return "csv" if any(_is_table(request, lines, delimiter) for delimiter in _delimiters(request)) else "text"


def _has_text_key(request: Request, line: str) -> bool:
    return bool(_text_names(request).intersection(map(fold, re.findall(r'"([^"]*)"\s*:', line))))


def _text_names(request: Request) -> set[str]:
    like = request.like
    return {*TEXT_NAMES, *(fold(like.names[column]) for column in like.text if like.names)}


def _is_table(request: Request, lines: list[str], delimiter: str) -> bool:
    """Whether input with no telling name has a header, or labels where a table has them."""
    like = request.like
    rows = [_cells(line, delimiter) for line in lines]
    wide = [row for row in rows if len(row) > 1]
    # "Text, call or write" is a document: prose puts a space after its commas, and tables seldom do.
    spaced = [line.partition(delimiter)[2][:1] == line.rpartition(delimiter)[2][:1] == " " for line in lines]
    is_prose = delimiter != "\t" and 2 * sum(spaced) > len(wide)
    if _names_the_text(request, rows, is_prose):
        return True
    if len(wide) < 0.8 * len(rows) or (is_prose and len(rows) < 10):
        return False
    for column in {0, -1, like.label or 0}:
        cells = Sample([row[column] for row in wide if column < len(row)])
        if 2 * sum(cell in like.some_labels for cell in cells.values) > len(rows):
            return True
        # A model knows only the labels at the head of its training file, which may have been sorted.
        usual = delimiter in ("\t", like.delimiter) or not like.some_labels
        recurring = cells.repeats and cells.words < 2 and cells.distinct < len(set(lines))
        if usual and recurring and len(rows) >= 10 and not is_prose:
            return True
    # The training file's columns, with or without its label.
    widths = {len(row) for row in wide}
    return delimiter == like.delimiter == "\t" and like.width > 2 and widths in ({like.width}, {like.width - 1})


def _names_the_text(request: Request, rows: list[list[str]], is_prose: bool) -> bool:
    """Whether one of the first rows is a header with a text column."""
    for i, row in enumerate(rows[:20]):
        known, below = count_known_names(request, row), rows[i + 1 :]
        if len(row) < 2 or not known or not _text_names(request).intersection(map(fold, row)):
            continue
        if i == 0 and not is_prose and (known > 1 or 2 * sum(len(other) > 1 for other in below) >= len(below) > 0):
            return True
        if known > 1 and 2 * sum(len(other) == len(row) for other in below) > len(below):
            return True
    return False
