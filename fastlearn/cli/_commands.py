"""The commands: flags in, public calls, print."""

import contextlib
import sys
import time
from typing import TYPE_CHECKING, Any

import click

import fastlearn
from fastlearn.cli import _flags as flags
from fastlearn.cli import _show as show
from fastlearn.cli._flags import flag, parse_settings
from fastlearn.errors import DataError, ParameterError

if TYPE_CHECKING:
    from fastlearn._model import Model
    from fastlearn.cli._progress import Display

Reading = dict[str, Any]
_COUNT = click.IntRange(min=1)
_TESTED = ("accuracy", "precision_at_1", "log_loss", "roc_auc", "spearman", "rmse", "mae")
_WORSE = 3  # an exit status
_checkpoint_every = flag("--checkpoint-every", "ROWS|30s", "Also save after each so many rows or seconds.")


class _Commands(click.Group):
    command_class = flags.Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(fastlearn.__version__, message="fastlearn %(version)s", help="Print the version.")
def app() -> None:
    """Turn a labelled text file into an accurate classifier, in one pass."""


def _display(quiet: bool, bar: bool = True) -> "Display":
    from fastlearn.cli._progress import Display

    return Display(quiet, bar)


def _load(path: str, **settings: Any) -> "Model":
    given = {name: value for name, value in settings.items() if value is not None}
    return fastlearn.Model.load(path).set_params(**given)


@app.command()
@flags.data
@flags.output
@flag("--model", "NAME", "auto (the default), svm, logistic, pegasos, nb, nbsvm, tree, forest or boost.")
@flag("--grades", None, "The label is a number, such as a rating, and so is the prediction.")
@flags.passes
@flag("--ngrams", "N", "The longest phrase that is a feature, in words.", int)
@flags.pairs
@flag("--set assignments", "PARAM=VALUE", "A setting. Repeat it for more.", multiple=True)
@flag("--holdout", "SHARE", "Keep this share of rows apart, and score on it.", float)
@flag("--order-by", "COL", "Hold out the latest rows, by this column of dates or numbers.")
@_checkpoint_every
@flag("--words/--no-words", None, "Keep each class's top words, for explain.")
@flag("--seed", "N", "Another seed gives another shuffle.", int)
@flags.threads
@flags.memory
@flags.quiet
@flags.workers
@flags.scheduler
@flags.reads_data
def train(
    data: list[str], output: str, assignments: tuple[str, ...], quiet: bool, reading: Reading, **options: Any
) -> None:
    """Learn a classifier from labelled data."""
    from fastlearn._warm_up import compiling_ahead

    started, settings = time.monotonic(), parse_settings(assignments)
    alone = options["memory"] or options["threads"] == 1  # a second process would exceed either limit
    with _display(quiet) as display, contextlib.nullcontext() if alone else compiling_ahead():
        trained = fastlearn.train(data, output=output, set=settings, **options, **reading)
    display.notify(show.saved(output, trained, time.monotonic() - started))
    if trained.holdout_:
        show.evaluation({output: trained.holdout_})


