"""`filter`: each file's rows that score high enough, written to a folder of the same shape."""

import contextlib
import dataclasses
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from fastlearn._base import Monitor, current_monitor
from fastlearn._inference import Predictor, common_slots
from fastlearn._read import Files
from fastlearn._reading import ReadOptions
from fastlearn._system import FilePath, listed
from fastlearn._write._folders import Folder, Shard, digest_of, shards_of
from fastlearn._write._selection import NONE_DRAWN, Drawn, Sample, Selection, Threshold
from fastlearn._write._shards import Job, Outcome, filter_shard, sample_shard
from fastlearn.errors import DataError, ParameterError

_MOST_NOTES, _MOST_WARNINGS = 5, 20
_MOST_NOTED = 500_000  # rows

#: Gives `function(predictor, threads, *task)` for each task, in any order. It takes a task only when it can start it.
Runner = Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Iterator[Any]]


@contextlib.contextmanager
def run_here(predictor: Predictor, threads: int) -> Iterator[Runner]:
    yield lambda function, tasks: (function(predictor, threads, *task) for task in tasks)


def filter_files(
    predictor: Predictor,
    data: Any,
    reading: dict[str, Any],
    selection: Selection,
    outputs: Sequence[FilePath],
    part: Any,
    runner: contextlib.AbstractContextManager[Runner],
) -> dict[str, Any]:
    """Write the kept rows to the first of the `outputs`, and the rest to any second. `part` is "I/N" or None."""
    number, parts = _part(part)
    data = list(data) if isinstance(data, list | tuple | Iterator) and not hasattr(data, "read") else [data]
    files = Files.of_rows(data, reading, predictor.schema)
    folders = _folders(predictor, files.options, selection, outputs)
    shards = shards_of(data, files.sources, [folder.path for folder in folders])
    shards = [shard._replace(source=shard.source.shareable()) for shard in shards]
    job = Job(dataclasses.replace(files, sources=[]), selection, folders, common_slots(predictor))
    own = shards[number::parts]
    saved = next(filter(None, [folder.manifest() for folder in folders]), None)
    outcomes = list(filter(None, (_finished(shard, folders) for shard in own)))
    finished = {outcome.shard.name for outcome in outcomes}
    left = [shard for shard in own if shard.name not in finished]
    if finished:
        current_monitor().notify(f"{len(finished):,} of {len(own):,} file(s) are finished already.")
    with runner if left or not saved else run_here(predictor, 1) as run:
        scored = dict.fromkeys((shard.name for shard in left), NONE_DRAWN)
        job = job._replace(threshold=_threshold(job, shards, saved, lambda: _sampled(job, shards, run, scored)))
        outcomes += _filtered(job, left, run, scored)
    return _summary(job, outcomes, len(finished))


def _part(given: Any) -> tuple[int, int]:
    """Job arrays count from 0 or from 1, so 0/N is N/N."""
    text = "/".join(map(str, given)) if isinstance(given, tuple | list) else "1/1" if given is None else given
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text) if isinstance(text, str) else None
    if not found or not int(found[2]) or int(found[1]) > int(found[2]):
        raise ParameterError(f"shard must be I/N, such as 2/8 for the second of eight jobs; got {given!r}.")
    return (int(found[1]) - 1) % int(found[2]), int(found[2])


def _folders(
    predictor: Predictor, options: ReadOptions, selection: Selection, outputs: Sequence[FilePath]
) -> list[Folder]:
    usual = dataclasses.asdict(ReadOptions())
    reading = {name: str(value) for name, value in dataclasses.asdict(options).items() if value != usual[name]}
    reading.pop("skip_bad_rows", None)  # it changes no file that was finished without it
    settings = {"model": digest_of(predictor), **dataclasses.asdict(selection), "reading": reading}
    target = settings.pop("target")
    settings["class"] = None if target is None else predictor.names[target]
    kept, *rejects = (Folder(path, settings | {"rejects": bool(place)}) for place, path in enumerate(outputs))
    for inner, outer in [pair for other in rejects for pair in ((kept, other), (other, kept))]:
        if inner.path.resolve().is_relative_to(outer.path.resolve()):
            raise ParameterError(f"The folders {kept.name} and {rejects[0].name} must be apart from each other.")
    return [kept, *rejects]


def _finished(shard: Shard, folders: list[Folder]) -> Outcome | None:
    receipt, *others = (folder.finished(shard) for folder in folders)
    return Outcome(shard, receipt["rows"], receipt["kept"]) if all(others) and receipt else None


