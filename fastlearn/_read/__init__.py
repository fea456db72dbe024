"""Labelled files of every common format, streamed as batches."""

from fastlearn._read._api import load_svmlight, read_batches
from fastlearn._read._files import Files
from fastlearn._read.formats import Input, Packaging
from fastlearn._read.stream import Source, Unchanged, check_output, stored

__all__ = ["load_svmlight", "read_batches"]
