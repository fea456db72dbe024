"""Using a trained model. Nothing here imports training or reading."""

from fastlearn._inference._answers import Answers
from fastlearn._inference._decision import Decision
from fastlearn._inference._evaluate import evaluate, new_evaluation, spelled
from fastlearn._inference._explain import explain_model, explain_prediction, top_words
from fastlearn._inference._export import exported
from fastlearn._inference._least_sure import least_sure
from fastlearn._inference._predictor import Predictor, mean_of
from fastlearn._inference._scoring import Scored, common_slots, score_rows
from fastlearn._inference._shrink import compacted
from fastlearn._inference._table_text import exact_numbers, tsv_lines
from fastlearn._inference._thresholds import threshold_search
