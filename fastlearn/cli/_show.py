"""Results as plain text for stdout. Users' text passes through `printable`."""

import json
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from fastlearn._system import format_size, listed, printable

_SHOWN_WORDS = 15
_SHOWN_CLASSES = 20
_BAR = 20


def as_json(result: Any) -> None:
    print(json.dumps(result, indent=2, default=repr))


def lines(pieces: Iterable[str]) -> None:
    """Each piece as soon as it comes. Kept cells may hold control characters, which a terminal would obey."""
    on_terminal = sys.stdout.isatty()
    for text in pieces:
        sys.stdout.write(re.sub(r"[^\t\n]+", lambda cell: printable(cell[0]), text) if on_terminal else text)
        sys.stdout.flush()


def evaluation(summaries: dict[str, dict[str, Any]]) -> None:
    from fastlearn._report import print_evaluation

    print_evaluation(summaries)


def file_size(path: str) -> str:
    return format_size(os.path.getsize(path))


def saved(path: str, model: Any, seconds: float) -> str:
    line = f"Saved {path} ({file_size(path)}) after {seconds:.1f} s."
    if found := model.validation_:
        measure = "precision at 1" if model.info()["multi_label"] else "accuracy"
        line += (
            f" Validation {measure} {found['precision_at_1']:.1%}, log loss {found['log_loss']:.3f} ({found['rows']:,} "
            f"rows; always answering the largest class gives {found['baseline']:.1%}, the baseline)."
        )
        if "learned" in found:
            line += f" That is the pilot's, which learned {found['learned']:,} rows."
    return line


def cost_of_size(cost: dict[str, Any]) -> str:
    line = f"It has {cost['weights']:,} weights, which carry {cost['variance']:.1%} of the variance of the scores."
    if cost["dropped_words"]:
        line += " The names of its top words are left out."
    return line if "scores" in cost else f"{line} To see what that costs in accuracy, add labelled DATA."


def threshold(target: str | None, found: dict[str, float]) -> None:
    """With no `target`, it is the cut-off for any answer."""
    what, share = ("A row is answered", "coverage") if target is None else (f"{printable(target)} is given", "recall")
    print(
        f"{what} at a probability of {found['threshold']:.6g} or more: "
        f"precision {found['precision']:.2%}, {share} {found[share]:.2%} on this data."
    )


def table(rows: list[list[str]], verbatim: bool | None) -> None:
    from fastlearn._inference import tsv_lines

    sys.stdout.write(tsv_lines(rows, bool(verbatim), warning))


def warning(line: str) -> None:
    print(f"warning: {line}", file=sys.stderr)


def least_sure(rows: list[dict[str, Any]], verbatim: bool | None) -> None:
    from fastlearn._labels import spelling

    cells = [[str(row["row"]), spelling(row["label"]), f"{row['probability']:.6f}", row["text"] or ""] for row in rows]
    table(cells, verbatim)


def explanation(result: dict[str, Any], top: int | None) -> None:
    top = top or _SHOWN_WORDS
    if "classes" in result and not any(result["classes"].values()):
        warning("A model names only what is in three different rows, and this one has no such word. Give it a text.")
    if "grade" in result:
        print(f"{result['grade']:.6g}\n")
    if "label" in result:
        note = "" if result.get("answered", True) else "\t(below the cut-off, so the model gives no answer)"
        print(f"{printable(result['label'])}\t{result['probability']:.4f}{note}\n")
    if "classes" in result:
        for number, (label, words) in enumerate(result["classes"].items()):
            print(f"\n{printable(label)}" if number else printable(label))
            _bars([(word["word"], word["weight"]) for word in words])
    elif "importances" in result:
        print("importance in the model as a whole")
        _bars([(word["word"], word["importance"]) for word in result["importances"][:top]])
    else:
        shares = [(word["word"], word["share"]) for word in result["words"]]
        rest = [(f"({len(shares) - top:,} more)", sum(share for _, share in shares[top:]))] if shares[top:] else []
        _bars([*shares[:top], *rest, ("(bias)", result["bias"])])
        print(f"{result['score']:+10.4f}  {'':{_BAR}}  score: {result['score_meaning']}")
    if "columns" in result:
        print("\nhow much each column matters")
        _bars([(column["column"], column["importance"]) for column in result["columns"][:top]])
    if other := result.get("runner_up"):
        print(f"\nrunner-up: {printable(other['label'])}\t{other['probability']:.4f}")


def _bars(amounts: list[tuple[str, float]]) -> None:
    largest = max((abs(amount) for _, amount in amounts), default=0) or 1
    for word, amount in amounts:
        bar = ("+" if amount > 0 else "-") * round(_BAR * abs(amount) / largest)
        print(f"{amount:+10.4f}  {bar:{_BAR}}  {printable(word)}")


def info(facts: dict[str, Any]) -> None:
    facts = dict(facts)
    rows = facts.pop("class_rows", None)
    if rows is not None:
        largest = (f"{label} ({count:,.0f})" for label, count in sorted(rows.items(), key=lambda item: -item[1]))
        facts["classes"] = f"{len(rows):,}: {listed(largest, _SHOWN_CLASSES)}"
    if scores := facts.get("progressive"):
        facts["progressive"] = {name: round(value, 4) for name, value in scores.items()}
        facts["drifts"] = listed((f"row {row:,}" for row in reversed(facts["drifts"])), 5) or "none"
    if facts.get("plan"):
        facts["plan"] = dict(facts["plan"])
        facts["pilot"] = facts["plan"].pop("pilot").get("summary", "none")
    facts["bytes"] = format_size(facts["bytes"])
    for name, value in facts.items():
        print(f"{name.replace('_', ' ').replace('bytes', 'size'):16}{printable(_plain(value))}")


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={item}" for key, item in value.items()) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)
