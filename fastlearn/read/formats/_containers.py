"""Zip archives, workbooks and JSON arrays, each unpacked into a format that has a parser."""

import bisect
import contextlib
import csv
import io
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from typing import Any

from fastlearn._system import listed, printable
from fastlearn.errors import DataError
from fastlearn.read._layout import extension
from fastlearn.read._options import FORMAT_BY_EXTENSION
from fastlearn.read.detect import as_name
from fastlearn.read.stream import CHUNK_BYTES, MAX_ROW_BYTES, ByteStream, LineBlock, Source, data_files

ZIP, OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
JSON_ARRAY = re.compile(rb"\s*\[\s*\{")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_BLANKS = re.compile(r"\s*")


def seekable(source: Source, stream: ByteStream, stack: contextlib.ExitStack) -> Any:
    """The stream's bytes as a file, for a format whose index is at its end. A pipe is stored first."""
    if source.path is not None and source.size is not None and not stream.compression:
        return stack.enter_context(source.open())
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 - the stack closes it
    file.writelines(stream.chunks)
    file.seek(0)
    return file


def unzip(name: str, file: Any, stream: ByteStream) -> str | None:
    """Make the stream give the one table in a zip archive, and return its name; or None if this is a workbook."""
    import lzma
    import zipfile

    @contextlib.contextmanager
    def reporting() -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, UnicodeError) as error:
            raise DataError(f"{name}: this zip file is truncated, damaged or locked ({printable(error)}).") from None

    def chunks(member: str) -> Iterator[bytes]:
        with reporting(), archive.open(member) as opened:
            while chunk := opened.read(CHUNK_BYTES):
                stream.consumed = file.tell()
                yield chunk

    with reporting():
        archive = zipfile.ZipFile(file)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return None
    members = data_files([member for member in archive.namelist() if not member.endswith("/")])
    if len(members) != 1:
        tables = [member for member in members if extension(member) in FORMAT_BY_EXTENSION] or members
        raise DataError(
            f"{name}: this zip archive holds {len(members):,} files ({printable(listed(tables, 5))}), not one table. "
            "Unpack it, and give the file or the folder to read."
        )
    stream.unpack("zip", chunks(members[0]))
    return members[0]


class Sheet:
    """One sheet of a workbook, as CSV: the one that is `wanted`, or else the first that has cells."""

    def __init__(self, name: str, file: Any, wanted: str | None) -> None:
        try:
            import python_calamine as calamine
        except ImportError:
            raise DataError(
                f"{name}: this is a workbook. Install fastlearn with its `excel` extra, or save the sheet as CSV."
            ) from None
        file.seek(0)
        try:
            book = calamine.CalamineWorkbook.from_filelike(file)
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            titles = visible if wanted is None else [s for s in book.sheet_names if s.casefold() == wanted.casefold()]
            sheets = [sheet for sheet in map(book.get_sheet_by_name, titles) if sheet.start is not None]
        except calamine.CalamineError as error:
            raise DataError(f"{name}: this is no workbook that can be read ({error}). Save it as CSV.") from None
        if not sheets:
            which = "" if wanted is None else f" '{printable(wanted)}'"
            raise DataError(f"{name}: no sheet{which} has cells. The sheets are: {listed(book.sheet_names, 10)}.")
        self._sheet, self._last_lines = sheets[0], [0]
        self.title = f"sheet '{printable(self._sheet.name)}'"
        others = listed((f"'{printable(sheet.name)}'" for sheet in sheets[1:]), 5)
        self.warning = f"only {self.title} is read, not {others}. For another, pass --sheet." if sheets[1:] else None

    def chunks(self) -> Iterator[bytes]:
        out = io.StringIO()
        writer = csv.writer(out)
        margin = (self._sheet.start or (0, 0))[1]
        for row in self._sheet.to_python(skip_empty_area=False):
            cells = [cell if isinstance(cell, str) else as_name(cell) for cell in row[margin:]]
            writer.writerow(cells)
            self._last_lines.append(self._last_lines[-1] + 1 + sum(cell.count("\n") for cell in cells))
        yield out.getvalue().encode(errors="replace")

    def place(self, line: int) -> str:
        """Where in the sheet a line of the CSV is."""
        return f", row {bisect.bisect_left(self._last_lines, line)}"


def array_as_lines(name: str, blocks: Iterator[LineBlock]) -> Iterator[LineBlock]:
    """The items of a JSON array as JSON Lines, so that line `n` is item `n`. Only a block's worth is held."""
    decode = json.JSONDecoder(strict=False).raw_decode
    text, line, count = "", 1, 0
    expected = "["  # the punctuation that may come next, or "" for an item

    def error(at: int, problem: str) -> DataError:
        return DataError(f"{name}:{line + text.count(chr(10), 0, at)}: this JSON array is not valid: {problem}.")

    for block in blocks:
        if block.invalid_at:
            place = f"{name}:{block.line_at(block.invalid_at[0])}"
            raise DataError(f"{place}: these bytes do not fit the file's encoding. If it has another, pass --encoding.")
        text, at, items = text + block.data.decode(), 0, []
        while (at := _BLANKS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            if expected:
                if text[at] not in expected:
                    raise error(at, f"expected {' or '.join(expected)}, not '{printable(text[at : at + 20].strip())}'")
                expected, at = "[" if text[at] == "]" else "", at + 1
                continue
            try:
                end = decode(text, at)[1]
            except json.JSONDecodeError as problem:
                if problem.pos >= len(text.rstrip()) and len(text) - at < MAX_ROW_BYTES:
                    break  # the item goes on in the next block
                raise error(problem.pos, problem.msg.removesuffix(" at")) from None
            except (ValueError, RecursionError):
                raise error(at, "it is nested too deeply, or has a number that is too long") from None
            items.append(text[at:end].replace("\n", " ") + "\n")
            expected, at = ",]", end
        text, line = text[at:], line + text.count("\n", 0, at)
        if items:
            yield LineBlock("".join(items).encode(), count + 1)
            count += len(items)
    if expected != "[":
        raise error(0, "it ends too early")
