"""docs/benchmarks.md, from the benchmarks' declarations and their results."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from asv_bench import _plot
from asv_bench._declare import FIGURES, Row
from asv_bench._measure import Run
from asv_bench._results import Results, declared

#: These sections come first; the others follow in the order of their files.
_FIRST = ("Text files", "Accuracy", "Linear learners", "Convergence", "Start-up and serving")

#: The workloads that the README repeats.
_HEADLINES = (
    "`train` on 1 GB, 2 classes",
    "`predict` on 1 GB, 2 classes",
    "`train` on 1 GB, 20 classes",
    "`train` on imdb",
    "imdb, no flags",
    "mean of the five, no flags",
    "`TextVectorizer(ngrams=2).fit_transform`",
    "`LogisticRegression`, AdaGrad",
    "forest, imdb: fit",
)

_INTRODUCTION = """\
# Benchmarks

`make bench` writes this page from asv's results; [asv_bench/README.md](../asv_bench/README.md) says how to run a part
of it or add to it. In each pair of figures fastlearn's comes first. The cases that a peer wins are listed
[at the end](#where-a-peer-wins)."""

_METHOD = """\
- Both sides of a row are measured one after the other, in one run, with kernels and bytecode already compiled and
  input files in the page cache. Short workloads give the fastest of a few runs; long ones run once. On a shared
  machine a ratio moves by a fifth or more from one run to the next.
- Time is wall-clock time. Memory is the peak resident size: all of it for a command, and what it adds to the process
  for a Python call. The score comes from the model that was timed, on rows that it was not trained on.
- Generated data comes from `python -m data_gen`: power-law words, log-normal document lengths, and 5% wrong labels,
  so that no accuracy can exceed 95%.
- The public corpora are imdb (Maas et al., 2011), 20news (Lang; Rennie's split by date), banking77 (Casanueva et al.,
  2020), sms_spam (Almeida and Gómez Hidalgo, 2011) and zh_shopping (compiled by SophonPlus)."""


class Line(NamedTuple):
    """A row with its figures."""

    row: Row
    ours: Run
    theirs: Run


def page(results: Results) -> str:
    """The whole page."""
    parts = [_INTRODUCTION, tables(results), "## Where a peer wins", _peer_wins(results)]
    return "\n\n".join([*parts, "## Method", f"{_machines(results)}\n{_METHOD}"]) + "\n"


def headlines(results: Results) -> str:
    """The README's table."""
    found = {line.row.workload: line for _, lines in _sections(results).values() for line in lines}
    return _comparisons(found[workload] for workload in _HEADLINES if workload in found)


def write_measured(path: Path, text: str) -> None:
    """Put `text` between the page's two marks."""
    marked = re.compile(r"(?<=<!-- measured -->\n).*(?=<!-- end -->)", re.DOTALL)
    path.write_text(marked.sub(lambda _: f"{text}\n", path.read_text(encoding="utf-8")), encoding="utf-8")


def tables(results: Results) -> str:
    """A section for each heading that has results."""
    parts = []
    sections = _sections(results)
    for section in dict.fromkeys([*_FIRST, *sections]):
        if section == "Convergence" and _plot.BENCHMARK in results:
            parts += ["## Convergence", *_convergence(results[_plot.BENCHMARK]["figures"])]
        elif section in sections:
            notes, lines = sections[section]
            parts += [f"## {section}", *(_wrap(note) for note in dict.fromkeys(notes) if note), _comparisons(lines)]
    return "\n\n".join(parts)


def _sections(results: Results) -> dict[str, tuple[list[str], list[Line]]]:
    sections: dict[str, tuple[list[str], list[Line]]] = {}
    for name, function in declared():
        for row in getattr(function, "_rows", ()):
            if found := results.get(name, {}).get("figures", {}).get(row.workload):
                numbers = [found.get(figure, math.nan) for figure in FIGURES]
                notes, lines = sections.setdefault(function._section, ([], []))
                notes.append(function._note)
                lines.append(Line(row, Run(*numbers[:3]), Run(*numbers[3:])))
    return sections


def _comparisons(lines: Iterable[Line]) -> str:
    header = ("Workload", "Against", "Time", "Ratio", "Memory", "Score")
    return _table(header, [(row.workload, row.peer, *_cells(row, ours, theirs)) for row, ours, theirs in lines])


def _cells(row: Row, ours: Run, theirs: Run) -> tuple[str, str, str, str]:
    if math.isnan(ours.seconds):
        ratio = _ratio(ours.memory, theirs.memory, "smaller", "as large")
    else:
        ratio = _ratio(ours.seconds, theirs.seconds, "as fast", "as long")
    times, sizes = _pair(map(_time, (ours.seconds, theirs.seconds))), _pair(map(_size, (ours.memory, theirs.memory)))
    return times, ratio, sizes, _scores(row, ours, theirs)


def _peer_wins(results: Results) -> str:
    wins = [
        (section, line.row.workload, line.row.peer, "; ".join(found))
        for section, (_, lines) in _sections(results).items()
        for line in lines
        if line.row.rival and (found := list(_losses(*line)))
    ]
    return _table(("Section", "Workload", "Peer", "It wins on"), wins) if wins else "In none of these cases."


def _losses(row: Row, ours: Run, theirs: Run) -> Iterator[str]:
    """Each figure in which the peer is better, by enough to show in the table."""
    for name, show in (("seconds", _time), ("memory", _size)):
        our_figure, their_figure = getattr(ours, name), getattr(theirs, name)
        if their_figure < our_figure and show(their_figure) != show(our_figure):
            yield f"{name.replace('seconds', 'time')} {show(our_figure)} / {show(their_figure)}"
    better = theirs.score < ours.score if row.lower_is_better else theirs.score > ours.score
    if better and _score(row, ours.score) != _score(row, theirs.score):
        yield f"{row.score} {_score(row, ours.score)} / {_score(row, theirs.score)}"


def _convergence(curves: dict[str, dict[str, float]]) -> list[str]:
    shares = ("1%", "10%", "50%", "100%")
    times = (f"Time to within {_plot.MARGIN:.0%}", "LIBLINEAR's time")
    header = ("Learner", "Loss", *shares, "One-pass `fit`", "Converged", *times)
    rows = [
        (
            learner,
            loss,
            *(f"{curves[learner][name]:.4f}" for name in (*shares, "fit", "converged loss")),
            _time(curves[learner].get("seconds to margin", math.nan)) or f"not in {_plot.MOST_PASSES} passes",
            _time(curves[learner]["converged seconds"]),
        )
        for learner, loss in _plot.LOSSES.items()
    ]
    note = (
        "Held-out loss after each share of one pass over the same matrix, fed through `partial_fit`. LIBLINEAR runs to "
        "convergence: with `C=1` for log loss, and with Pegasos's penalty for hinge loss. Log loss is that of "
        "`predict_proba`."
    )
    return [_wrap(note), f"![Held-out loss during one pass]({_plot.FILE})", _table(header, rows)]


def _machines(results: Results) -> str:
    machines: dict[str, list[str]] = {}
    for name, result in results.items():
        machines.setdefault(f"{result['hardware']}; {result['versions']}.", []).append(f"`{name}`")
    usual, *others = sorted(machines, key=lambda machine: -len(machines[machine])) or ["not yet measured."]
    lines = [f"Machine: {usual}", *(f"For {', '.join(machines[other])}: {other}" for other in others)]
    return "\n".join(_wrap(f"- {line}", indent="  ") for line in lines)


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown, without the columns that are empty."""
    columns = [(name, "---", *cells) for name, *cells in zip(header, *rows, strict=True) if any(cells)]
    lines = zip(*columns, strict=True)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def _pair(texts: Iterable[str]) -> str:
    ours, theirs = texts
    return f"{ours or '–'} / {theirs}" if theirs else ours


def _ratio(ours: float, theirs: float, less: str, more: str) -> str:
    if not (ours > 0 and theirs > 0):
        return ""
    return f"{_round(theirs / ours)}× {less}" if ours <= theirs else f"{_round(ours / theirs)}× {more}"


def _round(number: float) -> str:
    return f"{number:,.{0 if number >= 99.95 else 1 if number >= 9.995 else 2}f}"


def _time(seconds: float) -> str:
    if math.isnan(seconds):
        return ""
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_round(seconds * factor)} {unit}"


def _size(size: float) -> str:
    return "" if math.isnan(size) else f"{size / 1e6:,.{0 if size >= 1e7 else 1}f} MB"


def _score(row: Row, score: float) -> str:
    if math.isnan(score):
        return ""
    return f"{score:.2%}" if row.score == "accuracy" else f"{score:,.{0 if score >= 1000 else 4}f}"


def _scores(row: Row, ours: Run, theirs: Run) -> str:
    pair = _pair(_score(row, run.score) for run in (ours, theirs))
    return f"{row.score} {pair}" if pair and row.score != "accuracy" else pair
