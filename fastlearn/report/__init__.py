"""An evaluation, shown as tables in the terminal or as a page. Nothing here is public."""

from fastlearn.report._notebook import for_notebook, model_table, notebook_progress
from fastlearn.report._page import write_report
from fastlearn.report._table import print_evaluation
