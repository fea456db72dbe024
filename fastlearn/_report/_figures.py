"""A report's plots, as SVG whose text is text, so that the browser's fonts draw every script."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from rich.cells import cell_len

from fastlearn import plots
from fastlearn._report._scores import COLOURS, short_name
from fastlearn._system import printable
from fastlearn.metrics import HITS, PREDICTED, SUPPORT, Evaluation, GradeEvaluation, ScoreHistogram

MAX_CONFUSED = 20

_SMALL = (3.5, 2.9)
_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b6bec9",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eef1f5",
    "legend.frameon": False,
    "lines.linewidth": 1.7,
    "xtick.color": "#b6bec9",
    "ytick.color": "#b6bec9",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), "#39424e"),
}


class Plot(NamedTuple):
    title: str
    caption: str
    svg: str


def focus_of(evaluations: list[Evaluation]) -> str | None:
    """The class that the curves are for: the rarer of two, or None where they pool all classes."""
    first = evaluations[0]
    if not all(other.binary and other.classes == first.classes for other in evaluations):
        return None
    return first.classes[first.positive]


def curve_plots(evaluations: dict[str, Evaluation]) -> list[Plot]:
    """The plots of how the models rank. There are none unless the data has both positives and negatives."""
    focus = focus_of(list(evaluations.values()))
    rows = {name: _histogram(evaluation, focus).as_rows() for name, evaluation in evaluations.items()}
    if any(positive.all() or not positive.any() for positive, _, _ in rows.values()):
        return []

    def draw(title: str, caption: str, plot: Callable[..., Any], *, by_probability: bool = False) -> Plot:
        with _canvas(title, _SMALL) as ax:
            for name, (positive, log_odds, weights) in rows.items():
                scores = 1 / (1 + np.exp(-log_odds)) if by_probability else log_odds
                plot(positive, scores, ax=ax, name=_legend_name(name, evaluations), sample_weight=weights)
            if plot is plots.precision_recall:
                for colour, evaluation in enumerate(evaluations.values()):
                    recall, precision = _operating_point(evaluation, focus)
                    ax.plot(recall, precision, "o", color=f"C{colour}", markeredgecolor="white", ms=8)
            if by_probability:
                ax.set_xlim(-0.02, 1.02)
            return Plot(title, caption, _svg(ax))

    return [
        draw("Precision and recall", "The dot is where the model acts now.", plots.precision_recall),
        draw("ROC", "Positives found, against false alarms.", plots.roc),
        draw("Lift", "How many times richer the top is than the whole.", plots.lift),
        draw("Thresholds", "What moving the threshold would trade.", plots.thresholds, by_probability=True),
    ]


def calibration_plot(evaluations: dict[str, Evaluation]) -> Plot:
    with _canvas("Calibration", _SMALL) as ax:
        bins = [(_legend_name(name, evaluations), evaluation.calibration) for name, evaluation in evaluations.items()]
        plots.draw_calibration(ax, bins)
        return Plot("Calibration", "Of the likeliest class. Larger dots hold more rows.", _svg(ax))


def coverage_plot(evaluations: dict[str, Evaluation]) -> Plot:
    """Accuracy if rows below each tenth of confidence were left to a person."""
    with _canvas("Coverage", _SMALL) as ax:
        for evaluation in evaluations.values():
            used = evaluation.calibration[0] > 0
            answered, _, right = np.cumsum(evaluation.calibration[:, used][:, ::-1], axis=1)
            ax.plot(answered / answered[-1], right / answered, marker="o", markersize=3.5)
        ax.set(xlabel="Share of rows answered", ylabel="Likeliest class is right")
        return Plot("Answering only when sure", "Each dot lets in another tenth of confidence.", _svg(ax))


def learning_plot(evaluations: dict[str, Evaluation], curves: dict[str, list[tuple[int, float]]]) -> Plot:
    with _canvas("Learning", _SMALL) as ax:
        for name in evaluations:
            if curves.get(name):
                plots.learning_curve(*zip(*curves[name], strict=True), ax=ax, name=_legend_name(name, evaluations))
            else:
                ax.plot([], [])  # so that the next model keeps its colour
        ax.set(xscale="linear", xlabel="Rows learned, over all passes", ylabel="Likeliest class is right")
        ax.locator_params(axis="x", nbins=4)
        return Plot("Learning", "During training, on rows not yet learned.", _svg(ax))


def grade_plots(evaluations: dict[str, GradeEvaluation]) -> list[Plot]:
    samples = {name: evaluation.sample for name, evaluation in evaluations.items()}
    with _canvas("Predictions", _SMALL) as ax:
        for name, evaluation in evaluations.items():
            ours, true = ([own[key] for own in evaluation.summary()["tenths"]] for key in ("predicted", "true"))
            ax.plot(ours, true, marker="o", markersize=3.5, label=_legend_name(name, evaluations))
        ax.axline((ours[0], ours[0]), slope=1, color="0.7", linestyle=":", linewidth=1)
        ax.set(xlabel="Mean prediction", ylabel="Mean grade")
        if len(evaluations) > 1:
            ax.legend()
        means = Plot("Predictions and grades", "Each dot is a tenth of the rows.", _svg(ax))
    with _canvas("Top", _SMALL) as ax:
        shares = np.linspace(0.01, 1, 100)
        for predicted, grades, weights in samples.values():
            order = np.argsort(-predicted, kind="stable")
            kept, sums = (np.cumsum(np.append(0, own[order])) / weights.sum() for own in (weights, weights * grades))
            ax.plot(shares, np.interp(shares, kept, sums) / shares)
        ax.set(xlabel="Share of rows kept", ylabel="Their mean grade")
        top = Plot("Keeping the top", "What a filter by the prediction would keep.", _svg(ax))
    with _canvas("Errors", _SMALL) as ax:
        errors = [predicted - grades for predicted, grades, _ in samples.values()]
        edges = np.histogram_bin_edges(np.concatenate(errors), 40)
        for own, (_, _, weights) in zip(errors, samples.values(), strict=True):
            ax.stairs(np.histogram(own, edges, weights=weights / weights.sum())[0], edges, linewidth=1.7)
        ax.set(xlabel="Prediction less grade", ylabel="Share of rows")
        return [means, top, Plot("Errors", "How far the predictions are off.", _svg(ax))]


def confusion_plot(evaluation: Evaluation, colour: int, title: str) -> Plot:
    names = np.array(list(evaluation.positions), object)
    true, predicted, weights = evaluation.confusions.pairs()
    right = np.flatnonzero(evaluation.counts[HITS])
    n_classes = int(np.count_nonzero(evaluation.counts[SUPPORT] + evaluation.counts[PREDICTED]))
    side = 2.3 if fits_small(evaluation) else 2.2 + 0.11 * min(n_classes, MAX_CONFUSED)
    with _canvas(title, (1.15 * side, side), colour) as ax:
        # The cells keep their size, and the picture grows around them by as much as the labels need.
        ax.figure.set_layout_engine("none")
        ax.set_position((0, 0, 1, 1))
        plots.confusion(
            names[np.append(true, right)],
            names[np.append(predicted, right)],
            ax=ax,
            max_classes=MAX_CONFUSED,
            sample_weight=np.append(weights, evaluation.counts[HITS, right]),
        )
        ax.spines[:].set(visible=True, color="0.88")
        part = f"The {MAX_CONFUSED} most confused of {n_classes:,} classes. " if n_classes > MAX_CONFUSED else ""
        rows = "Answered rows" if evaluation.abstains else "Rows"
        return Plot(title, f"{part}{rows}, shaded by share of the true class.", _svg(ax, bbox_inches="tight"))


def fits_small(evaluation: Evaluation) -> bool:
    """Whether the confusion matrix can stand among the curves."""
    return len(evaluation.positions) <= 4 and all(cell_len(printable(name)) <= 12 for name in evaluation.positions)


def _legend_name(name: str, evaluations: dict[str, Any]) -> str | None:
    """The name, if there is another to tell it from."""
    return short_name(name) if len(evaluations) > 1 else None


def _histogram(evaluation: Evaluation, focus: str | None) -> ScoreHistogram:
    if focus is not None:
        return evaluation.histograms[evaluation.positions[focus]]
    pooled = ScoreHistogram()
    for histogram in evaluation.histograms:
        pooled.weights += histogram.weights
    return pooled


def _operating_point(evaluation: Evaluation, focus: str | None) -> tuple[float, float]:
    """The recall and the precision of the model's own decisions."""
    counts = evaluation.counts.sum(axis=1) if focus is None else evaluation.counts[:, evaluation.positions[focus]]
    return counts[HITS] / counts[SUPPORT], counts[HITS] / counts[PREDICTED] if counts[PREDICTED] else np.nan


@contextlib.contextmanager
def _canvas(title: str, size: tuple[float, float], first_colour: int = 0) -> Iterator[Any]:
    """Axes in the report's style, whatever the user's matplotlibrc says. A fixed salt makes the page repeatable."""
    own = {"svg.hashsalt": title, "axes.prop_cycle": cycler(color=np.roll(COLOURS, -first_colour).tolist())}
    with style.context(["default", {**_STYLE, **own}]), warnings.catch_warnings():
        # matplotlib only measures the text here, so the gaps in its fonts do not show.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield Figure(size, layout="constrained").subplots()


def _svg(ax: Any, **settings: Any) -> str:
    stream = io.StringIO()
    ax.figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")), **settings)
    return stream.getvalue()[stream.getvalue().index("<svg") :]
