"""Seeded, labelled, power-law corpora for demos, tests and benchmarks. Run `python -m data_gen --help`."""

from data_gen._corpus import Corpus
from data_gen._formats import FORMATS, count_matrix, tfidf, write

__all__ = ["FORMATS", "Corpus", "count_matrix", "tfidf", "write"]
