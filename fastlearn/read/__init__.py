"""Labelled files of every common format, streamed as batches."""

from fastlearn.read._api import load_svmlight, read_batches

__all__ = ["load_svmlight", "read_batches"]