@app.command()
@flags.model_path
@click.argument("data", nargs=-1)
@flag("--top-k", "K", "Print the K most likely labels.", _COUNT)
@flag("--class target", "LABEL", "Print this class's probability, whichever is predicted.")
@flag("--keep", "all|COL[,COL]", "Print these columns of each row before its prediction, under a header.")
@flag("--output-format", "NAME", "tsv, csv or jsonl, with a header or keys.")
@flags.verbatim
@flag("--output -o", "FILE", "Write to this file, once it is whole. It may be .parquet, .gz or .zst.")
@flag("--least-sure", "N", "Print only the N least sure rows, with their numbers and text.", _COUNT)
@flags.threads
@flags.memory
@flags.quiet
@flags.workers
@flags.scheduler
@flags.reads_data
def predict(
    model: str,
    data: list[str],
    least_sure: int | None,
    threads: int | None,
    memory: str | None,
    quiet: bool,
    reading: Reading,
    **options: Any,
) -> None:
    """Print label<TAB>probability for each row or line.

    Without DATA, it reads standard input.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if least_sure is not None:
        verbatim = given.pop("verbatim", None)
        if given:
            name = next(iter(given)).replace("target", "class").replace("_", "-")
            raise ParameterError(f"--least-sure cannot go with --{name}.")
        with _display(quiet, bar=bool(data)):
            rows = _load(model, threads=threads, memory=memory).least_sure(data or "-", least_sure, **reading)
        show.least_sure(rows, verbatim)
        return
    if (output := given.pop("output", "-")) != "-":
        with _display(quiet, bar=bool(data)):
            _load(model, threads=threads, memory=memory).predict_file(data or "-", output, **given, **reading)
        return
    with _display(quiet, bar=bool(data) and not sys.stdout.isatty()):
        show.lines(_load(model, threads=threads, memory=memory).predict_lines(data or "-", **given, **reading))


@app.command()
@flags.model_path
@flags.data
@flags.as_json
@flag("--report", "FILE.html", "Also write a page with plots and mistakes.")
@flag("--against", "OTHER_MODEL", "Compare with another model.")
@flag("--fail-if-worse", None, "Exit with status 3 if MODEL is worse than the other beyond chance.")
@flag("--metric", "NAME", "What --fail-if-worse goes by.", click.Choice(_TESTED))
@flags.threads
@flags.memory
@flags.quiet
@flags.workers
@flags.scheduler
@flags.reads_data
def evaluate(
    model: str,
    data: list[str],
    json: bool,
    against: str | None,
    fail_if_worse: bool | None,
    metric: str | None,
    threads: int | None,
    memory: str | None,
    quiet: bool,
    reading: Reading,
    **options: Any,
) -> None:
    """Score a model on labelled data."""
    if (fail_if_worse and against is None) or (metric and not fail_if_worse):
        raise ParameterError("--fail-if-worse needs --against, and --metric needs --fail-if-worse.")
    with _display(quiet):
        paths = {model: model} | ({f"{against} (again)" if against == model else against: against} if against else {})
        models = {name: _load(path, threads=threads, memory=memory) for name, path in paths.items()}
        summaries = fastlearn.compare(models, data, **options, **reading)
    if json:
        first, *others = summaries.values()
        show.as_json(first | ({"against": others[0]} if others else {}))
    else:
        show.evaluation(summaries)
    if fail_if_worse:
        _stop_if_worse(model, summaries[model], metric)


def _stop_if_worse(model: str, summary: dict[str, Any], metric: str | None) -> None:
    usual = "spearman" if "spearman" in summary else "precision_at_1" if summary["multi_label"] else "accuracy"
    if ((metric := metric or usual) in _TESTED[-3:]) != (usual == "spearman"):
        raise ParameterError(f"These models have no {metric}. Try --metric {usual}.")
    if "paired_test" not in summary:
        raise DataError("The two models did not read the same rows and labels, so neither can be called worse.")
    if (test := summary["paired_test"].get(metric)) is None:
        raise DataError(f"{metric} is tested only for models of the same two classes, on up to a million rows of both.")
    if test["verdict"] == "worse":
        _display(quiet=True).warn(f"{model} is worse in {metric}, beyond chance.")
        raise click.exceptions.Exit(_WORSE)


@app.command()
@flags.model_path
@click.argument("data", nargs=-1)
@flags.output
@flag("--replay", "OLD_DATA", "Earlier rows to mix in, so that none of the classes is forgotten.", multiple=True)
@click.option("--no-replay", is_flag=True, help="Learn the new data alone, even if other classes are then forgotten.")
@flag("--rename-class", "OLD=NEW", "Give a class a new name. Repeat it for more.", multiple=True)
@flag("--drop-class", "LABEL", "Forget a class, and leave out its rows. Repeat it for more.", multiple=True)
@_checkpoint_every
@flags.passes
@flags.threads
@flags.memory
@flags.quiet
@flags.reads_data
def update(
    model: str,
    data: list[str],
    output: str,
    replay: tuple[str, ...],
    no_replay: bool,
    rename_class: tuple[str, ...],
    drop_class: tuple[str, ...],
    checkpoint_every: str | None,
    quiet: bool,
    reading: Reading,
    **options: Any,
) -> None:
    """Go on training a model, with new data or new classes.

    To rename or drop classes, it needs no DATA.
    """
    if replay and no_replay:
        raise click.UsageError("Give --replay or --no-replay, not both.")
    started = time.monotonic()
    with _display(quiet) as display:
        loaded = _load(model, **options)
        loaded.update(
            data or None,
            replay=False if no_replay else list(replay) or None,
            rename_class=flags.parse_renamings(rename_class, loaded.info()["classes"]),
            drop_class=drop_class or None,
            output=output,
            checkpoint_every=checkpoint_every,
            in_place=True,
            **reading,
        )
    display.notify(show.saved(output, loaded, time.monotonic() - started))


@app.command()
@flags.model_path
@click.argument("text", required=False)
@flag("--top", "N", "How many words to show.", _COUNT)
@flags.as_json
def explain(model: str, text: str | None, top: int | None, json: bool) -> None:
    """Show each class's top words, or why a text gets its label."""
    with _display(quiet=False):
        result = _load(model).explain(text, **({"top": top} if top else {}))
    if json:
        show.as_json(result)
    else:
        show.explanation(result, top)


