"""The measured parts of docs/benchmarks.md and of the README."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from asv_bench._measure import Run
from asv_bench._race import Row, Rows, rows_of
from asv_bench.suites._inputs import ROOT

#: These sections come first; the others follow in the order of their files.
_FIRST = ("Text files", "Accuracy", "Linear learners", "Mini-batches", "Streams", "Convergence", "Start-up and serving")
#: The workloads that the README repeats.
_HEADLINES = (
    "`train` on 1 GB, 2 classes",
    "`predict` on 1 GB, 2 classes",
    "`train` on 1 GB of real sentences",
    "`train` on 1 GB, 20 classes",
    "`train` on imdb",
    "imdb, no flags",
    "mean of the five, no flags",
    "`TextVectorizer(ngrams=2).fit_transform`, one thread",
    "`LogisticRegression`, AdaGrad",
    "`LogisticRegression.partial_fit`, 256 rows, 2 classes",
    "forest, imdb: fit",
)


def write(results: dict[str, Any]) -> None:
    rows = {row.workload: row for entry in results.values() for row in rows_of(entry)}
    write_measured(ROOT / "README.md", _comparisons([rows[name] for name in _HEADLINES if name in rows]))
    parts = [tables(results), "## Where a peer wins", _peer_wins(results), "## Machines", _machines(results)]
    write_measured(ROOT / "docs/benchmarks.md", "\n\n".join(parts))


def write_measured(path: Path, text: str) -> None:
    """Put `text` between the page's two marks."""
    marked = re.compile(r"(?<=<!-- measured -->\n).*(?=<!-- end -->)", re.DOTALL)
    path.write_text(marked.sub(lambda _: f"{text}\n", path.read_text(encoding="utf-8")), encoding="utf-8")


def tables(results: dict[str, Any]) -> str:
    """A section for each heading that has results, in which each note stands above its own rows."""
    sections: dict[str, dict[str, list[str]]] = {section: {} for section in _FIRST}
    for name, entry in results.items():
        sections.setdefault(entry["section"], {}).setdefault(entry["note"], []).append(name)
    parts = []
    for section, notes in sections.items():
        parts += [f"## {section}"] if notes else []
        for note, names in notes.items():
            rows = [row for name in names for row in rows_of(results[name])]
            parts += [*map(wrap, f"{_listed(names)}: {note}".split("\n\n")), _comparisons(rows)]
    return "\n\n".join(parts)


def _comparisons(rows: Rows) -> str:
    return table(("Workload", "Against", "Time", "Ratio", "Memory", "Score", "Timing"), [_cells(row) for row in rows])


def _cells(row: Row) -> tuple[str, ...]:
    ours, theirs = row.ours, row.theirs
    ratio = _ratio(ours.seconds, theirs.seconds, "as fast", "as long")
    ratio = ratio or _ratio(ours.memory, theirs.memory, "smaller", "as large")
    scores = _pair(_score(row, ours.score), _score(row, theirs.score))
    scores = f"{row.score} {scores}" if scores and row.score != "accuracy" else scores
    timing = ours.timing if ours.timing == theirs.timing else _pair(ours.timing, theirs.timing)
    times, sizes = _pair(_spread(ours), _spread(theirs)), _pair(_size(ours.memory), _size(theirs.memory))
    return row.workload, row.peer, times, ratio, sizes, scores, timing


def _peer_wins(results: dict[str, Any]) -> str:
    rows = [(entry["section"], row) for entry in results.values() for row in rows_of(entry) if row.rival]
    wins = [(section, row.workload, row.peer, found) for section, row in rows if (found := "; ".join(_losses(row)))]
    return table(("Section", "Workload", "Peer", "It wins on"), wins)


def _losses(row: Row) -> Iterator[str]:
    """Each figure in which the peer is better, by enough to show in the table."""
    shows: dict[str, Any] = {"time": duration, "memory": _size, row.score: lambda score: _score(row, score)}
    signs = (1, 1, 1 if row.lower_is_better else -1)
    for (name, show), sign, ours, theirs in zip(shows.items(), signs, row.ours[:3], row.theirs[:3], strict=True):
        if sign * theirs < sign * ours and show(theirs) != show(ours):
            yield f"{name} {show(ours)} / {show(theirs)}"


def _machines(results: dict[str, Any]) -> str:
    machines: dict[str, list[str]] = {}
    for name, entry in results.items():
        machines.setdefault(f"{entry['hardware']}; {entry['versions']}.", []).append(name)
    return "\n".join(wrap(f"- {_listed(names)}: {machine}", indent="  ") for machine, names in machines.items())


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown, without the columns that are empty."""
    columns = [(name, "---", *cells) for name, *cells in zip(header, *rows, strict=False) if any(cells)]
    lines = zip(*columns, strict=True)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)


def _pair(ours: str, theirs: str) -> str:
    return f"{ours or '–'} / {theirs}" if theirs else ours


def _ratio(ours: float, theirs: float, less: str, more: str) -> str:
    if not (ours > 0 and theirs > 0):
        return ""
    return f"{_round(theirs / ours)}× {less}" if ours <= theirs else f"{_round(ours / theirs)}× {more}"


def _round(number: float) -> str:
    return f"{number:,.{0 if number >= 99.95 else 1 if number >= 9.995 else 2}f}"


def duration(seconds: float, *limits: float) -> str:
    """A time, and any limits of its range in the same unit."""
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    spread = f" ({'–'.join(_round(limit * factor) for limit in limits)})" if limits else ""
    return "" if math.isnan(seconds) else f"{_round(seconds * factor)} {unit}{spread}"


def _spread(run: Run) -> str:
    return duration(run.seconds) if math.isnan(run.fastest) else duration(run.seconds, run.fastest, run.slowest)


def _size(size: float) -> str:
    return "" if math.isnan(size) else f"{size / 1e6:,.{0 if size >= 1e7 else 1}f} MB"


def _score(row: Row, score: float) -> str:
    if math.isnan(score):
        return ""
    return f"{score:.2%}" if row.score == "accuracy" else f"{score:,.{0 if score >= 1000 else 4}f}"
