"""The report, as headless Chromium shows it."""

import subprocess
import sys

import matplotlib
import pytest

import fastlearn as fl
from fastlearn._report import _figures, write_report

pytestmark = pytest.mark.filterwarnings("error")

MARKUP = '</td></svg><img src="x.png"><script>document.title="ran"</script><!-- &amp; \' "'
INTENTS = [f"card_payment_not_recognised_{n}" for n in range(77)]

# Pairs of labels along a plot's side that overlap, and any text that its plot cuts off.
BADLY_PLACED = """[...document.querySelectorAll("svg")].flatMap(svg => {
    const box = node => node.getBoundingClientRect(), frame = box(svg);
    const side = [...svg.querySelectorAll("[id^=ytick] text")].sort((a, b) => box(a).top - box(b).top);
    const crowded = side.filter((text, n) => n && box(text).top < box(side[n - 1]).bottom - 1);
    const cut = [...svg.querySelectorAll("text")].filter(text => box(text).left < frame.left - 2
        || box(text).right > frame.right + 2 || box(text).bottom > frame.bottom + 2);
    return [...crowded, ...cut].map(text => text.textContent);
})"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture
def write(tmp_path):
    def write(evaluations, top_words=None, data_name="test.tsv"):
        write_report(tmp_path / "report.html", evaluations, data_name=data_name, top_words=top_words)
        return tmp_path / "report.html"

    return write


def test_the_browser_notices_a_request_and_a_script(browser, tmp_path):
    (tmp_path / "raw.html").write_text(MARKUP)
    page = browser.open(tmp_path / "raw.html")
    assert (tmp_path / "x.png").as_uri() in page.requests
    assert page.run("document.title") == "ran"


def test_two_classes_show_scores_plots_words_and_mistakes_with_no_request(browser, write, evaluation):
    result = evaluation(["ham", "spam"], skill=2)
    path = write({"model.fl": result}, {"ham": [("lunch", 1.0)], "spam": [("win cash", 2.0)]})
    page = browser.open(path)
    assert page.requests == [path.as_uri()]
    assert page.seen("Log.entryAdded") == []
    assert page.texts(".score b")[0] == f"{result.summary()['accuracy']:.2%}"
    assert "baseline 50.00%" in page.texts(".score")[0]
    titles = ["Precision and recall", "ROC", "Lift", "Thresholds", "Calibration", "Confusion matrix"]
    assert page.texts("figure h3") == titles
    assert f"error {result.summary()['calibration_error']:.3f}" in page.texts("svg text")
    assert page.texts(".words bdi") == ["lunch", "win cash"]
    assert page.texts(".mistakes td.text") == ["a document"] * 25
    assert page.run("[...document.links].every(link => document.querySelector(link.hash))")
    assert page.run(BADLY_PLACED) == []


@pytest.mark.parametrize("n_plain", [0, 8])
def test_markup_anywhere_is_shown_as_text(browser, write, evaluation, n_plain):
    odd = [MARKUP, "<b>x</b>", r"$\frac{$ $5", "_免费 🙂 नमस्ते", "tab\there\x00\udc80"]
    classes = odd + list("abcdefgh")[:n_plain]
    models = {
        name: evaluation(classes, labels=[*classes, "<u>new"], text=MARKUP + "\x1b[2J") for name in (MARKUP, "_$a^$")
    }
    path = write(models, {label: [(MARKUP, 1.0)] for label in classes}, data_name="</title>" + MARKUP)
    page = browser.open(path)
    assert page.requests == [path.as_uri()]
    assert page.seen("Log.entryAdded") == []
    assert page.texts("script, img, u, td b, svg b") == []
    assert page.run("document.title").endswith("</title>" + MARKUP)
    shown = {*odd[:4], r"tab\there\x00\udc80", "<u>new"}
    assert shown <= set(page.texts(".classes .label"))
    assert shown - {MARKUP} <= set(page.texts("svg text"))
    assert set(page.texts(".mistakes td.text")) == {MARKUP + r"\x1b[2J"}
    assert set(page.texts(".words bdi, .word")) == {MARKUP}
    assert "<u>new" in page.texts(".warning")[0]


def test_a_trained_model_reports_its_words_and_its_mistake(browser, tmp_path):
    model = fl.Model().fit(
        [f"{text} {n}" for n in range(20) for text in ("win cash", "see you at lunch")], ["<i>spam", "ham"] * 20
    )
    texts = ["win cash", "see you at lunch", f"win cash {MARKUP}"]
    model.evaluate(texts, ["<i>spam", "ham", "ham"], report=tmp_path / "report.html")
    page = browser.open(tmp_path / "report.html")
    assert page.requests == [(tmp_path / "report.html").as_uri()]
    assert {"cash", "lunch"} <= set(page.texts(".words bdi"))
    assert page.texts(".mistakes .label, .mistakes td.text") == ["ham", "<i>spam", texts[2]]


def test_77_classes_fit_wide_and_narrow_windows(browser, write, evaluation):
    path = write({"model.fl": evaluation(INTENTS, text="x" * 900)}, {label: [("card", 1.0)] for label in INTENTS})
    for width in (1200, 420):
        page = browser.open(path, width)
        assert sorted(page.texts(".classes .label")) == sorted(INTENTS)
        assert len(page.texts("#confusions [id^=ytick] text")) == 20
        assert page.run(OVERFLOW) == 0
        assert page.run(BADLY_PLACED) == []
    assert path.stat().st_size < 600_000


@pytest.mark.parametrize("classes", [["W" * 90 + end for end in "ab"], ["免费" * 40 + str(n) for n in range(30)]])
def test_long_labels_are_neither_cut_off_nor_crowded(browser, write, evaluation, classes):
    page = browser.open(write({"model.fl": evaluation(classes)}))
    assert page.run(BADLY_PLACED) == []
    assert page.run(OVERFLOW) == 0


def test_two_models_stand_side_by_side(browser, write, evaluation):
    models = {"new.fl": evaluation(["a", "b"]), "old.fl": evaluation(["a", "b", "c"], labels=["a", "b"], skill=1)}
    page = browser.open(write(models, {"": [("cash", 0.4)]}))
    assert page.texts(".score:first-child b") == [f"{model.summary()['accuracy']:.2%}" for model in models.values()]
    assert [text.split(":")[0] for text in page.texts("svg text") if "AUC" in text] == list(models)
    assert page.texts("#top-words h3") == ["Importances"]
    assert len(page.texts("table.mistakes")) == 2


def test_several_labels_a_row_have_no_confusion_matrix(browser, write, evaluation):
    page = browser.open(write({"model.fl": evaluation(list("abcdef"), multi_label=True, text=None)}))
    assert page.texts("h2") == ["Curves", "Classes", "Mistakes"]
    assert "micro-F1" in page.texts(".score h3")
    assert page.texts(".mistakes th") == ["row", "true", "predicted", "confidence"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skill": 100}, "every row is right"),
        ({"labels": ["ham"], "n_rows": 1}, "only one kind"),
        ({"labels": ["0", "1"]}, "not trained on 2 labels"),
    ],
)
def test_extreme_results_still_make_a_page(write, evaluation, options, message):
    assert message in write({"model.fl": evaluation(["ham", "spam"], **options)}).read_text("utf-8")


def test_the_page_is_the_same_whatever_matplotlibs_settings(write, evaluation):
    models = {"model.fl": evaluation(["ham", "spam"])}
    first = write(models).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert write(models).read_bytes() == first


def test_a_failure_leaves_the_former_report(write, evaluation, tmp_path, monkeypatch):
    (tmp_path / "report.html").write_text("former")
    monkeypatch.setattr(_figures, "calibration_plot", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write({"model.fl": evaluation(["ham", "spam"])})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["former"]


def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; from fastlearn import plots; plots.require_matplotlib()"
    last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "FastlearnError" in last_line
    assert "fastlearn[plot]" in last_line
