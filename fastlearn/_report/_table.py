"""An evaluation as tables for the terminal."""

import itertools

from rich.cells import cell_len

from fastlearn._report import _scores as wording
from fastlearn._system import printable

_GAP = "  "
_MOST_CLASSES = 100  # past this, only the worst are shown
_WORST = 20
_WIDEST = 60  # a longer label pushes its own line out, and leaves the others in their columns


def print_evaluation(summaries: dict[str, wording.Summary]) -> None:
    """Print each class's scores, then the overall ones beside the baseline, where a long table leaves them in sight.

    The text is plain, so a label is never read as markup, and no line is cropped or wrapped.
    """
    first = next(iter(summaries.values()))
    notes = [f"{wording.plural(first['rows'], 'row', 'rows')}. {wording.baseline_note(first)}"]
    notes += wording.notes(summaries)
    if paired := wording.paired_notes(summaries):
        notes += ["", paired[0], *(_GAP + line for line in paired[1:])]
    if wording.are_grades(first):
        header, *rows = wording.tenths(first)
        by_class = _lay_out(header, rows, _widths([header, *rows]))
    elif len(results := wording.class_results(list(summaries.values()))) <= _MOST_CLASSES:
        by_class = _class_table(summaries, results)
    else:
        whose = f" by {printable(next(iter(summaries)))}" if len(summaries) > 1 else ""
        worst = sorted(results.items(), key=lambda item: _badness(item[1]), reverse=True)[:_WORST]
        title = f"The {_WORST} classes with the most rows missed{whose}. evaluate --json lists the others."
        by_class = [title, "", *_class_table(summaries, dict(worst)), *_confusion_table(first, whose)]
    print(*by_class, "", *_overall_table(summaries), "", *map(printable, notes), sep="\n")


def _badness(results: list[wording.Summary]) -> tuple[float, float]:
    missed = wording.support(results) * (1 - results[0].get("recall", 0))
    return round(missed, 6), -results[0].get("f1", 0)


def _confusion_table(summary: wording.Summary, whose: str) -> list[str]:
    """The counts come first, so that long labels leave them in a column."""
    pairs = summary.get("confusions", [])
    rows = [("rows", f"commonest confusions{whose}: true -> predicted")]
    rows += [(wording.count(pair["rows"]), printable(f"{pair['true']} -> {pair['predicted']}")) for pair in pairs]
    width = max(len(count) for count, _ in rows)
    return ["", *(f"{count:>{width}}{_GAP}{labels}" for count, labels in rows)] if pairs else []


def _class_table(summaries: dict[str, wording.Summary], by_label: dict[str, list[wording.Summary]]) -> list[str]:
    models = list(summaries.values())
    columns = [list(wording.class_scores(summary).values()) for summary in models]
    header, rows = ["class", "support", *itertools.chain(*columns)], []
    for label, results in by_label.items():
        scores = map(wording.percent, itertools.chain(*wording.class_shares(models, results)))
        rows.append([printable(label), wording.count(wording.support(results)), *scores])
    widths, start, titles = _widths([header, *rows]), 2, []
    if len(summaries) == 1:
        return _lay_out(header, rows, widths)
    for size, name in zip(map(len, columns), map(printable, summaries), strict=True):
        span = sum(widths[start : start + size]) + len(_GAP) * (size - 1)
        widths[start] += max(cell_len(name) - span, 0)
        titles.append(name + _padding(name, span))
        start += size
    return [_GAP.join([" " * widths[0], " " * widths[1], *titles]).rstrip(), *_lay_out(header, rows, widths)]


def _overall_table(summaries: dict[str, wording.Summary]) -> list[str]:
    models = list(summaries.values())
    header = ["overall", *map(printable, summaries), "baseline"]
    columns = [*models, models[0]["baseline"]]
    rows = [[score.title, *map(score.show, columns)] for score in wording.overall_scores(models)]
    return _lay_out(header, rows, _widths([header, *rows]))


def _widths(rows: list[list[str]]) -> list[int]:
    return [min(max(map(cell_len, column)), _WIDEST) for column in zip(*rows, strict=True)]


def _padding(cell: str, width: int) -> str:
    return " " * (width - cell_len(cell))


def _lay_out(header: list[str], rows: list[list[str]], widths: list[int]) -> list[str]:
    """The first column to the left and the others to the right, with a rule under the header."""
    lines = []
    for name, *cells in [header, ["-" * width for width in widths], *rows]:
        aligned = [_padding(cell, width) + cell for cell, width in zip(cells, widths[1:], strict=True)]
        lines.append(_GAP.join([name + _padding(name, widths[0]), *aligned]).rstrip())
    return lines
