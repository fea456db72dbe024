"""Zip archives and JSON arrays, each unpacked into a format that has a parser."""

import contextlib
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from typing import Any

from fastlearn._read._layout import extension
from fastlearn._read.stream import CHUNK_BYTES, MAX_ROW_BYTES, ByteStream, LineBlock, Source, data_files
from fastlearn._reading import FORMAT_BY_EXTENSION
from fastlearn._system import listed, printable
from fastlearn.errors import DataError

ZIP, OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
JSON_ARRAY = re.compile(rb"\s*\[\s*\{")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_BLANKS = re.compile(r"\s*")


def seekable(source: Source, stream: ByteStream, stack: contextlib.ExitStack) -> Any:
    """The stream's bytes as a file, for a format whose index is at its end. A pipe is stored first."""
    if source.path is not None and source.size is not None and not stream.compressions:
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
