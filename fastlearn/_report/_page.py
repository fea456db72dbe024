"""An evaluation as one HTML page, which runs no script and loads nothing."""

import re
from importlib.resources import files
from typing import Any

from fastlearn._report import _scores as wording
from fastlearn._report._html import Content, Markup, render, table, tag
from fastlearn._system import FilePath, printable, write_atomically
from fastlearn.metrics import PREDICTED, SUPPORT, Evaluation, GradeEvaluation

TopWords = dict[str, list[tuple[str, float]]]

MAX_CLASS_ROWS = 1000
_MAX_WORD_CARDS = 6
_MAX_COLUMNS = 40
_LONGEST_LABEL = 200

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
"""


def write_report(
    path: FilePath,
    evaluations: dict[str, Any],
    *,
    data_name: str,
    top_words: TopWords | None = None,
    columns: dict[str, float] | None = None,
    learning_curves: dict[str, list[tuple[int, float]]] | None = None,
) -> None:
    """Write the page for detailed evaluations of the same rows.

    `top_words` are the first model's, by label. Under the single key "" they are importances for the whole model.
    `columns` has how much each of a table's columns matters to it.
    `learning_curves` hold, for each model that has one, rows learned and the accuracy then.
    """
    summaries = {name: evaluation.summary() for name, evaluation in evaluations.items()}
    words = {str(label): found for label, found in (top_words or {}).items() if found}
    as_cards = len(words) <= _MAX_WORD_CARDS
    are_grades = wording.are_grades(next(iter(summaries.values())))
    sections = {
        "Curves": _grade_curves(evaluations) if are_grades else _curves(evaluations, learning_curves or {}),
        "Confusions": [] if are_grades else _confusions(evaluations),
        "Classes": [] if are_grades else _classes(summaries, {} if as_cards else words),
        "Columns": _column_card(columns or {}),
        "Top features" if columns else "Top words": _word_cards(words, list(evaluations)) if as_cards else [],
        "Mistakes": _misses(evaluations) if are_grades else _mistakes(evaluations),
    }
    anchors = {title: title.lower().replace(" ", "-") for title, content in sections.items() if content}
    body = tag(
        "main",
        _header(summaries, data_name, anchors),
        _scores(summaries),
        (tag("section", tag("h2", title), sections[title], id=anchor) for title, anchor in anchors.items()),
    )
    style = Markup(files("fastlearn._report").joinpath("page.css").read_text("utf-8"))
    page_title = tag("title", " against ".join(evaluations), " on ", data_name)
    page = render([Markup(_HEAD), page_title, tag("style", style), body])
    with write_atomically(path) as stream:
        stream.write(f"{page}\n</html>\n".encode())


def _colour(model: int) -> str:
    return f"--colour:{wording.COLOURS[model % len(wording.COLOURS)]}"


def _bdi(text: str) -> Markup:
    """A label or a word, whose writing direction does not spill into its neighbours."""
    return tag("bdi", printable(text, _LONGEST_LABEL))


def _key(name: str, model: int) -> Markup:
    return tag("span.key", _bdi(name), style=_colour(model))


def _bar(share: float, model: int, text: str = "") -> Markup:
    return tag("td.number.bar", text, style=f"{_colour(model)};--share:{share:.3f}")


def _header(summaries: dict[str, wording.Summary], data_name: str, anchors: dict[str, str]) -> Content:
    first = next(iter(summaries.values()))
    names = [[" against " if model else "", _key(name, model)] for model, name in enumerate(summaries)]
    size = wording.plural(first["rows"], "row", "rows")
    if not wording.are_grades(first):
        size += f" and {wording.plural(wording.n_classes(first), 'class', 'classes')}"
        size += ", several to a row" * first["multi_label"]
    facts = tag("p", f"{size}. ", wording.baseline_note(first))
    links = tag("nav", (tag("a", title, href=f"#{anchor}") for title, anchor in anchors.items()))
    heading = tag("div", tag("h1", names, " on ", _bdi(data_name)), facts)
    return [tag("header", heading, links), (tag("p.warning", note) for note in wording.notes(summaries))]


def _scores(summaries: dict[str, wording.Summary]) -> Content:
    models, cards = list(summaries.values()), []
    for score in wording.overall_scores(models):
        values = [
            tag(
                "div.value",
                tag("b", score.show(summary) or "-"),
                tag("small", _bdi(wording.short_name(name))) if len(models) > 1 else None,
                style=_colour(model),
            )
            for model, (name, summary) in enumerate(summaries.items())
        ]
        baseline = score.show(models[0]["baseline"])
        beside = tag("div", f"baseline {baseline}" if baseline else "ideal 100%" if score.is_share else "ideal 0")
        cards.append(tag("div.card.score", tag("h3", score.title), values, beside, tag("small", score.meaning)))
    paired = wording.paired_notes(summaries)
    tests = tag("p", _bdi(paired[0]), " ", "; ".join(paired[1:]), ".") if paired else None
    return [tag("div.grid.scores", cards, id="scores"), tests]


def _figure(plot: tuple[str, str, str]) -> Markup:
    title, caption, svg = plot
    return tag("figure.card", tag("figcaption", tag("h3", title), tag("small", caption)), Markup(svg))


def _has_matrix(evaluation: Evaluation) -> bool:
    """A confusion matrix needs one label a row, and some answered rows."""
    return not evaluation.multi_label and bool(evaluation.counts[PREDICTED].any())


def _matrix_among_curves(evaluations: dict[str, Evaluation]) -> bool:
    from fastlearn._report import _figures

    first, *others = evaluations.values()
    return not others and _has_matrix(first) and _figures.fits_small(first)


def _curves(evaluations: dict[str, Evaluation], learning: dict[str, list[tuple[int, float]]]) -> list[Content]:
    from fastlearn._report import _figures

    models = list(evaluations.values())
    focus, curves = _figures.focus_of(models), _figures.curve_plots(evaluations)
    note: Content = "Every pair of a row and a class counts as one yes or no, ranked by its probability."
    if not curves:
        note = "The other curves need both positive and negative rows, and this data has only one kind."
    elif focus is not None:
        note = ['The positive class is "', _bdi(focus), '".']
    figures = [*curves, _figures.calibration_plot(evaluations)]
    if _matrix_among_curves(evaluations):
        figures.append(_figures.confusion_plot(models[0], 0, "Confusion matrix"))
    else:
        figures.append(_figures.coverage_plot(evaluations))
    if any(len(points) > 1 for points in learning.values()):
        figures.append(_figures.learning_plot(evaluations, learning))
    return [tag("p", note), tag("div.grid.small", map(_figure, figures))]


def _grade_curves(evaluations: dict[str, GradeEvaluation]) -> list[Content]:
    from fastlearn._report import _figures

    return [tag("div.grid.small", map(_figure, _figures.grade_plots(evaluations)))]


def _confusions(evaluations: dict[str, Evaluation]) -> list[Content]:
    from fastlearn._report import _figures

    if _matrix_among_curves(evaluations) or not all(map(_has_matrix, evaluations.values())):
        return []
    titles = [f"Confusion matrix of {name}" if len(evaluations) > 1 else "Confusion matrix" for name in evaluations]
    models = list(evaluations.values())
    matrices = [_figure(_figures.confusion_plot(models[model], model, title)) for model, title in enumerate(titles)]
    note = tag("p", "Which classes are taken for which.")
    if all(len(evaluation.positions) <= 4 for evaluation in models):
        small = all(map(_figures.fits_small, models))
        return [note, tag("div.grid.pairs.small" if small else "div.grid.pairs", matrices)]
    return [note, [tag("div.grid.side", *pair) for pair in zip(matrices, map(_commonest, models), strict=True)]]


def _commonest(evaluation: Evaluation) -> Markup:
    names, rows = list(evaluation.positions), []
    heaviest = (column[: min(len(names), 10)] for column in evaluation.confusions.pairs())
    for true, predicted, weight in zip(*heaviest, strict=True):
        pair = tag("td", _bdi(names[true]), tag("div.wrong", "→\N{NO-BREAK SPACE}", _bdi(names[predicted])))
        share = f"{weight / evaluation.counts[SUPPORT, true]:.0%}"
        rows.append([pair, tag("td.number", wording.count(weight), tag("div.quiet", share))])
    header = [tag("th", "true → predicted"), tag("th.number", "rows, share")]
    return tag("div.card", tag("h3", "Commonest errors"), table([header], rows, "confused") if rows else "None.")


def _classes(summaries: dict[str, wording.Summary], words: TopWords) -> list[Content]:
    results = wording.class_results(list(summaries.values()))
    order = sorted(results, key=lambda label: (-wording.support(results[label]), results[label][0].get("f1", 0)))
    models = list(summaries.values())
    columns = [wording.class_scores(summary).values() for summary in models]
    titles = [tag("th.number", title) for own in columns for title in own]
    words_title = f"top words of {next(iter(summaries))}" if len(summaries) > 1 else "top words"
    header: list[Content] = [
        [tag("th", "class"), tag("th.number", "support"), titles, tag("th", words_title) if words else None]
    ]
    if len(summaries) > 1:
        names = [
            tag("th.key", _bdi(name), colspan=str(len(columns[model])), style=_colour(model))
            for model, name in enumerate(summaries)
        ]
        header.insert(0, [tag("th", colspan="2"), names])
    rows = [_class_row(label, models, results[label], words) for label in order[:MAX_CLASS_ROWS]]
    note = "The largest first, and of equals the weakest."
    if len(order) > MAX_CLASS_ROWS:
        note += f" These are {MAX_CLASS_ROWS:,} of {len(order):,}; evaluate --json has them all."
    return [tag("p", note), table(header, rows, "classes")]


def _class_row(label: str, models: list[wording.Summary], results: list[wording.Summary], words: TopWords) -> Content:
    cells = [tag("td.label", _bdi(label)), tag("td.number", wording.count(wording.support(results)))]
    for model, shares in enumerate(wording.class_shares(models, results)):
        cells += [_bar(share or 0, model, wording.percent(share)) for share in shares]
    if words:
        shown = words.get(label, [])[: 5 if len(results) == 1 else 3]
        cells.append(tag("td", ([tag("span.word", _bdi(word), title=f"{weight:.3g}"), " "] for word, weight in shown)))
    return cells


def _word_cards(words: TopWords, names: list[str]) -> list[Content]:
    cards = []
    for label, found in words.items():
        top = max(abs(weight) for _, weight in found) or 1.0
        rows = [
            [tag("td", _bdi(word)), _bar(abs(weight) / top, 0), tag("td.number.quiet", f"{weight:#.3g}")]
            for word, weight in found[:15]
        ]
        cards.append(tag("div.card", tag("h3", _bdi(label or "Importances")), table([], rows, "words")))
    model = _bdi(names[0]) if len(names) > 1 else "the model"
    note = ["What weighs most in ", model, ", over all classes." if list(words) == [""] else ", for each class."]
    return [tag("p", note), tag("div.grid", cards)] if cards else []


def _column_card(columns: dict[str, float]) -> list[Content]:
    top = max(columns.values(), default=0) or 1.0
    rows = [
        [tag("td", _bdi(name)), _bar(share / top, 0), tag("td.number.quiet", f"{share:.1%}")]
        for name, share in list(columns.items())[:_MAX_COLUMNS]
    ]
    note = "How much each column matters: its share in how far the probabilities move when its cells are shuffled."
    return [tag("p", note), tag("div.grid", tag("div.card", table([], rows, "words")))] if rows else []


def _mistakes(evaluations: dict[str, Evaluation]) -> list[Content]:
    note = "The most confident first. Look here for wrong labels in the data, too."
    several = any(evaluation.multi_label for evaluation in evaluations.values())
    parts: list[Content] = [tag("p", note, " Labels in red were missed or wrongly given." if several else "")]
    for model, (name, evaluation) in enumerate(evaluations.items()):
        has_text = any(mistake.text is not None for mistake in evaluation.mistakes)
        header = [tag("th.number", "row"), tag("th", "true"), tag("th", "predicted"), tag("th.number", "confidence")]
        if has_text:
            header.append(tag("th", "text"))
        rows = [
            [
                tag("td.number.quiet", f"{mistake.row:,}"),
                _label_cell(mistake.true, mistake.predicted if evaluation.multi_label else mistake.true),
                _label_cell(mistake.predicted, mistake.true),
                tag("td.number", wording.percent(mistake.confidence)),
                _text_cell(mistake.text) if has_text else None,
            ]
            for mistake in evaluation.mistakes
        ]
        heading = tag("h3.model", _key(name, model)) if len(evaluations) > 1 else None
        none = "None: no answer is wrong." if evaluation.abstains else "None: every row is right."
        parts += [heading, table([header], rows, "mistakes") if rows else tag("div.card", none)]
    return parts


def _misses(evaluations: dict[str, GradeEvaluation]) -> list[Content]:
    parts: list[Content] = [tag("p", "The largest errors first. Look here for wrong grades in the data, too.")]
    for model, (name, evaluation) in enumerate(evaluations.items()):
        has_text = any(miss.text is not None for miss in evaluation.mistakes)
        header = [
            [tag("th.number", title) for title in ("row", "grade", "predicted")],
            tag("th", "text") if has_text else None,
        ]
        rows = [
            [
                tag("td.number.quiet", f"{miss.row:,}"),
                [tag("td.number", f"{grade:.4g}") for grade in (miss.true, miss.predicted)],
                _text_cell(miss.text) if has_text else None,
            ]
            for miss in evaluation.mistakes
        ]
        parts += [
            tag("h3.model", _key(name, model)) if len(evaluations) > 1 else None,
            table([header], rows, "mistakes"),
        ]
    return parts


def _text_cell(text: str | None) -> Markup:
    return tag("td.text", re.sub(r"[\t\r\n]+", " ", text or ""), dir="auto")


def _label_cell(labels: list[str], others: list[str]) -> Markup:
    """The labels, with those that are not among `others` marked."""
    shown = [tag("div" if label in others else "div.wrong", _bdi(label)) for label in labels[:20]]
    more = tag("div.quiet", f"and {len(labels) - 20:,} more") if len(labels) > 20 else None
    return tag("td.label", shown or tag("span.quiet", "none"), more)
