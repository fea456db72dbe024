"""Using a trained model. Nothing here imports training or reading."""

from fastlearn.inference._answers import Answers
from fastlearn.inference._compact import compact
from fastlearn.inference._decision import Decision
from fastlearn.inference._evaluate import evaluate, spelled
from fastlearn.inference._explain import explain_model, explain_prediction, top_words
from fastlearn.inference._export import exported
from fastlearn.inference._least_sure import least_sure
from fastlearn.inference._predictor import Predictor
from fastlearn.inference._shrink import shrink
from fastlearn.inference._table_text import tsv_lines
from fastlearn.inference._thresholds import threshold_search
