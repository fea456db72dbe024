"""Metrics over many scores."""

import numpy as np
from sklearn import metrics as peer

import fastlearn as fl
from asv_bench._measure import call, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import sized


@race("Metrics", "Generated float64 scores in random order, 30% of them positive; one thread.")
def areas() -> Rows:
    random = np.random.default_rng(0)
    true = (random.random(sized(quick=100_000, full=10_000_000)) < 0.3).astype(np.int64)
    scores, weights = true + random.normal(size=true.size), random.random(true.size)
    for name, sample_weight in (("roc_auc_score", None), ("roc_auc_score", weights), ("average_precision_score", None)):
        trials = (call(getattr(side, name), true, scores, sample_weight=sample_weight) for side in (fl.metrics, peer))
        ours, theirs = (run.scored(run.result) for run in in_turns(*trials, tries=3))
        inputs = "10 million scores" if sample_weight is None else "the same, with sample weights"
        yield Row(f"`{name}`: {inputs}", "scikit-learn", ours, theirs, "area")