@app.command()
@flags.model_path
@flags.data
@flags.output
@flag("--class target", "LABEL", "The class to set the threshold of.")
@flag("--abstain", None, "In place of --class: give no label where the model is unsure.")
@flag("--min-precision", "P", "The most recall, or coverage, at this precision.", float)
@flag("--min-recall", "R", "The most precision at this recall.", float)
@flag("--min-coverage", "C", "With --abstain: the most precision, answering this share of rows.", float)
@flag("--f-beta", "BETA", "The best F-beta; 1 for F1.", float)
@flag("--costs", "MISS,FALSE_ALARM", "The least cost of errors.")
@flags.threads
@flags.memory
@flags.quiet
@flags.reads_data
def threshold(
    model: str,
    data: list[str],
    output: str,
    abstain: bool | None,
    costs: str | None,
    threads: int | None,
    memory: str | None,
    quiet: bool,
    reading: Reading,
    **goal: Any,
) -> None:
    """Set how sure a model must be to give a class, or any answer. Use data that it was not trained on."""
    try:
        pair: Any = None if costs is None else tuple(map(float, costs.split(",")))
    except ValueError:
        raise ParameterError(f"--costs takes two numbers, such as 1,10; got {costs!r}.") from None
    with _display(quiet):
        loaded = _load(model, threads=threads, memory=memory)
        found = loaded.threshold(data, abstain=bool(abstain), costs=pair, output=output, **goal, **reading)
    show.threshold(goal["target"], found)


@app.command()
@flags.model_path
@click.argument("data", nargs=-1)
@flags.output
@flag("--size", "SIZE", "Drop the weakest weights until the file is no larger, such as 2MB.")
@flags.quiet
@flags.reads_data
def compact(model: str, data: list[str], output: str, size: str | None, quiet: bool, reading: Reading) -> None:
    """Make a small copy of a model, for serving only.

    With labelled DATA, it prints the scores of both.
    """
    with _display(quiet) as display:
        small = _load(model).compact(output=output, size=size, validation=data or None, **reading)
    display.notify(f"Saved {output}: {show.file_size(output)}, from {show.file_size(model)}.")
    cost = small.compaction_ or {}
    if "weights" in cost:
        display.notify(show.cost_of_size(cost))
    if scores := cost.get("scores"):
        show.evaluation({output: scores, model: scores["against"]})


@app.command()
@flags.model_path
@flag("--output -o", "FILE.py", "Where to write it.", required=True)
@flags.quiet
def export(model: str, output: str, quiet: bool) -> None:
    """Write a model as one Python file that needs only NumPy."""
    with _display(quiet) as display:
        _load(model).export(output)
    display.notify(f"Saved {output}: {show.file_size(output)}.")


@app.command()
@flags.model_path
@flags.as_json
def info(model: str, json: bool) -> None:
    """Show what a model is, and what it was trained on."""
    facts = fastlearn.describe(model)
    if json:
        show.as_json(facts)
    else:
        show.info(facts)


@app.command("warm-up")
@flag("--model", "NAME", "Only for this model. Repeat it for more.", multiple=True)
def warm_up(model: tuple[str, ...]) -> None:
    """Compile everything ahead of time, as when building a container."""
    started = time.monotonic()
    with _display(quiet=True):
        fastlearn.warm_up(model)
    print(f"Ready after {time.monotonic() - started:.1f} s.", file=sys.stderr)
