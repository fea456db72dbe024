"""Plots of a classifier's results. They need matplotlib: `pip install "fastlearn[plot]"`.

Each function draws on `ax`, or on a new figure, and returns the axes. To overlay models, give a dict of name: scores in
place of the scores, or draw on the same axes again with another `name`. `pos_label`, `labels` and `sample_weight` mean
what they do in `fastlearn.metrics`.
"""

import functools
import math
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len, set_cell_size

from fastlearn import metrics
from fastlearn._base import check_choice, check_flag, check_integer
from fastlearn._system import printable
from fastlearn.errors import DataError, FastlearnError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["calibration", "confusion", "learning_curve", "lift", "precision_recall", "progressive", "roc", "thresholds"]

_GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": ":", "linewidth": 1, "zorder": 1}
_ZERO_TO_ONE = (-0.02, 1.02)
_PROGRESSIVE = {
    "recent_accuracy": "Accuracy on the latest 1,000 rows",
    "accuracy": "Progressive accuracy",
    "log_loss": "Progressive log loss",
}
_FEWEST_DRAWN = 50  # rows; the scores of fewer are noise that would stretch the axis
_LONGEST_NAME = 40
_MOST_NUMBERED_CELLS = 40  # across a confusion matrix


def precision_recall(
    y_true: Any,
    y_score: Any,
    *,
    ax: "Axes | None" = None,
    name: str | None = None,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> "Axes":
    """Precision against recall, with the average precision in the legend.

    >>> precision_recall([0, 1, 1], {"old": [0.5, 0.4, 0.9], "new": [0.1, 0.4, 0.9]}).get_xlabel()
    'Recall'
    """
    ax = _axes(ax, xlabel="Recall", ylabel="Precision", xlim=_ZERO_TO_ONE, ylim=_ZERO_TO_ONE)
    for model, scores in _models(y_score, name):
        rows = metrics.read_ranking(y_true, scores, pos_label, sample_weight, labels)
        precision, recall, _ = metrics.precision_recall_curve(*rows[:2], sample_weight=rows[2])
        precision[-1] = precision[-2]  # the closing point at precision 1 is a convention, which no threshold achieves
        label = _entry(model, f"AP {metrics.precision_area(*rows):.3f}")
        ax.plot(*_thin(recall, precision), drawstyle="steps-post", label=label)
        ax.axhline(precision[0], **_GUIDE)
    return _legend(ax, "lower left")


def roc(
    y_true: Any,
    y_score: Any,
    *,
    ax: "Axes | None" = None,
    name: str | None = None,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> "Axes":
    """The true against the false positive rate, with the area in the legend.

    >>> roc([0, 1, 1], [0.5, 0.4, 0.9], name="svm").get_legend().get_texts()[0].get_text()
    'svm: AUC 0.500'
    """
    ax = _axes(ax, xlabel="False positive rate", ylabel="True positive rate", xlim=_ZERO_TO_ONE, ylim=_ZERO_TO_ONE)
    ax.plot([0, 1], [0, 1], **_GUIDE)
    for model, scores in _models(y_score, name):
        rows = metrics.read_ranking(y_true, scores, pos_label, sample_weight, labels)
        x, y, _ = metrics.roc_curve(*rows[:2], sample_weight=rows[2])
        ax.plot(*_thin(x, y), label=_entry(model, f"AUC {metrics.roc_area(*rows):.3f}"))
    return _legend(ax, "lower right")


def lift(
    y_true: Any,
    y_score: Any,
    *,
    ax: "Axes | None" = None,
    name: str | None = None,
    steps: int = 100,
    against: Any = None,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> "Axes":
    """The lift of each top fraction of the rows, over chance or over the scores `against`.

    >>> lift([0, 1, 1, 0], [0.5, 0.4, 0.9, 0.1], against=[0.3, 0.9, 0.2, 0.1], steps=4).get_ylabel()
    'Lift over the other model'
    """
    other = None if against is None else metrics.read_ranking(y_true, against, pos_label, sample_weight, labels)[1]
    title = "Lift over chance" if other is None else "Lift over the other model"
    ax = _axes(ax, xlabel="Fraction taken, from the top", ylabel=title, xlim=_ZERO_TO_ONE)
    ax.axhline(1, **_GUIDE)
    for model, scores in _models(y_score, name):
        rows = metrics.read_ranking(y_true, scores, pos_label, sample_weight, labels)
        ax.plot(*metrics.lift_curve(*rows[:2], steps=steps, against=other, sample_weight=rows[2]), label=_entry(model))
    return _legend(ax, "upper right")


def thresholds(
    y_true: Any,
    y_score: Any,
    *,
    ax: "Axes | None" = None,
    name: str | None = None,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> "Axes":
    """Precision (solid) and recall (dashed) at each threshold.

    >>> thresholds([0, 1, 1], [0.5, 0.4, 0.9]).get_xlabel()
    'Threshold'
    """
    ax = _axes(ax, xlabel="Threshold", ylabel="Precision and recall", ylim=_ZERO_TO_ONE)
    for model, scores in _models(y_score, name):
        rows = metrics.read_ranking(y_true, scores, pos_label, sample_weight, labels)
        precision, recall, cuts = metrics.precision_recall_curve(*rows[:2], sample_weight=rows[2])
        (line,) = ax.plot(*_thin(cuts, precision[:-1]), drawstyle="steps-pre", label=_entry(model, "precision"))
        style: dict[str, Any] = {"drawstyle": "steps-pre", "linestyle": "--", "color": line.get_color()}
        ax.plot(*_thin(cuts, recall[:-1]), label=_entry(model, "recall"), **style)
    return _legend(ax, "lower center")


def calibration(
    y_true: Any,
    y_proba: Any,
    *,
    ax: "Axes | None" = None,
    name: str | None = None,
    n_bins: int = 10,
    pos_label: Any = None,
    labels: Any = None,
    sample_weight: Any = None,
) -> "Axes":
    """How often each row's likeliest class, or else `pos_label`, is right, against the probability given to it.

    A dot's area shows its bin's share of the rows. The legend has the expected calibration error.

    >>> calibration([1, 1, 0, 0], [0.75, 0.75, 0.75, 0.75]).get_legend().get_texts()[0].get_text()
    'error 0.250'
    """

    def bins(scores: Any) -> Any:
        if pos_label is None:
            return metrics.top_class_bins(y_true, scores, n_bins, labels, sample_weight)
        return metrics.one_class_bins(y_true, scores, n_bins, pos_label, labels, sample_weight)

    return draw_calibration(ax, [(model, bins(scores)) for model, scores in _models(y_proba, name)])


def draw_calibration(ax: "Axes | None", models: list[tuple[Any, Any]]) -> "Axes":
    """The plot of `calibration`, from each model's name and the sums of its bins."""
    ax = _axes(ax, xlabel="Probability given", ylabel="Share that is right", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    ax.plot([0, 1], [0, 1], **_GUIDE)
    for model, sums in models:
        size, x, y = sums[:, sums[0] > 0]
        joined = size >= size.max() / 200  # a line through nearly empty bins would draw the eye to noise
        label = _entry(model, f"error {metrics.calibration_gap(sums):.3f}")
        (line,) = ax.plot((x / size)[joined], (y / size)[joined], label=label)
        ax.scatter(x / size, y / size, 8 + 160 * size / size.sum(), color=line.get_color(), linewidths=0, zorder=3)
    return _legend(ax, "lower right")


def learning_curve(sizes: Any, scores: Any, *, ax: "Axes | None" = None, name: str | None = None) -> "Axes":
    """A score against the number of training rows. A row of several scores is drawn as their mean and spread.

    >>> learning_curve([100, 1000], {"train": [0.99, 0.95], "test": [[0.7, 0.74], [0.85, 0.87]]}).get_xlabel()
    'Training rows'
    """
    ax = _axes(ax, xlabel="Training rows", ylabel="Score")
    x = metrics.check_scores(sizes, np.size(sizes), "sizes", (1,))
    for model, values in _models(scores, name):
        table = metrics.check_scores(values, len(x), "scores").reshape(len(x), -1)
        mean, spread = table.mean(axis=1), table.std(axis=1)
        (line,) = ax.plot(x, mean, marker="o" if len(x) <= 50 else "", markersize=4, label=_entry(model))
        if table.shape[1] > 1:
            ax.fill_between(x, mean - spread, mean + spread, color=line.get_color(), alpha=0.2, linewidth=0)
    if x.max() >= 100 * x.min() > 0:
        ax.set_xscale("log")
    return _legend(ax)


def progressive(
    model: Any, *, ax: "Axes | None" = None, name: str | None = None, score: str = "recent_accuracy"
) -> "Axes":
    """A `score` of `progressive_` against the rows of a model's stream. A dot marks each drift that it has followed.

    >>> import fastlearn as fl
    >>> model = fl.Model().partial_fit(["a prize", "lunch?"], ["spam", "ham"])
    >>> progressive({"svm": model}, score="log_loss").get_ylabel()
    'Progressive log loss'
    """
    check_choice("score", score, _PROGRESSIVE)
    ax = _axes(ax, xlabel="Rows learned", ylabel=_PROGRESSIVE[score])
    for label, own in _models(model, name):
        if not (curve := getattr(own, "progressive_curve_", None)):
            raise DataError(f"{_entry(label) or 'This model'} has learned no stream. Train it with partial_fit.")
        shown = curve["rows"] >= min(_FEWEST_DRAWN, curve["rows"].max(initial=0) / 10)
        x, y = curve["rows"][shown], curve[score][shown]
        (line,) = ax.plot(x, y, label=_entry(label))
        if own.drifts_:
            ax.scatter(own.drifts_, np.interp(own.drifts_, x, y), color=line.get_color(), zorder=3)
    return _legend(ax)


def confusion(
    y_true: Any,
    y_pred: Any,
    *,
    ax: "Axes | None" = None,
    labels: Any = None,
    max_classes: int = 20,
    normalize: bool = False,
    sample_weight: Any = None,
) -> "Axes":
    """The confusion matrix, shaded by the share of each true class. Several models split every cell between them.

    It shows `labels`, or else up to `max_classes` classes that are confused the most. The numbers are rows, or with
    `normalize` percentages of the true class.

    >>> [text.get_text() for text in confusion(["ham", "ham", "spam"], ["ham", "spam", "spam"]).texts]
    ['1', '1', '1']
    """
    check_integer("max_classes", max_classes, 2)
    check_flag("normalize", normalize)
    models = dict(_models(y_pred, None))
    pairs = [metrics.read_pair(y_true, predicted) for predicted in models.values()]
    true = pairs[0][0]
    if true.starts is not None:
        raise DataError("A confusion matrix needs one label a row.")
    weights = metrics.check_sample_weight(sample_weight, true.n_rows)
    shown = _most_confused(pairs, weights, max_classes) if labels is None else list(labels)
    support = dict(zip(true.classes.tolist(), np.bincount(true.codes, weights, len(true.classes)), strict=True))
    tables = np.array(
        [metrics.confusion_matrix(y_true, y, labels=shown, sample_weight=weights) for y in models.values()]
    )
    shares = metrics.ratio(tables, np.array([[support.get(label, 0)] for label in shown]))
    ax = _axes(ax, xlabel="Predicted", ylabel="True", xlim=(-0.5, len(shown) - 0.5), ylim=(len(shown) - 0.5, -0.5))
    _draw_cells(ax, shares, 100 * shares if normalize else tables, "%" if normalize else "")
    _name_cells(ax, shown)
    for n, model in enumerate(models):
        ax.plot([], [], "s", color=f"C{n}", label=_entry(model))
    return _legend(ax, "lower center", bbox_to_anchor=(0.5, 1), ncols=len(models), frameon=False)


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise FastlearnError('Plots and reports need matplotlib. Install the plot extra: pip install "fastlearn[plot]"')


def _axes(ax: "Axes | None", **settings: Any) -> "Axes":
    if ax is None:
        require_matplotlib()
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(**settings)
    return ax


def _models(results: Any, name: str | None) -> Iterator[tuple[Any, Any]]:
    if isinstance(results, Mapping) and not results:
        raise DataError("The dict of models is empty.")
    yield from results.items() if isinstance(results, Mapping) else [(name, results)]


def _thin(x: Any, y: Any) -> tuple[Any, Any]:
    """Leave out the points that are within a thousandth of the plot of both their neighbours."""
    moves = np.zeros(len(x) - 1, bool)
    for values in np.nan_to_num([x, y]):
        moves |= np.diff(np.floor((values - values.min()) / (np.ptp(values) or 1) * 1000)) != 0
    kept = np.append(True, moves) | np.append(moves, True)
    return x[kept], y[kept]


def _most_confused(pairs: list[tuple[metrics.Target, metrics.Target]], weights: Any, limit: int) -> list[Any]:
    """Up to `limit` classes, sorted: those of the heaviest confusions, taken pair by pair, then the others."""
    classes = functools.reduce(np.union1d, (true.classes for true, _ in pairs))
    keys, sizes = [], []
    for true, predicted in pairs:
        wrong = true.codes != predicted.codes
        ends = np.sort([true.among(classes).codes[wrong], predicted.among(classes).codes[wrong]], axis=0)
        keys.append(ends[0] * len(classes) + ends[1])
        sizes.append(np.ones(wrong.sum()) if weights is None else weights[wrong])
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    heaviest = distinct[np.argsort(-np.bincount(places, np.concatenate(sizes)), kind="stable")]
    ranked = dict.fromkeys([*np.column_stack(divmod(heaviest, len(classes))).ravel().tolist(), *range(len(classes))])
    return classes[sorted(list(ranked)[:limit])].tolist()


def _draw_cells(ax: "Axes", shares: Any, numbers: Any, unit: str) -> None:
    """Draw tables of shape (models, true, predicted), in which each model takes an upright strip of every cell."""
    from matplotlib.collections import PolyCollection
    from matplotlib.colors import to_rgba

    n_models, size = shares.shape[:2]
    boxes, colours = [], []
    for n, row, column in np.argwhere(shares):
        left, right = (column - 0.5 + edge / n_models for edge in (n, n + 1))
        depth = min(math.sqrt(shares[n, row, column]), 1.0)  # the root keeps rare errors in sight
        boxes.append([(left, row - 0.5), (right, row - 0.5), (right, row + 0.5), (left, row + 0.5)])
        colours.append(to_rgba(f"C{n}", depth))
        if size * n_models <= _MOST_NUMBERED_CELLS:
            number, font = numbers[n, row, column], None if size * n_models <= 8 else "x-small"
            ink = "white" if depth > 0.75 else None
            ax.text((left + right) / 2, row, _short(number) + unit, ha="center", va="center", size=font, color=ink)
    ax.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0), autolim=False)


def _short(number: float) -> str:
    for factor, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= 100 * factor:
            return f"{number / factor:.0f}{suffix}"
    return f"{number:.0f}" if number >= 1 else f"{number:.1g}"


def _name_cells(ax: "Axes", labels: list[Any]) -> None:
    families, names = _drawable([printable(label) for label in labels])
    names, places = [_name(name) for name in names], np.arange(len(names))
    crowded = max(map(cell_len, names)) * len(names) > 36
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    size = "small" if len(names) > 8 else "medium"
    ax.set_xticks(places, names, size=size, family=families, parse_math=False, usetex=False, **slant)
    ax.set_yticks(places, names, size=size, family=families, parse_math=False, usetex=False)
    ax.tick_params(length=0)
    ax.grid(False)
    ax.hlines(places[1:] - 0.5, -0.5, len(names) - 0.5, color="0.88", linewidth=0.6)
    ax.vlines(places[1:] - 0.5, -0.5, len(names) - 0.5, color="0.88", linewidth=0.6)


def _name(label: Any) -> str:
    """The label on one line. A long one loses its middle, since labels often differ only at one end."""
    text, half = printable(label), _LONGEST_NAME // 2
    if cell_len(text) <= _LONGEST_NAME:
        return text
    return f"{set_cell_size(text, half - 1).rstrip()}…{set_cell_size(text[::-1], half).rstrip()[::-1]}"


def _entry(name: Any, figure: str | None = None) -> str | None:
    """A line's entry in the legend, if it has one."""
    parts = [None if name is None else _name(name), figure]
    return ": ".join(filter(None, parts)) or None


def _legend(ax: "Axes", place: str = "best", **settings: Any) -> "Axes":
    """Name every labelled line, also one whose name starts with the underscore by which matplotlib would hide it."""
    lines = [line for line in ax.get_lines() if not str(line.get_label()).startswith(("_child", "_nolegend_"))]
    if lines:
        families, names = _drawable([str(line.get_label()) for line in lines])
        legend = ax.legend(lines, ["-"] * len(lines), **{"loc": place, **settings})
        legend.set_in_layout("bbox_to_anchor" in settings)  # a long name inside the axes must not squeeze them
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, family=families, parse_math=False, usetex=False)
    return ax


def _drawable(texts: list[str]) -> tuple[list[str], list[str]]:
    """Font families that cover the texts, and the texts with an escape for each character that no font has."""
    from matplotlib import rcParams

    families = list(rcParams["font.family"])
    if rcParams["svg.fonttype"] == "none":  # the viewer draws the text, with fonts of its own
        return families, texts
    escapes = {}
    for character in sorted({character for text in texts for character in text if not character.isascii()}):
        code = ord(character)
        family = next((name for name in [*families, *_installed_families()] if code in _characters(name)), None)
        if family is None:
            escapes[code] = character.encode("unicode_escape").decode()
        elif family not in families:
            families.append(family)
    return families, [text.translate(escapes) for text in texts]


@functools.cache
def _installed_families() -> list[str]:
    from matplotlib.font_manager import fontManager

    upright = {font.name for font in fontManager.ttflist if font.style == "normal" and font.weight == 400}
    # Last Resort has a box for every character, and TeX's fonts put symbols at the codes of letters.
    return sorted(name for name in upright if not name.replace(" ", "").lstrip(".").startswith(("LastResort", "cm")))


@functools.cache
def _characters(family: str) -> frozenset[int]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    try:
        return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())
    except (OSError, RuntimeError):  # a font that FreeType cannot scale, such as bitmap emoji
        return frozenset()
