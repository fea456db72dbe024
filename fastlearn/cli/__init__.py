"""The `fastlearn` command. Nothing here imports Numba until a command runs, so `--help` is quick."""

from fastlearn.cli._run import main

__all__ = ["main"]
