"""Guessing, from a sample of a file, its format, CSV dialect, header, and label and text columns."""

from fastlearn.read.detect._columns import LABEL_NAMES, TEXT_NAMES, ColumnSample, as_name, count_known_names
from fastlearn.read.detect._dialect import detect_table
from fastlearn.read.detect._format import detect_format, layout_without_columns, refuse_binary, take_head
from fastlearn.read.detect._header import TITLE_ROWS, Heading
from fastlearn.read.detect._quoting import choose_quotes
from fastlearn.read.detect._roles import is_named_as_amount, is_named_as_id
from fastlearn.read.detect._sample import SAMPLE_BYTES, SAMPLE_ROWS, read_windows, spread, spread_runs
from fastlearn.read.detect._table import table_layout
