"""The commands: flags in, one call on `Model`, print."""

import sys
import time
from typing import TYPE_CHECKING, Any

import click

import fastlearn
from fastlearn.cli import _flags as flags
from fastlearn.cli import _show as show
from fastlearn.cli._flags import flag, parse_settings
from fastlearn.errors import ParameterError

if TYPE_CHECKING:
    from fastlearn.cli._progress import Display
    from fastlearn.model import Model

Reading = dict[str, Any]
_COUNT = click.IntRange(min=1)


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


def _load(path: str, display: "Display", **settings: Any) -> "Model":
    from fastlearn._entry import load_model

    model = load_model(path)
    model._monitor = display
    return model.set_params(**{name: value for name, value in settings.items() if value is not None})


def _check_output(path: str, sources: Any = (), others: Any = ()) -> None:
    from fastlearn.read import check_output

    check_output(path, sources, others)


def _cluster(workers: int | None, scheduler: str | None) -> Any:
    from fastlearn.training._sources import Cluster

    return Cluster(workers, scheduler)


@app.command()
@flags.data
@flags.output
@flag("--model", "NAME", "svm, logistic, pegasos, nb, nbsvm, tree, forest or boost.")
@flags.passes
@flag("--ngrams", "N", "The longest phrase that is a feature, in words.", int)
@flag("--set assignments", "PARAM=VALUE", "A setting. Repeat it for more.", multiple=True)
@flag("--holdout", "SHARE", "Keep this share of rows apart, and score on it.", float)
@flag("--checkpoint-every", "ROWS", "Also save after each so many rows.", int)
@flag("--words/--no-words", None, "Keep each class's top words, for explain.")
@flag("--seed", "N", "Another seed gives another shuffle.", int)
@flags.threads
@flags.memory
@flags.quiet
@flags.workers
@flags.scheduler
@flags.reads_data
def train(
    data: list[str],
    output: str,
    assignments: tuple[str, ...],
    holdout: float | None,
    checkpoint_every: int | None,
    quiet: bool,
    workers: int | None,
    scheduler: str | None,
    reading: Reading,
    **options: Any,
) -> None:
    """Learn a classifier from labelled data."""
    started, settings = time.monotonic(), parse_settings(assignments)
    with _display(quiet) as display:
        from fastlearn._entry import train_with

        cluster, options = _cluster(workers, scheduler), options | reading
        predictor = train_with(display, data, output, holdout, checkpoint_every, cluster, options, settings)
    display.notify(show.saved(output, predictor, time.monotonic() - started))
    if predictor.holdout_:
        show.evaluation({output: predictor.holdout_})


@app.command()
@flags.model_path
@click.argument("data", nargs=-1)
@flag("--top-k", "K", "Print the K most likely labels.", _COUNT)
@flags.threads
@flags.quiet
@flags.workers
@flags.scheduler
@flags.reads_data
def predict(
    model: str,
    data: list[str],
    top_k: int | None,
    threads: int | None,
    quiet: bool,
    workers: int | None,
    scheduler: str | None,
    reading: Reading,
) -> None:
    """Print label<TAB>probability for each row or line.

    Without DATA, it reads standard input.
    """
    with _display(quiet, bar=bool(data) and not sys.stdout.isatty()) as display:
        from fastlearn.inference._lines import predicted_lines

        loaded = _load(model, display, threads=threads)
        for lines in predicted_lines(loaded, data or "-", top_k, _cluster(workers, scheduler), reading):
            sys.stdout.write(lines)
            sys.stdout.flush()


@app.command()
@flags.model_path
@flags.data
@flags.as_json
@flag("--report", "FILE.html", "Also write a page with plots and mistakes.")
@flag("--against", "OTHER_MODEL", "Compare with another model.")
@flags.threads
@flags.quiet
@flags.workers
@flags.scheduler
@flags.reads_data
def evaluate(
    model: str,
    data: list[str],
    json: bool,
    report: str | None,
    against: str | None,
    threads: int | None,
    quiet: bool,
    workers: int | None,
    scheduler: str | None,
    reading: Reading,
) -> None:
    """Score a model on labelled data."""
    with _display(quiet) as display:
        if report is not None:
            _check_output(report, others=[model, *filter(None, [against])])
        models = {model: _load(model, display, threads=threads)}
        if against is not None:
            models[against + " (again)" * (against == model)] = _load(against, display)
        summaries = models[model]._compare(models, data, None, report, _cluster(workers, scheduler), reading)
    if json:
        first, *others = summaries.values()
        show.as_json(first | ({"against": others[0]} if others else {}))
    else:
        show.evaluation(summaries)


