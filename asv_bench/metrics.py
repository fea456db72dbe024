"""Metrics over many scores."""

from functools import partial

import numpy as np
from sklearn import metrics as peer

import fastlearn as fl
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import measure
from asv_bench._profile import sized


@benchmark(
    "Metrics",
    Row("`roc_auc_score`: 10 million scores", "scikit-learn", score="area"),
    Row("`roc_auc_score`: the same, with sample weights", "scikit-learn", score="area"),
    Row("`average_precision_score`: 10 million scores", "scikit-learn", score="area"),
    note="Generated float64 scores in random order, 30% of them positive; one thread.",
)
def track_areas() -> Comparisons:
    random = np.random.default_rng(0)
    true = (random.random(sized(quick=100_000, full=10_000_000)) < 0.3).astype(np.int64)
    scores, weights = true + random.normal(size=true.size), random.random(true.size)
    for name, sample_weight in (("roc_auc_score", None), ("roc_auc_score", weights), ("average_precision_score", None)):
        ours, our_area = measure(partial(getattr(fl.metrics, name), true, scores, sample_weight=sample_weight))
        theirs, their_area = measure(partial(getattr(peer, name), true, scores, sample_weight=sample_weight))
        yield ours.scored(our_area), theirs.scored(their_area)
