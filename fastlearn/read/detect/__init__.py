"""Guessing, from the first lines of a file, its format, CSV dialect, header, and label and text columns."""

from fastlearn.read.detect._columns import LABEL_NAMES, TEXT_NAMES, ColumnSample, as_name, fold, is_number
from fastlearn.read.detect._dialect import detect_table
from fastlearn.read.detect._format import detect_format, layout_without_columns, refuse_binary, take_head
from fastlearn.read.detect._quoting import choose_quotes
from fastlearn.read.detect._roles import as_spelled, role_of
from fastlearn.read.detect._table import table_layout
