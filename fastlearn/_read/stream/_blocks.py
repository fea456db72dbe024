"""From chunks of bytes to blocks of whole lines in UTF-8, each knowing its place in the file."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._read.stream._compression import PAUSE
from fastlearn._read.stream._scan import is_utf8, survey
from fastlearn._system import block_size
from fastlearn.errors import DataError

BLOCK_BYTES = 4_000_000
MAX_ROW_BYTES = 1 << 28
_KERNEL_BYTES = 1 << 25  # Python checks this many bytes in the time that loading a kernel takes

_CONTEXT_BYTES = 1000  # the text before the first byte beyond ASCII also tells the language
_WIDE = ("utf-16", "utf-32", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_MARKS = {"\ufeff".encode(codec): codec for codec in ("utf-8", *_WIDE[2:])}
# Given every encoding that it knows, chardet takes ordinary Western text for DOS or Macintosh code pages.
_CODE_PAGES = (*(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))), "gb18030", "big5")
# What cannot be decoded becomes a lone surrogate, and so invalid UTF-8, which is then reported with its line.
_MARK = "fastlearn.mark"
codecs.register_error(_MARK, lambda error: ("\udcff", error.end))  # type: ignore[attr-defined]


class LineBlock(NamedTuple):
    """Whole lines. Each ends in a line feed, which may follow a carriage return."""

    data: bytes
    #: The number of its first line.
    line: int
    #: For each line with bytes that are not valid in the file's encoding, the offset of the first.
    invalid_at: tuple[int, ...] = ()
    #: Where it starts in the stream of bytes, unless it has been changed since.
    position: int | None = None

    @property
    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    def count_bytes(self, wanted: bytes, stop: int | None = None) -> int:
        """How many bytes before `stop` are among `wanted`."""
        data, step = self.array[:stop], 1 << 18  # each comparison's result then stays in the cache
        pieces = [data[at : at + step] for at in range(0, data.size, step)]
        return sum(int(np.count_nonzero(piece == byte)) for byte in wanted if byte in self.data for piece in pieces)

    def line_at(self, offset: int) -> int:
        return self.line + self.data.count(b"\n", 0, offset)

    def ending_rows_at(self, returns: bytes) -> "LineBlock":
        """The block with a line feed for each carriage return that the pattern matches, for mixed line ends."""
        return self._replace(data=re.sub(returns, b"\n", self.data)) if b"\r" in self.data else self

    def tail(self, offset: int) -> "LineBlock":
        invalid_at = tuple(at - offset for at in self.invalid_at if at >= offset)
        position = None if self.position is None else self.position + offset
        return LineBlock(self.data[offset:], self.line + self.count_bytes(b"\n", offset), invalid_at, position)

    def followed_by(self, other: "LineBlock") -> "LineBlock":
        invalid_at = self.invalid_at + tuple(len(self.data) + at for at in other.invalid_at)
        position = None if other.position is None else self.position
        return LineBlock(self.data + other.data, self.line, invalid_at, position)


def looks_binary(data: bytes) -> bool:
    """Whether decoded data starts with more control characters than text has. Random bytes have 8% of these."""
    sample = data[:4096]
    return len(re.findall(rb"[\x01-\x08\x0e-\x1a]", sample)) > max(4, len(sample) // 30)


class Decoder:
    """Turns one file into blocks. `trained` is the encoding to take, in place of a guess, if it is not UTF-8."""

    def __init__(self, name: str, encoding: str | None, trained: str | None = None) -> None:
        self._name = name
        self._trained = trained if _codec(trained) not in ("utf-8", *_WIDE) else None
        self._position, self._line, self._size = 0, 1, block_size(BLOCK_BYTES)
        #: None for as long as every byte has been ASCII.
        self.encoding = _codec(encoding)
        #: Whether `encoding` is a code page that was guessed.
        self.guessed = False
        #: Whether a carriage return alone ends a line. None until the first line has ended.
        self.lone_returns: bool | None = None
        #: Whether the bytes are decoded before they are cut into lines, and not a block at a time.
        self.transcoded = False
        #: The byte-order mark that was dropped.
        self.mark = b""

    def continue_from(self, encoding: str | None) -> None:
        """Prepare to read a shard, whose file was found to have `encoding` and to end its lines in line feeds."""
        self.lone_returns = False
        if self.encoding is None and encoding is not None:
            self.encoding, self.guessed = encoding, encoding not in ("utf-8", self._trained)

    def blocks(self, start: bytes, chunks: Iterator[bytes]) -> Iterator[LineBlock]:
        """The file's blocks. `start` is its first bytes, which `chunks` also holds."""
        held: list[bytes] = []
        size, last = 0, -1  # `held[last]` has the latest line end
        for chunk in self._with_line_feeds(self._ascii_compatible(start, chunks)):
            held.append(chunk)
            size += len(chunk)
            last = len(held) - 1 if b"\n" in chunk else last
            if last >= 0 and (size >= self._size or chunk == PAUSE):
                cut = held[last].rfind(b"\n") + 1
                whole = held[last] if cut == len(held[last]) else memoryview(held[last])[:cut]
                data = b"".join([*held[:last], whole])  # a lone chunk of whole lines is not copied
                held, size, last = list(filter(None, [held[last][cut:], *held[last + 1 :]])), size - len(data), -1
                yield self._next_block(data)
            elif last < 0 and size > MAX_ROW_BYTES:
                limit = f"{MAX_ROW_BYTES >> 20} MB, which is the limit"
                raise DataError(f"{self._name}:{self._line}: this line is over {limit}.")
        if rest := b"".join(held):
            yield self._next_block(rest if rest.endswith(b"\n") else rest + b"\n")

    def _next_block(self, data: bytes) -> LineBlock:
        block = LineBlock(data, self._line, (), None if self.transcoded or self.lone_returns else self._position)
        large = self._position > _KERNEL_BYTES
        lines, is_ascii = survey(block.array) if large else (block.count_bytes(b"\n"), data.isascii())
        self._position, self._line = self._position + len(data), self._line + lines
        return block if is_ascii or (large and self.encoding == "utf-8" and is_utf8(data)) else self._in_utf8(block)

    def document(self, data: bytes) -> LineBlock:
        """A whole file as one block, with its line ends as they are."""
        block = LineBlock(b"".join(self._ascii_compatible(data[:1024], iter([data]))), 1)
        return block if block.data.isascii() else self._in_utf8(block)

    def encoded(self, lines: bytes) -> bytes:
        """The reverse of decoding, for lines of the blocks so far."""
        lines = lines.replace(b"\n", b"\r") if self.lone_returns else lines
        codec = _MARKS.get(self.mark, self.encoding or "utf-8")
        return lines if codec == "utf-8" else lines.decode().encode(codec, "backslashreplace")

    def _drops(self, codec: str) -> bool:
        """Whether the file's codec takes that one's mark for a mark. With a stated byte order, it is a character."""
        return self.encoding == codec.removesuffix("-le").removesuffix("-be")

    def _ascii_compatible(self, start: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Drop UTF-8's byte-order mark, and transcode a file whose encoding is known from the outset."""
        skip = self._position = len(start) - len(start.removeprefix(codecs.BOM_UTF8))
        if skip:
            self.encoding = "utf-8"
        elif (b"\0" in start or start.startswith((codecs.BOM_LE, codecs.BOM_BE))) and (guess := _guess(start)) in _WIDE:
            self.encoding = guess
        elif self.encoding in _WIDE[:2]:  # these codecs insist on a mark
            self.encoding += "-le"
        self.transcoded = self.encoding not in (None, "utf-8")
        self.mark = next((mark for mark, codec in _MARKS.items() if start.startswith(mark) and self._drops(codec)), b"")
        decode = codecs.getincrementaldecoder(self.encoding or "utf-8")(_MARK).decode
        for chunk in chunks:
            data, skip = chunk[skip:], 0
            if self.transcoded:
                data = decode(data).encode(errors="surrogatepass")
            if data or not chunk:
                yield data
        if rest := decode(b"", True):
            yield rest.encode(errors="surrogatepass")

    def _with_line_feeds(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Translate the line ends of a file that has carriage returns for them. In other files, those are text."""
        after_return, held = False, b""
        for chunk in chunks:
            if self.lone_returns is None and (held or b"\n" in chunk or b"\r" in chunk):
                if not held and b"\n" not in chunk and chunk.find(b"\r") == len(chunk) - 1:
                    held = chunk  # the next chunk may start with a line feed
                    continue
                self.lone_returns = _has_lone_returns(held + chunk)
                if held:
                    yield held[:-1] + b"\n" if self.lone_returns else held
                    after_return, held = True, b""
            if self.lone_returns and chunk:
                chunk, after_return = chunk.removeprefix(b"\n") if after_return else chunk, chunk.endswith(b"\r")
                if not (chunk := chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
                    continue
            yield chunk
        if held:
            yield held

    def _in_utf8(self, block: LineBlock) -> LineBlock:
        """The file's first bytes beyond ASCII decide its encoding, wherever they come."""
        data = block.data
        if self.encoding in (None, "utf-8") or self.transcoded:
            invalid_at = _find_invalid(data)
            if self.encoding or not invalid_at or _is_damaged_utf8(data):
                self.encoding = self.encoding or "utf-8"
                return block._replace(invalid_at=invalid_at)
            self.encoding = self._trained or _guess(data[max(0, invalid_at[0] - _CONTEXT_BYTES) :])
            self.guessed = self.encoding not in ("utf-8", self._trained)
        data = data.decode(self.encoding or "utf-8", _MARK).encode(errors="surrogatepass")
        return LineBlock(data, block.line, _find_invalid(data))


def _guess(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=("utf-8", *_WIDE, *_CODE_PAGES))
    return _codec(found["encoding"]) or "utf-8"


def _has_lone_returns(chunk: bytes) -> bool:
    """Whether the first and the last line end are carriage returns. Line feeds between them are inside cells."""
    first, last = chunk.find(b"\n"), chunk.rfind(b"\n")
    return first < 0 or (b"\r" in chunk[:first].rstrip(b"\r") and b"\r" in chunk[last:])


def _codec(encoding: str | None) -> str | None:
    return encoding and codecs.lookup(encoding).name.removesuffix("-sig")


def _is_damaged_utf8(data: bytes) -> bool:
    """Whether valid characters beyond ASCII are as many as the invalid ones. Other encodings form few by chance."""
    text = data.decode(errors="replace")
    return 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore"))


def _find_invalid(data: bytes) -> tuple[int, ...]:
    """The first byte that is not UTF-8 in each line that has one."""
    found, at, view = [], 0, memoryview(data)
    while at < len(data):
        stop = at + (1 << 14)  # the decoded piece, which is thrown away, then stays in the cache
        try:
            at += codecs.utf_8_decode(view[at:stop], "strict", stop >= len(data))[1]
        except UnicodeDecodeError as error:
            found.append(at + error.start)
            at = data.find(b"\n", found[-1]) + 1 or len(data)
    return tuple(found)
