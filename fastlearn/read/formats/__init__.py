"""One parser for each file format, and the opened inputs that run them."""

from fastlearn.read.formats._base import Input, ParsedBatch
from fastlearn.read.formats._input import TextInput, open_input
from fastlearn.read.formats._kept import Keeper
from fastlearn.read.formats._svmlight import parse_svmlight
