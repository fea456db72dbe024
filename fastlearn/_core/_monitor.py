"""Where a long job's messages and progress go."""

import warnings

from fastlearn._data import Progress
from fastlearn.errors import DataWarning


class Monitor:
    """Shows nothing but warnings. The command line has its own."""

    def notify(self, line: str) -> None:
        """What was found or decided."""

    def warn(self, line: str) -> None:
        warnings.warn(line, DataWarning, stacklevel=2)

    def reading(self, rows: int, fraction: float | None) -> None:
        """So many rows, and this share of the input if its size is known, have been read."""

    def learning(self, status: Progress) -> None:
        """The learner has come this far."""
