"""Guessing, from a sample of a file, its format, CSV dialect, header, and label and text columns."""

from fastlearn._read.detect._columns import LABEL_NAMES, TEXT_NAMES, ColumnSample, as_name, count_known_names
from fastlearn._read.detect._dialect import detect_table
from fastlearn._read.detect._format import detect_format, layout_without_columns, refuse_binary, take_head
from fastlearn._read.detect._header import TITLE_ROWS, Heading
from fastlearn._read.detect._quoting import choose_quotes
from fastlearn._read.detect._roles import is_named_as_amount, is_named_as_id
from fastlearn._read.detect._sample import SAMPLE_BYTES, SAMPLE_ROWS, read_windows, spread, spread_runs
from fastlearn._read.detect._table import table_layout
