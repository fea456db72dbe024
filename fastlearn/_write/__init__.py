"""Answering the rows of files, and writing the results: what `predict` and `filter` share, and `filter` itself."""

from fastlearn._write._answering import answered
from fastlearn._write._filter import Runner, filter_files, run_here
from fastlearn._write._selection import Selection
from fastlearn._write._sinks import Piece, packaging_for, writing
