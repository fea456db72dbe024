"""The command that filters a corpus."""

from typing import Any

from fastlearn.cli import _flags as flags
from fastlearn.cli._commands import Reading, _display, _load, app
from fastlearn.cli._flags import flag


@app.command("filter")
@flags.model_path
@flags.data
@flag("--output -o", "FOLDER", "Where to write the kept rows: one file for each input.", required=True)
@flag("--class target", "LABEL", "The class whose probability is the score. A graded model needs none.")
@flag("--min-score", "S", "Keep the rows with this score or more.", float)
@flag("--top-share", "F", "Keep this share of all the rows, such as 0.1: those with the highest scores.", float)
@flag("--score-column", "NAME", "Add each row's score under this name.")
@flag("--label-column", "NAME", "Add each row's label. Without --class, its probability is the score.")
@flag("--rejects", "FOLDER", "Where to write the other rows.")
@flag("--shard", "I/N", "Do only the Ith of N parts of the files.")
@flags.threads
@flags.memory
@flags.quiet
@flags.workers
@flags.scheduler
@flags.reads_data
def filter_rows(
    model: str, data: list[str], threads: int | None, memory: str | None, quiet: bool, reading: Reading, **options: Any
) -> None:
    """Copy the rows that score highest to a folder, or add each row's score.

    Run it again to finish a run that was stopped.
    """
    with _display(quiet):
        result = _load(model, threads=threads, memory=memory).filter(data, **options, **reading)
    print(result["summary"])
