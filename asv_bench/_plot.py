"""The single-pass convergence plot."""

from pathlib import Path

from asv_bench._results import Results

FILE = "convergence.png"
BENCHMARK = "linear.track_convergence"
PERCENTS = (1, 2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 100)
#: Each learner, and the loss that it is judged by.
LOSSES = {"AdaGrad": "log loss", "SGD": "log loss", "Pegasos": "hinge loss"}
MARGIN = 0.02
MOST_PASSES = 5


def draw(results: Results, path: Path) -> None:
    """Plot held-out loss against the share of one pass, if it has been measured."""
    if BENCHMARK not in results:
        return
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(9, 3.4), dpi=100, layout="constrained")
    axes = dict(zip(("log loss", "hinge loss"), figure.subplots(1, 2), strict=True))
    curves = results[BENCHMARK]["figures"]
    for (learner, loss), colour in zip(LOSSES.items(), ("#0072b2", "#d55e00", "#009e73"), strict=True):
        losses = [curves[learner][f"{percent}%"] for percent in PERCENTS]
        axes[loss].plot(PERCENTS, losses, ".-", color=colour, label=learner)
    for (loss, ax), learner in zip(axes.items(), ("AdaGrad", "Pegasos"), strict=True):
        converged = curves[learner]["converged loss"]
        ax.axhline(converged, color="0.3", linestyle="--", linewidth=1, label="LIBLINEAR, converged")
        ax.axhspan(converged, converged * (1 + MARGIN), color="0.87", label=f"within {MARGIN:.0%}")
        ax.set(xscale="log", xlabel="share of one pass", ylabel=f"held-out {loss}", xticks=[1, 2, 5, 10, 20, 50, 100])
        ax.xaxis.set_major_formatter(PercentFormatter(decimals=0))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False)
    figure.savefig(path)
