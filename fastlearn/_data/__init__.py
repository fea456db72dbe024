"""The forms that data takes between a reader and a learner."""

from fastlearn._data._batch import Batch, Inputs, Labels, rebatch
from fastlearn._data._census import Census, Split, strata_of
from fastlearn._data._dataset import Dataset, DataStats, MemoryDataset, Progress, Visit, shuffled_orders
from fastlearn._data._examples import Examples, counting, ones, stack_examples
from fastlearn._data._extents import ExtentIndex, ExtentParser, Extents, Ranges, changed_while_read
from fastlearn._data._frames import as_arrow, is_frame, is_records
from fastlearn._data._kept import Carried, Kept, KeptLines, KeptTable
from fastlearn._data._keys import BY_NUMBER, Keyed, all_keys, fingerprints, remixed, row_keys
from fastlearn._data._matrix import (
    MAX_WIDTH,
    Rows,
    RowsBuilder,
    any_in_row,
    check_matrix,
    cut_spans,
    entries,
    from_sparse,
    is_sparse,
    stack_rows,
    starts_of,
    take_spans,
)
from fastlearn._data._sample import RowSample
from fastlearn._data._spool import KEY_BINS, Run, Spool, SpooledDataset, make_run
from fastlearn._data._stored import StoredDataset
from fastlearn._data._table import ROLES, Table, TableColumn, bounds_of, span_of, spans_of
from fastlearn._data._texts import Texts, as_texts, is_missing, texts_in_parts
