"""Closed, full and legacy standard streams, and interrupts that Python loses."""

import os
import subprocess
import sys

import pytest

import fastlearn as fl


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "v.tsv").write_text("label\ttext\n" + "好评\ta fine film\n差评\ta dull film\n" * 5, encoding="utf-8")
    fl.train("v.tsv", output="m.fl")


def shell(line):
    return subprocess.run(f"'{sys.executable}' -m fastlearn {line}", shell=True, capture_output=True, text=True)


def with_prelude(prelude, line):
    script = f"import sys\n{prelude}\nfrom fastlearn.cli import main\nmain()"
    return subprocess.run([sys.executable, "-c", script, *line.split()], capture_output=True, text=True)


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", ">&- 2>&- <&-"])
def test_a_model_is_saved_whatever_becomes_of_the_messages(redirection, tmp_path):
    done = shell(f"train v.tsv -o new.fl {redirection}")
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / "new.fl").read_bytes() == (tmp_path / "m.fl").read_bytes()


@pytest.mark.parametrize("line", ["predict m.fl v.tsv -q", "info m.fl"])
@pytest.mark.parametrize(("redirection", "cause"), [(">&-", "it is closed"), (">/dev/full", "No space left")])
def test_results_that_cannot_be_printed_give_one_message(line, redirection, cause):
    done = shell(f"{line} {redirection}")
    assert done.returncode == 1 and done.stderr.startswith(f"error: stdout: {cause}") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("line", ["predict m.fl v.tsv", "evaluate m.fl v.tsv"])
def test_labels_are_printed_as_utf8_under_a_windows_code_page(line, command):
    assert "好评" in command(*line.split(), env={**os.environ, "PYTHONIOENCODING": "cp1252"}).stdout


@pytest.mark.parametrize("number", ["EPIPE", "EINVAL"])
def test_a_closed_pipe_ends_the_command_quietly_as_on_unix_or_windows(number):
    prelude = f"""
import errno, io
class Pipe(io.RawIOBase):
    def writable(self): return True
    def write(self, data): raise OSError(errno.{number}, "closed")
sys.stdout = io.TextIOWrapper(Pipe())
"""
    done = with_prelude(prelude, "predict m.fl v.tsv -q")
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("module", ["numba", "fastlearn._linear"])
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_that_lands_in_a_finaliser_still_stops_the_command(module, name, status, tmp_path):
    prelude = f"""
import signal
class Lost:
    def __del__(self): signal.raise_signal(signal.{name})
class Finder:
    def find_spec(name, *_):
        if name == {module!r}: Lost()
sys.meta_path.insert(0, Finder)
"""
    done = with_prelude(prelude, "train v.tsv -o new.fl -q")
    assert (done.returncode, done.stderr) == (status, "") and not (tmp_path / "new.fl").exists()


def test_a_disabled_compiler_gives_a_message(command):
    done = command("train", "v.tsv", "-o", "new.fl", status=1, env={**os.environ, "NUMBA_DISABLE_JIT": "1"})
    assert done.stderr.startswith("error: NUMBA_DISABLE_JIT is set")
