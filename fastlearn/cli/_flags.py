"""Flags that several commands share. None of them has a default of its own: None leaves the choice to the library."""

import functools
import inspect
import json
from collections.abc import Callable
from typing import Any

import click

from fastlearn._reading import READING_OPTIONS
from fastlearn.cli._memory import within_limit
from fastlearn.errors import ParameterError

_READING, _CLUSTER = "Reading (each is detected unless given)", "Cluster"


class _Flag(click.Option):
    def __init__(self, *names: Any, section: str = "Options", **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.section = section


class Command(click.Command):
    """A command whose help lists its flags by section, and which keeps to its --memory."""

    def invoke(self, ctx: click.Context) -> Any:
        with within_limit(ctx.params.get("memory")):
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for name, records in sections.items():
            with formatter.section(name):
                formatter.write_dl(records)


def flag(names: str, metavar: str | None, text: str, kind: Any = str, **settings: Any) -> Any:
    """A flag that takes a value, or with no `metavar` a switch. It is None unless given."""
    settings |= {"metavar": metavar, "type": kind} if metavar else {"is_flag": True, "default": None}
    return click.option(*names.split(), cls=_Flag, help=text, **settings)


model_path = click.argument("model")
data = click.argument("data", nargs=-1, required=True)
output = flag("--output -o", "FILE", "Where to save the model.", required=True)
threads = flag("--threads", "N", "How many cores to use. The result is the same.", int)
passes = flag("--passes", "N", "Passes over the rows. By default one, or more for few rows.", int)
pairs = flag("--pairs/--no-pairs", None, "Also learn from each pair of a table's categories.")
memory = flag("--memory", "SIZE", "The most memory to use, such as 500MB or 4GB.")
as_json = flag("--json", None, "Print one JSON object.")
verbatim = flag("--verbatim", None, "Put no ' before a cell that a spreadsheet would run as a formula.")
quiet = flag("--quiet -q", None, "Print only results, warnings and errors.")
workers = flag("--workers", "N", "Start N local Dask workers.", int, section=_CLUSTER)
scheduler = flag("--scheduler", "ADDRESS", "Use this Dask cluster.", section=_CLUSTER)


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags, which it receives as the dict `reading`, and its `data` as a list."""

    @functools.wraps(command)
    def with_flags(data: tuple[str, ...], **given: Any) -> None:
        flags = {name: given.pop(name) for name in READING_OPTIONS}
        command(**given, data=list(data), reading={name: value for name, value in flags.items() if value is not None})

    with_flags.__doc__ = f"{inspect.getdoc(command)}\n\nDATA is files, patterns or a folder, or - for standard input."
    for name, option in reversed(READING_OPTIONS.items()):
        names = "/".join(filter(None, ["--" + name.replace("_", "-"), option["off"]]))
        flag(names, option["kind"], option["text"], section=_READING)(with_flags)
    return with_flags


def parse_settings(assignments: tuple[str, ...]) -> dict[str, Any]:
    """Each PARAM=VALUE, where a value is JSON if it can be, and otherwise a word."""
    settings = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ParameterError(f"--set takes PARAM=VALUE; got {assignment!r}.")
        settings[name.strip().replace("-", "_")] = _parse_value(text.strip())
    return settings


def _parse_value(text: str) -> Any:
    for parse in (json.loads, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def parse_renamings(pairs: tuple[str, ...], classes: list[str]) -> dict[str, str]:
    """Each OLD=NEW. Either name may hold an = too, so the old one is the longest class that the pair starts with."""
    names: dict[str, str] = {}
    for pair in pairs:
        old = max((name for name in classes if pair.startswith(f"{name}=")), key=len, default=pair.partition("=")[0])
        if "=" not in pair or old in names:
            raise ParameterError(f"--rename-class takes OLD=NEW, once for each class; got {pair!r}.")
        names[old] = pair[len(old) + 1 :]
    return names
