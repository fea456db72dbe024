"""Numbers, dates and vectors, from the cells that spell them."""

from fastlearn._read.values._cells import Grid, parse_strings, read_cell, read_values
from fastlearn._read.values._numbers import read_integer, read_number
