"""What a notebook shows: a model and its scores as short tables, and the progress of long training."""

import contextlib
import importlib
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

from fastlearn._base import Monitor, current_monitor
from fastlearn._data import Progress
from fastlearn._report import _scores as wording
from fastlearn._report._html import Content, Markup, render, table, tag
from fastlearn._system import listed, printable

_SHOWN_CLASSES = 10
_LONGEST_LABEL = 60
_PATIENCE, _INTERVAL = 1.0, 0.2  # seconds before the bar appears, and between its changes


class Scores(dict[str, Any]):
    """A dict of scores, which a notebook shows as tables."""

    def _repr_html_(self) -> str:
        return str(scores_tables(self))


def for_notebook(summary: wording.Summary) -> wording.Summary:
    """The scores, as `Scores` under IPython. Elsewhere they stay a plain dict, which every serialiser takes."""
    return Scores(summary) if "IPython" in sys.modules else summary


def scores_tables(summary: wording.Summary) -> Markup:
    """The overall scores, and the classes with the lowest F1."""
    titles = {"against": "other model", "std": "std over folds", "baseline": "baseline"}
    columns = {"model": summary} | {title: summary[key] for key, title in titles.items() if key in summary}
    models = {"The model": summary} | ({"The other model": summary["against"]} if "against" in summary else {})
    shown = wording.overall_scores(list(models.values()))
    overall = [[score.title, *map(score.show, columns.values())] for score in shown]
    first = _table([wording.plural(summary["rows"], "row", "rows"), *columns], overall)
    if wording.are_grades(summary):
        header, *tenths = wording.tenths(summary)
        return _as_text(first, _table(header, tenths))
    classes = sorted(summary["classes"].items(), key=lambda item: item[1]["f1"])
    rows = []
    for label, found in classes[:_SHOWN_CLASSES]:
        shares = map(wording.percent, wording.class_shares([summary], [found])[0])
        rows.append([printable(label, _LONGEST_LABEL), wording.count(found["support"]), *shares])
    title = f"weakest {len(rows)} of {len(classes):,} classes" if len(classes) > len(rows) else "class"
    return _as_text(
        first,
        _table([title, "support", *wording.class_scores(summary).values()], rows),
        [tag("p", note) for note in wording.notes(models)],
    )


def model_table(info: dict[str, Any], validation: dict[str, Any] | None) -> str:
    """From what `Model.info` and `Model.validation_` give."""
    classes = listed((printable(label, _LONGEST_LABEL) for label in info["classes"]), _SHOWN_CLASSES)
    rows = [
        ["rows", f"{info['rows']:,}"],
        ["labels" if info["multi_label"] else "classes", f"{len(info['classes']):,}: {classes}"],
        ["features", f"{info['features']:,} ({info['input']})"],
        *([name, str(info[name])] for name in ("ngrams", "char_ngrams") if name in info),
    ]
    if "abstain_below" in info:
        rows.append(["cut-off", f"{info['abstain_below']:.6g}"])
    if validation:
        measure = "precision at 1" if info["multi_label"] else "accuracy"
        rows.append([f"validation {measure}", wording.percent(validation["precision_at_1"])])
    return str(_as_text(_table(["fastlearn model", info["model"]], rows)))


def _table(header: list[str], rows: Iterable[list[str]]) -> Markup:
    return table([[tag("th", cell) for cell in header]], ([tag("td", cell) for cell in row] for row in rows))


def _as_text(*content: Content) -> Markup:
    """These classes keep MathJax from reading a label such as $5-$10 as a formula."""
    return tag("div.tex2jax_ignore.mathjax_ignore", *content)


@contextlib.contextmanager
def notebook_progress() -> Iterator[None]:
    """In a notebook, show a bar if the block takes long. A `Monitor` of the user's own goes before it."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if hasattr(shell, "kernel") and type(current_monitor()) is Monitor:
        with _Bar():
            yield
    else:
        yield


class _Bar(Monitor):
    def __init__(self) -> None:
        self._due = time.monotonic() + _PATIENCE
        self._handle: Any = None

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        if self._handle:
            self._handle.update({"text/html": "", "text/plain": ""}, raw=True)

    def reading(self, rows: int, fraction: float | None) -> None:
        self._show(f"reading, {rows:,} rows", fraction)

    def learning(self, progress: Progress) -> None:
        self._show(f"learning, {progress.fraction:.0%}", progress.fraction)

    def _show(self, text: str, fraction: float | None) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _INTERVAL
        bar = tag("progress", value="" if fraction is None else f"{fraction:.3f}")
        bundle = {"text/html": str(render([bar, " ", text])), "text/plain": text}
        if self._handle:
            self._handle.update(bundle, raw=True)
        else:
            self._handle = importlib.import_module("IPython.display").display(bundle, raw=True, display_id=True)
