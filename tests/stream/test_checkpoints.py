"""A stream with checkpoints loses no row, however it ends."""

import io
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import fastlearn as fl
from fastlearn._system import write_atomically

HEADER = b"label\ttext\n"
STOPS = [signal.SIGTERM, signal.SIGHUP, signal.SIGINT]


@pytest.fixture(scope="module")
def lines(topics):
    return [f"{label}\t{text}\n".encode() for text, label in zip(*topics(3000), strict=True)]


def piped(data):
    return io.BufferedReader(io.BytesIO(data))


def rows_of(path):
    return fl.describe(path)["rows"]


def test_the_command_is_stopped_by_each_signal_and_resumed(lines, tmp_path):
    """Each signal comes with rows held back for the next checkpoint, and one with half a line written."""
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "env": {**os.environ, "TMPDIR": str(tmp_path)}}
    for run, (stop, rest) in enumerate(zip(STOPS, (b"", lines[0][:15], b""), strict=True)):
        job = ["update", "m.fl"] if run else ["train", "--set", "bits=16"]
        command = [sys.executable, "-m", "fastlearn", *job, "-", "-o", "m.fl", "--checkpoint-every", "200"]
        with subprocess.Popen(command, cwd=tmp_path, bufsize=0, **pipes) as process:
            process.stdin.write(HEADER + b"".join(lines[590 * run : 590 * (run + 1)]) + rest)
            assert any(line.startswith(b"Checkpoint") for line in process.stderr)
            process.send_signal(stop)
            assert process.wait(60) == 128 + stop
            said = process.stderr.read().decode()
        assert f"Stopped by {stop.name}. The saved model has {590 * (run + 1):,} rows" in said
        assert os.listdir(tmp_path) == ["m.fl"] and rows_of(tmp_path / "m.fl") == 590 * (run + 1)


@pytest.mark.parametrize("every", [150, "0.02s"])
def test_runs_stopped_at_any_moment_share_one_pipe_and_equal_an_unbroken_run(every, lines, topics, listen, tmp_path):
    """The writer ignores line ends, and never waits for the next run."""
    data, (reading, writing), path = b"".join(lines), os.pipe(), tmp_path / "m.fl"
    options = {"output": path, "checkpoint_every": every, "header": False, "label": 1, "text": 2}
    random, former = np.random.default_rng(0), {stop: signal.signal(stop, lambda *_: None) for stop in STOPS}

    def write():
        with open(writing, "wb", 0) as pipe:
            for first in range(0, len(data), 1000):
                pipe.write(data[first : first + 1000])
                time.sleep(0.003)

    def stop_soon(line):
        if line.startswith("Checkpoint") and waiting:
            threading.Timer(random.uniform(0, 0.02), os.kill, (os.getpid(), waiting.pop())).start()

    fl.train(piped(b"".join(lines[:50])), bits=16, **options)
    threading.Thread(target=write).start()
    try:
        with open(reading, "rb") as pipe:
            for waiting in [*([stop] for stop in STOPS), []]:  # noqa: B007
                if rows_of(path) < 50 + len(lines):
                    with listen(stop_soon):
                        fl.load(path).update(pipe, **options)
    finally:
        time.sleep(0.05)
        for stop, handler in former.items():
            signal.signal(stop, handler)
    resumed = fl.load(path)
    unbroken = fl.train(piped(b"".join(lines[:50]) + data), bits=16, **options)
    assert resumed.info()["class_rows"] == unbroken.info()["class_rows"]
    assert resumed.score(*topics(2000, seed=1)) == pytest.approx(unbroken.score(*topics(2000, seed=1)), abs=0.005)


def test_seconds_pass_while_the_pipe_is_silent(lines, listen, tmp_path):
    reading, writing = os.pipe()
    os.write(writing, HEADER + b"".join(lines[:70]))
    with open(reading, "rb") as pipe, listen(lambda line: line.startswith("Checkpoint") and os.close(writing)) as said:
        fl.train(pipe, output=tmp_path / "m.fl", checkpoint_every="0.3s", bits=16)
    assert sum(line.startswith("Checkpoint: the model has 70 rows") for line in said.lines) == 1


@pytest.mark.parametrize("good", [150, 400, 470])
def test_an_error_keeps_the_rows_before_it(good, lines, listen, tmp_path):
    data = HEADER + b"".join([*lines[:good], b"a row\twith\tmore\tcells\n", *lines[good:600]])
    with pytest.raises(fl.DataError, match=f":{good + 2}: "), listen() as said:
        fl.train(piped(data), output=tmp_path / "m.fl", checkpoint_every=200, bits=16)
    assert rows_of(tmp_path / "m.fl") == good and f"has {good} rows" in said.lines[-1]


def test_so_does_a_row_that_the_model_refuses(tmp_path):
    data = b"1 1:1\n2 2:1\n" * 70 + b"1 1:-1\n2 2:1\n"
    with pytest.raises(fl.DataError, match="egative"):
        fl.train(piped(data), model="nb", output=tmp_path / "m.fl", checkpoint_every=100)
    assert rows_of(tmp_path / "m.fl") == 140


def test_an_update_from_a_file_is_the_same_with_checkpoints(topics, tsv, listen, tmp_path):
    model, path = fl.Model("svm", bits=16, passes=2).fit(*topics(300)), tsv(*topics(500, seed=1))
    model.save(tmp_path / "m.fl")
    with listen() as said:
        saved = fl.load(tmp_path / "m.fl").update(path, output=tmp_path / "new.fl", checkpoint_every=400)
    assert any(line.startswith("Checkpoint") for line in said.lines)
    assert np.array_equal(saved.predict_proba(["spam1 w3"]), model.update(path).predict_proba(["spam1 w3"]))


@pytest.mark.parametrize("every", [0, "0s", "soon", 1.5, True, "-3"])
def test_a_bad_interval_is_refused(every, tmp_path):
    with pytest.raises(fl.ParameterError, match="rows or seconds"):
        fl.train(piped(b""), output=tmp_path / "m.fl", checkpoint_every=every)


def test_a_save_clears_the_draft_that_a_kill_left_and_not_one_that_is_being_written(tmp_path):
    for name in (".m[1].fl.0123abcd.tmp", ".other.fl.0123abcd.tmp", ".m[1].fl.notes.tmp"):
        (tmp_path / name).write_bytes(b"half")
    with write_atomically(tmp_path / "m[1].fl") as slow:
        slow.write(b"slow")
        with write_atomically(tmp_path / "m[1].fl") as quick:
            quick.write(b"quick")
    assert sorted(os.listdir(tmp_path)) == [".m[1].fl.notes.tmp", ".other.fl.0123abcd.tmp", "m[1].fl"]
    assert (tmp_path / "m[1].fl").read_bytes() == b"slow"
