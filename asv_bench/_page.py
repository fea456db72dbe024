"""The measured parts of docs/benchmarks.md and of the README."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from asv_bench._measure import Run
from asv_bench._race import Row, rows_of
from asv_bench.suites._inputs import ROOT

#: These sections come first; the others follow in the order of their files.
_FIRST = ("Text files", "Accuracy", "Linear learners", "Mini-batches", "Streams", "Convergence", "Start-up and serving")
#: The README's rows: what each is called there, its peer, and its workload.
_HEADLINES = (
    ("Train on 1 GB of text", "Vowpal Wabbit", "`train` on 1 GB, 2 classes"),
    ("Predict 1 GB of text", "Vowpal Wabbit", "`predict` on 1 GB, 2 classes"),
    ("Train on 25,000 film reviews", "scikit-learn's TF-IDF and `LinearSVC`", "imdb, no flags"),
    ("Filter 1 GB of JSON Lines", "fastText in a loop, by processor time", "`filter --min-score` on 1 GB"),
    ("Learn a mini-batch of 256 rows", "scikit-learn's `SGDClassifier`", "`LogisticRegression`, 256 rows, 2 classes"),
    ("Boost trees on a table of 100,000 rows", "LightGBM", "boosting, dense 100,000 × 50: fit"),
)


def write(results: dict[str, Any]) -> None:
    write_measured(ROOT / "README.md", _headlines(results))
    write_measured(ROOT / "docs/benchmarks.md", "\n\n".join([tables(results), "## Machine", _machines(results)]))


def _headlines(results: dict[str, Any]) -> str:
    rows = {row.workload: row for entry in results.values() for row in reversed(rows_of(entry))}
    lines = []
    for job, peer, workload in (headline for headline in _HEADLINES if headline[-1] in rows):
        ours, theirs = rows[workload].ours, rows[workload].theirs
        scores = "" if math.isnan(ours.score) else f"{ours.score:.1%} against {theirs.score:.1%}"
        lines.append((job, f"**{_round(theirs.seconds / ours.seconds, 2)}×**", peer, scores))
    return table(("Job", "Speed", "Against", "Accuracy"), lines)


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
            parts += [*map(wrap, f"{_listed(names)}{_tries(rows)}: {note}".split("\n\n")), _comparisons(rows)]
    return "\n\n".join(parts)


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _tries(rows: Sequence[Row]) -> str:
    timings = {run.timing for row in rows for run in (row.ours, row.theirs) if run.timing}
    tries = sorted(int(timing.rpartition(" ")[2].replace("run", "1")) for timing in timings)
    return f" ({' or '.join(map(str, tries))} {'try' if tries == [1] else 'tries'})" if tries else ""


def _comparisons(rows: Sequence[Row]) -> str:
    """A peer that all the rows share is named once, above the ratios."""
    given: set[tuple[str, float]] = set()
    lines, peers = [_cells(row, given) for row in rows], {row.peer for row in rows}
    if len(peers) == 1 and (peer := peers.pop()):
        return table(
            ("Workload", "Time", f"Speed against {peer}", "MB", "Score"), [(a, *rest) for a, _, *rest in lines]
        )
    return table(("Workload", "Against", "Time", "Speed", "MB", "Score"), lines)


def _cells(row: Row, given: set[tuple[str, float]]) -> tuple[str, ...]:
    """A peer's wins are in bold. A run is known by its time, and what is `given` of it already is not repeated."""
    ours, theirs = row.ours, row.theirs

    def once(run: Run, figure: str) -> str:
        is_given = figure and (figure, run.seconds) in given and not math.isnan(run.seconds)
        given.add((figure, run.seconds))
        return "same" if is_given else figure

    def pair(show: Callable[[Run], str], is_lost: bool) -> str:
        our, their = once(ours, show(ours)), once(theirs, show(theirs))
        their = _bold(their, row.rival and is_lost and show(ours) != show(theirs))
        return "same" if our == their == "same" else f"{our or '–'}/{their}" if their else our

    speed = "" if math.isnan(times := theirs.seconds / ours.seconds) else f"{_round(times, 3 - (times < 1))}×"
    speed = once(ours, _bold(speed, row.rival and times < 1))
    sizes = pair(lambda run: _megabytes(run.memory), theirs.memory < ours.memory)
    is_worse = theirs.score < ours.score if row.lower_is_better else theirs.score > ours.score
    scores = pair(lambda run: _score(row, run.score), is_worse)
    scores = f"{row.score} {scores}" if scores and row.score != "accuracy" else scores
    return row.workload, row.peer, once(ours, duration(ours.seconds)), speed, sizes, scores


def _bold(figure: str, is_bold: bool) -> str:
    return f"**{figure}**" if figure and is_bold else figure


def _machines(results: dict[str, Any]) -> str:
    """That of most races, and how any other differs from it."""
    machines: dict[tuple[str, ...], list[str]] = {}
    for name, entry in results.items():
        machines.setdefault((entry["hardware"], *entry["versions"].split(", ")), []).append(name)
    usual, *others = sorted(machines, key=lambda machine: -len(machines[machine]))
    parts = [f"{usual[0]}; {', '.join(usual[1:])}."]
    for other in others:
        if differences := [part for part in other if part not in usual]:
            parts.append(f"{_listed(machines[other])}: {'; '.join(differences)}.")
    return "\n\n".join(map(wrap, parts))


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown, without the columns that are empty."""
    columns = [(name, "---", *cells) for name, *cells in zip(header, *rows, strict=False) if any(cells)]
    lines = zip(*columns, strict=True)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def wrap(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False, break_long_words=False)


def _round(number: float, digits: int = 3) -> str:
    """To so many significant digits, or to a whole number."""
    exponent = int(f"{number:.{digits - 1}e}".partition("e")[2])
    return f"{number:,.{max(digits - 1 - exponent, 0)}f}"


def duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return "" if math.isnan(seconds) else f"{_round(seconds * factor)} {unit}"


def _megabytes(size: float) -> str:
    return "" if math.isnan(size) else f"{size / 1e6:,.{0 if size >= 1e7 else 1}f}"


def _score(row: Row, score: float) -> str:
    if math.isnan(score):
        return ""
    return f"{score:.2%}" if row.score == "accuracy" else f"{score:,.{0 if score >= 1000 else 4}f}"
