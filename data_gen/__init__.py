"""Seeded, labelled, power-law corpora and click logs for demos, tests and benchmarks.

Run `python -m data_gen --help`.
"""

from data_gen._clicks import click_blocks, write_clicks
from data_gen._corpus import Corpus
from data_gen._formats import FORMATS, count_matrix, tfidf, write
from data_gen._titles import tagged_titles, titles

__all__ = [
    "FORMATS",
    "Corpus",
    "click_blocks",
    "count_matrix",
    "tagged_titles",
    "tfidf",
    "titles",
    "write",
    "write_clicks",
]