@app.command()
@flags.model_path
@flags.data
@flags.output
@flag("--replay", "OLD_DATA", "Earlier rows to mix in, so that none of the classes is forgotten.", multiple=True)
@flags.passes
@flags.threads
@flags.memory
@flags.quiet
@flags.reads_data
def update(
    model: str, data: list[str], output: str, replay: tuple[str, ...], quiet: bool, reading: Reading, **options: Any
) -> None:
    """Go on training a model, with new data or new classes."""
    started = time.monotonic()
    with _display(quiet) as display:
        loaded = _load(model, display, **options)
        _check_output(output, loaded._files([*data, *replay], reading).data)
        loaded.update(data, replay=list(replay) or None, **reading).save(output)
    display.notify(show.saved(output, loaded, time.monotonic() - started))


@app.command()
@flags.model_path
@click.argument("text", required=False)
@flag("--top", "N", "How many words to show.", _COUNT)
@flags.as_json
def explain(model: str, text: str | None, top: int | None, json: bool) -> None:
    """Show each class's top words, or why a text gets its label."""
    with _display(quiet=False) as display:
        result = _load(model, display).explain(text, **({"top": top} if top else {}))
    if json:
        show.as_json(result)
    else:
        show.explanation(result, top)


@app.command()
@flags.model_path
@flags.data
@flags.output
@flag("--class target", "LABEL", "The class to set the threshold of.", required=True)
@flag("--min-precision", "P", "The most recall at this precision.", float)
@flag("--min-recall", "R", "The most precision at this recall.", float)
@flag("--f-beta", "BETA", "The best F-beta; 1 for F1.", float)
@flag("--costs", "MISS,FALSE_ALARM", "The least cost of errors.")
@flags.threads
@flags.quiet
@flags.reads_data
def threshold(
    model: str,
    data: list[str],
    output: str,
    costs: str | None,
    threads: int | None,
    quiet: bool,
    reading: Reading,
    **goal: Any,
) -> None:
    """Set how sure a model must be to give a class. Use data that it was not trained on."""
    try:
        pair: Any = None if costs is None else tuple(map(float, costs.split(",")))
    except ValueError:
        raise ParameterError(f"--costs takes two numbers, such as 1,10; got {costs!r}.") from None
    with _display(quiet) as display:
        loaded = _load(model, display, threads=threads)
        _check_output(output, loaded._files(data, reading).data)
        found = loaded.threshold(data, costs=pair, **goal, **reading)
        loaded.save(output)
    show.threshold(goal["target"], found)


@app.command()
@flags.model_path
@flags.output
@flags.quiet
def compact(model: str, output: str, quiet: bool) -> None:
    """Make a small copy of a model, for serving only."""
    with _display(quiet) as display:
        _check_output(output, others=[model])
        _load(model, display).compact().save(output)
    display.notify(f"Saved {output}: {show.file_size(output)}, from {show.file_size(model)}.")


@app.command()
@flags.model_path
@flags.as_json
def info(model: str, json: bool) -> None:
    """Show what a model is, and what it was trained on."""
    from fastlearn._entry import describe

    facts = describe(model)
    if json:
        show.as_json(facts)
    else:
        show.info(facts)


@app.command("warm-up")
@flag("--model", "NAME", "Only for this model. Repeat it for more.", multiple=True)
def warm_up(model: tuple[str, ...]) -> None:
    """Compile everything ahead of time, as when building a container."""
    from fastlearn._warm_up import warm_up

    started = time.monotonic()
    with _display(quiet=True):
        warm_up(list(model))
    print(f"Ready after {time.monotonic() - started:.1f} s.", file=sys.stderr)
