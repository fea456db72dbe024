"""What fastlearn raises and warns of. Every error is a `ValueError`."""

import re
import shlex

_SWITCH = re.compile(
    "no_.*|abstain|day_first|escapes|grades|join_extra|multi_label|pairs|quotes|skip_bad_rows|verbatim"
)
_OTHER_NAMES = {"class": "target=", "month_first": "day_first=False", "single_label": "multi_label=False"}
_VALUE = r"""(?:'[^']*'|"[^"]*")+|(?!allows)[^\s'"-][^\s'"]*?(?=\.(?: |$))"""
# What a message quotes is the user's text, or another program's command.
_FLAG = re.compile(rf"(?<!\w)'(?! )[^']*'|`[^`]*`|(?<![^ (])--(?!memory-limit)([a-z][-a-z]+)(?: ({_VALUE})|( (?=--)))?")


def with_keywords(message: str) -> str:
    """A message as Python shows it. Messages are written with the command's flags.

    >>> with_keywords("Pass --label with its name. For lists, pass --multi-label --label-separator '#'.")
    "Pass label= with its name. For lists, pass multi_label=True, label_separator='#'."
    """

    def keyword(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        name, value, comma = found[1].replace("-", "_"), found[2], ", " * bool(found[3])
        if _SWITCH.fullmatch(name):
            return f"{name.removeprefix('no_')}={name[:3] != 'no_'}{comma}{f' {value}' if value else ''}"
        shown = value if not value or value.isdecimal() else repr(shlex.split(value)[0])
        return f"{_OTHER_NAMES.get(name, f'{name}=')}{shown or ''}{comma}"

    return _FLAG.sub(keyword, message)


class FastlearnError(ValueError):
    """The base of every error that fastlearn raises on purpose. `args[0]` is its message as the command prints it."""

    def __str__(self) -> str:
        return with_keywords(super().__str__())


class DataError(FastlearnError):
    """The rows, labels or weights cannot be used. The message names the place and the cause."""


class ModelFileError(FastlearnError):
    """A model file is damaged, is no model file, or comes from a later release."""


class ParameterError(FastlearnError):
    """A setting is unknown, out of range, or at odds with another."""


class NotFittedError(FastlearnError, AttributeError):
    """The estimator has not been trained yet."""


class ConvergenceWarning(UserWarning):
    """A solver stopped short of the optimum, or its steps oscillate."""


class DataWarning(UserWarning):
    """The data can be used, but probably not with the result that was meant."""


class ParameterWarning(UserWarning):
    """A setting has no effect, given the other settings or the data."""
