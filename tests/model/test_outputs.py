"""No output overwrites an input, and one that cannot be written is refused before any work."""

import io
import os
from pathlib import Path

import pytest

import fastlearn as fl

ROWS = "label\ttext\n" + "pos\ta fine film\nneg\ta dull film\n" * 5


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("v.tsv", "d/a/b/v.tsv", "classes/pos/1.txt", "classes/neg/2.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(ROWS)
    (tmp_path / "link").symlink_to("v.tsv")
    os.link(tmp_path / "v.tsv", tmp_path / "twin")
    fl.train(tmp_path / "v.tsv", output=tmp_path / "m.fl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize(
    ("data", "output"),
    [
        ("v.tsv", "v.tsv"),
        ("d/**/*.tsv", "d/a/b/v.tsv"),
        ("~/v.tsv", "v.tsv"),
        ("d", "d/a/b/v.tsv"),
        ("classes", "classes/pos/1.txt"),
        ("v.tsv", "link"),
        ("twin", "v.tsv"),
    ],
)
def test_an_input_is_never_overwritten(data, output, command):
    for action in (lambda: fl.train(data, output=output), lambda: fl.load("m.fl").evaluate(data, report=output)):
        with pytest.raises(fl.ParameterError, match="would be overwritten"):
            action()
    assert "would be overwritten" in command("train", data, "-o", output, status=2).stderr
    assert Path(output).read_text() == ROWS


@pytest.mark.parametrize(
    "line",
    [
        "update m.fl d/**/*.tsv -o d/a/b/v.tsv",
        "update m.fl v.tsv --replay d/**/*.tsv -o d/a/b/v.tsv",
        "threshold m.fl ~/v.tsv --class pos --f-beta 1 -o v.tsv",
        "evaluate m.fl v.tsv --report m.fl",
        "compact m.fl -o m.fl",
    ],
)
def test_every_command_checks_its_output(line, command):
    before = Path(line.split()[-1]).read_bytes()
    assert "would be overwritten" in command(*line.split(), status=2).stderr
    assert Path(line.split()[-1]).read_bytes() == before


def test_an_open_file_is_not_overwritten():
    with open("v.tsv", "rb") as file, pytest.raises(fl.ParameterError, match="would be overwritten"):
        fl.train(file, output="v.tsv")


def test_a_model_may_lie_beside_the_class_folders():
    fl.train("classes", output="classes/m.fl")
    with pytest.warns(fl.errors.DataWarning, match="outside the class folders"):
        assert fl.train("classes", output="classes/m.fl").info()["rows"] == 2


@pytest.mark.parametrize(("output", "error"), [("nodir/m.fl", FileNotFoundError), ("newdir/", fl.ParameterError)])
def test_an_output_that_cannot_be_written_is_refused_before_anything_is_read(output, error):
    data = io.BytesIO(ROWS.encode())
    with pytest.raises(error, match=output):
        fl.train(data, output=output)
    with pytest.raises(OSError, match=output):
        fl.load("m.fl").save(output)
    assert data.tell() == 0 and not os.path.exists(os.path.dirname(output))