def _threshold(job: Job, shards: list[Shard], saved: dict[str, Any] | None, find: Callable[[], Threshold]) -> Threshold:
    """The threshold, which goes into the folders' manifests. One that is there already stands."""
    selection, monitor = job.selection, current_monitor()
    inputs = hashlib.sha256(ascii([(shard.name, shard.source.size) for shard in shards]).encode()).hexdigest()
    found: dict[str, Any] = {key: saved[key] for key in ("threshold", "sampled") if key in saved} if saved else {}
    if selection.top_share and "threshold" not in found:
        found = {"threshold": list(find()), "sampled": inputs}
    for folder in job.folders:
        claimed = folder.claim(found)
        found = {key: claimed.get(key, value) for key, value in found.items()}
    if selection.top_share is None:
        if selection.min_score is None and not selection.columns:
            monitor.warn("Every row is kept as it is. To keep only some, pass --min-score or --top-share.")
        return Threshold() if selection.min_score is None else Threshold(selection.min_score)
    if found["sampled"] != inputs:
        monitor.warn(f"The threshold of {job.folders[0].name} stands, though it was found for other files than these.")
    monitor.notify(f"The top {100 * selection.top_share:g}% are the rows with {Threshold(*found['threshold'])}.")
    return Threshold(*found["threshold"])


def _sampled(job: Job, shards: list[Shard], run: Runner, scored: dict[str, Drawn]) -> Threshold:
    """The threshold. It notes the rows that it has scored of the shards in `scored`, which spares scoring them again.

    A damaged shard adds nothing to the sample. It is reported when its turn comes to be filtered.
    """
    sample, errors, room = Sample(job.selection.top_share or 1), [], _MOST_NOTED
    current_monitor().notify(f"Sampling {len(shards):,} file(s) for the threshold.")
    with _Relay(shards, is_silent=True) as relay:
        for outcome in run(sample_shard, ((job, shard, sample.bound) for shard in relay.each())):
            relay.done(outcome)
            errors += [outcome.error] if outcome.error else []
            sample.add(outcome.drawn)
            if outcome.shard.name in scored and outcome.drawn.size <= room:
                scored[outcome.shard.name], room = outcome.drawn, room - outcome.drawn.size
    if (threshold := sample.threshold()) is None:
        problem = "No row can be read that has a word that the model knows, so there is no top share."
        raise DataError(" ".join([problem, *sorted(errors)[:1]]))
    return threshold


def _filtered(job: Job, shards: list[Shard], run: Runner, scored: dict[str, Drawn]) -> list[Outcome]:
    outcomes, monitor = [], current_monitor()
    with _Relay(shards) as relay:
        for outcome in run(filter_shard, ((job, shard, scored.pop(shard.name)) for shard in relay.each())):
            relay.done(outcome)
            outcomes.append(outcome)
            if outcome.error:
                monitor.warn(outcome.error)
    return outcomes


def _summary(job: Job, outcomes: list[Outcome], skipped: int) -> dict[str, Any]:
    failed = sorted(outcome.shard.source.name for outcome in outcomes if outcome.error)
    rows, kept = sum(outcome.rows for outcome in outcomes), sum(outcome.kept for outcome in outcomes)
    has_threshold = job.threshold != Threshold()
    files = len(outcomes) - len(failed)
    line = f"Read {rows:,} rows in {files:,} file(s), and kept {kept:,} ({kept / max(rows, 1):.1%})"
    line += f": those with {job.threshold}." if has_threshold else "."
    if failed:
        raise DataError(
            f"{len(failed):,} file(s) failed and have no output: {listed(failed, 10)}. {line} To finish, mend them "
            "and run this again."
        )
    threshold = job.threshold.score if has_threshold else None
    return {
        "files": files,
        "skipped": skipped,
        "rows": rows,
        "kept": kept,
        "threshold": threshold,
        "summary": line,
    }


class _Relay(Monitor):
    """Passes on the progress through all the shards, and of their messages only the first few that differ."""

    def __init__(self, shards: list[Shard], is_silent: bool = False) -> None:
        self._outer, self._shards, self._is_silent = current_monitor(), shards, is_silent
        self._total = max(sum(shard.source.size or 0 for shard in shards), 1)
        self._rows = self._bytes = self._latest = 0
        self._notes: set[str] = set()
        self._warnings: set[str] = set()

    def each(self) -> Iterator[Shard]:
        for shard in self._shards:
            self._latest = shard.source.size or 0
            yield shard

    def done(self, outcome: Outcome) -> None:
        self._rows, self._bytes = self._rows + outcome.rows, self._bytes + (outcome.shard.source.size or 0)
        self.reading(0, 0)

    def reading(self, rows: int, fraction: float | None) -> None:
        self._outer.reading(self._rows + rows, (self._bytes + (fraction or 0) * self._latest) / self._total)

    def notify(self, line: str) -> None:
        found = line.partition(": ")[2]  # without the file's name
        if not self._is_silent and found not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes.add(found)
            self._outer.notify(line)

    def warn(self, line: str) -> None:
        if not self._is_silent and line not in self._warnings and len(self._warnings) <= _MOST_WARNINGS:
            self._warnings.add(line)
            is_last = len(self._warnings) > _MOST_WARNINGS
            self._outer.warn("The files have more warnings, which are not shown." if is_last else line)
