"""Running a command: exit statuses, and errors as one line."""

import gc
import os
import signal
import sys
from typing import Any, NoReturn

import click

from fastlearn._system import exit_on_signals, keep_interrupts, printable
from fastlearn.cli import _filter, _selection  # noqa: F401 (they add their commands to `app`)
from fastlearn.cli._commands import app
from fastlearn.cli._streams import set_up_streams
from fastlearn.errors import FastlearnError, ParameterError

BAD_INPUT, BAD_USAGE = 1, 2


def main() -> None:
    """Run the command in `sys.argv`, and exit: 0 when done, 1 for bad data or a bad model, 2 for bad usage."""
    # No command does dense linear algebra worth a thread pool, and starting one delays every import of NumPy.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    exit_on_signals()
    set_up_streams()
    sys.unraisablehook = _report_unraisable
    try:
        try:
            with keep_interrupts(), app.make_context("fastlearn", sys.argv[1:]) as context:
                app.invoke(context)
        finally:
            sys.stdout.flush()
            gc.freeze()  # spares the exit a last, slow search of all those objects
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)
    except click.ClickException as error:
        error.show()
        sys.exit(BAD_USAGE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        sys.exit(128 + 13)
    except ParameterError as error:
        _fail(error.args[0], BAD_USAGE)
    except FastlearnError as error:
        _fail(error.args[0], BAD_INPUT)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error), BAD_INPUT)
    except MemoryError:
        _fail("Out of memory. Lower --memory, or use fewer features.", BAD_INPUT)


def _fail(message: str, status: int) -> NoReturn:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(status)


def _report_unraisable(lost: Any) -> None:
    if issubclass(lost.exc_type, Exception):  # `keep_interrupts` raises an interrupt again
        sys.__unraisablehook__(lost)
