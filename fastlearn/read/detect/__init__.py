"""Guessing, from the first lines of a file, its format, CSV dialect, header, and label and text columns."""

from fastlearn.read.detect._columns import LABEL_NAMES, ColumnChooser, ColumnSample, as_cell, as_name, fold, is_number
from fastlearn.read.detect._dialect import choose_quotes, detect_table
from fastlearn.read.detect._format import detect_format, layout_without_columns, refuse_binary, take_head
