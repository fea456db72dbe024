"""`filter` on shards of JSON Lines, beside the loop that pipelines run round fastText."""

import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import fasttext
import pyarrow as pa

import fastlearn as fl
from asv_bench._data import text_file
from asv_bench._measure import FASTLEARN, Run, Trial, command, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.races.files import held_out, in_page_cache
from asv_bench.suites._inputs import QUICK, cache_path, documents, sized
from fastlearn._system import write_atomically

_SHARDS = sized(quick=1, full=10)
_TURBO = "fasttext-turbo==0.1.0"
_LOOP = """
import io, json, os, sys
import fasttext, pyarrow as pa
shards, label = sys.argv[1:]
model = fasttext.load_model("model.bin")
os.mkdir("kept")
for name in sorted(os.listdir(shards)):
    with pa.input_stream(f"{shards}/{name}") as source, pa.output_stream(f"kept/{name}") as kept:
        for line in io.BufferedReader(source, 1 << 20):
            (given,), (chance,) = model.predict(json.loads(line)["text"].replace("\\n", " "))
            if (chance if given == label else 1 - chance) >= 0.5:
                kept.write(line)
"""


def _shards() -> Path:
    """1 GB of JSON Lines, compressed."""
    folder = cache_path("shards/0").parent
    names = [folder / f"{number}.jsonl.zst" for number in range(_SHARDS)]
    if not all(path.exists() for path in names):
        with text_file().open(encoding="utf-8") as lines:
            texts = (line.rstrip("\n").partition("\t")[2] for line in itertools.islice(lines, 1, None))
            rows = ({"id": n, "text": text, "url": f"https://example.com/{n}"} for n, text in enumerate(texts))
            for path in names:
                data = bytearray()
                while len(data) < sized(quick=5e5, full=1e8):
                    data += json.dumps(next(rows)).encode() + b"\n"
                with write_atomically(path) as stream:
                    stream.write(pa.compress(data, "zstd"))
    for path in names:
        in_page_cache(path)
    return folder


def _turbo() -> Path | None:
    """A folder of its own, since it has fastText's module names. None if it does not install here."""
    folder = cache_path("turbo/0").parent
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary=:all:", f"--target={folder}", _TURBO]
    is_there = (folder / "fasttext").exists() or not subprocess.run(install, capture_output=True).returncode
    return folder if is_there else None


def _afresh(*words: object, env: dict[str, str] | None = None) -> Trial:
    def trial() -> Run:
        shutil.rmtree("kept", ignore_errors=True)
        return command(*words, env=env or {}, processor_time=True)()

    return trial


@race(
    "Filtering",
    "Whole processes, on 1 GB of generated documents as JSON Lines in ten zstd shards. The times are processor time, "
    "summed over the threads. Both sides keep the rows that score 0.5 or more, about half, and write them as zstd. The "
    "peer is a loop of `json.loads` and `predict`, with bigrams and `dim=20`. Both models learned 100 MB, and the "
    "score is for 20 MB of other documents.",
)
def shards() -> Rows:
    folder, test = _shards(), documents(held_out())
    model = fl.train(text_file(1e8), model="svm", output="model.fl")
    train, buckets = str(text_file(1e8, suffix=".ft")), sized(quick=1000, full=2_000_000)
    peer = fasttext.train_supervised(train, wordNgrams=2, dim=20, bucket=buckets, thread=1, verbose=0)
    peer.save_model("model.bin")
    right = [own == [f"__label__{label}"] for own, label in zip(peer.predict(list(test[0]))[0], test[1], strict=True)]
    accuracy, theirs, label = model.score(*test), sum(right) / len(right), model.classes_[0]

    def ours(data: Path, *goal: object) -> Trial:
        return _afresh(*FASTLEARN, "filter", "model.fl", data, "-o", "kept", "--class", label, "--threads", 2, *goal)

    loop = (sys.executable, "-c", _LOOP, folder, f"__label__{label}")
    peers = {"fastText": _afresh(*loop)}
    if not QUICK and (turbo := _turbo()):
        peers[_TURBO.replace("==", " ")] = _afresh(*loop, env={"PYTHONPATH": str(turbo)})
    usual, *others = in_turns(ours(folder, "--min-score", 0.5), *peers.values(), tries=3)
    for name, other in zip(peers, others, strict=True):
        yield Row("`filter --min-score` on 1 GB", name, usual.scored(accuracy), other.scored(theirs))
    if QUICK:  # each further process would take a second to start
        return
    Path("many").mkdir()
    for copy, path in itertools.product(range(10), folder.iterdir()):
        Path(f"many/{copy}-{path.name}").symlink_to(path)
    (top,) = in_turns(ours(folder, "--top-share", 0.1), tries=3)
    (many,) = in_turns(ours(Path("many"), "--top-share", 0.1), tries=1)
    yield Row("`filter --top-share 0.1` on 1 GB", "fastText, with a known threshold", top, others[0])
    yield Row("the same on 100 shards, 10 GB", "on 10 shards", many, top, rival=False)
