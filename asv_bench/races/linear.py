"""One pass of each linear learner, and of multinomial naive Bayes, over the generated matrix."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

import fastlearn as fl
from asv_bench._data import matrix
from asv_bench._measure import Run, Trial, call, fits, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import ROOT, Split, sized
from asv_bench.suites.convergence import L2, curve, hinge_loss, log_loss, one_pass

SECTION = "Linear learners"
NOTE = (
    "A whole one-pass `fit`, with its checks and shuffling, on a generated 400,000 × 47,236 float32 TF-IDF matrix with "
    "85 non-zeros a row; one thread; scored on 100,000 other rows. `SGDClassifier` runs one epoch with "
    "`alpha=1e-5`, which is more accurate here than its default, and Pegasos has the same penalty. scipy's sparse "
    "matrix-vector product over the same matrix is the floor for any pass."
)
#: Each learner's name in the table, and the `SGDClassifier` loss that it is compared with.
LEARNERS = {
    "adagrad": ("`LogisticRegression`, AdaGrad", "log_loss"),
    "sgd": ("`LogisticRegression`, SGD", "log_loss"),
    "svm": ("`LinearSVM`", "hinge"),
    "pegasos": ("`PegasosSVM`", "hinge"),
}
PERCENTS = (1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100)
MARGIN = 0.02


def _beside_one_epoch(learner: str, data: Split, suffix: str = "", **turns: Any) -> Row:
    name, loss = LEARNERS[learner]
    peer = SGDClassifier(loss=loss, alpha=L2, max_iter=1, tol=None, random_state=0)
    ours, theirs = fits(data, one_pass(learner), peer, **turns)
    return Row(name + suffix, f'`SGDClassifier(loss="{loss}")`', ours, theirs)


@race(SECTION, NOTE)
def two_classes() -> Rows:
    data = matrix()
    rows = [_beside_one_epoch(learner, data, warm=True) for learner in LEARNERS]
    ours, theirs = fits(data, fl.MultinomialNB(), MultinomialNB(), warm=True)
    yield from (rows := [*rows, Row("`MultinomialNB`", "scikit-learn's", ours, theirs)])
    model, weights = one_pass("svm").fit(data.X, data.y), np.ones(data.X.shape[1], np.float32)
    scoring, floor = in_turns(call(model.decision_function, data.X), call(data.X.dot, weights), warm=True)
    for name, run in [*((row.workload, row.ours) for row in rows), ("`decision_function`", scoring)]:
        ours, theirs = (side._replace(memory=math.nan, score=math.nan) for side in (run, floor))
        yield Row(f"{name}: against the floor", "one sparse matrix-vector product", ours, theirs, rival=False)


@race(SECTION, NOTE)
def twenty_classes() -> Rows:
    data = matrix(classes=20)
    return [_beside_one_epoch(learner, data, ", 20 classes", tries=3) for learner in ("adagrad", "svm")]


def _until_within_margin(learner: str, data: Split, loss: str, converged: float) -> Trial:
    def trial() -> Run:
        points = [point for _, point in curve(learner, data, PERCENTS)]
        losses = [getattr(point, loss) for point in points]
        within = (point for point, own in zip(points, losses, strict=True) if own <= converged * (1 + MARGIN))
        return Run(next((point.seconds for point in within), math.nan), score=losses[-1], result=losses)

    return trial


@race(
    "Convergence",
    "One pass over the same matrix, fed through `partial_fit`. Our time is that until the held-out loss is within 2% "
    "of LIBLINEAR's, and our loss is that after the whole pass. LIBLINEAR runs to convergence: with `C=1` for log "
    "loss, and with Pegasos's penalty for hinge loss. Log loss is that of `predict_proba`.\n\n"
    "![Held-out loss during one pass](convergence.png)",
)
def convergence() -> Rows:
    data, figure = matrix(), Figure(figsize=(9, 3.4), dpi=100, layout="constrained")
    problems = [
        (log_loss, LogisticRegression(solver="liblinear", random_state=0), ("AdaGrad", "SGD")),
        (hinge_loss, LinearSVC(loss="hinge", C=1 / (L2 * len(data.y)), random_state=0), ("Pegasos",)),
    ]
    for ax, (measure, exact, names) in zip(figure.subplots(1, 2), problems, strict=True):
        loss, converged = measure.__name__.replace("_", " "), measure(exact.fit(data.X, data.y), data)
        trials = [_until_within_margin(name.lower(), data, measure.__name__, converged) for name in names]
        *runs, solving = in_turns(*trials, call(exact.fit, data.X, data.y), tries=3)
        for name, run in zip(names, runs, strict=True):
            ax.plot(PERCENTS, run.result, ".-", label=name)
            yield Row(name, "LIBLINEAR", run, solving._replace(memory=math.nan, score=converged), loss, True)
        ax.axhline(converged, color="0.3", linestyle="--", linewidth=1, label="LIBLINEAR, converged")
        ax.axhspan(converged, converged * (1 + MARGIN), color="0.87", label=f"within {MARGIN:.0%}")
        ax.set(xscale="log", xlabel="share of one pass", ylabel=f"held-out {loss}", xticks=[1, 2, 5, 10, 20, 50, 100])
        ax.xaxis.set_major_formatter(PercentFormatter(decimals=0))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
    figure.savefig(sized(quick="convergence.png", full=str(ROOT / "docs/convergence.png")))
