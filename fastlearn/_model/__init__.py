"""The front: `Model`, and getting one from labelled files or from a model file.

Training, reading, reports and clusters are imported when first used, so that serving a model loads none of them.
"""

from fastlearn._model._frames import first_batch as first_batch
from fastlearn._model._functions import compare, describe, load, train
from fastlearn._model._functions import new_model as new_model
from fastlearn._model._functions import settings_for as settings_for
from fastlearn._model._grading import graded_files as graded_files
from fastlearn._model._model import Model
from fastlearn._model._model import fitted as fitted
from fastlearn._model._order import periods as periods
from fastlearn._model._order import ranks_in_time as ranks_in_time

__all__ = ["Model", "compare", "describe", "load", "train"]
