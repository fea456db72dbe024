"""From what the user names to blocks of UTF-8 lines, and the kernels that search and split such blocks."""

from fastlearn._read.stream import _scan as scan
from fastlearn._read.stream._blocks import BLOCK_BYTES, MAX_ROW_BYTES, Decoder, LineBlock, looks_binary
from fastlearn._read.stream._cells import NEVER_CLOSES, NULL_MARKER, TEXT_AFTER_QUOTE, Cells, split_cells
from fastlearn._read.stream._changes import Unchanged
from fastlearn._read.stream._compression import CHUNK_BYTES, ByteStream
from fastlearn._read.stream._folders import data_files
from fastlearn._read.stream._scan import NEWLINE, QUOTE, RETURN, SPACE, byte_at, is_blank, skip_blanks
from fastlearn._read.stream._sources import Source, check_output, expand_sources, stored
