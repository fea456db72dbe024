"""The commands: flags in, one call on `Model`, print."""

import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

import fastlearn
from fastlearn.cli import _flags as flags
from fastlearn.cli import _show as show
from fastlearn.cli._flags import check_output, parse_settings, reads_data
from fastlearn.errors import ParameterError

if TYPE_CHECKING:
    from fastlearn.cli._progress import Display
    from fastlearn.model import Model

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="rich")


def _version(asked: bool) -> None:
    if asked:
        print(f"fastlearn {fastlearn.__version__}")
        raise Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _top(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Turn a labelled text file into an accurate classifier, in one pass."""


def _display(quiet: bool, bar: bool = True) -> "Display":
    from fastlearn.cli._progress import Display

    return Display(quiet, bar)


def _load(path: str, display: "Display", **settings: Any) -> "Model":
    from fastlearn.model._entry import load_model

    model = load_model(path)
    model._monitor = display
    return model.set_params(**{name: value for name, value in settings.items() if value is not None})


def _cluster(workers: int | None, scheduler: str | None) -> Any:
    from fastlearn.model._sources import Cluster

    return Cluster(workers, scheduler)


@app.command()
@reads_data
def train(
    data: flags.Data,
    output: flags.Output,
    model: Annotated[
        str | None, Option(metavar="NAME", help="svm, logistic, pegasos, nb, nbsvm, tree, forest or boost.")
    ] = None,
    passes: flags.Passes = None,
    ngrams: Annotated[int | None, Option(metavar="N", help="The longest phrase that is a feature, in words.")] = None,
    set_: Annotated[
        list[str] | None, Option("--set", metavar="PARAM=VALUE", help="A setting. Repeat it for more.")
    ] = None,
    holdout: Annotated[
        float | None, Option(metavar="SHARE", help="Keep this share of rows apart, and score on it.")
    ] = None,
    checkpoint_every: Annotated[int | None, Option(metavar="ROWS", help="Also save after each so many rows.")] = None,
    words: Annotated[
        bool | None, Option("--words/--no-words", help="Keep each class's top words, for explain.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Another seed gives another shuffle.")] = None,
    threads: flags.Threads = None,
    memory: flags.Memory = None,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    quiet: flags.Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn a classifier from labelled data."""
    check_output(output, data)
    started, settings = time.monotonic(), parse_settings(set_)
    options = {"model": model, "passes": passes, "ngrams": ngrams, "words": words, "seed": seed, "threads": threads}
    with _display(quiet) as display:
        from fastlearn.model._entry import train_with

        cluster, options = _cluster(workers, scheduler), {**options, "memory": memory, **reading}
        trained = train_with(display, data, output, holdout, checkpoint_every, cluster, options, settings)
    display.notify(show.saved(output, trained, time.monotonic() - started))
    if trained.holdout_:
        show.evaluation({output: trained.holdout_})


@app.command()
@reads_data
def predict(
    model: flags.ModelPath,
    data: Annotated[list[str] | None, Argument(metavar="[DATA]...", help="By default, standard input.")] = None,
    top_k: Annotated[int | None, Option(metavar="K", min=1, help="Print the K most likely labels.")] = None,
    threads: flags.Threads = None,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    quiet: flags.Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Print label<TAB>probability for each row, or each line of plain text."""
    with _display(quiet, bar=bool(data) and not sys.stdout.isatty()) as display:
        from fastlearn.model._lines import predicted_lines

        loaded = _load(model, display, threads=threads)
        for lines in predicted_lines(loaded, data or "-", top_k, _cluster(workers, scheduler), reading):
            sys.stdout.write(lines)
            sys.stdout.flush()


@app.command()
@reads_data
def evaluate(
    model: flags.ModelPath,
    data: flags.Data,
    json: flags.Json = False,
    report: Annotated[
        str | None, Option(metavar="FILE.html", help="Also write a page with plots and mistakes.")
    ] = None,
    against: Annotated[str | None, Option(metavar="OTHER_MODEL", help="Compare with another model.")] = None,
    threads: flags.Threads = None,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    quiet: flags.Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled data."""
    if report is not None:
        check_output(report, [model, *data, *filter(None, [against])])
    with _display(quiet) as display:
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
@reads_data
def update(
    model: flags.ModelPath,
    data: flags.Data,
    output: flags.Output,
    replay: Annotated[
        list[str] | None,
        Option(metavar="OLD_DATA", help="Earlier rows to mix in, so that none of the classes is forgotten."),
    ] = None,
    passes: flags.Passes = None,
    threads: flags.Threads = None,
    memory: flags.Memory = None,
    quiet: flags.Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Go on training a model with new data, which may bring new classes."""
    check_output(output, data + (replay or []))
    started = time.monotonic()
    with _display(quiet) as display:
        loaded = _load(model, display, passes=passes, threads=threads, memory=memory)
        loaded.update(data, replay=replay or None, **reading).save(output)
    display.notify(show.saved(output, loaded, time.monotonic() - started))


@app.command()
def explain(
    model: flags.ModelPath,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="A document whose label to explain.")] = None,
    top: Annotated[int | None, Option(metavar="N", min=1, help="How many words to show.")] = None,
    json: flags.Json = False,
) -> None:
    """Show each class's top words, or why a text gets its label."""
    with _display(quiet=False) as display:
        result = _load(model, display).explain(text, **({"top": top} if top else {}))
    if json:
        show.as_json(result)
    else:
        show.explanation(result, top)


@app.command()
@reads_data
def threshold(
    model: flags.ModelPath,
    data: flags.Data,
    output: flags.Output,
    target: Annotated[str, Option("--class", metavar="LABEL", help="The class to set the threshold of.")],
    min_precision: Annotated[float | None, Option(metavar="P", help="The most recall at this precision.")] = None,
    min_recall: Annotated[float | None, Option(metavar="R", help="The most precision at this recall.")] = None,
    f_beta: Annotated[float | None, Option(metavar="BETA", help="The best F-beta; 1 for F1.")] = None,
    costs: Annotated[str | None, Option(metavar="MISS,FALSE_ALARM", help="The least cost of errors.")] = None,
    threads: flags.Threads = None,
    quiet: flags.Quiet = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Set how sure a model must be to give a class. Use data that it was not trained on."""
    check_output(output, data)
    try:
        pair: Any = None if costs is None else tuple(map(float, costs.split(",")))
    except ValueError:
        raise ParameterError(f"--costs takes two numbers, such as 1,10; got {costs!r}.") from None
    with _display(quiet) as display:
        loaded = _load(model, display, threads=threads)
        goal = {"min_precision": min_precision, "min_recall": min_recall, "f_beta": f_beta, "costs": pair}
        found = loaded.threshold(data, target=target, **goal, **reading)
        loaded.save(output)
    show.threshold(target, found)


@app.command()
def compact(model: flags.ModelPath, output: flags.Output, quiet: flags.Quiet = False) -> None:
    """Make a small copy of a model, for serving only."""
    check_output(output, [model])
    with _display(quiet) as display:
        _load(model, display).compact().save(output)
    display.notify(f"Saved {output}: {show.file_size(output)}, from {show.file_size(model)}.")


@app.command()
def info(model: flags.ModelPath, json: flags.Json = False) -> None:
    """Show what a model is, and what it was trained on."""
    from fastlearn.model._entry import describe

    facts = describe(model)
    if json:
        show.as_json(facts)
    else:
        show.info(facts)


@app.command("warm-up")
def warm_up(
    model: Annotated[list[str] | None, Option(metavar="NAME", help="Only for this model. Repeat it for more.")] = None,
) -> None:
    """Compile everything ahead of time, as when building a container."""
    from fastlearn.model._warm_up import warm_up

    started = time.monotonic()
    warm_up(model)
    print(f"Ready after {time.monotonic() - started:.1f} s.", file=sys.stderr)
