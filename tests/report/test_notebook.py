"""What a notebook shows. IPython is stood in for by the two functions that are called."""

import sys
from types import SimpleNamespace

import pytest

import fastlearn as fl
from fastlearn._report import _notebook

TEXTS, LABELS = [f"word{n % 12} number {n}" for n in range(120)], [f"<b>{n % 12}" for n in range(120)]


@pytest.fixture
def shown(monkeypatch):
    bundles = []

    def display(bundle, **options):
        bundles.append(bundle)
        return SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    return bundles


def test_a_model_and_its_scores_are_short_tables_in_which_labels_stay_text(shown):
    model = fl.Model(bits=12)
    assert model._repr_html_() is None
    scores = model.fit(TEXTS, LABELS).evaluate(TEXTS, LABELS)
    for page in (model._repr_html_(), scores._repr_html_(), fl.cross_validate(TEXTS, LABELS, bits=12)._repr_html_()):
        assert "&lt;b&gt;0" in page and "<b>" not in page and page.count("<tr>") <= 16
    assert "100.00%" in scores._repr_html_() and scores["accuracy"] == 1


def test_scores_are_a_plain_dict_outside_ipython(monkeypatch):
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    assert type(fl.Model(bits=12).fit(TEXTS, LABELS).evaluate(TEXTS, LABELS)) is dict


def test_only_long_training_shows_a_bar_which_then_goes(shown, monkeypatch):
    monkeypatch.setattr(_notebook, "_PATIENCE", 1e9)
    fl.Model(bits=12).fit(TEXTS, LABELS)
    monkeypatch.setattr(_notebook, "_PATIENCE", 0)
    with type("Own", (fl.Monitor,), {})():
        fl.Model(bits=12).fit(TEXTS, LABELS)
    assert not shown
    fl.Model(bits=12).fit(TEXTS, LABELS)
    assert "<progress" in shown[0]["text/html"] and not shown[-1]["text/html"]
