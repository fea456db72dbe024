"""An evaluation, shown as tables in the terminal or as a page. Nothing here is public."""

from fastlearn._report._notebook import for_notebook, model_table, notebook_progress
from fastlearn._report._page import write_report
from fastlearn._report._table import print_evaluation
