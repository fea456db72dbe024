"""The commands that train many models: cv, tune and audit."""

import os
import shlex
import time
from collections.abc import Iterable, Iterator
from typing import Any

import click

import fastlearn
from fastlearn._system import printable
from fastlearn.cli import _flags as flags
from fastlearn.cli import _show as show
from fastlearn.cli._commands import app
from fastlearn.cli._flags import flag, parse_settings

_TRAIN = app.commands["train"]
_FOR_ONE_MODEL = {"output", "holdout", "order_by", "checkpoint_every", "workers", "scheduler"}
_SHOWN_TEXT = 200  # characters

_folds = flag("--folds", "N", "How many folds to cut the rows into.", int)
_group = flag("--group", "COL", "Keep the rows that have the same value in this column in one fold.")
_order_by = flag("--order-by", "COL", "Learn earlier rows and score later ones, by these dates or numbers.")


def _trains(command: click.Command) -> click.Command:
    """Give a command the flags by which `train` is told what to learn."""
    own = {parameter.name for parameter in command.params} | _FOR_ONE_MODEL
    command.params += [parameter for parameter in _TRAIN.params if parameter.name not in own]
    return command


def _call(function: Any, assignments: tuple[str, ...], quiet: bool, reading: dict[str, Any], **given: Any) -> Any:
    from fastlearn.cli._progress import Display

    options = {name: value for name, value in given.items() if value is not None}
    with Display(quiet):
        return function(set=parse_settings(assignments), **options, **reading)


@_trains
@app.command()
@flags.data
@_folds
@_group
@_order_by
@flags.as_json
@flag("--report", "FILE.html", "Also write a page with plots and mistakes.")
@flags.reads_data
def cv(json: bool, **options: Any) -> None:
    """Cross-validate: score each row with a model of the other folds."""
    scores = _call(fastlearn.cross_validate, **options)
    if json:
        show.as_json(scores)
        return
    show.evaluation({"out of fold": scores})
    names = [name for name in scores["std"] if scores.get("multi_label") or name not in ("micro_f1", "precision_at_1")]
    folds = [
        [str(n), f"{fold['rows']:,}", *(f"{fold[k]:.4f}" for k in names)] for n, fold in enumerate(scores["folds"], 1)
    ]
    print()
    _print_table([["fold", "rows", *names], *folds, ["std", "", *(f"{scores['std'][name]:.4f}" for name in names)]])


@_trains
@app.command()
@flags.data
@flags.output
@flag("--time", "SECONDS", "How long it may take in all. By default a minute.", float)
@flag("--trials", "N", "How many settings to try at most.", int)
@flag(
    "--metric",
    "NAME",
    "accuracy, macro_f1, micro_f1, precision_at_1, precision_at_3, precision_at_5, log_loss, roc_auc or "
    "average_precision; for grades spearman, rmse or mae.",
)
@flag("--validation", "DATA", "Score on these rows, and not on folds. Repeat it for more files.", multiple=True)
@_group
@_order_by
@flags.reads_data
def tune(validation: tuple[str, ...], **options: Any) -> None:
    """Search for better settings, and save the best model. Ctrl-C keeps the best so far."""
    started, output = time.monotonic(), options["output"]
    model = _call(fastlearn.tune, validation=list(validation) or None, **options)
    _print_trials(model.tuning_)
    print(" ".join(map(_quoted, _train_command(click.get_current_context().params, model.tuning_["settings"]))))
    if not options["quiet"]:
        click.echo(
            printable(f"Saved {output} ({show.file_size(output)}) after {time.monotonic() - started:.1f} s."), err=True
        )


@_trains
@app.command()
@flags.data
@flag("--top", "N", "List the N worst rows. By default, all that the model disagrees with or whose copies do.", int)
@flag("--keep", "COL[,COL]", "Also show these columns, such as an id.")
@_folds
@_group
@flag("--json", None, "Print a JSON list.")
@flags.verbatim
@flags.reads_data
def audit(json: bool, verbatim: bool | None, **options: Any) -> None:
    """List the rows whose labels are probably wrong, the worst first."""
    rows = _call(fastlearn.audit, **options)
    if json:
        show.as_json(rows)
        return
    names = ["label", "label_probability", "prediction", "probability", "conflicts"]
    table = [["row", *(rows[0].get("columns", ()) if rows else ()), *names, "text"]]
    for row in rows:
        cells = [row["row"], *row.get("columns", {}).values(), *(row[name] for name in names)]
        table.append([*map(_cell, cells), printable(row["text"] or "", _SHOWN_TEXT)])
    show.table(table, verbatim)


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return f"{value:.4f}" if isinstance(value, float) else str(value)


def _print_table(rows: list[list[str]], ragged: bool = False) -> None:
    """Cells to the right of their columns, but for the last one if it is `ragged`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[-1] = 0 if ragged else widths[-1]
    for row in rows:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)))


def _print_trials(tuning: dict[str, Any]) -> None:
    from fastlearn._selection import described

    rows = [["trial", tuning["metric"], "gain", "error", "folds", "seconds", "status", "settings"]]
    for number, trial in enumerate(tuning["trials"], 1):
        shown = (("score", ".4f"), ("gain", "+.4f"), ("error", ".4f"), ("folds", "d"), ("seconds", ".1f"))
        cells = ["" if trial[key] is None else format(trial[key], style) for key, style in shown]
        rows.append([str(number), *cells, trial["status"], described(trial["settings"])])
    _print_table(rows, ragged=True)
    verdict = (
        "The winner leads the default beyond noise." if tuning["settings"] else "Nothing beat the default beyond noise."
    )
    print(f"\n{verdict} This trains the same model:")


def _train_command(given: dict[str, Any], winner: dict[str, Any]) -> Iterator[str]:
    """The words of the `train` command with the flags that were `given`, and the winner's settings."""
    from fastlearn._selection import assignment

    options = {option.name: option for option in _TRAIN.params if isinstance(option, click.Option)}
    values = given | {name: value for name, value in winner.items() if name in options}
    values["assignments"] += tuple(assignment(name, value) for name, value in winner.items() if name not in options)
    del values["order_by"]  # for train, it is about a holdout
    yield from ("fastlearn", "train")
    yield from (os.path.join(os.curdir, path) if path[:1] == "-" and path[1:] else path for path in given["data"])
    for name, option in options.items():
        yield from _words(option, values.get(name or ""))


def _words(option: click.Option, value: Any) -> Iterable[str]:
    if value is None:
        return ()
    if option.is_flag:
        return option.opts[:1] if value else option.secondary_opts[:1]
    return [word for item in (value if option.multiple else [value]) for word in (option.opts[0], str(item))]


def _quoted(word: str) -> str:
    """For a POSIX shell. Control characters are spelled out, so that the terminal does not act on them."""
    if printable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(chr(b) if chr(b).isalnum() and b < 0x80 else f"\\x{b:02x}" for b in os.fsencode(word)) + "'"
