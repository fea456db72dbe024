"""Messages and a progress bar, on stderr."""

import sys
import time
import warnings
from typing import Any

from fastlearn._base import Monitor
from fastlearn._data import Progress
from fastlearn._system import check_interrupts, printable


class Display(Monitor):
    """While it is entered, it also shows Python's warnings, and says when kernels are being compiled."""

    def __init__(self, quiet: bool = False, bar: bool = True) -> None:
        self._quiet = quiet
        self._wanted = bar and not quiet and sys.stderr.isatty()
        self._bar: Any = None
        self._task: Any = None
        self._stage, self._started = "", time.monotonic()
        self._compiling = False
        self._quality = ""
        self._warned: set[str] = set()

    def __enter__(self) -> "Display":
        check_interrupts()
        self._show_warning = warnings.showwarning
        warnings.showwarning = lambda message, *_, **__: self.warn(str(message))
        return super().__enter__()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        warnings.showwarning = self._show_warning
        if self._bar:
            self._bar.stop()
            self._bar = None

    def notify(self, line: str) -> None:
        if not self._quiet:
            self._print(line)

    def warn(self, line: str) -> None:
        if line not in self._warned:
            self._warned.add(line)
            self._print(f"warning: {line}")

    def reading(self, rows: int, fraction: float | None) -> None:
        self._advance("reading", rows, fraction, "")

    def learning(self, progress: Progress) -> None:
        if progress.loss is not None:
            self._quality = f"loss {progress.loss:.3f}, accuracy {progress.accuracy:.1%}"
        self._advance("learning", progress.rows, progress.fraction, self._quality)

    def compiling(self) -> None:
        if not self._compiling:
            self._compiling = True
            self.notify("Compiling for this machine. That happens once; `fastlearn warm-up` does it ahead of time.")

    def _print(self, line: str) -> None:
        if self._bar:
            self._bar.console.print(printable(line), markup=False, emoji=False, highlight=False, soft_wrap=True)
        else:
            print(printable(line), file=sys.stderr)

    def _advance(self, stage: str, rows: int, fraction: float | None, note: str) -> None:
        check_interrupts()
        if not self._wanted:
            return
        self._bar = self._bar or _start_bar()
        now = time.monotonic()
        if stage != self._stage:
            if self._task is not None:
                self._bar.remove_task(self._task)
                self._started = self._updated
            self._stage, self._task = stage, self._bar.add_task(stage, total=None if fraction is None else 1, note="")
        self._updated: float = now
        seconds = max(now - self._started, 1e-3)
        parts = [f"{rows / seconds:,.0f} rows/s" if rows else "", note]
        parts.append(f"{seconds * (1 - fraction) / fraction:.0f} s left" if fraction else f"{rows:,} rows")
        self._bar.update(
            self._task, completed=fraction or 0, note="  ".join(filter(None, parts)), refresh=fraction == 1
        )


def _start_bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}"), BarColumn(None), TaskProgressColumn(), TextColumn("{task.fields[note]}")
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, expand=True)
    bar.start()
    return bar
