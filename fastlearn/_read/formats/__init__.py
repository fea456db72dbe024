"""One parser for each file format, and the opened inputs that run them."""

from fastlearn._read.formats._base import Input, Packaging, ParsedBatch
from fastlearn._read.formats._input import TextInput, open_input
from fastlearn._read.formats._kept import Keeper
from fastlearn._read.formats._kept_rows import RowKeeper
from fastlearn._read.formats._svmlight import parse_svmlight
