"""The forms that data takes between a reader and a learner."""

from fastlearn._data._batch import Batch, Labels, Texts, as_texts, is_missing, stack_texts, texts_in_parts
from fastlearn._data._dataset import Dataset, Examples, MemoryDataset, Progress, stack_examples
from fastlearn._data._matrix import (
    MAX_WIDTH,
    Rows,
    check_matrix,
    entries,
    from_sparse,
    is_sparse,
    stack_rows,
    starts_of,
)
from fastlearn._data._spool import KEY_RANGES, Run, Spool, SpooledDataset, _Draw, make_run, row_keys
