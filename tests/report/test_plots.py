import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics as peer

from fastlearn import metrics, plots
from fastlearn.errors import DataError

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
TRUE = RANDOM.integers(2, size=60)
GOOD, POOR = (1 / (1 + np.exp(RANDOM.normal(size=60) - skill * (TRUE - 0.5))) for skill in (3, 1))


@pytest.fixture
def ax():
    return Figure().subplots()


def named_lines(ax):
    return [line for line in ax.get_lines() if not line.get_label().startswith("_child")]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("plot", [plots.precision_recall, plots.roc, plots.lift, plots.calibration, plots.thresholds])
def test_a_dict_of_models_overlays_like_two_calls(plot, ax):
    assert plot(TRUE, {"good": GOOD, "poor": POOR}, ax=ax) is ax
    twice = plot(TRUE, POOR, name="poor", ax=plot(TRUE, GOOD, name="good", ax=Figure().subplots()))
    assert legend(ax) == legend(twice)
    assert {entry.split(":")[0] for entry in legend(ax)} == {"good", "poor"}
    assert len({line.get_color() for line in named_lines(ax)}) == 2
    np.testing.assert_equal(*([line.get_xydata() for line in named_lines(axes)] for axes in (ax, twice)))


def test_curves_draw_their_metrics():
    def drawn(plot, **options):
        return named_lines(plot(TRUE, GOOD, name="m", ax=Figure().subplots(), **options))[0].get_data()

    np.testing.assert_allclose(drawn(plots.roc), peer.roc_curve(TRUE, GOOD)[:2])
    np.testing.assert_allclose(np.array(drawn(plots.precision_recall)), peer.precision_recall_curve(TRUE, GOOD)[1::-1])
    np.testing.assert_allclose(drawn(plots.lift, against=POOR), metrics.lift_curve(TRUE, GOOD, against=POOR))
    np.testing.assert_allclose(
        drawn(plots.calibration, pos_label=1), metrics.calibration_curve(TRUE, GOOD, n_bins=10)[::-1]
    )


def test_many_classes_are_pooled(ax):
    true, scores = RANDOM.integers(3, size=50), RANDOM.dirichlet(np.ones(4), 50)
    pooled = peer.roc_auc_score(np.eye(4)[true].ravel(), scores.ravel())
    assert legend(plots.roc(true, scores, labels=range(4), ax=ax)) == [f"AUC {pooled:.3f}"]


def test_a_long_curve_is_thinned_without_changing_its_shape(ax):
    true = RANDOM.integers(2, size=200_000)
    scores = true + RANDOM.normal(size=true.size)
    x, y = named_lines(plots.roc(true, scores, ax=ax))[0].get_data()
    assert len(x) < 5000
    assert peer.auc(x, y) == pytest.approx(peer.roc_auc_score(true, scores), abs=1e-4)


def test_a_learning_curve_shows_the_mean_of_repeats(ax):
    plots.learning_curve([10, 1000], {"train": [1.0, 0.9], "test": [[0.6, 0.8], [0.8, 0.9]]}, ax=ax)
    assert (legend(ax), ax.get_xscale()) == (["train", "test"], "log")
    assert named_lines(ax)[1].get_ydata() == pytest.approx([0.7, 0.85])


def test_a_confusion_matrix_puts_each_models_count_in_its_cell(ax):
    plots.confusion(list("aaab"), {"one": list("abbb"), "two": list("aaaa")}, ax=ax)
    numbers = {text.get_position(): text.get_text() for text in ax.texts}
    assert numbers == {(-0.25, 0): "1", (0.75, 0): "2", (0.75, 1): "1", (0.25, 0): "3", (0.25, 1): "1"}
    assert legend(ax) == ["one", "two"]


def test_of_many_classes_the_most_confused_are_shown(ax):
    true, predicted = [*range(3000), 7, 7, 2500], [*range(3000), 900, 900, 5]
    plots.confusion(true, predicted, max_classes=2, normalize=True, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["7", "900"]
    assert [text.get_text() for text in ax.texts] == ["33%", "67%", "100%"]


def test_names_are_drawn_as_text_with_no_missing_glyph(ax):
    names = [r"$\frac{$", "_label", "免费 🙂 नमस्ते é", "\U0010fffd", "a\x1b\n"]
    plots.confusion(names, dict.fromkeys(names, names), ax=ax)
    ax.figure.savefig(io.BytesIO(), format="png")  # mathtext would fail here, and a missing glyph would warn
    for shown in (legend(ax), [label.get_text() for label in ax.get_xticklabels()]):
        assert {names[0], "_label", r"a\x1b\n"} < set(shown)
        assert any(text.endswith("é") for text in shown)


def test_long_names_are_cut_in_the_middle(ax):
    names = [f"start{'x' * 200}{end}" for end in ("one", "two")]
    shown = [label.get_text() for label in plots.confusion(names, names, ax=ax).get_yticklabels()]
    assert [(text[:5], text[-3:], len(text)) for text in shown] == [("start", "one", 40), ("start", "two", 40)]


def test_label_sets_have_no_confusion_matrix(ax):
    with pytest.raises(DataError, match="one label a row"):
        plots.confusion([["a", "b"]], [["a"]], ax=ax)
